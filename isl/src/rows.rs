//! Sets and maps from rows of coefficients and back, without text.

use crate::{Aff, BasicMap, BasicSet, Ctx, Dim, LocalSpace, Result, Space};

/// A conjunction of constraints. A row holds the constant, then the coefficients of the
/// parameters, the dimensions (a map's inputs first) and the existential variables. Zeros at the
/// end may be left off.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rows {
    pub existentials: usize,
    /// Each is zero.
    pub equalities: Vec<Vec<i128>>,
    /// Each is at least zero.
    pub inequalities: Vec<Vec<i128>>,
}

impl BasicSet {
    pub fn from_rows(space: &Space, rows: &Rows) -> Result<BasicSet> {
        let (equalities, inequalities) = matrices(space, &[Dim::Param, Dim::Set], rows)?;
        let (equalities, inequalities) = (&equalities, &inequalities);
        let (constant, params, dims, divs) = (CONSTANT, Dim::Param, Dim::Set, Dim::Div);
        call!(space.ctx(), "isl_basic_set_from_constraint_matrices", take, []
            space: &Space, equalities: &Matrix, inequalities: &Matrix,
            constant: i32, params: Dim, dims: Dim, divs: Dim => BasicSet)
    }

    pub fn to_rows(&self) -> Result<Rows> {
        Ok(Rows {
            existentials: self.dim(Dim::Div)?,
            equalities: self.matrix(true)?.rows()?,
            inequalities: self.matrix(false)?.rows()?,
        })
    }

    fn matrix(&self, equalities: bool) -> Result<Matrix> {
        let (set, constant, params, dims, divs) = (self, CONSTANT, Dim::Param, Dim::Set, Dim::Div);
        if equalities {
            call!(self.ctx(), "isl_basic_set_equalities_matrix", keep, []
                set: &BasicSet, constant: i32, params: Dim, dims: Dim, divs: Dim => Matrix)
        } else {
            call!(self.ctx(), "isl_basic_set_inequalities_matrix", keep, []
                set: &BasicSet, constant: i32, params: Dim, dims: Dim, divs: Dim => Matrix)
        }
    }
}

impl BasicMap {
    pub fn from_rows(space: &Space, rows: &Rows) -> Result<BasicMap> {
        let (equalities, inequalities) = matrices(space, &[Dim::Param, Dim::In, Dim::Out], rows)?;
        let (equalities, inequalities) = (&equalities, &inequalities);
        let (constant, params, inputs, outputs, divs) = (CONSTANT, Dim::Param, Dim::In, Dim::Out, Dim::Div);
        call!(space.ctx(), "isl_basic_map_from_constraint_matrices", take, []
            space: &Space, equalities: &Matrix, inequalities: &Matrix,
            constant: i32, params: Dim, inputs: Dim, outputs: Dim, divs: Dim => BasicMap)
    }

    pub fn to_rows(&self) -> Result<Rows> {
        self.wrap()?.to_rows()
    }
}

impl Aff {
    /// The function on a set space with this row: the constant, the parameters, the dimensions.
    pub fn from_row(domain: &Space, row: &[i128]) -> Result<Aff> {
        let params = domain.dim(Dim::Param)?;
        let mut function = Aff::value(&LocalSpace::from_space(domain)?, row.first().copied().unwrap_or(0))?;
        for (at, &value) in row.iter().skip(1).enumerate().filter(|&(_, &value)| value != 0) {
            let (kind, position) = if at < params { (Dim::Param, at) } else { (Dim::In, at - params) };
            function = function.set_coefficient(kind, position, value)?;
        }
        Ok(function)
    }
}

/// `isl_dim_cst`.
const CONSTANT: i32 = 0;

object!(Matrix "isl_mat_");
methods! { Matrix "isl_mat_"
    create {
        alloc(rows: usize, columns: usize) -> Matrix;
    }
    keep {
        row_count() -> usize = "rows";
        column_count() -> usize = "cols";
        element(row: usize, column: usize) -> i128 = "get_element_val";
    }
}

fn matrices(space: &Space, kinds: &[Dim], rows: &Rows) -> Result<(Matrix, Matrix)> {
    let width = 1 + rows.existentials + kinds.iter().map(|&kind| space.dim(kind)).sum::<Result<usize>>()?;
    Ok((
        Matrix::new(space.ctx(), &rows.equalities, width)?,
        Matrix::new(space.ctx(), &rows.inequalities, width)?,
    ))
}

impl Matrix {
    fn new(ctx: &Ctx, rows: &[Vec<i128>], width: usize) -> Result<Matrix> {
        use std::ffi::c_int;

        use crate::binding::{Operand, Raw};
        unsafe extern "C" {
            fn isl_mat_set_element_si(matrix: Raw, row: c_int, column: c_int, value: c_int) -> Raw;
            fn isl_mat_set_element_val(matrix: Raw, row: c_int, column: c_int, value: Raw) -> Raw;
        }
        let mut matrix = Matrix::alloc(ctx, rows.len(), width)?;
        for (at, row) in (0..).zip(rows) {
            for (column, position) in (0..).zip(0..width.max(row.len())) {
                let value = row.get(position).copied().unwrap_or(0);
                // SAFETY: each call takes our only reference and gives one back; isl checks the position.
                matrix.raw = unsafe {
                    match c_int::try_from(value) {
                        Ok(small) => isl_mat_set_element_si(matrix.raw, at, column, small),
                        Err(_) => isl_mat_set_element_val(matrix.raw, at, column, i128::take(&value, ctx)),
                    }
                };
            }
        }
        ctx.check(matrix.raw.is_null()).map(|()| matrix)
    }

    fn rows(&self) -> Result<Vec<Vec<i128>>> {
        let columns = self.column_count()?;
        (0..self.row_count()?)
            .map(|row| (0..columns).map(|column| self.element(row, column)).collect())
            .collect()
    }
}
