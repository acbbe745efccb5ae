//! The binary on real programs: the pairs of `bench-programs/`, their printed forms, and PLuTo's driver.

#[path = "../common/mod.rs"]
mod common;

mod bench;
mod nets;
mod pluto;
mod printed;
mod saved;
mod verdicts;
mod witnesses;
