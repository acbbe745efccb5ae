//! The state at entry, which the two sides share where the problem says so.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use presv_flow::kernel::Kernel;
use presv_ir::{Callee, ExprKind, InstrKind, Pair, Program, Side, Span, Step, Storage, VarId};
use presv_logic::term::{Range, Sort, Term, Terms};
use presv_pres::Holds;
use rustc_hash::FxHashSet;

use super::sort_of;
use crate::problem::Problem;
use crate::sizes::Sizes;

/// The most cells of a constant table whose values are spelled out.
const LARGEST_TABLE: usize = 256;

pub struct Inputs<'a> {
    pub problem: &'a Problem,
    pub world: Term,
    /// Does either side call a function without a body?
    pub has_effects: bool,
    /// The problem's inputs and then its other outputs. A position here names a variable of both sides.
    pub pairs: Vec<Pair<VarId>>,
    sides: [Variables; 2],
    pub sizes: Rc<Sizes>,
    /// Is wrap-around of the transformed side's sizes and counters to be ruled out, rather than followed?
    pub(in crate::paths) counts_exactly: bool,
    /// The variables of the transformed side that may hold a value that has overflowed at a cut point.
    pub(super) carriers: BTreeSet<VarId>,
}

struct Variables {
    /// The content at entry of each parameter, static variable and shared local.
    starts: BTreeMap<VarId, Term>,
    /// The shared locals whose first `Declare` is still to come.
    undeclared: FxHashSet<VarId>,
    /// The variables whose address some call is given.
    escaping: FxHashSet<VarId>,
    /// The variables that a call may change unasked, of those that the kernel names or that are paired.
    statics: Vec<VarId>,
}

impl<'a> Inputs<'a> {
    pub fn new(terms: &mut Terms, problem: &'a Problem) -> Inputs<'a> {
        let mut pairs = problem.inputs.clone();
        pairs.extend(problem.outputs.iter().filter(|pair| !problem.inputs.contains(pair)));
        let original = problem.kernels.original.program();
        let shared: Vec<_> =
            problem.inputs.iter().map(|pair| start(terms, original, pair.original)).collect();
        let sides = Side::BOTH.map(|side| {
            let kernel = side.of(problem.kernels.as_ref());
            let starts =
                problem.inputs.iter().map(|&pair| side.of(pair)).zip(shared.iter().copied()).collect();
            Variables::new(terms, kernel, starts, pairs.iter().map(|&pair| side.of(pair)))
        });
        let has_effects = problem.kernels.as_ref().both().into_iter().any(|kernel| {
            let is_outside = |id: presv_ir::FunctionId| kernel.program()[id].body.is_none();
            let mut instrs = kernel.body().instrs();
            instrs.any(|instr| matches!(instr.kind, InstrKind::Call { callee: Callee::Function(id), .. } if is_outside(id)))
        });
        let world = terms.symbol("world", Sort::World, Range::ALL);
        let sizes = Rc::new(Sizes::of(problem));
        let carriers = super::carriers::carriers(problem, &sizes.steering.transformed.tested);
        Inputs { problem, world, has_effects, pairs, sides, sizes, counts_exactly: false, carriers }
    }

    /// The variables that a model of one side must keep to the end, or up to each call.
    pub fn observed(problem: &Problem, side: Side) -> Vec<VarId> {
        let inputs = problem.inputs.iter().map(|&pair| side.of(pair));
        let statics = side.of(problem.kernels.as_ref()).shared_with_callees(inputs);
        problem.outputs.iter().map(|&pair| side.of(pair)).chain(statics).collect()
    }

    pub fn kernel(&self, side: Side) -> &'a Kernel {
        side.of(self.problem.kernels.as_ref())
    }

    pub fn span(&self, side: Side) -> Span {
        self.kernel(side).function().span
    }

    pub fn start(&self, side: Side, var: VarId) -> Option<Term> {
        self.sides[side as usize].starts.get(&var).copied()
    }

    pub fn starts(&self, side: Side) -> Vec<(Holds, Term)> {
        let variables = self.sides[side as usize].starts.iter().map(|(&var, &term)| (Holds::Var(var), term));
        variables.chain([(Holds::Effects, self.world)]).collect()
    }

    /// A variable's position in [`Inputs::pairs`].
    pub fn position(&self, side: Side, var: VarId) -> Option<usize> {
        self.pairs.iter().position(|&pair| side.of(pair) == var)
    }

    /// Does the caller supply the variable's storage?
    pub(super) fn is_external(&self, side: Side, var: VarId) -> bool {
        let variable = self.kernel(side).program().variables.get(var.index());
        variable.is_some_and(|variable| variable.is_static() || variable.storage == Storage::Parameter)
    }

    pub(super) fn escapes(&self, side: Side, var: VarId) -> bool {
        self.sides[side as usize].escaping.contains(&var)
    }

    pub(super) fn statics(&self, side: Side) -> &[VarId] {
        &self.sides[side as usize].statics
    }

    /// The content that a shared local has after its first `Declare`. It is given only once.
    pub(super) fn take_first_content(&mut self, side: Side, var: VarId) -> Option<Term> {
        self.sides[side as usize].undeclared.remove(&var).then(|| self.start(side, var))?
    }
}

impl Variables {
    fn new(
        terms: &mut Terms,
        kernel: &Kernel,
        mut starts: BTreeMap<VarId, Term>,
        paired: impl Iterator<Item = VarId>,
    ) -> Variables {
        let program = kernel.program();
        let undeclared =
            starts.keys().copied().filter(|&var| program[var].storage == Storage::Local).collect();
        let named = kernel.variables().into_iter().chain(paired).filter(|&var| program[var].is_static());
        let external: BTreeSet<_> = named.chain(kernel.function().parameters.iter().copied()).collect();
        for &var in &external {
            starts.entry(var).or_insert_with(|| start(terms, program, var));
        }
        let mut escaping = FxHashSet::default();
        for instr in kernel.body().instrs() {
            if let InstrKind::Call { arguments, .. } = &instr.kind {
                escaping.extend(arguments.iter().filter_map(|argument| match &argument.kind {
                    ExprKind::Address(place) => place.root(),
                    _ => None,
                }));
            }
        }
        let statics = kernel.shared_with_callees(external);
        Variables { starts, undeclared, escaping, statics }
    }
}

/// Anything of the variable's type, but for the cells of a constant that its initialiser sets.
fn start(terms: &mut Terms, program: &Program, var: VarId) -> Term {
    let variable = &program[var];
    let range = variable.cell_type().map_or(Range::ALL, Range::of);
    let mut content = terms.symbol(&variable.name, sort_of(&variable.ty), range);
    if !(variable.constant && variable.is_static()) || variable.initialiser.len() > LARGEST_TABLE {
        return content;
    }
    let rank = variable.ty.extents().len();
    for (path, value) in &variable.initialiser {
        let subscript =
            |step: &Step| if let Step::Index(subscript) = step { subscript.as_integer() } else { None };
        let cell: Option<Vec<_>> = path.iter().map(subscript).collect();
        let known = value.as_const().filter(|_| Some(value.ty) == variable.cell_type());
        let known = known.and_then(|known| super::values::constant(terms, known, value.ty));
        let (Some(cell), Some(known)) = (cell.filter(|cell| cell.len() == rank), known) else { continue };
        let cell: Vec<_> = cell.into_iter().map(|subscript| terms.int(subscript)).collect();
        content = if rank == 0 {
            known
        } else {
            let known = super::values::number(terms, known);
            terms.store(content, &cell, known)
        };
    }
    content
}
