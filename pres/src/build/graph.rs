//! The statements with their reaching definitions: a net that has no places yet.

use presv_ir::{BlockId, Expr, Span};

use super::flow::Work;
use super::symbols::{Node, Passed, Table};
use crate::ClusterId;

pub(super) struct Item {
    pub node: Node,
    /// Earlier items of its subnet that must finish first, though it may use no value of theirs.
    pub waits: Vec<Node>,
    pub cluster: Option<ClusterId>,
    pub kind: Kind,
}

pub(super) enum Kind {
    Step(Box<Step>),
    Choice(Box<Choice>),
    Repetition(Box<Repetition>),
}

pub(super) struct Step {
    pub work: Work,
    pub reads: Table<Node>,
    pub writes: Table<Node>,
    /// The writes that may not happen, which need the old value if the new one is needed.
    pub skipped: Table<Passed>,
}

pub(super) struct Guard {
    pub expr: Expr,
    pub reads: Table<Node>,
    pub span: Span,
    pub cluster: Option<ClusterId>,
}

/// What a guard lets through, and the items behind it.
pub(super) type Guarded = (Table<Passed>, Vec<Item>);

pub(super) struct Choice {
    pub guard: Guard,
    pub arms: [Guarded; 2],
    pub merges: Table<Merge>,
}

#[derive(Clone, Copy)]
pub(super) struct Merge {
    /// At the end of each arm.
    pub before: [Node; 2],
    pub after: Node,
}

pub(super) struct Repetition {
    pub heads: Table<Head>,
    pub test: Vec<Item>,
    pub guard: Guard,
    pub body: Guarded,
    pub exits: Table<Passed>,
    pub always_ends: bool,
    pub header: BlockId,
    pub span: Span,
}

#[derive(Clone, Copy)]
pub(super) struct Head {
    pub entry: Passed,
    pub back: Node,
    pub invariant: bool,
}
