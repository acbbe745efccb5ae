//! Exact projection of integer sets.
//!
//! An integer `x` lies between some bounds when the ceiling of each lower bound is at most each upper
//! bound, which floors can say. A floor that holds `x` is opened into an unknown of its own first.

use presv_isl::Dim;

use super::{Constraint, Family, Layout, Limit, Polyhedron, Solver};
use crate::affine::{Affine, Atom};

impl Solver {
    /// The points for which some values of `atoms` lie in `set`. The result is exact inside
    /// `context`, which must not mention those atoms.
    pub fn project(
        &self,
        set: &Polyhedron,
        atoms: &[Atom],
        context: &[&Polyhedron],
    ) -> Result<Vec<Polyhedron>, Limit> {
        const MAX_OPENED: usize = 6;
        let (mut rest, mut pending, mut opened) = (set.clone(), atoms.to_vec(), 0);
        loop {
            pending.retain(|atom| rest.mentions(atom));
            if pending.is_empty() {
                return Ok(vec![rest]);
            }
            let mut is_multiplied = |atom: &Atom| {
                matches!(atom, Atom::Product(_)) && atom.has(&mut |inner| pending.contains(inner))
            };
            if rest.constraints.iter().any(|constraint| constraint.form.has(&mut is_multiplied)) {
                return Err(Limit::Size);
            }
            if let Some(floor) = floor_over(&rest, &pending) {
                if opened == MAX_OPENED {
                    return self.project_by_isl(set, atoms, context);
                }
                pending.push(Family::Lifted.atom(opened));
                rest = open(&rest, &floor, &Family::Lifted.form(opened));
                opened += 1;
                continue;
            }
            let easiest = (0..pending.len()).min_by_key(|&at| difficulty(&rest, &pending[at])).unwrap_or(0);
            rest = self.eliminate(rest, &pending.remove(easiest), context)?;
        }
    }

    /// Drops the constraints that pass the test and follow from the others inside `context`.
    pub fn prune(
        &self,
        mut set: Polyhedron,
        context: &[&Polyhedron],
        test: impl Fn(&Constraint) -> bool,
    ) -> Result<Polyhedron, Limit> {
        // Of two that imply each other, the simpler stays.
        set.constraints.sort_by_key(|constraint| {
            (constraint.has_floor(), !constraint.is_equality, constraint.form.terms().len())
        });
        for at in (0..set.constraints.len()).rev() {
            if test(&set.constraints[at]) {
                let doubted = set.constraints.remove(at);
                if !self.follows(&doubted, &[&[&set], context].concat())? {
                    set.constraints.insert(at, doubted);
                }
            }
        }
        Ok(set)
    }

    fn follows(&self, constraint: &Constraint, parts: &[&Polyhedron]) -> Result<bool, Limit> {
        for half in constraint.halves() {
            if !self.implies(parts, &half)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Projects out an atom that stands in no floor.
    fn eliminate(
        &self,
        mut set: Polyhedron,
        atom: &Atom,
        context: &[&Polyhedron],
    ) -> Result<Polyhedron, Limit> {
        const MAX_CONSTRAINTS: usize = 400;
        let slope = |constraint: &Constraint| i128::from(constraint.form.coefficient(atom));
        let equations =
            set.constraints.iter().filter(|constraint| constraint.is_equality && slope(constraint) != 0);
        if let Some(equation) = equations.min_by_key(|equation| slope(equation).abs()) {
            let pivot = slope(equation);
            let mut result = Polyhedron::new(set.constraints.iter().map(|constraint| {
                let form = match slope(constraint) {
                    0 => constraint.form.clone(),
                    own => {
                        constraint.form.scaled(pivot.abs()).plus_scaled(&equation.form, -own * pivot.signum())
                    }
                };
                Constraint { form, ..*constraint }
            }));
            if pivot.abs() > 1 {
                let divides = Constraint::zero(equation.form.without(atom).modulo(pivot.abs() as i64));
                if !self.follows(&divides, &[&[&result], context].concat())? {
                    result.push(divides);
                }
            }
            return Ok(result);
        }
        if difficulty(&set, atom) > (1, 2) {
            set = self.prune(set, context, |constraint| slope(constraint) != 0)?;
        }
        let (bounds, others): (Vec<_>, Vec<_>) =
            set.constraints.into_iter().partition(|constraint| slope(constraint) != 0);
        let (lower, upper): (Vec<_>, Vec<_>) = bounds.into_iter().partition(|bound| slope(bound) > 0);
        if lower.len() * upper.len() > MAX_CONSTRAINTS {
            return Err(Limit::Size);
        }
        let mut result = Polyhedron { constraints: others.clone() };
        for (low, high) in itertools::iproduct!(&lower, &upper) {
            let (rise, fall) = (slope(low), -slope(high));
            result.push(Constraint::at_least_zero(low.form.scaled(fall).plus_scaled(&high.form, rise)));
            if rise > 1 && fall > 1 {
                let least = (-&low.form.without(atom)).ceil(rise as i64);
                result.push(Constraint::at_least_zero(high.form.without(atom).plus_scaled(&least, -fall)));
            }
        }
        self.prune(result, context, |constraint| !others.contains(constraint))
    }

    fn project_by_isl(
        &self,
        set: &Polyhedron,
        atoms: &[Atom],
        context: &[&Polyhedron],
    ) -> Result<Vec<Polyhedron>, Limit> {
        self.spend(1000)?;
        let mut layout = Layout::of(self.isl()?, &[set]);
        let mut projected = layout.set(set)?;
        for atom in atoms {
            if let Some(position) = layout.dimensions.iter().position(|other| other == atom) {
                projected = projected.project_out(Dim::Set, position, 1)?;
                layout.dimensions.remove(position);
            }
        }
        let pieces = layout.polyhedra(&projected.coalesce()?)?;
        pieces.into_iter().map(|piece| self.prune(piece, context, |_| true)).collect()
    }
}

/// Equations first, then bounds that need no floor, each by how many constraints come of it.
fn difficulty(set: &Polyhedron, atom: &Atom) -> (u8, u64) {
    let (mut equation, mut counts, mut steepest) = (None::<u64>, [0, 0], [1, 1]);
    for constraint in &set.constraints {
        match constraint.form.coefficient(atom) {
            0 => {}
            slope if constraint.is_equality => {
                equation = Some(equation.unwrap_or(u64::MAX).min(slope.unsigned_abs()))
            }
            slope => {
                let side = usize::from(slope > 0);
                counts[side] += 1;
                steepest[side] = steepest[side].max(slope.abs());
            }
        }
    }
    match equation {
        Some(slope) => (0, slope),
        None => (if steepest.contains(&1) { 1 } else { 2 }, counts[0] * counts[1]),
    }
}

/// An outermost floor that holds one of the atoms.
fn floor_over(set: &Polyhedron, atoms: &[Atom]) -> Option<Atom> {
    let mut all = set.constraints.iter().flat_map(|constraint| constraint.form.terms()).map(|(atom, _)| atom);
    all.find(|atom| matches!(atom, Atom::Floor(_)) && atom.has(&mut |inner| atoms.contains(inner))).cloned()
}

/// The set with an unknown, and the two constraints that fix it, in place of a floor.
fn open(set: &Polyhedron, floor: &Atom, unknown: &Affine) -> Polyhedron {
    let mut opened = set.substitute(&|atom| (atom == floor).then(|| unknown.clone()));
    if let Atom::Floor(parts) = floor {
        let remainder = parts.0.plus_scaled(unknown, (-parts.1).into());
        opened.push(Constraint::at_least_zero(-&remainder + i128::from(parts.1 - 1)));
        opened.push(Constraint::at_least_zero(remainder));
    }
    opened
}
