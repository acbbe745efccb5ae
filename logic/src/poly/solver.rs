//! Decides systems of linear conditions over the integers.
//!
//! isl sees only conjunctions. When its sample breaks a disjunction, the search splits on that one,
//! so the disjunctions that do not matter cost nothing.

use presv_ir::Deadline;
use presv_isl::{BasicSet, Ctx, Rows, Space};
use rustc_hash::FxHashMap;

use super::{Atom, Cond, Poly};

/// The calls of isl that one system may take.
const CALLS: u32 = 600;
/// The operations of isl that one call may take.
const OPERATIONS: u64 = 200_000;
/// How many answers are remembered.
const REMEMBERED: usize = 20_000;

/// Linear conditions on columns.
#[derive(Clone, Debug)]
pub struct System {
    pub(super) width: usize,
    pub(super) conditions: Vec<Cond>,
    /// Bounds that seldom matter, and are added only when a sample breaks them.
    pub(super) ranges: Vec<Cond>,
    /// The symbols that a user can choose, oldest first, with their columns.
    pub(super) inputs: Vec<(Atom, Atom)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Impossible,
    /// The value of each column.
    Possible(Vec<i128>),
    /// The work allowed ran out.
    Undecided,
}

#[derive(Clone, Copy, Debug)]
pub struct OutOfTime;

/// It starts isl only for the first system that is not trivial.
pub struct Solver {
    deadline: Deadline,
    isl: Option<Ctx>,
    answers: FxHashMap<Vec<Cond>, Answer>,
    calls_left: u32,
}

impl System {
    /// The inputs that it mentions, with their values at a point.
    pub fn inputs_at(&self, point: &[i128]) -> Vec<(Atom, i128)> {
        self.inputs
            .iter()
            .filter_map(|&(atom, column)| Some((atom, *point.get(column.0 as usize)?)))
            .collect()
    }

    /// The inputs that it mentions, oldest first, each with its column.
    pub fn inputs(&self) -> &[(Atom, Atom)] {
        &self.inputs
    }

    /// The same system with one more linear condition on its columns.
    pub fn with(&self, cond: Cond) -> System {
        System {
            conditions: [cond].into_iter().chain(self.conditions.iter().cloned()).collect(),
            ..self.clone()
        }
    }

    /// The same system with each input in the range that `range` gives for it, if any.
    pub fn with_inputs(&self, range: impl Fn(Atom) -> Option<(i128, i128)>) -> System {
        let bounds =
            self.inputs.iter().filter_map(|&(atom, column)| Some(Cond::within(&column.into(), range(atom)?)));
        System { conditions: self.conditions.iter().cloned().chain(bounds).collect(), ..self.clone() }
    }
}

impl Solver {
    pub fn new(deadline: Deadline) -> Solver {
        Solver { deadline, isl: None, answers: FxHashMap::default(), calls_left: 0 }
    }

    pub fn is_impossible(&mut self, system: &System) -> Result<bool, OutOfTime> {
        Ok(self.solve(system)? == Answer::Impossible)
    }

    pub fn solve(&mut self, system: &System) -> Result<Answer, OutOfTime> {
        if self.deadline.has_passed() {
            return Err(OutOfTime);
        }
        if system.conditions.iter().any(|cond| cond.as_constant() == Some(false)) {
            return Ok(Answer::Impossible);
        }
        let key: Vec<_> = system.conditions.iter().chain(&system.ranges).cloned().collect();
        if let Some(answer) = self.answers.get(&key) {
            return Ok(answer.clone());
        }
        self.calls_left = CALLS;
        let (mut rows, mut open) = (Rows::default(), Vec::new());
        system.conditions.iter().for_each(|cond| add(cond, system.width, &mut rows, &mut open));
        let answer = self.search(system, rows, open)?;
        if self.answers.len() >= REMEMBERED {
            self.answers.clear();
        }
        self.answers.insert(key, answer.clone());
        Ok(answer)
    }

    /// A solution whose inputs are as near to zero as can be, from the solution `point`.
    pub fn smallest(&mut self, system: &System, mut point: Vec<i128>) -> Result<Vec<i128>, OutOfTime> {
        const MOST_INPUTS: usize = 8;
        let mut system = system.clone();
        for (input, column) in system.inputs.clone().into_iter().take(MOST_INPUTS) {
            let only = |range| move |atom| (atom == input).then_some(range);
            let value = |point: &[i128]| point.get(column.0 as usize).copied().unwrap_or(0);
            if value(&point) < 0
                && let Answer::Possible(found) =
                    self.solve(&system.with_inputs(only((0, i64::MAX.into()))))?
            {
                point = found;
            }
            let mut least = 0;
            while least < value(&point).abs() {
                let guess = ((least + value(&point).abs()) / 2).min(2 * least + 2);
                let range = if value(&point) < 0 { (-guess, 0) } else { (0, guess) };
                match self.solve(&system.with_inputs(only(range)))? {
                    Answer::Possible(found) => point = found,
                    _ => least = guess + 1,
                }
            }
            system = system.with_inputs(only((value(&point), value(&point))));
        }
        Ok(point)
    }

    fn search(&mut self, system: &System, mut rows: Rows, mut open: Vec<Cond>) -> Result<Answer, OutOfTime> {
        let point = match self.sample(system.width, &rows)? {
            Answer::Possible(point) => point,
            other => return Ok(other),
        };
        let Some(broken) = open.iter().position(|cond| !cond.holds_at(&point)) else {
            let mut broken = system.ranges.iter().filter(|range| !range.holds_at(&point)).peekable();
            if broken.peek().is_none() {
                return Ok(Answer::Possible(point));
            }
            broken.for_each(|range| add(range, system.width, &mut rows, &mut open));
            return self.search(system, rows, open);
        };
        let cases = match open.remove(broken) {
            Cond::NotZero(poly) => vec![Cond::less(&poly, &0.into()), Cond::less(&0.into(), &poly)],
            Cond::Any(cases) => cases.to_vec(),
            other => vec![other],
        };
        let mut answer = Answer::Impossible;
        for case in &cases {
            let (mut rows, mut narrowed) = (rows.clone(), Vec::new());
            add(case, system.width, &mut rows, &mut narrowed);
            narrowed.extend(open.iter().cloned());
            match self.search(system, rows, narrowed)? {
                Answer::Impossible => {}
                Answer::Undecided => answer = Answer::Undecided,
                possible => return Ok(possible),
            }
        }
        Ok(answer)
    }

    fn sample(&mut self, width: usize, rows: &Rows) -> Result<Answer, OutOfTime> {
        if rows.equalities.is_empty() && rows.inequalities.is_empty() {
            return Ok(Answer::Possible(vec![0; width]));
        }
        let Some(left) = self.calls_left.checked_sub(1) else { return Ok(Answer::Undecided) };
        self.calls_left = left;
        if self.isl.is_none() {
            self.isl = Ctx::until(self.deadline.instant()).ok();
        }
        let Some(isl) = &self.isl else { return Ok(Answer::Undecided) };
        let sample = || BasicSet::from_rows(&Space::set(isl, 0, width)?, rows)?.sample_point()?.values();
        match isl.within_quota(OPERATIONS, sample) {
            Ok(Some(Some(point))) => Ok(Answer::Possible(point)),
            Ok(Some(None)) => Ok(Answer::Impossible),
            _ if self.deadline.has_passed() => Err(OutOfTime),
            _ => Ok(Answer::Undecided),
        }
    }
}

/// Puts the plain conjuncts of `cond` among the rows, and its disjunctions among the open ones.
fn add(cond: &Cond, width: usize, rows: &mut Rows, open: &mut Vec<Cond>) {
    let row = |poly: &Poly| {
        let mut row = vec![0; width + 1];
        for (monomial, value) in poly.terms() {
            row[monomial.first().map_or(0, |column| column.0 as usize + 1)] = *value;
        }
        row
    };
    match cond {
        Cond::NotNegative(poly) => rows.inequalities.push(row(poly)),
        Cond::Zero(poly) => rows.equalities.push(row(poly)),
        Cond::All(parts) => parts.iter().for_each(|part| add(part, width, rows, open)),
        Cond::NotZero(_) | Cond::Any(_) => open.push(cond.clone()),
    }
}
