//! Calls of library functions: those that only work on memory are run, and the others become the
//! thread's next operation.

use presv_ir::{Expr, ExprKind, Pointer, Scalar, Trap, Value};

use super::lifecycle::Fate;
use super::memory::{Cell, Chunk};
use super::objects::Object;
use super::run::{Flow, Run, cut, reach};
use super::storage::{Bytes, Datum};
use super::thread::{MOST_THREADS, Op, Slot};
use crate::code::{Builtin, Initial, LockMode};

impl Run<'_, '_> {
    pub fn builtin(&mut self, builtin: Builtin, name: &str, arguments: &[Expr]) -> Flow {
        let argument = |position: usize| arguments.get(position).ok_or(Trap::NotModelled);
        let object = |run: &mut Self, position| {
            let word = run.word_in(argument(position)?)?;
            run.check_set_up(word, Builtin::accepts_zeros(name)).map(|()| word)
        };
        let is_kept = self.code.line(self.pc).target().is_some();
        self.world.guessed |= matches!(builtin, Builtin::Clock(_))
            || (is_kept && matches!(builtin, Builtin::Printf(_) | Builtin::Puts | Builtin::Input));
        let number = match builtin {
            Builtin::Create { start } => {
                let attributes = if start == 2 { self.pointer_in(argument(1)?)? } else { Pointer::NULL };
                let detached = attributes != Pointer::NULL && self.read(attributes, 4)?.number == 1;
                let fate = if detached { Fate::Detached } else { Fate::Joinable };
                return self.create(argument(0)?, argument(start)?, argument(start + 1)?, fate);
            }
            Builtin::Join { result_size } => {
                let child = self.thread_in(argument(0)?)?;
                if self.local.pinned == Some(child) {
                    return self.violation("a thread joins itself");
                }
                self.check_joinable(child, "joined")?;
                return reach(Op::Join { child, result: self.pointer_in(argument(1)?)?, result_size });
            }
            Builtin::Detach => {
                self.thread_in(argument(0)?).and_then(|thread| self.detach(thread)).map(|()| 0)?
            }
            Builtin::ExitThread => {
                let result = self.datum(argument(0)?)?;
                return self.end_thread(result);
            }
            Builtin::CurrentThread => i64::from(self.pin()) + 1,
            Builtin::SameThread => (self.number(argument(0)?)? == self.number(argument(1)?)?).into(),
            Builtin::Once => {
                return reach(Op::Once {
                    control: object(self, 0)?,
                    function: self.function_at(argument(1)?)?,
                });
            }
            Builtin::Lock { mode, busy } => {
                return reach(Op::Lock { lock: object(self, 0)?, mode, results: (0, busy) });
            }
            Builtin::TestLock => {
                let lock = object(self, 0)?;
                let depth = self.local.held.iter().filter(|held| held.0 == lock).count() as i32;
                return reach(Op::Lock { lock, mode: LockMode::Exclusive, results: (depth + 1, Some(0)) });
            }
            Builtin::Unlock => return reach(Op::Unlock { lock: object(self, 0)? }),
            Builtin::Init(initial) => {
                let (at, word) = (self.word_in(argument(0)?)?, self.initial_word(initial, arguments)?);
                self.set_up(at, word).map(|()| 0)?
            }
            Builtin::Destroy => {
                let is_lock = !name.starts_with("sem_") && !name.contains("barrier");
                object(self, 0).and_then(|at| self.destroy(at, is_lock)).map(|()| 0)?
            }
            Builtin::SetAttribute(initial) => {
                let (at, word) = (self.pointer_in(argument(0)?)?, self.initial_word(initial, arguments)?);
                self.write(at, 4, Bytes::known(word.into())).map(|()| 0)?
            }
            Builtin::Wait { timeout } => {
                return reach(Op::Wait { condition: object(self, 0)?, lock: object(self, 1)?, timeout });
            }
            Builtin::Signal | Builtin::Broadcast => {
                return reach(Op::Signal { condition: object(self, 0)?, all: builtin == Builtin::Broadcast });
            }
            Builtin::BarrierWait => return reach(Op::Arrive { barrier: object(self, 0)? }),
            Builtin::SemaphoreWait { attempt } => {
                return reach(Op::Down { semaphore: object(self, 0)?, attempt });
            }
            Builtin::SemaphorePost => return reach(Op::Up { semaphore: object(self, 0)? }),
            Builtin::Rank => self.local.team().rank.into(),
            Builtin::TeamSize => self.local.team().size().into(),
            Builtin::NextTeamSize => self.next_team_size(true).into(),
            Builtin::SetTeamSize | Builtin::SetDynamic | Builtin::SetNested | Builtin::SetActiveLevels => {
                let (number, size) = (self.number(argument(0)?)?, &mut self.local.team_size);
                match builtin {
                    Builtin::SetTeamSize => {
                        (size.threads, size.requested) = (number.clamp(1, u32::MAX.into()) as u32, true)
                    }
                    Builtin::SetDynamic => size.dynamic = number != 0,
                    Builtin::SetNested => size.active_levels = Some(if number == 0 { 1 } else { u8::MAX }),
                    _ => size.active_levels = Some(number.clamp(0, u8::MAX.into()) as u8),
                }
                0
            }
            Builtin::InParallel => (self.local.team().active > 0).into(),
            Builtin::AssertFail => {
                let condition = match arguments.first().map(|text| &text.kind) {
                    Some(ExprKind::Text(text)) => format!(" `{}`", String::from_utf8_lossy(text)),
                    _ => String::new(),
                };
                return self.violation(format!("the assertion{condition} fails"));
            }
            Builtin::Abort => return self.violation("the program aborts"),
            Builtin::Exit => return self.evaluate_all(arguments).and_then(|()| reach(Op::Exit)),
            Builtin::Malloc | Builtin::Calloc => {
                let size = arguments.iter().try_fold(1u64, |size, factor| {
                    Flow::Ok(size.saturating_mul(self.number(factor)? as u64))
                })?;
                let block = self.allocate(size, builtin == Builtin::Calloc)?;
                return self.deliver(Datum::known(Value::Pointer(block)), Scalar::Pointer);
            }
            Builtin::Free => self.free(argument(0)?)?,
            Builtin::Memset | Builtin::Memcpy => {
                let target =
                    self.fill(builtin == Builtin::Memcpy, argument(0)?, argument(1)?, argument(2)?)?;
                return self.deliver(Datum::known(Value::Pointer(target)), Scalar::Pointer);
            }
            Builtin::Printf(format) => return self.printf(argument(format)?, &arguments[format + 1..]),
            Builtin::Puts => {
                self.string(argument(0)?, usize::MAX)?;
                return self.deliver(Datum::UNKNOWN, Scalar::INT);
            }
            Builtin::Input | Builtin::Random => {
                if arguments.len() == 1
                    && arguments[0].ty == Scalar::Pointer
                    && self.pointer_in(&arguments[0])? != Pointer::NULL
                {
                    return cut("a call that stores an input is not modelled");
                }
                self.evaluate_all(arguments)?;
                return self.deliver(Datum::UNKNOWN, Scalar::INT);
            }
            Builtin::Clock(position) => {
                let at = self.pointer_in(argument(position)?)?;
                for offset in [at.offset, at.offset.saturating_add(8)] {
                    self.write(Pointer { offset, ..at }, 8, Bytes { unknown: true, ..Bytes::default() })?;
                }
                0
            }
            Builtin::Nothing => self.evaluate_all(arguments).map(|()| 0)?,
        };
        self.deliver_number(number)
    }

    /// A slot for a new child of this thread.
    pub fn new_child(&mut self) -> Flow<Slot> {
        let (parent, number) = (self.pin(), self.local.children.trailing_ones());
        let slots = &mut self.world.slots;
        if slots.len() == MOST_THREADS && !slots.contains(&(parent, number)) {
            return cut(format!("more than {MOST_THREADS} threads are not modelled"));
        }
        self.local.children |= 1 << number;
        Ok(slots.insert_full((parent, number)).0 as Slot)
    }

    fn create(&mut self, handle: &Expr, start: &Expr, argument: &Expr, fate: Fate) -> Flow {
        let (handle, function, argument) =
            (self.pointer_in(handle)?, self.function_at(start)?, self.decided(argument)?);
        let started = &self.code.program[function];
        if started.body.is_none() {
            return cut(format!("`{}` has no body, and its effect is not modelled", started.name));
        }
        self.share(argument)?;
        let child = self.new_child()?;
        self.set_fate(child, fate);
        self.write(handle, 8, Bytes::known(u64::from(child) + 1))?;
        reach(Op::Create { child, function, argument })
    }

    fn thread_in(&mut self, handle: &Expr) -> Flow<Slot> {
        match self.number(handle)?.wrapping_sub(1) {
            slot if (0..self.world.slots.len() as i64).contains(&slot) => Ok(slot as Slot),
            _ => self.fail_unless_unknown("a join or a detach of something that is no thread"),
        }
    }

    fn fail_unless_unknown<T>(&self, what: &str) -> Flow<T> {
        if self.unknown {
            cut(format!("{what} depends on an uninitialised value"))
        } else {
            self.violation(what)
        }
    }

    fn evaluate_all(&mut self, arguments: &[Expr]) -> Flow {
        arguments.iter().try_for_each(|argument| self.datum(argument).map(drop))
    }

    fn number(&mut self, expr: &Expr) -> Flow<i64> {
        match self.decided(expr)? {
            Value::Int(number) => Ok(number),
            _ => Err(Trap::NotModelled.into()),
        }
    }

    fn pointer_in(&mut self, expr: &Expr) -> Flow<Pointer> {
        match self.decided(expr)? {
            Value::Pointer(pointer) => Ok(pointer),
            Value::Int(0) => Ok(Pointer::NULL),
            _ => Err(Trap::NotModelled.into()),
        }
    }

    /// The lock, condition or the like that an argument points to. Its first word holds its state.
    fn word_in(&mut self, expr: &Expr) -> Flow<Pointer> {
        let word = self.pointer_in(expr)?;
        self.share(Value::Pointer(word))?;
        self.check_access(word, 4)?;
        if word.offset % 4 == 0 { Ok(word) } else { cut("a misaligned access is not modelled") }
    }

    fn initial_word(&mut self, initial: Initial, arguments: &[Expr]) -> Flow<u32> {
        let argument = |position: usize| arguments.get(position).ok_or(Trap::NotModelled);
        Ok(match initial {
            Initial::Constant(word) => word,
            Initial::Argument(position) => self.number(argument(position)?)? as u32,
            Initial::MutexType => (self.number(argument(1)?)? as u32 & 1) << 8,
            Initial::MutexAttributes => match self.pointer_in(argument(1)?)? {
                Pointer::NULL => 0,
                attributes => ((self.read(attributes, 4)?.number as u32 & 3) % 3) << 8,
            },
        })
    }

    fn allocate(&mut self, size: u64, zeroed: bool) -> Flow<Pointer> {
        let thread = self.pin();
        loop {
            let object =
                self.world.objects.intern(Object::Heap { thread, number: self.local.allocations, zeroed });
            self.local.allocations += 1;
            // An earlier thread in this slot may have used the name.
            if *self.chunk(Cell::header(object)) == Chunk::FRESH {
                self.resize(object, Some(size))?;
                return Ok(Pointer { object, offset: 0 });
            }
        }
    }

    fn free(&mut self, block: &Expr) -> Flow<i64> {
        let block = self.pointer_in(block)?;
        if block == Pointer::NULL {
            return Ok(0);
        }
        if block.offset != 0 || !matches!(self.world.objects.get(block.object), Object::Heap { .. }) {
            return self.fail_unless_unknown("a `free` of what `malloc` did not give");
        }
        if self.size_of_object(block.object)?.is_none() {
            return self.violation("a block is freed twice");
        }
        self.track_end(block.object)?;
        self.resize(block.object, None).map(|()| 0)
    }

    /// `memcpy`, or else `memset`.
    fn fill(&mut self, copies: bool, target: &Expr, source: &Expr, size: &Expr) -> Flow<Pointer> {
        let (target, source, size) =
            (self.pointer_in(target)?, self.decided(source)?, self.number(size)? as u64);
        let moved = |at: Pointer, by: u64| Pointer { offset: at.offset.saturating_add_unsigned(by), ..at };
        // `memmove` goes backwards when the source lies just before the target.
        let backwards =
            matches!(source, Value::Pointer(from) if from.object == target.object && from < target);
        let mut done = 0;
        while done < size {
            if done % (1 << 16) == 0 {
                self.check_limits()?;
            }
            let start = |length: u64| if backwards { size - done - length } else { done };
            let (length, bytes) = match source {
                Value::Pointer(from) if copies => {
                    let byte = self.read(moved(from, start(1)), 1)?;
                    if byte.pointer != 0 && size - done >= 8 {
                        (8, self.read(moved(from, start(8)), 8)?)
                    } else {
                        (1, byte)
                    }
                }
                Value::Int(byte) if !copies => (1, Bytes::known(byte as u64)),
                _ => return Err(Trap::NotModelled.into()),
            };
            if !matches!(bytes.pointer, 0 | 8) {
                return cut("a copy of part of a pointer is not modelled");
            }
            self.write(moved(target, start(length)), length as usize, bytes)?;
            done += length;
        }
        Ok(target)
    }

    fn printf(&mut self, format: &Expr, arguments: &[Expr]) -> Flow {
        let (mut format, mut arguments) = (self.string(format, usize::MAX)?.into_iter(), arguments.iter());
        while format.any(|byte| byte == b'%') {
            let mut precision = None;
            for byte in format.by_ref() {
                match (byte, precision) {
                    (b'n' | b'$', _) => {
                        return cut(format!("`{}` in a format is not modelled", char::from(byte)));
                    }
                    (b'%' | b'm', _) => break,
                    (b'.', _) => precision = Some(0usize),
                    (b'0'..=b'9', Some(digits)) => {
                        precision = Some(digits.saturating_mul(10).saturating_add((byte - b'0').into()))
                    }
                    _ if !b"*diouxXeEfFgGaAcsp".contains(&byte) => {}
                    _ => {
                        let Some(argument) = arguments.next() else {
                            return self.violation("a format asks for more arguments than it is given");
                        };
                        match (byte, precision) {
                            (b'*', Some(_)) => precision = usize::try_from(self.number(argument)?).ok(),
                            (b's', _) => drop(self.string(argument, precision.unwrap_or(usize::MAX))?),
                            _ => drop(self.datum(argument)?),
                        }
                        if byte != b'*' {
                            break;
                        }
                    }
                }
            }
        }
        self.evaluate_all(arguments.as_slice())?;
        self.deliver(Datum::UNKNOWN, Scalar::INT)
    }

    /// Reads up to the end of a string, and at most `most` bytes.
    fn string(&mut self, start: &Expr, most: usize) -> Flow<Vec<u8>> {
        let (mut at, mut text) = (self.pointer_in(start)?, Vec::new());
        while text.len() < most {
            let byte = self.read(at, 1)?;
            self.unknown |= byte.unknown;
            self.doubt_if_unknown();
            if byte.number == 0 {
                break;
            }
            text.push(byte.number as u8);
            at.offset += 1;
        }
        Ok(text)
    }
}
