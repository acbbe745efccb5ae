//! Depth-first search that keeps three bits for each state, and not the state.
//!
//! A new state whose bits are all set is taken for an old one, so the search can only find faults.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{Counts, Ended, STEPS_BETWEEN_CHECKS, SpinProbe};
use crate::machine::{Limit, Machine, Move, State, Stop};

const BITS_PER_STATE: u64 = 3;

pub(crate) struct Bitstate {
    words: Vec<u64>,
    set: u64,
    stored: u64,
    /// The expected number of states that were taken for old ones.
    lost: f64,
}

impl Bitstate {
    /// A table of at most this size.
    pub fn new(bytes: usize) -> Bitstate {
        Bitstate { words: vec![0; 1 << (bytes / 8).max(1).ilog2()], set: 0, stored: 0, lost: 0.0 }
    }

    /// The share of the states met that were stored. It ignores those that only a lost one leads to.
    pub fn coverage(&self) -> f64 {
        self.stored as f64 / (self.stored as f64 + self.lost).max(1.0)
    }

    pub fn search(
        &mut self,
        machine: &mut Machine,
        start: &State,
        most_states: u64,
        counts: &mut Counts,
    ) -> Result<(), Ended> {
        let mut stack: Vec<(State, SmallVec<[Move; 8]>)> = Vec::new();
        let (mut path, mut probe) = (Vec::new(), SpinProbe::default());
        let mut arrived = Some(start.clone());
        self.insert(start);
        loop {
            if let Some(state) = arrived.take() {
                counts.states += 1;
                let mut moves = machine.moves(&state, machine.enabled(&state));
                if moves.is_empty() && !machine.may_end(&state) {
                    return Err(Ended::deadlock(path));
                }
                let earlier = moves
                    .iter()
                    .take_while(|next| path.last().is_some_and(|last: &Move| next.slot <= last.slot))
                    .count();
                moves.rotate_left(earlier);
                moves.reverse();
                stack.push((state, moves));
            }
            let Some((state, moves)) = stack.last_mut() else { return Ok(()) };
            let Some(next) = moves.pop() else {
                stack.pop();
                path.pop();
                continue;
            };
            let mut state = state.clone();
            counts.transitions += 1;
            if counts.transitions.is_multiple_of(STEPS_BETWEEN_CHECKS) {
                machine.within_limits(size_of_val(&self.words[..]) + size_of_val(&stack[..]))?;
            }
            if counts.states > most_states {
                return Err(Stop::Limit(Limit::States).into());
            }
            path.push(next);
            let effects =
                machine.step(&mut state, next).map_err(|stop| Ended { stop, path: path.clone() })?;
            if self.insert(&state) {
                arrived = Some(state);
            } else if !effects.changed
                && let Some(rest) = probe.try_at(machine, &state, *counts)
            {
                return Err(Ended::deadlock([path, rest].concat()));
            } else {
                path.pop();
            }
        }
    }

    /// Tells whether the state seems new.
    fn insert(&mut self, state: &State) -> bool {
        let size = self.words.len() as u64 * 64;
        let all_set = (self.set as f64 / size as f64).powi(BITS_PER_STATE as i32);
        let (mut hash, before) = (FxBuildHasher.hash_one(&state.0[..]), self.set);
        for _ in 0..BITS_PER_STATE {
            hash = (hash ^ hash >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1);
            let bit = (hash >> 24) % size;
            let word = &mut self.words[(bit / 64) as usize];
            self.set += !*word >> (bit % 64) & 1;
            *word |= 1 << (bit % 64);
        }
        if self.set > before {
            self.stored += 1;
            self.lost += all_set / (1.0 - all_set);
        }
        self.set > before
    }
}
