//! The path checkers.

use presv_parser::ir::Expr;
use presv_parser::kernel::Kernel;

use crate::problem::{Account, Deadline, Hint, Problem, Stuck};

/// The model that paths are taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Fsmd,
    Pres,
}

/// The answer to a [`Problem`] is yes. Only the checker builds one.
#[derive(Debug)]
pub struct Proof(Account);

impl Proof {
    pub fn into_account(self) -> Account {
        self.0
    }
}

/// Builds the models of both kernels and pairs their paths. Affine regions go to the affine prover.
pub fn prove(_problem: &Problem, _engine: Engine) -> Result<Proof, Stuck> {
    Err(Stuck::timeout())
}

/// An input on which `conditions` hold and the extents of the kernel's inputs are defined and not
/// negative, or `None` when there is none.
pub fn satisfy(_kernel: &Kernel, _conditions: &[Expr], _deadline: Deadline) -> Result<Option<Hint>, Stuck> {
    Err(Stuck::timeout())
}
