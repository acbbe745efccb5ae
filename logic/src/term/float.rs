//! Floating point. Every rewrite is exact in IEEE 754, with all NaNs alike, except that sums and
//! products flatten when reassociation is allowed.

use presv_ir::{BinaryOp, Scalar, Value, ops};

use super::{Op, Sort, Term, Terms};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    Add,
    Mul,
    Div,
    Neg,
    Abs,
    Less,
    LessOrEqual,
    /// C's `==`, which NaN fails and which does not tell the zeros apart.
    Equal,
    /// To another floating type.
    Convert(Scalar),
    FromInt(Scalar),
    /// Gives 0 when the value does not fit.
    ToInt(Scalar),
    /// Is the conversion to this integer type defined?
    Fits(Scalar),
}

impl FloatOp {
    pub(super) fn sort(self, operand: Sort) -> Sort {
        match self {
            FloatOp::Less | FloatOp::LessOrEqual | FloatOp::Equal | FloatOp::Fits(_) => Sort::Bool,
            FloatOp::Convert(ty) | FloatOp::FromInt(ty) => Sort::Float(ty),
            FloatOp::ToInt(_) => Sort::Int,
            _ => operand,
        }
    }

    /// On values of type `ty`. `None` when that cannot be worked out exactly.
    pub(super) fn on(self, values: &[f64], ty: Scalar) -> Option<Value> {
        let first = Value::Float(values[0]);
        let fold =
            |op| values[1..].iter().try_fold(first, |a, &b| ops::binary(op, a, Value::Float(b), ty).ok());
        match self {
            FloatOp::Add => fold(BinaryOp::Add),
            FloatOp::Mul => fold(BinaryOp::Mul),
            FloatOp::Div => fold(BinaryOp::Div),
            FloatOp::Less => fold(BinaryOp::Lt),
            FloatOp::LessOrEqual => fold(BinaryOp::Le),
            FloatOp::Equal => fold(BinaryOp::Eq),
            FloatOp::Neg => Some(Value::Float(-values[0])),
            FloatOp::Abs => Some(Value::Float(values[0].abs())),
            FloatOp::Convert(to) => ops::cast(first, ty, to).ok(),
            FloatOp::ToInt(to) => Some(ops::cast(first, ty, to).unwrap_or(Value::Int(0))),
            FloatOp::Fits(to) => Some(ops::cast(first, ty, to).is_ok().into()),
            FloatOp::FromInt(_) => None,
        }
    }
}

impl Terms {
    pub fn float(&mut self, value: f64, ty: Scalar) -> Term {
        self.intern(Op::Float(if value.is_nan() { f64::NAN } else { value }.to_bits(), ty), &[])
    }

    pub fn floating(&mut self, kind: FloatOp, args: &[Term]) -> Term {
        self.apply(Op::Floating(kind), args)
    }

    fn as_float(&self, term: Term) -> Option<f64> {
        match *self.op(term) {
            Op::Float(bits, _) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub(super) fn normal_float(&mut self, kind: FloatOp, args: &[Term]) -> Term {
        let op = Op::Floating(kind);
        let Sort::Float(ty) = self.sort(args[0]) else {
            return match (kind, self.as_int(args[0])) {
                (FloatOp::FromInt(Scalar::Float), Some(whole)) => {
                    self.float((whole as f32).into(), Scalar::Float)
                }
                (FloatOp::FromInt(to), Some(whole))
                    if to == Scalar::Double || whole.unsigned_abs() < 1 << 53 =>
                {
                    self.float(whole as f64, to)
                }
                _ => self.intern(op, args),
            };
        };
        if let Some(folded) = self.folded(kind, args, ty) {
            return folded;
        }
        let (inner_op, inner) = self.node(args[0]);
        match (kind, inner_op) {
            (FloatOp::Neg, Op::Floating(FloatOp::Neg)) => inner[0],
            (FloatOp::Abs, Op::Floating(FloatOp::Neg | FloatOp::Abs)) => self.floating(FloatOp::Abs, &inner),
            (FloatOp::Convert(to), _) if to == ty => args[0],
            // Widening loses nothing.
            (FloatOp::Convert(_), Op::Floating(FloatOp::Convert(_))) if matches!(self.sort(inner[0]), Sort::Float(from) if from.size() < ty.size()) => {
                self.floating(kind, &inner)
            }
            (FloatOp::Equal, _) => self.intern(op, &[args[0].min(args[1]), args[0].max(args[1])]),
            (FloatOp::Add, _) => self.float_sum(args, ty),
            (FloatOp::Mul | FloatOp::Div, _) => self.float_product(kind, args, ty),
            _ => self.intern(op, args),
        }
    }

    fn folded(&mut self, kind: FloatOp, args: &[Term], ty: Scalar) -> Option<Term> {
        let values = args.iter().map(|&arg| self.as_float(arg)).collect::<Option<Vec<_>>>()?;
        Some(match (kind.on(&values, ty)?, kind.sort(Sort::Float(ty)), kind) {
            (Value::Float(value), Sort::Float(to), _) => self.float(value, to),
            (value, _, FloatOp::ToInt(to)) => self.int(value.to_integer(to)?),
            (value, ..) => value.is_true().into(),
        })
    }

    fn float_sum(&mut self, args: &[Term], ty: Scalar) -> Term {
        let mut operands = self.commuted(FloatOp::Add, args, ty);
        let minus_zero = self.float(-0.0, ty);
        operands.retain(|&operand| operand != minus_zero);
        match operands[..] {
            [] => minus_zero,
            [only] => only,
            _ => self.intern(Op::Floating(FloatOp::Add), &operands),
        }
    }

    /// The sign moves out, and a division by a power of two becomes a product.
    fn float_product(&mut self, kind: FloatOp, args: &[Term], ty: Scalar) -> Term {
        let is_negated = |&arg: &Term| {
            self.op(arg) == &Op::Floating(FloatOp::Neg) || self.as_float(arg).is_some_and(|value| value < 0.0)
        };
        if let Some(position) = args.iter().position(is_negated) {
            let mut args = args.to_vec();
            args[position] = self.floating(FloatOp::Neg, &[args[position]]);
            let product = self.floating(kind, &args);
            return self.floating(FloatOp::Neg, &[product]);
        }
        if kind == FloatOp::Div {
            let has_exact_inverse = |value: &f64| value.to_bits() << 12 == 0 && (1e-30..1e30).contains(value);
            let Some(divisor) = self.as_float(args[1]).filter(has_exact_inverse) else {
                return self.intern(Op::Floating(kind), args);
            };
            let inverse = self.float(1.0 / divisor, ty);
            return self.floating(FloatOp::Mul, &[args[0], inverse]);
        }
        let mut operands = self.commuted(kind, args, ty);
        let (one, two) = (self.float(1.0, ty), self.float(2.0, ty));
        operands.retain(|&operand| operand != one);
        match operands[..] {
            [] => one,
            [only] => only,
            [a, b] if !self.reassociate && (a == two || b == two) => {
                self.floating(FloatOp::Add, &[if a == two { b } else { a }; 2])
            }
            _ => self.intern(Op::Floating(kind), &operands),
        }
    }

    /// The operands of a sum or a product, sorted.
    fn commuted(&mut self, kind: FloatOp, args: &[Term], ty: Scalar) -> Vec<Term> {
        let mut operands = Vec::new();
        for &arg in args {
            if self.reassociate && self.op(arg) == &Op::Floating(kind) && !self.is_wide(arg) {
                operands.extend(self.args(arg));
            } else {
                operands.push(arg);
            }
        }
        operands.sort_unstable();
        let (constants, mut others): (Vec<_>, Vec<_>) =
            operands.iter().partition(|&&operand| self.as_float(operand).is_some());
        if let Some(folded) = (constants.len() > 1).then(|| self.folded(kind, &constants, ty)).flatten() {
            others.push(folded);
            others.sort_unstable();
            return others;
        }
        operands
    }
}
