//! Builds one question about two sides: each symbol becomes one column, or one for each side.
//!
//! The sides are two threads that run the same code. Each has its own copy of the symbols that arose
//! after they parted. "No" is exact; "yes" may be spurious.

use indexmap::IndexSet;
use itertools::Itertools;
use presv_flow::access::{Origin, Stamp, Symbols};
use presv_logic::affine::{Affine, Atom, Cond, Symbol, linearised};
use rustc_hash::FxBuildHasher;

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

    pub fn covers(self, symbols: &Symbols, symbol: Symbol) -> bool {
        let info = &symbols[symbol];
        info.born < self.parted || (info.born < self.in_step_until && info.variation < self.parted)
    }
}

/// A conjunction under construction. It takes in the facts of every symbol that it meets.
#[derive(Clone)]
pub struct Query<'a> {
    symbols: &'a Symbols,
    sharing: Sharing,
    columns: IndexSet<(Symbol, Side), FxBuildHasher>,
    conditions: Vec<Cond>,
}

impl<'a> Query<'a> {
    pub fn new(symbols: &'a Symbols, sharing: Sharing) -> Query<'a> {
        Query { symbols, sharing, columns: IndexSet::default(), conditions: Vec::new() }
    }

    /// A side's value of `form`, over the columns.
    pub fn term(&mut self, form: &Affine, side: Side) -> Affine {
        self.add_columns(form.symbols(), side);
        form.substitute(&|atom| self.column(atom, side))
    }

    /// The first side's value of `first` less the second's of `second`, over the columns.
    pub fn gap(&mut self, first: &Affine, second: &Affine) -> Affine {
        &self.term(first, Side::First) - &self.term(second, Side::Second)
    }

    /// Requires conditions over symbols of one side.
    pub fn assume<'c>(&mut self, conds: impl IntoIterator<Item = &'c Cond>, side: Side) {
        for cond in conds {
            let cond = self.symbols.expanded(cond);
            self.add_columns(cond.symbols(), side);
            self.require(cond.substitute(&|atom| self.column(atom, side)));
        }
    }

    /// Requires a condition over columns. The search splits on earlier conditions first.
    pub fn require(&mut self, cond: Cond) {
        self.conditions.extend(cond.conjuncts().iter().cloned());
    }

    /// The conditions so far without any fact of their symbols, if they are linear.
    pub fn bare(&self) -> Option<System> {
        let is_linear = !self.conditions.iter().any(Cond::has_product);
        is_linear.then(|| System { conditions: self.conditions.clone(), ..System::default() })
    }

    /// The linear system, with every symbol in the range of its type.
    pub fn finish(self) -> System {
        self.into_system(true)
    }

    /// The linear system over integers of any size.
    pub fn finish_unbounded(self) -> System {
        self.into_system(false)
    }

    fn key(&self, symbol: Symbol, side: Side) -> (Symbol, Side) {
        (symbol, if self.sharing.covers(self.symbols, symbol) { Side::First } else { side })
    }

    fn add_columns(&mut self, symbols: impl IntoIterator<Item = Symbol>, side: Side) {
        for symbol in symbols {
            self.columns.insert(self.key(symbol, side));
        }
    }

    fn column(&self, atom: &Atom, side: Side) -> Option<Affine> {
        let Atom::Symbol(symbol) = *atom else { return None };
        Some(Symbol(self.columns.get_index_of(&self.key(symbol, side))? as u32).into())
    }

    fn into_system(mut self, bounded: bool) -> System {
        const MOST_COLUMNS: usize = 400;
        let symbols = self.symbols;
        let (mut ranges, mut inputs, mut next) = (Vec::new(), Vec::new(), 0);
        if self.conditions.iter().any(|cond| cond.as_constant() == Some(false)) {
            return System { conditions: vec![Cond::FALSE], ranges, inputs };
        }
        // Leaving facts out only makes the system easier to meet.
        while let Some(&(symbol, side)) = self.columns.get_index(next).filter(|_| next < MOST_COLUMNS) {
            let column = Symbol(next as u32);
            self.assume(&symbols[symbol].facts, side);
            if let Some(range) = symbols[symbol].range.filter(|_| bounded) {
                ranges.extend(Cond::within(&Affine::from(column), range).conjuncts().iter().cloned());
            }
            if symbols[symbol].origin != Origin::Computed && side == Side::First {
                inputs.push((symbol, column));
            }
            next += 1;
        }
        inputs.sort_unstable();
        let shared = self.columns.iter().map(|&(symbol, _)| self.sharing.covers(symbols, symbol)).collect();
        let conditions = linearised(&self.conditions.into_iter().unique().collect_vec(), shared);
        System { conditions, ranges, inputs }
    }
}

/// Linear conditions on columns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct System {
    pub(super) conditions: Vec<Cond>,
    /// Bounds that seldom matter.
    pub(super) ranges: Vec<Cond>,
    inputs: Vec<(Symbol, Symbol)>,
}

impl System {
    /// The symbols that a user can choose, oldest first, each with its column.
    pub fn inputs(&self) -> &[(Symbol, Symbol)] {
        &self.inputs
    }

    /// The same system with one more linear condition on its columns.
    pub fn with(&self, cond: Cond) -> System {
        let mut system = self.clone();
        system.conditions.insert(0, cond);
        system
    }

    /// The same system with each input in a range.
    pub fn with_inputs_in(&self, range: (i128, i128)) -> System {
        self.with(Cond::all(self.inputs.iter().map(|input| Cond::within(&Affine::from(input.1), range))))
    }
}
