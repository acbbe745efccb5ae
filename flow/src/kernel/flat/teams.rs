//! The parallel constructs around each step, where they are plain enough to have owners.

use presv_ir::{BlockId, Construct, ConstructId, ConstructKind, InstrKind, Marker, Side, VarId};

use super::Code;
use crate::kernel::Obstacle;
use crate::kernel::edit::open_constructs;

#[derive(Default)]
pub(super) struct Teams {
    /// For each block, the constructs that are open at its start. Empty if they say nothing here.
    pub at_start: Vec<Vec<ConstructId>>,
    pub open: Vec<ConstructId>,
    /// Counts the loops that have started.
    pub loops: Option<VarId>,
}

impl Teams {
    pub(super) fn new(side: Side, code: &Code) -> Result<Teams, Obstacle> {
        let (body, at_start) = (&code.body, open_constructs(&code.body));
        let nests = at_start.iter().any(|open| open.len() > 2);
        let has_barrier = body.instrs().any(|instr| instr.kind == InstrKind::Marker(Marker::Barrier));
        let teams =
            body.constructs.iter().filter(|it| matches!(it.kind, ConstructKind::Parallel { .. })).count();
        // Each loop must end before the next one starts.
        let is_plain = !nests && !has_barrier && body.constructs.len() == 2 * teams;
        match body.constructs.iter().find(|construct| !is_plain || !may_part_any_two(construct)) {
            None if !body.constructs.is_empty() => Ok(Teams { at_start, ..Teams::default() }),
            Some(construct) if side == Side::Transformed => {
                Err(Obstacle::new(construct.span, "this directive over pointers that may overlap"))
            }
            _ => Ok(Teams::default()),
        }
    }

    pub(super) fn start_block(&mut self, block: BlockId) {
        self.open = self.at_start.get(block.index()).cloned().unwrap_or_default();
    }
}

/// Is it a team of any size, or a loop any two of whose iterations may run on different threads?
fn may_part_any_two(construct: &Construct) -> bool {
    match &construct.kind {
        ConstructKind::Parallel { threads } => threads.is_none() && construct.team_size.is_none(),
        ConstructKind::For { schedule, .. } => {
            schedule.is_none() && construct.counters.len() == 1 && construct.last_private.is_empty()
        }
        _ => false,
    }
}
