//! Refuses a claim that is about no input at all, or none that reaches the changed code.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_flow::kernel::Kernel;
use presv_ir::{Explanation, Instr, InstrKind, Pair, Span, Trap, Value, VarId};
use presv_proof::comparison::{Attempt, Refusal, Task};
use presv_proof::paths::Engine;
use presv_proof::paths::satisfy::satisfy;
use presv_proof::problem::{Hint, Problem, Rules};
use presv_refute::{Effort, Findings};

use crate::{affine, paths};

/// The share of the remaining time that either test may take.
const SHARE: f64 = 0.2;
/// The greatest size at which a run costs next to nothing.
const SMALL: u64 = 16;

/// Refuses conditions that no input meets, or that leave only negative array extents. Otherwise
/// gives an input that meets them, if one turned up.
pub(super) fn refuse_empty_assumptions(task: &Task, attempts: &[Attempt]) -> Result<Option<Hint>, Refusal> {
    let Some(problem) = attempts.first().and_then(|attempt| attempt.problems().next()) else {
        return Ok(None);
    };
    match satisfy(&problem.kernels.original, &problem.assumptions, task.rules().deadline.share(SHARE)) {
        Ok(None) => {}
        found => {
            return Ok(found.ok().flatten().filter(|_| !problem.assumptions.is_empty()));
        }
    }
    let conditions = task.claim().conditions.iter().map(|(text, _)| format!("--assume '{text}'")).join(" ");
    Err(refusal(
        task,
        &if conditions.is_empty() {
            "an array extent is always negative".into()
        } else {
            format!("{conditions} leaves no input")
        },
    ))
}

/// How much to spend on running such an input.
pub(super) fn effort_for(example: Option<&Hint>) -> Effort {
    let is_large =
        |(_, value): &(VarId, Value)| matches!(value, Value::Int(size) if size.unsigned_abs() > SMALL);
    if example.is_some_and(|hint| hint.scalars.iter().any(is_large)) { Effort::Glance } else { Effort::Quick }
}

/// Is it worth asking whether the original is ever defined? Most runs that trap only overflow.
pub(super) fn is_suspect(findings: &Findings) -> bool {
    let leaves_bounds = |trap: &Explanation| trap.message.contains(&Trap::OutOfBounds.to_string());
    !findings.has_defined_run || findings.undefined.as_ref().is_some_and(leaves_bounds)
}

/// Refuses a proof whose changed code runs only where the original is undefined. `locate` finds such a place.
pub(super) fn refuse_undefined_original(
    task: &Task,
    attempt: &Attempt,
    findings: &Findings,
    locate: impl FnOnce() -> Option<Explanation>,
) -> Result<(), Refusal> {
    let rules =
        Rules { deadline: task.rules().deadline.share(SHARE), record_obligations: false, ..task.rules() };
    let is_vacuous = |problem: &Problem| {
        let Problem { kernels, inputs, .. } = problem;
        let against = |transformed: Kernel| Problem {
            kernels: Pair { original: kernels.original.clone(), transformed },
            inputs: inputs
                .iter()
                .map(|pair| Pair { original: pair.original, transformed: pair.original })
                .collect(),
            outputs: Vec::new(),
            result_observed: false,
            assumptions: problem.assumptions.clone(),
            rules,
        };
        let changed = changed_stores(kernels.as_ref());
        // Every run trapped. That all inputs do is proved if it passes for a function that always traps.
        affine::runs_only_when_undefined(&against(kernels.original.clone()), |span| changed.contains(&span))
            || (findings.always_undefined.is_some()
                && paths::prove(&against(kernels.original.always_trapping()), Engine::Fsmd).is_ok())
    };
    // One region that matters gives the proof a meaning.
    if attempt.problems().next().is_none() || !attempt.problems().all(is_vacuous) {
        return Ok(());
    }
    let trap = findings.undefined.clone().or_else(locate);
    let how = trap.as_ref().map(|trap| format!(" ({})", trap.message)).unwrap_or_default();
    let mut refusal = refusal(
        task,
        &format!("the original is undefined on every input that reaches the changed code{how}"),
    );
    refusal.at = trap.and_then(|trap| Some(trap.labels.first()?.at.clone())).or(refusal.at);
    Err(refusal)
}

/// The original's stores to arrays that the transformed side does not spell alike, or all if it does.
fn changed_stores(kernels: Pair<&Kernel>) -> BTreeSet<Span> {
    let stores = kernels.map(|kernel| {
        let text = |instr: &Instr| match &instr.kind {
            InstrKind::Assign { place, value } if !place.path.is_empty() => {
                Some((instr.span, (kernel.program().show_place(place), kernel.program().show(value))))
            }
            _ => None,
        };
        kernel.body().instrs().filter_map(text).collect_vec()
    });
    let kept: BTreeSet<_> = stores.transformed.iter().map(|(_, text)| text).collect();
    let are_all_kept = stores.original.iter().all(|(_, text)| kept.contains(text));
    stores
        .original
        .iter()
        .filter(|(_, text)| are_all_kept || !kept.contains(text))
        .map(|(span, _)| *span)
        .collect()
}

fn refusal(task: &Task, cause: &str) -> Refusal {
    let program = task.pairing().programs.original;
    let function = &program[task.claim().functions.original];
    Refusal::new(
        program.locate(function.span),
        format!("{cause}, so a proof about `{}` would say nothing", function.name),
    )
}
