//! The reference interpreter of the blocks.
//!
//! A program is translated into [`Code`] for a register machine. Its state is a [`Memory`] and one
//! or more [`Thread`]s: plain values that can be cloned, compared and hashed. A [`Host`] stands for
//! all that is outside the program, and may watch it run. [`evaluate`] gives the value of a single
//! expression over a store of the caller's own, and [`run_on`] runs a kernel on given cells.
//!
//! A run that returns has done what GCC's code does on x86-64 with glibc, bit for bit. Whatever is
//! undefined, or cannot be matched, ends the run with a [`Stop`] that says so.

mod addresses;
mod cells;
mod code;
mod compile;
mod eval;
mod events;
mod execute;
mod format;
mod host;
pub mod library;
mod liveness;
mod math;
mod memory;
mod operands;
mod overflow;
mod reduce;
mod run;
mod thread;

pub use cells::{Cells, Finished, run_on};
pub use code::{Code, Position, Settings, Site};
pub use eval::{Store, address, evaluate, locate, size_of, subscripts};
pub use events::{Argument, Delivery, Event, Recorder, Stored};
pub use format::conversions;
pub use host::{Access, Breach, Call, Host, Reply, Stop};
pub use liveness::read_before_written;
pub use math::math;
pub use memory::{Memory, Origin};
pub use overflow::Excess;
pub use reduce::{combine, identity};
pub use run::Limits;
pub use thread::{Progress, Thread};
