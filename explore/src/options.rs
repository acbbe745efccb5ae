//! What a search is asked, and how it goes about it.

use std::time::Duration;

use serde::Serialize;

#[derive(Clone, Debug)]
pub struct Options {
    /// The function that the first thread runs, from the program's initial state.
    pub function: String,
    pub strategy: Strategy,
    /// Count states that differ by a trade of identical threads as one, where that is sound.
    pub symmetry: bool,
    /// The globals at each exit must be ones that running the threads one after another gives.
    pub serializable: bool,
    /// Follow only schedules with at most this many preemptions. It takes the place of `strategy`.
    pub context_bound: Option<u32>,
    /// The sizes to try for OpenMP teams that state none. Empty means 1, 2, 3, and so on up to the
    /// most sections in a construct.
    pub team_sizes: Vec<u32>,
    /// A wait on a condition variable may end without a signal, as POSIX allows.
    pub spurious_wakeups: bool,
    /// Look for races alone: a deadlock is no fault, and a violation only cuts its thread short.
    pub races_only: bool,
    /// Make a failing schedule as short as it can be.
    pub minimise: bool,
    pub timeout: Duration,
    /// For stored states, in bytes.
    pub memory: usize,
    /// For each search. Unlike the timeout, it cuts a search at the same place on every run.
    pub most_states: u64,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            function: "main".to_owned(),
            strategy: Strategy::default(),
            symmetry: true,
            serializable: false,
            context_bound: None,
            team_sizes: Vec::new(),
            spurious_wakeups: true,
            races_only: false,
            minimise: true,
            timeout: Duration::from_secs(30),
            memory: 1 << 30,
            most_states: u64::MAX,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    /// Every thread from every state.
    Dfs,
    /// Partial-order reduction by the accesses that the text allows.
    StaticPor,
    /// Partial-order reduction by the accesses that the search has seen.
    #[default]
    Dpor,
    /// Three bits for each state. It never ends in `pass`.
    Bitstate,
}

impl Strategy {
    pub fn name(self) -> &'static str {
        match self {
            Strategy::Dfs => "dfs",
            Strategy::StaticPor => "static-por",
            Strategy::Dpor => "dpor",
            Strategy::Bitstate => "bitstate",
        }
    }
}
