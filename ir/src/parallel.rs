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

use super::{BinaryOp, Body, ConstructId, Expr, ExprKind, InstrKind, VarId};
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
    /// when it is left open, evaluated just before `Enter`. A kernel has none.
    pub team_size: Option<Expr>,
    /// Has it a `team_size` in the source? Then a conflict in a kernel says little.
    pub is_sized_at_run_time: bool,
    /// Of a loop: has it the `ordered` clause?
    pub ordered: bool,
    /// The arguments of `num_threads` and `schedule`, which OpenMP wants positive, evaluated just
    /// before `Enter`. They mean nothing in a kernel.
    pub counts: Vec<Expr>,
    /// The `(copy, original)` pairs for static variables, which a callee could name too. They mean
    /// nothing in a kernel.
    pub hidden_statics: Vec<(VarId, VarId)>,
    /// Of an `Atomic` that is a C11 operation, and so an observation. A fence is one that holds no code.
    pub ordering: Option<crate::Ordering>,
    /// Of an `Atomic` that is `omp atomic`, or `omp flush`, which holds no code.
    pub memory_order: Option<crate::MemoryOrder>,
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
        /// Such as `static` or `monotonic:dynamic,4`. A chunk size that is no constant is written `?`.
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

/// How a schedule gives a loop's iterations to the threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dealing {
    /// `static`: each thread has at most one block, of about equal size.
    Blocks,
    /// `static` with a chunk size: the threads get the chunks in turn, and run them in order.
    RoundRobin(u64),
    /// Chunks of this size go to any thread, in any order.
    Chunks(u64),
    /// Pieces of at least this size go to any thread: `guided`, and what is left to the implementation.
    AtLeast(u64),
    /// The chunk size is no constant.
    Unknown,
}

/// Where a function takes the address of a variable, seen from one of its constructs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Addressed {
    pub inside: bool,
    pub outside: bool,
}

impl Construct {
    /// A construct with no clauses.
    pub fn new(kind: ConstructKind, span: Span) -> Construct {
        let (private, last_private, counters, reductions, counts, hidden_statics) = Default::default();
        Construct {
            kind,
            span,
            private,
            last_private,
            counters,
            reductions,
            team_size: None,
            is_sized_at_run_time: false,
            ordered: false,
            counts,
            hidden_statics,
            ordering: None,
            memory_order: None,
        }
    }

    /// `None` unless it is a `For`.
    pub fn dealing(&self) -> Option<Dealing> {
        let ConstructKind::For { schedule, .. } = &self.kind else { return None };
        let schedule = schedule.as_deref().unwrap_or_default();
        let (kind, chunk) = match schedule.split_once(',').map(|(kind, size)| (kind, size.trim().parse())) {
            None => (schedule, None),
            Some((kind, Ok(size @ 1..))) => (kind, Some(size)),
            Some(_) => return Some(Dealing::Unknown),
        };
        let (modifier, kind) = kind.split_once(':').unwrap_or(("", kind));
        Some(match (kind.trim(), chunk) {
            ("static", None) => Dealing::Blocks,
            ("static", Some(size)) if modifier != "nonmonotonic" => Dealing::RoundRobin(size),
            ("static" | "dynamic", size) => Dealing::Chunks(size.unwrap_or(1)),
            (_, size) => Dealing::AtLeast(size.unwrap_or(1)),
        })
    }
}

impl Body {
    /// Inside a construct that reduces `var`, its address is that of the thread's own copy.
    pub fn addressed(&self, construct: ConstructId, var: VarId) -> Addressed {
        let (mut found, mut seen) = (Addressed::default(), vec![false; self.blocks.len()]);
        let mut note = |operand: &Expr, is_inside: bool| {
            operand.walk(&mut |part| {
                if matches!(&part.kind, ExprKind::Address(place) if place.root() == Some(var)) {
                    *(if is_inside { &mut found.inside } else { &mut found.outside }) = true;
                }
            })
        };
        let mut pending = vec![(Body::ENTRY, false)];
        while let Some((block, mut is_inside)) = pending.pop() {
            if std::mem::replace(&mut seen[block.index()], true) {
                continue;
            }
            for instr in &self[block].instrs {
                match instr.kind {
                    InstrKind::Marker(Marker::Enter(id) | Marker::Leave(id)) => is_inside ^= id == construct,
                    _ => instr.for_each_operand(&mut |operand| note(operand, is_inside)),
                }
            }
            self[block].terminator.operand().into_iter().for_each(|operand| note(operand, is_inside));
            pending.extend(self[block].terminator.successors().into_iter().map(|next| (next, is_inside)));
        }
        found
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
