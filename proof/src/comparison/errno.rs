//! Finds changed code in which `errno` or `signgam` may be read after a function of `math.h`.
//!
//! Those functions are pure to the provers, so no proof covers such code.

use std::collections::BTreeSet;

use presv_ir::cfg::Cfg;
use presv_ir::library::plain_name;
use presv_ir::{
    Body, Callee, Explanation, Expr, ExprKind, FunctionId, Instr, InstrKind, Program, Side, named_in_instr,
};

use super::Task;

pub(super) fn doubt(task: &Task) -> Option<Explanation> {
    Side::BOTH.into_iter().find_map(|side| {
        let program = side.of(task.pairing.programs);
        let reached = program.reachable_from([side.of(task.claim.functions)]);
        let leading_to = |is_wanted: &dyn Fn(FunctionId) -> bool| -> BTreeSet<FunctionId> {
            let wanted: BTreeSet<_> = reached.iter().copied().filter(|&id| is_wanted(id)).collect();
            let leads =
                |&id: &FunctionId| !wanted.is_empty() && !program.reachable_from([id]).is_disjoint(&wanted);
            reached.iter().copied().filter(leads).collect()
        };
        let instrs = |id: FunctionId| program[id].body.iter().flat_map(Body::instrs);
        let readers = leading_to(&|id| instrs(id).any(|instr| reads(program, instr)));
        if readers.is_empty() {
            return None;
        }
        let is_changed = |id: FunctionId| task.pairing.is_changed(side, id);
        let setters = leading_to(&|id| program[id].body.iter().any(has_math));
        let changed_setters = leading_to(&|id| is_changed(id) && setters.contains(&id));
        let instr = reached.iter().find_map(|&id| {
            let below = if is_changed(id) { &setters } else { &changed_setters };
            let sets = |operands: &[&Expr], instr: Option<&Instr>| {
                (is_changed(id) && operands.iter().any(|operand| is_math(operand)))
                    || instr.is_some_and(|it| calls(it, below))
            };
            first_after(program[id].body.as_ref()?, sets, |instr| {
                reads(program, instr) || calls(instr, &readers)
            })
        })?;
        let why = Explanation::new(
            "changed code may read `errno` or `signgam` after a function of `math.h` has set it",
        );
        Some(why.label(program.locate(instr.span), "read here"))
    })
}

/// An instruction that `reads`, and that may run after a step that `sets`.
fn first_after(
    body: &Body,
    sets: impl Fn(&[&Expr], Option<&Instr>) -> bool,
    reads: impl Fn(&Instr) -> bool,
) -> Option<&Instr> {
    let mut pending: Vec<_> = Cfg::new(body).order().iter().map(|&block| (block, false)).collect();
    let mut seen = BTreeSet::new();
    while let Some((block, mut is_set)) = pending.pop() {
        if !seen.insert((block, is_set)) {
            continue;
        }
        for instr in &body[block].instrs {
            let mut operands = Vec::new();
            instr.for_each_operand(&mut |operand| operands.push(operand));
            if (is_set || sets(&operands, None)) && reads(instr) {
                return Some(instr);
            }
            is_set |= sets(&operands, Some(instr));
        }
        is_set |= sets(body[block].terminator.operand().as_slice(), None);
        pending.extend(body[block].terminator.successors().into_iter().map(|next| (next, is_set)));
    }
    None
}

fn reads(program: &Program, instr: &Instr) -> bool {
    let mut found = matches!(instr.kind, InstrKind::Call { callee: Callee::Function(callee), .. }
        if matches!(plain_name(&program[callee].name), "__errno_location" | "perror" | "warn" | "err"));
    named_in_instr(instr, &mut |var| found |= matches!(&*program[var].name, "errno" | "signgam"));
    instr.for_each_operand(&mut |operand| {
        found |= matches!(&operand.kind, ExprKind::Text(text) if text.windows(2).any(|pair| pair == b"%m"));
    });
    found
}

fn calls(instr: &Instr, functions: &BTreeSet<FunctionId>) -> bool {
    matches!(instr.kind, InstrKind::Call { callee: Callee::Function(callee), .. } if functions.contains(&callee))
}

fn has_math(body: &Body) -> bool {
    let mut found = false;
    body.blocks.iter().for_each(|block| block.for_each_operand(&mut |operand| found |= is_math(operand)));
    found
}

fn is_math(expr: &Expr) -> bool {
    let mut found = false;
    expr.walk(&mut |part| {
        found |= matches!(&part.kind, ExprKind::Math(name, _) if !name.starts_with("fabs"))
    });
    found
}
