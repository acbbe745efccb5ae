//! Decides whether a goal follows from facts: by normal forms if they suffice, and else by Z3.
//!
//! Z3 is asked in up to three theories, cheapest first, each under a limit on its work rather than
//! on time. No context is made until the first such question.
//!
//! Trusted: [`Solver::prove`] gives steps only for a goal that follows. It may fail on one that does.

mod arithmetic;
mod axioms;
mod cases;
mod evident;
mod session;
mod sweep;
mod vectors;

use presv_ir::Deadline;
use rustc_hash::{FxHashMap, FxHashSet};
use z3::SatResult;

use self::arithmetic::Arithmetic;
use self::session::{Session, Single};
use super::term::{Op, Term, Terms, Val, mix};

/// With more facts than this, a goal is first tried on those nearest to it.
const MOST_FACTS: usize = 300;
/// A goal with more terms than this is cut into pieces before Z3 sees it whole.
const LARGE_GOAL: usize = 400;

/// Z3 cannot work through the bits of more floating-point operators than this.
const MOST_EXACT_FLOATS: usize = 16;
/// What it costs to put any question, in Z3's units.
const WORK_FOR_ASKING: u64 = 2000;

/// `guard` implies `claim`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fact {
    pub guard: Term,
    pub claim: Term,
}

/// How hard to try.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Effort {
    /// Without Z3.
    Evident,
    Linear,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Theory {
    /// Products, bitwise operators and floating point are uninterpreted.
    Linear,
    /// Products and floating point have their meaning.
    Exact,
    /// Integers are bit-vectors wide enough for their ranges.
    Vectors,
}

/// One implication that a proof rests on.
#[derive(Clone, Debug)]
pub struct Step {
    /// Kept only when the solver records.
    facts: Vec<Fact>,
    goal: Fact,
    theory: Theory,
}

pub struct Solver {
    session: Option<Session>,
    coarse_session: Option<Session>,
    deadline: Deadline,
    records: bool,
    /// By a hash of the facts, and the goal.
    answers: FxHashMap<(u64, Fact), Answer>,
    work: u64,
    calls: u64,
}

struct Answer {
    facts: Vec<Fact>,
    effort: Effort,
    steps: Option<Vec<Step>>,
}

impl Solver {
    pub fn new(deadline: Deadline, records: bool) -> Solver {
        Solver {
            session: None,
            coarse_session: None,
            deadline,
            records,
            answers: FxHashMap::default(),
            work: 0,
            calls: 0,
        }
    }

    /// The work that Z3 has done, of which it does a few million units a second. Unlike time, this
    /// is the same from run to run.
    pub fn work(&self) -> u64 {
        self.work
    }

    /// How many questions Z3 has been asked.
    pub fn calls(&self) -> u64 {
        self.calls
    }

    pub fn prove(
        &mut self,
        terms: &mut Terms,
        facts: &[Fact],
        goal: Fact,
        effort: Effort,
    ) -> Option<Vec<Step>> {
        if goal.claim == Term::TRUE || terms.and_not(goal.guard, goal.claim) == Term::FALSE {
            return Some(vec![self.step(&[], goal, Theory::Exact)]);
        }
        let key = (mix(facts), goal);
        match self.answers.get(&key).filter(|answer| answer.facts == facts) {
            Some(answer) if answer.steps.is_some() || answer.effort >= effort => return answer.steps.clone(),
            _ => {}
        }
        let (mut steps, rewrites) = terms.with_bit_rewrites(|terms| self.search(terms, facts, goal, effort));
        // Steps that rest on normal forms know no laws of bit operators, so they cite those that were used.
        for step in steps.iter_mut().flatten().filter(|step| step.theory == Theory::Exact) {
            step.facts.extend(rewrites.iter().map(|&claim| Fact { guard: Term::TRUE, claim }));
        }
        if facts.len() <= MOST_FACTS && effort > Effort::Evident {
            self.answers.insert(key, Answer { facts: facts.to_vec(), effort, steps: steps.clone() });
        }
        steps
    }

    /// The step for a goal that is a fact, but for a stronger guard.
    pub fn restates(&self, terms: &Terms, fact: Fact, goal: Fact) -> Option<Step> {
        let applies = || {
            let known = terms.conjuncts(goal.guard);
            terms.conjuncts(fact.guard).iter().all(|part| known.contains(part))
        };
        (fact.claim == goal.claim && (fact == goal || applies()))
            .then(|| self.step(&[fact], goal, Theory::Linear))
    }

    /// The values of `wanted` where the facts and the condition hold, if Z3 finds such a place.
    pub fn example(
        &mut self,
        terms: &mut Terms,
        facts: &[Fact],
        condition: Term,
        wanted: &[Term],
    ) -> Example {
        let goal = Fact { guard: condition, claim: Term::FALSE };
        let facts = nearest(terms, facts, goal);
        let first = if needs(terms, &facts, goal).vectors { Theory::Vectors } else { Theory::Exact };
        for theory in [first, Theory::Linear] {
            let mut single = Single::new(terms, &facts, goal, theory);
            match self.paid(single.check(self.deadline)) {
                SatResult::Sat => {
                    return single.values(terms, wanted).map_or(Example::Unknown, Example::Found);
                }
                SatResult::Unsat => return Example::None,
                SatResult::Unknown => {}
            }
        }
        Example::Unknown
    }

    fn search(&mut self, terms: &mut Terms, facts: &[Fact], goal: Fact, effort: Effort) -> Option<Vec<Step>> {
        let claim = evident::simplify(terms, facts, goal);
        if claim == Term::TRUE {
            return Some(vec![self.step(facts, goal, Theory::Exact)]);
        }
        if effort == Effort::Evident || self.deadline.has_passed() {
            return None;
        }
        let simpler = Fact { claim, ..goal };
        let is_large = terms.subterms(&[claim]).len() > LARGE_GOAL;
        let mut steps = match effort {
            Effort::Full if joins_bytes(terms, &[], simpler) => {
                let mut paths_left = cases::MOST_PATHS;
                let steps = self.by_paths(terms, facts, simpler, &mut paths_left);
                steps.or_else(|| (paths_left == 0).then(|| self.sweep(terms, facts, simpler, true))?)
            }
            Effort::Full if is_large => self.sweep(terms, facts, simpler, true),
            Effort::Full => match needs(terms, &[], simpler) {
                // Whole bit-vector questions are the slowest, and merging often leaves none.
                Needs { vectors: true, exact } => (!exact)
                    .then(|| self.by_few_bits(terms, facts, simpler))
                    .flatten()
                    .or_else(|| self.ask(terms, facts, simpler, Effort::Linear))
                    .or_else(|| self.sweep(terms, facts, simpler, false))
                    .or_else(|| self.ask(terms, facts, simpler, effort)),
                Needs { exact, .. } => self
                    .ask(terms, facts, simpler, effort)
                    .or_else(|| exact.then(|| self.sweep(terms, facts, simpler, false))?),
            },
            _ => self.ask(terms, facts, simpler, effort),
        }?;
        if self.records && simpler != goal {
            steps.push(self.step(&[facts, &[simpler]].concat(), goal, Theory::Exact));
        }
        Some(steps)
    }

    fn ask(&mut self, terms: &mut Terms, facts: &[Fact], goal: Fact, effort: Effort) -> Option<Vec<Step>> {
        let near = nearest(terms, facts, goal);
        if joins_bytes(terms, &near, goal) {
            let session = self.coarse_session.get_or_insert_with(|| Session::new(Arithmetic::coarse()));
            let reply = session.check(terms, &near, goal, self.deadline);
            if self.paid(reply) == SatResult::Unsat {
                return Some(vec![self.step(&near, goal, Theory::Linear)]);
            }
            (effort == Effort::Full).then_some(())?;
        }
        let mut answer = SatResult::Unknown;
        for facts in [(near.len() < facts.len()).then_some(&near[..]), Some(facts)].into_iter().flatten() {
            let reply = self
                .session
                .get_or_insert_with(|| Session::new(Arithmetic::new(false, false)))
                .check(terms, facts, goal, self.deadline);
            answer = self.paid(reply);
            if answer == SatResult::Unsat {
                return Some(vec![self.step(facts, goal, Theory::Linear)]);
            }
        }
        (effort == Effort::Full).then_some(())?;
        let needs = needs(terms, &near, goal);
        if let Some(steps) = needs.exact.then(|| self.by_cases(terms, &near, goal, 0)).flatten() {
            return Some(steps);
        }
        let undecided = answer == SatResult::Unknown && !needs.vectors;
        let theories =
            [(Theory::Vectors, needs.vectors), (Theory::Exact, needs.exact), (Theory::Vectors, undecided)];
        for (theory, _) in theories.into_iter().filter(|theory| theory.1) {
            if self.paid(Single::new(terms, &near, goal, theory).check(self.deadline)) == SatResult::Unsat {
                return Some(vec![self.step(&near, goal, theory)]);
            }
        }
        None
    }

    /// Masks and shifts are slow as arithmetic, so a small goal about bits first gets a brief try as it is.
    fn by_few_bits(&mut self, terms: &mut Terms, facts: &[Fact], goal: Fact) -> Option<Vec<Step>> {
        let near = nearest(terms, facts, goal);
        let reply = Single::new(terms, &near, goal, Theory::Vectors).in_brief().check(self.deadline);
        (self.paid(reply) == SatResult::Unsat).then(|| vec![self.step(&near, goal, Theory::Vectors)])
    }

    fn paid(&mut self, (answer, work): (SatResult, u64)) -> SatResult {
        self.work += WORK_FOR_ASKING + work;
        self.calls += 1;
        answer
    }

    fn step(&self, facts: &[Fact], goal: Fact, theory: Theory) -> Step {
        Step { facts: if self.records { facts.to_vec() } else { Vec::new() }, goal, theory }
    }
}

pub enum Example {
    /// A value for each wanted term that has one. Where Z3 needed help, they may be wrong.
    Found(Vec<Option<Val>>),
    /// There is surely none.
    None,
    Unknown,
}

impl Step {
    /// That each of the claims of [`Terms::take_rewrites`] is true, with so many to a step.
    pub fn for_rewrites(claims: Vec<Term>, most: usize, terms: &mut Terms) -> Vec<Step> {
        // Bit-vectors know nothing of calls and arrays, so they get only the rewrites of bit operators.
        let (bits, others): (Vec<_>, Vec<_>) =
            claims.into_iter().partition(|&claim| matches!(terms.op(terms.args(claim)[0]), Op::Bits(..)));
        let chunks = others.chunks(most).map(|chunk| (chunk, Theory::Exact));
        let chunks = chunks.chain(bits.chunks(most).map(|chunk| (chunk, Theory::Vectors)));
        let step = |(chunk, theory)| Step {
            facts: Vec::new(),
            goal: Fact { guard: Term::TRUE, claim: terms.all(chunk) },
            theory,
        };
        chunks.map(step).collect()
    }

    /// A script that stands alone and whose `(check-sat)` must answer `unsat`.
    pub fn smt_lib(&self, terms: &mut Terms) -> String {
        Single::new(terms, &self.facts, self.goal, self.theory).smt_lib()
    }
}

/// The theories that know more of a question than [`Theory::Linear`] does.
struct Needs {
    exact: bool,
    vectors: bool,
}

fn needs(terms: &Terms, facts: &[Fact], goal: Fact) -> Needs {
    let roots: Vec<_> = facts.iter().chain([&goal]).flat_map(|fact| [fact.guard, fact.claim]).collect();
    let own = terms.subterms(&[goal.guard, goal.claim]);
    let floating = own.into_iter().filter(|&term| matches!(terms.op(term), Op::Floating(_))).count();
    let mut needs =
        Needs { exact: (1..=MOST_EXACT_FLOATS).contains(&floating) && !terms.reassociates(), vectors: false };
    for term in terms.subterms(&roots) {
        match terms.op(term) {
            Op::Product => needs.exact = true,
            Op::Quotient => needs.exact |= terms.as_int(terms.args(term)[1]).is_none(),
            Op::Bits(..) => needs.vectors = true,
            _ => {}
        }
    }
    needs
}

/// Is a wide word of the question made of cells in memory?
fn joins_bytes(terms: &Terms, facts: &[Fact], goal: Fact) -> bool {
    const WIDE: u128 = 1 << 48;
    let roots: Vec<_> = facts.iter().chain([&goal]).flat_map(|fact| [fact.guard, fact.claim]).collect();
    terms.subterms(&roots).into_iter().any(|term| match terms.op(term) {
        Op::Sum(factors) => (terms.args(term).iter().zip(factors.iter()))
            .any(|(&arg, factor)| factor.unsigned_abs() >= WIDE && terms.op(arg) == &Op::Select),
        _ => false,
    })
}

/// All of a few facts, or of many the latest that speak only of the goal's own terms.
fn nearest(terms: &Terms, facts: &[Fact], goal: Fact) -> Vec<Fact> {
    fn is_made_of(terms: &Terms, term: Term, own: &FxHashSet<Term>, depth: usize) -> bool {
        let operands = || terms.args(term).iter().all(|&arg| is_made_of(terms, arg, own, depth - 1));
        own.contains(&term) || (depth > 0 && !terms.is_symbol(term) && operands())
    }
    if facts.len() <= MOST_FACTS {
        return facts.to_vec();
    }
    let own = terms.subterms(&[goal.guard, goal.claim]).into_iter().collect();
    facts
        .iter()
        .rev()
        .filter(|fact| is_made_of(terms, fact.claim, &own, 4))
        .take(MOST_FACTS)
        .copied()
        .collect()
}
