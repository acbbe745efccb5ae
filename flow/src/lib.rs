//! What a function computes, in the closed forms that the models and the provers work on.
//!
//! [`kernel`] closes a function, [`nest`] views its affine loops as integer sets, and [`overlap`] says
//! which of its inputs are stated to be distinct.

pub mod kernel;
pub mod nest;
pub mod overlap;
pub mod sizes;
