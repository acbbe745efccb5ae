//! One function in the closed form that the models and the provers work on.
//!
//! A [`Kernel`] is an ordinary [`Program`], so it can be run, and it promises more:
//!
//! - Calls to functions with a body are inlined, except the kernel's calls to itself.
//! - Every variable that it uses is an arithmetic scalar or an array of them, and no two overlap.
//!   That is the source's meaning only where [`Kernel::overlaps`] finds none, or they are ruled out. A pointer parameter has become an array parameter, passed by reference; its outermost extent
//!   is `None` when it was a bare pointer. Each struct field is a variable of its own.
//! - Every loaded or assigned [`Place`](presv_ir::Place) is a variable with all its subscripts.
//! - A pointer appears only as an argument of a call: the `Address` of a place as above, a `Text`,
//!   a constant, or the `Load` of a pointer variable (such as `stderr`) that is never written.
//! - There is no `Unsupported` instruction, no call through a pointer and no unreachable block.
//! - Each [`VarId`] and [`FunctionId`] of the source program keeps its meaning.

mod cursor;
mod dispatch;
mod edit;
mod first_cells;
pub mod flat;
mod footprint;
mod formula;
mod implied;
mod inline;
mod integers;
mod liveness;
mod pointers;
mod region;
mod storage;

use std::ops::Range;
use std::sync::Arc;

use presv_ir::{
    BinaryOp, Block, Body, Expr, Function, FunctionId, Location, Program, Scalar, Span, Storage, Terminator,
    Type, VarId, Variable, named_variables,
};

use crate::file::File;
pub use footprint::may_do_anything;
pub use implied::{is_unbounded, spell_out_loops};
pub use inline::preconditions;
pub use liveness::Liveness;
pub use region::{Region, outline};
pub use storage::Origin;

#[derive(Clone, Debug)]
pub struct Kernel {
    program: Arc<Program>,
    function: FunctionId,
    storage: Arc<storage::Layout>,
    /// The indices of the variables that inlining added.
    inlined: Range<usize>,
}

/// Valid source that keeps a function from having a model.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{at}: {what} is not modelled")]
pub struct NotModelled {
    pub at: Location,
    pub what: String,
}

/// Choices in closing a function.
#[derive(Clone, Debug, Default)]
pub struct Recipe {
    /// Functions to treat as if they had no body. The static variables that they use count as
    /// exported globals, since such a call may change them.
    pub opaque: Vec<FunctionId>,
    /// Keep every operation that may overflow.
    pub exact_overflow: bool,
    /// Leave out the [`preconditions`] of inlined callees, so that nothing takes a call to meet them.
    pub doubts_calls: bool,
    /// Functions that a call through a pointer is tested for, so that they can be inlined.
    pub dispatched: Vec<FunctionId>,
}

/// The body of a function with its callees inlined, over the source's variables and new ones after them.
pub fn inlined(source: &Program, function: FunctionId) -> Option<Body> {
    inline::flatten(&File::new(source), &mut edit::without_bodies(source), function, &Recipe::default()).ok()
}

impl Kernel {
    pub fn new(program: &Program, function: FunctionId) -> Result<Kernel, NotModelled> {
        Kernel::with(program, function, &Recipe::default())
    }

    pub fn with(source: &Program, function: FunctionId, recipe: &Recipe) -> Result<Kernel, NotModelled> {
        let mut program = edit::without_bodies(source);
        let located = |Obstacle { span, what }| NotModelled { at: source.locate(span), what };
        let file = File::new(source);
        let mut body = inline::flatten(&file, &mut program, function, recipe).map_err(located)?;
        let inlined = source.variables.len()..program.variables.len();
        let storage = pointers::eliminate(&file, &mut program, function, &mut body).map_err(located)?;
        program[function].body = Some(body);
        Ok(Kernel { program: Arc::new(program), function, storage: Arc::new(storage), inlined })
    }

    /// A function that takes the same parameters and does nothing, for questions about its inputs.
    pub fn empty(source: &Program, function: FunctionId) -> Kernel {
        Kernel {
            program: Arc::new(edit::without_bodies(source)),
            function,
            storage: Arc::default(),
            inlined: 0..0,
        }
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
    pub fn extract(&self, region: &Region) -> Kernel {
        let mut program = edit::without_bodies(&self.program);
        let function = region::add_outlined(&mut program, self.function(), self.body(), region);
        Kernel { program: Arc::new(program), function, ..self.clone() }
    }

    /// The same kernel with another body, which must keep a kernel's promises.
    pub(crate) fn with_body(&self, body: Body) -> Kernel {
        let mut program = edit::without_bodies(&self.program);
        program[self.function].body = Some(body);
        Kernel { program: Arc::new(program), ..self.clone() }
    }

    /// A kernel with the same parameters that divides by zero at once. Only a function that is
    /// defined nowhere can be replaced by it.
    pub fn always_trapping(&self) -> Kernel {
        let mut program = edit::without_bodies(&self.program);
        let span = self.function().span;
        let quotient =
            program.add_variable(Variable::new("_q", Type::Scalar(Scalar::INT), Storage::Temporary, span));
        let division =
            Expr::binary(BinaryOp::Div, Expr::integer(1, Scalar::INT), Expr::integer(0, Scalar::INT));
        let instrs = vec![edit::assign(quotient, division, span)];
        let blocks = vec![Block { instrs, terminator: Terminator::Return(None), terminator_span: span }];
        program[self.function].body = Some(Body { blocks, locals: vec![quotient], ..Body::default() });
        Kernel { program: Arc::new(program), ..self.clone() }
    }

    /// The variables that its instructions and their extents name, in order of id.
    pub fn variables(&self) -> Vec<VarId> {
        named_variables(&self.program, self.body())
    }

    /// The variables that hold what a variable of the source held or reached: itself, or one for
    /// each struct field, in the order of the fields. None when its type has no model.
    pub fn parts(&self, var: VarId) -> Vec<VarId> {
        self.storage.parts(var)
    }

    /// Is its memory that of [`flat`], whose arrays are indexed by addresses?
    pub fn is_flat(&self) -> bool {
        self.storage.is_flat()
    }

    /// Where a part lies in the source.
    pub fn origin(&self, part: VarId) -> Option<&Origin> {
        self.storage.origin(part)
    }

    /// The variable of the source that holds or reaches a part. Any other variable is its own.
    pub fn source_of(&self, part: VarId) -> VarId {
        self.origin(part).map_or(part, |origin| origin.root)
    }

    /// Is it a parameter or a local of an inlined callee, or a part of one?
    pub fn is_inlined(&self, var: VarId) -> bool {
        self.inlined.contains(&self.source_of(var).index())
    }

    /// Does this variable stand for rows reached through stored pointers, as in `double **a`?
    /// The kernel takes the rows to be valid and apart.
    pub fn has_row_pointers(&self, var: VarId) -> bool {
        self.storage.has_row_pointers(var)
    }
}

/// A [`NotModelled`] that has not been located yet.
#[derive(Debug)]
struct Obstacle {
    span: Span,
    what: String,
}

impl Obstacle {
    fn new(span: Span, what: impl Into<String>) -> Obstacle {
        Obstacle { span, what: what.into() }
    }
}
