//! Reads saved nets, in JSON or PNML, as programs that the one checker and the one interpreter take.
//!
//! 1. [`safety`] shows that a net is one-safe in every order of firing.
//! 2. [`runs`] shows that its choices are made by guards alone, so that one order stands for all, and plays it.
//! 3. [`registers`] and [`code`] write that run as three-address code, in the [`frame`] of a function.
//! 4. [`body`] checks that memory behaves as the tokens do.
//!
//! Trusted: the program does what the net does in every order of firing, provided that each [`Choice`]
//! is proved. Of a trap and a loop that never ends, the one that is listed first counts. A net of which
//! this cannot be shown is refused.

mod body;
mod code;
mod file;
mod frame;
mod net;
mod pnml;
mod registers;
mod runs;
mod safety;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use presv_flow::kernel::Kernel;
use presv_ir::{FileId, Location, Pair, Program, Side, Sources, Span};
use presv_parser::Error;
use presv_parser::tac::{self, net::FIRST_LINE, net::escaped};

use self::body::Body;
use self::file::{Document, Entry};
use self::frame::{Frame, Origin};
use self::net::{Fault, Net};
use self::safety::Concurrency;
use crate::interface::Interface;

/// The name of a function that was given none.
const UNNAMED: &str = "kernel";

/// The parts of a claim that bear on how nets are read.
pub struct Request<'a> {
    /// The chosen functions, by their names in the original and in the transformed side.
    pub functions: &'a [(String, String)],
    pub observe: &'a [String],
    pub ignore: &'a [String],
    pub no_alias: bool,
}

/// One side of a comparison.
pub struct Input(Content);

enum Content {
    Source(Program),
    Nets(File),
}

struct File {
    sources: Sources,
    nets: Vec<(Net, Concurrency)>,
    has_directives: bool,
}

pub struct Programs {
    pub programs: Pair<Program>,
    /// The variables to observe: those requested, and those with an out-port that no caller sees.
    pub observed: Vec<String>,
    pub choices: Vec<Choice>,
    /// Does a net show parallel constructs of its source? Their races are not in it.
    pub has_directives: bool,
}

/// Transitions on the same places. If the two programs are equivalent, exactly one of their guards holds.
pub struct Choice {
    pub programs: Pair<Program>,
    pub transitions: String,
    pub at: Location,
}

impl Input {
    /// Reads nets or a source, by the text and its path.
    pub fn parse(
        name: &str,
        text: &str,
        side: Side,
        request: &Request,
        options: &presv_parser::Options,
    ) -> Result<Input, Error> {
        let (plain, lowered) = (text.trim_start_matches('\u{feff}'), name.to_ascii_lowercase());
        let starts = |opening: &&str| plain.trim_start().starts_with(opening);
        let document = match () {
            () if ["<?xml", "<pnml", "<!--"].iter().any(starts) => pnml::read(plain),
            () if starts(&"{") || lowered.ends_with(".json") => file::json(plain),
            () if lowered.ends_with(".pnml") => pnml::read(plain),
            () => return Ok(Input(Content::Source(presv_parser::parse(name, text, options)?))),
        };
        let mut file = File { sources: Sources::default(), nets: Vec::new(), has_directives: false };
        file.sources.add(name, plain);
        let document = document.map_err(|(at, cause)| Error::Invalid { at: file.locate(at, 1), cause })?;
        let chosen =
            request.functions.iter().map(|(old, new)| side.of(Pair { original: old, transformed: new }));
        file.add(document, &chosen.collect_vec()).map_err(|fault| file.refuse(fault))?;
        Ok(Input(Content::Nets(file)))
    }

    fn file(&self) -> Option<&File> {
        if let Content::Nets(file) = &self.0 { Some(file) } else { None }
    }

    fn functions(&self) -> Vec<String> {
        match &self.0 {
            Content::Source(program) => {
                program.defined_functions().map(|id| program[id].name.clone()).collect()
            }
            Content::Nets(file) => file.nets.iter().map(|it| it.0.function.clone()).collect(),
        }
    }

    /// The interface for a net of the other side, whose partner here has this name.
    fn frame_for(&self, net: &Net, partner: &str) -> Result<Frame, Fault> {
        if let Some(interface) = &net.interface {
            return Frame::new(net, interface.clone(), Origin::Own);
        }
        let other =
            self.file().and_then(|file| file.nets.iter().map(|it| &it.0).find(|it| it.function == partner));
        let lent = match &self.0 {
            Content::Source(source) => {
                source.function_named(partner).filter(|&id| source[id].body.is_some()).map(|id| {
                    let kernel = Kernel::new(source, id).unwrap_or_else(|_| Kernel::empty(source, id));
                    Interface::of(source, &kernel, &BTreeMap::new())
                })
            }
            Content::Nets(_) => other.map(|it| it.interface.clone()),
        };
        let Some(Interface { declarations, signature, scop, .. }) = lent.flatten() else {
            return Frame::new(net, frame::joint(net, other.unwrap_or(net))?, Origin::Joint);
        };
        let [theirs, ours] = [partner, &net.function].map(|name| format!(" {} (", escaped(name)));
        let signature = signature.replacen(&theirs, &ours, 1);
        Frame::new(net, Interface { declarations, signature, scop, ..Interface::default() }, Origin::Borrowed)
    }
}

/// Readies two sides for comparison, so that what one leaves out comes from the other.
pub fn pair(mut inputs: Pair<Input>, request: &Request) -> Result<Programs, Error> {
    let functions = inputs.as_ref().map(Input::functions);
    for (input, theirs) in
        [(&mut inputs.original, &functions.transformed), (&mut inputs.transformed, &functions.original)]
    {
        if let (Content::Nets(file), [name], []) = (&mut input.0, &theirs[..], request.functions)
            && let [(net, _)] = &mut file.nets[..]
            && net.function == UNNAMED
            && net.interface.is_none()
        {
            net.function.clone_from(name);
        }
    }
    let partner = |side: Side, name: &str| {
        let names = request
            .functions
            .iter()
            .map(|(old, new)| side.of(Pair { original: (old, new), transformed: (new, old) }));
        names.filter(|it| it.0 == name).map(|it| it.1.clone()).next().unwrap_or_else(|| name.to_owned())
    };
    let (mut programs, mut bodies, mut choices) = (Vec::new(), Vec::new(), Vec::new());
    let sides = [
        (Side::Original, &inputs.original, &inputs.transformed),
        (Side::Transformed, &inputs.transformed, &inputs.original),
    ];
    for (side, input, other) in sides {
        let file = match &input.0 {
            Content::Source(program) => {
                programs.push(program.clone());
                continue;
            }
            Content::Nets(file) => file,
        };
        let mut own = Vec::new();
        for (net, concurrency) in &file.nets {
            let open = runs::open_choices(net).and_then(|open| net.check_bindings().map(|()| open));
            for rivals in open.map_err(|fault| file.refuse(fault))? {
                choices.push(file.choice(net, rivals)?);
            }
            let body = other
                .frame_for(net, &partner(side, &net.function))
                .and_then(|frame| Body::new(net, concurrency, frame));
            own.push(body.map_err(|fault| file.refuse(fault))?);
        }
        programs.push(file.program(&mut own)?);
        bodies.extend(own.into_iter().map(|body| (side, file, body)));
    }
    let (original, transformed) = tac::pair(programs.remove(0), programs.remove(0))?;
    let mut programs = Pair { original, transformed };
    let ports = bodies
        .iter()
        .flat_map(|it| it.2.observed())
        .filter(|name| !request.ignore.contains(name))
        .collect_vec();
    let observed: BTreeSet<_> = ports.iter().chain(request.observe).cloned().collect();
    for (side, file, body) in &bodies {
        let original = programs.original.function_named(&partner(*side, &body.net.function));
        let original = original.filter(|_| *side == Side::Transformed).map(|id| (&programs.original, id));
        let checked = body.check(side.of(programs.as_ref()), original, request.no_alias);
        checked
            .and_then(|()| body.check_observed(&observed, request.observe))
            .map_err(|fault| file.refuse(fault))?;
    }
    // The net's own file is an input too, which no output may overwrite.
    for (program, input) in
        [(&mut programs.original, &inputs.original), (&mut programs.transformed, &inputs.transformed)]
    {
        if let Some(file) = input.file() {
            program.sources.add(file.name(), "");
        }
    }
    let added = ports.into_iter().filter(|name| !request.observe.contains(name)).unique();
    let observed = request.observe.iter().cloned().chain(added).collect();
    let has_directives = inputs.transformed.file().is_some_and(|file| file.has_directives);
    Ok(Programs { programs, observed, choices, has_directives })
}

impl File {
    /// Adds the chosen nets, or else all but the helpers, which their callers' nets hold.
    fn add(
        &mut self,
        Document { mut functions, not_modelled }: Document,
        chosen: &[&String],
    ) -> Result<(), Fault> {
        if let Some(name) =
            not_modelled.iter().map(|it| &it.function).find(|name| chosen.is_empty() || chosen.contains(name))
        {
            let advice = "name what to check with --function";
            return Err(Fault::new("not_modelled", format!("`{name}` has no net in this file; {advice}")));
        }
        functions
            .iter_mut()
            .filter(|it| it.function.is_empty())
            .for_each(|it| it.function = UNNAMED.to_owned());
        let is_helper = |entry: &Entry| {
            let runs_by_itself = |it: &Interface| it.signature.contains("structor__ ");
            entry
                .interface
                .as_ref()
                .is_some_and(|it| it.signature.starts_with("static ") && !it.scop && !runs_by_itself(it))
        };
        let has_root = !functions.iter().all(is_helper);
        functions.retain(|it| {
            if chosen.is_empty() { !(has_root && is_helper(it)) } else { chosen.contains(&&it.function) }
        });
        if functions.is_empty() {
            let which = chosen.first().map(|name| format!(" of `{name}`")).unwrap_or_default();
            return Err(Fault::new("", format!("the file holds no net{which}")));
        }
        for entry in functions {
            self.has_directives |=
                entry.clusters.iter().any(|it| matches!(&it.kind[..], "branch" | "parallel-loop"));
            let net = Net::new(entry)?;
            let concurrency = Concurrency::of(&net)?;
            self.nets.push((net, concurrency));
        }
        Ok(())
    }

    fn program(&self, bodies: &mut [Body]) -> Result<Program, Error> {
        let declarations =
            bodies.iter().flat_map(|it| it.frame.interface.declarations.iter().chain(&it.code.prototypes));
        let mut lines = vec![FIRST_LINE.to_owned()];
        lines.extend(declarations.unique().map(|line| line.replace(['\n', '\r'], " ")));
        for body in bodies.iter_mut() {
            body.first_line = lines.len() + 1;
            lines.extend(body.code.lines.iter().map(|line| line.text.clone()));
        }
        let program = tac::net::parse(&format!("{} (as code)", self.name()), &(lines.join("\n") + "\n"));
        program.map_err(|error| match error {
            Error::Invalid { at, cause } => {
                let body = bodies.iter().rfind(|body| body.first_line <= at.line()).unwrap_or(&bodies[0]);
                self.refuse(body.fault(at.line(), &cause))
            }
            other => other,
        })
    }

    fn choice(&self, net: &Net, rivals: &[usize]) -> Result<Choice, Error> {
        let first = &net.transitions[rivals[0]];
        let parse = |text: &str| {
            tac::net::parse(&self.name(), &format!("{FIRST_LINE}\n{text}")).map_err(|error| match error {
                Error::Invalid { cause, .. } => self.refuse(
                    first.fault(&format!("has a guard, or a rival with one, that cannot be read: {cause}")),
                ),
                other => other,
            })
        };
        let [count, one] = code::count_of_guards(net, rivals).map_err(|fault| self.refuse(fault))?;
        let programs = Pair { original: parse(&count)?, transformed: parse(&one)? };
        Ok(Choice { programs, transitions: net.show_sequence(rivals), at: self.find(&first.fault("").near) })
    }

    fn name(&self) -> String {
        self.sources.file(FileId(0)).name().to_owned()
    }

    fn refuse(&self, Fault { near, cause }: Fault) -> Error {
        Error::Invalid { at: self.find(&near), cause }
    }

    /// Where a text first stands as a whole string, or as the end of an id. Failing that, the start.
    fn find(&self, near: &str) -> Location {
        let file = self.sources.file(FileId(0));
        let in_xml = quick_xml::escape::escape(near);
        let spellings =
            [serde_json::Value::from(near).to_string(), format!(">{in_xml}<"), format!("-{in_xml}\"")];
        let found = spellings.iter().find_map(|it| Some((file.text().find(it)? + 1, it.len() - 2)));
        let (start, length) = found.filter(|_| !near.is_empty()).unwrap_or((0, 1));
        self.locate(start, length)
    }

    fn locate(&self, start: usize, length: usize) -> Location {
        self.sources.locate(Span { file: FileId(0), start: start as u32, end: (start + length) as u32 })
    }
}
