//! Where the members of a struct lie, as GCC puts them under the x86-64 System V ABI.

use itertools::Itertools;
use presv_ir::{Base, Expr, Field, Place, Program, Scalar, Step, StructId, Type};
use rustc_hash::FxHashSet;

use super::Lowerer;
use super::bits::{BYTE, Bits};
use super::members::{Member, Record};
use super::types::{CType, Shape};

/// A member as it is written.
pub(super) struct Declared<'a> {
    pub name: &'a str,
    pub ty: CType,
    pub width: Option<u64>,
    pub packed: bool,
    pub alignment: Option<u64>,
}

/// What the struct as a whole asks for.
#[derive(Clone, Copy, Default)]
pub(super) struct Packing {
    pub packed: bool,
    pub alignment: Option<u64>,
    /// By `#pragma pack`.
    pub most: Option<u64>,
}

/// Offsets in bits stay far from overflow below this many bytes.
const LARGEST_STRUCT: u64 = 1 << 48;

impl<'a> Declared<'a> {
    pub fn plain(name: &'a str, ty: CType) -> Declared<'a> {
        Declared { name, ty, width: None, packed: false, alignment: None }
    }
}

impl Lowerer<'_> {
    pub(super) fn lay_out(&mut self, id: StructId, declared: Vec<Declared>, packing: Packing) {
        let is_union = self.program.structs[id.index()].is_union;
        let (mut end, mut alignment, mut known) = (0u64, packing.alignment.unwrap_or(1), true);
        let mut placed = Vec::new();
        for member in declared {
            let size = if let Shape::Array(_, None) = member.ty.shape {
                Some(0)
            } else {
                self.constant_size(&member.ty)
            };
            let size = size.filter(|&size| size < LARGEST_STRUCT && end / 8 < LARGEST_STRUCT);
            known &= size.is_some();
            let (start, needs) = self.place_member(&member, if is_union { 0 } else { end }, packing);
            end = end.max(start + member.width.unwrap_or(8 * size.unwrap_or(1)));
            alignment = alignment.max(needs);
            placed.push((member, start));
        }
        let (fields, members) = fields_of(&placed, is_union);
        let depth = |Member { ty, .. }: &Member| match ty.innermost().shape {
            Shape::Record(inner) => 1 + ty.depth + self.records[inner.index()].depth,
            _ => 1 + ty.depth,
        };
        let depth = members.iter().map(depth).max().unwrap_or(0);
        self.records[id.index()] = Record { members: Some(members), depth };
        let layout = &mut self.program.structs[id.index()];
        (layout.fields, layout.alignment) = (fields, alignment);
        layout.size = known.then(|| end.div_ceil(8).next_multiple_of(alignment));
    }

    /// Takes the extent from each array that ends a struct, where the code may go past it: if it has
    /// at most one cell, or is reached as `p->array` by anything but a constant subscript within it.
    pub(super) fn open_last_members(&mut self) {
        let mut passed = FxHashSet::default();
        for body in self.program.functions.iter().flat_map(|function| &function.body) {
            body.for_each_place(&mut |place, is_address| {
                passed.extend(passed_member(&self.program, place, is_address))
            });
        }
        for (position, layout) in self.program.structs.iter_mut().enumerate() {
            if let Some(Field { ty: Type::Array { extent, .. }, used_bits, .. }) = layout.fields.last_mut()
                && !layout.is_union
                && used_bits.is_empty()
            {
                let is_token = |extent: &Expr| extent.as_integer().is_some_and(|count| count <= 1);
                extent.take_if(|extent| is_token(extent) || passed.contains(&StructId::new(position)));
            }
        }
    }

    /// The first bit of a member that may start at `from`, and the alignment that it asks of the struct.
    fn place_member(&self, member: &Declared, from: u64, packing: Packing) -> (u64, u64) {
        let natural = self.alignment(&member.ty).unwrap_or(1).max(1);
        let packed = member.packed || packing.packed;
        let capped = |bytes: u64| bytes.min(packing.most.unwrap_or(u64::MAX));
        let stated = member.alignment.map(capped);
        let Some(width) = member.width else {
            let needs = capped(if packed { 1 } else { natural }).max(stated.unwrap_or(1));
            return (from.next_multiple_of(8 * needs), needs);
        };
        if width == 0 {
            return (from.next_multiple_of(8 * natural.max(member.alignment.unwrap_or(1))), 1);
        }
        let (mut start, unit) = (from.next_multiple_of(stated.map_or(1, |bytes| 8 * bytes)), 8 * natural);
        // It may not span more units of alignment than its type does.
        let units = 8 * self.constant_size(&member.ty).unwrap_or(natural) / unit;
        if !packed && packing.most.is_none() && (start % unit + width).div_ceil(unit) > units {
            start = start.next_multiple_of(unit);
        }
        let needs = if packed && packing.most.is_none() { 1 } else { capped(natural) };
        (start, if member.name.is_empty() { 1 } else { needs.max(stated.unwrap_or(1)) })
    }
}

/// The struct whose last member a place may subscript past its extent, at the end of what a pointer reaches.
fn passed_member(program: &Program, place: &Place, is_address: bool) -> Option<StructId> {
    let (Base::Pointee { element, .. }, [Step::Index(first), path @ ..]) = (&place.base, &place.path[..])
    else {
        return None;
    };
    let (mut ty, mut owner) = (&**element, None);
    for step in path.iter().take_while(|_| first.as_integer() == Some(0)) {
        match (ty, step) {
            (&Type::Struct(id), &Step::Field(field)) => {
                let fields = &program.structs[id.index()].fields;
                (ty, owner) = (&fields.last().filter(|_| field as usize + 1 == fields.len())?.ty, Some(id));
            }
            (Type::Array { extent, .. }, Step::Index(index)) => {
                let is_within = index
                    .as_integer()
                    .is_some_and(|at| Some(at) < extent.as_ref().and_then(|it| it.as_integer()));
                return owner.filter(|_| is_address || !is_within);
            }
            _ => return None,
        }
    }
    None
}

/// The fields of the blocks and the members of C, from each member and its first bit.
fn fields_of(placed: &[(Declared, u64)], is_union: bool) -> (Vec<Field>, Vec<Member>) {
    let (mut fields, mut members) = (Vec::new(), Vec::new());
    let has_bits = |(member, _): &(Declared, u64)| member.width.is_some_and(|width| width > 0);
    for run in placed.chunk_by(|a, b| !is_union && has_bits(a) && has_bits(b)) {
        let named =
            run.iter().filter(|(member, _)| member.width.is_none() || !member.name.is_empty()).collect_vec();
        let (Some((first, start)), Some((last, last_start))) = (named.first(), named.last()) else {
            continue;
        };
        let offset = start / 8;
        let bytes = (last_start + last.width.unwrap_or(0)).div_ceil(8) - offset;
        let bits = |member: &Declared, start: u64| {
            Some(Bits { start: start - 8 * offset, width: member.width?, bytes })
        };
        members.extend(named.iter().map(|(member, start)| Member {
            name: member.name.into(),
            ty: member.ty.clone(),
            field: fields.len() as u32,
            bits: bits(member, *start),
        }));
        let (name, ty) = match first.width {
            None => (first.name.to_owned(), first.ty.to_ir()),
            Some(_) => {
                let parts = named.iter().filter_map(|(member, start)| {
                    let sign = if member.ty.scalar().is_some_and(Scalar::is_signed) { "signed " } else { "" };
                    bits(member, *start)
                        .map(|bits| format!("{sign}{}:{}@{}", member.name, bits.width, bits.start))
                });
                (
                    format!("{{{}}}", parts.format(", ")),
                    CType::number(BYTE).array(Some(Expr::integer(bytes.into(), Scalar::INT))).to_ir(),
                )
            }
        };
        let mut used_bits = vec![0; if first.width.is_some() { bytes as usize } else { 0 }];
        for (byte, mask, _) in
            named.iter().filter_map(|(member, start)| bits(member, *start)).flat_map(Bits::pieces)
        {
            used_bits[byte as usize] |= mask as u8;
        }
        fields.push(Field {
            used_bits,
            name,
            ty,
            offset,
            restrict: first.ty.innermost().qualifiers.restrict,
        });
    }
    (fields, members)
}
