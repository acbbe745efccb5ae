//! Finite state machines with datapath, serialised from PRES+ nets.
//!
//! An [`Fsmd`] returns, traps or runs for ever exactly when its kernel does, with the same results
//! and the same calls. Where several statements would trap, it may meet another one first.

mod machine;
mod run;
mod show;
mod translate;

pub use machine::{Edge, EdgeId, Fsmd, LoopHead, State, StateId, Update};
pub use show::FsmdListing;
