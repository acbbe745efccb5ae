//! Turns calls of small pure helpers, such as `min` and `floord`, back into expressions.
//!
//! A loop bound that calls them must be one expression for its nest to be recognised as affine.
//! Every trap stays where it was.

use presv_ir::{
    BinaryOp, BlockId, Body, Expr, ExprKind, InstrKind, Program, Scalar, Terminator, VarId, named_in_block,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::edit::is_harmless;

/// Larger helpers are inlined as blocks, where nothing is duplicated.
const MOST_BLOCK_VISITS: usize = 32;
const MOST_NODES: usize = 2000;

/// What a body without calls returns for these harmless arguments, if that is a small expression.
pub(super) fn apply(
    program: &Program,
    body: &Body,
    arguments: impl Iterator<Item = (VarId, Expr)>,
) -> Option<Expr> {
    let values: FxHashMap<_, _> = arguments.collect();
    let mut evaluation = Evaluation { program, body, visits_left: MOST_BLOCK_VISITS };
    let result = evaluation.value_from(Body::ENTRY, values.clone())?;
    values.values().all(|value| keeps_overflow(&result, value)).then_some(result)
}

/// Does evaluating `whole` surely do all the signed arithmetic of a value that was put into it?
fn keeps_overflow(whole: &Expr, value: &Expr) -> bool {
    let mut is_kept = true;
    if matches!(value.kind, ExprKind::Const(_) | ExprKind::Load(_)) || surely_evaluates(whole, value) {
        return true;
    }
    value.for_each_operand(&mut |operand| {
        is_kept &= !operand.ty.is_signed() && keeps_overflow(whole, operand)
    });
    is_kept
}

fn surely_evaluates(whole: &Expr, part: &Expr) -> bool {
    let mut found = whole == part;
    match &whole.kind {
        ExprKind::Select(first, then, otherwise) => {
            found
                || surely_evaluates(first, part)
                || [then, otherwise].iter().all(|arm| surely_evaluates(arm, part))
        }
        ExprKind::Binary(BinaryOp::And | BinaryOp::Or, first, _) => found || surely_evaluates(first, part),
        _ => {
            whole.for_each_operand(&mut |operand| found = found || surely_evaluates(operand, part));
            found
        }
    }
}

/// Moves the value of each of `temporaries` into its only use, when that comes next.
pub(super) fn fold_temporaries(body: &mut Body, temporaries: &FxHashSet<VarId>) {
    if temporaries.is_empty() {
        return;
    }
    let mut mentions = FxHashMap::<VarId, usize>::default();
    body.blocks
        .iter()
        .for_each(|block| named_in_block(block, &mut |var| *mentions.entry(var).or_default() += 1));
    let foldable = |var: &VarId| temporaries.contains(var) && mentions.get(var) == Some(&2);
    for block in &mut body.blocks {
        // From the end, so that `t = a; u = b; x = t + u` takes in `u` and then `t`.
        let mut later = Vec::<presv_ir::Instr>::new();
        for instr in std::mem::take(&mut block.instrs).into_iter().rev() {
            let mut folded = false;
            if let InstrKind::Assign { place, value } = &instr.kind
                && let Some(var) = place.as_var().filter(foldable)
            {
                let mut fold =
                    |user: &mut Expr| folded |= substitute_once(user, var, value, is_harmless(value));
                match later.last_mut() {
                    Some(next) => next.for_each_operand_mut(&mut fold),
                    None => block.terminator.operand_mut().into_iter().for_each(fold),
                }
            }
            if !folded {
                later.push(instr);
            }
        }
        block.instrs = later.into_iter().rev().collect();
    }
}

/// Replaces the load of `var`. A value that may trap goes only where it is sure to be evaluated.
fn substitute_once(expr: &mut Expr, var: VarId, value: &Expr, harmless: bool) -> bool {
    if expr.as_var() == Some(var) {
        *expr = value.clone();
        return true;
    }
    match &mut expr.kind {
        ExprKind::Select(first, ..) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, first, _)
            if !harmless =>
        {
            substitute_once(first, var, value, harmless)
        }
        _ => {
            let mut done = false;
            expr.for_each_operand_mut(&mut |operand| done |= substitute_once(operand, var, value, harmless));
            done
        }
    }
}

struct Evaluation<'a> {
    program: &'a Program,
    body: &'a Body,
    visits_left: usize,
}

impl Evaluation<'_> {
    fn value_from(&mut self, block: BlockId, mut values: FxHashMap<VarId, Expr>) -> Option<Expr> {
        self.visits_left = self.visits_left.checked_sub(1)?;
        let mut assigned = Vec::new();
        for instr in &self.body[block].instrs {
            match &instr.kind {
                InstrKind::Declare(var) if self.program[*var].ty.scalar().is_some() => _ = values.remove(var),
                InstrKind::Assign { place, value } => {
                    let var = place.as_var().filter(|&var| !self.program[var].is_static())?;
                    let value = self.evaluate(value, &values).filter(is_harmless)?;
                    assigned.push(value.clone());
                    values.insert(var, value);
                }
                _ => return None,
            }
        }
        let result = match &self.body[block].terminator {
            Terminator::Goto(next) => self.value_from(*next, values),
            Terminator::Branch { condition, then, otherwise } => {
                let condition = self.evaluate(condition, &values)?;
                let then = self.value_from(*then, values.clone())?;
                simplified(Expr::select(condition, then, self.value_from(*otherwise, values)?))
            }
            Terminator::Return(value) => self.evaluate(value.as_ref()?, &values),
            Terminator::Halt => None,
        }?;
        assigned.iter().all(|value| keeps_overflow(&result, value)).then_some(result)
    }

    fn evaluate(&self, expr: &Expr, values: &FxHashMap<VarId, Expr>) -> Option<Expr> {
        let (mut result, mut closed) = (expr.clone(), true);
        result.walk_mut(&mut |part| {
            closed &= part.ty != Scalar::Pointer;
            if let ExprKind::Load(place) = &part.kind {
                match place.as_var().and_then(|var| values.get(&var)) {
                    Some(value) => *part = value.clone(),
                    None => closed &= place.root().is_some_and(|var| self.program[var].is_static()),
                }
            }
        });
        if closed { simplified(result) } else { None }
    }
}

fn simplified(mut expr: Expr) -> Option<Expr> {
    presv_ir::idioms::simplify_idioms(&mut expr);
    let mut nodes = 0;
    expr.walk(&mut |_| nodes += 1);
    (nodes <= MOST_NODES).then_some(expr)
}
