//! Recognises minimum, maximum, floor and ceiling by what an expression computes, never by a name,
//! and folds constants.
//!
//! A rewritten expression has the same value wherever the original has one. It traps in the same
//! cases, except that [`Overflow::Hidden`] drops the overflow that cancels inside a spelled-out floor or ceiling.

mod division;
mod rounding;

use crate::{BinaryOp, Expr, ExprKind, UnaryOp, Value, ops};

/// Does overflow that cancels inside a floor or a ceiling, such as that of `n + d` in `n + d - 1`, have to show?
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    Kept,
    Hidden,
}

/// Rewrites every idiom in an expression, from the leaves up.
pub fn simplify_idioms(expr: &mut Expr) {
    expr.walk_mut(&mut |node| *node = simplified(take(node), Overflow::Hidden));
}

/// Rewrites the root of an expression whose operands are simplified already.
pub fn simplified(expr: Expr, overflow: Overflow) -> Expr {
    if let Some(value) = constant(&expr) {
        return Expr { kind: ExprKind::Const(value), ty: expr.ty };
    }
    let rounded = if overflow == Overflow::Hidden { division::recognise(&expr) } else { None };
    if let Some(rewritten) = rounded.or_else(|| rounding::in_integers(&expr)) {
        return rewritten;
    }
    match expr.kind {
        ExprKind::Select(condition, then, otherwise) => select(*condition, *then, *otherwise),
        ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) if left.as_const().is_some() => {
            if left.as_const() == Some((op == BinaryOp::And).into()) {
                *right
            } else {
                *left
            }
        }
        kind => Expr { kind, ty: expr.ty },
    }
}

/// Moves an expression out, and leaves a constant.
pub fn take(expr: &mut Expr) -> Expr {
    std::mem::replace(expr, Expr::boolean(false))
}

/// The value of an operator on constants, unless it traps.
fn constant(expr: &Expr) -> Option<Value> {
    match &expr.kind {
        ExprKind::Unary(op, operand) => ops::unary(*op, operand.as_const()?, operand.ty).ok(),
        ExprKind::Binary(op, left, right) => {
            ops::binary(*op, left.as_const()?, right.as_const()?, left.ty).ok()
        }
        ExprKind::Cast(operand) => ops::cast(operand.as_const()?, operand.ty, expr.ty).ok(),
        _ => None,
    }
}

fn select(condition: Expr, then: Expr, otherwise: Expr) -> Expr {
    if let Some(value) = condition.as_const() {
        return if value.is_true() { then } else { otherwise };
    }
    match extremum(&condition, &then, &otherwise) {
        Some(op) => Expr::binary(op, then, otherwise),
        None => Expr::select(condition, then, otherwise),
    }
}

/// The condition evaluates both operands, so `Min` and `Max` trap exactly when the choice does.
fn extremum(condition: &Expr, then: &Expr, otherwise: &Expr) -> Option<BinaryOp> {
    let (op, left, right) = match &condition.kind {
        ExprKind::Unary(UnaryOp::Not, opposite) => return extremum(opposite, otherwise, then),
        ExprKind::Binary(op, left, right) if then.ty.is_integer() => (op, &**left, &**right),
        _ => return None,
    };
    let (smaller, larger) = match op {
        BinaryOp::Lt | BinaryOp::Le => (left, right),
        BinaryOp::Gt | BinaryOp::Ge => (right, left),
        _ => return None,
    };
    if (then, otherwise) == (smaller, larger) {
        Some(BinaryOp::Min)
    } else {
        ((then, otherwise) == (larger, smaller)).then_some(BinaryOp::Max)
    }
}
