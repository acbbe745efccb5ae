//! Calls that the compiler or a macro of the library turns into something else.

use presv_ir::{BinaryOp, Expr, ExprKind, Scalar, Span, Terminator, UnaryOp, Value};

use super::object::{Operand, Rvalue};
use super::types::{CType, common};
use super::{Lowered, Lowerer, atomic, invalid, size_of_tree, unmodelled};
use crate::c::syntax::ast::ExprId;
use crate::c::token::Symbol;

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
        let short = name.strip_prefix("__builtin_");
        let computes = match name {
            "htonl" | "ntohl" => Some("bswap32"),
            "htons" | "ntohs" => Some("bswap16"),
            _ => short,
        };
        if let Some(short) = computes
            && let Some(value) = self.integer_builtin(short, arguments, span)?
        {
            return Ok(Some(Operand::Value(value)));
        }
        let value = match (short, short.unwrap_or(name), arguments) {
            (Some(name @ ("va_start" | "va_copy" | "va_end")), ..) => {
                return self.set_list(name, arguments, span).map(|()| Some(Operand::Void));
            }
            (Some("trap"), _, []) => {
                self.call_intrinsic("__builtin_trap", None, Vec::new(), span)?;
                self.code.leave(Terminator::Halt, span);
                return Ok(Some(Operand::Void));
            }
            (Some("expect"), _, &[value, expected]) => {
                self.discard(expected)?;
                let (value, long) = (self.value(value)?, CType::number(Scalar::LONG));
                Rvalue::number(self.convert(value, &long, span)?)
            }
            (Some("prefetch"), _, &[address, ..]) => {
                return self.discard(address).map(|()| Some(Operand::Void));
            }
            (Some("assume"), _, &[condition]) => {
                return self.assume_truth_of(condition, span).map(|()| Some(Operand::Void));
            }
            (Some("unreachable"), _, []) => {
                self.assume(Expr::boolean(false), span);
                return Ok(Some(Operand::Void));
            }
            (Some("assume_aligned"), _, &[pointer, ref numbers @ ..]) if matches!(numbers.len(), 1 | 2) => {
                self.assume_aligned(pointer, numbers, span)?
            }
            (Some("choose_expr"), _, &[condition, then, otherwise]) => {
                let chosen = if self.integer_constant(condition)? != 0 { then } else { otherwise };
                return self.operand(chosen, wanted).map(Some);
            }
            (Some("inf" | "huge_val"), _, []) => Rvalue::number(real(f64::INFINITY, Scalar::Double)),
            (Some("inff" | "huge_valf"), _, []) => Rvalue::number(real(f64::INFINITY, Scalar::Float)),
            (Some("nan"), _, [_]) => Rvalue::number(real(f64::NAN, Scalar::Double)),
            (Some("nanf"), _, [_]) => Rvalue::number(real(f64::NAN, Scalar::Float)),
            (_, test @ ("isnan" | "isinf" | "isinf_sign" | "isfinite" | "isnormal"), &[operand]) => {
                let [operand] = self.floating_operands([operand], span)?;
                Rvalue::truth(classified(test, operand)?)
            }
            (
                _,
                test @ ("isless" | "islessequal" | "isgreater" | "isgreaterequal" | "islessgreater"
                | "isunordered"),
                &[left, right],
            ) => Rvalue::truth(compared(test, self.floating_operands([left, right], span)?)),
            // `signbit` tells NaNs apart.
            (_, "signbit" | "fpclassify", _) => return unmodelled(format!("`{name}`")),
            _ => return Ok(None),
        };
        Ok(Some(Operand::Value(value)))
    }

    /// The operands of a macro of `math.h`, in their common type. The caller may copy them.
    fn floating_operands<const N: usize>(&mut self, operands: [ExprId; N], span: Span) -> Lowered<[Expr; N]> {
        let mut values = [(); N].map(|()| Expr::boolean(false));
        for (value, operand) in values.iter_mut().zip(operands) {
            *value = self.value(operand)?.expr;
            self.charge(2 * size_of_tree(value), span)?;
        }
        let ty = values.iter().fold(Scalar::INT, |ty, value| common(ty, value.ty));
        if !ty.is_floating() || values.iter().any(|value| value.ty == Scalar::Pointer) {
            return invalid(span, "this takes a floating value");
        }
        Ok(values.map(|value| value.cast(ty)))
    }
}

fn real(value: f64, ty: Scalar) -> Expr {
    Expr { kind: ExprKind::Const(Value::Float(value)), ty }
}

fn classified(test: &str, value: Expr) -> Lowered<Expr> {
    let magnitude =
        |op, bound| Expr::binary(op, Expr::unary(UnaryOp::Abs, value.clone()), real(bound, value.ty));
    let is = |constant| Expr::binary(BinaryOp::Eq, value.clone(), real(constant, value.ty)).cast(Scalar::INT);
    Ok(match test {
        "isnan" => Expr::binary(BinaryOp::Ne, value.clone(), value),
        "isfinite" => magnitude(BinaryOp::Lt, f64::INFINITY),
        "isnormal" => {
            let least = match value.ty {
                Scalar::Float => f32::MIN_POSITIVE.into(),
                Scalar::Double => f64::MIN_POSITIVE,
                _ => return unmodelled("`isnormal` on a `long double`"),
            };
            Expr::binary(
                BinaryOp::And,
                magnitude(BinaryOp::Ge, least),
                magnitude(BinaryOp::Lt, f64::INFINITY),
            )
        }
        // glibc's `isinf` gives the sign of an infinity.
        _ => Expr::binary(BinaryOp::Sub, is(f64::INFINITY), is(f64::NEG_INFINITY)),
    })
}

fn compared(test: &str, [left, right]: [Expr; 2]) -> Expr {
    let holds = |op| Expr::binary(op, left.clone(), right.clone());
    let is_nan = |value: &Expr| Expr::binary(BinaryOp::Ne, value.clone(), value.clone()).cast(Scalar::INT);
    match test {
        "isless" => holds(BinaryOp::Lt),
        "islessequal" => holds(BinaryOp::Le),
        "isgreater" => holds(BinaryOp::Gt),
        "isgreaterequal" => holds(BinaryOp::Ge),
        "islessgreater" => Expr::binary(BinaryOp::Or, holds(BinaryOp::Lt), holds(BinaryOp::Gt)),
        // Not `||`: both operands are evaluated, and either may trap.
        _ => Expr::binary(BinaryOp::BitOr, is_nan(&left), is_nan(&right)),
    }
}
