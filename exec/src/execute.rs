//! The inner loop: the operations that need only one frame's registers and the memory.

use presv_ir::{BinaryOp, Marker, Pointer, Scalar, Trap, Value, ops};
use smallvec::SmallVec;

use super::code::{Formula, Op, Routine};
use super::frame::Frame;
use super::operands::{decode, encode, exactly, from_register, is_of, to_register};
use super::{Access, Host, Memory, Site, Stop, eval, math};

/// How far [`execute`] goes.
pub(super) const ALL_FUEL: u8 = 0;
pub(super) const ONE_INSTRUCTION: u8 = 1;
pub(super) const ONE_OPERATION: u8 = 2;

/// Runs until the frame stands at an operation that needs the whole thread, which is returned, or
/// until it has gone `FAR` enough. After a stop, the frame stands at the operation that stopped.
pub(super) fn execute<H: Host, const FAR: u8>(
    routine: &Routine,
    frame: &mut Frame,
    memory: &mut Memory,
    host: &mut H,
    fuel: &mut i64,
) -> Result<Option<Op>, Stop> {
    let (function, code, registers) = (frame.function, &routine.ops[..], &mut frame.registers[..]);
    let (mut at, mut left) = (frame.at as usize, *fuel);
    let outcome = loop {
        macro_rules! raw {
            ($register:expr) => {
                registers[$register as usize]
            };
        }
        macro_rules! int {
            ($register:expr) => {
                (raw!($register) as i64)
            };
        }
        macro_rules! real {
            ($register:expr) => {
                f64::from_bits(raw!($register))
            };
        }
        macro_rules! attempt {
            ($result:expr) => {
                match $result {
                    Ok(value) => value,
                    Err(stop) => break Err(Stop::from(stop)),
                }
            };
        }
        macro_rules! narrow {
            ($result:expr, $exact:expr) => {{
                let exact: i64 = $exact;
                if exact != i64::from(exact as i32) {
                    break Err(Trap::Overflow.into());
                }
                raw!($result) = exact as u64;
            }};
        }
        macro_rules! jump {
            ($target:expr) => {{
                let from = std::mem::replace(&mut at, $target as usize);
                let pauses = match FAR {
                    ALL_FUEL => left <= 0,
                    ONE_INSTRUCTION => at <= from || starts_instruction(routine, at),
                    _ => true,
                };
                if pauses {
                    break Ok(None);
                }
                continue;
            }};
        }
        macro_rules! locate {
            ($base:expr, $index:expr, $size:expr, $write:expr) => {{
                let pointer = attempt!(indexed(raw!($base), int!($index), $size));
                if H::WATCHES {
                    let site = Site { function, op: at as u32 };
                    attempt!(
                        host.access(Access { at: pointer, size: $size as u64, write: $write, site }, memory)
                    );
                }
                pointer
            }};
        }
        macro_rules! load {
            ($ty:expr, $size:expr, $result:expr, $base:expr, $index:expr) => {{
                let pointer = locate!($base, $index, $size, false);
                raw!($result) = match memory.read_quickly(pointer, $ty, i64::min($size, 8)) {
                    Some(bits) => bits,
                    None => attempt!(load_slowly(memory, pointer, $ty, host)),
                };
            }};
        }
        macro_rules! store {
            ($ty:expr, $size:expr, $value:expr, $base:expr, $index:expr) => {{
                let (pointer, bits) = (locate!($base, $index, $size, true), raw!($value));
                let plain = !matches!($ty, Scalar::Pointer | Scalar::LongDouble);
                if !plain || memory.write_quickly(pointer, $ty, $size, bits).is_none() {
                    attempt!(memory.write_slowly(pointer, $ty, bits, true));
                }
            }};
        }
        left = left.wrapping_sub(1);
        match code[at] {
            Op::Move(result, operand) => raw!(result) = raw!(operand),
            Op::AddInt(result, a, b) => narrow!(result, int!(a).wrapping_add(int!(b))),
            Op::SubInt(result, a, b) => narrow!(result, int!(a).wrapping_sub(int!(b))),
            Op::MulInt(result, a, b) => narrow!(result, int!(a).wrapping_mul(int!(b))),
            Op::AddDouble(result, a, b) => raw!(result) = (real!(a) + real!(b)).to_bits(),
            Op::SubDouble(result, a, b) => raw!(result) = (real!(a) - real!(b)).to_bits(),
            Op::MulDouble(result, a, b) => raw!(result) = (real!(a) * real!(b)).to_bits(),
            Op::DivDouble(result, a, b) => raw!(result) = (real!(a) / real!(b)).to_bits(),
            Op::Min(result, a, b) => raw!(result) = int!(a).min(int!(b)) as u64,
            Op::Max(result, a, b) => raw!(result) = int!(a).max(int!(b)) as u64,
            Op::Divide(op, result, a, by) => raw!(result) = divide(op, int!(a), by.into()) as u64,
            Op::Unary(op, ty, result, a) => {
                raw!(result) = attempt!(ops::unary(op, from_register(raw!(a), ty), ty).and_then(to_register));
            }
            Op::Binary(op, Scalar::Pointer, result, a, b) => {
                raw!(result) = attempt!(relate(Some(op), [raw!(a), raw!(b)], memory));
            }
            Op::Binary(op, ty, result, a, b) => raw!(result) = attempt!(binary(op, ty, raw!(a), raw!(b))),
            Op::Cast { from, to, result, operand } => {
                raw!(result) = attempt!(cast(raw!(operand), from, to, memory))
            }
            Op::Fits(op, from, to, a, b) => attempt!(fits(op, [raw!(a), raw!(b)], from, to)),
            Op::Distance(result, to, from) => {
                raw!(result) = attempt!(relate(None, [raw!(to), raw!(from)], memory))
            }
            Op::Math(result, formula) => raw!(result) = attempt!(apply(routine, formula, registers)),
            Op::Subscript { result, outer, index, extent, checked } => {
                let (index, extent) = (int!(index), int!(extent));
                let total = int!(outer).checked_mul(extent).and_then(|start| start.checked_add(index));
                match total {
                    Some(total) if !checked || (0 <= index && index < extent) => raw!(result) = total as u64,
                    _ => break Err(Trap::OutOfBounds.into()),
                }
            }
            Op::Offset { result, base, index, scale } => {
                let pointer = indexed(raw!(base), int!(index), int!(scale)).ok().and_then(encode);
                raw!(result) = attempt!(pointer.ok_or(Trap::NotModelled));
            }
            Op::Load { ty: Scalar::Double, result, base, index } => {
                load!(Scalar::Double, 8, result, base, index)
            }
            Op::Load { ty, result, base, index } => load!(ty, ty.size() as i64, result, base, index),
            Op::Store { ty: Scalar::Double, value, base, index } => {
                store!(Scalar::Double, 8, value, base, index)
            }
            Op::Store { ty, value, base, index } => store!(ty, ty.size() as i64, value, base, index),
            Op::Jump(target) => jump!(target),
            Op::IfTrue(test, yes, no) => jump!(if raw!(test) != 0 { yes } else { no }),
            Op::IfLess(a, b, yes, no) => jump!(if int!(a) < int!(b) { yes } else { no }),
            Op::IfEqual(a, b, yes, no) => jump!(if raw!(a) == raw!(b) { yes } else { no }),
            Op::Nothing => {}
            Op::Marker(_, false) | Op::Marker(Marker::Begin(..) | Marker::End(..), _) if !H::WATCHES => {}
            Op::Stop(stop) => break Err(stop),
            op @ (Op::Marker(..) | Op::Declare(_) | Op::Retire(_) | Op::Call(_) | Op::Return(_)) => {
                break Ok(Some(op));
            }
        }
        at += 1;
        if FAR == ONE_OPERATION || (FAR == ONE_INSTRUCTION && starts_instruction(routine, at)) {
            break Ok(None);
        }
    };
    (frame.at, *fuel) = (at as u32, left);
    outcome
}

#[inline]
pub(super) fn starts_instruction(routine: &Routine, at: usize) -> bool {
    let instruction = |at: usize| routine.sources.get(at).map(|source| (source.block, source.index));
    at == 0 || instruction(at) != instruction(at - 1)
}

#[inline(always)]
pub(super) fn indexed(base: u64, index: i64, size: i64) -> Result<Pointer, Trap> {
    let base = decode(base);
    match index.checked_mul(size) {
        Some(bytes) if bytes.unsigned_abs() < 1 << 60 => Ok(Pointer { offset: base.offset + bytes, ..base }),
        _ => Err(Trap::OutOfBounds),
    }
}

#[inline(always)]
fn divide(op: BinaryOp, dividend: i64, positive: i64) -> i64 {
    let (quotient, remainder) = (dividend / positive, dividend % positive);
    match op {
        BinaryOp::Rem => remainder,
        BinaryOp::FloorDiv => quotient - i64::from(remainder < 0),
        BinaryOp::CeilDiv => quotient + i64::from(remainder > 0),
        _ => quotient,
    }
}

#[inline(never)]
fn binary(op: BinaryOp, ty: Scalar, left: u64, right: u64) -> Result<u64, Trap> {
    to_register(math::binary(op, from_register(left, ty), from_register(right, ty), ty)?)
}

/// Compares two pointers, or without an operator gives their distance.
#[inline(never)]
fn relate(op: Option<BinaryOp>, pointers: [u64; 2], memory: &Memory) -> Result<u64, Trap> {
    let [a, b] = memory.flatten(pointers.map(|bits| Value::Pointer(decode(bits))));
    to_register(op.map_or_else(|| eval::distance([a, b]), |op| ops::binary(op, a, b, Scalar::Pointer))?)
}

#[inline(never)]
fn cast(operand: u64, from: Scalar, to: Scalar, memory: &Memory) -> Result<u64, Trap> {
    let value = from_register(operand, from);
    match (from, to) {
        (Scalar::INT, Scalar::Double) => Ok((operand as i64 as f64).to_bits()),
        (Scalar::Pointer, Scalar::Int { .. }) => {
            to_register(ops::cast(memory.flatten([value; 2])[0], from, to)?)
        }
        (_, Scalar::Pointer) => to_register(memory.unflatten(ops::cast(value, from, to)?)),
        _ => to_register(math::cast(value, from, to)?),
    }
}

#[inline(never)]
fn fits(op: BinaryOp, operands: [u64; 2], from: Scalar, to: Scalar) -> Result<(), Trap> {
    let [a, b] = operands.map(|bits| from_register(bits, from).to_integer(from).unwrap_or(0));
    exactly(op, a, b).filter(|&exact| is_of(exact, to)).map(drop).ok_or(Trap::Overflow)
}

#[inline(never)]
fn apply(routine: &Routine, formula: u32, registers: &[u64]) -> Result<u64, Trap> {
    let Formula { name, operands, result } = &routine.formulas[formula as usize];
    let operands: SmallVec<[Value; 3]> =
        operands.iter().map(|&(register, ty)| from_register(registers[register as usize], ty)).collect();
    to_register(math(name, &operands, *result)?)
}

#[inline(never)]
fn load_slowly(memory: &mut Memory, at: Pointer, ty: Scalar, host: &mut impl Host) -> Result<u64, Stop> {
    Ok(to_register(memory.load(at, ty, host)?)?)
}
