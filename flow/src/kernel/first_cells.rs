//! Turns an integer that a kernel only reads as `*p` or `p->n` into a scalar parameter.
//!
//! A loop bound must be a scalar for its nest to be affine. The change drops the check that the cell
//! exists, so a caller must know that it does.

use presv_ir::{
    BinaryOp, Body, Expr, ExprKind, InstrKind, Place, Scalar, Step, Storage, Terminator, Type, VarId,
    named_in_extents,
};

use super::Kernel;

impl Kernel {
    /// Is it a parameter's array of integers, of which the first cell is read and nothing else is done?
    pub fn only_reads_first_cell(&self, var: VarId) -> bool {
        let variable = &self.program[var];
        let is_integer = |ty: &Type| matches!(ty, Type::Scalar(Scalar::Int { .. }));
        let mut is_plain = variable.storage == Storage::Parameter
            && matches!(&variable.ty, Type::Array { element, extent } if is_integer(element)
                && extent.as_ref().is_none_or(|extent| extent.as_integer() == Some(1)))
            && self.body().instrs().all(|instr| instr.target() != Some(var));
        let mut inspect = |part: &Expr| match &part.kind {
            ExprKind::Load(place) if place.root() == Some(var) => is_plain &= is_first(place),
            ExprKind::Address(place) if place.root() == Some(var) => is_plain = false,
            _ => {}
        };
        self.body().blocks.iter().for_each(|block| block.for_each_operand(&mut |it| it.walk(&mut inspect)));
        for other in self.variables() {
            named_in_extents(&self.program, other, &mut |read| is_plain &= read != var);
        }
        is_plain
    }

    /// Does every run read the first cell of one of these arrays, before any call or branch?
    pub fn surely_reads_first_cell(&self, arrays: &[VarId]) -> bool {
        let (body, mut block, mut found) = (self.body(), Body::ENTRY, false);
        let mut note =
            |place: &Place| found |= is_first(place) && arrays.iter().any(|&var| place.root() == Some(var));
        for _ in 0..body.blocks.len() {
            for instr in &body[block].instrs {
                instr.for_each_operand(&mut |operand| sure_loads(operand, &mut note));
                if matches!(instr.kind, InstrKind::Call { .. }) {
                    return found;
                }
            }
            body[block].terminator.operand().into_iter().for_each(|operand| sure_loads(operand, &mut note));
            let Terminator::Goto(next) = body[block].terminator else { break };
            block = next;
        }
        found
    }

    /// The kernel with scalars for arrays that pass [`Kernel::only_reads_first_cell`].
    pub fn with_scalars_for(&self, arrays: &[VarId]) -> Kernel {
        let mut program = (*self.program).clone();
        arrays.iter().for_each(|&var| program[var].ty = program[var].ty.innermost().clone());
        let mut shorten = |part: &mut Expr| match &mut part.kind {
            ExprKind::Load(place) if place.root().is_some_and(|var| arrays.contains(&var)) => {
                place.path.clear()
            }
            _ => {}
        };
        for block in program[self.function].body.iter_mut().flat_map(|body| &mut body.blocks) {
            block.for_each_operand_mut(&mut |operand| operand.walk_mut(&mut shorten));
        }
        Kernel { program: program.into(), ..self.clone() }
    }
}

fn is_first(place: &Place) -> bool {
    matches!(place.path.first(), Some(Step::Index(index)) if index.as_integer() == Some(0))
}

/// Visits the places that evaluating an expression is sure to read.
fn sure_loads(expr: &Expr, visit: &mut impl FnMut(&Place)) {
    match &expr.kind {
        ExprKind::Select(first, ..) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, first, _) => {
            return sure_loads(first, visit);
        }
        ExprKind::Load(place) => visit(place),
        _ => {}
    }
    expr.for_each_operand(&mut |operand| sure_loads(operand, visit));
}
