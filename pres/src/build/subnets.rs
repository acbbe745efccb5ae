//! The subnets of assignments, conditionals and loops.
//!
//! In a subnet, every item takes a token that descends from the subnet's first transition, and gives
//! one that leads to its last. Control places see to it where no value does.

use presv_flow::graph::{self, Choice, Guard, Guarded, Kind, Node, Passed, Repetition, Step, Table};
use presv_ir::{Expr, UnaryOp};
use rustc_hash::{FxHashMap, FxHashSet};

use super::wiring::{Source, Wiring};
use crate::{
    Action, Arm, Carried, ClusterId, Conditional, ConditionalId, Item, Loop, LoopId, PlaceId, Role, Subnet,
    TransitionId,
};

pub(super) struct Subnets {
    pub wiring: Wiring,
    /// An entry is `None` while its inside is being built.
    pub conditionals: Vec<Option<Conditional>>,
    pub loops: Vec<Option<Loop>>,
}

/// What an item needs to know of its surroundings.
struct Site {
    /// The first transition of its subnet.
    start: Source,
    waits: Vec<Source>,
    cluster: Option<ClusterId>,
}

impl Subnets {
    /// The subnet, and the places that its last transition takes: `results`, then control places.
    pub fn subnet(
        &mut self,
        items: Vec<graph::Item>,
        start: Source,
        results: &Table<Node>,
    ) -> (Subnet, Vec<PlaceId>) {
        let (mut subnet, mut ends, mut end_of) = (Vec::new(), vec![start], FxHashMap::default());
        for graph::Item { node, waits, cluster, kind } in items {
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

    fn step(&mut self, Step { action, reads, writes, .. }: Step, site: Site) -> (Item, Source) {
        let span = match &action {
            Action::Instr(instr) => instr.span,
            Action::Region(step) => step.span,
        };
        let inputs = self.inputs(&reads, &site);
        let id = self.wiring.transition(Role::Step, inputs, span, site.cluster);
        let transition = &mut self.wiring.petri.transitions[id.index()];
        (transition.action, transition.writes) =
            (Some(action), writes.keys().filter_map(|holds| holds.var()).collect());
        writes
            .iter()
            .for_each(|(&holds, &definition)| self.wiring.define(definition, Source::One(id), holds));
        (Item::Step(id), Source::One(id))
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
        Guarded { imports, items }: Guarded,
        results: &Table<Node>,
    ) -> (Subnet, Vec<PlaceId>) {
        self.pass_on(&imports, open);
        self.subnet(items, Source::One(open), results)
    }

    fn conditional(&mut self, Choice { guard, arms, merges }: Choice, site: Site) -> (Item, Source) {
        let id = ConditionalId::new(self.conditionals.len());
        self.conditionals.push(None);
        let mut reads = guard.reads.clone();
        arms.iter().for_each(|arm| reads.extend(origins(&arm.imports)));
        let inputs = self.inputs(&reads, &site);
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
        let Repetition { heads, test, guard, body, exits, always_ends, span } = it;
        let id = LoopId::new(self.loops.len());
        self.loops.push(None);
        let entries: Table<_> = heads.iter().map(|(&holds, head)| (holds, head.entry)).collect();
        let entry_places = self.inputs(&origins(&entries), &site);
        let enter = self.wiring.transition(Role::Enter(id), entry_places.clone(), guard.span, site.cluster);
        self.pass_on(&entries, enter);

        let mut reads = guard.reads.clone();
        reads.extend(origins(&body.imports).into_iter().chain(origins(&exits)));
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
        self.loops[id.index()] =
            Some(Loop { enter, test, stay, body, repeat, leave, carried, always_ends, span });
        (Item::Loop(id), Source::One(leave))
    }
}

/// The definitions that these come from.
fn origins(passed: &Table<Passed>) -> Table<Node> {
    passed.iter().map(|(&holds, passed)| (holds, passed.before)).collect()
}
