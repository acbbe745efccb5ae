//! Polynomials: sums of products, with sorted operands and like terms collected.
//!
//! A polynomial that would grow too wide, or whose numbers would, keeps a part as one operand.

use std::collections::BTreeMap;

use super::{Args, Op, Term, Terms, WIDEST};

/// No factor grows past this by multiplying out.
const LARGEST_FACTOR: u128 = 1 << 100;
const HIGHEST_DEGREE: usize = 6;
const WIDEST_EXPANSION: usize = 36;

/// A term seen as a sum.
#[derive(Clone, Debug, Default)]
pub struct Parts {
    /// Each has a factor other than 0.
    pub scaled: Vec<(i128, Term)>,
    pub constant: i128,
}

impl Terms {
    pub fn int(&mut self, value: i128) -> Term {
        self.intern(Op::Int(value), &[])
    }

    pub fn as_int(&self, term: Term) -> Option<i128> {
        match *self.op(term) {
            Op::Int(value) => Some(value),
            _ => None,
        }
    }

    pub fn sum(&mut self, scaled: &[(i128, Term)], constant: i128) -> Term {
        let factors = scaled.iter().map(|part| part.0).chain([constant]).collect();
        let args: Args = scaled.iter().map(|part| part.1).collect();
        self.apply(Op::Sum(factors), &args)
    }

    pub fn add(&mut self, a: Term, b: Term) -> Term {
        self.sum(&[(1, a), (1, b)], 0)
    }

    pub fn sub(&mut self, a: Term, b: Term) -> Term {
        self.sum(&[(1, a), (-1, b)], 0)
    }

    pub fn neg(&mut self, term: Term) -> Term {
        self.sum(&[(-1, term)], 0)
    }

    pub fn offset(&mut self, term: Term, constant: i128) -> Term {
        self.sum(&[(1, term)], constant)
    }

    pub fn mul(&mut self, a: Term, b: Term) -> Term {
        self.apply(Op::Product, &[a, b])
    }

    pub fn parts(&self, term: Term) -> Parts {
        match self.op(term) {
            Op::Int(value) => Parts { scaled: Vec::new(), constant: *value },
            Op::Sum(factors) => Parts {
                scaled: factors.iter().copied().zip(self.args(term).iter().copied()).collect(),
                constant: factors[factors.len() - 1],
            },
            _ => Parts { scaled: vec![(1, term)], constant: 0 },
        }
    }

    pub(super) fn is_wide(&self, term: Term) -> bool {
        self.args(term).len() > WIDEST
    }

    /// Like [`Terms::parts`], but a wide sum is one part.
    pub(super) fn narrow_parts(&self, term: Term) -> Parts {
        if self.is_wide(term) { Parts { scaled: vec![(1, term)], constant: 0 } } else { self.parts(term) }
    }

    pub(super) fn normal_sum(&mut self, factors: &[i128], args: &[Term]) -> Term {
        let mut constant = factors[args.len()];
        let mut flat: Vec<(Term, i128)> = Vec::new();
        for (&factor, &arg) in factors.iter().zip(args) {
            let inner: &[i128] = match self.op(arg) {
                Op::Int(value) => std::slice::from_ref(value),
                Op::Sum(inner) if !self.is_wide(arg) => inner,
                _ => &[],
            };
            let small = |&number: &i128| scale(number, factor).is_some();
            match inner.last().and_then(|&last| scale(last, factor)?.checked_add(constant)) {
                Some(total) if inner.iter().all(small) => {
                    constant = total;
                    flat.extend(
                        self.args(arg).iter().zip(inner).map(|(&term, &number)| (term, number * factor)),
                    );
                }
                _ => flat.push((arg, factor)),
            }
        }
        flat.sort_by_key(|part| part.0);
        flat.dedup_by(|next, kept| {
            next.0 == kept.0 && kept.1.checked_add(next.1).map(|total| kept.1 = total).is_some()
        });
        flat.retain(|part| part.1 != 0);
        match flat[..] {
            [] => self.int(constant),
            [(term, 1)] if constant == 0 => term,
            _ => {
                let args: Args = flat.iter().map(|part| part.0).collect();
                self.intern(Op::Sum(flat.iter().map(|part| part.1).chain([constant]).collect()), &args)
            }
        }
    }

    pub(super) fn normal_product(&mut self, a: Term, b: Term) -> Term {
        match (self.as_int(a), self.as_int(b)) {
            (Some(1), _) => b,
            (Some(factor), _) => self.normal_sum(&[factor, 0], &[b]),
            (_, Some(factor)) => self.normal_sum(&[factor, 0], &[a]),
            _ => self.multiplied_out(a, b).unwrap_or_else(|| self.intern(Op::Product, &[a.min(b), a.max(b)])),
        }
    }

    /// Is the integer zero once every nested sum is multiplied out?
    pub(super) fn cancels(&self, term: Term) -> bool {
        if !self.args(term).iter().any(|&arg| matches!(self.op(arg), Op::Sum(_))) {
            return false;
        }
        let total = || {
            let (mut open, mut constant) = (BTreeMap::from([(term, 1i128)]), 0i128);
            // The latest term is no operand of the others, so its factor is final.
            while let Some((latest, factor)) = open.pop_last() {
                if factor == 0 {
                    continue;
                }
                matches!(self.op(latest), Op::Sum(_) | Op::Int(_)).then_some(())?;
                let parts = self.parts(latest);
                constant = constant.checked_add(parts.constant.checked_mul(factor)?)?;
                for (inner, arg) in parts.scaled {
                    let entry = open.entry(arg).or_insert(0);
                    *entry = entry.checked_add(inner.checked_mul(factor)?)?;
                }
            }
            Some(constant)
        };
        total() == Some(0)
    }

    fn multiplied_out(&mut self, a: Term, b: Term) -> Option<Term> {
        let (left, right) = (self.monomials(a), self.monomials(b));
        if left.len() * right.len() > WIDEST_EXPANSION {
            return None;
        }
        let mut products = Vec::new();
        for (left_factor, left_args) in &left {
            for (right_factor, right_args) in &right {
                let mut args: Args = left_args.iter().chain(right_args).copied().collect();
                args.sort_unstable();
                (args.len() <= HIGHEST_DEGREE).then_some(())?;
                products.push((scale(*left_factor, *right_factor)?, args));
            }
        }
        let factors: Vec<_> = products.iter().map(|product| product.0).chain([0]).collect();
        let args: Vec<_> = products
            .iter()
            .map(|(_, args)| match args[..] {
                [] => Term::ONE,
                [single] => single,
                _ => self.intern(Op::Product, args),
            })
            .collect();
        Some(self.normal_sum(&factors, &args))
    }

    fn monomials(&self, term: Term) -> Vec<(i128, Args)> {
        let parts = self.narrow_parts(term);
        let operands = |part: Term| match self.op(part) {
            Op::Product => Args::from_slice(self.args(part)),
            _ => Args::from_slice(&[part]),
        };
        let constant = (parts.constant != 0).then(|| (parts.constant, Args::new()));
        parts.scaled.into_iter().map(|(factor, part)| (factor, operands(part))).chain(constant).collect()
    }
}

fn scale(number: i128, factor: i128) -> Option<i128> {
    number.checked_mul(factor).filter(|product| product.unsigned_abs() <= LARGEST_FACTOR)
}
