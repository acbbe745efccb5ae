//! Where objects and places lie.

use presv_ir::{Base, BinaryOp, Expr, Place, Scalar, Step, Type};

use super::numbers::{exact, less, number, offset, unknown};
use super::objects::ObjectId;
use super::rewriter::{Rewriter, Rewritten};

/// The distance between objects whose place the program cannot tell.
const SPACING: i64 = 1 << 44;

/// Where a place lies.
pub(super) struct Located {
    pub address: Expr,
    /// The address of the struct that it is a member of, and that struct's size.
    pub member_of: Option<(Expr, u64)>,
    /// Do its subscripts keep it within a variable?
    pub is_in_variable: bool,
}

impl Rewriter<'_> {
    /// If the place `is_accessed`, each subscript must also stay within its array.
    pub(super) fn locate(&mut self, place: &Place, is_accessed: bool) -> Rewritten<Located> {
        let program = &self.code.program;
        let (mut address, mut ty, path) = match (&place.base, &place.path[..]) {
            (&Base::Var(var), path) => (
                self.base(self.objects.of_variable(self.side, var).ok_or("this address")?)?,
                &program[var].ty,
                path,
            ),
            (Base::Pointee { pointer, element }, [Step::Index(first), path @ ..]) => {
                let (pointer, first) = (self.value(pointer)?, self.value(first)?);
                (self.advanced(pointer, first, element)?, &**element, path)
            }
            _ => return Err("this address"),
        };
        let (mut member_of, mut is_in_variable) = (None, place.root().is_some());
        if let (Type::Struct(_), Some(size), true) = (ty, ty.size(program), is_accessed) {
            address = self.hold(address);
            member_of = Some((address.clone(), size));
        }
        for (position, step) in path.iter().enumerate() {
            match (ty, step) {
                (Type::Array { element, extent }, Step::Index(subscript)) => {
                    let subscript = self.named(subscript)?;
                    match extent {
                        Some(extent) if is_accessed => self.check_subscript(&subscript, extent)?,
                        _ => (member_of, is_in_variable) = (None, false),
                    }
                    // A struct's last array has no end, but it has a start.
                    if extent.is_none() && is_accessed && matches!(path[..position], [.., Step::Field(_)]) {
                        self.assume(less(number(-1), exact(subscript.clone())));
                    }
                    (address, ty) = (self.advanced(address, subscript, element)?, element);
                }
                (Type::Struct(id), &Step::Field(field)) => {
                    let (definition, field) = (&program.structs[id.index()], field as usize);
                    definition.size.ok_or("a struct with this layout")?;
                    (address, ty) =
                        (offset(&address, definition.fields[field].offset), &definition.fields[field].ty);
                }
                _ => return Err("this address"),
            }
        }
        Ok(Located { address, member_of, is_in_variable })
    }

    fn advanced(&mut self, address: Expr, subscript: Expr, element: &Type) -> Rewritten<Expr> {
        if subscript.as_integer() == Some(0) {
            return Ok(address);
        }
        // GCC's dumps step backwards by adding a huge unsigned number.
        let wraps =
            subscript.ty == Scalar::UNSIGNED_LONG && (!self.program.is_c || subscript.as_const().is_some());
        let subscript = if wraps { subscript.cast(Scalar::LONG) } else { subscript };
        Ok(Expr::binary(
            BinaryOp::Add,
            address,
            Expr::binary(BinaryOp::Mul, exact(subscript), self.size_of(element)?),
        ))
    }

    pub(super) fn size_of(&mut self, ty: &Type) -> Rewritten<Expr> {
        match (ty.size(&self.program), ty) {
            (Some(size), _) => Ok(number(size as i64)),
            (None, Type::Array { element, extent: Some(extent) }) => {
                Ok(Expr::binary(BinaryOp::Mul, exact(self.value(extent)?), self.size_of(element)?))
            }
            _ => Err("an object of an unknown size"),
        }
    }

    /// The address of an object that has one. Where the program cannot tell, any will do.
    pub(super) fn base(&mut self, object: ObjectId) -> Rewritten<Expr> {
        let ty = self.objects.variable(self.side, object).map(|var| &self.code.program[var].ty);
        // Two arrays of different lengths must not pass for one.
        let length = ty.filter(|ty| ty.size(&self.program).is_none()).and_then(|ty| self.size_of(ty).ok());
        if length.is_none() && !self.points_to.numbered.contains(&object) {
            return Ok(fixed_address(object));
        }
        let alignment = ty.and_then(|ty| ty.innermost().scalar()).map_or(1, Scalar::size);
        let slot = exact(unknown(
            &format!("address of {object}"),
            length.into_iter().collect(),
            Scalar::UNSIGNED_LONG,
        ));
        Ok(Expr::binary(BinaryOp::Mul, offset(&slot, 1), number(alignment as i64)))
    }
}

pub(super) fn fixed_address(object: ObjectId) -> Expr {
    number(object as i64 * SPACING)
}
