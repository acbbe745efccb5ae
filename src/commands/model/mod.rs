//! `presv model`: one kind of model of each function, in one format, for one program or two.

mod document;
mod paths;
mod sides;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::ValueEnum;
use itertools::Itertools;
use presv_ir::{Pair, Program};
use presv_pres::Focus;
use presv_pres::show::{Picture, pnml};

use self::document::{Document, Kind, Model, Request};
use self::sides::Sides;
use super::check;
use crate::arguments::{Claim, Input, chosen_functions};
use crate::exit::{Exit, Failure};
use crate::report::graphviz;
use crate::{output, render};

#[derive(clap::Args)]
#[command(
    mut_arg("functions", |it| it.help("Model only this function; with two files, OLD=NEW pairs a renamed one")),
    mut_arg("observe", |it| it.help("Also give this variable an out-port, and compare it")),
    mut_arg("assume", |it| it.requires("transformed")),
    mut_arg("ignore", |it| it.requires("transformed")),
    mut_arg("reassociate", |it| it.requires("transformed")),
    mut_arg("no_alias", |it| it.requires("transformed")),
    mut_arg("strict_overflow", |it| it.requires("transformed")),
    mut_arg("engine", |it| it.requires("transformed"))
)]
pub struct Args {
    /// A C file, three-address code or a GCC dump
    file: PathBuf,
    /// Check this one against it, and show both with the paths that were paired or that failed
    transformed: Option<PathBuf>,
    /// Which model
    #[arg(long, value_enum, default_value = "pres")]
    kind: Kind,
    /// How to write it [default: by the extension of OUT, or text]
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// Write to this file instead of stdout
    #[arg(short, value_name = "OUT")]
    output: Option<PathBuf>,
    /// Keep the places and transitions that only copy a value or feed nothing
    #[arg(long)]
    raw: bool,
    /// Open each affine region instead of showing it as one step
    #[arg(long)]
    expand: bool,
    /// Open N levels of loops, conditionals and parallel branches, and fold the rest of the net
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    /// Open the code on these lines, and fold the rest of the net
    #[arg(long, value_name = "A-B", value_parser = lines)]
    lines: Option<RangeInclusive<usize>>,
    #[command(flatten)]
    claim: Claim,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    Text,
    Dot,
    Svg,
    Json,
    Pnml,
}

pub fn run(args: Args) -> Result<Exit, Failure> {
    let format = args.format()?;
    let request = Request {
        kind: args.kind,
        raw: args.raw,
        expand: args.expand,
        observe: &args.claim.observe,
        focus: Focus { depth: args.depth, lines: args.lines.clone() },
    };
    match &args.transformed {
        None => one(&args, &request, format),
        Some(transformed) => two(&args, &request, format, transformed),
    }
}

fn one(args: &Args, request: &Request, format: Format) -> Result<Exit, Failure> {
    let program = args.input.load(&args.file)?;
    let inputs = args.inputs(&[&program])?;
    if let Some(name) =
        request.observe.iter().find(|&name| !program.variables.iter().any(|it| it.name == *name))
    {
        return Err(Failure::new(format!("{} has no variable `{name}` to observe", program.file_name())));
    }
    let names = args.claim.functions.iter().unique().map(|name| Some(name.as_str())).pad_using(1, |_| None);
    let functions: Vec<_> = names.map(|name| chosen_functions(&program, name)).flatten_ok().try_collect()?;
    let mut document = Document::new(args.kind, &program);
    functions.into_iter().for_each(|id| _ = document.add(request, id));
    let models = &document.functions;
    let text = match format {
        _ if models.is_empty() => return Ok(Exit::Undecided),
        Format::Json => output::json(&document)?,
        Format::Dot | Format::Svg => {
            args.drawn(&models.iter().filter_map(Model::picture).collect_vec(), format)?
        }
        Format::Pnml => pnml(
            &models
                .iter()
                .filter_map(|it| if let Model::Pres(net) = it { Some(net) } else { None })
                .collect_vec(),
        ),
        Format::Text if args.kind == Kind::Tac => one_file(&models.iter().join("\n")),
        Format::Text => models.iter().join("\n"),
    };
    output::write_or_print(args.output.as_deref(), text, &inputs).map(|()| Exit::Success)
}

/// The verdict is part of the picture, and the exit code only says whether there is one.
fn two(args: &Args, request: &Request, format: Format, transformed: &Path) -> Result<Exit, Failure> {
    let paths = Pair { original: args.file.as_path(), transformed };
    let programs = Arc::new(check::load(paths, &args.claim.reading(&args.input))?);
    let inputs = args.inputs(&(*programs).as_ref().both())?;
    let report = match check::decide(&programs, args.claim.options())? {
        Ok(report) => report,
        Err(lost) => {
            let title = format!("{}:1: {lost}", transformed.display());
            output::complain(&render::message("unknown", Exit::Undecided, &title, &[], &[]));
            return Ok(Exit::Undecided);
        }
    };
    let sides = Sides::new(request, (*programs).as_ref(), &report);
    let text = match format {
        _ if sides.pictures.is_empty() => return Ok(Exit::Undecided),
        Format::Json => output::json(&sides)?,
        Format::Dot | Format::Svg => args.drawn(&sides.pictures, format)?,
        Format::Text | Format::Pnml => sides.to_string(),
    };
    output::write_or_print(args.output.as_deref(), text, &inputs).map(|()| Exit::Success)
}

impl Args {
    /// The files that were read. Refuses an output that is one of them, and lines that none has.
    fn inputs(&self, programs: &[&Program]) -> Result<Vec<PathBuf>, Failure> {
        let inputs = output::inputs_of(programs.iter().copied());
        self.output.as_deref().map_or(Ok(()), |path| output::refuse_overwrite(path, &inputs))?;
        let files = programs.iter().flat_map(|program| program.sources.files());
        match &self.lines {
            Some(lines) if files.map(|file| file.text().lines().count()).max() < Some(*lines.start()) => {
                Err(Failure::new(format!("{} has no line {}", self.file.display(), lines.start())))
            }
            _ => Ok(inputs),
        }
    }

    fn drawn(&self, pictures: &[Picture], format: Format) -> Result<String, Failure> {
        let dot = Picture::dot(pictures, "f");
        if format == Format::Dot {
            return Ok(dot);
        }
        graphviz::svg(&dot, self.claim.limit.timeout).map_err(|error| match error {
            graphviz::Error::Slow(_) => {
                Failure::new(format!("{error}; raise --timeout, or use --format dot"))
            }
            _ => Failure::new(error.to_string()),
        })
    }

    fn format(&self) -> Result<Format, Failure> {
        let extension = self.output.as_ref().and_then(|path| path.extension()?.to_str());
        let implied = extension.and_then(|extension| Format::from_str(extension, true).ok());
        match (
            self.kind,
            self.format.or(self.json.then_some(Format::Json)).or(implied).unwrap_or(Format::Text),
        ) {
            (kind, _) if kind != Kind::Pres && (self.depth.is_some() || self.lines.is_some()) => {
                Err(Failure::new("--depth and --lines fold a net: use them with --kind pres"))
            }
            (Kind::Tac, _) | (_, Format::Pnml) if self.transformed.is_some() => {
                Err(Failure::new("--kind tac and pnml hold one program: give one file"))
            }
            (Kind::Tac, Format::Dot | Format::Svg | Format::Pnml) => {
                Err(Failure::new("--kind tac is written as text or json; --kind cfg draws the blocks"))
            }
            (Kind::Cfg | Kind::Ddg | Kind::Fsmd, Format::Pnml) => {
                Err(Failure::new("pnml holds Petri nets only: use it with --kind pres"))
            }
            (_, format) => Ok(format),
        }
    }
}

/// `A-B`, or one line.
fn lines(text: &str) -> Result<RangeInclusive<usize>, String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    match (first.parse(), last.parse()) {
        (Ok(first), Ok(last)) if 1 <= first && first <= last => Ok(first..=last),
        _ => Err("expected lines such as 12-20, counted from 1".to_owned()),
    }
}

/// Each function comes with the globals and prototypes that it needs, but a file declares each once.
fn one_file(all: &str) -> String {
    let mut declared = BTreeSet::new();
    let is_declaration = |line: &str| !line.starts_with(' ') && line.ends_with(';');
    let lines = all.lines().filter(|&line| !is_declaration(line) || declared.insert(line));
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty()).join("\n") + "\n"
}
