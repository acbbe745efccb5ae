//! Drops the writes of selectors whose tests were all decided while translating.

use presv_ir::{InstrKind, VarId};
use presv_pres::Action;
use rustc_hash::FxHashSet;

use crate::Fsmd;

impl Fsmd {
    /// Only constants and other selectors are assigned to a selector, so no trap is lost.
    pub(super) fn drop_unread(&mut self, is_selector: impl Fn(VarId) -> bool) {
        let mut read_from = vec![FxHashSet::default(); self.states.len()];
        let (mut changed, mut settled) = (true, false);
        while !settled {
            settled = !std::mem::take(&mut changed);
            for state in self.state_ids().rev() {
                for edge in self.states[state.index()].outgoing.clone() {
                    let edge = &mut self.edges[edge.index()];
                    let mut read = read_from[edge.to.index()].clone();
                    let mut kept: Vec<_> = edge
                        .updates
                        .iter()
                        .rev()
                        .map(|update| pass(&update.action, &mut read, &is_selector))
                        .collect();
                    if settled {
                        edge.updates.retain(|_| kept.pop() == Some(true));
                    }
                    edge.guard
                        .iter()
                        .for_each(|guard| guard.for_each_load(&mut |place| read.extend(place.root())));
                    for var in read.into_iter().filter(|&var| is_selector(var)) {
                        changed |= read_from[state.index()].insert(var);
                    }
                }
            }
        }
    }
}

/// Moves `read` back over an action, and says whether the action matters.
fn pass(action: &Action, read: &mut FxHashSet<VarId>, is_selector: &impl Fn(VarId) -> bool) -> bool {
    let Action::Instr(instr) = action else { return true };
    let (InstrKind::Assign { value, .. }, Some(target)) = (&instr.kind, instr.target()) else { return true };
    if !is_selector(target) {
        return true;
    }
    let matters = read.remove(&target);
    read.extend(value.as_var().filter(|_| matters));
    matters
}
