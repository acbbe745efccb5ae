//! Guesses where the transformed side overflows or wraps. Any answer is sound.

use std::collections::BTreeSet;

use presv_ir::{BinaryOp, Expr, ExprKind, InstrKind, Scalar, VarId};

use crate::problem::Problem;
use crate::sizes::Sizes;

/// The variables of the transformed side that may carry a value that has overflowed: those that are
/// computed, but for scalars that their loop tests and arrays whose cells are used as they are.
pub(super) fn carriers(problem: &Problem, tested: &BTreeSet<VarId>) -> BTreeSet<VarId> {
    let body = problem.kernels.transformed.body();
    let written: BTreeSet<_> = body.instrs().filter_map(|instr| instr.target()).collect();
    let is_computed = |value: &Expr| match &value.kind {
        ExprKind::Load(place) => place.root().is_some_and(|var| written.contains(&var)),
        kind => value.passes_overflow() || matches!(kind, ExprKind::Select(..)),
    };
    let computed = body.instrs().filter_map(|instr| match &instr.kind {
        InstrKind::Assign { place, value } if value.ty.is_signed() && is_computed(value) => place.root(),
        _ => None,
    });
    let mut carriers = &computed.collect::<BTreeSet<_>>() - tested;
    let mut drop_used = |part: &Expr| {
        part.for_each_operand(&mut |operand| match &operand.kind {
            ExprKind::Load(place) if !place.path.is_empty() && !part.passes_overflow() => {
                place.root().iter().for_each(|var| _ = carriers.remove(var))
            }
            _ => {}
        })
    };
    body.blocks.iter().for_each(|block| block.for_each_operand(&mut |operand| operand.walk(&mut drop_used)));
    carriers
}

/// Does the transformed side compute sizes or counters in a way that may wrap, beyond steps of one?
pub fn counting_may_wrap(problem: &Problem) -> bool {
    let (body, mut found) = (problem.kernels.transformed.body(), false);
    let bounds = Sizes::of(problem).steering.transformed.bounds;
    let mut inspect = |part: &Expr| found |= is_wrapping_count(part, |var| bounds.contains(&var));
    for block in &body.blocks {
        block.terminator.operand().into_iter().for_each(|operand| operand.walk(&mut inspect));
        for instr in &block.instrs {
            let is_step = matches!(&instr.kind, InstrKind::Assign { value: Expr { kind: ExprKind::Binary(_, from, by), .. }, .. }
                if from.as_var() == instr.target() && by.as_integer() == Some(1));
            (!is_step).then(|| instr.for_each_operand(&mut |operand| operand.walk(&mut inspect)));
        }
    }
    found
}

/// Is it unsigned arithmetic or a narrowing conversion, on nothing but variables that steer?
pub(super) fn is_wrapping_count(expr: &Expr, steers: impl Fn(VarId) -> bool) -> bool {
    let mut is_count = matches!(expr.ty, Scalar::Int { .. })
        && match &expr.kind {
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, ..) => !expr.ty.is_signed(),
            ExprKind::Cast(operand) => {
                operand.ty.is_integer() && operand.ty.size() > expr.ty.size()
                    || (operand.ty.is_integer() && expr.ty.is_signed() && !expr.ty.holds(operand.ty))
            }
            _ => false,
        };
    is_count.then(|| expr.for_each_load(&mut |place| is_count &= place.as_var().is_some_and(&steers)));
    is_count
}
