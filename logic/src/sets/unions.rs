//! Unions of polyhedra: from conditions, their differences, and their merging.

use super::{Constraint, Limit, Point, Polyhedron, Solver};
use crate::affine::Cond;

/// Unions with more pieces are not built.
const MAX_PIECES: usize = 2000;

impl Solver {
    /// Polyhedra that do not overlap and, inside `context`, make up the condition.
    pub fn cases(&self, condition: &Cond, context: &[&Polyhedron]) -> Result<Vec<Polyhedron>, Limit> {
        let mut cases = Vec::new();
        self.find_case(condition, context, &mut |case| {
            cases.push(case.clone());
            if cases.len() > MAX_PIECES { Err(Limit::Size) } else { Ok(None::<()>) }
        })?;
        Ok(cases)
    }

    /// Goes through [`Solver::cases`] until `visit` gives something.
    pub fn find_case<T, E: From<Limit>>(
        &self,
        condition: &Cond,
        context: &[&Polyhedron],
        visit: &mut impl FnMut(&Polyhedron) -> Result<Option<T>, E>,
    ) -> Result<Option<T>, E> {
        let mut pending = vec![(Polyhedron::default(), vec![condition.clone()])];
        while let Some((mut case, conditions)) = pending.pop() {
            let mut choices = Vec::new();
            for condition in conditions {
                case = Polyhedron::meet(&[&case, &Polyhedron::around(&condition)]);
                choices.extend(
                    condition.conjuncts().iter().filter(|part| matches!(part, Cond::Any(_))).cloned(),
                );
            }
            if self.is_plainly_empty(&[&[&case], context].concat())? {
                continue;
            }
            let Some(Cond::Any(options)) = (!choices.is_empty()).then(|| choices.remove(0)) else {
                if let found @ Some(_) = visit(&case)? {
                    return Ok(found);
                }
                continue;
            };
            for at in (0..options.len()).rev() {
                let earlier = options[..at].iter().map(Cond::negated);
                let conditions =
                    [options[at].clone()].into_iter().chain(earlier).chain(choices.iter().cloned());
                pending.push((case.clone(), conditions.collect()));
            }
        }
        Ok(None)
    }

    /// Goes through polyhedra, none empty, that inside `context` make up `region` less `pieces`,
    /// until `visit` gives something.
    pub fn find_uncovered<T, E: From<Limit>>(
        &self,
        region: &Polyhedron,
        pieces: &[Polyhedron],
        context: &[&Polyhedron],
        visit: &mut impl FnMut(&Polyhedron) -> Result<Option<T>, E>,
    ) -> Result<Option<T>, E> {
        let mut pending = vec![(region.clone(), (0..pieces.len()).collect::<Vec<_>>())];
        while let Some((region, mut unused)) = pending.pop() {
            let parts = [&[&region], context].concat();
            let Some(point) = self.sample(&parts)? else { continue };
            let mut chosen = unused.iter().position(|&piece| pieces[piece].contains(&point));
            while let (None, Some(&last)) = (chosen, unused.last()) {
                if self.is_empty(&[&parts[..], &[&pieces[last]]].concat())? {
                    unused.pop();
                } else {
                    chosen = Some(unused.len() - 1);
                }
            }
            match chosen {
                Some(at) => {
                    let piece = &pieces[unused.remove(at)];
                    pending.extend(
                        outside(region, piece, context).into_iter().map(|rest| (rest, unused.clone())),
                    );
                }
                None => {
                    if let found @ Some(_) = visit(&region)? {
                        return Ok(found);
                    }
                }
            }
        }
        Ok(None)
    }

    /// The same set inside `context`, as one polyhedron if their own constraints can describe it.
    ///
    /// Peeled, split and unrolled copies add up to a convex set again. The guess is the constraints
    /// that hold on all the pieces, and it stands if the pieces cover it.
    pub fn merge(&self, pieces: Vec<Polyhedron>, context: &[&Polyhedron]) -> Result<Vec<Polyhedron>, Limit> {
        if pieces.len() > MAX_PIECES {
            return Err(Limit::Size);
        }
        if pieces.len() < 2 {
            return Ok(pieces);
        }
        let (mut kept, mut points) = (Vec::new(), Vec::new());
        for piece in pieces {
            if let Some(point) = self.sample(&[&[&piece], context].concat())? {
                kept.push(piece);
                points.push(point);
            }
        }
        if kept.len() < 2 {
            return Ok(kept);
        }
        let (mut hull, mut tried) = (Polyhedron::default(), rustc_hash::FxHashSet::default());
        for candidate in kept.iter().flat_map(|piece| &piece.constraints).flat_map(Constraint::halves) {
            if points.iter().all(|point| candidate.holds_at(point))
                && !hull.plainly_implies(&candidate)
                && tried.insert(candidate.clone())
                && self.holds_on_all(&candidate, &kept, context, &mut points)?
            {
                hull.push(candidate);
            }
        }
        let hull = self.prune(hull, context, |_| true)?;
        Ok(if self.covers(&kept, &hull, context)? { vec![hull] } else { kept })
    }

    /// A point that says no is added to `points`.
    fn holds_on_all(
        &self,
        inequality: &Constraint,
        pieces: &[Polyhedron],
        context: &[&Polyhedron],
        points: &mut Vec<Point>,
    ) -> Result<bool, Limit> {
        let opposite = inequality.negated().into();
        for piece in pieces.iter().filter(|piece| !piece.plainly_implies(inequality)) {
            if let Some(point) = self.sample(&[&[&opposite, piece], context].concat())? {
                points.push(point);
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn covers(
        &self,
        pieces: &[Polyhedron],
        region: &Polyhedron,
        context: &[&Polyhedron],
    ) -> Result<bool, Limit> {
        let mut pending = vec![region.clone()];
        while let Some(region) = pending.pop() {
            let Some(point) = self.sample(&[&[&region], context].concat())? else { continue };
            // What is left of a region misses the piece, so no piece is taken twice on one path.
            let Some(piece) = pieces.iter().find(|piece| piece.contains(&point)) else { return Ok(false) };
            pending.extend(outside(region, piece, context));
        }
        Ok(true)
    }
}

/// Polyhedra that do not overlap and, inside `context`, make up `region` less `piece`.
fn outside(mut region: Polyhedron, piece: &Polyhedron, context: &[&Polyhedron]) -> Vec<Polyhedron> {
    let mut rests = Vec::new();
    for half in piece.constraints.iter().flat_map(Constraint::halves) {
        if !region.plainly_implies(&half) && !context.iter().any(|part| part.plainly_implies(&half)) {
            rests.push(region.clone().with(half.negated()));
            region.push(half);
        }
    }
    rests
}
