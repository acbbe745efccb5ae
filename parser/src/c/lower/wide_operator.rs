//! The operators on `__int128`, spelled out over its two words.
//!
//! Each is undefined exactly where C says. A shift and a division trap through the same operator on
//! one word, and signed overflow through [`WideOp::Fits`].

use presv_ir::wide::WideOp;
use presv_ir::{BinaryOp, Expr, ExprKind, Scalar, SignedOverflow, Span};

use super::object::{Operand, Rvalue, Wide};
use super::types::CType;
use super::{Lowered, Lowerer, unmodelled};
use crate::c::syntax::ast::Unary;

const WORD: Scalar = Scalar::UNSIGNED_LONG;

impl Lowerer<'_> {
    pub(super) fn wide_unary(&mut self, op: Unary, operand: Operand, span: Span) -> Lowered<Operand> {
        let constant = |value| Operand::constant(value, Scalar::INT);
        match op {
            Unary::Minus => self.wide_binary(BinaryOp::Sub, constant(0), operand, span),
            Unary::Complement => self.wide_binary(BinaryOp::BitXor, operand, constant(-1), span),
            Unary::Not => self.wide_binary(BinaryOp::Eq, operand, constant(0), span),
            _ => Ok(operand),
        }
    }

    /// Any binary operator but `&&` and `||`, on operands of which one at least is wide.
    pub(super) fn wide_binary(
        &mut self,
        op: BinaryOp,
        left: Operand,
        right: Operand,
        span: Span,
    ) -> Lowered<Operand> {
        let types = [&left, &right].map(|operand| operand.ty().scalar());
        if let Some(real) = types.into_iter().flatten().find(|ty| ty.is_floating()).map(CType::number) {
            let (left, right) = (self.load_for(left, &real, span)?, self.load_for(right, &real, span)?);
            return self.binary(op, left, right, span).map(Operand::Value);
        }
        let signed = [&left, &right].into_iter().all(|operand| self.sign_of_wide(operand) != Some(false));
        let a = self.widened(left, signed, span)?;
        let words = if matches!(op, BinaryOp::Shl | BinaryOp::Shr) {
            let count = self.load(right, span).and_then(|count| self.as_integer(count, span))?;
            self.shifted_words(op, &a, count, span)?
        } else {
            let b = self.widened(right, signed, span)?;
            if op.is_comparison() {
                return Ok(Operand::Value(Rvalue::truth(self.compared_words(op, &a, &b))));
            }
            self.computed_words(op, &a, &b, span)?
        };
        Ok(Wide { words, magnitude: Wide::ANY, ..a }.into())
    }

    /// A binary operator on operands that are cheap to repeat.
    pub(super) fn apply(&self, op: BinaryOp, left: &Expr, right: &Expr) -> Expr {
        self.simplified(Expr::binary(op, left.clone(), right.clone()))
    }

    pub(super) fn on_words(&self, op: WideOp, operands: Vec<Expr>, ty: Scalar) -> Expr {
        let constants: Option<Vec<_>> = operands.iter().map(Expr::as_const).collect();
        let folded = constants.and_then(|constants| op.apply(&constants, ty).ok());
        Expr { kind: folded.map_or_else(|| ExprKind::Math(op.name().into(), operands), ExprKind::Const), ty }
    }

    pub(super) fn is_nonzero(&self, words: [Expr; 2]) -> Expr {
        let [low, high] = words.map(|word| self.apply(BinaryOp::Ne, &word, &Expr::integer(0, WORD)));
        self.apply(BinaryOp::Or, &low, &high)
    }

    /// Signed arithmetic in a type that the blocks do not have overflows unless its result `fits`.
    pub(super) fn require_fit(&mut self, op: BinaryOp, fits: Expr, span: Span) -> Lowered<()> {
        match self.program.dialect.signed_overflow {
            _ if fits == Expr::boolean(true) => {}
            SignedOverflow::Wraps if !matches!(op, BinaryOp::Div | BinaryOp::Rem) => {}
            SignedOverflow::Traps => return unmodelled("arithmetic in this type under `-ftrapv`"),
            _ => {
                let fits = self.on_words(WideOp::Fits, vec![fits], Scalar::Bool);
                self.held(Expr::unary(presv_ir::UnaryOp::Assume, fits), span)?;
            }
        }
        Ok(())
    }

    fn computed_words(&mut self, op: BinaryOp, a: &Wide, b: &Wide, span: Span) -> Lowered<[Expr; 2]> {
        use BinaryOp::*;
        let ([a_low, a_high], [b_low, b_high]) = (&a.words, &b.words);
        if matches!(op, Div | Rem) {
            return self.divided_words(op, a, b, span);
        }
        let low = self.held(self.apply(op, a_low, b_low), span)?;
        let high = match op {
            Add | Sub => {
                let carry =
                    if op == Add { self.apply(Lt, &low, a_low) } else { self.apply(Lt, a_low, b_low) };
                self.apply(op, &self.apply(op, a_high, b_high), &carry.cast(WORD))
            }
            Mul => {
                let carry = self.on_words(WideOp::HighProduct, vec![a_low.clone(), b_low.clone()], WORD);
                let crossed =
                    self.apply(Add, &self.apply(Mul, a_low, b_high), &self.apply(Mul, a_high, b_low));
                self.apply(Add, &carry, &crossed)
            }
            _ => self.apply(op, a_high, b_high),
        };
        let high = self.held(high, span)?;
        let is_negative =
            |high: &Expr| self.apply(Lt, &high.clone().cast(Scalar::LONG), &Expr::integer(0, Scalar::LONG));
        let fits = match op {
            Add | Sub if a.signed && a.magnitude.max(b.magnitude) == Wide::ANY => {
                let cannot_grow =
                    self.apply(if op == Add { Ne } else { Eq }, &is_negative(a_high), &is_negative(b_high));
                self.apply(Or, &cannot_grow, &self.apply(Eq, &is_negative(&high), &is_negative(a_high)))
            }
            Mul if a.signed && a.magnitude + b.magnitude >= Wide::ANY => {
                self.on_words(WideOp::ProductFits, [&a.words[..], &b.words].concat(), Scalar::Bool)
            }
            _ => Expr::boolean(true),
        };
        self.require_fit(op, fits, span)?;
        Ok([low, high])
    }

    fn divided_words(&mut self, op: BinaryOp, a: &Wide, b: &Wide, span: Span) -> Lowered<[Expr; 2]> {
        let constant = |value| Expr::integer(value, WORD);
        let divisor = self.is_nonzero(b.words.clone()).cast(WORD);
        self.held(self.apply(BinaryOp::Div, &constant(1), &divisor), span)?;
        let operands = [&a.words[..], &b.words].concat();
        if a.signed && a.magnitude == Wide::ANY {
            let differences = operands.iter().zip([0, 1 << 63, -1, -1]).rev();
            let differences = differences.map(|(word, edge)| self.apply(BinaryOp::Ne, word, &constant(edge)));
            let fits =
                differences.fold(Expr::boolean(false), |any, one| self.apply(BinaryOp::Or, &any, &one));
            self.require_fit(op, fits, span)?;
        }
        let [low, high] = [false, true].map(|high| {
            let op = WideOp::Divide { signed: a.signed, remainder: op == BinaryOp::Rem, high };
            self.on_words(op, operands.clone(), WORD)
        });
        Ok([self.held(low, span)?, self.held(high, span)?])
    }

    fn shifted_words(&mut self, op: BinaryOp, value: &Wide, count: Expr, span: Span) -> Lowered<[Expr; 2]> {
        use BinaryOp::*;
        let count = self.held(count, span)?;
        let (constant, zero) = (|value| Expr::integer(value, count.ty), Expr::integer(0, WORD));
        self.held(self.apply(Shr, &zero, &self.apply(Shr, &count, &constant(1))), span)?;
        let (within, is_far) =
            (self.apply(BitAnd, &count, &constant(63)), self.apply(Ge, &count, &constant(64)));
        // The bits that go from one word to the other. Two steps, since a shift by 64 is undefined.
        let crossing = |op, word: &Expr| {
            self.apply(op, &self.apply(op, word, &constant(1)), &self.apply(Sub, &constant(63), &within))
        };
        let choose = |far: Expr, near: Expr| self.simplified(Expr::select(is_far.clone(), far, near));
        let [low, high] = &value.words;
        let [low, high] = if op == Shl {
            let (moved, near) = (self.apply(Shl, low, &within), self.apply(Shl, high, &within));
            [choose(zero, moved.clone()), choose(moved, self.apply(Add, &near, &crossing(Shr, low)))]
        } else {
            let top = high.clone().cast(Scalar::Int { bits: 64, signed: value.signed });
            let fill = if value.signed { self.apply(Shr, &top, &constant(63)).cast(WORD) } else { zero };
            let (moved, near) = (self.apply(Shr, &top, &within).cast(WORD), self.apply(Shr, low, &within));
            [choose(moved.clone(), self.apply(Add, &near, &crossing(Shl, high))), choose(fill, moved)]
        };
        Ok([self.held(low, span)?, self.held(high, span)?])
    }

    fn compared_words(&self, op: BinaryOp, a: &Wide, b: &Wide) -> Expr {
        use BinaryOp::*;
        let [a_high, b_high] =
            [a, b].map(|it| it.words[1].clone().cast(Scalar::Int { bits: 64, signed: a.signed }));
        let (by_low, by_high) = (self.apply(op, &a.words[0], &b.words[0]), self.apply(op, &a_high, &b_high));
        match op {
            Eq => self.apply(And, &by_high, &by_low),
            Ne => self.apply(Or, &by_high, &by_low),
            _ => self.simplified(Expr::select(self.apply(Eq, &a_high, &b_high), by_low, by_high)),
        }
    }
}
