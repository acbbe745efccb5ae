//! Structs, unions and opaque types, whose layout the text states, and the members of places.

use presv_ir::{Field, Place, Span, Step, Struct, StructId, Type, VarId};

use super::{Lowerer, Unit};
use crate::tac::Fault;
use crate::tac::syntax::Definition;

/// The largest size, alignment and offset.
const MOST_BYTES: u64 = 1 << 48;

impl Unit {
    /// Makes the types known by name, so that members may name those that come later.
    pub fn name_types(&mut self, definitions: &[&Definition]) -> Result<(), Fault> {
        for &Definition { name, opaque, size, alignment, span, .. } in definitions {
            if size.unwrap_or(0).max(*alignment) > MOST_BYTES {
                return Err(Fault::invalid(*span, "this type is too large"));
            }
            let ty = match opaque {
                Some(text) => Type::Opaque { name: text.clone(), size: size.unwrap_or(0) },
                None => {
                    let (is_union, (fields, quirks)) = (name.starts_with("union "), Default::default());
                    let (name, size, alignment) = (Some(name.clone()), *size, *alignment);
                    self.program.structs.push(Struct { name, is_union, fields, size, alignment, quirks });
                    Type::Struct(StructId::new(self.program.structs.len() - 1))
                }
            };
            if self.types.insert(name.clone(), ty).is_some() {
                return Err(Fault::invalid(*span, format!("`{name}` is defined twice")));
            }
        }
        Ok(())
    }
}

impl Lowerer<'_> {
    pub(super) fn define_members(&mut self, definitions: &[&Definition]) -> Result<(), Fault> {
        for definition in definitions {
            let Some(&Type::Struct(id)) = self.unit.types.get(&definition.name) else { continue };
            for (member, offset) in &definition.members {
                let ty = self.resolve(member)?;
                let end = offset.checked_add(ty.size(&self.unit.program).unwrap_or(0));
                if end.is_none() || end > definition.size || self.holds(&ty, id) {
                    return Err(Fault::invalid(
                        member.span,
                        format!("`{}` has no room for this", definition.name),
                    ));
                }
                let (name, restrict) = (member.name.clone(), member.ty.is_restricted());
                self.unit.program.structs[id.index()].fields.push(Field {
                    used_bits: Vec::new(),
                    name,
                    ty,
                    offset: *offset,
                    restrict,
                });
            }
        }
        Ok(())
    }

    /// If a name such as `box.size` is no variable itself: the struct, and the path to its member.
    pub(super) fn struct_and_members<'n>(&mut self, name: &'n str) -> Option<(VarId, &'n str)> {
        if self.unit.types.is_empty() || self.lookup(name).is_some() {
            return None;
        }
        name.rmatch_indices('.').find_map(|(at, _)| {
            let var = self
                .lookup(&name[..at])
                .filter(|&var| matches!(self.unit.program[var].ty, Type::Struct(_)))?;
            Some((var, &name[at + 1..]))
        })
    }

    /// Follows members such as `row.length`. `$2` is the third member, whatever its name.
    pub(super) fn members(
        &self,
        whole: (Place, Type),
        path: &str,
        span: Span,
    ) -> Result<(Place, Type), Fault> {
        path.split('.').try_fold(whole, |(mut place, ty), name| {
            let fields = if let Type::Struct(id) = ty {
                &self.unit.program.structs[id.index()].fields[..]
            } else {
                &[]
            };
            let numbered =
                name.strip_prefix('$').and_then(|number| number.parse().ok()).filter(|&at| at < fields.len());
            let position = numbered.or_else(|| fields.iter().position(|field| field.name == name));
            let position =
                position.ok_or_else(|| Fault::invalid(span, format!("there is no member `{name}`")))?;
            place.path.push(Step::Field(position as u32));
            Ok((Place { span, ..place }, fields[position].ty.clone()))
        })
    }

    /// Does the struct lie within the type?
    fn holds(&self, ty: &Type, wanted: StructId) -> bool {
        let (mut pending, mut seen) = (vec![ty], rustc_hash::FxHashSet::default());
        while let Some(ty) = pending.pop() {
            if let Type::Struct(id) = *ty.innermost()
                && seen.insert(id)
            {
                pending.extend(self.unit.program.structs[id.index()].fields.iter().map(|field| &field.ty));
            }
        }
        seen.contains(&wanted)
    }
}
