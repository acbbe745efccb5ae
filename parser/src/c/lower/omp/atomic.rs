//! `omp atomic`.
//!
//! Only the accesses to one location `x` are indivisible. So the address of `x` and every operand
//! that does not hold `x` are evaluated first, and a captured value is stored afterwards.

use presv_ir::{BinaryOp, MemoryOrder, Span};

use crate::c::lower::assign::Yield;
use crate::c::lower::object::Operand;
use crate::c::lower::{Lowered, Lowerer, unmodelled};
use crate::c::preprocess::sharing;
use crate::c::syntax::ast::{Expr, ExprId, Stmt, StmtId};
use crate::c::syntax::directive::AtomicForm;

/// The parts of an atomic statement.
struct Parts {
    location: ExprId,
    /// The assignment or increment of the location.
    change: Option<ExprId>,
    /// Where a value is stored, and which.
    capture: Option<(ExprId, Captured)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Captured {
    Before,
    ValueOfChange,
    After,
}

impl Lowerer<'_> {
    pub(super) fn omp_atomic(
        &mut self,
        form: AtomicForm,
        order: MemoryOrder,
        body: StmtId,
        span: Span,
    ) -> Lowered<()> {
        let Some(Parts { location, change, capture }) = self.atomic_parts(form, body) else {
            return unmodelled("this form of `omp atomic`");
        };
        let Operand::Object(mut object) = self.operand(location, true)? else {
            return unmodelled("this form of `omp atomic`");
        };
        // The directive is what makes the access indivisible and ordered.
        (object.ty.qualifiers.atomic, object.ty.qualifiers.volatile) = (false, false);
        self.pin(&mut object.place, span);
        let object = Operand::Object(object);
        if let Some(Expr::Assign(op, _, value)) = change.map(|change| &self.ast[change]) {
            let reads_location = self.evaluate_around(*value, location, &object)?;
            let may_overwrite = form == AtomicForm::Write || matches!(capture, Some((_, Captured::Before)));
            if op.is_none() && !reads_location && !may_overwrite {
                return unmodelled("this form of `omp atomic`");
            }
        }
        self.evaluated.insert(location, object.clone());

        let (when, statement) = (capture.map(|(_, when)| when), self.span(self.ast.stmt_tokens(body)));
        let captured = self.indivisibly(span, |this| {
            this.code.body.constructs.last_mut().into_iter().for_each(|step| step.memory_order = Some(order));
            let read = |this: &mut Self, operand| {
                let mut value = this.load(operand, statement)?;
                value.expr = this.spill(value.expr, &value.ty, statement);
                Ok(Some(value))
            };
            let before = if when == Some(Captured::Before) { read(this, object.clone())? } else { None };
            let result = change.map_or(Ok(Operand::Void), |change| {
                this.operand(change, when == Some(Captured::ValueOfChange))
            })?;
            match when {
                Some(Captured::ValueOfChange) => read(this, result),
                Some(Captured::After) => read(this, object),
                _ => Ok(before),
            }
        })?;
        self.evaluated.clear();
        if let (Some((target, _)), Some(value)) = (capture, captured) {
            let target = self.assignable(target)?;
            self.update(target, None, value, Yield::Nothing, statement)?;
        }
        Ok(())
    }

    fn atomic_parts(&self, form: AtomicForm, body: StmtId) -> Option<Parts> {
        let expression =
            |statement| if let Stmt::Expr(expr) = self.ast[statement] { Some(expr) } else { None };
        let plain = |expr| {
            if let Expr::Assign(None, target, value) = self.ast[expr] { Some((target, value)) } else { None }
        };
        let changing = |change, capture| match self.ast[change] {
            Expr::Assign(_, location, _) | Expr::Step { operand: location, .. } => {
                Some(Parts { location, change: Some(change), capture })
            }
            _ => None,
        };
        match (form, &self.ast[body]) {
            (AtomicForm::Read, _) => {
                let (target, location) = plain(expression(body)?)?;
                Some(Parts { location, change: None, capture: Some((target, Captured::Before)) })
            }
            (AtomicForm::Write | AtomicForm::Update, _) => changing(expression(body)?, None),
            (AtomicForm::Capture, Stmt::Block(statements)) => {
                let &[first, second] = &statements[..] else { return None };
                let (first, second) = (expression(first)?, expression(second)?);
                [(first, second, Captured::Before), (second, first, Captured::After)].into_iter().find_map(
                    |(read, change, when)| {
                        let (target, source) = plain(read)?;
                        changing(change, Some((target, when)))
                            .filter(|parts| self.same_text(parts.location, source))
                    },
                )
            }
            (AtomicForm::Capture, _) => {
                let (target, change) = plain(expression(body)?)?;
                changing(change, Some((target, Captured::ValueOfChange)))
            }
        }
    }

    /// Evaluates the largest parts of `expr` that are not the location, and binds those that are to `object`.
    /// Tells whether any is.
    fn evaluate_around(&mut self, expr: ExprId, location: ExprId, object: &Operand) -> Lowered<bool> {
        let is_location = self.same_text(expr, location);
        let span = self.expr_span(expr);
        let operand = match self.ast[expr] {
            _ if is_location => object.clone(),
            Expr::Binary(op, left, right) if !matches!(op, BinaryOp::And | BinaryOp::Or) => {
                return self.deeper(span, |this| {
                    Ok(this.evaluate_around(left, location, object)?
                        | this.evaluate_around(right, location, object)?)
                });
            }
            _ => {
                let value = self.value(expr)?;
                Operand::Value(self.settled(value, span))
            }
        };
        self.evaluated.insert(expr, operand);
        Ok(is_location)
    }

    fn same_text(&self, left: ExprId, right: ExprId) -> bool {
        let tokens = |expr| sharing::write_out(&self.unit.tokens[self.ast.expr_tokens(expr).range()]);
        let (Ok(left), Ok(right)) = (tokens(left), tokens(right)) else { return false };
        let [left, right] =
            [&left, &right].map(|tokens| tokens.iter().map(|token| self.unit.names.spelling(token)));
        left.eq(right)
    }
}
