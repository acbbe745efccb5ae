//! Which threads can move, and what the others wait for.

use smallvec::SmallVec;

use super::claims::Board;
use super::lifecycle::STATE;
use super::sync::{ONCE_RUNNING, answers_holder, is_free};
use super::team::has_turn;
use super::thread::{Op, Share, Slot, Slots, slots_in};
use super::{AtExit, Choice, Machine, Move, State};
use crate::outline::{LockMode, Sharing};

/// What must happen before a thread can move.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Blocker {
    /// Each of these threads must move.
    Threads(Slots),
    /// Some thread must write what its operation works on.
    Memory,
    /// It never moves again.
    Forever,
}

impl Machine<'_, '_> {
    /// The threads that can move.
    pub fn enabled(&self, state: &State) -> Slots {
        state
            .threads()
            .fold(0, |enabled, (slot, _)| enabled | u64::from(self.blocker(state, slot).is_none()) << slot)
    }

    /// Can the process end in this state, or is what happens next not known?
    pub fn may_end(&self, state: &State) -> bool {
        state.thread(0) == 0 || state.threads().any(|(_, id)| matches!(self.local(id).op, Op::Exit | Op::Cut))
    }

    #[inline]
    pub fn blocker(&self, state: &State, slot: Slot) -> Option<Blocker> {
        let id = state.thread(slot);
        let local = self.local(id);
        let on_memory = |free: bool| (!free).then_some(Blocker::Memory);
        let unfinished = |slots: Slots| self.those(state, slots, |other| !self.local(other).op.is_finished());
        match local.op {
            Op::Lock { lock, mode, results: (_, None) } => {
                let word = self.word(state, id, 0);
                if is_free(word, mode) || (answers_holder(word) && local.holds(lock).is_some()) {
                    return None;
                }
                let excludes = |held| mode == LockMode::Exclusive || held == LockMode::Exclusive;
                self.those(state, Slots::MAX, |other| self.local(other).holds(lock).is_some_and(excludes))
                    .or(Some(Blocker::Memory))
            }
            Op::Asleep { timeout, .. } => on_memory(timeout.is_some()),
            Op::Down { attempt: false, .. } => on_memory(self.word(state, id, 0) > 0),
            Op::Once { .. } => on_memory(self.word(state, id, 0) != ONCE_RUNNING),
            Op::TakeTurn { .. } | Op::GiveTurn { .. } => {
                on_memory(has_turn(local.op, self.word(state, id, 4)))
            }
            Op::Join { child, .. } => unfinished(self.joined_together(state, child)),
            Op::Linger => unfinished(!(1 << slot)),
            Op::Gather => unfinished(local.team().members & !(1 << slot)),
            Op::PassBarrier => {
                self.those(state, local.team().members, |other| !self.local(other).has_reached(local.team()))
            }
            Op::Exit if matches!(self.at_exit, AtExit::Stay) => Some(Blocker::Forever),
            Op::Finished(_) | Op::Cut => Some(Blocker::Forever),
            _ => None,
        }
    }

    /// The moves of some enabled threads.
    pub fn moves(&self, state: &State, slots: Slots) -> SmallVec<[Move; 8]> {
        let mut moves = SmallVec::new();
        for slot in slots_in(slots) {
            let mut add = |choice| moves.push(Move { slot, choice });
            let (id, local) = (state.thread(slot), self.local(state.thread(slot)));
            match local.op {
                Op::Wait { .. } if self.spurious_wakeups => {
                    [Choice::Only, Choice::Spurious].into_iter().for_each(add)
                }
                Op::Atomic if self.outline.every_choice && self.outline.atomic_step(local.at).0.weak => {
                    [Choice::Only, Choice::Spurious].into_iter().for_each(add)
                }
                Op::Claim { .. } => match &local.team().share {
                    Some(share @ Share { sharing: Sharing::Free(freedom), .. }) => {
                        let (memories, (leaf, first)) = (&self.world.memories, self.words[id as usize]);
                        let board =
                            Board::at(memories.chunk(memories.get(state.memory(), leaf)), first.into());
                        board.offers(*freedom, share, local.team().size()).into_iter().for_each(add)
                    }
                    _ => add(Choice::Only),
                },
                Op::Signal { condition, all: false } => match self.sleepers(state, condition) {
                    0 => add(Choice::Only),
                    sleepers => slots_in(sleepers).map(Choice::Wakes).for_each(add),
                },
                _ => add(Choice::Only),
            }
        }
        moves
    }

    pub(super) fn sleepers(&self, state: &State, word: presv_ir::Pointer) -> Slots {
        self.select(state, |id| matches!(self.local(id).op, Op::Asleep { on, .. } if on == word))
    }

    /// The slots whose threads' states pass a test.
    #[inline]
    pub fn select(&self, state: &State, test: impl Fn(u32) -> bool) -> Slots {
        state.threads().fold(0, |slots, (slot, id)| slots | u64::from(test(id)) << slot)
    }

    /// A word of the object that a thread's operation works on.
    #[inline]
    pub(super) fn word(&self, state: &State, id: u32, offset: usize) -> u32 {
        let (memories, (leaf, first)) = (&self.world.memories, self.words[id as usize]);
        memories.chunk(memories.get(state.memory(), leaf)).number(usize::from(first) + offset, 4) as u32
            & STATE
    }

    fn those(&self, state: &State, among: Slots, test: impl Fn(u32) -> bool) -> Option<Blocker> {
        let slots = state.threads().filter(|&(slot, id)| among >> slot & 1 != 0 && test(id));
        Some(slots.fold(0, |slots, (slot, _)| slots | 1 << slot))
            .filter(|&slots| slots != 0)
            .map(Blocker::Threads)
    }
}
