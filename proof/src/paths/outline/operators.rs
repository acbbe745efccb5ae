//! Expressions as terms, with the conditions under which each operator is defined.
//!
//! A signed result is the mathematical one. That it fits its type is a condition like the others.

use presv_flow::kernel::flat::{BITS_OF, WITH_BITS};
use presv_ir::wide::WideOp;
use presv_ir::{BinaryOp, Expr, ExprKind, Scalar, Trap, Type, UnaryOp};
use presv_logic::term::{BitOp, FloatOp, Range, Sort, Term, Terms};

use super::meaning::Bindings;
use super::values::{constant, number, sort_of};
use super::{Hazard, Meaning};

impl Meaning<'_, '_> {
    /// The value of an expression, which on the transformed side may lie outside its type.
    pub(super) fn exact(&mut self, bindings: &mut dyn Bindings, expr: &Expr) -> Term {
        if let Some(count) = self.unwrapped(bindings, expr) {
            return count;
        }
        match &expr.kind {
            ExprKind::Const(value) => {
                constant(self.terms, *value, expr.ty).unwrap_or_else(|| self.refuse("this constant", expr.ty))
            }
            ExprKind::Load(place) => self.load(bindings, place, expr.ty),
            ExprKind::Unary(op, operand) => {
                let value = if expr.passes_overflow() {
                    self.exact(bindings, operand)
                } else {
                    self.value(bindings, operand)
                };
                self.unary(*op, value, expr.ty)
            }
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or), left, right) => {
                let first = self.condition(bindings, left);
                let needed = if *op == BinaryOp::And { first } else { self.terms.not(first) };
                let second = self.when(needed, |this| this.condition(bindings, right));
                let both = if *op == BinaryOp::And {
                    self.terms.and(first, second)
                } else {
                    self.terms.or(first, second)
                };
                self.convert(both, Scalar::Bool, expr.ty)
            }
            ExprKind::Binary(op, left, right) if expr.passes_overflow() => {
                let [a, b] = [left, right].map(|operand| self.exact(bindings, operand));
                self.binary(*op, a, b, expr.ty)
            }
            ExprKind::Binary(op, left, right) if left.ty.is_floating() => {
                let operands = [left, right].map(|operand| self.value(bindings, operand));
                self.floating(*op, operands, expr.ty)
            }
            ExprKind::Binary(op, left, right) if !left.ty.is_floating() => {
                let [a, b] = [left, right].map(|operand| self.integer(bindings, operand));
                let value = self.binary(*op, a, b, left.ty);
                if expr.ty == Scalar::Bool { self.truth(value) } else { value }
            }
            ExprKind::Cast(operand) => {
                let value = self.value(bindings, operand);
                self.convert(value, operand.ty, expr.ty)
            }
            ExprKind::Select(condition, then, otherwise) => {
                let condition = self.condition(bindings, condition);
                let opposite = self.terms.not(condition);
                let then = self.when(condition, |this| this.exact(bindings, then));
                let otherwise = self.when(opposite, |this| this.exact(bindings, otherwise));
                self.terms.ite(condition, then, otherwise)
            }
            ExprKind::Math(name, operands) => {
                let operands: Vec<_> = operands.iter().map(|operand| self.value(bindings, operand)).collect();
                let on_words = WideOp::named(name).and_then(|op| on_words(self.terms, op, &operands));
                if let Some(number) = on_words.or_else(|| self.restored(name, &operands, expr.ty)) {
                    return number;
                }
                match &**name {
                    "fabs" | "fabsf" | "fabsl" if operands.len() == 1 => {
                        self.terms.floating(FloatOp::Abs, &operands)
                    }
                    _ => self.terms.function(
                        name,
                        &operands,
                        sort_of(&Type::Scalar(expr.ty)),
                        Range::of(expr.ty),
                    ),
                }
            }
            ExprKind::Text(bytes) => {
                self.terms.function(&format!("\"{}\"", bytes.escape_ascii()), &[], Sort::Int, Range::ALL)
            }
            _ => self.refuse("this use of a pointer", expr.ty),
        }
    }

    /// The number, if this is the function from bits to numbers on the bits of one.
    fn restored(&mut self, name: &str, operands: &[Term], ty: Scalar) -> Option<Term> {
        let (size, &[bits]) = (name.strip_prefix(WITH_BITS)?, operands) else { return None };
        let number = *self.terms.args(bits).first().filter(|&&it| self.terms.sort(it) == Sort::Float(ty))?;
        let range = Range::of(Scalar::Int { bits: ty.size() as u8 * 8, signed: false });
        (self.terms.function(&format!("{BITS_OF}{size}"), &[number], Sort::Int, range) == bits)
            .then_some(number)
    }

    pub(super) fn condition(&mut self, bindings: &mut dyn Bindings, expr: &Expr) -> Term {
        let value = self.value(bindings, expr);
        self.truth(value)
    }

    pub(super) fn integer(&mut self, bindings: &mut dyn Bindings, expr: &Expr) -> Term {
        let value = self.value(bindings, expr);
        number(self.terms, value)
    }

    /// Evaluates what is only reached under a condition.
    fn when(&mut self, condition: Term, evaluate: impl FnOnce(&mut Self) -> Term) -> Term {
        let outer = self.guard;
        self.guard = self.terms.and(outer, condition);
        let value = evaluate(self);
        self.guard = outer;
        value
    }

    fn truth(&mut self, value: Term) -> Term {
        match self.terms.sort(value) {
            Sort::Bool => value,
            Sort::Float(ty) => {
                let zero = self.terms.float(0.0, ty);
                let is_zero = self.terms.floating(FloatOp::Equal, &[value, zero]);
                self.terms.not(is_zero)
            }
            _ => self.terms.differ(value, Term::ZERO),
        }
    }

    /// The result of an integer operator whose mathematical value is `exact`.
    fn result(&mut self, exact: Term, ty: Scalar) -> Term {
        if matches!(ty, Scalar::Bool | Scalar::Pointer) {
            return exact;
        }
        let exact = self.terms.first_form(exact);
        if !ty.is_signed() {
            return self.terms.wrap(exact, ty);
        }
        self.may_overflow(exact, ty);
        exact
    }

    fn unary(&mut self, op: UnaryOp, value: Term, ty: Scalar) -> Term {
        let exact = match op {
            UnaryOp::Assume => {
                self.require(value, Hazard::Trap(Trap::Precondition));
                return value;
            }
            UnaryOp::Neg if ty.is_floating() => return self.terms.floating(FloatOp::Neg, &[value]),
            UnaryOp::Abs if ty.is_floating() => return self.terms.floating(FloatOp::Abs, &[value]),
            UnaryOp::Not | UnaryOp::BitNot if ty == Scalar::Bool => return self.terms.not(value),
            UnaryOp::Neg | UnaryOp::Abs if ty == Scalar::Bool => return value,
            _ if !ty.is_integer() || op == UnaryOp::Not => return self.refuse("this operator", ty),
            UnaryOp::Neg => self.terms.neg(value),
            UnaryOp::Abs => self.terms.abs(value),
            _ => self.terms.sum(&[(-1, value)], -1),
        };
        self.result(exact, ty)
    }

    fn binary(&mut self, op: BinaryOp, a: Term, b: Term, ty: Scalar) -> Term {
        let width = ty.size() as u8 * 8;
        let terms = &mut *self.terms;
        let exact = match op {
            BinaryOp::Add => terms.add(a, b),
            BinaryOp::Sub => terms.sub(a, b),
            BinaryOp::Mul => terms.mul(a, b),
            BinaryOp::Eq => return terms.same(a, b),
            BinaryOp::Ne => return terms.differ(a, b),
            BinaryOp::Lt => return terms.less(a, b),
            BinaryOp::Le => return terms.less_or_equal(a, b),
            BinaryOp::Gt => return terms.less(b, a),
            BinaryOp::Ge => return terms.less_or_equal(b, a),
            BinaryOp::Min | BinaryOp::Max => {
                let rising = terms.less_or_equal(a, b);
                return if op == BinaryOp::Min { terms.ite(rising, a, b) } else { terms.ite(rising, b, a) };
            }
            BinaryOp::BitAnd | BinaryOp::And => return bitwise(terms, BitOp::And, a, b, ty),
            BinaryOp::BitOr | BinaryOp::Or => return bitwise(terms, BitOp::Or, a, b, ty),
            BinaryOp::BitXor => return bitwise(terms, BitOp::Xor, a, b, ty),
            BinaryOp::Shl | BinaryOp::Shr => return self.shift(op, a, b, ty, width),
            BinaryOp::Div | BinaryOp::Rem => return self.divide(op, a, b, ty),
            BinaryOp::FloorDiv | BinaryOp::CeilDiv => {
                let Some(divisor @ 1..) = terms.as_int(b) else { return self.refuse("this division", ty) };
                let raised = terms.offset(a, if op == BinaryOp::CeilDiv { divisor - 1 } else { 0 });
                return terms.floor(raised, divisor);
            }
        };
        self.result(exact, ty)
    }

    fn divide(&mut self, op: BinaryOp, a: Term, b: Term, ty: Scalar) -> Term {
        let nonzero = self.terms.differ(b, Term::ZERO);
        self.require(nonzero, Hazard::Trap(Trap::DivisionByZero));
        if let Some((least, _)) = ty.range().filter(|_| ty.is_signed()) {
            let ends = [(a, least), (b, -1)].map(|(operand, end)| {
                let end = self.terms.int(end);
                self.terms.same(operand, end)
            });
            let overflows = self.terms.all(&ends);
            let claim = self.terms.not(overflows);
            self.require(claim, Hazard::Trap(Trap::Overflow));
        }
        if op == BinaryOp::Div { self.terms.quotient(a, b) } else { self.terms.remainder(a, b) }
    }

    fn shift(&mut self, op: BinaryOp, value: Term, count: Term, ty: Scalar, width: u8) -> Term {
        let limit = self.terms.int(width.into());
        for claim in [self.terms.non_negative(count), self.terms.less(count, limit)] {
            self.require(claim, Hazard::Trap(Trap::Shift));
        }
        let terms = &mut *self.terms;
        match terms.as_int(count) {
            _ if op == BinaryOp::Shl => bitwise(terms, BitOp::Left, value, count, ty),
            Some(count @ 0..64) => terms.floor(value, 1 << count),
            _ => {
                // A negative value shifts as its complement does.
                let (positive, complement) = (terms.non_negative(value), terms.sum(&[(-1, value)], -1));
                let magnitude = terms.ite(positive, value, complement);
                let shifted = terms.bits(BitOp::Right, width, magnitude, count);
                let complement = terms.sum(&[(-1, shifted)], -1);
                terms.ite(positive, shifted, complement)
            }
        }
    }

    fn floating(&mut self, op: BinaryOp, [a, b]: [Term; 2], ty: Scalar) -> Term {
        let (kind, operands) = match op {
            BinaryOp::Add => (FloatOp::Add, [a, b]),
            BinaryOp::Sub => (FloatOp::Add, [a, self.terms.floating(FloatOp::Neg, &[b])]),
            BinaryOp::Mul => (FloatOp::Mul, [a, b]),
            BinaryOp::Div => (FloatOp::Div, [a, b]),
            BinaryOp::Eq | BinaryOp::Ne => (FloatOp::Equal, [a, b]),
            BinaryOp::Lt => (FloatOp::Less, [a, b]),
            BinaryOp::Le => (FloatOp::LessOrEqual, [a, b]),
            BinaryOp::Gt => (FloatOp::Less, [b, a]),
            BinaryOp::Ge => (FloatOp::LessOrEqual, [b, a]),
            _ => return self.refuse("this operator", ty),
        };
        let value = self.terms.floating(kind, &operands);
        if op == BinaryOp::Ne { self.terms.not(value) } else { value }
    }

    fn convert(&mut self, value: Term, from: Scalar, to: Scalar) -> Term {
        match (from.is_floating(), to.is_floating()) {
            _ if from == to => value,
            // In flat memory an address is an integer without bounds.
            (false, false) if to == Scalar::Pointer => number(self.terms, value),
            _ if to == Scalar::Pointer => self.refuse("this use of a pointer", to),
            _ if to == Scalar::Bool => self.truth(value),
            (true, true) => self.terms.floating(FloatOp::Convert(to), &[value]),
            (true, false) => {
                let fits = self.terms.floating(FloatOp::Fits(to), &[value]);
                self.require(fits, Hazard::Trap(Trap::Conversion));
                self.terms.floating(FloatOp::ToInt(to), &[value])
            }
            (false, is_floating) => {
                let whole = number(self.terms, value);
                match is_floating {
                    true => self.terms.floating(FloatOp::FromInt(to), &[whole]),
                    false if to.holds(from) => whole,
                    false => self.terms.wrap(whole, to),
                }
            }
        }
    }
}

/// `None` for a function that stays uninterpreted.
fn on_words(terms: &mut Terms, op: WideOp, operands: &[Term]) -> Option<Term> {
    const BASE: i128 = 1 << 64;
    let (exact, high) = match (op, operands) {
        (WideOp::Fits, &[fits]) => return Some(fits),
        (WideOp::HighProduct, &[a, b]) => (terms.mul(a, b), true),
        (WideOp::Divide { signed, remainder, high }, &[a_low, a_high, b_low, b_high]) => {
            let [a, b] = [(a_low, a_high), (b_low, b_high)].map(|(low, high)| {
                let high = terms.wrap(high, Scalar::Int { bits: 64, signed });
                terms.sum(&[(1, low), (BASE, high)], 0)
            });
            (if remainder { terms.remainder(a, b) } else { terms.quotient(a, b) }, high)
        }
        _ => return None,
    };
    let word = if high { terms.floor(exact, BASE) } else { exact };
    Some(terms.modulo(word, BASE))
}

fn bitwise(terms: &mut Terms, kind: BitOp, a: Term, b: Term, ty: Scalar) -> Term {
    let bits = terms.bits(kind, ty.size() as u8 * 8, a, b);
    if ty == Scalar::Bool { bits } else { terms.wrap(bits, ty) }
}
