//! The models of some functions of one program.

use std::fmt;

use clap::ValueEnum;
use presv_flow::graph::ValueGraph;
use presv_flow::kernel::{Kernel, NotModelled};
use presv_fsmd::{Fsmd, FsmdListing};
use presv_ir::{FunctionId, Program, VarId};
use presv_pres::show::{BlocksListing, DependencesListing, Listing, NetListing, Picture};
use presv_pres::{Focus, Net, Options};
use serde::Serialize;

use crate::exit::Exit;
use crate::{output, render};

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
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

/// Which model to make of a function.
pub struct Request<'a> {
    pub kind: Kind,
    pub raw: bool,
    pub expand: bool,
    pub observe: &'a [String],
    pub focus: Focus,
}

#[derive(Serialize)]
pub struct Document<'a> {
    kind: Kind,
    file: &'a str,
    pub functions: Vec<Model>,
    not_modelled: Vec<Skipped>,
    #[serde(skip)]
    program: &'a Program,
}

#[derive(Serialize)]
struct Skipped {
    function: String,
    reason: String,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Model {
    Tac { function: String, text: String },
    Cfg(BlocksListing),
    Ddg(DependencesListing),
    Pres(NetListing),
    Fsmd(FsmdListing),
}

impl<'a> Document<'a> {
    pub fn new(kind: Kind, program: &'a Program) -> Document<'a> {
        Document { kind, file: program.file_name(), functions: Vec::new(), not_modelled: Vec::new(), program }
    }

    /// Models a function, or says why it has no model.
    pub fn add(&mut self, request: &Request, id: FunctionId) -> Option<&Model> {
        match request.model(self.program, id) {
            Ok(model) => {
                self.functions.push(model);
                self.functions.last()
            }
            Err(why) => {
                let function = self.program[id].name.clone();
                let title = format!("`{function}` has no model: {why}");
                output::complain(&render::message("unknown", Exit::Undecided, &title, &[(&why.at, "")], &[]));
                self.not_modelled.push(Skipped { function, reason: why.to_string() });
                None
            }
        }
    }
}

impl Request<'_> {
    pub fn net(&self, kernel: &Kernel) -> Result<Net, NotModelled> {
        let mut options = Options::for_display(kernel);
        let is_named = |&var: &VarId| self.observe.contains(&kernel.program()[var].name);
        options.observed.extend(kernel.variables().into_iter().filter(is_named));
        (options.raw, options.regions) = (self.raw, !self.expand);
        Net::new(kernel, &options)
    }

    fn model(&self, source: &Program, id: FunctionId) -> Result<Model, NotModelled> {
        let kernel = || Kernel::new(source, id);
        Ok(match self.kind {
            Kind::Tac => {
                let kernel = kernel()?;
                let text =
                    presv_parser::tac::print(source, kernel.program(), id, &|var| kernel.source_of(var));
                let text = text.map_err(|var| NotModelled {
                    at: source.locate(source[var].span),
                    what: format!("the initial value of `{}` in three-address code", source[var].name),
                })?;
                Model::Tac { function: source[id].name.clone(), text }
            }
            Kind::Cfg => Model::Cfg(BlocksListing::new(source, id)),
            Kind::Ddg => {
                let options = Options { raw: true, ..Options::default() };
                Model::Ddg(DependencesListing::new(&ValueGraph::new(&kernel()?, &options)?)?)
            }
            Kind::Pres => {
                let kernel = kernel()?;
                Model::Pres(NetListing::focused(source, &kernel, &self.net(&kernel)?, self.raw, &self.focus))
            }
            Kind::Fsmd => Model::Fsmd(FsmdListing::new(&Fsmd::new(&self.net(&kernel()?)?))),
        })
    }
}

impl Model {
    pub fn picture(&self) -> Option<Picture> {
        match self {
            Model::Tac { .. } => None,
            Model::Cfg(listing) => Some(listing.picture()),
            Model::Ddg(listing) => Some(listing.picture()),
            Model::Pres(listing) => Some(listing.picture()),
            Model::Fsmd(listing) => Some(listing.picture()),
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Model::Tac { text, .. } => text.fmt(out),
            Model::Cfg(listing) => listing.fmt(out),
            Model::Ddg(listing) => listing.fmt(out),
            Model::Pres(listing) => listing.fmt(out),
            Model::Fsmd(listing) => listing.fmt(out),
        }
    }
}
