//! Builds the expressions of flat memory: addresses as numbers with exact arithmetic, and claims on them.

use presv_ir::{BinaryOp, Expr, ExprKind, Pointer, Scalar, UnaryOp, Value};

pub(super) fn number(offset: i64) -> Expr {
    Expr { kind: ExprKind::Const(Value::Pointer(Pointer { offset, ..Pointer::NULL })), ty: Scalar::Pointer }
}

/// An integer as a number with exact arithmetic.
pub(super) fn exact(integer: Expr) -> Expr {
    Expr { kind: ExprKind::Cast(Box::new(integer)), ty: Scalar::Pointer }
}

pub(super) fn offset(address: &Expr, bytes: u64) -> Expr {
    if bytes == 0 {
        address.clone()
    } else {
        Expr::binary(BinaryOp::Add, address.clone(), number(bytes as i64))
    }
}

/// An uninterpreted function that both sides share.
pub(super) fn unknown(name: &str, operands: Vec<Expr>, ty: Scalar) -> Expr {
    Expr { kind: ExprKind::Math(name.into(), operands), ty }
}

pub(super) fn all(claims: impl IntoIterator<Item = Expr>) -> Expr {
    claims.into_iter().reduce(|a, b| Expr::binary(BinaryOp::And, a, b)).unwrap_or(Expr::boolean(true))
}

pub(super) fn any(claims: impl IntoIterator<Item = Expr>) -> Expr {
    claims.into_iter().reduce(|a, b| Expr::binary(BinaryOp::Or, a, b)).unwrap_or(Expr::boolean(false))
}

pub(super) fn not(claim: Expr) -> Expr {
    Expr::unary(UnaryOp::Not, claim)
}

pub(super) fn less(a: Expr, b: Expr) -> Expr {
    Expr::binary(BinaryOp::Lt, a, b)
}
