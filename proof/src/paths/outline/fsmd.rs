//! The paths of an FSMD.
//!
//! The cut points are the reset state and the heads of loops. States are visited in order, and
//! where edges meet, their conditions and values merge. Values propagate: what is computed before a
//! loop stays a term over the inputs, in the loop and after it, so code that moved across the loop
//! cancels out on the later path where the other side computes it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use presv_fsmd::{EdgeId, Fsmd, LoopHead, StateId};
use presv_ir::VarId;
use presv_logic::term::Term;
use presv_pres::Holds;

use super::meaning::Bindings;
use super::{Kind, Meaning, Outline, Param};

/// Values are shared between branches in groups of this many, so that a branch costs what it changes.
const GROUP: usize = 32;

/// The values of `wanted` in the last state, when the machine starts with `starts`.
pub(super) fn trace(
    outline: &mut Outline,
    meaning: &mut Meaning,
    machine: &Fsmd,
    starts: &[(Holds, Term)],
    wanted: &[Holds],
) -> Vec<Term> {
    let mut start = Start { values: starts.iter().copied().collect(), params: None };
    let mut paths = Paths { outline, meaning, machine };
    let ends = paths.follow(&mut start, Fsmd::RESET, machine.last());
    let mut flow = paths.merge(&mut start, ends.into_iter().map(|end| end.1).collect());
    let mut at = At { start: &mut start, values: &mut flow.values };
    wanted.iter().map(|&holds| at.get(meaning, holds)).collect()
}

/// The values at a cut point, made when they are first read.
struct Start {
    values: BTreeMap<Holds, Term>,
    /// `None` at reset.
    params: Option<Vec<Param>>,
}

/// What has been written since the cut point.
#[derive(Clone, Default)]
struct Values(Vec<Option<Rc<[Option<Term>; GROUP]>>>);

/// Control on its way along an edge.
#[derive(Clone)]
struct Flow {
    /// The conditions met since the cut point, in order, each with the conjunction up to it.
    conditions: Vec<(Term, Term)>,
    values: Values,
}

/// Where a flow is going, and the edge whose updates it has yet to make. Those of an edge out of a
/// loop belong to the path around the loop.
type Target = (StateId, Option<EdgeId>);

struct At<'a> {
    start: &'a mut Start,
    values: &'a mut Values,
}

impl Start {
    fn get(&mut self, meaning: &mut Meaning, holds: Holds) -> Term {
        *self.values.entry(holds).or_insert_with(|| match &mut self.params {
            Some(params) => {
                params.push(meaning.param(holds));
                params[params.len() - 1].symbol
            }
            None => holds
                .var()
                .and_then(|var| meaning.inputs.start(meaning.side, var))
                .unwrap_or_else(|| meaning.undefined(holds)),
        })
    }
}

impl Values {
    fn slot(holds: Holds) -> usize {
        holds.var().map_or(usize::from(holds == Holds::Effects), |var| var.index() + 2)
    }

    fn holds(slot: usize) -> Holds {
        [Holds::Control, Holds::Effects]
            .get(slot)
            .copied()
            .unwrap_or_else(|| Holds::Var(VarId::new(slot - 2)))
    }

    fn group(&self, index: usize) -> Option<&Rc<[Option<Term>; GROUP]>> {
        self.0.get(index)?.as_ref()
    }

    fn get(&self, holds: Holds) -> Option<Term> {
        self.group(Values::slot(holds) / GROUP)?[Values::slot(holds) % GROUP]
    }

    fn set(&mut self, holds: Holds, value: Term) {
        let slot = Values::slot(holds);
        self.0.resize(self.0.len().max(slot / GROUP + 1), None);
        Rc::make_mut(self.0[slot / GROUP].get_or_insert_default())[slot % GROUP] = Some(value);
    }

    fn differences(&self, other: &Values) -> Vec<Holds> {
        let differs =
            |&index: &usize| self.group(index).map(Rc::as_ptr) != other.group(index).map(Rc::as_ptr);
        let groups = (0..self.0.len().max(other.0.len())).filter(differs);
        let slots = groups.flat_map(|index| index * GROUP..(index + 1) * GROUP).map(Values::holds);
        slots.filter(|&holds| self.get(holds) != other.get(holds)).collect()
    }
}

impl Bindings for At<'_> {
    fn get(&mut self, meaning: &mut Meaning, holds: Holds) -> Term {
        self.values.get(holds).unwrap_or_else(|| self.start.get(meaning, holds))
    }

    fn set(&mut self, holds: Holds, value: Term) {
        self.values.set(holds, value);
    }
}

impl Flow {
    fn guard(&self) -> Term {
        self.conditions.last().map_or(Term::TRUE, |last| last.1)
    }

    fn meet(&mut self, meaning: &mut Meaning, condition: Term) {
        if condition != Term::TRUE {
            self.conditions.push((condition, meaning.terms.and(self.guard(), condition)));
        }
    }
}

struct Paths<'a, 'm, 'p> {
    outline: &'a mut Outline,
    meaning: &'a mut Meaning<'m, 'p>,
    machine: &'a Fsmd,
}

impl Paths<'_, '_, '_> {
    /// Follows all paths from a cut point through the states up to `last`. Gives the flows that
    /// return to it or go past `last`, with their targets.
    fn follow(&mut self, start: &mut Start, first: StateId, last: StateId) -> Vec<(Target, Flow)> {
        let begin = Flow { conditions: Vec::new(), values: Values::default() };
        let (mut waiting, mut ends) = (BTreeMap::from([(first, vec![begin])]), Vec::new());
        while let Some((state, flows)) = waiting.pop_first() {
            let flow = self.merge(start, flows);
            let onward = match (&self.machine[state].head, &self.machine[state].outgoing[..]) {
                (Some(head), _) if state != first => self.repetition(start, flow, state, head),
                (_, []) => vec![((first, None), flow)],
                (_, edges) => self.branch(start, flow, edges),
            };
            for ((target, edge), mut flow) in onward {
                if target < first || target > last {
                    ends.push(((target, edge), flow));
                    continue;
                }
                self.meaning.guard = flow.guard();
                for update in edge.iter().flat_map(|&edge| &self.machine[edge].updates) {
                    self.meaning.at(update.origin, update.span);
                    self.meaning.perform(
                        self.outline,
                        &mut At { start, values: &mut flow.values },
                        &update.action,
                    );
                }
                if target == first {
                    ends.push(((first, None), flow))
                } else {
                    waiting.entry(target).or_default().push(flow)
                }
            }
        }
        ends
    }

    fn branch(&mut self, start: &mut Start, mut flow: Flow, edges: &[EdgeId]) -> Vec<(Target, Flow)> {
        let first = &self.machine[edges[0]];
        let mut condition = Term::TRUE;
        if let Some(guard) = &first.guard {
            self.meaning.guard = flow.guard();
            self.meaning.at(first.guard_origin, first.guard_span);
            condition = self.meaning.guard_of(&mut At { start, values: &mut flow.values }, guard);
        }
        let mut onward = Vec::new();
        for (&id, mut flow) in edges.iter().zip(vec![flow; edges.len()]) {
            flow.meet(self.meaning, condition);
            let target = (self.machine[id].to, Some(id).filter(|_| !self.machine[id].updates.is_empty()));
            onward.extend((condition != Term::FALSE).then_some((target, flow)));
            condition = self.meaning.terms.not(condition);
        }
        onward
    }

    /// Makes a piece of the loop at `state`, and gives the flows out of it.
    fn repetition(
        &mut self,
        outer: &mut Start,
        mut flow: Flow,
        state: StateId,
        head: &LoopHead,
    ) -> Vec<(Target, Flow)> {
        let around =
            (std::mem::take(&mut self.meaning.gathered), std::mem::replace(&mut self.meaning.in_loop, true));
        let mut start = Start { values: BTreeMap::new(), params: Some(Vec::new()) };
        let (backs, mut exits): (Vec<_>, Vec<_>) =
            self.follow(&mut start, state, head.last).into_iter().partition(|end| end.0.0 == state);
        let targets: Vec<_> = exits.iter().map(|exit| exit.0).collect::<BTreeSet<_>>().into_iter().collect();
        for (target, exit) in exits.iter_mut().filter(|_| targets.len() > 1) {
            let number = self.meaning.terms.int(targets.partition_point(|other| other < target) as i128);
            exit.values.set(Holds::Control, number);
        }
        let [back, mut exit] =
            [backs, exits].map(|ends| self.merge(&mut start, ends.into_iter().map(|end| end.1).collect()));
        let written = [&back, &exit].map(|flow| flow.values.differences(&Values::default()));
        let mut written: BTreeSet<_> = written.into_iter().flatten().collect();
        written.extend(start.values.contains_key(&Holds::Effects).then_some(Holds::Effects));
        let mut at_exit = At { start: &mut start, values: &mut exit.values };
        let values = written.iter().map(|&holds| at_exit.get(self.meaning, holds)).collect();
        let params = start.params.take().unwrap_or_default();
        let next = params.iter().map(|param| back.values.get(param.holds).unwrap_or(param.symbol)).collect();
        let path = self.meaning.finish_loop(&params, back.guard(), next, values);

        (self.meaning.gathered, self.meaning.in_loop) = around;
        self.meaning.guard = flow.guard();
        self.meaning.at(Some(head.enter), head.span);
        let mut at = At { start: outer, values: &mut flow.values };
        let args = params.iter().map(|param| at.get(self.meaning, param.holds)).collect();

        let results = written
            .into_iter()
            .zip(&path.results)
            .map(|(holds, &value)| self.meaning.outcome_for(holds, Some(value)))
            .collect();
        let kind = Kind::Loop { always_ends: head.always_ends };
        let piece = self.outline.add(self.meaning, kind, head.span, params, results, Some(path));
        self.meaning
            .run(self.outline, piece, args)
            .into_iter()
            .for_each(|result| at.set(result.holds, result.symbol));
        self.disperse(flow, &targets, head)
    }

    /// Sends the flow after a loop to the exit that the loop took. A loop without one never lets
    /// it go, so any state will do, and the next keeps the conditions complete.
    fn disperse(&mut self, mut flow: Flow, targets: &[Target], head: &LoopHead) -> Vec<(Target, Flow)> {
        let (Some(taken), Some((&last, others))) =
            (flow.values.get(Holds::Control).filter(|_| targets.len() > 1), targets.split_last())
        else {
            return vec![(
                targets.first().copied().unwrap_or((StateId::new(head.last.index() + 1), None)),
                flow,
            )];
        };
        let mut onward = Vec::new();
        for (number, &target) in others.iter().enumerate() {
            let number = self.meaning.terms.int(number as i128);
            let (condition, mut leaving) = (self.meaning.terms.same(taken, number), flow.clone());
            leaving.meet(self.meaning, condition);
            onward.push((target, leaving));
            let opposite = self.meaning.terms.not(condition);
            flow.meet(self.meaning, opposite);
        }
        onward.push((last, flow));
        onward
    }

    /// Flows that parted last meet first, so that each choice is on the condition that parted them.
    fn merge(&mut self, start: &mut Start, mut flows: Vec<Flow>) -> Flow {
        flows.sort_by(|a, b| a.conditions.cmp(&b.conditions));
        let mut stack: Vec<Flow> = Vec::new();
        for flow in flows.into_iter().map(Some).chain([None]) {
            while let [.., a, b] = &stack[..]
                && flow.as_ref().is_none_or(|next| shared(a, b) >= shared(b, next))
            {
                let Some((b, a)) = stack.pop().zip(stack.pop()) else { break };
                stack.push(self.join(start, a, b));
            }
            stack.extend(flow);
        }
        stack
            .pop()
            .unwrap_or(Flow { conditions: vec![(Term::FALSE, Term::FALSE)], values: Values::default() })
    }

    fn join(&mut self, start: &mut Start, mut a: Flow, mut b: Flow) -> Flow {
        let common = shared(&a, &b);
        let [own_a, own_b] = [&mut a, &mut b].map(|flow| {
            let own: Vec<_> = flow.conditions.drain(common..).map(|condition| condition.0).collect();
            own
        });
        let parted = own_a
            .first()
            .zip(own_b.first())
            .filter(|&(&first, &other)| self.meaning.terms.not(first) == other);
        let (only_a, only_b) = (self.meaning.terms.all(&own_a), self.meaning.terms.all(&own_b));
        let choice = parted.map_or(only_a, |(&first, _)| first);
        for holds in a.values.differences(&b.values) {
            let [then, otherwise] =
                [&mut a, &mut b].map(|flow| At { start, values: &mut flow.values }.get(self.meaning, holds));
            a.values.set(holds, self.meaning.terms.ite(choice, then, otherwise));
        }
        let either = self.meaning.terms.or(only_a, only_b);
        a.meet(self.meaning, either);
        a
    }
}

/// How many first conditions two flows have in common.
fn shared(a: &Flow, b: &Flow) -> usize {
    a.conditions.iter().zip(&b.conditions).take_while(|(a, b)| a == b).count()
}
