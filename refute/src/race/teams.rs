//! Who could be running what: the open constructs, and the units that each has run since its last barrier.
//!
//! A clock ticks at every marker, so the time of an access tells which unit made it.

use presv_exec::Stop;
use presv_ir::{Construct, ConstructKind, Dealing};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub(super) type Time = u32;

const MOST_UNITS: usize = 1 << 21;

/// The teams and vector loops that are open, outermost first.
#[derive(Default)]
pub(super) struct Teams<'a> {
    pub(super) now: Time,
    pub(super) levels: Vec<Level<'a>>,
    /// The open constructs that have units.
    passes: Vec<Pass>,
    /// How many nested teams may have more than one thread, if the program has said so.
    pub(super) most_active: Option<usize>,
    /// The iterations of each pass that a team of a stated size splits into blocks, by its start. They
    /// are known only afterwards, so they serve a second run.
    pub(super) trip_counts: FxHashMap<Time, u64>,
}

/// A team of threads, or the lanes of a `simd` or `ivdep` loop.
pub(super) struct Level<'a> {
    pub(super) construct: &'a Construct,
    /// Each thread has its own copy of an object born since then.
    pub(super) start: Time,
    /// Accesses before then are ordered with all that is to come: by a barrier, or by the entry.
    since: Time,
    /// The number of threads, if the program states it.
    size: Option<u64>,
    units: Vec<Unit<'a>>,
    /// Accesses before then may be ordered with the current unit's, by a lock or by `ordered`.
    acquired: Time,
    /// The threads may have gone different ways in the code that they all run.
    pub(super) has_diverged: bool,
}

#[derive(Clone)]
pub(super) struct Unit<'a> {
    pub(super) construct: &'a Construct,
    /// When its construct was entered.
    pub(super) pass: Time,
    pub(super) index: u64,
    runner: Runner,
    pub(super) counters: SmallVec<[i64; 2]>,
    since: Time,
    until: Time,
}

/// Which thread runs a unit.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Runner {
    Thread(u64),
    /// The schedule fixes it, but this run cannot tell.
    Fixed,
    Open,
}

struct Pass {
    level: Option<usize>,
    start: Time,
    units: u64,
}

/// Two pieces of work that one level may run together. `None` is code that all its threads run.
pub(super) struct Together<'t, 'a> {
    pub(super) level: &'t Level<'a>,
    pub(super) earlier: Option<&'t Unit<'a>>,
    pub(super) current: Option<&'t Unit<'a>>,
}

impl<'a> Teams<'a> {
    pub(super) fn tick(&mut self) -> Result<(), Stop> {
        self.now = self.now.checked_add(1).filter(|&now| now < Time::MAX).ok_or(Stop::OutOfFuel)?;
        Ok(())
    }

    /// `size` is the number of threads that the program asks for, if the construct starts a team.
    pub(super) fn enter(&mut self, construct: &'a Construct, size: Option<u64>) {
        let (now, team) = (self.now, self.team());
        let level = |start, size| Level {
            construct,
            start,
            since: now,
            size,
            units: Vec::new(),
            acquired: 0,
            has_diverged: false,
        };
        match construct.kind {
            ConstructKind::Parallel { .. } => {
                // A team whose size is open may have one thread, and so leave room for this one.
                let active = self.levels.iter().filter(|outer| outer.size > Some(1)).count();
                self.levels.push(level(
                    now,
                    if self.most_active.is_some_and(|most| active >= most) { Some(1) } else { size },
                ))
            }
            ConstructKind::Simd { .. } | ConstructKind::Ivdep => {
                // In `for simd`, the copies that belong to the `for` are each lane's too.
                let combined = self.passes.last().filter(|pass| pass.units == 0).and(team);
                self.passes.push(Pass { level: Some(self.levels.len()), start: now, units: 0 });
                self.levels.push(level(combined.map_or(now, |team| self.levels[team].start), None));
            }
            ConstructKind::Critical { .. } | ConstructKind::Atomic | ConstructKind::Ordered => {}
            _ => self.passes.push(Pass { level: team, start: now, units: 0 }),
        }
    }

    pub(super) fn leave(&mut self, construct: &Construct) {
        match construct.kind {
            ConstructKind::Parallel { .. } => _ = self.levels.pop(),
            ConstructKind::Simd { .. } | ConstructKind::Ivdep => _ = (self.levels.pop(), self.passes.pop()),
            ConstructKind::For { nowait, .. }
            | ConstructKind::Sections { nowait }
            | ConstructKind::Single { nowait } => {
                if let Some(Pass { level: Some(team), start, units }) = self.passes.pop()
                    && self.levels[team].size > Some(1)
                    && construct.dealing() == Some(Dealing::Blocks)
                {
                    self.trip_counts.insert(start, units);
                }
                if !nowait {
                    self.barrier();
                }
            }
            ConstructKind::Master => _ = self.passes.pop(),
            ConstructKind::Critical { .. } | ConstructKind::Atomic | ConstructKind::Ordered => {}
        }
    }

    pub(super) fn begin(
        &mut self,
        construct: &'a Construct,
        counters: SmallVec<[i64; 2]>,
    ) -> Result<(), Stop> {
        let Some(position) = self.pass_of(construct) else { return Ok(()) };
        let pass = &mut self.passes[position];
        pass.units += 1;
        let Some(level) = pass.level.and_then(|level| self.levels.get_mut(level)) else { return Ok(()) };
        let index = pass.units - 1;
        let runner = match level.size.map(|size| (size, construct.dealing())) {
            _ if construct.kind == ConstructKind::Master => Runner::Thread(0),
            Some((size, Some(Dealing::RoundRobin(chunk)))) => Runner::Thread(index / chunk % size),
            Some((size, Some(Dealing::Blocks))) => self
                .trip_counts
                .get(&pass.start)
                .map_or(Runner::Fixed, |&count| Runner::Thread(block_of(index, count, size))),
            _ => Runner::Open,
        };
        level.units.push(Unit {
            construct,
            pass: pass.start,
            index,
            runner,
            counters,
            since: self.now,
            until: Time::MAX,
        });
        if level.units.len() > MOST_UNITS { Err(Stop::OutOfMemory) } else { Ok(()) }
    }

    pub(super) fn end(&mut self, construct: &Construct) {
        let level = self.pass_of(construct).and_then(|pass| self.levels.get_mut(self.passes[pass].level?));
        if let Some(level) = level {
            level.units.last_mut().into_iter().for_each(|unit| unit.until = self.now);
            // What only a unit has waited for orders nothing in the next one.
            if !level.has_diverged {
                level.acquired = 0;
            }
        }
    }

    pub(super) fn barrier(&mut self) {
        if let Some(level) = self.team().map(|team| &mut self.levels[team]) {
            level.units.clear();
            level.since = self.now;
        }
    }

    /// The current work may come after all that happened up to `time`.
    pub(super) fn acquire(&mut self, time: Time) {
        self.levels.iter_mut().for_each(|level| level.acquired = level.acquired.max(time + 1));
    }

    /// The threads that run the current code may each get another value here.
    pub(super) fn diverge(&mut self) {
        self.levels
            .iter_mut()
            .filter(|level| level.current().is_none())
            .for_each(|level| level.has_diverged = true);
    }

    /// The level, if any, at which what ran at `time` may run together with the current work.
    pub(super) fn together(&self, time: Time) -> Option<Together<'_, 'a>> {
        let level = self.levels.iter().rfind(|level| time >= level.since)?;
        level.together(time).or_else(|| self.together_as_threads(time))
    }

    /// In `for simd`, iterations that a vector keeps in order may still go to two threads.
    pub(super) fn together_as_threads(&self, time: Time) -> Option<Together<'_, 'a>> {
        let vector = self
            .levels
            .iter()
            .rposition(|level| time >= level.since)
            .filter(|&at| !self.levels[at].is_team())?;
        self.levels[..vector].last().filter(|team| team.current().is_some())?.together(time)
    }

    /// A cheap test of the same, which may err either way.
    pub(super) fn is_recent(&self, time: Time) -> bool {
        self.levels.iter().rfind(|level| time >= level.since).is_some_and(|level| {
            match level.construct.kind {
                ConstructKind::Simd { safelen: Some(_) } => self.together(time).is_some(),
                _ => level.current().is_none_or(|unit| time < unit.since),
            }
        })
    }

    /// A team whose threads all run the current code, on one copy of an object that was `born` then.
    pub(super) fn all_run(&self, born: Time) -> Option<Together<'_, 'a>> {
        let shares = |level: &&Level| {
            level.size != Some(1) && level.is_team() && born < level.start && !level.has_diverged
        };
        let level = self.levels.iter().filter(shares).find(|level| level.current().is_none())?;
        Some(Together { level, earlier: None, current: None })
    }

    /// The innermost team.
    pub(super) fn team(&self) -> Option<usize> {
        self.levels.iter().rposition(Level::is_team)
    }

    /// Only in `for simd` does a unit begin inside another construct's pass.
    fn pass_of(&self, construct: &Construct) -> Option<usize> {
        let is_vector = matches!(construct.kind, ConstructKind::Simd { .. } | ConstructKind::Ivdep);
        self.passes
            .iter()
            .rposition(|pass| is_vector == pass.level.is_some_and(|level| !self.levels[level].is_team()))
    }
}

impl<'a> Level<'a> {
    pub(super) fn is_team(&self) -> bool {
        matches!(self.construct.kind, ConstructKind::Parallel { .. })
    }

    fn together(&self, time: Time) -> Option<Together<'_, 'a>> {
        let current = self.current();
        if self.size == Some(1) || time < self.acquired || current.is_some_and(|unit| time >= unit.since) {
            return None;
        }
        let earlier = self.unit_at(time);
        let is_possible = match earlier.zip(current) {
            Some((earlier, current)) => may_be_apart(earlier, current),
            None => self.is_team() && !self.has_diverged,
        };
        is_possible.then_some(Together { level: self, earlier, current })
    }

    pub(super) fn current(&self) -> Option<&Unit<'a>> {
        self.units.last().filter(|unit| unit.until == Time::MAX)
    }

    /// When the current unit began, or else the current stretch of code that all threads run.
    pub(super) fn current_since(&self) -> Time {
        self.units
            .last()
            .map_or(self.since, |unit| if unit.until == Time::MAX { unit.since } else { unit.until })
    }

    fn unit_at(&self, time: Time) -> Option<&Unit<'a>> {
        self.units[..self.units.partition_point(|unit| unit.since <= time)]
            .last()
            .filter(|unit| time < unit.until)
    }
}

/// May two different units go to different threads, or to lanes of one vector?
fn may_be_apart(earlier: &Unit, current: &Unit) -> bool {
    use Dealing::*;
    if let ConstructKind::Simd { safelen } = earlier.construct.kind {
        return safelen.is_none_or(|length| current.index - earlier.index < length);
    }
    match (earlier.runner, current.runner) {
        (Runner::Thread(first), Runner::Thread(second)) => return first != second,
        (Runner::Fixed, Runner::Fixed | Runner::Thread(_)) | (Runner::Thread(_), Runner::Fixed) => {
            return false;
        }
        _ => {}
    }
    let chunk = match (earlier.construct.dealing(), current.construct.dealing()) {
        (first, second) if first != second => return true,
        (Some(Unknown), _) => return false,
        // Two loops with one static schedule give the same iterations to the same threads.
        (Some(Blocks), _) => 1,
        (Some(RoundRobin(chunk)), _) => chunk,
        (Some(Chunks(chunk) | AtLeast(chunk)), _) if earlier.pass == current.pass => chunk,
        _ => return true,
    };
    earlier.index / chunk != current.index / chunk
}

/// The thread that gets an iteration when the first threads take the longer blocks, as under GCC and Clang.
fn block_of(index: u64, count: u64, threads: u64) -> u64 {
    let (short, longer) = (count / threads, count % threads);
    match index.checked_sub(longer * (short + 1)) {
        Some(rest) => longer + rest / short.max(1),
        None => index / (short + 1),
    }
}
