//! The host that compares each access with the earlier ones to its cell.

use indexmap::IndexSet;
use presv_exec::{Access, Call, Code, Host, Memory, Reply, Site, Stop, Thread, evaluate, library};
use presv_ir::{
    BinaryOp, Callee, Construct, ConstructKind, InstrKind, Marker, Pointer, Reduction, Scalar, Terminator,
    Value,
};
use rustc_hash::FxHashMap;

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
    reduced: Vec<(u32, Reduction)>,
    last_private: Vec<u32>,
    /// What is known of a read of a reduction variable, or of a question about the team.
    verdicts: FxHashMap<Site, bool>,
    blocks_seen: usize,
    wants_one_thread: bool,
    quiet: Quiet,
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

impl<'a> Watcher<'a> {
    pub(super) fn new(world: World<'a>, scope: Scope) -> Watcher<'a> {
        Watcher {
            blocks_seen: world.blocks.len(),
            world,
            found: None,
            scope,
            shadow: Shadow::default(),
            teams: Teams::default(),
            held: Vec::new(),
            locks: IndexSet::from([Lock::Atomic]),
            last_ordered: 0,
            reduced: Vec::new(),
            last_private: Vec::new(),
            verdicts: FxHashMap::default(),
            wants_one_thread: false,
            quiet: Quiet::No,
        }
    }

    fn observe(&mut self, access: Access) -> Result<(), Stop> {
        let Access { at: Pointer { object, offset }, size, write, site } = access;
        let in_unit = self.teams.levels.last().is_some_and(|level| level.current().is_some());
        if !in_unit && self.last_private.contains(&object) {
            return Ok(());
        }
        let reduction =
            self.reduced.iter().find(|(reduced, _)| *reduced == object).map(|&(_, reduction)| reduction);
        let held = self.held.iter().fold(0, |bits, (bit, _)| bits | bit);
        let locks = if reduction.is_some() { held | ATOMIC } else { held };
        let is_handover = held != 0 && !write && !self.is_update(site);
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
        let Some(together) = self.teams.together(earlier.time) else { return Ok(()) };
        let is_wide = self.scope == Scope::Wide;
        let in_one_pass = together.earlier.zip(together.current).is_some_and(|(a, b)| a.pass == b.pass);
        let is_ivdep = together.level.construct.kind == ConstructKind::Ivdep;
        let is_scalar =
            |record: Record| self.world.code.place(record.site).is_none_or(|place| place.as_var().is_some());
        let kind = if is_ivdep && (is_scalar(earlier) || is_scalar(current)) {
            None
        } else if self.shadow.born(at.object) >= together.level.start {
            if !current.write && together.earlier.is_some() && together.current.is_none() {
                self.teams.diverge();
                return Ok(());
            }
            (is_wide && in_one_pass && !is_ivdep && !current.write).then_some(Kind::CarriedPrivate)
        } else if earlier.locks & current.locks == 0 {
            Some(Kind::Accesses)
        } else {
            let code = self.world.code;
            let mut leaks = |reduction| {
                *self.verdicts.entry(current.site).or_insert_with(|| leaks(code, current.site, reduction))
            };
            (is_wide && in_one_pass && !current.write && reduction.is_some_and(&mut leaks))
                .then_some(Kind::ReductionRead)
        };
        self.found = kind.map(|kind| Conflict::new(kind, at, [earlier, current], &together));
        if self.found.is_some() { Err(Stop::Interrupted) } else { Ok(()) }
    }

    /// Does the read only serve to write the same place, so that its value goes nowhere else?
    fn is_update(&self, site: Site) -> bool {
        let code = self.world.code;
        matches!(code.instr(site).map(|instr| &instr.kind), Some(InstrKind::Assign { place, .. }) if code.place(site) == Some(place))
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

    fn note_openmp_call(&mut self, call: &Call) -> Result<(), Stop> {
        self.teams.tick()?;
        match call.name {
            "omp_set_num_threads" => self.wants_one_thread = call.integer(0)? <= 1,
            "omp_set_lock" | "omp_set_nest_lock" => self.lock(Lock::Object(call.pointer(0)?)),
            "omp_unset_lock" | "omp_unset_nest_lock" => self.unlock(Lock::Object(call.pointer(0)?)),
            // The answer is that of a team of one, and a larger team may do something else with its own.
            name if call.result.is_some() && self.steers(call.site) => {
                let quiet =
                    if name == "omp_get_thread_num" { Quiet::UntilTheTeamsEnd } else { Quiet::ForGood };
                self.quiet = self.quiet.max(quiet);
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

    fn enter(&mut self, construct: &'a Construct, thread: &Thread, memory: &Memory) {
        let code = self.world.code;
        let object = |var| thread.address(code, var).map(|at| at.object);
        if self.teams.levels.is_empty() && self.quiet == Quiet::UntilTheTeamsEnd {
            self.quiet = Quiet::No;
        }
        let is_alone =
            match construct.team_size.as_ref().map(|size| evaluate(size, &mut thread.view(code, memory))) {
                None | Some(Ok(Value::Int(0))) => self.wants_one_thread,
                Some(size) => !matches!(size, Ok(Value::Int(2..))),
            };
        self.teams.enter(construct, is_alone);
        self.reduced.extend(
            construct
                .reductions
                .iter()
                .map(|&reduction| (object(reduction.var).unwrap_or(u32::MAX), reduction)),
        );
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
            Marker::Enter(_) => self.enter(construct, thread, memory),
            Marker::Leave(_) => self.leave(construct),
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
        if let Some(reply) = library::call(call, memory, self)? {
            if call.name.starts_with("omp_") {
                self.note_openmp_call(call)?;
            }
            // What one thread allocates for all is shared.
            let team = self.teams.team().map(|team| &self.teams.levels[team]);
            let for_all = |unit: &Unit| {
                matches!(unit.construct.kind, ConstructKind::Single { .. } | ConstructKind::Master)
            };
            if let (Reply::Value(Value::Pointer(block)), Some(team)) = (reply, team)
                && matches!(call.name, "malloc" | "calloc")
                && team.current().is_some_and(for_all)
            {
                self.shadow.renew(block.object, team.start - 1);
            }
            return Ok(reply);
        }
        if self.scope == Scope::Wide && self.is_watching() {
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

/// Does this read of a reduction variable surely do more than update it?
fn leaks(code: &Code, site: Site, reduction: Reduction) -> bool {
    let program = code.program();
    let Some(body) = program[site.function].body.as_ref() else { return false };
    // Comparing is how a minimum, a maximum or a truth is updated.
    let may_not_decide = matches!(reduction.op, BinaryOp::Add | BinaryOp::Mul | BinaryOp::BitXor);
    let is_assigned_once =
        |var| var != reduction.var && body.instrs().filter(|instr| instr.target() == Some(var)).count() == 1;
    match code.instr(site).map(|instr| &instr.kind) {
        None => {
            may_not_decide && matches!(body[code.position(site).block].terminator, Terminator::Branch { .. })
        }
        Some(InstrKind::Assign { place, .. }) => match place.as_var() {
            _ if place.root() == Some(reduction.var) || code.place(site) == Some(place) => false,
            Some(var) if !program[var].is_static() => {
                let uses = flow::uses(program, body, var, is_assigned_once);
                is_assigned_once(var) && (uses.is_printed || (uses.is_stored && may_not_decide))
            }
            _ => true,
        },
        Some(InstrKind::Call { callee: Callee::Function(id), .. }) => program[*id].name.ends_with("printf"),
        Some(_) => false,
    }
}
