//! Replaces products of symbols by new symbols, with true but partial facts about them.
//!
//! The gap between two cells of a flattened array is `stride * rows + columns`. Knowing that the
//! product is 0, a small multiple of the stride or further out shows that other rows are apart.

use std::cmp::Reverse;

use super::polynomial::product_of;
use crate::affine::{Affine, Atom, Cond, Symbol};

/// Conditions without products, which can be met wherever the given ones can.
///
/// `is_stride` has an entry for each symbol, and says whether it is likely to be the length of a row.
pub fn linearised(conditions: &[Cond], is_stride: Vec<bool>) -> Vec<Cond> {
    let mut products = Products { is_stride, made: Vec::new(), lemmas: Vec::new() };
    let mut linear = |condition: &Cond| {
        if condition.has_product() {
            condition.map_forms(&mut |form| products.linear(form))
        } else {
            condition.clone()
        }
    };
    let mut all: Vec<_> = conditions.iter().map(&mut linear).collect();
    all.extend(products.lemmas);
    all
}

struct Products {
    is_stride: Vec<bool>,
    /// A stride, a count, and the symbol for their product.
    made: Vec<(Affine, Affine, Affine)>,
    lemmas: Vec<Cond>,
}

impl Products {
    /// A form without products that has the value of `form`.
    fn linear(&mut self, form: &Affine) -> Affine {
        let Some(factor) = self.likeliest_stride(form) else {
            return form.terms().iter().fold(form.offset().into(), |sum: Affine, (atom, weight)| {
                let part = match atom {
                    Atom::Floor(floor) => self.linear(&floor.0).floor(floor.1),
                    _ => atom.clone().into(),
                };
                sum.plus_scaled(&part, (*weight).into())
            });
        };
        let Some((stride, count, rest)) = factored(form, factor) else { return self.new_symbol() };
        let (stride, count) = (self.linear(&stride), self.linear(&count));
        &self.product(stride, count) + &self.linear(&rest)
    }

    fn likeliest_stride(&self, form: &Affine) -> Option<Atom> {
        let products: Vec<_> = form.monomials().map(|term| term.0).filter(|it| it.len() > 1).collect();
        let rank = |&atom: &&Atom| {
            let is_stride = matches!(atom, Atom::Symbol(symbol) if self.is_stride[symbol.0 as usize]);
            (is_stride, products.iter().filter(|it| it.contains(atom)).count(), Reverse(atom.clone()))
        };
        products.iter().flatten().max_by_key(rank).cloned()
    }

    fn product(&mut self, stride: Affine, count: Affine) -> Affine {
        if stride.terms().last().is_some_and(|term| term.1 < 0) {
            return -&self.product(-&stride, count);
        }
        let siblings: Vec<_> = self.made.iter().filter(|made| made.0 == stride).cloned().collect();
        for (_, other, symbol) in &siblings {
            if let Some(excess) = (&count - other).as_constant() {
                return symbol.plus_scaled(&stride, excess);
            }
        }
        let symbol = self.new_symbol();
        for (_, other, sibling) in siblings.iter().take(4) {
            self.lemmas.push(lemma(&stride, &(&count - other), &(&symbol - sibling)));
        }
        self.lemmas.push(lemma(&stride, &count, &symbol));
        self.made.push((stride, count, symbol.clone()));
        symbol
    }

    fn new_symbol(&mut self) -> Affine {
        self.is_stride.push(false);
        Symbol(self.is_stride.len() as u32 - 1).into()
    }
}

/// `form` as `stride * count + rest`, where the stride holds `factor` and the rest does not.
fn factored(form: &Affine, factor: Atom) -> Option<(Affine, Affine, Affine)> {
    let (count, mut rest) = form.divided_by(std::slice::from_ref(&factor));
    let (lead, weight) = count.monomials().max_by_key(|term| term.0.len())?;
    let scale = num_integer::gcd(count.content().into(), count.offset()) * weight.signum();
    let count = count.divided_exactly(scale)?;
    let mut stride = Affine::from(factor).scaled(scale);
    // In a stride of `n + 2`, the 2 shows as a multiple of the count in the rest.
    for (own, coefficient) in rest.divided_by(&lead).0.monomials() {
        let Some(extra) = product_of(&own).scaled(coefficient).divided_exactly(weight / scale) else {
            continue;
        };
        let multiple = extra.times(&count)?;
        if multiple.monomials().all(|term| term.0 == own || rest.monomials().any(|other| other == term)) {
            (stride, rest) = (&stride + &extra, &rest - &multiple);
        }
    }
    [&stride, &rest].iter().all(|part| !part.is_too_large()).then_some((stride, count, rest))
}

/// A linear consequence of `product = stride * count`.
fn lemma(stride: &Affine, count: &Affine, product: &Affine) -> Cond {
    const FAR: i128 = 3;
    let mut cases = Vec::new();
    for value in [0, 1, -1, 2, -2] {
        cases.push(Cond::all([Cond::zero(count + -value), Cond::equal(product, &stride.scaled(value))]));
    }
    cases.push(Cond::all([Cond::zero(stride.clone()), Cond::zero(product.clone())]));
    for (x, y) in [(1, 1), (1, -1), (-1, 1), (-1, -1)] {
        // (stride - 1) * (count - FAR) >= 0, in each quadrant.
        let (stride, beyond) = (stride.scaled(x), count.scaled(y) + -FAR);
        let bound = Cond::at_most(&beyond.plus_scaled(&stride, FAR), &product.scaled(x * y));
        cases.push(Cond::all([Cond::at_least_zero(stride + -1), Cond::at_least_zero(beyond), bound]));
    }
    Cond::any(cases)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use presv_ir::Deadline;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::sets::Solver;

    fn form() -> impl Strategy<Value = Affine> {
        (-3..4_i128, prop::array::uniform3(select(&[0, 0, 1, -1, 2][..]))).prop_map(|(constant, factors)| {
            (0..).zip(factors).fold(constant.into(), |sum: Affine, (at, factor)| {
                sum.plus_scaled(&Symbol(at).into(), factor)
            })
        })
    }

    fn times(left: &Affine, right: &Affine) -> Affine {
        left.times(right).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::with_cases(150) })]

        #[test]
        fn equal_polynomials_are_equal_forms(a in form(), b in form(), c in form()) {
            prop_assert_eq!(times(&times(&a, &b), &c), times(&times(&c, &a), &b));
            prop_assert_eq!(times(&(&a + &b), &c), &times(&a, &c) + &times(&c, &b));
        }

        #[test]
        fn no_solution_is_lost(
            point in prop::array::uniform3(-6..7_i128),
            polynomials in prop::array::uniform3((form(), form(), form(), 1..4_i64)),
        ) {
            let at = |atom: &Atom| Some(point[Affine::from(atom.clone()).as_symbol()?.0 as usize]);
            let polynomials = polynomials.map(|(a, b, c, divisor)| (&times(&a, &b) + &c).floor(divisor));
            let forms = (0..3).map(|at| Affine::from(Symbol(at))).chain(polynomials);
            let pinned: Vec<_> = forms.map(|form| Cond::zero(&form + -form.evaluate(&at).unwrap())).collect();
            let linear = linearised(&pinned, vec![true, false, false]);
            let solver = Solver::new(Deadline::after(Duration::from_secs(600)));
            prop_assert!(!linear.iter().any(Cond::has_product));
            prop_assert!(solver.satisfy(&linear, &[], &mut |_| ()).unwrap().is_some());
        }
    }
}
