//! How the blocks hold variable arguments.
//!
//! A function with a body takes them as a last parameter, which points to an array of *slots*. A slot
//! has a member for each class of types, and says as which types it may be read. A `va_list` points to
//! the next slot. A function without a body gets its variable arguments as they are, and that pointer
//! in place of a `va_list`.

use crate::{Expr, Program, Scalar, Type};

pub const LIST: &str = "struct __va_list_tag";
pub const SLOT: &str = "struct __va_argument";
/// The members of a slot, each in a word of its own. The first is a set of [`Passing::read_as`].
pub const MEMBERS: [(&str, Scalar); 4] = [
    ("types", Scalar::UNSIGNED),
    ("integer", Scalar::LONG),
    ("real", Scalar::Double),
    ("pointer", Scalar::Pointer),
];
pub const SLOT_SIZE: i64 = 8 * MEMBERS.len() as i64;

/// How an argument of one type lies in its slot.
#[derive(Clone, Copy, Debug)]
pub struct Passing {
    /// A position in [`MEMBERS`].
    pub member: usize,
    /// The bit that stands for the type, and the bits of all types as which it may be read.
    pub read_as: i64,
    pub types: i64,
}

impl Passing {
    /// `None` for a type that is promoted first, and for `long double`.
    pub fn of(ty: Scalar) -> Option<Passing> {
        let (member, read_as, types) = match ty {
            Scalar::Int { bits: 32, .. } => (1, 1, 1),
            // The low half of a register is there as well.
            Scalar::Int { bits: 64, .. } => (1, 2, 3),
            Scalar::Double => (2, 4, 4),
            Scalar::Pointer => (3, 8, 8),
            _ => return None,
        };
        Some(Passing { member, read_as, types })
    }

    /// In bytes, from the start of the slot.
    pub fn offset(self) -> i64 {
        8 * self.member as i64
    }

    pub fn stored_as(self) -> Scalar {
        MEMBERS[self.member].1
    }
}

impl Program {
    /// Is it the struct called [`LIST`] or [`SLOT`]?
    pub fn is_struct(&self, ty: &Type, name: &str) -> bool {
        matches!(ty, Type::Struct(id) if self.structs[id.index()].name.as_deref() == Some(name))
    }

    pub fn points_to_struct(&self, pointer: &Expr, name: &str) -> bool {
        self.pointee_of(pointer).is_some_and(|ty| self.is_struct(ty, name))
    }

    /// Is it a slot, or what a `va_list` is made of?
    pub fn is_of_variable_arguments(&self, ty: &Type) -> bool {
        self.is_struct(ty, LIST) || self.is_struct(ty, SLOT)
    }
}
