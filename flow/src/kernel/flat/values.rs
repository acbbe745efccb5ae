//! Rewrites expressions, loads and stores over the arrays of the alias classes.

use presv_ir::{BinaryOp, Expr, ExprKind, InstrKind, Place, Pointer, Scalar, Step, UnaryOp, Value};

use super::cells;
use super::classes::Access;
use super::numbers::{exact, offset};
use super::rewriter::{Rewriter, Rewritten};
use crate::kernel::edit::constant_cell;

impl Rewriter<'_> {
    pub(super) fn value(&mut self, expr: &Expr) -> Rewritten<Expr> {
        Ok(match &expr.kind {
            ExprKind::Load(place) => return self.load(place, expr.ty),
            ExprKind::Address(place) => self.locate(place, false)?.address,
            ExprKind::Text(_) | ExprKind::Function(_) => {
                self.base(self.objects.of_constant(self.side, expr).ok_or("this constant")?)?
            }
            ExprKind::Const(Value::Pointer(Pointer { offset, .. })) if *offset < 0 => {
                exact(Expr::integer((*offset).into(), Scalar::UNSIGNED_LONG))
            }
            ExprKind::Cast(number) if expr.ty == Scalar::Pointer && number.ty != Scalar::Pointer => {
                exact(self.value(number)?.cast(Scalar::UNSIGNED_LONG))
            }
            ExprKind::Distance(a, b, unit) => self.distance(a, b, *unit)?.cast(expr.ty),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), first, second)
                if !self.reads_no_memory(second) || measures(second) =>
            {
                let first = self.named(first)?;
                let second = self.under(&first, *op == BinaryOp::And, second)?;
                Expr { kind: ExprKind::Binary(*op, Box::new(first), Box::new(second)), ty: expr.ty }
            }
            ExprKind::Select(condition, then, otherwise)
                if [then, otherwise].iter().any(|arm| !self.reads_no_memory(arm) || measures(arm)) =>
            {
                let condition = self.named(condition)?;
                let (then, otherwise) =
                    (self.under(&condition, true, then)?, self.under(&condition, false, otherwise)?);
                Expr::select(condition, then, otherwise)
            }
            _ => {
                let (mut copy, mut outcome) = (expr.clone(), Ok(()));
                copy.for_each_operand_mut(&mut |operand| {
                    outcome = outcome.and_then(|()| self.value(operand).map(|new| *operand = new))
                });
                outcome.map(|()| if self.classes.show_bits() { cells::bit_for_bit(copy) } else { copy })?
            }
        })
    }

    /// The value of an expression, in a form that is cheap to repeat.
    pub(super) fn named(&mut self, expr: &Expr) -> Rewritten<Expr> {
        let value = self.value(expr)?;
        Ok(self.hold(value))
    }

    fn under(&mut self, condition: &Expr, holds: bool, expr: &Expr) -> Rewritten<Expr> {
        let condition = condition.clone().cast(Scalar::Bool);
        let condition = if holds { condition } else { Expr::unary(UnaryOp::Not, condition) };
        let inner =
            self.guard.iter().cloned().fold(condition, |own, outer| Expr::binary(BinaryOp::And, outer, own));
        let outer = self.guard.replace(inner);
        let value = self.value(expr);
        self.guard = outer;
        value
    }

    fn load(&mut self, place: &Place, ty: Scalar) -> Rewritten<Expr> {
        if self.points_to.register(self.side, place).is_some() {
            let place = self.in_register(place)?;
            let constant = constant_cell(&self.program, &place, ty).filter(|_| ty != Scalar::Pointer);
            return Ok(constant.unwrap_or_else(|| Expr::load(place, ty)));
        }
        let (cells, cell) = self.cells(place, ty, false)?;
        let value = cells::join(cells.into_iter().map(|place| Expr::load(place, cell)).collect(), ty);
        Ok(value)
    }

    pub(super) fn store(&mut self, place: &Place, value: Expr) -> Rewritten<()> {
        if let Some(var) = self.points_to.register(self.side, place) {
            if self.program[var].constant && self.program[var].is_static() {
                return Err("a write to a constant");
            }
            let place = self.in_register(place)?;
            self.emit(InstrKind::Assign { place, value });
            return Ok(());
        }
        let value = self.hold(value);
        let (cells, cell) = self.cells(place, value.ty, true)?;
        if value.ty == Scalar::Pointer && cell != Scalar::Pointer {
            self.know_to_be_address(&value);
        }
        for (position, place) in cells.into_iter().enumerate() {
            self.emit(InstrKind::Assign { place, value: cells::split(&value, cell, position as u64) });
        }
        // A parameter of an inlined callee has no declaration.
        place.as_var().into_iter().for_each(|var| self.set_alive(var, true));
        Ok(())
    }

    fn in_register(&mut self, place: &Place) -> Rewritten<Place> {
        let subscripts = place.subscripts().map(|subscript| self.value(subscript).map(Step::Index));
        Ok(Place { path: subscripts.collect::<Rewritten<_>>()?, ..place.clone() })
    }

    /// The cells that an access takes and their type, once it is known to be valid.
    fn cells(&mut self, place: &Place, ty: Scalar, writes: bool) -> Rewritten<(Vec<Place>, Scalar)> {
        let access = Access::new(self.side, self.code, self.points_to, place, ty);
        let (index, class) = self.classes.of(&access).ok_or("this access")?;
        if writes && class.is_constant {
            return Err("a write to a constant");
        }
        let count = cells::count(ty, class.cell).ok_or("the bytes of a `long double`")?;
        let mut located = self.locate(place, true)?;
        located.address = self.hold(located.address);
        let addresses: Vec<_> =
            (0..count).map(|position| offset(&located.address, position * class.cell.size())).collect();
        self.check_access(&access, &located, (ty.size(), class.cell.size()), writes)?;
        self.check_owner(&access, &addresses, writes)?;
        let cell =
            |address| Place::cell(self.arrays[index], (!class.is_scalar).then_some(address), place.span);
        Ok((addresses.into_iter().map(cell).collect(), class.cell))
    }

    pub(super) fn reads_no_memory(&self, expr: &Expr) -> bool {
        let mut reads_none = true;
        expr.for_each_load(&mut |place| reads_none &= self.points_to.register(self.side, place).is_some());
        reads_none
    }
}

/// Does it compute an address or a distance, which may take statements of their own?
fn measures(expr: &Expr) -> bool {
    let mut found = false;
    expr.walk(&mut |part| found |= matches!(part.kind, ExprKind::Address(_) | ExprKind::Distance(..)));
    found
}
