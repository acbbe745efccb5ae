//! PRES+ Petri nets built from value graphs.
//!
//! A [`Net`] is a one-safe Petri net whose tokens carry values ([`Petri`]), together with the
//! nesting of its conditionals and loops ([`Subnet`]). It means what its kernel does on one thread.

mod build;
mod contract;
#[doc(hidden)]
pub mod datapath;
mod fold;
mod game;
mod interface;
mod net;
mod petri;
pub mod read;
pub mod show;

pub use fold::Focus;
pub use game::{Game, GameError};
pub use net::{Arm, Carried, Conditional, Item, Loop, Net, Subnet};
pub use petri::{
    ConditionalId, Cycle, LoopId, Output, Petri, Place, PlaceId, Port, Role, Transition, TransitionId,
};
pub use presv_flow::graph::{Action, Cluster, ClusterId, ClusterKind, Holds, Options, RegionStep};
