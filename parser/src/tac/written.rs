//! Functions with headers, written by hand or by [`print`](super::print). Everything is declared.

use itertools::Itertools;
use presv_ir::{self as ir, FileId, FunctionId, Storage, VarId};

use super::Fault;
use super::lower::{Lowerer, Unit};
use super::syntax::{Declaration, Expr, File, Function, Kind, Statement};

pub(super) fn lower(unit: &mut Unit, file: &File) -> Result<(), Fault> {
    declare_file_scope(unit, file)?;
    let defined = || file.functions.iter().filter(|function| function.text.is_some());
    let ids = defined().map(|function| declare_function(unit, function)).collect::<Result<Vec<_>, _>>()?;
    for (function, id) in defined().zip(ids) {
        let mut lowerer = Lowerer::new(unit, id);
        let statements = with_initialisers(&function.locals, &function.statements);
        lowerer.declare(&function.locals, |declared| match declared.ty.has("static") {
            true => Storage::Static(id),
            false => Storage::Local,
        })?;
        let outcome = lowerer.lower(&statements).and_then(|()| lowerer.finish());
        match outcome {
            Err(fault) if !fault.is_invalid => unit.give_up(id, function, fault),
            outcome => outcome?,
        }
    }
    unit.program.is_complete = true;
    restore_names(&mut unit.program);
    Ok(())
}

/// Takes the `$` off escaped names, and makes a static `f.x` the static local `x` of the function `f`.
fn restore_names(program: &mut ir::Program) {
    for var in program.var_ids() {
        let name = program[var].name.clone();
        let mut parts = name.split('.');
        if let (Storage::Global { exported: false }, Some(owner), Some(own)) =
            (program[var].storage, parts.next().and_then(|name| program.function_named(name)), parts.next())
            && program[owner].body.is_some()
        {
            (program[var].storage, program[var].name) = (Storage::Static(owner), own.to_owned());
        }
    }
    let variables = program.variables.iter_mut().map(|variable| &mut variable.name);
    for name in variables.chain(program.functions.iter_mut().map(|function| &mut function.name)) {
        if name.starts_with('$') {
            name.remove(0);
        }
    }
}

fn attributes(function: &Function) -> ir::Attributes {
    function.head.ty.attributes().map(|name| (name.to_owned(), String::new())).collect()
}

/// Declares the globals, and the functions that have only a prototype.
pub(super) fn declare_file_scope(unit: &mut Unit, file: &File) -> Result<(), Fault> {
    // Printed functions each bring their globals, so a file of several repeats some.
    let source = unit.program.sources.file(FileId(0));
    let text = |span: ir::Span| &source.text()[span.start as usize..span.end as usize];
    let spelling = |global: &&Declaration| (global.name.clone(), text(global.whole));
    let globals: Vec<_> = file.globals.iter().unique_by(spelling).cloned().collect();
    unit.declare_globals(&globals, &file.types.iter().unique_by(|ty| text(ty.span)).collect_vec())?;
    declare_prototypes(unit, file)
}

pub(super) fn declare_prototypes(unit: &mut Unit, file: &File) -> Result<(), Fault> {
    for prototype in file.functions.iter().filter(|function| function.text.is_none()) {
        let id = unit.function(&prototype.head.name, prototype.head.span);
        unit.program[id].result = Lowerer::new(unit, id).resolve(&prototype.head)?;
        unit.program[id].attributes = attributes(prototype);
        let types = prototype.parameters.iter().map_while(|parameter| match parameter.ty.layers.is_empty() {
            true => parameter.ty.scalar(),
            false => Some(ir::Scalar::Pointer),
        });
        unit.argument_types.insert(id, types.collect());
    }
    Ok(())
}

/// The statements, with an assignment at the place of each local's initialiser.
pub(super) fn with_initialisers(locals: &[Declaration], statements: &[Statement]) -> Vec<Statement> {
    let assignments = locals.iter().filter(|local| !local.ty.has("static")).filter_map(|local| {
        let value = local.initial.clone()?;
        let span = local.span.to(value.span);
        Some(Kind::Assign(Expr::name(&local.name, local.span), value).at(span))
    });
    itertools::merge_join_by(assignments, statements.iter().cloned(), |a, b| a.span.start < b.span.start)
        .map(itertools::Either::into_inner)
        .collect()
}

fn declare_function(unit: &mut Unit, function: &Function) -> Result<FunctionId, Fault> {
    let Declaration { name, span, .. } = &function.head;
    let id = unit.function(name, *span);
    if unit.program[id].body.is_some() {
        return Err(Fault::invalid(*span, format!("`{name}` is defined twice")));
    }
    let mut lowerer = Lowerer::new(unit, id);
    let result = lowerer.resolve(&function.head)?;
    let parameters: Vec<VarId> = lowerer.declare(&function.parameters, |_| Storage::Parameter)?;
    let (name, exported) = (name.clone(), !function.head.ty.has("static"));
    unit.program[id] = ir::Function {
        parameters,
        result,
        exported,
        body: Some(ir::Body::default()),
        attributes: attributes(function),
        scops: function.scops.clone(),
        ..ir::Function::new(name, *span)
    };
    Ok(id)
}
