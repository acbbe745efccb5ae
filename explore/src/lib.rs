//! Searches the interleavings of threads that share variables.
//!
//! [`explore`] runs a program's `main` under every sequentially consistent schedule of its POSIX
//! threads and OpenMP teams. It answers [`Verdict::Pass`] only when it has covered them all, and
//! met nothing that is not modelled, that depends on input, or that a weak memory order could change. It reports a fault only after a
//! fresh machine has run the schedule and met the fault again.
//!
//! The threads are those of [`presv_exec`], which runs all their code. This crate adds the scheduler, the
//! meaning of locks and teams, the store of states, and the searches.

mod driver;
mod error;
mod explain;
mod machine;
mod options;
mod outline;
mod player;
mod result;
mod schedule;
mod search;
mod table;

pub use driver::{explore, explore_against, replay};
pub use error::Error;
pub use options::{Options, Strategy};
pub use result::{Change, Exploration, Label, Row, Statistics, Trace, Verdict};
pub use schedule::Schedule;
