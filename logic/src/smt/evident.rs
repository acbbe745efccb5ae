//! Simplifies a goal by the conditions that its guard and the facts state outright.

use presv_ir::Scalar;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Fact;
use crate::term::{Op, Substitution, Term, Terms};

/// A term that equals the goal's claim wherever the facts and its guard hold.
pub fn simplify(terms: &mut Terms, facts: &[Fact], goal: Fact) -> Term {
    let mut known = Known::default();
    known.learn(terms, goal.guard);
    for fact in facts {
        if terms.conjuncts(fact.guard).iter().all(|part| known.holding.contains(part)) {
            known.learn(terms, fact.claim);
        }
    }
    if known.is_absurd {
        return Term::TRUE;
    }
    let mut done: Substitution = known.truths.iter().map(|(&term, &truth)| (term, truth.into())).collect();
    terms.rewrite(goal.claim, &mut done, |_, _| false, |terms, term| known.simplify(terms, term))
}

#[derive(Default)]
struct Known {
    holding: FxHashSet<Term>,
    /// For terms other than `Not`.
    truths: FxHashMap<Term, bool>,
    is_absurd: bool,
}

impl Known {
    fn learn(&mut self, terms: &Terms, condition: Term) {
        let mut pending = vec![condition];
        while let Some(part) = pending.pop() {
            if !self.holding.insert(part) {
                continue;
            }
            let (atom, truth) = match terms.op(part) {
                Op::Not => (terms.args(part)[0], false),
                Op::And => {
                    pending.extend(terms.args(part));
                    (part, true)
                }
                _ => (part, true),
            };
            self.is_absurd |= part == Term::FALSE || self.truths.insert(atom, truth) == Some(!truth);
        }
    }

    fn simplify(&self, terms: &Terms, term: Term) -> Term {
        match *terms.op(term) {
            Op::Wrap { low, modulus } if modulus.count_ones() == 1 && (8..=64).contains(&modulus.ilog2()) => {
                let ty = Scalar::Int { bits: modulus.ilog2() as u8, signed: low < 0 };
                let inner = terms.args(term)[0];
                let fits = terms.find(Op::Fits(ty), inner).is_some_and(|fits| self.holding.contains(&fits));
                if fits && ty.range() == Some((low, low + modulus - 1)) { inner } else { term }
            }
            _ => self.truths.get(&term).map_or(term, |&truth| truth.into()),
        }
    }
}
