//! `presv check`: two files, or two folders of files.

mod folders;
mod json;
mod junit;
mod obligations;
mod pairs;
mod text;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use presv_equiv::check::{self, Options, Outcome, Report};
use presv_ir::{Pair, Program};

use crate::arguments::{Claim, Input};
use crate::exit::{Exit, Failure};
use crate::worker::{self, Lost};
use crate::{output, render, report};
pub use json::Summary;
pub use pairs::sources_below;
pub use text::describe;

#[derive(clap::Args)]
pub struct Args {
    /// A C file, three-address code or a GCC dump; or a folder of them
    original: PathBuf,
    /// What the compiler made of it
    transformed: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// On a difference, write a C program that shows it
    #[arg(long, value_name = "FILE.c")]
    witness: Option<PathBuf>,
    /// Write the result as a self-contained page
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Write what the proofs rest on, as SMT-LIB and isl text
    #[arg(long, value_name = "DIR")]
    obligations: Option<PathBuf>,
    /// For folders: check this many pairs at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<std::num::NonZeroUsize>,
    /// Write the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    #[command(flatten)]
    claim: Claim,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    match (args.original.is_dir(), args.transformed.is_dir()) {
        (true, true) => folders::run(&args),
        (false, false) => files(&args),
        (is_first, _) => {
            let (folder, other) = if is_first {
                (&args.original, &args.transformed)
            } else {
                (&args.transformed, &args.original)
            };
            Err(Failure::new(format!(
                "{} is a folder and {} is not: give two files or two folders",
                folder.display(),
                other.display()
            )))
        }
    }
}

/// Reads the two sides, so that what a three-address file leaves out comes from the other.
pub fn load(paths: Pair<&Path>, options: &presv_parser::Options) -> Result<Pair<Program>, Failure> {
    let (original, transformed) =
        (presv_parser::load(paths.original, options)?, presv_parser::load(paths.transformed, options)?);
    let (original, transformed) = presv_parser::tac::pair(original, transformed)?;
    Ok(Pair { original, transformed })
}

/// Checks two programs, and gives up on work that crashes or overruns its time.
pub fn decide(programs: &Arc<Pair<Program>>, options: Options) -> Result<Result<Report, Lost>, Failure> {
    let programs = programs.clone();
    match worker::run(Some(options.timeout), move || check::check((*programs).as_ref(), &options)) {
        Ok(answer) => Ok(Ok(answer?)),
        Err(lost) => Ok(Err(lost)),
    }
}

fn files(args: &Args) -> Result<Exit, Failure> {
    let started = std::time::Instant::now();
    let paths = Pair { original: args.original.as_path(), transformed: args.transformed.as_path() };
    let programs = Arc::new(load(paths, &args.claim.reading(&args.input))?);
    let inputs = output::inputs_of((*programs).as_ref().both());
    let outputs = || [&args.witness, &args.report, &args.junit].into_iter().flatten();
    outputs().try_for_each(|path| output::refuse_overwrite(path, &inputs))?;
    if let Some(path) = outputs().duplicates().next() {
        return Err(Failure::new(format!("{} is given for two outputs", path.display())));
    }
    for name in &args.input.size_macros {
        let uses = |program: &Program| program.sources.files().iter().any(|file| file.text().contains(name));
        if !(*programs).as_ref().both().into_iter().any(uses) {
            output::complain(&format!("warning: neither file uses the macro of `--param {name}`\n"));
        }
    }
    let mut options = args.claim.options();
    options.record_obligations = args.obligations.is_some();
    let answer = decide(&programs, options)?;

    let summary = match &answer {
        Ok(report) => Summary::of(report),
        Err(lost) => Summary::unknown(format!("{}:1: {lost}", args.transformed.display())),
    };
    let exit = Exit::from(summary.verdict);
    let text = match &answer {
        Ok(report) => describe(report),
        Err(_) => render::message("unknown", exit, summary.reason.as_deref().unwrap_or_default(), &[], &[]),
    };
    if args.json {
        output::say_json(&summary)?
    } else {
        output::say(&text)?
    }
    if let Ok(report) = &answer {
        write_evidence(args, (*programs).as_ref(), report, &inputs)?;
    }
    if let Some(path) = &args.junit {
        let row = folders::Row::decided(paths, &summary, started.elapsed());
        output::write_file(path, junit::document(&[row])?, &inputs)?;
    }
    Ok(exit)
}

fn write_evidence(
    args: &Args,
    programs: Pair<&Program>,
    report: &Report,
    inputs: &[PathBuf],
) -> Result<(), Failure> {
    if let Some(path) = &args.witness {
        let difference = report.functions.iter().find_map(|function| match &function.outcome {
            Outcome::Refuted { findings, .. } => findings.difference.as_ref(),
            _ => None,
        });
        match difference.map(|difference| {
            difference.witness_with(programs.map(Program::file_name), &args.input.options())
        }) {
            Some(Ok(witness)) => output::write_file(path, witness, inputs)?,
            Some(Err(why)) => output::complain(&format!("no witness was written: {why}\n")),
            None if report.verdict() == check::Verdict::Race => {
                output::complain("no witness was written: a race does not show on one thread\n")
            }
            None => {}
        }
    }
    if let Some(path) = &args.report {
        output::write_file(path, report::page(programs, report), inputs)?;
    }
    args.obligations.as_deref().map_or(Ok(()), |folder| obligations::write(folder, report, inputs))
}
