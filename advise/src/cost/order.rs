//! Orders of growth: sums of products of sizes, without the terms that others outgrow.

use std::collections::BTreeSet;
use std::fmt;

use itertools::Itertools;

/// A size: where it comes in a product, and its name.
pub(super) type Size = (u32, String);

/// It displays, and serialises, as `O(n·m + p²)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Order {
    /// Each product is sorted.
    terms: BTreeSet<Vec<Size>>,
}

impl Order {
    pub(super) fn constant() -> Order {
        Order::sum_of([])
    }

    pub(super) fn sum_of(products: impl IntoIterator<Item = Vec<Size>>) -> Order {
        let all: BTreeSet<Vec<_>> =
            products.into_iter().chain([Vec::new()]).map(|it| it.into_iter().sorted().collect()).collect();
        let divides = |small: &[Size], large: &[Size]| {
            let mut rest = large.iter();
            small.iter().all(|size| rest.any(|other| other == size))
        };
        let is_outgrown = |term: &Vec<Size>| all.iter().any(|other| other != term && divides(term, other));
        Order { terms: all.iter().filter(|term| !is_outgrown(term)).cloned().collect() }
    }

    pub(super) fn plus(&self, other: &Order) -> Order {
        Order::sum_of(self.terms.iter().chain(&other.terms).cloned())
    }

    pub(super) fn times(&self, other: &Order) -> Order {
        Order::sum_of(self.terms.iter().cartesian_product(&other.terms).map(|(a, b)| [&a[..], b].concat()))
    }
}

impl fmt::Display for Order {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const DIGITS: [char; 10] = ['⁰', '¹', '²', '³', '⁴', '⁵', '⁶', '⁷', '⁸', '⁹'];
        let power = |(exponent, (_, name)): (usize, &Size)| {
            let digits = exponent.to_string();
            let raised =
                digits.bytes().filter(|_| exponent > 1).map(|digit| DIGITS[usize::from(digit - b'0')]);
            name.chars().chain(raised).collect::<String>()
        };
        let product = |term: &Vec<Size>| match term.is_empty() {
            true => "1".to_owned(),
            false => term.iter().dedup_with_count().map(power).join("·"),
        };
        let terms = self.terms.iter().sorted_by_key(|term| std::cmp::Reverse(term.len()));
        write!(out, "O({})", terms.map(product).join(" + "))
    }
}

impl serde::Serialize for Order {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
