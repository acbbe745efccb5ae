//! `presv pluto`: runs PLuTo, and keeps its output only when that is proved.

mod context;
mod options;
mod polycc;

use std::path::PathBuf;
use std::sync::Arc;

use presv_equiv::check::{Options, Report, Verdict};
use presv_ir::{Pair, Program};
use serde::Serialize;

use self::options::PlutoOptions;
use self::polycc::Polycc;
use super::check::{self, Summary};
use crate::arguments::{Claim, Input};
use crate::exit::{Exit, Failure};
use crate::worker::Lost;
use crate::{output, render};

#[derive(clap::Args)]
pub struct Args {
    /// A C file with `#pragma scop` regions
    file: PathBuf,
    /// Write the proved output here, instead of to stdout
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,
    /// PLuTo's driver
    #[arg(long, value_name = "PATH", default_value = "polycc")]
    polycc: PathBuf,
    /// Turn off passes one at a time, and keep the best output that is proved
    #[arg(long)]
    fallback: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    /// Passed on to polycc
    #[arg(last = true, value_name = "PLUTO_OPTIONS")]
    pluto_options: Vec<String>,
    #[command(flatten)]
    claim: Claim,
    #[command(flatten)]
    input: Input,
}

/// One run of PLuTo, and what came of it.
struct Attempt {
    options: PlutoOptions,
    /// `None` when PLuTo failed, or wrote no valid C.
    outcome: Option<Checked>,
}

/// The runs of PLuTo on one file.
struct Search<'a> {
    args: &'a Args,
    polycc: Polycc,
    reading: presv_parser::Options,
    original: Program,
    claim: Options,
    attempts: Vec<Attempt>,
}

#[derive(Clone)]
struct Checked {
    code: Vec<u8>,
    answer: Arc<Result<Report, Lost>>,
}

type Proved = (PlutoOptions, Checked);

pub fn run(args: Args) -> Result<Exit, Failure> {
    let reading = args.claim.reading(&args.input);
    let original = presv_parser::load(&args.file, &reading)?;
    let given = PlutoOptions::new(&args.pluto_options)?;
    let folders = reading.include_dirs.iter().cloned().chain(reading.flags.folders().map(Into::into));
    let polycc = Polycc::new(&args.polycc, &args.file, &Vec::from_iter(folders), args.claim.limit.timeout)?;
    let inputs = [output::inputs_of([&original]), polycc.settings().to_vec()].concat();
    args.output.iter().try_for_each(|path| output::refuse_overwrite(path, &inputs))?;
    let mut claim = args.claim.options();
    if let Some(least) = given.codegen_context()? {
        claim
            .assume
            .extend(context::parameters(&original).into_iter().map(|name| format!("{name} >= {least}")));
    }

    let mut search = Search { args: &args, polycc, reading, original, claim, attempts: Vec::new() };
    let proved = search.first_proved(given)?.map(|first| search.best_from(first));
    conclude(&args, proved, &search.attempts, &inputs)
}

impl Search<'_> {
    /// Turns one more pass off each time, until an output is proved.
    fn first_proved(&mut self, mut options: PlutoOptions) -> Result<Option<Proved>, Failure> {
        loop {
            let next = options.with_fewer_passes().filter(|_| self.args.fallback);
            if let Some(checked) = self.prove(&options, next.is_none())? {
                return Ok(Some((options, checked)));
            }
            let Some(next) = next else { return Ok(None) };
            options = next;
        }
    }

    /// Turns on again each pass with which the output is still proved.
    fn best_from(&mut self, mut best: Proved) -> Proved {
        for pass in best.0.bystanders() {
            let options = best.0.with_pass(pass);
            match self.prove(&options, false) {
                Ok(Some(checked)) => best = (options, checked),
                Ok(None) => {}
                // Nothing that goes wrong now takes away the proof in hand.
                Err(failure) => output::complain(&failure.render()),
            }
        }
        best
    }

    /// The output under these options, if it is proved. PLuTo's failure is an error only if the run
    /// `is_last` and none before it gave an output.
    fn prove(&mut self, options: &PlutoOptions, is_last: bool) -> Result<Option<Checked>, Failure> {
        let is_proved = |checked: &Checked| checked.exit() == Exit::Success;
        if let Some(same) = self.attempts.iter().find(|attempt| attempt.options.means(options)) {
            return Ok(same.outcome.clone().filter(is_proved));
        }
        if !self.attempts.is_empty() {
            self.args.tell(&format!("trying again without {}\n", list(&options.passes_turned_off())))?;
        }
        let read = |code: Vec<u8>| Ok((read_output(self.args, &code, &self.reading)?, code));
        let outcome = match self.polycc.run(&options.arguments())?.and_then(read) {
            Ok((transformed, code)) => Some(self.check(transformed, code)?),
            Err(failure) if is_last && self.attempts.iter().all(|earlier| earlier.outcome.is_none()) => {
                return Err(failure);
            }
            Err(failure) => {
                output::complain(&failure.render());
                None
            }
        };
        self.attempts.push(Attempt { options: options.clone(), outcome: outcome.clone() });
        Ok(outcome.filter(is_proved))
    }

    fn check(&self, transformed: Program, code: Vec<u8>) -> Result<Checked, Failure> {
        let mut earlier = self.attempts.iter().flat_map(|attempt| &attempt.outcome);
        if let Some(same) = earlier.find(|checked| checked.code == code) {
            self.args.tell("PLuTo's output is the same as before\n")?;
            return Ok(same.clone());
        }
        let programs = Arc::new(Pair { original: self.original.clone(), transformed });
        let mut answer = check::decide(&programs, self.claim.clone())?;
        if let Ok(report) = &mut answer {
            check::try_smaller_sizes(report, &programs, &self.reading, &self.claim);
        }
        let checked = Checked { code, answer: Arc::new(answer) };
        self.args.tell(&checked.describe())?;
        Ok(checked)
    }
}

/// `a`, `a and b`, or `a, b and c`.
fn list(names: &[&str]) -> String {
    match names {
        [others @ .., last] if !others.is_empty() => format!("{} and {last}", others.join(", ")),
        _ => names.concat(),
    }
}

impl Args {
    /// Prints a message. The code takes stdout when it has no other place.
    fn tell(&self, text: &str) -> Result<(), Failure> {
        match (self.json, &self.output) {
            (true, _) => {}
            (false, Some(_)) => output::say(text)?,
            (false, None) => output::complain(text),
        }
        Ok(())
    }
}

/// Reads PLuTo's output as if it lay beside the original, so that it finds the same headers.
fn read_output(args: &Args, code: &[u8], reading: &presv_parser::Options) -> Result<Program, Failure> {
    let name = args.file.with_extension("pluto.c");
    let text = String::from_utf8_lossy(code);
    let program = presv_parser::parse(&name.to_string_lossy(), &text, reading)?;
    if program.dialect.skips_openmp && text.contains("#pragma omp") {
        let advice = "drop -fno-openmp, or give PLuTo --noparallel";
        return Err(Failure::new(format!("the output's OpenMP directives would not be checked: {advice}")));
    }
    Ok(program)
}

/// Writes the proved output, or else reports the worst verdict.
fn conclude(
    args: &Args,
    proved: Option<Proved>,
    attempts: &[Attempt],
    inputs: &[PathBuf],
) -> Result<Exit, Failure> {
    let checked = attempts.iter().filter_map(|attempt| Some((&attempt.options, attempt.outcome.as_ref()?)));
    let proved = proved.as_ref().map(|(options, checked)| (options, checked));
    let worst = checked.rev().max_by_key(|(_, checked)| checked.exit());
    let (options, reported) = proved.or(worst).ok_or_else(|| Failure::new("PLuTo gave no output"))?;
    if proved.is_none() {
        let hint = if args.fallback { "" } else { "; --fallback tries again with fewer passes" };
        args.tell(&format!("nothing was written, since no output was proved{hint}\n"))?;
    } else {
        if args.output.is_some() || !args.json {
            output::write_or_print(args.output.as_deref(), &reported.code, inputs)?;
        }
        if !options.passes_turned_off().is_empty() {
            let (passes, arguments) = (list(&options.passes_turned_off()), options.arguments().join(" "));
            args.tell(&format!("kept the output without {passes}: polycc {arguments}\n"))?;
        }
        args.output.iter().try_for_each(|path| args.tell(&format!("wrote {}\n", path.display())))?;
    }
    if args.json {
        let code = proved.filter(|_| args.output.is_none()).map(|_| String::from_utf8_lossy(&reported.code));
        let attempts = attempts.iter().map(|attempt| AttemptSummary {
            options: attempt.options.arguments(),
            verdict: attempt.outcome.as_ref().map(|checked| checked.summary().verdict),
        });
        output::say_json(&Json {
            summary: reported.summary(),
            options: options.arguments(),
            turned_off: options.passes_turned_off(),
            attempts: attempts.collect(),
            output: proved.and(args.output.as_ref()).map(|path| path.display().to_string()),
            code: code.map(Into::into),
        })?;
    }
    Ok(reported.exit())
}

impl Checked {
    fn summary(&self) -> Summary<'_> {
        self.answer.as_ref().as_ref().map_or_else(|lost| Summary::unknown(lost.to_string()), Summary::of)
    }

    fn exit(&self) -> Exit {
        self.summary().verdict.into()
    }

    fn describe(&self) -> String {
        match &*self.answer {
            Ok(report) => check::describe(report),
            Err(lost) => render::message("unknown", Exit::Undecided, &lost.to_string(), &[], &[]),
        }
    }
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    summary: Summary<'a>,
    options: Vec<String>,
    turned_off: Vec<&'static str>,
    attempts: Vec<AttemptSummary>,
    output: Option<String>,
    code: Option<String>,
}

#[derive(Serialize)]
struct AttemptSummary {
    options: Vec<String>,
    verdict: Option<Verdict>,
}
