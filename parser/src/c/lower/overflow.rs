//! Signed arithmetic under `-fwrapv` and `-ftrapv`, spelled out with operations that cannot overflow.

use presv_ir::{BinaryOp, Callee, Expr, InstrKind, Scalar, SignedOverflow, Span, Terminator};

use super::types::CType;
use super::{Lowered, Lowerer};

impl Lowerer<'_> {
    /// Does the dialect say what an overflow of this operation does?
    pub(super) fn defines_overflow(&self, op: BinaryOp, ty: Scalar) -> bool {
        ty.is_signed()
            && match self.program.dialect.signed_overflow {
                SignedOverflow::Undefined => false,
                SignedOverflow::Wraps => {
                    matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl)
                }
                SignedOverflow::Traps => {
                    matches!(op, BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul) && self.code.owner.is_some()
                }
            }
    }

    /// An operation for which [`Lowerer::defines_overflow`] holds.
    pub(super) fn with_defined_overflow(
        &mut self,
        op: BinaryOp,
        left: Expr,
        right: Expr,
        span: Span,
    ) -> Lowered<Expr> {
        if self.program.dialect.signed_overflow == SignedOverflow::Wraps {
            return Ok(self.wrapping(op, left, right));
        }
        let [left, right] =
            [left, right].map(|operand| match operand.as_const().is_some() || operand.as_var().is_some() {
                true => operand,
                false => self.spill(operand.clone(), &CType::number(operand.ty), span),
            });
        let overflows = self.overflows(op, &left, &right);
        if overflows.as_const().is_none_or(|known| known.is_true()) {
            let abort = self.declare_function("abort", Self::implicit_signature(), false, span)?;
            self.only_if(overflows, span, |this| {
                this.code.emit(
                    InstrKind::Call { result: None, callee: Callee::Function(abort), arguments: Vec::new() },
                    span,
                );
                this.code.leave(Terminator::Halt, span);
                Ok(())
            })?;
        }
        Ok(self.simplified(Expr::binary(op, left, right)))
    }

    fn wrapping(&self, op: BinaryOp, left: Expr, right: Expr) -> Expr {
        let (ty, unsigned) = (left.ty, Scalar::Int { bits: 8 * left.ty.size() as u8, signed: false });
        let right = if op == BinaryOp::Shl { right } else { self.converted(right, unsigned) };
        self.converted(self.simplified(Expr::binary(op, self.converted(left, unsigned), right)), ty)
    }

    fn overflows(&self, op: BinaryOp, left: &Expr, right: &Expr) -> Expr {
        use BinaryOp::*;
        let make = |op, a: &Expr, b: &Expr| self.simplified(Expr::binary(op, a.clone(), b.clone()));
        let (result, constant) =
            (self.wrapping(op, left.clone(), right.clone()), |value| Expr::integer(value, left.ty));
        match op {
            _ if left.ty.size() < 8 => {
                let wide = |value: &Expr| value.clone().cast(Scalar::LONG);
                make(Ne, &make(op, &wide(left), &wide(right)), &wide(&result))
            }
            Add => make(Ne, &make(Lt, right, &constant(0)), &make(Lt, &result, left)),
            Sub => make(Ne, &make(Gt, right, &constant(0)), &make(Lt, &result, left)),
            _ => {
                let is_lost =
                    make(And, &make(Ne, left, &constant(0)), &make(Ne, &make(Div, &result, left), right));
                let is_least = make(Eq, right, &constant(i64::MIN.into()));
                self.simplified(Expr::select(make(Eq, left, &constant(-1)), is_least, is_lost))
            }
        }
    }
}
