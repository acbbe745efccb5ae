//! The dependences between the statements of a value graph, read off its definitions.
//!
//! A scalar is passed by value, so it has only flow dependences. An array counts as one variable, and
//! only direct dependences are edges: a write hides the accesses before it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use petgraph::graph::{DiGraph, NodeIndex};
use presv_ir::{Expr, InstrKind, Span};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::items::{Action, Guard, Guarded, Holds, Item, Kind, Node, Passed, Step, Table};
use super::structure::TooLarge;

/// The edges can be quadratic in the statements.
const MOST_WORK: usize = 20_000_000;
const MOST_EDGES: usize = 500_000;

/// Statements in program order, and what each must wait for.
pub type DependenceGraph = DiGraph<Statement, Dependence>;

#[derive(Clone, Debug)]
pub enum Statement {
    Action(Action),
    Condition(Expr, Span),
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

pub(super) fn of(items: &[Item], inputs: &Table<Node>) -> Result<DependenceGraph, TooLarge> {
    let mut reader = Reader::default();
    reader.origins.extend(inputs.values().map(|&input| (input, None)));
    reader.items(items);
    reader.connect()
}

/// A statement that takes a definition.
struct Use {
    by: NodeIndex,
    holds: Holds,
    definition: Node,
    reads: bool,
    overwrites: bool,
    /// The innermost second arm around it.
    arm: Option<usize>,
    outermost_loop: Option<Node>,
}

#[derive(Default)]
struct Reader {
    graph: DependenceGraph,
    /// The definitions that are no mere hand-over, each with the statement that makes it, if one does.
    origins: FxHashMap<Node, Option<NodeIndex>>,
    /// What each of the others hands over.
    handed_over: FxHashMap<Node, Vec<Node>>,
    uses: Vec<Use>,
    /// For each second arm of a conditional, the statements of the first, and the second arm around it.
    arms: Vec<(Range<usize>, Option<usize>)>,
    arm: Option<usize>,
    outermost_loop: Option<Node>,
    work: usize,
}

impl Reader {
    fn items(&mut self, items: &[Item]) {
        for item in items {
            match &item.kind {
                Kind::Step(step) => self.step(step),
                Kind::Choice(choice) => {
                    self.guard(&choice.guard);
                    let (first, around) = (self.graph.node_count(), self.arm);
                    self.guarded(&choice.arms[0]);
                    self.arm = Some(self.arms.len());
                    self.arms.push((first..self.graph.node_count(), around));
                    self.guarded(&choice.arms[1]);
                    self.arm = around;
                    self.handed_over.extend(choice.merges.values().map(|it| (it.after, it.before.into())));
                }
                Kind::Repetition(it) => {
                    let around = self.outermost_loop;
                    self.outermost_loop = around.or(Some(item.node));
                    let heads = it.heads.values().map(|it| (it.entry.after, vec![it.entry.before, it.back]));
                    self.handed_over.extend(heads);
                    self.items(&it.test);
                    self.guard(&it.guard);
                    self.guarded(&it.body);
                    self.hand_over(&it.exits);
                    self.outermost_loop = around;
                }
            }
        }
    }

    fn guarded(&mut self, guarded: &Guarded) {
        self.hand_over(&guarded.imports);
        self.items(&guarded.items);
    }

    fn hand_over(&mut self, table: &Table<Passed>) {
        self.handed_over.extend(table.values().map(|passed| (passed.after, vec![passed.before])));
    }

    fn guard(&mut self, guard: &Guard) {
        let by = self.graph.add_node(Statement::Condition(guard.expr.clone(), guard.span));
        guard.reads.iter().for_each(|(&holds, &definition)| self.take(by, holds, definition, [true, false]));
    }

    fn step(&mut self, Step { action, reads, writes, .. }: &Step) {
        let instr = if let Action::Instr(instr) = action { Some(instr) } else { None };
        let is_declaration = instr.is_some_and(|instr| matches!(instr.kind, InstrKind::Declare(_)));
        let by = (!is_declaration).then(|| self.graph.add_node(Statement::Action(action.clone())));
        self.origins.extend(writes.values().map(|&definition| (definition, by)));
        let Some(by) = by else { return };
        // A store takes its array only to give it back, and an assignment to a scalar does not overwrite a value.
        let (mut only_stored, mut assigned) = (None, None);
        if let Some(instr) = instr {
            assigned = instr.target().map(Holds::Var);
            if let InstrKind::Assign { place, .. } = &instr.kind
                && !place.path.is_empty()
            {
                only_stored = assigned.take();
                instr.for_each_operand(&mut |operand| {
                    operand.for_each_load(&mut |load| {
                        only_stored = only_stored.filter(|it| it.var() != load.root())
                    })
                });
            }
        }
        for (&holds, &definition) in reads {
            let reads = holds != Holds::Effects && Some(holds) != only_stored;
            self.take(by, holds, definition, [reads, writes.contains_key(&holds) && Some(holds) != assigned]);
        }
    }

    fn take(&mut self, by: NodeIndex, holds: Holds, definition: Node, [reads, overwrites]: [bool; 2]) {
        let (arm, outermost_loop) = (self.arm, self.outermost_loop);
        self.uses.push(Use { by, holds, definition, reads, overwrites, arm, outermost_loop });
    }

    fn connect(mut self) -> Result<DependenceGraph, TooLarge> {
        let (uses, mut edges) = (std::mem::take(&mut self.uses), BTreeSet::new());
        let (mut readers, mut writers) = (BTreeMap::<Node, Vec<&Use>>::new(), Vec::new());
        for it in &uses {
            for origin in self.origins_of(it.definition) {
                let kinds = [(it.reads, DependenceKind::Flow), (it.overwrites, DependenceKind::Output)];
                for (from, (_, kind)) in
                    kinds.into_iter().filter_map(|kind| self.origins[&origin].zip(kind.0.then_some(kind)))
                {
                    edges.insert((from, it.by, kind, it.holds, from >= it.by));
                }
                if it.overwrites {
                    writers.push((origin, it))
                } else {
                    readers.entry(origin).or_default().push(it)
                }
            }
            self.within_limits(edges.len())?;
        }
        for (origin, writer) in writers {
            for reader in readers.get(&origin).into_iter().flatten() {
                let is_direct = reader.by < writer.by && !self.is_in_other_arm(reader, writer);
                if is_direct
                    || (reader.outermost_loop.is_some() && reader.outermost_loop == writer.outermost_loop)
                {
                    edges.insert((reader.by, writer.by, DependenceKind::Anti, writer.holds, !is_direct));
                }
                self.work += 1;
            }
            self.within_limits(edges.len())?;
        }
        for (from, to, kind, on, carried) in edges {
            self.graph.add_edge(from, to, Dependence { kind, on, carried });
        }
        Ok(self.graph)
    }

    fn origins_of(&mut self, definition: Node) -> Vec<Node> {
        let (mut pending, mut seen, mut found) = (vec![definition], FxHashSet::default(), Vec::new());
        while let Some(definition) = pending.pop() {
            self.work += 1;
            match self.handed_over.get(&definition) {
                _ if !seen.insert(definition) => {}
                Some(earlier) => pending.extend(earlier),
                None => found.push(definition),
            }
        }
        found
    }

    fn is_in_other_arm(&mut self, earlier: &Use, later: &Use) -> bool {
        let around = std::iter::successors(later.arm, |&arm| self.arms[arm].1);
        let mut first_arms = around.map(|arm| &self.arms[arm].0).inspect(|_| self.work += 1);
        first_arms.any(|first| first.contains(&earlier.by.index()))
    }

    fn within_limits(&self, edges: usize) -> Result<(), TooLarge> {
        if self.work > MOST_WORK || edges > MOST_EDGES { Err(TooLarge) } else { Ok(()) }
    }
}
