//! `&&`, `||`, `?:` and statement expressions.
//!
//! A lazy operand is lowered into a block of its own. If that block stays empty, the operand has no
//! effects, the block is taken back, and the whole stays one expression.

use presv_ir::{BinaryOp, BlockId, Expr, ExprKind, InstrKind, Place, Scalar, Span};

use super::bit_fields::odd_type;
use super::object::{Operand, Rvalue};
use super::types::{CType, Shape, common};
use super::{Lowered, Lowerer, invalid, unmodelled};
use crate::c::syntax::ast::{self, ExprId, Stmt, StmtId, Unary};

impl Lowerer<'_> {
    /// Lowers a condition that decides between two blocks. It may jump to either of them itself,
    /// and gives the test that is left to make in the current block.
    pub(super) fn test(&mut self, id: ExprId, then: BlockId, otherwise: BlockId) -> Lowered<Expr> {
        let span = self.expr_span(id);
        self.deeper(span, |this| match this.ast[id] {
            ast::Expr::Unary(Unary::Not, operand) => {
                this.test(operand, otherwise, then).map(|test| this.negation(test))
            }
            ast::Expr::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let (start, second) = (this.code.current, this.code.new_block());
                let (if_true, if_false) =
                    if op == BinaryOp::And { (second, otherwise) } else { (then, second) };
                let first_test = this.test(left, if_true, if_false)?;
                let first = this.code.current;
                this.code.start(second);
                let second_test = this.test(right, then, otherwise)?;
                if first == start && this.code.is_untouched(second) {
                    this.code.abandon(first);
                    return Ok(this.simplified(Expr::binary(op, first_test, second_test)));
                }
                let last = std::mem::replace(&mut this.code.current, first);
                this.code.branch(first_test, if_true, if_false, this.expr_span(left));
                this.code.current = last;
                Ok(second_test)
            }
            _ => this.truth_of(id),
        })
    }

    pub(super) fn logical(
        &mut self,
        op: BinaryOp,
        left: ExprId,
        right: ExprId,
        span: Span,
    ) -> Lowered<Rvalue> {
        let first = self.truth_of(left)?;
        let (before, lazy) = (self.code.current, self.code.start_new());
        let second = self.truth_of(right)?;
        if self.code.is_untouched(lazy) {
            self.code.abandon(before);
            return Ok(Rvalue::truth(self.simplified(Expr::binary(op, first, second))));
        }
        let result = Place::var(self.temporary(&CType::number(Scalar::Bool), span), span);
        let after = self.code.new_block();
        self.code.assign(result.clone(), second, span);
        self.code.goto(after, span);
        self.code.current = before;
        self.code.assign(result.clone(), Expr::boolean(op == BinaryOp::Or), span);
        let (then, otherwise) = if op == BinaryOp::And { (lazy, after) } else { (after, lazy) };
        self.code.branch(first, then, otherwise, self.expr_span(left));
        self.code.start(after);
        Ok(Rvalue::truth(Expr::load(result, Scalar::Bool)))
    }

    pub(super) fn conditional(
        &mut self,
        condition: ExprId,
        then: Option<ExprId>,
        otherwise: ExprId,
        wanted: bool,
        span: Span,
    ) -> Lowered<Operand> {
        if let (Some(then), false) = (then, wanted) {
            return self.choice_of_effects(condition, then, otherwise, span);
        }
        let mut tested = match then {
            Some(_) => self.value_for(condition, &CType::number(Scalar::Bool))?,
            None => self.value(condition)?,
        };
        if then.is_none() && tested.expr.as_const().is_none() {
            tested.expr = self.spill(tested.expr, &tested.ty, span);
        }
        let (before, then_block) = (self.code.current, self.code.start_new());
        let first = then.map_or_else(|| Ok(Operand::Value(tested.clone())), |then| self.arm(then))?;
        let (then_end, then_is_pure) = (self.code.current, self.code.is_untouched(then_block));
        let else_block = self.code.start_new();
        let second = self.arm(otherwise)?;
        let (else_end, test) = (self.code.current, self.truth(tested));
        let join = |this: &mut Self, test| {
            let after = this.code.new_block();
            for end in [then_end, else_end] {
                this.code.current = end;
                this.code.goto(after, span);
            }
            this.code.current = before;
            this.code.branch(test, then_block, else_block, this.expr_span(condition));
            this.code.start(after);
        };
        if self.sign_of_wide(&first).or(self.sign_of_wide(&second)).is_some() {
            let chosen = self.wide_choice([(then_end, first), (else_end, second)], span)?;
            join(self, test);
            return Ok(chosen.into());
        }
        let ((first, is_record), (second, other_is_record)) =
            (self.as_scalar(first, span)?, self.as_scalar(second, span)?);

        let mut arms = None;
        if let (Some(first), Some(second)) = (&first, &second) {
            if odd_type(BinaryOp::Add, first, second).is_some() {
                return unmodelled("`?:` on a bit-field of 33 to 63 bits");
            }
            let ty = self.type_of_choice(first, second);
            arms = Some(ty).filter(|_| is_record == other_is_record);
            if arms.is_none() {
                return invalid(span, "the two sides of `?:` have types that do not fit");
            }
        }
        let result = match (arms, first, second) {
            (Some(ty), Some(first), Some(second)) => {
                let (first, second) = (self.convert(first, &ty, span)?, self.convert(second, &ty, span)?);
                if then_is_pure && self.code.is_untouched(else_block) {
                    self.code.abandon(then_block);
                    self.code.abandon(before);
                    return self.chosen(
                        Rvalue::new(self.simplified(Expr::select(test, first, second)), ty),
                        is_record,
                        span,
                    );
                }
                let (place, scalar) = (Place::var(self.temporary(&ty, span), span), first.ty);
                for (end, value) in [(then_end, first), (else_end, second)] {
                    self.code.current = end;
                    self.code.assign(place.clone(), value, span);
                }
                Some(Rvalue::new(Expr::load(place, scalar), ty))
            }
            (_, first, second) => {
                for (end, value) in [(then_end, first), (else_end, second)] {
                    self.code.current = end;
                    value.into_iter().for_each(|value| self.keep_traps(value, span));
                }
                None
            }
        };
        join(self, test);
        result.map_or(Ok(Operand::Void), |value| self.chosen(value, is_record, span))
    }

    pub(super) fn statement_expression(
        &mut self,
        block: StmtId,
        wanted: bool,
        span: Span,
    ) -> Lowered<Operand> {
        let (Stmt::Block(statements), Some(_)) = (&self.ast[block], self.code.owner) else {
            return invalid(span, "a statement expression must be inside a function");
        };
        let (last, leading) = match statements.split_last().map(|(&last, leading)| (&self.ast[last], leading))
        {
            Some((&Stmt::Expr(last), leading)) if wanted => (Some(last), leading),
            _ => (None, &statements[..]),
        };
        let (outside, start, evaluated) =
            (self.scopes.open(), self.code.checkpoint(), std::mem::take(&mut self.evaluated));
        leading.iter().try_for_each(|&statement| self.statement(statement))?;
        let mut result = last.map_or(Ok(Operand::Void), |last| {
            self.operand(last, true).and_then(|last| self.decayed(last, span))
        })?;
        self.scopes.close_to(outside);
        self.evaluated = evaluated;
        if let Operand::Value(value) = &mut result
            && let Some(extremum) = self.extremum_of_locals(start.position, &value.expr)
        {
            self.code.roll_back(start);
            value.expr = extremum;
        }
        Ok(result)
    }

    /// `({ int x = a; int y = b; x < y ? x : y; })`, as PPCG and many C programs spell `min`, as one expression.
    fn extremum_of_locals(&self, start: super::code::Position, result: &Expr) -> Option<Expr> {
        let ExprKind::Binary(op @ (BinaryOp::Min | BinaryOp::Max), left, right) = &result.kind else {
            return None;
        };
        let emitted = self.code.body[start.block]
            .instrs
            .get(start.instrs..)
            .filter(|_| self.code.current == start.block)?;
        let kinds: Vec<_> = emitted.iter().map(|instr| &instr.kind).collect();
        let [
            InstrKind::Declare(x),
            InstrKind::Assign { place: x_place, value: a },
            InstrKind::Declare(y),
            InstrKind::Assign { place: y_place, value: b },
        ] = kinds[..]
        else {
            return None;
        };
        let mut is_closed = (x_place.as_var(), y_place.as_var()) == (Some(*x), Some(*y));
        for value in [a, b] {
            value.walk(&mut |node| {
                if let ExprKind::Load(place) | ExprKind::Address(place) = &node.kind {
                    is_closed &= place.root().is_none_or(|var| var != *x && var != *y);
                }
            });
        }
        let read = |operand: &Expr| {
            if let ExprKind::Cast(inner) = &operand.kind { inner.as_var() } else { operand.as_var() }
        };
        let reads = (read(left)?, read(right)?);
        let (a, b) = if reads == (*x, *y) { (a, b) } else { (reads == (*y, *x)).then_some((b, a))? };
        is_closed
            .then(|| self.simplified(Expr::binary(*op, a.clone().cast(result.ty), b.clone().cast(result.ty))))
    }

    /// `?:` whose value is not used, as in `assert`.
    fn choice_of_effects(
        &mut self,
        condition: ExprId,
        then: ExprId,
        otherwise: ExprId,
        span: Span,
    ) -> Lowered<Operand> {
        let [then_block, else_block, after] = [(); 3].map(|()| self.code.new_block());
        let test = self.test(condition, then_block, else_block)?;
        self.code.branch(test, then_block, else_block, self.expr_span(condition));
        for (block, arm) in [(then_block, then), (else_block, otherwise)] {
            self.code.start(block);
            self.discard(arm)?;
            self.code.goto(after, span);
        }
        self.code.start(after);
        Ok(Operand::Void)
    }

    /// One side of `?:`.
    fn arm(&mut self, id: ExprId) -> Lowered<Operand> {
        let (operand, span) = (self.operand(id, true)?, self.expr_span(id));
        self.decayed(operand, span)
    }

    /// The value of one side of `?:`. For a struct it is the address, and then the flag is set.
    fn as_scalar(&mut self, arm: Operand, span: Span) -> Lowered<(Option<Rvalue>, bool)> {
        match arm {
            Operand::Value(value) => Ok((Some(value), false)),
            Operand::Void => Ok((None, false)),
            record => Ok((Some(self.address_of(record, span)?), true)),
        }
    }

    fn chosen(&mut self, value: Rvalue, is_record: bool, span: Span) -> Lowered<Operand> {
        if is_record { self.dereference(value, span) } else { Ok(Operand::Value(value)) }
    }

    fn type_of_choice(&self, first: &Rvalue, second: &Rvalue) -> CType {
        let is_null = |value: &Rvalue| {
            value.expr.as_const().is_some_and(|constant| !constant.is_true())
                && value.ty.pointee().is_none_or(CType::is_void)
        };
        match (&first.ty.shape, &second.ty.shape) {
            (Shape::Number(a), Shape::Number(b)) => CType::number(common(*a, *b)),
            (Shape::Pointer(a), Shape::Pointer(b)) if !is_null(first) && !is_null(second) => {
                let pointee = if b.is_void() { b } else { a };
                (**pointee).clone().qualified(a.qualifiers.and(b.qualifiers)).pointer()
            }
            (_, Shape::Pointer(_)) if is_null(first) || first.ty.pointee().is_none() => second.ty.clone(),
            _ => first.ty.clone(),
        }
    }
}
