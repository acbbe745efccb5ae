//! One step of one thread: its operation, then its plain code up to the next one.

use presv_exec::{Datum, Memory, Site, Thread};
use presv_ir::{ExprKind, FunctionId, Pointer, Scalar, Span, Trap, VarId};
use smallvec::SmallVec;

use super::access::{Access, FootprintId};
use super::cell::Cell;
use super::memory::Draft;
use super::objects::Object;
use super::thread::{Local, Op, Slot};
use super::tracker::{Merger, Tracker};
use super::{Fault, Limit, Restart, Stop, World};
use crate::outline::{Builtin, Outline, Pc};

/// Past this many bytes, the interpreter's memory is rid of what earlier steps have left there.
const MOST_LEFT_OVER: usize = 32 << 20;
const NO_CODE: &str = "the thread has no code to run";

pub(super) struct Run<'a, 'p> {
    pub outline: &'a Outline<'p>,
    pub world: &'a mut World,
    pub slot: Slot,
    pub local: Local,
    /// Shared memory, and the thread's own locals.
    pub draft: Draft,
    pub stack: Draft,
    /// The line being run, and the part of it that makes an access.
    pub pc: Pc,
    pub site: Option<Site>,
    /// Has that line used a tainted value?
    pub unknown: bool,
    /// Where it has stored last.
    pub written: Option<Pointer>,
    /// The depth of the frame that it may make.
    pub next_depth: u16,
    /// The call that it has left to this crate.
    pub waiting: Option<Waiting>,
    /// Why the interpreter was interrupted.
    pub interruption: Option<Box<Break>>,
    /// Is it inside an indivisible step?
    pub atomic: bool,
    /// Has such a step stored?
    pub stored: bool,
    pub trackers: Vec<Tracker<'p>>,
    /// While it runs a loop that only merges results.
    pub merger: Option<Merger>,
    /// The thread as it entered a loop whose iterations are being counted.
    pub counting: Option<Local>,
    /// Has it gone round a loop that is meant to run for ever?
    pub looped: bool,
    /// Would the step be the same in any slot, given the chunks in `draft`?
    pub repeatable: bool,
    pub jumps: u64,
}

/// A call that the interpreter has come to, with the values of its arguments.
pub(super) struct Waiting {
    pub builtin: Builtin,
    pub function: FunctionId,
    pub arguments: SmallVec<[Datum; 4]>,
}

/// Why a line does not simply lead to the next.
pub(super) enum Break {
    /// The thread has come to its next operation.
    At(Op),
    Interpreter(presv_exec::Stop),
    /// What is not modelled, as a sentence.
    Cut(String),
    Stop(Stop),
}

pub(super) type Flow<T = ()> = Result<T, Box<Break>>;

impl From<Trap> for Box<Break> {
    fn from(trap: Trap) -> Self {
        Box::new(Break::Interpreter(trap.into()))
    }
}

impl From<presv_exec::Stop> for Box<Break> {
    fn from(stop: presv_exec::Stop) -> Self {
        Box::new(Break::Interpreter(stop))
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
    pub fn new(
        outline: &'a Outline<'p>,
        world: &'a mut World,
        slot: Slot,
        local: Local,
        memory: u32,
    ) -> Self {
        if world.memory.bytes() > MOST_LEFT_OVER + world.statics.blank.bytes() {
            world.memory = world.statics.blank.clone();
        }
        Run {
            pc: local.at,
            draft: Draft::new(memory),
            stack: Draft::new(local.stack),
            outline,
            world,
            slot,
            local,
            site: None,
            unknown: false,
            written: None,
            next_depth: 0,
            waiting: None,
            interruption: None,
            atomic: false,
            stored: false,
            trackers: Vec::new(),
            merger: None,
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
                Err(Break::At(op)) => {
                    match self.accesses_of(op).and_then(|sync| self.check_escapes().map(|()| sync)) {
                        Ok(sync) => break Ok((op, sync)),
                        Err(other) => flow = Err(other),
                    }
                }
                Err(Break::Interpreter(stop)) => flow = self.judge(stop),
                Err(Break::Cut(why)) => {
                    self.doubt(why);
                    match self.check_escapes() {
                        Ok(()) => break Ok((Op::Cut, FootprintId::EMPTY)),
                        escaped => flow = escaped,
                    }
                }
                Err(Break::Stop(stop)) => break Err(stop),
            }
        };
        (self.local.op, self.local.sync) = *end.as_ref().unwrap_or(&(Op::Cut, FootprintId::EMPTY));
        self.local.at = self.pc;
        self.local.plain = self.world.footprints.intern(self.draft.open.iter().map(|open| open.access));
        self.draft.take_back(&mut self.world.memory);
        self.store_stack();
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
        self.world.gap.get_or_insert_with(|| (self.outline.line(self.pc).span, why.into()));
    }

    /// The thread's slot, which it can then no longer trade.
    pub fn pin(&mut self) -> Slot {
        self.repeatable &= self.local.pinned.replace(self.slot).is_some();
        self.slot
    }

    pub fn doubt_the_input(&mut self) {
        self.unknown = true;
        self.doubt("what happens here depends on the input, or on an uninitialised value");
    }

    /// The source of the access being made. The library's go by the last pointer that it is given.
    pub fn span(&self) -> Span {
        let line = self.outline.line(self.pc);
        let mut span = self.site.map_or(line.span, |site| self.outline.code.span(site));
        if span == line.span && line.callee().is_some_and(|id| self.outline.builtins[id.index()].is_some()) {
            line.for_each_expr(&mut |expr| {
                if let (ExprKind::Load(place), Scalar::Pointer) = (&expr.kind, expr.ty) {
                    span = place.span;
                }
            });
        }
        span
    }

    pub fn depth(&self) -> usize {
        self.local.thread.as_ref().map_or(0, |thread| thread.callers().len())
    }

    pub fn next_line(&self) -> Flow<Pc> {
        self.next_site().map(|site| self.outline.line_of(site))
    }

    pub fn next_site(&self) -> Flow<Site> {
        self.local.thread.as_ref().map_or_else(|| cut(NO_CODE), |thread| Ok(thread.site()))
    }

    pub fn go_to(&mut self, pc: Pc) {
        let (code, line) = (&self.outline.code, self.outline.line(pc));
        self.local.thread.iter_mut().for_each(|thread| thread.jump(code, line.block, line.index));
    }

    /// Does work on the interpreter's memory, with this as the host.
    pub fn with_memory<T>(&mut self, work: impl FnOnce(&mut Memory, &mut Self) -> Flow<T>) -> Flow<T> {
        let mut memory = std::mem::take(&mut self.world.memory);
        let result = work(&mut memory, self);
        self.world.memory = memory;
        result
    }

    /// Likewise, on the thread too.
    pub fn with_thread<T>(
        &mut self,
        work: impl FnOnce(&mut Thread, &mut Memory, &mut Self) -> Flow<T>,
    ) -> Flow<T> {
        let Some(mut thread) = self.local.thread.take() else { return cut(NO_CODE) };
        let result = self.with_memory(|memory, run| work(&mut thread, memory, run));
        self.local.thread = Some(thread);
        result
    }

    /// Checks the deadline and the memory of a step that may be long.
    pub fn check_limits(&self) -> Flow {
        let tracked: usize = self.trackers.iter().map(Tracker::bytes).sum();
        let drafted = self.draft.open.len() * 160 + self.world.memory.bytes();
        self.world.within_limits(tracked + drafted).map_err(|limit: Limit| Stop::Limit(limit).into())
    }

    /// What it means that the interpreter has stopped.
    fn judge(&mut self, stop: presv_exec::Stop) -> Flow {
        match (self.interruption.take(), stop) {
            (Some(cause), _) => Err(cause),
            (_, presv_exec::Stop::OutOfMemory) => Err(Stop::Limit(Limit::Memory).into()),
            _ if self.unknown => cut(format!("{stop} depends on the input")),
            _ if stop.is_undefined() => self.violation(stop.to_string()),
            _ => cut("this operation cannot be run"),
        }
    }

    fn wipe_dead_registers(&mut self) {
        let (outline, goes_on) = (self.outline, !matches!(self.local.op, Op::Exit | Op::Cut));
        if let Some(thread) = &mut self.local.thread {
            thread.retain(&outline.code, |next, var| goes_on && outline.is_live(outline.line_at(next), var));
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
            ranges.into_iter().filter(|range| self.objects.stack_variable(range.0.object).is_none())
        {
            accesses.extend(Access::of_range(at, size, write));
            if matches!(self.objects.get(at.object), Object::Local { .. } | Object::Heap { .. }) {
                accesses.push(Access::new(Cell::header(at.object), 1, false));
            }
        }
        self.footprints.intern(accesses)
    }
}
