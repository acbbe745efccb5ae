//! `long double`, as the x87 computes it.
//!
//! A [`Value`] holds a `double`. Any other `long double` is *boxed*: a NaN with the number's sign, whose
//! payload is a position in one table. Equal numbers get equal boxes, so values stay small and compare
//! by their bits. Only runs make boxes: [`ops`], which folds constants, never does.
//! Once the table is full, a new number cannot be run.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use indexmap::IndexSet;
use rustc_apfloat::ieee::{Double, Single, X87DoubleExtended as Extended};
use rustc_apfloat::{Float, FloatConvert, Status};
use rustc_hash::FxBuildHasher;

use crate::ops::{self, BOX, MOST_BOXES, is_boxed};
use crate::{BinaryOp, Scalar, Trap, Value};

const SIGN: u64 = 1 << 63;

/// Like [`ops::binary`], and also on `long double`.
#[inline]
pub fn binary(op: BinaryOp, left: Value, right: Value, ty: Scalar) -> Result<Value, Trap> {
    let (Scalar::LongDouble, Value::Float(a), Value::Float(b)) = (ty, left, right) else {
        return ops::binary(op, left, right, ty);
    };
    let (a, b) = (unpack(a), unpack(b));
    let rounded = match op {
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        _ => return ops::compared(op, a.partial_cmp(&b)),
    };
    pack(rounded.value).map(Value::Float)
}

/// Like [`ops::cast`], and also from and to `long double`.
#[inline]
pub fn cast(value: Value, from: Scalar, to: Scalar) -> Result<Value, Trap> {
    match (value, from, to) {
        (Value::Int(_), _, Scalar::LongDouble) => {
            let whole = value.to_integer(from).ok_or(Trap::NotModelled)?;
            pack(Extended::from_i128(whole).value).map(Value::Float)
        }
        (Value::Float(real), Scalar::LongDouble, _) if is_boxed(real) => narrowed(unpack(real), to),
        _ => ops::cast(value, from, to),
    }
}

/// The value of type `ty` that is nearest to a decimal or hexadecimal floating constant.
pub fn parse(digits: &str, ty: Scalar) -> Option<f64> {
    match ty {
        Scalar::Float => Some(f32::from_bits(digits.parse::<Single>().ok()?.to_bits() as u32).into()),
        Scalar::Double => Some(f64::from_bits(digits.parse::<Double>().ok()?.to_bits() as u64)),
        _ => pack(digits.parse().ok()?).ok(),
    }
}

/// Two values of `double` whose exact sum is this `long double`.
pub fn as_sum(real: f64) -> Option<[f64; 2]> {
    let (high, _) = as_double(unpack(real));
    let (low, is_exact) = as_double((unpack(real) - unpack(high)).value);
    (high.is_finite() && is_exact).then_some([high, low])
}

pub(crate) fn show(real: f64) -> String {
    unpack(real).to_string().to_lowercase()
}

fn narrowed(number: Extended, to: Scalar) -> Result<Value, Trap> {
    match (to, to.range()) {
        (Scalar::Bool, _) => Ok(true.into()),
        (_, Some((low, high))) => {
            let whole = number.to_i128(128);
            let fits = !whole.status.contains(Status::INVALID_OP) && (low..=high).contains(&whole.value);
            fits.then(|| Value::wrapped(whole.value, to)).ok_or(Trap::Conversion)
        }
        (Scalar::Float, _) => {
            let single: Single = number.convert(&mut false).value;
            Ok(Value::Float(f32::from_bits(single.to_bits() as u32).into()))
        }
        (Scalar::Double, _) => Ok(Value::Float(as_double(number).0)),
        _ => pack(number).map(Value::Float),
    }
}

/// The nearest `double`, and whether that is the number itself.
fn as_double(number: Extended) -> (f64, bool) {
    let rounded: Double = number.convert(&mut false).value;
    let again: Extended = rounded.convert(&mut false).value;
    (f64::from_bits(rounded.to_bits() as u64), again == number)
}

fn pack(number: Extended) -> Result<f64, Trap> {
    match as_double(number) {
        _ if number.is_nan() => return Ok(f64::NAN),
        (real, true) => return Ok(real),
        _ => {}
    }
    let (mut table, magnitude) = (table(), number.abs().to_bits());
    let position = match table.get_index_of(&magnitude) {
        Some(position) => position,
        None if table.len() as u64 == MOST_BOXES => return Err(Trap::NotModelled),
        None => table.insert_full(magnitude).0,
    };
    Ok(f64::from_bits(BOX | position as u64 | if number.is_negative() { SIGN } else { 0 }))
}

fn unpack(real: f64) -> Extended {
    let position = (real.to_bits() % MOST_BOXES) as usize;
    match is_boxed(real).then(|| table().get_index(position).copied()).flatten().map(Extended::from_bits) {
        Some(magnitude) if real.is_sign_negative() => -magnitude,
        Some(magnitude) => magnitude,
        None => Double::from_bits(real.to_bits().into()).convert(&mut false).value,
    }
}

fn table() -> MutexGuard<'static, IndexSet<u128, FxBuildHasher>> {
    static TABLE: LazyLock<Mutex<IndexSet<u128, FxBuildHasher>>> = LazyLock::new(Mutex::default);
    TABLE.lock().unwrap_or_else(PoisonError::into_inner)
}
