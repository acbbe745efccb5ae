//! Proves a large goal from the inside out.
//!
//! Terms that agree on a few sample values are probably equal. Each such pair is put to Z3 with all
//! that lies far below it cut away, and a proved pair is merged, so that the terms above it come to
//! share their normal form. The cost is then linear in the goal, where one question might be
//! exponential. The samples only choose the questions: a merge rests on Z3's answer alone.

use presv_ir::Scalar;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Effort, Fact, Solver, Step, Theory};
use crate::term::{Op, Range, Sort, Substitution, Term, Terms, Val, mix};

const SAMPLES: u64 = 16;

/// How far one pass over the goal goes to prove a pair.
struct Reach {
    /// How many terms with the same samples a term is tried against.
    candidates: usize,
    /// How many shared terms stay visible under a pair, in each try.
    margins: &'static [usize],
    /// How many terms the two may have apart from those that they share.
    own_terms: usize,
    /// Does it try a choice against its own arm, and a pair under the facts?
    is_thorough: bool,
    /// The pass ends after this many pairs that Z3 could not prove. In a quick one, each merge earns another.
    failures: usize,
}

/// Where all below a pair is merged, the two differ in a few terms. Larger pairs mostly agree by
/// chance and are slow to fail, so they wait for the second pass.
const PASSES: [Reach; 2] = [
    Reach { candidates: 16, margins: &[0, 12], own_terms: 60, is_thorough: false, failures: 200 },
    Reach { candidates: 1, margins: &[0, 12, 100], own_terms: 600, is_thorough: true, failures: 24 },
];

/// The pairs that were proved equal, and their proofs.
#[derive(Default)]
struct Merges {
    pairs: Vec<(Term, Term)>,
    steps: Vec<Step>,
}

impl Solver {
    /// Only if the goal `is_new` is it put to Z3 when nothing was merged.
    pub(super) fn sweep(
        &mut self,
        terms: &mut Terms,
        facts: &[Fact],
        goal: Fact,
        is_new: bool,
    ) -> Option<Vec<Step>> {
        let mut merges = Merges::default();
        let claim = PASSES.iter().fold(goal.claim, |claim, reach| {
            self.merged(terms, facts, Fact { claim, ..goal }, reach, &mut merges)
        });
        let Merges { pairs, mut steps } = merges;
        (is_new || claim != goal.claim).then_some(())?;
        if claim != Term::TRUE {
            steps.extend(self.ask(terms, facts, Fact { claim, ..goal }, Effort::Full)?);
        }
        if self.records {
            let equal = |&(a, b): &(Term, Term)| Fact { claim: terms.same(a, b), ..goal };
            let lemmas: Vec<_> = pairs.iter().map(equal).chain([Fact { claim, ..goal }]).collect();
            steps.push(self.step(&lemmas, goal, Theory::Exact));
        }
        Some(steps)
    }

    /// The goal's claim after one pass.
    fn merged(
        &mut self,
        terms: &mut Terms,
        facts: &[Fact],
        goal: Fact,
        reach: &Reach,
        merges: &mut Merges,
    ) -> Term {
        let mut samples = Samples::default();
        let mut classes = FxHashMap::<u64, Vec<Term>>::default();
        let mut failures_left = reach.failures;
        let merge = |terms: &mut Terms, term: Term| {
            let Some(signature) = samples.signature(terms, term) else { return term };
            let class = classes.entry(signature).or_default();
            if class.contains(&term) {
                return term;
            }
            for &earlier in class.iter() {
                // A choice looks like one of its arms whenever the samples miss the other.
                let is_arm = terms.op(term) == &Op::Ite && terms.args(term).contains(&earlier);
                if failures_left == 0 || self.deadline.has_passed() || (is_arm && !reach.is_thorough) {
                    continue;
                }
                let work_before = self.work;
                if let Some(proof) = self.prove_pair(terms, facts, goal.guard, [earlier, term], reach) {
                    merges.steps.extend(proof);
                    merges.pairs.push((earlier, term));
                    failures_left += usize::from(!reach.is_thorough);
                    return earlier;
                }
                failures_left -= usize::from(self.work > work_before);
            }
            class.extend((class.len() < reach.candidates).then_some(term));
            term
        };
        terms.rewrite(goal.claim, &mut Substitution::default(), |_, _| false, merge)
    }

    fn prove_pair(
        &mut self,
        terms: &mut Terms,
        facts: &[Fact],
        guard: Term,
        pair: [Term; 2],
        reach: &Reach,
    ) -> Option<Vec<Step>> {
        for &margin in reach.margins {
            let Some(claim) = cut_off(terms, pair, margin, reach.own_terms) else { continue };
            let goal = Fact { guard: Term::TRUE, claim };
            if claim == Term::TRUE {
                return Some(vec![self.step(&[], goal, Theory::Exact)]);
            }
            let effort = if reach.is_thorough { Effort::Full } else { Effort::Linear };
            if let Some(steps) = self.ask(terms, &[], goal, effort) {
                return Some(steps);
            }
        }
        reach.is_thorough.then_some(())?;
        let claim = terms.same(pair[0], pair[1]);
        self.ask(terms, facts, Fact { guard, claim }, Effort::Linear)
    }
}

/// That the pair is equal, with symbols in place of the terms that both share, but for the
/// `margin` latest of those. A symbol has its term's range, so this claim is the stronger one.
fn cut_off(terms: &mut Terms, pair: [Term; 2], margin: usize, most_own_terms: usize) -> Option<Term> {
    const MOST_TERMS: usize = 600;
    const BOTH: u8 = 3;
    /// Nothing but sums lies between the term and one that only one side has.
    const NEAR: u8 = 4;
    let mut frontier = std::collections::BTreeMap::from([(pair[0], 1 | NEAR), (pair[1], 2 | NEAR)]);
    let (mut cuts, mut own, mut shared) = (Substitution::default(), 0, 0);
    while let Some((term, marks)) = frontier.pop_last() {
        let is_shared = marks & BOTH == BOTH;
        // The other side may use the operands of a sum, or divide an equal value.
        let is_sum = matches!(terms.op(term), Op::Sum(_) | Op::Not);
        let is_division = matches!(terms.op(term), Op::Quotient | Op::Floor(_) | Op::Wrap { .. });
        let stays_open = is_sum || (is_division && marks & NEAR != 0) || terms.args(term).is_empty();
        if is_shared && shared >= margin && !stays_open {
            cuts.insert(term, terms.symbol("cut", terms.sort(term), terms.range(term)));
            continue;
        }
        if is_shared {
            shared += 1
        } else {
            own += 1
        }
        (own <= most_own_terms && own + shared <= MOST_TERMS + margin).then_some(())?;
        let passed_on = if is_shared && !is_sum { BOTH } else { marks };
        terms.args(term).iter().for_each(|&arg| *frontier.entry(arg).or_insert(0) |= passed_on);
    }
    let [a, b] = pair.map(|term| terms.substitute(term, &mut cuts));
    Some(terms.same(a, b))
}

#[derive(Default)]
struct Samples {
    seen: FxHashSet<Term>,
    values: FxHashMap<Term, Vec<Val>>,
}

impl Samples {
    /// A hash of a number's sample values, unless they are too much alike to tell it from others.
    fn signature(&mut self, terms: &Terms, term: Term) -> Option<u64> {
        for new in terms.unseen(&[term], &mut self.seen) {
            let value = |sample: u64| {
                let args: Vec<_> =
                    terms.args(new).iter().map(|arg| &self.values[arg][sample as usize]).collect();
                match terms.op(new) {
                    Op::Name(index) if terms.sort(new) == Sort::Int => {
                        Val::Int(spread(mix((sample, index, args)), sample, terms.range(new)))
                    }
                    _ => terms.evaluate(new, &args, sample),
                }
            };
            self.values.insert(new, (0..SAMPLES).map(value).collect());
        }
        let values = &self.values[&term];
        let is_number = matches!(terms.sort(term), Sort::Int | Sort::Float(_));
        (is_number && values.iter().any(|value| *value != values[0])).then(|| mix((terms.sort(term), values)))
    }
}

/// Each sample has its own order of magnitude.
fn spread(hash: u64, sample: u64, range: Range) -> i128 {
    let size = 1i128 << [3, 5, 7, 9, 11, 14, 20, 31][sample as usize % 8];
    let (low, high) = range.ends().or(Scalar::INT.range()).unwrap_or_default();
    let (low, high) = (low.max(-size).min(high), high.min(size).max(low));
    low + i128::from(hash) % (high - low + 1)
}
