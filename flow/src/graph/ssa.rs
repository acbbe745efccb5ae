//! Finds the definitions that reach each statement, and what must wait for what.
//!
//! A scalar is passed by value, so only its flow dependences order anything. What is updated in
//! place keeps its anti- and output dependences too: a write reads the old token, and waits for the
//! readers before it. A loop that may never end counts as a reader of the effects.

use std::collections::BTreeSet;

use presv_ir::{BlockId, Body, InstrKind, Span, VarId};
use rustc_hash::FxHashMap;

use super::clusters::{ClusterKind, Clusters};
use super::footprints::Footprints;
use super::items::{
    Action, Choice, Guard, Guarded, Head, Holds, Item, Kind, Merge, Node, Passed, Repetition, Step, Table,
};
use super::risk::Risk;
use super::shape::Work;
use super::structure::{Condition, If, Loop, Stmt, TooLarge};
use super::symbols::{Scope, Symbols};

/// Values that pass through deeply nested regions make a graph quadratic in its program.
const MOST_DEFINITIONS: usize = 3_000_000;

/// Which statements stay although they feed nothing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Keep {
    /// All, and copies too.
    All,
    Above(Risk),
}

pub(super) struct Ssa<'a> {
    pub symbols: Symbols,
    pub clusters: Clusters<'a>,
    /// Needs all that must stay in the graph.
    pub root: Node,
    pub has_calls: bool,
    footprints: &'a dyn Footprints,
    keep: Keep,
    loop_spans: FxHashMap<BlockId, Span>,
    /// How many reads of each variable lie further on in the text, the exit included.
    reads_ahead: FxHashMap<VarId, usize>,
    /// How many loops and calls met so far may never end.
    endless: usize,
}

impl<'a> Ssa<'a> {
    pub fn new(
        body: &'a Body,
        footprints: &'a dyn Footprints,
        keep: Keep,
        code: &[Stmt],
        outputs: &BTreeSet<VarId>,
    ) -> Ssa<'a> {
        let mut symbols = Symbols::default();
        let mut ssa = Ssa {
            root: symbols.node([]),
            symbols,
            clusters: Clusters::new(body),
            has_calls: false,
            footprints,
            keep,
            loop_spans: body.loops.iter().map(|it| (it.header, it.span)).collect(),
            reads_ahead: outputs.iter().map(|&var| (var, 1)).collect(),
            endless: 0,
        };
        ssa.count_reads(code);
        ssa
    }

    /// The items of a region. Each of them needs `parent`.
    pub fn region(&mut self, code: Vec<Stmt>, parent: Node) -> Result<Vec<Item>, TooLarge> {
        let (mut items, cluster) = (Vec::new(), self.clusters.current);
        for stmt in code {
            let node = self.symbols.node([parent]);
            match stmt {
                Stmt::Do(Work::Marker(marker), _) => self.clusters.pass(marker),
                Stmt::Do(Work::Act(action), block) => items.extend(self.step(node, action, block)),
                Stmt::If(it) => items.push(self.conditional(node, *it)?),
                Stmt::Loop(it) => items.push(self.repetition(node, *it)?),
                Stmt::Jump(..) => {}
            }
            if self.symbols.needs.node_count() > MOST_DEFINITIONS {
                return Err(TooLarge);
            }
        }
        self.clusters.current = cluster;
        Ok(items)
    }

    fn count_reads(&mut self, code: &[Stmt]) {
        for stmt in code {
            let (reads, inner) = match stmt {
                Stmt::Do(Work::Act(action), _) => (self.footprints.of(action).reads, None),
                Stmt::If(it) => (self.footprints.reads_of(&it.condition.expr), Some(it.arms.each_ref())),
                Stmt::Loop(it) => (self.footprints.reads_of(&it.stay.expr), Some([&it.test, &it.body])),
                Stmt::Do(Work::Marker(_), _) | Stmt::Jump(..) => continue,
            };
            reads.into_iter().for_each(|var| *self.reads_ahead.entry(var).or_default() += 1);
            inner.into_iter().flatten().for_each(|code| self.count_reads(code));
        }
    }

    fn in_place(&self, holds: Holds) -> bool {
        !matches!(holds, Holds::Var(var) if !self.footprints.in_place(var))
    }

    /// `false` is certain. It spares temporaries the merges of every region around them.
    fn may_be_read_later(&self, holds: Holds) -> bool {
        self.in_place(holds)
            || self.symbols.is_carried(holds)
            || matches!(holds, Holds::Var(var) if self.reads_ahead.get(&var).is_some_and(|&reads| reads > 0))
    }

    fn read(&mut self, reader: Node, variables: &BTreeSet<VarId>) -> Table<Node> {
        let mut reads = Table::default();
        for &var in variables {
            self.reads_ahead.entry(var).and_modify(|reads| *reads -= 1);
            let definition = self.symbols.lookup(Holds::Var(var));
            self.symbols.need(reader, definition);
            reads.insert(Holds::Var(var), definition);
        }
        reads
    }

    fn must_stay(&self, risk: Risk) -> bool {
        !matches!(self.keep, Keep::Above(harmless) if risk <= harmless)
    }

    /// Records what `item` touches in the current scope, and gives the items that it must wait for.
    fn order(&mut self, item: Node, read: Vec<Holds>, written: Vec<Holds>) -> Vec<Node> {
        for holds in read {
            if self.in_place(holds) {
                self.symbols.watch(holds, item);
            }
        }
        let readers = written.into_iter().flat_map(|holds| self.symbols.take_readers(holds));
        readers.filter(|&reader| reader != item).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn order_around(&mut self, item: Node, guard: &Guard, scopes: [&Scope; 2], endless: bool) -> Vec<Node> {
        let watched = scopes.iter().flat_map(|scope| &scope.watched);
        let read = guard.reads.keys().chain(watched).copied().chain(endless.then_some(Holds::Effects));
        self.order(item, read.collect(), scopes.iter().flat_map(|scope| &scope.written).copied().collect())
    }

    fn step(&mut self, node: Node, action: Action, block: Option<BlockId>) -> Option<Item> {
        let footprint = self.footprints.of(&action);
        let mut reads = self.read(node, &footprint.reads);
        if let Some((target, source)) = self.as_copy(&action) {
            self.symbols.define(target, reads[&source]);
            return None;
        }
        let mut written: Vec<_> = footprint.writes.iter().map(|&var| Holds::Var(var)).collect();
        if footprint.is_call {
            let effects = self.symbols.lookup(Holds::Effects);
            self.symbols.need(node, effects);
            reads.insert(Holds::Effects, effects);
            written.push(Holds::Effects);
            self.has_calls = true;
        }
        self.endless += usize::from(footprint.recurses);
        if self.must_stay(footprint.risk) {
            self.symbols.need(self.root, node);
        }
        let (mut writes, mut skipped) = (Table::default(), Table::default());
        for &holds in &written {
            let after = self.symbols.node([node]);
            if matches!(holds, Holds::Var(var) if footprint.may_skip.contains(&var))
                && self.may_be_read_later(holds)
            {
                let before = self.symbols.lookup(holds);
                self.symbols.need(after, before);
                skipped.insert(holds, Passed { before, after });
            }
            self.symbols.define(holds, after);
            writes.insert(holds, after);
        }
        let waits = self.order(node, reads.keys().copied().collect(), written);
        let (span, block) = match &action {
            Action::Instr(instr) => (instr.span, block),
            Action::Region(_) => (Span::default(), None),
        };
        let cluster = self.clusters.of(block, span);
        Some(Item {
            node,
            waits,
            cluster,
            kind: Kind::Step(Box::new(Step { action, reads, writes, skipped })),
        })
    }

    /// The two sides of `x = y`, when a new name for the same definition can stand for it.
    fn as_copy(&self, action: &Action) -> Option<(Holds, Holds)> {
        let Action::Instr(instr) = action else { return None };
        let InstrKind::Assign { place, value } = &instr.kind else { return None };
        let (target, source) = (Holds::Var(place.as_var()?), Holds::Var(value.as_var()?));
        (self.keep != Keep::All && !self.in_place(target) && !self.in_place(source))
            .then_some((target, source))
    }

    fn guard(&mut self, node: Node, Condition { expr, span, block }: Condition) -> Guard {
        let reads = self.read(node, &self.footprints.reads_of(&expr));
        if self.must_stay(Risk::of_expr(&expr)) {
            self.symbols.need(self.root, node);
        }
        Guard { expr, reads, span, cluster: self.clusters.of(block, span) }
    }

    fn conditional(&mut self, node: Node, If { condition, arms }: If) -> Result<Item, TooLarge> {
        let guard = self.guard(node, condition);
        let [then, otherwise] = arms.map(|arm| {
            self.symbols.open(false);
            Ok((self.region(arm, node)?, self.symbols.close()))
        });
        let ((then, then_scope), (otherwise, otherwise_scope)) = (then?, otherwise?);
        let written = then_scope.written.union(&otherwise_scope.written);
        let merged: Vec<_> = written.copied().filter(|&holds| self.may_be_read_later(holds)).collect();
        let [(then_ends, then_scope), (otherwise_ends, otherwise_scope)] =
            [then_scope, otherwise_scope].map(|scope| self.ends_of(scope, &merged));
        let waits = self.order_around(node, &guard, [&then_scope, &otherwise_scope], false);
        let mut merges = Table::default();
        for (holds, ends) in merged.into_iter().zip(then_ends.into_iter().zip(otherwise_ends)) {
            let after = self.symbols.node([node, ends.0, ends.1]);
            self.symbols.define(holds, after);
            merges.insert(holds, Merge { before: ends.into(), after });
        }
        let arms = [(then_scope, then), (otherwise_scope, otherwise)]
            .map(|(scope, items)| Guarded { imports: scope.imports, items });
        let kind = Kind::Choice(Box::new(Choice { guard, arms, merges }));
        Ok(Item { node, waits, cluster: self.clusters.current, kind })
    }

    /// The definitions that reach the end of a closed scope.
    fn ends_of(&mut self, scope: Scope, wanted: &[Holds]) -> (Vec<Node>, Scope) {
        self.symbols.reopen(scope);
        (wanted.iter().map(|&holds| self.symbols.lookup(holds)).collect(), self.symbols.close())
    }

    fn repetition(&mut self, node: Node, it: Loop) -> Result<Item, TooLarge> {
        let span = self.loop_spans.get(&it.header).copied().unwrap_or(it.stay.span);
        let (around, endless_before) = (self.clusters.current, self.endless);
        self.symbols.need(self.root, node);
        self.endless += usize::from(!it.bounded);
        self.clusters.enter(ClusterKind::Loop { parallel: false }, span);
        let cluster = self.clusters.current;
        self.symbols.open(true);
        let test = self.region(it.test, node)?;
        let guard = self.guard(node, it.stay);
        self.symbols.open(false);
        let body = self.region(it.body, node)?;
        let body_scope = self.symbols.close();
        self.clusters.current = around;

        let written = self.symbols.current().written.union(&body_scope.written);
        let left: Vec<_> = written.copied().filter(|&holds| self.may_be_read_later(holds)).collect();
        let last_values: Vec<_> = left.iter().map(|&holds| self.symbols.lookup(holds)).collect();
        let carried: Vec<_> = self.symbols.current().imports.keys().copied().collect();
        let (backs, body_scope) = self.ends_of(body_scope, &carried);
        let test_scope = self.symbols.close();
        let mut heads = Table::default();
        for ((&holds, &entry), back) in test_scope.imports.iter().zip(backs) {
            self.symbols.need(entry.after, back);
            let invariant = !test_scope.written.contains(&holds) && !body_scope.written.contains(&holds);
            heads.insert(holds, Head { entry, back, invariant });
        }
        let waits = self.order_around(node, &guard, [&test_scope, &body_scope], !it.bounded);
        let mut exits = Table::default();
        for (holds, before) in left.into_iter().zip(last_values) {
            let after = self.symbols.node([node, before]);
            self.symbols.define(holds, after);
            exits.insert(holds, Passed { before, after });
        }
        let always_ends = self.endless == endless_before;
        let body = Guarded { imports: body_scope.imports, items: body };
        let repetition = Repetition { heads, test, guard, body, exits, always_ends, span };
        Ok(Item { node, waits, cluster, kind: Kind::Repetition(Box::new(repetition)) })
    }
}
