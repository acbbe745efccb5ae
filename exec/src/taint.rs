//! The mark on a value that came from outside the program, or that nothing has written.
//!
//! Such a value is only a sample of those that other runs have there. The promise of a run that
//! [follows taints](super::Settings::taints): as long as the host is told of no [`Use`] but
//! [`Use::Result`], every other run makes the same accesses, and has the same clean values.

use presv_ir::Value;

/// What is worked out from several values has the greatest of their taints. The host may give those
/// between [`Taint::NONE`] and [`Taint::OUTSIDE`] a meaning of its own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Taint(pub u8);

/// A value with its taint.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Datum {
    pub value: Value,
    pub taint: Taint,
}

/// What another value in the place of a tainted one could change, besides the values made from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// What the thread's first function returns.
    Result,
    /// Whether an operation traps.
    Operand,
    /// Which parts of one expression are evaluated.
    Choice,
    /// The size of an object, or how many bytes a library function accesses.
    Extent,
    /// Where an access goes.
    Address,
    /// Which block or function runs next.
    Branch,
}

impl Taint {
    pub const NONE: Taint = Taint(0);
    pub const OUTSIDE: Taint = Taint(u8::MAX);
}

impl Datum {
    pub fn clean(value: Value) -> Datum {
        Datum { value, taint: Taint::NONE }
    }

    pub fn outside(sample: Value) -> Datum {
        Datum { value: sample, taint: Taint::OUTSIDE }
    }

    pub fn is_tainted(self) -> bool {
        self.taint != Taint::NONE
    }
}
