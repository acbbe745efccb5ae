//! What a call hands to the outside.

use presv_ir::{Pointer, Scalar, Value};

use super::Origin;

/// An argument, as far as it can be told from outside the program.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Argument {
    Number(Value, Scalar),
    /// A string literal, or what a `%s` prints.
    Text(Vec<u8>),
    Pointer(Pointer, Origin),
}
