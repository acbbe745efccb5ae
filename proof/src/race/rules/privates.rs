//! What a unit leaves in private storage is never read, since the schedule decides which thread has it.
//!
//! There are two exceptions: `lastprivate`, and a [total](super::totals) that each thread keeps and hands in.

use std::collections::BTreeMap;

use presv_flow::access::{Access, ObjectId, Stamp};
use presv_ir::{ConstructKind, Explanation, Storage};
use presv_logic::affine::Cond;

use super::{Checker, Concurrent};
use crate::problem::{Cause, Stuck};
use crate::race::query::{Query, Sharing, Side};

impl Checker<'_> {
    /// Checks a team or a `simd` loop. Gives the writes by which threads hand in their totals.
    pub(super) fn check_privates(&mut self, owner: usize) -> Result<Vec<usize>, Stuck> {
        let list = self.list;
        let mut uses = BTreeMap::<ObjectId, Vec<&Access>>::new();
        for access in list.instances[owner].accesses.iter().map(|&index| &list.accesses[index]) {
            self.private_targets(owner, access)
                .into_iter()
                .for_each(|object| uses.entry(object).or_default().push(access));
        }
        let mut merges = Vec::new();
        for (object, uses) in uses {
            let outlives = |unit: usize| list.objects[object].born < list.units[unit].stamp;
            let in_unit = |access: &&Access| {
                self.work_of(owner, access).and_then(|work| work.unit).is_some_and(outlives)
            };
            let (inside, outside): (Vec<_>, Vec<_>) = uses.iter().copied().partition(in_unit);
            let writes: Vec<_> = inside.iter().copied().filter(|access| access.writes).collect();
            if writes.is_empty() {
                continue;
            }
            if let Some(merge) = self.as_total(owner, &inside, &outside)? {
                merges.extend(merge);
                continue;
            }
            for read in uses
                .iter()
                .filter(|access| !access.writes && access.unwritten_if.as_constant() != Some(false))
            {
                self.check_read(owner, object, read, &writes, &uses)?;
            }
        }
        Ok(merges)
    }

    /// The last unit writes each `lastprivate` variable that any unit does.
    pub(super) fn check_last_private(&mut self, id: usize) -> Result<(), Stuck> {
        let (list, instance) = (self.list, &self.list.instances[id]);
        let Some(last) = list.units.iter().filter(|unit| unit.instance == id).max_by_key(|unit| unit.number)
        else {
            return Ok(());
        };
        for (copy, unwritten_if) in &last.leaves_unwritten {
            let mut accesses = instance.accesses.iter().map(|&index| &list.accesses[index]);
            let in_unit =
                |access: &Access| access.context.scope_of(id).is_some_and(|scope| scope.unit.is_some());
            if !accesses
                .any(|it| it.writes && in_unit(it) && list.objects.may_ever_overlap(it.address.object, *copy))
            {
                continue;
            }
            let innermost = last.loops.last().map(|&id| &list.loops[id]);
            let mut query =
                Query::new(&list.symbols, Sharing::before(innermost.map_or(Stamp::MAX, |it| it.stamp)));
            query.assume(unwritten_if.iter().rev(), Side::First);
            if let Some(innermost) = innermost {
                // The second side is the iteration that would come next.
                let lead = query.gap(&innermost.iteration, &innermost.iteration);
                query.require(Cond::zero(&lead + 1));
                query.assume([&Cond::all(last.entered_if.iter().cloned()).negated()], Side::Second);
            }
            if let Some(witness) = self.answer(query)? {
                let name = self.name_of(*copy);
                let why = Explanation::new(format!(
                    "the last iteration or section may not write the lastprivate {name}"
                ));
                let stuck = Stuck::new(
                    Cause::Race,
                    why.label(self.program.locate(instance.construct.span), "this copies it out"),
                );
                return Err(self.with_hints(stuck, &witness));
            }
        }
        Ok(())
    }

    /// The objects of which each thread of `owner` has its own that an access may touch.
    fn private_targets(&self, owner: usize, access: &Access) -> Vec<ObjectId> {
        let (objects, stamp) = (&self.list.objects, self.list.instances[owner].stamp);
        let reachable =
            || objects.ids().filter(|&id| objects[id].exposed && objects.identity(id).is_none()).collect();
        if objects[access.address.object].born < stamp {
            return Vec::new();
        }
        let mut targets: Vec<_> = objects.members(access.address.object).unwrap_or_else(reachable);
        let is_temporary =
            |id| objects.variable(id).is_some_and(|var| self.program[var].storage == Storage::Temporary);
        targets
            .retain(|&id| objects[id].born >= stamp && objects[id].born < access.stamp && !is_temporary(id));
        targets
    }

    fn check_read(
        &mut self,
        owner: usize,
        object: ObjectId,
        read: &Access,
        writes: &[&Access],
        uses: &[&Access],
    ) -> Result<(), Stuck> {
        let (list, team) = (self.list, &self.list.instances[owner]);
        let reader = self.work_of(owner, read);
        let is_master = |id: usize| list.instances[id].construct.kind == ConstructKind::Master;
        for write in writes {
            let Some((writer, unit)) =
                self.work_of(owner, write).and_then(|work| Some((work, &list.units[work.unit?])))
            else {
                continue;
            };
            let work = &list.instances[writer.instance];
            let repeats = work.loops.get(team.loops.len());
            let comes_first =
                read.stamp < work.stamp && repeats.is_none_or(|outermost| !read.loops.contains(outermost));
            let is_same_thread =
                is_master(writer.instance) && reader.is_some_and(|it| is_master(it.instance));
            let is_same_pass = reader == Some(writer) && repeats.is_none();
            if comes_first
                || is_same_thread
                || (is_same_pass && unit.loops.is_empty())
                || self.copies_out(object, read)
            {
                continue;
            }
            let mut together = Concurrent::from(if is_same_pass { work.stamp } else { team.stamp });
            if is_same_pass {
                together = together.differing_in(self.positions(unit));
            }
            (together.own_from, together.given) = (Stamp::MAX, Some(read.unwritten_if.clone()));
            let Some(witness) = self.collision(read, write, &together)? else { continue };
            let own_writes: Vec<_> =
                uses.iter().copied().filter(|it| it.writes && self.work_of(owner, it) == reader).collect();
            if let Some(unit) = reader.and_then(|work| work.unit)
                && self.is_covered((read, &read.unwritten_if), &own_writes, list.units[unit].stamp)?
            {
                return Ok(());
            }
            let place = if reader.is_some_and(|it| it.unit.is_some()) {
                "to another"
            } else {
                "to the code after it"
            };
            let message = format!(
                "the private {} may carry a value from one iteration or section {place}",
                self.name_of(object)
            );
            let why = Explanation::new(message)
                .label(self.program.locate(read.span), "read here")
                .label(self.program.locate(write.span), "written here")
                .label(
                    self.program.locate(work.construct.span),
                    "the schedule decides which thread has that value",
                );
            return Err(self.with_hints(Stuck::new(Cause::Race, why), &witness));
        }
        Ok(())
    }

    /// Is it the read of a `lastprivate` copy after the units?
    fn copies_out(&self, object: ObjectId, read: &Access) -> bool {
        read.context.scopes.iter().any(|scope| {
            let instance = &self.list.instances[scope.instance];
            let mut units = self.list.units.iter().filter(|unit| unit.instance == scope.instance);
            instance
                .construct
                .last_private
                .iter()
                .any(|pair| Some(pair.0) == self.list.objects.variable(object))
                && scope.unit.is_none()
                && units.all(|unit| {
                    unit.stamp < read.stamp && unit.loops.iter().all(|id| !read.loops.contains(id))
                })
        })
    }
}
