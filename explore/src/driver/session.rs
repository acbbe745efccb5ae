//! The attempts at one program. An attempt ends early when it learns that a local is shared or
//! that symmetry does not apply, and the next starts from what it learned.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use presv_ir::{FunctionId, Program, VarId};

use super::summary::{Coverage, Shortfall};
use crate::machine::{AtExit, Fault, Globals, Machine, Move, Restart, State, Stop, Teams};
use crate::outline::{Builtin, Merging, Outline, with_private_reductions};
use crate::player::Player;
use crate::schedule::Setup;
use crate::search::best_first::{self, Price, Rules};
use crate::search::bitstate::Bitstate;
use crate::search::{Counts, Ended, Reduction, depth_first, minimise, serial};
use crate::{Error, Exploration, Options, Schedule, Strategy, Verdict, explain};

/// The most threads that a team gets for the sake of its sections.
const LARGEST_DEFAULT_TEAM: u32 = 8;
const LARGEST_BITSTATE: usize = 32 << 20;
/// A fault that is found just in time may still be minimised and replayed.
const GRACE: Duration = Duration::from_millis(500);
const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// The globals that the program may end with.
pub(super) enum Allowed {
    Any,
    Serial,
    /// Any; these variables are kept in [`Session::outcomes`].
    Collected(Vec<VarId>),
    Listed(Vec<VarId>, BTreeSet<Globals>),
}

pub(super) struct Session<'o> {
    program: &'o Program,
    main: FunctionId,
    options: &'o Options,
    allowed: Allowed,
    escaped: Vec<VarId>,
    symmetric: bool,
    merging: Merging,
    pub deadline: Instant,
    pub outcomes: BTreeSet<Globals>,
}

/// A fault, and a schedule for it that has not been replayed yet.
struct Found {
    schedule: Schedule,
    minimal: bool,
}

impl<'o> Session<'o> {
    pub fn new(program: &'o Program, options: &'o Options, allowed: Allowed) -> Result<Self, Error> {
        let deadline = Instant::now() + options.timeout.min(A_YEAR);
        let main = program.defined_functions().find(|&id| program[id].name == options.function);
        let main = main.ok_or_else(|| Error::NoFunction(options.function.clone()))?;
        let symmetric =
            options.symmetry && options.context_bound.is_none() && options.strategy != Strategy::Bitstate;
        Ok(Session {
            program,
            main,
            options,
            allowed,
            escaped: Vec::new(),
            symmetric,
            merging: Merging::Untried,
            deadline,
            outcomes: BTreeSet::new(),
        })
    }

    /// Where the implementation has many choices, its simplest ones come first: they show most faults sooner.
    pub fn explore(&mut self) -> Result<Exploration, Error> {
        let needs_all_outcomes = matches!(self.allowed, Allowed::Serial | Allowed::Collected(_));
        if !needs_all_outcomes && Outline::new(&self.prepared(true), &[], true, self.merging).has_choices() {
            let whole = self.deadline;
            self.deadline -= whole.saturating_duration_since(Instant::now()) / 2;
            let simple = self.attempt(false)?;
            if simple.trace.is_some() {
                return Ok(simple);
            }
            self.deadline = whole;
        }
        self.attempt(true)
    }

    /// The program as it is run. It has more variables, so those that escaped are found anew.
    fn prepared(&mut self, every_choice: bool) -> Program {
        self.escaped.retain(|var| var.index() < self.program.variables.len());
        with_private_reductions(self.program, every_choice, self.merging)
    }

    fn attempt(&mut self, every_choice: bool) -> Result<Exploration, Error> {
        let program = self.prepared(every_choice);
        loop {
            let outline = Outline::new(&program, &self.escaped, every_choice, self.merging);
            // A thread that knows its own handle can tell itself from its twin, and a history names threads.
            self.symmetric &=
                !outline.weak_orders && !outline.uses(|builtin| builtin == Builtin::CurrentThread);
            let (mut machine, mut coverage) = (self.machine(&outline), Coverage::default());
            let found = match self.search_team_sizes(&mut machine, &mut coverage) {
                Ok(found) => found,
                // Which reductions are spelt out depends on it.
                Err(Stop::Restart(Restart::Merging(merging))) => {
                    self.merging = merging;
                    drop(machine);
                    return self.attempt(every_choice);
                }
                Err(Stop::Restart(restart)) => {
                    self.learn(restart);
                    continue;
                }
                Err(stop) => {
                    coverage.shortfall = Some(Shortfall::from(stop));
                    None
                }
            };
            coverage.statistics.symmetry = self.symmetric;
            self.outcomes = machine.take_outcomes();
            let Some(Found { schedule, minimal }) = found else {
                return Ok(coverage.verdict(&machine, self.options));
            };
            let statistics = coverage.statistics();
            drop(machine);
            self.deadline = self.deadline.max(Instant::now()) + GRACE;
            let mut result = match self.replay(&schedule) {
                Ok(result) if result.verdict != Verdict::Incomplete => result,
                Ok(Exploration { message, notes, .. }) => Exploration { notes, ..unconfirmed(&message) },
                Err(error) => unconfirmed(&error.to_string()),
            };
            result.trace.iter_mut().for_each(|trace| trace.minimal = minimal);
            result.statistics = statistics;
            return Ok(result);
        }
    }

    pub fn replay(&mut self, schedule: &Schedule) -> Result<Exploration, Error> {
        self.merging = if schedule.merged { Merging::On } else { Merging::Off };
        let program = self.prepared(schedule.every_choice);
        loop {
            let outline = Outline::new(&program, &self.escaped, schedule.every_choice, self.merging);
            let mut machine = self.machine(&outline);
            let against_original = matches!(self.allowed, Allowed::Listed(..));
            let sizes = [self.team_sizes(&outline), vec![schedule.setup.team_size]].concat();
            let replayed = self.prepare_exits(&mut machine, &sizes).and_then(|()| {
                let start = machine.initial(self.main, schedule.setup);
                explain::replay(&mut machine, self.main, &start, schedule, against_original)
            });
            match replayed {
                Ok(result) => return result,
                Err(Stop::Restart(Restart::Merging(_))) => {
                    return Ok(Exploration::new(
                        Verdict::Incomplete,
                        "a loop of this run does more than merge results",
                    ));
                }
                Err(Stop::Restart(restart)) => self.learn(restart),
                Err(stop) => {
                    let coverage = Coverage { shortfall: Some(Shortfall::from(stop)), ..Coverage::default() };
                    return Ok(coverage.verdict(&machine, self.options));
                }
            }
        }
    }

    fn learn(&mut self, restart: Restart) {
        match restart {
            Restart::Escaped(var) => self.escaped.push(var),
            Restart::Asymmetric => self.symmetric = false,
            Restart::Merging(merging) => self.merging = merging,
        }
    }

    fn machine<'a, 'p>(&self, outline: &'a Outline<'p>) -> Machine<'a, 'p> {
        let mut machine = Machine::new(outline, self.deadline, self.options.memory);
        machine.spurious_wakeups = self.options.spurious_wakeups;
        machine.world.races_only = self.options.races_only;
        machine
    }

    fn team_sizes(&self, outline: &Outline) -> Vec<u32> {
        if !self.options.team_sizes.is_empty() {
            return self.options.team_sizes.clone();
        }
        let most_units =
            outline.routines.iter().flat_map(|routine| &routine.shapes).map(|shape| shape.units.len()).max();
        (2..=(most_units.unwrap_or(0) as u32).clamp(3, LARGEST_DEFAULT_TEAM)).chain([1]).collect()
    }

    fn prepare_exits(&self, machine: &mut Machine, sizes: &[u32]) -> Result<(), Stop> {
        machine.at_exit = match &self.allowed {
            Allowed::Any => AtExit::Stay,
            Allowed::Serial => {
                let mut outcomes = BTreeSet::new();
                for (position, &size) in sizes.iter().enumerate() {
                    if position == 0
                        || (machine.world.teams.size_matters && !sizes[..position].contains(&size))
                    {
                        let mut next = Some(Setup { team_size: size, ..Setup::default() });
                        while let Some(setup) = next {
                            let start = machine.initial(self.main, setup);
                            outcomes.extend(serial::outcomes(machine, &start)?);
                            next = next_setup(setup, machine.world.teams);
                        }
                    }
                }
                AtExit::Require(outcomes)
            }
            Allowed::Collected(observed) => {
                machine.observed.clone_from(observed);
                AtExit::Collect(BTreeSet::new())
            }
            Allowed::Listed(observed, outcomes) => {
                machine.observed.clone_from(observed);
                AtExit::Require(outcomes.clone())
            }
        };
        Ok(())
    }

    fn search_team_sizes(
        &self,
        machine: &mut Machine,
        coverage: &mut Coverage,
    ) -> Result<Option<Found>, Stop> {
        let sizes = self.team_sizes(machine.outline);
        self.prepare_exits(machine, &sizes)?;
        // A thread that stops at what is not modelled may hide a serial order, so no exit can be blamed.
        if machine.world.gap.is_some() && matches!(self.allowed, Allowed::Serial) {
            machine.at_exit = AtExit::Stay;
        }
        for size in sizes {
            let mut next = Some(Setup { team_size: size, ..Setup::default() });
            while let Some(setup) = next {
                let start = machine.initial(self.main, setup);
                machine.symmetric = self.symmetric;
                match self.search(machine, &start, coverage) {
                    Ok(()) => next = next_setup(setup, machine.world.teams),
                    Err(Ended { stop: Stop::Fault(fault), path }) => {
                        return Ok(Some(self.shorten(machine, &start, &path, &fault)));
                    }
                    Err(Ended { stop, .. }) => return Err(stop),
                }
            }
            if machine.world.teams.size_matters && coverage.shortfall.is_none() {
                coverage.statistics.team_sizes.push(size);
            }
            if !machine.world.teams.size_matters && (size > 1 || !machine.world.teams.unsized_loop) {
                coverage.any_team_size = true;
                break;
            }
        }
        Ok(None)
    }

    fn search(&self, machine: &mut Machine, start: &State, coverage: &mut Coverage) -> Result<(), Ended> {
        let (options, counts) = (self.options, &mut coverage.counts);
        let every_fault = |price, most_price| Rules {
            price,
            most: (most_price, u32::MAX),
            most_states: options.most_states,
            wanted: &|_| true,
            spins: None,
        };
        let mut summary = best_first::Summary::default();
        if let Some(bound) = options.context_bound {
            best_first::search(machine, start, every_fault(Price::Preemptions, bound), counts, &mut summary)?;
            if summary.cut {
                coverage.shortfall = Some(Shortfall::ContextBound(bound));
                return Ok(());
            }
            // The bound cut nothing. Only the components of the graph tell whether threads spin for ever.
            return depth_first::search(
                machine,
                start,
                &mut Reduction::from_runs(),
                options.most_states,
                &mut Counts::default(),
            );
        }
        let mut reduction = match options.strategy {
            Strategy::Dfs => Reduction::None,
            Strategy::StaticPor => Reduction::from_text(machine, self.main),
            Strategy::Dpor => Reduction::from_runs(),
            Strategy::Bitstate => {
                let mut table = Bitstate::new((options.memory / 2).min(LARGEST_BITSTATE));
                let result = table.search(machine, start, options.most_states, counts);
                coverage.statistics.coverage =
                    Some(table.coverage().min(coverage.statistics.coverage.unwrap_or(1.0)));
                coverage.shortfall = Some(Shortfall::Bitstate);
                return result;
            }
        };
        // Depth-first search can lose itself in one endless branch, so it leaves a share of the
        // time and of the memory to the shortest schedules.
        let whole = (machine.world.deadline, machine.world.most_bytes);
        machine.world.deadline -= whole.0.saturating_duration_since(Instant::now()) / 8;
        machine.world.most_bytes -= whole.1 / 8;
        let deep = depth_first::search(machine, start, &mut reduction, options.most_states, counts);
        (machine.world.deadline, machine.world.most_bytes) = whole;
        if matches!(deep, Err(Ended { stop: Stop::Limit(_), .. })) {
            drop(reduction);
            machine.symmetric = false;
            match best_first::search(
                machine,
                start,
                every_fault(Price::Free, 0),
                &mut Counts::default(),
                &mut summary,
            ) {
                Ok(()) | Err(Ended { stop: Stop::Limit(_), .. }) => {}
                Err(ended) => return Err(ended),
            }
        }
        deep
    }

    fn shorten(&self, machine: &mut Machine, start: &State, path: &[Move], fault: &Fault) -> Found {
        let player = || Player::new(self.main, start);
        // The search has made these steps once already, so they need no limit.
        let (deadline, most_bytes) =
            (machine.world.deadline.max(Instant::now() + GRACE), machine.world.most_bytes);
        let unlimited = (deadline + A_YEAR, usize::MAX);
        (machine.world.deadline, machine.world.most_bytes) = unlimited;
        let mut turns = player().turns_of(machine, path);
        let mut minimal = false;
        machine.symmetric = false;
        if self.options.minimise {
            let path = player().path_of(machine, &turns);
            (machine.world.deadline, machine.world.most_bytes) = (deadline, most_bytes);
            let shortest = minimise::minimise(machine, start, path, fault);
            (machine.world.deadline, machine.world.most_bytes) = unlimited;
            (turns, minimal) = (player().turns_of(machine, &shortest.0), shortest.1);
        }
        let serializable = matches!(self.allowed, Allowed::Serial);
        Found { schedule: Schedule::new(machine.world.setup, machine.outline, serializable, &turns), minimal }
    }
}

/// The next setup of the same team size that could differ, by what the runs so far have met.
fn next_setup(setup: Setup, teams: Teams) -> Option<Setup> {
    let levels = setup.active_levels.unwrap_or(0);
    if setup.blocks < teams.uneven_blocks {
        Some(Setup { blocks: setup.blocks + 1, ..setup })
    } else {
        (levels < teams.open_levels).then(|| Setup { active_levels: Some(levels + 1), blocks: 0, ..setup })
    }
}

fn unconfirmed(why: &str) -> Exploration {
    Exploration::new(
        Verdict::Incomplete,
        format!("the search found a fault that its replay did not confirm: {why}"),
    )
}
