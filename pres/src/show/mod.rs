//! Models as people and other tools read them.
//!
//! A *listing* is a model with its code turned into text. It serialises as the JSON of `presv model`,
//! displays as its text, and draws itself as a [`Picture`].

mod blocks;
mod dependences;
mod labels;
mod net;
mod net_picture;
mod picture;
mod pnml;

pub use blocks::BlocksListing;
pub use dependences::DependencesListing;
#[doc(hidden)]
pub use labels::{Code, Labels};
pub use net::NetListing;
pub use picture::Picture;
#[doc(hidden)]
pub use picture::{Arrow, Line, Shape};
pub use pnml::pnml;

pub trait Listing: serde::Serialize + std::fmt::Display {
    fn picture(&self) -> Picture;
}
