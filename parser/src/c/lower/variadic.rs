//! Variable arguments and `stdarg.h`, over the slots of [`presv_ir::variadic`].
//!
//! As on x86-64, a `va_list` is an array of one struct, so a helper that takes one advances its caller's.

use presv_ir::library::LIST_AFTER_CALL;
use presv_ir::variadic::{LIST, MEMBERS, Passing, SLOT};
use presv_ir::{BinaryOp, Expr, Place, Scalar, Span, Step, Storage, VarId};

use super::effects::{Access, Event};
use super::object::{Object, Rvalue, address};
use super::types::{CType, Qualifiers, Signature};
use super::{Lowered, Lowerer, invalid, unmodelled};
use crate::c::syntax::ast::{ExprId, TypeId};
use crate::c::token::Symbol;

impl Lowerer<'_> {
    /// `__builtin_va_list`, with the size that it has in the ABI.
    pub(super) fn argument_list_type(&mut self) -> CType {
        let (next, word) = (self.slot_type().pointer(), CType::number(Scalar::UNSIGNED_LONG));
        let members = [("next", next), ("reserved", word.clone()), ("also_reserved", word)];
        self.built_in_record(LIST, LIST, &members, None).array(Some(Expr::integer(1, Scalar::INT)))
    }

    /// The last parameter of the function with variable arguments that is being defined.
    pub(super) fn receive_slots(&mut self, span: Span) -> VarId {
        let ty = self.slot_type().pointer();
        let parameter = self.add_variable(Symbol::EMPTY, ty, Storage::Parameter, span);
        self.program[parameter].name = "_arguments".to_owned();
        self.code.slots = Some(parameter);
        parameter
    }

    /// Puts promoted arguments into new slots, and gives the address of the first.
    pub(super) fn pass_slots(&mut self, arguments: Vec<Expr>, span: Span) -> Lowered<Expr> {
        let count = Expr::integer(arguments.len().max(1) as i128, Scalar::INT);
        let ty = self.slot_type().array(Some(count));
        let slots = self.unnamed_variable(ty, span)?;
        let slot = |position: usize| Place::cell(slots, [Expr::integer(position as i128, Scalar::INT)], span);
        if arguments.is_empty() {
            self.code.assign(member(slot(0), 0), types(0), span);
        }
        for (position, argument) in arguments.into_iter().enumerate() {
            let passing = passing(Some(argument.ty))?;
            self.code.assign(member(slot(position), 0), types(passing.types), span);
            self.code.assign(
                member(slot(position), passing.member),
                argument.cast(passing.stored_as()),
                span,
            );
        }
        Ok(address(slot(0)))
    }

    /// `va_start`, `va_copy` and `va_end`.
    pub(super) fn set_list(&mut self, name: &str, arguments: &[ExprId], span: Span) -> Lowered<()> {
        let (list, source) = match (name, arguments, self.code.slots) {
            ("va_start", &[list, ..], Some(slots)) => (list, Place::var(slots, span)),
            ("va_copy", &[list, other], _) => (list, self.cursor_in(other)?.place),
            // A list that has ended leads nowhere.
            ("va_end", &[list], _) => {
                let cursor = self.cursor_in(list)?;
                self.move_cursor(cursor.place, Expr::integer(0, Scalar::Pointer), span);
                return Ok(());
            }
            _ => return unmodelled(format!("this `{name}`")),
        };
        let cursor = self.cursor_in(list)?;
        self.move_cursor(cursor.place, Expr::load(source, Scalar::Pointer), span);
        Ok(())
    }

    /// `va_arg`. It is undefined unless the next argument may be read as that type.
    pub(super) fn next_argument(&mut self, list: ExprId, ty: TypeId, span: Span) -> Lowered<Rvalue> {
        let (cursor, ty) = (self.cursor_in(list)?, self.type_name(ty)?.unqualified());
        let passing = passing(ty.scalar())?;
        let at = self.spill(Expr::load(cursor.place.clone(), Scalar::Pointer), &cursor.ty, span);
        let at = Rvalue::new(at, cursor.ty);
        let after =
            self.binary(BinaryOp::Add, at.clone(), Rvalue::number(Expr::integer(1, Scalar::INT)), span)?;
        self.move_cursor(cursor.place, after.expr, span);
        let slot = self.object_behind(at, span)?.place;
        let allowed = Expr::load(member(slot.clone(), 0), MEMBERS[0].1);
        let allowed = Expr::binary(BinaryOp::BitAnd, allowed, types(passing.read_as));
        self.assume(Expr::binary(BinaryOp::Ne, allowed, types(0)), span);
        let stored = Expr::load(member(slot, passing.member), passing.stored_as());
        let value = self.convert(Rvalue::new(stored, CType::of_scalar(passing.stored_as())), &ty, span)?;
        Ok(Rvalue::new(self.spill(value, &ty, span), ty))
    }

    /// Replaces each `va_list` among the arguments of a function without a body by where it stands. The
    /// callee cannot keep it, so the list itself does not escape. Gives what [`Lowerer::take_back`] needs.
    pub(super) fn lend_lists(
        &mut self,
        signature: &Signature,
        arguments: &mut [Expr],
        span: Span,
    ) -> Lowered<Vec<(Object, Expr)>> {
        let mut lent = Vec::new();
        for (ty, argument) in signature.parameters.iter().flatten().zip(arguments) {
            if self.is_list(ty) {
                let cursor = self.cursor(Rvalue::new(argument.clone(), ty.clone()), span)?;
                *argument = self.spill(Expr::load(cursor.place.clone(), Scalar::Pointer), &cursor.ty, span);
                lent.push((cursor, argument.clone()));
            }
        }
        Ok(lent)
    }

    /// The callee may have taken any number of arguments from the lists.
    pub(super) fn take_back(&mut self, lent: Vec<(Object, Expr)>, span: Span) -> Lowered<()> {
        for (cursor, before) in lent {
            let after = self.temporary(&cursor.ty, span);
            self.call_intrinsic(LIST_AFTER_CALL, Some(after), vec![before], span)?;
            self.move_cursor(cursor.place, Expr::load(Place::var(after, span), Scalar::Pointer), span);
        }
        Ok(())
    }

    fn slot_type(&mut self) -> CType {
        let members = MEMBERS.map(|(name, ty)| (name, CType::of_scalar(ty)));
        self.built_in_record(SLOT, SLOT, &members, None).qualified(Qualifiers::of("const"))
    }

    /// Is it what a `va_list` becomes as a value?
    fn is_list(&self, ty: &CType) -> bool {
        ty.pointee().is_some_and(|pointee| self.is_built_in(pointee, LIST))
    }

    fn cursor_in(&mut self, list: ExprId) -> Lowered<Object> {
        let (value, span) = (self.value(list)?, self.expr_span(list));
        if !self.is_list(&value.ty) {
            return invalid(span, "expected a `va_list`");
        }
        self.cursor(value, span)
    }

    /// The pointer to the next slot.
    fn cursor(&mut self, list: Rvalue, span: Span) -> Lowered<Object> {
        let mut place = member(self.object_behind(list, span)?.place, 0);
        self.pin(&mut place, span);
        self.code.events.push(Event::Read(Access::of(&self.program, &place)));
        Ok(Object { place, ty: self.slot_type().pointer(), bits: None })
    }

    fn move_cursor(&mut self, cursor: Place, to: Expr, span: Span) {
        self.code.events.push(Event::Write(Access::of(&self.program, &cursor)));
        self.code.assign(cursor, to, span);
    }
}

fn passing(ty: Option<Scalar>) -> Lowered<Passing> {
    ty.and_then(Passing::of).map_or_else(|| unmodelled("a variable argument of this type"), Ok)
}

fn member(mut record: Place, position: usize) -> Place {
    record.path.push(Step::Field(position as u32));
    record
}

fn types(set: i64) -> Expr {
    Expr::integer(set.into(), MEMBERS[0].1)
}
