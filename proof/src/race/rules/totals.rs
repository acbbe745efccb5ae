//! Totals that each thread keeps in a private scalar or array, and hands in to shared ones.
//!
//! Combining the threads' copies of a cell gives what one thread has in it. That is kept by an update
//! in a unit, whichever thread runs it, and by a neutral value that every thread stores. So if every
//! thread hands in the same cells, the shared ones get what they would from one thread.

use itertools::Itertools;
use presv_flow::access::{Access, OutOfTime, Promise, Update};
use presv_ir::BinaryOp;
use presv_logic::affine::Cond;

use super::Checker;

impl Checker<'_> {
    /// Is an object a total, given the accesses to it `inside` the units of a team and `outside` them?
    /// If so, gives the writes by which the threads hand it in.
    pub(super) fn as_total(
        &mut self,
        owner: usize,
        inside: &[&Access],
        outside: &[&Access],
    ) -> Result<Option<Vec<usize>>, OutOfTime> {
        let (list, team) = (self.list, &self.list.instances[owner]);
        let Ok((update @ Some(Update::Combine(op)), ty)) =
            inside.iter().map(|it| (it.update, it.ty)).all_equal_value()
        else {
            return Ok(None);
        };
        let (starts, reads): (Vec<_>, Vec<_>) = outside.iter().copied().partition(|access| access.writes);
        if team.is_vector() || starts.is_empty() {
            return Ok(None);
        }
        if self.promise == Promise::NoRace {
            return Ok(Some(Vec::new()));
        }
        let is_start = |start: &&Access| {
            self.is_made_by_all(owner, start)
                && start.ty.is_none_or(|own| Some(own) == ty)
                && self.is_neutral(owner, op, start)
        };
        if !starts.iter().all(is_start) || reads.iter().any(|read| read.feeds != update || read.ty != ty) {
            return Ok(None);
        }
        let mut merges = Vec::new();
        for read in reads {
            let Some(index) = list.accesses.iter().position(|it| it.writes && it.stamp > read.stamp) else {
                return Ok(None);
            };
            // `if (t > s) s = t;` reads it again where the threads differ.
            if merges.last() == Some(&index) {
                continue;
            }
            let merge = &list.accesses[index];
            let is_handed_in = (merge.update, merge.ty) == (update, ty)
                && list.objects[merge.address.object].born < team.stamp
                && self.is_uniform(owner, merge.address.offset.symbols())
                && self.is_made_by_all(owner, read);
            if !is_handed_in || !self.is_covered((read, &Cond::TRUE), &starts, team.stamp)? {
                return Ok(None);
            }
            merges.push(index);
        }
        Ok(Some(merges))
    }

    /// Does each thread of a team make an access equally often, at the same places in its own object?
    fn is_made_by_all(&self, team: usize, access: &Access) -> bool {
        let (list, address) = (self.list, &access.address);
        list.teams(&access.context).next_back() == Some(team)
            && list.work_of(team, &access.context).is_none()
            && list.objects.identity(address.object).is_none()
            && self.is_reached_by_all(team, &access.context, &access.loops)
            && self.is_uniform(team, address.size.iter().chain([&address.offset]).flat_map(|it| it.symbols()))
    }

    /// Does it store a value that `op` can take any number of times?
    fn is_neutral(&self, team: usize, op: BinaryOp, start: &Access) -> bool {
        let Some(value) = &start.stored else { return false };
        let one = if start.ty.is_some_and(|ty| ty.is_floating()) { 1.0_f64.to_bits().into() } else { 1 };
        match op {
            BinaryOp::Add | BinaryOp::BitXor => value.as_constant() == Some(0),
            BinaryOp::Mul => value.as_constant() == Some(one),
            BinaryOp::BitOr | BinaryOp::BitAnd | BinaryOp::Min | BinaryOp::Max => {
                self.is_uniform(team, value.symbols())
            }
            _ => false,
        }
    }
}
