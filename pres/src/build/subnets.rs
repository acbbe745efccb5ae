//! The subnets of assignments, conditionals and loops.
//!
//! In a subnet, every item takes a token that descends from the subnet's first transition, and gives
//! one that leads to its last. Control places see to it where no value does.

use std::sync::Arc;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use presv_flow::kernel::{Kernel, Region};
use presv_ir::{Expr, Span, UnaryOp, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::Work;
use super::graph::{self, Choice, Guard, Guarded, Kind, Repetition, Step};
use super::symbols::{Node, Passed, Table};
use super::wiring::{Source, Wiring};
use crate::{
    Action, Arm, Carried, ClusterId, Conditional, ConditionalId, Holds, Item, Loop, LoopId, PlaceId,
    RegionStep, Role, Subnet, TransitionId,
};

pub(super) struct Subnets<'a> {
    pub wiring: Wiring,
    /// An entry is `None` while its inside is being built.
    pub conditionals: Vec<Option<Conditional>>,
    pub loops: Vec<Option<Loop>>,
    kernel: &'a Kernel,
    observed: &'a [VarId],
    /// The items and definitions that the net keeps.
    needed: FixedBitSet,
}

/// What an item needs to know of its surroundings.
struct Site {
    /// The first transition of its subnet.
    start: Source,
    waits: Vec<Source>,
    cluster: Option<ClusterId>,
}

impl<'a> Subnets<'a> {
    pub fn new(
        kernel: &'a Kernel,
        observed: &'a [VarId],
        wiring: Wiring,
        needed: FixedBitSet,
    ) -> Subnets<'a> {
        Subnets { wiring, conditionals: Vec::new(), loops: Vec::new(), kernel, observed, needed }
    }

    /// The subnet, and the places that its last transition takes: `results`, then control places.
    pub fn subnet(
        &mut self,
        items: Vec<graph::Item>,
        start: Source,
        results: &Table<Node>,
    ) -> (Subnet, Vec<PlaceId>) {
        let (mut subnet, mut ends, mut end_of) = (Vec::new(), vec![start], FxHashMap::default());
        for graph::Item { node, waits, cluster, kind } in items {
            if !self.is_needed(node) {
                continue;
            }
            let waits = waits.iter().filter_map(|item| end_of.get(item).copied()).collect();
            let site = Site { start, waits, cluster };
            let (item, end) = match kind {
                Kind::Step(step) => self.step(*step, site),
                Kind::Choice(choice) => self.conditional(*choice, site),
                Kind::Repetition(repetition) => self.repetition(*repetition, site),
            };
            subnet.push(item);
            ends.push(end);
            end_of.insert(node, end);
        }
        let mut places = self.wiring.values(results);
        places.extend(self.wiring.loose_ends(ends));
        (subnet, places)
    }

    fn is_needed(&self, node: Node) -> bool {
        self.needed.contains(node.index())
    }

    /// The definitions that the needed ones among `passed` come from.
    fn origins(&self, passed: &Table<Passed>) -> Table<Node> {
        let needed = passed.iter().filter(|(_, passed)| self.is_needed(passed.after));
        needed.map(|(&holds, passed)| (holds, passed.before)).collect()
    }

    fn pass_on(&mut self, passed: &Table<Passed>, by: TransitionId) {
        passed.iter().for_each(|(&holds, passed)| self.wiring.define(passed.after, Source::One(by), holds));
    }

    /// The input places of an item's first transition: `reads`, then control places.
    fn inputs(&mut self, reads: &Table<Node>, site: &Site) -> Vec<PlaceId> {
        let mut inputs = self.wiring.values(reads);
        let feeding: FxHashSet<_> = reads.values().map(|&read| self.wiring.source_of(read)).collect();
        let others = site.waits.iter().filter(|source| !feeding.contains(source));
        inputs.extend(others.map(|&source| self.wiring.signal(source)));
        if inputs.is_empty() {
            inputs.push(self.wiring.signal(site.start));
        }
        inputs
    }

    fn step(&mut self, Step { work, mut reads, writes, skipped }: Step, site: Site) -> (Item, Source) {
        reads.extend(self.origins(&skipped));
        let (span, action) = match work {
            Work::Instr(instr) => (instr.span, Some(Action::Instr(instr))),
            Work::Region(region) => {
                let step = self.region(&region, &reads, &writes);
                (step.span, Some(Action::Region(Arc::new(step))))
            }
            Work::Marker(_) => (Span::default(), None),
        };
        let inputs = self.inputs(&reads, &site);
        let id = self.wiring.transition(Role::Step, inputs, span, site.cluster);
        let transition = &mut self.wiring.petri.transitions[id.index()];
        (transition.action, transition.writes) =
            (action, writes.keys().filter_map(|holds| holds.var()).collect());
        writes
            .iter()
            .for_each(|(&holds, &definition)| self.wiring.define(definition, Source::One(id), holds));
        (Item::Step(id), Source::One(id))
    }

    fn region(&self, region: &Region, reads: &Table<Node>, writes: &Table<Node>) -> RegionStep {
        let variables =
            |table: &Table<Node>| table.keys().filter_map(|holds| holds.var()).sorted().collect_vec();
        let kernel = self.kernel.extract(region);
        // The token of an array that lives only in the region orders its runs, and carries nothing.
        let is_shared = |var: &VarId| !kernel.body().locals.contains(var) || self.observed.contains(var);
        let is_live = |var: &VarId| self.is_needed(writes[&Holds::Var(*var)]) && is_shared(var);
        let reads = variables(reads).into_iter().filter(is_shared).collect();
        let (writes, scratch) = variables(writes).into_iter().partition(is_live);
        let body = self.kernel.body();
        let loops = body.loops.iter().filter(|it| region.blocks.contains(&it.header)).map(|it| it.span);
        let instrs = region.blocks.iter().flat_map(|&block| &body[block].instrs);
        let stores = instrs.filter(|instr| instr.target().is_some()).map(|instr| instr.span);
        let spans = loops.chain(stores).filter(|span| span.start < span.end);
        let span = spans.reduce(Span::to).unwrap_or(body[region.entry].terminator_span);
        RegionStep { kernel, region: region.clone(), reads, writes, scratch, span }
    }

    fn guarded(&mut self, role: Role, inputs: Vec<PlaceId>, guard: &Guard, holds: bool) -> TransitionId {
        let id = self.wiring.transition(role, inputs, guard.span, guard.cluster);
        let expr = if holds { guard.expr.clone() } else { Expr::unary(UnaryOp::Not, guard.expr.clone()) };
        self.wiring.petri.transitions[id.index()].guard = Some(expr);
        id
    }

    fn behind(
        &mut self,
        open: TransitionId,
        (imports, items): Guarded,
        results: &Table<Node>,
    ) -> (Subnet, Vec<PlaceId>) {
        self.pass_on(&imports, open);
        self.subnet(items, Source::One(open), results)
    }

    fn conditional(&mut self, Choice { guard, arms, mut merges }: Choice, site: Site) -> (Item, Source) {
        let id = ConditionalId::new(self.conditionals.len());
        self.conditionals.push(None);
        let mut reads = guard.reads.clone();
        arms.iter().for_each(|(imports, _)| reads.extend(self.origins(imports)));
        let inputs = self.inputs(&reads, &site);
        merges.retain(|_, merge| self.is_needed(merge.after));
        let [then, otherwise] = arms;
        let [then, otherwise] = [(true, then), (false, otherwise)].map(|(taken, arm)| {
            let open = self.guarded(Role::Open(id, taken), inputs.clone(), &guard, taken);
            let results = merges.iter().map(|(&holds, merge)| (holds, merge.before[usize::from(!taken)]));
            let (subnet, ends) = self.behind(open, arm, &results.collect());
            let close = self.wiring.transition(Role::Close(id, taken), ends, guard.span, site.cluster);
            Arm { open, subnet, close }
        });
        let end = Source::Either([then.close, otherwise.close]);
        merges.iter().for_each(|(&holds, merge)| self.wiring.define(merge.after, end, holds));
        self.conditionals[id.index()] = Some(Conditional { then, otherwise, span: guard.span });
        (Item::Conditional(id), end)
    }

    fn repetition(&mut self, it: Repetition, site: Site) -> (Item, Source) {
        let Repetition { mut heads, test, guard, body, exits, always_ends, header, span } = it;
        let id = LoopId::new(self.loops.len());
        self.loops.push(None);
        heads.retain(|_, head| self.is_needed(head.entry.after));
        let entries: Table<_> = heads.iter().map(|(&holds, head)| (holds, head.entry)).collect();
        let entry_places = self.inputs(&self.origins(&entries), &site);
        let enter = self.wiring.transition(Role::Enter(id), entry_places.clone(), guard.span, site.cluster);
        self.pass_on(&entries, enter);

        let mut reads = guard.reads.clone();
        reads.extend(self.origins(&body.0).into_iter().chain(self.origins(&exits)));
        let (test, inputs) = self.subnet(test, Source::One(enter), &reads);
        let stay = self.guarded(Role::Stay(id), inputs.clone(), &guard, true);
        let (body, backs) =
            self.behind(stay, body, &heads.iter().map(|(&holds, head)| (holds, head.back)).collect());
        let repeat = self.wiring.transition(Role::Repeat(id), backs.clone(), guard.span, site.cluster);
        let leave = self.guarded(Role::Leave(id), inputs, &guard, false);
        self.pass_on(&exits, leave);

        let mut carried = Table::default();
        for ((&holds, head), (entry, back)) in heads.iter().zip(entry_places.into_iter().zip(backs)) {
            let (heads, exits) = Default::default();
            carried.insert(holds, Carried { holds, entry, heads, back, exits, invariant: head.invariant });
        }
        for output in self.wiring.petri[enter].outputs.clone() {
            self.wiring.feed(repeat, output);
            carried.entry(output.from).and_modify(|carried| carried.heads.push(output.place));
        }
        let carried = carried.into_values().collect();
        let header = Some(header).filter(|header| header.index() < self.kernel.body().blocks.len());
        self.loops[id.index()] =
            Some(Loop { enter, test, stay, body, repeat, leave, carried, always_ends, header, span });
        (Item::Loop(id), Source::One(leave))
    }
}
