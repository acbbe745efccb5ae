//! Builds one question about two sides: each symbol becomes one column, or one for each side.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::products::Products;
use super::{Atom, Cond, Origin, Poly, Stamp, Symbols, System};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    First,
    Second,
}

/// Which symbols have one value on both sides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sharing {
    /// All that arose before this moment.
    pub parted: Stamp,
    /// And those before this one that do not vary between threads.
    pub in_step_until: Stamp,
}

impl Sharing {
    pub fn before(parted: Stamp) -> Sharing {
        Sharing { parted, in_step_until: parted }
    }

    pub fn covers(self, symbols: &Symbols, atom: Atom) -> bool {
        let symbol = &symbols[atom];
        symbol.born < self.parted || (symbol.born < self.in_step_until && symbol.variation < self.parted)
    }
}

/// A conjunction under construction. It takes in the facts of every symbol that it meets.
#[derive(Clone)]
pub struct Query<'a> {
    symbols: &'a Symbols,
    sharing: Sharing,
    columns: IndexSet<(Atom, Side), FxBuildHasher>,
    conditions: Vec<Cond>,
}

impl<'a> Query<'a> {
    pub fn new(symbols: &'a Symbols, sharing: Sharing) -> Query<'a> {
        Query { symbols, sharing, columns: IndexSet::default(), conditions: Vec::new() }
    }

    /// A side's value of `poly`, over the columns.
    pub fn term(&mut self, poly: &Poly, side: Side) -> Poly {
        poly.renamed(&mut |atom| {
            let side = if self.sharing.covers(self.symbols, atom) { Side::First } else { side };
            Atom(self.columns.insert_full((atom, side)).0 as u32)
        })
    }

    /// The first side's value of `first` less the second's of `second`, over the columns.
    pub fn gap(&mut self, first: &Poly, second: &Poly) -> Poly {
        &self.term(first, Side::First) - &self.term(second, Side::Second)
    }

    /// Requires conditions over symbols of one side.
    pub fn assume<'c>(&mut self, conds: impl IntoIterator<Item = &'c Cond>, side: Side) {
        for cond in conds {
            let placed = self.symbols.expanded(cond).map_polys(&mut |poly| self.term(poly, side));
            self.require(placed);
        }
    }

    /// Requires a condition over columns. The search splits on earlier conditions first.
    pub fn require(&mut self, cond: Cond) {
        self.conditions.extend(cond.conjuncts().iter().cloned());
    }

    /// The conditions so far without any fact of their symbols, if they are linear.
    pub fn bare(&self) -> Option<System> {
        let mut linear = true;
        self.conditions.iter().for_each(|cond| cond.for_each_poly(&mut |poly| linear &= poly.is_linear()));
        let (width, conditions) = (self.columns.len(), self.conditions.clone());
        linear.then(|| System { width, conditions, ranges: Vec::new(), inputs: Vec::new() })
    }

    /// The linear system, with every symbol in the range of its type.
    pub fn finish(self) -> System {
        self.into_system(true)
    }

    /// The linear system over integers of any size.
    pub fn finish_unbounded(self) -> System {
        self.into_system(false)
    }

    fn into_system(mut self, bounded: bool) -> System {
        const MOST_COLUMNS: usize = 400;
        let symbols = self.symbols;
        let (mut ranges, mut inputs, mut next) = (Vec::new(), Vec::new(), 0);
        if self.conditions.iter().any(|cond| cond.as_constant() == Some(false)) {
            return System { width: 0, conditions: vec![false.into()], ranges, inputs };
        }
        // Leaving facts out only makes the system easier to meet.
        while let Some(&(atom, side)) = self.columns.get_index(next).filter(|_| next < MOST_COLUMNS) {
            let column = Atom(next as u32);
            self.assume(&symbols[atom].facts, side);
            if let Some(range) = symbols[atom].range.filter(|_| bounded) {
                ranges.extend(Cond::within(&column.into(), range).conjuncts().iter().cloned());
            }
            if symbols[atom].origin != Origin::Computed && side == Side::First {
                inputs.push((atom, column));
            }
            next += 1;
        }
        inputs.sort_unstable();
        let shared = self.columns.iter().map(|&(atom, _)| self.sharing.covers(symbols, atom)).collect();
        let mut products = Products::new(shared);
        let linear = self.conditions.iter().map(|cond| cond.map_polys(&mut |poly| products.linear(poly)));
        let mut conditions: IndexSet<_, FxBuildHasher> = linear.collect();
        let width = products.width();
        conditions.extend(products.into_lemmas());
        System { width, conditions: conditions.into_iter().collect(), ranges, inputs }
    }
}
