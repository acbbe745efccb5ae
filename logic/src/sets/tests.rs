//! Holds the set operations to isl's on random polyhedra.

use std::time::Duration;

use presv_ir::Deadline;
use presv_isl::Dim;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use super::{Constraint, Layout, Limit, Polyhedron, Solver};
use crate::affine::{Affine, Atom};

fn random(rng: &mut SmallRng, constraints: usize) -> Polyhedron {
    let form = |rng: &mut SmallRng| {
        (0..3).fold(Affine::from(rng.random_range(-9..20)), |sum, depth| {
            sum.plus_scaled(&Atom::Counter(depth).into(), [0, 0, 1, -1, 2, -3, 4, -8][rng.random_range(0..8)])
        })
    };
    Polyhedron::new((0..constraints).map(|_| {
        let floor = if rng.random_ratio(1, 8) { form(rng).floor(3).scaled(2) } else { Affine::default() };
        Constraint { form: &form(rng) + &floor, is_equality: rng.random_ratio(1, 8) }
    }))
}

fn with_solver(rounds: usize, test: impl Fn(&Solver, &Layout<'_>, &mut SmallRng) -> Result<(), Limit>) {
    let (solver, mut rng) =
        (Solver::new(Deadline::after(Duration::from_secs(600))), SmallRng::seed_from_u64(1));
    let layout = Layout {
        ctx: solver.isl().unwrap(),
        parameters: &[],
        dimensions: (0..3).map(Atom::Counter).collect(),
    };
    (0..rounds).try_for_each(|_| test(&solver, &layout, &mut rng)).unwrap();
}

#[test]
fn emptiness_and_samples() {
    with_solver(4000, |solver, layout, rng| {
        let set = random(rng, 6);
        let sample = solver.sample(&[&set])?;
        assert_eq!(sample.is_none(), layout.set(&set)?.is_empty()?, "{set:?}");
        assert!(sample.is_none_or(|point| set.contains(&point)), "{set:?}");
        Ok(())
    });
}

#[test]
fn projections_are_exact() {
    with_solver(300, |solver, layout, rng| {
        let set = random(rng, 4);
        let pieces = solver.project(&set, &[Atom::Counter(2)], &[])?;
        assert!(layout.union(&pieces)?.is_equal(&layout.set(&set)?.eliminate(Dim::Set, 2, 1)?)?, "{set:?}");
        Ok(())
    });
}

#[test]
fn merging_and_subtracting_keep_the_points() {
    with_solver(200, |solver, layout, rng| {
        let (whole, cut) = (random(rng, 2), random(rng, 2));
        let mut pieces = Vec::new();
        solver.find_uncovered(&whole, std::slice::from_ref(&cut), &[], &mut |rest| {
            pieces.push(rest.clone());
            Ok::<_, Limit>(None::<()>)
        })?;
        assert!(layout.union(&pieces)?.is_equal(&layout.set(&whole)?.subtract(&layout.set(&cut)?)?)?);
        pieces.extend(rng.random_bool(0.5).then(|| Polyhedron::meet(&[&whole, &cut])));
        assert!(layout.union(&solver.merge(pieces.clone(), &[])?)?.is_equal(&layout.union(&pieces)?)?);
        Ok(())
    });
}
