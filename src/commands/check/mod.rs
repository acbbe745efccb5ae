//! `presv check`: two files, or two folders of files.

mod folders;
mod json;
mod junit;
mod nets;
mod obligations;
mod pairs;
mod row;
mod smaller;
mod text;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use presv_equiv::check::{self, Options, Outcome, Report};
use presv_ir::{Explanation, Pair, Program};

use crate::arguments::{Claim, Input};
use crate::exit::{Exit, Failure};
use crate::results::{self, Kind};
use crate::worker::{self, Lost};
use crate::{output, render, report};
pub use json::Summary;
pub use pairs::sources_below;
pub use smaller::try_smaller_sizes;
pub use text::describe;

#[derive(clap::Args)]
pub struct Args {
    /// A C file, three-address code, a GCC dump or a saved net; or a folder of sources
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
    /// Add the files that were read to the JSON, for the run over two folders that started this one
    #[arg(long, hide = true)]
    list_inputs: bool,
    #[command(flatten)]
    claim: Claim,
    #[command(flatten)]
    input: Input,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let outputs = [
        (&args.junit, Kind::Junit),
        (&args.report, Kind::Report),
        (&args.witness, Kind::Witness),
        (&args.obligations, Kind::Obligations),
    ];
    results::clear(&outputs, &[args.original.clone(), args.transformed.clone()])?;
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
    let mut options = args.claim.options();
    let programs = Arc::new(nets::load(paths, &args.claim.reading(&args.input), &mut options)?);
    let inputs = output::inputs_of((*programs).as_ref().both());
    let mut outputs = [&args.witness, &args.report, &args.junit].into_iter().flatten();
    outputs.try_for_each(|path| output::refuse_overwrite(path, &inputs))?;
    for name in &args.input.size_macros {
        let uses = |program: &Program| program.sources.files().iter().any(|file| file.text().contains(name));
        if !(*programs).as_ref().both().into_iter().any(uses) {
            output::complain(&format!("warning: neither file uses the macro of `--param {name}`\n"));
        }
    }
    options.record_obligations = args.obligations.is_some();
    let data = check::compare_data((*programs).as_ref(), &options);
    let mut answer = data.is_none().then(|| decide(&programs, options.clone())).transpose()?;
    if let Some(Ok(report)) = &mut answer {
        try_smaller_sizes(report, &programs, &args.claim.reading(&args.input), &options);
    }

    let (summary, text) = match (&answer, data) {
        (Some(Ok(report)), _) => (Summary::of(report), describe(report)),
        (Some(Err(lost)), _) => {
            undecided(&Explanation::new(format!("{}:1: {lost}", args.transformed.display())))
        }
        (None, Some(Err(change))) => undecided(&change),
        (None, names) => same_data(&names.and_then(Result::ok).unwrap_or_default()),
    };
    let exit = Exit::from(summary.verdict);
    let said = match (args.list_inputs, args.json) {
        (true, _) => output::say_json(&folders::Answer::new(&summary, (*programs).as_ref())),
        (false, true) => output::say_json(&summary),
        (false, false) => output::say(&text),
    };
    // An output that cannot be written does not cost the others.
    let mut written = vec![said];
    if let Some(path) = &args.junit {
        let row = row::Row::decided(paths, &summary, started.elapsed());
        written.push(junit::document(&[row]).and_then(|xml| output::write_file(path, xml, &inputs)));
    }
    if let Some(Ok(report)) = &answer {
        let programs = (*programs).as_ref();
        written.extend(args.witness.iter().map(|path| write_witness(path, args, programs, report, &inputs)));
        written.extend(
            args.report.iter().map(|path| output::write_file(path, report::page(programs, report), &inputs)),
        );
        written.extend(args.obligations.iter().map(|folder| obligations::write(folder, report, &inputs)));
    }
    written.into_iter().collect::<Result<(), _>>().map(|()| exit)
}

fn undecided(why: &Explanation) -> (Summary<'static>, String) {
    let place = why.labels.first().map(|label| format!("{}: ", label.at.file_and_line())).unwrap_or_default();
    (Summary::unknown(place + &why.message), render::finding("unknown", Exit::Undecided, why))
}

fn same_data(names: &[String]) -> (Summary<'static>, String) {
    let mut summary =
        Summary::unknown(format!("both files hold only data, and define `{}` alike", names.join("`, `")));
    (summary.verdict, summary.reason) = (check::Verdict::Equivalent, None);
    let text = render::message("equivalent", Exit::Success, &summary.message, &[], &[]);
    (summary, text)
}

fn write_witness(
    path: &Path,
    args: &Args,
    programs: Pair<&Program>,
    report: &Report,
    inputs: &[PathBuf],
) -> Result<(), Failure> {
    let differences = report.functions.iter().filter_map(|function| match &function.outcome {
        Outcome::Refuted { findings, .. } => findings.difference.as_ref(),
        _ => None,
    });
    let is_utf16 = |file: &PathBuf| {
        let mut mark = [0; 2];
        let read = file.is_file() && File::open(file).and_then(|mut file| file.read_exact(&mut mark)).is_ok();
        read && matches!(mark, [0xff, 0xfe] | [0xfe, 0xff])
    };
    let unreadable = inputs.iter().find(|file| is_utf16(file));
    let witnesses = differences.map(|difference| match unreadable {
        Some(file) => Err(format!("a C compiler cannot include {}, which is UTF-16", file.display())),
        None => difference.witness_with(programs.map(Program::file_name), &args.input.options()),
    });
    match witnesses.reduce(|first, next| first.or_else(|why| next.or(Err(why)))) {
        Some(Ok(witness)) => output::write_file(path, witness, inputs)?,
        Some(Err(why)) => output::complain(&format!("no witness was written: {why}\n")),
        None if report.verdict() == check::Verdict::Race => {
            output::complain("no witness was written: a race does not show on one thread\n")
        }
        None if report.verdict() == check::Verdict::NotEquivalent => {
            output::complain("no witness was written: the difference shows in no run\n")
        }
        None => {}
    }
    Ok(())
}
