//! `presv cost`: work, span and parallelism.

mod text;

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use presv_advise::cost::{self, Growth, Measurement, Unmeasured};
use presv_ir::{Explanation, Expr, FunctionId, Program, Scalar, Storage, Value, VarId};
use presv_proof::problem::Rules;
use serde::Serialize;

use crate::arguments::{Input, Timeout, chosen_functions};
use crate::exit::{Exit, Failure};
use crate::{output, render, worker};

#[derive(clap::Args)]
pub struct Args {
    /// A C file, three-address code or a GCC dump
    file: PathBuf,
    /// Count one run with these values of parameters, globals and size macros
    #[arg(long, value_name = "NAME=VALUE,...", value_delimiter = ',', num_args = 0..=1)]
    at: Option<Vec<String>>,
    /// Only this function [default: each that no other calls]
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Bound only the inputs on which this C condition holds
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true, conflicts_with = "at")]
    assume: Vec<String>,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    limit: Timeout,
    #[command(flatten)]
    input: Input,
}

/// The figures of one function.
#[derive(Serialize)]
#[serde(untagged)]
enum Figures {
    Counted {
        #[serde(flatten)]
        run: Measurement,
        parallelism: Option<f64>,
        parallelism_as_marked: Option<f64>,
    },
    Bounded {
        growth: Growth,
    },
    Unknown {
        reason: String,
        #[serde(skip)]
        why: Explanation,
    },
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    #[serde(flatten)]
    figures: &'a Figures,
}

#[derive(Serialize)]
struct Summary<'a> {
    /// The first function's, for the usual case of one.
    #[serde(flatten)]
    first: Option<&'a Figures>,
    assumptions: &'a [String],
    functions: Vec<Function<'a>>,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let mut reading = args.input.options();
    reading.plain_volatile = true;
    let program = Arc::new(presv_parser::load(&args.file, &reading)?);
    let settings = args.at.as_deref().map(settings).transpose()?;
    let mut functions = chosen_functions(&program, args.function.as_deref())?;
    if args.function.is_none() {
        functions = outermost(&program, &functions, settings.as_deref().unwrap_or_default());
    }
    let conditions = super::races::conditions(&program, &functions, &args.assume)?;
    let sizes: Option<Vec<_>> =
        settings.as_deref().map(|settings| sizes(&program, &functions, settings)).transpose()?;
    let (shared, rules, chosen) = (program.clone(), Rules::within(args.limit.timeout), functions.clone());
    let work = move || {
        let figures = |(index, &function): (usize, &FunctionId)| match &sizes {
            Some(sizes) => count(&shared, function, &sizes[index], rules),
            None => {
                let conditions: Vec<Expr> = conditions[index].iter().map(|it| it.1.clone()).collect();
                Ok(Figures::Bounded { growth: cost::growth(&shared, function, &conditions, rules) })
            }
        };
        chosen.iter().enumerate().map(figures).collect::<Result<Vec<_>, _>>()
    };
    let all = match worker::run(Some(args.limit.timeout), work) {
        Ok(all) => all?,
        Err(lost) => {
            let why = Explanation::new(lost.to_string());
            functions
                .iter()
                .map(|_| Figures::Unknown {
                    reason: format!("{}:1: {lost}", program.file_name()),
                    why: why.clone(),
                })
                .collect()
        }
    };
    let named =
        functions.iter().zip(&all).map(|(&id, figures)| Function { name: &program[id].name, figures });
    if args.json {
        output::say_json(&Summary {
            first: all.first(),
            assumptions: &args.assume,
            functions: named.collect(),
        })?;
    } else {
        let describe = |Function { name, figures }| match figures {
            Figures::Counted { run, .. } => text::counts(name, args.at.as_deref().unwrap_or_default(), run),
            Figures::Bounded { growth } => text::bounds(name, growth),
            Figures::Unknown { why, .. } => render::finding("unknown", Exit::Undecided, why),
        };
        output::say(&named.map(describe).join("\n"))?;
    }
    Ok(if all.iter().any(|figures| matches!(figures, Figures::Unknown { .. })) {
        Exit::Undecided
    } else {
        Exit::Success
    })
}

fn count(
    program: &Program,
    function: FunctionId,
    sizes: &[(VarId, Value)],
    rules: Rules,
) -> Result<Figures, Failure> {
    match cost::measure(program, function, sizes, rules.deadline) {
        Ok(run) => {
            let parallelism_as_marked = run.span_as_marked.and_then(|span| parallelism(run.work, span));
            Ok(Figures::Counted { parallelism: parallelism(run.work, run.span), parallelism_as_marked, run })
        }
        Err(Unmeasured::BadSizes(why)) => Err(match why.labels.first() {
            Some(label) => Failure::at(label.at.clone(), why.message),
            None => Failure::new(why.message),
        }),
        Err(Unmeasured::GaveUp(why)) => {
            let place =
                why.labels.first().map(|label| format!("{}: ", label.at.file_and_line())).unwrap_or_default();
            Ok(Figures::Unknown { reason: format!("{place}{}", why.message), why })
        }
    }
}

fn parallelism(work: u64, span: u64) -> Option<f64> {
    (span > 0).then(|| work as f64 / span as f64)
}

fn settings(texts: &[String]) -> Result<Vec<(&str, &str)>, Failure> {
    let pairs = texts.iter().filter(|text| !text.is_empty()).map(|text| {
        let pair = text.split_once('=').map(|(name, value)| (name.trim(), value.trim()));
        pair.ok_or_else(|| Failure::new(format!("--at takes NAME=VALUE, not `{text}`")))
    });
    let pairs: Vec<_> = pairs.try_collect()?;
    match pairs.iter().map(|pair| pair.0).duplicates().next() {
        Some(name) => Err(Failure::new(format!("--at gives `{name}` twice"))),
        None => Ok(pairs),
    }
}

/// The functions that no other calls, among those that have all the names of `--at` if any does.
fn outermost(program: &Program, functions: &[FunctionId], settings: &[(&str, &str)]) -> Vec<FunctionId> {
    let has_names =
        |&id: &FunctionId| settings.iter().all(|setting| input_named(program, id, setting.0).is_some());
    let fitting: Vec<_> = functions.iter().copied().filter(has_names).collect();
    let among = if fitting.is_empty() { functions } else { &fitting };
    let calls = |caller: FunctionId, callee| program.reachable_from([caller]).contains(&callee);
    among
        .iter()
        .copied()
        .filter(|&id| among.iter().all(|&other| !calls(other, id) || calls(id, other)))
        .collect()
}

fn input_named(program: &Program, function: FunctionId, name: &str) -> Option<VarId> {
    let globals = program
        .var_ids()
        .filter(|&var| matches!(program[var].storage, Storage::Global { .. } | Storage::Size));
    program[function].parameters.iter().copied().chain(globals).find(|&var| program[var].name == name)
}

/// For each function, the values of its own inputs.
fn sizes(
    program: &Program,
    functions: &[FunctionId],
    settings: &[(&str, &str)],
) -> Result<Vec<Vec<(VarId, Value)>>, Failure> {
    let mut all = vec![Vec::new(); functions.len()];
    for &(name, text) in settings {
        let inputs: Vec<_> = functions.iter().map(|&function| input_named(program, function, name)).collect();
        if inputs.iter().all(Option::is_none) {
            return Err(Failure::new(format!(
                "--at names `{name}`, which is no parameter or global; for a macro, add --param {name}"
            )));
        }
        for (sizes, var) in all.iter_mut().zip(inputs).filter_map(|(sizes, var)| Some((sizes, var?))) {
            let value = program[var].ty.scalar().and_then(|ty| value_of(text, ty));
            sizes.push((
                var,
                value.ok_or_else(|| Failure::new(format!("--at: `{text}` is no value for `{name}`")))?,
            ));
        }
    }
    Ok(all)
}

fn value_of(text: &str, ty: Scalar) -> Option<Value> {
    match (ty, ty.range()) {
        (_, Some((low, high))) => text
            .parse()
            .ok()
            .filter(|value| (low..=high).contains(value))
            .map(|value| Value::wrapped(value, ty)),
        (Scalar::Float, _) => text.parse::<f32>().ok().map(|real| Value::Float(real.into())),
        (Scalar::Double, _) => text.parse().ok().map(Value::Float),
        _ => None,
    }
}
