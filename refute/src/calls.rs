//! Calls to functions without a body: what each saw, and what it delivered.
//!
//! The original's calls are the script. The transformed side is held to it call by call, and gets
//! the same answers. Calls that print are no part of it: only their text counts.

use itertools::Itertools;
use presv_exec::{
    Argument, Call, Delivery, Event, Memory, Origin, Reply, Stop, remaining_arguments, without_list,
};
use presv_ir::library::{LibraryFunction, Role, Usage, is_volatile};
use presv_ir::variadic::{LIST, SLOT};
use presv_ir::{Function, InstrKind, Scalar, Terminator, Trap, Type, Value};

use super::input::{Upset, convert, mix};
use super::layout::{Block, Path, Source, Target, shows_through};
use super::records::{Calls, Licence};
use super::script::{Departure, Made, Passed, Printed, Slot, Transfer};
use super::world::World;

const MOST_CALLS: usize = 1 << 19;
/// The most bytes of text, and the most cells, that are kept of all calls together.
const MOST_KEPT: usize = 1 << 22;
/// How many calls call back.
const MOST_CALLBACKS: usize = 8;

impl Calls<'_> {
    pub(super) fn fails(&mut self, upset: Option<Upset>) -> Option<usize> {
        self.fallible += 1;
        let Some(Upset::Failure { call, progress }) = upset else { return None };
        (call + 1 == self.fallible).then(|| self.failed = Some(self.made.len())).and(Some(progress))
    }
}

impl World<'_> {
    /// Makes a call that is not to the library. `Interrupted` is a departure from the script.
    pub(super) fn call_out(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        if self.calls.made.len() >= MOST_CALLS || self.calls.kept > MOST_KEPT {
            return Err(Stop::OutOfMemory);
        }
        let resolve = |&(value, ty): &(Value, Scalar)| match value {
            Value::Pointer(at) => (Value::Pointer(memory.resolve(at)), ty),
            _ => (value, ty),
        };
        let mut arguments = call.arguments.iter().map(resolve).collect_vec();
        let (mut name, list) = (call.name, self.list_among(call)?);
        if let Some(spelled_out) = without_list(call, memory, self)? {
            (name, arguments) = spelled_out;
        } else if let Some(Ok(first)) = list.map(|list| call.pointer(list))
            && self.outward_target(first, memory) == Target::Own
        {
            arguments.extend(remaining_arguments(first, memory));
        }
        let list = list.filter(|_| name == call.name).map(|position| (position, call.arguments.len()));
        let (is_renamed, call) = (name != call.name, &Call { name, arguments: &arguments, ..*call });
        let (event, reply) = Event::perform(call, memory, self, World::deliver)?;
        if is_renamed && event.printed.is_none() {
            return Err(Trap::NotModelled.into());
        }
        let licence = self.licence(call.name);
        let (mut made, mut reply) = (Made { list, ..self.record(event, call, licence, memory) }, reply);
        if let Some(printed) = &made.printed {
            self.calls.kept += printed.text.len();
            self.calls.made.push(made);
            return Ok(reply);
        }
        if let Reply::Value(value) = &mut reply {
            let is_repeat = |earlier: &&Made| made.is_pure && earlier.is_same_call(&made);
            let earlier = self.calls.made.iter().take_while(|_| made.is_pure).find(is_repeat);
            *value = earlier.and_then(|earlier| earlier.gave.last()).map_or(*value, |result| result.value);
            made.gave.push(Transfer {
                at: Slot::Result,
                ty: call.result.unwrap_or(Scalar::INT),
                value: *value,
            });
        }
        self.calls.scripted += 1;
        self.calls.unknown += usize::from(licence == Licence::Anything);
        let changes = match self.calls.script.clone() {
            Some(script) => self.repeat(&script, &mut made, call, memory)?,
            None => self.improvise(licence, &mut made, call, memory)?,
        };
        for change in changes.iter().filter(|_| made.returns) {
            let at = self.find(change.at, call, memory).ok_or(Trap::NotModelled)?;
            memory.store(at, change.ty, change.value).map_err(|_| Trap::NotModelled)?;
            made.gave.push(*change);
        }
        let returns = made.returns;
        self.calls.kept += made.seen.len() + made.gave.len();
        self.calls.made.push(made);
        if self.calls.departure.is_some() {
            return Err(Stop::Interrupted);
        } else if !returns {
            return Err(Stop::NoReturn);
        } else if licence == Licence::Anything {
            self.call_back(call, memory)?;
        }
        Ok(reply)
    }

    /// The input's delivered value at `position`.
    pub(super) fn delivery(&self, position: usize, ty: Scalar) -> Value {
        let drawn = || self.input.data.delivered(position, ty);
        self.input.delivered.get(position).map_or_else(drawn, |&value| convert(value, ty))
    }

    /// The original's declarations say what is known, as long as it has one.
    pub(super) fn declaration(&self, name: &str) -> Option<(&Function, bool)> {
        [self.layout.program, self.code.program()].into_iter().find_map(|program| {
            let function = &program[program.function_named(name)?];
            Some((function, program.sources.file(function.span.file).is_system()))
        })
    }

    /// The position of the argument that stands for a `va_list`.
    fn list_among(&self, call: &Call) -> Result<Option<usize>, Trap> {
        let Some(InstrKind::Call { arguments, .. }) = self.code.instr(call.site).map(|instr| &instr.kind)
        else {
            return Ok(None);
        };
        let position = |name| arguments.iter().position(|it| self.code.program().points_to_struct(it, name));
        // Through a pointer, or without a prototype, the list goes as it is. No other call could match that.
        if position(LIST).is_some() { Err(Trap::NotModelled) } else { Ok(position(SLOT)) }
    }

    fn licence(&self, name: &str) -> Licence {
        if let Some(listed) = LibraryFunction::named(name) {
            return Licence::Listed(listed);
        }
        match self.declaration(name) {
            Some((function, _))
                if ["const", "pure"].iter().any(|&name| function.attributes.contains_key(name)) =>
            {
                Licence::Pure
            }
            Some((_, true)) => Licence::System,
            _ => Licence::Anything,
        }
    }

    /// What the original's call keeps and sees, whether it returns, and what it changes.
    fn improvise(
        &mut self,
        licence: Licence,
        made: &mut Made,
        call: &Call,
        memory: &mut Memory,
    ) -> Result<Vec<Transfer>, Stop> {
        let program = self.code.program();
        let position = self.code.position(call.site);
        let block = program[position.function].body.as_ref().map(|body| &body[position.block]);
        let is_last = block.is_some_and(|block| {
            block.terminator == Terminator::Halt && position.index + 1 == block.instrs.len()
        });
        let is_held =
            licence == Licence::Anything && self.input.upset == Some(Upset::NoReturn(self.calls.unknown - 1));
        made.returns = !(is_held || is_last || program[call.function].attributes.contains_key("noreturn"));
        self.look_and_touch(licence, made, call, memory)
    }

    /// Holds a call to the next of the script, and gives the changes that that one made.
    fn repeat(
        &mut self,
        script: &[Made],
        made: &mut Made,
        call: &Call,
        memory: &mut Memory,
    ) -> Result<Vec<Transfer>, Stop> {
        let next = (self.calls.passed..script.len()).find(|&position| script[position].printed.is_none());
        let Some(position) = next.filter(|&position| script[position].is_same_call(made)) else {
            self.calls.departure = Some(Departure::Call(next));
            return Ok(Vec::new());
        };
        let expected = &script[position];
        (self.calls.passed, made.returns) = (position + 1, expected.returns);
        self.keep_as(expected, call, memory);
        let mask = |slot| expected.masks.iter().find(|mask| mask.0 == slot).map_or(-1, |mask| mask.1);
        for &expected in &expected.seen {
            let found =
                self.find(expected.at, call, memory).and_then(|at| memory.load(at, expected.ty, self).ok());
            if let Some(found) = found.filter(|&found| {
                found != expected.value && shows_through(mask(expected.at), expected.value, found)
            }) {
                self.calls.departure = Some(Departure::Content { position, expected, found });
                return Ok(Vec::new());
            }
        }
        Ok(expected
            .gave
            .iter()
            .skip(made.gave.len())
            .filter(|gave| gave.at != Slot::Result)
            .copied()
            .collect())
    }

    fn call_back(&mut self, call: &Call, memory: &mut Memory) -> Result<(), Stop> {
        let Some(visit) = &self.input.callback else { return Ok(()) };
        let function = self.side.of(visit.functions);
        let is_leaf =
            self.declaration(call.name).is_some_and(|(caller, _)| caller.attributes.contains_key("leaf"));
        if self.calls.is_called_back || self.calls.unknown > MOST_CALLBACKS || is_leaf {
            return Ok(());
        } else if !self.code.program()[function].exported && !self.calls.escaped.functions.contains(&function)
        {
            return Err(Trap::NotModelled.into());
        }
        self.calls.is_called_back = true;
        let ending = self.visit(visit, 10, Some(self.calls.made.len() - 1), memory);
        // A fault inside it is that function's own, and is found where that one is compared.
        (self.calls.is_called_back, self.calls.departure) = (false, None);
        ending.map(drop).map_err(|_| Trap::NotModelled.into())
    }

    fn deliver(&mut self, wanted: Delivery, memory: &mut Memory) -> Result<Value, Stop> {
        if wanted.ty == Scalar::Pointer {
            let (key, path) =
                (mix(5, self.calls.scripted as u64), Path::of(&format!("{}()", wanted.function)));
            let block = Block::new(key, Source::Delivered, None, path, &Type::Void);
            return self.point(Block { escaped: true, ..block }, memory).map(Value::Pointer);
        }
        let position = self.calls.delivered.len();
        let random = mix(self.input.data.seed, position as u64);
        // Each function gives only what it can in a real run.
        let value = match (wanted.function, self.delivery(position, wanted.ty)) {
            ("rand" | "random", Value::Int(_)) if position >= self.input.delivered.len() => {
                Value::Int((random >> 33) as i64)
            }
            ("rand" | "random" | "lrand48" | "time" | "clock", Value::Int(value)) => {
                Value::Int(value & 0x7fff_ffff)
            }
            ("gettimeofday" | "clock_gettime", Value::Int(value)) => Value::Int(value.rem_euclid(1_000_000)),
            ("getchar" | "getc" | "fgetc", Value::Int(value)) => Value::Int(value.clamp(-1, 255)),
            ("fclose" | "close", Value::Int(value)) => Value::Int(value.clamp(-1, 0)),
            ("drand48", Value::Float(value)) if !(0.0..1.0).contains(&value) => {
                Value::Float((random >> 16) as f64 / 2f64.powi(48))
            }
            (name, Value::Int(value @ ..0))
                if wanted.into.is_none() && Role::of(name) == Some(Role::Effect) && !is_volatile(name) =>
            {
                Value::Int(value.max(-1))
            }
            (_, value) => value,
        };
        self.calls.delivered.push((value, wanted.ty));
        Ok(value)
    }

    fn record(&mut self, event: Event, call: &Call, licence: Licence, memory: &Memory) -> Made {
        let is_stream = |&position: &usize| matches!(licence, Licence::Listed(listed) if listed.usage(position) == Usage::Value);
        let stream = |world: &World| {
            let pointer = |position: usize| match call.arguments[position].0 {
                Value::Pointer(at) => Some(at),
                _ => None,
            };
            let at = (0..call.arguments.len()).filter(is_stream).find_map(pointer)?;
            let root = world.block_at(at.object).and_then(|block| world.blocks[block].root);
            root.is_none_or(|root| world.interface.roots[root].name() != "stdout").then(|| world.target(at))
        };
        let gave = event.stored.iter().map(|stored| Transfer {
            at: Slot::Behind(stored.argument, stored.offset),
            ty: stored.ty,
            value: stored.value,
        });
        Made {
            printed: event.printed.map(|text| Printed { stream: stream(self), text }),
            arguments: event
                .arguments
                .into_iter()
                .map(|argument| self.pass(argument, licence, memory))
                .collect(),
            name: event.name,
            site: call.site,
            list: None,
            keeps: Vec::new(),
            seen: Vec::new(),
            masks: Vec::new(),
            gave: gave.collect(),
            returns: true,
            is_pure: licence == Licence::Pure,
        }
    }

    fn pass(&mut self, argument: Argument, licence: Licence, memory: &Memory) -> Passed {
        match argument {
            Argument::Number(value, ty) => Passed::Number(value, ty),
            Argument::Text(text) => Passed::Text(text),
            Argument::Pointer(pointer, origin) => {
                if !matches!(licence, Licence::Listed(listed) if is_volatile(listed.name)) {
                    self.block_at(pointer.object).inspect(|&block| self.blocks[block].escaped = true);
                }
                if matches!(licence, Licence::System | Licence::Anything) {
                    self.calls.escaped.functions.extend(self.code.function_at(pointer));
                }
                let target = self.outward_target(pointer, memory);
                let shown = match (target, origin) {
                    (Target::Own, Origin::Variable(var)) => format!("&{}", self.code.program()[var].name),
                    _ => self.show(Value::Pointer(pointer), Scalar::Pointer),
                };
                Passed::Pointer(target, shown)
            }
        }
    }
}
