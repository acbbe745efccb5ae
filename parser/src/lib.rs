//! Reads C and three-address code into typed basic blocks.
//!
//! No other crate sees source syntax, and every instruction keeps its place in the source. No input
//! makes this crate panic.

pub mod c;
mod input;
mod load;
pub mod tac;

pub use c::compiler::{Flags, Options};
pub use input::{Error, read_text};
pub use load::{load, parse};
