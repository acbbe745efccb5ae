//! Z3 solvers: one that is kept for linear questions, and one made for each harder question.

use presv_ir::Deadline;
use rustc_hash::FxHashSet;
use z3::ast::{Ast, Bool};
use z3::{Params, SatResult};

use super::arithmetic::Arithmetic;
use super::vectors::Vectors;
use super::{Fact, Theory};
use crate::term::{Op, Sort, Term, Terms, Val};

/// In Z3's own units, of which it spends a few million a second.
const WORK_FOR_ANY_QUESTION: u32 = 1_000_000;
const WORK_FOR_EACH_TERM: u32 = 1_000;
const WORK_FOR_BITS: u32 = 8_000_000;

/// Keeps the facts of one question asserted for the next.
pub struct Session {
    solver: z3::Solver,
    arithmetic: Arithmetic,
    facts: Vec<Fact>,
    seen: FxHashSet<Term>,
}

impl Session {
    pub fn new(arithmetic: Arithmetic) -> Session {
        let solver = z3::Solver::new();
        solver.push();
        Session { solver, arithmetic, facts: Vec::new(), seen: FxHashSet::default() }
    }

    /// Can the facts hold and the goal fail?
    pub fn check(
        &mut self,
        terms: &mut Terms,
        facts: &[Fact],
        goal: Fact,
        deadline: Deadline,
    ) -> (SatResult, u64) {
        if !facts.starts_with(&self.facts) {
            self.solver.pop(1);
            self.solver.push();
            self.facts.clear();
            self.seen.clear();
        }
        let new = &facts[self.facts.len()..];
        assert_all(&self.solver, formulas(&mut self.arithmetic, terms, new, None, &mut self.seen));
        self.facts.extend(new);

        self.solver.push();
        let mut seen = self.seen.clone();
        assert_all(&self.solver, formulas(&mut self.arithmetic, terms, &[], Some(goal), &mut seen));
        let answer = check(&self.solver, work_for(seen.len()), deadline);
        self.solver.pop(1);
        answer
    }
}

/// One question: can the facts hold and the goal fail?
pub struct Single {
    solver: z3::Solver,
    encoding: Encoding,
    work: u32,
}

enum Encoding {
    Arithmetic(Arithmetic, FxHashSet<Term>),
    Vectors(Vectors),
}

impl Single {
    pub(super) fn new(terms: &mut Terms, facts: &[Fact], goal: Fact, theory: Theory) -> Single {
        let solver = z3::Solver::new();
        if theory == Theory::Vectors {
            let mut vectors = Vectors::default();
            let mut holds =
                |fact: &Fact| vectors.boolean(terms, fact.guard).implies(vectors.boolean(terms, fact.claim));
            let mut asserted: Vec<_> = facts.iter().map(&mut holds).collect();
            asserted.push(holds(&goal).not());
            assert_all(&solver, vectors.axioms.drain(..).chain(asserted));
            return Single { solver, encoding: Encoding::Vectors(vectors), work: WORK_FOR_BITS };
        }
        let exact = theory == Theory::Exact;
        // Real floating point does not associate, so it would contradict the normal forms.
        let mut arithmetic = Arithmetic::new(exact, exact && !terms.reassociates());
        let mut seen = FxHashSet::default();
        // After a push Z3 uses its core solver, which heeds the limit on work better than its tactics.
        solver.push();
        assert_all(&solver, formulas(&mut arithmetic, terms, facts, Some(goal), &mut seen));
        // Z3 counts little of what it does for products.
        let has_products = exact && seen.iter().any(|&term| terms.op(term) == &Op::Product);
        Single {
            solver,
            work: work_for(seen.len()) / if has_products { 5 } else { 1 },
            encoding: Encoding::Arithmetic(arithmetic, seen),
        }
    }

    /// The same question with only a part of the work.
    pub fn in_brief(self) -> Single {
        Single { work: self.work / 16, ..self }
    }

    pub fn check(&mut self, deadline: Deadline) -> (SatResult, u64) {
        check(&self.solver, self.work, deadline)
    }

    /// After a check that found a model.
    pub fn values(&mut self, terms: &mut Terms, wanted: &[Term]) -> Option<Vec<Option<Val>>> {
        let model = self.solver.get_model()?;
        let value = |&term: &Term| match (&mut self.encoding, terms.sort(term)) {
            (Encoding::Vectors(vectors), Sort::Bool) => {
                model.eval(&vectors.boolean(terms, term), true)?.as_bool().map(Val::from)
            }
            (Encoding::Vectors(vectors), _) => {
                model.eval(&vectors.exact(terms, term)?.to_int(true), true)?.as_i128().map(Val::Int)
            }
            (Encoding::Arithmetic(arithmetic, seen), sort) => {
                arithmetic.introduce(terms, &[term], seen);
                let value = model.eval(arithmetic.formula(term), true)?;
                match sort {
                    Sort::Bool => value.as_bool()?.as_bool().map(Val::from),
                    Sort::Int => value.as_int()?.as_i128().map(Val::Int),
                    _ => float_value(&value.as_float()?),
                }
            }
        };
        Some(wanted.iter().map(value).collect())
    }

    pub fn smt_lib(&self) -> String {
        let script = self.solver.to_smt2();
        let commands = script.lines().filter(|line| !line.starts_with(';') && !line.starts_with("(set-info"));
        ["(set-logic ALL)"].into_iter().chain(commands).flat_map(|line| [line, "\n"]).collect()
    }
}

fn float_value(value: &z3::ast::Float) -> Option<Val> {
    if value.is_nan().simplify().as_bool()? {
        return Some(Val::float(f64::NAN));
    }
    let bits = value.to_ieee_bv().simplify();
    Some(match bits.get_size() {
        32 => Val::float(f32::from_bits(bits.as_u64()? as u32).into()),
        _ => Val::Float(bits.as_u64()?),
    })
}

/// The facts, the failure of the goal, and the axioms of their terms.
fn formulas(
    arithmetic: &mut Arithmetic,
    terms: &mut Terms,
    facts: &[Fact],
    goal: Option<Fact>,
    seen: &mut FxHashSet<Term>,
) -> Vec<Bool> {
    let roots: Vec<_> = facts.iter().chain(&goal).flat_map(|fact| [fact.guard, fact.claim]).collect();
    let mut formulas = arithmetic.introduce(terms, &roots, seen);
    let holds = |fact: &Fact| match fact.guard {
        Term::TRUE => arithmetic.boolean(fact.claim),
        guard => arithmetic.boolean(guard).implies(arithmetic.boolean(fact.claim)),
    };
    formulas.extend(facts.iter().map(holds).chain(goal.map(|goal| holds(&goal).not())));
    formulas
}

fn assert_all(solver: &z3::Solver, formulas: impl IntoIterator<Item = Bool>) {
    formulas.into_iter().for_each(|formula| solver.assert(formula));
}

fn work_for(term_count: usize) -> u32 {
    WORK_FOR_ANY_QUESTION + WORK_FOR_EACH_TERM * term_count.min(50_000) as u32
}

/// The answer, and the work that it took.
fn check(solver: &z3::Solver, work: u32, deadline: Deadline) -> (SatResult, u64) {
    let milliseconds = u32::try_from(deadline.remaining().as_millis()).unwrap_or(u32::MAX - 1);
    if milliseconds == 0 {
        return (SatResult::Unknown, 0);
    }
    let mut params = Params::new();
    params.set_u32("rlimit", work);
    params.set_u32("timeout", milliseconds);
    // Otherwise Z3 takes over the interrupt signal.
    params.set_bool("ctrl_c", false);
    solver.set_params(&params);
    let before = spent(solver);
    let answer = solver.check();
    let work = spent(solver).wrapping_sub(before);
    (answer, work.into())
}

fn spent(solver: &z3::Solver) -> u32 {
    match solver.get_statistics().value("rlimit count") {
        Some(z3::StatisticsValue::UInt(count)) => count,
        _ => 0,
    }
}
