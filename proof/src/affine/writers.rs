//! Checks that a read comes after a write to its cell.

use presv_flow::nest::Access;
use presv_logic::affine::Cond;
use presv_logic::sets::{Family, Polyhedron};

use super::prover::Subject;
use super::spaces::same_cell;
use super::{Checked, Fault, IterationSpace, Prover};

/// Each instance of `reader` must follow a write to the cell by one of `writers`. The fault's
/// instance is the `Second`.
///
/// Without a reader, the write must have happened by the end.
pub(super) fn require_written<'a>(
    prover: &Prover<'_>,
    (reader, access): (Option<&IterationSpace<'_>>, &Access),
    writers: impl IntoIterator<Item = &'a IterationSpace<'a>>,
    subject: Subject,
    fault: impl Fn() -> Fault,
) -> Checked {
    let (known, mut written) = ([&prover.known], Vec::new());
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
        let orders = reader.map_or(vec![Polyhedron::default()], |reader| writer.precedes(reader));
        for case in prover.solver.cases(&Cond::all([runs, same_cell(&statement.target, access)]), &known)? {
            for order in orders.iter().rev() {
                let both = Polyhedron::meet(&[&case, order]);
                if !prover.solver.is_plainly_empty(&[&both, &prover.known])? {
                    written.extend(prover.project(&both, &own, &known, subject)?);
                }
            }
        }
    }
    let runs = reader.map_or(Cond::TRUE, |reader| reader.domain().substitute(&Family::Second.for_counters()));
    prover
        .solver
        .cases(&runs, &known)?
        .iter()
        .try_for_each(|case| prover.require_cover(case, &written, &known, subject, &fault))
}
