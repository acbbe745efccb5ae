//! Branches: on the counters and parameters, which the tree keeps, and on data, which become guards.

use presv_ir::{BinaryOp, BlockId, ConstructKind, Expr, Scalar, UnaryOp};
use presv_logic::affine::{Atom, Cond, Term};

use super::evaluate::Values;
use super::flow::Point;
use super::walk::{Ending, Walker};
use super::{Branch, Formula, Node, NotAffine, Operator, Store};

impl Walker<'_> {
    pub(super) fn branch(
        &mut self,
        condition: Cond,
        targets: [BlockId; 2],
        join: Option<BlockId>,
        out: &mut Vec<Node>,
    ) -> Result<(), NotAffine> {
        let (span, facts, before) = (self.eval.span, self.eval.facts.len(), self.eval.values.clone());
        self.eval.learn(&condition);
        let then = self.side(targets[0], join)?;
        let after_then = std::mem::replace(&mut self.eval.values, before);
        self.eval.facts.truncate(facts);
        if Some(targets[1]) != join {
            self.eval.learn(&condition.negated());
        }
        let otherwise = self.side(targets[1], join)?;
        self.eval.facts.truncate(facts);
        self.merge(after_then, join, |then, otherwise| {
            Some(Term::select(condition.clone(), then, otherwise))
        });
        out.push(Node::If(Branch { condition, then, otherwise, span }));
        Ok(())
    }

    /// Stores the condition in a flag, which then guards each statement of the two sides.
    pub(super) fn branch_on_data(
        &mut self,
        condition: &Expr,
        targets: [BlockId; 2],
        join: Option<BlockId>,
        out: &mut Vec<Node>,
    ) -> Result<(), NotAffine> {
        if join.is_none() {
            return Err(self.eval.refuse("a return that depends on data"));
        }
        let (outer, before) = (self.guard.clone(), self.eval.values.clone());
        let within = |condition| match outer.clone() {
            Some(outer) => {
                Formula::Apply(Operator::Binary(BinaryOp::And), Scalar::Bool, vec![outer, condition])
            }
            None => condition,
        };
        let id = self.fresh_id();
        let mut flag = self.scalar(Store::Flag(id), Scalar::Bool);
        flag.subscripts =
            (0..self.loops.len() as u32).map(|depth| Term::atom(Atom::Counter(depth))).collect();
        flag.extents = vec![None; self.loops.len()].into();
        let value = within(self.eval.formula(condition)?);
        self.emit(flag.clone(), value, None, out);
        let flag = Formula::Load(flag);

        self.guard = Some(flag.clone());
        let mut then = self.side(targets[0], join)?;
        let after_then = std::mem::replace(&mut self.eval.values, before);
        self.guard =
            Some(within(Formula::Apply(Operator::Unary(UnaryOp::Not), Scalar::Bool, vec![flag.clone()])));
        let mut otherwise = self.side(targets[1], join)?;
        self.merge(after_then, join, |_, _| None);

        let is_check = |node: &Node| matches!(node, Node::Check(_));
        let statements = (
            then.iter().filter(|node| !is_check(node)).count(),
            otherwise.iter().filter(|node| !is_check(node)).count(),
        );
        if statements == (1, 1)
            && let (Some(Node::Statement(first)), Some(Node::Statement(second))) =
                (then.last(), otherwise.last_mut())
            && first.target == second.target
            && first.guard.as_ref() == Some(&flag)
            && second.guard == self.guard
        {
            second.value = Formula::apply(
                Operator::Select,
                first.target.ty,
                vec![flag, first.value.clone(), second.value.clone()],
            );
            (second.guard, second.span) = (outer.clone(), first.span.to(second.span));
            then.pop();
        }
        self.guard = outer;
        if then.iter().chain(&otherwise).any(|node| self.waits_for_team(node)) {
            return Err(self.eval.refuse("a barrier that depends on data"));
        }
        out.extend(then.into_iter().chain(otherwise));
        Ok(())
    }

    fn waits_for_team(&self, node: &Node) -> bool {
        match node {
            Node::Barrier => true,
            Node::Construct(claim) => !matches!(
                self.flow.body[claim.construct].kind,
                ConstructKind::Parallel { .. } | ConstructKind::Simd { .. } | ConstructKind::Ivdep
            ),
            Node::Loop(inner) => inner.body.iter().any(|node| self.waits_for_team(node)),
            Node::If(branch) => {
                branch.then.iter().chain(&branch.otherwise).any(|node| self.waits_for_team(node))
            }
            _ => false,
        }
    }

    fn side(&mut self, start: BlockId, join: Option<BlockId>) -> Result<Vec<Node>, NotAffine> {
        let mut nodes = Vec::new();
        match (self.run(Point::start(start), join, true, &mut nodes)?, join) {
            (Ending::Arrived, Some(_)) | (Ending::Returned, None) => Ok(nodes),
            _ => Err(self.eval.refuse("this way out of a loop")),
        }
    }

    /// Joins the values at hand with those of the other way to `join`.
    fn merge(&mut self, first: Values, join: Option<BlockId>, combine: impl Fn(Term, Term) -> Option<Term>) {
        let Some(join) = join else { return };
        let second = std::mem::take(&mut self.eval.values);
        for &var in first.keys().chain(second.keys().filter(|var| !first.contains_key(var))) {
            if self.flow.is_live(Point::start(join), var) {
                let [one, other] = [&first, &second]
                    .map(|values| values.get(&var).cloned().unwrap_or_else(|| Term::atom(Atom::Param(var))));
                self.settle(var, if one == other { Some(one) } else { combine(one, other) });
            }
        }
    }
}
