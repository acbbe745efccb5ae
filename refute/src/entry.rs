//! The functions that run besides the compared one: at the start, or when the outside calls them.

use itertools::Itertools;
use presv_ir::{Expr, FunctionId, Pair, Program, statics_named};

/// A function that both sides have with the same parameters.
pub(super) struct Entry {
    pub(super) functions: Pair<FunctionId>,
    pub(super) conditions: Vec<Expr>,
    pub(super) parameters: usize,
    /// May anyone call it? Otherwise only those can who were handed its address.
    pub(super) is_open: bool,
}

/// The constructors that set up a variable which another function names, in the order in which they run.
pub(super) fn constructors(program: &Program) -> Vec<FunctionId> {
    let matters = |&id: &FunctionId| {
        let own = program.reachable_from([id]);
        let others =
            program.defined_functions().filter(|other| !own.contains(other) || program[*other].exported);
        !statics_named(program, others).is_disjoint(&statics_named(program, own))
    };
    let priority = |&id: &FunctionId| {
        program[id].attributes["constructor"].trim_matches(['(', ')', ' ']).parse().unwrap_or(u32::MAX)
    };
    let all = program.defined_functions().filter(|&id| program[id].attributes.contains_key("constructor"));
    all.filter(matters).sorted_by_key(priority).collect()
}
