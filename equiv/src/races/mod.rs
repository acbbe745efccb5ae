//! Decides whether one program, with no original beside it, has a race.
//!
//! The methods come in order: the static proof, a replay at the sizes where it failed, a run that
//! stands for all runs, and a search of the interleavings.

mod closed;

use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;
use presv_flow::access::{Promise, Request, Summaries};
use presv_ir::{Explanation, Expr, FunctionId, Program, with_commas};
use presv_proof::problem::{Account, Cause, Rules, Stuck};
use presv_proof::race::{Failure, prove};
use presv_refute::{self, Race};
use serde::Serialize;

const DEFINED: &str = "no access is out of bounds, and no signed arithmetic overflows";
/// The states that a search of interleavings may visit.
const MOST_STATES: u64 = 300_000;

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    RaceFree,
    Unknown,
    Race,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    /// The proof for all sizes.
    Static,
    /// A run on one thread that met two conflicting accesses.
    Replay,
    /// A run that stands for all runs.
    Run,
    /// A search of the interleavings.
    Explore,
    None,
}

/// The result for one entry point, with all that it calls.
#[derive(Clone, Debug)]
pub struct Finding {
    pub function: FunctionId,
    pub verdict: Verdict,
    pub method: Method,
    pub explanation: Explanation,
    pub assumptions: Vec<String>,
    /// A proof holds only while no size is greater than this in magnitude.
    pub size_limit: Option<u64>,
    /// The two accesses that a replay met.
    pub race: Option<Race>,
    /// The schedule that a search replayed.
    pub trace: Option<presv_explore::Trace>,
}

impl Verdict {
    pub fn word(self) -> &'static str {
        match self {
            Verdict::RaceFree => "race-free",
            Verdict::Unknown => "unknown",
            Verdict::Race => "race",
        }
    }
}

/// Where the parallel code of a program can be entered: `main`, or without one each exported
/// function; and whatever else these do not reach by name.
pub fn entry_points(program: &Program) -> Vec<FunctionId> {
    let summaries = Summaries::new(program);
    let main = program.function_named("main").filter(|&main| program[main].body.is_some());
    let is_parallel = |id: FunctionId| summaries.summary(id).directives || starts_threads(program, id);
    let mut entries: BTreeSet<_> = match main {
        Some(main) => [main].into(),
        None => program.defined_functions().filter(|&id| program[id].exported && is_parallel(id)).collect(),
    };
    let reached = program.reachable_from(entries.iter().copied());
    let called: BTreeSet<_> = program
        .defined_functions()
        .flat_map(|id| summaries.summary(id).callees.clone().into_iter().filter(move |&it| it != id))
        .collect();
    for id in program.defined_functions().filter(|&id| is_parallel(id)) {
        let is_covered = entries.iter().any(|&entry| summaries.summary(entry).callees.contains(&id));
        // A thread's function is searched along with the function that starts it.
        let is_searched =
            reached.contains(&id) && entries.iter().any(|&entry| starts_threads(program, entry));
        if !is_searched && (summaries.pointed_to.contains(&id) || (!is_covered && !called.contains(&id))) {
            entries.insert(id);
        }
    }
    let covered: BTreeSet<_> =
        entries.iter().flat_map(|&entry| summaries.summary(entry).callees.clone()).chain(reached).collect();
    entries.extend(
        program.defined_functions().filter(|id| summaries.has_directives(*id) && !covered.contains(id)),
    );
    entries.into_iter().collect()
}

/// Decides whether `function` has a race on some input that meets `assumptions`. `main` starts from
/// the program's initial state, and any other function from any.
pub fn decide(program: &Program, function: FunctionId, assumptions: &[Expr], time: Duration) -> Finding {
    let (summaries, rules, name) = (Summaries::new(program), Rules::within(time), &program[function].name);
    let is_main = name == "main";
    // A run of `main` would start without them.
    let has_constructors =
        is_main && program.functions.iter().any(|it| it.attributes.contains_key("constructor"));
    let finding = |verdict, method, explanation| Finding {
        function,
        verdict,
        method,
        explanation,
        assumptions: Vec::new(),
        size_limit: None,
        race: None,
        trace: None,
    };
    let proved = |method, message: String, account: Account| {
        let sizes = account
            .size_limit
            .map(|limit| format!(", and sizes up to {}", with_commas(limit)))
            .unwrap_or_default();
        Finding {
            assumptions: [DEFINED.to_owned()].into_iter().chain(account.assumptions).unique().collect(),
            size_limit: account.size_limit,
            ..finding(
                Verdict::RaceFree,
                method,
                Explanation { notes: account.lines, ..Explanation::new(message + &sizes) },
            )
        }
    };
    let (mut tried, has_threads) = (Vec::new(), starts_threads(program, function));
    if !has_threads && !summaries.summary(function).directives {
        let why = Explanation::new(format!("`{name}` runs no parallel construct"));
        return finding(Verdict::RaceFree, Method::Static, why);
    }
    let proving = Rules { deadline: rules.deadline.share(0.5), ..rules };
    let request = Request::new(function, assumptions, Promise::NoRace, proving.deadline);
    let thread_functions = summaries.pointed_to.iter().copied().filter(|_| has_threads).collect();
    let proof = prove(&summaries, request, thread_functions, &[], proving);
    // The other methods take each directive to mean what its blocks do.
    let conforms = proof.as_ref().map_or_else(|failure| failure.conforms, |account| Some(account.size_limit));
    let mut why = Explanation::new("it starts threads of its own")
        .label(program.locate(program[function].span), "in this function");
    if !has_threads {
        let Failure { stuck, is_about_copies, .. } = match proof {
            Ok(account) => {
                let claim = if account.size_limit.is_some() {
                    "inputs and schedules"
                } else {
                    "inputs, sizes and schedules"
                };
                return proved(Method::Static, format!("`{name}` has no race, for all {claim}"), account);
            }
            Err(failure) => failure,
        };
        let Stuck { cause, hints, why: reason } = *stuck;
        let replaying = Rules { deadline: rules.deadline.share(0.5), ..rules };
        let wide = is_about_copies
            .then(|| presv_refute::find_race(program, function, assumptions, &hints, replaying));
        let conflict = || presv_refute::find_data_race(program, function, assumptions, &hints, replaying);
        if let Some(race) = wide
            .flatten()
            .filter(|race| race.kind() != "call")
            .or_else(conflict)
            .filter(|_| !has_constructors)
        {
            return Finding {
                race: Some(race.clone()),
                ..finding(Verdict::Race, Method::Replay, race.explanation().clone())
            };
        }
        why = reason;
        if cause == Cause::Timeout {
            why = why.label(program.locate(program[function].span), "in this function");
        }
        tried.extend(["a proof for all sizes", "runs that look for a race"]);
        if let Some(size_limit) = conforms.filter(|_| is_main)
            && closed::is_race_free(&summaries, function, rules.deadline.share(0.5))
        {
            let note =
                "no input decides its branches or addresses, so one run shows the accesses of all".to_owned();
            let message = format!("`{name}` has no race, for all inputs and schedules");
            let assumptions = vec!["allocations succeed".to_owned()];
            return proved(
                Method::Run,
                message,
                Account { lines: vec![note], assumptions, size_limit, ..Account::default() },
            );
        }
    }
    if is_main && assumptions.is_empty() && !has_constructors {
        let options = presv_explore::Options {
            races_only: true,
            timeout: rules.deadline.remaining(),
            most_states: MOST_STATES,
            minimise: false,
            ..Default::default()
        };
        if let Ok(search) = presv_explore::explore(program, &options) {
            let labelled = |message: String| {
                search
                    .labels
                    .iter()
                    .fold(Explanation::new(message), |why, label| why.label(label.at.clone(), &label.text))
            };
            match search.verdict {
                presv_explore::Verdict::Race => {
                    let why = labelled(search.message.clone()).note("`presv explore` shows the schedule");
                    return Finding { trace: search.trace, ..finding(Verdict::Race, Method::Explore, why) };
                }
                presv_explore::Verdict::Pass
                    if search.statistics.team_sizes.is_empty() && conforms.is_some() =>
                {
                    let message = format!("`{name}` has no race on any schedule");
                    let lines = vec![format!("all {} states were searched", search.statistics.states)];
                    let (assumptions, size_limit) = (search.assumptions, conforms.flatten());
                    return proved(
                        Method::Explore,
                        message,
                        Account { lines, assumptions, size_limit, ..Account::default() },
                    );
                }
                verdict => {
                    why = why.note(format!(
                        "a search of the interleavings gives `{}`: {}",
                        verdict.name(),
                        search.message
                    ))
                }
            }
        }
        tried.push("a search of the interleavings");
    }
    why.notes.extend((!tried.is_empty()).then(|| format!("tried: {}", tried.join(", "))));
    finding(Verdict::Unknown, Method::None, why)
}

fn starts_threads(program: &Program, function: FunctionId) -> bool {
    let names = program.reachable_from([function]).into_iter().map(|id| program[id].name.as_str());
    names.into_iter().any(|name| matches!(name, "pthread_create" | "thrd_create"))
}
