//! Checks that a read comes after a write to its cell.

use presv_flow::nest::Access;
use presv_logic::affine::Cond;
use presv_logic::sets::{Family, Polyhedron};

use super::judge::Subject;
use super::spots::same_cell;
use super::{Checked, Fault, Judge, Spot};

/// Each instance of `reader` must follow a write to the cell by one of `writers`, in the same
/// iteration of the outermost `shared` loops. The fault's instance is the `Second`.
///
/// Without a reader, the write must have happened by the end.
pub(super) fn require_written<'a>(
    judge: &Judge<'_>,
    (reader, access): (Option<&Spot<'_>>, &Access),
    writers: impl IntoIterator<Item = &'a Spot<'a>>,
    shared: usize,
    subject: Subject,
    fault: impl Fn() -> Fault,
) -> Checked {
    let (known, mut written) = ([&judge.known], Vec::new());
    for writer in writers {
        let Some(statement) = writer.statement().filter(|statement| statement.target.store == access.store)
        else {
            continue;
        };
        if statement.guard.is_some() {
            continue;
        }
        let runs = writer.domain().substitute(&Family::First.for_counters());
        let own: Vec<_> = (0..writer.loops.len()).map(|depth| Family::First.atom(depth)).collect();
        let orders = reader.map_or(vec![Polyhedron::default()], |reader| writer.precedes(reader, shared));
        for case in judge.solver.cases(&Cond::all([runs, same_cell(&statement.target, access)]), &known)? {
            for order in orders.iter().rev() {
                let both = Polyhedron::meet(&[&case, order]);
                if !judge.solver.is_plainly_empty(&[&both, &judge.known])? {
                    written.extend(judge.project(&both, &own, &known, subject)?);
                }
            }
        }
    }
    let runs = reader.map_or(Cond::TRUE, |reader| reader.domain().substitute(&Family::Second.for_counters()));
    judge
        .solver
        .cases(&runs, &known)?
        .iter()
        .try_for_each(|case| judge.require_cover(case, &written, &known, subject, &fault))
}
