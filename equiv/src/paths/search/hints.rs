//! Inputs that are worth running after a failed proof, from Z3's models.
//!
//! A model of a failed induction need not be a state that any input reaches. So loops are also
//! unrolled from the entry a few times, where every model is a real input.

use itertools::Itertools;
use presv_ir::{Scalar, Side, VarId};
use presv_logic::smt::Example;
use presv_logic::term::{Op, Sort, Term, Val};
use presv_proof::paths::checker::{Checker, Gap, RunId};
use presv_proof::paths::outline::Kind;
use presv_proof::problem::{Hint, Stuck};

use super::{Attempt, Search};
use presv_proof::paths::satisfy::{as_value, scalar_inputs};

/// After these rounds of unrolling, Z3 is asked for a difference.
const DEPTHS: [usize; 5] = [1, 2, 4, 7, 12];
/// Unrolling stops when it has made this many terms, Z3 has done this much work, or this many cursors are waiting.
const MOST_TERMS: usize = 8000;
const MOST_WORK: u64 = 2_000_000;
const MOST_CURSORS: usize = 40;
const MOST_CELLS: usize = 200;
/// Inputs are first sought within this distance of zero, so that arrays stay small.
const SMALL: i128 = 64;

impl Search<'_, '_> {
    pub(super) fn hints(&mut self, start: &Checker, failed: &Checker, gap: &Gap) -> Vec<Hint> {
        let terms = &mut self.setting.terms;
        let goal = match gap {
            Gap::Duty(duty) => Some(duty.goal),
            Gap::Observation(observation) => Some(observation.goal(terms)),
            _ => None,
        };
        let broken = goal.map(|goal| terms.and_not(goal.guard, goal.claim));
        let mut hints = if start.cursors().next().is_some() { self.unrolled(start) } else { Vec::new() };
        hints.extend(broken.and_then(|condition| self.example(failed, condition)));
        hints.dedup();
        hints
    }

    /// The affine prover's hints speak of a region's inputs, of which only some are the kernel's.
    pub(super) fn in_outer_terms(&self, attempt: &Attempt, id: RunId, mut stuck: Stuck) -> Stuck {
        let Some(cursor) = attempt.checker.cursor(id) else { return stuck };
        let starts = self.setting.inputs.starts(Side::Original);
        let outer = |var: VarId| {
            let position = self.setting.outline[cursor.piece]
                .params
                .iter()
                .position(|param| param.holds.var() == Some(var));
            let start = position.and_then(|at| starts.iter().find(|start| start.1 == cursor.at.values[at]));
            start.and_then(|start| start.0.var()).or(self
                .setting
                .inputs
                .start(Side::Original, var)
                .map(|_| var))
        };
        for hint in &mut stuck.hints {
            hint.scalars = hint
                .scalars
                .iter()
                .filter_map(|&(var, value)| Some((outer(var)?, value)))
                .unique_by(|it| it.0)
                .collect();
            hint.cells.retain(|cell| outer(cell.0) == Some(cell.0));
        }
        stuck
    }

    fn unrolled(&mut self, start: &Checker) -> Vec<Hint> {
        let (mut attempt, mut hints) = (Attempt::new(start.clone()), Vec::new());
        let (most_terms, most_work) =
            (self.setting.terms.count() + MOST_TERMS, self.setting.solver.work() + MOST_WORK);
        for depth in 1..=DEPTHS[DEPTHS.len() - 1] {
            let ids: Vec<_> = attempt.checker.cursors().map(|(id, _)| id).collect();
            let is_spent = self.setting.terms.count() > most_terms || self.setting.solver.work() > most_work;
            if ids.is_empty() || ids.len() > MOST_CURSORS || is_spent {
                break;
            }
            let stalls: Vec<_> = ids.into_iter().filter_map(|id| self.unroll(&mut attempt, id)).collect();
            let first = attempt.first;
            self.tidy(&mut attempt, first);
            if depth == 2 {
                let stalls =
                    stalls.into_iter().take(3).filter_map(|stall| self.example(&attempt.checker, stall));
                hints.extend(stalls.collect::<Vec<_>>());
            }
            let difference =
                DEPTHS.contains(&depth).then(|| self.difference(attempt.checker.clone())).flatten();
            if let Some(hint) = difference {
                hints.insert(0, hint);
                break;
            }
        }
        hints
    }

    /// Takes a pass, and gives the condition that it led back to the state that it started in.
    fn unroll(&mut self, attempt: &mut Attempt, id: RunId) -> Option<Term> {
        let before = attempt.checker.cursor(id)?.clone();
        self.setting.expand(before.piece).ok()?;
        self.unfold(attempt, id).then_some(())?;
        matches!(self.setting.outline[before.piece].kind, Kind::Loop { always_ends: false }).then_some(())?;
        let (after, terms) = (attempt.checker.cursor(id)?, &mut self.setting.terms);
        let mut conditions: Vec<_> =
            before.at.values.iter().zip(&after.at.values).map(|(&a, &b)| terms.same(a, b)).collect();
        conditions.push(after.active(terms));
        Some(terms.all(&conditions)).filter(|&stall| stall != Term::FALSE)
    }

    /// An input on which the original has stopped, and the transformed side has trapped or differs.
    fn difference(&mut self, mut checker: Checker) -> Option<Hint> {
        checker.publish_all(self.setting);
        let (terms, outline) = (&mut self.setting.terms, &self.setting.outline);
        let [original_stopped, transformed_stopped] = Side::BOTH.map(|side| {
            let cursors = checker.cursors().filter(|(_, cursor)| outline[cursor.piece].side == side);
            let running: Vec<_> = cursors.map(|(_, cursor)| cursor.active(terms)).collect();
            let stopped: Vec<_> = running.into_iter().map(|running| terms.not(running)).collect();
            terms.all(&stopped)
        });
        let observations: Vec<_> =
            checker.observations().iter().map(|observation| observation.goal(terms)).collect();
        let agreeing =
            observations.into_iter().map(|goal| (terms.and(transformed_stopped, goal.guard), goal.claim));
        let goals: Vec<_> =
            agreeing.chain(checker.duties().iter().map(|duty| (duty.goal.guard, duty.goal.claim))).collect();
        let goals: Vec<_> = goals.into_iter().map(|(guard, claim)| terms.implies(guard, claim)).collect();
        let all_hold = terms.all(&goals);
        let condition = terms.and_not(original_stopped, all_hold);
        self.example(&checker, condition)
    }

    fn example(&mut self, checker: &Checker, condition: Term) -> Option<Hint> {
        (condition != Term::FALSE).then_some(())?;
        let scalars = scalar_inputs(&self.setting.terms, &self.setting.inputs);
        let cells = self.cells_read(checker, condition);
        let delivered = checker
            .calls()
            .iter()
            .flat_map(|(made, call)| call.delivered.iter().map(move |&(value, ty)| (*made, value, ty)));
        let delivered: Vec<_> = delivered.collect();
        let mut wanted: Vec<_> = scalars.iter().map(|scalar| scalar.1).collect();
        wanted.extend(
            cells.iter().flat_map(|cell| self.setting.terms.args(cell.1)[1..].iter().chain([&cell.1])),
        );
        wanted.extend(delivered.iter().flat_map(|it| [it.0, it.1]));
        let terms = &mut self.setting.terms;
        let mut small = vec![condition];
        for &(_, symbol, _) in
            scalars.iter().filter(|scalar| scalar.2.is_integer() && scalar.2 != Scalar::Bool)
        {
            let bounds = [1, -1].map(|sign| terms.sum(&[(sign, symbol)], SMALL));
            small.extend(bounds.map(|bound| terms.non_negative(bound)));
        }
        // Small sizes make short runs, and an overflow that needs a huge one is no difference.
        let least = self.setting.inputs.sizes.least;
        let limited = [SMALL as u64, 1 << 16, 1 << 22, least].map(|limit| {
            let within = checker.sizes_within(terms, limit.min(least), false);
            terms.and(condition, within)
        });
        let conditions = [terms.all(&small)].into_iter().chain(limited).chain([condition]).dedup();
        let found = conditions
            .map(|it| self.setting.solver.example(terms, checker.facts(), it, &wanted))
            .find_map(|example| match example {
                Example::Found(values) => Some(values),
                _ => None,
            })?;
        let value = |term: Term| found[wanted.iter().position(|&other| other == term)?].as_ref();
        let subscripts = |read: Term| {
            terms.args(read)[1..]
                .iter()
                .map(|&it| i64::try_from(value(it)?.int()).ok())
                .collect::<Option<Vec<_>>>()
        };
        let made = delivered.iter().filter(|it| value(it.0).is_none_or(Val::is_true));
        Some(Hint {
            scalars: scalars
                .iter()
                .filter_map(|&(var, symbol, ty)| Some((var, as_value(value(symbol)?, ty)?)))
                .collect(),
            cells: cells
                .iter()
                .filter_map(|&(var, read, ty)| Some((var, subscripts(read)?, as_value(value(read)?, ty)?)))
                .unique()
                .collect(),
            delivered: made.map_while(|&(_, term, ty)| as_value(value(term)?, ty)).collect(),
        })
    }

    /// Each input array, read at each cell that the condition or a fact reads in an array of its sort.
    fn cells_read(&mut self, checker: &Checker, condition: Term) -> Vec<(VarId, Term, Scalar)> {
        let (terms, program) =
            (&mut self.setting.terms, self.setting.inputs.kernel(Side::Original).program());
        let starts = self.setting.inputs.starts(Side::Original);
        let roots: Vec<_> =
            checker.facts().iter().flat_map(|fact| [fact.guard, fact.claim]).chain([condition]).collect();
        let mut cells = Vec::new();
        for read in terms.subterms(&roots) {
            let (Op::Select | Op::Store, Some(&(mut array))) = (terms.op(read), terms.args(read).first())
            else {
                continue;
            };
            let Sort::Array { rank, .. } = terms.sort(array) else { continue };
            while matches!(terms.op(array), Op::Store | Op::Ite) {
                array = terms.args(array)[usize::from(terms.op(array) == &Op::Ite)];
            }
            let Some(var) = starts.iter().find(|start| start.1 == array).and_then(|start| start.0.var())
            else {
                continue;
            };
            let cell = terms.args(read)[1..=rank].to_vec();
            cells.extend(program[var].cell_type().map(|ty| (var, terms.select(array, &cell), ty)));
        }
        cells.into_iter().unique().take(MOST_CELLS).collect()
    }
}
