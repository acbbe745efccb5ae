//! Which accesses happen before which, in a program whose atomics are weaker than `seq_cst`.
//!
//! The machine runs sequentially consistent schedules only. That is all there is to a program as long
//! as it has no race, and no atomic access could have missed a write that the schedule puts before
//! it: the robustness of Lahav and Margalit (2019). A history watches for both.
//!
//! It keeps each access that some thread may not know of yet, with the set of threads and objects that
//! do. Synchronisation copies membership from one to another, so there are no clocks, and the
//! histories of a program are finitely many.

use std::collections::BTreeSet;

use presv_ir::{MemoryOrder, Pointer};

use super::access::Access;
use super::thread::{Slot, Slots, slots_in};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct History(Vec<Event>);

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
struct Event {
    thread: Slot,
    known: BTreeSet<(Way, Site)>,
    deed: Deed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Deed {
    Used {
        atomic: bool,
        access: Access,
    },
    /// The latest write of an atomic object.
    Wrote(Pointer),
    /// Its latest write that was no read-modify-write. Nothing can come between the later ones.
    Stored(Pointer),
    /// A read of it since its latest write, or as part of that write.
    Read {
        word: Pointer,
        updates: bool,
    },
}

/// What knowledge passes through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Site {
    Thread(Slot),
    Word(Pointer),
    /// The release sequence that a thread heads at an object. Its own later stores continue it.
    Sequence(Slot, Pointer),
    /// The reads of an object, which the next write of it comes after.
    Reads(Pointer),
    Barrier {
        master: Slot,
        nesting: u8,
        epoch: u8,
    },
}

/// How an event is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Way {
    /// It happens before. Of an atomic write, also: it was seen, so no older one can be.
    Before,
    /// It happens before the thread's latest release fence.
    Released,
    /// It will happen before the thread's next acquire fence.
    Acquirable,
    /// A chain of conflicting accesses puts it earlier in the schedule.
    Earlier,
    /// A chain of values that were read leads from it.
    Caused,
    /// It comes earlier in the one order of all `seq_cst` operations.
    Ordered,
    /// It happens before the thread's latest `seq_cst` fence.
    Fenced,
    /// It is ordered before the thread's next `seq_cst` fence.
    Pending,
}

/// One access to an atomic object.
#[derive(Clone, Copy)]
pub(super) struct Operation {
    pub word: Pointer,
    pub order: MemoryOrder,
    pub reads: bool,
    pub writes: bool,
    /// Is it a load, or a compare-and-exchange, which an old value would turn into one?
    pub may_only_read: bool,
    /// Is it an addition whose result is dropped?
    pub blind: bool,
}

impl History {
    /// Records an access. Fails with an earlier one that races with it, and its thread.
    pub fn access(&mut self, thread: Slot, new: Access, atomic: bool) -> Result<(), (Slot, Access)> {
        let me = (Way::Before, Site::Thread(thread));
        for event in &mut self.0 {
            let Deed::Used { atomic: was_atomic, access: old } = &mut event.deed else { continue };
            if old.cell != new.cell {
                continue;
            }
            if !event.known.contains(&me) {
                if old.clash(&new) != 0 && !(atomic && *was_atomic) {
                    return Err((event.thread, *old));
                }
            } else if *was_atomic || !atomic {
                // Whatever would race with these bytes of the old access races with the new one.
                old.read &= !(new.read | new.written);
                old.written &= !new.written;
            }
        }
        self.add(thread, Deed::Used { atomic, access: new }, &[]);
        Ok(())
    }

    /// All that is known at one site becomes known at another.
    pub fn synchronise(&mut self, from: Site, to: Site) {
        for way in [Way::Before, Way::Earlier, Way::Caused, Way::Ordered] {
            self.flow((way, from), (way, to));
        }
    }

    pub fn fence(&mut self, thread: Slot, order: MemoryOrder) {
        let me = Site::Thread(thread);
        if acquires(order) {
            self.flow((Way::Acquirable, me), (Way::Before, me));
        }
        if order == MemoryOrder::SequentiallyConsistent {
            self.flow((Way::Pending, me), (Way::Before, me));
            self.flow((Way::Ordered, me), (Way::Before, me));
            for event in self.0.iter_mut().filter(|event| event.known.contains(&(Way::Before, me))) {
                if matches!(event.deed, Deed::Wrote(_) | Deed::Stored(_)) {
                    event.known.extend([(Way::Fenced, me), (Way::Ordered, me)]);
                }
            }
        }
        if releases(order) {
            self.flow((Way::Before, me), (Way::Released, me));
        }
    }

    /// Could the operation, under its memory order, take effect out of the order of the schedule?
    pub fn may_overtake(&self, thread: Slot, operation: Operation) -> bool {
        self.0.iter().any(|event| {
            let knows = |way| event.known.contains(&(way, Site::Thread(thread)));
            let in_one_order = operation.order == MemoryOrder::SequentiallyConsistent && knows(Way::Ordered);
            let missed = knows(Way::Earlier) && !in_one_order;
            !knows(Way::Before)
                && match event.deed {
                    Deed::Wrote(word) => word == operation.word && operation.may_only_read && missed,
                    Deed::Stored(word) => word == operation.word && missed,
                    Deed::Read { word, .. } => {
                        word == operation.word && operation.writes && knows(Way::Caused)
                    }
                    Deed::Used { .. } => false,
                }
        })
    }

    /// What a thread learns from an operation.
    pub fn learn(&mut self, thread: Slot, Operation { word, order, reads, writes, .. }: Operation) {
        let me = Site::Thread(thread);
        let ordered = if order == MemoryOrder::SequentiallyConsistent { Way::Ordered } else { Way::Pending };
        for from in std::iter::once(Site::Word(word)).chain(writes.then_some(Site::Reads(word))) {
            self.flow((Way::Earlier, from), (Way::Earlier, me));
            self.flow((Way::Ordered, from), (ordered, me));
        }
        if reads {
            let way = if acquires(order) { Way::Before } else { Way::Acquirable };
            self.flow((Way::Before, Site::Word(word)), (way, me));
            self.flow((Way::Caused, Site::Word(word)), (Way::Caused, me));
        }
        let seen = [Deed::Wrote(word), Deed::Stored(word), Deed::Read { word, updates: true }];
        for event in self.0.iter_mut().filter(|event| seen.contains(&event.deed)) {
            event.known.insert((Way::Before, me));
        }
    }

    /// What others can learn from an operation.
    pub fn publish(&mut self, thread: Slot, Operation { word, order, reads, writes, blind, .. }: Operation) {
        let (me, object, sequence) = (Site::Thread(thread), Site::Word(word), Site::Sequence(thread, word));
        let is_ordered = order == MemoryOrder::SequentiallyConsistent;
        self.0.retain(|event| match event.deed {
            Deed::Wrote(other) => other != word || !writes,
            Deed::Stored(other) => other != word || reads,
            Deed::Read { word: other, updates } => {
                other != word || !(writes || (event.thread == thread && !updates))
            }
            Deed::Used { .. } => true,
        });
        if reads && !blind {
            self.add(thread, Deed::Read { word, updates: writes }, &[Way::Caused]);
        }
        let ways: &[_] = if is_ordered { &[Way::Earlier, Way::Ordered] } else { &[Way::Earlier] };
        if !reads {
            self.add(thread, Deed::Stored(word), ways);
            self.forget(|way, site| match site {
                Site::Sequence(head, other) => other == word && head != thread,
                _ => site == object && matches!(way, Way::Before | Way::Caused),
            });
        }
        if writes {
            self.add(thread, Deed::Wrote(word), ways);
            self.flow(
                (if releases(order) { Way::Before } else { Way::Released }, me),
                (Way::Before, sequence),
            );
            self.flow((Way::Before, sequence), (Way::Before, object));
            self.flow((Way::Caused, me), (Way::Caused, object));
        }
        let to = if writes { object } else { Site::Reads(word) };
        self.flow((Way::Earlier, me), (Way::Earlier, to));
        self.flow((if is_ordered { Way::Ordered } else { Way::Fenced }, me), (Way::Ordered, to));
    }

    /// A thread has been joined, and its slot may be used again.
    pub fn retire(&mut self, thread: Slot) {
        self.forget(|_, site| matches!(site, Site::Thread(slot) | Site::Sequence(slot, _) if slot == thread));
    }

    /// Drops what all of the `live` threads know, and gives the rest one form.
    pub fn settle(&mut self, live: Slots) {
        self.0.retain(|event| {
            !matches!(event.deed, Deed::Used { access, .. } if access.read | access.written == 0)
                && slots_in(live).any(|slot| !event.known.contains(&(Way::Before, Site::Thread(slot))))
        });
        self.0.sort_unstable();
        self.0.dedup_by(|next, kept| match (next.deed, &mut kept.deed) {
            (Deed::Used { atomic, access: more }, Deed::Used { atomic: same, access })
                if (next.thread, &next.known, atomic, more.cell)
                    == (kept.thread, &kept.known, *same, access.cell) =>
            {
                (access.read, access.written) = (access.read | more.read, access.written | more.written);
                true
            }
            _ => false,
        });
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|event| size_of::<Event>() + 320 + 48 * event.known.len()).sum()
    }

    fn add(&mut self, thread: Slot, deed: Deed, ways: &[Way]) {
        let known = ways.iter().chain(&[Way::Before]).map(|&way| (way, Site::Thread(thread))).collect();
        self.0.push(Event { thread, known, deed });
    }

    fn flow(&mut self, from: (Way, Site), to: (Way, Site)) {
        for event in self.0.iter_mut().filter(|event| event.known.contains(&from)) {
            event.known.insert(to);
        }
    }

    fn forget(&mut self, test: impl Fn(Way, Site) -> bool) {
        self.0.iter_mut().for_each(|event| event.known.retain(|&(way, site)| !test(way, site)));
    }
}

fn acquires(order: MemoryOrder) -> bool {
    !matches!(order, MemoryOrder::Relaxed | MemoryOrder::Release)
}

fn releases(order: MemoryOrder) -> bool {
    !matches!(order, MemoryOrder::Relaxed | MemoryOrder::Consume | MemoryOrder::Acquire)
}
