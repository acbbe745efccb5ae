//! Objects, the addresses in them, and which of them may be the same storage.

use presv_ir::{Scalar, VarId};
use presv_logic::affine::{Affine, Cond, Symbol};

use super::effects::Effects;
use super::summaries::Summaries;
use super::symbols::Stamp;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ObjectId(pub usize);

#[derive(Clone, Debug)]
pub struct Object {
    pub kind: ObjectKind,
    /// Each thread has its own of the objects born after its team.
    pub born: Stamp,
    /// May a pointer of unknown origin lead to it?
    pub exposed: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ObjectKind {
    Variable(VarId),
    /// What a pointer among the inputs reaches. A race that needs it to overlap another is not looked for.
    Input,
    /// The latest block from one call of an allocator.
    Heap,
    /// The C library's own memory, such as the tables of `ctype.h`.
    Library,
    /// A null pointer, a function or a string literal: nothing that can be written.
    Nothing,
    /// The state outside the program, which calls with effects change.
    World,
    /// One of these objects, as `identity` decides. Those of one `group` differ from each other.
    OneOf {
        members: Vec<ObjectId>,
        identity: Symbol,
        group: Option<Stamp>,
    },
    /// Whatever lies around the address `identity`. It is `delivered` when a function without a body gave it.
    Unknown {
        identity: Symbol,
        delivered: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    /// An integer. For a floating type, only a name for the value.
    Number(Affine),
    /// An object, and an offset in bytes.
    Pointer(ObjectId, Affine),
}

/// The bytes that an access touches.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub object: ObjectId,
    /// The first byte: `base` plus each subscript times its stride.
    pub offset: Affine,
    pub base: Affine,
    pub subscripts: Vec<Subscript>,
    /// `None` is all of the object.
    pub size: Option<Affine>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Subscript {
    pub index: Affine,
    pub stride: Affine,
    /// The length of its row. The outermost subscript has none.
    pub extent: Option<Affine>,
}

/// How the storage of two objects is related.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relation {
    Apart,
    /// They may be one object, and then count their offsets from the same byte.
    Aligned,
    Unknown,
}

#[derive(Debug, Default)]
pub struct Objects(Vec<Object>);

impl std::ops::Index<ObjectId> for Objects {
    type Output = Object;

    fn index(&self, id: ObjectId) -> &Object {
        &self.0[id.0]
    }
}

impl Objects {
    pub fn add(&mut self, kind: ObjectKind, born: Stamp, exposed: bool) -> ObjectId {
        self.0.push(Object { kind, born, exposed });
        ObjectId(self.0.len() - 1)
    }

    pub fn ids(&self) -> impl Iterator<Item = ObjectId> + use<> {
        (0..self.0.len()).map(ObjectId)
    }

    pub fn variable(&self, id: ObjectId) -> Option<VarId> {
        if let ObjectKind::Variable(var) = self[id].kind { Some(var) } else { None }
    }

    /// The symbol that says which object it is, unless it is one for certain.
    pub fn identity(&self, id: ObjectId) -> Option<Symbol> {
        match self[id].kind {
            ObjectKind::OneOf { identity, .. } | ObjectKind::Unknown { identity, .. } => Some(identity),
            _ => None,
        }
    }

    /// The objects that it may be, unless it is unknown.
    pub fn members(&self, id: ObjectId) -> Option<Vec<ObjectId>> {
        match &self[id].kind {
            ObjectKind::OneOf { members, .. } => Some(members.clone()),
            ObjectKind::Unknown { .. } => None,
            ObjectKind::Nothing => Some(Vec::new()),
            _ => Some(vec![id]),
        }
    }

    /// Relates an object of one side to one of the other. Each side has its own of the objects born
    /// from `own_from` on, and `agreed` says which symbols have one value on both.
    pub fn relation(
        &self,
        a: ObjectId,
        b: ObjectId,
        own_from: Stamp,
        agreed: impl Fn(Symbol) -> bool,
    ) -> Relation {
        let same_moment = || [a, b].into_iter().filter_map(|id| self.identity(id)).all(&agreed);
        let aligned_if = |same: bool| if same { Relation::Aligned } else { Relation::Apart };
        match (&self[a].kind, &self[b].kind) {
            (ObjectKind::Unknown { .. }, _) if a == b && same_moment() => Relation::Aligned,
            (ObjectKind::Unknown { .. }, _) | (_, ObjectKind::Unknown { .. }) => {
                if self[a].exposed && self[b].exposed { Relation::Unknown } else { Relation::Apart }
            }
            (ObjectKind::OneOf { group: Some(x), .. }, ObjectKind::OneOf { group: Some(y), .. })
                if x == y && a != b && same_moment() =>
            {
                Relation::Apart
            }
            (ObjectKind::OneOf { .. }, _) | (_, ObjectKind::OneOf { .. }) => {
                let [a, b] = [a, b].map(|id| self.members(id).unwrap_or_default());
                aligned_if(a.iter().any(|id| b.contains(id) && self[*id].born < own_from))
            }
            (ObjectKind::Nothing, _) => Relation::Apart,
            _ => aligned_if(a == b && self[a].born < own_from),
        }
    }

    /// May two objects that one thread holds at one moment be the same storage?
    pub fn may_overlap(&self, a: ObjectId, b: ObjectId) -> bool {
        self.relation(a, b, Stamp::MAX, |_| true) != Relation::Apart
    }

    /// May two objects that one thread holds at any two moments be the same storage?
    pub fn may_ever_overlap(&self, a: ObjectId, b: ObjectId) -> bool {
        self.relation(a, b, Stamp::MAX, |_| false) != Relation::Apart
    }

    /// May code with these effects change a cell of type `ty` in it, or with `None` any cell?
    pub fn may_change(
        &self,
        id: ObjectId,
        ty: Option<Scalar>,
        effects: &Effects,
        summaries: &Summaries,
    ) -> bool {
        let by_name = self.variable(id).is_some_and(|var| {
            let outsiders_may = summaries.program[var].is_static() && !summaries.never_changes(var);
            effects.assigned.contains(&var) || (effects.anything && outsiders_may)
        });
        by_name || (self[id].exposed && effects.may_store(ty))
    }
}

impl Value {
    /// The integer, or a pointer's offset.
    pub fn form(&self) -> &Affine {
        let (Value::Number(form) | Value::Pointer(_, form)) = self;
        form
    }

    /// The symbols that decide it.
    pub fn symbols(&self, objects: &Objects) -> Vec<Symbol> {
        let identity = if let Value::Pointer(object, _) = self { objects.identity(*object) } else { None };
        self.form().symbols().chain(identity).collect()
    }
}

impl Address {
    pub fn at(object: ObjectId, offset: Affine, size: Option<Affine>) -> Address {
        Address { object, base: offset.clone(), offset, subscripts: Vec::new(), size }
    }

    /// That it lies in the first `count` elements of its object, which have `stride` bytes each.
    pub fn within(&self, count: &Affine, stride: &Affine) -> Option<Cond> {
        if let Some(outermost) = self.subscripts.first().filter(|it| it.stride == *stride)
            && self.subscripts[1..].iter().all(|inner| inner.extent.is_some())
            && self.base.as_constant() == Some(0)
        {
            let index = &outermost.index;
            return Some(Cond::all([
                Cond::at_least_zero(index.clone()),
                Cond::less(index, count),
                self.within_rows(),
            ]));
        }
        let end = &self.offset + self.size.as_ref()?;
        Some(Cond::all([
            Cond::at_least_zero(self.offset.clone()),
            Cond::at_most(&end, &count.times(stride)?),
        ]))
    }

    /// That each inner subscript stays in its row.
    pub fn within_rows(&self) -> Cond {
        Cond::all(self.subscripts.iter().filter_map(|subscript| {
            let below_extent = Cond::less(&subscript.index, subscript.extent.as_ref()?);
            Some(Cond::all([Cond::at_least_zero(subscript.index.clone()), below_extent]))
        }))
    }
}
