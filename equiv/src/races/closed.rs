//! Proves a program free of races by running it, when one run stands for all.
//!
//! The run follows which values came from outside: arguments, input, the clock, `rand`. If no such value
//! decides a branch or an address, every run makes the same accesses. They are checked for a
//! [race](presv_exec::race) in teams of any size, which covers every schedule.
//!
//! Locks, `lastprivate`, `ivdep` and questions about the team end the attempt.

use presv_exec::race::{AccessHistory, Conflict, Relation, Stance, Time};
use presv_exec::{
    Access, Call, Code, Datum, Delivery, Event, Host, Memory, Progress, Reply, Settings, Site, Stop, Taint,
    Thread, Use, library,
};
use presv_flow::access::{Summaries, Update, update_of};
use presv_ir::cfg::Cfg;
use presv_ir::library::{LibraryFunction, Role, Usage};
use presv_ir::{
    BlockId, Callee, Construct, ConstructKind, Deadline, FunctionId, InstrKind, Marker, Pointer, Reduction,
    Scalar, Storage, Value, VarId,
};
use rustc_hash::FxHashSet;

const MOST_STEPS: u64 = 40_000_000;
const MOST_CELLS: usize = 1 << 23;
/// The lock under which the updates of a reduction are recorded.
const REDUCING: u16 = 1;

/// Is `main` free of races in every run in which its allocations succeed?
pub(super) fn is_race_free(summaries: &Summaries, main: FunctionId, deadline: Deadline) -> bool {
    let program = summaries.program;
    // A temporary is its thread's own, and is written before it is read.
    let is_watched = |&var: &VarId| !program[var].is_static() && program[var].storage != Storage::Temporary;
    let in_memory = program.var_ids().filter(is_watched).collect();
    let code = Code::with(
        program,
        Settings { in_memory, skip_reductions: true, taints: true, ..Settings::default() },
    );
    let history = AccessHistory::new(Stance::Prove, MOST_CELLS);
    let mut run = Run { code: &code, history, reduced: Vec::new(), update: None };
    run.follow(summaries, main, deadline).is_ok()
}

/// As a host, it stops the run where it cannot rule out a race.
struct Run<'a> {
    code: &'a Code<'a>,
    history: AccessHistory<'a>,
    /// The reduction variables of the open constructs.
    reduced: Vec<Reduced>,
    /// The write to one of them that the current instruction makes.
    update: Option<Access>,
}

#[derive(Clone, Copy)]
struct Reduced {
    object: u32,
    clause: Reduction,
    /// When its construct was entered, and the number of levels from then on.
    since: Time,
    levels: usize,
}

impl<'a> Run<'a> {
    fn follow(&mut self, summaries: &Summaries, main: FunctionId, deadline: Deadline) -> Result<(), Stop> {
        let (code, program) = (self.code, self.code.program());
        let mut memory = code.memory_with(&[], |var| !summaries.is_initial(var, main))?;
        let sample = |&var: &VarId| program[var].ty.scalar().map(Value::zero).map(Datum::outside);
        let arguments: Option<Vec<_>> = program[main].parameters.iter().map(sample).collect();
        let mut thread = Thread::start(code, &mut memory, self, main, &arguments.ok_or(Stop::Unsupported)?)?;
        let matters = blocks_before_directives(summaries, main);
        for step in 0..MOST_STEPS {
            if thread.callers().len() == 0
                && !self.is_parallel()
                && !matters.contains(&thread.position(code).block)
            {
                return Ok(());
            }
            require(step % 4096 != 0 || !deadline.has_passed())?;
            match thread.step(code, &mut memory, self) {
                Ok(Progress::Returned(_)) | Err(Stop::Exit(_)) => return require(!self.is_parallel()),
                progress => require(progress? == Progress::Ran)?,
            }
            // What a reduction gives may depend on the order of its updates.
            if let Some(Access { at, size, .. }) = self.update.take() {
                memory.set_taint(at, size, Taint::OUTSIDE)?;
            }
        }
        Err(Stop::OutOfFuel)
    }

    fn is_parallel(&self) -> bool {
        !self.history.teams.levels.is_empty()
    }

    /// Do all threads of the innermost level, if there is one, run the current code?
    fn all_threads_are_here(&self) -> bool {
        self.history.teams.levels.last().is_none_or(|level| level.is_team() && level.current().is_none())
    }

    fn enter(&mut self, construct: &'a Construct, thread: &Thread) -> Result<(), Stop> {
        use ConstructKind::*;
        require(match construct.kind {
            Critical { .. } | Atomic | Ordered | Ivdep => false,
            Parallel { .. } | Simd { .. } => true,
            For { .. } | Sections { .. } | Single { .. } | Master => self.all_threads_are_here(),
        })?;
        require(construct.last_private.is_empty())?;
        self.history.teams.enter(construct, None)?;
        let object = |var| thread.address(self.code, var).map(|at| at.object);
        construct.private.iter().filter_map(|&var| object(var)).for_each(|copy| self.history.renew(copy));
        for &clause in &construct.reductions {
            let (since, levels) = (self.history.teams.now, self.history.teams.levels.len());
            self.reduced.push(Reduced {
                object: object(clause.var).ok_or(Stop::Unsupported)?,
                clause,
                since,
                levels,
            });
        }
        Ok(())
    }

    /// Is it the variable's own place in an update of the kind that the clause names?
    fn is_update(&self, site: Site, clause: Reduction) -> bool {
        matches!(self.code.instr(site).map(|instr| &instr.kind), Some(InstrKind::Assign { place, value })
            if place.root() == Some(clause.var)
                && update_of(place, value) == Some(Update::Combine(clause.op))
                && self.code.place(site) == Some(place))
    }

    /// Has each thread or lane of a level had a copy of the object for a reduction, since `time` or longer?
    fn is_reduced(&self, object: u32, depth: usize, time: Time) -> bool {
        self.reduced.iter().any(|it| it.object == object && it.levels == depth + 1 && it.since <= time)
    }

    /// Does a value in a private object outlast the unit that wrote it? Another thread would miss it.
    fn is_carried(&self, conflict: &Conflict) -> bool {
        let Conflict { at, earlier, is_flow, .. } = conflict;
        let mut levels = self.history.teams.levels.iter().enumerate();
        *is_flow
            && levels.any(|(depth, level)| {
                !self.history.is_shared(at.object, depth)
                    && earlier.is_in_unit(depth)
                    && level.current().is_none_or(|unit| earlier.time < unit.since)
            })
    }

    /// A pointer in shared memory could lead other threads to what is taken for private here.
    fn may_publish_pointer(&self, write: Access) -> bool {
        let (program, born) = (self.code.program(), self.history.born(write.at.object));
        self.history.teams.levels.iter().any(|level| born < level.start)
            && (self.code.place(write.site)).is_none_or(|place| {
                program.type_of(place).and_then(|ty| ty.scalar()) == Some(Scalar::Pointer)
            })
    }
}

impl Host for Run<'_> {
    const WATCHES: bool = true;

    fn access(&mut self, access: Access, memory: &mut Memory) -> Result<(), Stop> {
        let (Access { at, size, write, site }, object) = (access, access.at.object);
        memory.check(at, size)?;
        let mut locks = 0;
        for reduced in self.reduced.iter().filter(|reduced| reduced.object == object) {
            require(self.is_update(site, reduced.clause))?;
            (locks, self.update) = (REDUCING, write.then_some(access));
        }
        if !self.is_parallel() {
            return Ok(());
        }
        for conflict in &self.history.record(access, locks, None)? {
            let is_safe = self.history.relations(conflict, self.code).all(|(relation, at)| match relation {
                Relation::Private => true,
                Relation::Excluded => self.is_reduced(object, at.depth, conflict.earlier.time),
                Relation::Race => false,
            });
            require(is_safe && !self.is_carried(conflict))?;
        }
        let mut replicated = self.history.replicated(object);
        require(!write || replicated.all(|team| self.is_reduced(object, team.depth, Time::MAX)))?;
        require(!write || !self.may_publish_pointer(access))
    }

    fn marker(&mut self, marker: Marker, thread: &Thread, _: &Code, _: &Memory) -> Result<(), Stop> {
        self.history.teams.tick()?;
        let body = self.code.program()[thread.site().function].body.as_ref();
        let Some(construct) = body.zip(marker.construct()).map(|(body, id)| &body[id]) else {
            require(self.all_threads_are_here())?;
            self.history.teams.barrier();
            return Ok(());
        };
        match marker {
            Marker::Enter(_) => self.enter(construct, thread)?,
            Marker::Begin(..) => self.history.teams.begin(construct, Default::default())?,
            Marker::End(..) | Marker::Barrier => self.history.teams.end(construct),
            Marker::Leave(_) => {
                self.reduced.truncate(self.reduced.len().saturating_sub(construct.reductions.len()));
                self.history.teams.leave(construct);
            }
        }
        Ok(())
    }

    fn created(&mut self, object: u32) {
        self.history.renew(object);
    }

    fn tainted(&mut self, usage: Use, _: Taint, site: Site) -> Result<(), Stop> {
        let prints = || match self.code.instr(site).map(|instr| &instr.kind) {
            Some(InstrKind::Call { callee: Callee::Function(id), .. }) => {
                Role::of(&self.code.program()[*id].name) == Some(Role::Prints)
            }
            _ => false,
        };
        // Outside the teams, it does not matter what else is read.
        require(match usage {
            Use::Result | Use::Operand => true,
            Use::Choice => !self.is_parallel(),
            Use::Extent => !self.is_parallel() && prints(),
            Use::Address | Use::Branch => false,
        })
    }

    fn delivers(&self, function: &str) -> Taint {
        let is_fixed = library::knows(function)
            && LibraryFunction::named(function)
                .is_some_and(|known| !is_about_team(known) && !known.is_observed());
        if is_fixed { Taint::NONE } else { Taint::OUTSIDE }
    }

    fn fill(&mut self, at: Pointer, ty: Scalar, memory: &mut Memory) -> Result<(), Stop> {
        memory.provide(at, ty, Value::zero(ty))?;
        memory.set_taint(at, ty.size(), Taint::OUTSIDE)
    }

    fn call(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        let known = LibraryFunction::named(call.name).filter(|known| known.role != Role::Unmodelled);
        let known = known.ok_or(Stop::Unsupported)?;
        // `free` touches no byte that the history sees.
        let frees = known.positions(Usage::Frees).next().is_some();
        let has_effect = matches!(known.role, Role::Effect | Role::Unlocked);
        require(!self.is_parallel() || !(is_about_team(known) || frees || has_effect))?;
        if let Some(reply) = library::call(call, memory, self)? {
            return Ok(reply);
        }
        let deliver = |_: &mut Self, wanted: Delivery, _: &mut Memory| {
            Ok(if wanted.ty.is_integer() { Value::Int(1) } else { Value::zero(wanted.ty) })
        };
        let (event, reply) = Event::perform(call, memory, self, deliver)?;
        // Other input may be longer than this sample, and fill the rest of a buffer.
        let has_length = known.positions(Usage::Length).next().is_some();
        let buffers = known.positions(Usage::Writes).filter(|_| has_length);
        let words = event.stored.iter().filter(|stored| stored.ty == Scalar::CHAR && stored.offset == 1);
        for start in buffers.chain(words.map(|stored| stored.argument)).filter_map(|at| call.pointer(at).ok())
        {
            let rest = memory.bounds(start.object).end - start.offset;
            memory.set_taint(start, rest as u64, Taint::OUTSIDE)?;
        }
        Ok(reply)
    }
}

/// Ends the attempt unless the condition holds.
fn require(condition: bool) -> Result<(), Stop> {
    if condition { Ok(()) } else { Err(Stop::Interrupted) }
}

fn is_about_team(function: LibraryFunction) -> bool {
    use Role::*;
    matches!(function.role, SetsUpOpenMp | AsksOpenMp | ThreadNumber | TeamSize | Lock | Unlock)
}

/// The blocks of a function from which it may still get to a directive.
fn blocks_before_directives(summaries: &Summaries, function: FunctionId) -> FxHashSet<BlockId> {
    let Some(body) = &summaries.program[function].body else { return FxHashSet::default() };
    let holds_directive = |&block: &BlockId| {
        let effects = summaries.effects([&body[block]].into_iter());
        effects.directives || (effects.anything && !summaries.pointed_to.is_empty())
    };
    let (cfg, mut found) = (Cfg::new(body), FxHashSet::default());
    let mut pending: Vec<_> = body.block_ids().filter(holds_directive).collect();
    while let Some(block) = pending.pop() {
        if found.insert(block) {
            pending.extend(cfg.predecessors(block));
        }
    }
    found
}
