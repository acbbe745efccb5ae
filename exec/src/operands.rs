//! How values are held in 64-bit registers and in bytes.
//!
//! A register holds an integer extended to 64 bits, any float as a `double`, and a pointer as its
//! object in the top bits plus a signed offset.

use presv_ir::{BinaryOp, Pointer, Scalar, Trap, Value};

pub(super) const OFFSET_BITS: u32 = 40;
pub(super) const MOST_OBJECTS: usize = 1 << 22;
/// The object without storage whose offsets are the ids of functions.
pub(super) const FUNCTIONS: u32 = 1;

#[inline(always)]
pub(super) fn encode(pointer: Pointer) -> Option<u64> {
    let fits = pointer.offset.unsigned_abs() < 1 << (OFFSET_BITS - 1);
    fits.then(|| (u64::from(pointer.object) << OFFSET_BITS).wrapping_add(pointer.offset as u64))
}

#[inline(always)]
pub(super) fn decode(bits: u64) -> Pointer {
    let object = bits.wrapping_add(1 << (OFFSET_BITS - 1)) >> OFFSET_BITS;
    Pointer { object: object as u32, offset: bits.wrapping_sub(object << OFFSET_BITS) as i64 }
}

#[inline]
pub(super) fn to_register(value: Value) -> Result<u64, Trap> {
    match value {
        Value::Int(value) => Ok(value as u64),
        Value::Float(value) => Ok(value.to_bits()),
        Value::Pointer(pointer) => encode(pointer).ok_or(Trap::NotModelled),
    }
}

#[inline]
pub(super) fn from_register(bits: u64, ty: Scalar) -> Value {
    match ty {
        Scalar::Bool | Scalar::Int { .. } => Value::Int(bits as i64),
        Scalar::Pointer => Value::Pointer(decode(bits)),
        _ => Value::Float(f64::from_bits(bits)),
    }
}

/// A register's value as it lies in memory, in the low bytes.
#[inline(always)]
pub(super) fn to_bytes(bits: u64, ty: Scalar) -> u64 {
    if matches!(ty, Scalar::Float) { (f64::from_bits(bits) as f32).to_bits().into() } else { bits }
}

#[inline(always)]
pub(super) fn from_bytes(bytes: u64, ty: Scalar) -> u64 {
    match ty {
        Scalar::Bool => u64::from(bytes as u8 != 0),
        Scalar::Int { bits, signed: true } => ((bytes as i64) << (64 - bits) >> (64 - bits)) as u64,
        Scalar::Int { bits, signed: false } => bytes << (64 - bits) >> (64 - bits),
        Scalar::Float => f64::from(f32::from_bits(bytes as u32)).to_bits(),
        Scalar::Double | Scalar::LongDouble | Scalar::Pointer => bytes,
    }
}

pub(super) fn exactly(op: BinaryOp, a: i128, b: i128) -> Option<i128> {
    match op {
        BinaryOp::Add => a.checked_add(b),
        BinaryOp::Sub => a.checked_sub(b),
        _ => a.checked_mul(b),
    }
}

pub(super) fn is_of(value: i128, ty: Scalar) -> bool {
    ty.range().is_some_and(|(least, greatest)| (least..=greatest).contains(&value))
}
