//! Looks for an integer point of a system of linear constraints, on machine words.
//!
//! Equations go first, by changes of variables that keep the integer points. The simplex method
//! then finds a rational point, and cuts and branches that lose no integer point move it to an
//! integer one. Overflow, or too many steps, gives [`Answer::Open`].

use super::shadow::{self, common_factor};

pub(super) enum Answer {
    Empty,
    Point(Vec<i64>),
    Open,
}

/// Rows that give integers in terms of the integers of the columns, all of which stand at 0.
///
/// A row is a denominator, a constant and the coefficients. The first rows are the variables; each
/// later one must be at least zero. So must a column, once it has swapped places with such a row.
#[derive(Clone, Default)]
pub(super) struct Tableau {
    cells: Vec<i64>,
    variables: usize,
    /// The constraint in each row after the variables, and in each column that is not free.
    rows: Vec<u32>,
    columns: Vec<Option<u32>>,
    constraints: u32,
}

const DENOMINATOR: usize = 0;
const CONSTANT: usize = 1;
const FIRST: usize = 2;

impl Tableau {
    pub fn reset(&mut self, variables: usize) {
        (self.variables, self.constraints) = (variables, 0);
        self.rows.clear();
        self.columns.clear();
        self.columns.resize(variables, None);
        self.cells.clear();
        self.cells.resize(variables * self.width(), 0);
        for variable in 0..variables {
            let row = self.row_mut(variable);
            (row[DENOMINATOR], row[FIRST + variable]) = (1, 1);
        }
    }

    /// Adds a constraint of zeros, and gives its constant and coefficients to be filled in.
    pub fn add_row(&mut self) -> &mut [i64] {
        let start = self.cells.len();
        self.cells.resize(start + self.width(), 0);
        self.cells[start] = 1;
        self.rows.push(self.constraints);
        self.constraints += 1;
        &mut self.cells[start + CONSTANT..]
    }

    /// Solves the system whose last `equalities` rows are equations, with so many cuts and branches.
    pub fn solve(&mut self, equalities: usize, mut effort: u32) -> Answer {
        let mut solve = || {
            for _ in 0..equalities {
                if !self.eliminate_last()? {
                    return Some(Answer::Empty);
                }
            }
            self.tighten();
            let start = self.clone();
            if let Some(answer) = self.search(&mut 2) {
                return Some(answer);
            }
            let rows =
                start.cells.chunks_exact(self.width()).skip(self.variables).map(|row| &row[CONSTANT..]);
            if shadow::is_empty(rows) {
                return Some(Answer::Empty);
            }
            // An overflow may have left the tableau halfway through a pivot.
            *self = start;
            self.search(&mut effort)
        };
        solve().unwrap_or(Answer::Open)
    }

    fn width(&self) -> usize {
        FIRST + self.variables
    }

    fn height(&self) -> usize {
        self.variables + self.rows.len()
    }

    fn row(&self, row: usize) -> &[i64] {
        &self.cells[row * self.width()..][..self.width()]
    }

    fn row_mut(&mut self, row: usize) -> &mut [i64] {
        let width = self.width();
        &mut self.cells[row * width..][..width]
    }

    fn remove_row(&mut self, row: usize) {
        let (width, last) = (self.width(), self.height() - 1);
        self.cells.copy_within(last * width.., row * width);
        self.cells.truncate(last * width);
        self.rows.swap_remove(row - self.variables);
    }

    /// Makes the last row zero by Euclid's algorithm on the columns. False if no integers do.
    fn eliminate_last(&mut self) -> Option<bool> {
        let (width, last) = (self.width(), self.height() - 1);
        let mut quotients = smallvec::SmallVec::<[(usize, i64); 8]>::new();
        loop {
            let equation = self.row(last);
            let nonzero = (FIRST..width).filter(|&column| equation[column] != 0);
            let Some(column) = nonzero.min_by_key(|&column| equation[column].unsigned_abs()) else {
                let holds = equation[CONSTANT] == 0;
                self.remove_row(last);
                return Some(holds);
            };
            let (pivot, mut is_alone) = (equation[column], true);
            quotients.clear();
            for other in (CONSTANT..width).filter(|&other| other != column && equation[other] != 0) {
                let quotient = equation[other].checked_div(pivot)?;
                quotients.push((other, quotient));
                is_alone &= other == CONSTANT || quotient * pivot == equation[other];
            }
            for row in self.cells.chunks_exact_mut(width).filter(|row| row[column] != 0) {
                for &(other, quotient) in &quotients {
                    row[other] = row[other].checked_sub(row[column].checked_mul(quotient)?)?;
                }
                // The equation is now `pivot * column + remainder`, so the column can only be 0.
                if is_alone {
                    row[column] = 0;
                }
            }
        }
    }

    /// Divides each constraint by the common factor of its coefficients, rounding the constant down.
    fn tighten(&mut self) {
        let width = self.width();
        for row in self.cells.chunks_exact_mut(width).skip(self.variables) {
            let factor = common_factor(&row[FIRST..]);
            if factor > 1 {
                row[CONSTANT..].iter_mut().for_each(|cell| *cell = cell.div_euclid(factor));
            }
        }
    }

    fn search(&mut self, effort: &mut u32) -> Option<Answer> {
        const CUTS_PER_BRANCH: u32 = 2;
        let mut cuts = 0;
        loop {
            if !self.restore()? {
                return Some(Answer::Empty);
            }
            let is_fraction = |&row: &usize| {
                self.row(row)[DENOMINATOR] > 1 && self.row(row)[CONSTANT] % self.row(row)[DENOMINATOR] != 0
            };
            let denominator = |&row: &usize| self.row(row)[DENOMINATOR] / common_factor(self.row(row));
            let Some(fraction) = (0..self.variables).filter(is_fraction).min_by_key(denominator) else {
                let value = |row| self.row(row)[CONSTANT] / self.row(row)[DENOMINATOR];
                return Some(Answer::Point((0..self.variables).map(value).collect()));
            };
            *effort = effort.checked_sub(1)?;
            let source = self.row(fraction).to_vec();
            let denominator = source[DENOMINATOR];
            let free_is_whole = self
                .columns
                .iter()
                .zip(&source[FIRST..])
                .all(|(column, cell)| column.is_some() || cell % denominator == 0);
            if cuts < CUTS_PER_BRANCH && free_is_whole {
                // Gomory's cut: the fractional parts of the columns must make up for the constant's.
                cuts += 1;
                let cut = self.add_row();
                cut.iter_mut()
                    .zip(&source[CONSTANT..])
                    .for_each(|(cell, value)| *cell = value.rem_euclid(denominator));
                cut[0] -= denominator;
                let row = self.row_mut(self.height() - 1);
                row[DENOMINATOR] = denominator;
                reduce(row);
                continue;
            }
            // The variable is at least its ceiling, or at most its floor.
            let excess = source[CONSTANT].rem_euclid(denominator);
            for (sign, constant) in [(1, excess - denominator), (-1, -excess)] {
                let mut branch = self.clone();
                let bound = branch.add_row();
                for (cell, value) in bound[1..].iter_mut().zip(&source[FIRST..]) {
                    *cell = value.checked_mul(sign)?;
                }
                bound[0] = constant;
                branch.row_mut(self.height())[DENOMINATOR] = denominator;
                if let found @ Answer::Point(_) = branch.search(effort)? {
                    return Some(found);
                }
            }
            return Some(Answer::Empty);
        }
    }

    /// Pivots until every constraint holds. False if one cannot rise to zero.
    fn restore(&mut self) -> Option<bool> {
        const MAX_PIVOTS: usize = 2000;
        for _ in 0..MAX_PIVOTS {
            // Taking the earliest constraint and the earliest column keeps it from going in circles.
            let mut best: Option<(u32, usize, usize)> = None;
            for (position, &constraint) in self.rows.iter().enumerate() {
                let row = self.row(self.variables + position);
                if row[CONSTANT] >= 0 {
                    continue;
                }
                let mut choice: Option<(u64, usize)> = None;
                for (column, (&cell, held)) in row[FIRST..].iter().zip(&self.columns).enumerate() {
                    let rank = match held {
                        None if cell != 0 => cell.unsigned_abs().min(u32::MAX.into()),
                        Some(held) if cell > 0 => (1 << 32) + u64::from(*held),
                        _ => continue,
                    };
                    if choice.is_none_or(|(least, _)| rank < least) {
                        choice = Some((rank, column));
                    }
                }
                let Some((_, column)) = choice else { return Some(false) };
                if best.is_none_or(|(earliest, ..)| constraint < earliest) {
                    best = Some((constraint, position, column));
                }
            }
            let Some((_, position, column)) = best else { return Some(true) };
            self.pivot(position, column)?;
        }
        None
    }

    /// Swaps the constraint at `position` with a column.
    fn pivot(&mut self, position: usize, column: usize) -> Option<()> {
        let (width, at, row) = (self.width(), FIRST + column, self.variables + position);
        let mut solved = smallvec::SmallVec::<[i64; 32]>::from_slice(self.row(row));
        let (denominator, pivot) = (solved[DENOMINATOR], solved[at]);
        if pivot > 0 {
            solved.iter_mut().try_for_each(|cell| cell.checked_neg().map(|negated| *cell = negated))?;
        }
        (solved[DENOMINATOR], solved[at]) = (pivot.checked_abs()?, denominator * pivot.signum());
        reduce(&mut solved);
        let (solved, scale) = (&solved[..], solved[DENOMINATOR]);
        for other in self.cells.chunks_exact_mut(width) {
            let factor = std::mem::take(&mut other[at]);
            if factor == 0 {
                continue;
            }
            if scale != 1 {
                other.iter_mut().try_for_each(|cell| cell.checked_mul(scale).map(|scaled| *cell = scaled))?;
            }
            for (cell, &value) in other[CONSTANT..].iter_mut().zip(&solved[CONSTANT..]) {
                *cell = cell.checked_add(factor.checked_mul(value)?)?;
            }
            if other[DENOMINATOR] > 1 << 10 {
                reduce(other);
            }
        }
        self.row_mut(row).copy_from_slice(solved);
        match self.columns[column].replace(self.rows[position]) {
            Some(constraint) => self.rows[position] = constraint,
            None => self.remove_row(row),
        }
        Some(())
    }
}

fn reduce(row: &mut [i64]) {
    let factor = common_factor(row);
    if factor > 1 {
        row.iter_mut().for_each(|cell| *cell /= factor);
    }
}
