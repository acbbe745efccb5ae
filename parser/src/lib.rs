//! Reads C and three-address code into typed basic blocks, and runs them.
//!
//! The blocks of [`ir`] are the one meaning of a program: no other crate sees source syntax, and
//! every instruction keeps its place in the source. No input makes this crate panic.

pub mod c;
pub mod cfg;
pub mod interp;
pub mod ir;
pub mod kernel;
mod load;
pub mod nest;
mod source;
pub mod tac;

pub use load::{Error, Options, load, parse};
pub use source::{FileId, Location, SourceFile, Sources, Span};
