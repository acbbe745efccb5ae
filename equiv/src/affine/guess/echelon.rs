//! Gaussian elimination over the integers, without fractions.

use presv_logic::affine::{Affine, Atom};
use presv_logic::sets::Family;

/// Equations solved for the `First` unknowns.
#[derive(Clone, Default)]
pub(super) struct Echelon {
    /// Each unknown stands in its own form alone.
    solved: Vec<(Atom, Affine)>,
    /// What is left of the equations that fix no unknown.
    pub leftovers: Vec<Affine>,
}

impl Echelon {
    /// `None` when the numbers grow too large.
    pub fn of(equations: &[Affine]) -> Option<Echelon> {
        let mut echelon = Echelon::default();
        equations.iter().try_for_each(|equation| echelon.add(equation))?;
        Some(echelon)
    }

    pub fn add(&mut self, equation: &Affine) -> Option<()> {
        let rest =
            self.solved.iter().fold(equation.clone(), |rest, (unknown, form)| cancel(&rest, form, unknown));
        let unknown = rest
            .terms()
            .iter()
            .map(|(atom, _)| atom)
            .rfind(|atom| Family::First.position(atom).is_some())
            .cloned();
        match unknown {
            _ if rest.is_too_large() => return None,
            Some(unknown) => {
                self.solved.iter_mut().for_each(|(_, form)| *form = cancel(form, &rest, &unknown));
                self.solved.push((unknown, rest));
            }
            None if rest.as_constant() == Some(0) => {}
            None => self.leftovers.push(rest),
        }
        Some(())
    }

    pub fn is_contradictory(&self) -> bool {
        self.leftovers.iter().any(|rest| rest.as_constant().is_some())
    }

    /// One unknown as a numerator and a denominator, if it is fixed.
    pub fn value(&self, position: usize) -> Option<(Affine, i64)> {
        let unknown = Family::First.atom(position);
        let (_, form) = self.solved.iter().find(|(own, _)| *own == unknown)?;
        let (coefficient, rest) = (form.coefficient(&unknown), form.without(&unknown));
        let is_fixed = !rest.has(&mut |atom| matches!(atom, Atom::Free(_) | Atom::TooLarge));
        is_fixed.then(|| (rest.scaled((-coefficient.signum()).into()), coefficient.abs()))
    }

    pub fn solution(&self, unknowns: usize) -> Option<Vec<(Affine, i64)>> {
        (0..unknowns).map(|position| self.value(position)).collect()
    }
}

/// A combination of two equations that lacks an atom of the second, with no common factor.
pub(super) fn cancel(equation: &Affine, by: &Affine, atom: &Atom) -> Affine {
    match equation.coefficient(atom) {
        0 => equation.clone(),
        own => lowest_terms(equation.scaled(by.coefficient(atom).into()).plus_scaled(by, (-own).into())),
    }
}

pub(super) fn lowest_terms(equation: Affine) -> Affine {
    match num_integer::gcd(i128::from(equation.content()), equation.offset()) {
        factor if factor > 1 && equation.content() > 0 => equation.floor(factor as i64),
        _ => equation,
    }
}
