//! Checks that the transformed tree runs the original's statement instances in a legal order.
//!
//! Each subtree is summarised by the instances that it runs, given the counters around it. The
//! [`Origins`] are a guess and are not trusted: wrong ones fail a rule and cannot give a proof.
//!
//! - A statement is, each time it runs, an instance of the original's on the same cells.
//! - In a sequence and across the iterations of a loop, no dependence points backwards. An instance
//!   depends on itself, so none runs twice.
//! - A pass of an unrolled loop runs what the passes of its remainder loop would. The pair is then
//!   one plain loop, and no stride enters a set.
//! - The whole tree runs all of the original's instances.

mod loops;
mod statements;
mod steps;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use presv_flow::nest::Statement;
use presv_ir::{Side, Span};
use presv_logic::affine::{Affine, Atom, Cond};
use presv_logic::sets::{Constraint, Family, Limit, Polyhedron};

use self::steps::{Step, span_of, steps};
use super::dependences::{Dependence, Dependences};
use super::prover::Subject;
use super::{Checked, Fault, IterationSpace, Prover, Stop};

/// For each statement of the transformed side, what it stands for. The first that fits applies.
pub type Origins = Vec<Vec<Origin>>;

#[derive(Clone, Debug, PartialEq)]
pub struct Origin {
    /// A statement of the original.
    pub statement: usize,
    /// Its counters over those of the copy, each with a positive denominator.
    pub instance: Vec<(Affine, i64)>,
    /// Where it applies, unless it is the last.
    pub guard: Cond,
}

/// Gives the loops of constructs across whose iterations there is no dependence on an array.
pub(super) fn check(prover: &Prover<'_>, origins: &Origins) -> Checked<BTreeSet<usize>> {
    let (dependences, known) = (Dependences::new(prover), &prover.known);
    let copies = IterationSpace::statements(&prover.sides.nests.transformed, Side::Transformed);
    let (mut claimed, body) = (BTreeSet::new(), &prover.sides.nests.transformed.body);
    let steps = steps(body, false, &mut claimed);
    let checker = Order { prover, dependences, origins, copies, independent: RefCell::new(claimed) };
    let mut summary =
        checker.sequence(&steps, known, prover.sides.kernel(Side::Transformed).function().span)?;
    for (id, (space, statement)) in checker.dependences.statements.iter().enumerate() {
        let (pieces, subject) = (
            summary.remove(&id).unwrap_or_default(),
            ("every instance runs", Side::Original, statement.span),
        );
        for case in
            prover.solver.cases(&space.domain().substitute(&Family::First.for_counters()), &[known])?
        {
            prover.require_cover(&case, &pieces, &[known], subject, || {
                Fault::Missing(checker.dependences.instance(id))
            })?;
        }
    }
    Ok(checker.independent.take())
}

/// By statement of the original, its `First` instances. The pieces are exact inside the
/// statement's hull and the conditions around the subtree.
type Summary = BTreeMap<usize, Vec<Polyhedron>>;

struct Order<'a> {
    prover: &'a Prover<'a>,
    dependences: Dependences<'a>,
    origins: &'a Origins,
    copies: Vec<(IterationSpace<'a>, &'a Statement)>,
    independent: RefCell<BTreeSet<usize>>,
}

impl Order<'_> {
    fn sequence(&self, steps: &[Step<'_>], within: &Polyhedron, span: Span) -> Checked<Summary> {
        let summary = self.halves(steps, within)?;
        if steps.len() > 1 { self.merged(summary, within, span, 3) } else { Ok(summary) }
    }

    /// Splitting in halves lets unrolled copies merge early, so that not every pair is compared.
    fn halves(&self, steps: &[Step<'_>], within: &Polyhedron) -> Checked<Summary> {
        let (early, late) = match steps {
            [] => return Ok(Summary::new()),
            [step] => return self.step(step, within),
            _ => steps.split_at(steps.len() / 2),
        };
        let span = span_of(&late[0]);
        let (mut summary, late) = (self.halves(early, within)?, self.halves(late, within)?);
        let second = |atom: &Atom| Family::First.position(atom).map(|position| Family::Second.form(position));
        self.in_order(
            &late,
            &renamed(&summary, &second),
            &[within],
            ("the statements are in order", Side::Transformed, span),
        )?;
        for (statement, pieces) in late {
            let all = summary.entry(statement).or_default();
            all.extend(pieces);
            if all.len() == 2 {
                *all = self.merge(statement, std::mem::take(all), within, span)?;
            }
        }
        Ok(summary)
    }

    fn step(&self, step: &Step<'_>, within: &Polyhedron) -> Checked<Summary> {
        const RETRY_BUDGET: u64 = 20_000;
        match step {
            Step::Statement(copy) => self.statement(copy, within),
            Step::Branch(branch, sides) => {
                let mut summary = Summary::new();
                for (side, steps) in sides.iter().enumerate().filter(|(_, steps)| !steps.is_empty()) {
                    let condition =
                        if side == 0 { branch.condition.clone() } else { branch.condition.negated() };
                    self.by_cases(&condition, within, &mut summary, |within| {
                        self.sequence(steps, within, branch.span)
                    })?;
                }
                self.merged(summary, within, branch.span, 2)
            }
            Step::Loop(looping) => self.any_loop(looping, within),
            Step::Unrolled(main, rest) => {
                let exactly = || {
                    let (mut summary, late) = (self.any_loop(main, within)?, self.any_loop(rest, within)?);
                    let second = |atom: &Atom| {
                        Family::First.position(atom).map(|position| Family::Second.form(position))
                    };
                    self.in_order(
                        &late,
                        &renamed(&summary, &second),
                        &[within],
                        ("the statements are in order", Side::Transformed, rest.0.span),
                    )?;
                    late.into_iter()
                        .for_each(|(statement, pieces)| summary.entry(statement).or_default().extend(pieces));
                    self.merged(summary, within, rest.0.span, 2)
                };
                // The shortcut asks for more than is needed, so its failure is not the last word.
                match self.unrolled(main, rest, within) {
                    Err(failure @ Stop::Failed(_)) => {
                        match self.prover.solver.within_budget(RETRY_BUDGET, exactly) {
                            Err(Stop::Limit(Limit::Size)) => Err(failure),
                            outcome => outcome,
                        }
                    }
                    outcome => outcome,
                }
            }
        }
    }

    /// Adds to `summary` what `work` gives in each case of the condition. The cases exclude each other.
    fn by_cases(
        &self,
        condition: &Cond,
        within: &Polyhedron,
        summary: &mut Summary,
        work: impl Fn(&Polyhedron) -> Checked<Summary>,
    ) -> Checked {
        for case in self.prover.solver.cases(condition, &[within])? {
            // PLuTo repeats a modulo guard that the conditions around it imply.
            let case = self.prover.solver.prune(case, &[within], Constraint::has_floor)?;
            for (statement, pieces) in work(&Polyhedron::meet(&[within, &case]))? {
                summary
                    .entry(statement)
                    .or_default()
                    .extend(pieces.iter().map(|piece| Polyhedron::meet(&[piece, &case])));
            }
        }
        Ok(())
    }

    /// No instance of `late` may have to run before one of `early`, whose instances are `Second`.
    fn in_order(&self, late: &Summary, early: &Summary, within: &[&Polyhedron], subject: Subject) -> Checked {
        let cancels = &self.prover.log.exceptions.cancels;
        let forbid = |source, sink, dependence: &Dependence<'_>, parts: &[&Polyhedron]| {
            if !dependence.commutes {
                self.prover.forbid(parts, subject, || self.dependences.fault(source, sink, dependence))?;
            } else if dependence.may_overflow && !cancels.get() {
                cancels.set(!self.prover.is_empty(parts, subject)?);
            }
            Ok(false)
        };
        self.find_pair(late, early, within, subject, forbid).map(|_| ())
    }

    /// Does `test` pass for a dependence from a piece of `sources` to one of `sinks`, and their intersection?
    fn find_pair(
        &self,
        sources: &Summary,
        sinks: &Summary,
        within: &[&Polyhedron],
        subject: Subject,
        test: impl Fn(usize, usize, &Dependence<'_>, &[&Polyhedron]) -> Checked<bool>,
    ) -> Checked<bool> {
        for ((&source, firsts), (&sink, seconds)) in itertools::iproduct!(sources, sinks) {
            let dependences = self.dependences.between(self.prover, source, sink)?;
            for (first, second) in itertools::iproduct!(firsts, seconds) {
                let pieces = [&[first, second], within].concat();
                if dependences.len() > 2
                    && firsts.len() * seconds.len() > 1
                    && self.prover.is_empty(&pieces, subject)?
                {
                    continue;
                }
                for dependence in dependences.iter() {
                    if test(source, sink, dependence, &[&[&dependence.pairs], &pieces[..]].concat())? {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }

    /// Merges the pieces of each statement that has at least so many.
    fn merged(
        &self,
        mut summary: Summary,
        within: &Polyhedron,
        span: Span,
        least: usize,
    ) -> Checked<Summary> {
        for (&statement, pieces) in summary.iter_mut().filter(|(_, pieces)| pieces.len() >= least) {
            *pieces = self.merge(statement, std::mem::take(pieces), within, span)?;
        }
        Ok(summary)
    }

    fn merge(
        &self,
        statement: usize,
        pieces: Vec<Polyhedron>,
        within: &Polyhedron,
        span: Span,
    ) -> Checked<Vec<Polyhedron>> {
        let subject = ("the instances that the copies run together", Side::Transformed, span);
        self.prover.merge(pieces, &[within, &self.dependences.hulls[statement]], subject)
    }
}

fn renamed(summary: &Summary, value: &impl Fn(&Atom) -> Option<Affine>) -> Summary {
    summary
        .iter()
        .map(|(&statement, pieces)| (statement, pieces.iter().map(|piece| piece.substitute(value)).collect()))
        .collect()
}
