//! What a function computes, in the closed forms that the models and the provers work on.
//!
//! [`kernel`] closes a function, [`graph`] puts it in SSA form, [`nest`] views its affine loops as integer sets, [`overlap`] says which
//! of its pointers may lead to the same memory, and [`file`] says what the rest of the file can do to it.
//! [`access`] lists what it reads and writes, and where.

pub mod access;
pub mod file;
pub mod graph;
pub mod kernel;
pub mod nest;
pub mod overlap;
pub mod sizes;
