//! The rules for single accesses: reductions, loop counters, barriers, and code that every thread runs.

use presv_flow::access::{Access, LockName, ObjectKind, Promise, Update};
use presv_ir::{BinaryOp, ConstructKind, Explanation};

use super::Checker;
use crate::problem::{Cause, Stuck};

impl Checker<'_> {
    /// A reduction variable is only ever updated, with the operator of its clause.
    pub(super) fn check_reductions(&mut self, id: usize) -> Result<(), Stuck> {
        let (list, instance) = (self.list, &self.list.instances[id]);
        for (clause, &(object, is_flag)) in instance.construct.reductions.iter().zip(&instance.reduced) {
            let name = &self.program[clause.var].name;
            let accesses = instance.accesses.iter().map(|&index| &list.accesses[index]);
            let uses: Vec<_> =
                accesses.filter(|it| list.objects.may_ever_overlap(it.address.object, object)).collect();
            for &access in &uses {
                let fits = match access.update {
                    Some(Update::Combine(op)) => op == clause.op,
                    Some(Update::Store(value)) => matches!(
                        (clause.op, value, self.promise),
                        (BinaryOp::Or, 1, _) | (BinaryOp::And, 0, _) | (BinaryOp::BitOr, 1, Promise::NoRace)
                    ),
                    None => false,
                };
                // What a thread does with its own copy outside any loop's iterations races with nothing.
                let is_threads_own = self.promise == Promise::NoRace
                    && matches!(instance.construct.kind, ConstructKind::Parallel { .. })
                    && list.work_of(id, &access.context).is_none();
                if !(access.reducers.contains(&id) && (fits || is_threads_own))
                    && let Some(witness) = self.satisfy(&access.context.path)?
                {
                    let how = match (access.update, access.writes) {
                        (Some(Update::Combine(_)), _) => "updated with another operator than its clause's",
                        (_, true) => "written outside its update",
                        (_, false) => "read outside its update",
                    };
                    let stuck = self.fault(
                        Cause::Race,
                        id,
                        access,
                        &format!("the reduction variable `{name}` is {how}"),
                    );
                    return Err(self.with_hints(stuck, &witness));
                }
            }
            let (Promise::SameResult, Some(ty)) = (self.promise, self.program[clause.var].cell_type()) else {
                continue;
            };
            let at_directive = |checker: &Self, cause, why: &str| {
                let at = checker.program.locate(instance.construct.span);
                Stuck::new(
                    cause,
                    Explanation::new(format!("in the reduction of `{name}`, {why}"))
                        .label(at, "this reduction"),
                )
            };
            if matches!(clause.op, BinaryOp::And | BinaryOp::Or) && !is_flag {
                let why = "a value other than 0 or 1 becomes 1 even when no iteration updates it";
                return Err(at_directive(self, Cause::OutOfScope, why));
            }
            self.reorder(clause.op, ty, at_directive)?;
        }
        Ok(())
    }

    /// No iteration changes the counter of its own loop.
    pub(super) fn check_counters(&mut self, id: usize) -> Result<(), Stuck> {
        let list = self.list;
        let counters: Vec<_> =
            list.units.iter().filter(|unit| unit.instance == id).flat_map(|unit| &unit.counters).collect();
        let changes_counter = |access: &&Access| {
            access.writes
                && access.context.scope_of(id).is_some_and(|scope| scope.unit.is_some())
                && counters
                    .iter()
                    .any(|counter| list.objects.may_ever_overlap(access.address.object, counter.0))
        };
        let change =
            list.instances[id].accesses.iter().map(|&index| &list.accesses[index]).find(changes_counter);
        change.map_or(Ok(()), |access| {
            Err(self.fault(Cause::Race, id, access, "the body of a parallel loop changes its counter"))
        })
    }

    /// Whether a thread gets to a barrier or to shared work does not depend on the thread.
    pub(super) fn check_sync_points(&self, team: usize) -> Result<(), Stuck> {
        for point in self.list.sync_points.iter().filter(|point| point.team == team) {
            if !self.is_reached_by_all(team, &point.context, &point.loops) {
                let why = Explanation::new(
                    "threads may disagree on whether, or how often, this directive is reached",
                );
                return Err(Stuck::new(
                    Cause::Race,
                    why.label(self.program.locate(point.span), "every thread must get here"),
                ));
            }
        }
        Ok(())
    }

    /// No thread waits for another by reading atomically in a loop. Unless the directive says
    /// `seq_cst`, OpenMP does not promise that what the other did before is then visible.
    pub(super) fn check_waiting(&self, team: usize) -> Result<(), Stuck> {
        let (list, instance) = (self.list, &self.list.instances[team]);
        let waits = |access: &&Access| {
            let innermost = access.loops.last().map(|&id| &list.loops[id]);
            !access.writes
                && access.update.is_none()
                && list.objects[access.address.object].born < instance.stamp
                && self.locks(team, access).any(|lock| *lock == LockName::Atomic)
                && innermost.is_some_and(|found| found.stamp > instance.stamp && found.progress.is_none())
        };
        let why = "a thread may wait on an atomic read, whose memory order is not modelled";
        let waiting = instance.accesses.iter().map(|&index| &list.accesses[index]).find(waits);
        waiting.map_or(Ok(()), |access| Err(self.fault(Cause::OutOfScope, team, access, why)))
    }

    /// Nothing that counts is done once by each thread, nor has an effect in a section. Unprotected
    /// writes need no rule here, as each conflicts with itself.
    pub(super) fn check_repeats(&mut self, team: usize, merges: &[usize]) -> Result<(), Stuck> {
        let (list, instance) = (self.list, &self.list.instances[team]);
        for &index in instance.accesses.iter().filter(|&&index| list.accesses[index].writes) {
            let access = &list.accesses[index];
            let object = &list.objects[access.address.object];
            let work = list.work_of(team, &access.context).filter(|scope| scope.unit.is_some());
            let is_protected =
                self.locks(team, access).next().is_some() || self.reducers(team, access).next().is_some();
            let is_own =
                object.born >= instance.stamp && list.objects.identity(access.address.object).is_none();
            let why = match work.map(|scope| &list.instances[scope.instance].construct.kind) {
                Some(ConstructKind::Sections { .. }) if object.kind == ObjectKind::World => {
                    "a section calls a function with effects"
                }
                None if is_protected
                    && !is_own
                    && !merges.contains(&index)
                    && !matches!(access.update, Some(Update::Store(_))) =>
                {
                    "every thread does this update, so the result depends on their number"
                }
                _ => continue,
            };
            if let Some(witness) = self.satisfy(&access.context.path)? {
                let stuck = self.fault(Cause::Race, team, access, why);
                return Err(self.with_hints(stuck, &witness));
            }
        }
        Ok(())
    }
}
