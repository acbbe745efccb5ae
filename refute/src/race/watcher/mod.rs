//! The host that follows the markers of a run, and stops it at the first race.

mod accesses;
mod calls;

use indexmap::IndexSet;
use presv_exec::race::{AccessHistory, Stance, Time, Together, Unit};
use presv_exec::{Access, Call, Code, Host, Memory, Reply, Site, Stop, Thread, evaluate, library};
use presv_ir::library::LibraryFunction;
use presv_ir::{
    Construct, ConstructId, ConstructKind, FunctionId, Marker, Pointer, Reduction, Scalar, Value, VarId,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Scope, flow};
use crate::world::World;

/// Atomic steps and the updates of a reduction exclude each other.
const ATOMIC: u16 = 1;
/// The object that stands for the world outside, which every call to it writes.
const OUTSIDE: u32 = 0;
const MOST_CELLS: usize = 1 << 22;

pub(super) struct Watcher<'a> {
    pub(super) world: World<'a>,
    pub(super) found: Option<Found<'a>>,
    scope: Scope,
    history: AccessHistory<'a>,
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

pub(super) struct Found<'a> {
    pub(super) kind: Kind,
    pub(super) at: Pointer,
    /// Each with whether it writes.
    pub(super) accesses: [(Site, bool); 2],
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
        let mut history = AccessHistory::new(Stance::Refute, MOST_CELLS);
        history.teams.trip_counts = hindsight.trip_counts;
        Watcher {
            blocks_seen: world.blocks.len(),
            world,
            found: None,
            scope,
            history,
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
        Hindsight { trip_counts: self.history.teams.trip_counts, misused: self.misused }
    }

    fn is_watching(&self) -> bool {
        !self.history.teams.levels.is_empty() && self.quiet == Quiet::No
    }

    /// An input's storage may get the id of an object that has died.
    fn renew_blocks(&mut self) {
        self.world.blocks[self.blocks_seen..]
            .iter()
            .for_each(|block| self.history.renew_at(block.start.object, 0));
        self.blocks_seen = self.world.blocks.len();
    }

    fn enter(
        &mut self,
        id: ConstructId,
        construct: &'a Construct,
        thread: &Thread,
        memory: &Memory,
    ) -> Result<(), Stop> {
        let code = self.world.code;
        let object = |var| thread.address(code, var).map(|at| at.object);
        if self.history.teams.levels.is_empty() && self.quiet == Quiet::UntilTheTeamsEnd {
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
        self.history.teams.enter(construct, size)?;
        self.reduced.extend(construct.reductions.iter().map(|&clause| Reduced {
            object: object(clause.var).unwrap_or(u32::MAX),
            clause,
            function: thread.site().function,
            construct: id,
        }));
        self.last_private
            .extend(construct.last_private.iter().map(|&(_, original)| object(original).unwrap_or(u32::MAX)));
        for object in flow::copies(construct).iter().filter_map(|&var| object(var)) {
            self.history.renew(object);
        }
        match &construct.kind {
            ConstructKind::Atomic => self.lock(Lock::Atomic),
            ConstructKind::Critical { name } => self.lock(Lock::Critical(name)),
            ConstructKind::Ordered => {
                self.lock(Lock::Ordered);
                self.history.teams.acquire(self.last_ordered);
            }
            _ => {}
        }
        Ok(())
    }

    fn leave(&mut self, construct: &'a Construct) {
        self.reduced.truncate(self.reduced.len().saturating_sub(construct.reductions.len()));
        self.last_private.truncate(self.last_private.len().saturating_sub(construct.last_private.len()));
        match &construct.kind {
            ConstructKind::Atomic => self.unlock(Lock::Atomic),
            ConstructKind::Critical { name } => self.unlock(Lock::Critical(name)),
            ConstructKind::Ordered => {
                self.unlock(Lock::Ordered);
                self.last_ordered = self.history.teams.now - 1;
            }
            _ => self.history.teams.leave(construct),
        }
    }
}

impl Host for Watcher<'_> {
    const WATCHES: bool = true;

    #[inline]
    fn access(&mut self, access: Access, _: &mut Memory) -> Result<(), Stop> {
        // An access through a pointer that leads nowhere is about to trap.
        let is_possible = access.at.offset >= 0 && (2..1 << 22).contains(&access.at.object);
        if is_possible && self.is_watching() { self.observe(access) } else { Ok(()) }
    }

    fn marker(&mut self, marker: Marker, thread: &Thread, _: &Code, memory: &Memory) -> Result<(), Stop> {
        self.history.teams.tick()?;
        let code = self.world.code;
        let body = code.program()[thread.site().function].body.as_ref();
        let Some(construct) = body.zip(marker.construct()).map(|(body, id)| &body[id]) else {
            self.history.teams.barrier();
            return Ok(());
        };
        match marker {
            Marker::Enter(id) => self.enter(id, construct, thread, memory)?,
            Marker::Leave(_) => {
                self.leave(construct);
                if self.history.teams.levels.is_empty() {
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
                self.history.teams.begin(construct, counters.collect())?;
            }
            Marker::End(..) | Marker::Barrier => self.history.teams.end(construct),
        }
        Ok(())
    }

    fn created(&mut self, object: u32) {
        self.history.renew(object);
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
            self.found.iter_mut().for_each(|found| found.kind = Kind::Calls);
            seen?;
        }
        let reply = self.world.call_out(call, memory)?;
        self.renew_blocks();
        Ok(reply)
    }
}

impl<'a> Found<'a> {
    fn new(kind: Kind, at: Pointer, accesses: [(Site, bool); 2], together: &Together<'_, 'a>) -> Found<'a> {
        Found {
            kind,
            at,
            accesses,
            units: [together.earlier.cloned(), together.current.cloned()],
            level: together.level.construct,
        }
    }
}
