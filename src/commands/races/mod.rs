//! `presv races`: the parallel constructs of one program.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use itertools::Itertools;
use presv_equiv::races::{Finding, Method, Verdict};
use presv_ir::{Explanation, Expr, FunctionId, Program};
use presv_proof::race;
use presv_refute::Race;
use serde::Serialize;

use crate::arguments::{Input, Timeout, chosen_functions};
use crate::exit::{Exit, Failure};
use crate::{output, render, worker};

#[derive(clap::Args)]
pub struct Args {
    /// A C program with OpenMP, or three-address code with forks
    file: PathBuf,
    /// Check this function on any input [default: main, or else each exported function]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Claim nothing about inputs on which this C condition is false
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    assume: Vec<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limit: Timeout,
    #[command(flatten)]
    input: Input,
}

#[derive(Serialize)]
struct Summary<'a> {
    verdict: Verdict,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    assumptions: Vec<&'a String>,
    functions: Vec<Function<'a>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    verdict: Verdict,
    method: Method,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size_limit: Option<u64>,
    assumptions: &'a [String],
    evidence: Evidence<'a>,
}

#[derive(Serialize)]
struct Evidence<'a> {
    messages: [&'a Explanation; 1],
    races: &'a [Race],
    #[serde(skip_serializing_if = "Option::is_none")]
    trace: Option<&'a presv_explore::Trace>,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let mut reading = args.input.options();
    reading.plain_volatile = true;
    let program = Arc::new(presv_parser::load(&args.file, &reading)?);
    let chosen = chosen_functions(&program, args.function.as_deref())?;
    let entries = if args.function.is_some() { chosen } else { presv_equiv::races::entry_points(&program) };
    let conditions = conditions(&program, &entries, &args.assume)?;
    let (shared, time) = (program.clone(), args.limit.timeout);
    let decided = worker::run(Some(time), move || {
        let (started, count) = (Instant::now(), entries.len());
        let decide = |(done, (function, conditions)): (usize, (FunctionId, Conditions))| {
            // Most functions take no time, so each may have half of what is left.
            let share = time.saturating_sub(started.elapsed()) / if done + 1 == count { 1 } else { 2 };
            let (texts, conditions): (Vec<_>, Vec<_>) = conditions.into_iter().unzip();
            let mut finding = presv_equiv::races::decide(&shared, function, &conditions, share);
            finding.assumptions.extend(texts);
            finding
        };
        entries.into_iter().zip(conditions).enumerate().map(decide).collect::<Vec<_>>()
    });
    let findings = decided.as_deref().unwrap_or_default();
    let summary = match &decided {
        Ok(findings) => Summary::of(&program, findings),
        Err(lost) => {
            let reason = format!("{}:1: {lost}", program.file_name());
            Summary {
                verdict: Verdict::Unknown,
                message: reason.clone(),
                reason: Some(reason),
                ..Summary::of(&program, &[])
            }
        }
    };
    if args.json {
        output::say_json(&summary)?;
    } else if findings.is_empty() {
        output::say(&render::message(
            summary.verdict.word(),
            exit_of(summary.verdict),
            &summary.message,
            &[],
            &[],
        ))?;
    } else {
        output::say(
            &findings.iter().sorted_by_key(|it| std::cmp::Reverse(it.verdict)).map(describe).join(""),
        )?;
    }
    Ok(exit_of(summary.verdict))
}

/// Conditions, each with its text.
pub type Conditions = Vec<(String, Expr)>;

/// For each function, those of `--assume` that can be said of it. Each must fit some function, and
/// together they must leave it an input.
pub fn conditions(
    program: &Program,
    functions: &[FunctionId],
    texts: &[String],
) -> Result<Vec<Conditions>, Failure> {
    let mut all = vec![Vec::new(); functions.len()];
    for text in texts {
        let read =
            functions.iter().map(|&function| presv_parser::c::condition(program, function, "--assume", text));
        let (mut fits, mut complaint) = (false, None);
        for (conditions, condition) in all.iter_mut().zip(read) {
            fits |= condition.is_ok();
            match condition {
                Ok(condition) => conditions.push((text.clone(), condition)),
                Err(error) => complaint = complaint.or(Some(error)),
            }
        }
        if let Some(error) = complaint.filter(|_| !fits) {
            return Err(error.into());
        }
    }
    for (&function, conditions) in functions.iter().zip(&all) {
        if race::leave_no_input(program, function, &conditions.iter().map(|it| it.1.clone()).collect_vec()) {
            return Err(Failure::new(format!("--assume leaves `{}` no input", program[function].name)));
        }
    }
    Ok(all)
}

impl<'a> Summary<'a> {
    fn of(program: &'a Program, findings: &'a [Finding]) -> Summary<'a> {
        let worst = findings.iter().rev().max_by_key(|finding| finding.verdict);
        let function = |finding: &'a Finding| Function {
            name: &program[finding.function].name,
            verdict: finding.verdict,
            method: finding.method,
            reason: reason(finding),
            size_limit: finding.size_limit,
            assumptions: &finding.assumptions,
            evidence: Evidence {
                messages: [&finding.explanation],
                races: finding.race.as_slice(),
                trace: finding.trace.as_ref(),
            },
        };
        Summary {
            verdict: worst.map_or(Verdict::RaceFree, |finding| finding.verdict),
            message: worst.map_or_else(
                || format!("{} has no parallel construct", program.file_name()),
                |it| it.explanation.message.clone(),
            ),
            reason: worst.and_then(reason),
            assumptions: findings.iter().flat_map(|finding| &finding.assumptions).unique().collect(),
            functions: findings.iter().map(function).collect(),
        }
    }
}

fn reason(finding: &Finding) -> Option<String> {
    let Explanation { message, labels, notes, .. } = &finding.explanation;
    let place = labels.first().map(|label| format!("{}: ", label.at.file_and_line())).unwrap_or_default();
    (finding.verdict == Verdict::Unknown)
        .then(|| format!("{place}{}", [message].into_iter().chain(notes).join("; ")))
}

fn describe(finding: &Finding) -> String {
    let mut explanation = finding.explanation.clone();
    if finding.verdict == Verdict::RaceFree {
        explanation
            .notes
            .extend(finding.assumptions.iter().map(|assumption| format!("assumed: {assumption}")));
    }
    render::finding(finding.verdict.word(), exit_of(finding.verdict), &explanation)
}

fn exit_of(verdict: Verdict) -> Exit {
    match verdict {
        Verdict::RaceFree => Exit::Success,
        Verdict::Unknown => Exit::Undecided,
        Verdict::Race => Exit::Refuted,
    }
}
