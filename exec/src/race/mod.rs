//! What a race is, on a run that makes the units of parallel constructs one after another.
//!
//! Two accesses *conflict* when they share a byte and one of them writes. The markers tell which
//! accesses a team or a vector may make *together* ([`Teams`]). A race is a conflict that may run
//! together, on an object that both reach, under no common lock ([`Relation`]).
//!
//! An [`AccessHistory`] keeps only a few accesses to each cell. It drops one when a later access that
//! it keeps runs together with all that the first one does, so it finds a race whenever the run has one.
//! Where one run cannot tell whether two accesses may run together, the [`Stance`] decides.

mod history;
mod teams;

pub use history::{AccessHistory, Conflict, Record, Relation};
pub use teams::{Level, Stance, Teams, Time, Together, Unit};
