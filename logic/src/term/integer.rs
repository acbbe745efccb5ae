//! Comparisons, division and wrapping of integers.

use num_integer::Integer;
use presv_ir::Scalar;

use super::sum::Parts;
use super::{Op, Term, Terms};

impl Terms {
    pub fn less_or_equal(&mut self, a: Term, b: Term) -> Term {
        let difference = self.sub(b, a);
        self.non_negative(difference)
    }

    pub fn less(&mut self, a: Term, b: Term) -> Term {
        let difference = self.sum(&[(1, b), (-1, a)], -1);
        self.non_negative(difference)
    }

    pub fn non_negative(&mut self, term: Term) -> Term {
        self.apply(Op::NonNegative, &[term])
    }

    pub fn fits(&mut self, term: Term, ty: Scalar) -> Term {
        self.apply(Op::Fits(ty), &[term])
    }

    pub fn floor(&mut self, term: Term, divisor: i128) -> Term {
        self.apply(Op::Floor(divisor), &[term])
    }

    pub fn quotient(&mut self, a: Term, b: Term) -> Term {
        self.apply(Op::Quotient, &[a, b])
    }

    /// What [`Terms::quotient`] leaves over.
    pub fn remainder(&mut self, a: Term, b: Term) -> Term {
        if let Some(modulus @ 1..=0xffff_ffff_ffff_ffff) =
            self.as_int(b).filter(|_| self.range(a).at_least(0))
        {
            return self.modulo(a, modulus);
        }
        let quotient = self.quotient(a, b);
        let whole = self.mul(b, quotient);
        self.sub(a, whole)
    }

    /// The modulus is at most 2^64.
    pub fn modulo(&mut self, term: Term, modulus: i128) -> Term {
        self.apply(Op::Wrap { low: 0, modulus }, &[term])
    }

    /// Converts to an integer type, as C does.
    pub fn wrap(&mut self, term: Term, ty: Scalar) -> Term {
        match ty.range() {
            Some((low, high)) => self.apply(Op::Wrap { low, modulus: high - low + 1 }, &[term]),
            None => term,
        }
    }

    pub fn abs(&mut self, term: Term) -> Term {
        let (positive, negated) = (self.non_negative(term), self.neg(term));
        self.ite(positive, term, negated)
    }

    /// A term congruent to this one, with no wrapping that the modulus makes needless.
    pub fn residue(&mut self, term: Term, modulus: i128) -> Term {
        if let Some(&known) = self.residues.get(&(term, modulus)) {
            return known;
        }
        let (op, args) = self.node(term);
        let residue = match op {
            Op::Wrap { modulus: own, .. } if own % modulus == 0 && !self.is_wide(args[0]) => {
                self.residue(args[0], modulus)
            }
            Op::Int(_) | Op::Sum(_) if !self.is_wide(term) => self.residue_of_sum(term, modulus),
            Op::Product => {
                let inner: Vec<_> = args.iter().map(|&arg| self.residue(arg, modulus)).collect();
                if inner[..] == args[..] { term } else { self.apply(Op::Product, &inner) }
            }
            _ => term,
        };
        self.residues.insert((term, modulus), residue);
        residue
    }

    fn residue_of_sum(&mut self, term: Term, modulus: i128) -> Term {
        // Each end is at most 2^63 from zero, so two multiply without overflow.
        let reduce = |number: i128| match number.rem_euclid(modulus) {
            high if high > modulus / 2 => high - modulus,
            low => low,
        };
        let outer = self.parts(term);
        let mut flat = Parts { scaled: Vec::new(), constant: reduce(outer.constant) };
        for (factor, part) in outer.scaled {
            let residue = self.residue(part, modulus);
            let inner = self.narrow_parts(residue);
            let times = |number: i128| reduce(reduce(number) * reduce(factor));
            flat.constant += times(inner.constant);
            flat.scaled.extend(inner.scaled.into_iter().map(|(number, part)| (times(number), part)));
        }
        let collected = self.sum(&flat.scaled, flat.constant);
        let mut parts = self.parts(collected);
        parts.scaled.iter_mut().for_each(|part| part.0 = reduce(part.0));
        self.sum(&parts.scaled, reduce(parts.constant))
    }

    pub(super) fn normal_wrap(&mut self, term: Term, low: i128, modulus: i128) -> Term {
        if self.range(term).within(low, low + modulus - 1) {
            return term;
        }
        let residue = self.residue(term, modulus);
        let window = |end: i128| Some(end.checked_sub(low)?.div_euclid(modulus));
        let windows = self.range(residue).ends().and_then(|(from, to)| window(from).zip(window(to)));
        match windows.filter(|(first, last)| first == last).and_then(|(only, _)| only.checked_mul(-modulus)) {
            Some(shift) => self.offset(residue, shift),
            None => self.intern(Op::Wrap { low, modulus }, &[residue]),
        }
    }

    pub(super) fn normal_fits(&mut self, term: Term, ty: Scalar) -> Term {
        let (range, Some((low, high))) = (self.range(term), ty.range()) else { return Term::TRUE };
        if range.within(low, high) {
            Term::TRUE
        } else if range.at_most(low - 1) || range.at_least(high + 1) {
            Term::FALSE
        } else {
            self.intern(Op::Fits(ty), &[term])
        }
    }

    pub(super) fn normal_floor(&mut self, term: Term, divisor: i128) -> Term {
        if let Op::Floor(inner) = *self.op(term)
            && let Some(both) = inner.checked_mul(divisor)
        {
            return self.floor(self.args(term)[0], both);
        }
        let parts = self.narrow_parts(term);
        let split = |part: fn(i128, i128) -> i128| -> Vec<_> {
            parts.scaled.iter().map(|&(factor, term)| (part(factor, divisor), term)).collect()
        };
        let rest = self.sum(&split(|factor, by| factor % by), parts.constant.rem_euclid(divisor));
        let rounded =
            match self.range(rest).ends().map(|(a, b)| (a.div_euclid(divisor), b.div_euclid(divisor))) {
                Some((first, last)) if first == last => self.int(first),
                _ => self.intern(Op::Floor(divisor), &[rest]),
            };
        let mut whole = split(|factor, by| factor / by);
        whole.push((1, rounded));
        self.sum(&whole, parts.constant.div_euclid(divisor))
    }

    pub(super) fn normal_quotient(&mut self, a: Term, b: Term) -> Term {
        match self.as_int(b) {
            _ if a == Term::ZERO => Term::ZERO,
            Some(0) => Term::ZERO,
            Some(divisor) if divisor < 0 && divisor > i128::MIN => {
                let positive = self.int(-divisor);
                let quotient = self.quotient(a, positive);
                self.neg(quotient)
            }
            Some(divisor) if divisor > 0 => {
                let parts = self.narrow_parts(a);
                if let Some(value) = self.as_int(a) {
                    self.int(value / divisor)
                } else if self.range(a).at_least(0)
                    || common_factor(&parts).gcd(&parts.constant) % divisor == 0
                {
                    self.floor(a, divisor)
                } else if let (Op::Quotient, &[inner, first]) = (self.op(a), self.args(a))
                    && let Some(both) = self.as_int(first).and_then(|first| first.checked_mul(divisor))
                {
                    let both = self.int(both);
                    self.quotient(inner, both)
                } else {
                    self.intern(Op::Quotient, &[a, b])
                }
            }
            _ => self.intern(Op::Quotient, &[a, b]),
        }
    }

    /// Of a comparison and its negation, the one whose first factor is positive is the term.
    pub(super) fn normal_non_negative(&mut self, term: Term) -> Term {
        let range = self.range(term);
        if range.at_least(0) || range.at_most(-1) {
            return range.at_least(0).into();
        }
        if let Some(decided) = self.compare_choice(Op::NonNegative, term) {
            return decided;
        }
        let parts = self.parts(term);
        let (factor, negate) = (common_factor(&parts), parts.scaled[0].0 < 0);
        let constant = parts.constant.div_euclid(factor);
        let (factor, constant) = if negate { (-factor, !constant) } else { (factor, constant) };
        let reduced = self.divided(&parts, factor, constant);
        let atom = self.intern(Op::NonNegative, &[reduced]);
        if negate { self.not(atom) } else { atom }
    }

    pub(super) fn normal_zero(&mut self, term: Term) -> Term {
        let range = self.range(term);
        if range.at_least(1) || range.at_most(-1) {
            return Term::FALSE;
        }
        if range.within(0, 0) || self.cancels(term) {
            return Term::TRUE;
        }
        if let Some(decided) = self.compare_choice(Op::Zero, term).or_else(|| self.compare_wrapped(term)) {
            return decided;
        }
        let parts = self.parts(term);
        let factor = common_factor(&parts) * parts.scaled[0].0.signum();
        if parts.constant % factor != 0 {
            return Term::FALSE;
        }
        let reduced = self.divided(&parts, factor, parts.constant / factor);
        self.intern(Op::Zero, &[reduced])
    }

    /// Two wrapped values are equal when the modulus divides their difference.
    fn compare_wrapped(&mut self, term: Term) -> Option<Term> {
        let Parts { scaled, constant: 0 } = self.parts(term) else { return None };
        let ([(1, a), (-1, b)] | [(-1, a), (1, b)]) = scaled[..] else { return None };
        let Op::Wrap { modulus, .. } = *self.op(a) else { return None };
        (self.op(a) == self.op(b)).then_some(())?;
        let residue = self.residue(term, modulus);
        let parts = self.parts(residue);
        // A factor that shares none with the modulus has an inverse.
        let mut unit = common_factor(&parts).gcd(&parts.constant).max(1);
        while unit.gcd(&modulus) > 1 {
            unit /= unit.gcd(&modulus);
        }
        let unit = unit * parts.scaled.first().map_or(1, |part| part.0.signum());
        let difference = self.divided(&parts, unit, parts.constant / unit);
        let small = self.range(difference).within(1 - modulus, modulus - 1);
        let reduced = if small { difference } else { self.modulo(difference, modulus) };
        (reduced != term && !matches!(self.parts(reduced).scaled[..], [(_, x), (_, y)] if (x, y) == (a, b)))
            .then(|| self.apply(Op::Zero, &[reduced]))
    }

    /// Compares each leaf of a choice among constants, so that a flag turns back into its condition.
    fn compare_choice(&mut self, relation: Op, term: Term) -> Option<Term> {
        let (&[choice], Op::Sum(_)) = (self.args(term), self.op(term)) else {
            return self.compare_leaves(relation, term, term);
        };
        self.compare_leaves(relation, term, choice)
    }

    fn compare_leaves(&mut self, relation: Op, term: Term, choice: Term) -> Option<Term> {
        self.traits[choice.index()].choice_height.filter(|&height| height > 0)?;
        if let Some(&known) = self.decided_choices.get(&(relation.clone(), term)) {
            return Some(known);
        }
        let (parts, (_, args)) = (self.parts(term), self.node(choice));
        let [then, otherwise] = [args[1], args[2]].map(|leaf| {
            let value = self.sum(&[(parts.scaled[0].0, leaf)], parts.constant);
            self.apply(relation.clone(), &[value])
        });
        let decided = self.ite(args[0], then, otherwise);
        self.decided_choices.insert((relation, term), decided);
        Some(decided)
    }

    fn divided(&mut self, parts: &Parts, divisor: i128, constant: i128) -> Term {
        let scaled: Vec<_> = parts.scaled.iter().map(|&(factor, term)| (factor / divisor, term)).collect();
        self.sum(&scaled, constant)
    }
}

fn common_factor(parts: &Parts) -> i128 {
    parts.scaled.iter().fold(0, |common, part| part.0.gcd(&common))
}
