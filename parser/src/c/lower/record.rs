//! Structs and unions, and the sizes of types.

use presv_ir::{BinaryOp, Expr, Field, Scalar, Span, Struct, StructId};

use super::declarator::Extents;
use super::types::{CType, Shape};
use super::{Lowered, Lowerer, invalid, unmodelled};
use crate::c::fault::{self, Fault};
use crate::c::syntax::ast::{Declaration, Specifier, Tagged, Tokens};

#[derive(Default)]
pub(super) struct Record {
    /// `None` while it is incomplete.
    pub members: Option<Vec<Member>>,
    pub alignment: u64,
    /// How many types lie within each other in it.
    depth: usize,
    /// When its layout is not modelled, the text that decides the layout.
    pub quirks: String,
}

#[derive(Clone)]
pub(super) struct Member {
    pub ty: CType,
    pub bit_field: bool,
}

impl Record {
    pub fn from_ir(record: &Struct) -> Record {
        let member = |field: &Field| Member { ty: CType::from_ir(&field.ty), bit_field: false };
        Record {
            members: Some(record.fields.iter().map(member).collect()),
            alignment: 1,
            ..Record::default()
        }
    }
}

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
        let with_trailing = Tokens { end: written.tokens.end + 1, ..written.tokens };
        let has_bit_field = declarations.iter().flat_map(|d| &d.declarators).any(|d| d.bit_width.is_some());
        let is_realigned = fields.iter().any(|(_, member)| member.ty.innermost().qualifiers.realigned);
        self.lay_out(id, fields);
        if self.records[id.index()].depth > fault::NESTING {
            return Err(Fault::past_limit(span, "the nesting of types", fault::NESTING, "levels").into());
        }
        if has_bit_field
            || is_realigned
            || !self.packing.is_empty()
            || self.ast.attributes_in(with_trailing).next().is_some()
        {
            self.program.structs[id.index()].size = None;
            self.charge(self.packing.len() / 16, span)?;
            self.records[id.index()].quirks = self.mentions(written.tokens)?.tokens + &self.packing;
            self.records[id.index()].quirks.extend(self.ast.attributes_in(with_trailing));
        }
        Ok(ty)
    }

    pub(super) fn members_of(&self, id: StructId) -> &[Member] {
        self.records[id.index()].members.as_deref().unwrap_or_default()
    }

    /// The positions that lead to the member `name`, through anonymous members.
    pub(super) fn find_member(&self, id: StructId, name: &str) -> Option<Vec<u32>> {
        let fields = self.program.structs[id.index()].fields.iter().zip(self.members_of(id));
        fields.zip(0..).find_map(|((field, member), position)| match member.ty.shape {
            _ if field.name == name => Some(vec![position]),
            Shape::Record(inner) if field.name.is_empty() => {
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
        let size = self.constant_size(ty).filter(|_| !ty.qualifiers.realigned)?;
        Some(match ty.shape {
            Shape::Record(id) => self.records[id.index()].alignment,
            Shape::Opaque(..) => size.min(8),
            _ => size,
        })
    }

    pub(super) fn show(&self, ty: &CType) -> String {
        self.program.show_type(&ty.to_ir())
    }

    fn constant_size(&self, ty: &CType) -> Option<u64> {
        ty.to_ir().size(&self.program).filter(|_| !matches!(ty.innermost().shape, Shape::Opaque(_, 0)))
    }

    fn new_record(&mut self, name: Option<String>, is_union: bool) -> StructId {
        self.program.structs.push(Struct { name, is_union, fields: Vec::new(), size: None });
        self.records.push(Record::default());
        StructId::new(self.records.len() - 1)
    }

    fn members(&mut self, declaration: &Declaration, fields: &mut Vec<(&'a str, Member)>) -> Lowered<()> {
        let base = self.specifiers(&declaration.specifiers, declaration.tokens)?.ty;
        let is_anonymous = |s: &Specifier| matches!(s, Specifier::Record(record) if record.tag.is_none());
        if declaration.declarators.is_empty() && declaration.specifiers.iter().any(is_anonymous) {
            fields.push(("", Member { ty: base.clone(), bit_field: false }));
        }
        for declarator in &declaration.declarators {
            let Some(name) = declarator.name.map(|at| self.unit.tokens[at as usize]) else { continue };
            let ty = self.tentatively(|this| {
                this.require_plain_attributes(declaration.tokens)?;
                let ty = this.derive(base.clone(), &declarator.derived, Extents::Constant, name.span)?;
                this.require_complete(&ty, name.span).map(|()| ty)
            })?;
            let ty = ty.or_else(|_| self.stand_in_type(declaration.tokens))?;
            fields.push((self.text(name.text), Member { ty, bit_field: declarator.bit_width.is_some() }));
        }
        Ok(())
    }

    fn lay_out(&mut self, id: StructId, fields: Vec<(&str, Member)>) {
        let is_union = self.program.structs[id.index()].is_union;
        let (mut end, mut alignment, mut depth, mut known) = (0u64, 1, 0, true);
        for (name, Member { ty, .. }) in &fields {
            let size =
                if matches!(ty.shape, Shape::Array(_, None)) { Some(0) } else { self.constant_size(ty) };
            let own_alignment = self.alignment(ty).unwrap_or(1).max(1);
            let offset = if is_union { 0 } else { end.next_multiple_of(own_alignment) };
            let size = size.filter(|&size| size < 1 << 48 && offset < 1 << 48);
            known &= size.is_some();
            (end, alignment) = (end.max(offset + size.unwrap_or(1)), alignment.max(own_alignment));
            let inner = if let Shape::Record(inner) = ty.innermost().shape {
                self.records[inner.index()].depth
            } else {
                0
            };
            depth = depth.max(1 + ty.depth + inner);
            self.program.structs[id.index()].fields.push(Field {
                name: (*name).to_owned(),
                ty: ty.to_ir(),
                offset,
                restrict: ty.innermost().qualifiers.restrict,
            });
        }
        self.program.structs[id.index()].size = known.then(|| end.next_multiple_of(alignment));
        let members = Some(fields.into_iter().map(|(_, member)| member).collect());
        self.records[id.index()] = Record { members, alignment, depth, quirks: String::new() };
    }
}
