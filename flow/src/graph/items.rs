//! The parts of a value graph: steps, conditionals and loops, over numbered definitions.
//!
//! A value enters or leaves a conditional or a loop only by getting a new definition at its edge.

use std::sync::Arc;

use indexmap::IndexMap;
use petgraph::graph::NodeIndex;
use presv_ir::{BlockId, Expr, Instr, Span, VarId};
use rustc_hash::FxBuildHasher;

use super::clusters::ClusterId;
use crate::kernel::{Kernel, Region};

/// Names an item or a definition.
pub type Node = NodeIndex;

pub type Table<T> = IndexMap<Holds, T, FxBuildHasher>;

/// What a value stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Holds {
    /// A scalar, or a whole array with its extents.
    Var(VarId),
    /// The calls made so far. Every call takes it and gives it back.
    Effects,
    /// No value: in a net, it only makes one transition wait for another.
    Control,
}

pub struct Item {
    pub node: Node,
    /// Earlier items of its region that must finish first, though it may use no value of theirs.
    pub waits: Vec<Node>,
    pub cluster: Option<ClusterId>,
    pub kind: Kind,
}

pub enum Kind {
    Step(Box<Step>),
    Choice(Box<Choice>),
    Repetition(Box<Repetition>),
}

pub struct Step {
    pub action: Action,
    pub reads: Table<Node>,
    /// All that it may write, whether or not anything reads it.
    pub writes: Table<Node>,
    /// The writes that may not happen. Pruning adds the old values of the needed ones to `reads`.
    pub(super) skipped: Table<Passed>,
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
    /// Its blocks in the kernel around it, once those are split at the edges of regions.
    pub region: Region,
    /// The variables whose values at its start matter, in order of id: those that it may read
    /// before writing them, its arrays and their extents, and the `writes` that it may leave alone.
    pub reads: Vec<VarId>,
    /// The variables that it may write and that are read or observed later, in order of id.
    pub writes: Vec<VarId>,
    /// The other variables that it may write. They hold anything afterwards. An array that lives only
    /// in the region may still pass through the step as a value.
    pub scratch: Vec<VarId>,
    pub span: Span,
}

pub struct Guard {
    pub expr: Expr,
    pub reads: Table<Node>,
    pub span: Span,
    pub cluster: Option<ClusterId>,
}

/// One value under two definitions, on the two sides of the edge of a region.
#[derive(Clone, Copy)]
pub struct Passed {
    pub before: Node,
    pub after: Node,
}

/// What a guard lets through, and the items behind it.
pub struct Guarded {
    pub imports: Table<Passed>,
    pub items: Vec<Item>,
}

pub struct Choice {
    pub guard: Guard,
    /// Where the guard holds, and where it does not.
    pub arms: [Guarded; 2],
    pub merges: Table<Merge>,
}

#[derive(Clone, Copy)]
pub struct Merge {
    /// At the end of each arm.
    pub before: [Node; 2],
    pub after: Node,
}

/// `loop { test; if !guard { break } body }`
pub struct Repetition {
    pub heads: Table<Head>,
    pub test: Vec<Item>,
    pub guard: Guard,
    pub body: Guarded,
    /// From the end of the last `test`.
    pub exits: Table<Passed>,
    /// Is it known to leave or trap (by signed overflow, say) after finitely many passes, and so are
    /// all loops inside it, and it makes no recursive call?
    pub always_ends: bool,
    /// The loop statement, or else its condition.
    pub span: Span,
}

/// A value that one pass takes from the one before, or from outside.
#[derive(Clone, Copy)]
pub struct Head {
    pub entry: Passed,
    pub back: Node,
    /// Does nothing in the loop write it?
    pub invariant: bool,
}

impl Holds {
    pub fn var(self) -> Option<VarId> {
        match self {
            Holds::Var(var) => Some(var),
            Holds::Effects | Holds::Control => None,
        }
    }
}

impl RegionStep {
    /// What it reads and writes is left for pruning to say.
    pub(super) fn new(kernel: &Kernel, region: Region) -> RegionStep {
        let (body, (reads, writes, scratch)) = (kernel.body(), Default::default());
        let is_inside = |block: &BlockId| region.blocks.contains(block);
        let loops = body.loops.iter().filter(|it| is_inside(&it.header)).map(|it| it.span);
        let instrs = region.blocks.iter().flat_map(|&block| &body[block].instrs);
        let stores = instrs.filter(|instr| instr.target().is_some()).map(|instr| instr.span);
        let spans = loops.chain(stores).filter(|span| span.start < span.end);
        let span = spans.reduce(Span::to).unwrap_or(body[region.entry].terminator_span);
        RegionStep { kernel: kernel.extract(&region), region, reads, writes, scratch, span }
    }
}
