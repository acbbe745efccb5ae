//! Which variables a piece of code names.

use std::collections::BTreeSet;

use crate::{Block, Body, Expr, ExprKind, FunctionId, Instr, InstrKind, Program, VarId};

/// The variables that a body names, and those that their extents read, in order of id.
pub fn named_variables(program: &Program, body: &Body) -> Vec<VarId> {
    let mut named = BTreeSet::new();
    body.blocks.iter().for_each(|block| named_in_block(block, &mut |var| _ = named.insert(var)));
    with_extents(program, named).into_iter().collect()
}

/// The static variables that these functions, or their callees, name.
pub fn statics_named(program: &Program, functions: impl IntoIterator<Item = FunctionId>) -> BTreeSet<VarId> {
    let bodies = program.reachable_from(functions).into_iter().flat_map(|id| &program[id].body);
    bodies.flat_map(|body| named_variables(program, body)).filter(|&var| program[var].is_static()).collect()
}

/// The variables whose address a body takes, or that code without a model names.
pub fn address_taken(body: &Body) -> BTreeSet<VarId> {
    let mut taken = BTreeSet::new();
    body.for_each_expr(&mut |part| {
        if let ExprKind::Address(place) = &part.kind {
            taken.extend(place.root());
        }
    });
    for instr in body.instrs() {
        if let InstrKind::Unsupported(code) = &instr.kind {
            taken.extend(&code.variables);
        }
    }
    taken
}

/// Visits each variable that a block names, however it uses it.
pub fn named_in_block(block: &Block, visit: &mut impl FnMut(VarId)) {
    block.instrs.iter().for_each(|instr| named_in_instr(instr, visit));
    block.terminator.operand().into_iter().for_each(|operand| named_in_expr(operand, visit));
}

pub fn named_in_instr(instr: &Instr, visit: &mut impl FnMut(VarId)) {
    instr.for_each_operand(&mut |operand| named_in_expr(operand, visit));
    instr.target().into_iter().for_each(&mut *visit);
    match &instr.kind {
        InstrKind::Declare(var) | InstrKind::Retire(var) => visit(*var),
        InstrKind::Unsupported(code) => code.variables.iter().copied().for_each(visit),
        _ => {}
    }
}

pub fn named_in_expr(expr: &Expr, visit: &mut impl FnMut(VarId)) {
    expr.walk(&mut |part| {
        if let ExprKind::Load(place) | ExprKind::Address(place) = &part.kind {
            place.root().into_iter().for_each(&mut *visit);
        }
    });
}

/// Visits the variables that the extents of `var` read.
pub fn named_in_extents(program: &Program, var: VarId, visit: &mut impl FnMut(VarId)) {
    program[var].ty.for_each_extent(&mut |extent| named_in_expr(extent, visit));
    program[var].declared_extent.iter().for_each(|extent| named_in_expr(extent, visit));
}

pub fn with_extents(program: &Program, mut variables: BTreeSet<VarId>) -> BTreeSet<VarId> {
    let mut pending: Vec<_> = variables.iter().copied().collect();
    while let Some(var) = pending.pop() {
        named_in_extents(program, var, &mut |read| pending.extend(variables.insert(read).then_some(read)));
    }
    variables
}
