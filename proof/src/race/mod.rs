//! Proves parallel constructs free of races, for all sizes.
//!
//! A [survey](survey) lists the accesses that the constructs may make, with symbolic addresses and
//! conditions, and the [rules](rules) ask isl whether two threads can meet on one. Whatever has no
//! model is taken to be anything, so the code around a construct never stands in the way.
//!
//! Sound for programs whose accesses stay inside their objects and whose signed arithmetic does
//! not overflow. A failed proof is no evidence of a race: only a replay reports one.

pub mod rules;
pub mod survey;
pub mod uses;

use std::collections::BTreeSet;

use presv_ir::{Expr, FunctionId, Location, Program};
use presv_logic::poly::OutOfTime;

use self::rules::Checker;
use self::survey::{Catalogue, Task};
use crate::problem::{Account, Rules, Stuck};

/// Every schedule of a function gives what one thread gives. Only the checker builds one.
#[derive(Debug)]
pub struct RaceFree(Account);

impl RaceFree {
    pub fn into_account(self) -> Account {
        self.0
    }
}

/// Checks each parallel construct written in `function`, with all that it calls, for all inputs that
/// meet `assumptions`. Directives in `settled` are already proved. Only the constructs themselves
/// need a model, not the code around them. Hints are over the function's own inputs.
pub fn check(
    program: &Program,
    function: FunctionId,
    assumptions: &[Expr],
    settled: &[Location],
    rules: Rules,
) -> Result<RaceFree, Stuck> {
    let catalogue = Catalogue::new(program);
    let task = Task {
        function,
        assumptions,
        promise: Promise::SameResult,
        everything: false,
        guesses_rows_apart: false,
        deadline: rules.deadline,
    };
    prove(&catalogue, task, settled, rules).map(RaceFree).map_err(|failure| failure.0)
}

/// Is it certain that no input of `function` meets `conditions`?
pub fn leave_no_input(program: &Program, function: FunctionId, conditions: &[Expr]) -> bool {
    let rules = Rules::within(std::time::Duration::from_secs(2));
    let task = Task {
        function,
        assumptions: conditions,
        promise: Promise::NoRace,
        everything: false,
        guesses_rows_apart: false,
        deadline: rules.deadline,
    };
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

/// A failure also says whether it is about private copies or reductions, rather than a conflict.
pub fn prove(
    catalogue: &Catalogue,
    task: Task,
    settled: &[Location],
    rules: Rules,
) -> Result<Account, (Stuck, bool)> {
    let program = catalogue.program;
    if !catalogue.summary(task.function).directives {
        return Ok(Account::default());
    }
    let survey = survey::survey(catalogue, task).map_err(|late| (late.into(), false))?;
    let mut checker = Checker::new(program, &survey, task.promise, rules);
    checker.check(task.function, settled).map_err(|stuck| (stuck, checker.is_at_copies))?;
    let spans: BTreeSet<_> = survey.instances.iter().map(|instance| instance.construct.span).collect();
    let race_free: Vec<_> =
        spans.into_iter().map(|span| program.locate(span)).filter(|at| !settled.contains(at)).collect();
    let line = match race_free.len() {
        0 => return Ok(Account::default()),
        1 => "1 parallel directive is free of races".to_owned(),
        count => format!("{count} parallel directives are free of races"),
    };
    let assumptions = checker.assumptions.iter().map(|&text| text.to_owned()).collect();
    Ok(Account { lines: vec![line], assumptions, race_free, ..Account::default() })
}
