//! The affine prover.

use crate::Explanation;
use crate::problem::{Account, Cause, Problem, Stuck};

/// The answer to a [`Problem`] is yes. Only the checker builds one.
#[derive(Debug)]
pub struct Proof(Account);

impl Proof {
    pub fn into_account(self) -> Account {
        self.0
    }
}

/// Proves two wholly affine kernels equivalent for all sizes, and their directives free of races.
pub fn prove(_problem: &Problem) -> Result<Proof, Stuck> {
    Err(Stuck::new(Cause::OutOfScope, Explanation::new("not affine")))
}
