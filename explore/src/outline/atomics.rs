//! What each atomic step is, as far as memory orders are concerned.

use presv_ir::{BinaryOp, ConstructKind, Expr, ExprKind, InstrKind, Marker, MemoryOrder, Ordering};

use super::{LineKind, Outline, Pc};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AtomicStep {
    Fence,
    /// An addition whose result is dropped. Its thread learns nothing from it.
    Blind,
    /// A compare-and-exchange.
    Conditional,
    Other,
}

impl Outline<'_> {
    /// The step that starts at a line.
    pub fn atomic_step(&self, enter: Pc) -> (Ordering, AtomicStep) {
        let inside = self.line(enter).inside;
        let leave = inside.map(Marker::Leave);
        let lines = self.lines[enter as usize + 1..].iter().take_while(|line| line.marker() != leave);
        let mut lines = lines.map(|line| line.kind);
        let step = match (lines.next(), lines.clone().next()) {
            (None, _) => AtomicStep::Fence,
            (Some(LineKind::Instr(InstrKind::Assign { place, value })), None) if adds_to(place, value) => {
                AtomicStep::Blind
            }
            _ if lines.any(|kind| matches!(kind, LineKind::Branch { .. })) => AtomicStep::Conditional,
            _ => AtomicStep::Other,
        };
        let ordering = inside.map(|id| self.construct(enter, id).0).and_then(|construct| {
            construct.ordering.or(construct.memory_order.map(|order| Ordering {
                order,
                on_failure: order,
                weak: false,
            }))
        });
        (ordering.unwrap_or_default(), step)
    }

    pub(super) fn atomic_steps(&self) -> impl Iterator<Item = (Ordering, AtomicStep)> {
        let starts = |&pc: &Pc| matches!(self.line(pc).marker(), Some(Marker::Enter(id)) if self.construct(pc, id).0.kind == ConstructKind::Atomic);
        (0..self.lines.len() as Pc).filter(starts).map(|pc| self.atomic_step(pc))
    }

    /// Can a thread learn something from an atomic step, while some step is weaker than `seq_cst`?
    pub(super) fn has_weak_orders(&self) -> bool {
        let accesses = || self.atomic_steps().filter(|(_, step)| *step != AtomicStep::Fence);
        let is_weak = |ordering: Ordering| {
            [ordering.order, ordering.on_failure] != [MemoryOrder::SequentiallyConsistent; 2]
        };
        accesses().any(|(ordering, _)| is_weak(ordering))
            && accesses().any(|(_, step)| step != AtomicStep::Blind)
    }
}

fn adds_to(place: &presv_ir::Place, value: &Expr) -> bool {
    fn bare(expr: &Expr) -> &ExprKind {
        if let ExprKind::Cast(operand) = &expr.kind { bare(operand) } else { &expr.kind }
    }
    matches!(bare(value), ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, _)
        if matches!(bare(left), ExprKind::Load(read) if read == place))
}
