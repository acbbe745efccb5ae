//! The question that every prover is asked, and the shapes of its answers.

use std::time::{Duration, Instant};

use presv_parser::Location;
use presv_parser::ir::{Expr, Value, VarId};
use presv_parser::kernel::Kernel;

use crate::{Explanation, Obligation};

/// One thing for each of the two programs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Pair<T> {
    pub original: T,
    pub transformed: T,
}

impl<T> Pair<T> {
    pub fn as_ref(&self) -> Pair<&T> {
        Pair { original: &self.original, transformed: &self.transformed }
    }

    pub fn map<U>(self, mut apply: impl FnMut(T) -> U) -> Pair<U> {
        Pair { original: apply(self.original), transformed: apply(self.transformed) }
    }

    pub fn zip<U>(self, other: Pair<U>) -> Pair<(T, U)> {
        Pair { original: (self.original, other.original), transformed: (self.transformed, other.transformed) }
    }

    pub fn both(self) -> [T; 2] {
        [self.original, self.transformed]
    }
}

impl<T> Pair<Option<T>> {
    /// Both things, if both are there.
    pub fn transpose(self) -> Option<Pair<T>> {
        Some(Pair { original: self.original?, transformed: self.transformed? })
    }
}

/// Do two kernels agree, wherever the original is defined and the assumptions hold?
///
/// They agree when both stop or neither does, the transformed one traps nowhere, and they give the
/// same result, the same `outputs`, and the same calls to functions without a body (paired by name).
#[derive(Clone, Debug)]
pub struct Problem {
    pub kernels: Pair<Kernel>,
    /// Variables of one type that start with the same content. Every other variable starts with
    /// anything. A local among them has that content after its first `Declare`, which is in no loop.
    /// Paired arrays have the same rank; that their extents agree is for the prover to check.
    pub inputs: Vec<Pair<VarId>>,
    /// Variables that must end with the same content. A scalar parameter's is its own last value.
    pub outputs: Vec<Pair<VarId>>,
    /// Must the returned values agree?
    pub result_observed: bool,
    /// Conditions on the original's scalar inputs at entry.
    pub assumptions: Vec<Expr>,
    pub rules: Rules,
}

/// What a proof may use, and how long it may take.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    /// Floating-point `+` and `*` associate.
    pub reassociate: bool,
    /// New signed overflow in the transformed side is a difference, rather than outside the claim.
    pub strict_overflow: bool,
    /// Keep the [`Obligation`]s, which costs time.
    pub record_obligations: bool,
    pub deadline: Deadline,
}

impl Rules {
    /// The default meaning of equivalence.
    pub fn within(time: Duration) -> Rules {
        Rules {
            reassociate: false,
            strict_overflow: false,
            record_obligations: false,
            deadline: Deadline::after(time),
        }
    }
}

/// The moment at which work must stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deadline(Instant);

impl Deadline {
    pub fn after(time: Duration) -> Deadline {
        const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);
        Deadline(Instant::now() + time.min(A_YEAR))
    }

    pub fn instant(self) -> Instant {
        self.0
    }

    pub fn remaining(self) -> Duration {
        self.0.saturating_duration_since(Instant::now())
    }

    pub fn has_passed(self) -> bool {
        self.remaining().is_zero()
    }

    /// An earlier deadline, which leaves the rest of the time to later work.
    pub fn share(self, fraction: f64) -> Deadline {
        Deadline::after(self.remaining().mul_f64(fraction))
    }
}

/// What a proof says about itself. Each prover wraps it in a type that only its checker can build.
#[derive(Clone, Debug, Default)]
pub struct Account {
    /// A few lines on what was proved.
    pub lines: Vec<String>,
    /// What it assumes beyond the [`Problem`].
    pub assumptions: Vec<String>,
    /// The directives, on either side, that it has shown to be free of races. A proof is about one
    /// thread's order, so all other directives still need the race check.
    pub race_free: Vec<Location>,
    /// The pieces of the two sources that it paired.
    pub pairings: Vec<Pairing>,
    pub obligations: Vec<Obligation>,
}

/// Two paths, slices or loop nests that were shown to do the same.
#[derive(Clone, Debug)]
pub struct Pairing {
    pub title: String,
    /// The instructions and conditions on each side.
    pub code: Pair<Vec<Location>>,
}

/// Why there is no proof. It is no evidence of a difference.
#[derive(Clone, Debug)]
pub struct Stuck {
    pub cause: Cause,
    /// It has at least one label, unless time ran out.
    pub why: Explanation,
    /// Where the proof failed, best first: inputs worth running.
    pub hints: Vec<Hint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// The method does not apply to this code.
    OutOfScope,
    /// The two sides may differ on one thread.
    Mismatch,
    /// A parallel construct may race.
    Race,
    /// The result depends on the order of a floating-point reduction clause.
    NeedsReassociation,
    Timeout,
}

/// Part of an input, over the variables of the original's kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Hint {
    pub scalars: Vec<(VarId, Value)>,
    /// An array, subscripts, and the value there.
    pub cells: Vec<(VarId, Vec<i64>, Value)>,
    /// What functions without a body deliver, in order: results, and values that `scanf` stores.
    pub delivered: Vec<Value>,
}

impl Stuck {
    pub(crate) fn new(cause: Cause, why: Explanation) -> Stuck {
        Stuck { cause, why, hints: Vec::new() }
    }

    pub(crate) fn timeout() -> Stuck {
        Stuck::new(Cause::Timeout, Explanation::new("time ran out"))
    }
}
