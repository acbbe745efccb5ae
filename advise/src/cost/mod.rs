//! Work, span and parallelism.
//!
//! Work counts the assignments executed, other than to the variables that only steer loops. Span is
//! the longest chain of them through flow, anti and output dependences. [`measure`] counts both in
//! one run at given sizes, and [`growth`] bounds them for all large sizes.

mod chains;
mod growth;
mod order;
mod steering;
mod trace;

use presv_ir::{Explanation, Location};
use serde::Serialize;

pub use growth::growth;
pub use order::Order;
pub use trace::measure;

/// The figures of one run.
#[derive(Clone, Debug, Serialize)]
pub struct Measurement {
    pub work: u64,
    pub span: u64,
    /// The span when only the directives let assignments run together, if there are any.
    pub span_as_marked: Option<u64>,
    /// What `work` and `span_as_marked` are.
    pub work_is: Precision,
    pub span_is: Precision,
    /// The statements on one longest chain, in the order in which it first meets them. It is empty
    /// when the run was too long to keep it.
    pub critical_path: Vec<Link>,
    /// Why a figure is not exact.
    pub caveat: Option<Explanation>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Precision {
    /// The same for all data of these sizes.
    Exact,
    /// No data of these sizes gives more.
    UpperBound,
    /// It holds for the data that was made up for the run, and may differ for other data.
    Sample,
}

/// A statement on the critical path.
#[derive(Clone, Debug, Serialize)]
pub struct Link {
    pub at: Location,
    /// How many of its executions are on the path.
    pub count: u64,
}

/// Upper bounds that hold for all large sizes.
#[derive(Clone, Debug, Serialize)]
pub struct Growth {
    pub work: Bound,
    /// With every loop that carries no dependence run in parallel.
    pub span: Bound,
    /// With only the marked loops run in parallel, if there are directives.
    pub span_as_marked: Option<Bound>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Bound {
    UpperBound(Order),
    /// No bound is known, for this reason.
    Unknown(Explanation),
}

/// Why a function cannot be measured.
#[derive(Clone, Debug)]
pub enum Unmeasured {
    /// The sizes are at fault: one is missing, or the function is not defined for them.
    BadSizes(Explanation),
    /// A limit was reached, or the code has no model.
    GaveUp(Explanation),
}
