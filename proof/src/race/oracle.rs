//! Puts the race rules' questions to the solver of integer sets, and keeps what a proof rests on.

use indexmap::{IndexMap, IndexSet};
use presv_flow::access::OutOfTime;
use presv_ir::{Deadline, Program, Span};
use presv_logic::affine::{Affine, Atom, Cond};
use presv_logic::sets::{Described, Limit, Point, Polyhedron, Solver, describe, least_point};
use rustc_hash::FxHashMap;

use super::query::System;
use crate::Obligation;
use crate::problem::Rules;

/// How many answers are remembered.
const REMEMBERED: usize = 20_000;

pub struct Oracle {
    /// What the questions being asked are to establish, and where.
    pub(super) subject: (&'static str, Span),
    pub(super) solver: Solver,
    deadline: Deadline,
    answers: FxHashMap<System, Result<Option<Point>, Limit>>,
    /// The lines of each obligation, when they are asked for.
    log: Option<IndexMap<(&'static str, Span), IndexSet<String>>>,
}

/// A question that could not be answered with no.
pub struct Witness {
    pub system: System,
    /// `None` when the work allowed ran out.
    pub point: Option<Point>,
}

impl Oracle {
    pub fn new(rules: Rules) -> Oracle {
        Oracle {
            subject: Default::default(),
            solver: Solver::new(rules.deadline),
            deadline: rules.deadline,
            answers: FxHashMap::default(),
            log: rules.record_obligations.then(IndexMap::new),
        }
    }

    /// `None` only when the system has no solution.
    pub fn solve(&mut self, system: System) -> Result<Option<Witness>, OutOfTime> {
        Ok(self.answer(&system)?.transpose().map(|point| Witness { system, point: point.ok() }))
    }

    pub fn is_impossible(&mut self, system: &System) -> Result<bool, OutOfTime> {
        Ok(matches!(self.answer(system)?, Ok(None)))
    }

    /// A solution whose inputs are as near to zero as can be, and if possible not below it.
    pub fn smallest(&self, witness: &Witness) -> Option<Point> {
        const MOST_INPUTS: usize = 8;
        let (mut system, mut point) = (witness.system.clone(), witness.point.clone()?);
        let solve = |system: &System| {
            self.solver.satisfy(&system.conditions, &system.ranges, &mut |_| {}).ok().flatten()
        };
        let sizes: Vec<_> = system.inputs().iter().take(MOST_INPUTS).map(|it| Atom::from(it.1)).collect();
        for size in &sizes {
            let natural = system.with(Cond::at_least_zero(Affine::from(size.clone())));
            if let Some(found) = if point.get(size) >= 0 { Some(point.clone()) } else { solve(&natural) } {
                (system, point) = (natural, found);
            }
        }
        least_point(point, &sizes, |bounds| Ok::<_, Limit>(solve(&system.with(bounds.to_condition())))).ok()
    }

    /// The points at which some values of `hidden` meet the condition, or some of them.
    pub(super) fn project(&mut self, condition: &Cond, hidden: &[Atom]) -> Cond {
        const BUDGET: u64 = 2000;
        let mut projections = Vec::new();
        // Running out of work leaves out some cases.
        let _ = self.solver.within_budget(BUDGET, || {
            self.solver.find_case(condition, &[], &mut |case| {
                projections.push((case.clone(), self.solver.project(case, hidden, &[])?));
                Ok::<_, Limit>(None::<()>)
            })
        });
        if let Some(log) = &mut self.log {
            log.entry(self.subject).or_default().extend(projections.iter().map(|(case, pieces)| {
                let before = Described { within: &[], hidden, pieces: std::slice::from_ref(case) };
                line("equal", &[before, Described::union(&[], pieces)])
            }));
        }
        Cond::any(projections.iter().flat_map(|(_, pieces)| pieces).map(Polyhedron::to_condition))
    }

    pub fn take_obligations(&mut self, program: &Program) -> Vec<Obligation> {
        let all = self.log.iter_mut().flat_map(|log| log.drain(..));
        all.map(|((claim, span), lines)| Obligation::on_sets(claim, program.locate(span), lines)).collect()
    }

    fn answer(&mut self, system: &System) -> Result<Result<Option<Point>, Limit>, OutOfTime> {
        if self.deadline.has_passed() {
            return Err(OutOfTime);
        }
        if let Some(known) = self.answers.get(system).filter(|_| self.log.is_none()) {
            return Ok(known.clone());
        }
        let (mut lines, is_recording) = (Vec::new(), self.log.is_some());
        let answer = self.solver.satisfy(&system.conditions, &system.ranges, &mut |case| {
            lines.extend(
                is_recording.then(|| line("empty", &[Described::union(&[], std::slice::from_ref(case))])),
            );
        });
        match (&answer, &mut self.log) {
            (Err(Limit::Deadline), _) => return Err(OutOfTime),
            (Ok(None), Some(log)) => log.entry(self.subject).or_default().extend(lines),
            _ => {}
        }
        if self.answers.len() >= REMEMBERED {
            self.answers.clear();
        }
        self.answers.insert(system.clone(), answer.clone());
        Ok(answer)
    }
}

fn line(relation: &str, sets: &[Described<'_>]) -> String {
    format!("{relation} {}", describe(sets, &|_| "x".to_owned()))
}
