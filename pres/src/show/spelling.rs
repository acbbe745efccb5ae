//! Adds the casts without which the text of an expression would be read back with other types.
//!
//! A constant is shown without a suffix, and is read as having the type of the operand beside it.

use presv_ir::{BinaryOp, Expr, ExprKind, Scalar};

pub(super) fn spell_out(expr: &mut Expr) {
    expr.walk_mut(&mut |part| {
        match &mut part.kind {
            ExprKind::Binary(BinaryOp::Shl | BinaryOp::Shr, a, _) | ExprKind::Unary(_, a) => show_type(a),
            ExprKind::Binary(_, a, b) | ExprKind::Select(_, a, b) if b.as_const().is_some() => show_type(a),
            _ => {}
        }
        // The reader promotes narrow operands, as C does.
        if matches!(
            (&part.kind, part.ty),
            (ExprKind::Binary(..) | ExprKind::Unary(..), Scalar::Int { bits: ..32, .. })
        ) {
            cast(part);
        }
    });
}

/// For a value with no operand beside it.
pub(super) fn show_type(expr: &mut Expr) {
    if expr.as_const().is_some() && !matches!(expr.ty, Scalar::INT | Scalar::Double | Scalar::Bool) {
        cast(expr);
    }
}

fn cast(expr: &mut Expr) {
    expr.kind = ExprKind::Cast(Box::new(expr.clone()));
}
