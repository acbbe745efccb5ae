//! The rules for a loop, and for an unrolled loop with its remainder loop.

use std::collections::BTreeSet;

use presv_flow::nest::Loop;
use presv_ir::Side;
use presv_logic::affine::{Affine, Atom, Cond, Range, Term};
use presv_logic::sets::{Constraint, Family, Polyhedron};

use super::steps::{Looping, Step};
use super::{Order, Summary, renamed};
use crate::affine::{Checked, Fault};

impl Order<'_> {
    /// Splits a loop into the cases in which its range is convex.
    pub(super) fn any_loop(&self, (looped, body): &Looping<'_>, within: &Polyhedron) -> Checked<Summary> {
        let (range, counter) = (&looped.range, Affine::from(Atom::Counter(looped.depth)));
        let cases = |term: &Term, is_convex: bool| match is_convex {
            true => vec![(Cond::TRUE, term.clone())],
            false => {
                term.cases().into_iter().map(|(condition, form)| (condition, Term::Affine(form))).collect()
            }
        };
        let starts = cases(&range.start, range.step.abs() == 1 && is_convex(&range.start, range.step > 0));
        let limits = cases(&range.limit, is_convex(&range.limit, range.step < 0));
        let mut summary = Summary::new();
        for ((starts_so, start), (ends_so, limit)) in itertools::iproduct!(starts, limits) {
            let values = Polyhedron::around(&Range { start, limit, step: range.step }.contains(&counter));
            let work = |within: &Polyhedron| {
                let each = self.iteration(looped, body, &values, within)?;
                self.across(&[looped], each, &values, within)
            };
            match Cond::all([starts_so, ends_so]) {
                Cond::All(parts) if parts.is_empty() => return work(within),
                condition => self.by_cases(&condition, within, &mut summary, work)?,
            }
        }
        self.merged(summary, within, looped.span, 2)
    }

    pub(super) fn unrolled(
        &self,
        (main, block): &Looping<'_>,
        (rest, body): &Looping<'_>,
        within: &Polyhedron,
    ) -> Checked<Summary> {
        let (prover, subject) =
            (self.prover, ("the unrolled loop agrees with its remainder loop", Side::Transformed, main.span));
        let fault = || Fault::Unrolled(main.span, rest.span);
        let (counter, earlier) = (Atom::Counter(main.depth), Family::Scratch.atom(0));
        let (value, step) = (Term::atom(counter.clone()), rest.range.step);
        let whole = Range { start: main.range.start.clone(), ..rest.range.clone() };
        let is_plain = |range: &Range| is_convex(&range.start, step > 0) && is_convex(&range.limit, step < 0);
        if !is_plain(&whole) || !is_plain(&main.range) {
            return Err(fault().without_points());
        }
        let (firsts, values) =
            (Polyhedron::around(&main.range.spans(&value)), Polyhedron::around(&whole.spans(&value)));
        let (inside, width) = (Polyhedron::meet(&[within, &firsts]), i128::from(main.range.step - step));
        prover.require(&whole.spans(&value.offset(width)), &[&inside], subject, fault)?;

        let (plain, mut block) =
            (self.iteration(rest, body, &values, within)?, self.iteration(main, block, &firsts, within)?);
        let window = Range { start: value.clone(), limit: value.offset(width), step }
            .spans(&Term::atom(earlier.clone()));
        let mut expected = renamed(&plain, &|atom| (*atom == counter).then(|| earlier.clone().into()));
        for statement in expected.keys().chain(block.keys()).copied().collect::<BTreeSet<_>>() {
            let context = [&inside, &self.dependences.hulls[statement]];
            let (mut wanted, found) = (Vec::new(), block.remove(&statement).unwrap_or_default());
            for piece in expected.remove(&statement).unwrap_or_default() {
                let piece = Polyhedron::meet(&[&piece, &Polyhedron::around(&window)]);
                wanted.extend(prover.project(&piece, std::slice::from_ref(&earlier), &context, subject)?);
            }
            for (regions, pieces) in [(&wanted, &found), (&found, &wanted)] {
                regions
                    .iter()
                    .try_for_each(|region| prover.require_cover(region, pieces, &context, subject, fault))?;
            }
        }
        self.across(&[rest, main], plain, &values, within)
    }

    fn iteration(
        &self,
        looped: &Loop,
        body: &[Step<'_>],
        values: &Polyhedron,
        within: &Polyhedron,
    ) -> Checked<Summary> {
        let inside = Polyhedron::meet(&[within, values]);
        if self.prover.solver.is_plainly_empty(&[&inside])? {
            Ok(Summary::new())
        } else {
            self.sequence(body, &inside, looped.span)
        }
    }

    /// Checks the order of the iterations of one loop, which `loops` make up, and adds them up.
    fn across(
        &self,
        loops: &[&Loop],
        mut each: Summary,
        values: &Polyhedron,
        within: &Polyhedron,
    ) -> Checked<Summary> {
        let (looped, prover) = (loops[0], self.prover);
        let (counter, other) = (Atom::Counter(looped.depth), Family::Scratch.form(0));
        each.values_mut().flatten().for_each(|piece| *piece = Polyhedron::meet(&[piece, values]));
        let second = |atom: &Atom| match Family::First.position(atom) {
            Some(position) => Some(Family::Second.form(position)),
            None => (*atom == counter).then(|| other.clone()),
        };
        let (others, ahead) = (
            renamed(&each, &second),
            (&Affine::from(counter.clone()) - &other).scaled(looped.range.step.signum().into()),
        );
        let [backwards, forwards] =
            [ahead.clone(), -&ahead].map(|gap| Polyhedron::from(Constraint::at_least_zero(gap + -1)));
        self.in_order(
            &each,
            &others,
            &[&backwards, within],
            ("the iterations are in order", Side::Transformed, looped.span),
        )?;

        if loops.iter().any(|looped| self.independent.borrow().contains(&looped.id)) {
            let subject = ("the iterations are independent", Side::Transformed, looped.span);
            let crosses = |direction, only_commuting: bool| {
                self.find_pair(&each, &others, &[direction, within], subject, |_, _, dependence, parts| {
                    Ok(!dependence.is_on_scalar()
                        && (dependence.commutes || !only_commuting)
                        && !prover.is_empty(parts, subject)?)
                })
            };
            if crosses(&forwards, false)? || crosses(&backwards, true)? {
                self.independent.borrow_mut().retain(|id| loops.iter().all(|looped| looped.id != *id));
            }
        }

        let mut summary = Summary::new();
        for (statement, pieces) in each {
            let (context, mut all) = ([within, &self.dependences.hulls[statement]], Vec::new());
            for piece in pieces {
                let subject = ("the instances that the loop runs", Side::Transformed, looped.span);
                all.extend(prover.project(&piece, std::slice::from_ref(&counter), &context, subject)?);
            }
            summary.insert(statement, all);
        }
        self.merged(summary, within, looped.span, 2)
    }
}

/// Is it a form, or the maximum (for a `lower` bound) or the minimum (for an upper one) of forms?
fn is_convex(bound: &Term, lower: bool) -> bool {
    match (bound, lower) {
        (Term::Max(parts), true) | (Term::Min(parts), false) => {
            parts.iter().all(|part| part.as_affine().is_some())
        }
        _ => bound.as_affine().is_some(),
    }
}
