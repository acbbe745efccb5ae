//! Finds the expressions whose outcome may depend on an order of evaluation that C leaves open.
//!
//! Each operand logs what it does. Where C does not order some operands and one of them writes or
//! calls, their events are kept. They are compared once all callees are known.

use std::ops::Range;

use itertools::Itertools;
use presv_ir::{BinaryOp, FunctionId, OpenOrder, Place};

use super::effects::{Access, Effects, Event, Root};
use super::object::Operand;
use super::types::Shape;
use super::{Lowered, Lowerer};
use crate::c::preprocess::sharing;
use crate::c::syntax::ast::{Expr, ExprId, Tokens, Unary};

#[derive(Default)]
pub(super) struct Order {
    /// The expression whose operands are being lowered.
    parent: Option<ExprId>,
    depth: usize,
    /// The events of each finished operand of the expressions that are open.
    operands: Vec<Range<usize>>,
    /// What the latest assignment or step stores to.
    target: Option<Access>,
    sites: Vec<Site>,
}

/// Operands that may run in any order.
struct Site {
    function: FunctionId,
    tokens: Tokens,
    operands: Vec<Vec<Event>>,
}

impl Lowerer<'_> {
    /// Logs what the expression `id`, which `lower` lowers, does.
    pub(super) fn logged(
        &mut self,
        id: ExprId,
        lower: impl FnOnce(&mut Self) -> Lowered<Operand>,
    ) -> Lowered<Operand> {
        let (ast, parent) = (self.ast, self.order.parent.map(|parent| &self.ast[parent]));
        let is_open = match ast[id] {
            Expr::Binary(op, ..) => !matches!(op, BinaryOp::And | BinaryOp::Or),
            ref other => matches!(other, Expr::Assign(..) | Expr::Index(..) | Expr::Call(..)),
        };
        self.as_operand(Some(id), is_open.then(|| ast.expr_tokens(id)), lower, |this, operand, start| {
            if let (Expr::Assign(..) | Expr::Step { .. }, Some(target)) = (&ast[id], this.order.target) {
                this.log_store(target, ast.expr_tokens(id), start);
            }
            let Operand::Object(object) = operand else { return };
            let access = Access::of(&this.program, &object.place);
            match parent {
                Some(&(Expr::Assign(_, target, _) | Expr::Step { operand: target, .. })) if target == id => {
                    this.order.target = Some(access);
                    let is_read = !matches!(parent, Some(Expr::Assign(None, ..)));
                    this.code.events.extend((is_read && object.is_volatile()).then_some(Event::Observed));
                }
                Some(Expr::Unary(Unary::Address, _) | Expr::Member { through_pointer: false, .. }) => {}
                _ if matches!(object.ty.shape, Shape::Array(..)) => {}
                _ => this.code.events.extend(
                    [Event::Read(access)].into_iter().chain(object.is_volatile().then_some(Event::Observed)),
                ),
            }
        })
    }

    /// Lowers an initialiser, whose expressions may run in any order.
    pub(super) fn in_any_order<T>(
        &mut self,
        tokens: Tokens,
        lower: impl FnOnce(&mut Self) -> Lowered<T>,
    ) -> Lowered<T> {
        self.as_operand(None, Some(tokens), lower, |_, _, _| {})
    }

    /// Lowers an expression that does not run.
    pub(super) fn unlogged<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        let (order, events) = (std::mem::take(&mut self.order), std::mem::take(&mut self.code.events));
        let result = lower(self);
        (self.order, self.code.events) = (order, events);
        result
    }

    /// Logs the reads of an operand that was lowered before.
    pub(super) fn log_again(&mut self, operand: &Operand) {
        let mut read = |place: &Place| self.code.events.push(Event::Read(Access::of(&self.program, place)));
        match operand {
            Operand::Value(value) => value.expr.for_each_load(&mut read),
            Operand::Object(object) => {
                object.place.for_each_operand(&mut |part| part.for_each_load(&mut read))
            }
            _ => {}
        }
    }

    /// Fills in `open_orders`. A `const` or `pure` that a function of this file alone is seen to keep
    /// has no meaning, and is dropped.
    pub(super) fn settle_orders(&mut self) {
        let promises = |id: &FunctionId| {
            !self.program[*id].exported
                && ["const", "pure"].iter().any(|&name| self.program[*id].attributes.contains_key(name))
        };
        let promising = self.program.defined_functions().filter(promises).collect_vec();
        if self.order.sites.is_empty() && promising.is_empty() {
            return;
        }
        let effects = Effects::of(&self.program);
        let conflicts = |site: &Site| {
            // Each operand against all before it.
            let mut before = Vec::new();
            site.operands.iter().any(|events| {
                let found = effects.conflict(&before, events);
                before = before.iter().merge(events).dedup().cloned().collect();
                found
            })
        };
        let mut open = self.order.sites.iter().filter(|site| conflicts(site)).collect_vec();
        // An expression comes after those within it, and stands for them.
        open.reverse();
        open.dedup_by(|inner, outer| outer.tokens.contains(inner.tokens.start));
        let open = open.iter().rev().map(|site| (site.function, self.open_order(site.tokens))).collect_vec();
        let kept = itertools::iproduct!(promising, ["const", "pure"])
            .filter(|&(id, name)| {
                effects.summary(id).is_some_and(|summary| summary.is_pure(&self.program, name == "const"))
            })
            .collect_vec();
        open.into_iter().for_each(|(function, order)| self.program[function].open_orders.push(order));
        kept.into_iter().for_each(|(id, name)| _ = self.program[id].attributes.remove(name));
    }

    fn open_order(&self, tokens: Tokens) -> OpenOrder {
        let written = &self.unit.tokens[tokens.range()];
        let written = sharing::write_out(written).unwrap_or(written.into());
        OpenOrder {
            span: self.span(tokens),
            tokens: written.iter().map(|token| self.unit.names.spelling(token)).join(" "),
        }
    }

    /// With `open`, the operands that `lower` lowers may run in any order. `finish` logs what follows
    /// them, and is told where their events start.
    fn as_operand<T>(
        &mut self,
        id: Option<ExprId>,
        open: Option<Tokens>,
        lower: impl FnOnce(&mut Self) -> Lowered<T>,
        finish: impl FnOnce(&mut Self, &T, usize),
    ) -> Lowered<T> {
        if self.order.depth == 0 {
            self.code.events.clear();
            self.order.operands.clear();
        }
        let (start, first) = (self.code.events.len(), self.order.operands.len());
        let parent = std::mem::replace(&mut self.order.parent, id);
        self.order.depth += 1;
        let result = lower(self);
        self.order.depth -= 1;
        self.order.parent = parent;
        let kept =
            open.filter(|_| result.is_ok()).map_or(Ok(()), |tokens| self.keep_site(tokens, start, first));
        self.order.operands.truncate(first);
        let result = kept.and(result)?;
        finish(self, &result, start);
        self.order.operands.push(start..self.code.events.len());
        Ok(result)
    }

    fn keep_site(&mut self, tokens: Tokens, start: usize, first: usize) -> Lowered<()> {
        let (events, ranges) = (&self.code.events, &self.order.operands[first..]);
        let ranges = ranges.iter().filter(|range| !range.is_empty());
        let acts =
            |range: &Range<usize>| events[range.clone()].iter().any(|event| !matches!(event, Event::Read(_)));
        let site = self.code.owner.filter(|_| ranges.clone().count() > 1 && ranges.clone().any(acts));
        if let Some((function, _)) = site {
            let operands = ranges
                .map(|range| events[range.clone()].iter().sorted().dedup().cloned().collect())
                .collect();
            self.order.sites.push(Site { function, tokens, operands });
            self.charge((self.code.events.len() - start) / 16, self.span(tokens))?;
        }
        // A long sum would otherwise look at its first terms again at each operator.
        if self.code.events.len() - start > 64 {
            let distinct = self.code.events.drain(start..).sorted().dedup().collect_vec();
            self.code.events.extend(distinct);
        }
        Ok(())
    }

    /// A store follows the values of its operands, but not their own stores, as in `i = i++`.
    fn log_store(&mut self, target: Access, tokens: Tokens, start: usize) {
        let store = Event::Write(target);
        if let (Root::Variable(var), Some((function, _))) = (target.root, self.code.owner)
            && self.program[var].ty.scalar().is_some()
            && self.code.events[start..].contains(&store)
        {
            self.order.sites.push(Site { function, tokens, operands: vec![vec![store.clone()]; 2] });
        }
        self.code.events.push(store);
    }
}
