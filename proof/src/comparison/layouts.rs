//! Compares the structs of two programs by their structure, to the last offset and through pointers.
//!
//! A pair that is met again is taken to agree, so cycles end. Answers are kept, and each pair of
//! structs that agrees is looked at once.

use std::cell::RefCell;

use presv_ir::{Expr, Pair, Program, StructId, Type};
use rustc_hash::{FxHashMap, FxHashSet};

pub(super) struct Layouts<'a> {
    programs: Pair<&'a Program>,
    known: RefCell<FxHashMap<Pair<StructId>, Option<Pair<StructId>>>>,
}

impl<'a> Layouts<'a> {
    pub(super) fn new(programs: Pair<&'a Program>) -> Layouts<'a> {
        Layouts { programs, known: RefCell::default() }
    }

    /// The first structs that differ, among these two and all that they lead to. A member that is
    /// `restrict` on the transformed side alone is a difference.
    pub(super) fn difference(&self, start: Pair<StructId>) -> Option<Pair<StructId>> {
        let mut known = self.known.borrow_mut();
        let (mut pending, mut seen) = (vec![start], FxHashSet::default());
        while let Some(pair) = pending.pop() {
            let found = match known.get(&pair) {
                Some(&found) => found,
                None => (seen.insert(pair) && !self.agree(pair, &mut pending)).then_some(pair),
            };
            if found.is_some() {
                known.insert(start, found);
                return found;
            }
        }
        known.extend(seen.into_iter().map(|pair| (pair, None)));
        None
    }

    /// Like [`Layouts::difference`], for the structs that two types hold or point to, if both do.
    pub(super) fn difference_within(&self, a: &Type, b: &Type) -> Option<Pair<StructId>> {
        self.difference(Pair { original: a, transformed: b }.map(struct_within).transpose()?)
    }

    /// A struct of the original with the name and the layout of one of the transformed side.
    pub(super) fn original_of(&self, transformed: StructId) -> Option<StructId> {
        let (structs, name) =
            (&self.programs.original.structs, &self.programs.transformed.structs[transformed.index()].name);
        // Most often nothing was declared or removed before it.
        let likely_first = [transformed].into_iter().chain((0..structs.len()).map(StructId::new));
        let mut namesakes =
            likely_first.filter(|id| structs.get(id.index()).is_some_and(|it| it.name == *name));
        namesakes.find(|&original| self.difference(Pair { original, transformed }).is_none())
    }

    /// Compares two structs, except for those in their members, which go to `pending`.
    fn agree(&self, pair: Pair<StructId>, pending: &mut Vec<Pair<StructId>>) -> bool {
        let Pair { original: a, transformed: b } =
            self.programs.zip(pair).map(|(program, id)| &program.structs[id.index()]);
        // A side that sees no members relies on none.
        if a.alignment == 0 || b.alignment == 0 {
            return a.name == b.name;
        }
        (a.is_union, a.size, a.alignment, &a.quirks, a.fields.len())
            == (b.is_union, b.size, b.alignment, &b.quirks, b.fields.len())
            && a.fields.iter().zip(&b.fields).all(|(f, g)| {
                (&f.name, f.offset) == (&g.name, g.offset)
                    && f.restrict >= g.restrict
                    && self.same_member(&f.ty, &g.ty, pending)
            })
    }

    fn same_member(&self, a: &Type, b: &Type, pending: &mut Vec<Pair<StructId>>) -> bool {
        match (a, b) {
            (Type::Pointer(a), Type::Pointer(b)) => self.same_member(a, b, pending),
            (Type::Array { element: a, extent: m }, Type::Array { element: b, extent: n }) => {
                // Where a last member has no extent, the struct's size stands for it.
                let same = |(m, n): (&Expr, &Expr)| {
                    self.programs.original.show(m) == self.programs.transformed.show(n)
                };
                m.as_deref().zip(n.as_deref()).is_none_or(same) && self.same_member(a, b, pending)
            }
            (&Type::Struct(original), &Type::Struct(transformed)) => {
                pending.push(Pair { original, transformed });
                true
            }
            _ => a == b,
        }
    }
}

/// The struct that is left after all pointers and subscripts.
pub(super) fn struct_within(ty: &Type) -> Option<StructId> {
    match ty {
        Type::Pointer(inner) | Type::Array { element: inner, .. } => struct_within(inner),
        Type::Struct(id) => Some(*id),
        _ => None,
    }
}
