//! Lists the accesses that a function may make, each with its place in the source, its address, the
//! loops and constructs around it, and the conditions under which it is made.
//!
//! One thread is run symbolically, once through each block, with callees inlined. Integers are
//! polynomials over symbols, a loop's counters are symbols tied to the number of the iteration, and
//! whatever has no model becomes a fresh symbol, so the list errs only by holding too much.
//!
//! A thread is taken to read back what it last wrote or read, up to the next barrier or lock. That
//! holds until the first race of a run, so that race is always between two listed accesses.

mod effects;
mod memory;
mod shape;
mod summaries;
mod symbols;
mod update;
mod walk;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use presv_ir::{
    BlockId, Construct, ConstructId, ConstructKind, Deadline, Expr, FunctionId, Place, Scalar, Span, VarId,
};
use presv_logic::affine::{Affine, Cond, Symbol};

pub use self::effects::{Effects, may_share_storage};
pub use self::memory::{Address, ObjectId, ObjectKind, Objects, Relation};
pub use self::summaries::Summaries;
pub use self::symbols::{Origin, Stamp, Symbols};
pub use self::update::{Update, of_assignment as update_of};
pub use self::walk::list;

#[derive(Clone, Copy, Debug)]
pub struct OutOfTime;

/// What a proof from the list is to say of all schedules.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    /// Each gives what one thread gives.
    SameResult,
    /// None has a race. The order of locked updates, of output and of rounding may differ.
    NoRace,
}

/// What to list.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub function: FunctionId,
    pub assumptions: &'a [Expr],
    pub promise: Promise,
    /// List all accesses, and not only those in constructs.
    pub everything: bool,
    /// Take the rows behind `double **a` to lie apart. That is no proof, so only a plan may ask for it.
    pub guesses_rows_apart: bool,
    /// Take a subscript that is no constant to lead anywhere in its object. That is quicker, and is
    /// enough where no subscripts have to be compared.
    pub is_coarse: bool,
    pub deadline: Deadline,
}

impl<'a> Request<'a> {
    /// Lists the accesses in constructs, and guesses nothing.
    pub fn new(
        function: FunctionId,
        assumptions: &'a [Expr],
        promise: Promise,
        deadline: Deadline,
    ) -> Request<'a> {
        Request {
            function,
            assumptions,
            promise,
            everything: false,
            guesses_rows_apart: false,
            is_coarse: false,
            deadline,
        }
    }
}

#[derive(Debug, Default)]
pub struct AccessList {
    pub symbols: Symbols,
    pub objects: Objects,
    /// In the order of the walk, which is the order of execution within one iteration.
    pub accesses: Vec<Access>,
    /// Each before those inside it.
    pub instances: Vec<Instance>,
    pub units: Vec<Unit>,
    pub loops: Vec<Loop>,
    pub sync_points: Vec<SyncPoint>,
    pub obstacles: Vec<Obstacle>,
    /// The request's assumptions.
    pub assumed: Vec<Cond>,
    /// What holds of the inputs because no extent of a parameter is negative.
    pub extents: Vec<Cond>,
    pub demands: Vec<Demand>,
    /// The integers read from memory, each with its object and its type.
    pub loaded: BTreeMap<Symbol, (ObjectId, Scalar)>,
    /// The objects that are written anywhere, each with the types; `None` is any.
    pub written: BTreeSet<(ObjectId, Option<Scalar>)>,
    /// Where `errno` is used: the moment, the loops around it, and the text.
    pub errno: Vec<(Stamp, Rc<[usize]>, Span)>,
    /// The functions with directives that are called outside any construct, but were not followed.
    pub skipped: BTreeSet<FunctionId>,
    /// Is a subscript of a 64-bit unsigned type taken not to wrap around?
    pub ignores_wrapping: bool,
    /// What else the list rests on, beyond the program's being defined.
    pub assumptions: BTreeSet<&'static str>,
    /// The values that functions without a body deliver, in order.
    pub delivered: Vec<Symbol>,
    /// For those delivered outside any loop: the first variable of the source that holds them.
    pub holders: BTreeMap<Symbol, VarId>,
    /// May one type be read as another, through a union or by the compiler's flags?
    pub has_unions: bool,
    /// The first call that is known only by its effects.
    pub summarised: Option<Span>,
    /// Does an obstacle hide directives from it?
    pub misses_directives: bool,
    /// Did a jump enter or leave a construct?
    pub markers_crossed: bool,
}

#[derive(Clone, Debug)]
pub struct Access {
    /// The function whose text makes it, or calls the library or a function that was not followed.
    pub function: FunctionId,
    pub address: Address,
    /// `None` for plain bytes.
    pub ty: Option<Scalar>,
    pub writes: bool,
    /// The update that it is part of.
    pub update: Option<Update>,
    /// The variable that it names, unless it goes through a pointer.
    pub named: Option<VarId>,
    /// The constructs around it that reduce the variable that it names.
    pub reducers: Vec<usize>,
    /// When the unit has not written all of the object before.
    pub unwritten_if: Cond,
    /// For a read of a variable that is the whole operand of an update: that update.
    pub feeds: Option<Update>,
    /// For an assignment: the value. For bytes that are cleared: 0.
    pub stored: Option<Affine>,
    pub context: Rc<Context>,
    /// The loops around it, outermost first, as entries of [`AccessList::loops`].
    pub loops: Rc<[usize]>,
    pub stamp: Stamp,
    pub span: Span,
}

/// Where a thread stands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Context {
    /// Conditions that hold here.
    pub path: Vec<Cond>,
    /// The constructs around it, outermost first.
    pub scopes: Vec<Scope>,
    pub locks: Vec<Lock>,
    /// For each team around it, outermost first: what the last barrier may have been.
    pub phases: Vec<BTreeSet<Phase>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Scope {
    /// An entry of [`AccessList::instances`].
    pub instance: usize,
    /// An entry of [`AccessList::units`].
    pub unit: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Phase {
    /// A barrier, or the start of the team.
    After(Stamp),
    /// Whichever barrier came last before this iteration of a loop.
    Iteration(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Lock {
    pub name: LockName,
    pub since: Stamp,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum LockName {
    Critical(String),
    Atomic,
    Ordered,
    At(ObjectId, Affine),
}

/// A construct, as reached along one chain of calls.
#[derive(Clone, Debug)]
pub struct Instance {
    pub function: FunctionId,
    pub id: ConstructId,
    pub construct: Construct,
    pub stamp: Stamp,
    /// Where it is entered.
    pub context: Rc<Context>,
    pub loops: Rc<[usize]>,
    /// For a `parallel`, or a construct that shares out work outside any: the thread's number.
    pub thread: Option<Affine>,
    /// What it may do, with all that it calls.
    pub effects: Rc<Effects>,
    /// Might its function have been given overlapping arrays?
    pub arguments_overlap: bool,
    /// The reduction variables, each with whether it starts as 0 or 1.
    pub reduced: Vec<(ObjectId, bool)>,
    pub accesses: Vec<usize>,
}

/// A section, or some iteration.
#[derive(Clone, Debug)]
pub struct Unit {
    pub instance: usize,
    pub number: u32,
    pub stamp: Stamp,
    /// The loops between the construct's start and the unit's.
    pub loops: Vec<usize>,
    pub counters: Vec<(ObjectId, Affine)>,
    /// Terms of which one differs between any two iterations that different threads run, if the
    /// schedule keeps some together.
    pub dealt: Option<Vec<Affine>>,
    /// The conditions of those loops.
    pub entered_if: Vec<Cond>,
    /// For each `lastprivate` copy: when the unit ends without having written it.
    pub leaves_unwritten: Vec<(ObjectId, Vec<Cond>)>,
}

/// A loop, as reached along one chain of calls.
#[derive(Clone, Debug)]
pub struct Loop {
    pub function: FunctionId,
    pub header: BlockId,
    pub stamp: Stamp,
    pub context: Rc<Context>,
    /// The loops around it.
    pub outer: Rc<[usize]>,
    /// Counts the iterations from 0.
    pub iteration: Affine,
    /// Differs between any two iterations. It is the counter if there is one.
    pub position: Affine,
    /// The first value and the step of the position, when it is a counter.
    pub progress: Option<(Affine, i128)>,
    /// The scalars whose facts give their values in each iteration.
    pub inductions: Vec<Symbol>,
    /// When the test at its start lets an iteration begin.
    pub test: Option<Cond>,
    /// How OpenMP would count its iterations, if it has the form for that.
    pub count: Option<Count>,
    /// When an iteration is followed by another; `None` if none is.
    pub repeats_if: Option<Vec<Cond>>,
    /// Is it left only by the test at its start?
    pub has_one_exit: bool,
    /// In the innermost team: what the last barrier may have been at the end of an iteration.
    pub last_phases: BTreeSet<Phase>,
}

/// A barrier, or work to share out: every thread of the team must get there, or none.
#[derive(Clone, Debug)]
pub struct SyncPoint {
    pub team: usize,
    pub context: Rc<Context>,
    pub loops: Rc<[usize]>,
    pub span: Span,
}

/// Something that no proof may pass over.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub kind: ObstacleKind,
    /// A sentence.
    pub what: String,
    pub span: Span,
    pub context: Rc<Context>,
    pub loops: Rc<[usize]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObstacleKind {
    Unmodelled,
    /// It may show the schedule, or act on other threads.
    Effect,
}

/// A condition that must hold wherever a point is reached.
#[derive(Clone, Debug)]
pub struct Demand {
    pub holds: Cond,
    /// The cell whose `&&` or `||` update makes it. Without one, it is about a clause's argument.
    pub update: Option<Place>,
    pub context: Rc<Context>,
    pub loops: Rc<[usize]>,
    pub span: Span,
}

/// A counted loop, turned so that it counts up: a loop that tests with `>` has all values negated.
#[derive(Clone, Debug)]
pub struct Count {
    pub ty: Scalar,
    /// The least and the greatest value of the counter's type. A pointer has none.
    pub range: Option<(i128, i128)>,
    pub first: Affine,
    /// The first value that the test turns away.
    pub limit: Affine,
    pub step: Affine,
    /// The counter after the last iteration, or more.
    pub end: Affine,
    /// Is the test `!=`, which turns away no other value?
    pub must_hit: bool,
}

impl Instance {
    /// Does its team run each of its units once, between them?
    pub fn shares_work(&self) -> bool {
        use ConstructKind::{For, Sections, Single};
        matches!(self.construct.kind, For { .. } | Sections { .. } | Single { .. })
    }

    /// Does one thread run its iterations together?
    pub fn is_vector(&self) -> bool {
        matches!(self.construct.kind, ConstructKind::Simd { .. } | ConstructKind::Ivdep)
    }
}

impl Context {
    pub fn scope_of(&self, instance: usize) -> Option<Scope> {
        self.scopes.iter().copied().find(|scope| scope.instance == instance)
    }
}

impl AccessList {
    /// The teams around a point, outermost first.
    pub fn teams<'a>(&'a self, context: &'a Context) -> impl DoubleEndedIterator<Item = usize> + 'a {
        context.scopes.iter().map(|scope| scope.instance).filter(|&id| self.instances[id].thread.is_some())
    }

    /// The construct around a point that gives its work to single threads of `team`.
    pub fn work_of(&self, team: usize, context: &Context) -> Option<Scope> {
        let inside = context.scopes.iter().copied().skip_while(|scope| scope.instance != team);
        let mut own = inside
            .take_while(|scope| scope.instance == team || self.instances[scope.instance].thread.is_none());
        own.find(|scope| {
            let instance = &self.instances[scope.instance];
            instance.shares_work() || instance.construct.kind == ConstructKind::Master
        })
    }
}
