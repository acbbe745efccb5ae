//! A file of bare statements, as in the paper: one function, whose parameters are the variables
//! that it reads before writing them.
//!
//! Parameters are paired by position, so against another program the file takes over that one's
//! name and parameter list. Variables find their place in it by name, and otherwise in order.

use itertools::Itertools;
use presv_ir::{Body, Function, FunctionId, Span, Storage, Type, VarId, Variable};

use super::counterpart::Counterpart;
use super::lower::{Lowerer, Unit, read_before_written};
use super::syntax::{self, File};
use super::{Fault, written};

/// The function's name, unless the other side gives it one.
const NAME: &str = "kernel";

pub(super) fn lower(unit: &mut Unit, file: File, counterpart: Option<&Counterpart>) -> Result<(), Fault> {
    let statements = written::with_initialisers(&file.globals, &file.statements);
    let Some(span) = statements.first().map(|first| first.span) else {
        return Err(Fault::invalid(Span::default(), "the file holds no statement and no function"));
    };
    unit.is_headerless = true;
    written::declare_prototypes(unit, &file)?;
    let other = counterpart.and_then(|counterpart| Some((counterpart, counterpart.only_function()?)));
    let headed = other.filter(|(counterpart, _)| !counterpart.is_headerless);
    let id = unit.function(other.map_or(NAME, |(_, theirs)| &theirs.name), span);
    unit.program[id].body = Some(Body::default());

    unit.program[id].scops = file.scops;

    let mut declared = file.globals;
    if let Some((counterpart, theirs)) = headed {
        borrow_signature(unit, id, counterpart, theirs);
        let is_parameter =
            |name: &str| theirs.parameters.iter().any(|&var| counterpart.program[var].name == name);
        let globals: Vec<_> = declared
            .extract_if(.., |ours| !is_parameter(&ours.name) && counterpart.global(&ours.name).is_some())
            .collect();
        for mut global in globals {
            global.initial = None;
            let var = unit.declare_globals(&[global], &[])?[0];
            if let Some(theirs) =
                counterpart.global(&unit.program[var].name).filter(|theirs| theirs.ty == unit.program[var].ty)
            {
                unit.program[var] = Variable { span: unit.program[var].span, ..theirs };
            }
        }
    }
    let mut lowerer = Lowerer::new(unit, id);
    lowerer.declare_on_use();
    let borrowed: Vec<_> = declared.extract_if(.., |ours| lowerer.knows(&ours.name)).collect();
    borrowed.iter().try_for_each(|ours| lowerer.restate(ours))?;
    lowerer.declare(&declared, |_| Storage::Local)?;
    match lowerer.lower(&statements) {
        Err(fault) if !fault.is_invalid => {
            let text = Some(Span { start: 0, ..span.to(statements[statements.len() - 1].span) });
            unit.give_up(id, &syntax::Function { statements, text, ..Default::default() }, fault);
            return Ok(());
        }
        outcome => outcome?,
    }
    lowerer.settle_result();

    let (program, body) = lowerer.parts();
    let mut inputs = read_before_written(body, &body.locals);
    inputs.retain(|&var| program[var].storage == Storage::Local && program[var].ty.scalar().is_some());
    let parameters = match other {
        None => inputs,
        Some((counterpart, theirs)) if counterpart.is_headerless => {
            joint_inputs(&mut lowerer, inputs, counterpart, theirs)
        }
        Some(_) => fill_gaps(&mut lowerer, id, &inputs),
    };
    lowerer.set_parameters(parameters);
    lowerer.finish()
}

/// Gives the function the other side's result type and parameters.
fn borrow_signature(unit: &mut Unit, id: FunctionId, counterpart: &Counterpart, theirs: &Function) {
    let span = unit.program[id].span;
    let stand_in = |&var: &VarId| {
        let Variable { name, ty, .. } = &counterpart.program[var];
        let ty = if let Type::Scalar(_) = ty { ty.clone() } else { Type::Pointer(Box::new(Type::Void)) };
        unit.program.add_variable(Variable::new(name, ty, Storage::Parameter, span))
    };
    let parameters: Vec<_> = theirs.parameters.iter().map(stand_in).collect();
    for position in 0..parameters.len() {
        counterpart.lend_parameter(theirs, position, &parameters, &mut unit.program);
    }
    unit.program[id].parameters = parameters;
    if let Type::Scalar(_) = theirs.result {
        unit.program[id].result = theirs.result.clone();
    }
}

/// The borrowed parameters. When as many of them go unmentioned as there are other inputs, those
/// inputs take their places in order; otherwise they stay locals that are read before they are written.
fn fill_gaps(lowerer: &mut Lowerer, id: FunctionId, inputs: &[VarId]) -> Vec<VarId> {
    let (program, _) = lowerer.parts();
    let mut parameters = program[id].parameters.clone();
    let mut in_extents = Vec::new();
    for parameter in parameters.iter().map(|&var| &program[var]) {
        let mut note =
            |extent: &presv_ir::Expr| extent.for_each_load(&mut |place| in_extents.extend(place.root()));
        parameter.ty.for_each_extent(&mut note);
        parameter.declared_extent.iter().for_each(note);
    }
    let gaps = parameters
        .iter_mut()
        .filter(|var| !lowerer.is_mentioned(**var) && !in_extents.contains(var))
        .collect_vec();
    if gaps.len() == inputs.len() {
        gaps.into_iter().zip(inputs).for_each(|(gap, input)| *gap = *input);
    }
    parameters
}

/// The inputs of both files, the original's first. Both sides work out the same list.
fn joint_inputs(
    lowerer: &mut Lowerer,
    inputs: Vec<VarId>,
    counterpart: &Counterpart,
    theirs: &Function,
) -> Vec<VarId> {
    let other = counterpart.program;
    let ours: Vec<_> = inputs.iter().map(|&var| (lowerer.parts().0[var].name.clone(), var)).collect();
    let only_ours =
        ours.iter().filter(|(name, _)| other.variables.iter().all(|var| var.name != *name)).collect_vec();
    let only_theirs = theirs.parameters.iter().filter(|&&var| !lowerer.knows(&other[var].name)).collect_vec();
    let renamed = |var: VarId| {
        let position = only_theirs.iter().position(|&&theirs| theirs == var)?;
        (only_ours.len() == only_theirs.len()).then(|| only_ours[position].1)
    };
    let mut ours_for_theirs = Vec::new();
    for &var in &theirs.parameters {
        let same_name = ours.iter().find(|(name, _)| *name == other[var].name).map(|&(_, ours)| ours);
        let unread =
            || Variable::new(&other[var].name, other[var].ty.clone(), Storage::Parameter, Span::default());
        ours_for_theirs.push(same_name.or(renamed(var)).unwrap_or_else(|| lowerer.add_variable(unread())));
    }
    let (first, second) =
        if counterpart.is_original { (ours_for_theirs, inputs) } else { (inputs, ours_for_theirs) };
    first.into_iter().chain(second).unique().collect()
}
