//! No two accesses that may run together touch one cell, unless both read it or it is protected.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_flow::access::{Access, Lock, LockName, ObjectId, ObjectKind, Promise, Scope, Update};
use presv_ir::{BinaryOp, ConstructKind, Scalar};

use super::{Checker, Concurrent};
use crate::problem::{Cause, Stuck};

impl Checker<'_> {
    /// Checks the pairs of accesses in a team or a vector loop.
    pub(super) fn check_conflicts(&mut self, owner: usize) -> Result<(), Stuck> {
        let list = self.list;
        let instance = &list.instances[owner];
        let is_own = |access: &Access| {
            let object = &list.objects[access.address.object];
            object.born >= instance.stamp && !object.exposed
        };
        let accesses = instance.accesses.iter().map(|&index| &list.accesses[index]);
        let accesses = accesses
            .filter(|access| !is_own(access))
            .map(|it| (it, self.independent_unit(owner, it)))
            .collect_vec();
        // Most accesses have no rival at all, which their objects show.
        let group = |&(access, unit): &(&Access, Option<usize>)| (access.address.object, access.writes, unit);
        let are_rivals = |a: (ObjectId, bool, Option<usize>), b: (ObjectId, bool, Option<usize>)| {
            (a.1 || b.1) && (a.2.is_none() || a.2 != b.2) && list.objects.may_ever_overlap(a.0, b.0)
        };
        let groups: BTreeSet<_> = accesses.iter().map(group).collect();
        let contested: BTreeSet<_> =
            groups.iter().filter(|&&own| groups.iter().any(|&other| are_rivals(own, other))).collect();
        let (writes, reads): (Vec<_>, Vec<_>) = accesses
            .into_iter()
            .filter(|access| contested.contains(&group(access)))
            .unique_by(|&(access, _)| {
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
            .partition(|(access, _)| access.writes);
        for (position, write) in writes.iter().enumerate() {
            for other in reads.iter().chain(&writes[position..]) {
                if are_rivals(group(write), group(other)) {
                    self.check_pair(owner, write.0, other.0)?;
                }
            }
        }
        Ok(())
    }

    /// The unit around an access to an array, if what two threads or lanes of `owner` do to arrays in
    /// it is known not to conflict. They must then be in one pass through its loop.
    fn independent_unit(&self, owner: usize, access: &Access) -> Option<usize> {
        let Scope { instance, unit } = self.work_of(owner, access)?;
        let is_array = access.named.is_some_and(|var| self.program[var].ty.is_array());
        unit.filter(|_| is_array && self.is_independent[instance] && self.is_one_pass(owner, instance))
    }

    /// Are the threads of `owner` that are inside a loop construct together in the same pass through it?
    fn is_one_pass(&self, owner: usize, id: usize) -> bool {
        let instance = &self.list.instances[id];
        instance.loops == self.list.instances[owner].loops
            || matches!(instance.construct.kind, ConstructKind::For { nowait: false, .. })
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
        let stamp = self.list.instances[owner].stamp;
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
        let together = if self.list.instances[owner].is_vector() {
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
            && let Some(witness) = self.collision(write, other, unprotected)?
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
        let Some(witness) = (if is_exact { None } else { self.collision(write, other, &together)? }) else {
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
        let list = self.list;
        let ordering_loop = |access: &Access| {
            let scopes = access.context.scopes.iter().skip_while(|scope| scope.instance != owner);
            let kinds = scopes.map(|scope| (scope.instance, &list.instances[scope.instance].construct.kind));
            let ((id, _), _) = kinds.tuple_windows().find(|(_, inner)| *inner.1 == ConstructKind::Ordered)?;
            (self.work_of(owner, access)?.instance == id && self.is_one_pass(owner, id)).then_some(id)
        };
        ordering_loop(a).is_some_and(|id| ordering_loop(b) == Some(id))
    }

    /// When the two sides hold no lock in common; `None` if they always do.
    fn unprotected(&self, owner: usize, a: &Access, b: &Access, together: &Concurrent) -> Option<Concurrent> {
        let (list, mut together) = (self.list, together.clone());
        let is_vector = list.instances[owner].is_vector();
        for pair in self.locks(owner, a).cartesian_product(self.locks(owner, b).collect_vec()) {
            match pair {
                (LockName::Atomic, LockName::Atomic) => return None,
                (LockName::Critical(x), LockName::Critical(y)) if x == y && !is_vector => return None,
                (LockName::At(x, first), LockName::At(y, second)) if x == y && !is_vector => {
                    let is_common = match &list.objects[*x].kind {
                        ObjectKind::Unknown { identity, .. } => {
                            list.symbols[*identity].born < together.own_from
                        }
                        _ => list.objects[*x].born < together.own_from,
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
