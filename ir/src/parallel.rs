//! Claims of parallelism, as markers around ordinary sequential code.
//!
//! A construct lies between its `Enter` and its `Leave`. Its *units* (iterations, sections) each
//! lie between a `Begin` and an `End`, and the units of one pass from `Enter` to `Leave` may run
//! together. `omp parallel for` is a [`ConstructKind::For`] inside a [`ConstructKind::Parallel`]:
//!
//! ```text
//! Enter(parallel)  Enter(for)  i' = 0
//! while i' < n { Begin(for, 0)  body  End(for, 0)  i' = i' + 1 }
//! Leave(for)  Leave(parallel)
//! ```
//!
//! A three-address fork is a [`ConstructKind::Sections`] inside a `Parallel`, its branches put one
//! after the other. Each marker stands once in a body, markers nest, and no jump crosses one.

use super::{BinaryOp, ConstructId, Expr, VarId};
use crate::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Marker {
    Enter(ConstructId),
    /// Starts a unit. The number tells sections apart; it is 0 in a loop. Under `collapse`, the
    /// unit is the body of the innermost collapsed loop.
    Begin(ConstructId, u32),
    /// Ends the unit. A thread that does not run a unit goes from its `Begin` to here.
    End(ConstructId, u32),
    Leave(ConstructId),
    /// `omp barrier`.
    Barrier,
}

#[derive(Clone, Debug)]
pub struct Construct {
    pub kind: ConstructKind,
    /// The directive.
    pub span: Span,
    /// The variables of which each thread has its own: the copies that data-sharing clauses make,
    /// the loop counters, and all locals and temporaries that arise inside, at any depth.
    ///
    /// A copy is a new variable with the name of the one that it hides, and is declared after
    /// `Enter`. `firstprivate` assigns to it there; `lastprivate` assigns from it before `Leave`.
    pub private: Vec<VarId>,
    /// The `(copy, original)` pairs of `lastprivate`. Only the last unit's thread does that assignment.
    pub last_private: Vec<(VarId, VarId)>,
    /// The counters of the loops that it applies to, outermost first.
    pub counters: Vec<VarId>,
    /// The body goes on using the shared variable itself, so the blocks give the sequential order.
    pub reductions: Vec<Reduction>,
    /// Of a region whose `if` or `num_threads` is no constant: the number of threads as a `long`, or 0
    /// when it is left open, evaluated just before `Enter`. Proofs hold for any team, so a kernel has none.
    pub team_size: Option<Expr>,
    /// Of an `Atomic` that is a C11 operation, and so an observation. A fence is one that holds no code.
    pub ordering: Option<crate::Ordering>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ConstructKind {
    /// Every thread of a new team runs what is inside. It has no units.
    Parallel {
        threads: Option<u32>,
    },
    /// The team shares out the iterations. Without `nowait`, a barrier follows.
    For {
        nowait: bool,
        schedule: Option<String>,
    },
    Sections {
        nowait: bool,
    },
    /// One unit, run by any one thread.
    Single {
        nowait: bool,
    },
    /// One unit, run by the first thread, with no barrier.
    Master,
    /// Iterations less than `safelen` apart, or any two without it, may run together.
    Simd {
        safelen: Option<u64>,
    },
    /// No iteration depends on another through memory. The compiler renames scalars by itself.
    Ivdep,
    /// Excludes every other `critical` of this name. It has no units.
    Critical {
        name: String,
    },
    /// One indivisible step: `omp atomic`, or one access to an `_Atomic` object. It has no units.
    /// Operands that are not part of the step are evaluated before it.
    Atomic,
    /// `omp ordered`: runs in the order of the enclosing loop's iterations. It has no units.
    Ordered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reduction {
    pub var: VarId,
    /// `Add` (for `-` too), `Mul`, `BitAnd`, `BitOr`, `BitXor`, `And`, `Or`, `Min` or `Max`.
    pub op: BinaryOp,
}

impl Construct {
    /// A construct with no clauses.
    pub fn new(kind: ConstructKind, span: Span) -> Construct {
        let (private, last_private, counters, reductions) = Default::default();
        Construct { kind, span, private, last_private, counters, reductions, team_size: None, ordering: None }
    }
}

impl Marker {
    pub fn construct(self) -> Option<ConstructId> {
        match self {
            Marker::Enter(id) | Marker::Begin(id, _) | Marker::End(id, _) | Marker::Leave(id) => Some(id),
            Marker::Barrier => None,
        }
    }
}
