//! `presv model`: one kind of model of each function, in one format.

use std::collections::BTreeSet;
use std::path::PathBuf;

use clap::ValueEnum;
use itertools::Itertools;
use presv_flow::graph::ValueGraph;
use presv_flow::kernel::{Kernel, NotModelled};
use presv_fsmd::{Fsmd, FsmdListing};
use presv_ir::{FunctionId, Program, VarId};
use presv_pres::show::{BlocksListing, DependencesListing, Listing, NetListing, Picture, pnml};
use presv_pres::{Net, Options};
use serde::Serialize;

use crate::arguments::{Input, Timeout, chosen_functions};
use crate::exit::{Exit, Failure};
use crate::report::graphviz;
use crate::{output, render};

#[derive(clap::Args)]
pub struct Args {
    /// A C file, three-address code or a GCC dump
    file: PathBuf,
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
    /// Model only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Keep the places and transitions that only copy a value or feed nothing
    #[arg(long)]
    raw: bool,
    /// Open each affine region instead of showing it as one step
    #[arg(long)]
    expand: bool,
    /// Also give this variable an out-port
    #[arg(long, value_name = "VAR")]
    observe: Vec<String>,
    #[command(flatten)]
    limit: Timeout,
    #[command(flatten)]
    input: Input,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    /// Three-address code that presv reads back (text, json)
    Tac,
    /// The control flow graph
    Cfg,
    /// The data dependence graph
    Ddg,
    /// The PRES+ Petri net
    Pres,
    /// The finite state machine with datapath
    Fsmd,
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
    let program = args.input.load(&args.file)?;
    let inputs = output::inputs_of([&program]);
    args.output.as_deref().map_or(Ok(()), |path| output::refuse_overwrite(path, &inputs))?;
    if let Some(name) = args.observe.iter().find(|&name| !program.variables.iter().any(|it| it.name == *name))
    {
        return Err(Failure::new(format!("{} has no variable `{name}` to observe", program.file_name())));
    }
    let functions = chosen_functions(&program, args.function.as_deref())?;
    let request = Request { args: &args, format, program: &program, functions };
    let Some(text) = request.answer()? else { return Ok(Exit::Undecided) };
    output::write_or_print(args.output.as_deref(), text, &inputs).map(|()| Exit::Success)
}

impl Args {
    fn format(&self) -> Result<Format, Failure> {
        let extension = self.output.as_ref().and_then(|path| path.extension()?.to_str());
        let implied = extension.and_then(|extension| Format::from_str(extension, true).ok());
        match (
            self.kind,
            self.format.or(self.json.then_some(Format::Json)).or(implied).unwrap_or(Format::Text),
        ) {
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

struct Request<'a> {
    args: &'a Args,
    format: Format,
    program: &'a Program,
    functions: Vec<FunctionId>,
}

#[derive(Serialize)]
struct Document<'a, T> {
    kind: Kind,
    file: &'a str,
    functions: &'a [T],
    not_modelled: &'a [Skipped],
}

#[derive(Serialize)]
struct Skipped {
    function: String,
    reason: String,
}

#[derive(Serialize)]
struct Tac {
    function: String,
    text: String,
}

impl Request<'_> {
    /// `None` when no function has a model.
    fn answer(&self) -> Result<Option<String>, Failure> {
        let kernel = |id| Kernel::new(self.program, id);
        match self.args.kind {
            Kind::Tac => self.each(
                |id| {
                    let (source, kernel) = (self.program, kernel(id)?);
                    let text =
                        presv_parser::tac::print(source, kernel.program(), id, &|var| kernel.source_of(var));
                    let text = text.map_err(|var| NotModelled {
                        at: source.locate(source[var].span),
                        what: format!("the initial value of `{}` in three-address code", source[var].name),
                    })?;
                    Ok(Tac { function: source[id].name.clone(), text })
                },
                |functions| Ok(one_file(functions)),
            ),
            Kind::Cfg => self.each(|id| Ok(BlocksListing::new(self.program, id)), |all| self.show(all)),
            Kind::Ddg => self.each(
                |id| {
                    let options = Options { raw: true, ..Options::default() };
                    DependencesListing::new(&ValueGraph::new(&kernel(id)?, &options)?)
                },
                |all| self.show(all),
            ),
            Kind::Pres => self.each(
                |id| {
                    let net = self.net(&kernel(id)?)?;
                    Ok(if self.args.raw { NetListing::new(&net) } else { NetListing::new(&net.contracted()) })
                },
                |nets| if self.format == Format::Pnml { Ok(pnml(nets)) } else { self.show(nets) },
            ),
            Kind::Fsmd => self
                .each(|id| Ok(FsmdListing::new(&Fsmd::new(&self.net(&kernel(id)?)?))), |all| self.show(all)),
        }
    }

    fn net(&self, kernel: &Kernel) -> Result<Net, NotModelled> {
        let mut options = Options::for_display(kernel);
        let is_named = |&var: &VarId| self.args.observe.contains(&kernel.program()[var].name);
        options.observed.extend(kernel.variables().into_iter().filter(is_named));
        (options.raw, options.regions) = (self.args.raw, !self.args.expand);
        Net::new(kernel, &options)
    }

    /// Models each function, says which have no model, and writes the others as JSON or with `write`.
    fn each<T: Serialize>(
        &self,
        model: impl Fn(FunctionId) -> Result<T, NotModelled>,
        write: impl Fn(&[T]) -> Result<String, Failure>,
    ) -> Result<Option<String>, Failure> {
        let (mut functions, mut not_modelled) = (Vec::new(), Vec::new());
        for &id in &self.functions {
            match model(id) {
                Ok(model) => functions.push(model),
                Err(why) => {
                    let function = self.program[id].name.clone();
                    let title = format!("`{function}` has no model: {why}");
                    output::complain(&render::message(
                        "unknown",
                        Exit::Undecided,
                        &title,
                        &[(&why.at, "")],
                        &[],
                    ));
                    not_modelled.push(Skipped { function, reason: why.to_string() });
                }
            }
        }
        let (kind, file) = (self.args.kind, self.program.file_name());
        match self.format {
            _ if functions.is_empty() => Ok(None),
            Format::Json => {
                output::json(&Document { kind, file, functions: &functions, not_modelled: &not_modelled })
                    .map(Some)
            }
            _ => write(&functions).map(Some),
        }
    }

    fn show(&self, listings: &[impl Listing]) -> Result<String, Failure> {
        let dot = || Picture::dot(&listings.iter().map(Listing::picture).collect_vec(), "f");
        match self.format {
            Format::Dot => Ok(dot()),
            Format::Svg => graphviz::svg(&dot(), self.args.limit.timeout).map_err(|error| match error {
                graphviz::Error::Slow(_) => {
                    Failure::new(format!("{error}; raise --timeout, or use --format dot"))
                }
                _ => Failure::new(error.to_string()),
            }),
            _ => Ok(listings.iter().join("\n")),
        }
    }
}

/// Each function comes with the globals and prototypes that it needs, but a file declares each once.
fn one_file(functions: &[Tac]) -> String {
    let (mut declared, all) = (BTreeSet::new(), functions.iter().map(|function| &function.text).join("\n"));
    let is_declaration = |line: &str| !line.starts_with(' ') && line.ends_with(';');
    let lines = all.lines().filter(|&line| !is_declaration(line) || declared.insert(line));
    lines.dedup_by(|a, b| a.is_empty() && b.is_empty()).join("\n") + "\n"
}
