//! The trusted part of the affine prover. It imports nothing from the guess.
//!
//! A proof has two parts. Both loop trees are exact, and the transformed side has no new trap
//! ([`conditions`], [`overflow`]). On one thread it computes what the original does, either as a reordering of the
//! same statement instances ([`order`]) or through other storage ([`dataflow`]). Its directives are
//! left to the [race check](crate::race), which is told the loops that carry no dependence.
//!
//! Each rule comes down to a set that must be empty wherever the original is defined ([`prover`]).

mod coarse;
mod conditions;
mod dataflow;
mod dependences;
mod fault;
mod flat;
mod magnitudes;
mod matching;
mod order;
mod overflow;
mod proof;
mod prover;
mod sides;
mod sources;
mod spaces;
mod writers;

pub use fault::{AccessEvent, Failure, Fault, Stop};
pub use matching::{Equations, align};
pub use order::{Origin, Origins};
pub use proof::Proof;
pub use proof::{Agreement, Checker};
pub use prover::Prover;
pub use sides::Sides;
pub use spaces::IterationSpace;

pub type Checked<T = ()> = Result<T, Stop>;
