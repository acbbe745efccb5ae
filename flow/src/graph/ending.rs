//! Recognises loops that cannot run for ever. A miss only costs concurrency.

use presv_ir::cfg::{Cfg, NaturalLoop};
use presv_ir::{BinaryOp, BlockId, Expr, ExprKind, InstrKind, Terminator, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::footprints::Footprints;
use super::items::Action;
use super::shape::{Shape, Work};

/// The most copies that a counter may pass through in one pass, as it does in GCC's dumps.
const LONGEST_CHAIN: usize = 8;

pub(super) struct Progress<'a> {
    pub shape: &'a Shape,
    pub footprints: &'a dyn Footprints,
    pub cfg: &'a Cfg,
    /// The innermost loop of each block.
    pub innermost: &'a [Option<usize>],
}

/// `= from + offset`: a variable's only write in a loop, run exactly once in each pass.
#[derive(Clone, Copy)]
struct Step {
    from: VarId,
    offset: i128,
    signed: bool,
}

type Steps = FxHashMap<VarId, Option<Step>>;

impl Progress<'_> {
    /// Does the loop leave or trap after finitely many passes?
    pub fn is_bounded(&self, id: usize, it: &NaturalLoop) -> bool {
        let latches: Vec<_> =
            self.cfg.predecessors(it.header).iter().filter(|&&from| it.contains(from)).collect();
        let in_each_pass = |block: BlockId| {
            self.innermost[block.index()] == Some(id)
                && latches.iter().all(|&&latch| self.cfg.dominates(block, latch))
        };
        let mut steps = Steps::default();
        for &block in &it.blocks {
            let once = in_each_pass(block);
            for action in self.actions(block) {
                let step = step_of(action).filter(|_| once);
                for var in self.footprints.of(action).writes {
                    steps.entry(var).and_modify(|earlier| *earlier = None).or_insert(step);
                }
            }
        }
        let stops_a_counter = |&block: &BlockId| match &self.shape.graph[block].terminator {
            Terminator::Branch { condition, otherwise, .. } => {
                !it.contains(*otherwise) && in_each_pass(block) && fails_in_the_end(condition, &steps)
            }
            _ => false,
        };
        // A loop that spins while it counts does overflow in the end, but no user would call that an end.
        let tested = self.tested(it);
        steps.keys().any(|&var| tested.contains(&var) && must_overflow(var, &steps))
            || it.blocks.iter().any(stops_a_counter)
    }

    fn actions(&self, block: BlockId) -> impl Iterator<Item = &Action> {
        let work = self.shape.work[block.index()].iter();
        work.filter_map(|work| if let Work::Act(action) = work { Some(action) } else { None })
    }

    /// The variables whose values shape into the conditions of a loop.
    fn tested(&self, it: &NaturalLoop) -> FxHashSet<VarId> {
        let (mut pending, mut sources) = (Vec::new(), FxHashMap::<_, Vec<VarId>>::default());
        for &block in &it.blocks {
            if let Terminator::Branch { condition, .. } = &self.shape.graph[block].terminator {
                condition.for_each_load(&mut |place| pending.extend(place.root()));
            }
            for own in self.actions(block).map(|action| self.footprints.of(action)) {
                own.writes.iter().for_each(|&var| sources.entry(var).or_default().extend(&own.reads));
            }
        }
        let mut tested = FxHashSet::default();
        while let Some(var) = pending.pop() {
            tested.insert(var);
            pending.extend(sources.remove(&var).into_iter().flatten());
        }
        tested
    }
}

fn step_of(action: &Action) -> Option<Step> {
    let Action::Instr(instr) = action else { return None };
    let InstrKind::Assign { place, value } = &instr.kind else { return None };
    place.as_var().filter(|_| value.ty.is_integer())?;
    let (from, offset) = match &value.kind {
        ExprKind::Binary(BinaryOp::Add, a, b) => (a.as_var()?, b.as_integer()?),
        ExprKind::Binary(BinaryOp::Sub, a, b) => (a.as_var()?, -b.as_integer()?),
        _ => (value.as_var()?, 0),
    };
    Some(Step { from, offset, signed: value.ty.is_signed() })
}

/// A signed variable that moves one way in every pass overflows, unless the loop ends first.
fn must_overflow(var: VarId, steps: &Steps) -> bool {
    let (mut current, mut total) = (var, 0);
    for _ in 0..LONGEST_CHAIN {
        let Some(Some(step)) = steps.get(&current) else { return false };
        (current, total) = (step.from, total + step.offset);
        if current == var {
            return step.signed && total != 0;
        }
    }
    false
}

/// A counter that wraps by steps of one takes every value, and `<` and `>` each fail for one.
fn fails_in_the_end(condition: &Expr, steps: &Steps) -> bool {
    let counts = |operand: &Expr| {
        let step = operand.as_var().and_then(|var| Some((var, (*steps.get(&var)?)?)));
        step.is_some_and(|(var, step)| step.from == var && step.offset.abs() == 1)
    };
    match &condition.kind {
        ExprKind::Binary(BinaryOp::And, a, b) => fails_in_the_end(a, steps) || fails_in_the_end(b, steps),
        ExprKind::Binary(BinaryOp::Lt | BinaryOp::Gt, a, b) => counts(a) || counts(b),
        _ => false,
    }
}
