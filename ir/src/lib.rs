//! Typed basic blocks: the one meaning of a program.
//!
//! Expressions are trees without effects, though they may trap. All conversions are explicit.
//! Running the blocks and skipping the [`Marker`]s is what the program does on one thread; the
//! markers carry its claims of parallelism.

mod block;
pub mod cfg;
mod deadline;
mod dialect;
mod display;
mod explanation;
mod expr;
pub mod extended;
pub mod idioms;
pub mod library;
mod names;
pub mod ops;
mod ordering;
mod pair;
mod parallel;
mod program;
mod source;
mod types;
pub mod variadic;
pub mod wide;

pub use block::{Block, Callee, Instr, InstrKind, Terminator, Unsupported};
pub use deadline::Deadline;
pub use dialect::{Dialect, SignedOverflow};
pub use explanation::{Explanation, Label, with_commas};
pub use expr::{Base, BinaryOp, Expr, ExprKind, Place, Step, UnaryOp};
pub use names::{
    address_taken, named_in_block, named_in_expr, named_in_extents, named_in_instr, named_variables,
    statics_named, with_extents,
};
pub use ops::{Pointer, Trap, Value};
pub use ordering::{MemoryOrder, Ordering};
pub use pair::{Pair, Side};
pub use parallel::{Addressed, Construct, ConstructKind, Dealing, Marker, Reduction};
pub use program::{Attributes, Body, Function, OpenOrder, Program, SourceLoop, Storage, Variable};
pub use source::{FileId, Location, SourceFile, Sources, Span};
pub use types::{Field, Scalar, Struct, Type};

/// Declares a `u32` index into a vector.
#[macro_export]
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
        pub struct $name(pub u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}

ids! {
    /// An entry of [`Program::variables`].
    VarId,
    /// An entry of [`Program::functions`].
    FunctionId,
    /// An entry of [`Program::structs`].
    StructId,
    /// An entry of [`Body::blocks`].
    BlockId,
    /// An entry of [`Body::constructs`].
    ConstructId
}
