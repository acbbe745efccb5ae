//! Conditions, and the `Ite` terms into which branches merge.

use super::{Op, Sort, Term, Terms};

/// How deep a comparison of arrays goes into choices between them.
const MOST_CHOICES: usize = 4;

impl Terms {
    pub fn not(&mut self, term: Term) -> Term {
        self.normal_not(term)
    }

    pub fn all(&mut self, conditions: &[Term]) -> Term {
        self.apply(Op::And, conditions)
    }

    pub fn and(&mut self, a: Term, b: Term) -> Term {
        match (a, b) {
            (Term::TRUE, other) | (other, Term::TRUE) => other,
            _ => self.all(&[a, b]),
        }
    }

    pub fn and_not(&mut self, a: Term, b: Term) -> Term {
        let negated = self.not(b);
        self.and(a, negated)
    }

    /// What both sides require stays outside, so that the arms of a branch add up to its condition.
    pub fn or(&mut self, a: Term, b: Term) -> Term {
        let of_b = self.conjuncts(b);
        let common: Vec<_> = self.conjuncts(a).into_iter().filter(|part| of_b.contains(part)).collect();
        let common = self.all(&common);
        let negated = [a, b].map(|side| {
            let own = self.given(common, side);
            self.not(own)
        });
        let neither = self.all(&negated);
        self.and_not(common, neither)
    }

    pub fn implies(&mut self, a: Term, b: Term) -> Term {
        let broken = self.and_not(a, b);
        self.not(broken)
    }

    pub fn ite(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        if then == otherwise { then } else { self.apply(Op::Ite, &[condition, then, otherwise]) }
    }

    pub fn same(&mut self, a: Term, b: Term) -> Term {
        if a == b { Term::TRUE } else { self.apply(Op::Same, &[a, b]) }
    }

    pub fn differ(&mut self, a: Term, b: Term) -> Term {
        let same = self.same(a, b);
        self.not(same)
    }

    /// The conditions that together make up this one.
    pub fn conjuncts(&self, condition: Term) -> Vec<Term> {
        match self.op(condition) {
            Op::And => self.args(condition).to_vec(),
            Op::Bool(true) => Vec::new(),
            _ => vec![condition],
        }
    }

    /// A condition without the conjuncts of one that is known.
    pub fn given(&mut self, known: Term, condition: Term) -> Term {
        let known = self.conjuncts(known);
        let mut rest = self.conjuncts(condition);
        rest.retain(|part| !known.contains(part));
        self.all(&rest)
    }

    pub(super) fn normal_not(&mut self, term: Term) -> Term {
        match *self.op(term) {
            Op::Bool(truth) => (!truth).into(),
            Op::Not => self.args(term)[0],
            _ => self.intern(Op::Not, &[term]),
        }
    }

    pub(super) fn normal_and(&mut self, args: &[Term]) -> Term {
        let mut flat = Vec::new();
        for &arg in args {
            match self.op(arg) {
                Op::Bool(false) => return Term::FALSE,
                Op::Bool(true) => {}
                Op::And if !self.is_wide(arg) => flat.extend(self.args(arg)),
                _ => flat.push(arg),
            }
        }
        flat.sort_unstable();
        flat.dedup();
        for position in 0..flat.len() {
            if let Some(simpler) = self.simplified_by(&flat, flat[position]) {
                flat[position] = simpler;
                return self.normal_and(&flat);
            }
        }
        match flat[..] {
            [] => Term::TRUE,
            [only] => only,
            _ => self.intern(Op::And, &flat),
        }
    }

    /// What a negated conjunct comes to when the others, which are sorted, hold.
    fn simplified_by(&mut self, others: &[Term], conjunct: Term) -> Option<Term> {
        let (Op::Not, &[negated]) = (self.op(conjunct), self.args(conjunct)) else { return None };
        let holds = |part: &Term| others.binary_search(part).is_ok();
        if holds(&negated) {
            return Some(Term::FALSE);
        }
        (self.op(negated) == &Op::And && !self.is_wide(negated)).then_some(())?;
        let fails = |&part: &Term| match self.op(part) {
            Op::Not => holds(&self.args(part)[0]),
            _ => self.find(Op::Not, part).is_some_and(|opposite| holds(&opposite)),
        };
        let parts = self.args(negated);
        if parts.iter().any(fails) {
            return Some(Term::TRUE);
        }
        parts.iter().any(holds).then_some(())?;
        let rest: Vec<_> = parts.iter().copied().filter(|part| !holds(part)).collect();
        let rest = self.normal_and(&rest);
        Some(self.not(rest))
    }

    /// The term with this operator and one operand, if it has been made.
    pub fn find(&self, op: Op, arg: Term) -> Option<Term> {
        self.nodes.get_index_of(&(op, [arg][..].into())).map(|index| Term(index as u32))
    }

    pub(super) fn normal_same(&mut self, a: Term, b: Term) -> Term {
        if a == b {
            return Term::TRUE;
        }
        let (a, b) = (a.min(b), a.max(b));
        match (self.sort(a), self.op(a), self.op(b)) {
            (Sort::Int, ..) => {
                let difference = self.sub(a, b);
                self.apply(Op::Zero, &[difference])
            }
            (Sort::Bool, ..) => {
                let opposite = self.not(b);
                self.ite(a, b, opposite)
            }
            (_, Op::Float(..), Op::Float(..)) => Term::FALSE,
            (Sort::Array { .. }, ..) => {
                self.same_cells(a, b, MOST_CHOICES).unwrap_or_else(|| self.intern(Op::Same, &[a, b]))
            }
            _ => self.intern(Op::Same, &[a, b]),
        }
    }

    pub(super) fn normal_ite(&mut self, condition: Term, then: Term, otherwise: Term) -> Term {
        match self.op(condition) {
            Op::Bool(truth) => return if *truth { then } else { otherwise },
            Op::Not => return self.normal_ite(self.args(condition)[0], otherwise, then),
            _ => {}
        }
        let (then, otherwise) = (self.arm(condition, then, 1), self.arm(condition, otherwise, 2));
        if then == otherwise {
            return then;
        }
        // `if (a) if (b)` is `if (a && b)`.
        if let (Op::Ite, &[inner, x, y]) = (self.op(then), self.args(then))
            && (x == otherwise || y == otherwise)
        {
            let (both, chosen) = match y == otherwise {
                true => (self.and(condition, inner), x),
                false => (self.and_not(condition, inner), y),
            };
            return self.ite(both, chosen, otherwise);
        }
        let special = match self.sort(then) {
            Sort::Bool => self.boolean_ite(condition, then, otherwise),
            Sort::Int => self.integer_ite(condition, then, otherwise),
            Sort::Array { .. } => self.array_ite(condition, then, otherwise),
            _ => None,
        };
        special.unwrap_or_else(|| self.intern(Op::Ite, &[condition, then, otherwise]))
    }

    /// An arm, without a second test of the same condition.
    fn arm(&self, condition: Term, arm: Term, position: usize) -> Term {
        if self.op(arm) == &Op::Ite && self.args(arm)[0] == condition {
            self.args(arm)[position]
        } else {
            arm
        }
    }

    fn boolean_ite(&mut self, condition: Term, then: Term, otherwise: Term) -> Option<Term> {
        let opposite = self.not(condition);
        Some(match (then, otherwise) {
            _ if then == Term::TRUE || then == condition => self.or(condition, otherwise),
            _ if then == Term::FALSE || then == opposite => self.and(opposite, otherwise),
            _ if otherwise == Term::TRUE || otherwise == opposite => self.or(opposite, then),
            _ if otherwise == Term::FALSE || otherwise == condition => self.and(condition, then),
            _ => return None,
        })
    }

    /// What the arms have in common moves out, so that code motion across a branch changes nothing.
    fn integer_ite(&mut self, condition: Term, then: Term, otherwise: Term) -> Option<Term> {
        let (mut a, mut b) = (self.narrow_parts(then), self.narrow_parts(otherwise));
        let common: Vec<_> = a.scaled.iter().copied().filter(|part| b.scaled.contains(part)).collect();
        if !common.is_empty() {
            a.scaled.retain(|part| !common.contains(part));
            b.scaled.retain(|part| !common.contains(part));
            let (then, otherwise) = (self.sum(&a.scaled, a.constant), self.sum(&b.scaled, b.constant));
            let (choice, common) = (self.ite(condition, then, otherwise), self.sum(&common, 0));
            return Some(self.add(common, choice));
        }
        self.wrapped_ite(condition, then, otherwise).or_else(|| self.extremum(condition, then, otherwise))
    }

    fn wrapped_ite(&mut self, condition: Term, then: Term, otherwise: Term) -> Option<Term> {
        let (low, modulus) = [then, otherwise].into_iter().find_map(|arm| match *self.op(arm) {
            Op::Wrap { low, modulus } => Some((low, modulus)),
            _ => None,
        })?;
        [then, otherwise].iter().all(|&arm| self.range(arm).within(low, low + modulus - 1)).then_some(())?;
        let (a, b) = (self.residue(then, modulus), self.residue(otherwise, modulus));
        let of_b = self.narrow_parts(b).scaled;
        self.narrow_parts(a).scaled.iter().any(|part| of_b.contains(part)).then_some(())?;
        let choice = self.ite(condition, a, b);
        Some(self.apply(Op::Wrap { low, modulus }, &[choice]))
    }

    /// A minimum or maximum has one form, whichever arm it takes on a tie.
    fn extremum(&mut self, condition: Term, then: Term, otherwise: Term) -> Option<Term> {
        let (Op::NonNegative, &[tested]) = (self.op(condition), self.args(condition)) else { return None };
        let (a, b) = (self.narrow_parts(then).scaled, self.narrow_parts(otherwise).scaled);
        let in_arms = |term: Term| a.iter().chain(&b).any(|part| part.1 == term);
        self.parts(tested).scaled.iter().all(|part| in_arms(part.1)).then_some(())?;
        // The condition is `tested >= 0`. If the arms agree where `tested` is -1, test for that too.
        let (gap, shifted) = (self.sub(then, otherwise), self.offset(tested, 1));
        let (gap, shifted_parts) = (self.parts(gap), self.parts(shifted));
        let ratio = gap.scaled.first()?.0 / shifted_parts.scaled.first()?.0;
        let scaled = self.sum(&[(ratio, shifted)], 0);
        (scaled == self.sum(&gap.scaled, gap.constant)).then_some(())?;
        let condition = self.non_negative(shifted);
        Some(self.ite(condition, then, otherwise))
    }
}
