//! Finds a `restrict` that the transformed side may break inside the file.
//!
//! The provers do not see the qualifier, so a new one on a helper's parameter or on a local pointer
//! could add undefined behaviour unseen. One on the function's own parameters is harmless wherever a
//! proof may take its arrays to be distinct.

use itertools::Itertools;
use presv_flow::kernel::Liveness;
use presv_ir::{
    Base, Callee, Explanation, Expr, FunctionId, Instr, InstrKind, Place, Program, Scalar, Side, Span, VarId,
    statics_named,
};

use super::Task;
use super::demands::reaching;

pub(super) fn doubt(task: &Task) -> Option<Explanation> {
    let program = task.pairing.programs.transformed;
    let mut reached = program.reachable_from([task.claim.functions.transformed]).into_iter();
    let (var, span) = reached
        .find_map(|function| broken_by_call(task, function).or_else(|| broken_locally(task, function)))?;
    let why = Explanation::new(format!("the `restrict` of `{}` may not hold", program[var].name))
        .label(program.locate(span), "this may reach the same memory another way")
        .label(program.locate(program[var].span), "declared here");
    Some(why)
}

/// The pointers of the transformed side's function that are `restrict`, and are not in the original.
pub(super) fn added(task: &Task, function: FunctionId) -> Vec<VarId> {
    let programs = task.pairing.programs;
    let (new, old) = (
        &programs.transformed[function],
        task.pairing.original_of(function).map(|id| &programs.original[id]),
    );
    let parameters = new.parameters.iter().enumerate().filter(|&(position, &var)| {
        programs.transformed[var].restrict
            && !old.is_some_and(|old| programs.original[old.parameters[position]].restrict)
    });
    let locals = new.body.iter().flat_map(|body| &body.locals).filter(|&&var| {
        let (variable, mut namesakes) = (
            &programs.transformed[var],
            old.into_iter().flat_map(|old| &old.body).flat_map(|body| &body.locals),
        );
        variable.restrict
            && task.pairing.is_changed(Side::Transformed, function)
            && !namesakes
                .any(|&old| programs.original[old].restrict && programs.original[old].name == variable.name)
    });
    parameters.map(|(_, var)| var).chain(locals).copied().collect()
}

fn broken_by_call(task: &Task, caller: FunctionId) -> Option<(VarId, Span)> {
    let tangled = tangled_calls(task, Side::Transformed, caller);
    let before =
        || task.pairing.original_of(caller).map_or(0, |old| tangled_calls(task, Side::Original, old).len());
    let is_new = |&&(callee, var, _): &&(FunctionId, VarId, Span)| {
        added(task, callee).contains(&var) || before() < tangled.len()
    };
    tangled.iter().find(is_new).map(|&(_, var, span)| (var, span))
}

/// The calls that may give a `restrict` parameter memory that the callee also reaches another way.
fn tangled_calls(task: &Task, side: Side, caller: FunctionId) -> Vec<(FunctionId, VarId, Span)> {
    let (program, mut found) = (side.of(task.pairing.programs), Vec::new());
    let callee_of = |instr: &Instr| match instr.kind {
        InstrKind::Call { callee: Callee::Function(id), .. } => {
            Some(id).filter(|&id| program[id].parameters.iter().any(|&var| program[var].restrict))
        }
        _ => None,
    };
    if program[caller].body.iter().flat_map(|body| body.instrs()).all(|instr| callee_of(instr).is_none()) {
        return found;
    }
    task.pairing.reach.of(side).for_each_instr(caller, |_, instr, overlaps| {
        let (Some(callee), InstrKind::Call { arguments, .. }) = (callee_of(instr), &instr.kind) else {
            return;
        };
        let statics = statics_named(program, [callee]).into_iter().map(|var| (var, reaching(var)));
        let given = program[callee].parameters.iter().copied().zip(arguments.iter().cloned());
        let pointers =
            given.filter(|(_, argument)| argument.ty == Scalar::Pointer).chain(statics).collect_vec();
        for ((a, first), (b, second)) in pointers.iter().cartesian_product(&pointers) {
            let are_read_only = [a, b].iter().all(|&&var| {
                program[var].points_to_constant || program[var].constant && program[var].is_static()
            });
            if a != b && program[*a].restrict && !are_read_only && overlaps.made_between(first, second) {
                found.push((callee, *a, instr.span));
            }
        }
    });
    found
}

fn broken_locally(task: &Task, function: FunctionId) -> Option<(VarId, Span)> {
    let program = task.pairing.programs.transformed;
    let (body, mut locals) = (program[function].body.as_ref()?, added(task, function));
    locals.retain(|var| body.locals.contains(var));
    locals.first()?;
    let (liveness, mut found) = (Liveness::new(program, body, []), None);
    let is_written = |var: VarId| {
        body.instrs().flat_map(|instr| accesses(program, instr)).any(|access| access == (var, true))
    };
    task.pairing.reach.transformed.for_each_instr(function, |block, instr, overlaps| {
        for (&local, (other, writes)) in locals.iter().cartesian_product(accesses(program, instr)) {
            let is_in_use = liveness.is_live_at(block, local)
                || body[block].instrs.iter().any(|it| it.target() == Some(local));
            if other != local && is_in_use && overlaps.made(local, other) && (writes || is_written(local)) {
                found.get_or_insert((local, instr.span));
            }
        }
    });
    found
}

/// The arrays and pointers through which an instruction reaches memory, and whether it writes there.
fn accesses(program: &Program, instr: &Instr) -> Vec<(VarId, bool)> {
    let mut found = Vec::new();
    let mut note = |place: &Place, writes: bool| match &place.base {
        Base::Var(var) => found.extend((!place.path.is_empty()).then_some((*var, writes))),
        Base::Pointee { pointer, .. } => pointer.for_each_load(&mut |inner| {
            found.extend(
                inner
                    .root()
                    .filter(|&var| program[var].cell_type().is_none_or(|ty| ty == Scalar::Pointer))
                    .map(|var| (var, writes)),
            );
        }),
    };
    if let InstrKind::Assign { place, .. } = &instr.kind {
        note(place, true);
    }
    instr.for_each_operand(&mut |operand: &Expr| operand.for_each_load(&mut |place| note(place, false)));
    found
}
