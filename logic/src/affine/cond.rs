//! Conditions on affine forms, without negation.
//!
//! A comparison with a minimum or a maximum becomes plain constraints, never a split into cases:
//! `x <= min(a, floor(e / 32))` is `x <= a && 32x <= e`.

use crate::affine::{Affine, Atom, MAX_SIZE, Symbol, Term};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    AtLeastZero(Affine),
    Zero(Affine),
    All(Vec<Cond>),
    Any(Vec<Cond>),
}

/// What conditions compare: forms, and piecewise terms.
pub trait Integer: Sized + From<i128> {
    /// `self + gap <= high`.
    fn apart(&self, high: &Self, gap: i128) -> Cond;

    fn equals(&self, other: &Self) -> Cond;
}

impl Cond {
    pub const TRUE: Cond = Cond::All(Vec::new());
    pub const FALSE: Cond = Cond::Any(Vec::new());

    pub fn at_least_zero(form: Affine) -> Cond {
        let form = form.tightened();
        form.as_constant().map_or(Cond::AtLeastZero(form), |value| Cond::from(value >= 0))
    }

    pub fn zero(form: Affine) -> Cond {
        match form.content() {
            0 => Cond::from(form.offset() == 0),
            content if form.offset() % i128::from(content) != 0 => Cond::FALSE,
            content if form.terms()[0].1 < 0 => Cond::Zero((-&form).floor(content)),
            content => Cond::Zero(form.floor(content)),
        }
    }

    pub fn nonzero(form: Affine) -> Cond {
        Cond::zero(form).negated()
    }

    pub fn at_most<T: Integer>(low: &T, high: &T) -> Cond {
        low.apart(high, 0)
    }

    pub fn less<T: Integer>(low: &T, high: &T) -> Cond {
        low.apart(high, 1)
    }

    pub fn equal<T: Integer>(left: &T, right: &T) -> Cond {
        left.equals(right)
    }

    /// That the value lies between two ends, or on one.
    pub fn within<T: Integer>(value: &T, (low, high): (i128, i128)) -> Cond {
        Cond::all([Cond::at_most(&low.into(), value), Cond::at_most(value, &high.into())])
    }

    pub fn all(parts: impl IntoIterator<Item = Cond>) -> Cond {
        Cond::junction(true, parts)
    }

    pub fn any(parts: impl IntoIterator<Item = Cond>) -> Cond {
        Cond::junction(false, parts)
    }

    pub fn negated(&self) -> Cond {
        match self {
            Cond::AtLeastZero(form) => Cond::at_least_zero(-form + -1),
            Cond::Zero(form) => Cond::any([form.clone() + -1, -form + -1].map(Cond::at_least_zero)),
            Cond::All(parts) => Cond::any(parts.iter().map(Cond::negated)),
            Cond::Any(parts) => {
                self.as_nonzero().map_or_else(|| Cond::all(parts.iter().map(Cond::negated)), Cond::zero)
            }
        }
    }

    /// Is it plain that just one of the two holds? Negating twice may respell an equation.
    pub fn is_opposite_of(&self, other: &Cond) -> bool {
        self.negated() == *other || *self == other.negated()
    }

    /// The form, when the condition says just that it is not zero.
    pub fn as_nonzero(&self) -> Option<Affine> {
        let Cond::Any(parts) = self else { return None };
        let [Cond::AtLeastZero(above), Cond::AtLeastZero(below)] = &parts[..] else { return None };
        ((above + below).as_constant() == Some(-2)).then(|| above.clone() + 1)
    }

    pub fn as_constant(&self) -> Option<bool> {
        match self {
            Cond::All(parts) | Cond::Any(parts) if parts.is_empty() => Some(matches!(self, Cond::All(_))),
            _ => None,
        }
    }

    /// The conditions that it is a conjunction of.
    pub fn conjuncts(&self) -> &[Cond] {
        match self {
            Cond::All(parts) => parts,
            other => std::slice::from_ref(other),
        }
    }

    /// Replaces, all at once, the atoms for which `value` gives a form.
    pub fn substitute(&self, value: &impl Fn(&Atom) -> Option<Affine>) -> Cond {
        self.map_forms(&mut |form| form.substitute(value))
    }

    pub fn map_forms(&self, replace: &mut impl FnMut(&Affine) -> Affine) -> Cond {
        match self {
            Cond::AtLeastZero(form) => Cond::at_least_zero(replace(form)),
            Cond::Zero(form) => Cond::zero(replace(form)),
            Cond::All(parts) => Cond::all(parts.iter().map(|part| part.map_forms(replace))),
            Cond::Any(parts) => Cond::any(parts.iter().map(|part| part.map_forms(replace))),
        }
    }

    /// Replaces one atom by a term. `None` when the result would be too large.
    pub fn replace(&self, atom: &Atom, value: &Term) -> Option<Cond> {
        if !self.has(&mut |other| other == atom) {
            return Some(self.clone());
        }
        if self.size() * value.size() > MAX_SIZE {
            return None;
        }
        Some(Cond::any(value.cases().into_iter().map(|(condition, form)| {
            Cond::all([condition, self.substitute(&|other| (other == atom).then(|| form.clone()))])
        })))
    }

    /// Does any atom, at any depth, pass the test?
    pub fn has(&self, test: &mut impl FnMut(&Atom) -> bool) -> bool {
        match self {
            Cond::AtLeastZero(form) | Cond::Zero(form) => form.has(test),
            Cond::All(parts) | Cond::Any(parts) => parts.iter().any(|part| part.has(test)),
        }
    }

    /// With repeats.
    pub fn symbols(&self) -> Vec<Symbol> {
        let mut symbols = Vec::new();
        self.has(&mut |atom| atom.add_symbol_to(&mut symbols));
        symbols
    }

    pub fn has_product(&self) -> bool {
        self.has(&mut |atom| matches!(atom, Atom::Product(_)))
    }

    /// Is it past the size at which it is better treated as unknown?
    pub fn is_large(&self) -> bool {
        self.size() > 256
    }

    pub fn evaluate(&self, value: &impl Fn(&Atom) -> Option<i128>) -> Option<bool> {
        match self {
            Cond::AtLeastZero(form) => Some(form.evaluate(value)? >= 0),
            Cond::Zero(form) => Some(form.evaluate(value)? == 0),
            Cond::All(parts) | Cond::Any(parts) => {
                let neutral = matches!(self, Cond::All(_));
                let mut values = parts.iter().map(|part| part.evaluate(value));
                values.find(|&holds| holds != Some(neutral)).unwrap_or(Some(neutral))
            }
        }
    }

    pub fn size(&self) -> usize {
        match self {
            Cond::AtLeastZero(_) | Cond::Zero(_) => 1,
            Cond::All(parts) | Cond::Any(parts) => parts.iter().map(Cond::size).sum(),
        }
    }

    fn select(condition: &Cond, then: Cond, otherwise: Cond) -> Cond {
        if then == otherwise {
            return then;
        }
        Cond::any([Cond::all([condition.clone(), then]), Cond::all([condition.negated(), otherwise])])
    }

    fn junction(all: bool, operands: impl IntoIterator<Item = Cond>) -> Cond {
        let mut parts = Vec::new();
        for operand in operands {
            match (operand, all) {
                (Cond::All(inner), true) | (Cond::Any(inner), false) => parts.extend(inner),
                (absorbing, _) if absorbing.as_constant().is_some() => return absorbing,
                (other, _) => parts.push(other),
            }
        }
        match parts.len() {
            1 => parts.swap_remove(0),
            _ if all => Cond::All(parts),
            _ => Cond::Any(parts),
        }
    }
}

impl From<bool> for Cond {
    fn from(holds: bool) -> Cond {
        if holds { Cond::TRUE } else { Cond::FALSE }
    }
}

impl Integer for Affine {
    fn apart(&self, high: &Affine, gap: i128) -> Cond {
        Cond::at_least_zero((high - self) + -gap)
    }

    fn equals(&self, other: &Affine) -> Cond {
        Cond::zero(self - other)
    }
}

impl Integer for Term {
    fn apart(&self, high: &Term, gap: i128) -> Cond {
        let (below, above) = (|part: &Term| part.apart(high, gap), |part: &Term| self.apart(part, gap));
        match (self, high) {
            (Term::Affine(low), Term::Affine(high)) => low.apart(high, gap),
            (Term::Exit(range), _) => below(&range.expanded_exit()),
            (_, Term::Exit(range)) => above(&range.expanded_exit()),
            (Term::Max(parts), _) => Cond::all(parts.iter().map(below)),
            (_, Term::Min(parts)) => Cond::all(parts.iter().map(above)),
            (Term::Select(parts), _) => Cond::select(&parts.0, below(&parts.1), below(&parts.2)),
            (_, Term::Select(parts)) => Cond::select(&parts.0, above(&parts.1), above(&parts.2)),
            (Term::Min(parts), _) => Cond::any(parts.iter().map(below)),
            (_, Term::Max(parts)) => Cond::any(parts.iter().map(above)),
        }
    }

    fn equals(&self, other: &Term) -> Cond {
        match (self, other) {
            (Term::Affine(left), Term::Affine(right)) => left.equals(right),
            (Term::Select(parts), other) | (other, Term::Select(parts)) => {
                Cond::select(&parts.0, parts.1.equals(other), parts.2.equals(other))
            }
            _ => Cond::all([Cond::at_most(self, other), Cond::at_most(other, self)]),
        }
    }
}
