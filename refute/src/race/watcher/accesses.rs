//! Judges the conflicts of an access with the earlier ones.

use presv_exec::race::{Conflict, Record, Relation};
use presv_exec::{Access, Site, Stop};
use presv_ir::{ConstructKind, Reduction};

use super::{ATOMIC, Found, Kind, Reduced, Watcher};
use crate::race::{Scope, flow};

impl Watcher<'_> {
    pub(super) fn observe(&mut self, access: Access) -> Result<(), Stop> {
        let (Access { at, write, site, .. }, object) = (access, access.at.object);
        let in_unit = self.history.teams.levels.last().is_some_and(|level| level.current().is_some());
        if !in_unit && self.last_private.contains(&object) {
            return Ok(());
        }
        if write && !in_unit {
            self.started.insert(object);
        }
        let (code, reduction) = (self.world.code, self.reduction_of(object, site));
        let held = self.held.iter().fold(0, |bits, (bit, _)| bits | bit);
        let locks = if reduction.is_some() { held | ATOMIC } else { held };
        let is_handover = held != 0 && !write && !flow::is_update(code, site);
        for conflict in &self.history.record(access, locks, Some(site))? {
            if conflict.is_flow && self.is_handed_in(conflict) {
                self.carried.remove(&object);
                if !flow::only_feeds_shared_update(code, site) {
                    self.history.teams.diverge();
                }
            }
            self.judge(conflict, reduction)?;
            if is_handover && self.history.teams.together(conflict.earlier.time).next().is_some() {
                self.history.teams.acquire(conflict.earlier.time);
            }
        }
        if write
            && locks == 0
            && let Some(together) = self.history.replicated(object).next()
        {
            self.found = Some(Found::new(Kind::Accesses, at, [(site, write); 2], &together));
            return Err(Stop::Interrupted);
        }
        if is_handover {
            self.history.teams.diverge();
        }
        Ok(())
    }

    /// Does each thread read, outside the units, what its own units have left in its own object?
    fn is_handed_in(&self, conflict: &Conflict) -> bool {
        self.history.teams.team().is_some_and(|team| {
            conflict.earlier.is_in_unit(team)
                && !conflict.current.is_in_unit(team)
                && !self.history.is_shared(conflict.at.object, team)
        })
    }

    fn judge(&mut self, conflict: &Conflict, reduction: Option<Reduction>) -> Result<(), Stop> {
        let (code, &Conflict { at, earlier, current, is_flow }) = (self.world.code, conflict);
        let Some((relation, together)) = self.history.relations(conflict, code).next() else { return Ok(()) };
        let in_one_pass = together.earlier.zip(together.current).is_some_and(|(a, b)| a.pass == b.pass);
        let reads_in_pass = self.scope == Scope::Wide && in_one_pass && !current.write;
        let kind = match relation {
            Relation::Race => Some(Kind::Accesses),
            Relation::Private => {
                let is_ivdep = together.level.construct.kind == ConstructKind::Ivdep;
                let mut is_carried = reads_in_pass && is_flow && !is_ivdep && !self.has_cache;
                if is_carried {
                    // Another thread would test the first value, and may then work out the same by itself.
                    self.has_cache = code.instr(current.site).is_none() && self.started.contains(&at.object);
                    is_carried = !self.has_cache
                        && !*self
                            .verdicts
                            .entry(current.site)
                            .or_insert_with(|| flow::is_dead(code, current.site));
                }
                let born = self.history.born(at.object);
                let outlives_loop =
                    together.level.is_team() && together.current.is_some_and(|unit| born < unit.pass);
                if is_carried && outlives_loop && self.misused != Some((at.object, current.time)) {
                    self.carried.entry(at.object).or_insert(current.time);
                    return Ok(());
                }
                is_carried.then_some(Kind::CarriedPrivate)
            }
            Relation::Excluded => {
                let mut leaks = |reduction| {
                    *self
                        .verdicts
                        .entry(current.site)
                        .or_insert_with(|| flow::leaks(code, current.site, reduction))
                };
                (reads_in_pass && reduction.is_some_and(&mut leaks)).then_some(Kind::ReductionRead)
            }
        };
        let accesses = [earlier, current].map(|Record { site, write, .. }| (site, write));
        self.found = kind.map(|kind| Found::new(kind, at, accesses, &together));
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
