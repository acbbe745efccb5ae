//! Floor and ceiling, spelled with C's truncating division.
//!
//! A spelling tests the sign of `n` and divides on each side. Where the sign of a numerator is
//! known, truncation is a floor, so each side is `floor((n + shift) / d)` for some constants. The
//! whole is a floor when both shifts are 0, and a ceiling when both are `d - 1`.
//!
//! A numerator such as `n + d - 1` overflows near an end of its type. To keep that trap, `n` becomes
//! `floor((n + k) / 1) - k`, which has the same value and traps within `k` of that end.

use crate::{BinaryOp, Expr, ExprKind, Scalar, UnaryOp};

pub(super) fn recognise(expr: &Expr) -> Option<Expr> {
    if !expr.ty.is_signed() {
        return None;
    }
    match &expr.kind {
        ExprKind::Select(condition, then, otherwise) => {
            by_cases(expr, condition, [then, otherwise], quotient)
        }
        // `(n < 0 ? n - d + 1 : n) / d`
        ExprKind::Binary(BinaryOp::Div, numerator, divisor) => {
            let ExprKind::Select(condition, then, otherwise) = &numerator.kind else { return None };
            by_cases(expr, condition, [then, otherwise], |side, n| Quotient::new(side, divisor, n))
        }
        ExprKind::Binary(op @ (BinaryOp::Sub | BinaryOp::Add), quotient, correction) => {
            corrected(*op, quotient, correction)
        }

        _ => None,
    }
}

/// `sign * n + offset`, where `sign` is 1 or -1.
#[derive(Clone, Copy)]
struct Line {
    sign: i128,
    offset: i128,
}

/// `outer` applied to `numerator / divisor`, with `numerator` a line in `n`.
struct Quotient {
    outer: Line,
    numerator: Line,
    divisor: i128,
    /// The numerator's.
    ty: Scalar,
}

impl Quotient {
    fn new(numerator: &Expr, divisor: &Expr, n: &Expr) -> Option<Quotient> {
        let divisor = divisor.as_integer().filter(|divisor| (1..1 << 40).contains(divisor))?;
        let ty = numerator.ty;
        let (numerator, ()) = line(numerator, &|inner| (inner == n).then_some(()))?;
        Some(Quotient { outer: Line { sign: 1, offset: 0 }, numerator, divisor, ty })
    }

    /// How many of the values of `ty` at its end in `direction` make the numerator overflow, times `direction`.
    fn margin(&self, ty: Scalar, direction: i128) -> Option<i128> {
        let end = |(low, high): (i128, i128), direction: i128| if direction > 0 { high } else { low };
        let (Line { sign, offset }, outward) = (self.numerator, self.numerator.sign * direction);
        let excess = (sign * end(ty.range()?, direction) + offset - end(self.ty.range()?, outward)) * outward;
        (excess <= 0 || self.ty == ty).then_some(excess.max(0) * direction)
    }

    /// The `shift` that makes it `floor((n + shift) / d)` for all `n` from `edge` on in `direction`.
    fn shift(&self, edge: i128, direction: i128) -> Option<i128> {
        let Quotient { outer, numerator, divisor, .. } = *self;
        let (at_edge, grows) = (numerator.sign * edge + numerator.offset, numerator.sign == direction);
        let floor_offset = match grows {
            true if at_edge >= 0 => numerator.offset,
            false if at_edge <= 0 => numerator.offset + divisor - 1,
            _ => return None,
        };
        let shift = if outer.sign == 1 { floor_offset } else { divisor - 1 - floor_offset };
        (outer.sign == numerator.sign).then_some(shift + outer.offset * divisor)
    }
}

fn by_cases(
    whole: &Expr,
    condition: &Expr,
    [then, otherwise]: [&Expr; 2],
    read: impl Fn(&Expr, &Expr) -> Option<Quotient>,
) -> Option<Expr> {
    let ExprKind::Binary(op, n, bound) = &condition.kind else { return None };
    let bound = bound.as_integer().filter(|_| n.ty.is_signed() && whole.ty.holds(n.ty))?;
    let (below, above, first_above) = match op {
        BinaryOp::Lt => (then, otherwise, bound),
        BinaryOp::Le => (then, otherwise, bound + 1),
        BinaryOp::Ge => (otherwise, then, bound),
        BinaryOp::Gt => (otherwise, then, bound + 1),
        _ => return None,
    };
    let (below, above) = (read(below, n)?, read(above, n)?);
    let (shift, divisor) = (above.shift(first_above, 1)?, above.divisor);
    if (below.shift(first_above - 1, -1)?, below.divisor) != (shift, divisor) {
        return None;
    }
    let op =
        if shift == 0 { BinaryOp::FloorDiv } else { (shift == divisor - 1).then_some(BinaryOp::CeilDiv)? };
    let (mut numerator, number) = ((**n).clone(), |value| Expr::integer(value, n.ty));
    for margin in [below.margin(n.ty, -1)?, above.margin(n.ty, 1)?].into_iter().filter(|&it| it != 0) {
        let [out, back] =
            if margin > 0 { [BinaryOp::Add, BinaryOp::Sub] } else { [BinaryOp::Sub, BinaryOp::Add] };
        let moved = Expr::binary(out, numerator, number(margin.abs()));
        numerator =
            Expr::binary(back, Expr::binary(BinaryOp::FloorDiv, moved, number(1)), number(margin.abs()));
    }
    Some(Expr::binary(op, numerator.cast(whole.ty), Expr::integer(divisor, whole.ty)))
}

fn quotient(expr: &Expr, n: &Expr) -> Option<Quotient> {
    let (outer, inner) = line(expr, &|inner| match &inner.kind {
        ExprKind::Binary(BinaryOp::Div, numerator, divisor) => Quotient::new(numerator, divisor, n),
        _ => None,
    })?;
    Some(Quotient { outer, ..inner })
}

/// Reads signed arithmetic as a line in the one operand that `core` accepts.
fn line<T>(expr: &Expr, core: &impl Fn(&Expr) -> Option<T>) -> Option<(Line, T)> {
    if !expr.ty.is_signed() {
        return None;
    }
    if let Some(found) = core(expr) {
        return Some((Line { sign: 1, offset: 0 }, found));
    }
    let (operand, sign, offset) = match &expr.kind {
        // Arithmetic under a conversion would overflow in a narrower type.
        ExprKind::Cast(operand) if expr.ty.holds(operand.ty) && core(operand).is_some() => (operand, 1, 0),
        ExprKind::Unary(UnaryOp::Neg, operand) => (operand, -1, 0),
        ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub), left, right) => {
            let sign = if *op == BinaryOp::Add { 1 } else { -1 };
            match right.as_integer() {
                Some(constant) => (left, 1, sign * constant),
                None => (right, sign, left.as_integer()?),
            }
        }
        _ => return None,
    };
    let (inner, found) = line(operand, core)?;
    Some((Line { sign: sign * inner.sign, offset: sign * inner.offset + offset }, found))
}

/// `n / d - (n % d < 0)` and `n / d + (n % d > 0)`.
fn corrected(op: BinaryOp, quotient: &Expr, correction: &Expr) -> Option<Expr> {
    let ExprKind::Binary(BinaryOp::Div, n, divisor) = &quotient.kind else { return None };
    let ExprKind::Cast(test) = &correction.kind else { return None };
    divisor.as_integer().filter(|&divisor| divisor > 0)?;
    let (sign, rounded) = match op {
        BinaryOp::Sub => (BinaryOp::Lt, BinaryOp::FloorDiv),
        _ => (BinaryOp::Gt, BinaryOp::CeilDiv),
    };
    let divided = |op| Expr::binary(op, (**n).clone(), (**divisor).clone());
    (**test == Expr::binary(sign, divided(BinaryOp::Rem), Expr::integer(0, n.ty))).then(|| divided(rounded))
}
