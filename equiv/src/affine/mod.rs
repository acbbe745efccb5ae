//! The affine prover: decides two loop nests equivalent for all sizes.
//!
//! [`guess`] proposes which instance of the original each statement copy runs, and [`check`] has the
//! last word on that, on changed storage and on races. When a rule fails, [`explain`] turns the
//! points at which it fails into source lines and the smallest sizes.

mod explain;
mod guess;
mod hints;
#[cfg(test)]
mod tests;

use presv_ir::{Side, Span};
use presv_logic::sets::{Limit, Polyhedron, Solver};
use presv_proof::affine::{Agreement, Checked, Checker, Judge, Proof, Spot, Stop};
use presv_proof::problem::{Cause, Problem, Stuck};

use self::explain::Narrator;
use self::guess::{Care, Guess};

/// Proves two wholly affine kernels equivalent for all sizes, and their directives free of races.
pub fn prove(problem: &Problem) -> Result<Proof<'_>, Stuck> {
    let solver = Solver::new(problem.rules.deadline);
    let plain = Narrator { problem, solver: &solver, guess: None };
    let checker = Checker::new(problem, &solver).map_err(|stop| plain.stuck(stop))?;
    let judge = checker.judge();
    let (guess, reordering) = reordering(&judge).map_err(|limit| plain.stuck(limit.into()))?;
    let narrator = Narrator { guess: Some((&judge, &guess.origins)), ..plain };
    match reordering.or_else(|failure| other_storage(&judge, &guess, failure)) {
        Ok(agreement) => judge.conclude(problem, agreement).map_err(|stop| narrator.stuck(stop)),
        Err(stop) => Err(with_more_hints(narrator.stuck(stop), &narrator, &judge, &guess)),
    }
}

/// Is the original affine, and sure to trap at all sizes at which it runs one of the wanted statements?
/// Some such size must be left.
pub(crate) fn runs_only_when_undefined(problem: &Problem, is_wanted: impl Fn(Span) -> bool) -> bool {
    let solver = Solver::new(problem.rules.deadline);
    let Ok(checker) = Checker::new(problem, &solver) else { return false };
    let (judge, mut can_run) = (checker.judge(), false);
    let subject = ("some input inside the claim runs the changed code", Side::Original, Span::default());
    let mut inside = |case: &Polyhedron| {
        can_run = true;
        Ok::<_, Limit>(judge.offenders(&[case], subject)?.pop())
    };
    let statements = Spot::statements(&judge.sides.nests.original, Side::Original);
    let mut wanted = statements.iter().filter(|(_, statement)| is_wanted(statement.span));
    wanted.all(|(spot, _)| matches!(solver.find_case(spot.domain(), &[&judge.known], &mut inside), Ok(None)))
        && can_run
}

/// Guesses a reordering and checks it, a second time if more care gives another guess.
fn reordering<'a>(judge: &Judge<'a>) -> Result<(Guess, Checked<Agreement<'a>>), Limit> {
    let quick = guess::origins(judge, Care::Quick)?;
    if let Some(&stranger) = quick.strangers.first() {
        let span = Spot::statements(&judge.sides.nests.transformed, Side::Transformed)[stranger].1.span;
        let reason = "the original has no statement like this one".into();
        return Ok((quick, Err(Stop::Scope(Side::Transformed, span, reason))));
    }
    let outcome = judge.reordering(quick.origins.clone());
    // Where the traces show the sides to differ, the guess is not to blame.
    if outcome.is_err() && quick.is_borrowed && quick.suspects.is_empty() {
        let thorough = guess::origins(judge, Care::Thorough).ok();
        if let Some(thorough) = thorough.filter(|thorough| !thorough.has_same_maps(&quick)) {
            let outcome = judge.reordering(thorough.origins.clone());
            return Ok((thorough, outcome));
        }
    }
    Ok((quick, outcome))
}

/// Follows the values, now that no reordering is proved. The failure is that of the method that fits better.
fn other_storage<'a>(judge: &Judge<'a>, guess: &Guess, failure: Stop) -> Checked<Agreement<'a>> {
    /// Exact dataflow is for code written by hand. On many copies it takes too long.
    const MAX_STATEMENTS: usize = 150;
    /// In isl's operations: when the storage differs, and when it is the same.
    const QUOTAS: [u64; 2] = [30_000_000, 150_000];
    if guess.origins.len() > MAX_STATEMENTS || matches!(failure, Stop::Limit(Limit::Deadline)) {
        return Err(failure);
    }
    let (sides, outputs) = (judge.sides, judge.sides.outputs());
    let is_observed = |store| outputs.iter().any(|output| output.original == store);
    let has_temporaries = sides.written.original.iter().any(|&store| !is_observed(store));
    let is_reordering = guess.strangers.is_empty();
    judge.same_values(QUOTAS[usize::from(is_reordering && !has_temporaries)]).map_err(|stop| match stop {
        Stop::Failed(_) | Stop::Limit(Limit::Deadline) if !is_reordering => stop,
        _ => failure,
    })
}

/// Adds the sizes at which the traces differed, and those at which a directive races.
fn with_more_hints(mut stuck: Stuck, narrator: &Narrator<'_>, judge: &Judge<'_>, guess: &Guess) -> Stuck {
    const RACE_BUDGET: u64 = 10_000;
    const MAX_SUSPECTS: usize = 3;
    if stuck.cause == Cause::Timeout {
        return stuck;
    }
    let mut suspects: Vec<_> = guess.suspects.iter().collect();
    suspects.sort_by_key(|point| hints::total(point));
    let mut more: Vec<_> =
        suspects.into_iter().take(MAX_SUSPECTS).map(|point| hints::hint(narrator.problem, point)).collect();
    if let Err(race @ Stop::Failed(_)) = judge.solver.within_budget(RACE_BUDGET, || judge.directives()) {
        more.extend(narrator.stuck(race).hints);
    }
    for hint in more {
        if !stuck.hints.contains(&hint) {
            stuck.hints.push(hint);
        }
    }
    stuck
}
