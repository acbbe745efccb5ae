//! The affine prover: decides two loop nests equivalent for all sizes.
//!
//! [`guess`] proposes which instance of the original each statement copy runs, and [`check`] has the
//! last word on that and on changed storage. When a rule fails, [`explain`] turns the
//! points at which it fails into source lines and the smallest sizes.

mod explain;
mod guess;
mod hints;
#[cfg(test)]
mod tests;

use presv_ir::{Side, Span};
use presv_logic::sets::{Limit, Polyhedron, Solver};
use presv_proof::affine::{Agreement, Checked, Checker, IterationSpace, Proof, Prover, Stop};
use presv_proof::problem::{Cause, Hint, Problem, Stuck};
use presv_proof::race;

use self::explain::Explainer;
use self::guess::{Guess, Sampling};

/// Proves two wholly affine kernels equivalent on one thread, for all sizes.
pub fn prove(problem: &Problem) -> Result<Proof<'_>, Stuck> {
    /// The questions that are spent on the statements as they stand, once the coarse ones were alike.
    const SECOND_BUDGET: u64 = 20_000;
    let solver = Solver::new(problem.rules.deadline);
    let plain = Explainer { problem, solver: &solver, guess: None };
    let checker = Checker::new(problem, &solver).map_err(|stop| plain.stuck(stop))?;
    match checker.coarse().map(|coarse| attempt(problem, &coarse, QUOTAS)) {
        Some(Ok(proof)) => Ok(proof),
        Some(Err(first)) if first.is_reordering => {
            let second = solver.within_budget(SECOND_BUDGET, || attempt(problem, &checker, [QUOTAS[1]; 2]));
            second.map_err(|_| first.stuck)
        }
        _ => attempt(problem, &checker, QUOTAS).map_err(|miss| miss.stuck),
    }
}

/// What following the values may take, in isl's operations: when the storage differs, and when it is the same.
const QUOTAS: [u64; 2] = [30_000_000, 150_000];

/// An attempt that gave no proof.
struct Miss {
    stuck: Stuck,
    /// Was each statement of the transformed side like one of the original's?
    is_reordering: bool,
}

fn attempt<'p>(problem: &'p Problem, checker: &Checker<'_>, quotas: [u64; 2]) -> Result<Proof<'p>, Miss> {
    let prover = checker.prover();
    let plain = Explainer { problem, solver: prover.solver, guess: None };
    let (guess, reordering) = reordering(&prover)
        .map_err(|limit| Miss { stuck: plain.stuck(limit.into()), is_reordering: false })?;
    let explainer = Explainer { guess: Some((&prover, &guess.origins)), ..plain };
    let outcome = match reordering.or_else(|failure| other_storage(&prover, &guess, failure, quotas)) {
        Ok(agreement) => prover.conclude(problem, agreement).map_err(|stop| explainer.stuck(stop)),
        Err(stop) => Err(with_more_hints(explainer.stuck(stop), problem, &guess)),
    };
    outcome.map_err(|stuck| Miss { stuck, is_reordering: guess.strangers.is_empty() })
}

/// Is the original affine, and sure to trap at all sizes at which it runs one of the wanted statements?
/// Some such size must be left.
pub(crate) fn runs_only_when_undefined(problem: &Problem, is_wanted: impl Fn(Span) -> bool) -> bool {
    let solver = Solver::new(problem.rules.deadline);
    let Ok(checker) = Checker::new(problem, &solver) else { return false };
    let (prover, mut can_run) = (checker.prover(), false);
    let subject = ("some input inside the claim runs the changed code", Side::Original, Span::default());
    let mut inside = |case: &Polyhedron| {
        can_run = true;
        Ok::<_, Limit>(prover.offenders(&[case], subject)?.pop())
    };
    let statements = IterationSpace::statements(&prover.sides.nests.original, Side::Original);
    let mut wanted = statements.iter().filter(|(_, statement)| is_wanted(statement.span));
    wanted
        .all(|(space, _)| matches!(solver.find_case(space.domain(), &[&prover.known], &mut inside), Ok(None)))
        && can_run
}

/// Guesses a reordering and checks it, a second time if thorough sampling gives another guess.
fn reordering<'a>(prover: &Prover<'a>) -> Result<(Guess, Checked<Agreement<'a>>), Limit> {
    let quick = guess::origins(prover, Sampling::Quick)?;
    if let Some(&stranger) = quick.strangers.first() {
        let span =
            IterationSpace::statements(&prover.sides.nests.transformed, Side::Transformed)[stranger].1.span;
        let reason = "the original has no statement like this one".into();
        return Ok((quick, Err(Stop::Scope(Side::Transformed, span, reason))));
    }
    let outcome = prover.reordering(quick.origins.clone());
    // Where the traces show the sides to differ, the guess is not to blame.
    if outcome.is_err() && quick.is_borrowed && quick.suspects.is_empty() {
        let thorough = guess::origins(prover, Sampling::Thorough).ok();
        if let Some(thorough) = thorough.filter(|thorough| !thorough.has_same_maps(&quick)) {
            let outcome = prover.reordering(thorough.origins.clone());
            return Ok((thorough, outcome));
        }
    }
    Ok((quick, outcome))
}

/// Follows the values, now that no reordering is proved. The failure is that of the method that fits better.
fn other_storage<'a>(
    prover: &Prover<'a>,
    guess: &Guess,
    failure: Stop,
    quotas: [u64; 2],
) -> Checked<Agreement<'a>> {
    /// Exact dataflow is for code written by hand. On many copies it takes too long.
    const MAX_STATEMENTS: usize = 150;
    if guess.origins.len() > MAX_STATEMENTS || matches!(failure, Stop::Limit(Limit::Deadline)) {
        return Err(failure);
    }
    let (sides, outputs) = (prover.sides, prover.sides.outputs());
    let is_observed = |store| outputs.iter().any(|output| output.original == store);
    let has_temporaries = sides.written.original.iter().any(|&store| !is_observed(store));
    let is_reordering = guess.strangers.is_empty();
    prover.same_values(quotas[usize::from(is_reordering && !has_temporaries)]).map_err(|stop| match stop {
        Stop::Failed(_) | Stop::Limit(Limit::Deadline) if !is_reordering => stop,
        _ => failure,
    })
}

/// Adds the sizes at which the traces differed, and those at which a directive races.
fn with_more_hints(mut stuck: Stuck, problem: &Problem, guess: &Guess) -> Stuck {
    const MAX_SUSPECTS: usize = 3;
    if stuck.cause == Cause::Timeout {
        return stuck;
    }
    let mut suspects: Vec<_> = guess.suspects.iter().collect();
    suspects.sort_by_key(|point| hints::total(point));
    let mut more: Vec<_> =
        suspects.into_iter().take(MAX_SUSPECTS).map(|point| hints::hint(problem, point)).collect();
    more.extend(race::suspects(&problem.kernels.transformed, problem.rules).into_iter().map(|hint| {
        let partner =
            |(var, value)| Some((problem.inputs.iter().find(|it| it.transformed == var)?.original, value));
        Hint { scalars: hint.scalars.into_iter().filter_map(partner).collect(), ..hint }
    }));
    for hint in more {
        if !stuck.hints.contains(&hint) {
            stuck.hints.push(hint);
        }
    }
    stuck
}
