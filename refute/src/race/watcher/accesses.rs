//! Compares an access with the earlier ones to its cell.

use presv_exec::{Access, Site, Stop};
use presv_ir::{ConstructKind, Pointer, Reduction};

use super::{ATOMIC, Conflict, Kind, Reduced, Watcher};
use crate::race::shadow::Record;
use crate::race::teams::Time;
use crate::race::{Scope, flow};

impl Watcher<'_> {
    pub(super) fn observe(&mut self, access: Access) -> Result<(), Stop> {
        let Access { at: Pointer { object, offset }, size, write, site } = access;
        let in_unit = self.teams.levels.last().is_some_and(|level| level.current().is_some());
        if !in_unit && self.last_private.contains(&object) {
            return Ok(());
        }
        if write && !in_unit {
            self.started.insert(object);
        }
        let (code, reduction) = (self.world.code, self.reduction_of(object, site));
        let team = self.teams.team().map(|team| &self.teams.levels[team]);
        let (in_unit, team_start) =
            team.map_or((false, Time::MAX), |team| (team.current().is_some(), team.start));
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
                    && !*self
                        .verdicts
                        .entry(current.site)
                        .or_insert_with(|| flow::is_dead(code, current.site));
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
}
