//! The types of values and of storage, with LP64 sizes.

use super::{Expr, Program, StructId};

/// The type of a value. Every expression has one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scalar {
    /// 0 or 1: C's `_Bool`, and the type of every comparison and condition.
    Bool,
    /// 8, 16, 32 or 64 bits.
    Int {
        bits: u8,
        signed: bool,
    },
    Float,
    Double,
    /// The x87's, with 64 significant bits.
    LongDouble,
    Pointer,
}

impl Scalar {
    pub const CHAR: Scalar = Scalar::Int { bits: 8, signed: true };
    pub const INT: Scalar = Scalar::Int { bits: 32, signed: true };
    pub const UNSIGNED: Scalar = Scalar::Int { bits: 32, signed: false };
    pub const LONG: Scalar = Scalar::Int { bits: 64, signed: true };
    pub const UNSIGNED_LONG: Scalar = Scalar::Int { bits: 64, signed: false };

    /// Is it `Bool` or `Int`?
    pub fn is_integer(self) -> bool {
        matches!(self, Scalar::Bool | Scalar::Int { .. })
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Scalar::Int { signed: true, .. })
    }

    pub fn is_floating(self) -> bool {
        matches!(self, Scalar::Float | Scalar::Double | Scalar::LongDouble)
    }

    /// The least and the greatest value of an integer type.
    pub fn range(self) -> Option<(i128, i128)> {
        match self {
            Scalar::Bool => Some((0, 1)),
            Scalar::Int { bits, signed: true } => Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1)),
            Scalar::Int { bits, signed: false } => Some((0, (1 << bits) - 1)),
            _ => None,
        }
    }

    /// Are both integer types, and is every value of `other` one of `self`?
    pub fn holds(self, other: Scalar) -> bool {
        matches!((self.range(), other.range()), (Some(wide), Some(narrow)) if wide.0 <= narrow.0 && narrow.1 <= wide.1)
    }

    /// The size in bytes.
    pub fn size(self) -> u64 {
        match self {
            Scalar::Bool => 1,
            Scalar::Int { bits, .. } => u64::from(bits / 8),
            Scalar::Float => 4,
            Scalar::Double | Scalar::Pointer => 8,
            Scalar::LongDouble => 16,
        }
    }
}

/// The type of storage.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Void,
    /// An arithmetic type, never [`Scalar::Pointer`].
    Scalar(Scalar),
    Pointer(Box<Type>),
    /// An extent has the same value wherever its variable is in scope: it reads only integer
    /// variables that are not assigned there. `None` is an extent that nobody stated.
    Array {
        element: Box<Type>,
        extent: Option<Box<Expr>>,
    },
    Struct(StructId),
    /// What a function pointer points to.
    Function,
    /// A type whose values are not modelled, such as `FILE` or `pthread_mutex_t`.
    Opaque {
        name: String,
        size: u64,
    },
}

impl Type {
    /// The type of the value that loading it gives, if it can be loaded.
    pub fn scalar(&self) -> Option<Scalar> {
        match self {
            Type::Scalar(scalar) => Some(*scalar),
            Type::Pointer(_) => Some(Scalar::Pointer),
            _ => None,
        }
    }

    /// The extents of nested arrays, outermost first; empty for any other type.
    pub fn extents(&self) -> Vec<Option<&Expr>> {
        let mut extents = Vec::new();
        let mut current = self;
        while let Type::Array { element, extent } = current {
            extents.push(extent.as_deref());
            current = element;
        }
        extents
    }

    /// What is left after all subscripts.
    pub fn innermost(&self) -> &Type {
        match self {
            Type::Array { element, .. } => element.innermost(),
            _ => self,
        }
    }

    pub fn is_array(&self) -> bool {
        matches!(self, Type::Array { .. })
    }

    /// Visits the extents, those behind pointers too.
    pub fn for_each_extent<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        match self {
            Type::Array { element, extent } => {
                extent.iter().for_each(|extent| visit(extent));
                element.for_each_extent(visit);
            }
            Type::Pointer(pointee) => pointee.for_each_extent(visit),
            _ => {}
        }
    }

    pub fn for_each_extent_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        match self {
            Type::Array { element, extent } => {
                extent.iter_mut().for_each(|extent| visit(extent));
                element.for_each_extent_mut(visit);
            }
            Type::Pointer(pointee) => pointee.for_each_extent_mut(visit),
            _ => {}
        }
    }

    /// The size in bytes, when it is a constant.
    pub fn size(&self, program: &Program) -> Option<u64> {
        match self {
            Type::Void | Type::Function => Some(1),
            Type::Scalar(_) | Type::Pointer(_) => self.scalar().map(Scalar::size),
            Type::Array { element, extent } => {
                u64::try_from(extent.as_ref()?.as_integer()?).ok()?.checked_mul(element.size(program)?)
            }
            Type::Struct(id) => program.structs.get(id.index())?.size,
            Type::Opaque { size, .. } => Some(*size),
        }
    }
}

/// A struct or union, laid out as the x86-64 System V ABI does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Struct {
    /// How C source names the type (`struct point`, or a typedef), when it can.
    pub name: Option<String>,
    pub is_union: bool,
    pub fields: Vec<Field>,
    /// In bytes; `None` when it is incomplete or its layout is not modelled.
    pub size: Option<u64>,
    /// In bytes; 0 when it is incomplete. A member of a packed struct need not be aligned for its type.
    pub alignment: u64,
    /// When its layout is not modelled, the text that decides the layout.
    pub quirks: String,
}

/// Adjacent bit-fields are one field, an array of their bytes, with a name like `{mode:3@0, level:4@3}`.
/// An array that ends a struct has no extent here, where the code may go past it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    pub name: String,
    pub ty: Type,
    /// In bytes.
    pub offset: u64,
    /// A pointer declared `restrict`, or an array of such.
    pub restrict: bool,
    /// Of bit-fields: for each byte, the bits that belong to one. The others are padding.
    pub used_bits: Vec<u8>,
}
