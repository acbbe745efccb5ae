//! Replaces products by new columns, with true but partial facts about them.
//!
//! The gap between two cells of a flattened array is `stride * rows + columns`. Knowing that the
//! product is 0, a small multiple of the stride or further out shows that other rows are apart.

use std::cmp::Reverse;

use super::polynomial::Monomial;
use super::{Atom, Cond, Poly};

pub(super) struct Products {
    /// For each column: has it one value on both sides?
    shared: Vec<bool>,
    /// A stride, a count, and the column of their product.
    made: Vec<(Poly, Poly, Poly)>,
    lemmas: Vec<Cond>,
}

impl Products {
    pub fn new(shared: Vec<bool>) -> Products {
        Products { shared, made: Vec::new(), lemmas: Vec::new() }
    }

    pub fn width(&self) -> usize {
        self.shared.len()
    }

    pub fn into_lemmas(self) -> Vec<Cond> {
        self.lemmas
    }

    /// A linear form with the value of `poly`.
    pub fn linear(&mut self, poly: &Poly) -> Poly {
        let Some(factor) = self.likeliest_stride(poly) else { return poly.clone() };
        let Some((stride, count, rest)) = factored(poly, factor) else { return self.new_column() };
        let (stride, count) = (self.linear(&stride), self.linear(&count));
        &self.product(stride, count) + &self.linear(&rest)
    }

    fn likeliest_stride(&self, poly: &Poly) -> Option<Atom> {
        let products = || poly.terms().iter().map(|term| &term.0).filter(|monomial| monomial.len() > 1);
        products().flatten().copied().max_by_key(|atom| {
            let uses = products().filter(|monomial| monomial.contains(atom)).count();
            (self.shared[atom.0 as usize], uses, Reverse(*atom))
        })
    }

    fn product(&mut self, stride: Poly, count: Poly) -> Poly {
        if stride.terms().last().is_some_and(|term| term.1 < 0) {
            return -&self.product(-&stride, count);
        }
        let siblings: Vec<_> = self.made.iter().filter(|made| made.0 == stride).cloned().collect();
        for (_, other, column) in &siblings {
            if let Some(excess) = (&count - other).as_constant().and_then(|excess| stride.scaled(excess)) {
                return column + &excess;
            }
        }
        let column = self.new_column();
        for (_, other, sibling) in siblings.iter().take(4) {
            self.lemmas.extend(lemma(&stride, &(&count - other), &(&column - sibling)));
        }
        self.lemmas.extend(lemma(&stride, &count, &column));
        self.made.push((stride, count, column.clone()));
        column
    }

    fn new_column(&mut self) -> Poly {
        self.shared.push(false);
        Atom(self.shared.len() as u32 - 1).into()
    }
}

/// `poly` as `stride * count + rest`, where the stride holds `factor` and the rest does not.
fn factored(poly: &Poly, factor: Atom) -> Option<(Poly, Poly, Poly)> {
    let quotient = |poly: &Poly, divisor: &[Atom]| {
        Poly::from_terms(poly.terms().iter().filter_map(|term| Some((without(&term.0, divisor)?, term.1))))
    };
    let count = quotient(poly, &[factor]);
    let mut rest = poly - &count.times(&factor.into())?;
    let (lead, weight) = count.terms().iter().max_by_key(|term| term.0.len())?.clone();
    let scale = count.content() * weight.signum();
    let count = count.divided_exactly(scale)?;
    let mut stride = Poly::from(factor).scaled(scale)?;
    // In a stride of `n + 2`, the 2 shows as a multiple of the count in the rest.
    for term in quotient(&rest, &lead).terms() {
        let Some(extra) = Poly::from_terms([term.clone()]).divided_exactly(weight / scale) else { continue };
        let multiple = extra.times(&count)?;
        if multiple
            .terms()
            .iter()
            .all(|(monomial, value)| *monomial == term.0 || rest.coefficient(monomial) == *value)
        {
            (stride, rest) = (&stride + &extra, &rest - &multiple);
        }
    }
    Some((stride, count, rest))
}

fn without(monomial: &Monomial, divisor: &[Atom]) -> Option<Monomial> {
    let mut rest = monomial.clone();
    for atom in divisor {
        rest.remove(rest.iter().position(|other| other == atom)?);
    }
    Some(rest)
}

/// A linear consequence of `product = stride * count`.
fn lemma(stride: &Poly, count: &Poly, product: &Poly) -> Option<Cond> {
    const FAR: i128 = 3;
    let mut cases = Vec::new();
    for value in [0, 1, -1, 2, -2] {
        cases.push(Cond::all([
            Cond::equal(count, &value.into()),
            Cond::equal(product, &stride.scaled(value)?),
        ]));
    }
    cases.push(Cond::all([Cond::zero(stride.clone()), Cond::zero(product.clone())]));
    for (x, y) in [(1, 1), (1, -1), (-1, 1), (-1, -1)] {
        // (stride - 1) * (count - FAR) >= 0, in each quadrant.
        let (stride, beyond) = (stride.scaled(x)?, &count.scaled(y)? + -FAR);
        let bound = Cond::at_most(&(&stride.scaled(FAR)? + &beyond), &product.scaled(x * y)?);
        cases.push(Cond::all([Cond::not_negative(&stride + -1), Cond::not_negative(beyond), bound]));
    }
    Some(Cond::any(cases))
}
