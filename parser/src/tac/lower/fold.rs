//! Puts expression trees back together.
//!
//! A temporary that is assigned once and read once, straight after, gives way to its value. The
//! provers then see `a[i + 1]` rather than four instructions. A value only moves past assignments
//! to other such temporaries, and never into an operand that might not be evaluated.

use presv_ir::{BinaryOp, Block, Body, Expr, ExprKind, Instr, InstrKind, Scalar, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::root;

/// A tree of this many nodes grows no further, which bounds the recursion over it.
const LARGEST_TREE: usize = 1000;

pub(super) fn temporaries(body: &mut Body, foldable: &FxHashSet<VarId>) {
    let (mut reads, mut writes) =
        (FxHashMap::<VarId, usize>::default(), FxHashMap::<VarId, usize>::default());
    for block in &body.blocks {
        block.for_each_operand(&mut |operand| {
            each_named(operand, &mut |var| *reads.entry(var).or_default() += 1)
        });
        block.instrs.iter().filter_map(Instr::target).for_each(|var| *writes.entry(var).or_default() += 1);
    }
    // A dump's address arithmetic is dead once its accesses have become subscripts.
    for block in body.blocks.iter_mut().rev() {
        block.instrs.reverse();
        block.instrs.retain(|instr| match definition(instr) {
            Some((var, value))
                if foldable.contains(&var)
                    && reads.get(&var).is_none_or(|&n| n == 0)
                    && is_harmless(value) =>
            {
                each_named(value, &mut |var| *reads.entry(var).or_insert(1) -= 1);
                false
            }
            _ => true,
        });
        block.instrs.reverse();
    }
    let is_single =
        |var: VarId| foldable.contains(&var) && reads.get(&var) == Some(&1) && writes.get(&var) == Some(&1);
    body.blocks.iter_mut().for_each(|block| fold_block(block, &is_single));
}

fn fold_block(block: &mut Block, is_single: &impl Fn(VarId) -> bool) {
    let (mut kept, mut pending) = (Vec::new(), FxHashMap::default());
    let mut read_so_far = FxHashSet::default();
    for mut instr in std::mem::take(&mut block.instrs) {
        instr.for_each_operand(&mut |operand| each_named(operand, &mut |var| read_so_far.extend([var])));
        instr.for_each_operand_mut(&mut |operand| substitute(operand, &mut pending, &mut kept));
        match definition(&instr) {
            Some((var, value)) if is_single(var) && !read_so_far.contains(&var) => {
                let mut size = 0;
                value.walk(&mut |_| size += 1);
                pending.extend((size < LARGEST_TREE).then_some((var, kept.len())));
            }
            _ if pending.is_empty() => {}
            _ => pending = FxHashMap::default(),
        }
        kept.push(Some(instr));
    }
    block
        .terminator
        .operand_mut()
        .into_iter()
        .for_each(|operand| substitute(operand, &mut pending, &mut kept));
    block.instrs = kept.into_iter().flatten().collect();
}

fn substitute(expr: &mut Expr, pending: &mut FxHashMap<VarId, usize>, kept: &mut [Option<Instr>]) {
    let moved = expr.as_var().and_then(|var| pending.remove(&var)).and_then(|position| kept[position].take());
    if let Some(Instr { kind: InstrKind::Assign { value, .. }, .. }) = moved {
        *expr = value;
        return;
    }
    match &mut expr.kind {
        ExprKind::Binary(BinaryOp::And | BinaryOp::Or, first, _) | ExprKind::Select(first, ..) => {
            substitute(first, pending, kept)
        }
        _ => expr.for_each_operand_mut(&mut |operand| substitute(operand, pending, kept)),
    }
    // A subscript is often `(long) (sizetype) i`.
    if let ExprKind::Cast(middle) = &expr.kind
        && let ExprKind::Cast(inner) = &middle.kind
        && (expr.ty, middle.ty) == (Scalar::LONG, Scalar::UNSIGNED_LONG)
        && inner.ty.is_integer()
    {
        *expr = (**inner).clone().cast(Scalar::LONG);
    }
}

fn definition(instr: &Instr) -> Option<(VarId, &Expr)> {
    match &instr.kind {
        InstrKind::Assign { place, value } => Some((place.as_var()?, value)),
        _ => None,
    }
}

fn each_named(expr: &Expr, visit: &mut impl FnMut(VarId)) {
    expr.walk(&mut |part| root(part).into_iter().for_each(&mut *visit));
}

/// Can it never trap?
fn is_harmless(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Const(_) => true,
        ExprKind::Load(place) => place.as_var().is_some(),
        ExprKind::Cast(operand) => operand.ty.is_integer() && is_harmless(operand),
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, a, b) => {
            !expr.ty.is_signed() && is_harmless(a) && is_harmless(b)
        }
        _ => false,
    }
}
