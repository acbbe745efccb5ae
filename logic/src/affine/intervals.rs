//! Interval arithmetic on forms, terms and conditions.
//!
//! It settles most questions about magnitude without a solver. Every answer holds at all points of
//! the box, and "no" only means that it cannot tell.

use crate::affine::{Affine, Atom, Cond, Range, Term};
use crate::term::Range as Interval;

/// An interval for each of some parameters and counters. The others may have any value.
#[derive(Clone, Debug, Default)]
pub struct Intervals(Vec<(Atom, Interval)>);

impl Intervals {
    /// Leaves out the values of an atom that lie outside the interval.
    pub fn narrow(&mut self, atom: &Atom, interval: Interval) {
        match self.0.iter_mut().find(|(other, _)| other == atom) {
            Some((_, known)) => *known = known.meet(interval),
            None => self.0.push((atom.clone(), interval)),
        }
    }

    /// Leaves out values at which the condition cannot hold.
    pub fn assume(&mut self, condition: &Cond) {
        for part in condition.conjuncts() {
            match part {
                Cond::AtLeastZero(form) => self.assume_natural(form),
                Cond::Zero(form) => [form, &-form].into_iter().for_each(|half| self.assume_natural(half)),
                _ => {}
            }
        }
    }

    /// Lets a counter take the values of a range.
    pub fn enter(&mut self, counter: &Atom, range: &Range) {
        let (low, high) =
            if range.step > 0 { (&range.start, &range.limit) } else { (&range.limit, &range.start) };
        self.narrow(counter, Interval { low: self.of(low).low, high: self.of(high).high });
    }

    pub fn implies(&self, condition: &Cond) -> bool {
        match condition {
            Cond::AtLeastZero(form) => self.of_form(form).at_least(0),
            Cond::Zero(form) => self.of_form(form).within(0, 0),
            Cond::All(parts) => parts.iter().all(|part| self.implies(part)),
            Cond::Any(parts) => parts.iter().any(|part| self.implies(part)),
        }
    }

    pub fn of(&self, term: &Term) -> Interval {
        let fold = |parts: &[Term], join: fn(Interval, Interval) -> Interval| {
            parts.iter().map(|part| self.of(part)).reduce(join).unwrap_or(Interval::ALL)
        };
        match term {
            Term::Affine(form) => self.of_form(form),
            Term::Min(parts) => fold(parts, Interval::lesser),
            Term::Max(parts) => fold(parts, Interval::greater),
            Term::Select(parts) => {
                let arm = |condition: &Cond, term| {
                    let mut inside = self.clone();
                    inside.assume(condition);
                    inside.of(term)
                };
                arm(&parts.0, &parts.1).hull(arm(&parts.0.negated(), &parts.2))
            }
            // It is the start, or at most a step past the limit.
            Term::Exit(range) => {
                let (start, step) = (self.of(&range.start), i128::from(range.step));
                let past = self.of(&range.limit).plus(Interval::new(step.min(1), step.max(-1)));
                if step > 0 { start.greater(past) } else { start.lesser(past) }
            }
        }
    }

    fn of_form(&self, form: &Affine) -> Interval {
        form.interval(&|atom| self.0.iter().find(|known| known.0 == *atom).map_or(Interval::ALL, |it| it.1))
    }

    fn assume_natural(&mut self, form: &Affine) {
        for (atom, factor) in
            form.terms().iter().filter(|it| matches!(it.0, Atom::Param(_) | Atom::Counter(_)))
        {
            let room = self.of_form(&form.without(atom)).floor(factor.abs().into()).high;
            let magnitude = Interval { low: None, high: room };
            self.narrow(atom, magnitude.scaled((-factor.signum()).into()));
        }
    }
}

impl Affine {
    /// Holds its value, where each atom but the floors and products lies in the interval that `of` gives.
    pub fn interval(&self, of: &impl Fn(&Atom) -> Interval) -> Interval {
        self.terms().iter().fold(Interval::new(self.offset(), self.offset()), |sum, (atom, factor)| {
            let part = match atom {
                Atom::Floor(floor) => floor.0.interval(of).floor(floor.1.into()),
                Atom::Product(pair) => {
                    let (left, right) = (pair.0.interval(of), pair.1.interval(of));
                    left.times(right).meet(right.times(left))
                }
                _ => of(atom),
            };
            sum.plus(part.scaled((*factor).into()))
        })
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    #[test]
    fn every_value_lies_in_its_interval() {
        let atoms = [Atom::Counter(0), Atom::Counter(1)];
        let [x, y] = atoms.clone().map(Term::atom);
        let mut terms =
            vec![x.minus(&y.scaled(3)).floor(4), x.clone().min(y.offset(2)), x.clone().max(y.scaled(-1))];
        terms.push(Term::select(Cond::less(&x.scaled(2), &y), x.scaled(5), y.modulo(3)));
        terms.extend([-3, 2].map(|step| Range { start: x.clone(), limit: y.clone(), step }.exit()));
        for (term, tested, bound) in iproduct!(&terms, &terms[..2], -3..3) {
            let (condition, mut known) =
                (Cond::at_most(&Term::constant(bound), tested), Intervals::default());
            known.narrow(&atoms[0], Interval::new(-7, 5));
            known.narrow(&atoms[1], Interval::new(-4, 9));
            known.assume(&condition);
            for (x, y) in iproduct!(-7..=5, -4..=9) {
                let point = |atom: &Atom| Some(if *atom == atoms[0] { x } else { y });
                let (value, interval) = (term.evaluate(&point).unwrap(), known.of(term));
                let (low, high) = interval.ends().unwrap();
                assert!(
                    !condition.evaluate(&point).unwrap() || (low..=high).contains(&value),
                    "{term:?} at {x}, {y}"
                );
            }
        }
    }
}
