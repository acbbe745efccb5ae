//! Runs on past signed overflow, to see whether the value that overflowed is ever used.
//!
//! Such a value is held wrapped, with its exact value kept aside. `+`, `-` and `*` work on the exact
//! value, and a result that fits is ordinary again. Copies, arguments and results carry it along.
//! Any other use stops the run with [`Trap::Overflow`]. It may miss a use, and never reports one
//! that did not happen.

use presv_ir::{BinaryOp, Pointer, Scalar, Trap, UnaryOp, Value, ops};
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::code::{CallSite, Home, Op, Register, Routine};
use super::execute::{ONE_OPERATION, execute};
use super::memory::moved;
use super::operands::{decode, exactly, from_register, is_of, to_register};
use super::{Code, Host, Limits, Memory, Progress, Site, Stop, Thread};

/// The fuel for one operation while something is held.
const PRICE: u64 = 8;
const MOST_CELLS: usize = 1 << 16;

/// The values of a run that have overflowed and are still held somewhere.
#[derive(Debug, Default)]
pub struct Excess {
    wraps: bool,
    /// Where the value arose whose use stopped the run.
    pub culprit: Option<Site>,
    /// By the depth of the frame.
    registers: FxHashMap<(usize, Register), Exact>,
    cells: FxHashMap<Pointer, Exact>,
}

#[derive(Clone, Copy, Debug)]
struct Exact {
    value: i128,
    ty: Scalar,
    site: Site,
}

impl Excess {
    /// If it `wraps`, it keeps none, and a shift or conversion out of range does what x86-64 does.
    pub fn wrapping(wraps: bool) -> Excess {
        Excess { wraps, ..Excess::default() }
    }

    /// Can a run go on after this trap?
    pub fn passes(&self, trap: Trap) -> bool {
        trap == Trap::Overflow || (self.wraps && matches!(trap, Trap::Shift | Trap::Conversion))
    }

    /// The cells that hold such a value, each with the place where it arose, in order.
    pub fn cells(&self, memory: &Memory) -> Vec<(Pointer, Site)> {
        let held = self.cells.keys().filter_map(|&at| Some((at, self.in_cell(at, memory)?.site)));
        let mut held: Vec<_> = held.collect();
        held.sort_unstable();
        held
    }

    /// A cell may have been changed by other means than a store.
    fn in_cell(&self, at: Pointer, memory: &Memory) -> Option<Exact> {
        let is_current =
            |exact: &Exact| memory.peek(at, exact.ty) == Some(Value::wrapped(exact.value, exact.ty));
        self.cells.get(&at).copied().filter(is_current)
    }

    fn hold(&mut self, register: (usize, Register), exact: Option<Exact>) {
        match exact {
            Some(exact) => self.registers.insert(register, exact),
            None => self.registers.remove(&register),
        };
    }

    fn store(&mut self, at: Pointer, exact: Option<Exact>) -> Result<(), Stop> {
        match exact {
            Some(exact) => self.cells.insert(at, exact),
            None => self.cells.remove(&at),
        };
        if self.cells.len() > MOST_CELLS { Err(Stop::OutOfMemory) } else { Ok(()) }
    }

    /// Lets a value pass as a `ty`. Any other type than its own is a conversion, and `None` any other use.
    fn pass(&mut self, exact: Option<Exact>, ty: Option<Scalar>) -> Result<Option<Exact>, Trap> {
        match exact {
            Some(exact) if Some(exact.ty) != ty => {
                self.culprit = Some(exact.site);
                Err(Trap::Overflow)
            }
            _ => Ok(exact),
        }
    }

    fn read(&mut self, register: (usize, Register), ty: Option<Scalar>) -> Result<Option<Exact>, Trap> {
        self.pass(self.registers.get(&register).copied(), ty)
    }
}

impl Thread {
    /// Goes on with a run that [`Thread::run`] ended with a `trap` that the excess [passes](Excess::passes).
    pub fn run_past_overflow<H: Host>(
        &mut self,
        code: &Code,
        memory: &mut Memory,
        host: &mut H,
        limits: &mut Limits,
        excess: &mut Excess,
        trap: Trap,
    ) -> Result<Option<Value>, Stop> {
        let mut trapped = Some(trap);
        loop {
            let op = code.routine(self.top.function).ops[self.top.at as usize];
            limits.fuel = limits.fuel.checked_sub(PRICE).ok_or(Stop::OutOfFuel)?;
            match (op, trapped.take()) {
                _ if self.compute(op, excess)? || (excess.wraps && self.imitate(op)?) => {}
                // The parts of a reduction may be combined in any order.
                (Op::Marker(_, true), _) => return Err(Trap::NotModelled.into()),
                (_, Some(trap)) => return Err(trap.into()),
                _ => match self.carry(op, code, memory, host, limits, excess)? {
                    Progress::Ran => {}
                    Progress::Blocked => return Err(Stop::Interrupted),
                    Progress::Returned(result) => return Ok(result),
                },
            }
            if excess.registers.is_empty() && excess.cells.is_empty() {
                match self.run(code, memory, host, limits) {
                    Err(Stop::Trap(trap)) if excess.passes(trap) => trapped = Some(trap),
                    ending => return ending,
                }
            }
        }
    }

    /// Does a signed `+`, `-` or `*` exactly, or tells that `op` is none.
    fn compute(&mut self, op: Op, excess: &mut Excess) -> Result<bool, Stop> {
        use BinaryOp::{Add, Mul, Sub};
        let (op, ty, result, operands) = match op {
            Op::AddInt(result, a, b) => (Add, Scalar::INT, result, [Some(a), Some(b)]),
            Op::SubInt(result, a, b) => (Sub, Scalar::INT, result, [Some(a), Some(b)]),
            Op::MulInt(result, a, b) => (Mul, Scalar::INT, result, [Some(a), Some(b)]),
            Op::Binary(op @ (Add | Sub | Mul), ty, result, a, b) if ty.is_signed() => {
                (op, ty, result, [Some(a), Some(b)])
            }
            Op::Unary(UnaryOp::Neg, ty, result, a) if ty.is_signed() => (Sub, ty, result, [None, Some(a)]),
            _ => return Ok(false),
        };
        let (depth, mut site, mut values) = (self.callers().len(), self.site(), [0; 2]);
        for (value, register) in values.iter_mut().zip(operands) {
            let Some(register) = register else { continue };
            (*value, site) = match excess.read((depth, register), Some(ty))? {
                Some(exact) => (exact.value, exact.site),
                None => ((self.top.registers[register as usize] as i64).into(), site),
            };
        }
        let value = exactly(op, values[0], values[1]).ok_or(Trap::NotModelled)?;
        self.top.registers[result as usize] = to_register(Value::wrapped(value, ty))?;
        let is_held = !is_of(value, ty) && !excess.wraps;
        excess.hold((depth, result), is_held.then_some(Exact { value, ty, site }));
        self.top.at += 1;
        Ok(true)
    }

    /// Does a shift or conversion that is out of range as the processor does, or tells that `op` is none.
    fn imitate(&mut self, op: Op) -> Result<bool, Stop> {
        let registers = &mut self.top.registers;
        let (result, value) = match op {
            Op::Binary(op @ (BinaryOp::Shl | BinaryOp::Shr), ty, result, a, b) => {
                let count = Value::Int((registers[b as usize] % (8 * ty.size())) as i64);
                (result, ops::binary(op, from_register(registers[a as usize], ty), count, ty)?)
            }
            Op::Cast { from, to, result, .. } if from.is_floating() && to.is_integer() => {
                let wide = if Scalar::INT.holds(to) { i32::MIN.into() } else { i64::MIN };
                (result, Value::wrapped(wide.into(), to))
            }
            _ => return Ok(false),
        };
        registers[result as usize] = to_register(value)?;
        self.top.at += 1;
        Ok(true)
    }

    /// Does any other operation, and moves what is held along with the values.
    fn carry<H: Host>(
        &mut self,
        op: Op,
        code: &Code,
        memory: &mut Memory,
        host: &mut H,
        limits: &mut Limits,
        excess: &mut Excess,
    ) -> Result<Progress, Stop> {
        let (routine, depth) = (code.routine(self.top.function), self.callers().len());
        let (used, result) = uses(op, routine);
        used.into_iter().try_for_each(|register| excess.read((depth, register), None).map(drop))?;
        let cell = |base: Register, index: Register, ty: Scalar| {
            let [base, index] = [base, index].map(|register| self.top.registers[register as usize]);
            moved(decode(base), (index as i64).saturating_mul(ty.size() as i64))
        };
        let mut arguments = Vec::new();
        let carried = match op {
            Op::Move(_, from) | Op::Return(Some((from, _))) => excess.registers.get(&(depth, from)).copied(),
            Op::Load { ty, base, index, .. } => {
                excess.in_cell(cell(base, index, ty), memory).filter(|exact| exact.ty == ty)
            }
            Op::Store { ty, value, base, index } => {
                let exact = excess.read((depth, value), Some(ty))?;
                excess.store(cell(base, index, ty), exact)?;
                None
            }
            Op::Call(call) => {
                arguments = self.passed(&routine.calls[call as usize], code, memory, limits, excess)?;
                None
            }
            _ => None,
        };
        let mut kept = result.map(|result| (depth, result));
        if let Op::Return(_) = op {
            let caller = self.callers().next_back().map(|site| (code.routine(site.function), site.op));
            let target = caller.and_then(|(routine, at)| match routine.ops[at as usize] {
                Op::Call(call) => routine.calls[call as usize].result,
                _ => None,
            });
            if caller.is_none() || target.is_some() {
                excess.pass(carried, target.map(|(_, ty)| ty))?;
            }
            excess.registers.retain(|&(frame, _), _| frame < depth);
            kept = target.map(|(register, _)| (depth - 1, register));
        }
        let progress = match execute::<H, ONE_OPERATION>(routine, &mut self.top, memory, host, &mut 0)? {
            Some(op) => self.perform(op, code, memory, host, &mut 0)?,
            None => Progress::Ran,
        };
        kept.into_iter().for_each(|register| excess.hold(register, carried));
        for (&parameter, exact) in code.program()[self.top.function].parameters.iter().zip(arguments) {
            match (code.routine(self.top.function).homes.get(&parameter), self.address(code, parameter)) {
                (Some(&Home::Value(register)), _) => excess.hold((depth + 1, register), exact),
                (_, Some(at)) if code.program()[parameter].ty.scalar().is_some() => {
                    excess.store(at, exact)?
                }
                _ => {}
            }
        }
        Ok(progress)
    }

    /// What is held for each argument of a call to a body. A call without one uses its arguments.
    fn passed(
        &self,
        call: &CallSite,
        code: &Code,
        memory: &Memory,
        limits: &mut Limits,
        excess: &mut Excess,
    ) -> Result<Vec<Option<Exact>>, Stop> {
        let (program, depth) = (code.program(), self.callers().len());
        let callee = code.function_in(self.top.registers[call.callee as usize]).ok_or(Trap::NotModelled)?;
        limits.fuel = limits.fuel.checked_sub(self.price(call, code, memory)).ok_or(Stop::OutOfFuel)?;
        let mut held = Vec::new();
        for (position, &(register, ty)) in call.arguments.iter().enumerate() {
            let parameter =
                program[callee].parameters.get(position).filter(|_| program[callee].body.is_some());
            let exact =
                excess.read((depth, register), parameter.and_then(|&var| program[var].ty.scalar()))?;
            held.extend(parameter.map(|_| exact));
            // What such a function copies or overwrites is not followed.
            if parameter.is_none() && ty == Scalar::Pointer {
                let Pointer { object, .. } = decode(self.top.registers[register as usize]);
                excess.cells.retain(|at, _| at.object != object);
            }
        }
        Ok(held)
    }
}

/// The registers whose values an operation uses, rather than copies, and the one that it sets.
pub(super) fn uses(op: Op, routine: &Routine) -> (SmallVec<[Register; 3]>, Option<Register>) {
    match op {
        Op::Move(result, _) => (smallvec![], Some(result)),
        Op::Divide(_, result, a, _) | Op::Unary(_, _, result, a) | Op::Cast { result, operand: a, .. } => {
            (smallvec![a], Some(result))
        }
        Op::AddInt(result, a, b)
        | Op::SubInt(result, a, b)
        | Op::MulInt(result, a, b)
        | Op::AddDouble(result, a, b)
        | Op::SubDouble(result, a, b)
        | Op::MulDouble(result, a, b)
        | Op::DivDouble(result, a, b)
        | Op::Min(result, a, b)
        | Op::Max(result, a, b)
        | Op::Binary(_, _, result, a, b)
        | Op::Distance(result, a, b)
        | Op::Load { result, base: a, index: b, .. } => (smallvec![a, b], Some(result)),
        Op::Subscript { result, outer: a, index: b, extent: c, .. }
        | Op::Offset { result, base: a, index: b, scale: c } => (smallvec![a, b, c], Some(result)),
        Op::Math(result, formula) => (
            routine.formulas[formula as usize].operands.iter().map(|operand| operand.0).collect(),
            Some(result),
        ),
        Op::Call(call) => (smallvec![], routine.calls[call as usize].result.map(|result| result.0)),
        Op::IfTrue(a, ..) => (smallvec![a], None),
        Op::IfLess(a, b, ..)
        | Op::IfEqual(a, b, ..)
        | Op::Fits(.., a, b)
        | Op::Store { base: a, index: b, .. } => (smallvec![a, b], None),
        Op::Jump(_)
        | Op::Marker(..)
        | Op::Declare(_)
        | Op::Retire(_)
        | Op::Return(_)
        | Op::Stop(_)
        | Op::Nothing => (smallvec![], None),
    }
}
