//! The question that every prover is asked, and the shapes of its answers.

use std::time::Duration;

use presv_flow::kernel::Kernel;
use presv_ir::{Deadline, Explanation, Expr, Location, Pair, Value, VarId};

use crate::Obligation;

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
    /// All new signed overflow is a difference, even if it cancels or needs a huge size.
    pub strict_overflow: bool,
    /// The user states that no two arrays from outside overlap.
    pub no_alias: bool,
    /// Keep the [`Obligation`]s, which costs time.
    pub record_obligations: bool,
    pub deadline: Deadline,
}

impl Rules {
    /// Do both give "equivalent" the same meaning?
    pub fn means(self, other: Rules) -> bool {
        let meaning = |rules: Rules| (rules.reassociate, rules.strict_overflow, rules.no_alias);
        meaning(self) == meaning(other)
    }

    /// The default meaning of equivalence.
    pub fn within(time: Duration) -> Rules {
        Rules {
            reassociate: false,
            strict_overflow: false,
            no_alias: false,
            record_obligations: false,
            deadline: Deadline::after(time),
        }
    }
}

/// What a proof says about itself. Each prover wraps it in a type that only its checker can build.
#[derive(Clone, Debug, Default)]
pub struct Account {
    /// A few lines on what was proved.
    pub lines: Vec<String>,
    /// What it assumes beyond the [`Problem`].
    pub assumptions: Vec<String>,
    /// It holds only while no size is greater than this in magnitude.
    pub size_limit: Option<u64>,
    /// It lets a value that overflowed in the transformed side cancel, or go unused.
    pub overflow_cancels: bool,
    /// The directives, on either side, that the race check has shown to be free of races.
    pub race_free: Vec<Location>,
    /// The transformed side's loop directives of which no two iterations, run on one thread, touch one
    /// cell of an array, unless both read it. The race check need not ask that again.
    pub independent: Vec<Location>,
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
    /// Two arrays may overlap, and the method takes them to be distinct.
    Overlap,
    /// The blocks agree, but something has changed that they do not show.
    Unseen,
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
    pub fn new(cause: Cause, why: Explanation) -> Stuck {
        Stuck { cause, why, hints: Vec::new() }
    }

    pub fn timeout() -> Stuck {
        Stuck::new(Cause::Timeout, Explanation::new("time ran out"))
    }
}
