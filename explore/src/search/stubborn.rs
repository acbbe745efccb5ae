//! Partial-order reduction: in each state, runs only a *stubborn* set of threads.
//!
//! While the threads of the set stand still, no other thread can do anything that conflicts with
//! the next step of an enabled member, or that enables a blocked one. Whatever the others do first
//! can then be done afterwards as well, so no fault is lost. What a thread may still do, its
//! *future*, comes from the text ([`Reach`]) or from the steps seen so far ([`Learned`]).

use presv_ir::FunctionId;
use smallvec::SmallVec;

use super::learned::Learned;
use super::reach::Reach;
use crate::machine::access::{Action, FootprintId};
use crate::machine::thread::{Op, Slot, Slots, slots_in};
use crate::machine::{Blocker, Machine, State};

pub(crate) enum Reduction {
    None,
    Static(Reach),
    Dynamic(Learned),
}

impl Reduction {
    pub fn from_text(machine: &Machine, main: FunctionId) -> Reduction {
        Reduction::Static(Reach::new(machine.outline, main))
    }

    pub fn from_runs() -> Reduction {
        Reduction::Dynamic(Learned::default())
    }

    pub(super) fn begin(&mut self, machine: &mut Machine, start: &State) {
        if let Reduction::Dynamic(learned) = self {
            machine.edges = Some(Vec::new());
            start.threads().for_each(|(_, id)| learned.meet(machine, id));
        }
    }

    /// May its answers grow as the search goes on?
    pub(super) fn learns(&self) -> bool {
        matches!(self, Reduction::Dynamic(_))
    }

    /// Takes in the step that has just been made.
    #[inline]
    pub(super) fn learn(&mut self, machine: &mut Machine) {
        if let Reduction::Dynamic(learned) = self {
            while let Some((from, to)) = machine.edges.as_mut().and_then(Vec::pop) {
                learned.add_edge(machine, from, to);
            }
        }
    }

    /// Changes whenever an answer may have.
    pub(super) fn version(&self) -> u64 {
        if let Reduction::Dynamic(learned) = self { learned.version } else { 0 }
    }

    pub(super) fn bytes(&self) -> usize {
        if let Reduction::Dynamic(learned) = self { learned.bytes } else { 0 }
    }

    /// The enabled threads of a small stubborn set. Of two as small, the one that follows `latest`.
    pub(super) fn choose(&mut self, machine: &Machine, state: &State, enabled: Slots, latest: Slot) -> Slots {
        if matches!(self, Reduction::None) || enabled.count_ones() <= 1 {
            return enabled;
        }
        // A step that touches nothing contested is the likeliest to be a set by itself, and to stay one.
        let quiet = enabled
            & machine.select(state, |id| {
                let local = machine.local(id);
                local.sync == FootprintId::EMPTY || matches!(local.op, Op::Unlock { .. } | Op::Join { .. })
            });
        let later = (Slots::MAX << latest) << 1;
        let seeds = [
            quiet & 1,
            quiet & later,
            quiet & !later & !1,
            enabled & !quiet & later,
            enabled & !quiet & !later,
        ];
        let (mut best, mut tried) = (enabled, 0);
        for seed in seeds.into_iter().flat_map(slots_in) {
            // A set that takes in an earlier seed is seldom smaller than that seed's own.
            let set = self.close(machine, state, enabled, 1 << seed, tried);
            if set.count_ones() < best.count_ones() {
                best = set;
            }
            if best.count_ones() == 1 {
                break;
            }
            tried |= 1 << seed;
        }
        best
    }

    /// The enabled threads of a stubborn set that holds `seeds`.
    pub(super) fn complete(
        &mut self,
        machine: &Machine,
        state: &State,
        enabled: Slots,
        seeds: Slots,
    ) -> Slots {
        self.close(machine, state, enabled, seeds, 0)
    }

    /// Gives up, with all enabled threads, when the set takes in one of `hopeless`.
    fn close(
        &mut self,
        machine: &Machine,
        state: &State,
        enabled: Slots,
        seeds: Slots,
        hopeless: Slots,
    ) -> Slots {
        let (mut set, mut pending, mut shut) = (0, 0, 0);
        let mut added = seeds;
        let blocked: SmallVec<[(Slot, Slots); 8]> =
            (state.threads().filter(|&(slot, _)| enabled >> slot & 1 == 0))
                .map(|(slot, _)| match machine.blocker(state, slot) {
                    Some(Blocker::Threads(threads)) => (slot, threads),
                    Some(Blocker::Forever) => (slot, Slots::MAX),
                    _ => (slot, 0),
                })
                .collect();
        loop {
            if let Reduction::Dynamic(learned) = self {
                shut = slots_in(added)
                    .fold(shut, |shut, slot| shut | learned.shuts(machine, slot, state.thread(slot)));
            }
            (set, pending) = (set | added, pending | added);
            if enabled & !set == 0 || set & hopeless != 0 {
                return enabled;
            }
            let Some(member) = slots_in(pending).next() else { return set & enabled };
            pending &= pending - 1;
            let local = machine.local(state.thread(member));
            let awaited = blocked.iter().find(|other| other.0 == member).map(|other| other.1);
            added = match awaited {
                Some(threads) if threads & set != 0 => 0,
                Some(threads @ 1..) => {
                    let candidates = if threads & enabled != 0 { threads & enabled } else { threads };
                    1 << candidates.trailing_zeros()
                }
                None if local.op == Op::Exit => return enabled,
                _ => {
                    let plain = if awaited.is_none() { local.plain } else { FootprintId::EMPTY };
                    let footprints = [plain, local.sync].map(|id| &machine.world.footprints[id]);
                    let action = Action { footprints, enabled: awaited.is_none() };
                    // A thread that waits for a member stands still too.
                    let still = blocked
                        .iter()
                        .fold(set, |still, &(slot, threads)| still | u64::from(threads & set != 0) << slot);
                    let others = state.threads().filter(|&(slot, _)| still >> slot & 1 == 0);
                    others.fold(0, |slots, (slot, id)| {
                        slots | u64::from(self.may_conflict(machine, id, &action, shut)) << slot
                    })
                }
            };
        }
    }

    /// May a thread in the state `id` do something that conflicts with the action?
    #[inline]
    fn may_conflict(&mut self, machine: &Machine, id: u32, action: &Action, shut: u64) -> bool {
        match self {
            Reduction::None => true,
            Reduction::Static(reach) => reach.may_conflict(machine, id, action),
            Reduction::Dynamic(learned) => learned.may_conflict(id, action, shut),
        }
    }
}
