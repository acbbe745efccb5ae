//! Checks two programs, function by function.
//!
//! Functions are paired by name and decided callees first, so that code which is the same on both
//! sides needs no model. Nothing here proves or refutes by itself, except that the same code does
//! the same: it poses the questions, and hands on what the checkers and the replays answer.

mod attempts;
mod claim;
mod decide;
mod demands;
mod division;
mod errno;
mod exports;
mod flat;
mod fragments;
mod layouts;
mod memory;
mod observations;
mod ordering;
mod pairing;
mod posing;
mod proving;
mod regions;
mod restrict;
mod result;
mod sameness;
mod scope;
mod vacuity;

use std::collections::BTreeMap;
use std::time::Duration;

use presv_ir::{Deadline, FunctionId, Pair, Program};
use presv_proof::paths::Engine;
use presv_proof::problem::{Account, Problem, Rules};

pub use exports::compare_data;
use pairing::Pairing;
pub use result::{FunctionResult, Method, Outcome, Refusal, Report, Verdict};

/// What is claimed, and how it is checked.
#[derive(Clone, Debug)]
pub struct Options {
    /// The functions to check, each as its two names. Empty means all.
    pub functions: Vec<(String, String)>,
    /// C conditions on the original's inputs.
    pub assume: Vec<String>,
    /// Variables to compare at exit, beyond the usual observations.
    pub observe: Vec<String>,
    /// Globals and parameters not to compare.
    pub ignore: Vec<String>,
    pub reassociate: bool,
    pub strict_overflow: bool,
    pub no_alias: bool,
    /// The path checker. `None` uses whichever decides.
    pub engine: Option<Engine>,
    /// For all functions together.
    pub timeout: Duration,
    pub record_obligations: bool,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            functions: Vec::new(),
            assume: Vec::new(),
            observe: Vec::new(),
            ignore: Vec::new(),
            reassociate: false,
            strict_overflow: false,
            no_alias: false,
            engine: None,
            timeout: Duration::from_secs(30),
            record_obligations: false,
        }
    }
}

impl Options {
    fn rules(&self, deadline: Deadline) -> Rules {
        let Options { reassociate, strict_overflow, no_alias, record_obligations, .. } = *self;
        Rules { reassociate, strict_overflow, no_alias, record_obligations, deadline }
    }
}

/// Decides whether the two programs are equivalent and free of races.
pub fn check(programs: Pair<&Program>, options: &Options) -> Result<Report, Refusal> {
    let deadline = Deadline::after(options.timeout);
    let pairing = Pairing::new(programs, options)?;
    let claims = claim::for_each_function(&pairing, options)?;
    let mut refusals = pairing.refusals.clone();
    refusals.extend(observations::refuse_vacuous(&pairing, &claims, options).err());

    let mut decided = Decided::default();
    let mut changed_left = claims.iter().filter(|claim| !pairing.is_same_code(claim.functions)).count();
    for claim in &claims {
        changed_left -= usize::from(!pairing.is_same_code(claim.functions));
        // One hard function must leave time for those after it.
        let deadline = if changed_left == 0 { deadline } else { deadline.share(0.6) };
        let rules = options.rules(deadline);
        match ordering::decide(&Task { pairing: &pairing, claim, decided: &decided, options, rules }) {
            Ok(result) => _ = decided.insert(claim.functions.original, result),
            // A helper that is never defined may never be called.
            Err(_) if pairing.is_helper(claim.functions) => {}
            Err(refusal) => refusals.push(refusal),
        }
    }
    exports::review(&pairing, options, &mut decided);
    excuse_helpers(&pairing, &mut decided);
    let report = Report { functions: decided.into_values().collect() };
    // A refutation outranks a refusal.
    refusals.into_iter().next().filter(|_| report.verdict() < Verdict::Race).map_or(Ok(report), Err)
}

/// The problem that [`check`] poses for each pair of whole functions, for measuring the provers.
/// Static helpers, and functions without a model, have none.
pub fn problems(programs: Pair<&Program>, options: &Options) -> Result<Vec<Problem>, Refusal> {
    let pairing = Pairing::new(programs, options)?;
    let claims = claim::for_each_function(&pairing, options)?;
    let (decided, rules) = (&Decided::default(), options.rules(Deadline::after(options.timeout)));
    let pose = |claim| {
        posing::whole_functions(&Task { pairing: &pairing, claim, decided, options, rules }, programs, &[])
            .ok()
    };
    Ok(claims
        .iter()
        .filter(|claim| !pairing.is_helper(claim.functions))
        .filter_map(pose)
        .map(|posed| posed.problem)
        .collect())
}

/// The results so far, by the original's function.
type Decided = BTreeMap<FunctionId, FunctionResult>;

/// All that deciding one pair of functions may look at.
struct Task<'a> {
    pairing: &'a Pairing<'a>,
    claim: &'a claim::Claim,
    decided: &'a Decided,
    options: &'a Options,
    rules: Rules,
}

impl Task<'_> {
    fn is_proved(&self, function: FunctionId) -> bool {
        self.decided.get(&function).is_some_and(|result| result.verdict() == Verdict::Equivalent)
    }

    /// The start of an account that rests on the proofs of these callees, and so has their limits.
    fn account_of<'b>(&self, callees: impl IntoIterator<Item = &'b FunctionId>) -> Account {
        let mut account = Account::default();
        for result in callees.into_iter().filter_map(|callee| self.decided.get(callee)) {
            if let Outcome::Proved { account: callee, .. } = &result.outcome {
                let Account { size_limit, overflow_cancels, .. } = *callee;
                proving::merge(&mut account, Account { size_limit, overflow_cancels, ..Account::default() });
            }
        }
        account
    }
}

/// A static function matters only through its callers. If they were proved although it was not, what
/// it does on other arguments is no difference. If one was refuted, that says all.
fn excuse_helpers(pairing: &Pairing, decided: &mut Decided) {
    let roots = decided.values().filter(|result| !pairing.is_helper(result.ids));
    let roots: Vec<_> = roots.map(|result| (result.ids, result.verdict())).collect();
    decided.retain(|_, helper| {
        if !pairing.is_helper(helper.ids) || helper.verdict() == Verdict::Equivalent {
            return true;
        }
        let callers = roots.iter().filter(|(root, _)| pairing.reaches(*root, helper.ids));
        let worst = callers.map(|(_, verdict)| *verdict).max().unwrap_or(Verdict::Equivalent);
        if worst == Verdict::Equivalent {
            helper.outcome = Outcome::Proved { method: Method::Inlined, account: Account::default() };
            helper.assumptions.clear();
            helper.advice.clear();
        }
        worst <= Verdict::Unknown
    });
}
