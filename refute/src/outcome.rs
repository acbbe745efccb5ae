//! How the runs of both sides on one input can turn out.

use std::rc::Rc;

use presv_exec::{Site, Stop};
use presv_ir::{Pair, Scalar, Span, Value};

use super::script::{Made, Slot};
use super::world::Run;

pub(super) enum Outcome<'a> {
    Same,
    Different(Box<Trial<'a>>),
    /// The assumptions fail, or an extent is negative.
    OutsideClaim,
    /// The original is undefined, at this place.
    Undefined(Stop, Span),
    /// The fuel ran out, or something could not be run. The flag tells whether the original had ended by then.
    OutOfFuel(bool),
    NoEvidence(bool),
}

/// Two runs that differ.
pub(super) struct Trial<'a> {
    pub(super) runs: Pair<Run<'a>>,
    pub(super) endings: Pair<Ending>,
    /// The original's calls.
    pub(super) script: Rc<Vec<Made>>,
    pub(super) mismatch: Mismatch,
    /// Did signed arithmetic overflow in the transformed side, to whatever effect?
    pub(super) has_overflowed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Returned(Option<(Value, Scalar)>),
    Stopped(Stop),
}

/// A `block` is one of the original's run.
#[derive(Clone, Debug)]
pub(super) enum Mismatch {
    /// The calls at these positions differ or print other text, or only one side makes one.
    Call(Pair<Option<usize>>),
    /// At this position of the script, the function can read another value.
    Content {
        position: usize,
        slot: Slot,
        ty: Scalar,
        values: Pair<Value>,
    },
    /// One side traps, exits or never stops where the other does not.
    Ending,
    /// The transformed side uses, or leaves behind, a value that overflowed here.
    Overflow(Site),
    Result {
        ty: Scalar,
        values: Pair<Value>,
    },
    Cell {
        block: usize,
        offset: i64,
        ty: Scalar,
        values: Pair<Value>,
    },
    Reached(Reached),
    /// The transformed side stores behind a pointer to `const`, where the original stores nothing.
    ReadOnly {
        block: usize,
        offset: i64,
    },
    Restrict(Clash),
    Misaligned(Site),
    /// A call after the compared one gives another result.
    Later,
}

/// A cell that differs in memory that the sides made themselves.
#[derive(Clone, Debug)]
pub(super) struct Reached {
    /// The first pointer on the way to it.
    pub(super) start: Start,
    /// The offset from each pointer to the next, and from the last to the cell.
    pub(super) offsets: Vec<i64>,
    pub(super) name: String,
    pub(super) ty: Scalar,
    pub(super) original: Value,
    /// `None` when the transformed side has no such cell, or no longer.
    pub(super) transformed: Option<Value>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Start {
    Result,
    Cell { block: usize, offset: i64 },
}

/// Two accesses to one byte, of which only the first is based on a `restrict` pointer.
#[derive(Clone, Debug)]
pub(super) struct Clash {
    pub(super) pointer: String,
    pub(super) sites: [Site; 2],
}

impl Trial<'_> {
    pub(super) fn overflows(&self) -> bool {
        matches!(self.mismatch, Mismatch::Overflow(_))
    }
}

impl Ending {
    /// Is it an end, or a lack of one, that C gives a meaning?
    pub(super) fn is_defined(self) -> bool {
        matches!(
            self,
            Ending::Returned(_)
                | Ending::Stopped(Stop::Exit(_) | Stop::Abort | Stop::NoReturn | Stop::Repeats)
        )
    }
}
