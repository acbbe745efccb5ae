//! Who touched each cell of a run since the last barrier, for each team and vector loop that is open.
//!
//! Every method gives `None` when it cannot rule out a race.

use presv_exec::Access;
use presv_ir::{ConstructKind, Pointer};
use rustc_hash::FxHashMap;

/// Four bytes of an object.
pub(super) type Granule = i64;

/// A moment of the run. The moment at which a unit or a construct starts is its name.
type Moment = u64;

/// Stands for more than one thread.
const SEVERAL: Moment = Moment::MAX;

#[derive(Default)]
pub(super) struct Shadow {
    now: Moment,
    /// When each object was created. Static ones are missing.
    births: FxHashMap<u32, Moment>,
    levels: Vec<Level>,
}

struct Level {
    start: Moment,
    is_team: bool,
    /// The unit that is running, or [`SEVERAL`] in code that every thread runs.
    unit: Moment,
    /// The objects that a unit made, which only one thread has but any may come by.
    made_in_units: FxHashMap<u32, Moment>,
    /// By object, its birth, and granule: who wrote it, and who read it; 0 for nobody.
    shared: FxHashMap<(u32, Moment, Granule), (Moment, Moment)>,
    /// The unit that wrote each private cell last.
    private: FxHashMap<(u32, Granule), (Moment, Moment)>,
}

pub(super) fn granules(at: Pointer, size: u64) -> impl Iterator<Item = Granule> {
    at.offset.div_euclid(4)..at.offset.saturating_add(size as i64 + 3).div_euclid(4)
}

impl Shadow {
    pub const MOST_CELLS: usize = 1 << 23;

    pub fn is_parallel(&self) -> bool {
        !self.levels.is_empty()
    }

    pub fn create(&mut self, object: u32) {
        self.now += 1;
        self.births.insert(object, self.now);
        for level in self.levels.iter_mut().filter(|level| level.unit != SEVERAL) {
            level.made_in_units.insert(object, self.now);
        }
    }

    /// Gives the construct a name.
    pub fn enter(&mut self, kind: &ConstructKind) -> Option<Moment> {
        self.now += 1;
        let is_team = matches!(kind, ConstructKind::Parallel { .. });
        if is_team || matches!(kind, ConstructKind::Simd { .. }) {
            let (made_in_units, shared, private) = Default::default();
            self.levels.push(Level {
                start: self.now,
                is_team,
                unit: SEVERAL,
                made_in_units,
                shared,
                private,
            });
        } else if self.levels.last().is_some_and(|level| level.unit != SEVERAL || !level.is_team) {
            return None;
        }
        Some(self.now)
    }

    pub fn leave(&mut self, kind: &ConstructKind) -> Option<()> {
        match *kind {
            ConstructKind::Parallel { .. } | ConstructKind::Simd { .. } => self.levels.pop().map(drop),
            ConstructKind::For { nowait: false, .. }
            | ConstructKind::Sections { nowait: false }
            | ConstructKind::Single { nowait: false } => self.barrier(),
            _ => Some(()),
        }
    }

    pub fn begin(&mut self, kind: &ConstructKind) {
        self.now += 1;
        let now = self.now;
        self.level_of(kind).into_iter().for_each(|level| level.unit = now);
    }

    pub fn end(&mut self, kind: &ConstructKind) {
        self.level_of(kind).into_iter().for_each(|level| level.unit = SEVERAL);
    }

    pub fn barrier(&mut self) -> Option<()> {
        match self.levels.last_mut() {
            Some(level) => (level.is_team && level.unit == SEVERAL).then(|| level.shared.clear()),
            None => Some(()),
        }
    }

    /// The updates of a reduction all go under the name of its construct.
    pub fn touch(&mut self, access: &Access, reducer: Option<Moment>, may_be_pointer: bool) -> Option<()> {
        let (object, innermost) = (access.at.object, self.levels.len().saturating_sub(1));
        let born = self.births.get(&object).copied().unwrap_or(0);
        for (depth, level) in self.levels.iter_mut().enumerate() {
            let who = reducer.filter(|&name| depth == innermost && name >= level.start).unwrap_or(level.unit);
            if born > level.start && level.made_in_units.get(&object) != Some(&born) {
                for granule in granules(access.at, access.size) {
                    let last = level.private.entry((object, granule)).or_insert((born, SEVERAL));
                    let is_carried = last.0 == born && last.1 != SEVERAL && last.1 != level.unit;
                    // A write of a few bytes leaves the rest of the granule as it was.
                    if is_carried && (!access.write || !access.size.is_multiple_of(4)) {
                        return None;
                    }
                    if access.write {
                        *last = (born, level.unit);
                    }
                }
                continue;
            }
            // A shared pointer could lead other threads to what is taken for private here.
            if access.write && (who == SEVERAL || (may_be_pointer && born < level.start)) {
                return None;
            }
            for granule in granules(access.at, access.size) {
                let (writer, reader) = level.shared.entry((object, born, granule)).or_default();
                if ![0, who].contains(writer) || (access.write && ![0, who].contains(reader)) {
                    return None;
                }
                match access.write {
                    true => *writer = who,
                    false => *reader = if [0, who].contains(reader) { who } else { SEVERAL },
                }
            }
            (level.shared.len() + level.private.len() <= Shadow::MOST_CELLS).then_some(())?;
        }
        Some(())
    }

    fn level_of(&mut self, kind: &ConstructKind) -> Option<&mut Level> {
        let is_vector = matches!(kind, ConstructKind::Simd { .. });
        self.levels.iter_mut().rev().find(|level| level.is_team != is_vector)
    }
}
