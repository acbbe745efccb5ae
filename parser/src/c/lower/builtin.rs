//! Calls that the compiler or a macro of the library turns into something else.

use super::object::{Operand, Rvalue};
use super::types::CType;
use super::{Lowered, Lowerer, atomic, invalid};
use crate::Span;
use crate::c::syntax::ast::ExprId;
use crate::c::token::Symbol;
use crate::ir::{BinaryOp, Expr, ExprKind, Scalar, UnaryOp, Value};

impl Lowerer<'_> {
    /// The result of a call to `name`, if that is such a function.
    pub(super) fn builtin(
        &mut self,
        symbol: Symbol,
        arguments: &[ExprId],
        wanted: bool,
        span: Span,
    ) -> Lowered<Option<Operand>> {
        let (name, is_declared) = (self.text(symbol), self.scopes.get(symbol).is_some());
        if let Some(operation) = atomic::operation(name).filter(|_| !is_declared) {
            return self.atomic_call(name, operation, arguments, wanted, span).map(Some);
        }
        let real = |value, ty| Expr { kind: ExprKind::Const(Value::Float(value)), ty };
        let short = name.strip_prefix("__builtin_");
        let value = match (short, short.unwrap_or(name), arguments) {
            (Some("expect"), _, &[value, expected]) => {
                self.discard(expected)?;
                let (value, long) = (self.value(value)?, CType::number(Scalar::LONG));
                Rvalue::number(self.convert(value, &long, span)?)
            }
            (Some("prefetch"), _, &[address, ..]) => {
                return self.discard(address).map(|()| Some(Operand::Void));
            }
            (Some("choose_expr"), _, &[condition, then, otherwise]) => {
                let chosen = if self.integer_constant(condition)? != 0 { then } else { otherwise };
                return self.operand(chosen, wanted).map(Some);
            }
            (Some("inf" | "huge_val"), _, []) => Rvalue::number(real(f64::INFINITY, Scalar::Double)),
            (Some("inff" | "huge_valf"), _, []) => Rvalue::number(real(f64::INFINITY, Scalar::Float)),
            (Some("nan"), _, [_]) => Rvalue::number(real(f64::NAN, Scalar::Double)),
            (Some("nanf"), _, [_]) => Rvalue::number(real(f64::NAN, Scalar::Float)),
            (_, test @ ("isnan" | "isinf" | "isinf_sign" | "isfinite"), &[operand]) => {
                let operand = self.value(operand)?.expr;
                let ty = operand.ty;
                if !ty.is_floating() {
                    return invalid(span, format!("`{name}` takes a floating value"));
                }
                self.charge(super::size_of_tree(&operand), span)?;
                let is =
                    |value| Expr::binary(BinaryOp::Eq, operand.clone(), real(value, ty)).cast(Scalar::INT);
                Rvalue::truth(match test {
                    "isnan" => Expr::binary(BinaryOp::Ne, operand.clone(), operand),
                    "isfinite" => Expr::binary(
                        BinaryOp::Lt,
                        Expr::unary(UnaryOp::Abs, operand),
                        real(f64::INFINITY, ty),
                    ),
                    // glibc gives the sign of an infinity.
                    _ => Expr::binary(BinaryOp::Sub, is(f64::INFINITY), is(f64::NEG_INFINITY)),
                })
            }
            _ => return Ok(None),
        };
        Ok(Some(Operand::Value(value)))
    }
}
