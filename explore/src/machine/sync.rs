//! What each operation does to its own thread and to memory.

use presv_exec::Datum;
use presv_ir::{Expr, ExprKind, InstrKind, Marker, Place, Pointer, Scalar, Value, ops};

use super::Choice;
use super::cell::Cell;
use super::lifecycle::{DESTROYED, Fate, STATE};
use super::run::{Flow, Run, cut, reach};
use super::thread::Op;
use crate::outline::{Builtin, LineKind, LockMode};

const EPERM: i32 = 1;
const EDEADLK: i32 = 35;
const BARRIER_SERIAL_THREAD: i32 = -1;
const TAKEN: u32 = 1;
const ONE_READER: u32 = 1 << 16;
pub(super) const ONCE_RUNNING: u32 = 1;
const ONCE_DONE: u32 = 2;

/// What an operation needs to know of the other threads, or of the scheduler's choice.
#[derive(Clone, Copy, Debug)]
pub(super) struct Given {
    /// For a wait or a compare-and-exchange: it ends without cause. For a barrier: this is the last thread. For a join: no other is left.
    pub flag: bool,
    /// For a join: the child's result.
    pub result: Option<Value>,
    pub choice: Choice,
}

/// Can a lock with this word be taken by a thread that does not hold it?
pub(super) fn is_free(word: u32, mode: LockMode) -> bool {
    word & TAKEN == 0 && (mode == LockMode::Read || word < ONE_READER)
}

/// Does a second attempt by the lock's holder return?
pub(super) fn answers_holder(word: u32) -> bool {
    word & (Builtin::RECURSIVE | Builtin::CHECKED) != 0
}

impl<'p> Run<'_, 'p> {
    /// Performs the thread's operation, which must be enabled.
    pub fn perform(&mut self, given: Given) -> Flow {
        self.log_line();
        let op = self.local.op;
        match op {
            Op::Start => self.start(),
            Op::Pause | Op::TakeTurn { .. } => Ok(()),
            Op::Atomic => self.atomic_step(given.flag),
            Op::Lock { lock, mode, results } => self.lock(lock, mode, results),
            Op::Unlock { lock } => match self.unlock(lock) {
                true => self.deliver_number(0),
                false if answers_holder(self.word(lock)) && self.outline.line(self.pc).target().is_some() => {
                    self.deliver_number(EPERM)
                }
                false => self.violation("a lock is released by a thread that does not hold it"),
            },
            Op::Wait { condition, lock, timeout } => {
                if !self.unlock(lock) {
                    return self.violation("a thread waits on a condition without holding the mutex");
                }
                if self.local.holds(lock).is_some() {
                    return cut("a wait with a recursive mutex that is held twice is not modelled");
                }
                reach(if given.flag {
                    relock(lock, 0)
                } else {
                    Op::Asleep { on: condition, lock: Some(lock), timeout }
                })
            }
            Op::Asleep { lock: Some(lock), timeout: Some(result), .. } => reach(relock(lock, result)),
            Op::Arrive { barrier } if self.word(barrier) == 0 => {
                self.violation("a barrier for no threads is used")
            }
            Op::Arrive { .. } if given.flag => self.deliver_number(BARRIER_SERIAL_THREAD),
            Op::Arrive { barrier } => reach(Op::Asleep { on: barrier, lock: None, timeout: None }),
            Op::Released | Op::Signal { .. } => self.deliver_number(0),
            Op::Down { semaphore, .. } => {
                let count = self.word(semaphore);
                self.set_word(semaphore, count.saturating_sub(1));
                self.deliver_number(if count == 0 { -1 } else { 0 })
            }
            Op::Up { semaphore } => {
                let count = self.word(semaphore);
                self.set_word(semaphore, STATE.min(count + 1));
                self.deliver_number(0)
            }
            Op::Once { control, .. } if self.word(control) == ONCE_DONE => self.deliver_number(0),
            Op::Once { control, function } => {
                self.set_word(control, ONCE_RUNNING);
                self.go_to(self.pc);
                self.interrupt(function, Some(control))
            }
            Op::OnceDone { control } => {
                self.set_word(control, ONCE_DONE);
                self.deliver_number(0)
            }
            Op::Create { .. } => {
                self.local.alone = false;
                self.deliver_number(0)
            }
            Op::Join { child, result, result_size } => {
                let Some(value) = given.result else {
                    return self.violation("a join of a thread that has been joined already");
                };
                self.set_fate(child, Fate::Joined);
                self.forget_children(1 << child, given.flag);
                if result != Pointer::NULL {
                    let ty = if result_size == 8 { Scalar::Pointer } else { Scalar::INT };
                    let datum = match value {
                        Value::Float(_) => Datum::outside(Value::zero(ty)),
                        _ => Datum::clean(ops::cast(value, Scalar::LONG, ty)?),
                    };
                    self.write(result, ty, datum)?;
                    self.log_cell(result, ty);
                }
                self.deliver_number(0)
            }
            Op::End(result) => reach(Op::Finished(result)),
            Op::Linger => reach(Op::Exit),
            Op::Fork { .. }
            | Op::Gather
            | Op::ReachBarrier
            | Op::PassBarrier
            | Op::Claim { .. }
            | Op::GiveTurn { .. } => self.perform_for_team(given),
            Op::Asleep { .. } | Op::Finished(_) | Op::Exit | Op::Cut => {
                cut("a thread that cannot move was run")
            }
        }
    }

    /// The storage that the indivisible step at this line may read or write.
    pub fn atomic_ranges(&mut self) -> Flow<Vec<(Pointer, u64, bool)>> {
        let mut places: Vec<(&Place, Scalar, bool)> = Vec::new();
        let (mut pending, mut seen) = (vec![self.pc + 1], Vec::new());
        let inside = self.outline.line(self.pc).inside;
        while let Some(pc) = pending.pop() {
            let line = self.outline.line(pc);
            if seen.contains(&pc) || line.marker().is_some_and(|marker| marker.construct() == inside) {
                continue;
            }
            seen.push(pc);
            pending.extend(self.outline.successors(pc));
            match line.kind {
                LineKind::Instr(InstrKind::Assign { place, value }) => {
                    places.push((place, value.ty, true));
                    outermost_loads(value, &mut places);
                }
                LineKind::Branch { condition, .. } => outermost_loads(condition, &mut places),
                _ => {}
            }
        }
        let mut ranges = Vec::new();
        for (place, ty, write) in places {
            if let Some(at) = self.locate(place)?.filter(|&at| self.share(Value::Pointer(at)).is_ok()) {
                self.check_access(at, ty.size())?;
                ranges.push((at, ty.size(), write));
            }
        }
        Ok(ranges)
    }

    /// The state of a lock or the like, without the bits that tell whether it is set up.
    pub fn word(&mut self, at: Pointer) -> u32 {
        let (cell, first) = Cell::holding(at);
        self.chunk(cell).number(first, 4) as u32 & STATE
    }

    pub fn set_word(&mut self, at: Pointer, word: u32) {
        let (cell, first) = Cell::holding(at);
        let chunk = self.chunk(cell);
        chunk.set_number(first, 4, (chunk.number(first, 4) as u32 & !STATE | word & STATE).into());
    }

    pub fn destroy(&mut self, at: Pointer, is_lock: bool) -> Flow {
        if is_lock && !is_free(self.word(at), LockMode::Exclusive) {
            return self.violation("a lock is destroyed while it is held");
        }
        self.write_word(at, DESTROYED)
    }

    /// Frees the slots of threads that have been joined, for this thread's next children.
    pub fn forget_children(&mut self, joined: u64, alone: bool) {
        for slot in super::thread::slots_in(joined) {
            let (parent, number) = self.world.slots[usize::from(slot)];
            if self.local.pinned == Some(parent) && slot != 0 {
                self.local.children &= !(1 << number);
            }
        }
        self.local.alone = alone;
    }

    /// With `fails`, it is a compare-and-exchange that finds a difference where there is none.
    fn atomic_step(&mut self, fails: bool) -> Flow {
        let last = self.outline.line(self.pc).inside.map(Marker::Leave);
        self.atomic = true;
        while self.outline.line(self.pc).marker() != last {
            let next = self.outline.line(self.next_line()?);
            if next.is_call() {
                return cut("a call inside an atomic step is not modelled");
            }
            if let (LineKind::Branch { condition, .. }, true) = (next.kind, fails) {
                let Some(equal) = condition.as_var() else {
                    return cut("this compare-and-exchange is not modelled");
                };
                self.assign(equal, Datum::clean(Value::Int(0)))?;
            }
            self.line()?;
        }
        self.atomic = false;
        Ok(())
    }

    fn lock(&mut self, lock: Pointer, mode: LockMode, (taken, busy): (i32, Option<i32>)) -> Flow {
        self.check_not_destroyed(lock)?;
        let word = self.word(lock);
        let again = self.local.holds(lock) == Some(LockMode::Exclusive) && word & Builtin::RECURSIVE != 0;
        if !again && !is_free(word, mode) {
            return self.deliver_number(busy.unwrap_or(EDEADLK));
        }
        self.set_word(
            lock,
            if mode == LockMode::Read { word.wrapping_add(ONE_READER) } else { word | TAKEN },
        );
        let position = self.local.held.partition_point(|held| held.0 < lock);
        self.local.held.insert(position, (lock, mode));
        self.deliver_number(taken)
    }

    /// Releases a lock, if the thread holds it.
    fn unlock(&mut self, lock: Pointer) -> bool {
        let Some(position) = self.local.held.iter().position(|held| held.0 == lock) else { return false };
        let word = self.word(lock);
        match self.local.held.remove(position).1 {
            LockMode::Read => self.set_word(lock, word.wrapping_sub(ONE_READER)),
            LockMode::Exclusive if self.local.holds(lock).is_none() => self.set_word(lock, word & !TAKEN),
            LockMode::Exclusive => {}
        }
        true
    }
}

/// The end of a wait on a condition.
pub(super) fn relock(lock: Pointer, result: i32) -> Op {
    Op::Lock { lock, mode: LockMode::Exclusive, results: (result, None) }
}

/// The places that an expression loads, less those that only serve to find another.
fn outermost_loads<'p>(expr: &'p Expr, places: &mut Vec<(&'p Place, Scalar, bool)>) {
    match &expr.kind {
        ExprKind::Load(place) => places.push((place, expr.ty, false)),
        _ => expr.for_each_operand(&mut |operand| outermost_loads(operand, places)),
    }
}
