//! Affine forms, piecewise affine terms, and conditions on them: the language of [`sets`](crate::sets).

mod cond;
mod form;
mod intervals;
mod polynomial;
mod products;
mod term;

pub use cond::{Cond, Integer};
pub use form::{Affine, Atom, Symbol};
pub use intervals::Intervals;
pub use products::linearised;
pub use term::{MAX_SIZE, Range, Term};
