//! Follows locks, and the library calls that bear on what a team may do.

use presv_exec::race::Unit;
use presv_exec::{Call, Reply, Site, Stop};
use presv_ir::library::{LibraryFunction, Returns, Role};
use presv_ir::{ConstructKind, Value};

use super::{Lock, Quiet, Watcher};
use crate::race::flow;

impl<'a> Watcher<'a> {
    pub(super) fn lock(&mut self, lock: Lock<'a>) {
        let bit = self.bit(lock);
        self.held.push((bit, self.history.teams.now));
    }

    pub(super) fn unlock(&mut self, lock: Lock<'a>) {
        let (bit, since) =
            (self.bit(lock), self.history.teams.levels.last().map_or(0, |level| level.current_since()));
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

    pub(super) fn note_library_call(
        &mut self,
        call: &Call,
        known: LibraryFunction,
        reply: Reply,
    ) -> Result<(), Stop> {
        let count = || call.integer(0).map(|count| count.max(0) as usize);
        match (known.role, known.name, reply) {
            (_, "omp_set_num_threads", _) => self.team_size = Some(count()?.max(1) as u64),
            (_, "omp_set_max_active_levels", _) => self.history.teams.most_active = Some(count()?),
            (_, "omp_set_nested", _) => self.history.teams.most_active = (count()? == 0).then_some(1),
            (Role::Lock | Role::Unlock, ..) => {
                self.history.teams.tick()?;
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
                let team = self.history.teams.team().map(|team| &self.history.teams.levels[team]);
                if let Some(start) =
                    team.filter(|team| team.current().is_some_and(for_all)).map(|team| team.start)
                {
                    self.history.renew_at(block.object, start - 1);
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
}
