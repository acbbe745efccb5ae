//! Holds the set operations to isl's on random polyhedra.

use std::time::Duration;

use itertools::Itertools;
use presv_ir::Deadline;
use presv_isl::Dim;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::{Constraint, Layout, Limit, Polyhedron, Solver};
use crate::affine::{Affine, Atom, Cond};

fn form() -> impl Strategy<Value = Affine> {
    let factor = prop::sample::select(&[0, 0, 1, -1, 2, -3, 4, -8][..]);
    (-9..20_i128, prop::array::uniform3(factor)).prop_map(|(constant, factors)| {
        (0..).zip(factors).fold(constant.into(), |sum: Affine, (depth, factor)| {
            sum.plus_scaled(&Atom::Counter(depth).into(), factor)
        })
    })
}

fn polyhedron(constraints: usize) -> impl Strategy<Value = Polyhedron> {
    let parts = (form(), prop::option::weighted(0.125, form()), prop::bool::weighted(0.125));
    let constraint = parts.prop_map(|(form, dividend, is_equality)| Constraint {
        form: form.plus_scaled(&dividend.unwrap_or_default().floor(3), 2),
        is_equality,
    });
    prop::collection::vec(constraint, constraints).prop_map(Polyhedron::new)
}

/// `holds` must give true for so many values of the strategy.
fn check<S: Strategy>(
    cases: u32,
    values: S,
    holds: impl Fn(&Solver, &Layout<'_>, S::Value) -> Result<bool, Limit>,
) {
    let solver = Solver::new(Deadline::after(Duration::from_secs(600)));
    let dimensions = (0..3).map(Atom::Counter).collect();
    let layout = Layout { ctx: solver.isl().unwrap(), parameters: &[], dimensions };
    let config = ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    };
    let outcome = TestRunner::new(config).run(&values, |value| {
        prop_assert_eq!(holds(&solver, &layout, value), Ok(true));
        Ok(())
    });
    outcome.unwrap();
}

#[test]
fn emptiness_and_samples() {
    check(4000, polyhedron(6), |solver, layout, set| {
        let sample = solver.sample(&[&set])?;
        Ok(sample.is_none() == layout.set(&set)?.is_empty()?
            && sample.is_none_or(|point| set.contains(&point)))
    });
}

#[test]
fn points_of_disjunctions() {
    let unions = prop::collection::vec(prop::collection::vec(polyhedron(2), 2), 3);
    check(300, (unions, polyhedron(2)), |solver, layout, (unions, bounds)| {
        let conditions =
            unions.iter().map(|it| Cond::any(it.iter().map(Polyhedron::to_condition))).collect_vec();
        let whole = unions
            .iter()
            .try_fold(layout.set(&bounds)?, |set, it| Ok::<_, Limit>(set.intersect(&layout.union(it)?)?))?;
        Ok(match solver.satisfy(&conditions, bounds.to_condition().conjuncts(), &mut |_| {})? {
            None => whole.is_empty()?,
            Some(point) => {
                bounds.contains(&point)
                    && unions.iter().all(|union| union.iter().any(|it| it.contains(&point)))
            }
        })
    });
}

#[test]
fn projections_are_exact() {
    check(300, polyhedron(4), |solver, layout, set| {
        let pieces = solver.project(&set, &[Atom::Counter(2)], &[])?;
        Ok(layout.union(&pieces)?.is_equal(&layout.set(&set)?.eliminate(Dim::Set, 2, 1)?)?)
    });
}

#[test]
fn merging_and_subtracting_keep_the_points() {
    check(200, (polyhedron(2), polyhedron(2), any::<bool>()), |solver, layout, (whole, cut, refills)| {
        let mut pieces = Vec::new();
        solver.find_uncovered(&whole, std::slice::from_ref(&cut), &[], &mut |rest| {
            pieces.push(rest.clone());
            Ok::<_, Limit>(None::<()>)
        })?;
        let subtracts =
            layout.union(&pieces)?.is_equal(&layout.set(&whole)?.subtract(&layout.set(&cut)?)?)?;
        pieces.extend(refills.then(|| Polyhedron::meet(&[&whole, &cut])));
        Ok(subtracts
            && layout.union(&solver.merge(pieces.clone(), &[])?)?.is_equal(&layout.union(&pieces)?)?)
    });
}
