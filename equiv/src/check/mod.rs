//! Checks two programs, function by function.
//!
//! Functions are decided callees first, so that code which is the same on both sides needs no model.
//! Nothing here proves or refutes by itself: it chooses what to try, and hands on the theorems and the
//! replays that come of it.

mod attempts;
mod decide;
mod observations;
mod result;
mod vacuity;

use presv_ir::{Deadline, Pair, Program};
use presv_proof::comparison::{Attempt, Comparison, Form};
pub use presv_proof::comparison::{Method, Options, Refusal, compare_data};
use presv_proof::problem::Problem;

pub use self::result::{FunctionResult, Outcome, Report, Verdict};

/// Decides whether the two programs are equivalent and free of races.
pub fn check(programs: Pair<&Program>, options: &Options) -> Result<Report, Refusal> {
    let deadline = Deadline::after(options.timeout);
    let mut comparison = Comparison::new(programs, options)?;
    let mut refusals = comparison.pairing().refusals.clone();
    refusals.extend(observations::refuse_vacuous(comparison.pairing(), comparison.claims(), options).err());

    let is_changed: Vec<_> =
        comparison.claims().iter().map(|claim| !comparison.pairing().is_same_code(claim.functions)).collect();
    let (last_changed, mut results) = (is_changed.iter().rposition(|&it| it), Vec::new());
    for position in 0..is_changed.len() {
        // One hard function must leave time for those after it.
        let task = comparison
            .task(position, if Some(position) < last_changed { deadline.share(0.6) } else { deadline });
        match decide::decide(task, &results) {
            Ok(result) => {
                result.theorem().into_iter().for_each(|theorem| comparison.admit(theorem));
                results.push(result);
            }
            // A helper that is never defined may never be called.
            Err(_) if task.pairing().is_helper(task.claim().functions) => {}
            Err(refusal) => refusals.push(refusal),
        }
    }
    results.sort_by_key(|result| result.ids.original);
    excuse_helpers(&comparison, &mut results);
    let mut roots = results.iter_mut().filter(|result| !comparison.pairing().is_helper(result.ids));
    if let Some(last) = roots.rfind(|result| result.theorem().is_some())
        && let Some(why) = comparison.unchecked()
    {
        last.outcome = Outcome::Unknown { why };
    }
    let report = Report { functions: results };
    // A refutation outranks a refusal.
    refusals.into_iter().next().filter(|_| report.verdict() < Verdict::Race).map_or(Ok(report), Err)
}

/// The problem that [`check`] poses for each pair of whole functions, for measuring the provers.
/// Static helpers, and functions without a model, have none.
pub fn problems(programs: Pair<&Program>, options: &Options) -> Result<Vec<Problem>, Refusal> {
    let comparison = Comparison::new(programs, options)?;
    let tasks = (0..comparison.claims().len())
        .map(|position| comparison.task(position, Deadline::after(options.timeout)));
    let roots = tasks.filter(|task| !task.pairing().is_helper(task.claim().functions));
    let attempts = roots.filter_map(|task| Attempt::with_distinct_arrays(task, Form::Inlined)?.ok());
    Ok(attempts.filter_map(|attempt| attempt.problems().next().cloned()).collect())
}

/// A static function matters only through its callers. If they were proved although it was not, what
/// it does on other arguments is no difference. If one was refuted, that says all.
fn excuse_helpers(comparison: &Comparison, results: &mut Vec<FunctionResult>) {
    let pairing = comparison.pairing();
    let refuted: Vec<_> = results
        .iter()
        .filter(|result| result.verdict() > Verdict::Unknown)
        .map(|result| result.ids)
        .collect();
    results.retain_mut(|helper| {
        if helper.theorem().is_some() || !pairing.is_helper(helper.ids) {
            return true;
        }
        if let Some(theorem) = comparison.excuse(helper.ids) {
            (helper.outcome, helper.assumptions, helper.advice) =
                (Outcome::Proved(Box::new(theorem)), Vec::new(), Vec::new());
        }
        !refuted.iter().any(|&caller| pairing.reaches(caller, helper.ids))
    });
}
