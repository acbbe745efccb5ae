//! Searches the cheapest schedules first: by a price on switches, and then by length.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashMap;

use super::{Counts, Ended, STEPS_BETWEEN_CHECKS, SpinProbe};
use crate::machine::thread::{Slot, Slots};
use crate::machine::{Choice, Fault, Limit, Machine, Move, State, Stop};
use crate::table::Table;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Price {
    /// Breadth-first search.
    Free,
    /// A switch away from a thread that could go on.
    Preemptions,
    Switches,
}

/// The price of a schedule, and its steps.
pub(crate) type Cost = (u32, u32);

type StateTest<'r> = &'r mut dyn FnMut(&mut Machine, &State) -> bool;

pub(crate) struct Rules<'r> {
    pub price: Price,
    /// No schedule is followed past either part of this.
    pub most: Cost,
    pub most_states: u64,
    /// Other faults are passed over.
    pub wanted: &'r dyn Fn(&Fault) -> bool,
    /// Tells the states in which threads spin for ever. Without it, a probe looks for some.
    pub spins: Option<StateTest<'r>>,
}

#[derive(Default)]
pub(crate) struct Summary {
    /// Was a thread that could move never run from some state?
    pub cut: bool,
    /// The lowest price at which a schedule was cut for its length.
    pub too_long: Option<u32>,
}

/// A state, and the thread that moved last.
struct Node {
    state: u32,
    parent: u32,
    arrival: Move,
    cost: Cost,
}

pub(crate) fn search(
    machine: &mut Machine,
    start: &State,
    rules: Rules,
    counts: &mut Counts,
    summary: &mut Summary,
) -> Result<(), Ended> {
    let mut search = Search {
        rules,
        summary,
        states: Table::default(),
        unrun: Vec::new(),
        nodes: Vec::new(),
        known: FxHashMap::default(),
        queue: BinaryHeap::new(),
        fault: None,
        probe: SpinProbe::default(),
        counts: Counts::default(),
    };
    let result = search.run(machine, start);
    search.summary.cut = search.unrun.iter().any(|&slots| slots != 0);
    counts.states += search.states.len() as u64;
    counts.transitions += search.counts.transitions;
    result
}

struct Search<'r, 's> {
    rules: Rules<'r>,
    summary: &'s mut Summary,
    states: Table,
    /// By state: the threads that can move, and have not been run.
    unrun: Vec<Slots>,
    nodes: Vec<Node>,
    known: FxHashMap<(u32, Slot), u32>,
    queue: BinaryHeap<Reverse<(Cost, u32)>>,
    /// The cheapest fault so far.
    fault: Option<(Cost, Ended)>,
    probe: SpinProbe,
    counts: Counts,
}

impl Search<'_, '_> {
    fn run(&mut self, machine: &mut Machine, start: &State) -> Result<(), Ended> {
        self.arrive(machine, start, 0, Move { slot: 0, choice: Choice::Only }, (0, 0));
        while let Some(Reverse((cost, node))) = self.queue.pop() {
            if self.fault.as_ref().is_some_and(|found| found.0 <= cost) {
                break;
            }
            if self.nodes[node as usize].cost == cost {
                self.expand(machine, node)?;
            }
        }
        self.fault.take().map_or(Ok(()), |found| Err(found.1))
    }

    fn expand(&mut self, machine: &mut Machine, node: u32) -> Result<(), Ended> {
        let Node { state: id, arrival, cost, .. } = self.nodes[node as usize];
        let state = State::from_words(self.states.get(id));
        let enabled = machine.enabled(&state);
        let stuck = enabled == 0 && !machine.may_end(&state);
        if (self.rules.wanted)(&Fault::Deadlock)
            && (stuck || self.rules.spins.as_mut().is_some_and(|spins| spins(machine, &state)))
        {
            return Err(Ended::deadlock(self.path_to(node)));
        }
        for next in machine.moves(&state, enabled) {
            let charged = next.slot != arrival.slot
                && match self.rules.price {
                    Price::Free => false,
                    Price::Preemptions => enabled >> arrival.slot & 1 != 0,
                    Price::Switches => true,
                };
            let cost = (cost.0 + u32::from(charged), cost.1 + 1);
            if cost.0 <= self.rules.most.0 && cost.1 > self.rules.most.1 {
                self.summary.too_long.get_or_insert(cost.0);
            } else if cost.0 <= self.rules.most.0 {
                self.unrun[id as usize] &= !(1 << next.slot);
                self.follow(machine, state.clone(), node, next, cost)?;
            }
        }
        Ok(())
    }

    fn follow(
        &mut self,
        machine: &mut Machine,
        mut state: State,
        node: u32,
        next: Move,
        cost: Cost,
    ) -> Result<(), Ended> {
        self.counts.transitions += 1;
        if self.counts.transitions.is_multiple_of(STEPS_BETWEEN_CHECKS) {
            machine.within_limits(self.states.bytes() + 8 * self.unrun.len() + 64 * self.nodes.len())?;
        }
        if self.nodes.len() as u64 >= self.rules.most_states {
            return Err(self.fault.take().map_or(Stop::Limit(Limit::States).into(), |found| {
                self.summary.too_long = Some(0);
                found.1
            }));
        }
        match machine.step(&mut state, next) {
            Ok(effects) => {
                let may_spin = !self.arrive(machine, &state, node, next, cost) && !effects.changed;
                if may_spin
                    && self.rules.spins.is_none()
                    && let Some(rest) = self.probe.try_at(machine, &state, self.counts)
                {
                    return Err(Ended::deadlock([self.path_to(node), vec![next], rest].concat()));
                }
            }
            Err(Stop::Fault(fault)) => {
                if (self.rules.wanted)(&fault) && self.fault.as_ref().is_none_or(|found| cost < found.0) {
                    self.fault = Some((
                        cost,
                        Ended { stop: Stop::Fault(fault), path: [self.path_to(node), vec![next]].concat() },
                    ));
                }
            }
            Err(other) => return Err(other.into()),
        }
        Ok(())
    }

    /// Tells whether the state is new.
    fn arrive(&mut self, machine: &Machine, state: &State, parent: u32, arrival: Move, cost: Cost) -> bool {
        let (id, new) = self.states.intern(&state.0);
        if new {
            self.unrun.push(machine.enabled(state));
        }
        let key = (id, if self.rules.price == Price::Free { 0 } else { arrival.slot });
        let node = *self.known.entry(key).or_insert(self.nodes.len() as u32);
        let arrived = Node { state: id, parent, arrival, cost };
        match self.nodes.get_mut(node as usize) {
            Some(known) if known.cost <= cost => return new,
            Some(known) => *known = arrived,
            None => self.nodes.push(arrived),
        }
        self.queue.push(Reverse((cost, node)));
        new
    }

    fn path_to(&self, node: u32) -> Vec<Move> {
        let ancestors = std::iter::successors(Some(node), |&node| Some(self.nodes[node as usize].parent));
        let mut path: Vec<_> =
            ancestors.take_while(|&node| node != 0).map(|node| self.nodes[node as usize].arrival).collect();
        path.reverse();
        path
    }
}
