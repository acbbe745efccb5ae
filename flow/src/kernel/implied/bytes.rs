//! Turns `memset` to zero and `memcpy` into loops over cells.
//!
//! The bytes must be a whole number of cells of an array with one subscript, or exactly a row, a plane
//! or all of an array with more. So no subscript of the loops leaves a row that the bytes would not.

use presv_ir::{
    Base, BinaryOp, Block, BlockId, Body, Callee, Expr, ExprKind, Function, FunctionId, Instr, InstrKind,
    Place, Program, Scalar, Span, Step, Storage, Terminator, Type, VarId, Variable,
};

use crate::kernel::edit::{assign, is_harmless, open_constructs, track_constructs};

pub(super) fn is_block_operation(function: &Function) -> bool {
    function.body.is_none() && matches!(&*function.name, "memset" | "memcpy")
}

/// Tells whether it changed anything.
pub(super) fn into_loops(program: &mut Program, function: FunctionId) -> bool {
    let Some(mut body) = program[function].body.take() else { return false };
    let mut found = Vec::new();
    for (block, mut open) in body.block_ids().zip(open_constructs(&body)) {
        for (index, instr) in body[block].instrs.iter().enumerate() {
            track_constructs(&mut open, instr);
            found.extend(operation(program, &body, instr).map(|it| (block, index, open.clone(), it)));
        }
    }
    let changed = !found.is_empty();
    // From the back, so that the positions of the others stay.
    for (block, index, open, operation) in found.into_iter().rev() {
        let span = body[block].instrs[index].span;
        let counter = || Variable::new("_cell", Type::Scalar(Scalar::LONG), Storage::Temporary, span);
        let counters: Vec<_> = operation.counts.iter().map(|_| program.add_variable(counter())).collect();
        body.locals.extend(&counters);
        open.iter().for_each(|construct| body.constructs[construct.index()].private.extend(&counters));
        operation.replace(&mut body, block, index, &counters, span);
    }
    program[function].body = Some(body);
    changed
}

/// Loops with these counts, outermost first, around one assignment.
struct Operation {
    counts: Vec<Expr>,
    target: Start,
    source: Option<Start>,
}

/// The first cell, in an array that is a variable or a parameter that is never assigned.
struct Start {
    root: VarId,
    place: Place,
    ty: Scalar,
    extents: Vec<Option<Expr>>,
}

fn operation(program: &Program, body: &Body, instr: &Instr) -> Option<Operation> {
    let InstrKind::Call { callee: Callee::Function(callee), arguments, result: None } = &instr.kind else {
        return None;
    };
    let [target, source, bytes] = &arguments[..] else { return None };
    (is_block_operation(&program[*callee]) && bytes.ty == Scalar::UNSIGNED_LONG).then_some(())?;
    let target = start(program, body, target, instr.span)?;
    let source = match &*program[*callee].name {
        "memset" => (source.as_integer() == Some(0)).then_some(None)?,
        _ => Some(
            start(program, body, source, instr.span)
                .filter(|it| it.root != target.root && it.ty == target.ty)?,
        ),
    };
    // The loops evaluate the count again and again, so the operation must not change it.
    is_harmless(bytes).then_some(())?;
    let sides = || source.iter().chain([&target]);
    let counts = match sides().find(|side| side.extents.len() > 1) {
        Some(side) => side.spanned(bytes)?,
        None => {
            let size = Expr::integer(target.ty.size().into(), bytes.ty);
            (factors(bytes)?.0 % i128::from(target.ty.size()) == 0).then_some(())?;
            vec![Expr::binary(BinaryOp::Div, bytes.clone(), size)]
        }
    };
    let fits = |side: &Start| match side.extents.len() {
        1 => counts.len() == 1,
        _ => side.spanned(bytes).as_ref() == Some(&counts),
    };
    let is_plain = sides().all(fits);
    is_plain.then_some(Operation { counts, target, source })
}

fn start(program: &Program, body: &Body, pointer: &Expr, span: Span) -> Option<Start> {
    let mut place = match (&pointer.kind, pointer.as_var().map(|var| &program[var].ty)) {
        (ExprKind::Address(place), _) => place.clone(),
        (_, Some(Type::Pointer(element))) => Place {
            base: Base::Pointee { pointer: Box::new(pointer.clone()), element: element.clone() },
            path: vec![Step::Index(Expr::integer(0, Scalar::LONG))],
            span,
        },
        _ => return None,
    };
    let stated = |ty: &Type| ty.extents().into_iter().map(|extent| extent.cloned()).collect::<Vec<_>>();
    let (root, extents) = match &place.base {
        Base::Var(var) => (*var, stated(&program[*var].ty)),
        Base::Pointee { pointer, element } => {
            let var = pointer.as_var().filter(|&var| program[var].storage == Storage::Parameter)?;
            let is_kept = body.instrs().all(|instr| instr.target() != Some(var));
            (is_kept && program[var].ty == Type::Pointer(element.clone())).then_some(())?;
            (var, [vec![program[var].declared_extent.clone()], stated(element)].concat())
        }
    };
    // A pointer to a row also points to the row's first cell.
    let missing = program.type_of(&place)?.extents().len();
    place.path.extend(std::iter::repeat_n(Step::Index(Expr::integer(0, Scalar::LONG)), missing));
    let &Type::Scalar(ty) = program.type_of(&place)? else { return None };
    let is_cell = !extents.is_empty() && place.path.len() == extents.len();
    (is_cell && place.subscripts().all(is_harmless)).then_some(Start { root, place, ty, extents })
}

impl Start {
    /// The last extents, if the bytes are exactly what they span from this cell.
    fn spanned(&self, bytes: &Expr) -> Option<Vec<Expr>> {
        let (mut constant, mut left) = factors(bytes)?;
        let mut divide = |by: i128| (by > 0 && constant % by == 0).then(|| constant /= by).map(|()| constant);
        let (mut rest, mut counts) = (divide(self.ty.size().into())?, Vec::new());
        for (step, extent) in self.place.path.iter().zip(&self.extents).rev() {
            matches!(step, Step::Index(index) if index.as_integer() == Some(0)).then_some(())?;
            let extent = extent.as_ref()?;
            let (own, variable) = factors(extent)?;
            rest = if own == 1 { rest } else { divide(own)? };
            for factor in variable {
                left.swap_remove(left.iter().position(|other| *other == factor)?);
            }
            counts.insert(0, extent.clone());
            if rest == 1 && left.is_empty() {
                return Some(counts);
            }
        }
        None
    }

    /// The cell that the counters lead to, which move the last subscripts.
    fn at(&self, counters: &[Expr]) -> Place {
        let mut place = self.place.clone();
        for (step, counter) in place.path.iter_mut().rev().zip(counters.iter().rev()) {
            if let Step::Index(index) = step {
                *index = Expr::binary(BinaryOp::Add, index.clone().cast(Scalar::LONG), counter.clone());
            }
        }
        place
    }
}

/// A product as a constant and its other factors, looking through conversions that widen.
fn factors(product: &Expr) -> Option<(i128, Vec<&Expr>)> {
    Some(match (&product.kind, product.as_integer()) {
        (_, Some(constant)) => (constant, Vec::new()),
        (ExprKind::Cast(operand), _)
            if product.ty.size() == 8 && (operand.ty.is_signed() || operand.ty == Scalar::UNSIGNED_LONG) =>
        {
            factors(operand)?
        }
        (ExprKind::Binary(BinaryOp::Mul, left, right), _) => {
            let (left, right) = (factors(left)?, factors(right)?);
            (left.0.checked_mul(right.0)?, [left.1, right.1].concat())
        }
        _ => (1, vec![product]),
    })
}

impl Operation {
    fn replace(self, body: &mut Body, block: BlockId, index: usize, counters: &[VarId], span: Span) {
        let load = |&var: &VarId| Expr::load(Place::var(var, span), Scalar::LONG);
        let (loads, zero): (Vec<_>, _) =
            (counters.iter().map(load).collect(), Expr::integer(0, Scalar::LONG));
        let new_block = |instrs, terminator| Block { instrs, terminator, terminator_span: span };
        let rest = Block { instrs: body[block].instrs.split_off(index + 1), ..body[block].clone() };
        body[block].instrs.pop();
        let (mut current, mut exit) = (block, body.add_block(rest));
        for (&counter, count) in counters.iter().zip(self.counts) {
            let [test, inside, next] = [0, 1, 2].map(|offset| BlockId::new(body.blocks.len() + offset));
            body[current].instrs.push(assign(counter, zero.clone(), span));
            (body[current].terminator, body[current].terminator_span) = (Terminator::Goto(test), span);
            let condition = Expr::binary(BinaryOp::Lt, load(&counter).cast(count.ty), count);
            let step = Expr::binary(BinaryOp::Add, load(&counter), Expr::integer(1, Scalar::LONG));
            body.blocks.extend([
                new_block(Vec::new(), Terminator::Branch { condition, then: inside, otherwise: exit }),
                new_block(Vec::new(), Terminator::Goto(next)),
                new_block(vec![assign(counter, step, span)], Terminator::Goto(test)),
            ]);
            (current, exit) = (inside, next);
        }
        let ty = self.target.ty;
        let value = self.source.map_or(zero.cast(ty), |source| Expr::load(source.at(&loads), ty));
        body[current]
            .instrs
            .push(Instr { kind: InstrKind::Assign { place: self.target.at(&loads), value }, span });
    }
}
