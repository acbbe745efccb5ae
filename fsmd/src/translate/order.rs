//! Puts the items of a subnet in one order.
//!
//! All that is enabled and holds no loop fires first, one maximally parallel step after another. Of
//! the loops that are then enabled, the one whose results have the first names runs, so that two
//! programs that differ in the order of independent loops get the same machine.
//!
//! What may trap keeps its side of every call, and of every loop that may never end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;

use itertools::Itertools;
use presv_ir::{InstrKind, Storage, VarId};
use presv_pres::{Action, Holds, Item, Net, Role, Transition, TransitionId};
use rustc_hash::FxHashMap;

/// What the transitions of a net do, indexed so that any item is judged in logarithmic time.
pub(super) struct Survey<'a> {
    net: &'a Net,
    canonical: bool,
    trapping: Vec<TransitionId>,
    /// Calls, and the entries of loops that may never end.
    blocking: Vec<TransitionId>,
    looping: Vec<TransitionId>,
    writing: FxHashMap<VarId, Vec<TransitionId>>,
}

/// The precedence graph of one subnet: its items, then the boundaries between trapping and blocking ones.
struct Precedence {
    before: Vec<Vec<usize>>,
    after: Vec<Vec<usize>>,
}

impl<'a> Survey<'a> {
    pub fn new(net: &'a Net, canonical: bool) -> Survey<'a> {
        let all = |wanted: &dyn Fn(&Transition) -> bool| {
            net.transition_ids().filter(|&id| wanted(&net[id])).collect()
        };
        let mut writing = FxHashMap::<_, Vec<_>>::default();
        for id in net.transition_ids() {
            scalars_written(net, id).for_each(|var| writing.entry(var).or_default().push(id));
        }
        Survey {
            net,
            canonical,
            trapping: all(&|transition| transition.may_trap(&net.program)),
            blocking: all(&|transition| match (transition.role, &transition.action) {
                (Role::Enter(id), _) => !net[id].always_ends,
                (_, Some(Action::Instr(instr))) => matches!(instr.kind, InstrKind::Call { .. }),
                _ => false,
            }),
            looping: all(&|transition| matches!(transition.role, Role::Enter(_))),
            writing,
        }
    }

    pub fn serialise(&self, items: &[Item]) -> Vec<Item> {
        if items.len() < 2 {
            return items.to_vec();
        }
        let graph = self.precedence(items);
        let eager = self.eager_order(items, &graph);
        let mut position = vec![0; eager.len()];
        eager.iter().enumerate().for_each(|(at, &node)| position[node] = at);

        // A step that no loop needs yet is put off while it would take a variable from the next loop.
        let (mut done, mut order) = (vec![false; eager.len()], Vec::new());
        let is_loop = |node: usize| items.get(node).is_some_and(|&item| self.any(&self.looping, item));
        for run in eager.split_inclusive(|&node| is_loop(node)) {
            let Some(&last) = run.last().filter(|&&last| is_loop(last)) else { break };
            let mut batch = graph.unfinished_ancestors(last, &mut done);
            for &node in &run[..run.len() - 1] {
                let is_ready = !done[node] && graph.before[node].iter().all(|&earlier| done[earlier]);
                if is_ready && items.get(node).is_none_or(|&item| self.is_harmless(item, items[last])) {
                    done[node] = true;
                    batch.push(node);
                }
            }
            batch.sort_unstable_by_key(|&node| position[node]);
            done[last] = true;
            order.extend(batch.into_iter().chain([last]));
        }
        order.extend(eager.iter().filter(|&&node| !done[node]));
        let mut order: Vec<_> = order.into_iter().filter_map(|node| items.get(node).copied()).collect();
        // A jump stays the last thing that its arm does.
        if let Some(&jump) = items.last().filter(|&&last| self.is_jump(last)) {
            order.retain(|&item| item != jump);
            order.push(jump);
        }
        order
    }

    fn is_jump(&self, item: Item) -> bool {
        let Item::Step(id) = item else { return false };
        matches!(&self.net[id].action, Some(Action::Instr(instr)) if instr.target().is_some_and(|var| self.net.selectors.contains(&var)))
    }

    /// Would it leave a variable that is written more than once to the loop `next`?
    fn is_harmless(&self, item: Item, next: Item) -> bool {
        let (_, last) = self.extent(item).into_inner();
        let is_free = |var: VarId| {
            self.net.input(*self.extent(next).start(), Holds::Var(var)).is_none()
                && self.writing.get(&var).is_none_or(|writers| !self.any(writers, next))
        };
        scalars_written(self.net, last).all(is_free)
    }

    fn eager_order(&self, items: &[Item], graph: &Precedence) -> Vec<usize> {
        let priority = |node: usize, step: usize| match items.get(node) {
            Some(&item) if self.any(&self.looping, item) => Reverse((Some(self.key(item)), 0, node)),
            _ => Reverse((None, step, node)),
        };
        let mut waiting: Vec<_> = graph.before.iter().map(Vec::len).collect();
        let first = (0..waiting.len()).filter(|&node| waiting[node] == 0);
        let mut enabled: BinaryHeap<_> = first.map(|node| priority(node, 0)).collect();
        let mut order = Vec::new();
        while let Some(Reverse((_, step, node))) = enabled.pop() {
            order.push(node);
            for &next in &graph.after[node] {
                waiting[next] -= 1;
                if waiting[next] == 0 {
                    enabled.push(priority(next, step + 1));
                }
            }
        }
        order
    }

    fn key(&self, item: Item) -> Vec<&str> {
        let results =
            self.net[*self.extent(item).end()].outputs.iter().filter_map(|output| output.from.var());
        let named = results.map(|var| &self.net.program[var]).filter(|it| it.storage != Storage::Temporary);
        named.filter(|_| self.canonical).map(|variable| variable.name.as_str()).sorted().dedup().collect()
    }

    fn precedence(&self, items: &[Item]) -> Precedence {
        let starts: Vec<_> = items.iter().map(|&item| *self.extent(item).start()).collect();
        let item_of = |id: &TransitionId| starts.partition_point(|start| start <= id).checked_sub(1);
        let feeders = |&start: &TransitionId| {
            let producers =
                self.net[start].inputs.iter().filter_map(|&place| self.net[place].producers.first());
            producers.filter_map(item_of).collect()
        };
        let mut before: Vec<Vec<usize>> = starts.iter().map(feeders).collect();
        let (mut phase, mut phase_kind, mut boundary) = (Vec::new(), (false, false), None);
        for (node, &item) in items.iter().enumerate() {
            let kind = (self.any(&self.trapping, item), self.any(&self.blocking, item));
            if kind == (false, false) {
                continue;
            }
            if (kind.0 && phase_kind.1) || (kind.1 && phase_kind.0) {
                boundary = Some(before.len());
                before.push(std::mem::take(&mut phase));
            }
            before[node].extend(boundary);
            phase.push(node);
            phase_kind = kind;
        }
        let mut after = vec![Vec::new(); before.len()];
        for (node, earlier) in before.iter().enumerate() {
            earlier.iter().for_each(|&earlier| after[earlier].push(node));
        }
        Precedence { before, after }
    }

    /// An item's transitions, which are numbered in a row.
    fn extent(&self, item: Item) -> RangeInclusive<TransitionId> {
        match item {
            Item::Step(id) => id..=id,
            Item::Conditional(id) => self.net[id].then.open..=self.net[id].otherwise.close,
            Item::Loop(id) => self.net[id].enter..=self.net[id].leave,
        }
    }

    fn any(&self, sorted: &[TransitionId], within: Item) -> bool {
        let extent = self.extent(within);
        sorted.get(sorted.partition_point(|id| id < extent.start())).is_some_and(|id| extent.contains(id))
    }
}

impl Precedence {
    /// Marks them as done.
    fn unfinished_ancestors(&self, node: usize, done: &mut [bool]) -> Vec<usize> {
        let (mut found, mut pending) = (Vec::new(), self.before[node].clone());
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut done[node], true) {
                found.push(node);
                pending.extend(&self.before[node]);
            }
        }
        found
    }
}

/// The scalars to which a step, or a conditional at its end, gives new values.
fn scalars_written(net: &Net, id: TransitionId) -> impl Iterator<Item = VarId> {
    let writes = matches!(net[id].role, Role::Step | Role::Close(..));
    let variables = net[id].outputs.iter().filter(move |_| writes).filter_map(|output| output.from.var());
    variables.filter(|var| net.in_place.binary_search(var).is_err()).dedup()
}
