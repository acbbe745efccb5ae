//! One term for a long sum, in whichever order a program adds it up.
//!
//! A wide sum stays one operand of the next, so its form depends on its grouping. A fingerprint
//! that is linear in the operands finds an earlier form, and exact cancellation confirms it.

use super::{Op, Term, Terms, mix};

impl Terms {
    /// A term with the same value: the first such that was passed here, if they differ only in grouping.
    pub fn first_form(&mut self, term: Term) -> Term {
        let first = *self.first_forms.entry(self.traits[term.index()].fingerprint).or_insert(term);
        if first == term || !matches!(self.op(term), Op::Sum(_)) {
            return term;
        }
        if self.same(first, term) == Term::TRUE { first } else { term }
    }

    pub(super) fn fingerprint_of(&self, op: &Op, args: &[Term], index: usize) -> u64 {
        match op {
            Op::Int(value) => *value as u64,
            Op::Sum(factors) => {
                let scaled = |(arg, &factor): (&Term, &i128)| {
                    self.traits[arg.index()].fingerprint.wrapping_mul(factor as u64)
                };
                args.iter()
                    .zip(factors.iter())
                    .map(scaled)
                    .fold(factors[args.len()] as u64, u64::wrapping_add)
            }
            _ => mix(index),
        }
    }
}
