//! Stand-ins for the functions without a body, and the script that they act out.
//!
//! Each logs its arguments and does what the replay's call did. It is reached through an assembler
//! name, so its C type need not be the one that the files declare.

use std::collections::BTreeMap;

use itertools::Itertools;
use presv_exec::{Breach, Stop, library};
use presv_ir::library::{LibraryFunction, Returns, Role, Usage, math_function, plain_name};
use presv_ir::{Callee, Function, InstrKind, Pointer, Program, Scalar, Side, Value};

use super::literal::{boxed, double, long, text, type_code};
use super::{is_system, renamed};
use crate::input::{Upset, as_real};
use crate::outcome::{Ending, Mismatch, Trial};
use crate::script::{Keep, Made, Passed, Slot, Transfer};
use crate::world::World;

/// The runtime has a `presv_NAME` for each of these.
const EXITS: [&str; 4] = ["exit", "_exit", "_Exit", "quick_exit"];
const PRINTERS: [&str; 10] =
    ["vprintf", "vfprintf", "printf", "fprintf", "puts", "fputs", "putchar", "putc", "fputc", "fwrite"];
const ALLOCATORS: [&str; 6] = ["malloc", "calloc", "realloc", "aligned_alloc", "memalign", "posix_memalign"];

pub(super) struct Stubs<'a> {
    trial: &'a Trial<'a>,
    scripted: BTreeMap<&'a str, Stub>,
    /// By the name of each function that is replaced: the function of the witness that takes its place.
    replacements: BTreeMap<&'a str, String>,
}

struct Stub {
    parameters: Vec<Scalar>,
    result: Option<Scalar>,
    is_variadic: bool,
    most_arguments: usize,
}

impl<'a> Stubs<'a> {
    pub(super) fn new(trial: &'a Trial<'a>) -> Stubs<'a> {
        let (original, transformed) = (&trial.runs.original.world, &trial.runs.transformed.world);
        let calls = || {
            let script = trial.script.iter().map(move |made| (original, made));
            script.chain(transformed.calls.made.iter().map(move |made| (transformed, made)))
        };
        // A function that prints what is not known once is held to its arguments every time.
        let unprinted = calls()
            .filter(|(_, made)| made.printed.is_none())
            .map(|(_, made)| &made.name)
            .unique()
            .collect_vec();
        let mut scripted = BTreeMap::<&str, Stub>::new();
        let sites = calls().unique_by(|(world, made)| (world.side as u8, made.site, &made.name));
        for (world, made) in sites.filter(|(_, made)| unprinted.contains(&&made.name)) {
            let stub = Stub::new(world, made);
            match scripted.get_mut(&made.name[..]) {
                Some(known) => known.widen(&stub),
                None => _ = scripted.insert(&made.name, stub),
            }
        }

        let mut replacements = BTreeMap::new();
        for program in original.interface.subject.programs.both() {
            let unknown = program.functions.iter().filter(|function| is_unknown(program, function));
            replacements.extend(unknown.map(|function| (&function.name[..], "presv_unexpected".to_owned())));
        }
        let frees_input = original.blocks.iter().any(|block| block.freed.is_some())
            || trial.endings.transformed == Ending::Stopped(Stop::Breach(Breach::Free));
        let own: [(&[&str], bool); 4] = [
            (&PRINTERS, calls().any(|(_, made)| made.printed.is_some())),
            (&ALLOCATORS, matches!(original.input.upset, Some(Upset::Allocation(_)))),
            (&["free"], frees_input),
            (&["polybench_alloc_data"], true),
        ];
        let wanted = own.into_iter().filter(|(_, is_wanted)| *is_wanted).flat_map(|(names, _)| names);
        replacements.extend(wanted.map(|&name| (name, format!("presv_{name}"))));
        replacements.extend(EXITS.map(|name| (name, "presv_exit".to_owned())));
        replacements.extend(scripted.keys().map(|&name| (name, format!("presv_stub_{name}"))));
        let programs = original.interface.subject.programs.both();
        let is_named = |name: &str| programs.iter().any(|program| outside(program, name).is_some());
        replacements.retain(|name, _| is_named(name));
        Stubs { trial, scripted, replacements }
    }

    /// The functions that are replaced on a side. One that the side defines is renamed like any other.
    pub(super) fn names(&self, side: Side) -> impl Iterator<Item = &str> {
        let program = self.trial.runs.original.world.interface.program(side);
        let is_defined =
            |name: &str| program.function_named(name).is_some_and(|id| program[id].body.is_some());
        self.replacements.keys().copied().filter(move |name| !is_defined(name))
    }

    /// Declares the stand-ins of a side that only the system's headers declare.
    pub(super) fn prototypes(&self, side: Side) -> String {
        let programs = self.trial.runs.original.world.interface.subject.programs;
        let is_of_system = |name: &&str| {
            let mut declared = std::iter::once(side.of(programs)).chain(programs.both());
            declared.find_map(|program| Some(is_system(program, outside(program, name)?.span))) == Some(true)
        };
        self.names(side)
            .filter(is_of_system)
            .map(|name| format!("extern __typeof__({name}) {};\n", renamed(side, name)))
            .join("")
    }

    pub(super) fn definitions(&self) -> String {
        let alias = |side, name: &str| {
            format!("PRESV_REPLACE({}, {})\n", renamed(side, name), self.replacements[name])
        };
        let aliases =
            Side::BOTH.into_iter().flat_map(|side| self.names(side).map(move |name| alias(side, name)));
        self.scripted.iter().map(|(name, stub)| stub.definition(name)).chain(aliases).join("") + "\n"
    }

    /// The rows of the runtime's table of what each call does, as the body of a macro.
    pub(super) fn script(&self) -> String {
        let calls = self.trial.script.iter().enumerate();
        let calls =
            calls.filter_map(|(position, made)| Some((position, made, self.scripted.get(&made.name[..])?)));
        let rows = calls.enumerate().flat_map(|(call, (position, made, stub))| {
            self.deeds(position, made, stub)
                .into_iter()
                .map(move |deed| format!(" \\\n  {{{call}, {deed}}},"))
        });
        rows.collect()
    }

    fn deeds(&self, position: usize, made: &Made, stub: &Stub) -> Vec<String> {
        let world = &self.trial.runs.original.world;
        let listed = LibraryFunction::named(&made.name);
        let place = |slot: Slot| match slot {
            Slot::Result => "PRESV_NOWHERE, 0, 0".to_owned(),
            Slot::Behind(argument, offset) => format!("PRESV_ARGUMENT, {argument}, {offset}"),
            Slot::Kept(number, offset) => format!("PRESV_KEPT, {number}, {offset}"),
            Slot::Block(key, offset) => {
                let block = world.blocks.iter().position(|block| block.key == key).unwrap_or_default();
                format!("PRESV_BLOCK, {block}, {offset}")
            }
        };
        let mut deeds = Vec::new();
        for (number, argument) in made.arguments.iter().enumerate() {
            let (at, ty) = (place(Slot::Behind(number, 0)), passed_as(argument));
            if let Some((list, _)) = made.list.filter(|&(_, first)| number >= first) {
                deeds.push(format!("PRESV_PULLS, {at}, {}, {list}", type_code(ty)));
            } else if number >= stub.parameters.len() && !stub.parameters.is_empty() {
                deeds.push(format!("PRESV_TAKES, {at}, {}", type_code(ty)));
            }
            match argument {
                Passed::Text(_) => deeds.push(format!("PRESV_READS, {at}")),
                _ if made.list.is_some_and(|(list, _)| list == number) => {}
                // Where a library function reads from or into shows in the content, if it matters.
                Passed::Pointer(..) if listed.is_none_or(|listed| listed.usage(number) == Usage::Value) => {
                    deeds.push(format!("PRESV_NOTES, {at}"))
                }
                _ => {}
            }
        }
        deeds.extend(made.keeps.iter().map(|&keep| match keep {
            Keep::Argument(number) => format!("PRESV_KEEPS, {}", place(Slot::Behind(number, 0))),
            Keep::Stored(slot) => format!("PRESV_KEEPS, {}, {}", place(slot), type_code(Scalar::Pointer)),
        }));
        if let Mismatch::Content { position: differing, slot, ty, .. } = self.trial.mismatch
            && differing == position
        {
            deeds.push(format!("PRESV_LOOKS, {}, {}", place(slot), type_code(ty)));
        }
        let printed = made.printed.iter().map(|printed| Value::Int(printed.text.len() as i64));
        let counted = printed.map(|value| Transfer { at: Slot::Result, ty: Scalar::INT, value });
        for Transfer { at, ty, value } in made.gave.iter().copied().chain(counted) {
            let deed = if at == Slot::Result { "PRESV_GIVES" } else { "PRESV_STORES" };
            deeds.push(match value {
                Value::Pointer(Pointer::NULL) if at == Slot::Result => continue,
                Value::Pointer(Pointer::NULL) => {
                    format!("{deed}, {}, {}", place(at), type_code(Scalar::LONG))
                }
                Value::Pointer(_) if listed.is_some_and(|listed| listed.returns == Returns::IntoFirst) => {
                    format!("{deed}, {}", place(Slot::Behind(0, 0)))
                }
                Value::Pointer(to) => {
                    format!("{deed}, PRESV_BLOCK, {}", world.block_at(to.object).unwrap_or_default())
                }
                Value::Int(whole) => format!("{deed}, {}, {}, {}", place(at), type_code(ty), long(whole)),
                Value::Float(_) => {
                    format!("{deed}, {}, {}, 0, {}", place(at), type_code(ty), double(as_real(value)))
                }
            });
        }
        let callbacks = world.visits.iter().positions(|visit| visit.during == Some(position));
        deeds.extend(callbacks.map(|visit| format!("PRESV_CALLS_BACK, PRESV_NOWHERE, {visit}")));
        deeds.extend((!made.returns).then(|| "PRESV_STAYS".to_owned()));
        deeds
    }
}

impl Stub {
    fn new(world: &World, made: &Made) -> Stub {
        let listed = LibraryFunction::named(&made.name);
        let format = listed
            .and_then(|it| it.positions(Usage::PrintFormat).chain(it.positions(Usage::ScanFormat)).next());
        let program = world.code.program();
        let result = match world.code.instr(made.site).map(|instr| &instr.kind) {
            Some(InstrKind::Call { callee: Callee::Function(id), .. }) => program[*id].result.scalar(),
            Some(InstrKind::Call { result: Some(result), .. }) => program[*result].ty.scalar(),
            _ => None,
        };
        Stub {
            parameters: made
                .arguments
                .iter()
                .take(format.map(|at| at + 1).or(made.list.map(|(_, first)| first)).unwrap_or(usize::MAX))
                .map(passed_as)
                .collect(),
            result,
            is_variadic: format.is_some(),
            most_arguments: made.arguments.len(),
        }
    }

    /// Keeps what two calls have in common.
    fn widen(&mut self, other: &Stub) {
        let common = self.parameters.iter().zip(&other.parameters).take_while(|(a, b)| a == b).count();
        self.is_variadic |= common < self.parameters.len().max(other.parameters.len());
        self.parameters.truncate(common);
        (self.result, self.most_arguments) =
            (self.result.or(other.result), self.most_arguments.max(other.most_arguments));
    }

    fn definition(&self, name: &str) -> String {
        let (numbered, is_variadic) =
            (|| self.parameters.iter().enumerate(), self.is_variadic && !self.parameters.is_empty());
        let parameters = numbered().map(|(at, &ty)| format!("{} p{at}", super::literal::type_name(ty)));
        let pointers = numbered()
            .map(|(at, &ty)| if ty == Scalar::Pointer { format!("p{at}, ") } else { "0, ".to_owned() });
        let mut lines = vec![
            format!("void *pointers[{}] = {{{}0}};", self.most_arguments + 1, pointers.format("")),
            "va_list rest;".to_owned(),
            format!("presv_see(\"the function of\", presv_text({}, -1));", text(name)),
        ];
        let numbers = numbered().filter(|(_, ty)| **ty != Scalar::Pointer);
        lines
            .extend(numbers.map(|(at, &ty)| {
                format!("presv_see(\"an argument of\", {});", boxed(&format!("p{at}"), ty))
            }));
        lines.extend(is_variadic.then(|| format!("va_start(rest, p{});", self.parameters.len() - 1)));
        lines.push(match self.result {
            None => "presv_answer(pointers, rest);".to_owned(),
            Some(Scalar::Pointer) => "return presv_answer(pointers, rest).to;".to_owned(),
            Some(ty) if ty.is_floating() => "return presv_answer(pointers, rest).real;".to_owned(),
            Some(_) => "return presv_answer(pointers, rest).whole;".to_owned(),
        });
        format!(
            "{} presv_stub_{name}({}) {{\n  {}\n}}\n\n",
            self.result.map_or("void".to_owned(), super::literal::type_name),
            parameters.chain(is_variadic.then(|| "...".to_owned())).join(", "),
            lines.join("\n  ")
        )
    }
}

fn passed_as(argument: &Passed) -> Scalar {
    if let Passed::Number(_, ty) = argument { *ty } else { Scalar::Pointer }
}

/// The function without a body that the source calls by this name.
fn outside<'p>(program: &'p Program, name: &str) -> Option<&'p Function> {
    program.functions.iter().find(|function| function.body.is_none() && plain_name(&function.name) == name)
}

/// Is it a function of the user's that neither file defines, so that nothing would link?
fn is_unknown(program: &Program, function: &Function) -> bool {
    let name = &function.name;
    function.body.is_none()
        && !function.attributes.contains_key("alias")
        && !is_system(program, function.span)
        && !name.starts_with("__")
        && !library::knows(name)
        && Role::of(name).is_none()
        && math_function(name).is_none()
}
