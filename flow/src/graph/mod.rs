//! The value graph: a function in SSA form, with nested regions for its conditionals and loops.
//!
//! Memory and effects are values too. Each array of a kernel is one, and over flat memory that is each
//! alias class. [`ValueGraph::over_one_class`] takes any function as it stands, with all memory as one.
//!
//! 1. [`shape`] and [`structure`] sort the blocks into steps, conditionals and loops.
//! 2. [`ssa`] finds the definitions that reach each read, and what must wait for what.
//! 3. [`prune`] keeps what an output, a trap or a loop needs.
//!
//! The graph does what its function does on one thread, and is built in time linear in its size. A
//! parallel block needs no rule of its own: its branches are unordered exactly where they are independent.

mod clusters;
mod dependences;
mod ending;
mod footprints;
mod items;
mod one_class;
mod prune;
mod risk;
mod shape;
mod ssa;
mod structure;
mod symbols;

use std::collections::BTreeSet;
use std::sync::Arc;

use presv_ir::{Function, FunctionId, InstrKind, Program, Storage, Type, VarId};

pub use self::clusters::{Cluster, ClusterId, ClusterKind};
pub use self::dependences::{Dependence, DependenceGraph, DependenceKind, Statement};
use self::footprints::{Footprints, OfKernel};
pub use self::items::{
    Action, Choice, Guard, Guarded, Head, Holds, Item, Kind, Merge, Node, Passed, RegionStep, Repetition,
    Step, Table,
};
pub use self::one_class::OneClass;
pub use self::risk::Risk;
use self::shape::Shape;
use self::ssa::{Keep, Ssa};
use self::structure::TooLarge;
use crate::kernel::{Kernel, NotModelled};
use crate::nest::affine_regions;

pub struct ValueGraph {
    /// The function's program without bodies, and with a few temporaries added.
    pub program: Arc<Program>,
    pub function: FunctionId,
    /// The definitions at entry.
    pub inputs: Table<Node>,
    /// In program order.
    pub items: Vec<Item>,
    /// The definitions at the exit of what is observed, of `result` and `halted`, and of the effects.
    pub outputs: Table<Node>,
    /// The variable that `return e` assigns, unless the function returns `void`.
    pub result: Option<VarId>,
    /// If there is a `Halt`: a `Bool` that ends as 1 after one, and as 0 after a return.
    pub halted: Option<VarId>,
    /// The `int` temporaries that say where a jump leads. Each is only set to constants and compared with them.
    pub selectors: Vec<VarId>,
    /// The variables of which one value is alive at a time, because a write waits for the reads
    /// before it: the arrays, and the assigned variables that extents read. In order of id.
    pub in_place: Vec<VarId>,
    /// How the items nest in the source, for pictures. A parent comes before its children.
    pub clusters: Vec<Cluster>,
}

/// How the graph of a kernel is built.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The variables that are outputs. The returned value and the effects always are, and so is all
    /// that a recursive kernel shares with its caller.
    pub observed: Vec<VarId>,
    /// Make each affine region one step.
    pub regions: bool,
    /// Keep copies, and statements that feed nothing. Without it, such a statement stays only if it
    /// may trap. Loops and calls always stay.
    pub raw: bool,
    /// Also drop a statement that feeds nothing when signed overflow is its only trap. The graph then
    /// no longer shows every input on which the kernel is undefined, so this is for pictures.
    pub ignore_dead_overflow: bool,
}

impl ValueGraph {
    /// Fails only when the graph would be too deep or too large.
    pub fn new(kernel: &Kernel, options: &Options) -> Result<ValueGraph, NotModelled> {
        let (kernel, regions) =
            if options.regions { affine_regions(kernel) } else { (kernel.clone(), Vec::new()) };
        let footprints = OfKernel::new(&kernel, &options.observed);
        let regions = regions.into_iter().map(|region| RegionStep::new(&kernel, region));
        let regions = regions.filter(|step| !footprints.sets_an_outside_extent(step)).collect();
        let mut outputs = BTreeSet::from_iter(footprints.shared_with_recursive_caller());
        outputs.extend(&options.observed);
        let keep = match options {
            Options { raw: true, .. } => Keep::All,
            Options { ignore_dead_overflow: true, .. } => Keep::Above(Risk::Overflow),
            _ => Keep::Above(Risk::None),
        };
        let shape = Shape::new(kernel.program().clone(), kernel.function(), regions);
        let graph = build(shape, (kernel.id(), kernel.function()), &footprints, outputs, keep);
        graph.map_err(|TooLarge| too_large(kernel.program(), kernel.id()))
    }

    /// The graph of a function as it stands, with no callee inlined. Code without a model is a step
    /// like a call, although it may jump.
    pub fn over_one_class(source: &Program, id: FunctionId) -> Result<(ValueGraph, OneClass), NotModelled> {
        let mut program = Kernel::empty(source, id).program().clone();
        let class = OneClass::new(&mut program, &source[id]);
        let (shape, outputs) = (Shape::new(program, &source[id], Vec::new()), [class.memory, class.progress]);
        let graph = build(shape, (id, &source[id]), &class, outputs.into(), Keep::Above(Risk::None));
        Ok((graph.map_err(|TooLarge| too_large(source, id))?, class))
    }

    /// Fails only when there would be too many edges.
    pub fn dependences(&self) -> Result<DependenceGraph, NotModelled> {
        dependences::of(&self.items, &self.inputs).map_err(|TooLarge| too_large(&self.program, self.function))
    }
}

impl Options {
    pub fn observing(observed: impl IntoIterator<Item = VarId>) -> Options {
        Options { observed: observed.into_iter().collect(), ..Options::default() }
    }

    /// For looking at one kernel on its own: observes what it writes and its caller can see. If that
    /// is nothing, and it returns nothing, observes the named variables that it writes last.
    pub fn for_display(kernel: &Kernel) -> Options {
        let (program, footprints) = (kernel.program(), OfKernel::new(kernel, &[]));
        let (mut written, mut unread, mut has_calls) = (BTreeSet::new(), BTreeSet::new(), false);
        for instr in kernel.body().instrs().filter(|instr| !matches!(instr.kind, InstrKind::Declare(_))) {
            let own = footprints.of_instr(instr);
            own.reads.iter().for_each(|var| _ = unread.remove(var));
            unread.extend(own.writes.iter().filter(|&&var| program[var].storage != Storage::Temporary));
            written.extend(own.writes);
            has_calls |= own.is_call;
        }
        let is_shared = |&var: &VarId| {
            program[var].is_static()
                || (program[var].storage == Storage::Parameter && program[var].ty.is_array())
        };
        written.retain(is_shared);
        let is_silent = written.is_empty() && !has_calls && kernel.function().result == Type::Void;
        let observed = Vec::from_iter(if is_silent { unread } else { written });
        Options { observed, regions: true, raw: false, ignore_dead_overflow: true }
    }
}

fn build(
    mut shape: Shape,
    (function, source): (FunctionId, &Function),
    footprints: &dyn Footprints,
    mut outputs: BTreeSet<VarId>,
    keep: Keep,
) -> Result<ValueGraph, TooLarge> {
    let code = structure::structure(&mut shape, footprints)?;
    let (Shape { program, result, halted, selectors, .. }, observed) = (shape, outputs.clone());
    outputs.extend(result.into_iter().chain(halted));
    let no_body = Default::default();
    let mut ssa = Ssa::new(source.body.as_ref().unwrap_or(&no_body), footprints, keep, &code, &outputs);
    let mut items = ssa.region(code, ssa.root)?;
    let Ssa { mut symbols, clusters, root, has_calls, .. } = ssa;
    let outputs = outputs.into_iter().map(Holds::Var).chain(has_calls.then_some(Holds::Effects));
    let outputs: Table<_> = outputs.map(|holds| (holds, symbols.lookup(holds))).collect();
    outputs.values().for_each(|&definition| symbols.need(root, definition));
    prune::prune(&mut items, &symbols.needs, root, &observed);
    let in_place = program.var_ids().filter(|&var| footprints.in_place(var)).collect();
    let (program, inputs, clusters) = (Arc::new(program), symbols.inputs, clusters.all);
    Ok(ValueGraph {
        program,
        function,
        inputs,
        items,
        outputs,
        result,
        halted,
        selectors,
        in_place,
        clusters,
    })
}

fn too_large(program: &Program, function: FunctionId) -> NotModelled {
    let what = "a function this large or this deeply nested".to_owned();
    NotModelled { at: program.locate(program[function].span), what }
}
