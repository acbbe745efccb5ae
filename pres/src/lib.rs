//! PRES+ Petri nets built from basic blocks.
//!
//! A [`Net`] is a one-safe Petri net whose tokens carry values ([`Petri`]), together with the
//! nesting of its conditionals and loops ([`Subnet`]). It means what its kernel does on one thread.

mod build;
mod contract;
#[doc(hidden)]
pub mod datapath;
mod game;
mod net;
mod petri;
mod risk;
pub mod show;

pub use build::Options;
pub use build::ddg::{Dependence, DependenceGraph, DependenceKind, Statement, dependence_graph};
pub use game::{Game, GameError};
pub use net::{Arm, Carried, Conditional, ConditionalId, Item, Loop, LoopId, Net, Subnet};
pub use petri::{
    Action, Cluster, ClusterId, ClusterKind, Holds, Output, Petri, Place, PlaceId, Port, RegionStep, Role,
    Transition, TransitionId,
};

/// Declares `u32` indices into vectors.
#[doc(hidden)]
#[macro_export]
macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident),*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, serde::Serialize)]
        pub struct $name(pub u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    )*};
}
