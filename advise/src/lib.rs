//! Advice on one program: which loops may run in parallel, and what that can gain.

pub mod cost;
pub mod parallelize;
