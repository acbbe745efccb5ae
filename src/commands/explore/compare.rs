//! `--compare`: the same search under each strategy.

use std::time::Instant;

use presv_explore::{Error, Options, Strategy, Verdict};
use presv_ir::Program;
use serde::Serialize;

#[derive(Serialize)]
pub struct Row {
    strategy: &'static str,
    /// Was symmetry reduction asked for?
    symmetry: bool,
    verdict: Verdict,
    states: u64,
    transitions: u64,
    seconds: f64,
}

pub fn run(program: &Program, options: &Options) -> Result<Vec<Row>, Error> {
    let exact = [Strategy::Dfs, Strategy::StaticPor, Strategy::Dpor]
        .into_iter()
        .flat_map(|strategy| [(strategy, false), (strategy, true)]);
    let row = |(strategy, symmetry): (Strategy, bool)| {
        let mut options = options.clone();
        (options.strategy, options.symmetry, options.minimise) = (strategy, symmetry, false);
        let started = Instant::now();
        let result = presv_explore::explore(program, &options)?;
        let (states, transitions) = (result.statistics.states, result.statistics.transitions);
        let seconds = started.elapsed().as_secs_f64();
        Ok(Row { strategy: strategy.name(), symmetry, verdict: result.verdict, states, transitions, seconds })
    };
    exact.chain([(Strategy::Bitstate, false)]).map(row).collect()
}

pub fn table(rows: &[Row]) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let line = |row: &Row| {
        let name = format!("{}{}", row.strategy, if row.symmetry { "+symmetry" } else { "" });
        format!(
            "{name:<20} {:<16} {:>10} {:>12} {:>8.3}\n",
            row.verdict.name(),
            row.states,
            row.transitions,
            row.seconds
        )
    };
    let heading = format!(
        "\n{:<20} {:<16} {:>10} {:>12} {:>8}\n",
        "strategy", "verdict", "states", "transitions", "seconds"
    );
    heading + &rows.iter().map(line).collect::<String>()
}
