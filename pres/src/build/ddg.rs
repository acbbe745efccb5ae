//! The data dependence graph of a kernel's statements, by reaching definitions.
//!
//! An array counts as one variable, as it does in the net. Only direct dependences are edges: a
//! write hides the accesses before it.

use std::collections::{BTreeMap, BTreeSet};

use petgraph::graph::{DiGraph, NodeIndex};
use presv_flow::kernel::{Kernel, NotModelled};
use presv_ir::cfg::Cfg;
use presv_ir::{BlockId, InstrKind};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::TooLarge;
use super::access::Accesses;
use crate::Holds;

/// The edges can be quadratic in the statements.
const MOST_WORK: usize = 20_000_000;
const MOST_EDGES: usize = 500_000;

/// Statements in reverse postorder, and what each must wait for.
pub type DependenceGraph = DiGraph<Statement, Dependence>;

/// An instruction, or the terminator when `index` is past the block's instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Statement {
    pub block: BlockId,
    pub index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dependence {
    pub kind: DependenceKind,
    pub on: Holds,
    /// Does it lead to a later pass of a loop only?
    pub carried: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum DependenceKind {
    /// A read after a write.
    Flow,
    /// A write after a read.
    Anti,
    /// A write after a write.
    Output,
}

/// Fails only when the graph would be too large.
pub fn dependence_graph(kernel: &Kernel) -> Result<DependenceGraph, NotModelled> {
    let (cfg, mut graph) = (Cfg::new(kernel.body()), DependenceGraph::new());
    let mut work = 0;
    for (on, events) in events(kernel, &cfg, &mut graph) {
        if !events.values().flatten().any(|event| event.access == AccessKind::Write) {
            continue;
        }
        for (&block, here) in &events {
            let (mut reads, mut writes): (Vec<_>, Vec<_>) = reaching(&cfg, &events, block, &mut work)
                .into_iter()
                .partition(|it| it.access == AccessKind::Read);
            for &event in here {
                for earlier in
                    writes.iter().chain(if event.access == AccessKind::Read { &[] } else { &reads[..] })
                {
                    let kind = match (earlier.access, event.access) {
                        (AccessKind::Write, AccessKind::Read) => DependenceKind::Flow,
                        (AccessKind::Read, AccessKind::Write) if earlier.by != event.by => {
                            DependenceKind::Anti
                        }
                        (AccessKind::Write, AccessKind::Write) => DependenceKind::Output,
                        _ => continue,
                    };
                    graph.add_edge(
                        earlier.by,
                        event.by,
                        Dependence { kind, on, carried: earlier.by >= event.by },
                    );
                }
                if work > MOST_WORK || graph.edge_count() > MOST_EDGES {
                    return Err(TooLarge.in_kernel(kernel));
                }
                if event.access == AccessKind::Read {
                    reads.push(event);
                } else {
                    (reads, writes) = (Vec::new(), vec![event]);
                }
            }
        }
    }
    Ok(graph)
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum AccessKind {
    Read,
    Write,
    Declare,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    by: NodeIndex,
    access: AccessKind,
}

/// The accesses to one variable, in order within each block.
type Events = BTreeMap<BlockId, Vec<Event>>;

/// Adds a node for each assignment, call, condition and returned value.
fn events(kernel: &Kernel, cfg: &Cfg, graph: &mut DependenceGraph) -> BTreeMap<Holds, Events> {
    let (accesses, mut events) = (Accesses::new(kernel, &[]), FxHashMap::<Holds, Events>::default());
    for &block in cfg.order() {
        let code = &kernel.body()[block];
        let mut note = |on, by, access| {
            events.entry(on).or_default().entry(block).or_default().push(Event { by, access })
        };
        for (index, instr) in code.instrs.iter().enumerate() {
            match instr.kind {
                InstrKind::Declare(var) => note(Holds::Var(var), NodeIndex::end(), AccessKind::Declare),
                InstrKind::Assign { .. } | InstrKind::Call { .. } => {
                    let (by, mut access) =
                        (graph.add_node(Statement { block, index }), accesses.of_instr(instr));
                    if !access.is_call {
                        access.reads.clear();
                        instr
                            .for_each_operand(&mut |operand| access.reads.extend(accesses.reads_of(operand)));
                    }
                    access.reads.into_iter().for_each(|var| note(Holds::Var(var), by, AccessKind::Read));
                    let written = access.writes.into_iter().map(Holds::Var);
                    written
                        .chain(access.is_call.then_some(Holds::Effects))
                        .for_each(|on| note(on, by, AccessKind::Write));
                }
                InstrKind::Retire(_) | InstrKind::Marker(_) | InstrKind::Unsupported(_) => {}
            }
        }
        if let Some(operand) = code.terminator.operand() {
            let by = graph.add_node(Statement { block, index: code.instrs.len() });
            accesses
                .reads_of(operand)
                .into_iter()
                .for_each(|var| note(Holds::Var(var), by, AccessKind::Read));
        }
    }
    events.into_iter().collect()
}

/// The accesses that reach the start of `block` with no write after them.
fn reaching(cfg: &Cfg, events: &Events, block: BlockId, work: &mut usize) -> BTreeSet<Event> {
    let (mut found, mut seen) = (BTreeSet::new(), FxHashSet::default());
    let is_hidden = events[&block][0].access == AccessKind::Declare;
    let mut pending = if is_hidden { Vec::new() } else { cfg.predecessors(block).to_vec() };
    while let Some(block) = pending.pop() {
        *work += 1;
        if seen.insert(block) {
            let here = events.get(&block).map_or(&[][..], Vec::as_slice);
            let last_write = here.iter().rposition(|event| event.access != AccessKind::Read);
            *work += here.len();
            found.extend(&here[last_write.unwrap_or(0)..]);
            pending.extend(cfg.predecessors(block).iter().filter(|_| last_write.is_none()));
        }
    }
    found
}
