//! Depth-first search of exactly stored states, with Tarjan's components.
//!
//! A component that no step leaves is where a run ends up. It is a deadlock unless the process can
//! end in it, or its threads are at work in a loop that is meant to run for ever.
//!
//! A reduction runs only some threads in a state. Two rules keep that sound on cycles. A component
//! that no step leaves must have a state in which all threads were run, so that none is put off for
//! ever. And a reduction that learns as it goes is asked again about each state of a component,
//! once all that the component reaches has been seen.

use smallvec::SmallVec;

use super::{Counts, Ended, Reduction, STEPS_BETWEEN_CHECKS};
use crate::machine::thread::{Slot, Slots};
use crate::machine::{Choice, Limit, Machine, Move, State, Stop};
use crate::table::Table;

/// Succeeds when no state that `start` reaches has a fault.
pub(crate) fn search(
    machine: &mut Machine,
    start: &State,
    reduction: &mut Reduction,
    most_states: u64,
    counts: &mut Counts,
) -> Result<(), Ended> {
    let outer_edges = machine.edges.take();
    reduction.begin(machine, start);
    let mut search = Search {
        machine,
        reduction,
        most_states,
        states: Table::default(),
        nodes: Vec::new(),
        stack: Vec::new(),
        unfinished: Vec::new(),
        transitions: 0,
    };
    let result = search.run(start);
    counts.states += search.states.len() as u64;
    counts.transitions += search.transitions;
    machine.edges = outer_edges;
    result
}

struct Search<'s, 'a, 'p> {
    machine: &'s mut Machine<'a, 'p>,
    reduction: &'s mut Reduction,
    most_states: u64,
    /// Numbered in the order of discovery.
    states: Table,
    nodes: Vec<Node>,
    stack: Vec<Frame>,
    /// The states whose component is not complete, in order.
    unfinished: Vec<u32>,
    transitions: u64,
}

struct Node {
    parent: u32,
    arrival: Move,
    finished: bool,
    /// The threads that have been run from it, or are about to be.
    run: Slots,
}

struct Frame {
    id: u32,
    /// The earliest unfinished state that it is known to reach.
    low: u32,
    moves: SmallVec<[Move; 4]>,
    facts: Facts,
    /// What the reduction knew when the states of this component were last all asked about.
    version: u64,
    /// The position in `unfinished` of the next state to ask about again.
    cursor: Option<u32>,
}

/// What holds somewhere in a component.
#[derive(Clone, Copy, Default)]
struct Facts {
    /// A step leads to another component.
    left: bool,
    may_end: bool,
    /// All enabled threads were run from some state.
    full: bool,
    looped: bool,
    changed: bool,
}

impl Facts {
    fn add(&mut self, other: Facts) {
        self.left |= other.left;
        self.may_end |= other.may_end;
        self.full |= other.full;
        self.looped |= other.looped;
        self.changed |= other.changed;
    }
}

impl Search<'_, '_, '_> {
    fn run(&mut self, start: &State) -> Result<(), Ended> {
        self.states.intern(&start.0);
        self.discover(start, 0, Move { slot: 0, choice: Choice::Only });
        while let Some(frame) = self.stack.last_mut() {
            let id = frame.id;
            match frame.moves.pop() {
                Some(next) => self.follow(id, next)?,
                None if self.reduction.learns() && self.widen(id, false) => {}
                None => self.retreat()?,
            }
        }
        Ok(())
    }

    fn top(&mut self) -> &mut Frame {
        let top = self.stack.len() - 1;
        &mut self.stack[top]
    }

    fn discover(&mut self, state: &State, parent: u32, arrival: Move) {
        let id = self.nodes.len() as u32;
        let enabled = self.machine.enabled(state);
        let run = self.reduction.choose(self.machine, state, enabled, arrival.slot);
        self.nodes.push(Node { parent, arrival, finished: false, run });
        self.unfinished.push(id);
        let facts = Facts { full: run == enabled, may_end: self.machine.may_end(state), ..Facts::default() };
        let moves = self.ordered_moves(state, run, arrival.slot);
        self.stack.push(Frame { id, low: id, moves, facts, version: self.reduction.version(), cursor: None });
    }

    /// The last is taken first: the next thread in turn, so that the first dive does not spin.
    fn ordered_moves(&self, state: &State, slots: Slots, latest: Slot) -> SmallVec<[Move; 4]> {
        let mut moves = self.machine.moves(state, slots);
        let earlier = moves.iter().take_while(|next| next.slot <= latest).count();
        moves.rotate_left(earlier);
        moves.into_iter().rev().collect()
    }

    fn follow(&mut self, from: u32, next: Move) -> Result<(), Ended> {
        self.transitions += 1;
        if self.transitions.is_multiple_of(STEPS_BETWEEN_CHECKS) {
            let own = self.states.bytes() + size_of_val(&self.nodes[..]) + size_of_val(&self.stack[..]);
            self.machine.within_limits(own + 4 * self.unfinished.len() + self.reduction.bytes())?;
        }
        let mut state = State::from_words(self.states.get(from));
        let effects = self.machine.step(&mut state, next).map_err(|stop| {
            let mut path = self.path_to(from);
            path.push(next);
            Ended { stop, path }
        })?;
        self.reduction.learn(self.machine);
        self.machine.canonicalise(&mut state, |_, _| ());
        let (id, new) = self.states.intern(&state.0);
        let left = !new && self.nodes[id as usize].finished;
        let frame = self.top();
        frame.facts.add(Facts { left, looped: effects.looped, changed: effects.changed, ..Facts::default() });
        if !new && !left {
            frame.low = frame.low.min(id);
        }
        if new && self.nodes.len() as u64 >= self.most_states {
            return Err(Stop::Limit(Limit::States).into());
        }
        if new {
            self.discover(&state, from, next);
        }
        Ok(())
    }

    /// Gives the top frame, which is at state `id`, the threads that the reduction now asks for;
    /// with `one_more`, at least one. Tells whether there were any.
    fn widen(&mut self, id: u32, one_more: bool) -> bool {
        let state = State::from_words(self.states.get(id));
        let (enabled, run) = (self.machine.enabled(&state), self.nodes[id as usize].run);
        let rest = enabled & !run;
        if rest == 0 {
            self.top().facts.full = true;
            return false;
        }
        let seeds = run | if one_more { 1 << rest.trailing_zeros() } else { 0 };
        let added = self.reduction.complete(self.machine, &state, enabled, seeds) & !run;
        self.nodes[id as usize].run |= added;
        let moves = self.ordered_moves(&state, added, 0);
        let frame = self.top();
        frame.facts.full |= added == rest;
        frame.moves = moves;
        added != 0
    }

    /// Leaves the top frame, unless it is the root of a component that needs more work.
    fn retreat(&mut self) -> Result<(), Ended> {
        let Frame { id, low, facts, .. } = *self.top();
        if low < id {
            self.stack.pop();
            let parent = self.top();
            parent.low = parent.low.min(low);
            parent.facts.add(facts);
            return Ok(());
        }
        if self.revisit_member(id) {
            return Ok(());
        }
        if !facts.left {
            if !facts.full {
                self.widen(id, true);
                return Ok(());
            }
            self.machine.check_delayed_joins(&State::from_words(self.states.get(id)))?;
            let at_work = facts.looped && facts.changed;
            if !facts.may_end && !at_work && !self.machine.world.races_only {
                return Err(Ended::deadlock(self.path_to(id)));
            }
        }
        while let Some(member) = self.unfinished.pop_if(|member| *member >= id) {
            self.nodes[member as usize].finished = true;
        }
        self.stack.pop();
        self.stack.last_mut().into_iter().for_each(|parent| parent.facts.left = true);
        Ok(())
    }

    /// Pushes a frame for the next state of the root's component, until a whole pass over them has
    /// taught the reduction nothing.
    fn revisit_member(&mut self, root: u32) -> bool {
        if self.unfinished.last() == Some(&root) {
            return false;
        }
        let (version, members) = (self.reduction.version(), self.unfinished.len() as u32);
        let position = match self.top().cursor.filter(|&position| position < members) {
            Some(position) => position,
            None if std::mem::replace(&mut self.top().version, version) == version => return false,
            None => self.unfinished.partition_point(|&member| member <= root) as u32,
        };
        self.top().cursor = Some(position + 1);
        let id = self.unfinished[position as usize];
        self.stack.push(Frame {
            id,
            low: root,
            moves: SmallVec::new(),
            facts: Facts::default(),
            version,
            cursor: None,
        });
        true
    }

    fn path_to(&self, id: u32) -> Vec<Move> {
        let ancestors = std::iter::successors(Some(id), |&id| Some(self.nodes[id as usize].parent));
        let mut path: Vec<_> =
            ancestors.take_while(|&id| id != 0).map(|id| self.nodes[id as usize].arrival).collect();
        path.reverse();
        path
    }
}
