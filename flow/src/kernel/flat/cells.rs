//! Spreads a value over the cells of its class, least significant first, and gathers it again.
//!
//! The bits of a floating-point number are an uninterpreted function of it.

use presv_ir::{BinaryOp, Expr, ExprKind, Scalar};

use super::{BITS_OF, WITH_BITS};

/// The number of cells that a value takes, if it can be put into such cells.
pub(super) fn count(ty: Scalar, cell: Scalar) -> Option<u64> {
    (ty == cell || ty != Scalar::LongDouble).then(|| ty.size() / cell.size())
}

/// The content of the cell at `position` of those that hold `value`.
pub(super) fn split(value: &Expr, cell: Scalar, position: u64) -> Expr {
    if value.ty == cell {
        return value.clone();
    }
    let word = unsigned(value.ty);
    let bits =
        if value.ty.is_floating() { math(BITS_OF, value.clone(), word) } else { value.clone().cast(word) };
    let shift = Expr::integer((position * cell.size() * 8).into(), Scalar::INT);
    if position == 0 { bits } else { Expr::binary(BinaryOp::Shr, bits, shift) }.cast(cell)
}

pub(super) fn join(cells: Vec<Expr>, ty: Scalar) -> Expr {
    let word = unsigned(ty);
    let weighted =
        cells.into_iter().enumerate().map(|(position, cell)| match position as u64 * cell.ty.size() * 8 {
            0 if cell.ty == ty => cell,
            0 => cell.cast(word),
            shift => Expr::binary(BinaryOp::Mul, cell.cast(word), Expr::integer(1 << shift, word)),
        });
    let bits =
        weighted.reduce(|sum, part| Expr::binary(BinaryOp::Add, sum, part)).unwrap_or(Expr::integer(0, word));
    if ty.is_floating() && bits.ty != ty { math(WITH_BITS, bits, ty) } else { bits.cast(ty) }
}

/// A floating-point operation as an uninterpreted one. The provers' laws take all NaNs to be alike,
/// which their bits are not.
pub(super) fn bit_for_bit(expr: Expr) -> Expr {
    let (name, operands) = match expr.kind {
        _ if !expr.ty.is_floating() => return expr,
        ExprKind::Binary(op, a, b) => (format!("{op:?}"), vec![*a, *b]),
        ExprKind::Unary(op, a) => (format!("{op:?}"), vec![*a]),
        ExprKind::Cast(a) if a.ty.is_floating() => (format!("from {}", a.ty.size()), vec![*a]),
        kind => return Expr { kind, ..expr },
    };
    Expr { kind: ExprKind::Math(format!("{name} {}", expr.ty.size()).into(), operands), ty: expr.ty }
}

fn unsigned(ty: Scalar) -> Scalar {
    Scalar::Int { bits: ty.size().min(8) as u8 * 8, signed: false }
}

fn math(name: &str, operand: Expr, ty: Scalar) -> Expr {
    Expr { kind: ExprKind::Math(format!("{name}{}", ty.size()).into(), vec![operand]), ty }
}
