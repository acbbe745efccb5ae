//! Where a kernel's arrays, which never overlap and which only its own code reaches, stand for the
//! memory of the source.
//!
//! This is the one guard between the provers' picture of memory and C's. A problem that fails it may
//! still be tried for the hints that it gives, but its proof settles nothing.

use std::cell::LazyCell;
use std::collections::BTreeSet;

use crate::problem::{Cause, Problem, Stuck};
use itertools::Itertools;
use presv_flow::kernel::{Kernel, may_do_anything};
use presv_flow::overlap::{Distinct, Overlaps};
use presv_ir::library::{Usage, is_volatile};
use presv_ir::{
    Callee, Explanation, ExprKind, InstrKind, Pair, Program, Scalar, Side, Type, VarId, address_taken,
};

use super::Task;
use super::demands::Distinctions;

/// An array of either kernel, or of both.
type Array = Pair<Option<VarId>>;

/// The statements of distinctness that a proof of the problem would rest on, over the original's
/// variables. `at_start` gives the overlaps that the original has made by the start of its kernel.
pub(super) fn distinctions(
    task: &Task,
    problem: &Problem,
    at_start: impl FnOnce() -> Overlaps,
) -> Result<Distinctions, Stuck> {
    let (kernels, at_start) = (problem.kernels.as_ref(), LazyCell::new(at_start));
    let (source, function) = (task.pairing.programs.original, task.claim.functions.original);
    let stated = Distinct::stated(source, function, task.rules.no_alias).through(kernels.original);
    let written = kernels.map(Kernel::written);
    let writes = |side: Side, array: Array| side.of(array).is_some_and(|var| written.of(side).contains(&var));
    let root = |array: Array| array.original.map(|var| kernels.original.source_of(var));
    let origin = |array: Array| array.original.and_then(|var| kernels.original.origin(var));
    let mut kept = BTreeSet::new();
    kernels.original.for_each_handed_on(|_, usage, var| kept.extend(usage.is_none().then_some(var)));
    // A callee may store a `restrict` pointer where the other one is loaded from.
    let is_restricted = |array: Array, other: Array| {
        let may_come_back = array.original.is_some_and(|var| kept.contains(&var))
            && other.original.is_some_and(|var| is_loaded(kernels.original, var));
        origin(array).is_some_and(|it| it.is_restricted) && !may_come_back
    };
    let mut distinctions = Distinctions::new();
    for pair in arrays(problem).into_iter().combinations_with_replacement(2) {
        let (a, b) = (pair[0], pair[1]);
        let Some((side, x, y)) =
            Side::BOTH.into_iter().find_map(|side| Some((side, side.of(a)?, side.of(b)?)))
        else {
            continue;
        };
        let (kernel, reach) = (side.of(kernels), task.pairing.reach.of(side));
        let rows = || kernels.zip(a).both().into_iter().filter_map(|(kernel, var)| Some((kernel, var?)));
        let [original_writes, transformed_writes] = Side::BOTH.map(|side| writes(side, a) || writes(side, b));
        if !(original_writes || transformed_writes)
            || !kernel.may_overlap(x, y)
            || (a == b && Kernel::keep_to_one_row(rows()))
        {
            continue;
        }
        let roots = root(a).zip(root(b));
        if roots.is_some_and(|(a, b)| at_start.made(a, b)) {
            return Err(overlap(kernel, x, y, "may be made to reach the same memory"));
        }
        let is_private = |array: Array, var: VarId| match (root(array), kernel.origin(var)) {
            (Some(root), _) if !source[root].is_static() => !at_start.is_open(root),
            (_, origin) => {
                origin.is_some_and(|origin| !origin.is_behind_pointer && !reach.escapes(origin.root))
            }
        };
        let is_stated = task.rules.no_alias
            || is_restricted(a, b)
            || is_restricted(b, a)
            || roots.is_some_and(|(a, b)| stated.holds_throughout(a, b));
        // What the original only reads may overlap, whatever is stated.
        if !((is_stated && original_writes) || is_private(a, x) || is_private(b, y)) {
            return Err(overlap(
                kernel,
                x,
                y,
                if is_stated { "may overlap, since the original writes neither" } else { "may overlap" },
            ));
        }
        let is_number = |root: VarId| !source[root].is_static() && matches!(source[root].ty, Type::Scalar(_));
        distinctions.extend(roots.filter(|&(a, b)| !is_number(a) && !is_number(b)));
    }
    Ok(distinctions)
}

/// Is it reached through a pointer that a callee can set?
fn is_loaded(kernel: &Kernel, var: VarId) -> bool {
    let is_static = kernel.program()[var].is_static();
    kernel
        .origin(var)
        .is_some_and(|origin| origin.row_subscripts.is_some() || (origin.is_behind_pointer && is_static))
}

/// The variables that either kernel names, each with its partner.
fn arrays(problem: &Problem) -> Vec<Array> {
    let named = problem.kernels.as_ref().map(|kernel| BTreeSet::from_iter(kernel.variables()));
    let is_named = |pair: &&Pair<VarId>| {
        named.original.contains(&pair.original) || named.transformed.contains(&pair.transformed)
    };
    let mut arrays = problem
        .inputs
        .iter()
        .chain(&problem.outputs)
        .filter(is_named)
        .unique()
        .map(|pair| pair.map(Some))
        .collect_vec();
    for side in Side::BOTH {
        let kernel = problem.kernels.of(side);
        let is_alone = |&&var: &&VarId| {
            kernel.program()[var].is_static() && arrays.iter().all(|&array| side.of(array) != Some(var))
        };
        let alone = named
            .of(side)
            .iter()
            .filter(is_alone)
            .map(|&var| Side::PAIR.map(|it| (it == side).then_some(var)));
        arrays.extend(alone.collect_vec());
    }
    arrays
}

fn overlap(kernel: &Kernel, a: VarId, b: VarId, how: &str) -> Stuck {
    let program = kernel.program();
    let subject = if a == b {
        format!("the rows of `{}`", program[a].name)
    } else {
        format!("`{}` and `{}`", program[a].name, program[b].name)
    };
    let why = Explanation::new(format!("{subject} {how}, and no proof was found that allows for it"));
    Stuck::new(Cause::Overlap, why.label(program.locate(program[b].span), "declared here"))
}

/// What else kernels do not show: memory that cannot be written, and what a callee can reach or free.
/// The kernels of a region are `followed` by code that may call out.
pub(super) fn hidden_storage(task: &Task, problem: &Problem, is_followed: bool) -> Option<Stuck> {
    let kernels = problem.kernels.as_ref();
    let (closed, written) = (kernels.map(Kernel::program), kernels.map(Kernel::written));
    let is_read_only = |pair: &&Pair<VarId>| {
        let root =
            &task.pairing.programs.original.variables.get(kernels.original.source_of(pair.original).index());
        // Whether a stored pointer leads to `const` is not known.
        let may_be_constant = root.is_some_and(|root| root.points_to_constant)
            || kernels.original.has_row_pointers(pair.original);
        may_be_constant
            && !written.original.contains(&pair.original)
            && written.transformed.contains(&pair.transformed)
    };
    if let Some(pair) = problem.inputs.iter().find(is_read_only) {
        return Some(stuck(
            closed.transformed,
            pair.transformed,
            "is written only by the transformed side, and need not be writable",
        ));
    }
    let handed_on = address_taken(kernels.transformed.body());
    let is_resized = |pair: &&Pair<VarId>| {
        let sizes = closed.zip(**pair).map(|(program, var)| program[var].ty.size(program));
        handed_on.contains(&pair.transformed) && sizes.original != sizes.transformed
    };
    if let Some(pair) = problem.inputs.iter().chain(&problem.outputs).find(is_resized) {
        return Some(stuck(
            closed.transformed,
            pair.transformed,
            "goes to a callee, and has another size on each side",
        ));
    }
    kernels.both().into_iter().find_map(|kernel| beyond_arguments(kernel, is_followed))
}

/// A call that may touch more than the arrays that the kernel shows it to touch.
fn beyond_arguments(kernel: &Kernel, is_followed: bool) -> Option<Stuck> {
    let (program, body) = (kernel.program(), kernel.body());
    let repeats = !presv_ir::cfg::Cfg::new(body).loops().is_empty();
    let may_come_back = is_followed
        || repeats
        || body.instrs().filter(|instr| kernel.is_call_out(instr)).count() > 1
        || kernel.variables().into_iter().any(|var| is_loaded(kernel, var));
    for instr in body.instrs() {
        let InstrKind::Call { callee: Callee::Function(callee), arguments, .. } = &instr.kind else {
            continue;
        };
        let is_scan = program
            .library_function(*callee)
            .is_some_and(|entry| entry.positions(Usage::ScanFormat).count() > 0);
        for (position, argument) in arguments.iter().enumerate().filter(|(_, it)| it.ty == Scalar::Pointer) {
            let usage = kernel.usage(*callee, arguments, position);
            let reason = match &argument.kind {
                _ if is_volatile(&program[*callee].name) => continue,
                _ if usage == Some(Usage::Frees) => "frees memory",
                _ if usage == Some(Usage::StoresEnd) && argument.as_const().is_none() => "stores a pointer",
                ExprKind::Load(_) if usage.is_some_and(|usage| usage.reads() || usage.writes()) => {
                    "reaches memory of an unknown type"
                }
                ExprKind::Address(place) => {
                    let Some(var) = place.root() else { continue };
                    let is_member = kernel.source_of(var) != var;
                    let is_text =
                        matches!(program[var].ty.innermost(), Type::Scalar(Scalar::Int { bits: 8, .. }));
                    let leaves_file = *callee != kernel.id() && may_do_anything(program, *callee);
                    if is_member && (usage.is_some() || kernel.is_own(var)) && (!is_scan || is_text) {
                        "may reach a whole struct from one member"
                    } else if leaves_file && kernel.is_own(var) && may_come_back {
                        "may keep the address of a local"
                    } else {
                        continue;
                    }
                }
                _ => continue,
            };
            let why =
                Explanation::new(format!("`{}` {reason}", program[*callee].name.trim_end_matches('\'')));
            return Some(Stuck::new(
                Cause::OutOfScope,
                why.label(program.locate(instr.span), "in this call"),
            ));
        }
    }
    None
}

fn stuck(program: &Program, var: VarId, predicate: &str) -> Stuck {
    let why = Explanation::new(format!("`{}` {predicate}", program[var].name));
    Stuck::new(Cause::Mismatch, why.label(program.locate(program[var].span), "declared here"))
}

/// Makes scalars of the sizes that both sides only read through a pointer, such as `p->n`, when the
/// original is sure to read through that pointer. `objects` has the parts behind each one.
pub(super) fn take_sizes_as_scalars(problem: &mut Problem, objects: &[Vec<Pair<VarId>>]) {
    let kernels = problem.kernels.as_ref();
    if kernels.both().into_iter().any(Kernel::calls_out) {
        return;
    }
    let exists = |parts: &&Vec<Pair<VarId>>| {
        kernels.original.surely_reads_first_cell(&parts.iter().map(|pair| pair.original).collect_vec())
    };
    let is_size = |pair: &Pair<VarId>| {
        kernels.zip(*pair).both().into_iter().all(|(kernel, var)| kernel.only_reads_first_cell(var))
    };
    let sizes = objects.iter().filter(exists).flatten().copied().filter(is_size).collect_vec();
    if !sizes.is_empty() {
        let (original, transformed): (Vec<_>, Vec<_>) =
            sizes.iter().map(|pair| (pair.original, pair.transformed)).unzip();
        problem.kernels =
            kernels.zip(Pair { original, transformed }).map(|(kernel, vars)| kernel.with_scalars_for(&vars));
        problem.outputs.retain(|pair| !sizes.contains(pair));
    }
}
