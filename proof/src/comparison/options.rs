//! What the user claims of two programs, and why such a claim may be refused.

use std::time::Duration;

use presv_ir::{Deadline, Location};

use crate::paths::Engine;
use crate::problem::Rules;

/// What is claimed, and how it is checked.
#[derive(Clone, Debug)]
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
    pub no_alias: bool,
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
            no_alias: false,
            engine: None,
            timeout: Duration::from_secs(30),
            record_obligations: false,
        }
    }
}

impl Options {
    pub(super) fn rules(&self, deadline: Deadline) -> Rules {
        let Options { reassociate, strict_overflow, no_alias, record_obligations, .. } = *self;
        Rules { reassociate, strict_overflow, no_alias, record_obligations, deadline }
    }
}

/// Why the question cannot be asked.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}{cause}", at.as_ref().map(|at| format!("{at}: ")).unwrap_or_default())]
pub struct Refusal {
    pub at: Option<Location>,
    pub cause: String,
}

impl Refusal {
    pub fn new(at: impl Into<Option<Location>>, cause: impl Into<String>) -> Refusal {
        Refusal { at: at.into(), cause: cause.into() }
    }
}
