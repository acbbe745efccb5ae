//! Proves goals case by case, so that normal forms do what Z3 is slow at.
//!
//! After a loop its counter is known only by inequalities, such as `i >= n` and `i - 1 < n`. Putting
//! `n` in its place lets normal forms do the algebra, which Z3 does slowly or not at all.

use itertools::Itertools;

use super::{Effort, Fact, Solver, Step, Theory, evident};
use crate::term::{Op, Sort, Substitution, Term, Terms};

const DEEPEST_SPLIT: usize = 3;
const MOST_FACTORS: usize = 5;
const MOST_VALUES: usize = 6;
/// The most ways through the branches of a goal that are taken one by one.
pub(super) const MOST_PATHS: usize = 200;

impl Solver {
    /// Takes the branches in a goal one way after another. On each, the two sides mostly come to one normal form.
    pub(super) fn by_paths(
        &mut self,
        terms: &mut Terms,
        facts: &[Fact],
        goal: Fact,
        paths_left: &mut usize,
    ) -> Option<Vec<Step>> {
        let simpler = Fact { claim: evident::simplify(terms, facts, goal), ..goal };
        let mut steps = match first_branch(terms, simpler.claim) {
            _ if simpler.claim == Term::TRUE => Vec::new(),
            None => self.ask(terms, facts, simpler, Effort::Full)?,
            Some(condition) => {
                *paths_left = paths_left.checked_sub(1).filter(|_| !self.deadline.has_passed())?;
                let cases = [condition, terms.not(condition)].map(|case| terms.and(goal.guard, case));
                let mut steps =
                    self.by_paths(terms, facts, Fact { guard: cases[0], ..simpler }, paths_left)?;
                steps.extend(self.by_paths(terms, facts, Fact { guard: cases[1], ..simpler }, paths_left)?);
                steps
            }
        };
        steps.extend(self.records.then(|| self.step(&[facts, &[simpler]].concat(), goal, Theory::Exact)));
        Some(steps)
    }

    /// Proves goals about products by linear reasoning, where the facts pin a factor down.
    pub(super) fn by_cases(
        &mut self,
        terms: &mut Terms,
        facts: &[Fact],
        goal: Fact,
        depth: usize,
    ) -> Option<Vec<Step>> {
        let (mut steps, mut lemmas) = (Vec::new(), Vec::new());
        let (mut known, mut simpler) =
            (facts.to_vec(), Fact { claim: evident::simplify(terms, facts, goal), ..goal });
        let factors = factors(terms, simpler.claim);
        (depth > 0 || !factors.is_empty()).then_some(())?;
        for factor in factors {
            let pinned = values_for(terms, facts, goal.guard, factor).into_iter().find_map(|value| {
                let lemma = Fact { claim: terms.same(factor, value), ..goal };
                Some((value, lemma, self.ask(terms, facts, lemma, Effort::Linear)?))
            });
            let Some((value, lemma, proof)) = pinned else { continue };
            let mut substitution: Substitution = [(factor, value)].into_iter().collect();
            for fact in known.iter_mut().chain([&mut simpler]) {
                [&mut fact.guard, &mut fact.claim]
                    .into_iter()
                    .for_each(|term| *term = terms.substitute(*term, &mut substitution));
            }
            steps.extend(proof);
            lemmas.push(lemma);
        }
        if let Some(proof) = (depth > 0 || !lemmas.is_empty())
            .then(|| self.ask(terms, &known, simpler, Effort::Linear))
            .flatten()
        {
            steps.extend(proof);
            steps.push(self.step(&[facts, &lemmas].concat(), goal, Theory::Exact));
            return Some(steps);
        }
        let choice = terms.subterms(&[simpler.claim]).into_iter().rfind(|&term| terms.op(term) == &Op::Ite);
        let condition = terms.args(choice.filter(|_| depth < DEEPEST_SPLIT)?)[0];
        let cases =
            [condition, terms.not(condition)].map(|case| Fact { guard: terms.and(goal.guard, case), ..goal });
        let mut steps = self.by_cases(terms, facts, cases[0], depth + 1)?;
        steps.extend(self.by_cases(terms, facts, cases[1], depth + 1)?);
        Some(steps)
    }
}

/// The earliest comparison that a choice in the term rests on.
fn first_branch(terms: &Terms, term: Term) -> Option<Term> {
    let choices = terms.subterms(&[term]).into_iter().filter(|&part| terms.op(part) == &Op::Ite);
    let mut condition = choices.map(|choice| terms.args(choice)[0]).min()?;
    while matches!(terms.op(condition), Op::And | Op::Not) {
        condition = *terms.args(condition).first()?;
    }
    Some(condition)
}

/// The wrapped values and the symbols that are multiplied, latest first.
fn factors(terms: &Terms, claim: Term) -> Vec<Term> {
    let products = terms.subterms(&[claim]).into_iter().filter(|&term| terms.op(term) == &Op::Product);
    let factors: Vec<_> = products.flat_map(|product| terms.args(product)).copied().collect();
    let is_factor = |&term: &Term| {
        terms.sort(term) == Sort::Int && (terms.is_symbol(term) || matches!(terms.op(term), Op::Wrap { .. }))
    };
    terms.subterms(&factors).into_iter().rev().filter(is_factor).take(MOST_FACTORS).collect()
}

/// The values at which a symbol would turn a comparison with earlier terms. For a wrapped value, itself unwrapped.
fn values_for(terms: &mut Terms, facts: &[Fact], guard: Term, symbol: Term) -> Vec<Term> {
    if !terms.is_symbol(symbol) {
        return terms.args(symbol).to_vec();
    }
    let roots: Vec<_> = facts.iter().flat_map(|fact| [fact.guard, fact.claim]).chain([guard]).collect();
    let mut values = Vec::new();
    for comparison in terms.subterms(&roots).into_iter().rev() {
        let (Op::NonNegative | Op::Zero, &[sum]) = (terms.op(comparison), terms.args(comparison)) else {
            continue;
        };
        let Some(&(sign @ (1 | -1), _)) = terms.parts(sum).scaled.iter().find(|part| part.1 == symbol) else {
            continue;
        };
        for edge in [0, -1].into_iter().take(if terms.op(comparison) == &Op::Zero { 1 } else { 2 }) {
            let value = terms.sum(&[(1, symbol), (-sign, sum)], sign * edge);
            values.extend(
                terms.symbols(&[value]).last().is_none_or(|&latest| latest < symbol).then_some(value),
            );
        }
    }
    values
        .into_iter()
        .unique()
        .sorted_by_key(|&value| terms.as_int(value).is_some())
        .take(MOST_VALUES)
        .collect()
}
