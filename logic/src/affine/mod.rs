//! Affine forms, piecewise affine terms, and conditions on them: the language of [`sets`](crate::sets).

mod cond;
mod form;
mod intervals;
mod term;

pub use cond::Cond;
pub use form::{Affine, Atom};
pub use intervals::Intervals;
pub use term::{MAX_SIZE, Range, Term};
