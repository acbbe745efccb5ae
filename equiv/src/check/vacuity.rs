//! Refuses a claim that is about no input at all.

use itertools::Itertools;
use presv_parser::ir::VarId;

use super::attempts::Attempt;
use super::posing::Posed;
use super::{Refusal, Task};
use crate::paths::{self, Engine};
use crate::problem::{Pair, Problem, Rules};
use crate::refute::Findings;

/// The share of the remaining time that either test may take.
const SHARE: f64 = 0.2;

/// Refuses conditions that no input meets, or that leave only negative array extents.
pub(super) fn refuse_empty_assumptions(task: &Task, attempts: &[Attempt]) -> Result<(), Refusal> {
    let deadline = task.rules.deadline.share(SHARE);
    let is_empty = |posed: &Posed| {
        matches!(
            paths::satisfy(&posed.problem.kernels.original, &posed.problem.assumptions, deadline),
            Ok(None)
        )
    };
    if !attempts.iter().take(1).flat_map(|attempt| &attempt.problems).any(is_empty) {
        return Ok(());
    }
    let conditions = task.claim.conditions.iter().map(|(text, _)| format!("--assume '{text}'")).join(" ");
    Err(refusal(
        task,
        &if conditions.is_empty() {
            "an array extent is always negative".into()
        } else {
            format!("{conditions} leaves no input")
        },
    ))
}

/// Refuses an original that is undefined on every input: it is "equivalent" to anything.
pub(super) fn refuse_undefined_original(
    task: &Task,
    attempt: &Attempt,
    findings: &Findings,
) -> Result<(), Refusal> {
    let Some(trap) = &findings.always_undefined else { return Ok(()) };
    let rules = Rules { deadline: task.rules.deadline.share(SHARE), record_obligations: false, ..task.rules };
    // Every run trapped. That all inputs do is proved if the original passes for a function that always traps.
    let is_never_defined = |posed: &Posed| {
        let original = posed.problem.kernels.original.clone();
        let same = |pair: &Pair<VarId>| Pair { original: pair.original, transformed: pair.original };
        let problem = Problem {
            kernels: Pair { transformed: original.always_trapping(), original },
            inputs: posed.problem.inputs.iter().map(same).collect(),
            outputs: Vec::new(),
            result_observed: false,
            assumptions: posed.problem.assumptions.clone(),
            rules,
        };
        paths::prove(&problem, Engine::Fsmd).is_ok()
    };
    if attempt.problems.iter().any(is_never_defined) {
        let mut refusal =
            refusal(task, &format!("the original is undefined on every input ({})", trap.message));
        refusal.at = trap.labels.first().map(|label| label.at.clone()).or(refusal.at);
        return Err(refusal);
    }
    Ok(())
}

fn refusal(task: &Task, cause: &str) -> Refusal {
    let program = task.pairing.programs.original;
    let function = &program[task.claim.functions.original];
    Refusal::new(
        program.locate(function.span),
        format!("{cause}, so a proof about `{}` would say nothing", function.name),
    )
}
