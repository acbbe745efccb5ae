//! Poses two functions, or two regions, as a [`Problem`]: which variables start equal, and which must end so.
//!
//! Leaving an input out only makes a proof harder. Leaving an output out would make it wrong, so
//! whatever is observed and cannot be paired stops the attempt.

use std::collections::BTreeSet;

use crate::problem::{Cause, Problem, Stuck};
use itertools::Itertools;
use presv_flow::kernel::{Kernel, NotModelled, Recipe, spell_out_loops};
use presv_flow::overlap::{Overlaps, holds_pointers};
use presv_ir::{
    Callee, Explanation, Expr, FunctionId, InstrKind, Pair, Program, Scalar, Side, Storage, Type, VarId,
};

use super::Task;
use super::demands::Distinctions;
use super::memory::{distinctions, hidden_storage, take_sizes_as_scalars};
use super::pairing::is_same_shape;
use super::sameness::Matcher;

/// A problem, and what posing it takes for granted.
pub(super) struct Posed {
    pub problem: Problem,
    pub distinctions: Distinctions,
    /// Why a proof of the problem would not settle the question. It may still fail in a telling way.
    pub gap: Option<Stuck>,
}

/// Two variables of the source programs that stand for the same thing.
pub(super) struct Link {
    pub variables: Pair<VarId>,
    pub starts_equal: bool,
    pub must_end_equal: bool,
}

/// The task's two functions, with `opaque` callees taken as proved rather than inlined.
pub(super) fn whole_functions(
    task: &Task,
    programs: Pair<&Program>,
    opaque: &[Pair<FunctionId>],
) -> Result<Posed, Stuck> {
    whole_kernels(task, kernels(task, programs, task.claim.functions, opaque)?)
}

/// The programs with the tail calls, `memset`s and `memcpy`s of the task's functions as loops, if they have any.
pub(super) fn with_loops_spelled_out(task: &Task) -> Option<Pair<Option<Program>>> {
    let (programs, claim) = (task.pairing.programs, task.claim);
    // Spelling out loses overflows, and puts the locals in a loop.
    if task.rules.strict_overflow || !claim.shared_locals.is_empty() || !claim.observed.is_empty() {
        return None;
    }
    let spelled = programs.zip(claim.functions).map(|(program, function)| spell_out_loops(program, function));
    spelled.as_ref().both().iter().any(|side| side.is_some()).then_some(spelled)
}

fn whole_kernels(task: &Task, kernels: Pair<Kernel>) -> Result<Posed, Stuck> {
    let (programs, claim) = (task.pairing.programs, task.claim);
    let parameters = programs.zip(claim.functions).map(|(program, function)| &program[function].parameters);
    let mut links = Vec::new();
    for (&original, &transformed) in parameters.original.iter().zip(parameters.transformed) {
        let variables = Pair { original, transformed };
        links.push(Link {
            variables,
            starts_equal: true,
            must_end_equal: reaches_observed_memory(task, variables, &task.options.ignore),
        });
    }
    links.extend(claim.shared_locals.iter().map(|&variables| Link {
        variables,
        starts_equal: true,
        must_end_equal: false,
    }));
    links.extend(claim.observed.iter().map(|&variables| Link {
        variables,
        starts_equal: false,
        must_end_equal: true,
    }));
    let at_entry = || task.pairing.reach.original.at_entry(claim.functions.original);
    pose(task, kernels, links, claim.assumed(), &task.options.ignore, at_entry)
}

pub(super) fn kernels(
    task: &Task,
    programs: Pair<&Program>,
    functions: Pair<FunctionId>,
    opaque: &[Pair<FunctionId>],
) -> Result<Pair<Kernel>, Stuck> {
    let close = |side: Side| {
        Kernel::with(side.of(programs), side.of(functions), &recipe(task, side, opaque)).map_err(not_modelled)
    };
    Ok(Pair { original: close(Side::Original)?, transformed: close(Side::Transformed)? })
}

pub(super) fn recipe(task: &Task, side: Side, opaque: &[Pair<FunctionId>]) -> Recipe {
    Recipe {
        opaque: opaque.iter().map(|&callee| side.of(callee)).collect(),
        exact_overflow: task.rules.strict_overflow,
        doubts_calls: side == Side::Original,
        dispatched: Vec::new(),
    }
}

pub(super) fn not_modelled(NotModelled { at, what }: NotModelled) -> Stuck {
    let why = Explanation::new(format!("{what} is not modelled")).label(at, "this has no model");
    Stuck::new(Cause::OutOfScope, why)
}

/// Is it a pointer or a struct, through which the caller may see writes, and not ignored?
pub(super) fn reaches_observed_memory(task: &Task, variables: Pair<VarId>, ignored: &[String]) -> bool {
    matches!(task.pairing.programs.original[variables.original].ty, Type::Pointer(_) | Type::Struct(_))
        && !is_ignored(task, variables, ignored)
}

/// Adds the static variables to `links`, and spells all links out in the kernels' variables.
pub(super) fn pose(
    task: &Task,
    kernels: Pair<Kernel>,
    mut links: Vec<Link>,
    mut conditions: Vec<Expr>,
    ignored: &[String],
    at_start: impl FnOnce() -> Overlaps,
) -> Result<Posed, Stuck> {
    let named = kernels.as_ref().map(|kernel| BTreeSet::from_iter(kernel.variables()));
    links.extend(static_links(task, kernels.as_ref(), named.as_ref(), &conditions, ignored)?);

    let (mut inputs, mut outputs, mut objects) = (Vec::new(), Vec::new(), Vec::new());
    for link in links {
        let parts = parts(task, kernels.as_ref(), named.as_ref(), &link)?;
        objects.extend(link.starts_equal.then(|| parts.clone()));
        for pair in parts {
            let source = &task.pairing.programs.original[link.variables.original];
            // The caller keeps its own copy of a struct, but shares what that points to.
            let is_copy = source.by_value
                && source.name != "_result"
                && kernels.original.id() == task.claim.functions.original
                && link.starts_equal
                && !kernels.original.has_row_pointers(pair.original);
            let is_handle = kernels.original.program()[pair.original].cell_type() == Some(Scalar::Pointer);
            inputs.extend(link.starts_equal.then_some(pair));
            outputs.extend((link.must_end_equal && !is_copy && !is_handle).then_some(pair));
        }
    }
    // A recursive call need not meet the conditions, and the induction would take them for granted.
    if kernels.as_ref().both().into_iter().any(is_recursive) {
        conditions.clear();
    }
    conditions.retain(|condition| reads_only_scalars(kernels.original.program(), condition));
    let result_observed = kernels.original.function().result != Type::Void;
    let (inputs, outputs) = (inputs.into_iter().unique().collect(), outputs.into_iter().unique().collect());
    let mut problem =
        Problem { kernels, inputs, outputs, result_observed, assumptions: conditions, rules: task.rules };
    let is_region = problem.kernels.original.id() != task.claim.functions.original;
    let (distinctions, gap) = match distinctions(task, &problem, at_start) {
        Ok(distinctions) => (distinctions, hidden_storage(task, &problem, is_region)),
        Err(overlap) => (Distinctions::new(), Some(overlap)),
    };
    take_sizes_as_scalars(&mut problem, &objects);
    Ok(Posed { problem, distinctions, gap })
}

fn is_ignored(task: &Task, variables: Pair<VarId>, ignored: &[String]) -> bool {
    task.pairing
        .programs
        .zip(variables)
        .both()
        .into_iter()
        .any(|(program, var)| ignored.contains(&program[var].name))
}

pub(super) fn static_links(
    task: &Task,
    kernels: Pair<&Kernel>,
    named: Pair<&BTreeSet<VarId>>,
    conditions: &[Expr],
    ignored: &[String],
) -> Result<Vec<Link>, Stuck> {
    let programs = task.pairing.programs;
    let mut in_conditions = BTreeSet::new();
    conditions
        .iter()
        .for_each(|condition| condition.for_each_load(&mut |place| in_conditions.extend(place.root())));
    let mut links = Vec::new();
    for (&original, &transformed) in &task.pairing.statics {
        let variables = Pair { original, transformed };
        let mut sides = kernels.zip(named).zip(variables).both().into_iter();
        let is_used = sides.any(|((kernel, named), var)| {
            named.contains(&var) || kernel.parts(var).iter().any(|part| named.contains(part))
        });
        if is_used
            || in_conditions.contains(&original)
            || programs.original[original].storage == Storage::Size
        {
            // With other initial values, the two would never have held the same.
            let starts_equal =
                Matcher::new(task.pairing, task.claim.functions).initialisers(original, transformed);
            let is_fixed = programs.zip(variables).both().into_iter().all(|(program, var)| {
                program[var].storage == Storage::Size
                    || (program[var].constant && !holds_pointers(program, &program[var].ty))
            });
            links.push(Link {
                variables,
                starts_equal,
                must_end_equal: !is_fixed && !is_ignored(task, variables, ignored),
            });
        }
    }

    let one_sided = |program: &Program, kernel: &Kernel, is_paired: &dyn Fn(VarId) -> bool| -> Vec<VarId> {
        let written = kernel.written();
        let is_seen = |&var: &VarId| {
            (program[var].storage == Storage::Global { exported: true }
                || program[var].is_static() && holds_pointers(program, &program[var].ty))
                && !ignored.contains(&program[var].name)
        };
        let is_written = |&var: &VarId| kernel.parts(var).iter().any(|part| written.contains(part));
        program.var_ids().filter(is_seen).filter(|&var| !is_paired(var)).filter(is_written).collect()
    };
    if let Some(&lost) =
        one_sided(programs.original, kernels.original, &|var| task.pairing.statics.contains_key(&var)).first()
    {
        let (name, file) = (&programs.original[lost].name, programs.transformed.file_name());
        let why =
            Explanation::new(format!("the original writes the global `{name}`, which {file} does not have"))
                .label(programs.original.locate(programs.original[lost].span), "declared here")
                .note(format!("if nothing uses its final content, pass --ignore {name}"));
        return Err(Stuck::new(Cause::Mismatch, why));
    }
    let is_paired = |var| task.pairing.statics.values().contains(&var);
    if let Some(&new) = one_sided(programs.transformed, kernels.transformed, &is_paired).first() {
        let variable = &programs.transformed[new];
        let why = Explanation::new(format!(
            "only the transformed side has the global `{}`, and writes it",
            variable.name
        ))
        .label(programs.transformed.locate(variable.span), "declared here")
        .note(format!("if nothing uses its final content, pass --ignore {}", variable.name));
        return Err(Stuck::new(Cause::Mismatch, why));
    }
    Ok(links)
}

/// The kernel variables of a link, side by side.
fn parts(
    task: &Task,
    kernels: Pair<&Kernel>,
    named: Pair<&BTreeSet<VarId>>,
    link: &Link,
) -> Result<Vec<Pair<VarId>>, Stuck> {
    let parts = kernels.zip(link.variables).map(|(kernel, var)| kernel.parts(var));
    let programs = kernels.map(Kernel::program);
    let pairs: Vec<_> = parts
        .original
        .iter()
        .zip(&parts.transformed)
        .map(|(&original, &transformed)| Pair { original, transformed })
        .collect();
    let same_type = |programs: Pair<&Program>, pair: Pair<VarId>| {
        is_same_shape(
            programs,
            &programs.original[pair.original].ty,
            &programs.transformed[pair.transformed].ty,
        )
    };
    let sources = task.pairing.programs;
    if !same_type(sources, link.variables)
        || parts.original.len() != parts.transformed.len()
        || !pairs.iter().all(|&pair| same_type(programs, pair))
    {
        let declared = sources
            .zip(link.variables)
            .map(|(program, var)| (program.locate(program[var].span), program.show_type(&program[var].ty)));
        let why = Explanation::new(format!(
            "`{}` has another type on each side",
            sources.original[link.variables.original].name
        ))
        .label(declared.transformed.0, declared.transformed.1)
        .label(declared.original.0, declared.original.1);
        return if link.must_end_equal { Err(Stuck::new(Cause::OutOfScope, why)) } else { Ok(Vec::new()) };
    }
    // A pointer that is only handed on, such as `stderr`, has no parts but is an input.
    let is_named = named.zip(link.variables).both().into_iter().any(|(named, var)| named.contains(&var));
    Ok(if pairs.is_empty() && is_named { vec![link.variables] } else { pairs })
}

pub(super) fn is_recursive(kernel: &Kernel) -> bool {
    kernel.body().instrs().any(|instr| matches!(instr.kind, InstrKind::Call { callee: Callee::Function(id), .. } if id == kernel.id()))
}

fn reads_only_scalars(program: &Program, condition: &Expr) -> bool {
    let mut plain = true;
    condition.walk(&mut |part| plain &= part.ty != Scalar::Pointer);
    condition.for_each_load(&mut |place| {
        plain &= place.as_var().is_some_and(|var| matches!(program[var].ty, Type::Scalar(_)))
    });
    plain
}
