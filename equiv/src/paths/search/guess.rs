//! Candidates for the relation between aligned loops, from recurrences, templates and samples.
//!
//! They are terms over the loops' parameters, symbols for the parameters' first values, and the
//! number of steps. What a sample refutes is left out.

use std::rc::Rc;

use itertools::Itertools;
use presv_parser::ir::Scalar;
use rustc_hash::FxHashMap;

use super::align::Alignment;
use super::recurrence::{self, ClosedForm, at_pass};
use super::rows::{Column, Row, Rows};
use super::samples::{Sample, evaluate, probes};
use super::{Attempt, Search, Strategy, affine};
use crate::paths::checker::RunId;
use crate::paths::outline::{Outline, PieceId, Side};
use crate::paths::term::{Op, Range, Sort, Substitution, Term, Terms, Val};

const MOST_DEFINITIONS: usize = 5;
const MOST_FACTS: usize = 60;
const MOST_AFFINE_VARIABLES: usize = 12;
const MOST_AFFINE_FACTORS: usize = 4;

/// Candidates with the cursors' present values in place of first values.
pub struct Candidates {
    pub counter: Term,
    /// Arrays come first, and within each kind the transformed side's.
    pub variables: Vec<Choices>,
    pub facts: Vec<Term>,
    /// If steps are counted by an unsigned variable, the fact that it does not wrap.
    pub unwrapped: Option<Term>,
    /// Terms that may fall in each step.
    pub rankings: Vec<Term>,
    /// That no member is about to leave at once.
    pub all_stay: Term,
}

/// The definitions that one parameter might have, best first.
pub struct Choices {
    pub piece: PieceId,
    pub position: usize,
    pub symbol: Term,
    pub definitions: Vec<Term>,
    /// Closed forms, which are a burden where the two sides just keep equal values.
    pub last_resorts: Vec<Term>,
    /// Does it count the steps?
    pub is_base: bool,
}

/// A parameter of a member.
struct Variable {
    column: Column,
    piece: PieceId,
    side: Side,
    symbol: Term,
    ty: Option<Scalar>,
    /// The symbol for its first value, and that value.
    first: Term,
    value: Term,
    is_fixed: bool,
    /// After the passes of [`Guesser::steps`] steps, and one pass earlier.
    form: Option<(ClosedForm, Term)>,
}

struct Guesser<'a> {
    terms: &'a mut Terms,
    outline: &'a Outline,
    samples: Rc<[Sample]>,
    rows: Rows,
    pieces: Vec<PieceId>,
    probes: Vec<Vec<Term>>,
    variables: Vec<Variable>,
    steps: Term,
    /// For the symbols of variables, their columns, and whether they stand for first values.
    columns: FxHashMap<Term, (Column, bool)>,
}

impl Search<'_, '_> {
    pub(super) fn has_closed_form(&mut self, attempt: &Attempt, id: RunId) -> bool {
        let guesser = self.guesser(attempt, &Alignment::alone(id));
        guesser.variables.iter().all(|variable| variable.is_fixed || variable.form.is_some())
    }

    /// Unless `may_wrap`, only a signed variable stands in for the number of steps.
    pub(super) fn guess(&mut self, attempt: &Attempt, alignment: &Alignment, may_wrap: bool) -> Candidates {
        let is_thorough = self.strategy != Strategy::Thrifty;
        let mut guesser = self.guesser(attempt, alignment);
        let base = guesser.base(may_wrap);
        let (mut variables, mut facts) = (Vec::new(), guesser.control_facts());
        let mut dependences = guesser.dependences();
        for at in
            (0..guesser.variables.len()).filter(|&at| !guesser.variables[at].is_fixed).collect::<Vec<_>>()
        {
            let is_base = base.is_some_and(|base| base.0 == at);
            let mut choices = guesser.choices(at, is_base);
            choices.definitions.extend(dependences.0.remove(&choices.symbol).filter(|_| !is_base));
            variables.push(choices);
        }
        facts.extend(dependences.1);
        let needs_order = is_thorough || guesser.pieces.iter().any(|&piece| guesser.outline[piece].may_trap);
        facts.extend(guesser.bounds(needs_order));
        facts = facts.into_iter().unique().filter(|&fact| guesser.holds(fact)).take(MOST_FACTS).collect();
        variables.sort_by_key(|choices| {
            let is_scalar = !matches!(guesser.terms.sort(choices.symbol), Sort::Array { .. });
            (is_scalar, guesser.outline[choices.piece].side == Side::Original)
        });

        let mut present: Substitution =
            guesser.variables.iter().map(|variable| (variable.first, variable.value)).collect();
        let mut unwrapped = None;
        if let Some((at, sign)) = base {
            let Variable { symbol, value, ty, .. } = guesser.variables[at];
            let steps = guesser.terms.sum(&[(sign, symbol), (-sign, value)], 0);
            present.insert(guesser.steps, steps);
            facts.insert(0, guesser.terms.non_negative(steps));
            unwrapped = ty.filter(|ty| !ty.is_signed()).map(|_| facts[0]);
        }
        let (rankings, all_stay) = (guesser.rankings(), guesser.all_stay());
        let definitions =
            variables.iter_mut().flat_map(|it| it.definitions.iter_mut().chain(&mut it.last_resorts));
        let skipped = usize::from(base.is_some());
        definitions
            .chain(&mut facts[skipped..])
            .for_each(|term| *term = guesser.terms.substitute(*term, &mut present));
        let facts = facts.into_iter().unique().filter(|&fact| fact != Term::TRUE).collect();
        Candidates { counter: guesser.steps, variables, facts, unwrapped, rankings, all_stay }
    }

    fn guesser(&mut self, attempt: &Attempt, alignment: &Alignment) -> Guesser<'_> {
        let rows = Rows::new(&self.spots(attempt), &alignment.members, self.is_eager(alignment));
        let (samples, terms, outline) =
            (self.samples(attempt), &mut self.setting.terms, &self.setting.outline);
        let [steps, passes] = ["steps", "passes"].map(|name| terms.symbol(name, Sort::Int, Range::NATURAL));
        let (mut pieces, mut variables, mut columns) = (Vec::new(), Vec::new(), FxHashMap::default());
        for (member, cursor) in
            alignment.members.iter().filter_map(|it| Some((it, attempt.checker.cursor(it.id)?)))
        {
            let piece = &outline[cursor.piece];
            let like = |param: Term| terms.symbol("first", terms.sort(param), terms.range(param));
            let firsts: Vec<_> = piece.params.iter().map(|param| param.symbol).map(like).collect();
            let forms = recurrence::solve(terms, outline, cursor.piece, &firsts, passes);
            let counts = [0, -1].map(|offset| terms.sum(&[(member.stride as i128, steps)], offset));
            for (at, param) in piece.params.iter().enumerate() {
                let form = forms.get(&param.symbol).filter(|_| member.stride > 0).map(|form| {
                    let [value, earlier] = counts.map(|count| at_pass(terms, form.value, passes, count));
                    (ClosedForm { value, ..*form }, earlier)
                });
                let (column, symbol, first) = ((pieces.len(), at), param.symbol, firsts[at]);
                columns.extend([(symbol, (column, false)), (first, (column, true))]);
                let (value, is_fixed) = (cursor.at.values[at], piece.is_fixed(at));
                variables.push(Variable {
                    column,
                    piece: cursor.piece,
                    side: piece.side,
                    symbol,
                    ty: param.ty,
                    first,
                    value,
                    is_fixed,
                    form,
                });
            }
            pieces.push(cursor.piece);
        }
        let probes = pieces.iter().map(|&piece| probes(terms, outline, piece)).collect();
        Guesser { terms, outline, samples, rows, pieces, probes, variables, steps, columns }
    }
}

impl Variable {
    fn is_counter(&self) -> bool {
        self.form.is_some_and(|(form, _)| form.degree.is_some_and(|degree| degree <= 1))
    }
}

impl Guesser<'_> {
    fn value(&self, order: &[Term], row: Row) -> Val {
        let sample = &self.samples[row.sample];
        evaluate(self.terms, order, sample.seed, |symbol| match self.columns.get(&symbol) {
            Some(&(column, is_first)) => {
                Some(if is_first { row.at_first(column) } else { row.now(column) }.clone())
            }
            None if symbol == self.steps => Some(Val::Int(row.step as i128)),
            None => sample.inputs.get(&symbol).cloned(),
        })
    }

    fn holds(&self, fact: Term) -> bool {
        let order = self.terms.subterms(&[fact]);
        fact != Term::FALSE && self.rows.iter().all(|row| self.value(&order, row).is_true())
    }

    fn defines(&self, column: Column, definition: Term) -> bool {
        let order = self.terms.subterms(&[definition]);
        self.rows.iter().all(|row| self.value(&order, row) == *row.now(column))
    }

    fn is_integer(&self, variable: &Variable) -> bool {
        self.terms.sort(variable.symbol) == Sort::Int && variable.ty.is_some_and(Scalar::is_integer)
    }

    /// A variable that each step changes by one, and the sign of that change.
    fn base(&mut self, may_wrap: bool) -> Option<(usize, i128)> {
        let unit = |(at, variable): (usize, &Variable)| {
            let (value, is_signed) = (variable.form?.0.value, variable.ty?.is_signed());
            let wraps = matches!(self.terms.op(value), Op::Wrap { .. });
            let parts = self.terms.parts(if wraps { self.terms.args(value)[0] } else { value });
            let sign = parts.scaled.iter().find(|part| part.1 == self.steps)?.0;
            let is_unit =
                sign.abs() == 1 && parts.scaled.len() == 2 && parts.constant == 0 && variable.is_counter();
            (is_unit && (!wraps || (may_wrap && !is_signed))).then_some((wraps, variable.side, at, sign))
        };
        self.variables.iter().enumerate().filter_map(unit).min().map(|(_, _, at, sign)| (at, sign))
    }

    fn choices(&mut self, at: usize, is_base: bool) -> Choices {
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
    fn dependences(&mut self) -> (FxHashMap<Term, Term>, Vec<Term>) {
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

    /// The conjuncts of the conditions to go on, as far as they follow from the parameters.
    fn tests(&self) -> Vec<Term> {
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

    fn all_stay(&mut self) -> Term {
        let tests = self.tests();
        self.terms.all(&tests)
    }

    /// That a test holds now, held one pass ago, or held at first; and which way round a `!=` is.
    fn control_facts(&mut self) -> Vec<Term> {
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
    fn gap(&self, test: Term) -> Option<Term> {
        let (Op::Not, &[zero]) = (self.terms.op(test), self.terms.args(test)) else { return None };
        let gap = *self.terms.args(zero).first().filter(|_| self.terms.op(zero) == &Op::Zero)?;
        Some(if matches!(self.terms.op(gap), Op::Wrap { .. }) { self.terms.args(gap)[0] } else { gap })
    }

    /// Signs and directions of the variables without a formula, and if `ordered` how they compare with others.
    fn bounds(&mut self, ordered: bool) -> Vec<Term> {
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

    fn rankings(&mut self) -> Vec<Term> {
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
