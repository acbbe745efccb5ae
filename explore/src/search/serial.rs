//! The globals that a program can end with when its threads run one after another.
//!
//! A thread that has begun runs to its end. It gives way only where it makes or awaits other
//! threads, at a barrier, and between the units of an OpenMP construct. An order in which a thread
//! would wait for anything else gives nothing.

use std::collections::BTreeSet;

use crate::machine::thread::Op;
use crate::machine::{AtExit, Globals, Machine, State, Stop};
use crate::table::Table;

/// Stands for the running thread when any may be next.
const ANYONE: u32 = u32::MAX;

pub(crate) fn outcomes(machine: &mut Machine, start: &State) -> Result<BTreeSet<Globals>, Stop> {
    machine.at_exit = AtExit::Collect(BTreeSet::new());
    let mut seen = Table::default();
    seen.intern(&[&[ANYONE], &start.0[..]].concat());
    let mut next = 0;
    while next < seen.len() {
        if next % 1024 == 0 {
            machine.within_limits(seen.bytes())?;
        }
        let (running, state) = (seen.get(next as u32)[0], State::from_words(&seen.get(next as u32)[1..]));
        next += 1;
        let allowed = if running == ANYONE { u64::MAX } else { 1 << running };
        for step in machine.moves(&state, machine.enabled(&state) & allowed) {
            let (mut after, done) = (state.clone(), machine.local(state.thread(step.slot)).op);
            match machine.step(&mut after, step) {
                // The full search meets the same fault, and reports it.
                Err(Stop::Fault(_)) => continue,
                outcome => outcome?,
            };
            let gives_way = matches!(done, Op::Create { .. } | Op::Fork { .. } | Op::Claim { .. } | Op::Exit)
                || matches!(
                    machine.local(after.thread(step.slot)).op,
                    Op::Finished(_)
                        | Op::Join { .. }
                        | Op::Gather
                        | Op::Linger
                        | Op::Exit
                        | Op::Claim { .. }
                        | Op::PassBarrier
                        | Op::TakeTurn { .. }
                        | Op::Asleep { lock: None, .. }
                );
            let running = if gives_way { ANYONE } else { step.slot.into() };
            seen.intern(&[&[running], &after.0[..]].concat());
        }
    }
    Ok(machine.take_outcomes())
}
