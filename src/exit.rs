//! How a command ends: an exit code, or a failure with its message.

use presv_equiv::check::{Refusal, Verdict};
use presv_ir::Location;

/// The exit codes, ordered from best to worst: over several results the greatest counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    /// 0: proved, or a command without a verdict did its job.
    Success,
    /// 3: `unknown` or `incomplete`.
    Undecided,
    /// 2: bad usage or input.
    Refused,
    /// 1: a replayed fault.
    Refuted,
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Exit::Success => 0,
            Exit::Refuted => 1,
            Exit::Refused => 2,
            Exit::Undecided => 3,
        }
    }
}

impl From<Verdict> for Exit {
    fn from(verdict: Verdict) -> Exit {
        match verdict {
            Verdict::Equivalent => Exit::Success,
            Verdict::Unknown => Exit::Undecided,
            Verdict::Race | Verdict::NotEquivalent => Exit::Refuted,
        }
    }
}

/// Bad usage or input. It goes to stderr, and the exit code is 2.
#[derive(Debug)]
pub struct Failure {
    pub at: Option<Location>,
    pub message: String,
}

impl Failure {
    pub fn new(message: impl Into<String>) -> Failure {
        Failure { at: None, message: message.into() }
    }

    pub fn at(at: Location, message: impl Into<String>) -> Failure {
        Failure { at: Some(at), message: message.into() }
    }
}

impl From<presv_parser::Error> for Failure {
    fn from(error: presv_parser::Error) -> Failure {
        match error {
            presv_parser::Error::Invalid { at, cause } => Failure::at(at, cause),
            other => Failure::new(other.to_string()),
        }
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        Failure { at: refusal.at, message: refusal.cause }
    }
}
