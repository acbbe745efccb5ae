//! Folds parts of a net into super-transitions, as in hierarchical PRES+.
//!
//! A fold is a run of neighbouring items of one subnet, so no path leaves it and comes back within a pass.
//! It takes the places that feed the run from outside, and fills those that the run feeds. It has no
//! function, and waits for all its inputs at once: a folded net is for reading, and is never run.

use std::ops::{Range, RangeInclusive};

use itertools::Itertools;
use presv_ir::Span;
use rustc_hash::FxHashSet;

use crate::contract::renumbered;
use crate::{
    Action, ClusterId, ClusterKind, Item, Net, Output, Petri, PlaceId, Role, Transition, TransitionId,
};

/// What stays open. By default, everything.
#[derive(Clone, Debug, Default)]
pub struct Focus {
    /// The levels to open. A loop, a conditional and a parallel branch are each a level, and so is a
    /// run of statements beside them.
    pub depth: Option<usize>,
    /// Only what has code on these lines of the function's file.
    pub lines: Option<RangeInclusive<usize>>,
}

pub(crate) struct Folded {
    pub petri: Petri,
    /// For each place, the one of the whole net that it is.
    pub places: Vec<PlaceId>,
    /// For each transition, the positions in the whole net that it stands for, and the items of a fold.
    pub transitions: Vec<(Range<usize>, Vec<Item>)>,
}

/// `whole` is `net` or its contraction, and `origins` are the transitions of `net` that it has. `None`
/// when there is nothing to fold.
pub(crate) fn fold(net: &Net, whole: &Petri, origins: &[TransitionId], focus: &Focus) -> Option<Folded> {
    if focus.depth.is_none() && focus.lines.is_none() {
        return None;
    }
    let mut plan = Plan::new(net, focus);
    plan.subnet(&net.root, 0, 0);
    let (marked, extents) = (whole.in_ports.iter().map(|port| port.place).collect(), extents(net));
    let (mut transitions, mut members, mut next) = (Vec::new(), Vec::new(), 0);
    for items in plan.folds {
        let own = extent(net, &items);
        let [start, end] = [own.start, own.end].map(|at| origins.partition_point(|id| id.index() < at));
        if end - start > 1 {
            transitions.extend_from_slice(&whole.transitions[next..start]);
            members.extend((next..start).map(|at| (at..at + 1, Vec::new())));
            let cluster = around(net, items[0]).find(|id| {
                let is_branch = matches!(net.clusters[id.index()].kind, ClusterKind::Branch(_));
                let outer = &extents[id.index()];
                outer.start <= own.start && own.end <= outer.end && (is_branch || *outer != own)
            });
            transitions.push(Transition { cluster, ..joined(whole, start..end, &marked) });
            members.push((start..end, items));
            next = end;
        }
    }
    transitions.extend_from_slice(&whole.transitions[next..]);
    members.extend((next..whole.transitions.len()).map(|at| (at..at + 1, Vec::new())));
    let (petri, places) = renumbered(whole, transitions, whole.in_ports.clone());
    (next > 0).then_some(Folded { petri, places, transitions: members })
}

struct Plan<'a> {
    net: &'a Net,
    depth: usize,
    /// The positions of the transitions on the chosen lines, in order.
    chosen: Vec<usize>,
    /// In program order.
    folds: Vec<Vec<Item>>,
}

impl<'a> Plan<'a> {
    fn new(net: &'a Net, focus: &Focus) -> Plan<'a> {
        let is_chosen = |transition: &Transition| {
            focus.lines.as_ref().is_none_or(|lines| {
                let at = net.program.locate(transition.span);
                is_own(net, transition.span) && at.line() <= *lines.end() && *lines.start() <= at.end_line()
            })
        };
        let chosen = net.transitions.iter().positions(is_chosen).collect();
        Plan { net, depth: focus.depth.unwrap_or(usize::MAX), chosen, folds: Vec::new() }
    }

    /// `items` lie in `level` open levels, of which `branches` are parallel branches.
    fn subnet(&mut self, items: &[Item], level: usize, branches: usize) {
        let net = self.net;
        let branch = |item: Item| {
            let all = around(net, item)
                .filter(|id| matches!(net.clusters[id.index()].kind, ClusterKind::Branch(_)));
            all.collect_vec().into_iter().rev().nth(branches)
        };
        let is_statement =
            |item: Item| matches!(item, Item::Step(id) if matches!(net[id].action, Some(Action::Instr(_))));
        let units = items.chunk_by(|&a, &b| match (branch(a), branch(b)) {
            (None, None) => is_statement(a) && is_statement(b),
            (first, second) => first == second,
        });
        let units = units.map(|unit| (self.is_chosen(unit), unit)).collect_vec();
        for together in units.chunk_by(|a, b| !a.0 && !b.0) {
            let (is_chosen, unit) = together[0];
            let is_branch = branch(unit[0]).is_some();
            let is_body = level > 0 && !is_branch && is_statement(unit[0]) && unit.len() == items.len();
            if !is_chosen || (level >= self.depth && !is_body) {
                self.folds.push(together.iter().flat_map(|(_, unit)| unit.iter().copied()).collect());
                continue;
            }
            match unit[0] {
                _ if is_branch => self.subnet(unit, level + 1, branches + 1),
                Item::Conditional(id) => {
                    self.subnet(&net[id].then.subnet, level + 1, branches);
                    self.subnet(&net[id].otherwise.subnet, level + 1, branches);
                }
                Item::Loop(id) => {
                    self.subnet(&net[id].test, level + 1, branches);
                    self.subnet(&net[id].body, level + 1, branches);
                }
                Item::Step(_) => {
                    let rest = unit.split(|&step| self.is_chosen(&[step])).filter(|run| !run.is_empty());
                    let rest = rest.map(<[Item]>::to_vec).collect_vec();
                    self.folds.extend(rest);
                }
            }
        }
    }

    fn is_chosen(&self, items: &[Item]) -> bool {
        let own = extent(self.net, items);
        self.chosen.get(self.chosen.partition_point(|&at| at < own.start)).is_some_and(|at| own.contains(at))
    }
}

/// One transition for those at `members`. `marked` are the in-ports.
fn joined(net: &Petri, members: Range<usize>, marked: &FxHashSet<PlaceId>) -> Transition {
    let (inside, is_outside) =
        (&net.transitions[members.clone()], |id: &TransitionId| !members.contains(&id.index()));
    let inputs = inside.iter().flat_map(|it| it.inputs.iter().copied()).unique();
    let outputs = inside.iter().flat_map(|it| &it.outputs).map(|output| output.place).unique();
    let spans = inside.iter().map(|it| it.span).filter(|&span| is_own(net, span));
    Transition {
        role: Role::Step,
        inputs: inputs
            .filter(|&it| marked.contains(&it) || net[it].producers.iter().any(is_outside))
            .collect(),
        guard: None,
        action: None,
        writes: Vec::new(),
        outputs: outputs
            .filter(|&place| net[place].consumers.iter().all(is_outside))
            .map(|place| Output { place, from: net[place].holds })
            .collect(),
        span: spans.reduce(Span::to).unwrap_or(inside[0].span),
        cluster: None,
    }
}

/// Is it text of the function's file?
fn is_own(net: &Petri, span: Span) -> bool {
    span.start < span.end && span.file == net.program[net.function].span.file
}

fn ends(net: &Net, item: Item) -> (TransitionId, TransitionId) {
    match item {
        Item::Step(id) => (id, id),
        Item::Conditional(id) => (net[id].then.open, net[id].otherwise.close),
        Item::Loop(id) => (net[id].enter, net[id].leave),
    }
}

/// The positions of the transitions of some neighbouring items.
fn extent(net: &Net, items: &[Item]) -> Range<usize> {
    ends(net, items[0]).0.index()..ends(net, items[items.len() - 1]).1.index() + 1
}

/// For each cluster, the positions from its first transition to its last.
fn extents(net: &Net) -> Vec<Range<usize>> {
    let mut extents = vec![0..0; net.clusters.len()];
    let mut widen = |id: ClusterId, at: usize| {
        let extent = &mut extents[id.index()];
        *extent = if extent.end == 0 { at..at + 1 } else { extent.start..at + 1 };
    };
    for (at, transition) in net.transitions.iter().enumerate() {
        outwards(net, transition.cluster).for_each(|id| widen(id, at));
    }
    extents
}

/// The loops and branches that hold an item, innermost first. A loop holds itself.
fn around(net: &Net, item: Item) -> impl Iterator<Item = ClusterId> {
    let is_block = |id: &ClusterId| matches!(net.clusters[id.index()].kind, ClusterKind::Block(_));
    outwards(net, net[ends(net, item).1].cluster).filter(move |id| !is_block(id))
}

fn outwards(net: &Net, first: Option<ClusterId>) -> impl Iterator<Item = ClusterId> {
    std::iter::successors(first, |id| net.clusters[id.index()].parent)
}
