//! Models as people and other tools read them.
//!
//! A *listing* is a model with its code turned into text. It serialises as the JSON of `presv model`,
//! displays as its text, and draws itself as a [`Picture`].

mod blocks;
mod dependences;
mod dot;
mod folded;
mod labels;
mod net;
mod net_picture;
mod outline;
mod picture;
mod pnml;
mod spelling;
mod text;

pub use blocks::BlocksListing;
pub use dependences::DependencesListing;
#[doc(hidden)]
pub use labels::{Code, Labels};
pub use net::NetListing;
#[doc(hidden)]
pub use picture::{Arrow, Line, Node, Shape};
pub use picture::{Paint, Picture};
pub use pnml::pnml;

pub trait Listing: serde::Serialize + std::fmt::Display {
    fn picture(&self) -> Picture;
}
