//! Conjunctions of affine constraints, and points.

use crate::affine::{Affine, Atom, Cond};

/// The integer points that meet all of some constraints.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polyhedron {
    pub constraints: Vec<Constraint>,
}

/// `form == 0` or `form >= 0`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Constraint {
    pub form: Affine,
    pub is_equality: bool,
}

/// Values of parameters, counters, unknowns and products. Those not listed are 0.
#[derive(Clone, Debug, Default)]
pub struct Point(pub Vec<(Atom, i128)>);

impl Point {
    pub fn get(&self, atom: &Atom) -> i128 {
        self.0.iter().find(|(other, _)| other == atom).map_or(0, |&(_, value)| value)
    }

    pub fn values(&self) -> impl Fn(&Atom) -> Option<i128> {
        |atom| Some(self.get(atom))
    }
}

impl Constraint {
    pub fn at_least_zero(form: Affine) -> Constraint {
        Constraint { form, is_equality: false }
    }

    pub fn zero(form: Affine) -> Constraint {
        Constraint { form, is_equality: true }
    }

    /// `None` for a condition that is no plain constraint.
    pub fn of(condition: &Cond) -> Option<Constraint> {
        match condition {
            Cond::AtLeastZero(form) => Some(Constraint::at_least_zero(form.clone())),
            Cond::Zero(form) => Some(Constraint::zero(form.clone())),
            _ => (*condition == Cond::FALSE).then(|| Constraint::at_least_zero((-1).into())),
        }
    }

    pub fn into_condition(self) -> Cond {
        if self.is_equality { Cond::zero(self.form) } else { Cond::at_least_zero(self.form) }
    }

    /// One or two inequalities that together say the same.
    pub fn halves(&self) -> impl Iterator<Item = Constraint> + use<> {
        let opposite = self.is_equality.then(|| -&self.form);
        [self.form.clone()].into_iter().chain(opposite).map(Constraint::at_least_zero)
    }

    /// The opposite of an inequality.
    pub fn negated(&self) -> Constraint {
        Constraint::at_least_zero(-&self.form + -1)
    }

    pub fn holds_at(&self, point: &Point) -> bool {
        self.form
            .evaluate(&point.values())
            .is_some_and(|value| value == 0 || (value > 0 && !self.is_equality))
    }

    pub fn has_floor(&self) -> bool {
        self.form.terms().iter().any(|(atom, _)| matches!(atom, Atom::Floor(_)))
    }

    /// Does it imply an inequality that differs from it in the constant alone?
    fn implies(&self, inequality: &Constraint) -> bool {
        let (own, other) = (&self.form, &inequality.form);
        let is_same = own.terms() == other.terms() && own.offset() <= other.offset();
        let is_mirrored = || self.is_equality && are_opposite(own, other) && sum_of_offsets(own, other) >= 0;
        (is_same || is_mirrored()) && !own.is_too_large()
    }
}

impl Polyhedron {
    pub fn new(constraints: impl IntoIterator<Item = Constraint>) -> Polyhedron {
        let mut polyhedron = Polyhedron::default();
        constraints.into_iter().for_each(|constraint| polyhedron.push(constraint));
        polyhedron
    }

    /// The conjuncts of a condition that are plain constraints. It holds all the condition's points.
    pub fn around(condition: &Cond) -> Polyhedron {
        Polyhedron::new(condition.conjuncts().iter().filter_map(Constraint::of))
    }

    pub fn to_condition(&self) -> Cond {
        Cond::all(self.constraints.iter().cloned().map(Constraint::into_condition))
    }

    /// The intersection of several.
    pub fn meet(parts: &[&Polyhedron]) -> Polyhedron {
        let Some((first, others)) = parts.split_first() else { return Polyhedron::default() };
        let mut meet = (*first).clone();
        others.iter().flat_map(|part| &part.constraints).for_each(|constraint| meet.push(constraint.clone()));
        meet
    }

    pub fn with(mut self, constraint: Constraint) -> Polyhedron {
        self.push(constraint);
        self
    }

    /// Adds a constraint. Of two parallel inequalities only the tighter stays.
    pub fn push(&mut self, constraint: Constraint) {
        let normal = constraint.into_condition();
        let new = match normal {
            Cond::Zero(form) => Constraint::zero(form),
            Cond::AtLeastZero(form) => Constraint::at_least_zero(form),
            _ if normal == Cond::TRUE => return,
            _ => Constraint::at_least_zero((-1).into()),
        };
        if new.is_equality {
            self.constraints.retain(|old| old.is_equality || !new.implies(old));
            if !self.constraints.contains(&new) {
                self.constraints.push(new);
            }
        } else if !self.plainly_implies(&new) {
            self.constraints.retain(|old| old.is_equality || !new.implies(old));
            let closes = |old: &Constraint| {
                !old.is_equality
                    && are_opposite(&old.form, &new.form)
                    && sum_of_offsets(&old.form, &new.form) == 0
            };
            if self.constraints.iter().any(closes) {
                self.push(Constraint::zero(new.form))
            } else {
                self.constraints.push(new)
            }
        }
    }

    /// Does a single constraint imply this inequality?
    pub fn plainly_implies(&self, inequality: &Constraint) -> bool {
        self.constraints.iter().any(|own| own.implies(inequality))
    }

    pub fn contains(&self, point: &Point) -> bool {
        self.constraints.iter().all(|constraint| constraint.holds_at(point))
    }

    pub fn mentions(&self, atom: &Atom) -> bool {
        self.constraints.iter().any(|constraint| constraint.form.mentions(atom))
    }

    pub fn substitute(&self, value: &impl Fn(&Atom) -> Option<Affine>) -> Polyhedron {
        Polyhedron::new(
            self.constraints.iter().map(|old| Constraint { form: old.form.substitute(value), ..*old }),
        )
    }

    /// Adds to `symbols` the atoms, other than floors, that it depends on.
    pub fn collect_symbols(&self, symbols: &mut Vec<Atom>) {
        fn collect(form: &Affine, symbols: &mut Vec<Atom>) {
            for (atom, _) in form.terms() {
                match atom {
                    Atom::Floor(floor) => collect(&floor.0, symbols),
                    _ if symbols.contains(atom) => {}
                    _ => symbols.push(atom.clone()),
                }
            }
        }
        self.constraints.iter().for_each(|constraint| collect(&constraint.form, symbols));
    }
}

impl From<Constraint> for Polyhedron {
    fn from(constraint: Constraint) -> Polyhedron {
        Polyhedron { constraints: vec![constraint] }
    }
}

fn are_opposite(left: &Affine, right: &Affine) -> bool {
    let (left, right) = (left.terms(), right.terms());
    left.len() == right.len()
        && left.iter().zip(right).all(|(left, right)| left.1 == -right.1 && left.0 == right.0)
}

fn sum_of_offsets(left: &Affine, right: &Affine) -> i128 {
    left.offset().saturating_add(right.offset())
}
