//! Turns a call through a pointer into tests of the pointer and direct calls.
//!
//! Which functions are tested for is a guess. The call through the pointer stays as the last case.

use presv_ir::{
    BinaryOp, Block, Body, Callee, Expr, ExprKind, FunctionId, Instr, InstrKind, Program, Scalar, Terminator,
};

pub(super) fn spell_out(source: &Program, program: &Program, body: &mut Body, functions: &[FunctionId]) {
    for id in body.block_ids().filter(|_| !functions.is_empty()) {
        for index in (0..body[id].instrs.len()).rev() {
            let call = body[id].instrs[index].clone();
            let InstrKind::Call { callee: Callee::Pointer(pointer), arguments, result } = &call.kind else {
                continue;
            };
            let fits = |&&function: &&FunctionId| {
                let types = source[function].parameters.iter().map(|&var| source[var].ty.scalar());
                types.eq(arguments.iter().map(|argument| Some(argument.ty)))
                    && result.is_none_or(|var| program[var].ty.scalar() == source[function].result.scalar())
            };
            let block = |instrs, terminator| Block { instrs, terminator, terminator_span: call.span };
            let rest = Block { instrs: body[id].instrs.split_off(index + 1), ..body[id].clone() };
            let after = Terminator::Goto(body.add_block(rest));
            let mut otherwise = body.add_block(block(vec![call.clone()], after.clone()));
            for &function in functions.iter().filter(fits) {
                let kind = InstrKind::Call {
                    callee: Callee::Function(function),
                    arguments: arguments.clone(),
                    result: *result,
                };
                let then = body.add_block(block(vec![Instr { kind, span: call.span }], after.clone()));
                let address = Expr { kind: ExprKind::Function(function), ty: Scalar::Pointer };
                let condition = Expr::binary(BinaryOp::Eq, pointer.clone(), address);
                otherwise =
                    body.add_block(block(Vec::new(), Terminator::Branch { condition, then, otherwise }));
            }
            body[id].instrs.truncate(index);
            body[id].terminator = Terminator::Goto(otherwise);
        }
    }
}
