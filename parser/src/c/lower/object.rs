//! What an expression stands for, and the ways between objects, their addresses and their values.

use std::rc::Rc;

use presv_ir::idioms::take;
use presv_ir::{Base, BinaryOp, Expr, ExprKind, Place, Scalar, Span, Step, Type, VarId};

use super::bits::Bits;
use super::members::Member;
use super::types::{CType, Qualifiers, Shape};
use super::{Lowered, Lowerer, invalid, unmodelled};
use crate::c::token::Symbol;

#[derive(Clone)]
pub(super) enum Operand {
    Void,
    Object(Object),
    /// A function is a value here too: its address, with the function's own type.
    Value(Rvalue),
    Wide(Box<Wide>),
    /// A string literal: its elements without the final zero, and their type.
    Text(Rc<[u32]>, Scalar),
}

#[derive(Clone)]
pub(super) struct Object {
    pub place: Place,
    pub ty: CType,
    /// Of a bit-field. The place is then that of its run.
    pub bits: Option<Bits>,
}

#[derive(Clone)]
pub(super) struct Rvalue {
    /// A comparison stays `Bool` here until it is converted, though its type in C is `int`.
    pub expr: Expr,
    pub ty: CType,
    /// Is it the address of an element, in the array that it was computed from?
    pub in_array: bool,
    /// The type of 33 to 63 bits that it has as, or from, a bit-field. It is held as a `long`.
    pub odd: Option<Scalar>,
}

/// A value of `__int128`.
#[derive(Clone)]
pub(super) struct Wide {
    /// The low and the high word, as `unsigned long`. They read only temporaries that do not change.
    pub words: [Expr; 2],
    /// As a signed number, it lies within this power of two from zero.
    pub magnitude: u32,
    pub signed: bool,
    pub ty: CType,
}

impl Wide {
    /// The magnitude of a value of which nothing is known.
    pub const ANY: u32 = 128;
}

impl From<Wide> for Operand {
    fn from(wide: Wide) -> Operand {
        Operand::Wide(Box::new(wide))
    }
}

impl Operand {
    pub fn constant(value: i128, ty: Scalar) -> Operand {
        Operand::Value(Rvalue::number(Expr::integer(value, ty)))
    }

    pub fn ty(&self) -> CType {
        match self {
            Operand::Void => Shape::Void.into(),
            Operand::Wide(wide) => wide.ty.clone(),
            Operand::Object(Object { ty, .. }) | Operand::Value(Rvalue { ty, .. }) => ty.clone(),
            Operand::Text(units, unit) => {
                CType::number(*unit).array(Some(Expr::integer(units.len() as i128 + 1, Scalar::INT)))
            }
        }
    }
}

impl Object {
    /// Are its accesses observed as those to a `volatile` object? Those of an atomic one are as atomics.
    pub fn is_volatile(&self) -> bool {
        self.ty.qualifiers.volatile && !self.ty.qualifiers.atomic
    }

    pub fn without_volatile(&self) -> Object {
        let mut plain = self.clone();
        plain.ty.qualifiers.volatile = false;
        plain
    }

    pub fn member(mut self, member: &Member) -> Object {
        self.place.path.push(Step::Field(member.field));
        let inherited = Qualifiers { alignment: None, ..self.ty.qualifiers };
        Object { place: self.place, ty: member.ty.clone().qualified(inherited), bits: member.bits }
    }
}

impl Rvalue {
    pub fn new(expr: Expr, ty: CType) -> Rvalue {
        Rvalue { expr, ty, in_array: false, odd: None }
    }

    pub fn number(expr: Expr) -> Rvalue {
        let ty = CType::number(expr.ty);
        Rvalue::new(expr, ty)
    }

    /// The `int` that is 1 when the condition holds.
    pub fn truth(condition: Expr) -> Rvalue {
        Rvalue::new(condition, CType::number(Scalar::INT))
    }
}

impl Lowerer<'_> {
    pub(super) fn variable(&self, var: VarId, span: Span) -> Object {
        Object { place: Place::var(var, span), ty: self.variables[var.index()].ty.clone(), bits: None }
    }

    /// The scalar value of an operand. An array or a function gives its address.
    pub(super) fn load(&mut self, operand: Operand, span: Span) -> Lowered<Rvalue> {
        match operand {
            Operand::Void => invalid(span, "this expression has no value"),
            Operand::Value(value) => Ok(Rvalue { ty: value.ty.decayed(), ..value }),
            Operand::Text(units, unit @ Scalar::Int { bits: 8, .. }) => {
                let kind = ExprKind::Text(units.iter().map(|&unit| unit as u8).collect());
                Ok(Rvalue::new(Expr { kind, ty: Scalar::Pointer }, CType::number(unit).pointer()))
            }
            Operand::Text(..) => unmodelled("a wide string"),
            Operand::Wide(_) => unmodelled("this use of `__int128`"),
            Operand::Object(Object { mut place, ty, .. }) if matches!(ty.shape, Shape::Array(..)) => {
                place.path.push(Step::Index(Expr::integer(0, Scalar::INT)));
                Ok(Rvalue { expr: address(place), ty: ty.decayed(), in_array: true, odd: None })
            }
            Operand::Object(ref object @ Object { bits: Some(bits), .. }) => {
                self.load_bits(object, bits, span)
            }
            Operand::Object(object) if object.ty.qualifiers.atomic => self.atomic_load(object, span),
            Operand::Object(object) if object.is_volatile() => self.volatile_load(object, span),
            Operand::Object(object) => {
                let scalar = self.accessible(&object, span)?;
                Ok(Rvalue::new(Expr::load(object.place, scalar), object.ty.unqualified()))
            }
        }
    }

    /// The type of the values in an object, if reading and writing it has a model.
    pub(super) fn accessible(&self, object: &Object, span: Span) -> Lowered<Scalar> {
        match &object.ty.shape {
            Shape::Number(scalar)
                if matches!(object.place.path[..], [Step::Index(_)])
                    && object.place.root().is_none()
                    && object.ty.qualifiers.alignment.is_some_and(|bytes| bytes < scalar.size()) =>
            {
                unmodelled("an access through a pointer to an unaligned type")
            }
            _ if object.is_volatile() => unmodelled("this access to a volatile object"),
            Shape::Record(_) | Shape::Opaque(..) => {
                unmodelled(format!("a value of type `{}`", self.show(&object.ty)))
            }
            _ => object.ty.scalar().map_or_else(
                || invalid(span, format!("`{}` is not a type of values", self.show(&object.ty))),
                Ok,
            ),
        }
    }

    pub(super) fn address_of(&mut self, operand: Operand, span: Span) -> Lowered<Rvalue> {
        let ty = operand.ty().pointer();
        match operand {
            Operand::Object(object) if object.bits.is_some() => invalid(span, "a bit-field has no address"),
            Operand::Object(object) => Ok(Rvalue::new(address(object.place), ty)),
            Operand::Value(value) if matches!(value.ty.shape, Shape::Function(_)) => {
                Ok(Rvalue::new(value.expr, ty))
            }
            Operand::Text(..) => Ok(Rvalue::new(self.load(operand, span)?.expr, ty)),
            _ => invalid(span, "this expression has no address"),
        }
    }

    /// `pointer[index]`.
    pub(super) fn element(&mut self, mut pointer: Rvalue, index: Expr, span: Span) -> Lowered<Operand> {
        let Some(ty) = pointer.ty.pointee().cloned() else {
            return invalid(span, format!("`{}` is neither an array nor a pointer", self.show(&pointer.ty)));
        };
        let is_zero = index.as_integer() == Some(0);
        if matches!(ty.shape, Shape::Function(_)) {
            return if is_zero {
                Ok(Operand::Value(Rvalue::new(pointer.expr, ty)))
            } else {
                unmodelled("arithmetic on a function's address")
            };
        }
        // GNU C counts a pointer to `void` in bytes.
        let element = || if ty.is_void() { Type::Scalar(Scalar::CHAR) } else { ty.to_ir() };
        let mut place = match pointer.expr.kind {
            ExprKind::Address(place) if pointer.in_array => place,
            ExprKind::Address(place)
                if (is_zero || matches!(place.path[..], [Step::Index(_)]))
                    && self.program.type_of(&place) == Some(&element()) =>
            {
                place
            }
            kind => {
                pointer.expr.kind = kind;
                self.charge(ty.depth / 8, span)?;
                let base = Base::Pointee { pointer: Box::new(pointer.expr), element: Box::new(element()) };
                Place { base, path: vec![Step::Index(Expr::integer(0, Scalar::INT))], span }
            }
        };
        if let (false, Some(Step::Index(first))) = (is_zero, place.path.last_mut()) {
            // Two offsets add up as addresses do, without the overflow of `int`.
            *first = match first.as_integer() {
                Some(0) => index,
                _ => self.simplified(Expr::binary(
                    BinaryOp::Add,
                    take(first).cast(Scalar::LONG),
                    index.cast(Scalar::LONG),
                )),
            };
        }
        place.span = span;
        Ok(Operand::Object(Object { place, ty, bits: None }))
    }

    pub(super) fn dereference(&mut self, pointer: Rvalue, span: Span) -> Lowered<Operand> {
        self.element(pointer, Expr::integer(0, Scalar::INT), span)
    }

    pub(super) fn member(&mut self, whole: Operand, name: Symbol, span: Span) -> Lowered<Operand> {
        let (ty, name) = (whole.ty(), self.text(name));
        if matches!(ty.shape, Shape::Opaque(..))
            || ty.qualifiers.atomic
            || self.is_built_in(&ty, presv_ir::variadic::LIST)
        {
            return unmodelled(format!("a member of `{}`", self.show(&ty)));
        }
        let (Operand::Object(mut object), &Shape::Record(id)) = (whole, &ty.shape) else {
            return invalid(span, format!("`{}` has no members", self.show(&ty)));
        };
        self.require_complete(&ty, span)?;
        let Some(positions) = self.find_member(id, name) else {
            return invalid(span, format!("`{}` has no member `{name}`", self.show(&ty)));
        };
        for position in positions {
            if let Shape::Record(id) = object.ty.shape {
                object = object.member(&self.members_of(id)[position as usize]);
            }
        }
        object.place.span = span;
        Ok(Operand::Object(object))
    }

    /// Finds a place now, so that no later store, by any thread, changes which one it is.
    pub(super) fn pin(&mut self, place: &mut Place, span: Span) {
        if let Base::Pointee { pointer, element } = &mut place.base
            && !self.reads_only_unshared(pointer)
        {
            **pointer = self.spill(take(pointer), &CType::from_ir(element).pointer(), span);
        }
        for step in &mut place.path {
            if let Step::Index(index) = step
                && !self.reads_only_unshared(index)
            {
                let ty = CType::number(index.ty);
                *index = self.spill(take(index), &ty, span);
            }
        }
    }
}

/// The address of a place; `&p[0]` is just `p`.
pub(super) fn address(place: Place) -> Expr {
    match (place.base, &place.path[..]) {
        (Base::Pointee { pointer, .. }, [Step::Index(index)]) if index.as_integer() == Some(0) => *pointer,
        (base, _) => Expr { kind: ExprKind::Address(Place { base, ..place }), ty: Scalar::Pointer },
    }
}
