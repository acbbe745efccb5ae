//! Finds races in a run on one thread.
//!
//! The run stops at the first [race](presv_exec::race). Up to there no unit has seen another's work,
//! so a real team does the same, and some schedule brings the two accesses together.
//!
//! That argument fails once threads can tell each other apart, or hand values over under a lock.
//! The detector then keeps quiet about all that this may order: it can miss a race, but never
//! reports one that no schedule has.
//!
//! Two things are known only later in a run: which thread a static schedule gives an iteration to,
//! and whether a private value that passes between iterations is a total that its thread hands in.
//! A second run, with that [`Hindsight`], reports them.

mod flow;
mod report;
mod watcher;

use presv_exec::{Code, Settings, Stop};
use presv_ir::Side;

use self::watcher::{Hindsight, Watcher};
use super::Race;
use super::bench::Bench;
use super::input::Input;
use super::trial::START;
use super::world::{Run, World};

/// What counts as a race.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scope {
    /// All that makes a result depend on the schedule.
    Wide,
    /// Only conflicting accesses.
    DataOnly,
}

pub(super) struct Detector<'a> {
    bench: &'a Bench<'a>,
    side: Side,
    scope: Scope,
    code: Code<'a>,
    /// The same without the arrays, which is many times faster, if a race on a scalar would still show.
    scalars_only: Option<Code<'a>>,
}

#[derive(Default)]
pub(super) struct Watched {
    pub(super) race: Option<Race>,
    pub(super) ran_out: bool,
}

impl<'a> Detector<'a> {
    /// `None` when the side has nothing parallel.
    pub(super) fn new(bench: &'a Bench<'a>, side: Side, scope: Scope) -> Option<Detector<'a>> {
        let program = bench.interface.program(side);
        let mut parallel = bench.interface.bodies(side).filter(|body| !body.constructs.is_empty()).peekable();
        parallel.peek()?;
        let mut settings =
            Settings { flat_arrays: scope == Scope::DataOnly, ..bench.interface.settings(side) };
        settings.in_memory.extend(parallel.flat_map(flow::contested));
        let is_worthwhile = settings.in_memory.len() > bench.interface.settings(side).in_memory.len()
            && bench.interface.bodies(side).all(|body| flow::scalars_ignore_cells(program, body));
        let scalars_only =
            is_worthwhile.then(|| Code::with(program, Settings { scalars_only: true, ..settings.clone() }));
        Some(Detector { bench, side, scope, code: Code::with(program, settings), scalars_only })
    }

    pub(super) fn watch(&self, input: &Input, fuel: u64, spent: &mut u64) -> Watched {
        self.watch_code(&self.code, input, fuel, spent)
    }

    /// Looks only for a race on a scalar. It would not notice a trap in an assignment to a cell, so the
    /// caller must know that there is none.
    pub(super) fn watch_scalars(&self, input: &Input, fuel: u64, spent: &mut u64) -> Option<Race> {
        self.watch_code(self.scalars_only.as_ref()?, input, fuel, spent).race
    }

    fn watch_code(&self, code: &Code<'a>, input: &Input, fuel: u64, spent: &mut u64) -> Watched {
        let (watched, hindsight) = self.run(code, input, fuel, Hindsight::default(), spent);
        if watched.race.is_some() || hindsight.is_empty() {
            watched
        } else {
            self.run(code, input, fuel, hindsight, spent).0
        }
    }

    fn run(
        &self,
        code: &Code<'a>,
        input: &Input,
        fuel: u64,
        hindsight: Hindsight,
        spent: &mut u64,
    ) -> (Watched, Hindsight) {
        *spent += START;
        let Ok(Run { mut world, mut memory, mut thread }) =
            World::new(self.bench.interface, input, code, self.side).start()
        else {
            return Default::default();
        };
        world.allows_garbage = true;
        let (mut watcher, mut limits) = (Watcher::new(world, self.scope, hindsight), self.bench.limits(fuel));
        let ending = thread.run(code, &mut memory, &mut watcher, &mut limits);
        // Watching about doubles the cost of an operation.
        *spent += 2 * (fuel - limits.fuel) + 30 * watcher.world.read.len() as u64;
        let race = watcher.found.take().map(|found| report::race(found, &watcher.world, &thread, &memory));
        (Watched { race, ran_out: ending == Err(Stop::OutOfFuel) }, watcher.into_hindsight())
    }
}
