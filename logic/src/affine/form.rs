//! Integer linear forms, with floors by constants.
//!
//! Arithmetic here is exact. A result that does not fit becomes [`Atom::TooLarge`], which every
//! later operation keeps, so that it cannot pass for a number.

use std::cmp::Ordering;
use std::ops::{Add, Neg, Sub};
use std::sync::Arc;

use presv_ir::VarId;
use smallvec::SmallVec;

/// A constant plus multiples of atoms. Equal forms have equal values.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Affine {
    /// Sorted by atom, with no zero coefficient.
    terms: SmallVec<[(Atom, i64); 3]>,
    constant: i128,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Atom {
    /// The value of an integer variable at entry.
    Param(VarId),
    /// The counter of the enclosing loop at this depth, from 0.
    Counter(u32),
    /// An unknown of the caller's. No recovered tree holds one.
    Free(u32),
    Symbol(Symbol),
    /// The floor of a form over a divisor above 1.
    Floor(Arc<(Affine, i64)>),
    /// A form times a form without counters, as in the subscript `i * n + j`. Over symbols, a
    /// factor times the product of the later ones.
    Product(Arc<(Affine, Affine)>),
    TooLarge,
}

/// An integer of which only its owner knows more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Symbol(pub u32);

impl Affine {
    pub fn terms(&self) -> &[(Atom, i64)] {
        &self.terms
    }

    /// The part without atoms.
    pub fn offset(&self) -> i128 {
        self.constant
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// The coefficient of an atom outside all floors and products.
    pub fn coefficient(&self, atom: &Atom) -> i64 {
        self.terms.iter().find(|(other, _)| other == atom).map_or(0, |&(_, coefficient)| coefficient)
    }

    pub fn is_too_large(&self) -> bool {
        matches!(self.terms.last(), Some((Atom::TooLarge, _)))
    }

    /// Does any atom, at any depth, pass the test?
    pub fn has(&self, test: &mut impl FnMut(&Atom) -> bool) -> bool {
        self.terms.iter().any(|(atom, _)| atom.has(test))
    }

    pub fn mentions(&self, atom: &Atom) -> bool {
        self.has(&mut |other| other == atom)
    }

    pub fn has_counter(&self) -> bool {
        self.has(&mut |atom| matches!(atom, Atom::Counter(_) | Atom::Free(_)))
    }

    pub fn scaled(&self, factor: i128) -> Affine {
        Affine::default().plus_scaled(self, factor)
    }

    /// `self + factor * other`.
    pub fn plus_scaled(&self, other: &Affine, factor: i128) -> Affine {
        self.try_plus_scaled(other, factor).unwrap_or_else(|| Atom::TooLarge.into())
    }

    /// The form without the term of `atom`.
    pub fn without(&self, atom: &Atom) -> Affine {
        let terms = self.terms.iter().filter(|(other, _)| other != atom).cloned().collect();
        Affine { terms, constant: self.constant }
    }

    /// The floor of the quotient by a positive divisor.
    pub fn floor(&self, divisor: i64) -> Affine {
        if divisor == 1 || self.is_too_large() {
            return self.clone();
        }
        let (mut whole, mut rest) = (Affine::default(), Affine::from(self.constant));
        for (atom, coefficient) in self.terms.iter().cloned() {
            match coefficient % divisor {
                0 => whole.terms.push((atom, coefficient / divisor)),
                _ => rest.terms.push((atom, coefficient)),
            }
        }
        let common = gcd(rest.content(), divisor);
        let (mut rest, divisor) = (rest.divided(common), divisor / common);
        let Some(&(_, first)) = rest.terms.first() else { return &whole + &rest };
        if first < 0 {
            return &whole - &(-&rest + i128::from(divisor - 1)).floor(divisor);
        }
        whole.constant = rest.constant.div_euclid(divisor.into());
        rest.constant = rest.constant.rem_euclid(divisor.into());
        &whole + &Atom::Floor(Arc::new((rest, divisor))).into()
    }

    pub fn ceil(&self, divisor: i64) -> Affine {
        -&(-self).floor(divisor)
    }

    /// The remainder of [`Affine::floor`], never negative.
    pub fn modulo(&self, divisor: i64) -> Affine {
        self.plus_scaled(&self.floor(divisor), (-divisor).into())
    }

    /// The product, unless both factors hold counters.
    pub fn times(&self, other: &Affine) -> Option<Affine> {
        let (left, right) = match (self.as_constant(), other.as_constant()) {
            (_, Some(factor)) => return Some(self.scaled(factor)),
            (Some(factor), _) => return Some(other.scaled(factor)),
            _ if self.is_too_large() || other.is_too_large() => return Some(Atom::TooLarge.into()),
            _ if self.symbols().chain(other.symbols()).next().is_some() => {
                return Some(self.multiplied_out(other));
            }
            _ => match (self.has_counter(), other.has_counter()) {
                (true, true) => return None,
                (true, false) => (self, other),
                (false, true) => (other, self),
                (false, false) => (self.min(other), self.max(other)),
            },
        };
        Some(Atom::Product(Arc::new((left.clone(), right.clone()))).into())
    }

    /// A form that is at least zero at the same integer points, with fewer floors and no common factor.
    pub fn tightened(mut self) -> Affine {
        loop {
            let content = self.content();
            if content > 1 {
                self = self.divided(content);
            }
            let unit_floor =
                self.terms.iter().find(|(atom, c)| c.abs() == 1 && matches!(atom, Atom::Floor(_)));
            let Some((atom @ Atom::Floor(floor), sign)) = unit_floor else { return self };
            let (numerator, divisor) = (&floor.0, i128::from(floor.1));
            let slack = if *sign > 0 { 0 } else { divisor - 1 };
            self = (self.without(atom).scaled(divisor) + slack).plus_scaled(numerator, (*sign).into());
        }
    }

    /// The greatest common divisor of the coefficients; 0 for a constant.
    pub fn content(&self) -> i64 {
        self.terms.iter().fold(0, |common, &(_, coefficient)| gcd(common, coefficient))
    }

    /// Replaces, all at once, the atoms for which `value` gives a form.
    pub fn substitute(&self, value: &impl Fn(&Atom) -> Option<Affine>) -> Affine {
        self.substituted(value).unwrap_or_else(|| self.clone())
    }

    /// The value at a point, given that of each parameter, counter and unknown.
    pub fn evaluate(&self, value: &impl Fn(&Atom) -> Option<i128>) -> Option<i128> {
        self.terms.iter().try_fold(self.constant, |sum, (atom, coefficient)| {
            let factor = match atom {
                Atom::Floor(floor) => floor.0.evaluate(value)?.div_euclid(floor.1.into()),
                Atom::Product(pair) => {
                    value(atom).or_else(|| pair.0.evaluate(value)?.checked_mul(pair.1.evaluate(value)?))?
                }
                Atom::TooLarge => return None,
                _ => value(atom)?,
            };
            sum.checked_add(match i64::try_from(factor) {
                Ok(small) => i128::from(small) * i128::from(*coefficient),
                Err(_) => factor.checked_mul((*coefficient).into())?,
            })
        })
    }

    fn substituted(&self, value: &impl Fn(&Atom) -> Option<Affine>) -> Option<Affine> {
        let (mut kept, mut added) = (Affine::from(self.constant), None::<Affine>);
        for (atom, coefficient) in &self.terms {
            let replacement = value(atom).or_else(|| match atom {
                Atom::Floor(floor) => Some(floor.0.substituted(value)?.floor(floor.1)),
                Atom::Product(pair) => match (pair.0.substituted(value), pair.1.substituted(value)) {
                    (None, None) => None,
                    (left, right) => {
                        let product =
                            left.as_ref().unwrap_or(&pair.0).times(right.as_ref().unwrap_or(&pair.1));
                        Some(product.unwrap_or_else(|| Atom::TooLarge.into()))
                    }
                },
                _ => None,
            });
            match replacement {
                Some(form) => {
                    added = Some(added.unwrap_or_default().plus_scaled(&form, (*coefficient).into()))
                }
                None => kept.terms.push((atom.clone(), *coefficient)),
            }
        }
        added.map(|added| &kept + &added)
    }

    /// Divides by a factor of the coefficients, rounding the constant down.
    fn divided(mut self, factor: i64) -> Affine {
        self.terms.iter_mut().for_each(|(_, coefficient)| *coefficient /= factor);
        self.constant = self.constant.div_euclid(factor.into());
        self
    }

    fn try_plus_scaled(&self, other: &Affine, factor: i128) -> Option<Affine> {
        if self.is_too_large() || other.is_too_large() {
            return None;
        }
        let scaled = match factor {
            1 => other.constant,
            -1 => other.constant.checked_neg()?,
            _ => other.constant.checked_mul(factor)?,
        };
        let mut sum = Affine { terms: SmallVec::new(), constant: self.constant.checked_add(scaled)? };
        let (mut left, mut right) = (&self.terms[..], &other.terms[..]);
        while let Some((atom, coefficient)) = right.first() {
            let order = left.first().map_or(Ordering::Greater, |(first, _)| first.cmp(atom));
            if order == Ordering::Less {
                sum.terms.push(left[0].clone());
                left = &left[1..];
                continue;
            }
            let mut total = coefficient.checked_mul(factor.try_into().ok()?)?;
            if order == Ordering::Equal {
                total = total.checked_add(left[0].1)?;
                left = &left[1..];
            }
            // The least value has no negation.
            if total.checked_neg()? != 0 {
                sum.terms.push((atom.clone(), total));
            }
            right = &right[1..];
        }
        sum.terms.extend(left.iter().cloned());
        Some(sum)
    }
}

impl Atom {
    /// Does it, or any atom inside it, pass the test?
    pub fn has(&self, test: &mut impl FnMut(&Atom) -> bool) -> bool {
        test(self)
            || match self {
                Atom::Floor(floor) => floor.0.has(test),
                Atom::Product(pair) => pair.0.has(test) || pair.1.has(test),
                _ => false,
            }
    }
}

fn gcd(a: i64, b: i64) -> i64 {
    let (mut a, mut b) = (a.abs(), b.abs());
    while b != 0 && a != 1 {
        (a, b) = (b, a % b);
    }
    a
}

impl From<i128> for Affine {
    fn from(constant: i128) -> Affine {
        Affine { terms: SmallVec::new(), constant }
    }
}

impl From<Atom> for Affine {
    fn from(atom: Atom) -> Affine {
        let mut form = Affine::default();
        form.terms.push((atom, 1));
        form
    }
}

impl Add for &Affine {
    type Output = Affine;

    fn add(self, other: &Affine) -> Affine {
        self.plus_scaled(other, 1)
    }
}

impl Add<i128> for Affine {
    type Output = Affine;

    fn add(mut self, constant: i128) -> Affine {
        let Some(sum) = self.constant.checked_add(constant) else { return Atom::TooLarge.into() };
        self.constant = sum;
        self
    }
}

impl Add<i128> for &Affine {
    type Output = Affine;

    fn add(self, constant: i128) -> Affine {
        self.clone() + constant
    }
}

impl Sub for &Affine {
    type Output = Affine;

    fn sub(self, other: &Affine) -> Affine {
        self.plus_scaled(other, -1)
    }
}

impl Neg for &Affine {
    type Output = Affine;

    fn neg(self) -> Affine {
        self.scaled(-1)
    }
}
