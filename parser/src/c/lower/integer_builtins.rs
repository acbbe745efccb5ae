//! GCC's functions that count and swap bits or check for overflow, spelled out with operators.

use presv_ir::{BinaryOp, Expr, Scalar, Span, UnaryOp};

use super::assign::Yield;
use super::effects::{Access, Event};
use super::object::{Operand, Rvalue};
use super::types::CType;
use super::{Lowered, Lowerer, unmodelled};
use crate::c::syntax::ast::ExprId;

impl Lowerer<'_> {
    /// The result of `__builtin_NAME`, if that is one of them.
    pub(super) fn integer_builtin(
        &mut self,
        name: &str,
        arguments: &[ExprId],
        span: Span,
    ) -> Lowered<Option<Rvalue>> {
        let stem = name.trim_end_matches('l');
        let value = match (stem, arguments) {
            ("popcount" | "parity" | "clz" | "ctz" | "ffs", &[operand]) => {
                let word = self.word(operand, if stem == name { 32 } else { 64 }, span)?;
                self.counted(stem, word, span)?.cast(Scalar::INT)
            }
            ("bswap16" | "bswap32" | "bswap64", &[operand]) => {
                let word = self.word(operand, name["bswap".len()..].parse().unwrap_or(64), span)?;
                self.swapped(word)
            }
            (_, &[left, right, result]) => match checked_operation(name) {
                Some(operation) => self.checked(operation, [left, right, result], span)?,
                None => return Ok(None),
            },
            _ => return Ok(None),
        };
        Ok(Some(Rvalue::number(value)))
    }

    fn word(&mut self, operand: ExprId, bits: u8, span: Span) -> Lowered<Expr> {
        let ty = CType::number(Scalar::Int { bits, signed: false });
        let value = self.value_for(operand, &ty)?;
        self.convert(value, &ty, span).and_then(|word| self.held(word, span))
    }

    fn counted(&mut self, name: &str, mut word: Expr, span: Span) -> Lowered<Expr> {
        use BinaryOp::*;
        let (ty, bits) = (word.ty, 8 * i128::from(word.ty.size()));
        let constant = |value| Expr::integer(value, ty);
        let is_set = self.apply(Ne, &word, &constant(0));
        if matches!(name, "clz" | "ctz") {
            self.held(self.simplified(Expr::unary(UnaryOp::Assume, is_set.clone())), span)?;
        }
        let distances = || (0..bits.ilog2()).map(|step| 1 << step);
        match name {
            "clz" => {
                for distance in distances() {
                    word = self
                        .held(self.apply(BitOr, &word, &self.apply(Shr, &word, &constant(distance))), span)?;
                }
            }
            "ctz" | "ffs" => {
                word = self.held(self.apply(BitXor, &word, &self.apply(Sub, &word, &constant(1))), span)?
            }
            _ => {}
        }
        // Neighbouring groups of bits add up, until one group is left.
        for distance in distances() {
            let mask = constant(((1 << bits) - 1) / ((1 << distance) + 1));
            let upper = self.apply(BitAnd, &self.apply(Shr, &word, &constant(distance)), &mask);
            word = self.held(self.apply(Add, &self.apply(BitAnd, &word, &mask), &upper), span)?;
        }
        Ok(match name {
            "parity" => self.apply(BitAnd, &word, &constant(1)),
            "clz" => self.apply(Sub, &constant(bits), &word),
            "ctz" => self.apply(Sub, &word, &constant(1)),
            "ffs" => self.simplified(Expr::select(is_set, word, constant(0))),
            _ => word,
        })
    }

    fn swapped(&self, word: Expr) -> Expr {
        let (ty, last) = (word.ty, 8 * i128::from(word.ty.size()) - 8);
        let word = word.cast(if ty.size() == 8 { ty } else { Scalar::UNSIGNED });
        let constant = |value| Expr::integer(value, word.ty);
        let bytes = (0..=last).step_by(8).map(|from| {
            let byte = self.apply(
                BinaryOp::BitAnd,
                &self.apply(BinaryOp::Shr, &word, &constant(from)),
                &constant(255),
            );
            self.apply(BinaryOp::Shl, &byte, &constant(last - from))
        });
        bytes.fold(constant(0), |all, byte| self.apply(BinaryOp::BitOr, &all, &byte)).cast(ty)
    }

    /// Stores the exact result as it wraps, and tells whether that changed it. With `converts`, the
    /// operands first get the type of the result.
    fn checked(
        &mut self,
        (op, converts): (BinaryOp, bool),
        operands: [ExprId; 3],
        span: Span,
    ) -> Lowered<Expr> {
        let [left, right, result] = operands;
        let (left, right, result) = (self.value(left)?, self.value(right)?, self.value(result)?);
        let result = self.object_behind(result, span)?;
        let Some(ty @ Scalar::Int { .. }) =
            result.ty.scalar().filter(|_| left.ty.is_integer() && right.ty.is_integer())
        else {
            return unmodelled("a check for overflow in this type");
        };
        let [left, right] = [left.expr, right.expr].map(|it| if converts { it.cast(ty) } else { it });
        let is_short = [left.ty, right.ty, ty].iter().all(|ty| ty.size() <= 4)
            && (op != BinaryOp::Mul || Scalar::INT.holds(left.ty) || Scalar::INT.holds(right.ty));
        let (stored, overflows) = if is_short {
            let exact =
                self.held(self.apply(op, &left.cast(Scalar::LONG), &right.cast(Scalar::LONG)), span)?;
            let stored = exact.clone().cast(ty);
            (Rvalue::number(stored.clone()), self.apply(BinaryOp::Ne, &stored.cast(Scalar::LONG), &exact))
        } else {
            // No exact result is congruent modulo 2^128 to another value of 64 bits.
            let left = self.widened(Operand::Value(Rvalue::number(left)), false, span)?;
            let exact = self.wide_binary(op, left.into(), Operand::Value(Rvalue::number(right)), span)?;
            let stored = self.load_for(exact.clone(), &result.ty, span)?;
            let differs = self.wide_binary(BinaryOp::Ne, exact, Operand::Value(stored.clone()), span)?;
            (stored, self.load(differs, span)?.expr)
        };
        self.code.events.push(Event::Write(Access::of(&self.program, &result.place)));
        self.code.writing_calls += 1;
        self.update(result, None, stored, Yield::Nothing, span)?;
        Ok(overflows)
    }
}

/// The operator of a name such as `add_overflow` or `umull_overflow`, and whether the name has a type.
fn checked_operation(name: &str) -> Option<(BinaryOp, bool)> {
    let name = name.strip_suffix("_overflow")?;
    [("add", BinaryOp::Add), ("sub", BinaryOp::Sub), ("mul", BinaryOp::Mul)].into_iter().find_map(
        |(word, op)| match name.split_once(word)? {
            ("", "") => Some((op, false)),
            ("s" | "u", "" | "l" | "ll") => Some((op, true)),
            _ => None,
        },
    )
}
