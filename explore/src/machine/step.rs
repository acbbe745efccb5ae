//! From one state to the next: a thread's own run, and what it does to the other threads.

use presv_ir::{FunctionId, Value};
use smallvec::smallvec;

use super::access::FootprintId;
use super::memo::{Outcome, Update};
use super::ordering::Made;
use super::run::Run;
use super::sync::{Given, relock};
use super::thread::{Local, Op, Slot, Slots, Team, TeamSize, slots_in};
use super::{AtExit, Choice, Effects, Fault, Machine, Move, State, Stop};
use crate::schedule::Setup;

impl Machine<'_, '_> {
    /// The state in which `main` is about to start.
    pub fn initial(&mut self, main: FunctionId, setup: Setup) -> State {
        if std::mem::replace(&mut self.world.setup, setup) != setup {
            self.memo = Default::default();
        }
        let mut local = self.new_thread(main, TeamSize { threads: setup.team_size, ..TeamSize::default() });
        (local.pinned, local.alone) = (Some(0), true);
        if let Some(why) = &self.world.statics.unmodelled {
            self.world.gap.get_or_insert((self.outline.line(local.at).span, why.clone()));
            local.op = Op::Cut;
        }
        State(smallvec![self.world.statics.root, self.intern(local)])
    }

    /// Makes a move of an enabled thread.
    pub fn step(&mut self, state: &mut State, Move { slot, choice }: Move) -> Result<Effects, Stop> {
        let before = state.thread(slot);
        let op = self.local(before).op;
        let (mut joined, mut woken) = (0, 0);
        let flag = match op {
            Op::Exit => return self.exit(state),
            Op::Wait { .. } | Op::Atomic => choice == Choice::Spurious,
            Op::Signal { condition, all } => {
                let chosen = if let Choice::Wakes(sleeper) = choice { 1 << sleeper } else { 0 };
                woken = if all { self.sleepers(state, condition) } else { chosen };
                false
            }
            Op::Arrive { barrier } => {
                let sleepers = self.sleepers(state, barrier);
                let last = sleepers.count_ones() + 1 >= self.word(state, before, 0);
                woken = if last { sleepers } else { 0 };
                last
            }
            Op::Create { child, function, argument } => {
                let local = self.child_of(before, function, argument);
                self.add_thread(state, before, child, local);
                false
            }
            Op::Fork { workers } => {
                for (worker, rank) in slots_in(workers).zip(1..) {
                    let local = self.worker_of(before, slot, workers, if self.ranked { rank } else { 1 });
                    self.add_thread(state, before, worker, local);
                }
                false
            }
            Op::Join { child, .. } => {
                joined = state.thread(child);
                self.remove(state, slot, 1 << child)
            }
            Op::Gather => self.remove(state, slot, self.local(before).team().members & !(1 << slot)),
            _ => false,
        };
        self.wake(state, woken);
        let key = match choice {
            Choice::Takes { first, count } => u32::from(first) << 8 | u32::from(count),
            _ => joined << 1 | u32::from(flag),
        };
        let known = self
            .memo
            .find(&self.world.memories, state.memory(), before, key)
            .filter(|_| self.world.log.is_none());
        let (after, effects, stored) = match known {
            Some(outcome) => apply(&mut self.world.memories, state, outcome),
            None => {
                let result =
                    if let Op::Finished(result) = self.local(joined).op { Some(result) } else { None };
                let outcome = self.run(state, slot, Given { flag, result, choice }, key)?;
                apply(&mut self.world.memories, state, &outcome)
            }
        };
        state.set_thread(slot, after);
        self.edges.iter_mut().for_each(|edges| edges.push((before, after)));
        self.check_races(state, slot, after)?;
        if self.outline.weak_orders {
            self.remember(state, Made { slot, before, after, stored, woken })?;
        }
        if self.symmetric && joined != 0 {
            self.check_join(state, slot, before, joined)?;
        }
        Ok(Effects {
            changed: effects.changed
                || matches!(op, Op::Arrive { .. } | Op::ReachBarrier | Op::Create { .. } | Op::Fork { .. }),
            ..effects
        })
    }

    fn run(&mut self, state: &State, slot: Slot, given: Given, key: u32) -> Result<Outcome, Stop> {
        let before = state.thread(slot);
        let local = self.local(before).clone();
        let mut run = Run::new(self.outline, &mut self.world, slot, local, state.memory());
        let jumps = run.world.jumps;
        let flow = run.perform(given);
        let end = run.finish(flow);
        let Run { local, draft, looped, repeatable, stored, .. } = run;
        self.note_writes(slot, &local)?;
        let local = self.intern(local);
        if let Err(stop) = end {
            // A failure that follows a racing access is the race's doing.
            if matches!(&stop, Stop::Fault(fault) if matches!(**fault, Fault::Violation { .. })) {
                self.check_races(state, slot, local)?;
            }
            return Err(stop);
        }
        let changes = draft.changes(&mut self.world.memories);
        let outcome = Outcome {
            local,
            changed: !changes.is_empty(),
            looped,
            stored,
            memory: Update::Chunks(changes.into()),
        };
        let outcome = if repeatable {
            self.memo.keep(&mut self.world.memories, &draft, before, key, outcome)
        } else {
            outcome
        };
        // One step can be long and large, so the search's own count of steps is not enough.
        if draft.open.len() > 64 || self.world.jumps > jumps + 256 {
            self.within_limits(0)?;
        }
        Ok(outcome)
    }

    /// Fails when the thread in `slot`, in the state `moved`, races with another.
    #[inline]
    fn check_races(&self, state: &State, slot: Slot, moved: u32) -> Result<(), Stop> {
        let footprints = &self.world.footprints;
        let Local { plain, sync, .. } = *self.local(moved);
        for (other_slot, other) in state.threads().filter(|&(other, _)| other != slot) {
            let theirs = self.local(other);
            let races = (theirs.plain != FootprintId::EMPTY
                && (footprints[theirs.plain].conflicts(&footprints[plain])
                    || footprints[theirs.plain].conflicts(&footprints[sync])))
                || (plain != FootprintId::EMPTY && footprints[plain].conflicts(&footprints[theirs.sync]));
            if races {
                return Err(Stop::Fault(Box::new(Fault::Race([(slot, moved), (other_slot, other)]))));
            }
        }
        Ok(())
    }

    fn exit(&mut self, state: &mut State) -> Result<Effects, Stop> {
        let globals = self.globals(state);
        match &mut self.at_exit {
            AtExit::Collect(seen) => drop(seen.insert(globals)),
            AtExit::Require(allowed) if !allowed.contains(&globals) => {
                return Err(Stop::Fault(Box::new(Fault::Outcome(globals))));
            }
            _ => {}
        }
        *state = State(smallvec![0]);
        Ok(Effects::default())
    }

    fn wake(&mut self, state: &mut State, sleepers: Slots) {
        for slot in slots_in(sleepers) {
            let asleep = state.thread(slot);
            let awake = self.woken.get(&asleep).copied().unwrap_or_else(|| {
                let mut local = self.local(asleep).clone();
                let lock = if let Op::Asleep { lock, .. } = local.op { lock } else { None };
                local.op = lock.map_or(Op::Released, |lock| relock(lock, 0));
                local.sync = self.world.footprint_of(lock.map(|lock| (lock, 4, true)));
                self.intern(local)
            });
            self.woken.insert(asleep, awake);
            self.edges.iter_mut().for_each(|edges| edges.push((asleep, awake)));
            state.set_thread(slot, awake);
        }
    }

    /// Empties the slots of finished threads. Tells whether `main` did it, and is alone now.
    fn remove(&self, state: &mut State, joiner: Slot, finished: Slots) -> bool {
        slots_in(finished).for_each(|slot| state.set_thread(slot, 0));
        joiner == 0 && state.threads().count() == 1
    }

    fn new_thread(&self, function: FunctionId, team_size: TeamSize) -> Local {
        let at = self.outline.routine(function).lines.start;
        Local { at, teams: vec![Team::default()], team_size, ..Local::default() }
    }

    fn child_of(&self, parent: u32, function: FunctionId, argument: Value) -> Local {
        let mut local = self.new_thread(function, self.local(parent).team_size);
        let outline = self.outline;
        let is_read = |&var: &presv_ir::VarId| !outline.is_register(var) || outline.is_live(local.at, var);
        local.argument =
            outline.program[function].parameters.first().is_some_and(is_read).then_some(argument);
        local
    }

    fn worker_of(&self, master: u32, slot: Slot, workers: Slots, rank: u32) -> Local {
        let master = self.local(master);
        let mut local = self.new_thread(self.outline.line(master.at).function, master.team_size);
        (local.at, local.thread) =
            (master.at, master.thread.as_ref().map(|thread| thread.fork(&self.outline.code)));
        let nesting = master.teams.len() as u8;
        local.teams.resize(nesting.into(), Team::default());
        local.teams.push(Team {
            master: slot,
            nesting,
            members: workers | 1 << slot,
            rank,
            active: master.team().active + 1,
            ..Team::default()
        });
        local
    }

    fn add_thread(&mut self, state: &mut State, parent: u32, slot: Slot, mut local: Local) {
        if state.thread(slot) != 0 {
            let why =
                "a thread that outlives its parent and a later thread in its parent's place are not modelled";
            self.world.gap.get_or_insert_with(|| (self.outline.line(local.at).span, why.to_owned()));
            local.op = Op::Cut;
        }
        local.class = self.class_of(&local, slot);
        let id = self.intern(local);
        self.edges.iter_mut().for_each(|edges| edges.push((parent, id)));
        state.set_thread(slot, id);
    }
}

#[inline]
fn apply(
    memories: &mut super::memory::Memories,
    state: &mut State,
    outcome: &Outcome,
) -> (u32, Effects, bool) {
    state.0[0] = outcome.memory.applied(memories, state.memory());
    (outcome.local, Effects { looped: outcome.looped, changed: outcome.changed }, outcome.stored)
}
