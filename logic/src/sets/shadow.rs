//! Shows a system of inequalities to have no integer point, by Fourier-Motzkin elimination.
//!
//! Each derived inequality is rounded as integers allow. That finds facts such as "a later point is
//! in no earlier tile" at once, where branching on single variables never ends.

use smallvec::SmallVec;

/// `rows` hold a constant and then coefficients, and each is at least zero. False proves nothing.
pub(super) fn is_empty<'a>(rows: impl Iterator<Item = &'a [i64]>) -> bool {
    eliminate(
        rows.zip(0..).map(|(cells, at)| Row { cells: cells.into(), sources: 1 << (at % 128) }).collect(),
    )
    .is_some()
}

struct Row {
    cells: SmallVec<[i64; 16]>,
    /// The given rows that it combines. Those with many are the first to be dropped.
    sources: u128,
}

/// Gives something only on reaching a contradiction.
fn eliminate(mut rows: Vec<Row>) -> Option<()> {
    const MAX_ROWS: usize = 150;
    for eliminated in 1.. {
        let is_constant = |row: &Row| row.cells[1..].iter().all(|&cell| cell == 0);
        if rows.iter().any(|row| row.cells[0] < 0 && is_constant(row)) {
            return Some(());
        }
        rows.retain(|row| !is_constant(row));
        rows.sort_unstable_by(|one, other| {
            let rest = |row: &Row| (row.cells[0], row.sources.count_ones());
            one.cells[1..].cmp(&other.cells[1..]).then_with(|| rest(one).cmp(&rest(other)))
        });
        rows.dedup_by(|looser, tighter| looser.cells[1..] == tighter.cells[1..]);
        if rows.len() > MAX_ROWS {
            rows.sort_by_key(|row| row.sources.count_ones());
            rows.truncate(MAX_ROWS);
        }

        // Variables with small coefficients go first, since the rounding is on the others.
        let cost = |column: usize| {
            let (mut counts, mut steepest) = ([0, 0], [0, 0]);
            for cell in rows.iter().map(|row| row.cells[column]).filter(|&cell| cell != 0) {
                let side = usize::from(cell > 0);
                (counts[side], steepest[side]) = (counts[side] + 1, steepest[side].max(cell.unsigned_abs()));
            }
            (counts != [0, 0]).then_some((steepest[0].min(steepest[1]), counts[0] * counts[1], column))
        };
        let (.., column) = (1..rows.first()?.cells.len()).filter_map(cost).min()?;
        let (bounds, others): (Vec<_>, Vec<_>) = rows.into_iter().partition(|row| row.cells[column] != 0);
        rows = others;
        for low in bounds.iter().filter(|row| row.cells[column] > 0) {
            for high in bounds.iter().filter(|row| row.cells[column] < 0) {
                let sources = low.sources | high.sources;
                // Over the rationals, a row from more sources than this follows from the others.
                if sources.count_ones() <= eliminated + 1 {
                    rows.extend(combine(&low.cells, &high.cells, column).map(|cells| Row { cells, sources }));
                }
            }
        }
    }
    None
}

fn combine(low: &[i64], high: &[i64], column: usize) -> Option<SmallVec<[i64; 16]>> {
    let cell = |(own, other): (&i64, &i64)| {
        other.checked_mul(low[column])?.checked_sub(own.checked_mul(high[column])?)
    };
    let mut cells: SmallVec<_> = low.iter().zip(high).map(cell).collect::<Option<_>>()?;
    let factor = common_factor(&cells[1..]);
    if factor > 1 {
        cells.iter_mut().for_each(|cell: &mut i64| *cell = cell.div_euclid(factor));
    }
    Some(cells)
}

/// The greatest common divisor, or 1 if that does not fit.
pub(super) fn common_factor(cells: &[i64]) -> i64 {
    let mut factor = 0;
    for cell in cells.iter().filter(|&&cell| cell != 0) {
        factor = num_integer::gcd(factor, cell.unsigned_abs());
        if factor == 1 {
            break;
        }
    }
    i64::try_from(factor).unwrap_or(1)
}
