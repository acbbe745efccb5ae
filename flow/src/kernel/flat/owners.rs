//! Which overlaps a parallel loop of the original rules out, and that one of the transformed side needs no more.
//!
//! A loop is free of races if each address that it writes has one iteration as its owner, and no other
//! iteration touches it. The owner is an uninterpreted function. The original's accesses say what is
//! known of it, and the transformed side's must agree.

use presv_ir::{
    BinaryOp, BlockId, Construct, ConstructId, ConstructKind, Expr, InstrKind, Marker, Scalar, Side, VarId,
};

use super::Code;
use super::classes::Access;
use super::rewrite::{Rewriter, Rewritten, exact, number, offset, unknown};
use super::validity::{all, any, not};
use crate::kernel::Obstacle;
use crate::kernel::edit::open_constructs;

#[derive(Default)]
pub(super) struct Owners {
    /// For each block, the constructs that are open at its start. Empty if they say nothing here.
    at_start: Vec<Vec<ConstructId>>,
    open: Vec<ConstructId>,
    /// Counts the loops that have started.
    loops: Option<VarId>,
}

impl Owners {
    pub(super) fn new(side: Side, code: &Code) -> Result<Owners, Obstacle> {
        let (body, at_start) = (&code.body, open_constructs(&code.body));
        let nests = at_start.iter().any(|open| open.len() > 2);
        let has_barrier = body.instrs().any(|instr| instr.kind == InstrKind::Marker(Marker::Barrier));
        let teams =
            body.constructs.iter().filter(|it| matches!(it.kind, ConstructKind::Parallel { .. })).count();
        // Each loop must end before the next one starts.
        let is_plain = !nests && !has_barrier && body.constructs.len() == 2 * teams;
        match body.constructs.iter().find(|construct| !is_plain || !may_part_any_two(construct)) {
            None if !body.constructs.is_empty() => Ok(Owners { at_start, ..Owners::default() }),
            Some(construct) if side == Side::Transformed => {
                Err(Obstacle::new(construct.span, "this directive over pointers that may overlap"))
            }
            _ => Ok(Owners::default()),
        }
    }

    pub(super) fn start_block(&mut self, block: BlockId) {
        self.open = self.at_start.get(block.index()).cloned().unwrap_or_default();
    }
}

impl Rewriter<'_> {
    pub(super) fn start_owners(&mut self) {
        self.owners.loops = (!self.owners.at_start.is_empty()).then(|| self.temporary(number(0)));
    }

    pub(super) fn pass(&mut self, marker: Marker) -> Rewritten<()> {
        match (marker, self.owners.loops) {
            (Marker::Enter(id), Some(loops)) => {
                self.owners.open.push(id);
                self.set(loops, offset(&self.read(loops), 1));
            }
            (Marker::Leave(_), _) => _ = self.owners.open.pop(),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn check_owner(&mut self, access: &Access, addresses: &[Expr], writes: bool) -> Rewritten<()> {
        let (body, Some(loops)) = (&self.code.body, self.owners.loops) else { return Ok(()) };
        let Some(&team) = self.owners.open.first() else { return Ok(()) };
        let variables = || access.objects.iter().map(|&id| self.objects.variable(self.side, id));
        let is_private = |var: Option<VarId>| var.is_some_and(|var| body[team].private.contains(&var));
        if variables().all(is_private) || access.objects.is_subset(&self.objects.constant) {
            return Ok(());
        }
        let is_reduced = |var: VarId| {
            self.owners.open.iter().any(|&id| body[id].reductions.iter().any(|it| it.var == var))
        };
        let counter = match self.owners.open[..] {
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
            Side::Transformed if !self.owners.open.is_empty() => {
                Err("this step of a team over pointers that may overlap")
            }
            _ => Ok(()),
        }
    }
}

/// Is it a team of any size, or a loop any two of whose iterations may run on different threads?
fn may_part_any_two(construct: &Construct) -> bool {
    match &construct.kind {
        ConstructKind::Parallel { threads } => threads.is_none() && construct.team_size.is_none(),
        ConstructKind::For { schedule, .. } => {
            schedule.is_none() && construct.counters.len() == 1 && construct.last_private.is_empty()
        }
        _ => false,
    }
}
