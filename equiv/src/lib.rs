//! Decides whether two programs are equivalent, and whether one has a race.
//!
//! This is the search: it pairs functions, orders the attempts and guesses. Only `presv_proof` can
//! build a proof from a guess, and only a replay in `presv_refute` a counterexample.

pub mod affine;
pub mod check;
pub mod paths;
pub mod races;
