//! Who could be running what: the open constructs, and the units that each has run since its last barrier.
//!
//! A clock ticks at every marker, so the time of an access tells which unit made it.

use presv_ir::{Construct, ConstructKind, Dealing};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::Stop;

pub type Time = u32;

const MOST_LEVELS: usize = Levels::BITS as usize;

/// Positions in [`Teams::levels`], a bit for each.
pub(super) type Levels = u32;

/// Which way a doubt is settled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stance {
    /// Two accesses run together only if some schedule has them do so.
    Refute,
    /// They do unless no schedule has.
    Prove,
}

/// The teams and vector loops that are open, outermost first.
pub struct Teams<'a> {
    pub(super) stance: Stance,
    most_units: usize,
    pub now: Time,
    pub levels: Vec<Level<'a>>,
    /// The open constructs that have units.
    passes: Vec<Pass>,
    /// How many nested teams may have more than one thread, if the program has said so.
    pub most_active: Option<usize>,
    /// The iterations of each pass that a team of a stated size splits into blocks, by its start. They
    /// are known only afterwards, so they serve a second run.
    pub trip_counts: FxHashMap<Time, u64>,
}

/// A team of threads, or the lanes of a `simd` or `ivdep` loop.
pub struct Level<'a> {
    pub construct: &'a Construct,
    is_team: bool,
    /// Each thread has its own copy of an object born since then.
    pub start: Time,
    /// Accesses before then are ordered with all that is to come: by a barrier, or by the entry.
    since: Time,
    /// The number of threads, if the program states it.
    size: Option<u64>,
    units: Vec<Unit<'a>>,
    /// Accesses before then may be ordered with the current unit's, by a lock or by `ordered`.
    acquired: Time,
    /// The threads may have gone different ways in the code that they all run.
    pub has_diverged: bool,
}

#[derive(Clone)]
pub struct Unit<'a> {
    pub construct: &'a Construct,
    /// When its construct was entered.
    pub pass: Time,
    pub index: u64,
    runner: Runner,
    dealing: Option<Dealing>,
    pub counters: SmallVec<[i64; 2]>,
    pub since: Time,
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
    dealing: Option<Dealing>,
}

/// Two pieces of work that one level may run together. `None` is code that all its threads run.
pub struct Together<'t, 'a> {
    pub level: &'t Level<'a>,
    /// Its position in [`Teams::levels`].
    pub depth: usize,
    pub earlier: Option<&'t Unit<'a>>,
    pub current: Option<&'t Unit<'a>>,
}

impl<'a> Teams<'a> {
    pub(super) fn new(stance: Stance, most_units: usize) -> Teams<'a> {
        let (levels, passes, trip_counts) = Default::default();
        Teams { stance, most_units, now: 0, levels, passes, most_active: None, trip_counts }
    }

    /// Comes before each marker is taken in.
    pub fn tick(&mut self) -> Result<(), Stop> {
        self.now = self.now.checked_add(1).filter(|&now| now < Time::MAX).ok_or(Stop::OutOfFuel)?;
        Ok(())
    }

    /// `size` is the number of threads that the program asks for, if the construct starts a team.
    pub fn enter(&mut self, construct: &'a Construct, size: Option<u64>) -> Result<(), Stop> {
        let (now, team) = (self.now, self.team());
        let pass = |level| Pass { level, start: now, units: 0, dealing: construct.dealing() };
        match construct.kind {
            ConstructKind::Parallel { .. } => {
                // A team whose size is open may have one thread, and so leave room for this one.
                let active = self.levels.iter().filter(|outer| outer.size > Some(1)).count();
                let size = if self.most_active.is_some_and(|most| active >= most) { Some(1) } else { size };
                self.open(construct, true, now, size);
            }
            ConstructKind::Simd { .. } | ConstructKind::Ivdep => {
                // In `for simd`, the copies that belong to the `for` may be each lane's too.
                let is_combined = self.passes.last().is_some_and(|pass| pass.units == 0);
                let owner = team.filter(|_| is_combined && self.stance == Stance::Refute);
                self.passes.push(pass(Some(self.levels.len())));
                self.open(construct, false, owner.map_or(now, |team| self.levels[team].start), None);
            }
            ConstructKind::Critical { .. } | ConstructKind::Atomic | ConstructKind::Ordered => {}
            _ => self.passes.push(pass(team)),
        }
        if self.levels.len() > MOST_LEVELS { Err(Stop::OutOfMemory) } else { Ok(()) }
    }

    /// Enters a loop that is watched by itself. One that a team shares out gets a team of any size.
    pub fn enter_loop(&mut self, construct: &'a Construct) -> Result<(), Stop> {
        if matches!(construct.kind, ConstructKind::For { .. }) {
            self.open(construct, true, self.now, None);
        }
        self.enter(construct, None)
    }

    pub fn leave(&mut self, construct: &Construct) {
        match construct.kind {
            ConstructKind::Parallel { .. } => _ = self.levels.pop(),
            ConstructKind::Simd { .. } | ConstructKind::Ivdep => _ = (self.levels.pop(), self.passes.pop()),
            ConstructKind::For { nowait, .. }
            | ConstructKind::Sections { nowait }
            | ConstructKind::Single { nowait } => {
                if let Some(Pass { level: Some(team), start, units, dealing }) = self.passes.pop()
                    && self.levels[team].size > Some(1)
                    && dealing == Some(Dealing::Blocks)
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

    pub fn begin(&mut self, construct: &'a Construct, counters: SmallVec<[i64; 2]>) -> Result<(), Stop> {
        let Some(position) = self.pass_of(construct) else { return Ok(()) };
        let pass = &mut self.passes[position];
        pass.units += 1;
        let Some(level) = pass.level.and_then(|level| self.levels.get_mut(level)) else { return Ok(()) };
        let index = pass.units - 1;
        let runner = match level.size.map(|size| (size, pass.dealing)) {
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
            dealing: pass.dealing,
            counters,
            since: self.now,
            until: Time::MAX,
        });
        if level.units.len() > self.most_units { Err(Stop::OutOfMemory) } else { Ok(()) }
    }

    pub fn end(&mut self, construct: &Construct) {
        let level = self.pass_of(construct).and_then(|pass| self.levels.get_mut(self.passes[pass].level?));
        if let Some(level) = level {
            level.units.last_mut().into_iter().for_each(|unit| unit.until = self.now);
            // What only a unit has waited for orders nothing in the next one.
            if !level.has_diverged {
                level.acquired = 0;
            }
        }
    }

    pub fn barrier(&mut self) {
        if let Some(level) = self.team().map(|team| &mut self.levels[team]) {
            level.units.clear();
            level.since = self.now;
        }
    }

    /// The current work may come after all that happened up to `time`.
    pub fn acquire(&mut self, time: Time) {
        self.levels.iter_mut().for_each(|level| level.acquired = level.acquired.max(time + 1));
    }

    /// The threads that run the current code may each get another value here.
    pub fn diverge(&mut self) {
        self.levels
            .iter_mut()
            .filter(|level| level.current().is_none())
            .for_each(|level| level.has_diverged = true);
    }

    /// The levels at which what ran at `time` may run together with the current work, innermost first.
    pub fn together(&self, time: Time) -> impl Iterator<Item = Together<'_, 'a>> {
        let levels = self.levels.iter().enumerate().rev();
        levels.filter_map(move |(depth, level)| level.together(time, depth, self.stance))
    }

    /// The teams whose threads all run the current code, outermost first.
    pub(super) fn replicating(&self) -> impl Iterator<Item = Together<'_, 'a>> {
        let replicates = |level: &Level| {
            level.size != Some(1) && level.is_team && !level.has_diverged && level.current().is_none()
        };
        let levels = self.levels.iter().enumerate().filter(move |(_, level)| replicates(level));
        levels.map(|(depth, level)| Together { level, depth, earlier: None, current: None })
    }

    /// The levels that are in a unit.
    pub(super) fn in_units(&self) -> Levels {
        self.levels
            .iter()
            .rev()
            .fold(0, |levels, level| levels << 1 | Levels::from(level.current().is_some()))
    }

    pub(super) fn bytes(&self) -> usize {
        self.levels.iter().map(|level| size_of_val(&level.units[..])).sum()
    }

    /// The innermost team.
    pub fn team(&self) -> Option<usize> {
        self.levels.iter().rposition(Level::is_team)
    }

    fn open(&mut self, construct: &'a Construct, is_team: bool, start: Time, size: Option<u64>) {
        let (since, units) = (self.now, Vec::new());
        self.levels.push(Level {
            construct,
            is_team,
            start,
            since,
            size,
            units,
            acquired: 0,
            has_diverged: false,
        });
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
    pub fn is_team(&self) -> bool {
        self.is_team
    }

    fn together(&self, time: Time, depth: usize, stance: Stance) -> Option<Together<'_, 'a>> {
        let current = self.current();
        if self.size == Some(1)
            || time < self.since.max(self.acquired)
            || current.is_some_and(|unit| time >= unit.since)
        {
            return None;
        }
        let earlier = self.unit_at(time);
        let is_possible = match earlier.zip(current) {
            Some((earlier, current)) => may_be_apart(earlier, current, stance),
            None => self.is_team() && !self.has_diverged,
        };
        is_possible.then_some(Together { level: self, depth, earlier, current })
    }

    pub fn current(&self) -> Option<&Unit<'a>> {
        self.units.last().filter(|unit| unit.until == Time::MAX)
    }

    /// When the current unit began, or else the current stretch of code that all threads run.
    pub fn current_since(&self) -> Time {
        self.units
            .last()
            .map_or(self.since, |unit| if unit.until == Time::MAX { unit.since } else { unit.until })
    }

    fn unit_at(&self, time: Time) -> Option<&Unit<'a>> {
        // It is mostly one of the latest.
        let latest = &self.units[self.units.len().saturating_sub(4)..];
        let units = if latest.first()?.since <= time { latest } else { &self.units };
        units[..units.partition_point(|unit| unit.since <= time)].last().filter(|unit| time < unit.until)
    }
}

/// May two different units go to different threads, or to lanes of one vector?
fn may_be_apart(earlier: &Unit, current: &Unit, stance: Stance) -> bool {
    use Dealing::*;
    if let ConstructKind::Simd { safelen } = earlier.construct.kind {
        return safelen.is_none_or(|length| current.index - earlier.index < length);
    }
    match (earlier.runner, current.runner) {
        (Runner::Thread(first), Runner::Thread(second)) => return first != second,
        (Runner::Fixed, Runner::Fixed | Runner::Thread(_)) | (Runner::Thread(_), Runner::Fixed) => {
            return stance == Stance::Prove;
        }
        _ => {}
    }
    let in_one_pass = earlier.pass == current.pass;
    // Two loops with one static schedule and one trip count give the same iterations to the same threads.
    let is_repeated = earlier.dealing == current.dealing && stance == Stance::Refute;
    let chunk = match current.dealing.filter(|_| in_one_pass || is_repeated) {
        Some(Unknown) => return stance == Stance::Prove,
        Some(Blocks) => 1,
        Some(RoundRobin(chunk)) => chunk,
        Some(Chunks(chunk)) if in_one_pass => chunk,
        // The loop can be cut anywhere after the first piece.
        Some(AtLeast(chunk)) if in_one_pass => return current.index >= chunk,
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
