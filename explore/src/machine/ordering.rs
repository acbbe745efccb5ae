//! Keeps the [`History`] of a run, as a number in the state's memory.
//!
//! What happens before what is the same in all schedules that differ by the order of independent
//! steps, so the reductions need not know of it.

use indexmap::IndexSet;
use presv_ir::{MemoryOrder, Pointer};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::access::Access;
use super::cell::{CHUNK, Cell};
use super::history::{History, Operation, Site};
use super::memory::Draft;
use super::objects::Object;
use super::thread::{Op, Slot, Slots, Team, slots_in};
use super::{Fault, Machine, State, Stop};
use crate::outline::{AtomicStep, Pc};

pub(super) struct Histories {
    known: IndexSet<History, FxBuildHasher>,
    next: FxHashMap<(u64, Made, Slots), u64>,
    pub bytes: usize,
}

impl Default for Histories {
    fn default() -> Self {
        Histories { known: [History::default()].into_iter().collect(), next: FxHashMap::default(), bytes: 0 }
    }
}

/// A step that has been made.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Made {
    pub slot: Slot,
    /// The thread's states.
    pub before: u32,
    pub after: u32,
    /// Did an atomic step store?
    pub stored: bool,
    /// The sleepers that it woke.
    pub woken: Slots,
}

impl Machine<'_, '_> {
    /// Adds a step to the history in `state`. Fails when one of its accesses races with an earlier one.
    pub(super) fn remember(&mut self, state: &mut State, made: Made) -> Result<(), Stop> {
        let live =
            self.select(state, |id| !matches!(self.local(id).op, Op::Finished(_) | Op::Exit | Op::Cut));
        let (cell, mut draft) =
            (Cell::header(self.world.objects.intern(Object::Threads)), Draft::new(state.memory()));
        let chunk = &mut draft.open(&mut self.world.memories, cell).chunk;
        let key = (chunk.number(0, 8), made, live);
        let next = match self.histories.next.get(&key) {
            Some(&next) => next,
            None => {
                let mut history = self.histories.known[key.0 as usize].clone();
                self.extend(&mut history, made)?;
                history.settle(live);
                let bytes = history.bytes();
                let (next, new) = self.histories.known.insert_full(history);
                self.histories.bytes += 96 + usize::from(new) * bytes;
                *self.histories.next.entry(key).or_insert(next as u64)
            }
        };
        chunk.set_number(0, 8, next);
        state.0[0] = draft.commit(&mut self.world.memories);
        Ok(())
    }

    fn extend(&mut self, history: &mut History, made: Made) -> Result<(), Stop> {
        let Made { slot, before, after, stored, woken } = made;
        let (local, me) = (&self.locals[before as usize], Site::Thread(slot));
        let [own, plain] =
            [local.sync, self.local(after).plain].map(|id| &self.world.footprints[id].accesses[..]);
        let record = |history: &mut History, accesses: &[Access], atomic| {
            accesses.iter().try_for_each(|&access| {
                let race = |earlier| Stop::Fault(Box::new(Fault::Unordered([(slot, access), earlier])));
                history.access(slot, access, atomic).map_err(race)
            })
        };
        let Team { master, nesting, epoch, members, .. } = *local.team();
        let barrier = |epoch| Site::Barrier { master, nesting, epoch };
        let join = |history: &mut History, child| {
            history.synchronise(Site::Thread(child), me);
            history.retire(child);
        };
        match local.op {
            Op::Atomic if self.outline.atomic_step(local.at).1 == AtomicStep::Fence => {
                history.fence(slot, self.outline.atomic_step(local.at).0.order)
            }
            Op::Atomic => {
                if let Some(operation) = self.operation(local.at, own, stored) {
                    if history.may_overtake(slot, operation) {
                        let why = "the memory order lets this access take effect out of turn, and such runs are not \
                                   searched; `memory_order_seq_cst` on all atomics rules them out";
                        self.world
                            .unsearched
                            .get_or_insert((self.outline.line(local.at).span, why.to_owned()));
                    }
                    history.learn(slot, operation);
                    record(history, own, true)?;
                    history.publish(slot, operation);
                }
            }
            Op::Create { child, .. } => history.synchronise(me, Site::Thread(child)),
            Op::Fork { workers } => {
                slots_in(workers).for_each(|worker| history.synchronise(me, Site::Thread(worker)))
            }
            Op::Join { child, .. } => join(history, child),
            Op::Gather => slots_in(members & !(1 << slot)).for_each(|worker| join(history, worker)),
            Op::ReachBarrier => history.synchronise(me, barrier((epoch + 1) % 4)),
            Op::PassBarrier => history.synchronise(barrier(epoch), me),
            // Taking a unit orders nothing.
            Op::Claim { .. } => {}
            op => {
                let words = [op.word(), if let Op::Wait { lock, .. } = op { Some(lock) } else { None }];
                words.iter().flatten().for_each(|&word| history.synchronise(Site::Word(word), me));
                record(history, own, true)?;
                words.iter().flatten().for_each(|&word| history.synchronise(me, Site::Word(word)));
                slots_in(woken).for_each(|sleeper| history.synchronise(me, Site::Thread(sleeper)));
            }
        }
        record(history, plain, false)
    }

    /// The atomic step at a line, unless its object is the thread's own.
    fn operation(&self, at: Pc, accesses: &[Access], stored: bool) -> Option<Operation> {
        let data = accesses.iter().filter(|access| access.cell.chunk != Cell::HEADER);
        let access = data.max_by_key(|access| access.written != 0)?;
        let first = (if access.written == 0 { access.read } else { access.written }).trailing_zeros();
        let offset = (u64::from(access.cell.chunk) * CHUNK + u64::from(first)) as i64;
        let (ordering, step) = self.outline.atomic_step(at);
        let order =
            if step == AtomicStep::Conditional && !stored { ordering.on_failure } else { ordering.order };
        Some(Operation {
            word: Pointer { object: access.cell.object, offset },
            order,
            // An exchange whose result is dropped looks like a store.
            reads: access.read != 0 || matches!(order, MemoryOrder::Acquire | MemoryOrder::AcquireRelease),
            writes: stored,
            may_only_read: !stored || step == AtomicStep::Conditional,
            blind: step == AtomicStep::Blind,
        })
    }
}
