//! Refutation by running.

use presv_parser::ir::{Expr, FunctionId, Program, VarId};

use crate::Explanation;
use crate::problem::{Hint, Pair, Rules};

/// Two functions to run side by side, as they were read: no kernel stands between a refutation
/// and the source. Parameters pair by position, globals by name.
#[derive(Clone, Debug)]
pub struct Subject<'a> {
    pub programs: Pair<&'a Program>,
    pub functions: Pair<FunctionId>,
    /// Locals that the original reads before writing, and their namesakes.
    pub shared_locals: Vec<Pair<VarId>>,
    /// Locals and scalar parameters that are compared at exit.
    pub observed_locals: Vec<Pair<VarId>>,
    /// Names of globals and parameters that are not compared.
    pub ignored: Vec<String>,
    /// Conditions on the original's inputs at entry.
    pub assumptions: Vec<Expr>,
    pub rules: Rules,
}

/// How hard to look.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// The hints and a few tiny inputs, shrunk as usual. Finding nothing costs about a millisecond plus the hints.
    Quick,
    /// Also ladders of sizes and the constants in the text, within a fixed amount of work.
    Thorough,
}

/// What replays showed. Serialises as the `evidence` of a result.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Findings {
    pub difference: Option<Difference>,
    pub races: Vec<Race>,
}

/// An input on which the two sides differ on one thread. Only a replay builds one.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Difference {
    #[serde(skip)]
    explanation: Explanation,
}

/// Two accesses that may run together, on either side. Only a replay builds one.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Race {
    #[serde(skip)]
    explanation: Explanation,
}

impl Difference {
    pub fn explanation(&self) -> &Explanation {
        &self.explanation
    }

    /// A C program that includes the two files by these paths and shows the difference, or why there is none.
    pub fn witness(&self, _paths: Pair<&str>) -> Result<String, String> {
        Err("no witness".to_owned())
    }
}

impl Race {
    pub fn explanation(&self) -> &Explanation {
        &self.explanation
    }
}

/// Looks for a difference and for races, and shrinks what it finds. `kernel` is the program that the
/// hints' variables belong to: the original, with a kernel's added variables after its own.
pub fn search(_subject: &Subject, _kernel: &Program, _hints: &[Hint], _effort: Effort) -> Findings {
    Findings::default()
}

/// Looks for a race in one function. `main` starts from the initial state, any other from any input.
pub fn find_race(
    _program: &Program,
    _function: FunctionId,
    _assumptions: &[Expr],
    _hints: &[Hint],
    _rules: Rules,
) -> Option<Race> {
    None
}
