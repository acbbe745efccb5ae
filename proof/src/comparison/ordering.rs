//! Keeps a verdict from resting on an order that the blocks hold but C does not promise.
//!
//! The blocks hold one order of evaluation, and treat a C11 atomic as a plain access. So a changed
//! expression whose order is open gets no verdict. And a proof that passes over an unchanged one, or
//! over an atomic, must also hold with *fences* around them: calls to the outside, across which
//! nothing can be moved or assumed. A call of a weak function is one too, since another file may
//! replace its body.

use itertools::Itertools;
use presv_ir::{
    Body, Callee, Explanation, Expr, ExprKind, Function, FunctionId, Instr, InstrKind, Marker, OpenOrder,
    Pair, Place, Program, Scalar, Side, Storage,
};
use rustc_hash::FxHashMap;

use super::pairing::first_to_fence;
use super::{Agreement, Task, sameness};

pub(super) fn changed_open_order(task: &Task) -> Option<Explanation> {
    let (pairing, programs) = (task.pairing, task.pairing.programs);
    let reached = programs.zip(task.claim.functions).map(|(program, id)| program.reachable_from([id]));
    let open: Pair<Vec<&OpenOrder>> = Side::PAIR.map(|side| {
        let changed = reached.of(side).iter().filter(|&&id| pairing.is_changed(side, id));
        changed.flat_map(|&id| &side.of(programs)[id].open_orders).collect()
    });
    let count =
        |side, found: &OpenOrder| open.of(side).iter().filter(|other| other.tokens == found.tokens).count();
    [Side::Transformed, Side::Original].into_iter().find_map(|side| {
        let found = open
            .of(side)
            .iter()
            .find(|found| count(Side::Original, found) != count(Side::Transformed, found))?;
        let why = Explanation::new("the result may depend on an order of evaluation that C leaves open")
            .label(side.of(programs).locate(found.span), "its parts may run in any order")
            .note("give each call and each side effect a statement of its own, on both sides");
        Some(why)
    })
}

pub(super) fn fails_with_fences(
    task: &Task,
    agree: impl for<'b> FnOnce(Task<'b>) -> Option<Agreement<'b>>,
) -> Option<Explanation> {
    let sides = task.pairing.programs.zip(task.claim.functions).both().into_iter().rev();
    let reached =
        sides.flat_map(|(program, id)| program.reachable_from([id]).into_iter().map(move |id| (program, id)));
    let (at, is_weak) = reached
        .filter_map(|(program, id)| {
            Some((program.locate(first_to_fence(&program[id])?), program[id].is_weak()))
        })
        .next()?;
    let fenced = task.pairing.programs.map(with_fences);
    let agrees = sameness::paired(fenced.as_ref(), task.options).is_ok_and(|pairing| {
        let agreement = agree(Task { pairing: &pairing, ..*task });
        agreement.is_some_and(|agreement| {
            std::ptr::eq(agreement.task.pairing, &pairing) && agreement.task.rules.means(task.rules)
        })
    });
    let why = match is_weak {
        true => Explanation::new("the two sides agree unless another file replaces a weak function")
            .label(at, "this one"),
        false => Explanation::new(
            "the two sides agree on one thread and in one order of evaluation, which is not enough",
        )
        .label(at, "the order of this matters")
        .note("atomic accesses are observed, and nothing may move across them or across an open order"),
    };
    (!agrees).then_some(why)
}

/// Every id keeps its meaning. The markers go, since the race check has seen the real program.
fn with_fences(program: &Program) -> Program {
    let mut fenced = program.clone();
    let mut replaced = FxHashMap::default();
    for weak in program.defined_functions().filter(|&id| program[id].is_weak()) {
        replaced.insert(weak, FunctionId::new(fenced.functions.len()));
        let outside = Function::new(format!("weak {}", program[weak].name), program[weak].span);
        fenced.functions.push(Function { result: program[weak].result.clone(), ..outside });
    }
    let replace = |id: &mut FunctionId| *id = *replaced.get(id).unwrap_or(id);
    for id in program.defined_functions() {
        let Some(mut body) = fenced[id].body.take() else { continue };
        let mut fence = |name: String, arguments: Vec<Expr>, span| {
            let callee = fenced.function_named(&name).unwrap_or_else(|| {
                fenced.functions.push(Function::new(name, span));
                FunctionId::new(fenced.functions.len() - 1)
            });
            Instr {
                kind: InstrKind::Call { result: None, callee: Callee::Function(callee), arguments },
                span,
            }
        };
        for block in body.block_ids() {
            body[block].for_each_operand_mut(&mut |operand| {
                operand.walk_mut(&mut |part| {
                    if let ExprKind::Function(named) = &mut part.kind {
                        replace(named);
                    }
                })
            });
            for mut instr in std::mem::take(&mut body[block].instrs) {
                if let InstrKind::Call { callee: Callee::Function(callee), .. } = &mut instr.kind {
                    replace(callee);
                }
                let span = instr.span;
                let open = program[id].open_orders.iter().find(|open| open.span.contains(span));
                let instrs = match instr.kind {
                    InstrKind::Marker(marker @ (Marker::Enter(step) | Marker::Leave(step)))
                        if body[step].ordering.is_some() =>
                    {
                        let (kind, objects) = program[id]
                            .body
                            .as_ref()
                            .map(|body| accesses(program, body, marker))
                            .unwrap_or_default();
                        vec![fence(format!("atomic {kind} {:?}", body[step].ordering), objects, span)]
                    }
                    InstrKind::Marker(_) => Vec::new(),
                    InstrKind::Call { .. } | InstrKind::Assign { .. } if open.is_some() => {
                        let lent =
                            open.zip(program[id].body.as_ref()).map(|(open, body)| lent(body, open, &instr));
                        let around = fence("open order".to_owned(), lent.unwrap_or_default(), span);
                        vec![around.clone(), instr, around]
                    }
                    _ => vec![instr],
                };
                body[block].instrs.extend(instrs);
            }
        }
        body.constructs.clear();
        fenced[id].body = Some(body);
    }
    fenced
}

/// The pointers that `instr` passes, and the variables whose address any call of its expression does.
fn lent(body: &Body, open: &OpenOrder, instr: &Instr) -> Vec<Expr> {
    let pointers = |instr: &Instr| match &instr.kind {
        InstrKind::Call { arguments, .. } => {
            arguments.iter().filter(|it| it.ty == Scalar::Pointer).cloned().collect()
        }
        _ => Vec::new(),
    };
    let is_plain = |pointer: &Expr| matches!(&pointer.kind, ExprKind::Address(place) if place.root().is_some() && place.subscripts().all(|at| at.as_const().is_some()));
    let others =
        body.instrs().filter(|other| open.span.contains(other.span)).flat_map(pointers).filter(is_plain);
    others.chain(pointers(instr)).unique().collect()
}

/// How the atomic step that `marker` starts uses its object, and the object's address.
fn accesses(program: &Program, body: &Body, marker: Marker) -> (String, Vec<Expr>) {
    let Marker::Enter(step) = marker else { return Default::default() };
    let is = |instr: &Instr, marker| instr.kind == InstrKind::Marker(marker);
    let inside = body
        .instrs()
        .skip_while(|instr| !is(instr, marker))
        .take_while(|instr| !is(instr, Marker::Leave(step)));
    let is_named = |place: &&Place| place.root().is_none_or(|var| program[var].storage != Storage::Temporary);
    let (mut written, mut read) = (None, Vec::new());
    for instr in inside {
        if let InstrKind::Assign { place, value } = &instr.kind {
            written = written.or(Some(place).filter(is_named));
            value.for_each_load(&mut |place| read.push(place));
        }
    }
    // A load reads its object last, after the subscripts.
    let object = written.or(read.iter().copied().rfind(is_named));
    let kind = [(object.is_some_and(|object| read.contains(&object)), "load"), (written.is_some(), "store")];
    let address = object.map(|place| Expr { kind: ExprKind::Address(place.clone()), ty: Scalar::Pointer });
    (kind.iter().filter(|(does, _)| *does).map(|(_, word)| word).join(" and "), Vec::from_iter(address))
}
