//! Tests of the search, on C programs.

mod limits;
mod programs;
mod random;
mod reductions;
mod schedules;

use presv_explore::{Exploration, Options, Strategy};
use presv_ir::Program;

/// Each exact strategy, without and with symmetry reduction. The first is plain search.
const EXACT: [(Strategy, bool); 6] = [
    (Strategy::Dfs, false),
    (Strategy::Dfs, true),
    (Strategy::StaticPor, false),
    (Strategy::StaticPor, true),
    (Strategy::Dpor, false),
    (Strategy::Dpor, true),
];

fn parse(text: &str, defines: &[&str]) -> Program {
    let options = presv_parser::Options {
        plain_volatile: true,
        defines: defines.iter().map(|&define| define.to_owned()).collect(),
        ..Default::default()
    };
    presv_parser::parse("test.c", text, &options).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// A program of the `programs` folder.
fn load(name: &str, defines: &[&str]) -> Program {
    let path = format!("{}/tests/programs/{name}.c", env!("CARGO_MANIFEST_DIR"));
    parse(&std::fs::read_to_string(path).unwrap(), defines)
}

fn explore(program: &Program, choose: impl FnOnce(&mut Options)) -> Exploration {
    let mut options = Options { timeout: std::time::Duration::from_secs(600), ..Default::default() };
    choose(&mut options);
    presv_explore::explore(program, &options).unwrap()
}
