//! Stand-ins for the functions without a body that the replay called.
//!
//! Each logs its arguments and answers as the replay did. It is defined under an assembler name, so
//! its C type need not be the one that the files declare.

use std::collections::BTreeMap;

use itertools::Itertools;
use presv_exec::Site;
use presv_ir::{Callee, InstrKind, Scalar, Value};

use super::literal::{boxed, double, long, text, type_code};
use crate::calls::{Made, Passed, Slot, Transfer};
use crate::input::as_real;
use crate::trial::{Mismatch, Trial};
use crate::world::World;

/// The most fields of one `scanf` that are stored.
const MOST_FIELDS: usize = 64;

pub(super) struct Stubs {
    stubs: BTreeMap<String, Stub>,
    uses_polybench: bool,
}

struct Stub {
    /// `None` is a text.
    parameters: Vec<Option<Scalar>>,
    result: Option<Scalar>,
    is_variadic: bool,
}

impl Stubs {
    pub(super) fn new(trial: &Trial) -> Stubs {
        let (original, transformed) = (&trial.runs.original.world, &trial.runs.transformed.world);
        let calls = trial
            .script
            .iter()
            .map(|made| (original, made))
            .chain(transformed.calls.made.iter().map(|made| (transformed, made)));
        let mut stubs = BTreeMap::<String, Stub>::new();
        for (world, made) in calls.unique_by(|(world, made)| (world.side as u8, made.site)) {
            let stub = Stub::new(world, made);
            match stubs.get_mut(&made.name) {
                Some(known) => known.widen(&stub),
                None => _ = stubs.insert(made.name.clone(), stub),
            }
        }
        let lacks = |world: &World| {
            let program = world.code.program();
            program.function_named("polybench_alloc_data").is_some_and(|id| program[id].body.is_none())
        };
        Stubs { stubs, uses_polybench: lacks(original) || lacks(transformed) }
    }

    pub(super) fn has(&self, name: &str) -> bool {
        self.stubs.contains_key(name)
    }

    pub(super) fn macros(&self) -> impl Iterator<Item = (String, String)> {
        let exits = ["exit", "_exit", "_Exit"].map(|name| (name.to_owned(), "presv_exit".to_owned()));
        self.stubs.keys().map(|name| (name.clone(), format!("stub_{name}"))).chain(exits)
    }

    /// Declares the stand-ins of the functions that only the system's headers declare.
    pub(super) fn prototypes(&self, is_declared: impl Fn(&str) -> bool) -> String {
        let undeclared = self.stubs.iter().filter(|(name, _)| !is_declared(name));
        let exit = if is_declared("exit") { "" } else { "void presv_exit(int);\n" };
        undeclared.map(|(name, stub)| format!("{};\n", stub.head(&format!("stub_{name}")))).join("") + exit
    }

    pub(super) fn definitions(&self) -> String {
        let mut text = self.stubs.iter().map(|(name, stub)| stub.definition(name)).join("");
        if !text.is_empty() {
            text.insert_str(0, "#define PRESV_QUOTE(x) #x\n#define PRESV_LABEL(prefix, name) __asm__(PRESV_QUOTE(prefix) name)\n\n");
        }
        if self.uses_polybench {
            text += "void *polybench_alloc_data(unsigned long long count, int size) { return calloc(count, size); }\n\n";
        }
        text
    }
}

impl Stub {
    fn new(world: &World, made: &Made) -> Stub {
        let fixed = match made.name.as_str() {
            "printf" | "scanf" => Some(1),
            "fprintf" | "fscanf" => Some(2),
            _ => None,
        };
        let parameters =
            made.arguments.iter().take(fixed.unwrap_or(usize::MAX)).map(|argument| match argument {
                Passed::Number(_, ty) => Some(*ty),
                Passed::Pointer(..) => Some(Scalar::Pointer),
                Passed::Text(_) => None,
            });
        Stub {
            parameters: parameters.collect(),
            result: result_at(world, made.site),
            is_variadic: fixed.is_some(),
        }
    }

    /// Keeps what two calls have in common.
    fn widen(&mut self, other: &Stub) {
        let passed = |parameter: &Option<Scalar>| parameter.unwrap_or(Scalar::Pointer);
        let common =
            self.parameters.iter().zip(&other.parameters).take_while(|(a, b)| passed(a) == passed(b));
        let common: Vec<_> = common.map(|(a, b)| a.or(*b)).collect();
        self.is_variadic |= common.len() < self.parameters.len().max(other.parameters.len());
        (self.parameters, self.result) = (common, self.result.or(other.result));
    }

    fn head(&self, name: &str) -> String {
        let parameter = |(position, ty): (usize, &Option<Scalar>)| match ty {
            None | Some(Scalar::Pointer) => format!("const void *p{position}"),
            Some(ty) => format!("{ty} p{position}"),
        };
        let parameters =
            match (self.parameters.iter().enumerate().map(parameter).join(", "), self.is_variadic) {
                (none, _) if none.is_empty() => none,
                (fixed, true) => fixed + ", ...",
                (fixed, false) => fixed,
            };
        format!("{} {name}({parameters})", self.result.map_or("void".to_owned(), |ty| ty.to_string()))
    }

    fn definition(&self, name: &str) -> String {
        let head = self.head(&format!("presv_stub_{name}"));
        let pointer = |(position, ty): (usize, &Option<Scalar>)| match ty {
            None | Some(Scalar::Pointer) => format!("(void *)p{position}, "),
            Some(_) => "0, ".to_owned(),
        };
        let count = self.parameters.len();
        let mut lines = vec![
            format!(
                "void *pointers[{}] = {{{}0}};",
                count + MOST_FIELDS,
                self.parameters.iter().enumerate().map(pointer).join("")
            ),
            format!("presv_see(\"the function of\", presv_text({}));", text(name)),
        ];
        for (position, ty) in self.parameters.iter().enumerate() {
            let value =
                ty.map_or(format!("presv_text(p{position})"), |ty| boxed(&format!("p{position}"), ty));
            lines.push(format!("presv_argument({value});"));
        }
        if matches!(name, "printf" | "fprintf" | "scanf" | "fscanf") && count > 0 {
            let targets =
                if name.ends_with("scanf") { format!("pointers + {count}") } else { "0".to_owned() };
            lines.push(format!("va_list rest;\n  va_start(rest, p{});", count - 1));
            lines.push(format!(
                "presv_formatted(p{}, rest, {targets}, {MOST_FIELDS});\n  va_end(rest);",
                count - 1
            ));
        }
        lines.push(match self.result {
            None => "presv_answer(pointers);".to_owned(),
            Some(Scalar::Pointer) => "return presv_at(presv_answer(pointers).whole, 0);".to_owned(),
            Some(ty) => {
                format!("return presv_answer(pointers).{};", if ty.is_floating() { "real" } else { "whole" })
            }
        });
        format!(
            "{head} PRESV_LABEL(__USER_LABEL_PREFIX__, \"stub_{name}\");\n{head} {{\n  {}\n}}\n\n",
            lines.join("\n  ")
        )
    }
}

/// The rows of the runtime's table of what each call does, as the body of a macro.
pub(super) fn effects(trial: &Trial) -> String {
    let (world, mut rows) = (&trial.runs.original.world, String::new());
    for (call, made) in trial.script.iter().enumerate() {
        let mut add = |Transfer { at, ty, value }: Transfer, looks: bool| {
            let (target, offset) = match at {
                Slot::Result => ("PRESV_RESULT".to_owned(), 0),
                Slot::Behind(argument, offset) => (argument.to_string(), offset),
                Slot::Block(key, offset) => {
                    let block = world.blocks.iter().position(|block| block.key == key);
                    (format!("PRESV_GLOBAL - {}", block.unwrap_or_default()), offset)
                }
                Slot::Kept(..) => return,
            };
            let whole = match value {
                Value::Int(whole) => whole,
                Value::Pointer(to) => world.block_at(to.object).unwrap_or_default() as i64,
                Value::Float(_) => 0,
            };
            let real = if ty.is_floating() { format!(", {}", double(as_real(value))) } else { String::new() };
            rows += &format!(
                " \\\n  {{{call}, {target}, {offset}, {}, {}, {}{real}}},",
                type_code(ty),
                u8::from(looks),
                long(whole)
            );
        };
        if matches!(trial.mismatch, Mismatch::Content { position, .. } if position == call) {
            made.seen.iter().for_each(|&seen| add(seen, true));
        }
        made.gave.iter().for_each(|&gave| add(gave, false));
        if made.name.ends_with("scanf") {
            add(
                Transfer { at: Slot::Result, ty: Scalar::INT, value: Value::Int(made.gave.len() as i64) },
                false,
            );
        }
    }
    rows
}

fn result_at(world: &World, site: Site) -> Option<Scalar> {
    let program = world.code.program();
    match &world.code.instr(site)?.kind {
        InstrKind::Call { callee: Callee::Function(id), .. } => program[*id].result.scalar(),
        InstrKind::Call { result, .. } => program[(*result)?].ty.scalar(),
        _ => None,
    }
}
