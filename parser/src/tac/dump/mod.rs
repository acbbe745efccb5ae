//! GCC's `-fdump-tree-cfg` and `-fdump-tree-optimized` dumps.
//!
//! A dump is brought into the shape of handwritten code, in which every name is declared and every
//! access has subscripts:
//!
//! 1. [`normalise`] settles labels, calls that never return, and GCC's built-in functions.
//! 2. [`names`] tells locals, their SSA versions and globals apart.
//! 3. [`bases`] finds the one object that each pointer points into.
//! 4. [`types`] works out the types that are not stated, across the whole file.
//! 5. [`access`] turns byte offsets into subscripts, with the arithmetic of [`offsets`].
//!
//! A function that fails any step has no model. The others are not affected.

mod access;
mod bases;
mod names;
mod normalise;
mod offsets;
mod types;

use indexmap::IndexMap;
use itertools::Itertools;
use presv_ir::library::math_function;
use presv_ir::{Body, FunctionId, Scalar, Span, Storage, Type, Variable};
use rustc_hash::FxHashSet;

use self::bases::{Bases, STREAMS};
use self::names::{Locals, Role};
use self::types::{Key, Types};
use super::counterpart::{Counterpart, cells};
use super::lower::{Lowerer, Unit};
use super::syntax::{self, Declaration, File, Function, Layer, Op, Statement};
use super::{Fault, Omissions, written};

/// A function after the first three steps.
struct Analysed {
    statements: Vec<Statement>,
    locals: Locals,
    bases: Bases,
}

pub(super) fn lower(unit: &mut Unit, mut file: File, omissions: Omissions) -> Result<(), Fault> {
    written::declare_file_scope(unit, &file)?;
    unit.is_dump = true;
    file.functions.retain(|function| function.text.is_some());
    let counterpart = omissions.counterpart();
    let functions = distinct(file.functions);
    functions.iter().try_for_each(normalise::check_labels)?;

    let mut analysed: Vec<_> = functions.iter().map(|function| analyse(function, counterpart)).collect();
    let mut types = Types::new(&functions, unit);
    for (function, outcome) in functions.iter().zip(&mut analysed) {
        if let Some(conflict) =
            outcome.as_ref().ok().and_then(|analysed| types.constrain(function, analysed).err())
        {
            *outcome = Err(conflict);
        }
    }
    types.complete(omissions);

    declare_globals(unit, &functions, &analysed, &types, counterpart);
    let ids = declare_functions(unit, &functions, &types, counterpart);
    for ((function, analysed), id) in functions.iter().zip(analysed).zip(ids) {
        if let Err(fault) = analysed.and_then(|analysed| lower_body(unit, id, function, &analysed, &types)) {
            let what =
                if fault.is_invalid { format!("this line of the dump ({})", fault.what) } else { fault.what };
            unit.give_up(id, function, Fault::no_model(fault.at, what));
        }
    }
    Ok(())
}

/// GCC prints the clones of a function under one name, so a call does not say which it means.
fn distinct(functions: Vec<Function>) -> Vec<Function> {
    let mut by_name = IndexMap::<String, Function>::new();
    for function in functions {
        let (at, text) = (function.head.span, function.text);
        let merge = |first: &mut Function| {
            first.unread = Some(Fault::no_model(at, "one of several functions with this name"));
            first.text = first.text.zip(text).map(|(first, last)| first.to(last));
        };
        by_name.entry(function.head.name.clone()).and_modify(merge).or_insert(function);
    }
    by_name.into_values().collect()
}

fn analyse(function: &Function, counterpart: Option<&Counterpart>) -> Result<Analysed, Fault> {
    function.unread.clone().map_or(Ok(()), Err)?;
    let mut statements = normalise::statements(function, counterpart)?;
    let locals = names::resolve(function, &mut statements, counterpart)?;
    normalise::wrap_odd_widths(&mut statements, &locals)?;
    let theirs = counterpart.and_then(|other| Some((other.program, other.function(&function.head.name)?)));
    let is_pointer = |position: usize, ours: &Declaration| {
        let lent = theirs.and_then(|(program, theirs)| Some(&program[*theirs.parameters.get(position)?].ty));
        ours.ty.is_pointer() || (ours.ty.scalar().is_none() && matches!(lent, Some(Type::Pointer(_))))
    };
    let pointers =
        function.parameters.iter().enumerate().filter(|(position, ours)| is_pointer(*position, ours));
    let bases = Bases::new(&statements, &locals, pointers.map(|(_, parameter)| parameter.name.as_str()))?;
    Ok(Analysed { statements, locals, bases })
}

fn declare_globals(
    unit: &mut Unit,
    functions: &[Function],
    analysed: &[Result<Analysed, Fault>],
    types: &Types,
    counterpart: Option<&Counterpart>,
) {
    // The most subscripts that each global takes, if it is ever accessed by name.
    let mut globals = IndexMap::<&str, (Span, Option<usize>)>::new();
    for (function, analysed) in functions.iter().zip(analysed) {
        let Ok(Analysed { statements, locals, .. }) = analysed else {
            // Of a function without a model, only the names that the other side knows are sure to be globals.
            syntax::walk(&function.statements, |expr| {
                let known = expr
                    .as_name()
                    .filter(|name| counterpart.is_some_and(|other| other.global(name).is_some()));
                if let Some(name) = known {
                    globals.entry(name).or_insert((expr.span, None));
                }
            });
            continue;
        };
        let mut pending: Vec<_> =
            statements.iter().flat_map(|statement| statement.kind.exprs()).rev().collect();
        while let Some(expr) = pending.pop() {
            let is_address = matches!(expr.op, Op::Prefix("&"));
            let (root, subscripts) =
                if is_address { expr.operands[0].subscripted() } else { expr.subscripted() };
            if let Some(name) = root.as_name().filter(|&name| name != "MEM" && !locals.contains_key(name)) {
                let (_, rank) = globals.entry(name).or_insert((root.span, None));
                *rank = (*rank).max(Some(subscripts.len()).filter(|&count| count > 0 || !is_address));
            }
            pending.extend(subscripts.into_iter().chain(&root.operands));
        }
    }
    // A dump that never names a global still has it, and leaves it alone.
    for name in counterpart
        .iter()
        .flat_map(|other| other.exported_globals().filter(|name| other.global(name).is_some()))
    {
        globals.entry(name).or_default();
    }
    for (name, (span, rank)) in globals {
        if unit.globals.contains_key(name) {
            continue;
        }
        let cell = types.get(&Key::Global(name.to_owned()));
        let lent = counterpart
            .and_then(|other| other.global(name))
            .filter(|lent| cell.is_none_or(|_| cells(&lent.ty) == cell));
        let lent = lent.filter(|lent| rank.is_none_or(|rank| rank == lent.ty.extents().len()));
        let ty = match (cell, rank) {
            _ if STREAMS.contains(&name) => {
                Type::Pointer(Box::new(Type::Opaque { name: "FILE".to_owned(), size: 1 }))
            }
            (Some(cell), Some(0)) => Type::Scalar(cell),
            (Some(cell), None | Some(1)) => {
                Type::Array { element: Box::new(Type::Scalar(cell)), extent: None }
            }
            _ => unknown_type(),
        };
        let global =
            lent.unwrap_or_else(|| Variable::new(name, ty, Storage::Global { exported: true }, span));
        let var = unit.program.add_variable(Variable { span, ..global });
        unit.globals.insert(name.to_owned(), var);
    }
}

fn declare_functions(
    unit: &mut Unit,
    functions: &[Function],
    types: &Types,
    counterpart: Option<&Counterpart>,
) -> Vec<FunctionId> {
    let ids: Vec<_> =
        functions.iter().map(|function| unit.function(&function.head.name, function.head.span)).collect();
    let mut called = FxHashSet::default();
    for function in functions {
        syntax::walk(&function.statements, |expr| match &expr.op {
            Op::Call(name) if *name != function.head.name => {
                called.insert(name.as_str());
            }
            _ => {}
        });
    }
    for (function, &id) in functions.iter().zip(&ids) {
        let name = function.head.name.as_str();
        let theirs =
            counterpart.and_then(|other| other.function(name)).filter(|theirs| theirs.body.is_some());
        let mut parameters = Vec::new();
        for parameter in &function.parameters {
            let cell = types.get(&Key::local(function, &parameter.name));
            let ty = parameter_type(&mut Lowerer::new(unit, id), parameter, cell);
            let variable = Variable::new(&parameter.name, ty, Storage::Parameter, parameter.span);
            let (restrict, points_to_constant) =
                (parameter.ty.is_restricted(), parameter.ty.points_to_constant());
            parameters.push(unit.program.add_variable(Variable { restrict, points_to_constant, ..variable }));
        }
        if let Some((other, theirs)) = counterpart.zip(theirs) {
            for (position, &ours) in parameters.iter().enumerate() {
                let (spelt, ours) = (&function.parameters[position].ty, &unit.program[ours].ty);
                let may_be_pointer = spelt.is_pointer() || spelt.scalar().is_none();
                let lent = theirs.parameters.get(position).map(|&var| &other.program[var].ty);
                let is_like = |lent: &Type| cells(ours).is_none_or(|_| cells(ours) == cells(lent));
                // A dump's flat view of an array says less than our own rows do.
                let adds =
                    |lent: &Type| other.program.is_c || rank(lent) > rank(ours) || cells(ours).is_none();
                if lent.is_some_and(|lent| matches!(lent, Type::Pointer(_)) && is_like(lent) && adds(lent))
                    && may_be_pointer
                {
                    other.lend_parameter(theirs, position, &parameters, &mut unit.program);
                }
            }
        }
        let declared = &mut unit.program[id];
        // A dump does not say what is `static`. What GCC made, or calls and the other side lacks, is a helper.
        declared.exported = theirs.map_or(!called.contains(name) && !name.contains('.'), |theirs| {
            theirs.exported || counterpart.is_some_and(|other| !other.program.is_c)
        });
        declared.result = match types.get(&Key::Result(name.to_owned())) {
            _ if function.head.ty.is_pointer() => Type::Pointer(Box::new(Type::Void)),
            _ if function.head.ty.base() == "void" => Type::Void,
            result => result.map_or_else(unknown_type, Type::Scalar),
        };
        (declared.parameters, declared.body) = (parameters, Some(Body::default()));
    }
    ids
}

/// A pointer to rows of a length that the dump does not state becomes a pointer to cells.
fn parameter_type(lowerer: &mut Lowerer, parameter: &Declaration, cell: Option<Scalar>) -> Type {
    let innermost = cell.map_or_else(|| Type::Opaque { name: parameter.ty.base(), size: 1 }, Type::Scalar);
    let is_flat = parameter.ty.layers.iter().any(|layer| matches!(layer, Layer::Array(None)));
    let layers = parameter.ty.layers.iter().filter(|layer| !is_flat || matches!(layer, Layer::Pointer));
    lowerer.wrap(innermost, &layers.cloned().collect_vec()).unwrap_or_else(|_| unknown_type())
}

fn lower_body(
    unit: &mut Unit,
    id: FunctionId,
    function: &Function,
    analysed: &Analysed,
    types: &Types,
) -> Result<(), Fault> {
    let Analysed { statements, locals, bases } = analysed;
    let mut externals = Vec::new();
    syntax::walk(statements, |expr| match &expr.op {
        Op::Call(name)
            if math_function(name).is_none() && !name.starts_with('.') && !name.starts_with("__builtin_") =>
        {
            externals.push((name, expr.span));
        }
        _ => {}
    });
    for (name, span) in externals {
        let callee = unit.function(name, span);
        if unit.program[callee].body.is_none() {
            unit.program[callee].result =
                types.get(&Key::Result(name.clone())).map_or(Type::Void, Type::Scalar);
            unit.argument_types.entry(callee).or_insert_with(|| types.arguments(name));
        }
    }
    if let Type::Opaque { .. } = unit.program[id].result {
        return Err(unstated("the result", function.head.span));
    }
    let mut lowerer = Lowerer::new(unit, id);
    for (name, local) in
        locals.iter().filter(|(name, local)| local.role != Role::Parameter && !bases.is_pointer(name))
    {
        let stated = local.declaration.as_ref();
        if stated.is_some_and(|declared| declared.ty.is_pointer()) {
            return Err(Fault::no_model(
                local.span,
                "a pointer that does not come from a parameter or a variable",
            ));
        }
        let key = Key::local(function, name);
        let cell = types
            .get(&key)
            .ok_or_else(|| unstated(&format!("`{}`", types.source_of(&key).unwrap_or(name)), local.span))?;
        let ty = lowerer.wrap(Type::Scalar(cell), stated.map_or(&[], |declared| &declared.ty.layers))?;
        if ty.extents().iter().any(|extent| extent.and_then(|extent| extent.as_integer()).is_none()) {
            return Err(Fault::no_model(local.span, "a local array of variable length in a dump"));
        }
        let is_made_by_gcc = (name.contains('.') || syntax::unversioned(name) == Some(""))
            && !ty.is_array()
            && !local.is_addressed;
        let storage = match local.role {
            Role::Static => Storage::Static(id),
            _ if is_made_by_gcc => {
                lowerer.bind_foldable(name, cell, local.span);
                continue;
            }
            Role::Version => Storage::Temporary,
            Role::Variable | Role::Parameter => Storage::Local,
        };
        let constant = local.role == Role::Static && stated.is_some_and(|declared| declared.ty.has("const"));
        let var = lowerer.bind(name, Variable { constant, ..Variable::new(name, ty, storage, local.span) });
        if let Some(initial) =
            stated.and_then(|declared| declared.initial.as_ref()).filter(|_| local.role == Role::Static)
        {
            lowerer.initialise(var, initial)?;
        }
    }
    let statements = access::with_subscripts(&mut lowerer, analysed, types)?;
    lowerer.lower(&statements)?;
    lowerer.finish()
}

/// How many subscripts reach a cell.
fn rank(ty: &Type) -> usize {
    if let Type::Pointer(row) = ty { 1 + row.extents().len() } else { ty.extents().len() }
}

fn unknown_type() -> Type {
    Type::Opaque { name: "an unknown type".to_owned(), size: 1 }
}

fn unstated(subject: &str, at: Span) -> Fault {
    Fault::no_model(
        at,
        format!("{subject}, whose type neither file states (a declaration may stand before the dump),"),
    )
}
