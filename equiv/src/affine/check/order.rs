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

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use presv_parser::Span;
use presv_parser::nest::{Affine, Atom, Branch, Cond, Loop, Node, Range, Statement, Term};

use super::dependences::Dependences;
use super::{Checked, Fault, Judge, Spot, Stop, Touch, Which, align};
use crate::affine::sets::{Constraint, Family, Limit, Polyhedron};

/// For each statement of the transformed side, what it stands for. The first that fits applies.
pub(crate) type Origins = Vec<Vec<Origin>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Origin {
    /// A statement of the original.
    pub statement: usize,
    /// Its counters over those of the copy, each with a positive denominator.
    pub instance: Vec<(Affine, i64)>,
    /// Where it applies, unless it is the last.
    pub guard: Cond,
}

/// Gives the loops of constructs across whose iterations there is no dependence.
pub(super) fn check(judge: &Judge<'_>, origins: &Origins) -> Checked<BTreeSet<usize>> {
    let (dependences, known) = (Dependences::new(judge), &judge.known);
    let copies = Spot::statements(&judge.sides.nests.transformed, Which::Transformed);
    let (mut claimed, body) = (BTreeSet::new(), &judge.sides.nests.transformed.body);
    let steps = steps(body, false, &mut claimed);
    let checker = Order { judge, dependences, origins, copies, independent: RefCell::new(claimed) };
    let mut summary =
        checker.sequence(&steps, known, judge.sides.kernel(Which::Transformed).function().span)?;
    for (id, (spot, statement)) in checker.dependences.statements.iter().enumerate() {
        let (pieces, subject) = (
            summary.remove(&id).unwrap_or_default(),
            ("every instance runs", Which::Original, statement.span),
        );
        for case in judge.solver.cases(&spot.domain().substitute(&Family::First.for_counters()), &[known])? {
            judge.require_cover(&case, &pieces, &[known], subject, || {
                Fault::Missing(checker.dependences.instance(id))
            })?;
        }
    }
    Ok(checker.independent.take())
}

/// A node that runs statements.
enum Step<'a> {
    Statement(&'a Statement),
    Branch(&'a Branch, [Vec<Step<'a>>; 2]),
    Loop(Looping<'a>),
    /// A loop, and one that goes on with its counter in steps of one.
    Unrolled(Looping<'a>, Looping<'a>),
}

type Looping<'a> = (&'a Loop, Vec<Step<'a>>);

/// By statement of the original, its `First` instances. The pieces are exact inside the
/// statement's hull and the conditions around the subtree.
type Summary = BTreeMap<usize, Vec<Polyhedron>>;

/// Also lists the loops whose iterations are the units of a construct.
fn steps<'a>(nodes: &'a [Node], is_claimed: bool, claimed: &mut BTreeSet<usize>) -> Vec<Step<'a>> {
    let mut result = Vec::new();
    for node in nodes {
        let found = match node {
            Node::Statement(statement) => vec![Step::Statement(statement)],
            Node::Construct(claim) => steps(&claim.body, true, claimed),
            Node::Unit(unit) => steps(&unit.body, false, claimed),
            Node::If(branch) => {
                let sides = [&branch.then, &branch.otherwise].map(|side| steps(side, is_claimed, claimed));
                Vec::from_iter(
                    sides.iter().any(|side| !side.is_empty()).then_some(Step::Branch(branch, sides)),
                )
            }
            Node::Loop(inner) => {
                claimed.extend(is_claimed.then_some(inner.id));
                let body = steps(&inner.body, is_claimed, claimed);
                Vec::from_iter((!body.is_empty()).then_some(Step::Loop((inner, body))))
            }
            _ => Vec::new(),
        };
        for step in found {
            match (result.pop(), step) {
                (Some(Step::Loop(main)), Step::Loop(rest)) if resumes(&main.0.range, &rest.0.range) => {
                    result.push(Step::Unrolled(main, rest))
                }
                (earlier, step) => result.extend(earlier.into_iter().chain([step])),
            }
        }
    }
    result
}

fn resumes(main: &Range, rest: &Range) -> bool {
    matches!(&rest.start, Term::Exit(exit) if **exit == *main) && rest.step == main.step.signum()
}

struct Order<'a> {
    judge: &'a Judge<'a>,
    dependences: Dependences<'a>,
    origins: &'a Origins,
    copies: Vec<(Spot<'a>, &'a Statement)>,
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
            ("the statements are in order", Which::Transformed, span),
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
                        ("the statements are in order", Which::Transformed, rest.0.span),
                    )?;
                    late.into_iter()
                        .for_each(|(statement, pieces)| summary.entry(statement).or_default().extend(pieces));
                    self.merged(summary, within, rest.0.span, 2)
                };
                // The shortcut asks for more than is needed, so its failure is not the last word.
                match self.unrolled(main, rest, within) {
                    Err(failure @ Stop::Failed(_)) => {
                        match self.judge.solver.within_budget(RETRY_BUDGET, exactly) {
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
        for case in self.judge.solver.cases(condition, &[within])? {
            // PLuTo repeats a modulo guard that the conditions around it imply.
            let case = self.judge.solver.prune(case, &[within], Constraint::has_floor)?;
            for (statement, pieces) in work(&Polyhedron::meet(&[within, &case]))? {
                summary
                    .entry(statement)
                    .or_default()
                    .extend(pieces.iter().map(|piece| Polyhedron::meet(&[piece, &case])));
            }
        }
        Ok(())
    }

    fn statement(&self, copy: &Statement, within: &Polyhedron) -> Checked<Summary> {
        let subject = ("the statement is an instance of the original's", Which::Transformed, copy.span);
        let fault = || {
            Fault::Stray(Touch {
                span: copy.span,
                ..Touch::new(&self.copies[copy.id].0, &copy.target, true, None)
            })
        };
        let origins = self.origins.get(copy.id).map_or(&[][..], Vec::as_slice);
        let (mut summary, mut left) = (Summary::new(), Cond::TRUE);
        for (position, origin) in origins.iter().enumerate() {
            let Some((fits, instance)) = self.instance(copy, origin) else { continue };
            let piece = Summary::from([(origin.statement, vec![instance])]);
            let last = |within: &Polyhedron| {
                self.judge.require(&fits, &[within], subject, fault).map(|()| piece.clone())
            };
            if origins.len() == 1 {
                return last(within);
            }
            if position + 1 == origins.len() {
                self.by_cases(&left, within, &mut summary, last)?;
                return Ok(summary);
            }
            let applies = Cond::all([origin.guard.clone(), fits.clone()]);
            self.by_cases(&Cond::all([left.clone(), applies.clone()]), within, &mut summary, last)?;
            left = Cond::all([left, applies.negated()]);
        }
        self.judge.forbid_cases(&left, &[within], subject, fault).map(|()| summary)
    }

    /// The condition under which a copy is the instance that its origin names, and that instance.
    fn instance(&self, copy: &Statement, origin: &Origin) -> Option<(Cond, Polyhedron)> {
        let (spot, statement) = self.dependences.statements.get(origin.statement)?;
        let depth = self.copies[copy.id].0.loops.len() as u32;
        let mut is_foreign = |atom: &Atom| {
            matches!(atom, Atom::Free(_))
                || matches!(atom, Atom::Counter(own) if *own >= depth)
                || matches!(atom, Atom::Product(pair) if pair.0.has_counter())
        };
        let is_well_formed = origin.instance.len() == spot.loops.len()
            && origin
                .instance
                .iter()
                .all(|(form, denominator)| *denominator > 0 && !form.has(&mut is_foreign))
            && !origin.guard.has(&mut is_foreign);
        if !is_well_formed {
            return None;
        }
        let values: Vec<_> =
            origin.instance.iter().map(|(form, denominator)| form.floor(*denominator)).collect();
        let at_copy = |atom: &Atom| {
            if let Atom::Counter(depth) = atom { values.get(*depth as usize).cloned() } else { None }
        };
        let equations = match align(self.judge.sides, statement, copy, false) {
            Some(equations) => {
                equations.into_iter().map(|(own, other)| (own.substitute(&at_copy), other)).collect()
            }
            // Constant counters fold some of the arithmetic away.
            None => {
                let mut folded = (*statement).clone();
                folded.target.for_each_term_mut(&mut |term| *term = term.substitute(&at_copy));
                for formula in folded.formulas_mut() {
                    formula.for_each_term_mut(&mut |term| *term = term.substitute(&at_copy));
                    formula.refold();
                }
                align(self.judge.sides, &folded, copy, false)?
            }
        };
        let same = equations
            .iter()
            .filter(|(own, other)| own != other || own.has(&mut |atom| *atom == Atom::TooLarge));
        let whole = origin.instance.iter().map(|(form, denominator)| Cond::zero(form.modulo(*denominator)));
        let fits = Cond::all(
            whole
                .chain([spot.domain().substitute(&at_copy)])
                .chain(same.map(|(own, other)| Cond::equal(own, other))),
        );
        let fixes = |(position, (form, denominator)): (usize, &(Affine, i64))| {
            Constraint::zero(form.plus_scaled(&Family::First.form(position), (-denominator).into()))
        };
        Some((fits, Polyhedron::new(origin.instance.iter().enumerate().map(fixes))))
    }

    /// Splits a loop into the cases in which its range is convex.
    fn any_loop(&self, (looped, body): &Looping<'_>, within: &Polyhedron) -> Checked<Summary> {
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

    fn unrolled(
        &self,
        (main, block): &Looping<'_>,
        (rest, body): &Looping<'_>,
        within: &Polyhedron,
    ) -> Checked<Summary> {
        let (judge, subject) =
            (self.judge, ("the unrolled loop agrees with its remainder loop", Which::Transformed, main.span));
        let fault = || Fault::Unrolled(main.span, rest.span);
        let (counter, earlier) = (Atom::Counter(main.depth), Family::Scratch.atom(0));
        let (value, step) = (Term::atom(counter.clone()), rest.range.step);
        let whole = Range { start: main.range.start.clone(), ..rest.range.clone() };
        let is_plain = |range: &Range| is_convex(&range.start, step > 0) && is_convex(&range.limit, step < 0);
        if !is_plain(&whole) || !is_plain(&main.range) {
            return Err(Stop::Failed(Box::new(super::Failure { fault: fault(), regions: Vec::new() })));
        }
        let (firsts, values) =
            (Polyhedron::around(&main.range.spans(&value)), Polyhedron::around(&whole.spans(&value)));
        let (inside, width) = (Polyhedron::meet(&[within, &firsts]), i128::from(main.range.step - step));
        judge.require(&whole.spans(&value.offset(width)), &[&inside], subject, fault)?;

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
                wanted.extend(judge.project(&piece, std::slice::from_ref(&earlier), &context, subject)?);
            }
            for (regions, pieces) in [(&wanted, &found), (&found, &wanted)] {
                regions
                    .iter()
                    .try_for_each(|region| judge.require_cover(region, pieces, &context, subject, fault))?;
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
        if self.judge.solver.is_plainly_empty(&[&inside])? {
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
        let (looped, judge) = (loops[0], self.judge);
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
            ("the iterations are in order", Which::Transformed, looped.span),
        )?;

        if loops.iter().any(|looped| self.independent.borrow().contains(&looped.id)) {
            let subject = ("the iterations are independent", Which::Transformed, looped.span);
            let crosses = |direction, only_commuting: bool| {
                self.find_pair(&each, &others, &[direction, within], subject, |_, _, dependence, parts| {
                    Ok((dependence.commutes || !only_commuting) && !judge.is_empty(parts, subject)?)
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
                let subject = ("the instances that the loop runs", Which::Transformed, looped.span);
                all.extend(judge.project(&piece, std::slice::from_ref(&counter), &context, subject)?);
            }
            summary.insert(statement, all);
        }
        self.merged(summary, within, looped.span, 2)
    }

    /// No instance of `late` may have to run before one of `early`, whose instances are `Second`.
    fn in_order(
        &self,
        late: &Summary,
        early: &Summary,
        within: &[&Polyhedron],
        subject: super::judge::Subject,
    ) -> Checked {
        let forbid =
            |source, sink, dependence: &super::dependences::Dependence<'_>, parts: &[&Polyhedron]| {
                if !dependence.commutes {
                    self.judge.forbid(parts, subject, || self.dependences.fault(source, sink, dependence))?;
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
        subject: super::judge::Subject,
        test: impl Fn(usize, usize, &super::dependences::Dependence<'_>, &[&Polyhedron]) -> Checked<bool>,
    ) -> Checked<bool> {
        for ((&source, firsts), (&sink, seconds)) in itertools::iproduct!(sources, sinks) {
            let dependences = self.dependences.between(self.judge, source, sink)?;
            for (first, second) in itertools::iproduct!(firsts, seconds) {
                let pieces = [&[first, second], within].concat();
                if dependences.len() > 2
                    && firsts.len() * seconds.len() > 1
                    && self.judge.is_empty(&pieces, subject)?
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
        let subject = ("the instances that the copies run together", Which::Transformed, span);
        self.judge.merge(pieces, &[within, &self.dependences.hulls[statement]], subject)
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

fn renamed(summary: &Summary, value: &impl Fn(&Atom) -> Option<Affine>) -> Summary {
    summary
        .iter()
        .map(|(&statement, pieces)| (statement, pieces.iter().map(|piece| piece.substitute(value)).collect()))
        .collect()
}

fn span_of(step: &Step<'_>) -> Span {
    match step {
        Step::Statement(statement) => statement.span,
        Step::Branch(branch, _) => branch.span,
        Step::Loop((looped, _)) | Step::Unrolled((looped, _), _) => looped.span,
    }
}
