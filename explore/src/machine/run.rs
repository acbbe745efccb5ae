//! One step of one thread: its operation, then its plain code up to the next one.

use presv_exec::{evaluate, size_of};
use presv_ir::{Callee, Expr, FunctionId, InstrKind, Pointer, Scalar, Span, Trap, Value, VarId};
use smallvec::SmallVec;

use super::access::{Access, FootprintId};
use super::memory::{Cell, Draft};
use super::objects::{DEEPEST_CALL, Object, Objects};
use super::storage::Datum;
use super::thread::{Frame, Local, Op, Slot, UNKNOWN};
use super::units::Tracker;
use super::{Fault, Limit, Restart, Stop, World};
use crate::code::{Code, Home, LineKind, Pc};

/// A thread pauses after this many jumps back, or 16 times as many when it is alone.
const JUMPS_IN_A_STEP: u64 = 1 << 11;

pub(super) struct Run<'a, 'p> {
    pub code: &'a Code<'p>,
    pub world: &'a mut World,
    pub slot: Slot,
    pub local: Local,
    pub draft: Draft,
    /// The line being run.
    pub pc: Pc,
    /// The source of the access being made.
    pub span: Span,
    /// Has the expression being evaluated read an unknown byte?
    pub unknown: bool,
    /// Is it inside an indivisible step?
    pub atomic: bool,
    /// Has such a step stored?
    pub stored: bool,
    pub trackers: Vec<Tracker>,
    /// The thread as it entered a loop whose iterations are being counted.
    pub counting: Option<Local>,
    /// Has it gone round a loop that is meant to run for ever?
    pub looped: bool,
    /// Would the step be the same in any slot, given the chunks in `draft`?
    pub repeatable: bool,
    jumps: u64,
}

/// Why a line does not simply lead to the next.
pub(super) enum Break {
    /// The thread has come to its next operation.
    At(Op),
    Trap(Trap),
    /// What is not modelled, as a sentence.
    Cut(String),
    Stop(Stop),
}

pub(super) type Flow<T = ()> = Result<T, Box<Break>>;

impl From<Trap> for Box<Break> {
    fn from(trap: Trap) -> Self {
        Box::new(Break::Trap(trap))
    }
}

impl From<Stop> for Box<Break> {
    fn from(stop: Stop) -> Self {
        Box::new(Break::Stop(stop))
    }
}

pub(super) fn reach<T>(op: Op) -> Flow<T> {
    Err(Box::new(Break::At(op)))
}

pub(super) fn cut<T>(why: impl Into<String>) -> Flow<T> {
    Err(Box::new(Break::Cut(why.into())))
}

pub(super) fn escape<T>(var: VarId) -> Flow<T> {
    Err(Stop::Restart(Restart::Escaped(var)).into())
}

impl<'a, 'p> Run<'a, 'p> {
    pub fn new(code: &'a Code<'p>, world: &'a mut World, slot: Slot, local: Local, memory: u32) -> Self {
        Run {
            pc: local.at,
            span: code.line(local.at).span,
            code,
            world,
            slot,
            local,
            draft: Draft::new(memory),
            unknown: false,
            atomic: false,
            stored: false,
            trackers: Vec::new(),
            counting: None,
            looped: false,
            repeatable: true,
            jumps: 0,
        }
    }

    /// Goes on from the outcome of the thread's operation, and leaves `local` at the next one. After
    /// a fault, `local` still has the accesses that led to it.
    pub fn finish(&mut self, mut flow: Flow) -> Result<(), Stop> {
        let end = loop {
            match flow.map_err(|end| *end) {
                Ok(()) => flow = self.line(),
                Err(Break::At(op)) => match self.accesses_of(op) {
                    Ok(sync) => break Ok((op, sync)),
                    Err(other) => flow = Err(other),
                },
                Err(Break::Trap(trap)) if self.unknown => flow = cut(format!("{trap} depends on the input")),
                Err(Break::Trap(Trap::NotModelled)) => flow = cut("this operation cannot be run"),
                Err(Break::Trap(trap)) => flow = self.violation(trap.to_string()),
                Err(Break::Cut(why)) => {
                    self.doubt(why);
                    break Ok((Op::Cut, FootprintId::EMPTY));
                }
                Err(Break::Stop(stop)) => break Err(stop),
            }
        };
        (self.local.op, self.local.sync) = *end.as_ref().unwrap_or(&(Op::Cut, FootprintId::EMPTY));
        self.local.at = self.pc;
        self.local.plain = self.world.footprints.intern(self.draft.open.iter().map(|open| open.access));
        self.wipe_dead_registers();
        end.map(drop)
    }

    pub fn violation<T>(&self, what: impl Into<String>) -> Flow<T> {
        if self.world.races_only {
            return cut(what);
        }
        Err(Stop::Fault(Box::new(Fault::Violation { thread: self.slot, at: self.pc, what: what.into() }))
            .into())
    }

    /// Notes why the search cannot end in `pass`.
    pub fn doubt(&mut self, why: impl Into<String>) {
        self.world.gap.get_or_insert_with(|| (self.code.line(self.pc).span, why.into()));
    }

    /// The thread's slot, which it can then no longer trade.
    pub fn pin(&mut self) -> Slot {
        self.repeatable &= self.local.pinned.replace(self.slot).is_some();
        self.slot
    }

    pub fn depth(&self) -> usize {
        self.local.frames.len() - 1
    }

    pub fn go_to(&mut self, pc: Pc) {
        let depth = self.depth();
        self.local.frames[depth].pc = pc;
    }

    pub fn line(&mut self) -> Flow {
        let Some(frame) = self.local.frames.last_mut() else { return cut("the thread has no code to run") };
        self.pc = frame.pc;
        frame.pc += 1;
        let line = self.code.line(self.pc);
        (self.span, self.unknown) = (line.span, false);
        match line.kind {
            LineKind::Instr(InstrKind::Assign { .. }) if self.skips_last_private() => Ok(()),
            LineKind::Instr(InstrKind::Assign { place, value }) => {
                let datum = self.datum(value)?;
                let at = self.locate(place)?;
                self.span = place.span;
                self.store(at, datum, value.ty)
            }
            LineKind::Instr(InstrKind::Call { callee, arguments, .. }) => self.call(callee, arguments),
            LineKind::Instr(InstrKind::Declare(var)) => self.declare(*var),
            LineKind::Instr(InstrKind::Retire(var)) => match self.code.homes[var.index()] {
                Home::Shared { .. } => self.variable_at(*var).and_then(|at| self.resize(at.object, None)),
                _ => self.declare(*var),
            },
            LineKind::Instr(InstrKind::Marker(marker)) => self.marker(*marker),
            LineKind::Instr(InstrKind::Unsupported(unsupported)) => {
                cut(format!("{} is not modelled", unsupported.what))
            }
            LineKind::Goto(next) => self.jump(next),
            LineKind::Branch { condition, then, otherwise } => {
                let holds = self.decided(condition)?.is_true();
                self.jump(if holds { then } else { otherwise })
            }
            LineKind::Return(value) => {
                let datum =
                    value.map(|value| Ok::<_, Box<Break>>((self.datum(value)?, value.ty))).transpose()?;
                self.leave_function(datum)
            }
            LineKind::Halt => cut("a function that should not return has returned"),
        }
    }

    /// The value of an expression that decides what happens next.
    pub fn decided(&mut self, expr: &Expr) -> Flow<Value> {
        self.unknown = false;
        let value = evaluate(expr, self)?;
        self.doubt_if_unknown();
        Ok(value)
    }

    pub fn doubt_if_unknown(&mut self) {
        if self.unknown {
            self.doubt("what happens here depends on the input, or on an uninitialised value");
        }
    }

    /// Stores the result of the call at `self.pc`, when it is kept.
    pub fn deliver(&mut self, datum: Datum, ty: Scalar) -> Flow {
        let LineKind::Instr(InstrKind::Call { result: Some(var), .. }) = self.code.line(self.pc).kind else {
            return Ok(());
        };
        let at = self.variable_at(*var)?;
        self.store_converted(at, datum, ty, *var)
    }

    pub fn deliver_number(&mut self, number: impl Into<i64>) -> Flow {
        self.deliver(Datum::known(Value::Int(number.into())), Scalar::LONG)
    }

    pub fn function_at(&mut self, pointer: &Expr) -> Flow<FunctionId> {
        match self.decided(pointer)? {
            Value::Pointer(Pointer { object, offset: 0 }) => match self.world.objects.get(object) {
                Object::Function(function) => Ok(*function),
                _ => Err(Trap::OutOfBounds.into()),
            },
            _ => Err(Trap::OutOfBounds.into()),
        }
    }

    /// Calls a function that has a body. Parameters without an argument stay unknown.
    pub fn enter(&mut self, function: FunctionId, arguments: &[(Datum, Scalar)]) -> Flow {
        let program = self.code.program;
        if program[function].body.is_none() {
            return cut(format!("`{}` has no body, and its effect is not modelled", program[function].name));
        }
        if self.local.frames.len() >= DEEPEST_CALL {
            return cut(format!("calls nest more than {DEEPEST_CALL} deep"));
        }
        push_frame(self.code, &mut self.local, function);
        self.create_variables(&self.code.routine(function).shared)?;
        self.bind(arguments)
    }

    pub fn bind(&mut self, arguments: &[(Datum, Scalar)]) -> Flow {
        let function = self.local.frames[self.depth()].function;
        let log = self.world.log.take();
        let bound = self.code.program[function].parameters.iter().zip(arguments).try_for_each(
            |(&var, &(datum, ty))| {
                let at = self.variable_at(var)?;
                self.store_converted(at, datum, ty, var)
            },
        );
        self.world.log = log;
        bound
    }

    /// Gives storage to those of the variables that have a fixed size and live in shared memory.
    pub fn create_variables(&mut self, variables: &[VarId]) -> Flow {
        let code = self.code;
        let fixed = |var: &&VarId| code.program[**var].ty.size(code.program).is_some();
        let shared = |var: &&VarId| matches!(code.homes[var.index()], Home::Shared { .. });
        variables.iter().filter(shared).filter(fixed).try_for_each(|&var| self.declare(var))
    }

    /// Ends the lifetime of the innermost frame's variables, and removes it.
    pub fn pop_frame(&mut self) -> Flow<Option<Frame>> {
        let Some(frame) = self.local.frames.last() else { return Ok(None) };
        let (function, own_levels, base) = (frame.function, frame.outer.len(), frame.base as usize);
        for &var in &self.code.routine(function).shared {
            if matches!(self.code.homes[var.index()], Home::Shared { level } if usize::from(level) >= own_levels)
            {
                let object = self.variable_at(var)?.object;
                self.resize(object, None)?;
            }
        }
        self.local.stack.truncate(base);
        self.local.tags.truncate(base);
        Ok(self.local.frames.pop())
    }

    /// Checks the deadline and the memory of a step that may be long.
    pub fn check_limits(&self) -> Flow {
        let tracked: usize = self.trackers.iter().map(Tracker::bytes).sum();
        let drafted = self.draft.open.len() * 160;
        self.world.within_limits(tracked + drafted).map_err(|limit: Limit| Stop::Limit(limit).into())
    }

    fn jump(&mut self, to: Pc) -> Flow {
        self.go_to(to);
        self.looped |= self.code.line(to).endless;
        if to <= self.pc { self.count_jump(to) } else { Ok(()) }
    }

    fn count_jump(&mut self, to: Pc) -> Flow {
        self.jumps += 1;
        self.world.jumps += 1;
        if !self.jumps.is_multiple_of(JUMPS_IN_A_STEP) {
            return Ok(());
        }
        self.check_limits()?;
        let copying_out = self.local.team().share.as_ref().is_some_and(|share| share.copying_out);
        let indivisible = self.atomic || copying_out || self.counting.is_some() || !self.trackers.is_empty();
        if indivisible || (self.local.alone && self.jumps < 16 * JUMPS_IN_A_STEP) {
            return Ok(());
        }
        self.pc = to;
        reach(Op::Pause)
    }

    fn call(&mut self, callee: &Callee, arguments: &'p [Expr]) -> Flow {
        let function = match callee {
            Callee::Function(function) => *function,
            Callee::Pointer(pointer) => self.function_at(pointer)?,
        };
        if let Some(builtin) = self.code.builtins[function.index()] {
            return self.builtin(builtin, &self.code.program[function].name, arguments);
        }
        let values = arguments.iter().map(|argument| Ok((self.datum(argument)?, argument.ty)));
        let values = values.collect::<Flow<SmallVec<[_; 4]>>>()?;
        self.enter(function, &values)?;
        self.count_jump(self.code.routine(function).lines.start)
    }

    fn leave_function(&mut self, result: Option<(Datum, Scalar)>) -> Flow {
        if self.depth() == 0 && self.slot == 0 {
            return reach(Op::Exit);
        }
        let (datum, ty) = result.unwrap_or((Datum::UNKNOWN, Scalar::INT));
        if self.depth() == 0 {
            return self.end_thread(datum);
        }
        let once = self.pop_frame()?.and_then(|frame| frame.once);
        self.pc = self.local.frames[self.depth()].call(self.code);
        if self.pc == self.local.frames[self.depth()].pc {
            return Ok(());
        }
        match once {
            Some(control) => reach(Op::OnceDone { control }),
            None => self.deliver(datum, ty),
        }
    }

    pub fn end_thread(&mut self, result: Datum) -> Flow {
        self.share(result.value)?;
        while self.pop_frame()?.is_some() {}
        // No thread can end with a value that is no pointer or integer, so this one stands for an unknown.
        reach(if self.slot == 0 {
            Op::Linger
        } else {
            Op::End(if result.unknown { Value::Float(0.0) } else { result.value })
        })
    }

    fn declare(&mut self, var: VarId) -> Flow {
        let object = self.variable_at(var)?.object;
        self.trackers.iter_mut().for_each(|tracker| tracker.forget(object));
        match self.code.homes[var.index()] {
            Home::Static => Ok(()),
            Home::Stack { .. } => {
                let depth = self.depth();
                wipe(self.code, &mut self.local, depth, var);
                Ok(())
            }
            Home::Shared { .. } => {
                let program = self.code.program;
                let Some(size) = size_of(program, &program[var].ty, self)? else {
                    return cut(format!("the size of `{}` is not known", program[var].name));
                };
                self.doubt_if_unknown();
                self.resize(object, Some(size))
            }
        }
    }

    fn wipe_dead_registers(&mut self) {
        for depth in 0..self.local.frames.len() {
            let Frame { function, pc, .. } = self.local.frames[depth];
            let routine = self.code.routine(function);
            let live = routine.lines.contains(&pc).then(|| &self.code.line(pc).live);
            for (position, &var) in routine.registers.iter().enumerate() {
                if matches!(self.local.op, Op::Exit | Op::Cut) || !live.is_some_and(|live| live[position]) {
                    wipe(self.code, &mut self.local, depth, var);
                }
            }
        }
    }

    /// The footprint of an operation that the thread has come to.
    fn accesses_of(&mut self, op: Op) -> Flow<FootprintId> {
        let mut ranges: SmallVec<[(Pointer, u64, bool); 2]> = SmallVec::new();
        match op {
            Op::Atomic => ranges.extend(self.atomic_ranges()?),
            Op::Wait { lock, .. } => ranges.push((lock, 4, true)),
            Op::Join { child, .. } => ranges.push((self.fate_of(child), 1, true)),
            _ => {}
        }
        let only_reads = matches!(op, Op::Asleep { timeout: None, .. } | Op::TakeTurn { .. });
        let at_turn = |word: Pointer| match op {
            Op::TakeTurn { .. } | Op::GiveTurn { .. } => Pointer { offset: word.offset + 4, ..word },
            _ => word,
        };
        ranges.extend(op.word().map(|word| (at_turn(word), 4, !only_reads)));
        Ok(self.world.footprint_of(ranges))
    }
}

impl World {
    /// The footprint of ranges, each with its size and whether it is written.
    pub(super) fn footprint_of(
        &mut self,
        ranges: impl IntoIterator<Item = (Pointer, u64, bool)>,
    ) -> FootprintId {
        let mut accesses = Vec::new();
        for (at, size, write) in
            ranges.into_iter().filter(|range| Objects::stack_variable(range.0.object).is_none())
        {
            accesses.extend(Access::of_range(at, size, write));
            if matches!(self.objects.get(at.object), Object::Local { .. } | Object::Heap { .. }) {
                accesses.push(Access::new(Cell::header(at.object), 1, false));
            }
        }
        self.footprints.intern(accesses)
    }
}

pub(super) fn push_frame(code: &Code, local: &mut Local, function: FunctionId) {
    let (routine, base) = (code.routine(function), local.stack.len());
    local.stack.resize(base + routine.frame_size as usize, 0);
    local.tags.resize(base + routine.frame_size as usize, UNKNOWN);
    local.frames.push(Frame {
        function,
        pc: routine.lines.start,
        base: base as u32,
        outer: SmallVec::new(),
        once: None,
    });
}

fn wipe(code: &Code, local: &mut Local, depth: usize, var: VarId) {
    if let Home::Stack { offset, size, .. } = code.homes[var.index()] {
        let start = (local.frames[depth].base + offset) as usize;
        local.stack[start..start + size as usize].fill(0);
        local.tags[start..start + size as usize].fill(UNKNOWN);
    }
}
