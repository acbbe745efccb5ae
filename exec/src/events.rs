//! Calls to the outside world, kept as a list, with the values that the world delivers.

use presv_ir::library::{LibraryFunction, Returns, Role, Usage, is_standard, plain_name};
use presv_ir::{Pointer, Scalar, Trap, Value};

use super::format::{directives, print};
use super::memory::moved;
use super::{Access, Argument, Call, Host, Memory, Origin, Reply, Site, Stop, Use, library};

/// A run that makes more calls than this is stopped.
const MOST_EVENTS: usize = 1 << 20;
/// The most bytes that one call takes from the program, and that it gives.
const MOST_WRITTEN: u64 = 1 << 16;
const MOST_READ: u64 = 256;
/// The length of a word or a line of input.
const LETTERS: usize = 3;

/// A call to a function without a body that is not in the [`library`].
#[derive(Clone, Debug)]
pub struct Event {
    pub name: String,
    pub arguments: Vec<Argument>,
    pub site: Site,
    /// The bytes that it writes to a stream of `stdio.h`, if that is all it does and they are known.
    pub printed: Option<Vec<u8>>,
    pub stored: Vec<Stored>,
}

/// A value that a call left `offset` bytes behind a pointer argument.
#[derive(Clone, Copy, Debug)]
pub struct Stored {
    pub argument: usize,
    pub offset: i64,
    pub ty: Scalar,
    pub value: Value,
}

/// A value that the world is asked for.
#[derive(Clone, Copy, Debug)]
pub struct Delivery<'a> {
    pub function: &'a str,
    pub ty: Scalar,
    /// The pointer argument that it is stored behind, and how many bytes behind. `None` for the result.
    pub into: Option<(usize, i64)>,
}

/// A host that records calls, and delivers the given values in order and zeros after them.
#[derive(Clone, Debug, Default)]
pub struct Recorder {
    pub events: Vec<Event>,
    pub delivered: std::collections::VecDeque<Value>,
}

impl Host for Recorder {
    fn call(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        if let Some(reply) = library::call(call, memory, self)? {
            return Ok(reply);
        }
        let (event, reply) = Event::perform(call, memory, self, |recorder, wanted, _| {
            Ok(recorder.delivered.pop_front().unwrap_or(Value::zero(wanted.ty)))
        })?;
        event.add_to(&mut self.events)?;
        Ok(reply)
    }
}

impl Event {
    /// Makes a call as a world does that changes no more than it must. Output is written whole,
    /// a function that reads succeeds unless the host says otherwise, and `deliver` gives the values.
    pub fn perform<H: Host>(
        call: &Call,
        memory: &mut Memory,
        host: &mut H,
        deliver: impl FnMut(&mut H, Delivery, &mut Memory) -> Result<Value, Stop>,
    ) -> Result<(Event, Reply), Stop> {
        let (name, listed) = (plain_name(call.name), LibraryFunction::named(call.name));
        if listed.is_none() && is_standard(call.name) {
            return Err(Trap::NotModelled.into());
        }
        // How far a string of the input reaches is not known, so a read past its end is no fault.
        let arguments = read_arguments(call, memory, host)
            .map_err(|stop| if stop == Stop::Interrupted { stop } else { Trap::NotModelled.into() })?;
        let event =
            Event { name: name.to_owned(), arguments, site: call.site, printed: None, stored: Vec::new() };
        let mut answer = Answer { event, call, memory, host, deliver };
        let result = match listed {
            Some(function) if function.role == Role::Prints && name != "perror" => answer.print(function)?,
            Some(function) if function.role == Role::Effect => answer.effect(function)?,
            None if call.result == Some(Scalar::Pointer) && answer.host.fails().is_some() => {
                Some(Value::Pointer(Pointer::NULL))
            }
            _ => answer.result()?,
        };
        Ok((answer.event, result.map_or(Reply::Done, Reply::Value)))
    }

    /// Appends it to a list of bounded length.
    pub fn add_to(self, events: &mut Vec<Event>) -> Result<(), Stop> {
        events.push(self);
        if events.len() > MOST_EVENTS { Err(Stop::OutOfMemory) } else { Ok(()) }
    }
}

struct Answer<'a, H, D> {
    event: Event,
    call: &'a Call<'a>,
    memory: &'a mut Memory,
    host: &'a mut H,
    deliver: D,
}

impl<H: Host, D: FnMut(&mut H, Delivery, &mut Memory) -> Result<Value, Stop>> Answer<'_, H, D> {
    fn print(&mut self, function: LibraryFunction) -> Result<Option<Value>, Stop> {
        let (call, arguments) = (self.call, &self.event.arguments[..]);
        let (text, result) = match (function.positions(Usage::PrintFormat).next(), arguments.first()) {
            (Some(format), _) => match arguments.get(format..) {
                Some([Argument::Text(format), rest @ ..]) => (print(format, rest).ok(), None),
                _ => (None, None),
            },
            _ if function.usage(1) == Usage::Length => {
                let (start, count) = (call.pointer(0)?, length(function, call)?);
                self.memory.check(start, count)?;
                if count > MOST_WRITTEN {
                    return Err(Stop::OutOfMemory);
                }
                let mut bytes = Vec::new();
                for offset in 0..count as i64 {
                    let byte = self.memory.load(moved(start, offset), Scalar::CHAR, self.host)?;
                    bytes.push(byte.to_integer(Scalar::CHAR).unwrap_or(0) as u8);
                }
                (Some(bytes), Some(if count == 0 { 0 } else { call.integer(2)? }))
            }
            (_, Some(Argument::Text(text))) if function.name == "puts" => {
                (Some([text, &b"\n"[..]].concat()), None)
            }
            (_, Some(Argument::Text(text))) => (Some(text.clone()), Some(1)),
            _ => (Some(vec![call.integer(0)? as u8]), Some(call.integer(0)? & 0xff)),
        };
        let result = result.or(text.as_ref().map(|text| text.len() as i64));
        self.event.printed = text;
        Ok(result.map(Value::Int))
    }

    fn effect(&mut self, function: LibraryFunction) -> Result<Option<Value>, Stop> {
        let (call, buffer) = (self.call, function.positions(Usage::Writes).next());
        let has_length = function.positions(Usage::Length).next().is_some();
        if let Some(format) = function.positions(Usage::ScanFormat).next() {
            return self.scan(format).map(Some);
        }
        let may_fail = has_length || function.returns != Returns::Number || function.name == "fflush";
        let shortfall = if may_fail { self.host.fails() } else { None };
        if shortfall.is_some_and(|progress| progress == 0 || !has_length) {
            return Ok(Some(match function.returns {
                Returns::Number => Value::Int(if function.name == "fread" { 0 } else { -1 }),
                _ => Value::Pointer(Pointer::NULL),
            }));
        }
        let most = shortfall.map_or(i64::MAX, |progress| progress as i64 - 1);
        let count = match (function.name, buffer) {
            ("fgets", Some(line)) => {
                let room = usize::try_from(call.integer(1)?).ok().filter(|&room| room > 1);
                let count = (room.ok_or(Trap::NotModelled)? - 1).min(LETTERS).min(most.max(1) as usize);
                self.letters(line, count, true)?;
                // Only the last line of the input may lack its end.
                if shortfall.is_none() && room > Some(count + 1) {
                    for (offset, byte) in (count as i64..).zip([b'\n', 0]) {
                        self.store(line, offset, Scalar::CHAR, Value::Int(byte.into()))?;
                    }
                }
                return Ok(Some(Value::Pointer(call.pointer(line)?)));
            }
            ("gettimeofday" | "clock_gettime", Some(time)) => {
                [0, 8].into_iter().try_for_each(|offset| self.fill(time, offset, Scalar::LONG))?;
                0
            }
            ("time", Some(time)) if call.pointer(time)? != Pointer::NULL => {
                let now = self.result()?.ok_or(Trap::NotModelled)?;
                return self.store(time, 0, Scalar::LONG, now).map(|()| Some(now));
            }
            ("fflush", _) => 0,
            (_, Some(buffer)) if has_length => {
                // A short read is a read, but only whole items count.
                let item = if function.name == "fread" { call.integer(1)?.max(1) } else { 1 };
                let items = (length(function, call)?.min(MOST_READ) as i64 / item).min(most);
                (0..items * item).try_for_each(|offset| self.fill(buffer, offset, Scalar::CHAR))?;
                items
            }
            _ if has_length => (length(function, call)?.min(MOST_WRITTEN) as i64).min(most.max(1)),
            ("time", _) | (_, None) => return self.result(),
            _ => return Err(Trap::NotModelled.into()),
        };
        Ok(Some(Value::Int(count)))
    }

    fn scan(&mut self, format: usize) -> Result<Value, Stop> {
        let Some(Argument::Text(text)) = self.event.arguments.get(format).cloned() else {
            return Err(Trap::NotModelled.into());
        };
        let fields: Vec<_> = directives(&text).filter(|field| field.takes_argument(true)).collect();
        let converted = match self.host.fails().filter(|_| !fields.is_empty()) {
            None => fields.len(),
            // Only the end of the input makes a first field of characters fail.
            Some(1) if !b"cs".contains(&fields[0].letter) => 0,
            Some(0 | 1) => return Ok(Value::Int(-1)),
            Some(progress) => fields.len().min(progress - 1),
        };
        for (argument, field) in (format + 1..).zip(&fields[..converted]) {
            match (field.ty(true), field.width()) {
                (Some(ty), _) => self.fill(argument, 0, ty)?,
                (_, width) if field.is_string() => {
                    self.letters(argument, width.unwrap_or(LETTERS).min(LETTERS), true)?
                }
                (_, Some(width @ ..=256)) if field.letter == b'c' => self.letters(argument, width, false)?,
                _ => return Err(Trap::NotModelled.into()),
            }
        }
        Ok(Value::Int(converted as i64))
    }

    /// Stores characters that are neither blank nor zero.
    fn letters(&mut self, argument: usize, count: usize, is_terminated: bool) -> Result<(), Stop> {
        for offset in 0..count as i64 {
            let code =
                self.ask(Scalar::CHAR, Some((argument, offset)))?.to_integer(Scalar::CHAR).unwrap_or(0);
            let letter = if (33..127).contains(&code) { code } else { 33 + (code + 15).rem_euclid(94) };
            self.store(argument, offset, Scalar::CHAR, Value::Int(letter as i64))?;
        }
        if is_terminated { self.store(argument, count as i64, Scalar::CHAR, Value::Int(0)) } else { Ok(()) }
    }

    fn fill(&mut self, argument: usize, offset: i64, ty: Scalar) -> Result<(), Stop> {
        let value = self.ask(ty, Some((argument, offset)))?;
        self.store(argument, offset, ty, value)
    }

    fn store(&mut self, argument: usize, offset: i64, ty: Scalar, value: Value) -> Result<(), Stop> {
        let at = moved(self.call.pointer(argument)?, offset);
        if H::WATCHES {
            self.host
                .access(Access { at, size: ty.size(), write: true, site: self.call.site }, self.memory)?;
        }
        self.event.stored.push(Stored { argument, offset, ty, value });
        self.memory.store(at, ty, value)?;
        self.memory.set_taint(at, ty.size(), self.call.delivered)
    }

    fn result(&mut self) -> Result<Option<Value>, Stop> {
        self.call.result.map(|ty| self.ask(ty, None)).transpose()
    }

    fn ask(&mut self, ty: Scalar, into: Option<(usize, i64)>) -> Result<Value, Stop> {
        (self.deliver)(self.host, Delivery { function: &self.event.name, ty, into }, self.memory)
    }
}

/// The bytes that a call may access through its buffer.
fn length(function: LibraryFunction, call: &Call) -> Result<u64, Trap> {
    let mut factors = function.positions(Usage::Length);
    factors.try_fold(1, |bytes: u64, position| Ok(bytes.saturating_mul(call.integer(position)? as u64)))
}

/// The arguments of a call to the outside, with the strings that it reads. The host sees those reads.
pub fn read_arguments<H: Host>(
    call: &Call,
    memory: &mut Memory,
    host: &mut H,
) -> Result<Vec<Argument>, Stop> {
    let listed = LibraryFunction::named(call.name);
    // The arguments that are strings, and the most bytes that are read of each.
    let mut texts = Vec::new();
    if let Some(function) = listed.filter(|function| function.positions(Usage::Length).next().is_none()) {
        texts.extend(function.positions(Usage::ScanFormat).map(|format| (format, None)));
        match function.positions(Usage::PrintFormat).next() {
            None => texts.extend(function.positions(Usage::Reads).map(|position| (position, None))),
            Some(mut position) => {
                let format = library::text(call.pointer(position)?, memory, host)?;
                texts.push((position, None));
                for field in directives(&format).filter(|field| field.takes_argument(false)) {
                    position += 1 + field.stars();
                    if field.is_string() && field.stars() > 0 {
                        call.taint(position - 1).report(Use::Extent, call.site, host)?;
                    }
                    match field.precision(|| call.integer(position - 1).ok()) {
                        _ if matches!(field.letter, b'n' | b'$') => return Err(Trap::NotModelled.into()),
                        most => texts.extend(field.is_string().then_some((position, most))),
                    }
                }
            }
        }
    }
    let describe = |(position, &(value, ty)): (usize, &(Value, Scalar))| {
        let Value::Pointer(at) = value else { return Ok(Argument::Number(value, ty)) };
        let most = match texts.iter().find(|text| text.0 == position).filter(|_| at != Pointer::NULL) {
            Some(&(_, most)) => most,
            None if memory.origin(at.object) == Origin::Text => None,
            None => return Ok(Argument::Pointer(at, memory.origin(at.object))),
        };
        let text = library::text_up_to(at, most, memory, host)?;
        let size = (text.len() + usize::from(Some(text.len()) != most)) as u64;
        if H::WATCHES && size > 0 && memory.origin(at.object) != Origin::Text {
            host.access(Access { at, size, write: false, site: call.site }, memory)?;
        }
        Ok(Argument::Text(text))
    };
    call.arguments.iter().enumerate().map(describe).collect()
}
