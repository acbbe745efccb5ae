//! C's rules on the types through which one object may be accessed (C17 6.5p7).
//!
//! Two views that do not [`View::may_overlap`] never meet in a defined program.

use presv_ir::{Base, Place, Program, Scalar, Step, StructId, Type};

/// How an access sees memory. It is the same for the same C in two programs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct View {
    /// Without its sign. `None` stands for any type, as in a union.
    cell: Option<Scalar>,
    within: Within,
}

/// What the accessed cell is known to be part of.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Within {
    Anything,
    /// A variable that is no struct.
    Variable,
    /// The innermost struct by its name, and the offset of the member.
    Member(Option<String>, u64),
}

impl View {
    /// Of bytes, which overlap everything.
    pub const ANY: View = View { cell: None, within: Within::Anything };

    /// The view of a load or a store.
    pub fn of(program: &Program, place: &Place) -> View {
        let (mut ty, path, mut view) = match &place.base {
            Base::Var(var) => (&program[*var].ty, &place.path[..], View::start(false)),
            Base::Pointee { element, .. } => {
                (&**element, place.path.get(1..).unwrap_or_default(), View::start(true))
            }
        };
        for step in path {
            match (ty, step) {
                (Type::Array { element, .. }, Step::Index(_)) => ty = element,
                (&Type::Struct(id), &Step::Field(field)) => {
                    view = view.member(program, id, field as usize);
                    ty = &program.structs[id.index()].fields[field as usize].ty;
                }
                _ => return View::ANY,
            }
        }
        ty.scalar().map_or(View::ANY, |cell| view.ending_in(program, cell))
    }

    pub fn may_overlap(&self, other: &View) -> bool {
        let is_same_place =
            self.within == other.within || [self, other].iter().any(|it| it.within == Within::Anything);
        self.sees_any_type() || other.sees_any_type() || (self.cell == other.cell && is_same_place)
    }

    /// The type of its cells without the sign, unless it is part of a union.
    pub fn cell(&self) -> Option<Scalar> {
        self.cell
    }

    /// Where in its struct the member lies.
    pub fn offset(&self) -> Option<u64> {
        if let Within::Member(_, offset) = self.within { Some(offset) } else { None }
    }

    /// Can it read or write the bytes of an object of any type?
    pub fn sees_any_type(&self) -> bool {
        self.cell.is_none() || (self.cell == Some(Scalar::CHAR) && self.within == Within::Anything)
    }

    /// The view at the start of a path.
    pub(crate) fn start(is_behind_pointer: bool) -> View {
        let within = if is_behind_pointer { Within::Anything } else { Within::Variable };
        View { cell: Some(Scalar::INT), within }
    }

    /// The view after one more member of a path.
    pub(crate) fn member(self, program: &Program, id: StructId, field: usize) -> View {
        let definition = &program.structs[id.index()];
        if definition.is_union || self.cell.is_none() {
            return View::ANY;
        }
        View { within: Within::Member(definition.name.clone(), definition.fields[field].offset), ..self }
    }

    /// The view at the end of a path.
    pub(crate) fn ending_in(self, program: &Program, cell: Scalar) -> View {
        match cell {
            _ if self.cell.is_none() || program.dialect.any_types_alias => View::ANY,
            Scalar::Int { bits, .. } => View { cell: Some(Scalar::Int { bits, signed: true }), ..self },
            _ => View { cell: Some(cell), ..self },
        }
    }
}
