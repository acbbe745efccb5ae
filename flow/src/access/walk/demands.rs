//! What OpenMP asks of the values in a directive, gathered for the rules of conformance.

use presv_ir::{BinaryOp, Expr, ExprKind, Place, Scalar, Span};
use presv_logic::affine::{Affine, Cond, Symbol};

use super::Walker;
use super::state::State;
use crate::access::memory::{Address, Value};
use crate::access::{Count, Demand, LockName, Update};

impl Walker<'_> {
    /// `counter` stands for a variable of type `ty` that goes from `first` in steps of `step`.
    pub(super) fn count(
        &mut self,
        test: &Cond,
        counter: Symbol,
        ty: Scalar,
        first: &Affine,
        step: Affine,
    ) -> Option<Count> {
        let (slack, must_hit) = match test {
            Cond::AtLeastZero(slack) => (slack.clone(), false),
            _ => (test.as_nonzero()?, true),
        };
        let (weight, rest) = slack.linear_in(counter).filter(|(weight, _)| weight.abs() == 1)?;
        // An unsigned counter goes down by adding a large number.
        let step = match (step.as_constant(), ty.range()) {
            (Some(step), Some((0, most))) if step > most / 2 && (weight > 0 || must_hit) => {
                (step - most - 1).into()
            }
            _ => step,
        };
        let (sign, limit) = match must_hit {
            false => (-weight, &rest + 1),
            true => {
                let sign =
                    step.as_constant().filter(|step| step.abs() == 1 || ty == Scalar::Pointer)?.signum();
                (sign, rest.scaled(-weight * sign))
            }
        };
        let (first, step) = (first.scaled(sign), step.scaled(sign));
        let end = match step.as_constant() {
            Some(step @ 1..) => &first - &self.list.symbols.floor(&(&first - &limit), step).scaled(step),
            _ => &(&limit + &step) + -1,
        };
        let range = ty.range().map(|(least, most)| if sign > 0 { (least, most) } else { (-most, -least) });
        Some(Count { ty, range, first, limit, step, end, must_hit })
    }

    /// A loop's test as a condition on offsets, if it compares pointers. Only its direction means anything.
    pub(super) fn pointer_test(&mut self, state: &mut State, test: &Expr) -> Option<Cond> {
        let ExprKind::Binary(op, left, right) = &test.kind else { return None };
        (op.is_comparison() && left.ty == Scalar::Pointer).then(|| {
            let [left, right] = [left, right].map(|side| Value::Number(self.silently(state, side)));
            self.comparison(*op, left, right, Scalar::LONG)
        })
    }

    pub(super) fn demand_positive(&mut self, state: &mut State, count: &Expr, span: Span) {
        let holds = Cond::less(&0.into(), &self.silently(state, count));
        self.demand(state, holds, None, span);
    }

    /// Is `left && right` or `left || right` part of an update of which threads may run any share?
    /// Another thread's `left` may then let it evaluate `right` where one thread would not.
    pub(super) fn is_speculative(&self, state: &State, left: &Expr) -> bool {
        let Some((cell, Update::Combine(BinaryOp::And | BinaryOp::Or))) = &self.updating else {
            return false;
        };
        let mut decides = false;
        left.for_each_load(&mut |place| decides |= place == cell);
        let mut clauses =
            state.context.scopes.iter().flat_map(|it| &self.list.instances[it.instance].construct.reductions);
        decides
            && (self.request.everything
                || state.context.locks.iter().any(|lock| lock.name != LockName::Ordered)
                || clauses.any(|clause| Some(clause.var) == cell.root()))
    }

    /// In a speculative operand, a load must be of a cell that is known to be there.
    pub(super) fn demand_extent(&mut self, state: &mut State, place: &Place, address: &Address) {
        const LOOK_BACK: usize = 64;
        let Some(outside) = self.speculating.filter(|_| place.as_var().is_none()) else { return };
        let was_touched = self.list.accesses.iter().rev().take(LOOK_BACK).any(|earlier| {
            earlier.address == *address
                && state.context.path[..outside].starts_with(&earlier.context.path)
                && earlier.loops == self.loops
                && earlier.context.scopes == state.context.scopes
        });
        if !was_touched {
            let holds =
                self.reach(state, address.object).and_then(|(count, stride)| address.within(&count, &stride));
            self.demand_of_operand(state, holds.unwrap_or(Cond::FALSE));
        }
    }

    /// Makes the demand only within a speculative operand.
    pub(super) fn demand_of_operand(&mut self, state: &State, holds: Cond) {
        if let (Some(_), Some((cell, _))) = (self.speculating, &self.updating) {
            self.demand(state, holds, Some(cell.clone()), cell.span);
        }
    }

    fn demand(&mut self, state: &State, holds: Cond, update: Option<Place>, span: Span) {
        let (context, loops) = (state.context.clone(), self.loops.clone());
        self.list.demands.push(Demand { holds, update, context, loops, span });
    }
}
