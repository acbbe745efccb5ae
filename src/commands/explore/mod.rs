//! `presv explore`: the schedules of one program.

mod compare;
mod json;
mod page;
mod text;

use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::ValueEnum;
use indicatif::{ProgressBar, ProgressStyle};
use presv_explore::{Exploration, Options, Schedule, Strategy, Verdict};
use presv_ir::Program;

use crate::arguments::{Input, Timeout};
use crate::exit::{Exit, Failure};
use crate::output;
use crate::results::{self, Kind};

/// The largest saved schedule that is read, in bytes.
const LARGEST_SCHEDULE: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A C program with POSIX threads, C11 atomics or OpenMP
    file: PathBuf,
    /// Also ask that the globals at each exit be ones that some serial order of the threads gives
    #[arg(long)]
    serializable: bool,
    /// Start in this function
    #[arg(long, value_name = "NAME", default_value = "main")]
    function: String,
    /// The sizes of OpenMP teams that state none [default: 1, 2, 3, and up to the most sections]
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = clap::value_parser!(u32).range(1..=64))]
    threads: Vec<u32>,
    /// Let a wait on a condition variable end only by a signal or a timeout
    #[arg(long)]
    no_spurious_wakeups: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// On a fault, save its schedule
    #[arg(long, value_name = "TRACE")]
    save: Option<PathBuf>,
    /// Run a saved schedule instead of searching
    #[arg(long, value_name = "TRACE", conflicts_with_all = ["strategy", "context_bound", "compare", "threads", "no_symmetry"])]
    replay: Option<PathBuf>,
    /// Write the result as a self-contained page that steps through the schedule
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// How to search
    #[arg(long, value_enum, value_name = "NAME", default_value = "dpor", help_heading = "Search")]
    strategy: StrategyChoice,
    /// Follow only schedules with at most K preemptions
    #[arg(long, value_name = "K", conflicts_with_all = ["strategy", "compare"], help_heading = "Search")]
    context_bound: Option<u32>,
    /// Keep states apart that differ only by a trade of identical threads
    #[arg(long, help_heading = "Search")]
    no_symmetry: bool,
    /// Run every strategy, each with the full time limit, and print its states, transitions and time
    #[arg(long, conflicts_with_all = ["strategy", "no_symmetry"], help_heading = "Search")]
    compare: bool,
    /// Give up when the stored states take this much
    #[arg(long, value_name = "MIB", default_value = "1024", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Search")]
    memory: u32,
    #[command(flatten)]
    limit: Timeout,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, ValueEnum)]
enum StrategyChoice {
    /// Depth-first search of every state
    Dfs,
    /// Partial-order reduction by what the text allows
    #[value(alias = "static", alias = "por")]
    StaticPor,
    /// Partial-order reduction by what the search has seen
    #[value(alias = "dynamic")]
    Dpor,
    /// Three bits for each state; finds faults, and never gives `pass`
    Bitstate,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let named: Vec<_> = args.replay.iter().chain([&args.file]).cloned().collect();
    results::clear(&[(&args.save, Kind::Schedule), (&args.report, Kind::Report)], &named)?;
    let mut reading = args.input.options();
    // `volatile` orders nothing between threads, so such a variable races like any other.
    reading.plain_volatile = true;
    let program = presv_parser::load(&args.file, &reading)?;
    let inputs = [output::inputs_of([&program]), named].concat();
    for path in [&args.save, &args.report].into_iter().flatten() {
        output::refuse_overwrite(path, &inputs)?;
    }
    let options = args.options();
    let progress = spinner();
    let decided = args.decide(&program, &options);
    progress.finish_and_clear();
    let (result, method, comparison) = decided?;

    if args.json {
        output::say_json(&json::Summary::of(&result, &options.function, &method, &comparison))?;
    } else {
        output::say(&(text::describe(&result, &method) + &compare::table(&comparison)))?;
    }
    match (&args.save, &result.trace) {
        (Some(path), Some(trace)) => output::write_file(path, trace.schedule.to_json(), &inputs)?,
        (Some(_), None) => output::complain("no schedule was saved: no fault was found\n"),
        (None, _) => {}
    }
    if let Some(path) = &args.report {
        output::write_file(path, page::document(&program, &result, &method), &inputs)?;
    }
    Ok(exit_of(result.verdict))
}

impl Args {
    fn options(&self) -> Options {
        let mut options = Options::default();
        options.function.clone_from(&self.function);
        options.strategy = match self.strategy {
            StrategyChoice::Dfs => Strategy::Dfs,
            StrategyChoice::StaticPor => Strategy::StaticPor,
            StrategyChoice::Dpor => Strategy::Dpor,
            StrategyChoice::Bitstate => Strategy::Bitstate,
        };
        options.symmetry = !self.no_symmetry;
        options.serializable = self.serializable;
        options.context_bound = self.context_bound;
        options.team_sizes.clone_from(&self.threads);
        options.spurious_wakeups = !self.no_spurious_wakeups;
        options.timeout = self.limit.timeout;
        options.memory = (self.memory as usize) << 20;
        options
    }

    /// The result, the method that gave it, and the rows of `--compare`.
    fn decide(
        &self,
        program: &Program,
        options: &Options,
    ) -> Result<(Exploration, String, Vec<compare::Row>), Failure> {
        let refuse =
            |file: &Path, error: presv_explore::Error| Failure::new(format!("{}: {error}", file.display()));
        if let Some(path) = &self.replay {
            let schedule = Schedule::from_json(&read_schedule(path)?).map_err(|error| refuse(path, error))?;
            let result =
                presv_explore::replay(program, &schedule, options).map_err(|error| refuse(path, error))?;
            return Ok((result, "replay".to_owned(), Vec::new()));
        }
        let result = presv_explore::explore(program, options).map_err(|error| refuse(&self.file, error))?;
        let rows = if self.compare { compare::run(program, options) } else { Ok(Vec::new()) };
        let method = method(options, &result);
        Ok((result, method, rows.map_err(|error| refuse(&self.file, error))?))
    }
}

/// The name of the search that was made.
fn method(options: &Options, result: &Exploration) -> String {
    match options.context_bound {
        Some(_) => "context-bound".to_owned(),
        None if result.statistics.symmetry => format!("{}+symmetry", options.strategy.name()),
        None => options.strategy.name().to_owned(),
    }
}

fn exit_of(verdict: Verdict) -> Exit {
    match verdict {
        Verdict::Pass => Exit::Success,
        Verdict::Incomplete => Exit::Undecided,
        Verdict::Violation | Verdict::Deadlock | Verdict::Race | Verdict::NotSerializable => Exit::Refuted,
    }
}

fn read_schedule(path: &Path) -> Result<String, Failure> {
    let mut text = String::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(LARGEST_SCHEDULE).read_to_string(&mut text));
    read.map(|_| text).map_err(|error| Failure::new(format!("{}: {error}", path.display())))
}

/// It draws on stderr, and only when that is a terminal.
fn spinner() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} searching schedules, {elapsed}");
    let spinner =
        ProgressBar::new_spinner().with_style(style.unwrap_or_else(|_| ProgressStyle::default_spinner()));
    if !spinner.is_hidden() {
        spinner.enable_steady_tick(Duration::from_millis(200));
    }
    spinner
}
