//! Adds the OpenMP directives that can be proved safe, and changes nothing else in the text.
//!
//! The plan is a guess, made from the list of accesses. Only [`check`](presv_equiv::check::check) of
//! the edited text against the original lets a directive through.

mod loops;
mod overlap;
mod plan;
mod sections;
mod text;

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;
use presv_equiv::check::{self, Verdict};
use presv_ir::{Deadline, Explanation, FunctionId, Location, Pair, Program, Span};
use presv_proof::problem::{Account, Rules};
use presv_proof::race;
use serde::Serialize;

use self::plan::{Change, Planner};

#[derive(Clone, Debug)]
pub struct Options {
    /// How the program was read. The edited text is read the same way.
    pub reading: presv_parser::Options,
    /// The functions to work on. Empty means all.
    pub functions: Vec<FunctionId>,
    /// C conditions on the inputs.
    pub assume: Vec<String>,
    /// Allow floating-point reductions.
    pub reassociate: bool,
    /// No two arrays from outside the file overlap.
    pub no_alias: bool,
    pub timeout: Duration,
}

/// A proved edit of a program's main file.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Parallelized {
    /// In order of position.
    #[serde(skip)]
    pub insertions: Vec<Insertion>,
    pub directives: Vec<Directive>,
    /// The loops that stay sequential, outside the parallel ones.
    pub sequential: Vec<Sequential>,
    /// What the proof rests on.
    pub assumptions: Vec<String>,
    /// The proof holds only while no size is greater than this in magnitude.
    pub size_limit: Option<u64>,
    /// It lets a partial result of a signed reduction overflow, where the whole does not.
    pub overflow_cancels: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Insertion {
    /// A byte offset in the text of the main file.
    pub at: usize,
    pub text: String,
}

#[derive(Clone, Debug, Serialize)]
pub struct Directive {
    pub function: String,
    /// Such as `omp parallel for private(j)`.
    pub text: String,
    /// The loop that it marks, or the loop of each of its sections.
    pub loops: Vec<Location>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Sequential {
    pub function: String,
    pub at: Location,
    /// Did it look parallel, but the check did not prove so?
    pub unproved: bool,
    pub why: Explanation,
}

impl Default for Options {
    fn default() -> Options {
        let (reading, functions, assume, reassociate, no_alias) = Default::default();
        Options { reading, functions, assume, reassociate, no_alias, timeout: Duration::from_secs(30) }
    }
}

/// Plans directives for a C program, and keeps those with which it is proved equivalent.
pub fn parallelize(program: &Program, options: &Options) -> Parallelized {
    let deadline = Deadline::after(options.timeout);
    let mut rejected = BTreeMap::<Span, Explanation>::new();
    let mut proved: (Vec<Change>, Account) = Default::default();
    loop {
        let mut plan = Planner::new(program, options, deadline, &rejected).plan();
        let (mut accepted, mut suspects) = (Vec::new(), plan.changes.clone());
        let mut account = Account::default();
        let before = rejected.len();
        // All at once is the usual case. Failing that, each change is added to those already proved.
        let all = if plan.changes == proved.0 {
            Ok(proved.1.clone())
        } else {
            prove(program, options, &plan.changes, deadline)
        };
        match all {
            Ok(proof) => (accepted, suspects, account) = (suspects, Vec::new(), proof),
            Err(why) if suspects.len() == 1 => {
                rejected.extend(suspects.drain(..).map(|change| (change.key, why.clone())))
            }
            Err(_) => {}
        }
        for change in suspects {
            accepted.push(change);
            match prove(program, options, &accepted, deadline) {
                Ok(proof) => account = proof,
                Err(why) => rejected.extend(accepted.pop().map(|change| (change.key, why))),
            }
        }
        if rejected.len() > before && !deadline.has_passed() {
            // The loops inside a rejected one get their turn.
            proved = (accepted, account);
            continue;
        }
        for change in plan.changes.iter().filter(|change| !accepted.contains(change)) {
            let why = rejected.get(&change.key).cloned().unwrap_or_default();
            plan.sequential.push(plan::unproved(program, change.function, change.loops[0], why));
        }
        plan.sequential.sort_by_key(|it| it.at.bytes().start);
        let directives = accepted.iter().map(|change| Directive {
            function: program[change.function].name.clone(),
            text: change.directive.clone(),
            loops: change.loops.iter().map(|&span| program.locate(span)).collect(),
        });
        let directives = directives.sorted_by_key(|it| it.loops[0].bytes().start).collect();
        return Parallelized {
            insertions: insertions(&accepted),
            directives,
            sequential: plan.sequential,
            assumptions: account.assumptions,
            size_limit: account.size_limit,
            overflow_cancels: account.overflow_cancels,
        };
    }
}

fn insertions(changes: &[Change]) -> Vec<Insertion> {
    changes
        .iter()
        .flat_map(|change| change.insertions.clone())
        .sorted_by_key(|insertion| insertion.at)
        .collect()
}

/// The terms on which the edited program is equivalent, or why it is not proved so.
fn prove(
    program: &Program,
    options: &Options,
    changes: &[Change],
    deadline: Deadline,
) -> Result<Account, Explanation> {
    if deadline.has_passed() {
        return Err(Explanation::new("time ran out"));
    }
    let mut text = program.sources.file(Default::default()).text().to_owned();
    insertions(changes).iter().rev().for_each(|insertion| text.insert_str(insertion.at, &insertion.text));
    let edited =
        presv_parser::parse(program.file_name(), &text, &options.reading).map_err(|error| match error {
            presv_parser::Error::Invalid { cause, .. } => Explanation::new(cause),
            other => Explanation::new(other.to_string()),
        })?;
    // A check of named functions does not look at their callers.
    let rules = Rules { reassociate: options.reassociate, deadline, ..Rules::within(options.timeout) };
    for caller in edited.defined_functions() {
        let calls_change = edited.reachable_from([caller]).iter().any(|&id| {
            id != caller && changes.iter().any(|change| program[change.function].name == edited[id].name)
        });
        if calls_change
            && !options.functions.is_empty()
            && options.assume.is_empty()
            && let Err(stuck) = race::check(&edited, caller, &[], &[], rules)
        {
            return Err(Explanation::new(format!(
                "as `{}` calls it, {}",
                edited[caller].name, stuck.why.message
            )));
        }
    }
    let names = changes.iter().map(|change| program[change.function].name.clone()).unique();
    let claim = check::Options {
        functions: if options.functions.is_empty() {
            Vec::new()
        } else {
            names.map(|name| (name.clone(), name)).collect()
        },
        assume: options.assume.clone(),
        reassociate: options.reassociate,
        no_alias: options.no_alias,
        timeout: deadline.share(0.5).remaining(),
        ..check::Options::default()
    };
    let report = check::check(Pair { original: program, transformed: &edited }, &claim)
        .map_err(|refusal| Explanation::new(refusal.cause))?;
    match report.worst().filter(|_| report.verdict() != Verdict::Equivalent) {
        None if report.verdict() == Verdict::Equivalent => {
            let accounts = report.functions.iter().filter_map(|function| Some(function.theorem()?.account()));
            Ok(Account {
                assumptions: report.assumptions().into_iter().map(str::to_owned).collect(),
                size_limit: accounts.clone().filter_map(|account| account.size_limit).min(),
                overflow_cancels: { accounts }.any(|account| account.overflow_cancels),
                ..Account::default()
            })
        }
        worst => {
            let first = worst.and_then(|function| function.explanations().into_iter().next());
            Err(Explanation::new(first.map_or_else(
                || "nothing was checked".to_owned(),
                |(verdict, why)| format!("{verdict}: {}", why.message),
            )))
        }
    }
}
