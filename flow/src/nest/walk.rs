//! Runs the blocks with symbols, and writes down the tree.

use presv_ir::cfg::NaturalLoop;
use presv_ir::{
    BinaryOp, BlockId, Callee, Expr, ExprKind, Function, Instr, InstrKind, Marker, Place, Scalar, Terminator,
    UnaryOp, VarId,
};
use presv_logic::affine::{Atom, Cond, MAX_SIZE, Term};
use rustc_hash::{FxHashMap, FxHashSet};

use super::evaluate::Evaluator;
use super::flow::{Flow, Point};
use super::{
    Access, Branch, Check, CheckKind, Claim, Formula, Nest, Node, NotAffine, Operator, Options, Overflow,
    Statement, Store, Unit,
};

/// The tree of the code from `start` to `end`, or to the returns.
///
/// Every integer scalar starts out tracked. A pass that finds one to be data goes on, to find more,
/// and is then done again.
pub(super) fn recover(
    flow: &Flow<'_>,
    options: &Options,
    start: Point,
    end: Option<Point>,
) -> Result<Nest, NotAffine> {
    const MAX_PASSES: usize = 100;
    let mut data = FxHashSet::default();
    for _ in 0..MAX_PASSES {
        let known = data.len();
        let mut walker = Walker::new(flow, options, data, end);
        let outcome = walker.nest(start);
        data = walker.eval.data;
        if data.len() == known {
            return outcome;
        }
    }
    Err(NotAffine { span: flow.kernel.function().span, what: "so long a chain of integer variables" })
}

pub(super) struct Walker<'a> {
    pub flow: &'a Flow<'a>,
    options: &'a Options,
    pub eval: Evaluator<'a>,
    end: Option<Point>,
    /// The loops around, outermost first.
    pub loops: Vec<&'a NaturalLoop>,
    /// The condition on data under which the code at hand runs.
    pub guard: Option<Formula>,
    declared_in_loops: FxHashMap<VarId, u32>,
    /// How many more blocks may be visited. Jumps can make the tree hold a block several times.
    budget: usize,
    nesting: usize,
    last_id: u32,
}

/// How a run of blocks ended.
pub(super) enum Ending {
    Arrived,
    Returned,
    /// At a branch that goes on to `next` while `stay` holds, and else leaves the innermost loop.
    Test {
        stay: Cond,
        next: BlockId,
        exit: BlockId,
    },
}

impl<'a> Walker<'a> {
    fn new(
        flow: &'a Flow<'a>,
        options: &'a Options,
        data: FxHashSet<VarId>,
        end: Option<Point>,
    ) -> Walker<'a> {
        Walker {
            flow,
            options,
            eval: Evaluator::new(flow, data, options.overflow),
            end,
            loops: Vec::new(),
            guard: None,
            declared_in_loops: FxHashMap::default(),
            budget: 8 * flow.body.blocks.len() + 1000,
            nesting: 0,
            last_id: 0,
        }
    }

    fn nest(&mut self, start: Point) -> Result<Nest, NotAffine> {
        let mut nest = Nest::default();
        let function = self.flow.kernel.function();
        self.eval.span = function.span;
        if self.flow.body.blocks.is_empty() {
            return Err(self.eval.refuse("a function without a body"));
        }
        if self.end.is_none() {
            self.options
                .assumptions
                .iter()
                .flat_map(conjuncts)
                .for_each(|assumption| self.assume(assumption, &mut nest.assumptions));
            let mut outer = self.flow.kernel.variables();
            outer.extend(&function.parameters);
            outer.retain(|var| {
                self.flow.program[*var].ty.is_array() && !self.flow.declarations.contains_key(var)
            });
            outer.sort_unstable();
            outer.dedup();
            for var in outer {
                self.eval.span = self.flow.program[var].span;
                nest.extents.push((var, self.eval.extents(var)?));
            }
            self.flush(&mut nest.body);
        }
        match self.run(start, None, true, &mut nest.body)? {
            Ending::Arrived => {}
            Ending::Returned if self.end.is_none() => {}
            _ => return Err(self.eval.refuse("this jump")),
        }
        // Until something wraps or branches, the tree is sure to be exact.
        let entry = nest.body.iter().take_while(|node| match node {
            Node::Check(check) => !matches!(check.kind, CheckKind::Exact | CheckKind::Assumed),
            _ => matches!(node, Node::Declare(..) | Node::Statement(_)),
        });
        nest.assumptions.extend(entry.filter_map(|node| match node {
            Node::Check(Check { holds, kind: CheckKind::Precondition, certain: true, .. }) => {
                Some(holds.clone())
            }
            _ => None,
        }));
        nest.declared_in_loops = std::mem::take(&mut self.declared_in_loops);
        Ok(nest)
    }

    fn assume(&mut self, assumption: &Expr, known: &mut Vec<Cond>) {
        // An assumption says nothing for sure where it wraps or overflows.
        let overflow = std::mem::replace(&mut self.eval.overflow, Overflow::AtOperations);
        let condition = self.eval.condition(assumption);
        self.eval.overflow = overflow;
        let failures: Vec<_> = self.eval.checks.drain(..).map(|check| check.condition().negated()).collect();
        known.extend(condition.map(|condition| Cond::any([condition].into_iter().chain(failures))));
    }

    /// Runs from `at` until the start of `stop`. Unless `arriving`, `at` is taken as an ordinary place.
    pub fn run(
        &mut self,
        at: Point,
        stop: Option<BlockId>,
        arriving: bool,
        out: &mut Vec<Node>,
    ) -> Result<Ending, NotAffine> {
        const MAX_NESTING: usize = 400;
        self.nesting += 1;
        if self.nesting > MAX_NESTING {
            return Err(self.eval.refuse("code nested so deep"));
        }
        let mut open = Vec::new();
        let ending = self.run_blocks(at, stop, arriving, out, &mut open)?;
        self.nesting -= 1;
        if open.is_empty() { Ok(ending) } else { Err(self.eval.refuse("a part of a parallel construct")) }
    }

    fn run_blocks(
        &mut self,
        mut at: Point,
        stop: Option<BlockId>,
        mut arriving: bool,
        out: &mut Vec<Node>,
        open: &mut Vec<usize>,
    ) -> Result<Ending, NotAffine> {
        let flow = self.flow;
        loop {
            let is_arrival = std::mem::replace(&mut arriving, true) && at.instr == 0;
            if Some(at) == self.end || (is_arrival && Some(at.block) == stop) {
                return Ok(Ending::Arrived);
            }
            if is_arrival {
                self.budget = self.budget.checked_sub(1).ok_or(self.eval.refuse("this tangle of jumps"))?;
                if self
                    .loops
                    .last()
                    .is_some_and(|inner| !inner.contains(at.block) || inner.header == at.block)
                {
                    return Err(self.eval.refuse("this way out of a loop"));
                }
                if let Some(natural) = flow.loops.get(&at.block) {
                    at = Point::start(self.run_loop(natural, out)?);
                    continue;
                }
            }
            let block = &flow.body[at.block];
            if let Some(instr) = block.instrs.get(at.instr) {
                at = at.next();
                self.instr(instr, at, out, open)?;
                continue;
            }
            self.eval.span = block.terminator_span;
            at = Point::start(match &block.terminator {
                Terminator::Goto(next) => *next,
                Terminator::Halt => return Err(self.eval.refuse("a call")),
                Terminator::Return(value) => {
                    return self.finish(value.as_ref(), out).map(|()| Ending::Returned);
                }
                &Terminator::Branch { ref condition, then, otherwise } => {
                    let leaves = |target| self.loops.last().is_some_and(|inner| !inner.contains(target));
                    let (then_leaves, otherwise_leaves) = (leaves(then), leaves(otherwise));
                    let affine = self.eval.condition(condition);
                    self.flush(out);
                    if then_leaves || otherwise_leaves {
                        let holds = affine.ok_or(self.eval.refuse("this loop's condition"))?;
                        return Ok(match then_leaves {
                            true => Ending::Test { stay: holds.negated(), next: otherwise, exit: then },
                            false => Ending::Test { stay: holds, next: then, exit: otherwise },
                        });
                    }
                    let join = flow.cfg.immediate_post_dominator(at.block);
                    match affine {
                        Some(holds) => self.branch(holds, [then, otherwise], join, out)?,
                        None => self.branch_on_data(condition, [then, otherwise], join, out)?,
                    }
                    let Some(join) = join else { return Ok(Ending::Returned) };
                    join
                }
            });
        }
    }

    /// `after` is the point after the instruction, and `open` holds the start of each open marker.
    fn instr(
        &mut self,
        instr: &Instr,
        after: Point,
        out: &mut Vec<Node>,
        open: &mut Vec<usize>,
    ) -> Result<(), NotAffine> {
        self.eval.span = instr.span;
        match instr.kind {
            InstrKind::Assign { ref place, ref value } => self.assign(place, value, out)?,
            InstrKind::Call { result: None, callee: Callee::Function(callee), ref arguments }
                if only_tunes_teams(&self.flow.program[callee])
                    && arguments.iter().all(|argument| argument.as_const().is_some()) => {}
            InstrKind::Call { .. } => return Err(self.eval.refuse("a call")),
            InstrKind::Unsupported(_) => return Err(self.eval.refuse("this code")),
            InstrKind::Declare(var) => self.declare(var, after, out)?,
            InstrKind::Retire(_) => {}
            InstrKind::Marker(Marker::Barrier) => out.push(Node::Barrier),
            InstrKind::Marker(Marker::Enter(_) | Marker::Begin(..)) => open.push(out.len()),
            InstrKind::Marker(marker @ (Marker::Leave(construct) | Marker::End(construct, _))) => {
                let first = open.pop().ok_or(self.eval.refuse("a part of a parallel construct"))?;
                let body = out.split_off(first);
                out.push(match marker {
                    Marker::End(..) => Node::Unit(Unit { construct, body }),
                    _ => Node::Construct(Claim { construct, body }),
                });
            }
        }
        Ok(())
    }

    fn assign(&mut self, place: &Place, value: &Expr, out: &mut Vec<Node>) -> Result<(), NotAffine> {
        if place.as_var().is_some_and(|var| crate::kernel::is_unbounded(&self.flow.program[var])) {
            return Err(self.eval.refuse("the result of this recursion"));
        }
        if let ExprKind::Unary(UnaryOp::Assume, condition) = &value.kind
            && self.precondition(condition, out)
        {
            return self.assign(place, &Expr::boolean(true), out);
        }
        if let Some(var) = place.as_var().filter(|&var| self.eval.is_tracked(var)) {
            let term = self.eval.term(value);
            if let Some(term) = term.filter(|_| !self.eval.may_wrap_since(0) || self.flow.steers(var)) {
                self.flush(out);
                self.eval.values.insert(var, term);
                return Ok(());
            }
            self.eval.checks.clear();
            self.eval.data.insert(var);
        }
        let (target, value) = (self.eval.access(place)?, self.eval.formula(value)?);
        self.emit(target, value, self.guard.clone(), out);
        Ok(())
    }

    /// Makes checks of a precondition's affine parts. Tells whether it needs no statement besides.
    fn precondition(&mut self, condition: &Expr, out: &mut Vec<Node>) -> bool {
        let mut is_covered = true;
        for part in conjuncts(condition) {
            match self.eval.condition(part).filter(|_| !self.eval.may_wrap_since(0)) {
                Some(holds) => self.eval.require(CheckKind::Precondition, holds),
                None => {
                    self.eval.checks.clear();
                    is_covered = false;
                }
            }
            self.flush(out);
        }
        is_covered || self.options.drop_preconditions
    }

    fn declare(&mut self, var: VarId, after: Point, out: &mut Vec<Node>) -> Result<(), NotAffine> {
        let is_repeated = self.flow.declarations.get(&var).is_some_and(|&count| count > 1);
        if self.eval.is_tracked(var) {
            // A parameter stands for one undefined value, not for a new one each time.
            let is_only_one = self.loops.is_empty() && (!is_repeated || self.flow.is_undefined_once(var));
            if is_only_one || !self.flow.is_live(after, var) {
                self.eval.values.remove(&var);
                return Ok(());
            }
            self.eval.data.insert(var);
        }
        if is_repeated {
            return Err(self.eval.refuse("a variable with several lifetimes"));
        }
        self.eval.extents(var)?;
        self.flush(out);
        if !self.loops.is_empty() {
            self.declared_in_loops.insert(var, self.loops.len() as u32);
        }
        out.push(Node::Declare(var, self.eval.span));
        Ok(())
    }

    /// Stores the returned value and the observed tracked variables.
    fn finish(&mut self, value: Option<&Expr>, out: &mut Vec<Node>) -> Result<(), NotAffine> {
        if let Some(value) = value {
            let formula = self.eval.formula(value)?;
            self.emit(self.scalar(Store::Result, value.ty), formula, None, out);
        }
        for &var in &self.options.observed {
            if let Some(ty) = self.flow.program[var].cell_type()
                && self.eval.is_tracked(var)
                && self.flow.written.contains(&var)
            {
                self.emit(
                    self.scalar(Store::Var(var), ty),
                    Formula::Index(self.eval.value_of(var), ty),
                    None,
                    out,
                );
            }
        }
        Ok(())
    }

    /// Gives a tracked variable a value, or finds it to be data.
    pub fn settle(&mut self, var: VarId, value: Option<Term>) {
        match value.filter(|term| term.size() <= MAX_SIZE && !term.has(&mut |atom| *atom == Atom::TooLarge)) {
            Some(term) => _ = self.eval.values.insert(var, term),
            None => _ = self.eval.data.insert(var),
        }
    }

    pub fn fresh_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    /// Moves the pending checks into the tree.
    pub fn flush(&mut self, out: &mut Vec<Node>) {
        const WINDOW: usize = 24;
        let first = out.len();
        for mut check in self.eval.checks.drain(..) {
            check.certain &= self.guard.is_none();
            let mut recent = out[first..].iter().rev().take(WINDOW);
            if !recent.any(|node| matches!(node, Node::Check(earlier) if *earlier == check)) {
                out.push(Node::Check(check));
            }
        }
    }

    pub fn scalar(&self, store: Store, ty: Scalar) -> Access {
        Access { store, subscripts: Vec::new(), extents: [].into(), ty, span: self.eval.span }
    }

    pub fn emit(&mut self, target: Access, value: Formula, guard: Option<Formula>, out: &mut Vec<Node>) {
        const MAX_SPLITS: usize = 4;
        self.flush(out);
        out.push(split(Statement { id: 0, target, value, guard, span: self.eval.span }, MAX_SPLITS));
    }
}

fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    match &condition.kind {
        ExprKind::Binary(BinaryOp::And, left, right) => [conjuncts(left), conjuncts(right)].concat(),
        _ => vec![condition],
    }
}

/// Turns `x = i > 0 ? a : b` into a branch, since loop transformations peel such cases off.
fn split(statement: Statement, splits: usize) -> Node {
    let mut choice = None;
    statement.value.walk(true, &mut |part, _| {
        if let Formula::Apply(Operator::Select, _, operands) = part
            && let index @ Formula::Index(term, _) = &operands[0]
        {
            choice.get_or_insert_with(|| (index.clone(), Cond::equal(term, &Term::constant(0)).negated()));
        }
    });
    let Some((index, condition)) = choice.filter(|_| splits > 0) else { return Node::Statement(statement) };
    let [then, otherwise] = [1, 2].map(|arm| {
        let mut copy = statement.clone();
        copy.value.walk_mut(&mut |part| match part {
            Formula::Apply(Operator::Select, _, operands) if operands[0] == index => {
                *part = operands.swap_remove(arm)
            }
            _ => {}
        });
        vec![split(copy, splits - 1)]
    });
    Node::If(Branch { condition, then, otherwise, span: statement.span })
}

/// Is it a setting of the OpenMP runtime? No code without races can tell that it was made.
fn only_tunes_teams(function: &Function) -> bool {
    const SETTINGS: [&str; 4] =
        ["omp_set_nested", "omp_set_num_threads", "omp_set_dynamic", "omp_set_max_active_levels"];
    function.body.is_none() && SETTINGS.contains(&function.name.as_str())
}
