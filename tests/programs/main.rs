//! The binary on real programs: the pairs of `bench-programs/`, GCC's dumps, and PLuTo's driver.

#[path = "../common/mod.rs"]
mod common;

mod pluto;
mod verdicts;
