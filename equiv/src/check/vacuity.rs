//! Refuses a claim that is about no input at all.

use itertools::Itertools;
use presv_flow::kernel::Kernel;
use presv_ir::{Expr, Pair, Value, VarId};
use presv_proof::paths::Engine;
use presv_proof::problem::{Hint, Problem, Rules};
use presv_refute::{Effort, Findings};

use super::attempts::Attempt;
use super::posing::Posed;
use super::proving::translated;
use super::{Refusal, Task};
use crate::{affine, paths};

/// The share of the remaining time that either test may take.
const SHARE: f64 = 0.2;
/// The greatest size at which a run costs next to nothing.
const SMALL: u64 = 16;

/// Refuses conditions that no input meets, or that leave only negative array extents. Otherwise
/// gives an input that meets them, if one turned up.
pub(super) fn refuse_empty_assumptions(task: &Task, attempts: &[Attempt]) -> Result<Option<Hint>, Refusal> {
    let Some(Posed { problem, .. }) = attempts.first().and_then(|attempt| attempt.problems.first()) else {
        return Ok(None);
    };
    match paths::satisfy(&problem.kernels.original, &problem.assumptions, task.rules.deadline.share(SHARE)) {
        Ok(None) => {}
        found => {
            return Ok(found.ok().flatten().filter(|_| !problem.assumptions.is_empty()));
        }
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

/// How much to spend on running such an input.
pub(super) fn effort_for(example: Option<&Hint>) -> Effort {
    let is_large =
        |(_, value): &(VarId, Value)| matches!(value, Value::Int(size) if size.unsigned_abs() > SMALL);
    if example.is_some_and(|hint| hint.scalars.iter().any(is_large)) { Effort::Glance } else { Effort::Quick }
}

/// Refuses a side that is undefined on every input, which leaves nothing inside the claim.
pub(super) fn refuse_undefined_side(
    task: &Task,
    attempt: &Attempt,
    findings: &Findings,
) -> Result<(), Refusal> {
    let Some(trap) = &findings.always_undefined else { return Ok(()) };
    let rules = Rules { deadline: task.rules.deadline.share(SHARE), record_obligations: false, ..task.rules };
    // Every run trapped. That all inputs do is proved if a side passes for a function that always traps.
    let is_never_defined =
        |posed: &Posed, side: fn(&Pair<VarId>) -> VarId, kernel: &Kernel, assumptions: &[Expr]| {
            let problem = Problem {
                kernels: Pair { original: kernel.clone(), transformed: kernel.always_trapping() },
                inputs: posed
                    .problem
                    .inputs
                    .iter()
                    .map(side)
                    .map(|var| Pair { original: var, transformed: var })
                    .collect(),
                outputs: Vec::new(),
                result_observed: false,
                assumptions: assumptions.to_vec(),
                rules,
            };
            let alone = Pair { original: kernel.clone(), transformed: kernel.clone() };
            affine::leaves_no_input(&Problem { kernels: alone, ..problem.clone() })
                || paths::prove(&problem, Engine::Fsmd).is_ok()
        };
    for posed in &attempt.problems {
        let Problem { kernels, assumptions, inputs, .. } = &posed.problem;
        let partner = |var| inputs.iter().find(|pair| pair.original == var).map(|pair| pair.transformed);
        let side = if is_never_defined(posed, |pair| pair.original, &kernels.original, assumptions) {
            "the original"
        } else if is_never_defined(
            posed,
            |pair| pair.transformed,
            &kernels.transformed,
            &translated(assumptions, partner),
        ) {
            "the transformed side"
        } else {
            continue;
        };
        let mut refusal = refusal(task, &format!("{side} is undefined on every input ({})", trap.message));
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
