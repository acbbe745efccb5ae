//! Conditions on polynomials, with negation pushed to the leaves.

use std::rc::Rc;

use super::{Atom, Poly};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    NotNegative(Poly),
    Zero(Poly),
    NotZero(Poly),
    All(Rc<[Cond]>),
    Any(Rc<[Cond]>),
}

impl Cond {
    pub fn not_negative(poly: Poly) -> Cond {
        poly.as_constant().map_or(Cond::NotNegative(poly), |value| (value >= 0).into())
    }

    pub fn at_most(small: &Poly, large: &Poly) -> Cond {
        Cond::not_negative(large - small)
    }

    pub fn less(small: &Poly, large: &Poly) -> Cond {
        Cond::not_negative(&(large - small) + -1)
    }

    /// `low <= value <= high`.
    pub fn within(value: &Poly, (low, high): (i128, i128)) -> Cond {
        Cond::all([Cond::at_most(&low.into(), value), Cond::at_most(value, &high.into())])
    }

    pub fn zero(poly: Poly) -> Cond {
        poly.as_constant().map_or(Cond::Zero(poly), |value| (value == 0).into())
    }

    pub fn equal(left: &Poly, right: &Poly) -> Cond {
        Cond::zero(left - right)
    }

    pub fn all(parts: impl IntoIterator<Item = Cond>) -> Cond {
        Cond::joined(parts, true)
    }

    pub fn any(parts: impl IntoIterator<Item = Cond>) -> Cond {
        Cond::joined(parts, false)
    }

    /// Negating twice gives back the same value.
    pub fn negated(&self) -> Cond {
        match self {
            Cond::NotNegative(poly) => Cond::NotNegative(&-poly + -1),
            Cond::Zero(poly) => Cond::NotZero(poly.clone()),
            Cond::NotZero(poly) => Cond::Zero(poly.clone()),
            Cond::All(parts) => Cond::Any(parts.iter().map(Cond::negated).collect()),
            Cond::Any(parts) => Cond::All(parts.iter().map(Cond::negated).collect()),
        }
    }

    pub fn as_constant(&self) -> Option<bool> {
        match self {
            Cond::All(parts) if parts.is_empty() => Some(true),
            Cond::Any(parts) if parts.is_empty() => Some(false),
            _ => None,
        }
    }

    /// The parts of a conjunction, or else itself.
    pub fn conjuncts(&self) -> &[Cond] {
        match self {
            Cond::All(parts) => parts,
            _ => std::slice::from_ref(self),
        }
    }

    /// Is it past the size at which it is better treated as unknown?
    pub fn is_large(&self) -> bool {
        let mut leaves = 0;
        self.for_each_poly(&mut |_| leaves += 1);
        leaves > 200
    }

    /// With repeats.
    pub fn atoms(&self) -> Vec<Atom> {
        let mut atoms = Vec::new();
        self.for_each_poly(&mut |poly| atoms.extend(poly.atoms()));
        atoms
    }

    pub fn for_each_poly(&self, visit: &mut impl FnMut(&Poly)) {
        match self {
            Cond::NotNegative(poly) | Cond::Zero(poly) | Cond::NotZero(poly) => visit(poly),
            Cond::All(parts) | Cond::Any(parts) => parts.iter().for_each(|part| part.for_each_poly(visit)),
        }
    }

    /// Replaces each comparison.
    pub fn map_leaves(&self, replace: &mut impl FnMut(&Cond) -> Cond) -> Cond {
        match self {
            Cond::All(parts) => Cond::all(parts.iter().map(|part| part.map_leaves(replace))),
            Cond::Any(parts) => Cond::any(parts.iter().map(|part| part.map_leaves(replace))),
            leaf => replace(leaf),
        }
    }

    pub fn map_polys(&self, replace: &mut impl FnMut(&Poly) -> Poly) -> Cond {
        self.map_leaves(&mut |leaf| match leaf {
            Cond::NotNegative(poly) => Cond::not_negative(replace(poly)),
            Cond::Zero(poly) => Cond::zero(replace(poly)),
            Cond::NotZero(poly) => Cond::zero(replace(poly)).negated(),
            Cond::All(_) | Cond::Any(_) => leaf.clone(),
        })
    }

    /// Is it known to hold when atom `k` is `point[k]`?
    pub fn holds_at(&self, point: &[i128]) -> bool {
        match self {
            Cond::NotNegative(poly) => poly.value_at(point).is_some_and(|value| value >= 0),
            Cond::Zero(poly) => poly.value_at(point) == Some(0),
            Cond::NotZero(poly) => poly.value_at(point).is_some_and(|value| value != 0),
            Cond::All(parts) => parts.iter().all(|part| part.holds_at(point)),
            Cond::Any(parts) => parts.iter().any(|part| part.holds_at(point)),
        }
    }

    fn joined(parts: impl IntoIterator<Item = Cond>, conjunction: bool) -> Cond {
        let mut kept = Vec::new();
        for part in parts {
            match (&part, conjunction) {
                (Cond::All(inner), true) | (Cond::Any(inner), false) => kept.extend(inner.iter().cloned()),
                _ if part.as_constant() == Some(!conjunction) => return part,
                _ => kept.push(part),
            }
        }
        kept.dedup();
        match &kept[..] {
            [only] => only.clone(),
            [first, second] if *first == second.negated() => (!conjunction).into(),
            _ if conjunction => Cond::All(kept.into()),
            _ => Cond::Any(kept.into()),
        }
    }
}

impl From<bool> for Cond {
    fn from(truth: bool) -> Cond {
        if truth { Cond::All(Rc::default()) } else { Cond::Any(Rc::default()) }
    }
}
