//! Structs and unions, and the sizes of types.

use presv_ir::{BinaryOp, Expr, Scalar, Span, Struct, StructId};

use super::declarator::Extents;
use super::layout::{Declared, Packing};
use super::members::{Member, Record};
use super::types::{CType, Shape};
use super::{Lowered, Lowerer, invalid, unmodelled};
use crate::c::fault::{self, Fault};
use crate::c::syntax::ast::{Declaration, Declarator, Specifier, Tagged, Tokens};

impl<'a> Lowerer<'a> {
    /// With `stands_alone`, the declaration is just `struct tag;`.
    pub(super) fn record(
        &mut self,
        written: &Tagged<Box<Declaration>>,
        stands_alone: bool,
    ) -> Lowered<CType> {
        let (keyword, span) = (self.text(written.keyword.text), self.span(written.tokens));
        let name = written.tag.map(|tag| format!("{keyword} {}", self.text(tag)));
        let declares = written.members.is_some() || stands_alone;
        let known = written.tag.and_then(|tag| self.scopes.tag(tag)).filter(|(_, here)| *here || !declares);
        let ty = match known {
            Some((ty, _)) => ty.clone(),
            _ => Shape::Record(self.new_record(name.clone(), keyword == "union")).into(),
        };
        if let Some(tag) = written.tag.filter(|&tag| declares || self.scopes.tag(tag).is_none()) {
            self.scopes.bind_tag(tag, ty.clone());
        }
        let Some(declarations) = &written.members else { return Ok(ty) };
        let mut fields = Vec::new();
        for declaration in declarations {
            self.members(declaration, &mut fields)?;
        }
        let id = match ty.shape {
            Shape::Record(id) if self.records[id.index()].members.is_none() => id,
            _ => return invalid(span, format!("`{}` is defined twice", name.unwrap_or_default())),
        };
        let inside = declarations.first().zip(declarations.last());
        let inside = inside.map(|(first, last)| Tokens::new(first.tokens.start, last.tokens.end));
        let stated = self.attributes_of_definition(written.tokens, inside.unwrap_or_default());
        let alignment = self.tentatively(|this| {
            this.attributed(ty.clone(), &stated).and_then(|_| this.stated_alignment(&stated))
        })?;
        let most = self.pragmas.at(written.tokens.end - 1).packing;
        let packing =
            Packing { packed: stated.has("packed"), alignment: alignment.clone().unwrap_or_default(), most };
        self.lay_out(id, fields, packing);
        if self.records[id.index()].depth > fault::NESTING {
            return Err(Fault::past_limit(span, "the nesting of types", fault::NESTING, "levels").into());
        }
        if alignment.is_err() || self.program.structs[id.index()].size.is_none() {
            let trailing =
                self.ast.attributes_at(written.tokens).iter().map(|attribute| attribute.arguments.end + 1);
            let text =
                self.mentions(Tokens { end: trailing.fold(written.tokens.end, u32::max), ..written.tokens })?;
            let layout = &mut self.program.structs[id.index()];
            (layout.size, layout.quirks) = (None, format!("{} {most:?}", text.tokens));
        }
        Ok(ty)
    }

    /// The struct that stands for the compiler's own type `key`.
    pub(super) fn built_in_record(
        &mut self,
        key: &'static str,
        name: &str,
        members: &[(&str, CType)],
        alignment: Option<u64>,
    ) -> CType {
        let known = self.built_in.iter().find(|(other, _)| *other == key).map(|&(_, id)| id);
        let id = known.unwrap_or_else(|| {
            let id = self.new_record(Some(name.to_owned()), false);
            let members = members.iter().map(|(name, ty)| Declared::plain(name, ty.clone())).collect();
            self.lay_out(id, members, Packing { alignment, ..Packing::default() });
            self.built_in.push((key, id));
            id
        });
        Shape::Record(id).into()
    }

    pub(super) fn is_built_in(&self, ty: &CType, key: &'static str) -> bool {
        matches!(ty.shape, Shape::Record(id) if self.built_in.contains(&(key, id)))
    }

    pub(super) fn members_of(&self, id: StructId) -> &[Member] {
        self.records[id.index()].members.as_deref().unwrap_or_default()
    }

    /// The positions among the members that lead to the member `name`, through anonymous members.
    pub(super) fn find_member(&self, id: StructId, name: &str) -> Option<Vec<u32>> {
        self.members_of(id).iter().zip(0..).find_map(|(member, position)| match member.ty.shape {
            _ if *member.name == *name => Some(vec![position]),
            Shape::Record(inner) if member.name.is_empty() => {
                Some([vec![position], self.find_member(inner, name)?].concat())
            }
            _ => None,
        })
    }

    /// Refuses a type that nothing can be stored in.
    pub(super) fn require_complete(&self, ty: &CType, span: Span) -> Lowered<()> {
        match ty.innermost().shape {
            Shape::Record(id) if self.records[id.index()].members.is_some() => Ok(()),
            Shape::Record(_) | Shape::Void | Shape::Function(_) => {
                invalid(span, format!("the type `{}` is incomplete", self.show(ty)))
            }
            _ => Ok(()),
        }
    }

    /// The value of `sizeof`.
    pub(super) fn size_of(&self, ty: &CType, span: Span) -> Lowered<Expr> {
        match &ty.shape {
            Shape::Array(element, Some(extent)) => {
                let count = (**extent).clone().cast(Scalar::UNSIGNED_LONG);
                Ok(self.simplified(Expr::binary(BinaryOp::Mul, count, self.size_of(element, span)?)))
            }
            Shape::Array(_, None) => invalid(span, "the size of this array is not known"),
            _ => match self.constant_size(ty) {
                Some(size) => Ok(Expr::integer(size.into(), Scalar::UNSIGNED_LONG)),
                None => self
                    .require_complete(ty, span)
                    .and_then(|()| unmodelled(format!("the size of `{}`", self.show(ty)))),
            },
        }
    }

    pub(super) fn alignment(&self, ty: &CType) -> Option<u64> {
        let ty = ty.innermost();
        let size = self.constant_size(ty)?;
        Some(ty.qualifiers.alignment.unwrap_or(match ty.shape {
            // An atomic struct that one instruction can move is aligned for that.
            Shape::Record(id) if ty.qualifiers.atomic && size.is_power_of_two() && size <= 16 => {
                size.max(self.program.structs[id.index()].alignment)
            }
            Shape::Record(id) => self.program.structs[id.index()].alignment,
            Shape::Opaque(..) => 1 << size.trailing_zeros().min(3),
            _ => size,
        }))
    }

    pub(super) fn show(&self, ty: &CType) -> String {
        self.program.show_type(&ty.to_ir())
    }

    pub(super) fn constant_size(&self, ty: &CType) -> Option<u64> {
        ty.to_ir().size(&self.program).filter(|_| !matches!(ty.innermost().shape, Shape::Opaque(_, 0)))
    }

    fn new_record(&mut self, name: Option<String>, is_union: bool) -> StructId {
        self.program.structs.push(Struct {
            name,
            is_union,
            fields: Vec::new(),
            size: None,
            alignment: 0,
            quirks: String::new(),
        });
        self.records.push(Record::default());
        StructId::new(self.records.len() - 1)
    }

    fn members(&mut self, declaration: &Declaration, fields: &mut Vec<Declared<'a>>) -> Lowered<()> {
        let base = self.specifiers(&declaration.specifiers, declaration.tokens)?.ty;
        let is_anonymous = |s: &Specifier| matches!(s, Specifier::Record(record) if record.tag.is_none());
        let anonymous = (declaration.declarators.is_empty()
            && declaration.specifiers.iter().any(is_anonymous))
        .then(Declarator::default);
        for declarator in declaration.declarators.iter().chain(&anonymous) {
            let name = declarator.name.map(|at| self.unit.tokens[at as usize]);
            let (name, span) =
                name.map_or(("", self.span(declaration.tokens)), |name| (self.text(name.text), name.span));
            let stated = self.attributes_of(declaration, declarator);
            let member = self.tentatively(|this| {
                let ty = this.derive(base.clone(), &declarator.derived, Extents::Constant, span)?;
                let ty = this.attributed(ty, &stated)?;
                this.require_complete(&ty, span)?;
                let width = declarator.bit_width.map(|width| this.integer_constant(width)).transpose()?;
                let width = width.map(|width| match (ty.scalar(), u64::try_from(width)) {
                    (Some(scalar), Ok(width))
                        if scalar.is_integer()
                            && width <= 8 * scalar.size()
                            && (width > 0 || name.is_empty()) =>
                    {
                        Ok(width)
                    }
                    _ if matches!(ty.shape, Shape::Opaque(..)) || this.wide_sign(&ty).is_some() => {
                        unmodelled("a bit-field of this type")
                    }
                    _ => invalid(span, "this bit-field does not fit its type"),
                });
                let (width, alignment) = (width.transpose()?, this.stated_alignment(&stated)?);
                Ok(Declared { name, ty, width, packed: stated.has("packed"), alignment })
            })?;
            fields.push(
                member.or_else(|_| {
                    self.stand_in_type(declaration.tokens).map(|ty| Declared::plain(name, ty))
                })?,
            );
        }
        Ok(())
    }
}
