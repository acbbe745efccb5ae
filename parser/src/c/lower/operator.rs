//! C's conversions, and its operators on values.

use presv_ir::{BinaryOp, Expr, ExprKind, Scalar, Span, UnaryOp, Value};

use super::bit_fields::odd_type;
use super::object::{Operand, Rvalue, address};
use super::types::{CType, Shape, common, promoted};
use super::{Lowered, Lowerer, invalid, unmodelled};
use crate::c::syntax::ast::Unary;

impl Lowerer<'_> {
    /// Converts as an assignment or a cast does.
    pub(super) fn convert(&self, value: Rvalue, ty: &CType, span: Span) -> Lowered<Expr> {
        let from = value.expr.ty;
        match ty.scalar() {
            Some(Scalar::Bool) => Ok(self.truth(value)),
            Some(to)
                if ![from, to].contains(&Scalar::Pointer) || !(from.is_floating() || to.is_floating()) =>
            {
                Ok(self.converted(value.expr, to))
            }
            None if matches!(ty.shape, Shape::Opaque(..) | Shape::Record(_)) => {
                unmodelled(format!("a value of type `{}`", self.show(ty)))
            }
            _ => invalid(
                span,
                format!("`{}` cannot be converted to `{}`", self.show(&value.ty), self.show(ty)),
            ),
        }
    }

    pub(super) fn converted(&self, expr: Expr, to: Scalar) -> Expr {
        if expr.ty == to { expr } else { self.simplified(expr.cast(to)) }
    }

    /// Whether the value differs from zero.
    pub(super) fn truth(&self, value: Rvalue) -> Expr {
        let ty = promoted(value.expr.ty);
        match value.expr.kind {
            _ if value.expr.ty == Scalar::Bool => value.expr,
            ExprKind::Cast(inner) if inner.ty == Scalar::Bool => *inner,
            _ => {
                let zero = Expr { kind: ExprKind::Const(Value::zero(ty)), ty };
                self.simplified(Expr::binary(BinaryOp::Ne, value.expr.cast(ty), zero))
            }
        }
    }

    pub(super) fn negation(&self, condition: Expr) -> Expr {
        match condition.kind {
            ExprKind::Binary(BinaryOp::Ne, left, right) => Expr::binary(BinaryOp::Eq, *left, *right),
            ExprKind::Unary(UnaryOp::Not, opposite) => *opposite,
            _ => self.simplified(Expr::unary(UnaryOp::Not, condition)),
        }
    }

    /// The promoted value of an integer.
    pub(super) fn as_integer(&self, value: Rvalue, span: Span) -> Lowered<Expr> {
        match value.ty.scalar() {
            Some(ty) if ty.is_integer() => Ok(value.expr.cast(promoted(ty))),
            _ => invalid(span, format!("expected an integer, not `{}`", self.show(&value.ty))),
        }
    }

    pub(super) fn unary(&mut self, op: Unary, operand: Rvalue, span: Span) -> Lowered<Rvalue> {
        let expr = match (op, operand.ty.as_number().map(promoted)) {
            (Unary::Not, _) => return Ok(Rvalue::truth(self.negation(self.truth(operand)))),
            (Unary::Plus, _) if operand.odd.is_some() => return Ok(operand),
            (Unary::Minus | Unary::Complement, _) if operand.odd.is_some() => {
                let (op, left) = if op == Unary::Minus { (BinaryOp::Sub, 0) } else { (BinaryOp::BitXor, -1) };
                return self.binary(op, Rvalue::number(Expr::integer(left, Scalar::INT)), operand, span);
            }
            (Unary::Complement, _) => Expr::unary(UnaryOp::BitNot, self.as_integer(operand, span)?),
            (Unary::Minus, Some(ty)) if self.defines_overflow(BinaryOp::Sub, ty) => {
                self.with_defined_overflow(BinaryOp::Sub, Expr::integer(0, ty), operand.expr.cast(ty), span)?
            }
            (Unary::Minus, Some(ty)) => Expr::unary(UnaryOp::Neg, operand.expr.cast(ty)),
            (Unary::Plus, Some(ty)) => operand.expr.cast(ty),
            _ => return invalid(span, format!("expected a number, not `{}`", self.show(&operand.ty))),
        };
        Ok(Rvalue::number(self.simplified(expr)))
    }

    /// Any binary operator but `&&` and `||`.
    pub(super) fn binary(
        &mut self,
        op: BinaryOp,
        left: Rvalue,
        right: Rvalue,
        span: Span,
    ) -> Lowered<Rvalue> {
        use BinaryOp::*;
        let (Some(left_type), Some(right_type)) = (left.ty.as_number(), right.ty.as_number()) else {
            return self.on_pointers(op, left, right, span);
        };
        if let Some(ty) = odd_type(op, &left, &right) {
            return self.odd_binary(op, [left.expr, right.expr], ty, span);
        }
        let ty = common(left_type, right_type);
        let (left, right) = match op {
            Rem | Shl | Shr | BitAnd | BitOr | BitXor if !ty.is_integer() => {
                return self.misfit(op, &left, &right, span);
            }
            Shl | Shr => (left.expr.cast(promoted(left_type)), right.expr.cast(promoted(right_type))),
            _ => (left.expr.cast(ty), right.expr.cast(ty)),
        };
        if self.defines_overflow(op, left.ty) {
            return self.with_defined_overflow(op, left, right, span).map(Rvalue::number);
        }
        let expr = self.simplified(Expr::binary(op, left, right));
        Ok(if op.is_comparison() { Rvalue::truth(expr) } else { Rvalue::number(expr) })
    }

    fn on_pointers(&mut self, op: BinaryOp, left: Rvalue, right: Rvalue, span: Span) -> Lowered<Rvalue> {
        match op {
            _ if left.expr.ty.is_floating() || right.expr.ty.is_floating() => {
                self.misfit(op, &left, &right, span)
            }
            _ if op.is_comparison() => {
                let (left, right) = (left.expr.cast(Scalar::Pointer), right.expr.cast(Scalar::Pointer));
                Ok(Rvalue::truth(self.simplified(Expr::binary(op, left, right))))
            }
            BinaryOp::Add if left.ty.is_integer() => self.on_pointers(op, right, left, span),
            BinaryOp::Add | BinaryOp::Sub if right.ty.is_integer() => {
                let mut offset = self.as_integer(right, span)?;
                if op == BinaryOp::Sub {
                    offset = self.simplified(Expr::unary(UnaryOp::Neg, offset.cast(Scalar::LONG)));
                }
                let (ty, in_array) = (left.ty.clone(), left.in_array);
                match self.element(left, offset, span)? {
                    Operand::Object(element) => {
                        let in_array = in_array
                            && element.place.path.len() > usize::from(element.place.root().is_none());
                        Ok(Rvalue { expr: address(element.place), ty, in_array, odd: None })
                    }
                    function => self.load(function, span),
                }
            }
            BinaryOp::Sub => {
                let Some(element) = left.ty.pointee() else { return self.misfit(op, &left, &right, span) };
                let size = self.size_of(element, span)?.cast(Scalar::LONG);
                let unit = size.as_integer().and_then(|size| u32::try_from(size).ok()).unwrap_or(1).max(1);
                let bytes = Expr {
                    kind: ExprKind::Distance(Box::new(left.expr), Box::new(right.expr), unit),
                    ty: Scalar::LONG,
                };
                Ok(Rvalue::number(if size.as_integer() == Some(1) {
                    bytes
                } else {
                    Expr::binary(BinaryOp::Div, bytes, size)
                }))
            }
            _ => self.misfit(op, &left, &right, span),
        }
    }

    fn misfit(&self, op: BinaryOp, left: &Rvalue, right: &Rvalue, span: Span) -> Lowered<Rvalue> {
        invalid(
            span,
            format!(
                "`{}` does not apply to `{}` and `{}`",
                op.symbol(),
                self.show(&left.ty),
                self.show(&right.ty)
            ),
        )
    }
}
