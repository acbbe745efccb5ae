//! The ways to walk a machine's states.
//!
//! Only [`depth_first`] can show that there is no fault. The others may find one.

pub(crate) mod best_first;
pub(crate) mod bitstate;
pub(crate) mod depth_first;
mod learned;
pub(crate) mod minimise;
mod reach;
pub(crate) mod serial;
mod stubborn;

use crate::machine::{Fault, Machine, Move, State, Stop};

pub(crate) use stubborn::Reduction;

/// The limits are checked once in this many steps.
const STEPS_BETWEEN_CHECKS: u64 = 1 << 11;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Counts {
    pub states: u64,
    pub transitions: u64,
}

/// Why a search ended before it had seen every state.
#[derive(Debug)]
pub(crate) struct Ended {
    pub stop: Stop,
    /// For a fault: the moves that lead to it.
    pub path: Vec<Move>,
}

impl From<Stop> for Ended {
    fn from(stop: Stop) -> Ended {
        Ended { stop, path: Vec::new() }
    }
}

impl Ended {
    fn deadlock(path: Vec<Move>) -> Ended {
        Ended { stop: Stop::Fault(Box::new(Fault::Deadlock)), path }
    }

    pub fn is_deadlock(&self) -> bool {
        matches!(&self.stop, Stop::Fault(fault) if matches!(**fault, Fault::Deadlock))
    }
}

/// The moves from `state` into a deadlock, when a plain search of few states finds one.
pub(crate) fn deadlock_near(
    machine: &mut Machine,
    state: &State,
    most_states: u64,
    counts: &mut Counts,
) -> Option<Vec<Move>> {
    let ended = depth_first::search(machine, state, &mut Reduction::None, most_states, counts).err()?;
    ended.is_deadlock().then_some(ended.path)
}

/// Looks for threads that spin for ever, for the searches that keep no graph of their own. It does
/// no more work than the search that it serves.
#[derive(Default)]
struct SpinProbe {
    spent: Counts,
}

impl SpinProbe {
    fn try_at(&mut self, machine: &mut Machine, state: &State, served: Counts) -> Option<Vec<Move>> {
        if self.spent.transitions > served.transitions + 10_000 {
            return None;
        }
        let mut counts = Counts::default();
        let path = deadlock_near(machine, state, 256, &mut counts);
        self.spent.transitions += counts.transitions;
        path
    }
}
