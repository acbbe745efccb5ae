//! Turns a function's calls of itself into jumps to its start, as compilers do.
//!
//! After such a call the function may still compute `addend + factor * result` on integers. Both go
//! into accumulators, since the order of the operations changes. Where the source's arithmetic wraps,
//! so do they. Where it is signed they are unbounded integers, and only the final result has to fit.

use presv_ir::{
    BinaryOp, Block, BlockId, Body, Callee, Expr, ExprKind, FunctionId, InstrKind, Place, Program, Scalar,
    Storage, Terminator, Type, UnaryOp, VarId, Variable, named_in_expr,
};
use rustc_hash::FxHashMap;

use crate::kernel::edit::{assign, drop_unreachable};

/// Starts the name of an unbounded accumulator, as that of no variable of a source can.
const UNBOUNDED: &str = "the exact ";

/// Is it a signed variable in whose assignments nothing overflows, because it holds any integer?
pub fn is_unbounded(variable: &Variable) -> bool {
    variable.name.starts_with(UNBOUNDED)
}

/// Replaces every call of the function by itself if it can, and else those that it can.
pub(super) fn into_jumps(program: &mut Program, function: FunctionId) -> Option<()> {
    let (as_typed, wrapping) = match program[function].result.scalar() {
        Some(ty @ Scalar::Int { bits, .. }) => (Some(ty), Some(Scalar::Int { bits, signed: false })),
        _ => (None, None),
    };
    let ways = [(as_typed, true), (wrapping, true), (as_typed, false)];
    ways.into_iter().find_map(|(ring, needs_all)| accumulate(program, function, ring, needs_all))
}

/// `ring` is the type of the arithmetic that follows the calls.
fn accumulate(
    program: &mut Program,
    function: FunctionId,
    ring: Option<Scalar>,
    needs_all: bool,
) -> Option<()> {
    let mut body = program[function].body.clone()?;
    drop_unreachable(&mut body);
    let (parameters, span) = (program[function].parameters.clone(), program[function].span);
    can_reuse_frame(program, &parameters, &body).then_some(())?;
    let is_exact = ring.is_some_and(Scalar::is_signed);
    let mut calls = Vec::new();
    for block in body.block_ids() {
        for (index, instr) in body[block].instrs.iter().enumerate() {
            match &instr.kind {
                InstrKind::Call { callee: Callee::Function(callee), arguments, result }
                    if *callee == function =>
                {
                    let types = parameters.iter().map(|&parameter| program[parameter].ty.scalar());
                    types.eq(arguments.iter().map(|argument| Some(argument.ty))).then_some(())?;
                    let values = result.iter().map(|&var| (var, Linear::default())).collect();
                    let rest = Aftermath { program, ring, values }.follow(&body, block, index + 1);
                    (rest.is_some() || !needs_all).then_some(())?;
                    calls.extend(rest.map(|rest| (block, index, arguments.clone(), rest)));
                }
                _ => {}
            }
        }
    }

    (!calls.is_empty()).then_some(())?;

    let mut temporary = |name: &str, ty: Type, body: &mut Body| {
        let var = program.add_variable(Variable::new(name, ty, Storage::Temporary, span));
        body.locals.push(var);
        var
    };
    let load = |var: VarId, ty: Scalar| Expr::load(Place::var(var, span), ty);
    let mut accumulator = |name: &str, is_needed: bool| {
        let name = format!("{}{name}", if is_exact { UNBOUNDED } else { "_" });
        ring.filter(|_| is_needed).map(|ring| (temporary(&name, Type::Scalar(ring), &mut body), ring))
    };
    let sum = accumulator("sum", calls.iter().any(|(.., rest)| rest.addend.is_some()));
    let product = accumulator("product", calls.iter().any(|(.., rest)| rest.factor.is_some()));
    let scaled = |value: Expr| match product {
        Some((product, ring)) => Expr::binary(BinaryOp::Mul, load(product, ring), value.cast(ring)),
        None => value,
    };
    let added = |value: Expr| match sum {
        Some((sum, ring)) => Expr::binary(BinaryOp::Add, load(sum, ring), value.cast(ring)),
        None => value,
    };
    let total = sum.or(product).filter(|_| is_exact);
    let held = total.map(|(_, ring)| temporary("_value", Type::Scalar(ring), &mut body));
    for block in &mut body.blocks {
        let Terminator::Return(Some(value)) = &mut block.terminator else { continue };
        let Some(((total, ring), held)) = total.zip(held) else {
            *value = added(scaled(value.clone())).cast(value.ty);
            continue;
        };
        // A conversion is a use, which the total must fit.
        let used = Expr { kind: ExprKind::Cast(Box::new(load(total, ring))), ty: ring };
        let at = block.terminator_span;
        block.instrs.push(assign(held, std::mem::replace(value, used), at));
        block.instrs.push(assign(total, added(scaled(load(held, ring))), at));
    }

    let start = BlockId::new(body.blocks.len());
    for (block, index, arguments, rest) in calls {
        let at = body[block].instrs[index].span;
        let (mut instrs, mut updates) = (Vec::new(), Vec::new());
        instrs.extend(sum.zip(rest.addend).map(|((sum, _), addend)| assign(sum, added(scaled(addend)), at)));
        instrs.extend(product.zip(rest.factor).map(|((var, _), factor)| assign(var, scaled(factor), at)));
        // Every argument is evaluated before any parameter changes.
        for (&parameter, argument) in parameters.iter().zip(arguments) {
            if argument.as_var() != Some(parameter) {
                let ty = match argument.ty {
                    Scalar::Pointer => Type::Pointer(Box::new(Type::Void)),
                    ty => Type::Scalar(ty),
                };
                let held = temporary("_argument", ty, &mut body);
                updates.push(assign(parameter, load(held, argument.ty), at));
                instrs.push(assign(held, argument, at));
            }
        }
        body[block].instrs.splice(index.., instrs.into_iter().chain(updates));
        body[block].terminator = Terminator::Goto(start);
    }
    let identities = [(sum, 0), (product, 1)].into_iter();
    let instrs = identities
        .filter_map(|(held, value)| held.map(|(var, ring)| assign(var, Expr::integer(value, ring), span)));
    let entry =
        Block { instrs: instrs.collect(), terminator: Terminator::Goto(start), terminator_span: span };
    let first = std::mem::replace(&mut body[Body::ENTRY], entry);
    body.add_block(first);
    program[function].body = Some(body);
    Some(())
}

/// Can nothing reach the caller's variables during a call, and may its parameters be assigned?
fn can_reuse_frame(program: &Program, parameters: &[VarId], body: &Body) -> bool {
    let is_plain = |&var: &VarId| {
        let mut is_fixed = program[var].declared_extent.is_none() && !program[var].by_value;
        program[var].ty.for_each_extent(&mut |extent| is_fixed &= extent.as_const().is_some());
        is_fixed && program[var].ty.scalar().is_some()
    };
    let mut takes_address = false;
    for block in &body.blocks {
        block.for_each_operand(&mut |operand| {
            operand.walk(&mut |part| {
                if let ExprKind::Address(place) = &part.kind {
                    takes_address |= place.root().is_some_and(|var| !program[var].is_static());
                }
            })
        });
    }
    !takes_address && body.constructs.is_empty() && parameters.iter().chain(&body.locals).all(is_plain)
}

/// `addend + factor * result`, over the values from before the call. Both may be left out.
#[derive(Clone, Default)]
struct Linear {
    addend: Option<Expr>,
    factor: Option<Expr>,
}

/// The code between a call and the return.
struct Aftermath<'a> {
    program: &'a Program,
    /// The result's type or the unsigned one of its width, if that is an integer.
    ring: Option<Scalar>,
    /// The variables assigned so far.
    values: FxHashMap<VarId, Linear>,
}

impl Aftermath<'_> {
    /// What the function returns, if from there on it does nothing else.
    fn follow(mut self, body: &Body, mut block: BlockId, mut index: usize) -> Option<Linear> {
        for _ in 0..body.blocks.len() {
            for instr in &body[block].instrs[index..] {
                match &instr.kind {
                    InstrKind::Assign { place, value } => {
                        let var = place.as_var().filter(|&var| !self.program[var].is_static())?;
                        self.values.insert(var, self.linear(value)?);
                    }
                    InstrKind::Declare(var) if !self.values.contains_key(var) => {}
                    _ => return None,
                }
            }
            match &body[block].terminator {
                Terminator::Goto(next) => (block, index) = (*next, 0),
                Terminator::Return(Some(value)) => return self.linear(value),
                Terminator::Return(None) if self.values.is_empty() => return Some(Linear::default()),
                _ => return None,
            }
        }
        None
    }

    fn linear(&self, expr: &Expr) -> Option<Linear> {
        if let Some(var) = expr.as_var() {
            return self.values.get(&var).cloned();
        }
        let ring = self
            .ring
            .filter(|ring| matches!(expr.ty, Scalar::Int { .. }) && ring.size() == expr.ty.size())?;
        let times = |linear: Linear, by: Expr| Linear {
            addend: linear.addend.map(|addend| Expr::binary(BinaryOp::Mul, addend, by.clone())),
            factor: Some(linear.factor.map_or(by.clone(), |factor| Expr::binary(BinaryOp::Mul, factor, by))),
        };
        let plus = |linear: Linear, more: Expr| Linear {
            addend: Some(
                linear.addend.map_or(more.clone(), |addend| Expr::binary(BinaryOp::Add, addend, more)),
            ),
            ..linear
        };
        let minus_one = Expr::integer(-1, ring);
        match &expr.kind {
            ExprKind::Cast(operand) => self.linear(operand).filter(|_| !ring.is_signed()),
            _ if expr.ty != ring => None,
            ExprKind::Unary(UnaryOp::Neg, operand) => Some(times(self.linear(operand)?, minus_one)),
            ExprKind::Binary(op, left, right) => {
                let (linear, other, is_left) = match self.linear(left) {
                    Some(linear) => (linear, self.earlier(right, ring)?, true),
                    None => (self.linear(right)?, self.earlier(left, ring)?, false),
                };
                match op {
                    BinaryOp::Add => Some(plus(linear, other)),
                    BinaryOp::Mul => Some(times(linear, other)),
                    BinaryOp::Sub if is_left => Some(plus(linear, Expr::unary(UnaryOp::Neg, other))),
                    BinaryOp::Sub => Some(plus(times(linear, minus_one), other)),
                    _ => None,
                }
            }
            _ => None,
        }
    }

    /// An operand that the call cannot change, in a form that cannot trap, since the call need not return.
    fn earlier(&self, expr: &Expr, ring: Scalar) -> Option<Expr> {
        let mut is_unchanged = expr.ty.is_integer();
        named_in_expr(expr, &mut |var| {
            is_unchanged &= !self.program[var].is_static() && !self.values.contains_key(&var)
        });
        let is_leaf =
            |expr: &Expr| expr.ty.is_integer() && (expr.as_var().is_some() || expr.as_const().is_some());
        match &expr.kind {
            _ if !is_unchanged => None,
            _ if is_leaf(expr) => Some(expr.clone().cast(ring)),
            ExprKind::Cast(operand) if is_leaf(operand) => Some(expr.clone().cast(ring)),
            ExprKind::Binary(op @ (BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul), left, right)
                if expr.ty == ring =>
            {
                Some(Expr::binary(*op, self.earlier(left, ring)?, self.earlier(right, ring)?))
            }
            ExprKind::Binary(BinaryOp::Div | BinaryOp::Rem | BinaryOp::BitAnd, left, right)
                if is_leaf(left) && right.as_integer().is_some_and(|constant| constant > 0) =>
            {
                Some(expr.clone().cast(ring))
            }
            _ => None,
        }
    }
}
