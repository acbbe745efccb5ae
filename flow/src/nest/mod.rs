//! Recovers affine loop nests from the blocks.
//!
//! The blocks are run once with symbols for the integers, so the spelling of a loop does not matter.
//! An integer variable whose values the parameters and the counters do not fix is data, like a float.
//!
//! The [`Nest`] does what the kernel does, given that its [`Check`]s hold. Code that has no such
//! tree gives [`NotAffine`], never an approximation.

mod branches;
mod calls;
mod evaluate;
mod flow;
mod formula;
mod inline;
mod loops;
mod regions;
mod tiles;
mod tree;
mod walk;

pub use calls::join_calls;
pub use formula::{Access, Action, Formula, Operator, Store};
pub use regions::affine_regions;
pub use tree::{Branch, Check, CheckKind, Claim, Frame, Loop, Nest, Node, Site, Statement, Unit};

use presv_ir::{Expr, Span, VarId};

use crate::kernel::Kernel;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Scalars whose last values matter. A statement at each return stores a tracked one that the
    /// kernel assigns.
    pub observed: Vec<VarId>,
    /// Conditions at entry, to be given back as [`Nest::assumptions`].
    pub assumptions: Vec<Expr>,
    pub overflow: Overflow,
    /// Leave out the preconditions that are not affine, which makes the tree defined on more inputs.
    pub drop_preconditions: bool,
    /// Move the value of a short-lived scalar into the statements that read it.
    pub inline_temporaries: bool,
}

/// Where signed arithmetic on tracked values gets a [`CheckKind::Overflow`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Overflow {
    #[default]
    Nowhere,
    AtOperations,
    /// Where a value goes into something other than `+`, `-`, `*` or an assignment. A
    /// [`Formula::Index`] may then lie outside its type.
    AtUses,
}

/// Code that keeps a kernel from having a loop tree.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{what} is not affine")]
pub struct NotAffine {
    pub span: Span,
    /// A noun phrase.
    pub what: &'static str,
}

/// The loop tree of a whole kernel.
pub fn recover(kernel: &Kernel, options: &Options) -> Result<Nest, NotAffine> {
    let body = flow::without_constant_branches(kernel.body());
    let flow = flow::Flow::new(kernel, &body, &options.observed);
    let mut nest = walk::recover(&flow, options, flow::Point::start(presv_ir::Body::ENTRY), None)?;
    if options.inline_temporaries {
        inline::temporaries(&mut nest.body, kernel.program(), &options.observed);
    }
    nest.number_statements();
    Ok(nest)
}
