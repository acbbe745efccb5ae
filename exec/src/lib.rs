//! The interpreter of the blocks, for one thread or many.
//!
//! A program is translated into [`Code`] for a register machine. Its state is a [`Memory`] and one
//! or more [`Thread`]s: plain values that can be cloned, compared and hashed. A [`Host`] stands for
//! all that is outside the program, and may watch it run. [`evaluate`] gives the value of a single
//! expression over a store of the caller's own, and [`run_on`] runs a kernel on given cells.
//!
//! A run can follow which values came from outside ([`Taint`]), and a host that watches it can keep
//! a [`Shadow`] of its memory, as the check for a [`race`] does.
//!
//! A run that returns has done what GCC's code does on x86-64 with glibc, bit for bit. Whatever is
//! undefined, or cannot be matched, ends the run with a [`Stop`] that says so.

mod addresses;
mod argument;
mod cells;
mod chunk;
mod code;
mod compile;
mod eval;
mod events;
mod execute;
mod filling;
mod format;
mod frame;
mod host;
pub mod library;
mod liveness;
mod math;
mod memory;
mod operands;
mod overflow;
pub mod race;
mod reduce;
mod run;
mod scheduled;
mod shadow;
mod site;
mod stop;
mod taint;
mod tainting;
mod text;
mod thread;
mod variadic;

pub use argument::Argument;
pub use cells::{Cells, Finished, run_on};
pub use chunk::Chunk;
pub use code::{Code, Settings};
pub use eval::{Store, address, evaluate, locate, size_of, subscripts};
pub use events::{Delivery, Event, Recorder, Stored, read_arguments};
pub use format::conversions;
pub use host::{Access, Call, Host, Reply};
pub use liveness::read_before_written;
pub use math::math;
pub use memory::{Memory, Origin};
pub use overflow::Excess;
pub use reduce::identity;
pub use run::Limits;
pub use shadow::Shadow;
pub use site::{Position, Site};
pub use stop::{Breach, Stop};
pub use taint::{Datum, Taint, Use};
pub use thread::{Progress, Thread};
pub use variadic::{remaining_arguments, without_list};
