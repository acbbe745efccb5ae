//! Bitwise operators and shifts. Masks and constant shifts become arithmetic.

use super::{Op, Range, Term, Terms};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BitOp {
    And,
    Or,
    Xor,
    /// A shift by the width or more gives 0.
    Left,
    /// Shifts zeros in.
    Right,
}

impl BitOp {
    /// On operands that are already reduced to `width` bits.
    pub fn on(self, a: i128, b: i128, width: u8) -> i128 {
        match self {
            BitOp::And => a & b,
            BitOp::Or => a | b,
            BitOp::Xor => a ^ b,
            BitOp::Left | BitOp::Right if b >= i128::from(width) => 0,
            BitOp::Left => (a << b) & ((1 << width) - 1),
            BitOp::Right => a >> b,
        }
    }

    /// A bound on the result.
    pub(super) fn greatest(self, width: u8, operands: impl Iterator<Item = Range>) -> i128 {
        let ones = (1 << width) - 1;
        let mut bounds = operands.map(|range| range.high.filter(|_| range.within(0, ones)).unwrap_or(ones));
        match self {
            BitOp::And => bounds.min(),
            BitOp::Or | BitOp::Xor => {
                bounds.max().map(|high| (high as u128 + 1).next_power_of_two() as i128 - 1)
            }
            BitOp::Left => None,
            BitOp::Right => bounds.next(),
        }
        .unwrap_or(ones)
    }
}

impl Terms {
    pub fn bits(&mut self, kind: BitOp, width: u8, a: Term, b: Term) -> Term {
        self.apply(Op::Bits(kind, width), &[a, b])
    }

    pub(super) fn normal_bits(&mut self, kind: BitOp, width: u8, args: &[Term]) -> Term {
        let modulus = 1i128 << width;
        let reduced: Vec<_> = args.iter().map(|&arg| self.modulo(arg, modulus)).collect();
        if matches!(kind, BitOp::And | BitOp::Or | BitOp::Xor) {
            return self.normal_bitwise(kind, width, reduced);
        }
        match self.as_int(reduced[1]) {
            Some(count) if count >= i128::from(width) => Term::ZERO,
            Some(count) if kind == BitOp::Right => self.floor(reduced[0], 1 << count),
            Some(count) => {
                let scaled = self.sum(&[(1 << count, reduced[0])], 0);
                self.modulo(scaled, modulus)
            }
            None => self.intern(Op::Bits(kind, width), &reduced),
        }
    }

    fn normal_bitwise(&mut self, kind: BitOp, width: u8, reduced: Vec<Term>) -> Term {
        let (op, ones) = (Op::Bits(kind, width), (1i128 << width) - 1);
        let neutral = if kind == BitOp::And { ones } else { 0 };
        let mut flat = Vec::new();
        for arg in reduced {
            if self.op(arg) == &op && !self.is_wide(arg) {
                flat.extend(self.args(arg))
            } else {
                flat.push(arg)
            }
        }
        let constant =
            flat.iter().filter_map(|&arg| self.as_int(arg)).fold(neutral, |a, b| kind.on(a, b, width));
        flat.retain(|&arg| self.as_int(arg).is_none());
        flat.sort_unstable();
        let kept = |run: &&[Term]| kind != BitOp::Xor || run.len() % 2 == 1;
        let mut operands: Vec<_> = flat.chunk_by(|a, b| a == b).filter(kept).map(|run| run[0]).collect();
        if operands.is_empty() || (kind != BitOp::Xor && constant == ones - neutral) {
            return self.int(constant);
        }
        if (constant == neutral || constant <= 1) && operands.iter().all(|&arg| self.range(arg).within(0, 1))
        {
            return self.single_bit(kind, constant & 1 == 1, &operands);
        }
        let low_mask = kind == BitOp::And && (constant + 1).count_ones() == 1;
        if constant == neutral || low_mask || (kind == BitOp::Xor && constant == ones) {
            let rest = if let [only] = operands[..] { only } else { self.intern(op, &operands) };
            return match constant {
                _ if constant == neutral => rest,
                _ if low_mask => self.modulo(rest, constant + 1),
                _ => self.sum(&[(-1, rest)], ones),
            };
        }
        // A run of ones, such as the mask that rounds down to a multiple of four.
        let (lowest, past) = (constant & -constant, constant + (constant & -constant));
        if let (BitOp::And, &[only], 1) = (kind, &operands[..], past.count_ones()) {
            let upper = self.modulo(only, past);
            let multiple = self.floor(upper, lowest);
            return self.sum(&[(lowest, multiple)], 0);
        }
        operands.push(self.int(constant));
        self.intern(op, &operands)
    }

    fn single_bit(&mut self, kind: BitOp, first: bool, operands: &[Term]) -> Term {
        let mut set = Term::from(first);
        for &operand in operands {
            let bit = self.same(operand, Term::ONE);
            set = match kind {
                BitOp::And => self.and(set, bit),
                BitOp::Or => self.or(set, bit),
                _ => self.differ(set, bit),
            };
        }
        self.ite(set, Term::ONE, Term::ZERO)
    }
}
