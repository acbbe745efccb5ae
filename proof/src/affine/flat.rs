//! Turns the flattened subscript `i * n + j` into the two subscripts `i` and `j`.
//!
//! Where `0 <= j < n`, two flattened subscripts are equal exactly when both of their parts are. That
//! is proved for every access to the array and to its partner, so nothing else needs to know.

use std::collections::BTreeMap;

use presv_flow::nest::{Access, Node, Store};
use presv_ir::Side;
use presv_logic::affine::{Affine, Atom, Cond, Term};

use super::{AccessEvent, Checked, Fault, IterationSpace, Prover, Sides, Stop};

/// New forms of accesses, by side and statement, in the order of `for_each_access_mut`.
pub(super) type Changes = BTreeMap<(Side, usize), Vec<Access>>;

/// Splits one more subscript of each array that needs it. No changes mean that all are affine.
pub(super) fn split_once(prover: &Prover<'_>) -> Checked<Changes> {
    let sides = prover.sides;
    let name = |side, store| {
        if side == Side::Original {
            (side, store)
        } else {
            sides.partner(store).map_or((side, store), |partner| (Side::Original, partner))
        }
    };
    let mut strides = BTreeMap::new();
    for side in Side::PAIR.both() {
        for node in &sides.nests.of(side).body {
            node.walk(&mut |node| {
                let Node::Statement(statement) = node else { return };
                for access in
                    statement.reads().into_iter().map(|(access, _)| access).chain([&statement.target])
                {
                    if let Some(found) = stride(access) {
                        strides.entry(name(side, access.store)).or_insert(found);
                    }
                }
            });
        }
    }
    let mut changes = Changes::new();
    for side in Side::PAIR.both().into_iter().filter(|_| !strides.is_empty()) {
        for (space, statement) in IterationSpace::statements(sides.nests.of(side), side) {
            let mut accesses = Vec::new();
            statement.clone().for_each_access_mut(&mut |access| accesses.push(access.clone()));
            for access in &mut accesses {
                if let Some((position, stride)) = strides.get(&name(side, access.store)) {
                    *access = split(prover, &space, access, *position, stride)?;
                }
            }
            changes.insert((side, statement.id), accesses);
        }
    }
    Ok(changes)
}

pub(super) fn apply(sides: &mut Sides<'_>, mut changes: Changes) {
    for (side, nest) in
        [(Side::Original, &mut sides.nests.original), (Side::Transformed, &mut sides.nests.transformed)]
    {
        for node in &mut nest.body {
            node.walk_mut(&mut |node| {
                let Node::Statement(statement) = node else { return };
                let mut accesses = changes.remove(&(side, statement.id)).into_iter().flatten();
                statement.for_each_access_mut(&mut |access| {
                    accesses.next().into_iter().for_each(|new| *access = new)
                });
            });
        }
    }
    sides.list_stores();
}

/// A subscript that multiplies a counter by parameters, with a length of rows to try for it.
fn stride(access: &Access) -> Option<(usize, Affine)> {
    access
        .subscripts
        .iter()
        .enumerate()
        .find_map(|(position, subscript)| Some((position, row_length(subscript)?)))
}

pub(super) fn row_length(subscript: &Term) -> Option<Affine> {
    let mut lengths = Vec::new();
    subscript.has(&mut |atom| {
        if let Atom::Product(pair) = atom
            && pair.0.has_counter()
        {
            lengths.push(pair.1.clone());
        }
        false
    });
    // In `i * m * p + j * p + k`, only `p` divides every product.
    let is_affine = |form: &Affine| !form.has(&mut |atom| matches!(atom, Atom::Product(_)));
    let fits =
        |length: &&Affine| subscript.as_affine().is_some_and(|form| is_affine(&divide(form, length).1));
    lengths.iter().find(fits).or(lengths.first()).cloned()
}

/// The whole rows that a column seems to hold: `a[k - n]` is a row further up.
pub(super) fn likely_rows(column: &Affine, length: &Affine) -> i128 {
    length.terms().first().map_or(0, |(first, own)| i128::from(column.coefficient(first) / own))
}

/// A row and a column with `form = row * length + column`.
pub(super) fn divide(form: &Affine, length: &Affine) -> (Affine, Affine) {
    let (mut row, mut column) = (Affine::default(), form.clone());
    for (atom, coefficient) in form.terms() {
        let Atom::Product(pair) = atom else { continue };
        let quotient = |(factor, other): (&Affine, &Affine)| {
            let (quotient, rest) = divide(factor, length);
            let ratio = length.terms().first().map_or(0, |(first, own)| rest.coefficient(first) / own);
            (rest == length.scaled(ratio.into()))
                .then(|| (quotient + i128::from(ratio)).times(other))
                .flatten()
        };
        if let Some(part) = [(&pair.1, &pair.0), (&pair.0, &pair.1)].into_iter().find_map(quotient) {
            row = row.plus_scaled(&part, (*coefficient).into());
            column = column.without(atom);
        }
    }
    (row, column)
}

fn split(
    prover: &Prover<'_>,
    space: &IterationSpace<'_>,
    access: &Access,
    position: usize,
    length: &Affine,
) -> Checked<Access> {
    let refuse = || {
        Stop::Scope(space.side, access.span, "this subscript is not affine, nor a row and a column".into())
    };
    let form = access.subscripts.get(position).and_then(Term::as_affine).ok_or_else(refuse)?;
    let (row, column) = divide(form, length);
    if column.has(&mut |atom| matches!(atom, Atom::Product(pair) if pair.0.has_counter()))
        || !matches!(access.store, Store::Var(_))
    {
        return Err(refuse());
    }
    let row_length = Term::Affine(length.clone());
    let likely = likely_rows(&column, length);
    for shift in [likely, likely - 1, likely + 1] {
        let (row, column) =
            (Term::Affine(row.clone() + shift), Term::Affine(column.plus_scaled(length, -shift)));
        let is_in_row =
            Cond::all([Cond::at_most(&Term::constant(0), &column), Cond::less(&column, &row_length)]);
        let subject = ("a flattened subscript stays in its row", space.side, access.span);
        match prover.require_at(&is_in_row, space, subject, || {
            Fault::OutOfBounds(AccessEvent::new(space, access, false, None))
        }) {
            Err(Stop::Failed(_)) => continue,
            outcome => outcome?,
        }
        let whole =
            access.extents[position].as_ref().and_then(Term::as_affine).map(|extent| divide(extent, length));
        let rows =
            whole.filter(|(_, rest)| rest.as_constant() == Some(0)).map(|(rows, _)| Term::Affine(rows));
        let is_lost = access.extents[position].is_some() && rows.is_none();
        if is_lost && space.side == Side::Transformed && !prover.sides.same_extents.contains(&access.store) {
            break;
        }
        let (mut split, mut extents) = (access.clone(), access.extents.to_vec());
        split.subscripts.splice(position..=position, [row, column]);
        extents.splice(position..=position, [rows, Some(row_length)]);
        split.extents = extents.into();
        return Ok(split);
    }
    Err(refuse())
}
