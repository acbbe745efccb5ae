//! The commands. Each has its arguments, and a `run` that prints its result and gives the exit code.

mod bench;
mod check;
mod cost;
mod explore;
mod model;
mod parallelize;
mod pluto;
mod races;

use clap::{CommandFactory, Parser, Subcommand};

use crate::exit::{Exit, Failure};
use crate::output;

/// Proves a transformed program equivalent to its original, or shows an input or a race that tells them apart
#[derive(Parser)]
#[command(name = "presv", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

const EXIT_CODES: &str =
    "Exit codes: 0 proved, 1 refuted, 2 bad usage or input, 3 neither proved nor refuted.";

#[derive(Subcommand)]
enum Command {
    /// Are two programs equivalent, and is the transformed one free of races?
    Check(check::Args),
    /// Run PLuTo, and keep its output only when it is proved
    Pluto(pluto::Args),
    /// Print or draw a program's blocks, dependences, PRES+ net or FSMD, or those of two side by side
    Model(model::Args),
    /// Compare FSMD with PRES+ checking: sizes and times
    Bench(bench::Args),
    /// Are a program's OpenMP constructs free of races, for all sizes?
    Races(races::Args),
    /// Search the interleavings of threads that share variables
    Explore(explore::Args),
    /// Add the OpenMP pragmas that can be proved safe
    Parallelize(parallelize::Args),
    /// Give work, span and parallelism
    Cost(cost::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
}

impl Cli {
    pub fn run(self) -> Result<Exit, Failure> {
        match self.command {
            Command::Check(args) => check::run(args),
            Command::Pluto(args) => pluto::run(args),
            Command::Model(args) => model::run(args),
            Command::Bench(args) => bench::run(args),
            Command::Races(args) => races::run(args),
            Command::Explore(args) => explore::run(args),
            Command::Parallelize(args) => parallelize::run(args),
            Command::Cost(args) => cost::run(args),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "presv", &mut script);
                output::write_or_print(None, script, &[]).map(|()| Exit::Success)
            }
            Command::Man => {
                let page = manual()
                    .map_err(|error| Failure::new(format!("cannot make the manual page: {error}")))?;
                output::write_or_print(None, page, &[]).map(|()| Exit::Success)
            }
        }
    }
}

/// One page with the options of every command.
fn manual() -> std::io::Result<Vec<u8>> {
    let mut page = Vec::new();
    let mut cli = Cli::command().disable_help_subcommand(true);
    cli.build();
    let overview = clap_mangen::Man::new(cli.clone());
    overview.render_title(&mut page)?;
    overview.render_name_section(&mut page)?;
    overview.render_synopsis_section(&mut page)?;
    page.extend(format!(".SH \"EXIT STATUS\"\n{EXIT_CODES}\n").bytes());
    for command in cli.get_subcommands() {
        let mut section = Vec::new();
        let part = clap_mangen::Man::new(command.clone());
        part.render_description_section(&mut section)?;
        part.render_synopsis_section(&mut section)?;
        part.render_options_section(&mut section)?;
        page.extend(format!(".SH \"PRESV {}\"\n", command.get_name().to_uppercase()).bytes());
        page.extend(String::from_utf8_lossy(&section).replace(".SH ", ".SS ").bytes());
    }
    Ok(page)
}
