//! Proves parallel constructs free of races, for all sizes.
//!
//! [`access::list`] gives the accesses that the constructs may make, with symbolic addresses and
//! conditions, and the [rules] ask whether two threads can meet on one. Whatever has no model is taken
//! to be anything, so the code around a construct never stands in the way. The same list shows that
//! each directive conforms to OpenMP. There is no other symbolic definition of a race.
//!
//! Sound for programs whose accesses stay inside their objects and whose signed arithmetic does
//! not overflow. A failed proof is no evidence of a race: only a replay reports one.

mod oracle;
pub mod query;
pub mod rules;

use std::collections::BTreeSet;

use presv_flow::access::{self, OutOfTime, Promise, Request, Summaries};
use presv_flow::kernel::Kernel;
use presv_ir::{Body, ConstructKind, Expr, FunctionId, InstrKind, Location, Program};
use presv_logic::sets::Solver;

use self::rules::Checker;
use crate::problem::{Account, Cause, Hint, Rules, Stuck};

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
    let summaries = Summaries::new(program);
    let request = Request::new(function, assumptions, Promise::SameResult, rules.deadline);
    let others: Vec<_> = reached.intersection(&summaries.pointed_to).copied().collect();
    let mut constructs = reached.iter().flat_map(|&id| &program[id].body).flat_map(|body| &body.constructs);
    let are_settled = constructs.all(|construct| settled.contains(&program.locate(construct.span)));
    coarsely_first(are_settled, request, |request| {
        prove(&summaries, request, others.clone(), settled, rules).map_err(|failure| *failure.stuck)
    })
    .map(RaceFree)
}

/// The directives of a kernel that are free of races if they conform, which only [`check`] can show.
/// A kernel's arrays are known to be apart, so this may succeed where the source's pointers are lost.
///
/// `known` is the account of the proof on one thread, with what other checks have added.
pub fn check_kernel(
    kernel: &Kernel,
    assumptions: &[Expr],
    known: &Account,
    rules: Rules,
) -> Result<Account, Stuck> {
    let (program, constructs) = (kernel.program(), &kernel.body().constructs);
    let summaries = Summaries::new(program);
    let request = Request::new(kernel.id(), assumptions, Promise::SameResult, rules.deadline);
    let mut loops = constructs.iter().filter(|it| !matches!(it.kind, ConstructKind::Parallel { .. }));
    let are_independent = loops.all(|it| known.independent.contains(&program.locate(it.span)));
    let outcome = coarsely_first(are_independent, request, |request| {
        let (list, mut account) = (access::list(&summaries, request)?, Account::default());
        let mut checker = Checker::new(program, &list, request.promise, rules);
        checker.take_as_independent(&known.independent);
        checker.check(request.function, &known.race_free)?;
        note(&mut account, &mut checker, &known.race_free);
        Ok(counted(account))
    });
    // Only the source has the clause that may make it one thread.
    outcome.or_else(|stuck| {
        constructs.iter().any(|it| it.is_sized_at_run_time).then(Account::default).ok_or(stuck)
    })
}

/// Inputs on which a kernel may race, as far as a short look finds any.
pub fn suspects(kernel: &Kernel, rules: Rules) -> Vec<Hint> {
    const QUESTIONS: u64 = 3000;
    let request = Request::new(kernel.id(), &[], Promise::SameResult, rules.deadline);
    let look = || {
        let list = access::list(&Summaries::new(kernel.program()), request)?;
        let mut checker = Checker::new(kernel.program(), &list, Promise::SameResult, rules);
        checker.oracle.solver = Solver::with_budget(rules.deadline, QUESTIONS);
        checker.check(kernel.id(), &[])
    };
    has_directives(kernel.body()).then(look).and_then(Result::err).map_or(Vec::new(), |stuck| stuck.hints)
}

/// Spares the work on subscripts where they are `likely` not to matter.
fn coarsely_first(
    likely: bool,
    request: Request,
    prove: impl Fn(Request) -> Result<Account, Stuck>,
) -> Result<Account, Stuck> {
    let coarse = likely.then(|| prove(Request { is_coarse: true, ..request }).ok());
    coarse.flatten().map_or_else(|| prove(request), Ok)
}

/// Is it certain that no input of `function` meets `conditions`?
pub fn leave_no_input(program: &Program, function: FunctionId, conditions: &[Expr]) -> bool {
    let rules = Rules::within(std::time::Duration::from_secs(2));
    let request = Request::new(function, conditions, Promise::NoRace, rules.deadline);
    !conditions.is_empty()
        && access::list(&Summaries::new(program), request).is_ok_and(|list| {
            Checker::new(program, &list, request.promise, rules)
                .satisfy(&list.assumed)
                .is_ok_and(|input| input.is_none())
        })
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

/// Checks the request's function, then on any input the `others` and the callees that were not followed.
pub fn prove(
    summaries: &Summaries,
    request: Request,
    mut others: Vec<FunctionId>,
    settled: &[Location],
    rules: Rules,
) -> Result<Account, Failure> {
    let (mut account, mut seen, mut conflict) = (Account::default(), BTreeSet::new(), None);
    let failure =
        |(stuck, is_about_copies), conforms| Failure { stuck: Box::new(stuck), is_about_copies, conforms };
    others.push(request.function);
    while let Some(function) = others.pop() {
        if !seen.insert(function) || !summaries.summary(function).directives {
            continue;
        }
        let assumptions = if function == request.function { request.assumptions } else { &[] };
        let list = access::list(summaries, Request { function, assumptions, ..request })
            .map_err(|late| failure((late.into(), false), None))?;
        let mut checker = Checker::new(summaries.program, &list, request.promise, rules);
        let breach = checker.check_conformance();
        if conflict.is_none()
            && let Err(mut stuck) = checker.check(function, settled)
        {
            stuck.hints.retain(|_| function == request.function);
            conflict = Some((stuck, checker.is_at_copies));
        }
        if let Err(stuck) = breach {
            // A conflict has sizes for a replay, and code without a model may be the breach's cause.
            let conflict =
                conflict.filter(|(other, _)| !other.hints.is_empty() || other.cause == Cause::OutOfScope);
            return Err(failure(conflict.unwrap_or((stuck, true)), None));
        }
        if let Some(conflict) = conflict.take_if(|_| list.misses_directives || list.markers_crossed) {
            return Err(failure(conflict, None));
        }
        note(&mut account, &mut checker, settled);
        others.extend(&list.skipped);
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
fn note(account: &mut Account, checker: &mut Checker, settled: &[Location]) {
    let spans: BTreeSet<_> = checker.list.instances.iter().map(|instance| instance.construct.span).collect();
    let known = account.race_free.len();
    account.race_free.extend(
        spans.into_iter().map(|span| checker.program.locate(span)).filter(|at| !settled.contains(at)),
    );
    if account.race_free.len() > known {
        account.assumptions.extend(checker.assumptions.iter().map(|&text| text.to_owned()));
    }
    account.size_limit = account.size_limit.into_iter().chain(checker.size_limit).min();
    account.overflow_cancels |= checker.overflow_cancels;
    account.obligations.extend(checker.oracle.take_obligations(checker.program));
}

fn counted(mut account: Account) -> Account {
    account.lines.extend(match account.race_free.len() {
        0 => None,
        1 => Some("1 parallel directive is free of races".to_owned()),
        count => Some(format!("{count} parallel directives are free of races")),
    });
    account
}
