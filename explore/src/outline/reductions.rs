//! Spells out `reduction` clauses: each thread works on a copy, and adds it to the original at the end.

use presv_exec::identity;
use presv_ir::{
    Base, BinaryOp, BlockId, Body, Construct, ConstructId, ConstructKind, Expr, ExprKind, FunctionId, Instr,
    InstrKind, Marker, Place, Program, Reduction, Scalar, Storage, Unsupported, VarId, Variable,
};

use super::{Merging, Outline, Sharing};

/// The most cells of an array that is reduced.
const LARGEST_ARRAY: usize = 256;

/// The program with copies in place of the reductions of teams, other than those of independent loops.
pub(crate) fn with_private_reductions(program: &Program, every_choice: bool, merging: Merging) -> Program {
    let mut program = program.clone();
    program.functions.iter_mut().filter_map(|function| function.body.as_mut()).for_each(move_into_loops);
    let outline = Outline::new(&program, &[], every_choice, merging);
    let mut work = Vec::new();
    for function in program.defined_functions() {
        let routine = outline.routine(function);
        for (index, (construct, shape)) in
            outline.constructs(function).iter().zip(&routine.shapes).enumerate()
        {
            let of_team = !matches!(construct.kind, ConstructKind::Simd { .. } | ConstructKind::Ivdep);
            if of_team && shape.sharing != Sharing::Independent && !construct.reductions.is_empty() {
                work.push((
                    std::cmp::Reverse(outline.around(shape.enter).count()),
                    function,
                    ConstructId::new(index),
                ));
            }
        }
    }
    // Inner constructs first: their last update then goes to the outer construct's copy.
    work.sort();
    for (_, function, id) in work {
        privatise(&mut program, function, id);
    }
    program
}

/// `parallel for reduction(...)` is one directive, and its clause means the same on either construct.
fn move_into_loops(body: &mut Body) {
    for inner in 0..body.constructs.len() {
        let span = body.constructs[inner].span;
        let region =
            |other: &Construct| matches!(other.kind, ConstructKind::Parallel { .. }) && other.span == span;
        if matches!(body.constructs[inner].kind, ConstructKind::For { .. })
            && let Some(outer) = body.constructs.iter().position(region)
        {
            for reduction in std::mem::take(&mut body.constructs[outer].reductions) {
                if !body.constructs[inner].reductions.contains(&reduction) {
                    body.constructs[inner].reductions.push(reduction);
                }
            }
        }
    }
}

fn privatise(program: &mut Program, function: FunctionId, id: ConstructId) {
    let Some(mut body) = program[function].body.take() else { return };
    let span = body[id].span;
    let (mut start, mut finish) = (Vec::new(), Vec::new());
    for Reduction { var, op } in std::mem::take(&mut body[id].reductions) {
        let original = &program[var];
        let (Some(ty), Some(cells)) =
            (original.cell_type().filter(|&ty| ty != Scalar::Pointer), cells(original))
        else {
            let what = format!("a reduction over `{}`", original.name);
            let (tokens, variables, functions) = Default::default();
            start.push(InstrKind::Unsupported(Box::new(Unsupported {
                what,
                tokens,
                variables,
                functions,
                parallel: true,
            })));
            continue;
        };
        let copy = Variable::new(original.name.clone(), original.ty.clone(), Storage::Local, span);
        let copy = program.add_variable(copy);
        body.locals.push(copy);
        body[id].private.push(copy);
        rename(&mut body, id, var, copy);
        let update = ConstructId::new(body.constructs.len());
        body.constructs.push(Construct::new(ConstructKind::Atomic, span));
        finish.push(InstrKind::Marker(Marker::Enter(update)));
        for subscripts in cells {
            let cell =
                |var| Place::cell(var, subscripts.iter().map(|&at| Expr::integer(at, Scalar::LONG)), span);
            start.push(InstrKind::Assign {
                place: cell(copy),
                value: Expr { kind: ExprKind::Const(identity(op, ty)), ty },
            });
            let value = combined(op, Expr::load(cell(var), ty), Expr::load(cell(copy), ty));
            finish.push(InstrKind::Assign { place: cell(var), value });
        }
        finish.push(InstrKind::Marker(Marker::Leave(update)));
    }
    for (marker, after, added) in [(Marker::Enter(id), 1, start), (Marker::Leave(id), 0, finish)] {
        if let Some((block, at)) = find(&body, marker) {
            body[block]
                .instrs
                .splice(at + after..at + after, added.into_iter().map(|kind| Instr { kind, span }));
        }
    }
    program[function].body = Some(body);
}

/// The subscripts of each cell of a variable.
fn cells(variable: &Variable) -> Option<Vec<Vec<i128>>> {
    variable.ty.extents().into_iter().try_fold(vec![Vec::new()], |cells, extent| {
        let extent =
            extent?.as_integer().filter(|extent| extent * cells.len() as i128 <= LARGEST_ARRAY as i128)?;
        Some(cells.iter().flat_map(|cell| (0..extent).map(move |at| [&cell[..], &[at]].concat())).collect())
    })
}

fn find(body: &Body, marker: Marker) -> Option<(BlockId, usize)> {
    let wanted = InstrKind::Marker(marker);
    body.block_ids()
        .find_map(|block| Some((block, body[block].instrs.iter().position(|instr| instr.kind == wanted)?)))
}

/// Puts `copy` for `var` everywhere inside a construct.
fn rename(body: &mut Body, id: ConstructId, var: VarId, copy: VarId) {
    let in_place = |place: &mut Place| {
        if place.root() == Some(var) {
            place.base = Base::Var(copy);
        }
    };
    let mut in_expr = |expr: &mut Expr| {
        expr.walk_mut(&mut |part| {
            if let ExprKind::Load(place) | ExprKind::Address(place) = &mut part.kind {
                in_place(place);
            }
        });
    };
    let mut seen = vec![false; body.blocks.len()];
    let mut pending: Vec<_> =
        find(body, Marker::Enter(id)).map(|(block, at)| (block, at + 1)).into_iter().collect();
    'blocks: while let Some((block, from)) = pending.pop() {
        let block = &mut body.blocks[block.index()];
        for instr in &mut block.instrs[from..] {
            instr.for_each_operand_mut(&mut in_expr);
            match &mut instr.kind {
                InstrKind::Marker(marker) if *marker == Marker::Leave(id) => continue 'blocks,
                InstrKind::Marker(Marker::Enter(inner)) => {
                    let reductions = body.constructs[inner.index()].reductions.iter_mut();
                    reductions
                        .filter(|reduction| reduction.var == var)
                        .for_each(|reduction| reduction.var = copy);
                }
                InstrKind::Assign { place, .. } => in_place(place),
                InstrKind::Call { result, .. } if *result == Some(var) => *result = Some(copy),
                _ => {}
            }
        }
        block.terminator.operand_mut().into_iter().for_each(&mut in_expr);
        let unseen = |next: &BlockId| !std::mem::replace(&mut seen[next.index()], true);
        pending.extend(block.terminator.successors().into_iter().filter(unseen).map(|next| (next, 0)));
    }
}

fn combined(op: BinaryOp, total: Expr, part: Expr) -> Expr {
    let ty = total.ty;
    let operand_type = match op {
        BinaryOp::Min | BinaryOp::Max => {
            let better = if op == BinaryOp::Min { BinaryOp::Lt } else { BinaryOp::Gt };
            return Expr::select(Expr::binary(better, part.clone(), total.clone()), part, total);
        }
        BinaryOp::And | BinaryOp::Or => Scalar::Bool,
        _ if Scalar::INT.holds(ty) => Scalar::INT,
        _ => ty,
    };
    Expr::binary(op, total.cast(operand_type), part.cast(operand_type)).cast(ty)
}
