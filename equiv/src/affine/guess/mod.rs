//! Guesses which instance of the original each statement copy runs. Nothing here is trusted.
//!
//! Subscripts usually fix the instance. A time loop stands in no subscript, but the k-th write to a
//! cell is the same instance on both sides. So the writes to single cells are traced at sizes where
//! the copy runs, and an affine map is fitted to the pairs of instances.

mod echelon;
mod fit;
mod trace;

use presv_flow::nest::Statement;
use presv_ir::Side;
use presv_logic::affine::{Affine, Atom, Cond, Term};
use presv_logic::sets::{Constraint, Family, Limit, Point};
use presv_proof::affine::{Equations, IterationSpace, Origin, Origins, Prover, align};

use self::echelon::Echelon;

pub(super) struct Guess {
    pub origins: Origins,
    /// The copies that are like no statement of the original.
    pub strangers: Vec<usize>,
    /// Sizes at which the two sides were seen to write a cell differently.
    pub suspects: Vec<Point>,
    /// Could thorough [`Sampling`] give other origins?
    pub is_borrowed: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sampling {
    /// A copy takes over the map of another once one traced pair agrees with it.
    Quick,
    /// The pairs of each copy span all its iterations.
    Thorough,
}

impl Guess {
    pub fn has_same_maps(&self, other: &Guess) -> bool {
        let map = |origin: &Origin| (origin.statement, origin.instance.clone());
        self.origins
            .iter()
            .zip(&other.origins)
            .all(|(own, other)| own.iter().map(map).eq(other.iter().map(map)))
    }
}

/// A statement of the original that a copy is like.
struct Candidate {
    statement: usize,
    /// What the subscripts say about its `First` counters and the copy's own.
    equations: Vec<Affine>,
}

type Statements<'a> = [(IterationSpace<'a>, &'a Statement)];

pub(super) fn origins(prover: &Prover<'_>, sampling: Sampling) -> Result<Guess, Limit> {
    /// Dependences are sought between each two statements of the original.
    const MAX_ORIGINALS: usize = 1000;
    let originals = IterationSpace::statements(&prover.sides.nests.original, Side::Original);
    let copies = IterationSpace::statements(&prover.sides.nests.transformed, Side::Transformed);
    if originals.len() > MAX_ORIGINALS {
        return Err(Limit::Size);
    }
    let mut guess = Guess {
        origins: vec![Vec::new(); copies.len()],
        strangers: Vec::new(),
        suspects: Vec::new(),
        is_borrowed: false,
    };
    let mut open = Vec::new();
    for (id, (space, copy)) in copies.iter().enumerate() {
        prover.solver.spend(1 + originals.len() as u64 / 16)?;
        let candidates = candidates(prover, &originals, space, copy);
        let fixed = |only: &Candidate| {
            let instance = Echelon::of(&only.equations)?.solution(originals[only.statement].0.loops.len())?;
            Some(Origin { statement: only.statement, instance, guard: Cond::TRUE })
        };
        match &candidates[..] {
            [] => guess.strangers.push(id),
            [only] if fixed(only).is_some() => guess.origins[id].extend(fixed(only)),
            _ => open.push((id, candidates)),
        }
    }
    if guess.strangers.is_empty() && !open.is_empty() {
        fit::by_tracing(prover, &originals, &copies, open, sampling, &mut guess)?;
    }
    Ok(guess)
}

fn candidates(
    prover: &Prover<'_>,
    originals: &Statements<'_>,
    space: &IterationSpace<'_>,
    copy: &Statement,
) -> Vec<Candidate> {
    let is_plain = |atom: &Atom| !matches!(atom, Atom::Floor(_) | Atom::Product(_) | Atom::TooLarge);
    let candidate = |(statement, pairs): &(usize, Equations)| {
        let equations = pairs.iter().filter_map(|(own, other)| {
            let own = own.as_affine()?.substitute(&Family::First.for_counters());
            let has_floor = own
                .terms()
                .iter()
                .any(|(atom, _)| !is_plain(atom) && atom.has(&mut |inner| matches!(inner, Atom::Free(_))));
            let (numerator, denominator) = match other {
                _ if has_floor => return None,
                Term::Affine(form) if form.terms().iter().all(|(atom, _)| is_plain(atom)) => {
                    (form.clone(), 1)
                }
                _ => exact_quotient(prover, space, other)
                    .or(other.as_affine().map(|form| (form.clone(), 1)))?,
            };
            Some(&own.scaled(denominator.into()) - &numerator)
        });
        Candidate { statement: *statement, equations: equations.collect() }
    };
    let aligned = |(statement, (_, original)): (usize, &(IterationSpace<'_>, &Statement))| {
        Some((statement, align(prover.sides, original, copy, true)?))
    };
    let alike: Vec<_> = originals.iter().enumerate().filter_map(aligned).collect();
    if let [only] = &alike[..] {
        return vec![candidate(only)];
    }
    // Among many statements of one shape, constant subscripts rule most out without any algebra.
    let clashes =
        |(own, other): &(Term, Term)| own.as_constant().zip(other.as_constant()).is_some_and(|(a, b)| a != b);
    let is_possible = |candidate: &Candidate| {
        Echelon::of(&candidate.equations).is_some_and(|solved| !solved.is_contradictory())
    };
    let plausible = alike.iter().filter(|(_, pairs)| !pairs.iter().any(clashes));
    let possible: Vec<_> = plausible.map(candidate).filter(is_possible).collect();
    // When all contradict themselves, the checker should still say which one the copy fails to be.
    if possible.is_empty() { alike.iter().map(candidate).collect() } else { possible }
}

/// A subscript such as `t / 2` as a numerator and a denominator, where its remainder is always the same.
fn exact_quotient(
    prover: &Prover<'_>,
    space: &IterationSpace<'_>,
    subscript: &Term,
) -> Option<(Affine, i64)> {
    let within = [space.hull(), &prover.known];
    let point = prover.solver.sample(&within).ok()??;
    let is_truncation = matches!(subscript, Term::Affine(_) | Term::Select(_));
    let (_, form) = subscript
        .cases()
        .into_iter()
        .find(|(condition, _)| is_truncation && condition.evaluate(&point.values()) == Some(true))?;
    let (atom @ Atom::Floor(floor), factor) =
        form.terms().iter().find(|(atom, _)| matches!(atom, Atom::Floor(_)))?
    else {
        return None;
    };
    let remainder = floor.0.modulo(floor.1);
    let seen = remainder.evaluate(&point.values())?;
    let is_fixed = Constraint::zero(remainder + -seen)
        .halves()
        .all(|half| prover.solver.implies(&within, &half) == Ok(true));
    is_fixed.then(|| {
        (
            form.without(atom)
                .scaled(floor.1.into())
                .plus_scaled(&(floor.0.clone() + -seen), (*factor).into()),
            floor.1,
        )
    })
}
