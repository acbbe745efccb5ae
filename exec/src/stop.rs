//! The ways in which a run ends without returning.

use presv_ir::Trap;

/// Why a run ended without returning. [`Thread::site`](super::Thread::site) tells where.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Stop {
    #[error(transparent)]
    Trap(#[from] Trap),
    #[error(transparent)]
    Breach(#[from] Breach),
    #[error("a read of a value that was never written")]
    Uninitialised,
    #[error("a construct that is not modelled")]
    Unsupported,
    /// The program called `exit`.
    #[error("exit with status {0}")]
    Exit(i32),
    /// The program called `abort`, or an `assert` failed.
    #[error("an abort")]
    Abort,
    /// A function without a body keeps control.
    #[error("a call that does not return")]
    NoReturn,
    /// The program is in a state that it was in before, so it never stops.
    #[error("a return to an earlier state")]
    Repeats,
    #[error("the limit on steps")]
    OutOfFuel,
    #[error("the time limit")]
    OutOfTime,
    /// Too much memory, or calls nested too deeply.
    #[error("the limit on memory")]
    OutOfMemory,
    /// The host has seen enough, or a call blocked with no other thread to wait for.
    #[error("an interruption")]
    Interrupted,
}

/// Undefined behaviour that is no operator's [`Trap`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Breach {
    #[error("a write to a constant object")]
    ReadOnly,
    #[error("a copy between ranges that overlap")]
    OverlappingCopy,
    #[error("a `free` of memory that it may not free")]
    Free,
}

impl Stop {
    /// Is it undefined behaviour of the program, rather than an end or a limit?
    pub fn is_undefined(self) -> bool {
        matches!(self, Stop::Trap(_) | Stop::Breach(_)) && self != Stop::Trap(Trap::NotModelled)
    }
}
