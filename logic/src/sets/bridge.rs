//! Hands polyhedra to isl and reads its sets back.

use presv_isl::{Aff, BasicSet, Ctx, Dim, Number, Rows, Set, Space};

use super::{Constraint, Limit, Polyhedron};
use crate::affine::{Affine, Atom};

/// The atoms that the parameters and the dimensions of an isl set stand for.
#[derive(Clone)]
pub struct Layout<'a> {
    pub ctx: &'a Ctx,
    pub parameters: &'a [Atom],
    pub dimensions: Vec<Atom>,
}

impl<'a> Layout<'a> {
    /// A dimension for each symbol of these polyhedra.
    pub fn of(ctx: &'a Ctx, polyhedra: &[&Polyhedron]) -> Layout<'a> {
        let mut dimensions = Vec::new();
        polyhedra.iter().for_each(|polyhedron| polyhedron.collect_symbols(&mut dimensions));
        Layout { ctx, parameters: &[], dimensions }
    }

    pub fn set(&self, polyhedron: &Polyhedron) -> Result<Set, Limit> {
        self.union(std::slice::from_ref(polyhedron))
    }

    pub fn union(&self, polyhedra: &[Polyhedron]) -> Result<Set, Limit> {
        let names: Vec<_> = (0..self.parameters.len()).map(|position| format!("p{position}")).collect();
        let space = Space::set(self.ctx, names.len(), self.dimensions.len())?.with_param_names(&names)?;
        let mut union = Set::empty(&space)?;
        for polyhedron in polyhedra {
            let mut columns: Vec<_> = self.parameters.iter().chain(&self.dimensions).cloned().collect();
            let mut rows = Rows::default();
            for constraint in &polyhedron.constraints {
                let row = row(&constraint.form, &mut columns, &mut rows)?;
                if constraint.is_equality { &mut rows.equalities } else { &mut rows.inequalities }.push(row);
            }
            union = union.union(&BasicSet::from_rows(&space, &rows)?.to_set()?)?;
        }
        Ok(union)
    }

    pub fn polyhedra(&self, set: &Set) -> Result<Vec<Polyhedron>, Limit> {
        let read = |piece: BasicSet| {
            let constraints = piece.constraints()?.into_iter().map(|constraint| {
                Ok(Constraint {
                    form: self.form(&constraint.aff()?)?.0,
                    is_equality: constraint.is_equality()?,
                })
            });
            Ok(Polyhedron::new(constraints.collect::<Result<Vec<_>, Limit>>()?))
        };
        set.compute_divs()?.basic_sets()?.into_iter().map(read).collect()
    }

    /// A function as a numerator and a denominator.
    fn form(&self, function: &Aff) -> Result<(Affine, i64), Limit> {
        let denominator = function.denominator()?;
        let numerator = |number| match number {
            Number::Integer(whole) => whole.checked_mul(denominator).ok_or(Limit::Size),
            Number::Fraction(top, bottom) => top.checked_mul(denominator / bottom).ok_or(Limit::Size),
            _ => Err(Limit::Size),
        };
        let mut form = Affine::from(numerator(function.constant()?)?);
        for (kind, atoms) in [(Dim::Param, self.parameters), (Dim::In, &self.dimensions)] {
            if function.dim(kind)? != atoms.len() {
                return Err(Limit::Size);
            }
            for (position, atom) in atoms.iter().enumerate() {
                form =
                    form.plus_scaled(&atom.clone().into(), numerator(function.coefficient(kind, position)?)?);
            }
        }
        for position in 0..function.dim(Dim::Div)? {
            let coefficient = numerator(function.coefficient(Dim::Div, position)?)?;
            if coefficient != 0 {
                let (inner, divisor) = self.form(&function.div(position)?)?;
                form = form.plus_scaled(&inner.floor(divisor), coefficient);
            }
        }
        Ok((form, denominator.try_into().map_err(|_| Limit::Size)?))
    }
}

/// The row of a form. A floor that is new becomes an existential variable.
fn row(form: &Affine, columns: &mut Vec<Atom>, rows: &mut Rows) -> Result<Vec<i128>, Limit> {
    let mut cells = vec![form.offset()];
    for (atom, coefficient) in form.terms() {
        let column = match (columns.iter().position(|other| other == atom), atom) {
            (_, Atom::TooLarge) => return Err(Limit::Size),
            (Some(column), _) => column,
            (None, Atom::Floor(floor)) => {
                let mut above = row(&floor.0, columns, rows)?;
                above.resize(1 + columns.len(), 0);
                above.push((-floor.1).into());
                let mut below: Vec<_> = above.iter().map(|cell| -cell).collect();
                below[0] += i128::from(floor.1 - 1);
                rows.inequalities.extend([above, below]);
                rows.existentials += 1;
                columns.push(atom.clone());
                columns.len() - 1
            }
            (None, _) => return Err(Limit::Size),
        };
        cells.resize(cells.len().max(column + 2), 0);
        cells[1 + column] = (*coefficient).into();
    }
    Ok(cells)
}
