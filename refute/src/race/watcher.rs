//! The host that compares each access with the earlier ones to its cell.

use indexmap::IndexSet;
use presv_exec::{Access, Call, Code, Host, Memory, Reply, Site, Stop, Thread, evaluate, library};
use presv_ir::library::{LibraryFunction, Returns, Role};
use presv_ir::{
    Construct, ConstructId, ConstructKind, FunctionId, Marker, Pointer, Reduction, Scalar, Value, VarId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::shadow::{Record, Shadow};
use super::teams::{Teams, Time, Together, Unit};
use super::{Scope, flow};
use crate::world::World;

/// Atomic steps and the updates of a reduction exclude each other.
const ATOMIC: u16 = 1;
/// The object that stands for the world outside, which every call to it writes.
const OUTSIDE: u32 = 0;

pub(super) struct Watcher<'a> {
    pub(super) world: World<'a>,
    pub(super) found: Option<Conflict<'a>>,
    scope: Scope,
    shadow: Shadow,
    teams: Teams<'a>,
    /// The bits of the locks that are held, each with the time at which it was taken.
    held: Vec<(u16, Time)>,
    locks: IndexSet<Lock<'a>>,
    last_ordered: Time,
    /// The reduction variables and the targets of `lastprivate` of the open constructs.
    reduced: Vec<Reduced>,
    last_private: Vec<u32>,
    /// What is known of a read of a reduction variable or a private one, or of a question about the team.
    verdicts: FxHashMap<Site, bool>,
    /// For a reduction variable: does its construct take its address?
    points_to_copy: FxHashMap<(FunctionId, ConstructId, VarId), bool>,
    /// The objects of a team's threads that have passed a value between iterations, and when they first did.
    carried: FxHashMap<u32, Time>,
    /// The objects that a thread of the open teams has written outside any unit.
    started: FxHashSet<u32>,
    /// Has a branch tested such a value that another iteration left? Only a search of schedules can judge that.
    has_cache: bool,
    /// The one of `carried` that is to be reported.
    misused: Option<(u32, Time)>,
    blocks_seen: usize,
    /// What `omp_set_num_threads` has asked for.
    team_size: Option<u64>,
    quiet: Quiet,
}

/// What a run has learnt too late to use.
#[derive(Default)]
pub(super) struct Hindsight {
    trip_counts: FxHashMap<Time, u64>,
    misused: Option<(u32, Time)>,
}

#[derive(Clone, Copy)]
struct Reduced {
    object: u32,
    clause: Reduction,
    function: FunctionId,
    construct: ConstructId,
}

pub(super) struct Conflict<'a> {
    pub(super) kind: Kind,
    pub(super) at: Pointer,
    pub(super) records: [Record; 2],
    /// `None` is code that all threads run.
    pub(super) units: [Option<Unit<'a>>; 2],
    pub(super) level: &'a Construct,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Accesses,
    CarriedPrivate,
    ReductionRead,
    Calls,
}

/// For how long nothing is reported.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Quiet {
    No,
    UntilTheTeamsEnd,
    ForGood,
}

#[derive(PartialEq, Eq, Hash)]
enum Lock<'a> {
    Atomic,
    Ordered,
    Critical(&'a str),
    Object(Pointer),
}

impl Hindsight {
    pub(super) fn is_empty(&self) -> bool {
        self.trip_counts.is_empty() && self.misused.is_none()
    }
}

impl<'a> Watcher<'a> {
    pub(super) fn new(world: World<'a>, scope: Scope, hindsight: Hindsight) -> Watcher<'a> {
        let mut teams = Teams::default();
        teams.trip_counts = hindsight.trip_counts;
        Watcher {
            blocks_seen: world.blocks.len(),
            world,
            found: None,
            scope,
            shadow: Shadow::default(),
            teams,
            held: Vec::new(),
            locks: IndexSet::from([Lock::Atomic]),
            last_ordered: 0,
            reduced: Vec::new(),
            last_private: Vec::new(),
            verdicts: FxHashMap::default(),
            points_to_copy: FxHashMap::default(),
            carried: FxHashMap::default(),
            started: FxHashSet::default(),
            has_cache: false,
            misused: hindsight.misused,
            team_size: None,
            quiet: Quiet::No,
        }
    }

    pub(super) fn into_hindsight(self) -> Hindsight {
        Hindsight { trip_counts: self.teams.trip_counts, misused: self.misused }
    }

    fn observe(&mut self, access: Access) -> Result<(), Stop> {
        let Access { at: Pointer { object, offset }, size, write, site } = access;
        let in_unit = self.teams.levels.last().is_some_and(|level| level.current().is_some());
        if !in_unit && self.last_private.contains(&object) {
            return Ok(());
        }
        let (code, reduction) = (self.world.code, self.reduction_of(object, site));
        let team = self.teams.team().map(|team| &self.teams.levels[team]);
        let (in_unit, team_start) =
            team.map_or((false, Time::MAX), |team| (team.current().is_some(), team.start));
        if write && !in_unit {
            self.started.insert(object);
        }
        let held = self.held.iter().fold(0, |bits, (bit, _)| bits | bit);
        let locks = if reduction.is_some() { held | ATOMIC } else { held };
        let is_handover = held != 0 && !write && !flow::is_update(code, site);
        let (granules, shift) = self.shadow.span(&access);
        for index in granules {
            let start = (offset - ((index as i64) << shift)).max(0);
            let end = (offset + size as i64 - ((index as i64) << shift)).min(1 << shift);
            let record = Record {
                time: self.teams.now,
                site,
                locks,
                bytes: ((1_u16 << end) - (1 << start)) as u8,
                write,
                in_unit,
            };
            let granule = self.shadow.granule(object, index)?;
            let old = *granule;
            if write {
                // The first update of a reduction is what a later read of it depends on.
                if reduction.is_none() || !old.write.is_some_and(|first| self.teams.is_recent(first.time)) {
                    granule.write = Some(record);
                }
            } else if !old
                .read
                .is_some_and(|read| read.locks & !locks == 0 && self.teams.is_recent(read.time))
            {
                granule.read = Some(record);
            }
            if !write
                && !in_unit
                && old.write.is_some_and(|it| it.in_unit)
                && self.shadow.born(object) >= team_start
            {
                // Each thread hands in what its own units have left.
                self.carried.remove(&object);
                if !flow::only_feeds_shared_update(code, site) {
                    self.teams.diverge();
                }
            }
            let at = Pointer { object, offset: offset.max((index as i64) << shift) };
            for earlier in [old.write, old.read.filter(|_| write)].into_iter().flatten() {
                if earlier.bytes & record.bytes != 0 {
                    self.compare(at, earlier, record, reduction)?;
                }
                if is_handover && self.teams.together(earlier.time).is_some() {
                    self.teams.acquire(earlier.time);
                }
            }
            if write
                && locks == 0
                && let Some(together) = self.teams.all_run(self.shadow.born(object))
            {
                self.found = Some(Conflict::new(Kind::Accesses, at, [record, record], &together));
                return Err(Stop::Interrupted);
            }
        }
        if is_handover {
            self.teams.diverge();
        }
        Ok(())
    }

    fn compare(
        &mut self,
        at: Pointer,
        earlier: Record,
        current: Record,
        reduction: Option<Reduction>,
    ) -> Result<(), Stop> {
        let Some(mut together) = self.teams.together(earlier.time) else { return Ok(()) };
        let born = self.shadow.born(at.object);
        if matches!(together.level.construct.kind, ConstructKind::Simd { .. })
            && born < together.level.start
            && reduction.is_none()
            && !flow::runs_backward(self.world.code, earlier, current)
        {
            let Some(threads) = self.teams.together_as_threads(earlier.time) else { return Ok(()) };
            together = threads;
        }
        let is_wide = self.scope == Scope::Wide;
        let in_one_pass = together.earlier.zip(together.current).is_some_and(|(a, b)| a.pass == b.pass);
        let is_ivdep = together.level.construct.kind == ConstructKind::Ivdep;
        let is_scalar =
            |record: Record| self.world.code.place(record.site).is_none_or(|place| place.as_var().is_some());
        let kind = if is_ivdep && (is_scalar(earlier) || is_scalar(current)) {
            None
        } else if born >= together.level.start {
            let mut is_carried = is_wide && in_one_pass && !is_ivdep && !current.write && !self.has_cache;
            if is_carried {
                let code = self.world.code;
                // Another thread would test the first value, and may then work out the same by itself.
                self.has_cache = code.instr(current.site).is_none() && self.started.contains(&at.object);
                is_carried = !self.has_cache
                    && !*self.verdicts.entry(current.site).or_insert_with(|| flow::is_dead(code, current.site));
            }
            let outlives_loop =
                together.level.is_team() && together.current.is_some_and(|unit| born < unit.pass);
            if is_carried && outlives_loop && self.misused != Some((at.object, current.time)) {
                self.carried.entry(at.object).or_insert(current.time);
                return Ok(());
            }
            is_carried.then_some(Kind::CarriedPrivate)
        } else if earlier.locks & current.locks == 0 {
            Some(Kind::Accesses)
        } else {
            let code = self.world.code;
            let mut leaks = |reduction| {
                *self
                    .verdicts
                    .entry(current.site)
                    .or_insert_with(|| flow::leaks(code, current.site, reduction))
            };
            (is_wide && in_one_pass && !current.write && reduction.is_some_and(&mut leaks))
                .then_some(Kind::ReductionRead)
        };
        self.found = kind.map(|kind| Conflict::new(kind, at, [earlier, current], &together));
        if self.found.is_some() { Err(Stop::Interrupted) } else { Ok(()) }
    }

    /// The clause whose copy an access goes to. A callee that names the variable, or a pointer from
    /// before the construct, reaches the original instead.
    fn reduction_of(&mut self, object: u32, site: Site) -> Option<Reduction> {
        let code = self.world.code;
        let mut clauses = self.reduced.iter().filter(|reduced| reduced.object == object);
        let found = clauses.find(|&&Reduced { clause, function, construct, .. }| {
            let body = code.program()[function].body.as_ref();
            let is_addressed = || body.is_some_and(|body| body.addressed(construct, clause.var).inside);
            code.place(site).is_none_or(|place| site.function == function && place.root() == Some(clause.var))
                || *self.points_to_copy.entry((function, construct, clause.var)).or_insert_with(is_addressed)
        });
        found.map(|reduced| reduced.clause)
    }

    fn lock(&mut self, lock: Lock<'a>) {
        let bit = self.bit(lock);
        self.held.push((bit, self.teams.now));
    }

    fn unlock(&mut self, lock: Lock<'a>) {
        let (bit, since) =
            (self.bit(lock), self.teams.levels.last().map_or(0, |level| level.current_since()));
        let taken = self
            .held
            .iter()
            .rposition(|&(other, _)| other == bit)
            .map(|position| self.held.remove(position).1);
        // A lock that one piece of work takes and another releases orders them in ways not followed here.
        if taken.is_none_or(|time| time < since) {
            self.quiet = self.quiet.max(Quiet::UntilTheTeamsEnd);
        }
    }

    /// Locks past the last bit share it, which can only hide a race.
    fn bit(&mut self, lock: Lock<'a>) -> u16 {
        1 << self.locks.get_index_of(&lock).unwrap_or_else(|| self.locks.insert_full(lock).0).min(15)
    }

    fn is_watching(&self) -> bool {
        !self.teams.levels.is_empty() && self.quiet == Quiet::No
    }

    fn note_library_call(&mut self, call: &Call, known: LibraryFunction, reply: Reply) -> Result<(), Stop> {
        let count = || call.integer(0).map(|count| count.max(0) as usize);
        match (known.role, known.name, reply) {
            (_, "omp_set_num_threads", _) => self.team_size = Some(count()?.max(1) as u64),
            (_, "omp_set_max_active_levels", _) => self.teams.most_active = Some(count()?),
            (_, "omp_set_nested", _) => self.teams.most_active = (count()? == 0).then_some(1),
            (Role::Lock | Role::Unlock, ..) => {
                self.teams.tick()?;
                let lock = Lock::Object(call.pointer(0)?);
                if known.role == Role::Lock { self.lock(lock) } else { self.unlock(lock) }
            }
            // The answer is that of a team of one, and a larger team may do something else with its own.
            (Role::ThreadNumber, ..) if self.steers(call.site) => {
                self.quiet = self.quiet.max(Quiet::UntilTheTeamsEnd)
            }
            (Role::TeamSize | Role::AsksOpenMp, ..) | (_, "omp_test_lock" | "omp_test_nest_lock", _)
                if self.steers(call.site) =>
            {
                self.quiet = Quiet::ForGood
            }
            // What one thread allocates for all is shared.
            (.., Reply::Value(Value::Pointer(block))) if known.returns == Returns::Fresh => {
                let for_all = |unit: &Unit| {
                    matches!(unit.construct.kind, ConstructKind::Single { .. } | ConstructKind::Master)
                };
                let team = self.teams.team().map(|team| &self.teams.levels[team]);
                if let Some(team) = team.filter(|team| team.current().is_some_and(for_all)) {
                    self.shadow.renew(block.object, team.start - 1);
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// May the result of this call decide what is run or accessed?
    fn steers(&mut self, site: Site) -> bool {
        let (code, program) = (self.world.code, self.world.code.program());
        *self.verdicts.entry(site).or_insert_with(|| {
            let kept =
                code.instr(site).and_then(|instr| instr.target()).zip(program[site.function].body.as_ref());
            kept.is_some_and(|(var, body)| {
                let uses = flow::uses(program, body, var, |_| true);
                uses.decides || uses.is_stored || program[var].is_static()
            })
        })
    }

    /// An input's storage may get the id of an object that has died.
    fn renew_blocks(&mut self) {
        self.world.blocks[self.blocks_seen..]
            .iter()
            .for_each(|block| self.shadow.renew(block.start.object, 0));
        self.blocks_seen = self.world.blocks.len();
    }

    fn enter(&mut self, id: ConstructId, construct: &'a Construct, thread: &Thread, memory: &Memory) {
        let code = self.world.code;
        let object = |var| thread.address(code, var).map(|at| at.object);
        if self.teams.levels.is_empty() && self.quiet == Quiet::UntilTheTeamsEnd {
            self.quiet = Quiet::No;
        }
        let stated = if let ConstructKind::Parallel { threads } = construct.kind {
            threads.map(u64::from)
        } else {
            None
        };
        let size =
            match construct.team_size.as_ref().map(|size| evaluate(size, &mut thread.view(code, memory))) {
                None | Some(Ok(Value::Int(0))) => stated.or(self.team_size),
                Some(Ok(Value::Int(count @ 2..))) => Some(count as u64),
                Some(_) => Some(1),
            };
        self.teams.enter(construct, size);
        self.reduced.extend(construct.reductions.iter().map(|&clause| Reduced {
            object: object(clause.var).unwrap_or(u32::MAX),
            clause,
            function: thread.site().function,
            construct: id,
        }));
        self.last_private
            .extend(construct.last_private.iter().map(|&(_, original)| object(original).unwrap_or(u32::MAX)));
        for object in flow::copies(construct).iter().filter_map(|&var| object(var)) {
            self.shadow.renew(object, self.teams.now);
        }
        match &construct.kind {
            ConstructKind::Atomic => self.lock(Lock::Atomic),
            ConstructKind::Critical { name } => self.lock(Lock::Critical(name)),
            ConstructKind::Ordered => {
                self.lock(Lock::Ordered);
                self.teams.acquire(self.last_ordered);
            }
            _ => {}
        }
    }

    fn leave(&mut self, construct: &'a Construct) {
        self.reduced.truncate(self.reduced.len().saturating_sub(construct.reductions.len()));
        self.last_private.truncate(self.last_private.len().saturating_sub(construct.last_private.len()));
        match &construct.kind {
            ConstructKind::Atomic => self.unlock(Lock::Atomic),
            ConstructKind::Critical { name } => self.unlock(Lock::Critical(name)),
            ConstructKind::Ordered => {
                self.unlock(Lock::Ordered);
                self.last_ordered = self.teams.now - 1;
            }
            _ => self.teams.leave(construct),
        }
    }
}

impl Host for Watcher<'_> {
    const WATCHES: bool = true;

    #[inline]
    fn access(&mut self, access: Access) -> Result<(), Stop> {
        // An access through a pointer that leads nowhere is about to trap.
        let is_possible = access.at.offset >= 0 && (2..1 << 22).contains(&access.at.object);
        if is_possible && self.is_watching() { self.observe(access) } else { Ok(()) }
    }

    fn marker(&mut self, marker: Marker, thread: &Thread, _: &Code, memory: &Memory) -> Result<(), Stop> {
        self.teams.tick()?;
        let code = self.world.code;
        let body = code.program()[thread.site().function].body.as_ref();
        let Some(construct) = body.zip(marker.construct()).map(|(body, id)| &body[id]) else {
            self.teams.barrier();
            return Ok(());
        };
        match marker {
            Marker::Enter(id) => self.enter(id, construct, thread, memory),
            Marker::Leave(_) => {
                self.leave(construct);
                if self.teams.levels.is_empty() {
                    self.started.clear();
                    self.has_cache = false;
                    // No thread has handed these in.
                    let first = self.carried.drain().min_by_key(|&(object, time)| (time, object));
                    self.misused = self.misused.or(first.filter(|_| self.quiet == Quiet::No));
                }
            }
            Marker::Begin(..) => {
                let counters = construct.counters.iter().map(|&var| match thread.value(code, memory, var) {
                    Some(Value::Int(value)) => value,
                    _ => 0,
                });
                self.teams.begin(construct, counters.collect())?;
            }
            Marker::End(..) | Marker::Barrier => self.teams.end(construct),
        }
        Ok(())
    }

    fn created(&mut self, object: u32) {
        self.shadow.renew(object, self.teams.now);
    }

    fn fill(&mut self, at: Pointer, ty: Scalar, memory: &mut Memory) -> Result<(), Stop> {
        self.world.fill(at, ty, memory)?;
        self.renew_blocks();
        Ok(())
    }

    fn call(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        let program = self.world.code.program();
        let known = program.library_function(call.function);
        if let Some(reply) = library::call(call, memory, self)? {
            if let Some(known) = known {
                self.note_library_call(call, known, reply)?;
            }
            return Ok(reply);
        }
        let is_pure =
            || ["const", "pure"].iter().any(|&name| program[call.function].attributes.contains_key(name));
        if self.scope == Scope::Wide
            && self.is_watching()
            && known.map_or_else(|| !is_pure(), LibraryFunction::is_observed)
        {
            let seen = self.observe(Access {
                at: Pointer { object: OUTSIDE, offset: 0 },
                size: 1,
                write: true,
                site: call.site,
            });
            self.found.iter_mut().for_each(|conflict| conflict.kind = Kind::Calls);
            seen?;
        }
        let reply = self.world.call_out(call, memory)?;
        self.renew_blocks();
        Ok(reply)
    }
}

impl<'a> Conflict<'a> {
    fn new(kind: Kind, at: Pointer, records: [Record; 2], together: &Together<'_, 'a>) -> Conflict<'a> {
        Conflict {
            kind,
            at,
            records,
            units: [together.earlier.cloned(), together.current.cloned()],
            level: together.level.construct,
        }
    }
}
