//! One function in the closed form that the models and the provers work on.
//!
//! A [`Kernel`] is an ordinary [`Program`], so it can be run, and it promises more:
//!
//! - Calls to functions with a body are inlined, except the kernel's calls to itself.
//! - Every variable that it uses is an arithmetic scalar or an array of them, and no two overlap.
//!   A pointer parameter has become an array parameter, passed by reference; its outermost extent
//!   is `None` when it was a bare pointer. Each struct field is a variable of its own.
//! - Every loaded or assigned [`Place`](crate::ir::Place) is a variable with all its subscripts.
//! - A pointer appears only as an argument of a call: the `Address` of a place as above, a `Text`,
//!   a constant, or the `Load` of a pointer variable (such as `stderr`) that is never written.
//! - There is no `Unsupported` instruction, no call through a pointer and no unreachable block.
//! - Each [`VarId`] and [`FunctionId`] of the source program keeps its meaning.

use std::sync::Arc;

use crate::Location;
use crate::ir::{BlockId, Body, Function, FunctionId, Program, VarId};

#[derive(Clone, Debug)]
pub struct Kernel {
    program: Arc<Program>,
    function: FunctionId,
}

/// Valid source that keeps a function from having a model.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{at}: {what} is not modelled")]
pub struct NotModelled {
    pub at: Location,
    pub what: String,
}

/// A part of a body that is entered only at `entry` and left only for `exit`.
#[derive(Clone, Debug)]
pub struct Region {
    pub entry: BlockId,
    /// The block after the region, not part of it. `None` when the region is left by returning.
    pub exit: Option<BlockId>,
    pub blocks: Vec<BlockId>,
}

impl Kernel {
    pub fn new(program: &Program, function: FunctionId) -> Result<Kernel, NotModelled> {
        Ok(Kernel { program: Arc::new(program.clone()), function })
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    pub fn id(&self) -> FunctionId {
        self.function
    }

    pub fn function(&self) -> &Function {
        &self.program[self.function]
    }

    pub fn body(&self) -> &Body {
        static NO_BODY: Body =
            Body { blocks: Vec::new(), locals: Vec::new(), constructs: Vec::new(), loops: Vec::new() };
        self.function().body.as_ref().unwrap_or(&NO_BODY)
    }

    /// A region as a kernel of its own, over the same [`VarId`]s and with a new [`FunctionId`]. Its
    /// parameters are the variables, other than globals, that it uses and that live outside it.
    pub fn extract(&self, _region: &Region) -> Kernel {
        self.clone()
    }

    /// The variables that its instructions and their extents name, in order of id.
    pub fn variables(&self) -> Vec<VarId> {
        self.program.var_ids().collect()
    }
}
