//! What a proof rests on, for another tool to confirm.

use presv_ir::Location;

/// A fact that a proof rests on, in a form that another tool can confirm.
#[derive(Clone, Debug)]
pub struct Obligation {
    /// What it establishes.
    pub claim: String,
    pub at: Vec<Location>,
    pub format: ObligationFormat,
    /// A file that stands alone.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObligationFormat {
    /// A script whose `(check-sat)` must answer `unsat`.
    SmtLib,
    Isl,
}
