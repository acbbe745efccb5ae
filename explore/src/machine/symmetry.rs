//! Treats states that differ by a trade of identical threads as one.
//!
//! Threads of one class started in the same state, so only a join can tell them apart. Under this
//! reduction a join waits for the whole class. That changes nothing as long as the parent joins the
//! class in one go, and sees nothing in between. The machine watches for any other use, and then
//! asks for a search without the reduction.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::cell::Cell;
use super::thread::{Local, Op, Slot, Slots};
use super::{Machine, Restart, State, Stop};

/// Tells the reads between two joins that only fetch the next handle from those that could see more.
#[derive(Default)]
pub(super) struct Handles {
    read_between_joins: FxHashSet<u32>,
    written_by_children: FxHashSet<u32>,
}

const ASYMMETRIC: Result<(), Stop> = Err(Stop::Restart(Restart::Asymmetric));

impl Machine<'_, '_> {
    /// Puts identical threads in a fixed order, and tells `traded` of each two slots that it swaps.
    #[inline]
    pub fn canonicalise(&self, state: &mut State, mut traded: impl FnMut(Slot, Slot)) {
        if !self.symmetric {
            return;
        }
        let free = state
            .threads()
            .map(|(slot, id)| (slot, self.local(id)))
            .filter(|(_, local)| local.pinned.is_none());
        let free: SmallVec<[(Slot, u32); 16]> = free.map(|(slot, local)| (slot, local.class)).collect();
        for (position, &(first, class)) in free.iter().enumerate() {
            for &(second, _) in free[position + 1..].iter().filter(|other| other.1 == class) {
                if state.thread(second) < state.thread(first) {
                    state.0.swap(usize::from(first) + 1, usize::from(second) + 1);
                    traded(first, second);
                }
            }
        }
    }

    /// Fails when a join waits for a class although a thread of it has finished. The search asks this
    /// of the states that it cannot leave.
    pub fn check_delayed_joins(&self, state: &State) -> Result<(), Stop> {
        let finished = self.select(state, |id| self.local(id).op.is_finished());
        let delayed = |(_, id)| matches!(self.local(id).op, Op::Join { child, .. } if self.joined_together(state, child) & finished != 0);
        if self.symmetric && state.threads().any(delayed) { ASYMMETRIC } else { Ok(()) }
    }

    /// The threads that must have finished before one is joined.
    pub(super) fn joined_together(&self, state: &State, child: Slot) -> Slots {
        let class = self.local(state.thread(child)).class;
        if self.symmetric && class != 0 {
            self.select(state, |id| self.local(id).class == class)
        } else {
            1 << child
        }
    }

    pub(super) fn class_of(&mut self, start: &Local, slot: Slot) -> u32 {
        let parent = self.world.slots[usize::from(slot)].0;
        self.intern(Local { pinned: Some(parent), ..start.clone() })
    }

    /// Checks a join that has just been made by a thread that was in the state `before`.
    pub(super) fn check_join(
        &mut self,
        state: &State,
        joiner: Slot,
        before: u32,
        joined: u32,
    ) -> Result<(), Stop> {
        let class = self.local(joined).class;
        let rest = self.select(state, |id| self.local(id).class == class);
        let Op::Join { child, .. } = self.local(before).op else { return Ok(()) };
        if self.world.slots[usize::from(child)].0 != joiner {
            return ASYMMETRIC;
        }
        if rest == 0 {
            return Ok(());
        }
        let after = &self.locals[state.thread(joiner) as usize];
        let one_result = super::thread::slots_in(rest)
            .all(|slot| self.local(state.thread(slot)).op == self.local(joined).op);
        if !one_result || !matches!(after.op, Op::Join { child, .. } if rest >> child & 1 != 0) {
            return ASYMMETRIC;
        }
        for access in &self.world.footprints[after.plain].accesses {
            let object = access.cell.object;
            self.handles.read_between_joins.insert(object);
            if access.written != 0 || self.handles.written_by_children.contains(&object) {
                return ASYMMETRIC;
            }
        }
        if joiner != 0 && after.plain != super::access::FootprintId::EMPTY { ASYMMETRIC } else { Ok(()) }
    }

    /// Notes what a thread other than `main` writes.
    pub(super) fn note_writes(&mut self, slot: Slot, local: &Local) -> Result<(), Stop> {
        let accesses =
            [local.plain, local.sync].into_iter().flat_map(|id| &self.world.footprints[id].accesses);
        for Cell { object, .. } in
            accesses.filter(|access| slot != 0 && access.written != 0).map(|access| access.cell)
        {
            self.handles.written_by_children.insert(object);
            if self.symmetric && self.handles.read_between_joins.contains(&object) {
                return ASYMMETRIC;
            }
        }
        Ok(())
    }
}
