//! The accesses to each cell that a later one may race with, and how two of them stand to each other.

use presv_ir::{ConstructKind, Pointer};
use smallvec::SmallVec;

use super::teams::{Levels, Stance, Teams, Time, Together};
use crate::{Access, Code, Shadow, Site, Stop};

/// Stands for a [`Record::statement`] that is not known.
const ANY_STATEMENT: u32 = u32::MAX;

pub struct AccessHistory<'a> {
    pub teams: Teams<'a>,
    /// Oldest first.
    shadow: Shadow<SmallVec<[Record; 2]>>,
    /// By object.
    births: Vec<Birth>,
}

#[derive(Clone, Copy, Default)]
struct Birth {
    time: Time,
    in_units: Levels,
}

/// One access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record {
    pub time: Time,
    pub site: Site,
    pub write: bool,
    /// The locks that were held, a bit for each.
    pub locks: u16,
    in_units: Levels,
    /// Where it comes in the body of a vector loop.
    statement: u32,
}

/// Two accesses to the cell `at`, of which one or both write.
#[derive(Clone, Copy, Debug)]
pub struct Conflict {
    pub at: Pointer,
    pub earlier: Record,
    pub current: Record,
    /// Does the current one read the value that the earlier one wrote?
    pub is_flow: bool,
}

/// What a conflict is to a level that may run its accesses together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    /// Each thread or lane has a copy of the object.
    Private,
    /// A lock keeps them apart.
    Excluded,
    Race,
}

impl<'a> AccessHistory<'a> {
    /// It stops a run that touches more than `most_cells`, or has half as many units between two barriers.
    pub fn new(stance: Stance, most_cells: usize) -> AccessHistory<'a> {
        AccessHistory {
            teams: Teams::new(stance, most_cells / 2),
            shadow: Shadow::new(most_cells),
            births: Vec::new(),
        }
    }

    /// An object starts a life, as a copy that belongs to whoever runs the current code.
    pub fn renew(&mut self, object: u32) {
        self.renew_at(object, self.teams.now);
        self.births[object as usize].in_units = self.teams.in_units();
    }

    /// An object starts a life, and is shared as if it had been there at `time`.
    pub fn renew_at(&mut self, object: u32, time: Time) {
        self.shadow.forget(object);
        if self.births.len() <= object as usize {
            self.births.resize(object as usize + 1, Birth::default());
        }
        self.births[object as usize] = Birth { time, in_units: 0 };
    }

    pub fn born(&self, object: u32) -> Time {
        self.births.get(object as usize).map_or(0, |birth| birth.time)
    }

    /// Do the threads or lanes of a level have one copy of the object? What a unit makes is one thread's,
    /// but others may come by it.
    pub fn is_shared(&self, object: u32, depth: usize) -> bool {
        let Birth { time, in_units } = self.births.get(object as usize).copied().unwrap_or_default();
        time < self.teams.levels[depth].start
            || (self.teams.stance == Stance::Prove && in_units >> depth & 1 != 0)
    }

    /// Takes in an access, and gives the earlier ones that it conflicts with: for each cell the writes
    /// from the latest back, and then the reads. `statement` stands for it in the body of a vector loop.
    pub fn record(
        &mut self,
        access: Access,
        locks: u16,
        statement: Option<Site>,
    ) -> Result<SmallVec<[Conflict; 2]>, Stop> {
        let (teams, Access { at, size, write, site }) = (&self.teams, access);
        let statement = statement.map_or(ANY_STATEMENT, |site| site.op);
        let current = Record { time: teams.now, site, write, locks, in_units: teams.in_units(), statement };
        let mut conflicts = SmallVec::<[Conflict; 2]>::new();
        self.shadow.update(at, size, |at, records| {
            let writes = records.iter().rev().filter(|earlier| earlier.write);
            let reads = records.iter().filter(|earlier| write && !earlier.write);
            for (position, &earlier) in writes.chain(reads).enumerate() {
                let is_flow = position == 0 && !write;
                // The cells of a long access mostly have one past.
                if !conflicts
                    .iter()
                    .rev()
                    .take(4)
                    .any(|known| (known.earlier, known.is_flow) == (earlier, is_flow))
                {
                    conflicts.push(Conflict { at, earlier, current, is_flow });
                }
            }
            keep(records, current, teams);
        })?;
        Ok(conflicts)
    }

    /// The levels that may run the two accesses together, innermost first.
    pub fn relations<'h>(
        &'h self,
        conflict: &'h Conflict,
        code: &'h Code,
    ) -> impl Iterator<Item = (Relation, Together<'h, 'a>)> {
        let Conflict { at, earlier, current, .. } = conflict;
        self.teams.together(earlier.time).filter_map(move |together| {
            let relation = match together.level.construct.kind {
                // The compiler renames scalars by itself.
                ConstructKind::Ivdep if self.is_scalar(earlier, code) || self.is_scalar(current, code) => {
                    return None;
                }
                _ if !self.is_shared(at.object, together.depth) => Relation::Private,
                _ if earlier.locks & current.locks != 0 => Relation::Excluded,
                ConstructKind::Simd { .. } if self.runs_forward(earlier, current) => return None,
                _ => Relation::Race,
            };
            Some((relation, together))
        })
    }

    /// The teams whose threads all make the current access to one copy of an object, outermost first.
    /// A write then conflicts with itself.
    pub fn replicated(&self, object: u32) -> impl Iterator<Item = Together<'_, 'a>> {
        self.teams.replicating().filter(move |together| self.is_shared(object, together.depth))
    }

    /// The parts of an object that have been accessed, in order, each with its size.
    pub fn used(&mut self, object: u32) -> Vec<(Pointer, u64)> {
        let cells = self.shadow.cells(object).filter(|(_, _, records)| !records.is_empty());
        let mut used: Vec<_> = cells.map(|(offset, size, _)| (Pointer { object, offset }, size)).collect();
        used.sort_unstable();
        used
    }

    /// About what it takes of our own memory.
    pub fn bytes(&self) -> usize {
        2 * self.shadow.bytes() + self.teams.bytes()
    }

    fn is_scalar(&self, record: &Record, code: &Code) -> bool {
        code.place(record.site).map_or(self.teams.stance == Stance::Refute, |place| place.as_var().is_some())
    }

    /// Lanes keep a dependence whose source comes first in the body. A statement reads before it writes.
    fn runs_forward(&self, earlier: &Record, later: &Record) -> bool {
        let is_known = earlier.statement != ANY_STATEMENT && later.statement != ANY_STATEMENT;
        let comes_first = (earlier.statement, earlier.write) < (later.statement, later.write);
        match self.teams.stance {
            Stance::Prove => is_known && comes_first,
            Stance::Refute => !is_known || comes_first || earlier.site.function != later.site.function,
        }
    }
}

impl Record {
    /// Was it made in a unit of the level that then had this position?
    pub fn is_in_unit(&self, depth: usize) -> bool {
        self.in_units >> depth & 1 != 0
    }

    /// Would a third access stand to both in the same way, were it to run together with both?
    fn is_like(&self, other: &Record, stance: Stance) -> bool {
        (self.write, self.locks, self.in_units) == (other.write, other.locks, other.in_units)
            && (stance == Stance::Refute || self.statement == other.statement)
    }
}

/// Adds an access to those of a cell. It takes the place of a like one that is ordered before it. Of the
/// like ones that run together with it at the same levels, the latest stands for all: whatever shares a
/// thread with that one is apart from the new one.
#[inline]
fn keep(records: &mut SmallVec<[Record; 2]>, new: Record, teams: &Teams) {
    let mut seen = SmallVec::<[Levels; 4]>::new();
    for position in (0..records.len()).rev() {
        if records[position].is_like(&new, teams.stance) {
            let levels = teams.together(records[position].time).fold(0, |all, at| all | 1 << at.depth);
            if levels == 0 || seen.contains(&levels) {
                records.remove(position);
            } else {
                seen.push(levels);
            }
        }
    }
    records.push(new);
}
