//! Fits instance maps to traced pairs of instances.
//!
//! For each copy it keeps the affine equations that all its pairs so far meet. It asks for an
//! iteration that breaks one of those on the copy's own counters, until there is none.

use itertools::Itertools;
use presv_ir::VarId;
use presv_logic::affine::{Affine, Atom, Cond, Term};
use presv_logic::sets::{Constraint, Family, Limit, Point, Polyhedron};
use presv_proof::affine::{IterationSpace, Origin, Prover};

use super::echelon::{Echelon, cancel, lowest_terms};
use super::trace::{Trace, Tracer};
use super::{Candidate, Guess, Sampling, Statements};
use crate::affine::hints::sizes;

/// What the traces say about one copy and one statement of the original.
struct Fit {
    candidate: Candidate,
    /// A basis of the equations that every pair meets. `None` before the first pair.
    equations: Option<Vec<Affine>>,
    /// Pairs with the same affine hull as all of them.
    pairs: Vec<Point>,
    /// Equations taken over from other copies, in place of more pairs.
    borrowed: Vec<Affine>,
}

/// A counter of a statement of the original was, in one copy, a variable times a sign plus a constant.
#[derive(PartialEq)]
struct Lesson {
    statement: usize,
    position: usize,
    variable: VarId,
    sign: i128,
    offset: i128,
}

pub(super) fn by_tracing(
    prover: &Prover<'_>,
    originals: &Statements<'_>,
    copies: &Statements<'_>,
    open: Vec<(usize, Vec<Candidate>)>,
    sampling: Sampling,
    guess: &mut Guess,
) -> Result<(), Limit> {
    const MAX_FAILURES: usize = 2;
    let mut fits: Vec<Vec<Fit>> = copies.iter().map(|_| Vec::new()).collect();
    for (copy, candidates) in open {
        fits[copy] = candidates
            .into_iter()
            .map(|candidate| Fit { candidate, equations: None, pairs: Vec::new(), borrowed: Vec::new() })
            .collect();
    }
    let tracer =
        Tracer::new(prover, originals, copies, if sampling == Sampling::Quick { 60_000 } else { 2_000_000 });
    let (mut lessons, mut unfinished) = (Vec::new(), Vec::new());
    // The deepest copies have the simplest maps, so the others can borrow from them.
    let mut order: Vec<_> = copies.iter().enumerate().collect();
    order.sort_by_key(|(_, (space, _))| std::cmp::Reverse(space.loops.len()));
    for (id, (space, copy)) in order {
        let mut avoided = Polyhedron::default();
        for _ in 0..MAX_FAILURES {
            let point = loop {
                if let ([only], Sampling::Quick) = (&mut fits[id][..], sampling)
                    && !only.pairs.is_empty()
                    && only.borrow(&lessons, &originals[only.candidate.statement].0, space)
                {
                    guess.is_borrowed = true;
                    break None;
                }
                let Some(point) = unexplained(prover, space, &fits[id], &avoided)? else { break None };
                let before = rank(&fits[id]);
                let Some(trace) = tracer.writes(&copy.target, &point)? else { break Some(point) };
                if !learn(prover, copies, &mut fits, &point, &trace) {
                    guess.suspects.push(point.clone());
                }
                if rank(&fits[id]) == before {
                    break Some(point);
                }
            };
            // The sides differ there, but perhaps not at larger sizes.
            let Some(point) = point else { break };
            unfinished.push(id);
            avoided =
                Polyhedron::new(sizes(&point).map(|(atom, value)| {
                    Constraint::at_least_zero(Affine::from(atom.clone()) + (-value - 2))
                }));
        }
        if let [only] = &fits[id][..]
            && let Some(origin) = only.origin(&originals[only.candidate.statement].0, space)
        {
            for (position, (form, denominator)) in origin.instance.iter().enumerate() {
                let (&[(Atom::Counter(depth), sign @ (1 | -1))], 1) = (form.terms(), denominator) else {
                    continue;
                };
                let (variable, offset) = (space.loops[depth as usize].counter, form.offset());
                let lesson =
                    Lesson { statement: origin.statement, position, variable, sign: sign.into(), offset };
                // A counter that took one value says nothing.
                let value = |pair: &Point| pair.get(&Atom::Counter(depth));
                if !only.pairs.iter().map(value).all_equal() && !lessons.contains(&lesson) {
                    lessons.push(lesson);
                }
            }
        }
    }
    for id in unfinished {
        if let [only] = &mut fits[id][..] {
            only.borrow(&lessons, &originals[only.candidate.statement].0, &copies[id].0);
        }
        guess.is_borrowed = true;
    }
    for (id, fits) in fits.iter().enumerate().filter(|(_, fits)| !fits.is_empty()) {
        let is_seen = fits.iter().any(|fit| fit.equations.is_some());
        let likely = fits.iter().filter(|fit| fit.equations.is_some() == is_seen);
        guess.origins[id] = likely
            .filter_map(|fit| fit.origin(&originals[fit.candidate.statement].0, &copies[id].0))
            .collect();
    }
    Ok(())
}

/// It falls with each pair that teaches something.
fn rank(fits: &[Fit]) -> usize {
    fits.iter().map(|fit| fit.equations.as_ref().map_or(1 << 16, Vec::len)).sum()
}

/// An iteration of a copy that lies outside the affine hulls of its pairs.
fn unexplained(
    prover: &Prover<'_>,
    space: &IterationSpace<'_>,
    fits: &[Fit],
    within: &Polyhedron,
) -> Result<Option<Point>, Limit> {
    const BUDGET: u64 = 10_000;
    const CAPS: [i128; 4] = [72, 140, 300, 1200];
    if fits.is_empty() {
        return Ok(None);
    }
    let elsewhere = fits.iter().filter(|fit| fit.equations.is_some()).map(|fit| fit.hull().negated());
    let (wanted, context) =
        (Cond::all([space.domain().clone()].into_iter().chain(elsewhere)), [&prover.known, within]);
    let mut sample = |case: &Polyhedron| {
        let parts = [&[case], &context[..]].concat();
        let Some(point) = prover.solver.sample(&parts)? else { return Ok(None) };
        // A trace takes longer at larger sizes.
        for cap in CAPS.into_iter().take_while(|&cap| sizes(&point).any(|(_, value)| value.abs() > cap)) {
            let below =
                |(size, _): &(Atom, i128)| Constraint::at_least_zero(-&Affine::from(size.clone()) + cap);
            let small = Polyhedron::new(sizes(&point).map(below));
            if let Some(found @ Some(_)) = prover.solver.attempt(&[&parts[..], &[&small]].concat(), 60)? {
                return Ok(found);
            }
        }
        Ok(Some(point))
    };
    match prover.solver.within_budget(BUDGET, || prover.solver.find_case(&wanted, &context, &mut sample)) {
        Err(Limit::Size) => Ok(None),
        outcome => outcome,
    }
}

/// Takes in the writes to one cell. False if they do not pair up.
fn learn(
    prover: &Prover<'_>,
    copies: &Statements<'_>,
    fits: &mut [Vec<Fit>],
    sizes: &Point,
    trace: &Trace,
) -> bool {
    let parameters =
        prover.sides.parameters.iter().map(|&var| (Atom::Param(var), sizes.get(&Atom::Param(var))));
    let parameters: Vec<_> = parameters.collect();
    let (theirs, ours, mut pairs) = (&trace.writes.original, &trace.writes.transformed, Vec::new());
    for (original, copy) in theirs.iter().zip(ours).filter(|(_, copy)| !fits[copy.statement].is_empty()) {
        let counters = copy.counters.iter().zip(0..).map(|(&value, depth)| (Atom::Counter(depth), value));
        let instance = original
            .counters
            .iter()
            .enumerate()
            .map(|(position, &value)| (Family::First.atom(position), value));
        let mut point = Point(parameters.iter().cloned().chain(counters).chain(instance).collect());
        // A counter with a single value is written as a floor, which then shows in the subscripts.
        let forms = copies[copy.statement].1.target.subscripts.iter().filter_map(Term::as_affine);
        for (atom, _) in forms.flat_map(Affine::terms) {
            if matches!(atom, Atom::Floor(_)) && point.0.iter().all(|(other, _)| other != atom) {
                let value = Affine::from(atom.clone()).evaluate(&point.values());
                point.0.extend(value.map(|value| (atom.clone(), value)));
            }
        }
        let agrees = |fit: &Fit| {
            let holds = |equation: &Affine| equation.evaluate(&point.values()) == Some(0);
            fit.candidate.statement == original.statement && fit.candidate.equations.iter().all(holds)
        };
        let Some(position) = fits[copy.statement].iter().position(agrees) else { return false };
        pairs.push((copy.statement, position, point));
    }
    let pairs_up = theirs.len() == ours.len() || !trace.is_complete;
    if pairs_up {
        pairs.into_iter().for_each(|(copy, position, point)| fits[copy][position].add(&point));
    }
    pairs_up
}

impl Fit {
    fn add(&mut self, pair: &Point) {
        let Some(equations) = &mut self.equations else {
            self.pairs.push(pair.clone());
            self.equations =
                Some(pair.0.iter().map(|(atom, value)| Affine::from(atom.clone()) + -value).collect());
            return;
        };
        let error = |equation: &Affine| equation.evaluate(&pair.values()).unwrap_or(1);
        let broken = (0..equations.len()).filter(|&at| error(&equations[at]) != 0);
        let Some(least) = broken.min_by_key(|&at| error(&equations[at]).unsigned_abs()) else { return };
        self.pairs.push(pair.clone());
        let dropped = equations.remove(least);
        for equation in equations.iter_mut().filter(|equation| error(equation) != 0) {
            *equation =
                lowest_terms(equation.scaled(error(&dropped)).plus_scaled(&dropped, -error(equation)));
        }
        equations.retain(|equation| !equation.is_too_large());
    }

    /// Completes the map from lessons that its pairs agree with.
    fn borrow(
        &mut self,
        lessons: &[Lesson],
        original: &IterationSpace<'_>,
        copy: &IterationSpace<'_>,
    ) -> bool {
        let Some(mut echelon) = Echelon::of(&self.candidate.equations) else {
            return false;
        };
        let mut borrowed = Vec::new();
        for lesson in lessons.iter().filter(|lesson| lesson.statement == self.candidate.statement) {
            let Some(looped) = copy.loops.iter().find(|looped| looped.counter == lesson.variable) else {
                continue;
            };
            let equation = Family::First
                .form(lesson.position)
                .plus_scaled(&Atom::Counter(looped.depth).into(), -lesson.sign)
                + -lesson.offset;
            if echelon.value(lesson.position).is_none()
                && self.pairs.iter().all(|pair| equation.evaluate(&pair.values()) == Some(0))
            {
                echelon.add(&equation);
                borrowed.push(equation);
            }
        }
        let is_complete = echelon.solution(original.loops.len()).is_some();
        self.borrowed = if is_complete { borrowed } else { Vec::new() };
        is_complete
    }

    fn solved(&self) -> Echelon {
        Echelon::of(self.equations.as_deref().unwrap_or_default()).unwrap_or_default()
    }

    /// The affine hull of the copy's iterations among the pairs.
    fn hull(&self) -> Cond {
        Cond::all(self.solved().leftovers.into_iter().map(Cond::zero))
    }

    fn origin(&self, original: &IterationSpace<'_>, copy: &IterationSpace<'_>) -> Option<Origin> {
        let (traced, mut echelon) = (self.solved(), Echelon::of(&self.candidate.equations)?);
        self.borrowed.iter().try_for_each(|equation| echelon.add(equation))?;
        for position in 0..original.loops.len() {
            if echelon.value(position).is_none() {
                let unknown = Family::First.form(position);
                let equation = match traced.value(position) {
                    Some((form, denominator)) => {
                        simplest(form.plus_scaled(&unknown, (-denominator).into()), &traced.leftovers, copy)
                    }
                    // Without a pair, try the counter with the same depth from the inside.
                    None => match (copy.loops.len() + position).checked_sub(original.loops.len()) {
                        Some(depth) => &unknown - &Atom::Counter(depth as u32).into(),
                        None => unknown,
                    },
                };
                echelon.add(&equation)?;
            }
        }
        Some(Origin {
            statement: self.candidate.statement,
            instance: echelon.solution(original.loops.len())?,
            guard: self.hull(),
        })
    }
}

/// Of the equations that say the same on the hull, the one in a single counter if there is one.
/// It is the likeliest to hold beyond the hull too, and to merge with those of other copies.
fn simplest(equation: Affine, hull: &[Affine], copy: &IterationSpace<'_>) -> Affine {
    let counters: Vec<_> = (0..copy.loops.len() as u32).map(Atom::Counter).collect();
    let keeping = |kept: Option<&Atom>| {
        let (mut equation, mut hull) = (equation.clone(), hull.to_vec());
        while let Some(relation) = hull.pop() {
            let atoms = || relation.terms().iter().map(|(atom, _)| atom).filter(|&atom| Some(atom) != kept);
            let Some(atom) = atoms().rfind(|atom| matches!(atom, Atom::Counter(_))).or(atoms().next()) else {
                continue;
            };
            hull.iter_mut().chain([&mut equation]).for_each(|other| *other = cancel(other, &relation, atom));
        }
        equation
    };
    let cost = |equation: &Affine| {
        (
            equation
                .terms()
                .iter()
                .map(|(_, coefficient)| u128::from(coefficient.unsigned_abs()))
                .sum::<u128>(),
            equation.offset().unsigned_abs(),
        )
    };
    let has_counter =
        |equation: &Affine| equation.terms().iter().any(|(atom, _)| matches!(atom, Atom::Counter(_)));
    let options = counters.iter().rev().map(Some).chain([None]).map(keeping);
    options.min_by_key(|option| (!has_counter(option), cost(option))).unwrap_or(equation)
}
