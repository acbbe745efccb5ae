//! Spells out a state machine: each value of its state variable gets a copy of the blocks.
//!
//! No instruction changes. A branch goes only where the constants that are known there decide it.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexSet;
use presv_ir::cfg::Cfg;
use presv_ir::{
    Block, BlockId, Body, Expr, ExprKind, FunctionId, Instr, InstrKind, Place, Program, SourceLoop,
    Terminator, Trap, Value, VarId, address_taken,
};

use crate::kernel::Liveness;

/// A flag has two values, and its loop is better left as it is.
const STATES: std::ops::RangeInclusive<usize> = 3..=16;
const MOST_BLOCKS: usize = 2000;

/// The variables whose values are known at the start of a block.
type Known = BTreeMap<VarId, i64>;

/// The body with its states spelled out, if it has a state variable.
pub(super) fn into_jumps(program: &Program, function: FunctionId) -> Option<Body> {
    let body = program[function].body.as_ref().filter(|body| body.constructs.is_empty())?;
    let (plain, state) = state_variable(program, body)?;
    let body = &with_choices_as_branches(body, state);
    let liveness = Liveness::new(program, body, []);
    let mut copies = IndexSet::from([(Body::ENTRY, Known::new())]);
    let mut blocks = Vec::new();
    while let Some((id, mut known)) = copies.get_index(blocks.len()).cloned() {
        let mut block = body[id].clone();
        block.instrs.iter().for_each(|instr| follow(instr, &mut known, state, &plain));
        if let Terminator::Branch { condition, then, otherwise } = &block.terminator
            && let Some(holds) = value_of(condition, &known)
        {
            block.terminator = Terminator::Goto(if holds != 0 { *then } else { *otherwise });
        }
        for next in block.terminator.successors_mut() {
            let live = known.iter().filter(|(var, _)| liveness.is_live_at(*next, **var));
            *next = BlockId::new(
                copies.insert_full((*next, live.map(|(&var, &value)| (var, value)).collect())).0,
            );
        }
        blocks.push(block);
        (blocks.len() <= MOST_BLOCKS).then_some(())?;
    }
    let copies_of = |source: &SourceLoop| -> Vec<_> {
        let headers = copies.iter().enumerate().filter(|(_, copy)| copy.0 == source.header);
        headers.map(|(at, _)| SourceLoop { header: BlockId::new(at), ..source.clone() }).collect()
    };
    let loops = body.loops.iter().flat_map(copies_of).collect();
    Some(Body { blocks, locals: body.locals.clone(), constructs: Vec::new(), loops })
}

/// The integer locals that only their names reach, and one of them that is only given constants and
/// that one pass of a loop hands to the next.
fn state_variable(program: &Program, body: &Body) -> Option<(BTreeSet<VarId>, VarId)> {
    let mut values = BTreeMap::<VarId, Option<BTreeSet<i128>>>::new();
    for (instr, var) in body.instrs().filter_map(|instr| Some((instr, instr.target()?))) {
        let all = values.entry(var).or_insert(Some(BTreeSet::new()));
        let given = if let InstrKind::Assign { value, .. } = &instr.kind { constants(value) } else { None };
        *all = all.take().zip(given).map(|(all, given)| &all | &given);
    }
    values.retain(|_, values| values.as_ref().is_some_and(|values| STATES.contains(&values.len())));
    values.first_key_value()?;
    let (taken, liveness, loops) =
        (address_taken(body), Liveness::new(program, body, []), Cfg::new(body).loops());
    let is_plain =
        |var: &VarId| program[*var].ty.scalar().is_some_and(|ty| ty.is_integer()) && !taken.contains(var);
    let plain: BTreeSet<_> = body.locals.iter().copied().filter(is_plain).collect();
    let is_carried = |&var: &VarId| {
        let is_set = |block: &BlockId| body[*block].instrs.iter().any(|instr| instr.target() == Some(var));
        loops.iter().any(|it| liveness.is_live_at(it.header, var) && it.blocks.iter().any(is_set))
    };
    let state = values.into_keys().filter(|var| plain.contains(var)).find(is_carried)?;
    Some((plain, state))
}

fn constants(value: &Expr) -> Option<BTreeSet<i128>> {
    match &value.kind {
        ExprKind::Cast(operand) if operand.ty.is_integer() => constants(operand),
        ExprKind::Select(_, a, b) => Some(&constants(a)? | &constants(b)?),
        _ => Some(BTreeSet::from([value.as_integer()?])),
    }
}

/// `state = c ? a : b` becomes a branch on `c`.
fn with_choices_as_branches(body: &Body, state: VarId) -> Body {
    let (mut body, mut id) = (body.clone(), 0);
    while let Some(block) = body.blocks.get(id) {
        let split = |(at, instr): (usize, &Instr)| match &instr.kind {
            InstrKind::Assign { place, value } if place.as_var() == Some(state) => {
                Some((at, place.clone(), as_choice(value)?, instr.span))
            }
            _ => None,
        };
        let Some((at, place, (condition, values), span)) = block.instrs.iter().enumerate().find_map(split)
        else {
            id += 1;
            continue;
        };
        let rest = Block { instrs: block.instrs[at + 1..].to_vec(), ..block.clone() };
        let terminator = Terminator::Goto(body.add_block(rest));
        let [then, otherwise] = values.map(|value| {
            let instrs = vec![Instr { kind: InstrKind::Assign { place: place.clone(), value }, span }];
            body.add_block(Block { instrs, terminator: terminator.clone(), terminator_span: span })
        });
        let block = &mut body.blocks[id];
        block.instrs.truncate(at);
        (block.terminator, block.terminator_span) = (Terminator::Branch { condition, then, otherwise }, span);
    }
    body
}

fn as_choice(value: &Expr) -> Option<(Expr, [Expr; 2])> {
    match &value.kind {
        ExprKind::Cast(operand) => {
            as_choice(operand).map(|(it, arms)| (it, arms.map(|arm| arm.cast(value.ty))))
        }
        ExprKind::Select(condition, a, b) => {
            Some((Expr::clone(condition), [a, b].map(|arm| Expr::clone(arm))))
        }
        _ => None,
    }
}

/// Only the state is followed, and what is copied from it, as a `switch` does.
fn follow(instr: &Instr, known: &mut Known, state: VarId, plain: &BTreeSet<VarId>) {
    let declared = if let InstrKind::Declare(var) = instr.kind { Some(var) } else { None };
    let Some(var) = declared.or(instr.target()).filter(|var| plain.contains(var)) else { return };
    let value = match &instr.kind {
        InstrKind::Assign { value, .. } if var == state || is_copy(value) => value_of(value, known),
        _ => None,
    };
    known.remove(&var);
    known.extend(value.map(|value| (var, value)));
}

fn is_copy(value: &Expr) -> bool {
    if let ExprKind::Cast(operand) = &value.kind { is_copy(operand) } else { value.as_var().is_some() }
}

/// `None` also where it traps.
fn value_of(expr: &Expr, known: &Known) -> Option<i64> {
    let mut load = |place: &Place, _: &[i64]| {
        place
            .as_var()
            .and_then(|var| known.get(&var))
            .map(|&value| Value::Int(value))
            .ok_or(Trap::NotModelled)
    };
    if let Ok(Value::Int(value)) = presv_exec::evaluate(expr, &mut load) { Some(value) } else { None }
}
