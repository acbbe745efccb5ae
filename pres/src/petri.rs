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

use presv_flow::kernel::{Kernel, Region};
use presv_ir::{BlockId, Expr, FunctionId, Instr, Program, Span, VarId};

use crate::{ConditionalId, LoopId};

crate::ids! {
    /// An entry of [`Petri::places`].
    PlaceId,
    /// An entry of [`Petri::transitions`].
    TransitionId,
    /// An entry of [`Petri::clusters`].
    ClusterId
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
    /// The variable that `return e` assigns, unless the function returns `void`.
    pub result: Option<VarId>,
    /// If the kernel has a `Halt`: a `Bool` that ends as 1 after one, and as 0 after a return.
    pub halted: Option<VarId>,
    /// The variables of which one value is alive at a time, because a write waits for the reads
    /// before it: the arrays, and the assigned variables that extents read. In order of id.
    pub in_place: Vec<VarId>,
    /// The `int` temporaries that say where a jump leads. Each is only set to constants and compared with them.
    pub selectors: Vec<VarId>,
    /// How the transitions nest, for pictures. A parent comes before its children.
    pub clusters: Vec<Cluster>,
}

/// What a token stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Holds {
    /// A scalar, or a whole array with its extents.
    Var(VarId),
    /// The calls made so far. Every call takes it and gives it back.
    Effects,
    /// No value: it only makes one transition wait for another.
    Control,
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

#[derive(Clone, Debug)]
pub enum Action {
    /// An `Assign`, a `Call` or a `Declare`.
    ///
    /// A store to a cell and the `Declare` of an array take the array and give it back. So does a
    /// call with all that it may touch: the effects, each variable whose address it is given, and
    /// each exported global that the kernel uses or that is observed. A call of the kernel to itself
    /// takes every such static variable. Constants and pointers are only read, and only when named.
    Instr(Instr),
    Region(Arc<RegionStep>),
}

/// An affine region, run as one step. It always ends, and may trap.
#[derive(Clone, Debug)]
pub struct RegionStep {
    /// From [`Kernel::extract`], so over the same [`VarId`]s.
    pub kernel: Kernel,
    /// Its blocks in [`Net::kernel`](crate::Net::kernel).
    pub region: Region,
    /// The variables whose values at its start matter, in order of id: those that it may read
    /// before writing them, its arrays and their extents, and the `writes` that it may leave alone.
    pub reads: Vec<VarId>,
    /// The variables that it may write and that are read or observed later, in order of id.
    pub writes: Vec<VarId>,
    /// The other variables that it may write. They hold anything afterwards. An array that lives only
    /// in the region may still pass through the transition as a token.
    pub scratch: Vec<VarId>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Cluster {
    pub kind: ClusterKind,
    pub parent: Option<ClusterId>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClusterKind {
    Block(BlockId),
    /// `parallel` when a directive claims that its iterations may run together.
    Loop {
        parallel: bool,
    },
    /// A section, or a branch of a fork, counted from 0.
    Branch(u32),
}

impl Holds {
    pub fn var(self) -> Option<VarId> {
        match self {
            Holds::Var(var) => Some(var),
            Holds::Effects | Holds::Control => None,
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
