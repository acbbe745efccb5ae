//! Finds the smallest sizes in a set of points.

use presv_ir::Value;
use presv_logic::affine::{Affine, Atom};
use presv_logic::sets::{self, Constraint, Limit, Point, Polyhedron, Solver};
use presv_proof::problem::{Hint, Problem};

/// Points of the regions, best first: the one with the least sizes in total, and then others whose
/// sizes are not as degenerate, since a fault may leave no mark on an array of one cell.
pub(super) fn smallest(solver: &Solver, regions: &[Polyhedron]) -> Result<Vec<Point>, Limit> {
    let mut least = Vec::new();
    for region in regions {
        least.extend(least_point(solver, region)?.map(|point| (region, point)));
    }
    least.sort_by_key(|(_, point)| total(point));
    let mut points: Vec<_> = least.iter().take(1).map(|(_, point)| point.clone()).collect();
    for (position, (region, point)) in least.iter().enumerate().take(3) {
        let growths: &[(i128, i128)] =
            if position == 0 { &[(2, 0), (3, 1), (5, 4)] } else { &[(0, 0), (3, 1)] };
        for &(floor, growth) in growths {
            let mut larger = (*region).clone();
            for (size, value) in sizes(point) {
                let bound =
                    Constraint::at_least_zero(Affine::from(size.clone()) + -(value + growth).max(floor));
                if !solver.is_empty(&[&larger, &bound.clone().into()])? {
                    larger.push(bound);
                }
            }
            points.extend(least_point(solver, &larger)?);
        }
    }
    Ok(points)
}

/// The values that a point gives the original's variables.
pub(super) fn hint(problem: &Problem, point: &Point) -> Hint {
    let variables = &problem.kernels.original.program().variables;
    let value = |(atom, value): &(Atom, i128)| match atom {
        Atom::Param(var) => Some((*var, Value::wrapped(*value, variables.get(var.index())?.cell_type()?))),
        _ => None,
    };
    let mut scalars: Vec<_> = point.0.iter().filter_map(value).collect();
    scalars.sort_by_key(|(var, _)| *var);
    Hint { scalars, ..Hint::default() }
}

pub(super) fn total(point: &Point) -> u128 {
    sizes(point).map(|(_, value)| value.unsigned_abs()).sum()
}

pub(super) fn sizes(point: &Point) -> impl Iterator<Item = &(Atom, i128)> {
    point.0.iter().filter(|(atom, _)| matches!(atom, Atom::Param(_)))
}

fn least_point(solver: &Solver, region: &Polyhedron) -> Result<Option<Point>, Limit> {
    let Some(point) = solver.sample(&[region])? else { return Ok(None) };
    let sizes: Vec<_> = sizes(&point).map(|(size, _)| size.clone()).collect();
    sets::least_point(point, &sizes, |bounds| solver.sample(&[region, bounds])).map(Some)
}
