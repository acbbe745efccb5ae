//! Candidates that bound the variables, most of them made from the loops' own tests.

use itertools::Itertools;
use presv_ir::{Scalar, Side, Trap};
use presv_logic::term::{Op, Substitution, Term};
use presv_proof::paths::outline::{EventKind, Hazard};

use super::{Guesser, Variable};

impl Guesser<'_> {
    /// The conjuncts of the conditions to go on, as far as they follow from the parameters.
    pub(super) fn tests(&self) -> Vec<Term> {
        let paths = self
            .pieces
            .iter()
            .zip(&self.probes)
            .filter_map(|(&piece, probes)| Some((self.outline[piece].path.as_ref()?, probes)));
        let tests = paths.flat_map(|(path, probes)| {
            self.terms.conjuncts(path.again).into_iter().filter(|it| probes.contains(it))
        });
        tests.collect()
    }

    /// That the calls of the next pass return, as they do if the other side has already made them.
    pub(super) fn calls_return(&mut self) -> Vec<Term> {
        let mut facts = Vec::new();
        for (&piece, probes) in self.pieces.iter().zip(&self.probes) {
            for event in self.outline[piece].path.iter().flat_map(|path| &path.events) {
                let EventKind::Call(call) = &event.kind else { continue };
                if probes.contains(&call.returns) {
                    facts.extend([call.returns, self.terms.implies(event.guard, call.returns)]);
                }
            }
        }
        facts
    }

    /// That the next pass of the transformed side meets its preconditions, as it does if the original has
    /// already made the same accesses. Samples cannot tell.
    pub(super) fn preconditions(&mut self) -> Vec<Term> {
        const MOST: usize = 4;
        let pieces = self
            .pieces
            .iter()
            .map(|&piece| &self.outline[piece])
            .filter(|piece| piece.side == Side::Transformed);
        let mut facts = Vec::new();
        for event in pieces.flat_map(|piece| &piece.path).flat_map(|path| &path.events) {
            if let EventKind::Defined { claim, hazard: Hazard::Trap(Trap::Precondition) } = event.kind {
                let moves =
                    |symbol: &Term| self.variables.iter().any(|it| it.symbol == *symbol && !it.is_fixed);
                let symbols = self.terms.symbols(&[claim]);
                facts.extend((event.guard == Term::TRUE && symbols.iter().any(moves)).then_some(claim));
            }
        }
        facts.into_iter().unique().take(MOST).collect()
    }

    pub(super) fn all_stay(&mut self) -> Term {
        let tests = self.tests();
        self.terms.all(&tests)
    }

    /// That a test holds now, held one pass ago, or held at first; and which way round a `!=` is.
    pub(super) fn control_facts(&mut self) -> Vec<Term> {
        let is_first = self.terms.same(self.steps, Term::ZERO);
        let mut firsts: Substitution = self.variables.iter().map(|it| (it.symbol, it.first)).collect();
        let counters = self.variables.iter().filter(|it| it.is_counter());
        let mut earlier: Substitution = counters.filter_map(|it| Some((it.symbol, it.form?.1))).collect();
        let mut facts = Vec::new();
        for test in self.tests() {
            let is_counted = |symbol: &Term| {
                self.variables.iter().all(|it| it.symbol != *symbol || it.is_fixed || it.is_counter())
            };
            let is_counted = self.terms.symbols(&[test]).iter().all(is_counted);
            for variant in [vec![test], self.directions(test)].concat() {
                let past = [
                    Some(self.terms.substitute(variant, &mut firsts)),
                    is_counted.then(|| self.terms.substitute(variant, &mut earlier)),
                ];
                facts.push(variant);
                facts.extend(past.into_iter().flatten().map(|past| self.terms.or(is_first, past)));
            }
        }
        facts
    }

    fn directions(&mut self, test: Term) -> Vec<Term> {
        let Some(gap) = self.gap(test) else { return Vec::new() };
        let bounds =
            [(1, -1), (-1, -1), (1, 0), (-1, 0)].map(|(sign, offset)| self.terms.sum(&[(sign, gap)], offset));
        bounds.into_iter().map(|bound| self.terms.non_negative(bound)).collect()
    }

    /// What a test says is not zero.
    pub(super) fn gap(&self, test: Term) -> Option<Term> {
        let (Op::Not, &[zero]) = (self.terms.op(test), self.terms.args(test)) else { return None };
        let gap = *self.terms.args(zero).first().filter(|_| self.terms.op(zero) == &Op::Zero)?;
        Some(if matches!(self.terms.op(gap), Op::Wrap { .. }) { self.terms.args(gap)[0] } else { gap })
    }

    /// That a variable which may carry an overflow does not.
    pub(super) fn fitting(&mut self) -> Vec<Term> {
        let unbounded = self
            .variables
            .iter()
            .filter(|it| !it.is_fixed && self.is_integer(it) && self.terms.range(it.symbol).ends().is_none());
        let unbounded: Vec<_> =
            unbounded.filter_map(|it| Some((it.symbol, it.ty.filter(|ty| ty.is_integer())?))).collect();
        unbounded.into_iter().map(|(symbol, ty)| self.terms.fits(symbol, ty)).collect()
    }

    /// That an unsigned counter has not wrapped, which ties it to a pointer or an offset that moves along.
    pub(super) fn unwrapped(&mut self) -> Vec<Term> {
        let is_address = |it: &Variable| matches!(it.ty, Some(Scalar::Pointer | Scalar::LONG));
        let has_pointer = self.variables.iter().any(|it| it.is_counter() && !it.is_fixed && is_address(it));
        let counters = self.variables.iter().filter(|it| has_pointer && it.is_counter() && !it.is_fixed);
        let forms = counters.filter_map(|it| Some((it.form?.0.value, it.ty?)));
        let wrapped =
            forms.filter(|&(value, _)| matches!(self.terms.op(value), Op::Wrap { .. })).collect_vec();
        wrapped.into_iter().map(|(value, ty)| self.terms.fits(self.terms.args(value)[0], ty)).collect()
    }

    /// Signs and directions of the variables without a formula, and if `ordered` how they compare with others.
    pub(super) fn bounds(&mut self, ordered: bool) -> Vec<Term> {
        let integers: Vec<_> = self
            .variables
            .iter()
            .filter(|it| self.is_integer(it))
            .map(|it| (it.symbol, it.first, it.side, it.is_fixed || it.is_counter()))
            .collect();
        let (mut facts, mut later) = (Vec::new(), Vec::new());
        for &(symbol, first, side, _) in integers.iter().filter(|it| !it.3 && ordered) {
            let others =
                integers.iter().filter(|other| other.0 != symbol && other.2 == side).map(|other| other.0);
            for (rank, other) in [Term::ZERO, first].into_iter().chain(others).enumerate() {
                for (a, b) in [(other, symbol), (symbol, other)] {
                    if rank < 2 { &mut facts } else { &mut later }
                        .extend([self.terms.less(a, b), self.terms.less_or_equal(a, b)]);
                }
            }
        }
        [facts, later].concat()
    }

    /// That a variable keeps its first value for as long as a flag does, as when a store waits for the loop's end.
    /// With `any_integer`, a count may serve as the flag.
    pub(super) fn flag_facts(&mut self, any_integer: bool) -> Vec<Term> {
        let changes = |it: &&Variable| !it.is_fixed && !it.is_counter() && !self.rows.is_constant(it.column);
        let moving: Vec<_> = self.variables.iter().filter(changes).collect();
        let is_flag = |it: &&&Variable| {
            it.ty.is_some_and(Scalar::is_integer)
                && (any_integer || self.rows.iter().all(|row| (0..=1).contains(&row.now(it.column).int())))
        };
        let pairs = moving.iter().filter(is_flag).cartesian_product(&moving);
        let pairs = pairs.filter(|(flag, other)| flag.side == other.side && flag.symbol != other.symbol);
        let pairs: Vec<_> =
            pairs.map(|(flag, other)| [flag, other].map(|it| (it.symbol, it.first))).collect();
        let fact = |pair: [(Term, Term); 2]| {
            let [flag, other] = pair.map(|(symbol, first)| self.terms.same(symbol, first));
            self.terms.implies(flag, other)
        };
        pairs.into_iter().map(fact).collect()
    }

    pub(super) fn rankings(&mut self) -> Vec<Term> {
        let mut rankings = Vec::new();
        for test in self.tests() {
            let (atom, sign) =
                if self.terms.op(test) == &Op::Not { (self.terms.args(test)[0], -1) } else { (test, 1) };
            if self.terms.op(atom) == &Op::NonNegative {
                rankings.push(self.terms.sum(&[(sign, self.terms.args(atom)[0])], 0));
            } else if let Some(gap) = self.gap(test) {
                let (opposite, modulus) = (self.terms.neg(gap), 1 << 32);
                rankings.extend([
                    self.terms.abs(gap),
                    self.terms.modulo(gap, modulus),
                    self.terms.modulo(opposite, modulus),
                ]);
            }
        }
        let moving = self
            .variables
            .iter()
            .filter(|it| self.is_integer(it) && !it.is_fixed)
            .map(|it| it.symbol)
            .collect::<Vec<_>>();
        let sizes: Vec<_> = moving.into_iter().map(|symbol| (1, self.terms.abs(symbol))).collect();
        let total: Vec<_> = rankings.iter().map(|&ranking| (1, ranking)).collect();
        rankings.extend([self.terms.sum(&total, 0), self.terms.sum(&total[..total.len().min(2)], 0)]);
        rankings.extend(sizes.iter().map(|size| size.1));
        rankings.into_iter().unique().collect()
    }
}
