//! Calls to functions without a body: what each saw, and what it delivered.
//!
//! The original's calls are the script. The transformed side is held to it call by call, and gets
//! the same answers.

use std::rc::Rc;

use presv_exec::{Argument, Call, Delivery, Event, Memory, Origin, Reply, Site, Stop};
use presv_ir::{ExprKind, InstrKind, Pointer, Scalar, Side, Storage, Trap, Type, Value};

use super::input::{convert, mix};
use super::interface::Kind;
use super::layout::Source;
use super::trial::same_number;
use super::world::{Target, World};

const MOST_CALLS: usize = 1 << 19;
/// How many cells behind a pointer argument a function is taken to look at.
const MOST_SEEN: i64 = 256;
const PRINTERS: [&str; 9] =
    ["printf", "fprintf", "puts", "fputs", "putchar", "fputc", "putc", "fwrite", "perror"];
/// Other functions of which the C standard or POSIX says that they leave the program's variables alone.
const HARMLESS: [&str; 22] = [
    "scanf",
    "fscanf",
    "getchar",
    "getc",
    "fgetc",
    "fopen",
    "fclose",
    "fflush",
    "feof",
    "rand",
    "srand",
    "random",
    "srandom",
    "drand48",
    "srand48",
    "time",
    "clock",
    "gettimeofday",
    "clock_gettime",
    "omp_get_wtime",
    "getenv",
    "sleep",
];

#[derive(Default)]
pub(super) struct Calls {
    pub(super) made: Vec<Made>,
    /// The original's calls, when this is the transformed side.
    pub(super) script: Option<Rc<Vec<Made>>>,
    /// How the last call departs from the script.
    pub(super) departure: Option<Departure>,
    /// The numbers delivered so far.
    pub(super) delivered: Vec<(Value, Scalar)>,
}

#[derive(Clone, Debug)]
pub(super) struct Made {
    pub(super) name: String,
    pub(super) arguments: Vec<Passed>,
    pub(super) site: Site,
    /// The cells that it could read through its arguments.
    pub(super) seen: Vec<Transfer>,
    pub(super) gave: Vec<Transfer>,
}

#[derive(Clone, Debug)]
pub(super) enum Passed {
    Number(Value, Scalar),
    Text(Vec<u8>),
    Pointer(Target, String),
}

/// A value that crosses between the program and a function.
#[derive(Clone, Copy, Debug)]
pub(super) struct Transfer {
    pub(super) at: Slot,
    pub(super) ty: Scalar,
    pub(super) value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Slot {
    Result,
    /// Some bytes behind a pointer argument.
    Behind(usize, i64),
    /// The first cell of a root.
    Global(usize),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Departure {
    /// Another function, other arguments, or a call past the script's end.
    Call,
    /// The same call, with another value in a cell that it can read.
    Content { expected: Transfer, found: Value },
}

impl World<'_> {
    /// Makes a call that is not to the library. `Interrupted` is a departure from the script.
    pub(super) fn call_out(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        if self.calls.made.len() >= MOST_CALLS {
            return Err(Stop::OutOfMemory);
        }
        let mut gave = Vec::new();
        let (event, reply) = Event::perform(call, memory, self, |world, wanted, memory| {
            let value = world.deliver(wanted, memory)?;
            let at = wanted.into.map_or(Slot::Result, |(argument, offset)| Slot::Behind(argument, offset));
            gave.push(Transfer { at, ty: wanted.ty, value });
            Ok(value)
        })?;
        let is_unknown = !PRINTERS.contains(&event.name.as_str()) && !HARMLESS.contains(&event.name.as_str());
        let arguments = event.arguments.into_iter().map(|argument| self.pass(argument)).collect();
        let mut made = Made { name: event.name, arguments, site: call.site, seen: Vec::new(), gave };

        let mut changes = Vec::new();
        if let Some(script) = self.calls.script.clone() {
            let expected = script.get(self.calls.made.len());
            self.calls.departure = self.departure(&made, expected, call, memory)?;
            changes.extend(expected.iter().flat_map(|expected| expected.gave.iter().skip(made.gave.len())));
        } else if is_unknown || made.name == "fwrite" {
            made.seen = self.look(call, memory);
            if is_unknown {
                changes = self.meddle(call, memory);
            }
        }
        if self.calls.departure.is_some() {
            self.calls.made.push(made);
            return Err(Stop::Interrupted);
        }
        for change in &changes {
            let at = self.find(change.at, call).ok_or(Trap::NotModelled)?;
            memory.store(at, change.ty, change.value).map_err(|_| Trap::NotModelled)?;
        }
        made.gave.extend(changes);
        self.calls.made.push(made);
        Ok(reply)
    }

    /// The input's delivered value at `position`.
    pub(super) fn delivery(&self, position: usize, ty: Scalar) -> Value {
        let drawn = || self.input.data.value(4, position as i64, ty, false);
        self.input.delivered.get(position).map_or_else(drawn, |&value| convert(value, ty))
    }

    fn deliver(&mut self, wanted: Delivery, memory: &mut Memory) -> Result<Value, Stop> {
        if wanted.ty == Scalar::Pointer {
            let key = mix(5, self.calls.made.len() as u64);
            return self.delivered_block(key, wanted.function, memory).map(Value::Pointer);
        }
        let position = self.calls.delivered.len();
        let random = mix(self.input.data.seed, position as u64);
        // Each function gives only what it can in a real run.
        let value = match (wanted.function, self.delivery(position, wanted.ty)) {
            ("rand" | "random", Value::Int(_)) if position >= self.input.delivered.len() => {
                Value::Int((random >> 33) as i64)
            }
            ("rand" | "random" | "time" | "clock", Value::Int(value)) => Value::Int(value & 0x7fff_ffff),
            ("gettimeofday" | "clock_gettime", Value::Int(value)) => Value::Int(value.rem_euclid(1_000_000)),
            ("getchar" | "getc" | "fgetc", Value::Int(value)) => Value::Int(value.clamp(-1, 255)),
            ("drand48", Value::Float(value)) if !(0.0..1.0).contains(&value) => {
                Value::Float((random >> 16) as f64 / 2f64.powi(48))
            }
            (_, value) => value,
        };
        self.calls.delivered.push((value, wanted.ty));
        Ok(value)
    }

    fn pass(&mut self, argument: Argument) -> Passed {
        match argument {
            Argument::Number(value, ty) => Passed::Number(value, ty),
            Argument::Text(text) => Passed::Text(text),
            Argument::Pointer(pointer, origin) => {
                self.block_at(pointer.object).inspect(|&block| self.blocks[block].escaped = true);
                // No function can tell one local from another, be it an input or not.
                let is_local =
                    matches!(origin, Origin::Variable(var) if !self.code.program()[var].is_static());
                let target = if is_local { Target::Own } else { self.target(pointer) };
                let shown = match (target, origin) {
                    (Target::Own, Origin::Variable(var)) => format!("&{}", self.code.program()[var].name),
                    _ => self.show(Value::Pointer(pointer), Scalar::Pointer),
                };
                Passed::Pointer(target, shown)
            }
        }
    }

    fn departure(
        &self,
        made: &Made,
        expected: Option<&Made>,
        call: &Call,
        memory: &mut Memory,
    ) -> Result<Option<Departure>, Stop> {
        let Some(expected) = expected else { return Ok(Some(Departure::Call)) };
        let same = |(position, (expected, found)): (usize, (&Passed, &Passed))| match (expected, found) {
            // Where a value is read into shows in memory, if it matters.
            (Passed::Pointer(..), _)
                if made.gave.iter().any(|gave| matches!(gave.at, Slot::Behind(to, _) if to == position)) =>
            {
                true
            }
            (Passed::Number(a, first), Passed::Number(b, second)) => same_number((*a, *first), (*b, *second)),
            (Passed::Text(a), Passed::Text(b)) => a == b,
            (Passed::Pointer(a, _), Passed::Pointer(b, _)) => a == b,
            // Zero may be null, and any pointer may point to that text.
            _ => true,
        };
        let both_c = Side::BOTH.iter().all(|&side| self.interface.program(side).is_c);
        if made.name != expected.name && !both_c && PRINTERS.contains(&made.name.as_str()) {
            // GCC replaces one way of printing a text by another.
            return Err(Trap::NotModelled.into());
        } else if made.name != expected.name
            || made.arguments.len() != expected.arguments.len()
            || !expected.arguments.iter().zip(&made.arguments).enumerate().all(same)
        {
            return Ok(Some(Departure::Call));
        }
        Ok(expected.seen.iter().find_map(|&expected| {
            let found = memory.peek(self.find(expected.at, call)?, expected.ty)?;
            (found != expected.value).then_some(Departure::Content { expected, found })
        }))
    }

    fn look(&self, call: &Call, memory: &Memory) -> Vec<Transfer> {
        let mut seen = Vec::new();
        for (argument, start, ty) in self.pointers_to_numbers(call) {
            let offsets = (0..MOST_SEEN).map(|cell| cell * ty.size() as i64);
            seen.extend(offsets.filter_map(|offset| {
                let value = memory.peek(Pointer { offset: start.offset + offset, ..start }, ty)?;
                Some(Transfer { at: Slot::Behind(argument, offset), ty, value })
            }));
        }
        seen
    }

    /// What an unknown function changes. It always sets a local that it is handed unset.
    fn meddle(&self, call: &Call, memory: &Memory) -> Vec<Transfer> {
        let mut slots = Vec::new();
        for (argument, start, ty) in self.pointers_to_numbers(call) {
            let (is_fixed, is_local) = match memory.origin(start.object) {
                Origin::Variable(var) => {
                    (self.code.program()[var].constant, !self.code.program()[var].is_static())
                }
                origin => (origin == Origin::Text, false),
            };
            let is_unset = is_local && memory.peek(start, ty).is_none();
            if !is_fixed && (self.input.meddles || is_unset) && memory.check(start, ty.size()).is_ok() {
                slots.push((Slot::Behind(argument, 0), ty));
            }
        }
        for (index, root) in self.interface.roots.iter().enumerate().filter(|_| self.input.meddles) {
            let exported =
                root.kind == Kind::Global && root.variable.storage == Storage::Global { exported: true };
            let ty = root.variable.cell_type().filter(|&ty| exported && ty != Scalar::Pointer);
            slots.extend(ty.map(|ty| (Slot::Global(index), ty)));
        }
        let key = mix(6, self.calls.made.len() as u64);
        let change = |(number, (at, ty))| Transfer {
            at,
            ty,
            value: self.input.data.value(key, number as i64, ty, false),
        };
        slots.into_iter().enumerate().map(change).collect()
    }

    /// The arguments that the source shows to point to numbers, with the type of those.
    fn pointers_to_numbers(&self, call: &Call) -> Vec<(usize, Pointer, Scalar)> {
        let program = self.code.program();
        let Some(InstrKind::Call { arguments, .. }) = self.code.instr(call.site).map(|instr| &instr.kind)
        else {
            return Vec::new();
        };
        let pointees = arguments.iter().map(|argument| match &argument.kind {
            ExprKind::Address(place) => program.type_of(place),
            ExprKind::Load(place) => match program.type_of(place)? {
                Type::Pointer(pointee) => Some(&**pointee),
                _ => None,
            },
            _ => None,
        });
        let describe = |(position, pointee): (usize, Option<&Type>)| match pointee?.innermost() {
            Type::Scalar(ty) => Some((position, call.pointer(position).ok()?, *ty)),
            _ => None,
        };
        pointees.enumerate().filter_map(describe).collect()
    }

    fn find(&self, slot: Slot, call: &Call) -> Option<Pointer> {
        match slot {
            Slot::Result => None,
            Slot::Behind(argument, offset) => {
                call.pointer(argument).ok().map(|at| Pointer { offset: at.offset + offset, ..at })
            }
            Slot::Global(root) => {
                let block = self
                    .blocks
                    .iter()
                    .find(|block| block.source == Source::Variable && block.root == Some(root));
                block.map(|block| block.start)
            }
        }
    }
}

impl Made {
    /// The call with the values of its arguments.
    pub(super) fn show(&self) -> String {
        let arguments = self.arguments.iter().map(|argument| match argument {
            Passed::Number(value, ty) => value.show(*ty),
            Passed::Text(text) => format!("\"{}\"", text.escape_ascii()),
            Passed::Pointer(_, shown) => shown.clone(),
        });
        format!("{}({})", self.name, arguments.collect::<Vec<_>>().join(", "))
    }
}
