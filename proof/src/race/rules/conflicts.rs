//! No two accesses that may run together touch one cell, unless both read it or it is protected.

use itertools::Itertools;
use presv_ir::{BinaryOp, ConstructKind, Scalar};

use super::{Checker, Together};
use crate::problem::{Cause, Stuck};
use crate::race::Promise;
use crate::race::survey::{Access, Lock, LockName, ObjectKind, Update};

impl Checker<'_> {
    /// Checks the pairs of accesses in a team or a vector loop.
    pub(super) fn check_conflicts(&mut self, owner: usize) -> Result<(), Stuck> {
        let survey = self.survey;
        let instance = &survey.instances[owner];
        let is_own = |access: &Access| {
            let object = &survey.objects[access.address.object];
            object.born >= instance.stamp && !object.exposed
        };
        let accesses =
            instance.accesses.iter().map(|&index| &survey.accesses[index]).filter(|access| !is_own(access));
        let (writes, reads): (Vec<_>, Vec<_>) = accesses
            .unique_by(|access| {
                // In a vector, the order of the accesses counts too.
                let order =
                    matches!(instance.construct.kind, ConstructKind::Simd { .. }).then_some(access.stamp);
                (
                    &access.address,
                    access.writes,
                    access.update,
                    access.named,
                    &access.context,
                    &access.loops,
                    order,
                )
            })
            .partition(|access| access.writes);
        for (position, write) in writes.iter().enumerate() {
            for other in reads.iter().chain(&writes[position..]) {
                if survey.objects.may_ever_overlap(write.address.object, other.address.object) {
                    self.check_pair(owner, write, other)?;
                }
            }
        }
        Ok(())
    }

    /// Does a reduction clause give each thread of `owner` its own copy for this access?
    pub(super) fn reducers<'b>(
        &'b self,
        owner: usize,
        access: &'b Access,
    ) -> impl Iterator<Item = usize> + 'b {
        let work = self.work_of(owner, access).map(|scope| scope.instance);
        let covers = move |&reducer: &usize| {
            [owner].iter().chain(&work).any(|&id| self.is_same_directive(reducer, id))
        };
        access.reducers.iter().copied().filter(covers)
    }

    /// The locks that an access holds against the other threads of `owner`.
    pub(super) fn locks<'b>(
        &self,
        owner: usize,
        access: &'b Access,
    ) -> impl Iterator<Item = &'b LockName> + use<'b> {
        let stamp = self.survey.instances[owner].stamp;
        access.context.locks.iter().filter(move |lock| lock.since > stamp).map(|Lock { name, .. }| name)
    }

    /// Is it fine to combine values of this type in any order? A floating type is noted for later.
    pub(super) fn reorder(
        &mut self,
        op: BinaryOp,
        ty: Scalar,
        stuck: impl FnOnce(&Self, Cause, &str) -> Stuck,
    ) -> Result<(), Stuck> {
        if ty.is_floating() && !self.rules.reassociate && self.rounding.is_none() {
            let mut stuck = stuck(
                self,
                Cause::NeedsReassociation,
                "floating-point values are combined in an order that the schedule decides",
            );
            stuck.why.notes.push("--reassociate lets the order differ".to_owned());
            self.rounding = Some(stuck);
        } else if may_overflow(op, ty) {
            if self.rules.strict_overflow {
                let why = "a partial result may overflow in an order that the schedule decides";
                return Err(stuck(self, Cause::OutOfScope, why));
            }
            self.overflow_cancels = true;
        }
        Ok(())
    }

    fn check_pair(&mut self, owner: usize, write: &Access, other: &Access) -> Result<(), Stuck> {
        let together = if self.survey.instances[owner].is_vector() {
            self.together_in_vector(owner, write, other)
        } else {
            self.together_in_team(owner, write, other)
        };
        let is_reduced = self.reducers(owner, write).any(|reducer| other.reducers.contains(&reducer));
        let Some(together) = together.filter(|_| !is_reduced) else { return Ok(()) };
        if self.are_ordered(owner, write, other) {
            return Ok(());
        }
        let unprotected = self.unprotected(owner, write, other, &together);
        if let Some(unprotected) = &unprotected
            && let Some(witness) = self.clash(write, other, unprotected)?
        {
            return Err(self.conflict(owner, write, other, &witness, ""));
        }
        let may_be_locked = unprotected.is_none_or(|it| it.differ.len() > together.differ.len());
        if self.promise == Promise::NoRace || !may_be_locked {
            return Ok(());
        }
        let update = write.update.filter(|_| write.update == other.update && write.ty == other.ty);
        let is_exact = matches!(update, Some(Update::Store(_)))
            || matches!((update, write.ty), (Some(Update::Combine(op)), Some(ty)) if ty.is_integer() && !may_overflow(op, ty));
        let Some(witness) = (if is_exact { None } else { self.clash(write, other, &together)? }) else {
            return Ok(());
        };
        match (update, write.ty) {
            (Some(Update::Combine(op)), Some(ty)) => {
                self.reorder(op, ty, |checker, cause, why| checker.fault(cause, owner, write, why))
            }
            _ => Err(self.conflict(
                owner,
                write,
                other,
                &witness,
                "a lock keeps them apart, but their order may matter",
            )),
        }
    }

    /// Are both in `ordered` blocks of one pass through one loop?
    fn are_ordered(&self, owner: usize, a: &Access, b: &Access) -> bool {
        let survey = self.survey;
        let ordering_loop = |access: &Access| {
            let scopes = access.context.scopes.iter().skip_while(|scope| scope.instance != owner);
            let kinds =
                scopes.map(|scope| (scope.instance, &survey.instances[scope.instance].construct.kind));
            let ((id, kind), _) =
                kinds.tuple_windows().find(|(_, inner)| *inner.1 == ConstructKind::Ordered)?;
            let runs_once = survey.instances[id].loops == survey.instances[owner].loops;
            let has_barrier = matches!(kind, ConstructKind::For { nowait: false, .. });
            (self.work_of(owner, access)?.instance == id && (runs_once || has_barrier)).then_some(id)
        };
        ordering_loop(a).is_some_and(|id| ordering_loop(b) == Some(id))
    }

    /// When the two sides hold no lock in common; `None` if they always do.
    fn unprotected(&self, owner: usize, a: &Access, b: &Access, together: &Together) -> Option<Together> {
        let (survey, mut together) = (self.survey, together.clone());
        let is_vector = survey.instances[owner].is_vector();
        for pair in self.locks(owner, a).cartesian_product(self.locks(owner, b).collect_vec()) {
            match pair {
                (LockName::Atomic, LockName::Atomic) => return None,
                (LockName::Critical(x), LockName::Critical(y)) if x == y && !is_vector => return None,
                (LockName::At(x, first), LockName::At(y, second)) if x == y && !is_vector => {
                    let is_common = match &survey.objects[*x].kind {
                        ObjectKind::Unknown { identity, .. } => {
                            survey.symbols[*identity].born < together.own_from
                        }
                        _ => survey.objects[*x].born < together.own_from,
                    };
                    together.differ.extend(is_common.then(|| vec![(first.clone(), second.clone())]));
                }
                _ => {}
            }
        }
        Some(together)
    }
}

fn may_overflow(op: BinaryOp, ty: Scalar) -> bool {
    ty.is_signed() && matches!(op, BinaryOp::Add | BinaryOp::Mul)
}
