//! The race check.

use presv_parser::Location;
use presv_parser::ir::{Expr, FunctionId, Program};

use crate::problem::{Account, Rules, Stuck};

/// Every schedule of a function gives what one thread gives. Only the checker builds one.
#[derive(Debug)]
pub struct RaceFree(Account);

impl RaceFree {
    pub fn into_account(self) -> Account {
        self.0
    }
}

/// Checks each parallel construct written in `function`, with all that it calls, for all inputs that
/// meet `assumptions`. Directives in `settled` are already proved. Only the constructs themselves
/// need a model, not the code around them. Hints are over the function's own inputs.
pub fn check(
    _program: &Program,
    _function: FunctionId,
    _assumptions: &[Expr],
    _settled: &[Location],
    _rules: Rules,
) -> Result<RaceFree, Stuck> {
    Err(Stuck::timeout())
}
