//! `presv bench`: the sizes of both models, and the time that each path checker takes, pair by pair.

mod cases;
mod chart;
mod families;
mod measure;
mod tables;

use std::path::PathBuf;

use clap::ValueEnum;
use indicatif::ProgressBar;
use serde::Serialize;

use self::families::Family;
use self::measure::{Row, Spread};
use crate::arguments::{Claim, Input};
use crate::exit::{Exit, Failure};
use crate::output;

#[derive(clap::Args)]
#[command(mut_arg("engine", |engine| engine.hide(true)))]
pub struct Args {
    /// Folders that each hold an `original` and its variants, or files X.c with X.pluto.c
    #[arg(default_value = "bench-programs")]
    dir: PathBuf,
    /// Instead of DIR, generate pairs with 1, 2, 4 and up to N independent loops or parallel branches
    #[arg(long, value_name = "N", num_args = 0..=1, default_missing_value = "64", conflicts_with = "dir", value_parser = clap::value_parser!(u16).range(1..=1024))]
    families: Option<u16>,
    #[arg(long, value_enum, default_value = "table")]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Write the result here, instead of to stdout
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Also write the chart of the same run
    #[arg(long, value_name = "FILE.svg")]
    chart: Option<PathBuf>,
    /// Timed runs of each pair, after one to warm up
    #[arg(long, value_name = "N", default_value = "7", value_parser = clap::value_parser!(u32).range(1..=10_000))]
    runs: u32,
    #[command(flatten)]
    claim: Claim,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// Sizes and times, as Markdown
    Table,
    Csv,
    Json,
    /// A chart of the times
    Svg,
}

#[derive(Serialize)]
struct Results {
    /// Did both engines give the same verdict on every pair, and the expected one where that is known?
    verdicts_agree: bool,
    /// Of the pairs that both engines prove.
    ratio: Option<Spread>,
    pairs: Vec<Row>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    families: Vec<Family>,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let scratch = args.families.map(|_| tempfile::tempdir()).transpose();
    let scratch =
        scratch.map_err(|error| Failure::new(format!("cannot make a folder for the families: {error}")))?;
    let cases = match scratch.as_ref().zip(args.families) {
        Some((folder, largest)) => families::write(folder.path(), largest.into())?,
        None => cases::find(&args.dir)?,
    };
    let inputs: Vec<_> = cases.iter().flat_map(|case| case.paths.clone().both()).collect();
    let outputs: Vec<_> = args.output.iter().chain(&args.chart).cloned().collect();
    output::refuse_clashes(&outputs, &inputs)?;
    outputs.iter().try_for_each(|path| output::refuse_supporting_file(path))?;

    let (progress, mut rows, mut exit) = (ProgressBar::new(cases.len() as u64), Vec::new(), Exit::Success);
    for case in &cases {
        match measure::row(case, &args) {
            Ok(row) => {
                if let Some((outcome, complaint)) = row.disagreement() {
                    progress.suspend(|| output::complain(&format!("{}: {complaint}\n", row.name)));
                    exit = exit.max(outcome);
                }
                rows.push(row);
            }
            Err(failure) => {
                progress.suspend(|| {
                    output::complain(&format!("{} is left out\n{}", case.name, failure.render()))
                });
                exit = exit.max(Exit::Refused);
            }
        }
        progress.inc(1);
    }
    progress.finish_and_clear();

    let results = Results {
        verdicts_agree: rows.iter().all(|row| row.disagreement().is_none()),
        ratio: Spread::of(rows.iter().filter(|row| row.is_proved()).filter_map(|row| row.ratio).collect()),
        families: args.families.map(|_| families::of(&rows)).unwrap_or_default(),
        pairs: rows,
    };
    let chart = || {
        if results.families.is_empty() {
            chart::svg(&results.pairs)
        } else {
            chart::growth(&results.families)
        }
    };
    let text = match if args.json { Format::Json } else { args.format } {
        Format::Table => tables::markdown(&results),
        Format::Csv => tables::csv(&results.pairs),
        Format::Json => output::json(&results)?,
        Format::Svg => chart(),
    };
    output::write_or_print(args.output.as_deref(), text, &inputs)?;
    args.chart.iter().try_for_each(|path| output::write_file(path, chart(), &inputs))?;
    Ok(exit)
}
