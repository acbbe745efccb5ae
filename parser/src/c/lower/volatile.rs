//! Accesses to `volatile` objects.
//!
//! Each is the plain access and a call of a library function that is observed and touches no memory. So
//! it is checked like any access, and orders nothing but other observations. Integers and pointers are
//! handed over without a sign, since only their bits are seen.

use std::rc::Rc;

use presv_ir::library::VOLATILE_STORE;
use presv_ir::{BinaryOp, Callee, Expr, InstrKind, Place, Scalar, Span, VarId};

use super::assign::Yield;
use super::object::{Object, Operand, Rvalue, address};
use super::types::{CType, Shape, Signature};
use super::{Lowered, Lowerer, size_of_tree};

impl Lowerer<'_> {
    pub(super) fn volatile_load(&mut self, object: Object, span: Span) -> Lowered<Rvalue> {
        let scalar = self.accessible(&object.without_volatile(), span)?;
        let read = self.observe_load(&object, Expr::load(object.place.clone(), scalar), span)?;
        Ok(Rvalue::new(read, object.ty.unqualified()))
    }

    /// Like [`Lowerer::update`]. The object is not read again for the result.
    pub(super) fn volatile_update(
        &mut self,
        target: Object,
        (op, value): (Option<BinaryOp>, Rvalue),
        gives: Yield,
        span: Span,
    ) -> Lowered<Operand> {
        self.accessible(&target.without_volatile(), span)?;
        let old = op.map(|_| self.volatile_load(target.clone(), span)).transpose()?;
        let value = match op.zip(old.clone()) {
            Some((op, old)) => self.binary(op, old, value, span)?,
            None => value,
        };
        let ty = target.ty.unqualified();
        let new = self.convert(value, &ty, span)?;
        let new = if new.as_const().is_some() { new } else { self.spill(new, &ty, span) };
        self.observe_store(&target, new.clone(), span)?;
        self.code.assign(target.place, new.clone(), span);
        Ok(match gives {
            Yield::New => Operand::Value(Rvalue::new(new, ty)),
            _ => old.filter(|_| gives == Yield::Old).map_or(Operand::Void, Operand::Value),
        })
    }

    /// What a read of an object with this content gives.
    pub(super) fn observe_load(&mut self, object: &Object, content: Expr, span: Span) -> Lowered<Expr> {
        let (ty, bits) = (content.ty, as_bits(content.ty));
        let name = match (bits.is_floating(), bits.size()) {
            (false, 1) => "__volatile_load_8",
            (false, 2) => "__volatile_load_16",
            (false, 4) => "__volatile_load_32",
            (false, _) => "__volatile_load_64",
            (true, 4) => "__volatile_load_float",
            (true, 8) => "__volatile_load_double",
            (true, _) => "__volatile_load_long_double",
        };
        let result = self.temporary(&CType::number(bits), span);
        self.observe(name, Some(result), object, content, span)?;
        Ok(Expr::load(Place::var(result, span), bits).cast(ty))
    }

    pub(super) fn observe_store(&mut self, object: &Object, value: Expr, span: Span) -> Lowered<()> {
        self.observe(VOLATILE_STORE, None, object, value, span)
    }

    /// Calls a function that stands for a step of the source, and that the source does not declare.
    pub(super) fn call_intrinsic(
        &mut self,
        name: &'static str,
        result: Option<VarId>,
        arguments: Vec<Expr>,
        span: Span,
    ) -> Lowered<()> {
        let returns = result.map_or(Shape::Void.into(), |var| self.variables[var.index()].ty.clone());
        let signature = Rc::new(Signature { result: returns, parameters: None, variadic: false });
        let callee = Callee::Function(self.declare_function(name, signature, false, span)?);
        self.code.emit(InstrKind::Call { result, callee, arguments }, span);
        Ok(())
    }

    fn observe(
        &mut self,
        name: &'static str,
        result: Option<VarId>,
        object: &Object,
        value: Expr,
        span: Span,
    ) -> Lowered<()> {
        let (at, bits) = (address(object.place.clone()), as_bits(value.ty));
        self.charge(size_of_tree(&at), span)?;
        let position = object.bits.iter().flat_map(|bits| [bits.start, bits.width]);
        let position = position.map(|number| Expr::integer(number.into(), Scalar::INT));
        self.call_intrinsic(name, result, [at, value.cast(bits)].into_iter().chain(position).collect(), span)
    }
}

fn as_bits(ty: Scalar) -> Scalar {
    if ty.is_floating() { ty } else { Scalar::Int { bits: 8 * ty.size() as u8, signed: false } }
}
