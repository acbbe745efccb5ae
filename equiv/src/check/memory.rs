//! What kernels leave out about the memory behind their pointers, and what a problem may make of it.
//!
//! A kernel's arrays never overlap. Each function here names an assumption that this rests on, or
//! finds a pair for which it would hide a difference.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_flow::kernel::Kernel;
use presv_ir::{Explanation, Pair, Program, Storage, Type, VarId};
use presv_proof::problem::{Cause, Problem, Stuck};

use super::observations::address_taken;
use super::{Task, aliasing};

/// What a kernel takes for granted about the memory behind its pointers.
pub(super) fn about_memory(task: &Task, kernel: &Kernel, inputs: &[Pair<VarId>]) -> Vec<String> {
    let (source, closed) = (task.pairing.programs.original, kernel.program());
    let is_behind_pointer = |var: VarId| {
        kernel.has_row_pointers(var)
            || source
                .variables
                .get(var.index())
                .is_none_or(|variable| matches!(variable.ty, Type::Pointer(_)))
    };
    let inputs = || inputs.iter().map(|pair| pair.original).unique();
    let may_overlap =
        |&var: &VarId| closed[var].ty.is_array() || matches!(closed[var].storage, Storage::Global { .. });
    let memory: Vec<_> = inputs().filter(may_overlap).collect();
    let mut words = Vec::new();
    if memory.len() > 1 && memory.iter().any(|&var| closed[var].ty.is_array() && is_behind_pointer(var)) {
        let names = memory.iter().map(|&var| format!("`{}`", closed[var].name)).join(", ");
        words.push(format!("of {names}, none that is written overlaps another"));
    }
    let with_rows = inputs().filter(|&var| kernel.has_row_pointers(var));
    words.extend(with_rows.map(|var| {
        format!("the pointers that lead to `{}` are valid, and its rows do not overlap", closed[var].name)
    }));
    words
}

/// Arrays that the original only reads may overlap, so a kernel cannot model a write to one.
pub(super) fn new_write_to_shared_memory(
    task: &Task,
    problem: &Problem,
    objects: &[Vec<Pair<VarId>>],
) -> Option<Stuck> {
    let (source, closed) = (task.pairing.programs.original, problem.kernels.original.program());
    let written = problem.kernels.as_ref().map(written);
    let is_pointer = |var: VarId| {
        source.variables.get(var.index()).is_none_or(|variable| matches!(variable.ty, Type::Pointer(_)))
    };
    let is_memory =
        |pair: &&Pair<VarId>| closed[pair.original].ty.is_array() || closed[pair.original].is_static();
    let only_read: Vec<_> = problem
        .inputs
        .iter()
        .filter(is_memory)
        .filter(|pair| !written.original.contains(&pair.original))
        .collect();
    let is_new = |pair: &&&Pair<VarId>| {
        written.transformed.contains(&pair.transformed) && problem.outputs.contains(pair)
    };
    let may_overlap = |(a, b): &(&&Pair<VarId>, &&Pair<VarId>)| {
        let are_fields = objects.iter().any(|parts| parts.contains(a) && parts.contains(b))
            && [a, b].iter().all(|pair| !problem.kernels.original.has_row_pointers(pair.original));
        a != b && !are_fields && (is_pointer(a.original) || is_pointer(b.original))
    };
    let (target, other) = only_read.iter().filter(is_new).cartesian_product(&only_read).find(may_overlap)?;
    let (program, other) = (problem.kernels.transformed.program(), &closed[other.original].name);
    let target = &program[target.transformed];
    let why = Explanation::new(format!(
        "only the transformed side writes `{}`, which may overlap `{other}`",
        target.name
    ));
    Some(Stuck::new(
        Cause::Mismatch,
        why.label(program.locate(target.span), "the original never writes this"),
    ))
}

/// What kernels do not show: initialisers that make variables overlap, and the size of an array that is handed to a callee.
pub(super) fn hidden_storage(task: &Task, problem: &Problem, named: Pair<&BTreeSet<VarId>>) -> Option<Stuck> {
    let stuck = |program: &Program, var: VarId, message: String| {
        Some(Stuck::new(
            Cause::Mismatch,
            Explanation::new(message).label(program.locate(program[var].span), "declared here"),
        ))
    };
    for ((program, kernel), named) in task.pairing.programs.zip(problem.kernels.as_ref()).zip(named).both() {
        let sources = program
            .var_ids()
            .filter(|&var| kernel.parts(var).iter().any(|part| named.contains(part)))
            .collect();
        if let Some((a, b)) = aliasing::initial_overlap(program, &sources) {
            return stuck(
                program,
                b,
                format!("`{}` and `{}` start out reaching the same memory", program[a].name, program[b].name),
            );
        }
    }
    let (closed, handed_on) =
        (problem.kernels.as_ref().map(Kernel::program), address_taken(problem.kernels.transformed.body()));
    let is_resized = |pair: &&Pair<VarId>| {
        let sizes = closed.zip(**pair).map(|(program, var)| program[var].ty.size(program));
        handed_on.contains(&pair.transformed) && sizes.original != sizes.transformed
    };
    let resized = problem.inputs.iter().chain(&problem.outputs).find(is_resized)?.transformed;
    stuck(
        closed.transformed,
        resized,
        format!("`{}` goes to a callee, and has another size on each side", closed.transformed[resized].name),
    )
}

/// The variables that a kernel may write.
pub(super) fn written(kernel: &Kernel) -> BTreeSet<VarId> {
    let mut written = address_taken(kernel.body());
    written.extend(kernel.body().instrs().filter_map(|instr| instr.target()));
    written
}

/// Makes scalars of the sizes that both sides only read through a pointer, such as `p->n`, when the
/// original is sure to read through that pointer. `objects` has the parts behind each one.
pub(super) fn take_sizes_as_scalars(problem: &mut Problem, objects: &[Vec<Pair<VarId>>]) {
    let kernels = problem.kernels.as_ref();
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
