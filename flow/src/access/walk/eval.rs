//! The symbolic value of an expression. Signed arithmetic is taken not to overflow.

use presv_ir::{self as ir, BinaryOp, Expr, ExprKind, Scalar, SignedOverflow, UnaryOp, VarId};
use presv_logic::affine::{Affine, Cond, Symbol};

use super::Walker;
use super::state::State;
use crate::access::Origin;
use crate::access::memory::{ObjectKind, Value};
use crate::access::symbols::Operator;

/// What the list assumes of the pointers that a function starts with.
pub(super) const OVERLAP: &str =
    "arrays from outside the file do not overlap in a way on which a directive would race";

impl Walker<'_> {
    pub fn eval(&mut self, state: &mut State, expr: &Expr) -> Value {
        let number = match &expr.kind {
            ExprKind::Load(place) => return self.load(state, place, expr.ty),
            ExprKind::Address(place) => {
                let address = self.locate(state, place);
                return Value::Pointer(address.object, address.offset);
            }
            ExprKind::Function(_) | ExprKind::Text(_) => {
                return Value::Pointer(self.nothing, Affine::default());
            }
            ExprKind::Const(ir::Value::Pointer(pointer)) if *pointer == ir::Pointer::NULL => {
                return Value::Pointer(self.nothing, Affine::default());
            }
            ExprKind::Const(ir::Value::Pointer(_)) => return self.unknown(expr.ty, Vec::new(), false),
            ExprKind::Const(ir::Value::Float(real)) => i128::from(real.to_bits()).into(),
            ExprKind::Const(value) => value.to_integer(expr.ty).unwrap_or(0).into(),
            ExprKind::Cast(operand) if expr.ty != Scalar::Bool => return self.cast(state, operand, expr.ty),
            ExprKind::Select(condition, then, otherwise) => {
                return self.select(state, condition, then, otherwise);
            }
            _ if is_test(expr) => {
                let holds = self.condition(state, expr);
                self.list.symbols.flag(&holds)
            }
            ExprKind::Unary(op, operand) => {
                let operand = self.number(state, operand);
                self.unary(state, *op, operand, expr.ty)
            }
            ExprKind::Binary(op, left, right) => {
                let (left, right) = (self.number(state, left), self.number(state, right));
                let exact = if expr.ty.is_integer() {
                    self.arithmetic(state, *op, &left, &right, expr.ty)
                } else {
                    None
                };
                let may_trap = match op {
                    BinaryOp::Div | BinaryOp::Rem => right.as_constant().is_none_or(|divisor| divisor <= 0),
                    BinaryOp::Shr | BinaryOp::Mul => exact.is_none(),
                    BinaryOp::Shl => exact.is_none() || expr.ty.is_signed(),
                    _ => false,
                };
                if may_trap && expr.ty.is_integer() {
                    self.demand_of_operand(state, Cond::FALSE);
                }
                exact.unwrap_or_else(|| {
                    self.opaque(Operator::Binary(*op, expr.ty), vec![left, right], expr.ty)
                })
            }
            ExprKind::Math(name, operands) => {
                let operands = operands.iter().map(|operand| self.number(state, operand)).collect();
                self.opaque(Operator::Math(name.clone()), operands, expr.ty)
            }
            ExprKind::Distance(left, right, _) => match (self.eval(state, left), self.eval(state, right)) {
                (Value::Pointer(x, a), Value::Pointer(y, b)) if x == y => &a - &b,
                (a, b) => return self.unknown_from(expr.ty, &[a, b]),
            },
            ExprKind::Cast(_) => return self.unknown(expr.ty, Vec::new(), true),
        };
        if number.is_large() {
            self.unknown(expr.ty, number.symbols().collect(), number.is_too_large())
        } else {
            Value::Number(number)
        }
    }

    pub fn number(&mut self, state: &mut State, expr: &Expr) -> Affine {
        self.eval(state, expr).form().clone()
    }

    /// Evaluates what the program itself read at another place, so that nothing is listed.
    pub fn silently(&mut self, state: &mut State, expr: &Expr) -> Affine {
        let was_silent = std::mem::replace(&mut self.silent, true);
        let number = self.number(state, expr);
        self.silent = was_silent;
        number
    }

    /// When `expr` is not zero.
    pub fn condition(&mut self, state: &mut State, expr: &Expr) -> Cond {
        let holds = match &expr.kind {
            ExprKind::Unary(UnaryOp::Not, operand) => self.condition(state, operand).negated(),
            ExprKind::Cast(operand) if is_test(expr) => self.condition(state, operand),
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let (first, outer) = (self.condition(state, left), self.speculating);
                let guard = if *op == BinaryOp::And { first.clone() } else { first.negated() };
                if self.is_speculative(state, left) {
                    self.speculating = outer.or(Some(state.context.path.len()));
                }
                let second = self.guarded(state, &guard, |walker, state| walker.condition(state, right));
                self.speculating = outer;
                let both = [first].into_iter().chain(second);
                if *op == BinaryOp::And { Cond::all(both) } else { Cond::any(both) }
            }
            ExprKind::Binary(op, left, right) if op.is_comparison() => {
                let (a, b) = (self.eval(state, left), self.eval(state, right));
                self.comparison(*op, a, b, left.ty)
            }
            _ => match self.eval(state, expr) {
                Value::Number(number) if expr.ty.is_integer() => self.list.symbols.truth(&number),
                other => Cond::nonzero(self.unknown_from(Scalar::Bool, &[other]).form().clone()),
            },
        };
        if holds.is_large() { Cond::nonzero(self.list.symbols.flag(&holds)) } else { holds }
    }

    /// Any value of type `ty`.
    pub fn unknown(&mut self, ty: Scalar, from: Vec<Symbol>, varies: bool) -> Value {
        let symbol = self.list.symbols.fresh(ty.range(), from, varies);
        self.named_by(symbol, ty)
    }

    /// The value that a symbol stands for: itself, or an address.
    pub fn named_by(&mut self, identity: Symbol, ty: Scalar) -> Value {
        if ty != Scalar::Pointer {
            return Value::Number(identity.into());
        }
        let born = self.list.symbols[identity].born;
        let objects = &mut self.list.objects;
        let new = || objects.add(ObjectKind::Unknown { identity, delivered: false }, born, true);
        Value::Pointer(*self.pointees.entry(identity).or_insert_with(new), Affine::default())
    }

    /// What a parameter or a global holds at the start.
    pub fn input(&mut self, var: VarId, ty: Scalar) -> Value {
        if ty == Scalar::Pointer {
            return self.separate_input();
        }
        let symbol = self.list.symbols.fresh(ty.range(), Vec::new(), false);
        if ty.is_integer() {
            self.list.symbols[symbol].origin = Origin::Input(var);
        }
        Value::Number(symbol.into())
    }

    pub fn separate_input(&mut self) -> Value {
        Value::Pointer(self.list.objects.add(ObjectKind::Input, 0, true), Affine::default())
    }

    fn unknown_from(&mut self, ty: Scalar, operands: &[Value]) -> Value {
        let from = operands.iter().flat_map(|operand| operand.symbols(&self.list.objects)).collect();
        self.unknown(ty, from, false)
    }

    fn opaque(&mut self, operator: Operator, operands: Vec<Affine>, ty: Scalar) -> Affine {
        self.list.symbols.applied(operator, operands, ty.range(), |_| Vec::new())
    }

    /// Evaluates what only runs when `guard` holds, unless it never does.
    fn guarded<T>(
        &mut self,
        state: &mut State,
        guard: &Cond,
        run: impl FnOnce(&mut Self, &mut State) -> T,
    ) -> Option<T> {
        if guard.as_constant() == Some(false) {
            return None;
        }
        let length = state.context.path.len();
        state.assume(guard);
        let result = run(self, state);
        state.shorten_path(length);
        Some(result)
    }

    fn select(&mut self, state: &mut State, condition: &Expr, then: &Expr, otherwise: &Expr) -> Value {
        let holds = self.condition(state, condition);
        let fails = holds.negated();
        let a = self.guarded(state, &holds, |walker, state| walker.eval(state, then));
        let b = self.guarded(state, &fails, |walker, state| walker.eval(state, otherwise));
        match (a, b) {
            (Some(a), Some(b)) => self.list.merged((&holds, &a), (&fails, &b)),
            (a, b) => a.or(b).unwrap_or_else(|| self.unknown(then.ty, Vec::new(), true)),
        }
    }

    fn cast(&mut self, state: &mut State, operand: &Expr, to: Scalar) -> Value {
        let value = self.eval(state, operand);
        match (&value, to.range()) {
            (Value::Pointer(..), _) if to == Scalar::Pointer => value,
            (Value::Number(_), _) if to.holds(operand.ty) => value,
            (Value::Number(number), Some(range)) if operand.ty.is_integer() => {
                Value::Number(self.list.symbols.wrapped(number, range, &state.context.path))
            }
            (Value::Number(number), _) if to != Scalar::Pointer => {
                if to.is_integer() {
                    self.demand_of_operand(state, Cond::FALSE);
                }
                Value::Number(self.opaque(Operator::Cast(operand.ty, to), vec![number.clone()], to))
            }
            _ => self.unknown_from(to, &[value]),
        }
    }

    pub fn comparison(&mut self, op: BinaryOp, left: Value, right: Value, ty: Scalar) -> Cond {
        let is_equality = matches!(op, BinaryOp::Eq | BinaryOp::Ne);
        let (a, b) = match (&left, &right) {
            (Value::Number(a), Value::Number(b)) if ty.is_integer() => (a, b),
            // An allocation may have failed, so equality is never decided.
            (Value::Pointer(x, a), Value::Pointer(y, b)) if x == y && !is_equality => (a, b),
            (Value::Number(a), Value::Number(b)) => {
                return Cond::nonzero(self.opaque(
                    Operator::Binary(op, ty),
                    vec![a.clone(), b.clone()],
                    Scalar::Bool,
                ));
            }
            _ => return Cond::nonzero(self.unknown_from(Scalar::Bool, &[left, right]).form().clone()),
        };
        match op {
            BinaryOp::Lt => Cond::less(a, b),
            BinaryOp::Le => Cond::at_most(a, b),
            BinaryOp::Gt => Cond::less(b, a),
            BinaryOp::Ge => Cond::at_most(b, a),
            BinaryOp::Ne => self.list.symbols.truth(&(a - b)),
            _ => self.list.symbols.truth(&(a - b)).negated(),
        }
    }

    fn unary(&mut self, state: &State, op: UnaryOp, operand: Affine, ty: Scalar) -> Affine {
        match (op, ty) {
            (UnaryOp::Neg, Scalar::Int { .. }) => self.in_type(state, -&operand, ty),
            (UnaryOp::BitNot, Scalar::Int { .. }) => self.in_type(state, &-&operand + -1, ty),
            (UnaryOp::Abs, Scalar::Int { .. }) => {
                let magnitude = self.list.symbols.max(&operand, &-&operand);
                self.in_type(state, magnitude, ty)
            }
            _ => self.opaque(Operator::Unary(op, ty), vec![operand], ty),
        }
    }

    fn in_type(&mut self, state: &State, exact: Affine, ty: Scalar) -> Affine {
        let wraps =
            !ty.is_signed() || self.summaries.program.dialect.signed_overflow == SignedOverflow::Wraps;
        match ty.range() {
            Some(range) if wraps => self.list.symbols.wrapped(&exact, range, &state.context.path),
            Some(range) if self.speculating.is_some() => {
                self.demand_of_operand(state, Cond::within(&exact, range));
                exact
            }
            _ => exact,
        }
    }

    /// `None` for an operation without a model.
    fn arithmetic(
        &mut self,
        state: &State,
        op: BinaryOp,
        a: &Affine,
        b: &Affine,
        ty: Scalar,
    ) -> Option<Affine> {
        let positive = b.as_constant().filter(|&value| 0 < value && value <= 1 << 64);
        let power = b.as_constant().filter(|count| (0..64).contains(count)).map(|count| 1_i128 << count);
        let symbols = &mut self.list.symbols;
        Some(match op {
            _ if ty == Scalar::Bool => return None,
            BinaryOp::Add => self.in_type(state, a + b, ty),
            BinaryOp::Sub => self.in_type(state, a - b, ty),
            BinaryOp::Mul => self.in_type(state, times(a, b)?, ty),
            BinaryOp::Min => symbols.min(a, b),
            BinaryOp::Max => symbols.max(a, b),
            BinaryOp::FloorDiv => symbols.floor(a, positive?),
            BinaryOp::CeilDiv => -&symbols.floor(&-a, positive?),
            BinaryOp::Shr => symbols.floor(a, power?),
            BinaryOp::Shl => symbols.wrapped(&times(a, &power?.into())?, ty.range()?, &state.context.path),
            BinaryOp::Div if positive.is_some() => self.quotient(state, a, positive?),
            BinaryOp::Div if b.as_constant().is_none() => {
                let facts = |quotient: &Affine| vec![quotient_fact(a, quotient)];
                symbols.applied(Operator::Binary(op, ty), vec![a.clone(), b.clone()], ty.range(), facts)
            }
            BinaryOp::Rem if positive.is_some() => a - &times(&self.quotient(state, a, positive?), b)?,
            BinaryOp::Rem => {
                let facts = |rest: &Affine| vec![remainder_fact(a, b, rest)];
                symbols.applied(Operator::Binary(op, ty), vec![a.clone(), b.clone()], None, facts)
            }
            BinaryOp::BitAnd if positive.is_some_and(|mask| (mask + 1).count_ones() == 1) => {
                a - &times(&symbols.floor(a, positive? + 1), &(b + 1))?
            }
            BinaryOp::BitXor if positive == Some(1) => &(&symbols.floor(a, 2).scaled(4) - a) + 1,
            _ => {
                let [a, b] = [a, b].map(|operand| Some(ir::Value::wrapped(operand.as_constant()?, ty)));
                ir::ops::binary(op, a?, b?, ty).ok()?.to_integer(ty)?.into()
            }
        })
    }

    /// C's division by a positive constant.
    fn quotient(&mut self, state: &State, dividend: &Affine, divisor: i128) -> Affine {
        let symbols = &mut self.list.symbols;
        let down = symbols.floor(dividend, divisor);
        if symbols.interval_on(dividend, &state.context.path).at_least(0) {
            return down;
        }
        let up = -&symbols.floor(&-dividend, divisor);
        symbols.choice(&Cond::at_least_zero(dividend.clone()), &down, &up)
    }
}

/// `None` when a coefficient would not fit.
fn times(a: &Affine, b: &Affine) -> Option<Affine> {
    a.times(b).filter(|product| !product.is_too_large())
}

/// Is it an operator that gives 0 or 1?
fn is_test(expr: &Expr) -> bool {
    match expr.kind {
        ExprKind::Unary(UnaryOp::Not, _) | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, ..) => true,
        ExprKind::Binary(op, ..) => op.is_comparison(),
        ExprKind::Cast(_) => expr.ty == Scalar::Bool,
        _ => false,
    }
}

/// What holds of `quotient = a / b`: it is no further from zero than `a`.
fn quotient_fact(a: &Affine, quotient: &Affine) -> Cond {
    let between = |low: &Affine, high: &Affine| {
        Cond::all([Cond::at_most(low, quotient), Cond::at_most(quotient, high)])
    };
    Cond::any([between(&-a, a), between(a, &-a)])
}

/// What holds of `rest = a % b`: enough for a subscript that wraps around once.
fn remainder_fact(a: &Affine, b: &Affine, rest: &Affine) -> Cond {
    let (zero, once_less) = (Affine::default(), a - b);
    Cond::any([
        Cond::less(a, &zero),
        Cond::at_most(b, &zero),
        Cond::all([Cond::less(a, b), Cond::equal(rest, a)]),
        Cond::all([Cond::at_most(b, a), Cond::less(&once_less, b), Cond::equal(rest, &once_less)]),
        Cond::all([Cond::at_most(b, &once_less), Cond::at_least_zero(rest.clone()), Cond::less(rest, b)]),
    ])
}
