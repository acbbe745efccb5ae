//! The rules of proof. Only this crate can say that two programs agree or that one has no race.
//!
//! It guesses nothing, and Cargo keeps it from seeing the crates that do: a wrong guess fails a rule
//! and cannot produce a proof.

pub mod affine;
pub mod comparison;
mod obligation;
pub mod paths;
pub mod problem;
pub mod race;
mod sealed;
pub mod sizes;

pub use obligation::{Obligation, ObligationFormat};
pub use sealed::Sealed;
