//! Runs a thread to its end, within limits, and notices when it has none.
//!
//! Now and then the state is saved, and for a while each later state is compared with it. Both the
//! gaps and the whiles grow, so a cycle of any length is found in the end, at a small share of the cost.

use std::time::Instant;

use presv_ir::Value;

use super::code::Op;
use super::execute::{ALL_FUEL, execute};
use super::{Code, Host, Memory, Progress, Stop, Thread};

/// The fuel between two looks at the clock.
const SLICE: u64 = 1 << 18;
const FIRST_SEARCH: u64 = 1 << 10;

/// What a run may spend. A unit of fuel is about one operator, load or jump.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// What is left; a run takes from it.
    pub fuel: u64,
    pub deadline: Option<Instant>,
}

impl Limits {
    pub fn fuel(fuel: u64) -> Limits {
        Limits { fuel, deadline: None }
    }
}

impl Thread {
    /// Runs until the first function returns. After running out of fuel or time, it can go on.
    pub fn run<H: Host>(
        &mut self,
        code: &Code,
        memory: &mut Memory,
        host: &mut H,
        limits: &mut Limits,
    ) -> Result<Option<Value>, Stop> {
        let (mut spent, mut next_search, mut search_ends) = (0, FIRST_SEARCH, 0);
        let mut saved: Option<(Thread, Memory)> = None;
        let mut next_look = SLICE;
        loop {
            if limits.fuel == 0 {
                return Err(Stop::OutOfFuel);
            }
            if spent >= next_look {
                next_look = spent + SLICE;
                if limits.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
                    return Err(Stop::OutOfTime);
                }
            }
            match &saved {
                Some(_) if spent >= search_ends => saved = None,
                Some((thread, old)) if thread.top.at == self.top.at && thread == self => {
                    if old == memory {
                        return Err(Stop::Repeats);
                    }
                    // Comparing memories is dear, so fewer of those comparisons fit in a search.
                    search_ends = search_ends.saturating_sub(memory.weight());
                }
                None if spent >= next_search => {
                    (search_ends, next_search) = (spent + spent / 64 + 256, spent * 3);
                    saved = Some((self.clone(), memory.clone()));
                }
                _ => {}
            }
            let slice = if saved.is_some() {
                1
            } else {
                SLICE.min(limits.fuel).min(next_search.saturating_sub(spent))
            };
            let mut left = slice as i64;
            let outcome = self.spend(code, memory, host, &mut left, limits.fuel, &mut saved);
            let used = (slice as i64 - left) as u64;
            (spent, limits.fuel) = (spent + used, limits.fuel.saturating_sub(used));
            match outcome? {
                Progress::Ran => {}
                Progress::Blocked => return Err(Stop::Interrupted),
                Progress::Returned(result) => return Ok(result),
            }
        }
    }

    fn spend<H: Host>(
        &mut self,
        code: &Code,
        memory: &mut Memory,
        host: &mut H,
        fuel: &mut i64,
        most: u64,
        saved: &mut Option<(Thread, Memory)>,
    ) -> Result<Progress, Stop> {
        loop {
            let routine = code.routine(self.top.function);
            let Some(op) = execute::<H, ALL_FUEL>(routine, &mut self.top, memory, host, fuel)? else {
                return Ok(Progress::Ran);
            };
            if let Op::Call(call) = op {
                match self.price(&routine.calls[call as usize], code, memory) {
                    0 => {}
                    price if price > most => return Err(Stop::OutOfFuel),
                    // The host has a state of its own, which no comparison sees.
                    _ => *saved = None,
                }
            }
            let progress = self.perform(op, code, memory, host, fuel)?;
            if progress != Progress::Ran || *fuel <= 0 {
                return Ok(progress);
            }
        }
    }
}
