//! Decides one pair of functions: what is tried, and in which order.
//!
//! A few tiny runs come first, since they refute most faults sooner than a proof can fail. Then each
//! way to pose the question goes to each prover, and the point where a proof fails is run. A longer
//! search comes last.

use std::time::Duration;

use itertools::Itertools;
use presv_flow::kernel::Kernel;
use presv_ir::{Deadline, Explanation};
use presv_proof::comparison::{Agreement, Attempt, Failure, Form, Method, Refusal, Task};
use presv_proof::problem::{Cause, Rules};
use presv_refute::{self, Effort, Findings, Subject};

use super::{FunctionResult, Outcome, Verdict, attempts, vacuity};

/// The share of the remaining time that one proof may take.
const PROOF_SHARE: f64 = 0.7;
/// The share that all proofs over flat memory may take together. Their failures give the runs few hints.
const FLAT_SHARE: f64 = 0.5;
/// The share that the runs after one failed proof may take.
const RUN_SHARE: f64 = 0.85;
/// The share that the runs before a proof may take.
const FIRST_RUNS_SHARE: f64 = 0.1;
/// The most that is spent on a better message once the verdict is known.
const EXPLAINING: Duration = Duration::from_secs(4);

/// `earlier` are the results of the functions that were decided before.
pub(super) fn decide(task: Task, earlier: &[FunctionResult]) -> Result<FunctionResult, Refusal> {
    let (programs, functions) = (task.pairing().programs, task.claim().functions);
    let (failures, tried, advice) = Default::default();
    let mut decision = Decision { task, earlier, failures, tried, advice };
    let mut outcome = decision.reach()?;
    if let Outcome::Refuted { findings, .. } = &outcome
        && let Some(found) = &findings.difference
        && let Some(why) = task.open_order()
    {
        outcome = Outcome::Unknown {
            why: why.note(format!("in one of the orders, {}", found.explanation().message)),
        };
    }
    if task.pairing().is_helper(functions) {
        outcome = as_lemma(outcome, &programs.original[functions.original].name);
    }
    let assumptions = match &outcome {
        Outcome::Proved(theorem) => theorem.assumptions().to_vec(),
        _ => task.claim().in_words(programs.original, task.options()),
    };
    let names = programs.zip(functions).map(|(program, id)| program[id].name.clone());
    Ok(FunctionResult { names, ids: functions, assumptions, outcome, advice: decision.advice })
}

/// No caller need pass a helper the arguments on which it was refuted.
fn as_lemma(outcome: Outcome, name: &str) -> Outcome {
    let Outcome::Refuted { findings, .. } = outcome else { return outcome };
    let races = findings.races.iter().map(|race| race.explanation());
    let first = findings.difference.iter().map(|found| found.explanation()).chain(races).next();
    let note = format!(
        "`{name}` is static, and no caller was shown to call it so; --function {name} checks it by itself"
    );
    Outcome::Unknown { why: first.cloned().unwrap_or_default().note(note) }
}

struct Decision<'a> {
    task: Task<'a>,
    earlier: &'a [FunctionResult],
    failures: Vec<Failure>,
    tried: Vec<&'static str>,
    advice: Vec<String>,
}

impl<'a> Decision<'a> {
    fn reach(&mut self) -> Result<Outcome, Refusal> {
        let task = self.task;
        match Agreement::of_same_code(task) {
            Some(Ok(agreement)) => return Ok(self.conclude(agreement, Findings::default())),
            // A call that a callee's proof does not cover may still be proved with the callee inlined.
            Some(Err(stuck)) if stuck.cause == Cause::Mismatch => self.failures.push((stuck, None)),
            Some(Err(stuck)) => {
                self.tried.push("the race check");
                self.failures.push((stuck, None));
                return Ok(self.search_longer(Findings::default(), &[]));
            }
            None => {}
        }
        // The user who names an engine, or asks for obligations, wants a prover's proof if there is one.
        let wants_prover = task.options().engine.is_some() || task.rules().record_obligations;
        let mut same_graph = attempts::by_graph(task);
        if let Some(agreement) = same_graph.take_if(|_| !wants_prover) {
            let findings = self.search(Effort::Quick, self.before_proofs());
            let whole =
                vacuity::is_suspect(&findings).then(|| Attempt::with_distinct_arrays(task, Form::Inlined));
            let whole = Vec::from_iter(whole.flatten().and_then(Result::ok));
            vacuity::refuse_empty_assumptions(&task, &whole)?;
            return self.unless_vacuous(agreement, whole.first(), findings);
        }
        let mut attempts = attempts::all(task, &mut |stuck| self.failures.push((stuck, None)));
        // The verdict on the file is settled, so a whole program around the fault gets no slow proof.
        if task.is_same_code() && self.unproved_callees().any(|callee| callee.verdict() > Verdict::Unknown) {
            attempts.retain(|attempt| !attempts::is_flat(attempt));
        }
        let example = vacuity::refuse_empty_assumptions(&task, &attempts)?;
        let mut findings = presv_refute::search(
            &self.subject(self.before_proofs()),
            task.pairing().programs.original,
            example.as_slice(),
            vacuity::effort_for(example.as_ref()),
        );
        if findings.difference.is_some() {
            return Ok(self.explain(findings, &attempts));
        }
        let (mut has_sampled, mut for_flat_memory) = (false, None);
        for attempt in &attempts {
            for method in attempts::methods(attempt, task.options().engine) {
                // A path checker may take seconds to fail.
                if method != Method::Affine && !std::mem::replace(&mut has_sampled, true) {
                    findings = better(findings, self.search(Effort::Sample, self.before_proofs()));
                    if findings.difference.is_some() {
                        return Ok(self.explain(findings, &attempts));
                    }
                }
                let mut deadline = task.rules().deadline.share(PROOF_SHARE);
                if attempts::is_flat(attempt) {
                    deadline = *for_flat_memory.get_or_insert(task.rules().deadline.share(FLAT_SHARE));
                }
                let rules = Rules { deadline, ..task.rules() };
                match self.prove(attempt, method, rules) {
                    Some(_) if !findings.races.is_empty() => return Ok(self.refuted(findings)),
                    Some(agreement) => return self.unless_vacuous(agreement, Some(attempt), findings),
                    None => {}
                }
                let Some(((stuck, _), earlier)) = self.failures.split_last() else { continue };
                let cause = stuck.cause;
                // All but the overlap is proved, so no other method can do better.
                if cause == Cause::Overlap {
                    break;
                }
                // The path checkers pass on the affine prover's hints, which have been run by then.
                let is_new = |hint| earlier.iter().all(|(other, _)| !other.hints.contains(hint));
                if stuck.hints.iter().any(is_new) {
                    let effort = match (cause, method) {
                        (Cause::Race, _) => Effort::Races,
                        (Cause::Mismatch, Method::Affine) => Effort::Patient,
                        _ => Effort::Quick,
                    };
                    let rules = Rules { deadline: task.rules().deadline.share(RUN_SHARE), ..task.rules() };
                    findings = better(findings, self.search(effort, rules));
                }
                if findings.difference.is_some() {
                    return Ok(self.explain(findings, &attempts));
                }
                // The order on one thread is proved, so no longer search can find a difference.
                if cause == Cause::Race && !findings.races.is_empty() {
                    return Ok(self.refuted(findings));
                }
                if cause == Cause::NeedsReassociation {
                    return Ok(self.search_longer(findings, &attempts));
                }
            }
        }
        if let Some(agreement) = same_graph {
            return self.unless_vacuous(agreement, attempts.first(), findings);
        }
        // Running a whole program only to find its callee's fault again is not worth the time.
        if task.is_same_code()
            && let Some(why) = self.blame_callee()
        {
            return Ok(Outcome::Unknown { why });
        }
        Ok(self.search_longer(findings, &attempts))
    }

    fn unless_vacuous(
        &mut self,
        agreement: Agreement,
        attempt: Option<&Attempt>,
        findings: Findings,
    ) -> Result<Outcome, Refusal> {
        if vacuity::is_suspect(&findings) {
            let locate = || self.search(Effort::Defined, self.explaining()).undefined;
            if let Some(attempt) = attempt {
                vacuity::refuse_undefined_original(&self.task, attempt, &findings, locate)?;
            }
            let doubt = |trap: &Explanation| {
                format!("no input was found on which the original is defined: {}", trap.message)
            };
            self.advice.extend(findings.always_undefined.as_ref().map(doubt));
        }
        Ok(self.conclude(agreement, findings))
    }

    fn conclude(&mut self, agreement: Agreement, findings: Findings) -> Outcome {
        match agreement.into_theorem(attempts::agree) {
            Ok(theorem) => Outcome::Proved(Box::new(theorem)),
            Err(stuck) => {
                self.failures = vec![(stuck, None)];
                self.search_longer(findings, &[])
            }
        }
    }

    fn prove(&mut self, attempt: &Attempt<'a>, method: Method, rules: Rules) -> Option<Agreement<'a>> {
        self.tried.push(match method {
            Method::Fsmd => "the FSMD checker",
            Method::Pres => "the PRES+ checker",
            _ => "the affine prover",
        });
        attempts::prove(&self.task, attempt, method, rules)
            .map_err(|failure| self.failures.push(failure))
            .ok()
    }

    /// Runs both sides on the latest failure's hints, or thoroughly on the most telling one's.
    fn search(&self, effort: Effort, rules: Rules) -> Findings {
        let failure = if effort == Effort::Thorough { self.most_telling() } else { self.failures.last() };
        let kernel = failure
            .and_then(|(_, kernel)| kernel.as_deref().map(Kernel::program))
            .unwrap_or(self.task.pairing().programs.original);
        presv_refute::search(
            &self.subject(rules),
            kernel,
            failure.map_or(&[], |(stuck, _)| &stuck.hints),
            effort,
        )
    }

    fn subject(&self, rules: Rules) -> Subject<'_> {
        let claim = self.task.claim();
        Subject {
            programs: self.task.pairing().programs,
            functions: claim.functions,
            shared_locals: claim.shared_locals.clone(),
            observed_locals: claim.observed.clone(),
            ignored: self.task.options().ignore.clone(),
            observed: self.task.options().observe.clone(),
            conditions: self.task.options().assume.clone(),
            assumptions: claim.assumed(),
            rules,
        }
    }

    fn search_longer(&mut self, findings: Findings, attempts: &[Attempt<'a>]) -> Outcome {
        // A thorough search may take all the time, and cannot find what only some schedules show.
        let rules = self.task.rules();
        let suspects_race = findings.races.is_empty()
            && self.most_telling().is_some_and(|(stuck, _)| stuck.cause == Cause::Race);
        let schedules = |rules| presv_refute::search_schedules(&self.subject(rules));
        let race = suspects_race
            .then(|| schedules(Rules { deadline: rules.deadline.share(0.5), ..rules }))
            .flatten();
        let findings = better(findings, self.search(Effort::Thorough, self.task.rules()));
        if findings.difference.is_some() {
            return self.explain(findings, attempts);
        }
        if !findings.races.is_empty() {
            return self.refuted(findings);
        }
        if let Some(race) =
            if suspects_race { race } else { presv_refute::search_schedules(&self.subject(rules)) }
        {
            return self.refuted(Findings { races: vec![race], ..findings });
        }
        let fallback = || Explanation::new("no proof was found");
        let mut why = self.most_telling().map_or_else(fallback, |(stuck, _)| stuck.why.clone());
        if why.labels.is_empty() {
            let program = self.task.pairing().programs.transformed;
            why = why.label(
                program.locate(program[self.task.claim().functions.transformed].span),
                "in this function",
            );
        }
        self.tried.push("runs of both sides, which agreed or could not be made");
        why = why.note(format!("tried: {}", self.tried.iter().unique().join("; ")));
        if self.failures.iter().any(|(stuck, _)| stuck.cause == Cause::Timeout) {
            self.advice.push("a longer --timeout may decide it".into());
        }
        self.advise(attempts);
        Outcome::Unknown { why }
    }

    /// The outcome for a difference, with the cause that the affine prover sees.
    fn explain(&mut self, findings: Findings, attempts: &[Attempt<'a>]) -> Outcome {
        if self.tried.is_empty()
            && let Some(attempt) = attempts.iter().find(|attempt| attempts::has_arrays(attempt))
        {
            self.prove(attempt, Method::Affine, self.explaining());
        }
        let outcome = self.refuted(findings);
        self.advise(attempts);
        outcome
    }

    fn refuted(&self, findings: Findings) -> Outcome {
        // A race is its own cause, and so is a path with other values.
        let from_affine = self
            .failures
            .iter()
            .rev()
            .zip(self.tried.iter().rev())
            .filter(|(_, name)| **name == "the affine prover");
        let cause = from_affine.map(|((stuck, _), _)| stuck).find(|stuck| stuck.cause == Cause::Mismatch);
        let cause = cause.filter(|_| findings.difference.is_some()).map(|stuck| stuck.why.clone());
        Outcome::Refuted { findings: Box::new(findings), cause }
    }

    /// Names the flag under which the two would be proved equivalent.
    fn advise(&mut self, attempts: &[Attempt<'a>]) {
        let needs_distinct = |attempt: &Attempt| attempt.gap().is_some_and(|gap| gap.cause == Cause::Overlap);
        if attempts.iter().any(needs_distinct) && !self.task.rules().no_alias {
            let task = self.task.under(Rules { no_alias: true, ..self.explaining() });
            if self.search(Effort::Quick, task.rules()).difference.is_none()
                && attempts::agree(task).is_some()
            {
                return self.advice.push(
                    "the two are equivalent where the arrays are distinct: state that with `restrict` in the original, or with --no-alias".into(),
                );
            }
        }
        self.advise_reassociation(attempts);
    }

    fn advise_reassociation(&mut self, attempts: &[Attempt<'a>]) {
        let Some(attempt) = attempts
            .first()
            .filter(|attempt| attempts::has_floats(attempt) && !self.task.rules().reassociate)
        else {
            return;
        };
        let rules = Rules { reassociate: true, ..self.explaining() };
        if self.search(Effort::Quick, rules).difference.is_none()
            && attempts::prove_somehow(&self.task, attempt, rules).is_some()
        {
            self.advice.push("only the order of a floating-point sum or product changed: --reassociate proves the two equivalent".into());
        }
    }

    fn before_proofs(&self) -> Rules {
        Rules { deadline: self.task.rules().deadline.share(FIRST_RUNS_SHARE), ..self.task.rules() }
    }

    fn explaining(&self) -> Rules {
        let deadline = Deadline::after(EXPLAINING).min(self.task.rules().deadline.share(PROOF_SHARE));
        Rules { deadline, record_obligations: false, ..self.task.rules() }
    }

    /// The failure that says most: one inside a proof, rather than a method that does not apply.
    fn most_telling(&self) -> Option<&Failure> {
        self.failures.iter().min_by_key(|(stuck, kernel)| match stuck.cause {
            Cause::NeedsReassociation | Cause::Overlap | Cause::Unseen => 0,
            Cause::Race => 1,
            Cause::Mismatch => 2,
            Cause::Timeout => 3,
            Cause::OutOfScope => 4 + usize::from(kernel.is_none()),
        })
    }

    /// Those that are changed and have a verdict of their own.
    fn unproved_callees(&self) -> impl Iterator<Item = &FunctionResult> {
        let pairing = self.task.pairing();
        let changed = pairing.changed_below([self.task.claim().functions.original]);
        self.earlier.iter().filter(move |callee| {
            changed.contains(&callee.ids.original)
                && callee.theorem().is_none()
                && !pairing.is_helper(callee.ids)
        })
    }

    fn blame_callee(&self) -> Option<Explanation> {
        let callee = self.unproved_callees().next()?;
        let program = self.task.pairing().programs.transformed;
        let name = &program[self.task.claim().functions.transformed].name;
        let message =
            format!("`{name}` is the same code on both sides, but relies on `{}`", callee.names.transformed);
        let verdict = format!("its verdict is {}", callee.verdict().word());
        Some(Explanation::new(message).label(program.locate(program[callee.ids.transformed].span), verdict))
    }
}

/// The later findings, unless they show less.
fn better(earlier: Findings, mut later: Findings) -> Findings {
    if later.races.is_empty() {
        later.races = earlier.races;
    }
    later.has_defined_run |= earlier.has_defined_run;
    later.undefined = earlier.undefined.or(later.undefined);
    later.always_undefined = later.undefined.clone().filter(|_| !later.has_defined_run);
    later
}
