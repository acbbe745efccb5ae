//! Places and transitions, and the one rule by which they fire.
//!
//! A transition is enabled when each input place has a token and its guard holds. Firing it
//!
//! 1. takes those tokens, and binds each to what its place [`Holds`];
//! 2. runs its [`Action`], if any, on those bindings;
//! 3. gives each [`Output`] place the value now bound to [`Output::from`].
//!
//! A place has one reader, so a value that is read three times goes to three places. Each is named
//! after the variable that its reader knows it by, which after `y = x` need not be the writer's.

use std::ops::Index;
use std::sync::Arc;

use presv_flow::graph::{Action, Cluster, ClusterId, Holds, Risk};
use presv_ir::{Expr, FunctionId, Program, Span, VarId};

presv_ir::ids! {
    /// An entry of [`Petri::places`].
    PlaceId,
    /// An entry of [`Petri::transitions`].
    TransitionId,
    /// An entry of [`Net::conditionals`](crate::Net::conditionals).
    ConditionalId,
    /// An entry of [`Net::loops`](crate::Net::loops).
    LoopId
}

/// A one-safe net whose tokens carry values. It has finished when every out-port has a token, and
/// no other place has one then.
#[derive(Clone, Debug)]
pub struct Petri {
    /// The kernel's program, with a few temporaries added: `result`, `halted`, and the selectors
    /// that stand for `break`, `return` and `goto`. Selectors are written before they are read.
    pub program: Arc<Program>,
    pub function: FunctionId,
    pub places: Vec<Place>,
    /// In program order.
    pub transitions: Vec<Transition>,
    /// The initial marking: each place starts with the value that its port's variable has at entry.
    /// A variable has one in-port for each reader. That of a local or a temporary holds anything.
    pub in_ports: Vec<Port>,
    /// One for each observed variable, for `result` and `halted`, and for the effects if there are
    /// any calls. The `Control` ones wait for work that feeds nothing but may trap or never end.
    /// The out-port of a variable that nothing writes is an in-port too.
    pub out_ports: Vec<Port>,
    /// These five are the [`ValueGraph`](presv_flow::graph::ValueGraph)'s.
    pub result: Option<VarId>,
    pub halted: Option<VarId>,
    pub in_place: Vec<VarId>,
    pub selectors: Vec<VarId>,
    pub clusters: Vec<Cluster>,
    /// By [`LoopId`].
    pub cycles: Vec<Cycle>,
}

/// What the arcs of a loop do not show.
#[derive(Clone, Copy, Debug)]
pub struct Cycle {
    /// See [`Loop::always_ends`](crate::Loop::always_ends).
    pub always_ends: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port {
    pub place: PlaceId,
    pub holds: Holds,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub holds: Holds,
    /// In a [`Net`](crate::Net): none for an in-port; `[enter, repeat]` at the head of a loop; both
    /// arms' `close`, `then` first, after a conditional; otherwise one.
    pub producers: Vec<TransitionId>,
    /// None for an out-port; two with opposite guards, the positive one first; otherwise one.
    pub consumers: Vec<TransitionId>,
}

#[derive(Clone, Debug)]
pub struct Transition {
    pub role: Role,
    /// Never empty. No two hold the same variable. They bind all that the guard and the action read,
    /// with one exception: a variable that the kernel never assigns is left out where only the
    /// extent of an accessed array names it.
    pub inputs: Vec<PlaceId>,
    /// Of type `Bool`. It may trap. The second of a pair is `Not` of the first.
    pub guard: Option<Expr>,
    /// In a [`Net`](crate::Net), a [`Role::Step`] has an action and no guard, and no other has an action.
    pub action: Option<Action>,
    /// All that the action may write, whether or not an output takes it. In order of id.
    pub writes: Vec<VarId>,
    /// Never empty.
    pub outputs: Vec<Output>,
    /// The statement or the condition.
    pub span: Span,
    pub cluster: Option<ClusterId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Output {
    pub place: PlaceId,
    /// What the action wrote, what an input holds, or `Control`.
    pub from: Holds,
}

/// The part that a transition plays in its subnet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Step,
    /// Starts the `then` arm (`true`) or the other.
    Open(ConditionalId, bool),
    Close(ConditionalId, bool),
    Enter(LoopId),
    Stay(LoopId),
    Repeat(LoopId),
    Leave(LoopId),
}

impl Transition {
    /// Might its guard or its action trap? `false` is certain.
    pub fn may_trap(&self, program: &Program) -> bool {
        self.guard.as_ref().is_some_and(|guard| Risk::of_expr(guard) > Risk::None)
            || match &self.action {
                Some(Action::Instr(instr)) => Risk::of_instr(instr, program) > Risk::None,
                Some(Action::Region(_)) => true,
                None => false,
            }
    }
}

impl Petri {
    pub fn place_ids(&self) -> impl DoubleEndedIterator<Item = PlaceId> + use<> {
        (0..self.places.len()).map(PlaceId::new)
    }

    pub fn transition_ids(&self) -> impl DoubleEndedIterator<Item = TransitionId> + use<> {
        (0..self.transitions.len()).map(TransitionId::new)
    }

    /// The input place of `transition` that binds `holds`.
    pub fn input(&self, transition: TransitionId, holds: Holds) -> Option<PlaceId> {
        self[transition].inputs.iter().copied().find(|&place| self[place].holds == holds)
    }

    /// What `producer` puts in `place`: see [`Output::from`].
    pub fn source(&self, producer: TransitionId, place: PlaceId) -> Option<Holds> {
        self[producer].outputs.iter().find(|output| output.place == place).map(|output| output.from)
    }
}

impl Index<PlaceId> for Petri {
    type Output = Place;

    fn index(&self, id: PlaceId) -> &Place {
        &self.places[id.index()]
    }
}

impl Index<TransitionId> for Petri {
    type Output = Transition;

    fn index(&self, id: TransitionId) -> &Transition {
        &self.transitions[id.index()]
    }
}
