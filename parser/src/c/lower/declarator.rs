//! Builds a type from a declarator, with array extents that keep their value while they are in scope.

use std::rc::Rc;

use presv_ir::idioms::take;
use presv_ir::{BinaryOp, Expr, ExprKind, Span, Storage, VarId};

use super::linkage::any_within;
use super::types::{CType, Shape, Signature, promoted};
use super::{Lowered, Lowerer, invalid, size_of_tree, unmodelled};
use crate::c::fault::{self, Fault};
use crate::c::syntax::ast::{Derived, ExprId, Tokens, TypeId};

/// An extent is copied into every access, so a larger one goes into a temporary.
const LARGEST_EXTENT: usize = 64;

/// What the extents of a declarator may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extents {
    /// Constants and size macros.
    Constant,
    Variable,
    /// They may read earlier parameters, even ones that the body assigns.
    OfParameter,
    /// In a prototype, where they do not matter.
    Ignored,
}

impl Lowerer<'_> {
    pub(super) fn type_name(&mut self, id: TypeId) -> Lowered<CType> {
        let extents = if self.code.owner.is_some() { Extents::Variable } else { Extents::Constant };
        self.written_type(id, extents)
    }

    pub(super) fn written_type(&mut self, id: TypeId, extents: Extents) -> Lowered<CType> {
        let (written, span) = (&self.ast[id], self.span(self.ast[id].tokens));
        self.deeper(span, |this| {
            let base = this.specifiers(&written.specifiers, written.tokens)?.ty;
            let derived = &written.declarator.derived;
            let stated = this.attributes_among(&[written.tokens], &written.specifiers, derived);
            let ty = this.derive(base, derived, extents, span)?;
            this.attributed_type(ty, &stated)
        })
    }

    pub(super) fn derive(
        &mut self,
        mut ty: CType,
        derived: &[Derived],
        extents: Extents,
        span: Span,
    ) -> Lowered<CType> {
        for step in derived.iter().rev() {
            ty = match (step, &ty.shape) {
                (Derived::Pointer(words), _) => words
                    .iter()
                    .fold(ty.pointer(), |ty, word| ty.qualified(self.qualifier(self.text(word.text)))),
                (Derived::Array(..), Shape::Function(_) | Shape::Void) => {
                    return invalid(span, format!("an array cannot hold `{}`", self.show(&ty)));
                }
                (Derived::Array(..), Shape::Array(_, None)) if extents != Extents::Ignored => {
                    return invalid(span, "only the first extent of an array may be left out");
                }
                (Derived::Array(_, extent), _) => {
                    let extent = extent.filter(|_| extents != Extents::Ignored);
                    ty.array(extent.map(|extent| self.extent(extent, extents)).transpose()?)
                }
                (_, Shape::Function(_) | Shape::Array(..)) => {
                    return invalid(span, "a function cannot return an array or a function");
                }
                (Derived::OldFunction(_), _) => {
                    Shape::Function(Rc::new(Signature { result: ty, parameters: None, variadic: false }))
                        .into()
                }
                (Derived::Function { parameters, variadic }, _) => {
                    let parameters = Some(self.prototype(parameters)?);
                    Shape::Function(Rc::new(Signature { result: ty, parameters, variadic: *variadic })).into()
                }
            };
            if ty.depth > fault::NESTING {
                return Err(Fault::past_limit(span, "the nesting of types", fault::NESTING, "levels").into());
            }
        }
        self.charge(ty.depth / 4, span)?;
        Ok(ty)
    }

    pub(super) fn integer_constant(&mut self, expr: ExprId) -> Lowered<i128> {
        let value = self.before_main(expr, |this| this.integer(expr))?;
        let mut reads_size = false;
        value.for_each_load(&mut |_| reads_size = true);
        match value.as_integer() {
            Some(value) => Ok(value),
            None if reads_size => unmodelled("a size macro where a constant is needed"),
            None => invalid(self.expr_span(expr), "this is not an integer constant"),
        }
    }

    /// Lowers an expression whose value must be known before the program starts.
    pub(super) fn before_main(
        &mut self,
        expr: ExprId,
        lower: impl FnOnce(&mut Self) -> Lowered<Expr>,
    ) -> Lowered<Expr> {
        let start = self.code.position();
        let mut value = lower(self)?;
        if self.code.position() == start && self.fold_static(&mut value) {
            return Ok(value);
        }
        invalid(self.expr_span(expr), "this is not a constant")
    }

    /// Folds in the values of `const` globals, as GCC does. Tells whether the expression then needs
    /// no variable but for size macros and the addresses of static ones.
    pub(super) fn fold_static(&self, value: &mut Expr) -> bool {
        value.walk_mut(&mut |node| {
            let constant = node.as_var().map(|var| &self.program[var]).filter(|variable| variable.constant);
            let known = constant
                .and_then(|variable| variable.initialiser.first())
                .filter(|(_, value)| value.as_const().is_some());
            *node = known.map_or_else(|| self.simplified(take(node)), |(_, value)| value.clone());
        });
        let mut is_static = true;
        value.walk(&mut |node| match &node.kind {
            ExprKind::Load(place) => {
                is_static &= place.root().is_some_and(|var| self.program[var].storage == Storage::Size)
            }
            ExprKind::Address(place) => {
                is_static &= place.root().is_none_or(|var| self.program[var].is_static())
            }
            _ => {}
        });
        is_static
    }

    fn prototype(&mut self, parameters: &[TypeId]) -> Lowered<Vec<CType>> {
        let outside = self.scopes.open();
        let types = parameters.iter().map(|&id| Ok(self.written_type(id, Extents::Ignored)?.decayed()));
        let types: Lowered<Vec<_>> = types.collect();
        self.scopes.close_to(outside);
        Ok(types?.into_iter().filter(|ty| !ty.is_void()).collect())
    }

    fn extent(&mut self, expr: ExprId, extents: Extents) -> Lowered<Expr> {
        let span = self.expr_span(expr);
        let mut value = match extents {
            Extents::Constant => self.before_main(expr, |this| this.integer(expr))?,
            _ => self.integer(expr)?,
        };
        // PolyBench adds a padding of zero to every extent.
        while let ExprKind::Binary(BinaryOp::Add, left, right) = &mut value.kind
            && right.as_integer() == Some(0)
        {
            value = take(left);
        }
        if value.as_integer().is_some_and(|count| count < 0) {
            return invalid(span, "this array extent is negative");
        }
        let (from, mut is_stable) =
            (self.ast.expr_tokens(expr).start, size_of_tree(&value) <= LARGEST_EXTENT);
        if !is_stable && extents == Extents::Constant {
            return unmodelled("so long an array extent");
        }
        value.for_each_load(&mut |place| {
            is_stable &= place.as_var().is_some_and(|var| self.keeps_value(var, from, extents));
        });
        let ty = promoted(value.ty);
        let value = value.cast(ty);
        Ok(if is_stable { value } else { self.spill(value, &CType::number(ty), span) })
    }

    /// Is `var` an integer that nothing changes from the token `from` to the end of the function?
    fn keeps_value(&self, var: VarId, from: u32, extents: Extents) -> bool {
        let (variable, info) = (&self.program[var], &self.variables[var.index()]);
        let function = self.code.owner.map(|(_, tokens)| tokens).unwrap_or_default();
        let assigned = self.unit.names.find(&variable.name).and_then(|name| self.ast.assigned.get(&name));
        let assigned = assigned.map_or(&[][..], Vec::as_slice);
        let calls_own_code = || {
            let is_library = |name| {
                !self.defined.contains(&name)
                    && (presv_ir::library::math_function(self.text(name)).is_some()
                        || presv_ir::library::Role::of(self.text(name)).is_some())
            };
            let calls = &self.ast.calls[self.ast.calls.partition_point(|(at, _)| *at < function.start)..];
            calls
                .iter()
                .take_while(|(at, _)| *at < function.end)
                .any(|(_, name)| !name.is_some_and(is_library))
        };
        info.ty.is_integer()
            && match variable.storage {
                Storage::Size | Storage::Temporary => true,
                Storage::Parameter if extents == Extents::OfParameter => true,
                _ if info.addressed => false,
                Storage::Parameter => !any_within(assigned, function),
                Storage::Local => !any_within(assigned, Tokens { start: from, ..function }),
                Storage::Global { exported: false } | Storage::Static(_) if assigned.is_empty() => true,
                Storage::Global { .. } | Storage::Static(_) => {
                    info.ty.qualifiers.constant || !(any_within(assigned, function) || calls_own_code())
                }
            }
    }
}
