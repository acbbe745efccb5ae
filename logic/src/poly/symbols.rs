//! The unknowns of a survey, and what is known of each.
//!
//! A symbol is either *fresh* (an input, a value read from memory, a counter in some iteration) or
//! *derived*, a function of others. The facts of a symbol can be met whatever the older symbols
//! are, so a symbol from a branch that was not taken never rules out an input.

use std::sync::Arc;

use presv_ir::{BinaryOp, Scalar, UnaryOp, VarId};
use rustc_hash::FxHashMap;

use super::{Atom, Cond, Poly};

/// A moment of the survey's walk.
pub type Stamp = u32;

/// The least and the greatest value. The limits of `i128` stand for no bound.
pub type Interval = (i128, i128);

const UNBOUNDED: Interval = (-i128::MAX, i128::MAX);

#[derive(Debug, Default)]
pub struct Symbols {
    table: Vec<Symbol>,
    derived: FxHashMap<Definition, Atom>,
    clock: Stamp,
}

#[derive(Debug)]
pub struct Symbol {
    /// When the youngest fresh symbol that it depends on arose.
    pub born: Stamp,
    /// The symbols that decide it.
    pub from: Vec<Atom>,
    /// May two threads that reach it together see different values?
    pub varies: bool,
    /// When the youngest varying symbol that decides it arose; 0 if none does.
    pub variation: Stamp,
    pub facts: Vec<Cond>,
    /// The range of its type, when that holds on every path.
    pub range: Option<Interval>,
    pub origin: Origin,
    pub(super) definition: Option<Definition>,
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
pub(super) enum Definition {
    /// The divisor is above 1.
    Floor(Poly, i128),
    Min(Poly, Poly),
    Max(Poly, Poly),
    Choice(Cond, Poly, Poly),
    /// The value in the interval that is congruent to the operand.
    Wrap(Poly, Interval),
    Apply(Operator, Vec<Poly>),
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

impl std::ops::Index<Atom> for Symbols {
    type Output = Symbol;

    fn index(&self, atom: Atom) -> &Symbol {
        &self.table[atom.0 as usize]
    }
}

impl std::ops::IndexMut<Atom> for Symbols {
    fn index_mut(&mut self, atom: Atom) -> &mut Symbol {
        &mut self.table[atom.0 as usize]
    }
}

impl Symbols {
    /// A moment later than all before it.
    pub fn tick(&mut self) -> Stamp {
        self.clock += 1;
        self.clock
    }

    pub fn fresh(&mut self, range: Option<Interval>, from: Vec<Atom>, varies: bool) -> Atom {
        let born = self.tick();
        let (facts, origin, interval) = (Vec::new(), Origin::Computed, range.unwrap_or(UNBOUNDED));
        self.table.push(Symbol {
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
        Atom(self.table.len() as u32 - 1)
    }

    /// When the youngest fresh symbol that `poly` depends on arose.
    pub fn born(&self, poly: &Poly) -> Stamp {
        poly.atoms().map(|atom| self[atom].born).max().unwrap_or(0)
    }

    /// Works out each symbol's `variation`, once all symbols are there.
    pub fn spread_variation(&mut self) {
        let mut users = vec![Vec::new(); self.table.len()];
        for (user, symbol) in self.table.iter().enumerate() {
            symbol.from.iter().for_each(|atom| users[atom.0 as usize].push(user));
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

    pub fn interval(&self, poly: &Poly) -> Interval {
        let product = |(a, b): Interval, (c, d): Interval| {
            let corners = [(a, c), (a, d), (b, c), (b, d)].map(|(x, y)| x.saturating_mul(y).max(UNBOUNDED.0));
            (
                corners.into_iter().min().unwrap_or(UNBOUNDED.0),
                corners.into_iter().max().unwrap_or(UNBOUNDED.1),
            )
        };
        let sum = |a: i128, b: i128, limit: i128| {
            if a == limit || b == limit { limit } else { a.saturating_add(b).max(UNBOUNDED.0) }
        };
        poly.terms().iter().fold((0, 0), |(low, high), (monomial, value)| {
            let term = monomial.iter().map(|&atom| self[atom].interval).fold((*value, *value), product);
            (sum(low, term.0, UNBOUNDED.0), sum(high, term.1, UNBOUNDED.1))
        })
    }

    /// Like [`Symbols::interval`], helped by one condition of `path` for each bound.
    pub fn interval_on(&self, poly: &Poly, path: &[Cond]) -> Interval {
        let (mut low, mut high) = self.interval(poly);
        for cond in path.iter().rev().take(24).filter(|_| poly.as_constant().is_none()) {
            if let Cond::NotNegative(slack) = cond {
                low = low.max(self.interval(&(poly - slack)).0);
                high = high.min(self.interval(&(poly + slack)).1);
            }
        }
        (low, high)
    }

    /// `floor(dividend / divisor)`, for a positive divisor.
    pub fn floor(&mut self, dividend: &Poly, divisor: i128) -> Poly {
        if let Some(exact) = dividend.divided_exactly(divisor) {
            return exact;
        }
        if let Some(value) = dividend.as_constant() {
            return value.div_euclid(divisor).into();
        }
        let (low, high) = self.interval(dividend);
        let divided = |bound: i128| if bound.abs() == i128::MAX { bound } else { bound.div_euclid(divisor) };
        self.derive(Definition::Floor(dividend.clone(), divisor), (divided(low), divided(high)), |quotient| {
            let rest = quotient.scaled(divisor).map(|multiple| dividend - &multiple);
            rest.map(|rest| Cond::within(&rest, (0, divisor - 1))).into_iter().collect()
        })
    }

    pub fn min(&mut self, a: &Poly, b: &Poly) -> Poly {
        if let Some(gap) = (a - b).as_constant() {
            return if gap < 0 { a } else { b }.clone();
        }
        let (x, y) = (self.interval(a), self.interval(b));
        self.derive(
            Definition::Min(a.min(b).clone(), a.max(b).clone()),
            (x.0.min(y.0), x.1.min(y.1)),
            |least| {
                let reached = Cond::any([Cond::equal(least, a), Cond::equal(least, b)]);
                vec![Cond::at_most(least, a), Cond::at_most(least, b), reached]
            },
        )
    }

    pub fn max(&mut self, a: &Poly, b: &Poly) -> Poly {
        if let Some(gap) = (a - b).as_constant() {
            return if gap > 0 { a } else { b }.clone();
        }
        let (x, y) = (self.interval(a), self.interval(b));
        self.derive(
            Definition::Max(a.min(b).clone(), a.max(b).clone()),
            (x.0.max(y.0), x.1.max(y.1)),
            |most| {
                let reached = Cond::any([Cond::equal(most, a), Cond::equal(most, b)]);
                vec![Cond::at_most(a, most), Cond::at_most(b, most), reached]
            },
        )
    }

    /// `cond ? then : otherwise`.
    pub fn choice(&mut self, cond: &Cond, then: &Poly, otherwise: &Poly) -> Poly {
        match (cond, cond.as_constant()) {
            (_, Some(truth)) => return if truth { then } else { otherwise }.clone(),
            _ if then == otherwise => return then.clone(),
            (Cond::NotNegative(slack), _) => {
                let chooses_greater = |a, b| matches!((&(a - b) - slack).as_constant(), Some(0 | 1));
                if chooses_greater(then, otherwise) {
                    return self.max(then, otherwise);
                } else if chooses_greater(otherwise, then) {
                    return self.min(then, otherwise);
                }
            }
            _ => {}
        }
        let (x, y) = (self.interval(then), self.interval(otherwise));
        let definition = Definition::Choice(cond.clone(), then.clone(), otherwise.clone());
        self.derive(definition, (x.0.min(y.0), x.1.max(y.1)), |chosen| {
            let first = Cond::all([cond.clone(), Cond::equal(chosen, then)]);
            vec![Cond::any([first, Cond::all([cond.negated(), Cond::equal(chosen, otherwise)])])]
        })
    }

    /// The value after a join, where each way in implies its condition. Both may hold.
    pub fn merged(&mut self, (first, a): (&Cond, &Poly), (second, b): (&Cond, &Poly)) -> Poly {
        if a == b || *first == second.negated() {
            return self.choice(first, a, b);
        }
        let from = [first.atoms(), second.atoms(), a.atoms().chain(b.atoms()).collect()].concat();
        let atom = self.fresh(None, from, false);
        let (x, y) = (self.interval(a), self.interval(b));
        self[atom].interval = (x.0.min(y.0), x.1.max(y.1));
        let otherwise = Cond::any([second.clone(), first.negated()]);
        self[atom].facts = vec![Cond::any([
            Cond::all([first.clone(), Cond::equal(&atom.into(), a)]),
            Cond::all([otherwise, Cond::equal(&atom.into(), b)]),
        ])];
        atom.into()
    }

    /// 1 when `cond` holds, else 0.
    pub fn flag(&mut self, cond: &Cond) -> Poly {
        if cond.is_large() {
            return self.fresh(Some((0, 1)), cond.atoms(), false).into();
        }
        self.choice(cond, &1.into(), &0.into())
    }

    /// `value != 0`.
    pub fn truth(&self, value: &Poly) -> Cond {
        match self.definition_of(value) {
            Some(Definition::Choice(cond, a, b))
                if (a.as_constant(), b.as_constant()) == (Some(1), Some(0)) =>
            {
                cond.clone()
            }
            _ => Cond::zero(value.clone()).negated(),
        }
    }

    /// `value` wrapped into the range of an integer type, on a path that meets `path`.
    pub fn wrapped(&mut self, value: &Poly, range: Interval, path: &[Cond]) -> Poly {
        let (low, high) = self.interval_on(value, path);
        if range.0 <= low && high <= range.1 {
            return value.clone();
        }
        let modulus = range.1 - range.0 + 1;
        let unwrapped = value.substituted(&mut |atom| match &self[atom].definition {
            Some(Definition::Wrap(inner, wide)) if wide.1 - wide.0 + 1 >= modulus => Some(inner.clone()),
            _ => None,
        });
        let value = unwrapped.filter(|poly| !poly.is_large()).unwrap_or_else(|| value.clone());
        if let Some(value) = value.as_constant() {
            return ((value - range.0).rem_euclid(modulus) + range.0).into();
        }
        let turns = self.floor(&(&value + -range.0), modulus);
        self.derive(Definition::Wrap(value.clone(), range), range, |wrapped| {
            turns
                .scaled(modulus)
                .map(|excess| Cond::equal(wrapped, &(&value - &excess)))
                .into_iter()
                .collect()
        })
    }

    /// The operand and the range, when `value` is one wrapped.
    pub fn unwrapped(&self, value: &Poly) -> Option<(Poly, Interval)> {
        match self.definition_of(value)? {
            Definition::Wrap(inner, range) => Some((inner.clone(), *range)),
            _ => None,
        }
    }

    /// The result of an operator without a model. `facts` gets the result.
    pub fn applied(
        &mut self,
        operator: Operator,
        operands: Vec<Poly>,
        range: Option<Interval>,
        facts: impl FnOnce(&Poly) -> Vec<Cond>,
    ) -> Poly {
        let since = if let Operator::Load { since, .. } = operator { since } else { 0 };
        let result = self.derive(Definition::Apply(operator, operands), range.unwrap_or(UNBOUNDED), facts);
        if let Some(atom) = result.as_atom() {
            self[atom].born = self[atom].born.max(since);
            self[atom].range = range;
        }
        result
    }

    /// The same condition, with bounds such as `x <= min(a, floor(b / 32))` as plain inequalities.
    pub(super) fn expanded(&self, cond: &Cond) -> Cond {
        let mut fuel = 256;
        cond.map_leaves(&mut |leaf| match leaf {
            Cond::NotNegative(slack) => self.expanded_bound(slack, &mut fuel),
            _ => leaf.clone(),
        })
    }

    fn expanded_bound(&self, slack: &Poly, fuel: &mut u32) -> Cond {
        for (monomial, weight) in slack.terms() {
            let ([atom], true) = (&monomial[..], *fuel > 0) else { continue };
            let rest = || Poly::from_terms(slack.terms().iter().filter(|term| term.0 != *monomial).cloned());
            let with = |part: &Poly| Some(&rest() + &part.scaled(*weight)?);
            let pair = |a, b| Some(vec![with(a)?, with(b)?]);
            let (slacks, all) = match &self[*atom].definition {
                Some(Definition::Min(a, b)) => (pair(a, b), *weight > 0),
                Some(Definition::Max(a, b)) => (pair(a, b), *weight < 0),
                Some(Definition::Floor(dividend, divisor)) if weight.abs() == 1 => {
                    let rounded = if *weight > 0 { dividend.clone() } else { &-dividend + (divisor - 1) };
                    (rest().scaled(*divisor).map(|scaled| vec![&scaled + &rounded]), true)
                }
                _ => continue,
            };
            if let Some(slacks) = slacks {
                *fuel -= 1;
                let parts = slacks.iter().map(|slack| self.expanded_bound(slack, fuel));
                return if all { Cond::all(parts) } else { Cond::any(parts) };
            }
        }
        Cond::not_negative(slack.clone())
    }

    fn definition_of(&self, value: &Poly) -> Option<&Definition> {
        self[value.as_atom()?].definition.as_ref()
    }

    fn derive(
        &mut self,
        definition: Definition,
        interval: Interval,
        facts: impl FnOnce(&Poly) -> Vec<Cond>,
    ) -> Poly {
        if let Some(&known) = self.derived.get(&definition) {
            return known.into();
        }
        let from: Vec<_> = match &definition {
            Definition::Floor(a, _) | Definition::Wrap(a, _) => a.atoms().collect(),
            Definition::Min(a, b) | Definition::Max(a, b) => a.atoms().chain(b.atoms()).collect(),
            Definition::Choice(cond, a, b) => a.atoms().chain(b.atoms()).chain(cond.atoms()).collect(),
            Definition::Apply(_, operands) => operands.iter().flat_map(Poly::atoms).collect(),
        };
        let atom = Atom(self.table.len() as u32);
        self.derived.insert(definition.clone(), atom);
        self.table.push(Symbol {
            born: from.iter().map(|&atom| self[atom].born).max().unwrap_or(0),
            from,
            varies: false,
            variation: 0,
            facts: facts(&atom.into()),
            range: None,
            origin: Origin::Computed,
            definition: Some(definition),
            interval,
        });
        atom.into()
    }
}
