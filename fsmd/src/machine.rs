//! States, and edges that read `guard / updates`.
//!
//! The machine works on variables in place, as the blocks do. It starts in [`Fsmd::RESET`] with the
//! inputs in their variables, and stops in [`Fsmd::last`] with the outputs in theirs.
//!
//! Every edge leads to a later state, except that a loop's back edges lead to its head. So the heads
//! cut all cycles, and visiting states in order meets each after all that flows into it. The arms of
//! a conditional meet again, so the machine grows with the program and not with its paths.

use std::ops::Index;
use std::sync::Arc;

use presv_ir::{Expr, FunctionId, Program, Span, VarId};
use presv_pres::{Action, LoopId, TransitionId};

presv_ir::ids! {
    /// An entry of [`Fsmd::states`].
    StateId,
    /// An entry of [`Fsmd::edges`].
    EdgeId
}

#[derive(Clone, Debug)]
pub struct Fsmd {
    /// The net's program, with temporaries added for values of one scalar that are alive together.
    /// Between reset and the last state, a scalar's value may sit in another variable; arrays never move.
    pub program: Arc<Program>,
    pub function: FunctionId,
    /// At least two.
    pub states: Vec<State>,
    pub edges: Vec<Edge>,
    /// The variables whose values at reset may matter: those of the net's in-ports. An extent may
    /// read others, which nothing assigns.
    pub inputs: Vec<VarId>,
    /// The variables that have their final value in the last state: those of the net's out-ports.
    pub outputs: Vec<VarId>,
    /// Holds the returned value in the last state, unless the function returns `void`.
    pub result: Option<VarId>,
    /// If the kernel has a `Halt`: a `Bool` that ends as 1 after one, and as 0 after a return.
    pub halted: Option<VarId>,
}

#[derive(Clone, Debug, Default)]
pub struct State {
    /// None in the last state. Otherwise one without a guard, or two, the second guarded by `Not`
    /// of the first's guard.
    pub outgoing: Vec<EdgeId>,
    pub incoming: Vec<EdgeId>,
    pub head: Option<LoopHead>,
}

/// A loop is its head and the states after it up to `last`. Edges enter it only at the head, and
/// may leave it from any state. Loops nest, and no two share a head. Reset is no head.
#[derive(Clone, Debug)]
pub struct LoopHead {
    pub last: StateId,
    /// The variables whose values at the head matter to the loop and that it may change.
    pub carried: Vec<VarId>,
    /// The loop of the net that it comes from.
    pub origin: LoopId,
    /// That loop's first transition.
    pub enter: TransitionId,
    /// See [`presv_pres::Loop::always_ends`].
    pub always_ends: bool,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub from: StateId,
    pub to: StateId,
    /// Of type `Bool`, on the values before the updates. It may trap.
    pub guard: Option<Expr>,
    /// The guard's source.
    pub guard_span: Span,
    /// The net's transition with that guard, or with its opposite. Transitions are in program order.
    pub guard_origin: Option<TransitionId>,
    /// Run one after the other, each seeing those before it.
    pub updates: Vec<Update>,
}

#[derive(Clone, Debug)]
pub struct Update {
    /// Whatever it touches without naming it (globals in a call, an array's extents, the variables
    /// of a region) is in its own variable at that moment.
    pub action: Action,
    /// The net's transition that it comes from; `None` for a move between variables, which cannot trap.
    pub origin: Option<TransitionId>,
    pub span: Span,
}

impl Fsmd {
    pub const RESET: StateId = StateId(0);

    pub fn last(&self) -> StateId {
        StateId::new(self.states.len() - 1)
    }

    pub fn state_ids(&self) -> impl DoubleEndedIterator<Item = StateId> + use<> {
        (0..self.states.len()).map(StateId::new)
    }
}

impl Edge {
    pub fn is_back(&self) -> bool {
        self.to <= self.from
    }
}

impl Index<StateId> for Fsmd {
    type Output = State;

    fn index(&self, id: StateId) -> &State {
        &self.states[id.index()]
    }
}

impl Index<EdgeId> for Fsmd {
    type Output = Edge;

    fn index(&self, id: EdgeId) -> &Edge {
        &self.edges[id.index()]
    }
}
