//! The trusted part of the affine prover. It imports nothing from the guess.
//!
//! A proof has three parts. Both loop trees are exact, and the transformed side has no new trap
//! ([`conditions`], [`overflow`]). On one thread it computes what the original does, either as a reordering of the
//! same statement instances ([`order`]) or through other storage ([`dataflow`]). Its directives are
//! free of races ([`parallel`]).
//!
//! Each rule comes down to a set that must be empty wherever the original is defined ([`judge`]).

mod conditions;
mod dataflow;
mod dependences;
mod fault;
mod flat;
mod judge;
mod magnitudes;
mod matching;
mod order;
mod overflow;
mod parallel;
mod proof;
mod sides;
mod sources;
mod spots;
mod team;
mod writers;

pub use fault::{Failure, Fault, Stop, Touch};
pub use judge::Judge;
pub use matching::{Equations, align};
pub use order::{Origin, Origins};
pub use proof::Proof;
pub use proof::{Agreement, Checker};
pub use sides::Sides;
pub use spots::Spot;

pub type Checked<T = ()> = Result<T, Stop>;
