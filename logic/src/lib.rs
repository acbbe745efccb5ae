//! Terms, sets of integers, and the solvers that decide questions about them.
//!
//! No other crate calls Z3. An answer of "proved" or "empty" is exact; any other may be a limit's.

pub mod affine;
pub mod sets;
pub mod smt;
pub mod term;
