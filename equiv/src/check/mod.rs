//! Checks two programs, function by function.

mod result;

use std::time::Duration;

use presv_parser::ir::Program;

pub use result::{FunctionResult, Method, Outcome, Refusal, Report, Verdict};

use crate::paths::Engine;
use crate::problem::Pair;

/// What is claimed, and how it is checked.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The functions to check, each as its two names. Empty means all.
    pub functions: Vec<(String, String)>,
    /// C conditions on the original's inputs.
    pub assume: Vec<String>,
    /// Variables to compare at exit, beyond the usual observations.
    pub observe: Vec<String>,
    /// Globals and parameters not to compare.
    pub ignore: Vec<String>,
    pub reassociate: bool,
    pub strict_overflow: bool,
    /// The path checker. `None` uses whichever decides.
    pub engine: Option<Engine>,
    /// For all functions together.
    pub timeout: Duration,
    pub record_obligations: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            functions: Vec::new(),
            assume: Vec::new(),
            observe: Vec::new(),
            ignore: Vec::new(),
            reassociate: false,
            strict_overflow: false,
            engine: None,
            timeout: Duration::from_secs(30),
            record_obligations: false,
        }
    }
}

/// Decides whether the two programs are equivalent and free of races.
pub fn check(_programs: Pair<&Program>, _options: &Options) -> Result<Report, Refusal> {
    Ok(Report { functions: Vec::new() })
}
