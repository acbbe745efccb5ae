//! What each operator does to concrete values.
//!
//! Constant folding and everything that runs a program share these functions, so they cannot
//! disagree. Results are those of GCC on x86-64, bit for bit; undefined behaviour is a [`Trap`].

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};

use super::{BinaryOp, Expr, ExprKind, Scalar, UnaryOp};

/// The bits of a boxed `long double`, but for its sign and its position, which is below [`MOST_BOXES`].
pub(crate) const BOX: u64 = 0x7ffd_5a3c_9100_0000;
pub(crate) const MOST_BOXES: u64 = 1 << 21;

/// A value, to be read with its [`Scalar`] type. Floats are equal when their bits are, with all NaNs alike.
#[derive(Clone, Copy, Debug)]
pub enum Value {
    /// In range for its type; a 64-bit unsigned value is held by its bits.
    Int(i64),
    /// A `float` is held exactly. In a run, a `long double` may be [boxed](crate::extended).
    Float(f64),
    Pointer(Pointer),
}

/// A byte in an object. Object 0 has no storage: it holds null, and integers cast to pointers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pointer {
    pub object: u32,
    pub offset: i64,
}

/// Why an evaluation has no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub enum Trap {
    #[error("signed overflow")]
    Overflow,
    #[error("division by zero")]
    DivisionByZero,
    #[error("a shift out of range")]
    Shift,
    #[error("a float-to-integer conversion out of range")]
    Conversion,
    #[error("an access out of bounds")]
    OutOfBounds,
    #[error("a negative array extent")]
    NegativeExtent,
    #[error("a precondition that does not hold")]
    Precondition,
    /// Not the program's fault, so never evidence: an address used as a number, for one.
    #[error("an operation that cannot be run")]
    NotModelled,
}

impl Pointer {
    pub const NULL: Pointer = Pointer { object: 0, offset: 0 };
}

impl Value {
    pub fn zero(ty: Scalar) -> Value {
        match ty {
            Scalar::Bool | Scalar::Int { .. } => Value::Int(0),
            Scalar::Pointer => Value::Pointer(Pointer::NULL),
            _ => Value::Float(0.0),
        }
    }

    /// An integer converted to the integer type `ty`.
    #[inline]
    pub fn wrapped(value: i128, ty: Scalar) -> Value {
        Value::Int(match ty {
            Scalar::Bool => i64::from(value != 0),
            Scalar::Int { bits, signed: true } => (value as i64) << (64 - bits) >> (64 - bits),
            Scalar::Int { bits, signed: false } => ((value as u64) << (64 - bits) >> (64 - bits)) as i64,
            _ => value as i64,
        })
    }

    /// The mathematical value of an integer of type `ty`.
    #[inline]
    pub fn to_integer(self, ty: Scalar) -> Option<i128> {
        match self {
            Value::Int(bits) if ty == Scalar::UNSIGNED_LONG => Some((bits as u64).into()),
            Value::Int(value) => Some(value.into()),
            _ => None,
        }
    }

    #[inline]
    pub fn is_true(self) -> bool {
        match self {
            Value::Int(value) => value != 0,
            Value::Float(value) => value != 0.0,
            Value::Pointer(pointer) => pointer != Pointer::NULL,
        }
    }

    fn identity(self) -> (u8, u32, u64) {
        match self {
            Value::Int(value) => (0, 0, value as u64),
            Value::Float(value) if value.is_nan() && !is_boxed(value) => (1, 0, f64::NAN.to_bits()),
            Value::Float(value) => (1, 0, value.to_bits()),
            Value::Pointer(pointer) => (2, pointer.object, pointer.offset as u64),
        }
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Value {}

impl Hash for Value {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl From<bool> for Value {
    fn from(truth: bool) -> Value {
        Value::Int(truth.into())
    }
}

impl Expr {
    /// Is it a signed `+`, `-` or `*`? Wrapping commutes with these, so an overflow may cancel through them.
    pub fn passes_overflow(&self) -> bool {
        use BinaryOp::{Add, Mul, Sub};
        self.ty.is_signed()
            && matches!(self.kind, ExprKind::Binary(Add | Sub | Mul, ..) | ExprKind::Unary(UnaryOp::Neg, _))
    }

    /// The integer without the conversions around it that keep every value.
    pub fn unwidened(&self) -> &Expr {
        match &self.kind {
            ExprKind::Cast(operand) if self.ty.holds(operand.ty) => operand.unwidened(),
            _ => self,
        }
    }
}

#[inline]
pub(crate) fn is_boxed(real: f64) -> bool {
    real.abs().to_bits() & !(MOST_BOXES - 1) == BOX
}

/// Applies `op` to an operand of type `ty`.
#[inline]
pub fn unary(op: UnaryOp, operand: Value, ty: Scalar) -> Result<Value, Trap> {
    match (op, operand) {
        (UnaryOp::Not, _) => Ok((!operand.is_true()).into()),
        (UnaryOp::Assume, _) => operand.is_true().then_some(operand).ok_or(Trap::Precondition),
        (UnaryOp::Neg, Value::Float(value)) => Ok(Value::Float(-value)),
        (UnaryOp::Abs, Value::Float(value)) => Ok(Value::Float(value.abs())),
        _ => {
            let value = operand.to_integer(ty).ok_or(Trap::NotModelled)?;
            match op {
                UnaryOp::Neg => checked(-value, ty),
                UnaryOp::Abs => checked(value.abs(), ty),
                _ if ty == Scalar::Bool => Ok((value == 0).into()),
                _ => Ok(Value::wrapped(!value, ty)),
            }
        }
    }
}

/// Applies `op` to two operands, the first of type `ty`. Laziness of `And` and `Or` is the caller's job.
#[inline]
pub fn binary(op: BinaryOp, left: Value, right: Value, ty: Scalar) -> Result<Value, Trap> {
    match (left, right) {
        (Value::Float(a), Value::Float(b)) => floating(op, a, b, ty),
        (Value::Pointer(a), Value::Pointer(b))
            if a.object == b.object || matches!(op, BinaryOp::Eq | BinaryOp::Ne) =>
        {
            compared(op, Some(a.cmp(&b)))
        }
        _ => match (left.to_integer(ty), right.to_integer(ty)) {
            (Some(a), Some(b)) => integer(op, a, b, ty),
            _ => Err(Trap::NotModelled),
        },
    }
}

/// Converts a value of type `from` to type `to`.
#[inline]
pub fn cast(value: Value, from: Scalar, to: Scalar) -> Result<Value, Trap> {
    match (value, to) {
        (_, Scalar::Bool) => Ok(value.is_true().into()),
        (Value::Float(real), Scalar::Float) => Ok(Value::Float((real as f32).into())),
        (Value::Float(_), Scalar::Double | Scalar::LongDouble) | (Value::Pointer(_), Scalar::Pointer) => {
            Ok(value)
        }
        (Value::Float(real), Scalar::Int { .. }) => {
            let whole = real as i128;
            let fits = !real.is_nan() && to.range().is_some_and(|(low, high)| (low..=high).contains(&whole));
            if fits { Ok(Value::wrapped(whole, to)) } else { Err(Trap::Conversion) }
        }
        (Value::Pointer(Pointer { object: 0, offset }), Scalar::Int { .. }) => {
            Ok(Value::wrapped(offset.into(), to))
        }
        (Value::Int(offset), Scalar::Pointer) => Ok(Value::Pointer(Pointer { object: 0, offset })),
        _ => {
            let whole = value.to_integer(from).ok_or(Trap::NotModelled)?;
            match to {
                Scalar::Float => Ok(Value::Float((whole as f32).into())),
                // A `long double` holds integers that our 53 bits would round.
                Scalar::LongDouble if whole.abs() > 1 << 53 => Err(Trap::NotModelled),
                Scalar::Double | Scalar::LongDouble => Ok(Value::Float(whole as f64)),
                _ => Ok(Value::wrapped(whole, to)),
            }
        }
    }
}

#[inline]
fn checked(exact: i128, ty: Scalar) -> Result<Value, Trap> {
    let wrapped = Value::wrapped(exact, ty);
    if ty.is_signed() && wrapped.to_integer(ty) != Some(exact) { Err(Trap::Overflow) } else { Ok(wrapped) }
}

#[inline]
fn integer(op: BinaryOp, a: i128, b: i128, ty: Scalar) -> Result<Value, Trap> {
    use BinaryOp::*;
    let exact = match op {
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Div | Rem | FloorDiv | CeilDiv if b == 0 => return Err(Trap::DivisionByZero),
        Div => a / b,
        // `INT_MIN % -1` is undefined, because the quotient overflows.
        Rem => return checked(a / b, ty).and(checked(a % b, ty)),
        FloorDiv => a.div_euclid(b),
        CeilDiv => -(-a).div_euclid(b),
        Shl | Shr if b < 0 || b >= i128::from(ty.size() * 8) => return Err(Trap::Shift),
        // GCC defines `<<` on signed values to wrap, and its optimiser relies on that.
        Shl => return Ok(Value::wrapped(a << b, ty)),
        Shr => a >> b,
        BitAnd | And => a & b,
        BitOr | Or => a | b,
        BitXor => a ^ b,
        Min => a.min(b),
        Max => a.max(b),
        Eq | Ne | Lt | Le | Gt | Ge => return compared(op, Some(a.cmp(&b))),
    };
    checked(exact, ty)
}

#[inline]
fn floating(op: BinaryOp, a: f64, b: f64, ty: Scalar) -> Result<Value, Trap> {
    let rounded = match op {
        _ if ty == Scalar::LongDouble => return Err(Trap::NotModelled),
        BinaryOp::Add => a + b,
        BinaryOp::Sub => a - b,
        BinaryOp::Mul => a * b,
        BinaryOp::Div => a / b,
        _ => return compared(op, a.partial_cmp(&b)),
    };
    // A double has over twice the digits of a float, so rounding twice equals rounding once.
    Ok(Value::Float(if ty == Scalar::Float { (rounded as f32).into() } else { rounded }))
}

#[inline]
pub(crate) fn compared(op: BinaryOp, order: Option<Ordering>) -> Result<Value, Trap> {
    let holds = match op {
        BinaryOp::Eq => Ordering::is_eq,
        BinaryOp::Ne => return Ok(order.is_none_or(Ordering::is_ne).into()),
        BinaryOp::Lt => Ordering::is_lt,
        BinaryOp::Le => Ordering::is_le,
        BinaryOp::Gt => Ordering::is_gt,
        BinaryOp::Ge => Ordering::is_ge,
        _ => return Err(Trap::NotModelled),
    };
    Ok(order.is_some_and(holds).into())
}
