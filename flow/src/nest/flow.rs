//! What recovery needs to know about a body's control flow.

use std::borrow::Cow;
use std::cell::OnceCell;

use presv_ir::cfg::{Cfg, NaturalLoop};
use presv_ir::{BlockId, Body, Expr, InstrKind, Place, Program, Terminator, VarId, named_in_block};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::kernel::{Kernel, Liveness};

pub(super) struct Flow<'a> {
    pub kernel: &'a Kernel,
    pub program: &'a Program,
    pub body: &'a Body,
    pub cfg: Cfg,
    /// By header.
    pub loops: FxHashMap<BlockId, NaturalLoop>,
    /// The variables that some instruction stores into.
    pub written: FxHashSet<VarId>,
    /// How many times each local is declared.
    pub declarations: FxHashMap<VarId, usize>,
    observed: &'a [VarId],
    steering: OnceCell<FxHashSet<VarId>>,
    liveness: Liveness<'a>,
}

/// The place before an instruction, or before the terminator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Point {
    pub block: BlockId,
    pub instr: usize,
}

impl Point {
    pub fn start(block: BlockId) -> Point {
        Point { block, instr: 0 }
    }

    pub fn next(self) -> Point {
        Point { instr: self.instr + 1, ..self }
    }
}

impl<'a> Flow<'a> {
    pub fn new(kernel: &'a Kernel, body: &'a Body, observed: &'a [VarId]) -> Flow<'a> {
        let (program, cfg) = (kernel.program(), Cfg::new(body));
        let mut declarations = FxHashMap::default();
        for instr in body.instrs() {
            if let InstrKind::Declare(var) = instr.kind {
                *declarations.entry(var).or_default() += 1;
            }
        }
        Flow {
            kernel,
            program,
            body,
            loops: cfg.loops().into_iter().map(|natural| (natural.header, natural)).collect(),
            cfg,
            written: body.instrs().filter_map(|instr| instr.target()).collect(),
            declarations,
            observed,
            steering: OnceCell::new(),
            liveness: Liveness::new(program, body, observed.iter().copied()),
        }
    }

    /// May the value that a scalar has at this point still be read?
    pub fn is_live(&self, at: Point, var: VarId) -> bool {
        if at.instr == 0 {
            return self.liveness.is_live_at(at.block, var);
        }
        let block = &self.body[at.block];
        let mut is_read = false;
        for instr in &block.instrs[at.instr..] {
            instr.for_each_operand(&mut |operand| {
                operand.for_each_load(&mut |place| is_read |= place.root() == Some(var));
            });
            if is_read || instr.target() == Some(var) || instr.kind == InstrKind::Declare(var) {
                return is_read;
            }
        }
        if let Some(operand) = block.terminator.operand() {
            operand.for_each_load(&mut |place| is_read |= place.root() == Some(var));
        }
        let successors = block.terminator.successors();
        is_read
            || successors.iter().any(|&next| self.liveness.is_live_at(next, var))
            || (successors.is_empty() && self.observed.contains(&var))
    }

    /// Do a variable's extents read only variables that the body never assigns?
    pub fn has_fixed_extents(&self, var: VarId) -> bool {
        let mut is_fixed = true;
        self.program[var].ty.for_each_extent(&mut |extent| {
            extent.for_each_load(&mut |read| {
                is_fixed &= read.root().is_some_and(|size| !self.written.contains(&size))
            });
        });
        is_fixed
    }

    /// Is it a thread's copy, of whose declarations at most one leaves a value that may be read?
    pub fn is_undefined_once(&self, var: VarId) -> bool {
        self.body.constructs.iter().any(|construct| construct.private.contains(&var))
            && self.liveness.read_before_written().iter().filter(|(other, _)| *other == var).count() <= 1
    }

    /// May the variable's value reach a subscript, an extent or the condition of a loop?
    pub fn steers(&self, var: VarId) -> bool {
        self.steering.get_or_init(|| self.steering_variables()).contains(&var)
    }

    fn steering_variables(&self) -> FxHashSet<VarId> {
        let (mut pending, mut sources) = (Vec::new(), FxHashMap::<VarId, Vec<&Expr>>::default());
        let mut places: Vec<&Place> = Vec::new();
        for natural in self.loops.values() {
            let terminators = natural.blocks.iter().map(|&block| &self.body[block].terminator);
            let exits =
                terminators.filter(|jump| jump.successors().iter().any(|&next| !natural.contains(next)));
            pending.extend(exits.filter_map(Terminator::operand));
        }
        for block in &self.body.blocks {
            block.for_each_operand(&mut |operand| operand.for_each_load(&mut |place| places.push(place)));
        }
        for instr in self.body.instrs() {
            if let InstrKind::Assign { place, value } = &instr.kind {
                places.push(place);
                place.as_var().into_iter().for_each(|var| sources.entry(var).or_default().push(value));
            }
        }
        for place in places {
            pending.extend(place.subscripts());
            place
                .root()
                .iter()
                .for_each(|&var| self.program[var].ty.for_each_extent(&mut |extent| pending.push(extent)));
        }
        let mut steering = FxHashSet::default();
        while let Some(expr) = pending.pop() {
            expr.for_each_load(&mut |place| {
                if let Some(var) = place.as_var().filter(|&var| steering.insert(var)) {
                    pending.extend(sources.remove(&var).unwrap_or_default());
                }
            });
        }
        steering
    }

    /// The first block with any content from `block` on.
    pub fn past_jumps(&self, mut block: BlockId) -> BlockId {
        while let (Terminator::Goto(next), []) = (&self.body[block].terminator, &self.body[block].instrs[..])
        {
            if self.cfg.predecessors(block).len() > 1 {
                break;
            }
            block = *next;
        }
        block
    }

    /// Does any of these blocks name an array?
    pub fn touches_array(&self, blocks: &[BlockId]) -> bool {
        let mut found = false;
        for &block in blocks {
            named_in_block(&self.body[block], &mut |var| found |= self.program[var].ty.is_array());
        }
        found
    }
}

/// The body with a jump for each branch on a constant, so that `do { } while (0)` is no loop.
pub(super) fn without_constant_branches(body: &Body) -> Cow<'_, Body> {
    let mut result = Cow::Borrowed(body);
    for block in body.block_ids() {
        if let Terminator::Branch { condition, then, otherwise } = &body[block].terminator
            && let Some(value) = condition.as_const()
        {
            result.to_mut()[block].terminator =
                Terminator::Goto(if value.is_true() { *then } else { *otherwise });
        }
    }
    result
}
