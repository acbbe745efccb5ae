//! Proves parallel constructs free of races, for all sizes.
//!
//! A [survey](survey) lists the accesses that the constructs may make, with symbolic addresses and
//! conditions, and the [rules](rules) ask isl whether two threads can meet on one. Whatever has no
//! model is taken to be anything, so the code around a construct never stands in the way. The same
//! survey shows that each directive conforms to OpenMP.
//!
//! Sound for programs whose accesses stay inside their objects and whose signed arithmetic does
//! not overflow. A failed proof is no evidence of a race: only a replay reports one.

pub mod rules;
pub mod survey;

use std::collections::BTreeSet;

use presv_flow::kernel::Kernel;
use presv_ir::{Body, Expr, FunctionId, InstrKind, Location, Program};
use presv_logic::poly::OutOfTime;

use self::rules::Checker;
use self::survey::{Catalogue, Task};
use crate::problem::{Account, Cause, Rules, Stuck};

/// Every schedule of a function gives what one thread gives. Only the checker builds one.
#[derive(Debug)]
pub struct RaceFree(Account);

impl RaceFree {
    pub fn into_account(self) -> Account {
        self.0
    }
}

/// Checks each directive that `function` may run, for all inputs that meet `assumptions`. Those in
/// `settled` are known to be free of races, but must still conform. Only the constructs themselves
/// need a model, not the code around them. Hints are over the function's own inputs.
pub fn check(
    program: &Program,
    function: FunctionId,
    assumptions: &[Expr],
    settled: &[Location],
    rules: Rules,
) -> Result<RaceFree, Stuck> {
    let reached = program.reachable_from([function]);
    if !reached.iter().flat_map(|&id| &program[id].body).any(has_directives) {
        return Ok(RaceFree(Account::default()));
    }
    let catalogue = Catalogue::new(program);
    let task = Task::new(function, assumptions, Promise::SameResult, rules.deadline);
    let others = reached.intersection(&catalogue.pointed_to).copied().collect();
    prove(&catalogue, task, others, settled, rules).map(RaceFree).map_err(|failure| *failure.stuck)
}

/// The directives of a kernel that are free of races if they conform, which only [`check`] can show.
/// A kernel's arrays are known to be apart, so this may succeed where the source's pointers are lost.
pub fn check_kernel(
    kernel: &Kernel,
    assumptions: &[Expr],
    settled: &[Location],
    rules: Rules,
) -> Result<Account, Stuck> {
    let (program, task) =
        (kernel.program(), Task::new(kernel.id(), assumptions, Promise::SameResult, rules.deadline));
    let survey = survey::survey(&Catalogue::new(program), task)?;
    let (mut checker, mut account) =
        (Checker::new(program, &survey, task.promise, rules), Account::default());
    match checker.check(task.function, settled) {
        Ok(()) => note(&mut account, &checker, settled),
        // Only the source has the clause that may make it one thread.
        Err(_) if kernel.body().constructs.iter().any(|it| it.is_sized_at_run_time) => {}
        Err(stuck) => return Err(stuck),
    }
    Ok(counted(account))
}

/// Is it certain that no input of `function` meets `conditions`?
pub fn leave_no_input(program: &Program, function: FunctionId, conditions: &[Expr]) -> bool {
    let rules = Rules::within(std::time::Duration::from_secs(2));
    let task = Task::new(function, conditions, Promise::NoRace, rules.deadline);
    !conditions.is_empty()
        && survey::survey(&Catalogue::new(program), task).is_ok_and(|survey| {
            Checker::new(program, &survey, task.promise, rules)
                .satisfy(&survey.assumed)
                .is_ok_and(|input| input.is_none())
        })
}

/// What a proof says of all schedules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    /// Each gives what one thread gives.
    SameResult,
    /// None has a race. The order of locked updates, of output and of rounding may differ.
    NoRace,
}

impl From<OutOfTime> for Stuck {
    fn from(_: OutOfTime) -> Stuck {
        Stuck::timeout()
    }
}

/// Why [`prove`] gave no proof.
pub struct Failure {
    pub stuck: Box<Stuck>,
    /// Is it about private copies or reductions, rather than a conflict?
    pub is_about_copies: bool,
    /// If all directives conform: the limit on sizes under which they do, if any.
    pub conforms: Option<Option<u64>>,
}

/// Checks the task's function, then on any input the `others` and the callees that were not followed.
pub fn prove(
    catalogue: &Catalogue,
    task: Task,
    mut others: Vec<FunctionId>,
    settled: &[Location],
    rules: Rules,
) -> Result<Account, Failure> {
    let (mut account, mut seen, mut conflict) = (Account::default(), BTreeSet::new(), None);
    let failure =
        |(stuck, is_about_copies), conforms| Failure { stuck: Box::new(stuck), is_about_copies, conforms };
    others.push(task.function);
    while let Some(function) = others.pop() {
        if !seen.insert(function) || !catalogue.summary(function).directives {
            continue;
        }
        let assumptions = if function == task.function { task.assumptions } else { &[] };
        let survey = survey::survey(catalogue, Task { function, assumptions, ..task })
            .map_err(|late| failure((late.into(), false), None))?;
        let mut checker = Checker::new(catalogue.program, &survey, task.promise, rules);
        let breach = checker.check_conformance();
        if conflict.is_none()
            && let Err(mut stuck) = checker.check(function, settled)
        {
            stuck.hints.retain(|_| function == task.function);
            conflict = Some((stuck, checker.is_at_copies));
        }
        if let Err(stuck) = breach {
            // A conflict has sizes for a replay, and code without a model may be the breach's cause.
            let conflict =
                conflict.filter(|(other, _)| !other.hints.is_empty() || other.cause == Cause::OutOfScope);
            return Err(failure(conflict.unwrap_or((stuck, true)), None));
        }
        if let Some(conflict) = conflict.take_if(|_| survey.misses_directives || survey.markers_crossed) {
            return Err(failure(conflict, None));
        }
        note(&mut account, &checker, settled);
        others.extend(&survey.skipped);
    }
    match conflict {
        Some(conflict) => Err(failure(conflict, Some(account.size_limit))),
        None => Ok(counted(account)),
    }
}

fn has_directives(body: &Body) -> bool {
    body.instrs().any(|instr| match &instr.kind {
        InstrKind::Unsupported(code) => code.parallel,
        kind => matches!(kind, InstrKind::Marker(_)),
    })
}

/// Adds what a checker has shown.
fn note(account: &mut Account, checker: &Checker, settled: &[Location]) {
    let spans: BTreeSet<_> =
        checker.survey.instances.iter().map(|instance| instance.construct.span).collect();
    let known = account.race_free.len();
    account.race_free.extend(
        spans.into_iter().map(|span| checker.program.locate(span)).filter(|at| !settled.contains(at)),
    );
    if account.race_free.len() > known {
        account.assumptions.extend(checker.assumptions.iter().map(|&text| text.to_owned()));
    }
    account.size_limit = account.size_limit.into_iter().chain(checker.size_limit).min();
    account.overflow_cancels |= checker.overflow_cancels;
}

fn counted(mut account: Account) -> Account {
    account.lines.extend(match account.race_free.len() {
        0 => None,
        1 => Some("1 parallel directive is free of races".to_owned()),
        count => Some(format!("{count} parallel directives are free of races")),
    });
    account
}
