//! `presv races`.

use crate::exit::{Exit, Failure};

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result<Exit, Failure> {
    Err(Failure::new("not available"))
}
