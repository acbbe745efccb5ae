//! Bit-fields, as shifts and masks on the bytes of their run.
//!
//! A run of adjacent bit-fields is one memory location in C, so a store to one writes all its bytes.
//! GCC computes with a bit-field of 33 to 63 bits in an *odd* type of just that width.

use presv_ir::{BinaryOp, Expr, Place, Scalar, Span, Step};

use super::assign::Yield;
use super::bits::{BYTE, Bits};
use super::object::{Object, Operand, Rvalue};
use super::types::CType;
use super::{Lowered, Lowerer, unmodelled};

/// The odd type in which an operator computes, if it does in one.
pub(super) fn odd_type(op: BinaryOp, left: &Rvalue, right: &Rvalue) -> Option<Scalar> {
    let yields = |it: &Rvalue| it.ty.is_integer() && (it.odd.is_some() || it.expr.ty.size() < 8);
    match op {
        BinaryOp::Shl | BinaryOp::Shr => left.odd.filter(|_| right.ty.is_integer()),
        _ if yields(left) && yields(right) => {
            // The wider wins, and of two that are as wide the unsigned one.
            let rank = |ty: &Scalar| ty.range().map(|(least, most)| (most - least, most));
            left.odd.into_iter().chain(right.odd).max_by_key(rank)
        }
        _ => None,
    }
}

impl Lowerer<'_> {
    pub(super) fn load_bits(&mut self, object: &Object, bits: Bits, span: Span) -> Lowered<Rvalue> {
        let (declared, mut word) = (self.accessible(&object.without_volatile(), span)?, None);
        self.charge(
            bits.pieces().count() * object.place.subscripts().map(super::size_of_tree).sum::<usize>(),
            span,
        )?;
        for (byte, mask, shift) in bits.pieces() {
            let piece = self.masked(Expr::load(byte_of(&object.place, byte), BYTE).cast(bits.word()), mask);
            let piece = self.shifted_right(piece, -shift);
            word = Some(word.map_or(piece.clone(), |lower| Expr::binary(BinaryOp::BitOr, lower, piece)));
        }
        let mut word = word.unwrap_or(Expr::integer(0, bits.word()));
        if object.is_volatile() {
            word =
                self.observe_load(object, word, span).map(|read| self.masked(read, (1 << bits.width) - 1))?;
        }
        Ok(self.extended(word, bits.width, declared.is_signed()))
    }

    /// Like [`Lowerer::update`].
    pub(super) fn update_bits(
        &mut self,
        mut target: Object,
        bits: Bits,
        (op, mut value): (Option<BinaryOp>, Rvalue),
        gives: Yield,
        span: Span,
    ) -> Lowered<Operand> {
        let declared = self.accessible(&target.without_volatile(), span)?;
        self.pin(&mut target.place, span);
        let mut old = None;
        if let Some(op) = op {
            let mut current = self.load_bits(&target, bits, span)?;
            current.expr = self.spill(current.expr, &current.ty, span);
            value = self.binary(op, current.clone(), value, span)?;
            old = Some(current);
        }
        let mut word = self.convert(value, &CType::number(declared), span)?.cast(bits.word());
        if word.as_const().is_none() {
            word = self.spill(word, &CType::number(bits.word()), span);
        }
        self.charge(
            bits.bytes as usize * (1 + target.place.subscripts().map(super::size_of_tree).sum::<usize>()),
            span,
        )?;
        let stored = self.masked(word.clone(), (1 << bits.width) - 1);
        if target.is_volatile() {
            self.observe_store(&target, stored.clone(), span)?;
        }
        for byte in 0..bits.bytes {
            let place = byte_of(&target.place, byte);
            let mut content = Expr::load(place.clone(), BYTE);
            if let Some((_, mask, shift)) = bits.pieces().find(|piece| piece.0 == byte) {
                let new = self.masked(self.shifted_right(word.clone(), shift), mask);
                let kept = (mask != 0xff).then(|| self.masked(content.cast(bits.word()), !mask & 0xff));
                content =
                    kept.map_or(new.clone(), |kept| Expr::binary(BinaryOp::BitOr, kept, new)).cast(BYTE);
            }
            self.code.assign(place, content, span);
        }
        Ok(match gives {
            Yield::New => Operand::Value(self.extended(stored, bits.width, declared.is_signed())),
            _ => old.filter(|_| gives == Yield::Old).map_or(Operand::Void, Operand::Value),
        })
    }

    /// An operator that computes in the odd type `ty`.
    pub(super) fn odd_binary(
        &mut self,
        op: BinaryOp,
        [left, right]: [Expr; 2],
        ty: Scalar,
        span: Span,
    ) -> Lowered<Rvalue> {
        use BinaryOp::*;
        let Scalar::Int { bits: width, signed } = ty else { return unmodelled("a bit-field of this type") };
        let wrapped = |this: &Self, value: Expr| {
            this.extended(
                this.masked(value.cast(Scalar::UNSIGNED_LONG), (1 << width) - 1),
                width.into(),
                signed,
            )
        };
        let left = wrapped(self, left).expr;
        let right = if matches!(op, Shl | Shr) {
            let count = self.held(right.cast(Scalar::UNSIGNED_LONG), span)?;
            self.assume(self.apply(Lt, &count, &Expr::integer(width.into(), count.ty)), span);
            count
        } else {
            wrapped(self, right).expr
        };
        if op.is_comparison() {
            return Ok(Rvalue::truth(Expr::binary(op, left, right)));
        } else if !signed || !matches!(op, Add | Sub | Mul | Div) {
            let word = if signed { Scalar::LONG } else { Scalar::UNSIGNED_LONG };
            return Ok(wrapped(self, Expr::binary(op, left.cast(word), right.cast(word))));
        }
        let exact = self.binary(op, Rvalue::number(left), Rvalue::number(right), span)?;
        let exact = self.held(exact.expr, span)?;
        let result = wrapped(self, exact.clone());
        self.require_fit(op, self.apply(Eq, &result.expr, &exact), span)?;
        Ok(result)
    }

    /// The promoted value of a bit-field that holds the bits of `word`.
    fn extended(&self, word: Expr, width: u64, signed: bool) -> Rvalue {
        let own = Scalar::Int { bits: width as u8, signed };
        let (ty, odd) = match width {
            ..32 => (Scalar::INT, None),
            32 | 64 => (own, None),
            _ => (Scalar::LONG, Some(own)),
        };
        let mut value = self.converted(word, ty);
        if signed && ty != own {
            let sign = Expr::integer(1 << (width - 1), ty);
            let flipped = self.simplified(Expr::binary(BinaryOp::BitXor, value, sign.clone()));
            value = self.simplified(Expr::binary(BinaryOp::Sub, flipped, sign));
        }
        Rvalue { odd, ..Rvalue::number(value) }
    }

    fn masked(&self, value: Expr, mask: i128) -> Expr {
        let mask = Expr::integer(mask, value.ty);
        self.simplified(Expr::binary(BinaryOp::BitAnd, value, mask))
    }

    fn shifted_right(&self, value: Expr, shift: i128) -> Expr {
        let op = if shift < 0 { BinaryOp::Shl } else { BinaryOp::Shr };
        if shift == 0 {
            value
        } else {
            self.simplified(Expr::binary(op, value, Expr::integer(shift.abs(), Scalar::INT)))
        }
    }
}

fn byte_of(run: &Place, byte: u64) -> Place {
    let mut place = run.clone();
    place.path.push(Step::Index(Expr::integer(byte.into(), Scalar::INT)));
    place
}
