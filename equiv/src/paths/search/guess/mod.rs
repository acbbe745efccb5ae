//! Candidates for the relation between aligned loops, from recurrences, templates and samples.
//!
//! They are terms over the loops' parameters, symbols for the parameters' first values, and the
//! number of steps. What a sample refutes is left out.

mod definitions;
mod facts;

use std::rc::Rc;

use itertools::Itertools;
use presv_ir::{Scalar, Side};
use presv_logic::term::{Op, Range, Sort, Substitution, Term, Terms, Val};
use presv_proof::paths::checker::RunId;
use presv_proof::paths::outline::{Outline, PieceId};
use rustc_hash::FxHashMap;

use super::align::Alignment;
use super::recurrence::{self, ClosedForm, at_pass};
use super::rows::{Column, Row, Rows};
use super::runner::{Sample, evaluate, probes};
use super::{Attempt, Search, Strategy};

const MOST_FACTS: usize = 60;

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
        facts.extend(guesser.fitting());
        facts.extend(guesser.unwrapped());
        facts.extend(guesser.flag_facts(is_thorough));
        let needs_order = is_thorough || guesser.pieces.iter().any(|&piece| guesser.outline[piece].may_trap);
        facts.extend(guesser.bounds(needs_order));
        facts = facts.into_iter().unique().filter(|&fact| guesser.holds(fact)).take(MOST_FACTS).collect();
        facts.extend(guesser.calls_return());
        facts.extend(guesser.preconditions());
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
        let rows = Rows::new(&self.points(attempt), &alignment.members, self.is_eager(alignment));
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
        self.terms.sort(variable.symbol) == Sort::Int && variable.ty.is_some_and(|ty| !ty.is_floating())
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
}
