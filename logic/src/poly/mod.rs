//! Integer terms and conditions over unknowns, and the questions that isl answers about them.
//!
//! A question is about two *sides*, two threads that run the same code. Each has its own copy of
//! the unknowns that arose after they parted. "No" is exact or absent; "yes" may be spurious.

mod cond;
mod polynomial;
mod products;
mod query;
mod solver;
mod symbols;

pub use cond::Cond;
pub use polynomial::{Atom, Poly};
pub use query::{Query, Sharing, Side};
pub use solver::{Answer, OutOfTime, Solver, System};
pub use symbols::{Operator, Origin, Stamp, Symbols};
