//! Which overlaps a parallel loop of the original rules out, and that one of the transformed side needs no more.
//!
//! A loop is free of races if each address that it writes has one iteration as its owner, and no other
//! iteration touches it. The owner is an uninterpreted function. The original's accesses say what is
//! known of it, and the transformed side's must agree.

use presv_ir::{BinaryOp, ConstructKind, Expr, Marker, Scalar, Side, VarId};

use super::classes::Access;
use super::numbers::{all, any, exact, not, number, offset, unknown};
use super::rewriter::{Rewriter, Rewritten};

impl Rewriter<'_> {
    pub(super) fn start_owners(&mut self) {
        self.teams.loops = (!self.teams.at_start.is_empty()).then(|| self.temporary(number(0)));
    }

    pub(super) fn pass(&mut self, marker: Marker) -> Rewritten<()> {
        match (marker, self.teams.loops) {
            (Marker::Enter(id), Some(loops)) => {
                self.teams.open.push(id);
                self.set(loops, offset(&self.read(loops), 1));
            }
            (Marker::Leave(_), _) => _ = self.teams.open.pop(),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn check_owner(&mut self, access: &Access, addresses: &[Expr], writes: bool) -> Rewritten<()> {
        let (body, Some(loops)) = (&self.code.body, self.teams.loops) else { return Ok(()) };
        let Some(&team) = self.teams.open.first() else { return Ok(()) };
        let variables = || access.objects.iter().map(|&id| self.objects.variable(self.side, id));
        let is_private = |var: Option<VarId>| var.is_some_and(|var| body[team].private.contains(&var));
        if variables().all(is_private) || access.objects.is_subset(&self.objects.constant) {
            return Ok(());
        }
        let is_reduced =
            |var: VarId| self.teams.open.iter().any(|&id| body[id].reductions.iter().any(|it| it.var == var));
        let counter = match self.teams.open[..] {
            _ if variables().any(|var| is_private(var) || var.is_some_and(is_reduced)) => None,
            [outer, inner] if matches!(body[outer].kind, ConstructKind::Parallel { .. }) => {
                body[inner].counters.first().copied()
            }
            _ => None,
        };
        let Some(counter) = counter.filter(|&var| self.objects.of_variable(self.side, var).is_none()) else {
            return self.check_alone();
        };
        for address in addresses {
            let of = |name: &str, ty| unknown(name, vec![self.read(loops), address.clone()], ty);
            let is_own = Expr::binary(BinaryOp::Eq, of("owner", Scalar::Pointer), exact(self.read(counter)));
            let is_written = of("is written", Scalar::Bool);
            self.assume(if writes { all([is_written, is_own]) } else { any([not(is_written), is_own]) });
        }
        Ok(())
    }

    /// Refuses what the transformed side does in a team and no owner accounts for.
    pub(super) fn check_alone(&self) -> Rewritten<()> {
        match self.side {
            Side::Transformed if !self.teams.open.is_empty() => {
                Err("this step of a team over pointers that may overlap")
            }
            _ => Ok(()),
        }
    }
}
