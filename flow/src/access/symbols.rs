//! The unknowns in the addresses and conditions of accesses, and what is known of each.
//!
//! A symbol is either *fresh* (an input, a value read from memory, a counter in some iteration) or
//! *derived*, a function of others. The facts of a symbol can be met whatever the older symbols
//! are, so a symbol from a branch that was not taken never rules out an input.

use std::sync::Arc;

use presv_ir::{BinaryOp, Scalar, UnaryOp, VarId};
use presv_logic::affine::{Affine, Atom, Cond, Intervals, Symbol, Term};
use presv_logic::term::Range as Interval;
use rustc_hash::FxHashMap;

/// A moment of the walk.
pub type Stamp = u32;

/// The greatest divisor that a floor takes.
const WIDEST_DIVISOR: i128 = 1 << 60;

#[derive(Debug, Default)]
pub struct Symbols {
    table: Vec<SymbolInfo>,
    derived: FxHashMap<Definition, Symbol>,
    clock: Stamp,
}

#[derive(Debug)]
pub struct SymbolInfo {
    /// When the youngest fresh symbol that it depends on arose.
    pub born: Stamp,
    /// The symbols that decide it.
    pub from: Vec<Symbol>,
    /// May two threads that reach it together see different values?
    pub varies: bool,
    /// When the youngest varying symbol that decides it arose; 0 if none does.
    pub variation: Stamp,
    pub facts: Vec<Cond>,
    /// The range of its type, when that holds on every path.
    pub range: Option<(i128, i128)>,
    pub origin: Origin,
    definition: Option<Definition>,
    /// Its bounds on the paths that compute it.
    interval: Interval,
}

/// How a user could choose a symbol's value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Computed,
    Input(VarId),
    /// A function without a body delivers it.
    Delivered(Scalar),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Definition {
    /// A minimum, a maximum, a choice or a floor. Its name keeps sums and products from being split into cases.
    Piecewise(Term),
    /// The value in the range that is congruent to the operand.
    Wrap(Affine, (i128, i128)),
    Apply(Operator, Vec<Affine>),
}

/// A function of which only this is known: equal operands give equal results.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Unary(UnaryOp, Scalar),
    Binary(BinaryOp, Scalar),
    Cast(Scalar, Scalar),
    Math(Arc<str>),
    /// Reads an object that nothing writes from this moment until its construct ends.
    Load {
        since: Stamp,
        object: usize,
        ty: Scalar,
    },
}

impl std::ops::Index<Symbol> for Symbols {
    type Output = SymbolInfo;

    fn index(&self, symbol: Symbol) -> &SymbolInfo {
        &self.table[symbol.0 as usize]
    }
}

impl std::ops::IndexMut<Symbol> for Symbols {
    fn index_mut(&mut self, symbol: Symbol) -> &mut SymbolInfo {
        &mut self.table[symbol.0 as usize]
    }
}

impl Symbols {
    /// A moment later than all before it.
    pub fn tick(&mut self) -> Stamp {
        self.clock += 1;
        self.clock
    }

    pub fn fresh(&mut self, range: Option<(i128, i128)>, from: Vec<Symbol>, varies: bool) -> Symbol {
        let born = self.tick();
        let (facts, origin, interval) = (Vec::new(), Origin::Computed, interval_of(range));
        self.table.push(SymbolInfo {
            born,
            from,
            varies,
            variation: 0,
            facts,
            range,
            origin,
            definition: None,
            interval,
        });
        Symbol(self.table.len() as u32 - 1)
    }

    /// When the youngest fresh symbol that `form` depends on arose.
    pub fn born(&self, form: &Affine) -> Stamp {
        form.symbols().map(|symbol| self[symbol].born).max().unwrap_or(0)
    }

    /// Works out each symbol's `variation`, once all symbols are there.
    pub fn spread_variation(&mut self) {
        let mut users = vec![Vec::new(); self.table.len()];
        for (user, symbol) in self.table.iter().enumerate() {
            symbol.from.iter().for_each(|symbol| users[symbol.0 as usize].push(user));
        }
        for source in (0..self.table.len()).rev() {
            let born = self.table[source].born;
            let mut pending = if self.table[source].varies { vec![source] } else { Vec::new() };
            while let Some(at) = pending.pop() {
                if self.table[at].variation == 0 {
                    self.table[at].variation = born;
                    pending.extend(&users[at]);
                }
            }
        }
    }

    /// Is its value fixed by its facts, given the symbols that it is derived from?
    pub fn is_determined(&self, symbol: Symbol) -> bool {
        matches!(self[symbol].definition, Some(Definition::Piecewise(_) | Definition::Wrap(..)))
    }

    pub fn interval(&self, form: &Affine) -> Interval {
        form.interval(&|atom| {
            if let Atom::Symbol(symbol) = atom { self[*symbol].interval } else { Interval::ALL }
        })
    }

    /// Like [`Symbols::interval`], helped by one condition of `path` for each bound.
    pub fn interval_on(&self, form: &Affine, path: &[Cond]) -> Interval {
        let mut known = self.interval(form);
        for cond in path.iter().rev().take(24).filter(|_| form.as_constant().is_none()) {
            if let Cond::AtLeastZero(slack) = cond {
                let (low, high) = (self.interval(&(form - slack)).low, self.interval(&(form + slack)).high);
                known = known.meet(Interval { low, high });
            }
        }
        known
    }

    /// `floor(dividend / divisor)`, for a positive divisor.
    pub fn floor(&mut self, dividend: &Affine, divisor: i128) -> Affine {
        if let Some(value) = dividend.as_constant() {
            return value.div_euclid(divisor).into();
        }
        if divisor > WIDEST_DIVISOR {
            return self.fresh(None, dividend.symbols().collect(), dividend.is_too_large()).into();
        }
        let quotient = dividend.floor(divisor as i64);
        match quotient.terms().iter().find(|term| matches!(term.0, Atom::Floor(_))) {
            Some((floor, sign)) => {
                quotient.without(floor).plus_scaled(&self.named(Term::atom(floor.clone())), (*sign).into())
            }
            None => quotient,
        }
    }

    pub fn min(&mut self, a: &Affine, b: &Affine) -> Affine {
        self.named(Term::Affine(a.clone()).min(Term::Affine(b.clone())))
    }

    pub fn max(&mut self, a: &Affine, b: &Affine) -> Affine {
        self.named(Term::Affine(a.clone()).max(Term::Affine(b.clone())))
    }

    /// `cond ? then : otherwise`.
    pub fn choice(&mut self, cond: &Cond, then: &Affine, otherwise: &Affine) -> Affine {
        self.named(Term::select(cond.clone(), Term::Affine(then.clone()), Term::Affine(otherwise.clone())))
    }

    /// The value after a join, where each way in implies its condition. Both may hold.
    pub fn merged(&mut self, (first, a): (&Cond, &Affine), (second, b): (&Cond, &Affine)) -> Affine {
        if a == b || first.is_opposite_of(second) {
            return self.choice(first, a, b);
        }
        let from = [first.symbols(), second.symbols(), a.symbols().chain(b.symbols()).collect()].concat();
        let symbol = self.fresh(None, from, false);
        self[symbol].interval = self.interval(a).hull(self.interval(b));
        let otherwise = Cond::any([second.clone(), first.negated()]);
        self[symbol].facts = vec![Cond::any([
            Cond::all([first.clone(), Cond::equal(&symbol.into(), a)]),
            Cond::all([otherwise, Cond::equal(&symbol.into(), b)]),
        ])];
        symbol.into()
    }

    /// 1 when `cond` holds, else 0.
    pub fn flag(&mut self, cond: &Cond) -> Affine {
        if cond.is_large() {
            return self.fresh(Some((0, 1)), cond.symbols(), false).into();
        }
        self.choice(cond, &1.into(), &0.into())
    }

    /// `value != 0`.
    pub fn truth(&self, value: &Affine) -> Cond {
        match self.definition_of(value) {
            Some(Definition::Piecewise(Term::Select(parts)))
                if (parts.1.as_constant(), parts.2.as_constant()) == (Some(1), Some(0)) =>
            {
                parts.0.clone()
            }
            _ => Cond::nonzero(value.clone()),
        }
    }

    /// `value` wrapped into the range of an integer type, on a path that meets `path`.
    pub fn wrapped(&mut self, value: &Affine, range: (i128, i128), path: &[Cond]) -> Affine {
        if value.is_too_large() || self.interval_on(value, path).within(range.0, range.1) {
            return value.clone();
        }
        let modulus = range.1 - range.0 + 1;
        let unwrapped = value.substitute(&|atom| {
            let Atom::Symbol(symbol) = *atom else { return None };
            self.unwrapped(&symbol.into()).filter(|(_, wide)| wide.1 - wide.0 + 1 >= modulus).map(|it| it.0)
        });
        let value = if unwrapped.is_large() { value.clone() } else { unwrapped };
        if let Some(value) = value.as_constant() {
            return ((value - range.0).rem_euclid(modulus) + range.0).into();
        }
        self.derive(Definition::Wrap(value.clone(), range), Interval::new(range.0, range.1), |wrapped| {
            // 2^64 is no coefficient, so the two halves of the word are taken in turn.
            let (excess, low_half) = (&value - wrapped, modulus.min(1 << 32));
            let high_half = excess.floor(low_half as i64).modulo((modulus / low_half) as i64);
            vec![
                Cond::within(wrapped, range),
                Cond::zero(excess.modulo(low_half as i64)),
                Cond::zero(high_half),
            ]
        })
    }

    /// The operand and the range, when `value` is one wrapped.
    pub fn unwrapped(&self, value: &Affine) -> Option<(Affine, (i128, i128))> {
        match self.definition_of(value)? {
            Definition::Wrap(inner, range) => Some((inner.clone(), *range)),
            _ => None,
        }
    }

    /// The result of an operator without a model. `facts` gets the result.
    pub fn applied(
        &mut self,
        operator: Operator,
        operands: Vec<Affine>,
        range: Option<(i128, i128)>,
        facts: impl FnOnce(&Affine) -> Vec<Cond>,
    ) -> Affine {
        let since = if let Operator::Load { since, .. } = operator { since } else { 0 };
        let result = self.derive(Definition::Apply(operator, operands), interval_of(range), facts);
        if let Some(symbol) = result.as_symbol() {
            self[symbol].born = self[symbol].born.max(since);
            self[symbol].range = range;
        }
        result
    }

    /// The same condition, with bounds such as `x <= min(a, floor(b / 32))` as plain inequalities.
    pub fn expanded(&self, cond: &Cond) -> Cond {
        self.expanded_within(cond, &mut 256)
    }

    fn expanded_within(&self, cond: &Cond, fuel: &mut u32) -> Cond {
        let slack = match cond {
            Cond::All(parts) => return Cond::all(parts.iter().map(|part| self.expanded_within(part, fuel))),
            Cond::Any(parts) => return Cond::any(parts.iter().map(|part| self.expanded_within(part, fuel))),
            Cond::AtLeastZero(slack) if *fuel > 0 => slack,
            _ => return cond.clone(),
        };
        for (atom, weight) in slack.terms() {
            let Atom::Symbol(symbol) = *atom else { continue };
            let Some(Definition::Piecewise(term)) = &self[symbol].definition else { continue };
            if matches!(term, Term::Min(_) | Term::Max(_))
                || (term.as_affine().is_some() && weight.abs() == 1)
            {
                let opened =
                    Cond::at_most(&Term::Affine(-&slack.without(atom)), &term.scaled((*weight).into()));
                if !opened.has(&mut |atom| matches!(atom, Atom::TooLarge)) {
                    *fuel -= 1;
                    return self.expanded_within(&opened, fuel);
                }
            }
        }
        cond.clone()
    }

    /// A form without floors that has the value of a term over such forms.
    fn named(&mut self, mut term: Term) -> Affine {
        match &mut term {
            Term::Affine(form) if !form.has(&mut |atom| matches!(atom, Atom::Floor(_))) => {
                return form.clone();
            }
            Term::Min(parts) | Term::Max(parts) => parts.sort_by(|a, b| a.as_affine().cmp(&b.as_affine())),
            _ => {}
        }
        let definition = Definition::Piecewise(term.clone());
        if let Some(&known) = self.derived.get(&definition) {
            return known.into();
        }
        let mut intervals = Intervals::default();
        term.symbols().into_iter().for_each(|symbol| intervals.narrow(&symbol.into(), self[symbol].interval));
        self.derive(definition, intervals.of(&term), |name| {
            Cond::equal(&Term::Affine(name.clone()), &term).conjuncts().to_vec()
        })
    }

    fn definition_of(&self, value: &Affine) -> Option<&Definition> {
        self[value.as_symbol()?].definition.as_ref()
    }

    fn derive(
        &mut self,
        definition: Definition,
        interval: Interval,
        facts: impl FnOnce(&Affine) -> Vec<Cond>,
    ) -> Affine {
        if let Some(&known) = self.derived.get(&definition) {
            return known.into();
        }
        let from: Vec<_> = match &definition {
            Definition::Piecewise(term) => term.symbols(),
            Definition::Wrap(operand, _) => operand.symbols().collect(),
            Definition::Apply(_, operands) => operands.iter().flat_map(Affine::symbols).collect(),
        };
        let symbol = Symbol(self.table.len() as u32);
        self.derived.insert(definition.clone(), symbol);
        self.table.push(SymbolInfo {
            born: from.iter().map(|&symbol| self[symbol].born).max().unwrap_or(0),
            from,
            varies: false,
            variation: 0,
            facts: facts(&symbol.into()),
            range: None,
            origin: Origin::Computed,
            definition: Some(definition),
            interval,
        });
        symbol.into()
    }
}

fn interval_of(range: Option<(i128, i128)>) -> Interval {
    range.map_or(Interval::ALL, |(low, high)| Interval::new(low, high))
}
