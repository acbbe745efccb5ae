//! Proves two programs equivalent, or finds an input or a race that tells them apart.
//!
//! Search is untrusted, and a small checker has the last word: only a checker can build a proof,
//! and only a replay can build a counterexample.

pub mod affine;
pub mod check;
pub mod cost;
mod evidence;
pub mod parallelize;
pub mod paths;
pub mod problem;
pub mod race;
pub mod refute;

pub use evidence::{Explanation, Label, Obligation, ObligationFormat};
