//! The `presv` command line: the only part of the project that prints.
//!
//! Whatever happens, the process ends with one of the documented exit codes.

mod arguments;
mod commands;
mod exit;
mod interrupt;
mod output;
mod render;
mod report;
mod results;
mod worker;

use std::process::ExitCode;

use clap::Parser;

use crate::exit::Exit;

fn main() -> ExitCode {
    let cli = commands::Cli::parse();
    let exit = match worker::run(None, move || cli.run()) {
        Ok(Ok(exit)) => exit,
        Ok(Err(failure)) => {
            output::complain(&failure.render());
            Exit::Refused
        }
        Err(lost) => {
            output::complain(&format!("unknown: {lost}\n"));
            Exit::Undecided
        }
    };
    ExitCode::from(exit.code())
}
