//! Checks two folders, each pair of files in a process of its own.
//!
//! So one pair's crash, timeout or memory leaves the others alone. Results are listed by name,
//! whatever the number of jobs.

use std::ffi::OsString;
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use indicatif::{ProgressBar, ProgressStyle};
use itertools::Itertools;
use presv_ir::{Pair, Program};
use serde::Serialize;
use serde_json::Value;

use super::row::Row;
use super::{Args, Summary, junit, pairs};
use crate::exit::{Exit, Failure};
use crate::worker::GRACE;
use crate::{interrupt, output, render};

/// What the process for one pair prints.
#[derive(Serialize)]
pub struct Answer<'a> {
    #[serde(flatten)]
    summary: &'a Summary<'a>,
    inputs: [Vec<&'a str>; 2],
}

impl<'a> Answer<'a> {
    pub fn new(summary: &'a Summary<'a>, programs: Pair<&'a Program>) -> Answer<'a> {
        let inputs = programs.map(|program| program.sources.files().iter().map(|file| file.name()).collect());
        Answer { summary, inputs: inputs.both() }
    }
}

#[derive(Serialize)]
struct Totals<'a> {
    verdict: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    assumptions: Vec<&'a Value>,
    functions: Vec<&'a Value>,
    files: &'a [Row],
}

pub fn run(args: &Args) -> Result<Exit, Failure> {
    if args.witness.is_some() || args.report.is_some() || args.obligations.is_some() {
        return Err(Failure::new("--witness, --report and --obligations need two files, not two folders"));
    }
    let paired = pairs::find(Pair { original: &args.original, transformed: &args.transformed })?;
    if paired.pairs.is_empty() {
        let (first, second) = (args.original.display(), args.transformed.display());
        return Err(Failure::new(format!(
            "no file in {first} has a partner in {second}: x.c pairs with x.pluto.c or x.c"
        )));
    }
    let unpaired = paired.rest.iter().flat_map(|(paths, _)| paths.as_ref().both()).flatten();
    let inputs: Vec<_> =
        paired.pairs.iter().flat_map(|pair| pair.as_ref().both()).chain(unpaired).cloned().collect();
    if let Some(path) = &args.junit {
        output::refuse_overwrite(path, &inputs)?;
        output::refuse_supporting_file(path)?;
    }

    let mut rows = check_all(args, &paired.pairs);
    let rest =
        paired.rest.iter().filter_map(|(paths, left)| Row::unchecked(paths, *left, &rows)).collect_vec();
    rows.extend(rest);
    let counted = rows.iter().rev().filter(|row| (row.exit, &row.verdict[..]) != (Exit::Success, "unpaired"));
    let worst = counted.max_by_key(|row| (row.exit, row.verdict == "not-equivalent"));
    let (verdict, exit) = match worst {
        Some(row) if row.exit != Exit::Undecided => (row.verdict.as_str(), row.exit),
        _ => ("unknown", Exit::Undecided),
    };
    if args.json {
        let assumptions = rows.iter().flat_map(|row| &row.assumptions).unique().collect();
        output::say_json(&Totals {
            verdict,
            reason: worst
                .filter(|_| exit == Exit::Undecided)
                .map(|row| format!("{}: {}", row.name(), row.message)),
            assumptions,
            functions: rows.iter().flat_map(|row| &row.functions).collect(),
            files: &rows,
        })?;
    } else {
        output::say(&table(&rows))?;
    }
    for row in rows.iter().filter(|row| row.exit == Exit::Refused) {
        output::complain(&render::error(None, &row.message));
    }
    if let Some(path) = &args.junit {
        output::write_file(path, junit::document(&rows)?, &inputs)?;
    }
    Ok(exit)
}

fn check_all(args: &Args, pairs: &[Pair<PathBuf>]) -> Vec<Row> {
    let _guard = interrupt::Guard::new();
    let jobs = args.jobs.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len} {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let progress = ProgressBar::new(pairs.len() as u64).with_style(style);
    let next = AtomicUsize::new(0);
    let work = || {
        let mut rows = Vec::new();
        loop {
            let position = next.fetch_add(1, Ordering::Relaxed);
            let Some(pair) = pairs.get(position).filter(|_| !interrupt::requested()) else { return rows };
            progress.set_message(output::harmless(&pair.transformed.to_string_lossy()));
            let (paths, started) = (pair.as_ref().map(PathBuf::as_path), Instant::now());
            let lost = |error| {
                Row::new(
                    paths.map(Some),
                    "unknown",
                    Exit::Undecided,
                    &format!("{}:1: {error}", pair.transformed.display()),
                )
            };
            let row = check_apart(args, paths).unwrap_or_else(lost);
            rows.push((position, Row { time: started.elapsed(), ..row }));
            progress.inc(1);
        }
    };
    let rows: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..jobs.min(pairs.len())).map(|_| scope.spawn(work)).collect();
        workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });
    progress.finish_and_clear();
    rows.into_iter().sorted_by_key(|(position, _)| *position).map(|(_, row)| row).collect()
}

/// Runs this program on one pair.
fn check_apart(args: &Args, paths: Pair<&Path>) -> std::io::Result<Row> {
    // Files rather than pipes, so that the child never waits for a reader.
    let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["check", "--json", "--list-inputs"])
        .args(options(args))
        .arg("--")
        .args(paths.both())
        .env("NO_COLOR", "1")
        .env_remove("CLICOLOR_FORCE");
    let mut child =
        command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;
    let status = interrupt::wait(&mut child, args.claim.limit.timeout + 3 * GRACE)?;
    let status = status.ok_or_else(|| std::io::Error::other("time ran out"))?;
    let read = |file: &mut std::fs::File| {
        let mut bytes = Vec::new();
        file.rewind()
            .and_then(|()| file.read_to_end(&mut bytes))
            .map(|_| String::from_utf8_lossy(&bytes).into_owned())
    };
    let exit = [Exit::Success, Exit::Refuted, Exit::Refused, Exit::Undecided]
        .into_iter()
        .find(|exit| status.code() == Some(exit.code().into()));
    let ended = || std::io::Error::other(format!("the check ended without a result ({status})"));
    if exit == Some(Exit::Refused) {
        let complaint = read(&mut stderr)?;
        let cause = complaint.lines().next().unwrap_or_default().trim_start_matches("error: ");
        return Ok(Row::new(paths.map(Some), "error", Exit::Refused, cause));
    }
    let result: Value = serde_json::from_str(&read(&mut stdout)?).map_err(|_| ended())?;
    let list = |field: &str| result[field].as_array().cloned().unwrap_or_default();
    let message = result["reason"].as_str().or(result["message"].as_str()).unwrap_or_default();
    let row = Row::new(
        paths.map(Some),
        result["verdict"].as_str().ok_or_else(ended)?,
        exit.ok_or_else(ended)?,
        message,
    );
    let inputs = Pair { original: 0, transformed: 1 }.map(|side| {
        let names = result["inputs"][side].as_array().into_iter().flatten();
        names.filter_map(|name| Path::new(name.as_str()?).canonicalize().ok()).collect()
    });
    Ok(Row { assumptions: list("assumptions"), functions: list("functions"), inputs, ..row })
}

/// The options that apply to each pair, as they would be typed.
fn options(args: &Args) -> Vec<OsString> {
    let (claim, input) = (&args.claim, &args.input);
    let engine = clap::ValueEnum::to_possible_value(&claim.engine)
        .map(|value| format!("--engine={}", value.get_name()));
    let repeated = [
        ("--function=", &claim.functions),
        ("--assume=", &claim.assume),
        ("--observe=", &claim.observe),
        ("--ignore=", &claim.ignore),
    ];
    let mut options: Vec<_> = repeated
        .iter()
        .flat_map(|(flag, values)| values.iter().map(move |value| format!("{flag}{value}")))
        .collect();
    options.extend(engine.into_iter().chain([format!("--timeout={}", claim.limit.timeout.as_secs_f64())]));
    options.extend(claim.reassociate.then(|| "--reassociate".into()));
    options.extend(claim.no_alias.then(|| "--no-alias".into()));
    options.extend(claim.strict_overflow.then(|| "--strict-overflow".into()));
    options.into_iter().map(OsString::from).chain(input.arguments()).collect()
}

fn table(rows: &[Row]) -> String {
    let width = rows.iter().map(|row| row.name().chars().count()).max().unwrap_or(0);
    let mut text = String::new();
    for row in rows {
        let exit = if row.verdict == "unpaired" { Exit::Undecided } else { row.exit };
        let verdict = render::coloured(&format!("{:14}", row.verdict), exit);
        let remark = if row.verdict == "equivalent" { "" } else { &row.message };
        text += format!("{verdict}  {:width$}  {remark}", row.name()).trim_end();
        text += "\n";
    }
    let count = |word| {
        Some((rows.iter().filter(|row| row.verdict == word).count(), word)).filter(|(count, _)| *count > 0)
    };
    let counts = ["equivalent", "not-equivalent", "race", "unknown", "error", "unpaired"]
        .into_iter()
        .filter_map(count);
    text + &format!("\n{}\n", counts.map(|(count, word)| format!("{count} {word}")).join(", "))
}
