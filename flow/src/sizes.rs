//! Finds what steers the counted loops of a body. The inputs among that are its *sizes*.
//!
//! A counter is an integer that a loop only moves by amounts that the loop leaves alone, and a loop
//! is counted where one of its ways out compares a counter. Bisection and Euclid's loop have none.
//!
//! Overflow that needs a huge size is outside a claim, so naming too many sizes would narrow one.

use std::collections::{BTreeMap, BTreeSet};

use presv_ir::cfg::{Cfg, NaturalLoop};
use presv_ir::{BinaryOp, Body, Expr, ExprKind, InstrKind, Program, Span, VarId};

/// The most cells of an array that the original indexes in 32 bits.
pub const MOST_CELLS: u64 = 1 << 30;

#[derive(Clone, Debug, Default)]
pub struct Steering {
    /// The scalars whose values flow into the test, the start or the step of a counted loop.
    pub bounds: BTreeSet<VarId>,
    /// The loads from arrays that do, each with its array. The body never stores into those.
    pub cells: BTreeSet<(VarId, Span)>,
    /// The scalars that a loop, counted or not, both assigns and decides by whether to go on.
    pub tested: BTreeSet<VarId>,
}

/// The values assigned to each variable. `None` is one from a call, or for a part of the variable.
type Assignments<'a> = BTreeMap<VarId, Vec<Option<&'a Expr>>>;

impl Steering {
    pub fn of(body: &Body) -> Steering {
        let (mut steering, mut comparisons) = (Steering::default(), Vec::new());
        for natural in Cfg::new(body).loops() {
            steering.read_loop(body, &natural, &mut comparisons);
        }
        if comparisons.is_empty() {
            return steering;
        }
        let assigned = assignments(body.instrs());
        while let Some(expr) = comparisons.pop() {
            match &expr.kind {
                ExprKind::Load(place) => match (place.as_var(), place.root()) {
                    (Some(var), _) if steering.bounds.insert(var) => {
                        comparisons.extend(assigned.get(&var).into_iter().flatten().flatten());
                    }
                    (None, Some(var)) if !assigned.contains_key(&var) => {
                        steering.cells.insert((var, place.span));
                    }
                    _ => {}
                },
                // A remainder or a few low bits stay small, whatever they are taken from.
                ExprKind::Binary(BinaryOp::Rem, _, divisor) => comparisons.push(divisor),
                ExprKind::Binary(BinaryOp::BitAnd, _, mask)
                    if mask.as_integer().is_some_and(|mask| (0..1 << 16).contains(&mask)) => {}
                ExprKind::Select(_, then, otherwise) => comparisons.extend([&**then, otherwise]),
                _ => expr.for_each_operand(&mut |operand| comparisons.push(operand)),
            }
        }
        steering
    }

    /// Adds what a loop tests, and lists its comparisons of counters.
    fn read_loop<'a>(&mut self, body: &'a Body, natural: &NaturalLoop, comparisons: &mut Vec<&'a Expr>) {
        let assigned = assignments(natural.blocks.iter().flat_map(|&block| &body[block].instrs));
        let jumps = natural.blocks.iter().map(|&block| &body[block].terminator);
        let exits = jumps.filter(|jump| jump.successors().iter().any(|&next| !natural.contains(next)));
        for condition in exits.filter_map(|jump| jump.operand()) {
            for part in ingredients(condition, &assigned) {
                self.tested.extend(part.as_var().filter(|var| assigned.contains_key(var)));
                let counts = |part: &&Expr| part.as_var().is_some_and(|var| is_counter(var, &assigned));
                if matches!(&part.kind, ExprKind::Binary(op, left, _) if op.is_comparison() && left.ty.is_integer())
                    && ingredients(part, &assigned).iter().any(counts)
                {
                    comparisons.push(part);
                }
            }
        }
    }
}

/// The least limit on sizes that a proof about this body of the original may state. The skews of a
/// `#pragma scop` multiply sizes, so it has a lower one.
pub fn least_limit(program: &Program, body: &Body) -> u64 {
    let mut scops = program.functions.iter().flat_map(|function| &function.scops);
    if scops.any(|scop| body.instrs().any(|instr| scop.contains(instr.span))) { 1 << 16 } else { 1 << 24 }
}

fn assignments<'a>(instrs: impl Iterator<Item = &'a presv_ir::Instr>) -> Assignments<'a> {
    let mut assigned = Assignments::new();
    for instr in instrs {
        let value = match &instr.kind {
            InstrKind::Assign { place, value } if place.path.is_empty() => Some(value),
            _ => None,
        };
        instr.target().into_iter().for_each(|var| assigned.entry(var).or_default().push(value));
    }
    assigned
}

/// The parts of an expression and of what is assigned to its scalars, but for subscripts.
fn ingredients<'a>(expr: &'a Expr, assigned: &Assignments<'a>) -> Vec<&'a Expr> {
    let (mut parts, mut seen, mut next) = (vec![expr], BTreeSet::new(), 0);
    while let Some(&part) = parts.get(next) {
        next += 1;
        match &part.kind {
            ExprKind::Load(place) => {
                let values =
                    place.as_var().filter(|&var| seen.insert(var)).and_then(|var| assigned.get(&var));
                parts.extend(values.into_iter().flatten().flatten());
            }
            _ => part.for_each_operand(&mut |operand| parts.push(operand)),
        }
    }
    parts
}

/// Does every assignment give it an earlier value of its own, moved by what the loop leaves alone?
fn is_counter(var: VarId, assigned: &Assignments<'_>) -> bool {
    let is_fixed = |expr: &Expr| {
        let mut is_fixed = true;
        expr.for_each_load(&mut |place| {
            is_fixed &= place.root().is_none_or(|var| !assigned.contains_key(&var))
        });
        is_fixed
    };
    let (mut pending, mut seen) = (assigned.get(&var).cloned().unwrap_or_default(), BTreeSet::new());
    while let Some(value) = pending.pop() {
        let Some(value) = value else { return false };
        match (&value.kind, value.as_var()) {
            (_, Some(from)) if !assigned.contains_key(&from) => return false,
            (_, Some(from)) if seen.insert(from) && from != var => pending.extend(&assigned[&from]),
            (_, Some(_)) => {}
            (ExprKind::Cast(moved), _) => pending.push(Some(moved)),
            (ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub, moved, step), _) if is_fixed(step) => {
                pending.push(Some(moved))
            }
            (ExprKind::Binary(BinaryOp::Add, step, moved), _) if is_fixed(step) => pending.push(Some(moved)),
            _ => return false,
        }
    }
    seen.contains(&var)
}
