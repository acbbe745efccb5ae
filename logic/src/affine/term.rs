//! Piecewise affine integers. Arithmetic on them is pushed down to the affine leaves.

use std::sync::Arc;

use crate::affine::{Affine, Atom, Cond, Symbol};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Term {
    Affine(Affine),
    Min(Vec<Term>),
    Max(Vec<Term>),
    Select(Box<(Cond, Term, Term)>),
    /// What a counter holds after it has run through a range; see [`Range::exit`].
    Exit(Arc<Range>),
}

/// The values `start`, `start + step`, and so on that do not pass `limit`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Range {
    pub start: Term,
    pub limit: Term,
    /// Not zero.
    pub step: i64,
}

impl Term {
    pub fn constant(value: i128) -> Term {
        Term::Affine(value.into())
    }

    pub fn atom(atom: Atom) -> Term {
        Term::Affine(atom.into())
    }

    /// 1 where the condition holds, and 0 elsewhere.
    pub fn truth(condition: Cond) -> Term {
        Term::select(condition, Term::constant(1), Term::constant(0))
    }

    pub fn as_affine(&self) -> Option<&Affine> {
        match self {
            Term::Affine(form) => Some(form),
            _ => None,
        }
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.as_affine()?.as_constant()
    }

    pub fn select(condition: Cond, then: Term, otherwise: Term) -> Term {
        if let Some(holds) = condition.as_constant() {
            return if holds { then } else { otherwise };
        }
        if then == otherwise {
            return then;
        }
        let picks_lower = |low: &Term, high: &Term| {
            low.size() * high.size() <= MAX_SIZE
                && (condition == Cond::at_most(low, high) || condition == Cond::less(low, high))
        };
        if picks_lower(&then, &otherwise) {
            then.min(otherwise)
        } else if picks_lower(&otherwise, &then) {
            then.max(otherwise)
        } else {
            Term::Select(Box::new((condition, then, otherwise)))
        }
    }

    pub fn min(self, other: Term) -> Term {
        Term::extreme(false, [self, other])
    }

    pub fn max(self, other: Term) -> Term {
        Term::extreme(true, [self, other])
    }

    pub fn plus(&self, other: &Term) -> Term {
        self.lift(false, &|left| other.lift(false, &|right| Term::Affine(left + right)))
    }

    pub fn minus(&self, other: &Term) -> Term {
        self.lift(false, &|left| other.lift(true, &|right| Term::Affine(left - right)))
    }

    pub fn offset(&self, constant: i128) -> Term {
        self.lift(false, &|form| Term::Affine(form.clone() + constant))
    }

    pub fn scaled(&self, factor: i128) -> Term {
        self.lift(factor < 0, &|form| Term::Affine(form.scaled(factor)))
    }

    /// The floor of the quotient by a positive divisor.
    pub fn floor(&self, divisor: i64) -> Term {
        self.lift(false, &|form| Term::Affine(form.floor(divisor)))
    }

    pub fn ceil(&self, divisor: i64) -> Term {
        self.lift(false, &|form| Term::Affine(form.ceil(divisor)))
    }

    /// The remainder of [`Term::floor`], never negative.
    pub fn modulo(&self, divisor: i64) -> Term {
        self.minus(&self.floor(divisor).scaled(divisor.into()))
    }

    /// Its affine pieces under conditions of which exactly one holds at each point.
    pub fn cases(&self) -> Vec<(Cond, Affine)> {
        let under = |condition: Cond, term: &Term| {
            let cases = term.cases().into_iter();
            cases.map(move |(inner, form)| (Cond::all([condition.clone(), inner]), form))
        };
        match self {
            Term::Affine(form) => vec![(Cond::TRUE, form.clone())],
            Term::Select(parts) => {
                under(parts.0.clone(), &parts.1).chain(under(parts.0.negated(), &parts.2)).collect()
            }
            Term::Exit(range) => range.expanded_exit().cases(),
            Term::Min(parts) | Term::Max(parts) => {
                let wins = |at: usize| {
                    Cond::all(parts.iter().enumerate().filter(|&(rival, _)| rival != at).map(
                        |(rival, other)| {
                            let beats = if rival < at { Cond::less } else { Cond::at_most };
                            if matches!(self, Term::Min(_)) {
                                beats(&parts[at], other)
                            } else {
                                beats(other, &parts[at])
                            }
                        },
                    ))
                };
                parts.iter().enumerate().flat_map(|(at, part)| under(wins(at), part)).collect()
            }
        }
    }

    /// Replaces, all at once, the atoms for which `value` gives a form.
    pub fn substitute(&self, value: &impl Fn(&Atom) -> Option<Affine>) -> Term {
        match self {
            Term::Affine(form) => Term::Affine(form.substitute(value)),
            Term::Min(parts) | Term::Max(parts) => {
                Term::extreme(matches!(self, Term::Max(_)), parts.iter().map(|part| part.substitute(value)))
            }
            Term::Select(parts) => {
                Term::select(parts.0.substitute(value), parts.1.substitute(value), parts.2.substitute(value))
            }
            Term::Exit(range) => Term::Exit(Arc::new(Range {
                start: range.start.substitute(value),
                limit: range.limit.substitute(value),
                step: range.step,
            })),
        }
    }

    /// Replaces one atom by a term. `None` when the result would be too large.
    pub fn replace(&self, atom: &Atom, value: &Term) -> Option<Term> {
        if self.as_affine().is_some_and(|form| *form == atom.clone().into()) {
            return Some(value.clone());
        }
        if !self.has(&mut |other| other == atom) {
            return Some(self.clone());
        }
        if self.size() * value.size() > MAX_SIZE {
            return None;
        }
        let mut cases = value.cases().into_iter().rev().map(|(condition, form)| {
            (condition, self.substitute(&|other| (other == atom).then(|| form.clone())))
        });
        let last = cases.next()?.1;
        Some(cases.fold(last, |rest, (condition, term)| Term::select(condition, term, rest)))
    }

    /// Does any atom, at any depth, pass the test?
    pub fn has(&self, test: &mut impl FnMut(&Atom) -> bool) -> bool {
        match self {
            Term::Affine(form) => form.has(test),
            Term::Min(parts) | Term::Max(parts) => parts.iter().any(|part| part.has(test)),
            Term::Select(parts) => parts.0.has(test) || parts.1.has(test) || parts.2.has(test),
            Term::Exit(range) => range.start.has(test) || range.limit.has(test),
        }
    }

    /// With repeats.
    pub fn symbols(&self) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        self.has(&mut |atom| atom.add_symbol_to(&mut symbols));
        symbols
    }

    pub fn evaluate(&self, value: &impl Fn(&Atom) -> Option<i128>) -> Option<i128> {
        match self {
            Term::Affine(form) => form.evaluate(value),
            Term::Min(parts) => {
                parts.iter().try_fold(i128::MAX, |low, part| Some(low.min(part.evaluate(value)?)))
            }
            Term::Max(parts) => {
                parts.iter().try_fold(i128::MIN, |high, part| Some(high.max(part.evaluate(value)?)))
            }
            Term::Select(parts) => if parts.0.evaluate(value)? { &parts.1 } else { &parts.2 }.evaluate(value),
            Term::Exit(range) => {
                let (start, step) = (range.start.evaluate(value)?, i128::from(range.step));
                let passes = ((range.limit.evaluate(value)?.checked_sub(start)?) * step.signum())
                    .div_euclid(step.abs());
                start.checked_add(step.checked_mul((passes + 1).max(0))?)
            }
        }
    }

    /// The number of its affine leaves.
    pub fn size(&self) -> usize {
        match self {
            Term::Affine(_) => 1,
            Term::Min(parts) | Term::Max(parts) => parts.iter().map(Term::size).sum(),
            Term::Select(parts) => parts.0.size() + parts.1.size() + parts.2.size(),
            Term::Exit(range) => range.start.size() * (range.start.size() * range.limit.size() + 1),
        }
    }

    /// Applies to each leaf a function that never falls, or, when `falling`, never rises.
    fn lift(&self, falling: bool, apply: &dyn Fn(&Affine) -> Term) -> Term {
        match self {
            Term::Affine(form) => apply(form),
            Term::Min(parts) | Term::Max(parts) => {
                let greatest = matches!(self, Term::Max(_)) != falling;
                Term::extreme(greatest, parts.iter().map(|part| part.lift(falling, apply)))
            }
            Term::Select(parts) => {
                Term::select(parts.0.clone(), parts.1.lift(falling, apply), parts.2.lift(falling, apply))
            }
            Term::Exit(range) => range.expanded_exit().lift(falling, apply),
        }
    }

    fn extreme(greatest: bool, operands: impl IntoIterator<Item = Term>) -> Term {
        let mut parts: Vec<Term> = Vec::new();
        let mut add = |part: Term| {
            let rival = parts.iter_mut().find_map(|other| match (other, &part) {
                (Term::Affine(old), Term::Affine(new)) if old.terms() == new.terms() => Some((old, new)),
                _ => None,
            });
            match rival {
                Some((old, new)) if (new.offset() > old.offset()) == greatest => *old = new.clone(),
                Some(_) => {}
                None => parts.push(part),
            }
        };
        for operand in operands {
            match (operand, greatest) {
                (Term::Max(inner), true) | (Term::Min(inner), false) => inner.into_iter().for_each(&mut add),
                (other, _) => add(other),
            }
        }
        match parts.len() {
            1 => parts.swap_remove(0),
            _ if greatest => Term::Max(parts),
            _ => Term::Min(parts),
        }
    }
}

impl From<i128> for Term {
    fn from(value: i128) -> Term {
        Term::constant(value)
    }
}

/// Terms with more leaves are not built.
pub const MAX_SIZE: usize = 4096;

impl Range {
    /// The first of `start`, `start + step`, and so on that passes the limit.
    pub fn exit(&self) -> Term {
        if self.step.abs() == 1 { self.expanded_exit() } else { Term::Exit(Arc::new(self.clone())) }
    }

    /// Does `value` lie between the start and the limit, on a step or not?
    pub fn spans(&self, value: &Term) -> Cond {
        let (low, high) = if self.step > 0 { (&self.start, &self.limit) } else { (&self.limit, &self.start) };
        Cond::all([Cond::at_most(low, value), Cond::at_most(value, high)])
    }

    /// Is `value` one of the range's values?
    pub fn contains(&self, value: &Affine) -> Cond {
        let spans = self.spans(&Term::Affine(value.clone()));
        if self.step.abs() == 1 {
            return spans;
        }
        let on_step =
            |(condition, start)| Cond::all([condition, Cond::zero((value - &start).modulo(self.step.abs()))]);
        Cond::all([spans, Cond::any(self.start.cases().into_iter().map(on_step))])
    }

    pub fn expanded_exit(&self) -> Term {
        let (step, sign) = (i128::from(self.step), i128::from(self.step.signum()));
        let past = match self.step.abs() {
            1 => self.limit.offset(step),
            stride => {
                let passes = self.limit.minus(&self.start).scaled(sign).floor(stride).offset(1);
                self.start.plus(&passes.scaled(step))
            }
        };
        Term::extreme(sign > 0, [self.start.clone(), past])
    }
}
