//! Calls of library functions: those that only work on memory are run, and the others become the
//! thread's next operation.

use presv_ir::{Expr, ExprKind, Pointer, Scalar, Trap, Value};

use super::memory::{Cell, Chunk};
use super::objects::Object;
use super::run::{Flow, Run, cut, reach};
use super::storage::{Bytes, Datum};
use super::thread::{MOST_THREADS, Op, Slot, TeamSize};
use crate::code::{Builtin, LockMode};

impl Run<'_, '_> {
    pub fn builtin(&mut self, builtin: Builtin, arguments: &[Expr]) -> Flow {
        let argument = |position: usize| arguments.get(position).ok_or(Trap::NotModelled);
        let is_kept = self.code.line(self.pc).target().is_some();
        self.world.guessed |= matches!(builtin, Builtin::Clock(_))
            || (is_kept && matches!(builtin, Builtin::Printf(_) | Builtin::Puts | Builtin::Input));
        let number = match builtin {
            Builtin::Create { start } => {
                return self.create(argument(0)?, argument(start)?, argument(start + 1)?);
            }
            Builtin::Join { result_size } => {
                let child = self.number(argument(0)?)?.wrapping_sub(1);
                if !(0..self.world.slots.len() as i64).contains(&child) {
                    return self.fail_unless_unknown("a join of something that is no thread");
                }
                return reach(Op::Join {
                    child: child as Slot,
                    result: self.pointer_in(argument(1)?)?,
                    result_size,
                });
            }
            Builtin::ExitThread => {
                let result = self.datum(argument(0)?)?;
                return self.end_thread(result);
            }
            Builtin::CurrentThread => i64::from(self.pin()) + 1,
            Builtin::SameThread => (self.number(argument(0)?)? == self.number(argument(1)?)?).into(),
            Builtin::Once => {
                return reach(Op::Once {
                    control: self.word_in(argument(0)?)?,
                    function: self.function_at(argument(1)?)?,
                });
            }
            Builtin::Lock { mode, busy } => {
                return reach(Op::Lock { lock: self.word_in(argument(0)?)?, mode, results: (0, busy) });
            }
            Builtin::TestLock => {
                let lock = self.word_in(argument(0)?)?;
                let depth = self.local.held.iter().filter(|held| held.0 == lock).count() as i32;
                return reach(Op::Lock { lock, mode: LockMode::Exclusive, results: (depth + 1, Some(0)) });
            }
            Builtin::Unlock => return reach(Op::Unlock { lock: self.word_in(argument(0)?)? }),
            Builtin::InitMutex => {
                let attributes = self.pointer_in(argument(1)?)?;
                let kind = if attributes == Pointer::NULL { 0 } else { self.read(attributes, 4)?.number & 3 };
                self.initialise(argument(0)?, (kind % 3) << 8)?
            }
            Builtin::InitC11Mutex => {
                let recursive = self.number(argument(1)?)? & 1;
                self.initialise(argument(0)?, (recursive as u64) << 8)?
            }
            Builtin::InitConstant(word) => self.initialise(argument(0)?, word.into())?,
            Builtin::InitArgument(position) => {
                let word = self.number(argument(position)?)?;
                self.initialise(argument(0)?, word as u64)?
            }
            Builtin::Wait { timeout } => {
                return reach(Op::Wait {
                    condition: self.word_in(argument(0)?)?,
                    lock: self.word_in(argument(1)?)?,
                    timeout,
                });
            }
            Builtin::Signal | Builtin::Broadcast => {
                return reach(Op::Signal {
                    condition: self.word_in(argument(0)?)?,
                    all: builtin == Builtin::Broadcast,
                });
            }
            Builtin::BarrierWait => return reach(Op::Arrive { barrier: self.word_in(argument(0)?)? }),
            Builtin::SemaphoreWait { attempt } => {
                return reach(Op::Down { semaphore: self.word_in(argument(0)?)?, attempt });
            }
            Builtin::SemaphorePost => return reach(Op::Up { semaphore: self.word_in(argument(0)?)? }),
            Builtin::Rank => self.local.team().rank.into(),
            Builtin::TeamSize => self.local.team().size().into(),
            Builtin::NextTeamSize => self.next_team_size(true).into(),
            Builtin::SetTeamSize => {
                let threads = self.number(argument(0)?)?.clamp(1, u32::MAX.into()) as u32;
                self.local.team_size = TeamSize { threads, requested: true };
                0
            }
            Builtin::InParallel => (self.local.teams.iter().any(|team| team.size() > 1)).into(),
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
                self.string(argument(0)?)?;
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

    fn create(&mut self, handle: &Expr, start: &Expr, argument: &Expr) -> Flow {
        let (handle, function, argument) =
            (self.pointer_in(handle)?, self.function_at(start)?, self.decided(argument)?);
        let started = &self.code.program[function];
        if started.body.is_none() {
            return cut(format!("`{}` has no body, and its effect is not modelled", started.name));
        }
        self.share(argument)?;
        let child = self.new_child()?;
        self.write(handle, 8, Bytes::known(u64::from(child) + 1))?;
        reach(Op::Create { child, function, argument })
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

    fn initialise(&mut self, object: &Expr, word: u64) -> Flow<i64> {
        let at = self.pointer_in(object)?;
        self.write(at, 4, Bytes::known(word)).map(|()| 0)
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
        let format = self.string(format)?;
        let mut conversions = Vec::new();
        let mut inside = false;
        for byte in format {
            let ends = inside && b"diouxXeEfFgGaAcspn%".contains(&byte);
            conversions.extend(((ends && byte != b'%') || (inside && byte == b'*')).then_some(byte));
            inside = !ends && (inside || byte == b'%');
        }
        for (position, argument) in arguments.iter().enumerate() {
            match conversions.get(position) {
                Some(b'n') => return cut("`%n` is not modelled"),
                Some(b's') => drop(self.string(argument)?),
                _ => drop(self.datum(argument)?),
            }
        }
        self.deliver(Datum::UNKNOWN, Scalar::INT)
    }

    fn string(&mut self, start: &Expr) -> Flow<Vec<u8>> {
        let (mut at, mut text) = (self.pointer_in(start)?, Vec::new());
        loop {
            let byte = self.read(at, 1)?;
            self.unknown |= byte.unknown;
            self.doubt_if_unknown();
            if byte.number == 0 {
                return Ok(text);
            }
            text.push(byte.number as u8);
            at.offset += 1;
        }
    }
}
