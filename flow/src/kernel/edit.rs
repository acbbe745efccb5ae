//! Small queries and edits on bodies, shared by the passes that close a function.

use presv_ir::{
    Base, BinaryOp, BlockId, Body, ConstructId, Expr, ExprKind, Function, Instr, InstrKind, Marker, Place,
    Program, Scalar, Span, Step, Value, VarId,
};

pub(super) fn without_bodies(program: &Program) -> Program {
    let functions = program.functions.iter().map(Function::declaration);
    Program {
        sources: program.sources.clone(),
        variables: program.variables.clone(),
        functions: functions.collect(),
        structs: program.structs.clone(),
        is_c: program.is_c,
        is_complete: program.is_complete,
        dialect: program.dialect,
    }
}

pub(super) fn assign(var: VarId, value: Expr, span: Span) -> Instr {
    Instr { kind: InstrKind::Assign { place: Place::var(var, span), value }, span }
}

/// Can evaluating it trap in no way but by signed overflow?
pub(super) fn is_harmless(expr: &Expr) -> bool {
    let mut harmless = true;
    expr.walk(&mut |part| {
        harmless &= match &part.kind {
            ExprKind::Load(place) => place.as_var().is_some(),
            ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem, _, divisor) if part.ty.is_integer() => {
                divisor.as_integer().is_some_and(|divisor| divisor > 0)
            }
            ExprKind::Binary(BinaryOp::Shl | BinaryOp::Shr, _, count) => {
                count.as_integer().is_some_and(|count| (0..i128::from(part.ty.size() * 8)).contains(&count))
            }
            ExprKind::Cast(operand) => !(operand.ty.is_floating() && part.ty.is_integer()),
            _ => true,
        }
    });
    harmless
}

pub(super) fn rename_in_expr(expr: &mut Expr, rename: &impl Fn(VarId) -> VarId) {
    expr.walk_mut(&mut |part| {
        if let ExprKind::Load(place) | ExprKind::Address(place) = &mut part.kind {
            rename_root(place, rename);
        }
    });
}

pub(super) fn rename_variables(body: &mut Body, rename: &impl Fn(VarId) -> VarId) {
    let apply = |var: &mut VarId| *var = rename(*var);
    for block in &mut body.blocks {
        block.for_each_operand_mut(&mut |operand| rename_in_expr(operand, rename));
        for instr in &mut block.instrs {
            match &mut instr.kind {
                InstrKind::Assign { place, .. } => rename_root(place, rename),
                InstrKind::Call { result, .. } => result.iter_mut().for_each(apply),
                InstrKind::Declare(var) | InstrKind::Retire(var) => apply(var),
                InstrKind::Unsupported(code) => code.variables.iter_mut().for_each(apply),
                InstrKind::Marker(_) => {}
            }
        }
    }
    body.locals.iter_mut().for_each(apply);
    body.loops.iter_mut().flat_map(|source| &mut source.counter).for_each(apply);
    for construct in &mut body.constructs {
        construct.private.iter_mut().chain(&mut construct.counters).for_each(apply);
        construct.last_private.iter_mut().flat_map(|(copy, original)| [copy, original]).for_each(apply);
        construct.reductions.iter_mut().for_each(|reduction| apply(&mut reduction.var));
    }
}

fn rename_root(place: &mut Place, rename: &impl Fn(VarId) -> VarId) {
    if let Base::Var(var) = &mut place.base {
        *var = rename(*var);
    }
}

/// Gives each marker's construct a new id, and drops the markers of those that get none.
pub(super) fn renumber_constructs(body: &mut Body, renumber: impl Fn(ConstructId) -> Option<ConstructId>) {
    for block in &mut body.blocks {
        block.instrs.retain_mut(|instr| match &mut instr.kind {
            InstrKind::Marker(
                Marker::Enter(id) | Marker::Begin(id, _) | Marker::End(id, _) | Marker::Leave(id),
            ) => renumber(*id).map(|new| *id = new).is_some(),
            _ => true,
        });
    }
}

/// Drops the blocks that the entry does not reach, with their loops and constructs.
pub(super) fn drop_unreachable(body: &mut Body) {
    let mut reached = vec![false; body.blocks.len()];
    let mut pending = vec![Body::ENTRY];
    while let Some(block) = pending.pop() {
        if !std::mem::replace(&mut reached[block.index()], true) {
            pending.extend(body[block].terminator.successors());
        }
    }
    let blocks = compact(&mut body.blocks, &reached);
    let new_block = |block: BlockId| blocks[block.index()].map(BlockId::new);
    for next in body.blocks.iter_mut().flat_map(|block| block.terminator.successors_mut()) {
        *next = new_block(*next).unwrap_or(*next);
    }
    body.loops.retain_mut(|source| new_block(source.header).map(|header| source.header = header).is_some());

    let mut entered = vec![false; body.constructs.len()];
    for instr in body.instrs() {
        if let InstrKind::Marker(Marker::Enter(id)) = instr.kind {
            entered[id.index()] = true;
        }
    }
    let constructs = compact(&mut body.constructs, &entered);
    renumber_constructs(body, |id| constructs[id.index()].map(ConstructId::new));
}

/// Keeps the flagged items, and gives the new position of each.
fn compact<T>(items: &mut Vec<T>, keep: &[bool]) -> Vec<Option<usize>> {
    let mut flags = keep.iter();
    items.retain(|_| flags.next() == Some(&true));
    let mut positions = 0..;
    keep.iter().map(|&kept| if kept { positions.next() } else { None }).collect()
}

/// For each block, the constructs that are open at its start, outermost first.
pub(super) fn open_constructs(body: &Body) -> Vec<Vec<ConstructId>> {
    let mut at_start = vec![None; body.blocks.len()];
    let mut pending = vec![(Body::ENTRY, Vec::new())];
    while let Some((block, mut open)) = pending.pop() {
        if at_start[block.index()].is_none() {
            at_start[block.index()] = Some(open.clone());
            body[block].instrs.iter().for_each(|instr| track_constructs(&mut open, instr));
            pending.extend(body[block].terminator.successors().into_iter().map(|next| (next, open.clone())));
        }
    }
    at_start.into_iter().map(Option::unwrap_or_default).collect()
}

pub(super) fn track_constructs(open: &mut Vec<ConstructId>, instr: &Instr) {
    match instr.kind {
        InstrKind::Marker(Marker::Enter(id)) => open.push(id),
        InstrKind::Marker(Marker::Leave(_)) => _ = open.pop(),
        _ => {}
    }
}

/// The value of a cell of a constant that the file initialises.
pub(super) fn constant_cell(program: &Program, cell: &Place, ty: Scalar) -> Option<Expr> {
    let variable = &program[cell.root()?];
    if !(variable.constant && variable.is_static()) {
        return None;
    }
    let numbers = |path: &[Step]| -> Option<Vec<i128>> {
        path.iter()
            .map(|step| if let Step::Index(index) = step { index.as_integer() } else { None })
            .collect()
    };
    let wanted = numbers(&cell.path)?;
    match variable.initialiser.iter().rfind(|(path, _)| numbers(path).as_ref() == Some(&wanted)) {
        Some((_, value)) => (value.ty == ty && value.as_const().is_some()).then(|| value.clone()),
        None => (wanted.is_empty() && !variable.external && program.is_c)
            .then_some(Expr { kind: ExprKind::Const(Value::zero(ty)), ty }),
    }
}
