//! What the text of a function tells about its scalars and its accesses.

use presv_exec::{Code, Site, read_before_written};
use presv_ir::library::Role;
use presv_ir::{
    BinaryOp, Body, Callee, Construct, ConstructKind, Expr, ExprKind, InstrKind, Marker, Program, Reduction,
    Scalar, Terminator, VarId,
};
use rustc_hash::FxHashSet;

use crate::interface::mentions;

/// Where a value may end up.
#[derive(Clone, Copy, Default)]
pub(super) struct Uses {
    /// In a condition.
    pub(super) decides: bool,
    /// In memory or a subscript, or in another function's hands.
    pub(super) is_stored: bool,
    /// Among the arguments of a function that prints.
    pub(super) is_printed: bool,
}

/// Do cells flow only into cells, so that control and the scalars are the same without them?
pub(super) fn scalars_ignore_cells(program: &Program, body: &Body) -> bool {
    let mut is_apart = true;
    let mut inspect = |operand: &Expr| {
        operand.walk(&mut |part| is_apart &= part.ty != Scalar::Pointer);
        operand.for_each_load(&mut |place| is_apart &= place.as_var().is_some());
    };
    let mut calls_out = false;
    for block in &body.blocks {
        for instr in &block.instrs {
            match &instr.kind {
                InstrKind::Assign { place, .. } if place.as_var().is_none() => continue,
                InstrKind::Call { callee, .. }
                    if matches!(
                        role(program, callee),
                        Some(Role::SetsUpOpenMp | Role::AsksOpenMp | Role::ThreadNumber | Role::TeamSize)
                    ) => {}
                InstrKind::Call { .. } => calls_out = true,
                _ => {}
            }
            instr.for_each_operand(&mut inspect);
        }
        block.terminator.operand().into_iter().for_each(&mut inspect);
    }
    // Through its address, an assignment to a cell could reach a scalar.
    let mut note =
        |part: &Expr| is_apart &= !matches!(&part.kind, ExprKind::Address(place) if place.as_var().is_some());
    body.blocks.iter().for_each(|block| block.for_each_operand(&mut |operand| operand.walk(&mut note)));
    is_apart && !calls_out
}

/// The scalars that may take part in a race: the shared ones that a construct assigns, and the
/// private ones that one unit may leave to another. All others can stay in registers, unwatched.
pub(super) fn contested(body: &Body) -> Vec<VarId> {
    let has_units = |construct: &Construct| {
        use ConstructKind::*;
        matches!(construct.kind, For { .. } | Sections { .. } | Single { .. } | Master | Simd { .. })
    };
    let carried = read_before_written(
        body,
        |instr| matches!(instr.kind, InstrKind::Marker(Marker::Begin(id, _) | Marker::Leave(id)) if has_units(&body[id])),
    );
    let private: Vec<FxHashSet<_>> =
        body.constructs.iter().map(|construct| copies(construct).iter().copied().collect()).collect();
    let (mut found, mut seen) = (Vec::new(), vec![false; body.blocks.len()]);
    // Each open construct, and whether one of its units is.
    let mut pending = vec![(Body::ENTRY, Vec::new())];
    while let Some((block, mut open)) = pending.pop() {
        if std::mem::replace(&mut seen[block.index()], true) {
            continue;
        }
        for instr in &body[block].instrs {
            match instr.kind {
                InstrKind::Marker(Marker::Enter(id)) => open.push((id, false)),
                InstrKind::Marker(Marker::Leave(_)) => _ = open.pop(),
                InstrKind::Marker(marker @ (Marker::Begin(id, _) | Marker::End(id, _))) => {
                    open.iter_mut()
                        .filter(|entry| entry.0 == id)
                        .for_each(|entry| entry.1 = matches!(marker, Marker::Begin(..)));
                }
                _ => {}
            }
            let Some(var) = instr.target() else { continue };
            let inside_owner = open.iter().rev().take_while(|(id, _)| !private[id.index()].contains(&var));
            let is_shared = { inside_owner }.any(|&(id, _)| {
                matches!(body[id].kind, ConstructKind::Parallel { .. } | ConstructKind::Simd { .. })
            });
            let in_unit = open.iter().any(|&(id, in_unit)| in_unit && has_units(&body[id]));
            let is_counter = open.iter().any(|&(id, in_unit)| !in_unit && body[id].counters.contains(&var));
            if is_shared || (in_unit && !is_counter && carried.binary_search(&var).is_ok()) {
                found.push(var);
            }
        }
        pending.extend(body[block].terminator.successors().into_iter().map(|next| (next, open.clone())));
    }
    found
}

/// The variables that a construct has copies of. `ivdep` makes none: a team around it shares its counter.
pub(super) fn copies(construct: &Construct) -> &[VarId] {
    if construct.kind == ConstructKind::Ivdep { &[] } else { &construct.private }
}

/// Where the value in `var` goes, directly or through the scalar locals that it may `pass`.
pub(super) fn uses(program: &Program, body: &Body, var: VarId, pass: impl Fn(VarId) -> bool) -> Uses {
    let (mut holders, mut uses) = (FxHashSet::from_iter([var]), Uses::default());
    loop {
        let known = holders.len();
        for block in &body.blocks {
            for instr in &block.instrs {
                let mut is_used = false;
                instr.for_each_operand(&mut |operand| is_used |= reads_any(operand, &holders));
                match &instr.kind {
                    _ if !is_used => {}
                    InstrKind::Assign { place, .. } => match place.as_var() {
                        Some(target) if !pass(target) => {}
                        Some(target) if !program[target].is_static() => _ = holders.insert(target),
                        _ => uses.is_stored = true,
                    },
                    InstrKind::Call { callee, .. } if role(program, callee) == Some(Role::Prints) => {
                        uses.is_printed = true
                    }
                    _ => uses.is_stored = true,
                }
            }
            if block.terminator.operand().is_some_and(|operand| reads_any(operand, &holders)) {
                uses.decides = true;
            }
        }
        if holders.len() == known {
            return uses;
        }
    }
}

/// Does the read only serve to write the same place, so that its value goes nowhere else?
pub(super) fn is_update(code: &Code, site: Site) -> bool {
    matches!(code.instr(site).map(|instr| &instr.kind), Some(InstrKind::Assign { place, .. }) if code.place(site) == Some(place))
}

/// Is it a read of a local whose value reaches nothing that counts?
pub(super) fn is_dead(code: &Code, site: Site) -> bool {
    let (program, var) = (code.program(), code.place(site).and_then(|place| place.as_var()));
    var.zip(program[site.function].body.as_ref()).is_some_and(|(var, body)| {
        let Uses { decides, is_stored, is_printed } = uses(program, body, var, |_| true);
        !(decides || is_stored || is_printed)
    })
}

/// Is it a plain operand of an update such as `sum += part`, so that it steers nothing in its thread?
pub(super) fn only_feeds_shared_update(code: &Code, site: Site) -> bool {
    let (Some(InstrKind::Assign { place, value }), Some(read), Some(body)) =
        (code.instr(site).map(|instr| &instr.kind), code.place(site), &code.program()[site.function].body)
    else {
        return false;
    };
    let (mut is_update, mut steers) = (false, false);
    value.walk(&mut |part| match &part.kind {
        ExprKind::Load(loaded) => is_update |= loaded == place,
        kind => {
            steers |=
                matches!(kind, ExprKind::Select(..) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..))
        }
    });
    place.for_each_operand(&mut |operand| operand.for_each_load(&mut |loaded| steers |= loaded == read));
    let is_private = |var| body.constructs.iter().any(|construct| construct.private.contains(&var));
    is_update && !steers && !place.root().is_some_and(is_private)
}

/// Does this read of a reduction variable surely do more than update it?
pub(super) fn leaks(code: &Code, site: Site, reduction: Reduction) -> bool {
    let program = code.program();
    let Some(body) = program[site.function].body.as_ref() else { return false };
    // Comparing is how a minimum, a maximum or a truth is updated.
    let may_not_decide = matches!(reduction.op, BinaryOp::Add | BinaryOp::Mul | BinaryOp::BitXor);
    let is_assigned_once =
        |var| var != reduction.var && body.instrs().filter(|instr| instr.target() == Some(var)).count() == 1;
    match code.instr(site).map(|instr| &instr.kind) {
        None => {
            may_not_decide && matches!(body[code.position(site).block].terminator, Terminator::Branch { .. })
        }
        Some(InstrKind::Assign { place, .. }) => match place.as_var() {
            _ if place.root() == Some(reduction.var) || code.place(site) == Some(place) => false,
            Some(var) if !program[var].is_static() => {
                let uses = uses(program, body, var, is_assigned_once);
                is_assigned_once(var) && (uses.is_printed || (uses.is_stored && may_not_decide))
            }
            _ => true,
        },
        Some(InstrKind::Call { callee, .. }) => role(program, callee) == Some(Role::Prints),
        Some(_) => false,
    }
}

fn role(program: &Program, callee: &Callee) -> Option<Role> {
    if let Callee::Function(id) = callee {
        program.library_function(*id).map(|known| known.role)
    } else {
        None
    }
}

fn reads_any(expr: &Expr, variables: &FxHashSet<VarId>) -> bool {
    let mut found = false;
    mentions(expr, &mut |var| found |= variables.contains(&var));
    found
}
