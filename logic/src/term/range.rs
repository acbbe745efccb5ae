//! Bounds on integer terms that hold for all values of their symbols.

use presv_ir::Scalar;

use super::{FloatOp, Op, Term, Terms};

/// Both ends belong to it. `None` is no bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: Option<i128>,
    pub high: Option<i128>,
}

impl Range {
    pub const ALL: Range = Range { low: None, high: None };
    pub const NATURAL: Range = Range { low: Some(0), high: None };

    pub fn new(low: i128, high: i128) -> Range {
        Range { low: Some(low), high: Some(high) }
    }

    /// The values of an integer type; all integers for any other.
    pub fn of(ty: Scalar) -> Range {
        ty.range().map_or(Range::ALL, |(low, high)| Range::new(low, high))
    }

    pub fn ends(self) -> Option<(i128, i128)> {
        self.low.zip(self.high)
    }

    pub fn at_least(self, bound: i128) -> bool {
        self.low.is_some_and(|low| low >= bound)
    }

    pub fn at_most(self, bound: i128) -> bool {
        self.high.is_some_and(|high| high <= bound)
    }

    pub fn within(self, low: i128, high: i128) -> bool {
        self.at_least(low) && self.at_most(high)
    }

    pub fn meet(self, other: Range) -> Range {
        Range { low: self.low.max(other.low), high: self.high.into_iter().chain(other.high).min() }
    }

    /// Holds the lesser of two values.
    pub(crate) fn lesser(self, other: Range) -> Range {
        Range { low: self.hull(other).low, high: self.meet(other).high }
    }

    /// Holds the greater of two values.
    pub(crate) fn greater(self, other: Range) -> Range {
        Range { low: self.meet(other).low, high: self.hull(other).high }
    }

    /// The divisor is positive.
    pub(crate) fn floor(self, divisor: i128) -> Range {
        Range {
            low: self.low.map(|low| low.div_euclid(divisor)),
            high: self.high.map(|high| high.div_euclid(divisor)),
        }
    }

    pub fn hull(self, other: Range) -> Range {
        Range {
            low: self.low.zip(other.low).map(|(a, b)| a.min(b)),
            high: self.high.zip(other.high).map(|(a, b)| a.max(b)),
        }
    }

    pub fn plus(self, other: Range) -> Range {
        let add = |a: Option<i128>, b: Option<i128>| a?.checked_add(b?);
        Range { low: add(self.low, other.low), high: add(self.high, other.high) }
    }

    pub fn scaled(self, factor: i128) -> Range {
        let (low, high) = if factor < 0 { (self.high, self.low) } else { (self.low, self.high) };
        let scale = |end: Option<i128>| end?.checked_mul(factor);
        Range { low: scale(low), high: scale(high) }
    }

    pub fn times(self, other: Range) -> Range {
        match other.ends() {
            Some((low, high)) => self.scaled(low).hull(self.scaled(high)),
            None if self.at_least(0) && other.at_least(0) => Range::NATURAL,
            None => Range::ALL,
        }
    }
}

impl Terms {
    pub(super) fn range_of(&self, op: &Op, args: &[Term]) -> Range {
        let of = |position: usize| self.range(args[position]);
        match *op {
            Op::Int(value) => Range::new(value, value),
            Op::Name(name) => self.name(name).range,
            Op::Ite => of(1).hull(of(2)),
            Op::Sum(ref factors) => {
                let constant = Range::new(factors[args.len()], factors[args.len()]);
                (0..args.len())
                    .fold(constant, |sum, position| sum.plus(of(position).scaled(factors[position])))
            }
            Op::Product => args.iter().fold(Range::new(1, 1), |product, &arg| product.times(self.range(arg))),
            Op::Floor(divisor) => of(0).floor(divisor),
            Op::Quotient => match self.as_int(args[1]) {
                Some(divisor) if divisor > 0 => Range {
                    low: of(0).low.map(|low| low / divisor),
                    high: of(0).high.map(|high| high / divisor),
                },
                _ if of(1).at_least(0) => of(0).hull(Range::new(0, 0)),
                _ => of(0).hull(of(0).scaled(-1)),
            },
            Op::Wrap { low, modulus } => Range::new(low, low + modulus - 1),
            Op::Bits(kind, width) => {
                Range::new(0, kind.greatest(width, args.iter().map(|&arg| self.range(arg))))
            }
            Op::Floating(FloatOp::ToInt(ty)) => Range::of(ty),
            Op::Select => of(0),
            Op::Store => of(0).hull(of(args.len() - 1)),
            _ => Range::ALL,
        }
    }
}
