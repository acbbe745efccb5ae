//! Guesses which instance of the original each statement copy runs. Nothing here is trusted.
//!
//! Subscripts usually fix the instance. A time loop stands in no subscript, but the k-th write to a
//! cell is the same instance on both sides. So the writes to single cells are traced at sizes where
//! the copy runs, and an affine map is fitted to the pairs of instances.

mod echelon;
mod fit;
mod trace;

use presv_parser::nest::{Affine, Atom, Cond, Statement};

use self::echelon::Echelon;
use super::check::{Judge, Origin, Origins, Spot, Which, align};
use super::sets::{Family, Limit, Point};

pub(super) struct Guess {
    pub origins: Origins,
    /// The copies that are like no statement of the original.
    pub strangers: Vec<usize>,
    /// Sizes at which the two sides were seen to write a cell differently.
    pub suspects: Vec<Point>,
}

/// A statement of the original that a copy is like.
struct Candidate {
    statement: usize,
    /// What the subscripts say about its `First` counters and the copy's own.
    equations: Vec<Affine>,
}

type Statements<'a> = [(Spot<'a>, &'a Statement)];

pub(super) fn origins(judge: &Judge<'_>) -> Result<Guess, Limit> {
    let originals = Spot::statements(&judge.sides.nests.original, Which::Original);
    let copies = Spot::statements(&judge.sides.nests.transformed, Which::Transformed);
    let mut guess =
        Guess { origins: vec![Vec::new(); copies.len()], strangers: Vec::new(), suspects: Vec::new() };
    let mut open = Vec::new();
    for (id, (_, copy)) in copies.iter().enumerate() {
        judge.solver.spend(1 + originals.len() as u64 / 16)?;
        let candidates = candidates(judge, &originals, copy);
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
        fit::by_tracing(judge, &originals, &copies, open, &mut guess)?;
    }
    Ok(guess)
}

fn candidates(judge: &Judge<'_>, originals: &Statements<'_>, copy: &Statement) -> Vec<Candidate> {
    let is_plain = |atom: &Atom| !matches!(atom, Atom::Floor(_) | Atom::Product(_) | Atom::TooLarge);
    let candidate = |(statement, (_, original)): (usize, &(Spot<'_>, &Statement))| {
        let equations = align(judge.sides, original, copy, true)?.into_iter().filter_map(|(own, other)| {
            let own = own.as_affine()?.substitute(&Family::First.for_counters());
            let has_floor = own
                .terms()
                .iter()
                .any(|(atom, _)| !is_plain(atom) && atom.has(&mut |inner| matches!(inner, Atom::Free(_))));
            (!has_floor).then_some(&own - other.as_affine()?)
        });
        Some(Candidate { statement, equations: equations.collect() })
    };
    let mut candidates: Vec<_> = originals.iter().enumerate().filter_map(candidate).collect();
    // When all contradict themselves, the checker should still say which one the copy fails to be.
    let is_possible = |candidate: &Candidate| {
        Echelon::of(&candidate.equations).is_some_and(|solved| !solved.is_contradictory())
    };
    if candidates.len() > 1 && candidates.iter().any(is_possible) {
        candidates.retain(is_possible);
    }
    candidates
}
