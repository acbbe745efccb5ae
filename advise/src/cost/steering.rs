//! Finds the variables that only steer loops, whose assignments are no work.

use presv_ir::cfg::Cfg;
use presv_ir::{BinaryOp, BlockId, Body, Expr, ExprKind, InstrKind, Program, Storage, Terminator, VarId};
use rustc_hash::FxHashSet;

/// The loop counters, and the variables that only hold a loop's bounds, as PLuTo's `lbp` does.
pub(super) fn steering_variables(program: &Program) -> FxHashSet<VarId> {
    let bodies = program.functions.iter().filter_map(|function| function.body.as_ref());
    bodies.flat_map(|body| of_body(program, body)).collect()
}

fn of_body(program: &Program, body: &Body) -> FxHashSet<VarId> {
    let is_integer = |var: VarId| program[var].ty.scalar().is_some_and(|ty| ty.is_integer());
    let declared = body.constructs.iter().flat_map(|construct| construct.counters.iter().copied());
    let mut counters: FxHashSet<_> =
        body.loops.iter().filter_map(|found| found.counter).chain(declared).collect();
    let (mut exits, mut bounds) = (FxHashSet::default(), FxHashSet::default());
    let mut changing = FxHashSet::default();
    for found in Cfg::new(body).loops() {
        let leaves =
            |&block: &BlockId| body[block].terminator.successors().iter().any(|&next| !found.contains(next));
        let tests: Vec<_> = found.blocks.iter().copied().filter(leaves).collect();
        let tested: Vec<_> =
            tests.iter().filter_map(|&block| body[block].terminator.operand()).flat_map(scalars_in).collect();
        for instr in found.blocks.iter().flat_map(|&block| &body[block].instrs) {
            let Some(var) = instr.target().filter(|var| tested.contains(var)) else { continue };
            match &instr.kind {
                InstrKind::Assign { value, .. } if is_step(var, value) && is_integer(var) => {
                    counters.insert(var)
                }
                _ => changing.insert(var),
            };
        }
        exits.extend(tests);
    }
    bounds.extend(body.locals.iter().copied().filter(|&var| is_integer(var) && !changing.contains(&var)));

    // Each read of a scalar, with the variable that it goes into; `None` is any other use.
    let (mut uses, mut steers) = (Vec::new(), counters.clone());
    for id in body.block_ids() {
        for instr in &body[id].instrs {
            let target =
                if let InstrKind::Assign { place, .. } = &instr.kind { place.as_var() } else { None };
            instr.for_each_operand(&mut |operand| {
                uses.extend(scalars_in(operand).into_iter().map(|var| (var, target)))
            });
        }
        let read = body[id].terminator.operand().into_iter().flat_map(scalars_in);
        match body[id].terminator {
            Terminator::Branch { .. } if exits.contains(&id) => steers.extend(read),
            _ => uses.extend(read.map(|var| (var, None))),
        }
    }
    loop {
        let before = (bounds.len(), steers.len());
        for &(var, target) in &uses {
            if !target.is_some_and(|target| counters.contains(&target) || bounds.contains(&target)) {
                bounds.remove(&var);
            } else if target.is_some_and(|target| steers.contains(&target)) {
                steers.insert(var);
            }
        }
        if before == (bounds.len(), steers.len()) {
            break;
        }
    }
    let is_bound = |var: &VarId| steers.contains(var) && program[*var].storage == Storage::Local;
    counters.extend(bounds.into_iter().filter(is_bound));
    counters
}

/// The scalar variables that an expression reads.
fn scalars_in(expr: &Expr) -> Vec<VarId> {
    let mut scalars = Vec::new();
    expr.for_each_load(&mut |place| scalars.extend(place.as_var()));
    scalars
}

/// Is `value` the variable plus or minus something that reads no array?
fn is_step(var: VarId, value: &Expr) -> bool {
    let mut reads_array = false;
    value.for_each_load(&mut |place| reads_array |= place.as_var().is_none());
    match &value.kind {
        ExprKind::Cast(operand) => is_step(var, operand),
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, left, _) => !reads_array && scalars_in(left) == [var],
        _ => false,
    }
}
