//! Which pointers may lead to the same memory.
//!
//! Two accesses may overlap unless C's rules on types forbid it ([`View`]), or the source or the user
//! has stated otherwise ([`Distinct`]). A statement covers only pointers that come from outside the
//! file, and not those that the file itself makes overlap ([`Reach`]).

mod reach;
mod relation;
mod stated;
mod view;

pub use reach::Reach;
pub use relation::{Overlaps, holds_pointers};
pub use stated::Distinct;
pub use view::View;
