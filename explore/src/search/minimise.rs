//! Makes a failing schedule short: the fewest switches between threads, then the fewest steps.
//!
//! Rearranging the schedule gives a good one at little cost. A search of all cheaper schedules then
//! finds the best, if they are few enough. Both have a fixed amount of work.

use std::mem::{Discriminant, discriminant};

use rustc_hash::FxHashSet;

use super::best_first::{self, Cost, Price, Rules, Summary};
use super::{Counts, Ended, deadlock_near};
use crate::machine::thread::Op;
use crate::machine::{Fault, Machine, Move, State, Stop};
use crate::outline::Pc;

const MOST_STEPS_REARRANGING: usize = 200_000;
const MOST_STATES: u64 = 150_000;
const MOST_JUMPS: u64 = 2_000_000;

/// A schedule for a fault of the same kind as the one that `path` leads to, and whether it is the best.
pub(crate) fn minimise(
    machine: &mut Machine,
    start: &State,
    path: Vec<Move>,
    fault: &Fault,
) -> (Vec<Move>, bool) {
    let mut goal = Goal { kind: discriminant(fault), lines: FxHashSet::default(), most_states: 0, work: 0 };
    machine.world.most_jumps = machine.world.jumps + MOST_JUMPS;
    if matches!(fault, Fault::Deadlock) {
        goal.study_deadlock(machine, start, &path);
    }
    let path = goal.rearrange(machine, start, path);
    let (switches, steps) = cost(&path);
    let kind = goal.kind;
    let rules = Rules {
        price: Price::Switches,
        most: (switches, 4 * steps + 256),
        most_states: MOST_STATES,
        wanted: &|fault| discriminant(fault) == kind,
        spins: Some(&mut |machine, state| goal.spins(machine, state)),
    };
    let mut summary = Summary::default();
    let found = best_first::search(machine, start, rules, &mut Counts::default(), &mut summary);
    machine.world.most_jumps = u64::MAX;
    match found {
        Err(Ended { stop: Stop::Fault(_), path: best }) if cost(&best) <= (switches, steps) => {
            let sure = summary.too_long.is_none_or(|price| price >= cost(&best).0.max(1));
            (best, sure)
        }
        _ => (path, false),
    }
}

fn cost(path: &[Move]) -> Cost {
    (path.windows(2).filter(|pair| pair[0].slot != pair[1].slot).count() as u32, path.len() as u32)
}

struct Goal {
    kind: Discriminant<Fault>,
    /// The lines at which threads wait or spin in the deadlock that was found, if any spins.
    lines: FxHashSet<Pc>,
    most_states: u64,
    work: usize,
}

impl Goal {
    fn study_deadlock(&mut self, machine: &mut Machine, start: &State, path: &[Move]) {
        let mut state = start.clone();
        if path.iter().any(|&next| machine.step(&mut state, next).is_err()) || machine.enabled(&state) == 0 {
            return;
        }
        let mut seen = FxHashSet::from_iter([state.clone()]);
        let mut pending = vec![state];
        while let Some(state) = pending.pop().filter(|_| seen.len() < 4096) {
            self.lines.extend(state.threads().map(|(_, id)| machine.local(id).at));
            for next in machine.moves(&state, machine.enabled(&state)) {
                let mut after = state.clone();
                if machine.step(&mut after, next).is_ok() && seen.insert(after.clone()) {
                    pending.push(after);
                }
            }
        }
        self.most_states = 4 * seen.len() as u64 + 16;
    }

    /// Is the state one of a deadlock like the one that was found, in which some thread spins?
    fn spins(&mut self, machine: &mut Machine, state: &State) -> bool {
        let alike =
            |(_, id)| machine.local(id).op.is_finished() || self.lines.contains(&machine.local(id).at);
        if self.lines.is_empty() || self.work > 10 * MOST_STEPS_REARRANGING || !state.threads().all(alike) {
            return false;
        }
        let mut counts = Counts::default();
        let path = deadlock_near(machine, state, self.most_states, &mut counts);
        self.work += counts.transitions as usize;
        path.is_some_and(|path| path.is_empty())
    }

    /// Makes those of the moves that can be made, and gives them if they lead to the goal.
    fn attempt(&mut self, machine: &mut Machine, start: &State, moves: &[Move]) -> Option<Vec<Move>> {
        let (mut state, mut made) = (start.clone(), Vec::new());
        for &next in moves {
            self.work += 1;
            if state.thread(next.slot) == 0 || machine.blocker(&state, next.slot).is_some() {
                continue;
            }
            let possible = machine.moves(&state, 1 << next.slot);
            made.push(if possible.contains(&next) { next } else { possible[0] });
            match machine.step(&mut state, made[made.len() - 1]) {
                Ok(_) => {}
                Err(Stop::Fault(fault)) if discriminant(&*fault) == self.kind => return Some(made),
                Err(_) => return None,
            }
        }
        let stuck = machine.enabled(&state) == 0 && !machine.may_end(&state);
        (self.kind == discriminant(&Fault::Deadlock) && (stuck || self.spins(machine, &state)))
            .then_some(made)
    }

    fn rearrange(&mut self, machine: &mut Machine, start: &State, mut best: Vec<Move>) -> Vec<Move> {
        let grouped = group_by_thread(machine, start, &best);
        best = grouped
            .and_then(|moves| self.attempt(machine, start, &moves))
            .filter(|moves| cost(moves) < cost(&best))
            .unwrap_or(best);
        let (mut position, mut improved) = (0, false);
        while self.work < MOST_STEPS_REARRANGING && machine.within_limits(0).is_ok() {
            let runs: Vec<&[Move]> = best.chunk_by(|a, b| a.slot == b.slot).collect();
            if position >= runs.len() {
                if !std::mem::take(&mut improved) {
                    break;
                }
                position = 0;
            }
            let better = variants(&runs, position).into_iter().find_map(|moves| {
                self.attempt(machine, start, &moves).filter(|moves| cost(moves) < cost(&best))
            });
            match better {
                Some(moves) => (best, improved) = (moves, true),
                None => position += 1,
            }
        }
        best
    }
}

/// The schedule without the run at `position`, with that run joined to its thread's next, and with it shortened.
fn variants(runs: &[&[Move]], position: usize) -> Vec<Vec<Move>> {
    let (before, run, after) = (runs[..position].concat(), runs[position], &runs[position + 1..]);
    let mut variants = vec![[&before[..], &after.concat()].concat()];
    if let Some(next) = after.iter().position(|later| later[0].slot == run[0].slot) {
        let (between, rest) = (after[..next].concat(), after[next + 1..].concat());
        variants.push([&before[..], run, after[next], &between, &rest].concat());
        variants.push([&before[..], &between, run, after[next], &rest].concat());
    }
    variants.push([&before[..], &run[1..], &after.concat()].concat());
    variants
}

/// The same steps, with each thread going on for as long as no earlier step of another conflicts.
fn group_by_thread(machine: &mut Machine, start: &State, path: &[Move]) -> Option<Vec<Move>> {
    const LOOK_AHEAD: usize = 4096;
    let mut state = start.clone();
    let mut rest = std::collections::VecDeque::new();
    for &next in path {
        let local = machine.local(state.thread(next.slot));
        rest.push_back((next, local.sync, local.op == Op::Exit));
        // The last step may be the fault.
        machine.step(&mut state, next).ok();
    }
    let (mut state, mut grouped) = (start.clone(), Vec::<Move>::new());
    while !rest.is_empty() {
        let latest = grouped.last().map_or(0, |last| last.slot);
        let footprints = &machine.world.footprints;
        let goes_on = rest.iter().take(LOOK_AHEAD).position(|step| step.0.slot == latest).filter(|&own| {
            let (_, sync, exits) = rest[own];
            let free = rest.iter().take(own).all(|other| !footprints[other.1].conflicts(&footprints[sync]));
            free && !exits && state.thread(latest) != 0 && machine.blocker(&state, latest).is_none()
        });
        let next = rest.remove(goes_on.unwrap_or(0))?.0;
        if state.thread(next.slot) == 0
            || machine.blocker(&state, next.slot).is_some()
            || !machine.moves(&state, 1 << next.slot).contains(&next)
        {
            return None;
        }
        grouped.push(next);
        if machine.step(&mut state, next).is_err() {
            break;
        }
    }
    Some(grouped)
}
