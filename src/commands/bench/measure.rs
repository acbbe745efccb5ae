//! Measures one pair: the sizes of its models, the time of each stage of a proof, and both verdicts.
//!
//! Only the path checkers are timed. The verdicts are those of a whole check, with its refutation
//! and its race check.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use clap::Parser;
use presv_equiv::check::{Options, Verdict, problems};
use presv_equiv::paths::{Stage, check_in_stages};
use presv_flow::kernel::Kernel;
use presv_fsmd::Fsmd;
use presv_ir::{Deadline, FileId, Program};
use presv_pres::Net;
use presv_proof::paths::{Engine, Models};
use presv_proof::problem::Problem;
use serde::Serialize;

use super::Args;
use super::cases::Case;
use crate::arguments::{Claim, Input};
use crate::commands::check;
use crate::exit::{Exit, Failure};
use crate::worker;

/// Once the runs of a proved pair have taken this long, no more of them start.
const ENOUGH: Duration = Duration::from_secs(5);
/// The same for any other pair. A search that fails is slow, and says less about the checker.
const ENOUGH_WITHOUT_PROOF: Duration = Duration::from_millis(250);

#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub original: Sizes,
    pub transformed: Sizes,
    /// `None` when no function has a model, or a checker overran its time.
    pub milliseconds: Option<Times>,
    /// `None` when the times are.
    pub counts: Option<Checkers<Counts>>,
    /// PRES+ checking over translation plus FSMD checking, as the paper compares them.
    pub ratio: Option<f64>,
    pub fsmd_verdict: Verdict,
    pub pres_verdict: Verdict,
    pub expected: Vec<String>,
}

/// Summed over the functions that are compared.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Sizes {
    /// Those that are not blank.
    pub lines: usize,
    pub raw_places: usize,
    pub raw_transitions: usize,
    pub places: usize,
    pub transitions: usize,
    pub states: usize,
}

/// Each for both sides together.
#[derive(Serialize)]
pub struct Times {
    pub runs: usize,
    pub construct: Spread,
    pub translate: Spread,
    pub fsmd: Spread,
    pub pres: Spread,
    /// The two parts of `fsmd` and of `pres`.
    pub path_construction: Checkers<Spread>,
    pub path_checking: Checkers<Spread>,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Checkers<T> {
    pub fsmd: T,
    pub pres: T,
}

/// For both sides together, in the last run.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    /// One for each function and each loop, since the branches between two cut points are merged.
    pub paths: usize,
    /// The distinct terms that the paths are made of.
    pub terms: usize,
    /// The questions put to Z3.
    pub solver_calls: u64,
}

/// One run of both checkers.
#[derive(Clone, Copy, Default)]
struct Sample {
    construct: Duration,
    translate: Duration,
    checkers: Checkers<Work>,
}

#[derive(Clone, Copy, Default)]
struct Work {
    path_construction: Duration,
    whole: Duration,
    counts: Counts,
}

#[derive(Clone, Copy, Serialize)]
pub struct Spread {
    pub median: f64,
    pub min: f64,
    pub max: f64,
}

/// A pair's own options.
#[derive(Parser)]
#[command(name = "truth.json", no_binary_name = true)]
struct Flags {
    #[command(flatten)]
    claim: Claim,
    #[command(flatten)]
    input: Input,
}

pub fn row(case: &Case, args: &Args) -> Result<Row, Failure> {
    let own = (!case.label.flags.is_empty()).then(|| Flags::try_parse_from(&case.label.flags)).transpose();
    let own = own.map_err(|error| Failure::new(format!("its flags are not understood: {}", error.kind())))?;
    let (claim, input) = own.as_ref().map_or((&args.claim, &args.input), |own| (&own.claim, &own.input));
    let programs = Arc::new(check::load(case.paths.as_ref().map(PathBuf::as_path), &claim.reading(input))?);
    let mut options = claim.options();
    options.timeout = args.claim.limit.timeout;

    let verdict = |engine| {
        let mut options: Options = options.clone();
        options.engine = Some(engine);
        Ok::<_, Failure>(
            check::decide(&programs, options)?.map_or(Verdict::Unknown, |report| report.verdict()),
        )
    };
    let (fsmd_verdict, pres_verdict) = (verdict(Engine::Fsmd)?, verdict(Engine::Pres)?);
    let problems = problems((*programs).as_ref(), &options)?;
    let original = Sizes::of(&programs.original, problems.iter().map(|problem| &problem.kernels.original));
    let transformed =
        Sizes::of(&programs.transformed, problems.iter().map(|problem| &problem.kernels.transformed));

    // The warm-up and the last run may each take both checkers to their limit.
    let (runs, timeout, patience) = (args.runs as usize, options.timeout, ENOUGH * 2 + options.timeout * 4);
    let enough =
        if [fsmd_verdict, pres_verdict] == [Verdict::Equivalent; 2] { ENOUGH } else { ENOUGH_WITHOUT_PROOF };
    let (milliseconds, counts) =
        worker::run(Some(patience), move || Times::of(problems, runs, enough, timeout))
            .ok()
            .flatten()
            .unzip();
    Ok(Row {
        name: case.name.clone(),
        original,
        transformed,
        ratio: milliseconds
            .as_ref()
            .map(|times| times.pres.median / (times.translate.median + times.fsmd.median)),
        milliseconds,
        counts,
        fsmd_verdict,
        pres_verdict,
        expected: case.label.expect.iter().chain(&case.label.or).cloned().collect(),
    })
}

impl Row {
    pub fn is_proved(&self) -> bool {
        [self.fsmd_verdict, self.pres_verdict] == [Verdict::Equivalent; 2]
    }

    /// How the verdicts differ from each other or from the expected one, with the exit code for that.
    pub fn disagreement(&self) -> Option<(Exit, String)> {
        let verdicts = [self.fsmd_verdict, self.pres_verdict];
        let is_unexpected = |verdict: &Verdict| {
            !self.expected.is_empty() && !self.expected.iter().any(|word| word == verdict.word())
        };
        let [fsmd, pres] = verdicts.map(Verdict::word);
        if fsmd == pres && !is_unexpected(&self.fsmd_verdict) {
            return None;
        }
        let decided: Vec<_> = verdicts.into_iter().filter(|&verdict| verdict != Verdict::Unknown).collect();
        let contradicts = decided.iter().any(|verdict| is_unexpected(verdict) || *verdict != decided[0]);
        let expected =
            self.expected.first().map(|word| format!(", and {word} is expected")).unwrap_or_default();
        Some((
            if contradicts { Exit::Refuted } else { Exit::Undecided },
            format!("FSMD gives {fsmd}, PRES+ gives {pres}{expected}"),
        ))
    }
}

impl Sizes {
    /// The models that `presv model` shows, with and without `--raw`.
    fn of<'a>(program: &Program, kernels: impl Iterator<Item = &'a Kernel>) -> Sizes {
        let lines =
            program.sources.file(FileId(0)).text().lines().filter(|line| !line.trim().is_empty()).count();
        let mut sizes = Sizes { lines, ..Sizes::default() };
        for kernel in kernels {
            let mut options = presv_pres::Options::for_display(kernel);
            let Ok(net) = Net::new(kernel, &options) else { continue };
            options.raw = true;
            let Ok(raw) = Net::new(kernel, &options) else { continue };
            let reduced = net.contracted();
            sizes.raw_places += raw.petri.places.len();
            sizes.raw_transitions += raw.petri.transitions.len();
            sizes.places += reduced.places.len();
            sizes.transitions += reduced.transitions.len();
            sizes.states += Fsmd::new(&net).states.len();
        }
        sizes
    }
}

impl Times {
    fn of(
        problems: Vec<Problem>,
        runs: usize,
        enough: Duration,
        timeout: Duration,
    ) -> Option<(Times, Checkers<Counts>)> {
        let started = Instant::now();
        let warm_up = run_once(&problems, timeout, false)?;
        let mut samples = Vec::new();
        while samples.len() < runs && started.elapsed() < enough {
            samples.push(run_once(&problems, timeout, samples.len() % 2 == 0)?);
        }
        // Where one run takes that long, cold caches make no difference.
        samples.extend(samples.is_empty().then_some(warm_up));
        let stage = |stage: &dyn Fn(&Sample) -> Duration| {
            Spread::of(samples.iter().map(|sample| stage(sample).as_secs_f64() * 1e3).collect())
        };
        let each = |part: fn(Work) -> Duration| {
            Some(Checkers {
                fsmd: stage(&|it| part(it.checkers.fsmd))?,
                pres: stage(&|it| part(it.checkers.pres))?,
            })
        };
        let (Checkers { fsmd, pres }, last) = (each(|work| work.whole)?, samples.last()?.checkers);
        let times = Times {
            runs: samples.len(),
            construct: stage(&|it| it.construct)?,
            translate: stage(&|it| it.translate)?,
            fsmd,
            pres,
            path_construction: each(|work| work.path_construction)?,
            path_checking: each(|work| work.whole - work.path_construction)?,
        };
        Some((times, Checkers { fsmd: last.fsmd.counts, pres: last.pres.counts }))
    }
}

fn run_once(problems: &[Problem], timeout: Duration, pres_first: bool) -> Option<Sample> {
    let (mut sample, count) = (Sample::default(), problems.len() as u32);
    let mut engines = [Engine::Fsmd, Engine::Pres];
    engines.rotate_left(usize::from(pres_first));
    for (problem, engine) in itertools::iproduct!(problems, engines) {
        // Each checker gets fresh models and a deadline of its own.
        let mut problem = problem.clone();
        problem.rules.deadline = Deadline::after(timeout / count);
        let started = Instant::now();
        let mut models = Models::construct(&problem).ok()?;
        let work = match engine {
            Engine::Fsmd => {
                let constructed = Instant::now();
                models.translate();
                sample.construct += constructed - started;
                sample.translate += constructed.elapsed();
                &mut sample.checkers.fsmd
            }
            Engine::Pres => &mut sample.checkers.pres,
        };
        work.add(&models, engine);
    }
    (count > 0).then_some(sample)
}

impl Work {
    fn add(&mut self, models: &Models, engine: Engine) {
        let started = Instant::now();
        let mut last = started;
        // A pair that differs has no proof, and the time to find that out counts as well.
        drop(check_in_stages(models, engine, &mut |stage, setting| {
            match stage {
                Stage::PathConstruction => {
                    self.path_construction += last.elapsed();
                    self.counts.terms += setting.terms.count();
                }
                Stage::PathChecking => {
                    self.counts.paths +=
                        setting.outline.pieces().filter(|piece| piece.path.is_some()).count();
                    self.counts.solver_calls += setting.solver.calls();
                }
            }
            last = Instant::now();
        }));
        self.whole += started.elapsed();
    }
}

impl Spread {
    pub fn of(mut values: Vec<f64>) -> Option<Spread> {
        values.sort_by(f64::total_cmp);
        let (&min, &max) = values.first().zip(values.last())?;
        Some(Spread { median: values[(values.len() - 1) / 2].midpoint(values[values.len() / 2]), min, max })
    }
}
