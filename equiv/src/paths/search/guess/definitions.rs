//! Candidates that give a variable's value: its closed form, or what it follows on the other side.

use itertools::Itertools;
use presv_ir::Scalar;
use presv_logic::term::{FloatOp, Op, Sort, Substitution, Term};
use rustc_hash::FxHashMap;

use super::{Choices, Guesser, Variable};
use crate::paths::search::affine;
use crate::paths::search::rows::Column;

const MOST_DEFINITIONS: usize = 5;
const MOST_AFFINE_VARIABLES: usize = 12;
const MOST_AFFINE_FACTORS: usize = 4;

impl Guesser<'_> {
    pub(super) fn choices(&mut self, at: usize, is_base: bool) -> Choices {
        let Variable { column, piece, symbol, first, form, .. } = self.variables[at];
        let (mut definitions, mut last_resorts) = (Vec::new(), Vec::new());
        match form.map(|form| form.0) {
            _ if is_base => {}
            Some(form) if self.variables[at].is_counter() => {
                // The loop's own test may be what keeps a counter from wrapping.
                let is_tested = self.terms.symbols(&self.tests()).contains(&symbol);
                let is_wrapped = matches!(self.terms.op(form.value), Op::Wrap { .. });
                let is_ordered = self.tests().iter().all(|&test| self.gap(test).is_none());
                definitions
                    .extend((is_tested && is_wrapped && is_ordered).then(|| self.terms.args(form.value)[0]));
                definitions.push(form.value);
            }
            Some(form) if form.degree.is_some() => last_resorts.push(form.value),
            Some(form) => {
                let is_first = self.terms.same(self.steps, Term::ZERO);
                definitions.push(form.value);
                last_resorts.push(self.terms.ite(is_first, first, form.value));
            }
            None => {}
        }
        if !is_base {
            let (partners, is_telling) = (self.partners(at), self.rows.are_telling());
            definitions.extend(is_telling.then_some(first));
            definitions.extend(partners);
            definitions.extend((!is_telling).then_some(first));
            definitions.extend(self.promoted(at));
            definitions.extend(self.as_at_first(at));
            definitions.extend(self.members(at));
            definitions.extend(self.recoded(at));
            definitions.extend(self.alternating(at));
            definitions.extend(self.total_of_parts(at));
        }
        let kept = definitions.into_iter().unique().filter(|&definition| self.defines(column, definition));
        let definitions = kept.take(MOST_DEFINITIONS).collect();
        Choices { piece, position: column.1, symbol, definitions, last_resorts, is_base }
    }

    /// Values that a variable seems to follow: other variables first, then terms of the passes.
    fn partners(&mut self, at: usize) -> Vec<Term> {
        let Variable { column, symbol, first, ty, side, .. } = self.variables[at];
        let (sort, is_telling) = (self.terms.sort(symbol), self.rows.are_telling());
        let all =
            self.probes.iter().enumerate().flat_map(|(member, probes)| {
                probes.iter().enumerate().map(move |(at, &it)| ((member, at), it))
            });
        let is_own_side = |other: Column| self.outline[self.pieces[other.0]].side == side;
        let alike = all.filter(|&(other, probe)| other != column && self.terms.sort(probe) == sort);
        let alike: Vec<_> = alike
            .sorted_by_key(|&(other, probe)| (!self.terms.is_symbol(probe), is_own_side(other)))
            .collect();
        let (mut equal, mut shifted) = (Vec::new(), Vec::new());
        for (other, probe) in alike {
            if (!is_telling && !self.terms.is_symbol(probe)) || self.terms.symbols(&[probe]).contains(&symbol)
            {
                continue;
            }
            if self.rows.are_equal(column, other) {
                equal.push(probe);
            } else if let Some(ty) =
                ty.filter(|_| sort == Sort::Int && is_telling && self.rows.move_alike(column, other))
            {
                let mut firsts =
                    self.variables.iter().map(|variable| (variable.symbol, variable.first)).collect();
                let at_first = self.terms.substitute(probe, &mut firsts);
                let moved = self.terms.sum(&[(1, first), (1, probe), (-1, at_first)], 0);
                shifted.extend(
                    [moved, self.terms.wrap(moved, ty)].into_iter().skip(usize::from(!ty.is_signed())),
                );
            }
        }
        // Small samples never show the wrapping between two types.
        let converted: Vec<_> = equal
            .iter()
            .filter_map(|&probe| Some(self.terms.wrap(probe, ty.filter(|_| sort == Sort::Int)?)))
            .collect();
        let equal =
            equal.into_iter().enumerate().flat_map(|(at, probe)| [Some(probe), converted.get(at).copied()]);
        equal.flatten().chain(shifted).collect()
    }

    /// The variable's first value, as a function of the first value of one on the other side.
    fn as_at_first(&mut self, at: usize) -> Vec<Term> {
        let Variable { value, side, .. } = self.variables[at];
        let others = self.variables.iter().filter(|it| it.side != side && !it.is_fixed && it.value != value);
        let others =
            others.filter(|it| self.terms.as_int(it.value).is_none()).map(|it| (it.value, it.symbol));
        let mut substitution: Substitution = others.collect();
        Some(self.terms.substitute(value, &mut substitution))
            .filter(|&general| general != value)
            .into_iter()
            .collect()
    }

    /// Once a pointer of the other side has moved, this one may be the address of a member of what that
    /// points to, as the link to a node is of the node before.
    fn members(&mut self, at: usize) -> Vec<Term> {
        let Variable { column, first, side, ty, .. } = self.variables[at];
        let is_pointer =
            |it: &&Variable| it.side != side && !it.is_fixed && ty == Some(Scalar::Pointer) && it.ty == ty;
        let Some(row) = self.rows.iter().find(|row| row.step > 0) else { return Vec::new() };
        let others = self.variables.iter().filter(is_pointer);
        let others = others
            .map(|it| (it.symbol, it.first, row.now(column).int() - row.now(it.column).int()))
            .collect_vec();
        let definition = |(other, other_at_first, offset): (Term, Term, i128)| {
            let (is_first, member) =
                (self.terms.same(other, other_at_first), self.terms.offset(other, offset));
            self.terms.ite(is_first, first, member)
        };
        others.into_iter().map(definition).collect()
    }

    /// A variable with a few values may be another code for one of the other side, as the states of two machines are.
    fn recoded(&mut self, at: usize) -> Vec<Term> {
        const MOST_STATES: usize = 12;
        let Variable { column, side, symbol, .. } = self.variables[at];
        let is_state =
            |it: &&Variable| it.side != side && !it.is_fixed && !it.is_counter() && self.is_integer(it);
        let table = |other: &Variable| {
            let table =
                self.rows.iter().map(|row| (row.now(other.column).int(), row.now(column).int())).unique();
            let table = table.take(MOST_STATES + 1).sorted().collect_vec();
            let is_code =
                (2..=MOST_STATES).contains(&table.len()) && table.iter().map(|it| it.0).all_unique();
            (is_code && self.rows.iter().count() > 3 * table.len()).then_some((other.symbol, table))
        };
        let others = self.variables.iter().filter(|_| self.terms.sort(symbol) == Sort::Int).filter(is_state);
        let tables = others.filter_map(table).collect_vec();
        let definition = |(other, table): (Term, Vec<(i128, i128)>)| {
            table[1..].iter().fold(self.terms.int(table[0].1), |rest, &(code, value)| {
                let [code, value] = [code, value].map(|number| self.terms.int(number));
                let is_code = self.terms.same(other, code);
                self.terms.ite(is_code, value, rest)
            })
        };
        tables.into_iter().map(definition).collect()
    }

    /// A variable that each pass sets from itself alone may go back and forth, as a toggle or a sign does.
    fn alternating(&mut self, at: usize) -> Option<Term> {
        let Variable { piece, column, symbol, first, .. } = self.variables[at];
        let next = self.outline[piece].path.as_ref()?.next[column.1];
        (self.terms.symbols(&[next]) == [symbol]).then_some(())?;
        let second = self.terms.substitute(next, &mut [(symbol, first)].into_iter().collect());
        let parity = self.terms.modulo(self.steps, 2);
        let is_even = self.terms.same(parity, Term::ZERO);
        Some(self.terms.ite(is_even, first, second))
    }

    /// Where sums may be regrouped, the other side may keep this one in several accumulators.
    fn total_of_parts(&mut self, at: usize) -> Option<Term> {
        let (sort, side) = (self.terms.sort(self.variables[at].symbol), self.variables[at].side);
        let others = self.variables.iter().filter(|it| it.side != side && !it.is_fixed).map(|it| it.symbol);
        let parts: Vec<_> = others.filter(|&other| self.terms.sort(other) == sort).collect();
        (matches!(sort, Sort::Float(_)) && parts.len() > 1 && self.terms.reassociates()).then_some(())?;
        parts.into_iter().reduce(|total, part| self.terms.floating(FloatOp::Add, &[total, part]))
    }

    /// An array that equals the other side's, but for a cell that that side keeps in a scalar.
    fn promoted(&mut self, at: usize) -> Vec<Term> {
        let Variable { piece, column, symbol, side, .. } = self.variables[at];
        let (mut found, mut cells) = (Vec::new(), Vec::new());
        let mut array = self.outline[piece].path.as_ref().map_or(symbol, |path| path.next[column.1]);
        while let Some((before, cell, value)) =
            self.terms.as_store(array).filter(|_| cells.len() < MOST_DEFINITIONS)
        {
            cells.push((cell.to_vec(), self.terms.sort(value)));
            array = before;
        }
        cells.retain(|(cell, _)| self.terms.symbols(cell).iter().all(|it| self.columns.contains_key(it)));
        let others = || self.variables.iter().filter(|variable| variable.side != side);
        let arrays =
            others().map(|it| it.symbol).filter(|&other| self.terms.sort(other) == self.terms.sort(symbol));
        let arrays: Vec<_> = arrays.chain([self.variables[at].first]).collect();
        for (cell, sort) in cells {
            let scalars: Vec<_> = others()
                .filter(|it| !it.is_fixed && self.terms.sort(it.symbol) == sort)
                .map(|it| it.symbol)
                .collect();
            for (&array, scalar) in arrays.iter().cartesian_product(scalars) {
                found.push(self.terms.store(array, &cell, scalar));
            }
        }
        found
    }

    /// Linear equations between how far the variables have moved and the number of steps, times
    /// itself or what is fixed. Gives definitions by variable, and other equations.
    pub(super) fn dependences(&mut self) -> (FxHashMap<Term, Term>, Vec<Term>) {
        let integers = || self.variables.iter().filter(|variable| self.is_integer(variable));
        let moving =
            integers().filter(|it| !it.is_fixed && !it.is_counter() && !self.rows.is_constant(it.column));
        let moving: Vec<_> = moving.map(|it| (it.symbol, it.first)).take(MOST_AFFINE_VARIABLES).collect();
        let fixed: Vec<_> = integers()
            .filter(|it| it.is_fixed)
            .unique_by(|it| it.value)
            .map(|it| it.symbol)
            .take(MOST_AFFINE_FACTORS)
            .collect();
        let (mut definitions, mut equations) = (FxHashMap::default(), Vec::new());
        if moving.is_empty() {
            return (definitions, equations);
        }
        let mut factors = [&[Term::ONE, self.steps], &fixed[..]].concat();
        for (at, &first) in fixed.iter().enumerate() {
            let is_positive = self.terms.non_negative(first);
            factors
                .extend([self.terms.ite(is_positive, first, Term::ZERO), self.terms.mul(first, self.steps)]);
            factors.extend(fixed[at..].iter().map(|&second| self.terms.mul(first, second)));
        }
        let mut features: Vec<_> =
            factors.into_iter().map(|factor| self.terms.mul(self.steps, factor)).collect();
        for (&(symbol, first), &factor) in moving.iter().take(3).cartesian_product(&fixed) {
            let change = self.terms.sub(symbol, first);
            features.push(self.terms.mul(change, factor));
        }
        let known = features.len();
        features.extend(moving.iter().map(|&(symbol, first)| self.terms.sub(symbol, first)));
        let column = |&feature: &Term| -> Vec<_> {
            let order = self.terms.subterms(&[feature]);
            self.rows.iter().filter(|row| row.step > 0).map(|row| self.value(&order, row).int()).collect()
        };
        let columns: Vec<_> = features.iter().map(column).collect();
        for factors in affine::dependences(&columns)
            .into_iter()
            .filter(|it| it.len() > known && columns[0].len() > features.len())
        {
            let (symbol, scaled) =
                (moving[factors.len() - 1 - known].0, factors.iter().copied().zip(features.iter().copied()));
            let total = self.terms.sum(&scaled.collect::<Vec<_>>(), 0);
            if factors.last() == Some(&1) {
                definitions.insert(symbol, self.terms.sub(symbol, total));
            } else {
                equations.push(self.terms.same(total, Term::ZERO));
            }
        }
        (definitions, equations)
    }
}
