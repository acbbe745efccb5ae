//! Replays a schedule with a record of every line, and says what it ends in.
//!
//! This is the only place that makes a verdict of a fault.

mod faults;
mod rows;

use presv_ir::{FunctionId, Span};

use crate::machine::access::Access;
use crate::machine::log::Log;
use crate::machine::thread::{MOST_THREADS, Slot};
use crate::machine::{Fault, Machine, State, Stop};
use crate::player::Player;
use crate::schedule::Schedule;
use crate::search::{Counts, Reduction, depth_first};
use crate::{Error, Exploration, Trace, Verdict};
use rows::Rows;

/// What a replay knows at its end.
struct Ending<'e, 'a, 'p> {
    machine: &'e Machine<'a, 'p>,
    player: &'e Player,
    /// By slot: the plain accesses of the thread's latest step.
    accesses: Vec<Vec<(Access, Span)>>,
    /// Under weak memory orders: all accesses so far, and whether each is plain.
    earlier: Vec<(Slot, Access, Span, bool)>,
    /// The line of the latest step.
    latest: Span,
    /// Are the allowed outcomes those of another program?
    against_original: bool,
}

/// The outer error asks for another attempt, or tells of a limit.
pub(crate) fn replay(
    machine: &mut Machine,
    main: FunctionId,
    start: &State,
    schedule: &Schedule,
    against_original: bool,
) -> Result<Result<Exploration, Error>, Stop> {
    let (mut player, mut rows) = (Player::new(main, start), Rows::default());
    let (mut accesses, mut earlier) = (vec![Vec::new(); MOST_THREADS], Vec::new());
    let (mut fault, mut steps, mut switches, mut running) = (None, 0usize, 0, 0);
    let mut latest = machine.outline.program[main].span;
    for turn in schedule.turns() {
        steps += 1;
        switches += usize::from(std::mem::replace(&mut running, turn.thread) != turn.thread);
        let next = match player.move_for(machine, turn) {
            Ok(next) => next,
            Err(cause) => return Ok(Err(Error::Misfit { step: steps, cause })),
        };
        if steps.is_multiple_of(1024) {
            machine.within_limits(rows.bytes())?;
        }
        let local = machine.local(player.state.thread(next.slot));
        let (op, sync, made) = (local.op, local.sync, player.threads.len());
        latest = machine.outline.line(local.at).span;
        machine.world.log = Some(Log::default());
        let played = player.play(machine, next);
        let mut log = machine.world.log.take().unwrap_or_default();
        if machine.outline.weak_orders {
            let own = machine.world.footprints[sync]
                .accesses
                .iter()
                .map(|&access| (next.slot, access, latest, false));
            earlier.extend(
                own.chain(log.accesses.iter().map(|&(access, span)| (next.slot, access, span, true))),
            );
        }
        accesses[usize::from(next.slot)] = std::mem::take(&mut log.accesses);
        // A step that shows nothing else still shows where its thread stops.
        if log.first.is_empty() && played.is_ok() {
            let span = machine.outline.line(machine.local(player.state.thread(next.slot)).at).span;
            rows.add_line(machine.outline.program, steps, turn.thread, span, rows::ARRIVES);
        }
        rows.add(
            machine.outline.program,
            steps,
            turn.thread,
            log,
            rows::remark(op, turn, made..player.threads.len()),
        );
        match played {
            Ok(()) => {}
            Err(Stop::Fault(found)) => {
                fault = Some(*found);
                break;
            }
            Err(other) => return Err(other),
        }
    }
    if fault.is_none() {
        match depth_first::search(
            machine,
            &player.state,
            &mut Reduction::None,
            1 << 20,
            &mut Counts::default(),
        ) {
            Err(ended) if ended.is_deadlock() && ended.path.is_empty() => fault = Some(Fault::Deadlock),
            Err(crate::search::Ended { stop: stop @ Stop::Restart(_), .. }) => return Err(stop),
            _ => {}
        }
    }
    if let Some(Fault::Violation { thread, at, .. }) = &fault {
        rows.add_line(
            machine.outline.program,
            steps,
            player.number(*thread),
            machine.outline.line(*at).span,
            "fails",
        );
    }
    let ending = Ending { machine, player: &player, accesses, earlier, latest, against_original };
    let mut result = match &fault {
        Some(Fault::Violation { .. } | Fault::Deadlock | Fault::Outcome(_))
            if machine.world.guessed && machine.world.gap.is_some() =>
        {
            Exploration::new(Verdict::Incomplete, "the fault may depend on what the library returns")
        }
        Some(fault) => ending.describe(fault),
        None => Exploration::new(
            Verdict::Incomplete,
            format!("the {steps} steps of the schedule end in no fault"),
        )
        .note("a replay covers one schedule; search them all without --replay"),
    };
    if let (Some(_), Some((span, why))) = (&fault, &machine.world.gap) {
        let at = machine.outline.program.locate(*span).file_and_line();
        result = result.note(format!("{at}: {why}; this run takes unknown values as 0, and `argc` as 1"));
    }
    if machine.world.teams.size_matters {
        result = result.note(format!(
            "OpenMP teams that state no size have {} threads in this run",
            schedule.setup.team_size
        ));
    }
    if machine.world.teams.open_levels > 0 {
        let levels = schedule
            .setup
            .active_levels
            .map_or("at any depth".to_owned(), |most| format!("only to a depth of {most}"));
        result = result.note(format!(
            "the implementation decides whether nested regions get several threads; in this run they do {levels}"
        ));
    }
    if schedule.setup.blocks != 0 {
        result =
            result.note("in this run, the blocks of `schedule(static)` have other sizes than GCC gives them");
    }
    let threads = (0..player.threads.len()).map(|number| ending.function_of(number)).collect();
    result.trace = Some(Trace {
        schedule: schedule.clone(),
        threads,
        switches,
        steps,
        minimal: false,
        rows: rows.finish(),
    });
    Ok(Ok(result))
}

impl Ending<'_, '_, '_> {
    fn function_of(&self, number: usize) -> String {
        let (function, rank) = self.player.threads[number];
        let name = &self.machine.outline.program[function].name;
        rank.map_or_else(|| name.clone(), |rank| format!("{name}/{rank}"))
    }
}
