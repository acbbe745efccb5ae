//! Closed forms of the variables that a loop raises by a polynomial.

use presv_logic::term::{Op, Sort, Substitution, Term, Terms};
use presv_proof::paths::outline::{Outline, PieceId};
use rustc_hash::FxHashMap;

const HIGHEST_DEGREE: usize = 4;

/// A parameter's value after some number of passes.
#[derive(Clone, Copy)]
pub struct ClosedForm {
    pub value: Term,
    /// In the number of passes. `None` for a variable that each pass sets without reading it, whose
    /// value is right from the second pass on.
    pub degree: Option<usize>,
}

/// By parameter, in terms of `passes`, the fixed parameters, and the symbols that `first` gives
/// for the parameters' first values.
pub fn solve(
    terms: &mut Terms,
    outline: &Outline,
    id: PieceId,
    first: &[Term],
    passes: Term,
) -> FxHashMap<Term, ClosedForm> {
    let (piece, mut solved) = (&outline[id], FxHashMap::<Term, ClosedForm>::default());
    let Some(path) = &piece.path else { return solved };
    let carried: Vec<_> = (0..piece.params.len()).filter(|&at| !piece.is_fixed(at)).collect();
    let results = path.runs().flat_map(|(_, run)| &outline[run.piece].results).map(|result| result.symbol);
    let mut unknown: Vec<_> = results.chain(path.undefined.iter().map(|it| it.symbol)).collect();
    unknown.extend(carried.iter().map(|&at| piece.params[at].symbol));
    loop {
        let before = solved.len();
        for &at in &carried {
            let (symbol, next) = (piece.params[at].symbol, path.next[at]);
            if solved.contains_key(&symbol) {
                continue;
            }
            let mut known: Substitution = solved
                .iter()
                .filter(|it| it.1.degree.is_some())
                .map(|(&param, form)| (param, form.value))
                .collect();
            let is_known =
                |terms: &Terms, term: Term| terms.symbols(&[term]).iter().all(|it| !unknown.contains(it));
            let form = if is_known(terms, next) {
                let (value, earlier) = (terms.substitute(next, &mut known), terms.offset(passes, -1));
                Some(ClosedForm { value: at_pass(terms, value, passes, earlier), degree: None })
            } else if terms.sort(symbol) == Sort::Int {
                let wrap = Some(terms.op(next).clone()).filter(|op| matches!(op, Op::Wrap { .. }));
                let raised = if wrap.is_some() { terms.args(next)[0] } else { next };
                let step = terms.sub(raised, symbol);
                is_known(terms, step)
                    .then(|| terms.substitute(step, &mut known))
                    .and_then(|step| summed(terms, first[at], step, passes, wrap))
            } else {
                None
            };
            solved.extend(form.map(|form| (symbol, form)));
            unknown.retain(|it| solved.get(it).is_none_or(|form| form.degree.is_none()));
        }
        if solved.len() == before {
            return solved;
        }
    }
}

pub fn at_pass(terms: &mut Terms, term: Term, passes: Term, count: Term) -> Term {
    terms.substitute(term, &mut [(passes, count)].into_iter().collect())
}

/// `first` plus `step` for each earlier pass, by Newton's series of forward differences.
fn summed(
    terms: &mut Terms,
    first: Term,
    mut step: Term,
    passes: Term,
    wrap: Option<Op>,
) -> Option<ClosedForm> {
    if let Some(Op::Wrap { modulus, .. }) = wrap {
        step = terms.residue(step, modulus);
    }
    let (mut differences, later) = (Vec::new(), terms.offset(passes, 1));
    while step != Term::ZERO {
        (differences.len() < HIGHEST_DEGREE).then_some(())?;
        differences.push(at_pass(terms, step, passes, Term::ZERO));
        let next = at_pass(terms, step, passes, later);
        step = terms.sub(next, step);
    }
    let factorial = |count: usize| (1..=count as i128).product::<i128>();
    let (denominator, mut falling, mut parts) = (factorial(differences.len()), Term::ONE, Vec::new());
    for (order, &difference) in differences.iter().enumerate() {
        let factor = terms.offset(passes, -(order as i128));
        falling = terms.mul(falling, factor);
        parts.push((denominator / factorial(order + 1), terms.mul(falling, difference)));
    }
    let numerator = terms.sum(&parts, 0);
    let total = terms.floor(numerator, denominator);
    let value = terms.add(first, total);
    Some(ClosedForm {
        value: wrap.map_or(value, |wrap| terms.apply(wrap, &[value])),
        degree: Some(differences.len()),
    })
}
