//! Looks for a point of some conditions, and for the least one.
//!
//! The simplex sees only conjunctions. When its point breaks a disjunction, the search splits on
//! that one, so the disjunctions that do not matter cost nothing.

use super::{Constraint, Family, Limit, Point, Polyhedron, Solver};
use crate::affine::{Affine, Atom, Cond};

/// The conjunctions that one search may try.
const CASES: u32 = 1000;
/// The operations of isl that one of them may take.
const OPERATIONS: u64 = 200_000;

impl Solver {
    /// A point at which all `conditions` and `bounds` hold. It splits on earlier conditions first, and
    /// takes in a bound only when a point breaks it. `refuted` hears of each case without a point.
    pub fn satisfy(
        &self,
        conditions: &[Cond],
        bounds: &[Cond],
        refuted: &mut dyn FnMut(&Polyhedron),
    ) -> Result<Option<Point>, Limit> {
        let mut search = Search { solver: self, bounds, refuted, case: Polyhedron::default(), left: CASES };
        search.with(&conditions.iter().collect::<Vec<_>>(), &[])
    }
}

/// A point whose `sizes` have the least total magnitude. `best` is some point, and `solve` looks
/// for one inside a polyhedron too.
pub fn least_point<E>(
    mut best: Point,
    sizes: &[Atom],
    mut solve: impl FnMut(&Polyhedron) -> Result<Option<Point>, E>,
) -> Result<Point, E> {
    // An unknown above each size's magnitude makes the total a linear form.
    let (mut bounded, mut sum) = (Polyhedron::default(), Affine::default());
    for (position, size) in sizes.iter().enumerate() {
        let magnitude = Family::Lifted.form(position);
        for sign in [1, -1] {
            bounded.push(Constraint::at_least_zero(magnitude.plus_scaled(&size.clone().into(), sign)));
        }
        sum = &sum + &magnitude;
    }
    let total = |point: &Point| sizes.iter().map(|size| point.get(size).abs()).sum::<i128>();
    let mut low = 0;
    while low < total(&best) {
        let middle = (low + (total(&best) - low) / 2).min(4 * low + 64);
        match solve(&bounded.clone().with(Constraint::at_least_zero(-&sum + middle)))? {
            Some(point) => best = point,
            None => low = middle + 1,
        }
    }
    Ok(best)
}

struct Search<'a> {
    solver: &'a Solver,
    bounds: &'a [Cond],
    refuted: &'a mut dyn FnMut(&Polyhedron),
    /// The constraints that have been chosen.
    case: Polyhedron,
    left: u32,
}

impl<'a> Search<'a> {
    /// Searches the current case under more conditions. The `open` disjunctions are still to be met.
    fn with(&mut self, more: &[&'a Cond], open: &[&'a Cond]) -> Result<Option<Point>, Limit> {
        let (chosen, mut choices) = (self.case.constraints.len(), Vec::new());
        for part in more.iter().flat_map(|condition| condition.conjuncts()) {
            match Constraint::of(part) {
                Some(constraint) => self.case.constraints.push(constraint),
                None => choices.push(part),
            }
        }
        choices.extend(open);
        let found = self.split(choices)?;
        self.case.constraints.truncate(chosen);
        Ok(found)
    }

    fn split(&mut self, mut open: Vec<&'a Cond>) -> Result<Option<Point>, Limit> {
        self.left = self.left.checked_sub(1).ok_or(Limit::Size)?;
        let Some(point) = self.solver.sample_within(&[&self.case], Some(OPERATIONS))? else {
            (self.refuted)(&self.case);
            return Ok(None);
        };
        let is_broken = |condition: &&Cond| condition.evaluate(&point.values()) != Some(true);
        let Some(broken) = open.iter().position(is_broken) else {
            let broken: Vec<_> = self.bounds.iter().filter(is_broken).collect();
            return if broken.is_empty() { Ok(Some(point)) } else { self.with(&broken, &open) };
        };
        let options = match open.remove(broken) {
            Cond::Any(options) => options,
            other => std::slice::from_ref(other),
        };
        for option in options {
            if let found @ Some(_) = self.with(&[option], &open)? {
                return Ok(found);
            }
        }
        Ok(None)
    }
}
