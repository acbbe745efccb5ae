//! Decides whether polyhedra have a common integer point.

use std::cell::{Cell, OnceCell, RefCell};

use presv_ir::Deadline;
use presv_isl::Ctx;

use super::simplex::{Answer, Tableau};
use super::{Constraint, Layout, Limit, Point, Polyhedron};
use crate::affine::{Affine, Atom};

pub struct Solver {
    deadline: Deadline,
    isl: OnceCell<Ctx>,
    scratch: RefCell<(Tableau, Vec<Atom>)>,
    questions: Cell<u64>,
    last_question: Cell<u64>,
}

impl Solver {
    pub fn new(deadline: Deadline) -> Solver {
        let (isl, scratch, questions) = Default::default();
        Solver { deadline, isl, scratch, questions, last_question: Cell::new(u64::MAX) }
    }

    /// A solver that answers at most so many questions. Past them it gives [`Limit::Size`].
    pub fn with_budget(deadline: Deadline, questions: u64) -> Solver {
        Solver { last_question: Cell::new(questions), ..Solver::new(deadline) }
    }

    /// A point of the intersection, if it has any.
    pub fn sample(&self, parts: &[&Polyhedron]) -> Result<Option<Point>, Limit> {
        self.sample_within(parts, None)
    }

    /// Like [`Solver::sample`], but gives isl only so many operations if the question gets to it.
    pub(super) fn sample_within(
        &self,
        parts: &[&Polyhedron],
        quota: Option<u64>,
    ) -> Result<Option<Point>, Limit> {
        if let Some(answer) = self.attempt(parts, 60)? {
            return Ok(answer);
        }
        // isl's answer costs about as much as this many of ours.
        self.spend(100)?;
        let all = Polyhedron::meet(parts);
        let layout = Layout::of(self.isl()?, &[&all]);
        let set = layout.set(&all)?;
        let values = match quota {
            Some(quota) => layout.ctx.within_quota(quota, || set.sample())?.ok_or(Limit::Size)?,
            None => set.sample()?,
        };
        Ok(values.map(|values| Point(layout.dimensions.into_iter().zip(values).collect())))
    }

    pub fn is_empty(&self, parts: &[&Polyhedron]) -> Result<bool, Limit> {
        Ok(self.sample(parts)?.is_none())
    }

    /// Like [`Solver::is_empty`], but false when the question is hard.
    pub fn is_plainly_empty(&self, parts: &[&Polyhedron]) -> Result<bool, Limit> {
        Ok(matches!(self.attempt(parts, 20)?, Some(None)))
    }

    /// Does the inequality hold on the whole intersection? False when the question is hard.
    pub fn implies(&self, parts: &[&Polyhedron], inequality: &Constraint) -> Result<bool, Limit> {
        if parts.iter().any(|part| part.plainly_implies(inequality)) {
            return Ok(true);
        }
        let opposite = inequality.negated().into();
        self.is_plainly_empty(&[&[&opposite], parts].concat())
    }

    /// Runs `work` with at most so many questions. Past them it gets [`Limit::Size`].
    pub fn within_budget<T>(&self, questions: u64, work: impl FnOnce() -> T) -> T {
        let outer = self.last_question.get();
        self.last_question.set(outer.min(self.questions.get() + questions));
        let outcome = work();
        self.last_question.set(outer);
        outcome
    }

    /// Counts work that is worth so many questions.
    pub fn spend(&self, questions: u64) -> Result<(), Limit> {
        let before = self.questions.replace(self.questions.get() + questions);
        if before / 64 != self.questions.get() / 64 && self.deadline.has_passed() {
            return Err(Limit::Deadline);
        }
        if self.questions.get() > self.last_question.get() { Err(Limit::Size) } else { Ok(()) }
    }

    pub fn isl(&self) -> Result<&Ctx, Limit> {
        if let Some(ctx) = self.isl.get() {
            return Ok(ctx);
        }
        let ctx = Ctx::until(self.deadline.instant())?;
        Ok(self.isl.get_or_init(|| ctx))
    }

    /// The simplex's answer, unless it has none within so many cuts and branches.
    pub fn attempt(&self, parts: &[&Polyhedron], effort: u32) -> Result<Option<Option<Point>>, Limit> {
        self.spend(1)?;
        let (tableau, atoms) = &mut *self.scratch.borrow_mut();
        let constraints = || parts.iter().flat_map(|part| &part.constraints);
        atoms.clear();
        constraints().try_for_each(|constraint| collect_atoms(&constraint.form, atoms))?;
        tableau.reset(atoms.len());
        let mut load = || {
            for constraint in constraints().filter(|constraint| !constraint.is_equality) {
                add(tableau.add_row(), &constraint.form, 1, atoms)?;
            }
            for (column, atom) in atoms.iter().enumerate() {
                let Atom::Floor(floor) = atom else { continue };
                // `d * floor <= form <= d * floor + d - 1`.
                for (sign, slack) in [(1, 0), (-1, floor.1 - 1)] {
                    let row = tableau.add_row();
                    (row[0], row[1 + column]) = (slack, -sign * floor.1);
                    add(row, &floor.0, sign, atoms)?;
                }
            }
            let mut equalities = constraints().filter(|constraint| constraint.is_equality);
            equalities.try_fold(0, |count, equality| {
                add(tableau.add_row(), &equality.form, 1, atoms).map(|()| count + 1)
            })
        };
        let Some(equalities) = load() else { return Ok(None) };
        Ok(match tableau.solve(equalities, effort) {
            Answer::Empty => Some(None),
            Answer::Open => None,
            Answer::Point(values) => {
                let values = atoms.drain(..).zip(values.into_iter().map(i128::from));
                Some(Some(Point(values.filter(|(atom, _)| !matches!(atom, Atom::Floor(_))).collect())))
            }
        })
    }
}

fn collect_atoms(form: &Affine, atoms: &mut Vec<Atom>) -> Result<(), Limit> {
    for (atom, _) in form.terms() {
        if !atoms.contains(atom) {
            atoms.push(atom.clone());
            match atom {
                Atom::Floor(floor) => collect_atoms(&floor.0, atoms)?,
                Atom::TooLarge => return Err(Limit::Size),
                _ => {}
            }
        }
    }
    Ok(())
}

/// Adds `sign * form` to a row that holds none of its atoms yet.
fn add(row: &mut [i64], form: &Affine, sign: i64, atoms: &[Atom]) -> Option<()> {
    row[0] = row[0].checked_add(i64::try_from(form.offset()).ok()?.checked_mul(sign)?)?;
    for (atom, coefficient) in form.terms() {
        row[1 + atoms.iter().position(|other| other == atom)?] = coefficient * sign;
    }
    Some(())
}
