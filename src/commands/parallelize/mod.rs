//! `presv parallelize`: the same source with proved OpenMP directives added.

use std::path::PathBuf;
use std::sync::Arc;

use presv_advise::parallelize::{self, Insertion, Options, Parallelized};
use serde::Serialize;

use crate::arguments::{Input, Timeout, chosen_functions};
use crate::exit::{Exit, Failure};
use crate::{output, render, worker};

#[derive(clap::Args)]
pub struct Args {
    /// A C file
    file: PathBuf,
    /// Write the result here, rather than to stdout
    #[arg(short = 'o', value_name = "OUT")]
    output: Option<PathBuf>,
    /// Change only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// The result need only be right where this C condition holds
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    assume: Vec<String>,
    /// Let floating-point + and * associate, which allows their reductions
    #[arg(long)]
    reassociate: bool,
    /// State that no two arrays from outside the file overlap
    #[arg(long)]
    no_alias: bool,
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
    verdict: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    size_limit: Option<u64>,
    assumptions: &'a [String],
    functions: Vec<Function<'a>>,
    /// The result, unless it went to a file.
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    directives: Vec<&'a parallelize::Directive>,
    sequential: Vec<&'a parallelize::Sequential>,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let program = Arc::new(args.input.load(&args.file)?);
    if !program.is_c {
        return Err(Failure::new(format!("{} is not C, so it cannot take OpenMP", args.file.display())));
    }
    if program.dialect.skips_openmp {
        return Err(Failure::new("under -fno-openmp the compiler would skip every directive"));
    }
    let inputs = output::inputs_of([&*program]);
    args.output.iter().try_for_each(|path| output::refuse_overwrite(path, &inputs))?;
    let functions = chosen_functions(&program, args.function.as_deref())?;
    super::races::conditions(&program, &functions, &args.assume)?;
    let options = Options {
        reading: args.input.options(),
        functions: if args.function.is_some() { functions.clone() } else { Vec::new() },
        assume: args.assume.clone(),
        reassociate: args.reassociate,
        no_alias: args.no_alias,
        timeout: args.limit.timeout,
    };
    let shared = program.clone();
    let outcome = worker::run(Some(options.timeout), move || parallelize::parallelize(&shared, &options));

    let unchanged = Parallelized::default();
    let result = outcome.as_ref().unwrap_or(&unchanged);
    let unproved = result.sequential.iter().find(|it| it.unproved).filter(|_| result.directives.is_empty());
    let reason = match &outcome {
        Err(lost) => Some(format!("{}:1: {lost}", program.file_name())),
        Ok(_) => unproved
            .map(|it| format!("{}: {}: {}", it.at.file_and_line(), it.why.message, it.why.notes.join("; "))),
    };
    let file = program.sources.file(Default::default());
    let is_utf8 =
        args.file.is_file() && std::fs::read(&args.file).is_ok_and(|bytes| bytes == file.text().as_bytes());
    let edited = inserted(file.text(), &result.insertions, is_utf8);
    if args.output.is_some() || !args.json {
        output::write_or_print(args.output.as_deref(), &edited, &inputs)?;
    }
    let exit = if reason.is_some() { Exit::Undecided } else { Exit::Success };
    if args.json {
        let function = |name| Function {
            name,
            directives: result.directives.iter().filter(|it| it.function == name).collect(),
            sequential: result.sequential.iter().filter(|it| it.function == name).collect(),
        };
        output::say_json(&Summary {
            verdict: if reason.is_some() { "unknown" } else { "equivalent" },
            reason,
            size_limit: result.size_limit,
            assumptions: &result.assumptions,
            functions: functions.iter().map(|&id| function(program[id].name.as_str())).collect(),
            source: args.output.is_none().then(|| String::from_utf8_lossy(&edited).into_owned()),
        })?;
    } else {
        output::complain(&describe(result, reason));
    }
    Ok(exit)
}

/// The bytes of a file with the insertions made in its text.
fn inserted(text: &str, insertions: &[Insertion], is_utf8: bool) -> Vec<u8> {
    let mut edited = text.to_owned();
    insertions.iter().rev().for_each(|insertion| edited.insert_str(insertion.at, &insertion.text));
    // The reader holds each byte that is not UTF-8 as a private character.
    let bytes_of = |letter: char| match u32::from(letter) {
        code @ 0xF780..=0xF7FF if !is_utf8 => vec![code as u8],
        _ => letter.to_string().into_bytes(),
    };
    edited.chars().flat_map(bytes_of).collect()
}

fn describe(result: &Parallelized, reason: Option<String>) -> String {
    let mut text = String::new();
    for left in &result.sequential {
        let mut why = left.why.clone();
        why.message = format!("{}: {}", left.at.file_and_line(), why.message);
        text += &render::finding("sequential", Exit::Undecided, &why);
    }
    for directive in &result.directives {
        let title = format!("{}: #pragma {}", directive.loops[0].file_and_line(), directive.text);
        text += &render::message("parallel", Exit::Success, &title, &[], &[]);
    }
    let notes: Vec<_> =
        result.assumptions.iter().map(|assumption| format!("assumed: {assumption}")).collect();
    let sizes = result
        .size_limit
        .map(|limit| format!(", for sizes up to {}", presv_ir::with_commas(limit)))
        .unwrap_or_default();
    let overflow = if result.overflow_cancels { ", if overflow in a partial result cancels" } else { "" };
    text + &match (reason, result.directives.len()) {
        (Some(reason), _) => {
            render::message("unknown", Exit::Undecided, &format!("nothing was added: {reason}"), &[], &[])
        }
        (None, 0) => render::message("unchanged", Exit::Success, "no directive was added", &[], &[]),
        (None, _) => render::message(
            "equivalent",
            Exit::Success,
            &format!("the result is proved equivalent and free of races{sizes}{overflow}"),
            &[],
            &notes,
        ),
    }
}
