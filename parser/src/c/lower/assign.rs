//! Assignments, increments, and copies of whole structs and arrays.

use itertools::Itertools;
use presv_ir::{BinaryOp, Expr, Instr, InstrKind, Place, Scalar, Span, Step, Storage, StructId, VarId};

use super::object::{Object, Operand, Rvalue};
use super::types::{CType, Shape};
use super::{Lowered, Lowerer, invalid, unmodelled};
use crate::c::syntax::ast::ExprId;

/// An array with more cells than this is copied or cleared in a loop.
const UNROLLED_CELLS: u64 = 16;

/// Which value of an object an update gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Yield {
    Nothing,
    Old,
    New,
}

/// Is told the path and the type of each cell.
pub(super) type CellVisitor<'v, 'a> = dyn FnMut(&mut Lowerer<'a>, &[Step], &CType) -> Lowered<()> + 'v;

impl<'a> Lowerer<'a> {
    pub(super) fn assignment(
        &mut self,
        op: Option<BinaryOp>,
        target: ExprId,
        value: ExprId,
        wanted: bool,
        span: Span,
    ) -> Lowered<Operand> {
        let source = self.operand(value, true)?;
        let source = self.decayed(source, self.expr_span(value))?;
        let mut target = self.assignable(target)?;
        let gives = if wanted { Yield::New } else { Yield::Nothing };
        if self.wide_sign(&target.ty).or(self.sign_of_wide(&source)).is_some() {
            return self.wide_update(target, (op, source), gives, span);
        }
        if let (Shape::Record(_), None) = (&target.ty.shape, op) {
            let source = self.same_record(source, &target.ty, span)?;
            self.pin(&mut target.place, span);
            self.copy(target.clone(), source, span)?;
            return Ok(if wanted { Operand::Object(target) } else { Operand::Void });
        }
        let value = self.load(source, self.expr_span(value))?;
        self.update(target, op, value, gives, span)
    }

    /// `++` and `--`.
    pub(super) fn step(
        &mut self,
        op: BinaryOp,
        prefix: bool,
        operand: ExprId,
        wanted: bool,
        span: Span,
    ) -> Lowered<Operand> {
        let (target, one) = (self.assignable(operand)?, Rvalue::number(Expr::integer(1, Scalar::INT)));
        let gives = match (wanted, prefix) {
            (false, _) => Yield::Nothing,
            (_, true) => Yield::New,
            (_, false) => Yield::Old,
        };
        if self.wide_sign(&target.ty).is_some() {
            return self.wide_update(target, (Some(op), Operand::Value(one)), gives, span);
        }
        self.update(target, Some(op), one, gives, span)
    }

    /// `target = value`, or `target = target op value`.
    pub(super) fn update(
        &mut self,
        target: Object,
        op: Option<BinaryOp>,
        value: Rvalue,
        gives: Yield,
        span: Span,
    ) -> Lowered<Operand> {
        if let Some(bits) = target.bits {
            return self.update_bits(target, bits, (op, value), gives, span);
        }
        if target.ty.qualifiers.atomic {
            return self.atomic_update(target, op, value, gives, span);
        }
        if target.is_volatile() {
            return self.volatile_update(target, (op, value), gives, span);
        }
        let (scalar, ty) = (self.accessible(&target, span)?, target.ty.unqualified());
        let current = Expr::load(target.place.clone(), scalar);
        let is_private = target.place.as_var().is_some_and(|var| self.is_unshared(var));
        let old = (gives == Yield::Old).then(|| self.spill(current.clone(), &ty, span));
        let value = match op {
            Some(op) => {
                let before = old.clone().filter(|_| !is_private).unwrap_or_else(|| current.clone());
                self.binary(op, Rvalue::new(before, ty.clone()), value, span)?
            }
            None => value,
        };
        let mut value = self.convert(value, &ty, span)?;
        // The result must not depend on what a later call or another thread stores.
        let result = match gives {
            Yield::New if value.as_const().is_some() => Some(value.clone()),
            Yield::New if is_private => Some(current),
            Yield::New => {
                value = self.spill(value, &ty, span);
                Some(value.clone())
            }
            _ => old,
        };
        match result {
            Some(result) if !is_private => {
                self.code.assign(target.place, value, span);
                Ok(Operand::Value(Rvalue::new(result, ty)))
            }
            result => {
                self.assign_place(target.place, value, span);
                Ok(result.map_or(Operand::Void, |result| Operand::Value(Rvalue::new(result, ty))))
            }
        }
    }

    /// Stores a value that is used nowhere else. The result of a call goes straight to a variable.
    pub(super) fn assign_place(&mut self, place: Place, value: Expr, span: Span) {
        let is_newest = |var: &VarId| {
            self.program[*var].storage == Storage::Temporary && self.code.body.locals.last() == Some(var)
        };
        let (temporary, current) = (value.as_var().filter(is_newest), self.code.current);
        match (self.code.body[current].instrs.last_mut(), place.as_var()) {
            (Some(Instr { kind: InstrKind::Call { result, .. }, .. }), Some(var))
                if result.is_some() && *result == temporary && self.evaluated.is_empty() =>
            {
                *result = Some(var);
                self.code.body.locals.pop();
            }
            _ => self.code.assign(place, value, span),
        }
    }

    /// The operand, which must be a struct of type `ty`.
    pub(super) fn same_record(&mut self, operand: Operand, ty: &CType, span: Span) -> Lowered<Object> {
        let found = operand.ty();
        match (operand, &found.shape) {
            (Operand::Object(object), _) if found.to_ir() == ty.to_ir() => Ok(object),
            (_, Shape::Opaque(name, _)) => unmodelled(format!("a value of type `{name}`")),
            _ => invalid(span, format!("`{}` cannot be converted to `{}`", self.show(&found), self.show(ty))),
        }
    }

    /// Stores a struct or a wide integer.
    pub(super) fn store_whole(&mut self, to: Object, from: Operand, span: Span) -> Lowered<()> {
        if self.wide_sign(&to.ty).is_some() {
            return self.store_wide(to, from, span).map(drop);
        }
        let from = self.same_record(from, &to.ty, span)?;
        self.copy(to, from, span)
    }

    /// Copies an object of any type, cell by cell.
    pub(super) fn copy(&mut self, mut to: Object, mut from: Object, span: Span) -> Lowered<()> {
        self.pin(&mut to.place, span);
        self.pin(&mut from.place, span);
        let ty = to.ty.clone().qualified(from.ty.innermost().qualifiers);
        self.for_each_cell(&ty, &mut Vec::new(), span, &mut |this, path, ty| {
            let within = |whole: &Place| Place {
                path: [&whole.path, path].concat(),
                base: whole.base.clone(),
                span: whole.span,
            };
            let cell = Object { place: within(&to.place), ty: ty.clone(), bits: None };
            if ty.qualifiers.atomic {
                return unmodelled("a copy of an atomic struct or array");
            }
            let scalar = this.accessible(&cell, span)?;
            this.code.assign(cell.place, Expr::load(within(&from.place), scalar), span);
            Ok(())
        })
    }

    /// Emits code for each scalar or opaque cell in an object of type `ty`. Of a union, the members overlap.
    pub(super) fn for_each_cell(
        &mut self,
        ty: &CType,
        path: &mut Vec<Step>,
        span: Span,
        visit: &mut CellVisitor<'_, 'a>,
    ) -> Lowered<()> {
        self.charge(1 + path.len(), span)?;
        let mut within = |this: &mut Self, step, ty: &CType| {
            path.push(step);
            let visited = this.for_each_cell(ty, path, span, visit);
            path.pop();
            visited
        };
        match &ty.shape {
            Shape::Record(id) => self.copied_fields(*id).into_iter().try_for_each(|(part, field)| {
                within(self, Step::Field(field), &part.qualified(ty.qualifiers))
            }),
            Shape::Array(_, None) => Ok(()),
            Shape::Array(element, Some(extent)) => {
                if let Some(count) = extent.as_integer()
                    && self.count_cells(ty, span)?.is_some_and(|cells| cells <= UNROLLED_CELLS)
                {
                    return (0..count).try_for_each(|at| {
                        within(self, Step::Index(Expr::integer(at, Scalar::INT)), element)
                    });
                }
                let counter = Place::var(self.temporary(&CType::number(extent.ty), span), span);
                let (index, constant) =
                    (Expr::load(counter.clone(), extent.ty), |value| Expr::integer(value, extent.ty));
                let [header, body, after] = [(); 3].map(|()| self.code.new_block());
                self.code.assign(counter.clone(), constant(0), span);
                self.code.fall_into(header, span);
                self.code.branch(
                    Expr::binary(BinaryOp::Lt, index.clone(), (**extent).clone()),
                    body,
                    after,
                    span,
                );
                self.code.start(body);
                within(self, Step::Index(index.clone()), element)?;
                self.code.assign(counter, Expr::binary(BinaryOp::Add, index, constant(1)), span);
                self.code.goto(header, span);
                self.code.start(after);
                Ok(())
            }
            _ => visit(self, path, ty),
        }
    }

    /// How many cells [`Lowerer::for_each_cell`] visits, if that is a constant.
    pub(super) fn count_cells(&mut self, ty: &CType, span: Span) -> Lowered<Option<u64>> {
        self.charge(1, span)?;
        match &ty.shape {
            Shape::Array(element, extent) => {
                let count = extent.as_ref().and_then(|extent| u64::try_from(extent.as_integer()?).ok());
                Ok(count
                    .zip(self.count_cells(element, span)?)
                    .and_then(|(count, each)| count.checked_mul(each)))
            }
            Shape::Record(id) => self.stored_types(*id).iter().try_fold(Some(0u64), |sum, part| {
                Ok(sum.zip(self.count_cells(part, span)?).and_then(|(sum, more)| sum.checked_add(more)))
            }),
            _ => Ok(Some(1)),
        }
    }

    /// The fields to copy, in order. A `_Bool` or a `float` does not keep all bit patterns, so in a
    /// union it goes first, or not at all if an exact member covers it.
    fn copied_fields(&self, id: StructId) -> Vec<(CType, u32)> {
        let mut fields = self.stored_types(id).into_iter().zip(0..).collect_vec();
        if self.program.structs[id.index()].is_union {
            let is_exact = |ty: &CType| {
                ty.innermost().scalar().is_some_and(|it| !matches!(it, Scalar::Bool | Scalar::Float))
            };
            let covered = fields
                .iter()
                .filter(|(ty, _)| is_exact(ty))
                .filter_map(|(ty, _)| self.constant_size(ty))
                .max();
            fields.retain(|(ty, _)| is_exact(ty) || ty.scalar().is_none_or(|it| Some(it.size()) > covered));
            fields.sort_by_key(|(ty, _)| is_exact(ty));
        }
        fields
    }

    /// The type of each field of a struct. A run of bit-fields is an array of bytes.
    fn stored_types(&self, id: StructId) -> Vec<CType> {
        let members = self.members_of(id).iter().dedup_by(|a, b| a.field == b.field);
        let stored =
            members.zip(&self.program.structs[id.index()].fields).map(|(member, field)| match member.bits {
                Some(_) => CType::from_ir(&field.ty).qualified(member.ty.qualifiers),
                None => member.ty.clone(),
            });
        stored.collect()
    }

    pub(super) fn assignable(&mut self, id: ExprId) -> Lowered<Object> {
        match self.operand(id, true)? {
            Operand::Object(object) if object.ty.qualifiers.constant => {
                invalid(self.expr_span(id), "this is `const`, so it cannot be assigned")
            }
            // The blocks would not tell it from the local's initialiser.
            Operand::Object(object)
                if object
                    .place
                    .root()
                    .is_some_and(|var| self.program[var].constant && !self.program[var].is_static()) =>
            {
                super::unmodelled("a store to a `const` local")
            }
            Operand::Object(object) if !matches!(object.ty.shape, Shape::Array(..)) => Ok(object),
            _ => invalid(self.expr_span(id), "this cannot be assigned"),
        }
    }
}
