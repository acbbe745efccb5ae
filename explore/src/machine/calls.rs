//! Calls that bear on other threads or on the outside. Most become the thread's next operation.

use presv_exec::Datum;
use presv_ir::{FunctionId, InstrKind, Pointer, Scalar, Trap, Value, ops};

use super::lifecycle::Fate;
use super::run::{Flow, Run, Waiting, cut, reach};
use super::thread::{MOST_THREADS, Op, Slot};
use crate::outline::{Builtin, Initial, LineKind, LockMode};

impl Run<'_, '_> {
    pub fn builtin(&mut self, call: &Waiting) -> Flow {
        let (builtin, name, arguments) =
            (call.builtin, &self.outline.program[call.function].name, &call.arguments[..]);
        let argument = |position: usize| arguments.get(position).copied().ok_or(Trap::NotModelled);
        let object = |run: &mut Self, position| {
            let word = run.word_in(argument(position)?)?;
            run.check_set_up(word, Builtin::accepts_zeros(name)).map(|()| word)
        };
        let is_kept = self.outline.line(self.pc).target().is_some();
        self.world.guessed |= matches!(builtin, Builtin::Clock(_)) || (is_kept && builtin == Builtin::Input);
        let number = match builtin {
            Builtin::Create { start } => {
                let attributes = if start == 2 { self.pointer_in(argument(1)?)? } else { Pointer::NULL };
                let detached = attributes != Pointer::NULL && self.read_word(attributes)? == 1;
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
                let result = argument(0)?;
                return self.end_thread((!result.is_tainted()).then_some(result.value));
            }
            Builtin::CurrentThread => i64::from(self.pin()) + 1,
            Builtin::SameThread => (self.number(argument(0)?)? == self.number(argument(1)?)?).into(),
            Builtin::Once => {
                return reach(Op::Once {
                    control: object(self, 0)?,
                    function: self.function_in(argument(1)?)?,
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
                self.write_word(at, word).map(|()| 0)?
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
                let text =
                    self.pointer_in(argument(0)?).ok().and_then(|at| self.outline.code.text(at.object));
                let condition =
                    text.map(|text| format!(" `{}`", String::from_utf8_lossy(text))).unwrap_or_default();
                return self.violation(format!("the assertion{condition} fails"));
            }
            Builtin::Abort => return self.violation("the program aborts"),
            Builtin::Exit => return reach(Op::Exit),
            Builtin::Input | Builtin::Random => {
                if matches!(arguments, [only] if matches!(only.value, Value::Pointer(_)))
                    && self.pointer_in(argument(0)?)? != Pointer::NULL
                {
                    return cut("a call that stores an input is not modelled");
                }
                return self.deliver(Datum::outside(Value::Int(0)));
            }
            Builtin::Clock(position) => {
                let at = self.pointer_in(argument(position)?)?;
                for offset in [at.offset, at.offset.saturating_add(8)] {
                    self.write(Pointer { offset, ..at }, Scalar::LONG, Datum::outside(Value::Int(0)))?;
                }
                0
            }
            Builtin::Nothing => 0,
            Builtin::Computes | Builtin::Allocates | Builtin::Prints => {
                return self.unmodelled(call.function);
            }
        };
        self.deliver_number(number)
    }

    pub fn deliver_number(&mut self, number: impl Into<i64>) -> Flow {
        self.deliver(Datum::clean(Value::Int(number.into())))
    }

    pub fn function_at(&self, pointer: Value) -> Flow<FunctionId> {
        let function =
            if let Value::Pointer(at) = pointer { self.outline.code.function_at(at) } else { None };
        Ok(function.ok_or(Trap::OutOfBounds)?)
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

    fn create(&mut self, handle: Datum, start: Datum, argument: Datum, fate: Fate) -> Flow {
        let (handle, function, argument) =
            (self.pointer_in(handle)?, self.function_in(start)?, self.value_of(argument));
        self.require_body(function)?;
        self.share(argument)?;
        let child = self.new_child()?;
        self.set_fate(child, fate);
        self.write(handle, Scalar::LONG, Datum::clean(Value::Int(i64::from(child) + 1)))?;
        reach(Op::Create { child, function, argument })
    }

    fn thread_in(&mut self, handle: Datum) -> Flow<Slot> {
        match self.number(handle)?.wrapping_sub(1) {
            slot if (0..self.world.slots.len() as i64).contains(&slot) => Ok(slot as Slot),
            _ => self.fail_unless_unknown("a join or a detach of something that is no thread"),
        }
    }

    pub fn fail_unless_unknown<T>(&self, what: &str) -> Flow<T> {
        if self.unknown {
            cut(format!("{what} depends on an uninitialised value"))
        } else {
            self.violation(what)
        }
    }

    /// Stores the result of the call at `self.pc`, when it is kept.
    fn deliver(&mut self, number: Datum) -> Flow {
        let LineKind::Instr(&InstrKind::Call { result: Some(var), .. }) = self.outline.line(self.pc).kind
        else {
            return Ok(());
        };
        let ty = self.outline.program[var].ty.scalar().ok_or(Trap::NotModelled)?;
        self.assign(var, Datum { value: ops::cast(number.value, Scalar::LONG, ty)?, ..number })?;
        self.log_variable(var);
        Ok(())
    }

    /// The value of an argument that decides what happens next.
    fn value_of(&mut self, argument: Datum) -> Value {
        if argument.is_tainted() {
            self.doubt_the_input();
        }
        argument.value
    }

    fn function_in(&mut self, argument: Datum) -> Flow<FunctionId> {
        let pointer = self.value_of(argument);
        self.function_at(pointer)
    }

    fn number(&mut self, argument: Datum) -> Flow<i64> {
        match self.value_of(argument) {
            Value::Int(number) => Ok(number),
            _ => Err(Trap::NotModelled.into()),
        }
    }

    fn pointer_in(&mut self, argument: Datum) -> Flow<Pointer> {
        match self.value_of(argument) {
            Value::Pointer(pointer) => Ok(pointer),
            Value::Int(0) => Ok(Pointer::NULL),
            _ => Err(Trap::NotModelled.into()),
        }
    }

    /// The lock, condition or the like that an argument points to. Its first word holds its state.
    fn word_in(&mut self, argument: Datum) -> Flow<Pointer> {
        let word = self.pointer_in(argument)?;
        self.share(Value::Pointer(word))?;
        self.check_access(word, 4)?;
        if word.offset % 4 == 0 { Ok(word) } else { cut("a misaligned access is not modelled") }
    }

    fn initial_word(&mut self, initial: Initial, arguments: &[Datum]) -> Flow<u32> {
        let argument = |position: usize| arguments.get(position).copied().ok_or(Trap::NotModelled);
        Ok(match initial {
            Initial::Constant(word) => word,
            Initial::Argument(position) => self.number(argument(position)?)? as u32,
            Initial::MutexType => (self.number(argument(1)?)? as u32 & 1) << 8,
            Initial::MutexAttributes => match self.pointer_in(argument(1)?)? {
                Pointer::NULL => 0,
                attributes => ((self.read_word(attributes)? & 3) % 3) << 8,
            },
        })
    }
}
