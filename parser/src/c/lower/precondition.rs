//! What the source says may be taken for granted: `requires` annotations, `__builtin_assume`,
//! `__builtin_assume_aligned` and `__builtin_unreachable`.
//!
//! Each becomes an `Assume`, which is undefined when its condition is false. In the original that
//! narrows the claim; on the transformed side alone it is new undefined behaviour.

use itertools::Itertools;
use presv_ir::{BinaryOp, BlockId, Body, Expr, Instr, InstrKind, Scalar, Span, Terminator, UnaryOp, VarId};

use super::object::Rvalue;
use super::scope::Binding;
use super::types::{CType, Shape};
use super::{Gap, Lowered, Lowerer, Stop, unmodelled};
use crate::c::fault::Fault;
use crate::c::syntax::ast::{self, ExprId, Unary};
use crate::c::token::Symbol;

/// The least and the greatest value of an integer.
type Bounds = (i128, i128);

impl Lowerer<'_> {
    /// Emits the `requires` annotations of the function that has just been opened.
    pub(super) fn require(&mut self, function: Symbol, parameters: &[VarId]) -> Result<(), Fault> {
        for requirement in self.ast.requirements.iter().filter(|it| it.function == Some(function)) {
            let span = self.span(requirement.tokens);
            let outside = self.scopes.open();
            // A prototype may name the parameters otherwise. A struct's result comes before them.
            let named = parameters.iter().rev().skip(self.code.slots.iter().count());
            for (name, &var) in requirement.parameters.iter().rev().zip(named) {
                name.inspect(|&name| self.scopes.bind(name, Binding::Variable(var)));
            }
            let what = format!(
                "the precondition `{}`",
                self.unit.names.join(&self.unit.tokens[requirement.tokens.range()])
            );
            self.attempt(requirement.tokens, |this| {
                let condition =
                    requirement.condition.map(|id| this.without_effects(|this| this.predicate(id)));
                // To the compiler it is a comment, so no fault in it is the program's.
                let condition = condition.and_then(Result::ok).ok_or(Stop::Unmodelled(Gap::new(what)))?;
                this.assume(condition, span);
                Ok(())
            })?;
            self.scopes.close_to(outside);
        }
        Ok(())
    }

    pub(super) fn assume(&mut self, condition: Expr, span: Span) {
        if condition != Expr::boolean(true) {
            self.spill(Expr::unary(UnaryOp::Assume, condition), &CType::number(Scalar::Bool), span);
        }
    }

    /// `__builtin_assume`, which does not evaluate its condition.
    pub(super) fn assume_truth_of(&mut self, condition: ExprId, span: Span) -> Lowered<()> {
        self.without_effects(|this| this.truth_of(condition)).map(|condition| self.assume(condition, span))
    }

    /// `__builtin_assume_aligned`.
    pub(super) fn assume_aligned(
        &mut self,
        pointer: ExprId,
        numbers: &[ExprId],
        span: Span,
    ) -> Lowered<Rvalue> {
        let (pointer, ty) = (self.value(pointer)?, CType::from(Shape::Void).pointer());
        let pointer = self.convert(pointer, &ty, span)?;
        let mut address = pointer.clone().cast(Scalar::UNSIGNED_LONG);
        for (&number, op) in numbers.iter().zip([BinaryOp::Rem, BinaryOp::Sub]).rev() {
            let number = self.without_effects(|this| this.integer(number))?.cast(Scalar::UNSIGNED_LONG);
            if op == BinaryOp::Rem && number.as_integer().is_none_or(|bytes| bytes.count_ones() != 1) {
                return unmodelled("an alignment that is not a constant power of two");
            }
            address = Expr::binary(op, address, number);
        }
        self.assume(Expr::binary(BinaryOp::Eq, address, Expr::integer(0, Scalar::UNSIGNED_LONG)), span);
        Ok(Rvalue::new(pointer, ty))
    }

    /// Turns each branch that guards a `__builtin_unreachable` into the assumption that it is not taken.
    pub(super) fn with_guards_assumed(&self, mut body: Body) -> Body {
        let never = Expr::unary(UnaryOp::Assume, Expr::boolean(false));
        let first_if_unreachable = |body: &Body, block: BlockId| {
            let is_never =
                |instr: &&Instr| matches!(&instr.kind, InstrKind::Assign { value, .. } if *value == never);
            body[block].instrs.first().filter(is_never).cloned()
        };
        for block in body.block_ids() {
            let Terminator::Branch { condition, then, otherwise } = &body[block].terminator else { continue };
            let (mut instr, holds, next) =
                match [*then, *otherwise].map(|side| first_if_unreachable(&body, side)) {
                    [Some(instr), None] => (instr, self.negation(condition.clone()), *otherwise),
                    [None, Some(instr)] => (instr, condition.clone(), *then),
                    _ => continue,
                };
            if let InstrKind::Assign { value, .. } = &mut instr.kind {
                *value = Expr::unary(UnaryOp::Assume, holds);
            }
            body[block].instrs.push(instr);
            body[block].terminator = Terminator::Goto(next);
        }
        body
    }

    fn without_effects(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<Expr>) -> Lowered<Expr> {
        let start = self.code.position();
        let value = lower(self)?;
        if self.code.position() == start { Ok(value) } else { unmodelled("an assumption with effects") }
    }

    /// The truth of an annotation, in which `a < b < c` is two comparisons and arithmetic is exact.
    fn predicate(&mut self, id: ExprId) -> Lowered<Expr> {
        let (id, span) = (self.ast.bare(id), self.expr_span(id));
        self.deeper(span, |this| match this.ast[id] {
            ast::Expr::Unary(Unary::Not, operand) => this.predicate(operand).map(|test| this.negation(test)),
            ast::Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                Ok(Expr::binary(op, this.predicate(left)?, this.predicate(right)?))
            }
            ast::Expr::Binary(op, ..) if op.is_comparison() => {
                let (mut operands, mut ops) = (Vec::new(), Vec::new());
                this.chain(id, &mut operands, &mut ops);
                let mut tests = Vec::new();
                for ((&left, &right), op) in operands.iter().tuple_windows().zip(ops) {
                    let (left, right) = (this.term(left)?, this.term(right)?);
                    tests.push(this.exactly(op, left, right, span)?.0.expr);
                }
                let all = tests.into_iter().reduce(|all, test| Expr::binary(BinaryOp::And, all, test));
                Ok(all.unwrap_or(Expr::boolean(true)))
            }
            _ => this.term(id).map(|(value, _)| this.truth(value)),
        })
    }

    /// Collects the operands and operators of comparisons that stand in a row without parentheses.
    fn chain(&self, id: ExprId, operands: &mut Vec<ExprId>, ops: &mut Vec<BinaryOp>) {
        let whole = self.ast.expr_tokens(id);
        let ast::Expr::Binary(op, left, right) = self.ast[id] else { return };
        for (side, op) in [(left, Some(op)), (right, None)] {
            let tokens = self.ast.expr_tokens(side);
            match self.ast[side] {
                ast::Expr::Binary(inner, ..)
                    if inner.is_comparison() && (tokens.start == whole.start || tokens.end == whole.end) =>
                {
                    self.chain(side, operands, ops);
                }
                _ => operands.push(side),
            }
            ops.extend(op);
        }
    }

    /// A value in an annotation, with its bounds if it is an integer.
    fn term(&mut self, id: ExprId) -> Lowered<(Rvalue, Option<Bounds>)> {
        use BinaryOp::*;
        let (id, span) = (self.ast.bare(id), self.expr_span(id));
        self.deeper(span, |this| match this.ast[id] {
            ast::Expr::Binary(
                op @ (Add | Sub | Mul | Div | Rem | Shl | Shr | BitAnd | BitOr | BitXor),
                left,
                right,
            ) => {
                let (left, right) = (this.term(left)?, this.term(right)?);
                this.exactly(op, left, right, span)
            }
            ast::Expr::Unary(Unary::Minus, operand) => match this.term(operand)? {
                (real, None) => Ok((this.unary(Unary::Minus, real, span)?, None)),
                integer => {
                    this.exactly(Sub, bounded(Rvalue::number(Expr::integer(0, Scalar::INT))), integer, span)
                }
            },
            ast::Expr::Binary(..) | ast::Expr::Unary(Unary::Not, _) => {
                Ok(bounded(Rvalue::truth(this.predicate(id)?)))
            }
            ast::Expr::Conditional(condition, Some(then), otherwise) => {
                let (test, (then, a), (otherwise, b)) =
                    (this.predicate(condition)?, this.term(then)?, this.term(otherwise)?);
                let bounds = a.zip(b).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
                let Some(ty) = bounds.and_then(|bounds| holding(&[bounds])) else {
                    return unmodelled("this choice");
                };
                let choice = Expr::select(test, then.expr.cast(ty), otherwise.expr.cast(ty));
                Ok((Rvalue::number(this.simplified(choice)), bounds))
            }
            _ => this.value(id).map(bounded),
        })
    }

    /// Applies an operator in a type in which it cannot overflow or round, if there is one.
    fn exactly(
        &mut self,
        op: BinaryOp,
        (left, a): (Rvalue, Option<Bounds>),
        (right, b): (Rvalue, Option<Bounds>),
        span: Span,
    ) -> Lowered<(Rvalue, Option<Bounds>)> {
        let Some((a, b)) = a.zip(b) else {
            let is_real = left.expr.ty.is_floating() || right.expr.ty.is_floating();
            return match is_real && !op.is_comparison() {
                true => unmodelled("arithmetic on reals"),
                false => self.binary(op, left, right, span).map(bounded),
            };
        };
        let corners = |apply: fn(i128, i128) -> i128| {
            let all = [a.0, a.1].into_iter().cartesian_product([b.0, b.1]).map(|(a, b)| apply(a, b));
            all.minmax().into_option().unwrap_or_default()
        };
        let result = match op {
            BinaryOp::Add => corners(i128::saturating_add),
            BinaryOp::Sub => corners(i128::saturating_sub),
            BinaryOp::Mul => corners(i128::saturating_mul),
            BinaryOp::Shl if a.0 >= 0 && b.0 >= 0 && b.1 < 64 => corners(|a, b| a.saturating_mul(1 << b)),
            BinaryOp::Shl => return unmodelled("this shift"),
            BinaryOp::Div if b.0 < 0 => (a.0.min(-a.1), a.1.max(-a.0)),
            BinaryOp::Div | BinaryOp::Rem | BinaryOp::Shr => (a.0.min(0), a.1.max(0)),
            _ if op.is_comparison() => (0, 1),
            _ => holding(&[a, b]).and_then(Scalar::range).unwrap_or(a),
        };
        let (left, right) = (left.expr, right.expr);
        let Some(ty) = holding(&[a, b, result]) else {
            if !op.is_comparison() {
                return unmodelled("arithmetic that 64 bits may not hold");
            }
            // One side may be negative, and the other past any signed type.
            let (signed, below) = if a.0 < 0 {
                (&left, [BinaryOp::Lt, BinaryOp::Le])
            } else {
                (&right, [BinaryOp::Gt, BinaryOp::Ge])
            };
            let is_negative = Expr::binary(BinaryOp::Lt, signed.clone(), Expr::integer(0, signed.ty));
            let test = Expr::binary(op, left.cast(Scalar::UNSIGNED_LONG), right.cast(Scalar::UNSIGNED_LONG));
            let if_negative = Expr::boolean(op == BinaryOp::Ne || below.contains(&op));
            return Ok((Rvalue::truth(Expr::select(is_negative, if_negative, test)), Some(result)));
        };
        let value = self.binary(op, Rvalue::number(left.cast(ty)), Rvalue::number(right.cast(ty)), span)?;
        Ok((value, Some(result)))
    }
}

fn bounded(value: Rvalue) -> (Rvalue, Option<Bounds>) {
    let bounds = value.expr.as_integer().map(|constant| (constant, constant)).or(value.expr.ty.range());
    (value, bounds)
}

/// The first type that holds all these values.
fn holding(all: &[Bounds]) -> Option<Scalar> {
    let holds = |(least, most): Bounds| all.iter().all(|bounds| least <= bounds.0 && bounds.1 <= most);
    [Scalar::INT, Scalar::LONG, Scalar::UNSIGNED_LONG].into_iter().find(|ty| ty.range().is_some_and(holds))
}
