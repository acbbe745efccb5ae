//! When an access is valid: what the original's accesses show, and what the transformed side must.
//!
//! The bounds and the lifetime of a variable are known. Of other memory, only uninterpreted predicates
//! speak, which hold where the original accesses it and until something may have been freed.

use presv_ir::{BinaryOp, Expr, Scalar, Side, Type, VarId};

use super::addresses::Located;
use super::classes::Access;
use super::numbers::{all, any, exact, less, not, number, offset, unknown};
use super::objects::{Object, ObjectId};
use super::rewriter::{Rewriter, Rewritten};

impl Rewriter<'_> {
    /// `sizes` are those of the access and of its class's cells.
    pub(super) fn check_access(
        &mut self,
        access: &Access,
        located: &Located,
        sizes: (u64, u64),
        writes: bool,
    ) -> Rewritten<()> {
        if located.is_in_variable {
            return Ok(());
        }
        let (address, size) = (&located.address, sizes.0);
        let mut within = Vec::new();
        for &object in &access.objects {
            within.push((object, self.is_within(object, address, size)?));
        }
        let is_known = within
            .iter()
            .all(|(object, bounds)| bounds.is_some() && self.objects.variable(self.side, *object).is_some());
        // Only an access of the same width shows that a converted pointer is aligned.
        let is_punned =
            access.objects.iter().any(|&id| self.points_to.is_punned(id)) && size > 1 && !access.is_unaligned;
        let may_be_constant = writes && access.objects.iter().any(|&id| self.may_be_constant(id));
        let epoch = self.read(self.epoch);
        let holds = |what: &str, address: &Expr, size: u64| {
            unknown(&format!("{what} {size}"), vec![epoch.clone(), address.clone()], Scalar::Bool)
        };
        let each_cell = |what: &str| {
            all((0..size / sizes.1).map(|at| holds(what, &offset(address, at * sizes.1), sizes.1)))
        };
        let shown = |what: &str| {
            let own = (!access.is_unaligned).then(|| holds(what, address, size));
            let whole = located
                .member_of
                .as_ref()
                .map(|(start, size)| holds(&format!("{what} struct"), start, *size));
            match self.side {
                Side::Original => all(own.into_iter().chain(whole).chain([each_cell(what)])),
                Side::Transformed => any(own.or_else(|| Some(each_cell(what))).into_iter().chain(whole)),
            }
        };
        let shows_write = may_be_constant || (writes && self.side == Side::Original);
        let shown = all([shown("reaches")].into_iter().chain(shows_write.then(|| shown("may write"))));
        let bounds = || within.iter().filter_map(|(object, bounds)| Some((*object, bounds.clone()?)));
        let claim = match self.side {
            Side::Original if is_known => all([any(bounds().map(|it| it.1))]
                .into_iter()
                .chain((is_punned || may_be_constant).then_some(shown))),
            Side::Original => {
                self.know_to_be_address(&offset(address, size));
                let start = located.member_of.as_ref().map_or(address, |(start, _)| start);
                all([less(number(0), start.clone()), shown])
            }
            Side::Transformed => {
                let has_ended = |(object, inside): (ObjectId, Expr)| {
                    Some(all([inside, not(self.read(*self.is_alive.get(&object)?))]))
                };
                let is_alive = not(any(bounds().filter_map(has_ended)));
                let plain =
                    bounds().filter(|&(object, _)| !(is_punned || (writes && self.may_be_constant(object))));
                let ways =
                    plain.map(|it| it.1).chain((!is_known || is_punned || may_be_constant).then_some(shown));
                all([is_alive, any(ways)].into_iter().chain(is_known.then(|| any(bounds().map(|it| it.1)))))
            }
        };
        self.assume(claim);
        Ok(())
    }

    pub(super) fn check_subscript(&mut self, subscript: &Expr, extent: &Expr) -> Rewritten<()> {
        let (subscript, extent) = (exact(subscript.clone()), exact(self.value(extent)?));
        self.assume(all([less(number(-1), subscript.clone()), less(subscript, extent)]));
        Ok(())
    }

    /// At entry: the pointers are addresses, and each reaches the extent that the original declares.
    pub(super) fn describe_arguments(&mut self) -> Rewritten<()> {
        let program = &self.code.program;
        for (position, &var) in program[self.code.function].parameters.iter().enumerate() {
            let (Type::Pointer(element), Some(object)) = (&program[var].ty, self.objects.argument(position))
            else {
                continue;
            };
            let pointer = self.read(var);
            self.know_to_be_address(&pointer);
            self.check_extents(
                program[var].declared_extent.iter().chain(element.extents().into_iter().flatten()),
            )?;
            let count = if program[var].by_value {
                Some(Expr::integer(1, Scalar::INT))
            } else {
                program[var].declared_extent.clone()
            };
            if let (Some(count), Side::Original) = (count, self.side) {
                let length = Expr::binary(BinaryOp::Mul, exact(self.value(&count)?), self.size_of(element)?);
                let [start, end] = self.ends_of(object);
                let end_of_cells = Expr::binary(BinaryOp::Add, pointer.clone(), length);
                self.assume(all([
                    Expr::binary(BinaryOp::Eq, start, pointer),
                    Expr::binary(BinaryOp::Eq, end, end_of_cells),
                ]));
            }
        }
        Ok(())
    }

    pub(super) fn check_extents<'e>(&mut self, extents: impl IntoIterator<Item = &'e Expr>) -> Rewritten<()> {
        for extent in extents.into_iter().filter(|extent| extent.as_integer().is_none_or(|cells| cells < 0)) {
            let extent = exact(self.value(extent)?);
            self.assume(less(number(-1), extent));
        }
        Ok(())
    }

    /// Addresses do not wrap.
    pub(super) fn know_to_be_address(&mut self, address: &Expr) {
        if self.side == Side::Original {
            let last = exact(Expr::integer(-1, Scalar::UNSIGNED_LONG));
            self.assume(all([less(number(-1), address.clone()), not(less(last, address.clone()))]));
        }
    }

    /// The distance in bytes. In the original it fits its type, and is a whole number of cells.
    pub(super) fn distance(&mut self, a: &Expr, b: &Expr, unit: u32) -> Rewritten<Expr> {
        let difference = Expr::binary(BinaryOp::Sub, self.value(a)?, self.value(b)?);
        let difference = self.hold(difference);
        let bytes = difference.clone().cast(Scalar::LONG);
        if self.side == Side::Original {
            let cells =
                Expr::binary(BinaryOp::FloorDiv, bytes.clone(), Expr::integer(unit.into(), Scalar::LONG));
            let whole = Expr::binary(BinaryOp::Mul, exact(cells), number(unit.into()));
            let is_whole = (unit > 1).then(|| Expr::binary(BinaryOp::Eq, whole, difference.clone()));
            self.assume(all([Expr::binary(BinaryOp::Eq, exact(bytes.clone()), difference)]
                .into_iter()
                .chain(is_whole)));
        }
        Ok(bytes)
    }

    pub(super) fn set_alive(&mut self, var: VarId, is_alive: bool) {
        if let Some(&flag) =
            self.objects.of_variable(self.side, var).and_then(|object| self.is_alive.get(&object))
        {
            self.set(flag, Expr::boolean(is_alive));
        }
    }

    /// That the bytes lie in a part of the object that is known to be there, if one is.
    fn is_within(&mut self, object: ObjectId, address: &Expr, size: u64) -> Rewritten<Option<Expr>> {
        let [start, end] = match (self.objects.get(object), self.objects.variable(self.side, object)) {
            (_, Some(var)) => {
                let Ok(length) = self.size_of(&self.code.program[var].ty) else { return Ok(None) };
                let start = self.base(object)?;
                [start.clone(), Expr::binary(BinaryOp::Add, start, length)]
            }
            (Object::Argument { .. }, _)
                if self.side == Side::Transformed && self.objects.with_extent.contains(&object) =>
            {
                self.ends_of(object)
            }
            (Object::Errno, _) => {
                let start = self.base(object)?;
                [start.clone(), offset(&start, Scalar::INT.size())]
            }
            _ => return Ok(None),
        };
        Ok(Some(all([not(less(address.clone(), start)), not(less(end, offset(address, size)))])))
    }

    /// Where the declared cells of an argument start and end. A copy lasts as long as the call.
    fn ends_of(&self, argument: ObjectId) -> [Expr; 2] {
        let is_copy = matches!(self.objects.get(argument), Object::Argument { is_copy: true, .. });
        let when = || Vec::from_iter((!is_copy).then(|| self.read(self.epoch)));
        ["start", "end"].map(|end| unknown(&format!("{end} of {argument}"), when(), Scalar::Pointer))
    }

    fn may_be_constant(&self, object: ObjectId) -> bool {
        matches!(self.objects.get(object), Object::Outside)
            || self.objects.constant.contains(&object)
            || self.objects.read_only.contains(&object)
    }
}
