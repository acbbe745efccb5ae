//! Shows that an integer of the transformed side fits, because the original computes one as large.
//!
//! That reaches `i * n + j`, of which the solver knows nothing. Both integers are written as digits,
//! with the lengths of rows as bases. No base is negative, so larger digits make a larger number.

use itertools::Itertools;
use presv_flow::nest::{Check, CheckKind, Node};
use presv_flow::sizes::MOST_CELLS;
use presv_ir::{Scalar, Side};
use presv_logic::affine::{Affine, Atom, Cond, Term};
use presv_logic::sets::{Constraint, Family, Polyhedron};

use super::flat::{divide, likely_rows, row_length};
use super::prover::Subject;
use super::spaces::counters;
use super::{Checked, Fault, IterationSpace, Prover};

/// The term fits the type wherever it is `reached`, inside `within`. With `arrays`, no subscript that
/// the original computes in 32 bits passes [`MOST_CELLS`].
pub(super) fn require_fit(
    prover: &Prover<'_>,
    (term, ty): (&Term, Scalar),
    (reached, within): (&Cond, &Polyhedron),
    arrays: bool,
    subject: Subject,
    fault: &dyn Fn() -> Fault,
) -> Checked {
    let context = [&prover.known, within];
    for (condition, form) in term.cases() {
        let (bases, cases) =
            (bases(&form), prover.solver.cases(&Cond::all([reached.clone(), condition]), &context)?);
        let natural = Cond::all(bases.iter().cloned().map(Cond::at_least_zero));
        for case in &cases {
            prover.require(&natural, &[case, &prover.known, within], subject, fault)?;
        }
        for (sign, room) in rooms(&form, ty.range()) {
            let pieces = natural_numbers(prover, &bases, sign, arrays, subject)?;
            let Some(digits) = digits(&room, &bases, 0) else { return Err(fault().without_points()) };
            for case in &cases {
                let number = Polyhedron::new(gaps(&digits).map(Constraint::zero));
                prover.require_cover(
                    &Polyhedron::meet(&[case, &number]),
                    &pieces,
                    &context,
                    subject,
                    fault,
                )?;
            }
        }
    }
    Ok(())
}

pub(super) fn is_varying_product(atom: &Atom) -> bool {
    matches!(atom, Atom::Product(pair) if pair.0.has_counter())
}

/// Sets of digits, as the `Cell` unknowns, whose numbers are not negative where the original is defined.
/// They come from the room that its integers have towards the end of this `sign`.
fn natural_numbers(
    prover: &Prover<'_>,
    bases: &[Affine],
    sign: i128,
    arrays: bool,
    subject: Subject,
) -> Checked<Vec<Polyhedron>> {
    let at_least = |digits: &[Affine]| Polyhedron::new(gaps(digits).map(Constraint::at_least_zero));
    let shifts: &[i128] = if bases.is_empty() { &[0] } else { &[0, 1, -1] };
    let zeros = shifts.iter().filter_map(|&shift| digits(&Affine::default(), bases, shift));
    let mut pieces: Vec<_> = zeros.map(|digits| at_least(&digits)).collect();
    for space in IterationSpace::list(&prover.sides.nests.original, Side::Original, |node| {
        matches!(node, Node::Check(_))
    }) {
        let Node::Check(Check {
            holds, or_fits: Some((Term::Affine(form), ty)), kind, certain: true, ..
        }) = space.site.node
        else {
            continue;
        };
        let most = i128::from(MOST_CELLS - 1);
        let range = match kind {
            CheckKind::Subscript(_) if arrays && ty.size() <= 4 && form.has_counter() => Some((-most, most)),
            CheckKind::Overflow if form.has(&mut |atom| matches!(atom, Atom::Product(_))) => ty.range(),
            _ => None,
        };
        let Some((_, room)) = rooms(form, range).find(|room| room.0 == sign) else { continue };
        let reached = Cond::all([space.domain().clone(), holds.negated()]);
        for digits in shifts.iter().filter_map(|&shift| digits(&room, bases, shift)) {
            for case in prover.solver.cases(&reached, &[&prover.known])? {
                let larger = Polyhedron::meet(&[&case, &at_least(&digits)]);
                pieces.extend(prover.project(
                    &larger,
                    &counters(space.loops.len()),
                    &[&prover.known],
                    subject,
                )?);
            }
        }
    }
    Ok(pieces.into_iter().unique().collect())
}

/// How far a form is from each end of a range, each with the sign of that end.
fn rooms(form: &Affine, range: Option<(i128, i128)>) -> impl Iterator<Item = (i128, Affine)> {
    range.map(|(low, high)| [(-1, form.clone() + -low), (1, -form + high)]).into_iter().flatten()
}

/// The lengths of rows that take the products of counters out of a form, innermost first.
fn bases(form: &Affine) -> Vec<Affine> {
    const MAX_RANK: usize = 8;
    let (mut rest, mut bases) = (form.clone(), Vec::new());
    while let Some(length) = row_length(&Term::Affine(rest.clone())).filter(|_| bases.len() < MAX_RANK) {
        rest = divide(&rest, &length).0;
        bases.push(length);
    }
    bases
}

/// The digits of a number, lowest first. The lowest lends `shift` rows to the next.
fn digits(number: &Affine, bases: &[Affine], mut shift: i128) -> Option<Vec<Affine>> {
    let (mut rest, mut digits) = (number.clone(), Vec::new());
    for base in bases {
        let (row, column) = divide(&rest, base);
        let rows = likely_rows(&column, base) + std::mem::take(&mut shift);
        digits.push(column.plus_scaled(base, -rows));
        rest = row + rows;
    }
    digits.push(rest);
    (!digits.iter().any(|digit| digit.has(&mut is_varying_product))).then_some(digits)
}

/// Each `Cell` unknown less its digit.
fn gaps(digits: &[Affine]) -> impl Iterator<Item = Affine> {
    digits.iter().enumerate().map(|(position, digit)| &Family::Cell.form(position) - digit)
}
