//! `__int128`: where its values are read, converted and stored.
//!
//! In storage it is a struct of two words, so it is laid out, passed and returned like one. As a value
//! it is a [`Wide`]. Wherever neither is expected it has no model, so its high word is never just lost.

use presv_ir::wide::WideOp;
use presv_ir::{BinaryOp, BlockId, Expr, Place, Scalar, Span, Step};

use super::assign::Yield;
use super::object::{Object, Operand, Rvalue, Wide};
use super::types::CType;
use super::{Lowered, Lowerer, unmodelled};
use crate::c::syntax::ast::ExprId;

const WORD: Scalar = Scalar::UNSIGNED_LONG;
const SIGNED: &str = "__int128";
const UNSIGNED: &str = "unsigned __int128";

impl Lowerer<'_> {
    /// The two have one name, since either may be accessed as the other.
    pub(super) fn wide_type(&mut self, signed: bool) -> CType {
        let high = CType::number(Scalar::Int { bits: 64, signed });
        let members = [("low", CType::number(WORD)), ("high", high)];
        self.built_in_record(if signed { SIGNED } else { UNSIGNED }, SIGNED, &members, Some(16))
    }

    /// For a 128-bit type: is it signed?
    pub(super) fn wide_sign(&self, ty: &CType) -> Option<bool> {
        [(SIGNED, true), (UNSIGNED, false)]
            .into_iter()
            .find(|(key, _)| self.is_built_in(ty, key))
            .map(|it| it.1)
    }

    pub(super) fn sign_of_wide(&self, operand: &Operand) -> Option<bool> {
        match operand {
            Operand::Wide(wide) => Some(wide.signed),
            Operand::Object(object) => self.wide_sign(&object.ty),
            _ => None,
        }
    }

    /// Like [`Lowerer::value`], but the result may also be wide.
    pub(super) fn number(&mut self, id: ExprId) -> Lowered<Operand> {
        let operand = self.operand(id, true)?;
        self.read(operand, self.expr_span(id))
    }

    /// Like [`Lowerer::load`], but the result may also be wide.
    pub(super) fn read(&mut self, operand: Operand, span: Span) -> Lowered<Operand> {
        match self.sign_of_wide(&operand) {
            Some(signed) => self.widened(operand, signed, span).map(Operand::from),
            None => self.load(operand, span).map(Operand::Value),
        }
    }

    /// Like [`Lowerer::value`], for a value that is about to be converted to `ty`.
    pub(super) fn value_for(&mut self, id: ExprId, ty: &CType) -> Lowered<Rvalue> {
        let operand = self.operand(id, true)?;
        self.load_for(operand, ty, self.expr_span(id))
    }

    /// Like [`Lowerer::load`], for a value that is about to be converted to `ty`.
    pub(super) fn load_for(&mut self, operand: Operand, ty: &CType, span: Span) -> Lowered<Rvalue> {
        let (Some(signed), Some(to)) = (self.sign_of_wide(&operand), ty.scalar()) else {
            return self.load(operand, span);
        };
        let Wide { words: [low, high], .. } = self.widened(operand, signed, span)?;
        let expr = match to {
            Scalar::Bool => self.is_nonzero([low, high]),
            _ if to.is_floating() => self.on_words(WideOp::ToFloating { signed }, vec![low, high], to),
            _ => low.cast(to),
        };
        Ok(Rvalue::new(expr, ty.unqualified()))
    }

    /// An integer, converted to a 128-bit type.
    pub(super) fn widened(&mut self, operand: Operand, signed: bool, span: Span) -> Lowered<Wide> {
        let (words, magnitude) = match operand {
            Operand::Wide(wide) => (wide.words, wide.magnitude),
            Operand::Object(object) if self.wide_sign(&object.ty).is_some() => {
                let [low, high] = self.words_of(&object)?.map(|(place, ty)| Expr::load(place, ty).cast(WORD));
                ([self.held(low, span)?, self.held(high, span)?], Wide::ANY)
            }
            operand if operand.ty().is_integer() => {
                let value = self.load(operand, span)?.expr;
                let (is_signed, bits) = (value.ty.is_signed(), 8 * value.ty.size() as u32);
                let long = self.held(value.cast(Scalar::Int { bits: 64, signed: is_signed }), span)?;
                let high = match is_signed {
                    true => self.apply(BinaryOp::Shr, &long, &Expr::integer(63, Scalar::INT)).cast(WORD),
                    false => Expr::integer(0, WORD),
                };
                ([long.cast(WORD), high], bits - u32::from(is_signed))
            }
            _ => return unmodelled("this conversion to `__int128`"),
        };
        Ok(Wide { words, magnitude, signed, ty: self.wide_type(signed) })
    }

    pub(super) fn store_wide(&mut self, mut to: Object, value: Operand, span: Span) -> Lowered<Wide> {
        let value = self.widened(value, self.wide_sign(&to.ty) == Some(true), span)?;
        self.pin(&mut to.place, span);
        for ((place, ty), word) in self.words_of(&to)?.into_iter().zip(&value.words) {
            self.code.assign(place, word.clone().cast(ty), span);
        }
        Ok(value)
    }

    /// Like [`Lowerer::update`], where the target or the source is wide.
    pub(super) fn wide_update(
        &mut self,
        mut target: Object,
        (op, source): (Option<BinaryOp>, Operand),
        gives: Yield,
        span: Span,
    ) -> Lowered<Operand> {
        if target.ty.qualifiers.atomic {
            return unmodelled("an atomic update with `__int128`");
        }
        let source = self.read(source, span)?;
        self.pin(&mut target.place, span);
        let old = op.map(|_| self.read(Operand::Object(target.clone()), span)).transpose()?;
        let new = match op.zip(old.clone()) {
            Some((op, old)) => self.wide_binary(op, old, source, span)?,
            None => source,
        };
        if self.wide_sign(&target.ty).is_none() {
            let value = self.load_for(new, &target.ty, span)?;
            return self.update(target, None, value, gives, span);
        }
        let new = self.store_wide(target, new, span)?;
        Ok(old.filter(|_| gives == Yield::Old).unwrap_or(new.into()))
    }

    /// The value of `?:`, from the block in which each side ends and its value there.
    pub(super) fn wide_choice(&mut self, arms: [(BlockId, Operand); 2], span: Span) -> Lowered<Wide> {
        let signed = arms.iter().all(|(_, arm)| self.sign_of_wide(arm) != Some(false));
        self.require_function()?;
        let places = [(); 2].map(|()| Place::var(self.temporary(&CType::number(WORD), span), span));
        for (end, arm) in arms {
            self.code.current = end;
            for (place, word) in places.iter().zip(self.widened(arm, signed, span)?.words) {
                self.code.assign(place.clone(), word, span);
            }
        }
        let words = places.map(|place| Expr::load(place, WORD));
        Ok(Wide { words, magnitude: Wide::ANY, signed, ty: self.wide_type(signed) })
    }

    /// The value as it is now, in a form that is cheap to repeat.
    pub(super) fn held(&mut self, value: Expr, span: Span) -> Lowered<Expr> {
        if value.as_const().is_some() {
            return Ok(value);
        }
        self.require_function()?;
        let ty = CType::of_scalar(value.ty);
        Ok(self.spill(value, &ty, span))
    }

    fn require_function(&self) -> Lowered<()> {
        self.code.owner.map_or_else(|| unmodelled("this expression outside a function"), |_| Ok(()))
    }

    fn words_of(&self, object: &Object) -> Lowered<[(Place, Scalar); 2]> {
        if object.ty.qualifiers.volatile || object.ty.qualifiers.atomic {
            return unmodelled("a volatile or atomic `__int128`");
        }
        let high = Scalar::Int { bits: 64, signed: self.wide_sign(&object.ty) == Some(true) };
        Ok([(0, WORD), (1, high)].map(|(field, ty)| {
            let mut place = object.place.clone();
            place.path.push(Step::Field(field));
            (place, ty)
        }))
    }
}
