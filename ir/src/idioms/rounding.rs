//! Floor and ceiling, spelled as `floor((double)n / (double)d)`.
//!
//! Doubles compute exactly on integers up to 2^53, so such a computation can be done in integers.
//! `ceil` may give -0.0, so that is done only where the sign of zero is lost: under a comparison or
//! a conversion to an integer type.

use super::select;
use crate::{BinaryOp, Expr, ExprKind, Scalar, UnaryOp, Value};

/// The comparison or conversion without its doubles, if they hold a floor or a ceiling.
pub(super) fn in_integers(expr: &Expr) -> Option<Expr> {
    match &expr.kind {
        ExprKind::Cast(operand) if expr.ty.is_integer() && rounds(operand) => {
            let whole = whole(operand)?.expr;
            expr.ty.holds(whole.ty).then(|| whole.cast(expr.ty))
        }
        ExprKind::Binary(op, left, right) if op.is_comparison() && (rounds(left) || rounds(right)) => {
            let (left, right) = (whole(left)?.expr, whole(right)?.expr);
            let ty = if left.ty == right.ty { left.ty } else { Scalar::LONG };
            Some(Expr::binary(*op, left.cast(ty), right.cast(ty)))
        }
        _ => None,
    }
}

/// An `int` or `long` expression whose magnitude is at most 2 to the `bits`.
struct Whole {
    expr: Expr,
    bits: u32,
}

fn rounds(expr: &Expr) -> bool {
    expr.ty == Scalar::Double
        && match &expr.kind {
            ExprKind::Math(name, _) => matches!(&**name, "floor" | "ceil"),
            ExprKind::Unary(_, operand) => rounds(operand),
            ExprKind::Binary(_, left, right) | ExprKind::Select(_, left, right) => {
                rounds(left) || rounds(right)
            }
            _ => false,
        }
}

/// The value of a double expression as an integer, when it is always one.
fn whole(expr: &Expr) -> Option<Whole> {
    let (expr, bits) = match &expr.kind {
        ExprKind::Const(Value::Float(value)) => return whole_constant(*value),
        ExprKind::Cast(operand) if Scalar::INT.holds(operand.ty) => {
            ((**operand).clone().cast(Scalar::INT), 31)
        }
        ExprKind::Unary(UnaryOp::Neg, operand) => {
            let operand = whole(operand)?;
            (Expr::unary(UnaryOp::Neg, operand.expr.cast(Scalar::LONG)), operand.bits)
        }
        ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), left, right) => {
            let (left, right) = (whole(left)?, whole(right)?);
            let bits =
                if *op == BinaryOp::Mul { left.bits + right.bits } else { left.bits.max(right.bits) + 1 };
            (Expr::binary(*op, left.expr.cast(Scalar::LONG), right.expr.cast(Scalar::LONG)), bits)
        }
        ExprKind::Select(condition, then, otherwise) => {
            let (then, otherwise) = (whole(then)?, whole(otherwise)?);
            let ty = if then.expr.ty == otherwise.expr.ty { then.expr.ty } else { Scalar::LONG };
            let choice = select((**condition).clone(), then.expr.cast(ty), otherwise.expr.cast(ty));
            (choice, then.bits.max(otherwise.bits))
        }
        ExprKind::Math(name, operands) => return rounded(name, operands.first()?),
        _ => return None,
    };
    (bits <= f64::MANTISSA_DIGITS).then_some(Whole { expr, bits })
}

fn rounded(function: &str, operand: &Expr) -> Option<Whole> {
    let (op, round): (_, fn(f64) -> f64) = match function {
        "floor" => (BinaryOp::FloorDiv, f64::floor),
        "ceil" => (BinaryOp::CeilDiv, f64::ceil),
        _ => return None,
    };
    match &operand.kind {
        ExprKind::Const(Value::Float(value)) => whole_constant(round(*value)),
        ExprKind::Binary(BinaryOp::Div, numerator, divisor) => {
            let (Whole { expr, bits }, divisor) = (whole(numerator)?, whole(divisor)?.expr);
            divisor.as_integer().filter(|&divisor| divisor > 0)?;
            let divisor = divisor.cast(expr.ty);
            Some(Whole { expr: Expr::binary(op, expr, divisor), bits })
        }
        _ => None,
    }
}

fn whole_constant(value: f64) -> Option<Whole> {
    let integer = value as i32;
    let bits = u32::BITS - integer.unsigned_abs().leading_zeros();
    (f64::from(integer) == value).then(|| Whole { expr: Expr::integer(integer.into(), Scalar::INT), bits })
}
