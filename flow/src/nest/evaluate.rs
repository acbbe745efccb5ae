//! Turns expressions into terms, conditions and formulas.

use std::sync::Arc;

use presv_ir::{BinaryOp, Expr, ExprKind, Place, Scalar, Span, Type, UnaryOp, Value, VarId};
use presv_logic::affine::{Affine, Atom, Cond, MAX_SIZE, Term};
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow::Flow;
use super::formula::arithmetic;
use super::{Access, Check, CheckKind, Formula, NotAffine, Operator, Overflow, Store};

pub(super) type Values = FxHashMap<VarId, Term>;

pub(super) struct Evaluator<'a> {
    flow: &'a Flow<'a>,
    /// The integer scalars that are not tracked.
    pub data: FxHashSet<VarId>,
    /// The tracked variables that no longer hold their values from entry.
    pub values: Values,
    /// Forms that are at least zero here.
    pub facts: Vec<Affine>,
    /// What the expressions so far need, for the caller to take.
    pub checks: Vec<Check>,
    /// The instruction at hand.
    pub span: Span,
    pub overflow: Overflow,
    in_subscript: bool,
    fixed_extents: FxHashMap<VarId, Arc<[Option<Term>]>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(flow: &'a Flow<'a>, data: FxHashSet<VarId>, overflow: Overflow) -> Evaluator<'a> {
        let (values, facts, checks, span, fixed_extents) = Default::default();
        Evaluator { flow, data, values, facts, checks, span, overflow, in_subscript: false, fixed_extents }
    }

    pub fn is_tracked(&self, var: VarId) -> bool {
        matches!(self.flow.program[var].ty, Type::Scalar(ty) if ty.is_integer()) && !self.data.contains(&var)
    }

    pub fn value_of(&self, var: VarId) -> Term {
        self.values.get(&var).cloned().unwrap_or_else(|| Term::atom(Atom::Param(var)))
    }

    /// The exact value of an integer expression. On failure no check is left behind.
    pub fn term(&mut self, expr: &Expr) -> Option<Term> {
        self.attempt(|this| this.exact(expr).filter(|term| !term.has(&mut |atom| *atom == Atom::TooLarge)))
    }

    /// Like [`Evaluator::term`], for the truth of an expression.
    pub fn condition(&mut self, expr: &Expr) -> Option<Cond> {
        self.attempt(|this| this.truth(expr).filter(|condition| !condition.has(&mut is_nonlinear)))
    }

    pub fn formula(&mut self, expr: &Expr) -> Result<Formula, NotAffine> {
        let before = self.checks.len();
        if expr.ty.is_integer()
            && let Some(term) = self.term(expr)
        {
            // In a value, arithmetic that may wrap is better kept as it is than proved not to.
            if !self.may_wrap_since(before) && !term.has(&mut is_nonlinear) {
                return Ok(Formula::Index(term, expr.ty));
            }
            self.checks.truncate(before);
        }
        let (operator, operands): (_, Vec<&Expr>) = match &expr.kind {
            _ if expr.ty == Scalar::Pointer => return Err(self.refuse("a pointer")),
            ExprKind::Const(value) => return Ok(Formula::constant(*value, expr.ty)),
            ExprKind::Load(place) => match (self.attempt(|this| this.access(place).ok()), place.root()) {
                (Some(access), _) => return Ok(Formula::Load(access)),
                (None, Some(var)) if !self.flow.written.contains(&var) && !place.path.is_empty() => {
                    (Operator::Lookup(var), place.subscripts().collect())
                }
                _ => return self.access(place).map(Formula::Load),
            },

            ExprKind::Unary(op, operand) => (Operator::Unary(*op), vec![operand]),
            ExprKind::Binary(op, left, right) => (Operator::Binary(*op), vec![left, right]),
            ExprKind::Cast(operand) => (Operator::Cast, vec![operand]),
            ExprKind::Select(condition, then, otherwise) => {
                (Operator::Select, vec![condition, then, otherwise])
            }
            ExprKind::Math(name, operands) => (Operator::Math(name.clone()), operands.iter().collect()),
            _ => return Err(self.refuse("a pointer")),
        };
        let mut formulas: Vec<Formula> = Vec::with_capacity(operands.len());
        for (position, operand) in operands.into_iter().enumerate() {
            let before = self.checks.len();
            formulas.push(self.formula(operand)?);
            match &formulas[0] {
                _ if !operator.is_lazy_in(position) => {}
                Formula::Index(first, _) => {
                    let is_false = Cond::equal(first, &Term::constant(0));
                    let runs_if_false = position == 2 || operator == Operator::Binary(BinaryOp::Or);
                    self.excuse_since(before, &if runs_if_false { is_false.negated() } else { is_false });
                }
                _ => self.checks[before..].iter_mut().for_each(|check| check.certain = false),
            }
        }
        let (is_conversion, is_choice) = (operator == Operator::Cast, operator == Operator::Select);
        let indices: Vec<_> =
            formulas.iter().filter(|it| matches!(it, Formula::Index(..))).cloned().collect();
        let formula = Formula::apply(operator, expr.ty, formulas);
        // Folding removes an operation, but neither its overflow nor its use of the operands. And a
        // converted index is matched by its value alone.
        let folded = if let Formula::Index(term, _) = &formula { Some(term) } else { None };
        if is_conversion || (folded.is_some() && !is_choice && !expr.passes_overflow()) {
            for index in &indices {
                if let Formula::Index(term, ty) = index {
                    self.note_use(CheckKind::Overflow, term, *ty);
                }
            }
        }
        if let Some(term) =
            folded.filter(|_| matches!(expr.kind, ExprKind::Binary(..)) && expr.ty.is_signed())
        {
            self.note_operation(expr, term).ok_or(self.refuse("this overflow"))?;
        }
        Ok(formula)
    }

    pub fn access(&mut self, place: &Place) -> Result<Access, NotAffine> {
        let refuse = |what| NotAffine { span: place.span, what };
        let var = place.root().filter(|&var| !self.is_tracked(var)).ok_or(refuse("this access"))?;
        let ty = self.flow.program[var]
            .cell_type()
            .filter(|&ty| ty != Scalar::Pointer)
            .ok_or(refuse("a pointer"))?;
        let outside = std::mem::replace(&mut self.in_subscript, true);
        let subscripts: Option<Vec<_>> =
            place.subscripts().map(|it| self.subscript(var, it.unwidened())).collect();
        self.in_subscript = outside;
        let subscripts = subscripts.ok_or(refuse("this subscript"))?;
        let extents = match self.fixed_extents.get(&var) {
            Some(extents) => extents.clone(),
            None => {
                // The declaration has made the checks.
                let before = self.checks.len();
                let extents: Arc<[_]> = self.extents(var)?.into();
                self.checks.truncate(before);
                if self.flow.has_fixed_extents(var) {
                    self.fixed_extents.insert(var, extents.clone());
                }
                extents
            }
        };
        if extents.len() != subscripts.len() {
            return Err(refuse("this access"));
        }
        Ok(Access { store: Store::Var(var), subscripts, extents, ty, span: place.span })
    }

    fn subscript(&mut self, array: VarId, subscript: &Expr) -> Option<Term> {
        let term = self.term(subscript)?;
        match self.overflow {
            Overflow::AtOperations => self.require_fit(CheckKind::Subscript(array), &term, subscript.ty),
            _ => self.note_use(CheckKind::Subscript(array), &term, subscript.ty),
        }
        Some(term)
    }

    /// The extents of a variable, with the checks that declaring it makes.
    pub fn extents(&mut self, var: VarId) -> Result<Vec<Option<Term>>, NotAffine> {
        let variable = &self.flow.program[var];
        let evaluate = |extent: Option<&Expr>| {
            let Some(extent) = extent else { return Ok(None) };
            let term =
                self.term(extent).ok_or(NotAffine { span: variable.span, what: "this array's extent" })?;
            self.note_use(CheckKind::Overflow, &term, extent.ty);
            self.require(CheckKind::Extent, Cond::at_most(&Term::constant(0), &term));
            // As a distance between addresses, a larger extent is negative.
            if extent.ty == Scalar::UNSIGNED_LONG && !term.has(&mut is_nonlinear) {
                self.require(CheckKind::Extent, Cond::at_most(&term, &Term::constant(i64::MAX.into())));
            }
            Ok(Some(term))
        };
        variable.ty.extents().into_iter().map(evaluate).collect()
    }

    pub fn require(&mut self, kind: CheckKind, holds: Cond) {
        if holds != Cond::TRUE {
            self.checks.push(Check { holds, or_fits: None, kind, certain: true, span: self.span });
        }
    }

    pub fn may_wrap_since(&self, before: usize) -> bool {
        self.checks[before..].iter().any(|check| matches!(check.kind, CheckKind::Exact | CheckKind::Assumed))
    }

    /// Notes what a condition says about signs, which spares `/` and `%` a case.
    pub fn learn(&mut self, condition: &Cond) {
        for part in condition.conjuncts() {
            if let Cond::AtLeastZero(form) = part {
                self.facts.push(form.clone());
            }
        }
    }

    pub fn refuse(&self, what: &'static str) -> NotAffine {
        NotAffine { span: self.span, what }
    }

    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let before = self.checks.len();
        let outcome = work(self);
        if outcome.is_none() {
            self.checks.truncate(before);
        }
        outcome
    }

    fn excuse_since(&mut self, before: usize, excuse: &Cond) {
        for check in &mut self.checks[before..] {
            check.holds = Cond::any([excuse.clone(), std::mem::replace(&mut check.holds, Cond::TRUE)]);
        }
    }

    /// Evaluates an operand that runs only where `condition` holds.
    fn under<T>(&mut self, condition: &Cond, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let (facts, checks) = (self.facts.len(), self.checks.len());
        self.learn(condition);
        let outcome = work(self);
        self.facts.truncate(facts);
        if self.checks.len() > checks {
            self.excuse_since(checks, &condition.negated());
        }
        outcome
    }

    fn is_known(&self, condition: &Cond) -> bool {
        condition.conjuncts().iter().all(|part| {
            matches!(part, Cond::AtLeastZero(form)
                if self.facts.iter().any(|fact| fact.terms() == form.terms() && fact.offset() <= form.offset()))
        })
    }

    /// The value of an operand that no overflow may reach.
    fn number(&mut self, expr: &Expr) -> Option<Term> {
        let term = self.exact(expr)?;
        self.note_use(CheckKind::Overflow, &term, expr.ty);
        Some(term)
    }

    /// The value of an integer, or of a `double` that holds a whole number, such as `floor(n / 32.0)`.
    fn exact(&mut self, expr: &Expr) -> Option<Term> {
        let operand_of = if expr.passes_overflow() { Self::exact } else { Self::number };
        let ty = expr.ty;
        if !ty.is_integer() && ty != Scalar::Double {
            return None;
        }
        let term = match &expr.kind {
            ExprKind::Const(Value::Float(real)) => {
                return (real.fract() == 0.0 && real.abs() < 1e9).then(|| Term::constant(*real as i128));
            }
            ExprKind::Const(value) => return value.to_integer(ty).map(Term::constant),
            ExprKind::Load(place) => {
                return place.as_var().filter(|&var| self.is_tracked(var)).map(|var| self.value_of(var));
            }
            ExprKind::Cast(_) | ExprKind::Unary(..) | ExprKind::Binary(..) if ty == Scalar::Bool => {
                return self.truth(expr).map(Term::truth);
            }
            ExprKind::Select(condition, then, otherwise) => {
                let condition = self.truth(condition)?;
                let then = self.under(&condition, |this| this.exact(then))?;
                let otherwise = self.under(&condition.negated(), |this| this.exact(otherwise))?;
                return Some(Term::select(condition, then, otherwise)).filter(|term| term.size() <= MAX_SIZE);
            }
            ExprKind::Cast(operand) => {
                let term = self.number(operand)?;
                if !ty.holds(operand.ty) && (ty != Scalar::Double || operand.ty.size() > 4) {
                    self.require_exact(&term, ty)?;
                }
                return Some(term);
            }
            ExprKind::Math(name, operands) => {
                let [Expr { kind: ExprKind::Binary(BinaryOp::Div, numerator, divisor), .. }] = &operands[..]
                else {
                    return None;
                };
                let op = match &**name {
                    "floor" => BinaryOp::FloorDiv,
                    "ceil" => BinaryOp::CeilDiv,
                    _ => return None,
                };
                return arithmetic(op, &self.number(numerator)?, &self.number(divisor)?, &|_| false);
            }
            ExprKind::Unary(op, operand) => {
                let term = operand_of(self, operand)?;
                match op {
                    UnaryOp::Neg => term.scaled(-1),
                    UnaryOp::Abs => term.scaled(-1).max(term),
                    UnaryOp::BitNot if ty.is_signed() => term.scaled(-1).offset(-1),
                    _ => return None,
                }
            }
            ExprKind::Binary(op, left, right) => {
                use BinaryOp::*;
                let (left, right) = (operand_of(self, left)?, operand_of(self, right)?);
                let count_fits =
                    || right.as_constant().is_some_and(|count| count < i128::from(ty.size() * 8));
                if (matches!(op, Shl | Shr) && !count_fits())
                    || (ty.is_floating() && !matches!(op, Add | Sub | Mul))
                {
                    return None;
                }
                let is_natural = |condition: &Cond| {
                    self.is_known(condition)
                        || (!ty.is_signed() && *condition == Cond::at_most(&Term::constant(0), &left))
                };
                let term = arithmetic(*op, &left, &right, &is_natural)?;
                match op {
                    Add | Sub | Mul => term,
                    Div if right.as_constant() == Some(-1) => term,
                    Shl => return self.require_exact(&term, ty).map(|()| term),
                    _ => return Some(term),
                }
            }
            _ => return None,
        };
        if ty.is_signed() {
            self.note_operation(expr, &term)?
        } else {
            self.require_exact(&term, ty)?
        }
        Some(term)
    }

    /// A signed operation has this result. `None` if it always overflows, and so is left to run as data.
    fn note_operation(&mut self, expr: &Expr, result: &Term) -> Option<()> {
        let (low, high) = expr.ty.range()?;
        match (result.as_constant(), self.overflow) {
            (Some(constant), _) => (low..=high).contains(&constant).then_some(())?,
            (None, Overflow::Nowhere) => {}
            (None, Overflow::AtUses) if expr.passes_overflow() => {
                self.require_fit(CheckKind::Cancelling, result, expr.ty)
            }
            (None, _) => self.require_fit(CheckKind::Overflow, result, expr.ty),
        }
        Some(())
    }

    /// The check for a use takes the place of the one for the operation that has just given the value.
    fn note_use(&mut self, kind: CheckKind, term: &Term, ty: Scalar) {
        let is_input = |form: &Affine| {
            matches!(form.terms(), [(Atom::Param(var), 1)]
            if form.offset() == 0 && self.flow.program[*var].cell_type().is_some_and(|own| ty.holds(own)))
        };
        let fits = |constant| ty.range().is_some_and(|(low, high)| (low..=high).contains(&constant));
        if self.overflow != Overflow::AtUses
            || !ty.is_signed()
            || term.as_constant().is_some_and(fits)
            || term.as_affine().is_some_and(is_input)
        {
            return;
        }
        self.require_fit(kind, term, ty);
        if let [.., operation, using] = &self.checks[..]
            && operation.kind == CheckKind::Cancelling
            && operation.or_fits == using.or_fits
            && operation.holds == Cond::FALSE
            && operation.certain
        {
            self.checks.swap_remove(self.checks.len() - 2);
        }
    }

    fn require_fit(&mut self, kind: CheckKind, term: &Term, ty: Scalar) {
        self.checks.push(Check {
            holds: Cond::FALSE,
            or_fits: Some((term.clone(), ty)),
            kind,
            certain: true,
            span: self.span,
        });
    }

    /// That a value does not wrap.
    fn require_exact(&mut self, term: &Term, ty: Scalar) -> Option<()> {
        let kind = CheckKind::Exact;
        // Well below 2^53, so that a rounded quotient has the floor of the exact one.
        const WHOLE_DOUBLES: (i128, i128) = (-(1 << 50), 1 << 50);
        let (low, high) = ty.range().unwrap_or(WHOLE_DOUBLES);
        let fits = [Cond::at_most(&Term::constant(low), term), Cond::at_most(term, &Term::constant(high))];
        // What always wraps is left to run as data.
        (!fits.contains(&Cond::FALSE)).then_some(())?;
        let is_wide = ty.is_integer() && ty.size() == 8;
        let scales_counter = |form: &Affine| {
            form.terms()
                .iter()
                .any(|(atom, factor)| matches!(atom, Atom::Counter(_) | Atom::Free(_)) && *factor > 1)
        };
        if is_wide && term.has(&mut is_nonlinear) {
            self.require(CheckKind::Assumed, Cond::all(fits));
        } else if is_wide && self.in_subscript && term.as_affine().is_some_and(scales_counter) {
            [kind, CheckKind::Assumed].into_iter().zip(fits).for_each(|(kind, end)| self.require(kind, end));
        } else {
            self.require(kind, Cond::all(fits));
        }
        Some(())
    }

    fn truth(&mut self, expr: &Expr) -> Option<Cond> {
        use BinaryOp::*;
        let zero = Term::constant(0);
        let condition = match &expr.kind {
            ExprKind::Unary(UnaryOp::Not | UnaryOp::BitNot, operand) if expr.ty == Scalar::Bool => {
                self.truth(operand)?.negated()
            }
            ExprKind::Cast(operand) if expr.ty == Scalar::Bool || operand.ty == Scalar::Bool => {
                self.truth(operand)?
            }
            ExprKind::Binary(op @ (And | Or), left, right) => {
                let left = self.truth(left)?;
                if *op == And {
                    let right = self.under(&left, |this| this.truth(right))?;
                    Cond::all([left, right])
                } else {
                    let right = self.under(&left.negated(), |this| this.truth(right))?;
                    Cond::any([left, right])
                }
            }
            ExprKind::Binary(op @ (BitAnd | BitOr), left, right) if expr.ty == Scalar::Bool => {
                let both = [self.truth(left)?, self.truth(right)?];
                if *op == BitAnd { Cond::all(both) } else { Cond::any(both) }
            }
            ExprKind::Binary(op @ (Eq | Ne), left, right) if right.as_integer() == Some(0) => {
                let is_zero = Cond::equal(&self.number_for_zero_test(left)?, &zero);
                if *op == Eq { is_zero } else { is_zero.negated() }
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                let (left, right) = (self.number(left)?, self.number(right)?);
                match op {
                    _ if left.size() * right.size() > MAX_SIZE => return None,
                    Eq => Cond::equal(&left, &right),
                    Ne => Cond::equal(&left, &right).negated(),
                    Lt => Cond::less(&left, &right),
                    Le => Cond::at_most(&left, &right),
                    Gt => Cond::less(&right, &left),
                    _ => Cond::at_most(&right, &left),
                }
            }
            ExprKind::Unary(..) | ExprKind::Binary(..) if expr.ty == Scalar::Bool => return None,
            _ => Cond::equal(&self.number_for_zero_test(expr)?, &zero).negated(),
        };
        (condition.size() <= MAX_SIZE).then_some(condition)
    }

    /// A term that is zero where the expression is. The sign does not matter to divisibility.
    fn number_for_zero_test(&mut self, expr: &Expr) -> Option<Term> {
        match &expr.kind {
            ExprKind::Binary(BinaryOp::Rem, left, right) => {
                arithmetic(BinaryOp::Rem, &self.number(left)?, &self.number(right)?, &|_| true)
            }
            _ => self.number(expr),
        }
    }
}

/// Products may stand in subscripts and extents only.
fn is_nonlinear(atom: &Atom) -> bool {
    matches!(atom, Atom::Product(_) | Atom::TooLarge)
}
