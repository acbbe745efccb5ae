//! Polynomials with integer coefficients.

use std::ops::{Add, Neg, Sub};
use std::rc::Rc;

use smallvec::{SmallVec, smallvec};

/// An unknown: a symbol, or within a query a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Atom(pub u32);

/// A sorted product of atoms; empty for the constant term.
pub type Monomial = SmallVec<[Atom; 2]>;

/// Terms sorted by monomial, none of them zero, so equal polynomials are equal values.
///
/// Products keep coefficients within [`LARGEST`], which leaves room for any number of sums that a
/// caller makes before it checks [`Poly::is_large`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Poly(Rc<[(Monomial, i128)]>);

const LARGEST: i128 = 1 << 96;

impl Poly {
    pub fn from_terms(terms: impl IntoIterator<Item = (Monomial, i128)>) -> Poly {
        let mut terms: Vec<_> = terms.into_iter().collect();
        terms.sort_by(|a, b| a.0.cmp(&b.0));
        terms.dedup_by(|later, kept| {
            let alike = later.0 == kept.0;
            if alike {
                kept.1 += later.1;
            }
            alike
        });
        terms.retain(|term| term.1 != 0);
        Poly(terms.into())
    }

    pub fn terms(&self) -> &[(Monomial, i128)] {
        &self.0
    }

    pub fn as_constant(&self) -> Option<i128> {
        match self.terms() {
            [] => Some(0),
            [(monomial, value)] if monomial.is_empty() => Some(*value),
            _ => None,
        }
    }

    pub fn as_atom(&self) -> Option<Atom> {
        match self.terms() {
            [(monomial, 1)] if monomial.len() == 1 => Some(monomial[0]),
            _ => None,
        }
    }

    pub fn coefficient(&self, monomial: &[Atom]) -> i128 {
        self.terms().iter().find(|term| term.0[..] == *monomial).map_or(0, |term| term.1)
    }

    /// With repeats.
    pub fn atoms(&self) -> impl Iterator<Item = Atom> {
        self.terms().iter().flat_map(|term| term.0.iter().copied())
    }

    pub fn is_linear(&self) -> bool {
        self.terms().iter().all(|term| term.0.len() <= 1)
    }

    /// Is it past the size at which a value is better treated as unknown?
    pub fn is_large(&self) -> bool {
        self.terms().len() > 40 || self.terms().iter().any(|term| term.0.len() > 6 || term.1.abs() > 1 << 70)
    }

    /// The greatest common divisor of the coefficients; 0 for the zero polynomial.
    pub fn content(&self) -> i128 {
        self.terms().iter().fold(0, |divisor, term| num_integer::gcd(divisor, term.1))
    }

    pub fn divided_exactly(&self, divisor: i128) -> Option<Poly> {
        (divisor != 0 && self.content() % divisor == 0).then(|| {
            Poly(self.terms().iter().map(|(monomial, value)| (monomial.clone(), value / divisor)).collect())
        })
    }

    /// `None` when a coefficient would grow too large.
    pub fn times(&self, other: &Poly) -> Option<Poly> {
        let mut terms = Vec::new();
        for (left, a) in self.terms() {
            for (right, b) in other.terms() {
                let mut monomial: Monomial = left.iter().chain(right).copied().collect();
                monomial.sort_unstable();
                terms.push((
                    monomial,
                    a.checked_mul(*b).filter(|value| (-LARGEST..=LARGEST).contains(value))?,
                ));
            }
        }
        Some(Poly::from_terms(terms))
    }

    pub fn scaled(&self, factor: i128) -> Option<Poly> {
        self.times(&factor.into())
    }

    /// Puts other atoms in the place of its own.
    pub fn renamed(&self, rename: &mut impl FnMut(Atom) -> Atom) -> Poly {
        Poly::from_terms(self.terms().iter().map(|(monomial, value)| {
            let mut monomial: Monomial = monomial.iter().map(|&atom| rename(atom)).collect();
            monomial.sort_unstable();
            (monomial, *value)
        }))
    }

    /// Puts polynomials in the place of the atoms for which `replace` has one.
    pub fn substituted(&self, replace: &mut impl FnMut(Atom) -> Option<Poly>) -> Option<Poly> {
        self.terms().iter().try_fold(Poly::default(), |sum, (monomial, value)| {
            let mut factors = monomial.iter().map(|&atom| replace(atom).unwrap_or_else(|| atom.into()));
            Some(&sum + &factors.try_fold(Poly::from(*value), |product, factor| product.times(&factor))?)
        })
    }

    /// Its value when atom `k` is `point[k]`; `None` on overflow.
    pub fn value_at(&self, point: &[i128]) -> Option<i128> {
        self.terms().iter().try_fold(0_i128, |sum, (monomial, value)| {
            let mut factors = monomial.iter().map(|atom| point.get(atom.0 as usize));
            sum.checked_add(factors.try_fold(*value, |product, factor| product.checked_mul(*factor?))?)
        })
    }
}

impl From<i128> for Poly {
    fn from(value: i128) -> Poly {
        Poly::from_terms([(Monomial::new(), value)])
    }
}

impl From<Atom> for Poly {
    fn from(atom: Atom) -> Poly {
        Poly(Rc::new([(smallvec![atom], 1)]))
    }
}

impl Add for &Poly {
    type Output = Poly;

    fn add(self, other: &Poly) -> Poly {
        Poly::from_terms(self.terms().iter().chain(other.terms()).cloned())
    }
}

impl Add<i128> for &Poly {
    type Output = Poly;

    fn add(self, value: i128) -> Poly {
        Poly::from_terms(self.terms().iter().cloned().chain([(Monomial::new(), value)]))
    }
}

impl Sub for &Poly {
    type Output = Poly;

    fn sub(self, other: &Poly) -> Poly {
        let negated = other.terms().iter().map(|(monomial, value)| (monomial.clone(), -value));
        Poly::from_terms(self.terms().iter().cloned().chain(negated))
    }
}

impl Neg for &Poly {
    type Output = Poly;

    fn neg(self) -> Poly {
        Poly(self.terms().iter().map(|(monomial, value)| (monomial.clone(), -value)).collect())
    }
}
