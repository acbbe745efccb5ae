//! Why a check did not pass.

use presv_flow::nest::{Access, CheckKind, Store};
use presv_ir::{Side, Span, VarId};
use presv_logic::affine::{Affine, Term};
use presv_logic::sets::{Family, Limit, Polyhedron};

use super::IterationSpace;

#[derive(Clone, Debug)]
pub enum Stop {
    Limit(Limit),
    /// The method does not apply, for a reason that is a full sentence.
    Scope(Side, Span, String),
    Failed(Box<Failure>),
}

/// A rule that does not hold, and some of the points at which it does not.
#[derive(Clone, Debug)]
pub struct Failure {
    pub fault: Fault,
    /// None is empty, and as far as the checker knows the original is defined on them.
    pub regions: Vec<Polyhedron>,
}

#[derive(Clone, Debug)]
pub enum Fault {
    /// A [`Check`](presv_flow::nest::Check) of a tree.
    Check(Side, CheckKind, Span),
    /// An array of the transformed side has other extents than its partner.
    Extents(VarId),
    OutOfBounds(AccessEvent),
    /// An operation of the transformed side may trap where the original's does not.
    Trap(Span),
    /// A read of what nothing has written.
    Unwritten(AccessEvent),
    /// A statement of the transformed side runs as no instance of the original.
    Stray(AccessEvent),
    /// Two instances of the original with a dependence, from the first to the second, are swapped.
    Reversed(AccessEvent, AccessEvent),
    Repeated(AccessEvent),
    Missing(AccessEvent),
    /// A pass of an unrolled loop is not the same as so many passes of its remainder loop.
    Unrolled(Span, Span),
    /// Two statements, the original's first, that should give one value and may not.
    Values(AccessEvent, AccessEvent),
}

/// An access in one instance of a statement, over the symbols of a failure's regions.
#[derive(Clone, Debug)]
pub struct AccessEvent {
    pub side: Side,
    /// The id of its statement, if it is part of one.
    pub statement: Option<usize>,
    pub span: Span,
    pub store: Store,
    pub subscripts: Vec<Term>,
    pub writes: bool,
    pub counters: Vec<(VarId, Affine)>,
}

impl Fault {
    pub(super) fn without_points(self) -> Stop {
        Stop::Failed(Box::new(Failure { fault: self, regions: Vec::new() }))
    }
}

impl AccessEvent {
    /// `family` stands for the counters; without one they stand for themselves.
    pub fn new(
        space: &IterationSpace<'_>,
        access: &Access,
        writes: bool,
        family: Option<Family>,
    ) -> AccessEvent {
        let rename = |atom: &_| family.and_then(|family| family.for_counters()(atom));
        let counter = |depth| Affine::from(presv_logic::affine::Atom::Counter(depth)).substitute(&rename);
        AccessEvent {
            side: space.side,
            statement: space.statement().map(|statement| statement.id),
            span: access.span,
            store: access.store,
            subscripts: access.subscripts.iter().map(|subscript| subscript.substitute(&rename)).collect(),
            writes,
            counters: space.loops.iter().map(|outer| (outer.counter, counter(outer.depth))).collect(),
        }
    }
}

impl From<Limit> for Stop {
    fn from(limit: Limit) -> Stop {
        Stop::Limit(limit)
    }
}

impl From<presv_isl::Error> for Stop {
    fn from(error: presv_isl::Error) -> Stop {
        Stop::Limit(error.into())
    }
}
