//! Dynamic partial-order reduction: the future of a thread is what the search has seen threads do
//! from the same state.
//!
//! At first that is too little, and the stubborn sets are too small. But suppose that a set were
//! still too small when the search is done with all that its state reaches. Some shortest run of
//! other threads would then lead to a conflicting step. That run conflicts with no member, so the
//! search has made it too, after a member's step, and has learned of the conflict. Cycles play no
//! part in this argument.
//!
//! An access is kept with the *gates* that every way to it passes: locks to take, threads to join,
//! barriers to leave. A thread that stands still keeps some gates shut.

use indexmap::IndexSet;
use presv_ir::Pointer;
use rustc_hash::{FxBuildHasher, FxHashSet};
use smallvec::SmallVec;

use crate::machine::access::{Access, Action, Footprint};
use crate::machine::cell::Cell;
use crate::machine::thread::{Local, MOST_THREADS, Op, Slot, slots_in};
use crate::machine::{AtExit, Machine};
use crate::outline::LockMode;

/// Stands for every chunk of an object, or for every object.
const ANY: u32 = u32::MAX;
/// A future with this many entries takes in whole objects only, and with twice as many, everything.
const MOST_ENTRIES: usize = 48;

#[derive(Default)]
pub(crate) struct Learned {
    /// By state of a thread.
    futures: Vec<Future>,
    edges: FxHashSet<(u32, u32)>,
    /// A gate's position is its bit. Those past the 64th are never shut.
    gates: IndexSet<Gate, FxBuildHasher>,
    /// By slot: the bit of the gate that joins it.
    joins: Vec<u64>,
    pub version: u64,
    pub bytes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Gate {
    Lock(Pointer),
    Join(Slot),
    Barrier { master: Slot, nesting: u8, epoch: u8 },
}

#[derive(Clone, Default)]
struct Future {
    met: bool,
    entries: Vec<Entry>,
    /// The signatures of the entries: all, and those that write.
    used: u64,
    written: u64,
    /// The gates before an exit of the process, if one may come.
    exit: Option<u64>,
    /// The gates that its own operation passes.
    passes: u64,
    /// The locks and barriers that a thread in this state keeps shut.
    shuts: u64,
    predecessors: SmallVec<[u32; 2]>,
}

#[derive(Clone, Copy)]
enum News {
    Access(Entry),
    Exit(u64),
}

#[derive(Clone, Copy)]
struct Entry {
    access: Access,
    gates: u64,
}

impl Learned {
    /// Starts the future of a thread's state with its own next step.
    pub fn meet(&mut self, machine: &Machine, id: u32) {
        if self.futures.len() <= id as usize {
            self.futures.resize(id as usize + 1, Future::default());
        }
        if self.futures[id as usize].met {
            return;
        }
        let local = machine.local(id);
        let (passes, shuts) = (self.passed_by(local), self.shut_by(local));
        let exit = (local.op == Op::Exit && !matches!(machine.at_exit, AtExit::Stay)).then_some(0);
        let mut future = Future { met: true, passes, shuts, exit, ..Future::default() };
        for (footprint, gates) in [(local.sync, passes), (local.plain, 0)] {
            for &access in &machine.world.footprints[footprint].accesses {
                future.add(Entry { access, gates });
            }
        }
        self.bytes += size_of::<Future>() + size_of_val(&future.entries[..]);
        self.futures[id as usize] = future;
    }

    /// A thread in the state `from` has gone on to `to`, or has made a thread in that state.
    #[inline]
    pub fn add_edge(&mut self, machine: &Machine, from: u32, to: u32) {
        if self.edges.insert((from, to)) {
            self.add_new_edge(machine, from, to);
        }
    }

    /// The gates that stay shut while this thread stands still.
    pub fn shuts(&self, machine: &Machine, slot: Slot, id: u32) -> u64 {
        let join = self.joins.get(usize::from(slot)).filter(|_| !machine.local(id).op.is_finished());
        self.futures[id as usize].shuts | join.copied().unwrap_or(0)
    }

    #[inline]
    pub fn may_conflict(&self, id: u32, action: &Action, shut: u64) -> bool {
        let future = &self.futures[id as usize];
        let conflicts = |footprint: &Footprint| {
            (future.written & footprint.used) | (future.used & footprint.written) != 0
                && future.entries.iter().any(|entry| entry.gates & shut == 0 && entry.conflicts(footprint))
        };
        (action.enabled && future.exit.is_some_and(|gates| gates & shut == 0))
            || action.footprints.into_iter().any(conflicts)
    }

    fn add_new_edge(&mut self, machine: &Machine, from: u32, to: u32) {
        self.meet(machine, from);
        self.meet(machine, to);
        self.bytes += 24;
        let later = &mut self.futures[to as usize];
        later.predecessors.push(from);
        let news = later.entries.iter().copied().map(News::Access).chain(later.exit.map(News::Exit));
        let mut pending: Vec<_> = news.map(|news| (from, news)).collect();
        while let Some((id, news)) = pending.pop() {
            let future = &mut self.futures[id as usize];
            let (passes, entries) = (future.passes, future.entries.len());
            let news = match news {
                News::Access(entry) => {
                    future.add(Entry { gates: entry.gates | passes, ..entry }).map(News::Access)
                }
                News::Exit(gates) => {
                    let gates = future.exit.unwrap_or(u64::MAX) & (gates | passes);
                    (future.exit.replace(gates) != Some(gates)).then_some(News::Exit(gates))
                }
            };
            if let Some(news) = news {
                self.version += 1;
                self.bytes += (future.entries.len() - entries) * 2 * size_of::<Entry>();
                pending.extend(future.predecessors.iter().map(|&earlier| (earlier, news)));
            }
        }
    }

    fn bit(&mut self, gate: Gate) -> u64 {
        let bit = 1u64.checked_shl(self.gates.insert_full(gate).0 as u32).unwrap_or(0);
        if let Gate::Join(slot) = gate {
            self.joins.resize(MOST_THREADS, 0);
            self.joins[usize::from(slot)] = bit;
        }
        bit
    }

    fn passed_by(&mut self, local: &Local) -> u64 {
        let team = local.team();
        match local.op {
            Op::Lock { lock, results: (_, None), .. } => self.bit(Gate::Lock(lock)),
            Op::Join { child, .. } => self.bit(Gate::Join(child)),
            Op::Gather => slots_in(team.members & !(1 << team.master))
                .fold(0, |bits, slot| bits | self.bit(Gate::Join(slot))),
            Op::PassBarrier => {
                self.bit(Gate::Barrier { master: team.master, nesting: team.nesting, epoch: team.epoch })
            }
            _ => 0,
        }
    }

    fn shut_by(&mut self, local: &Local) -> u64 {
        let locks =
            local.held.iter().filter(|held| held.1 == LockMode::Exclusive).map(|held| Gate::Lock(held.0));
        let teams = local.teams.iter().filter(|team| team.members != 0 && !local.op.is_finished());
        let barriers = teams.map(|team| Gate::Barrier {
            master: team.master,
            nesting: team.nesting,
            epoch: (team.epoch + 1) % 4,
        });
        locks.chain(barriers).fold(0, |bits, gate| bits | self.bit(gate))
    }
}

impl Future {
    /// Takes in an entry, and gives what it now holds for it, unless that is nothing new.
    fn add(&mut self, mut new: Entry) -> Option<Entry> {
        for old in
            self.entries.iter().filter(|old| old.covers(new.access.cell) && old.gates & !new.gates == 0)
        {
            new.access.read &= !(old.access.read | old.access.written);
            new.access.written &= !old.access.written;
        }
        if new.access.read | new.access.written == 0 {
            return None;
        }
        let crowded = self.entries.len() >= MOST_ENTRIES;
        if crowded {
            let object = if self.entries.len() >= 2 * MOST_ENTRIES { ANY } else { new.access.cell.object };
            let written = if new.access.written == 0 { 0 } else { u64::MAX };
            new.access = Access { cell: Cell { object, chunk: ANY }, read: u64::MAX, written };
        }
        let signature = if new.access.cell.object == ANY { u64::MAX } else { new.access.signature() };
        self.used |= signature;
        self.written |= if new.access.written == 0 { 0 } else { signature };
        match self
            .entries
            .iter_mut()
            .find(|old| old.access.cell == new.access.cell && (crowded || old.gates == new.gates))
        {
            Some(old) => {
                old.access.read |= new.access.read;
                old.access.written |= new.access.written;
                old.gates &= new.gates;
                Some(*old)
            }
            None => {
                self.entries.push(new);
                Some(new)
            }
        }
    }
}

impl Entry {
    fn covers(&self, cell: Cell) -> bool {
        let own = self.access.cell;
        (own.object == ANY || own.object == cell.object) && (own.chunk == ANY || own.chunk == cell.chunk)
    }

    #[inline]
    fn conflicts(&self, footprint: &Footprint) -> bool {
        let clashes = |access: &Access| self.access.clash(access) != 0;
        match self.access.cell {
            Cell { object: ANY, .. } => footprint.accesses.iter().any(clashes),
            Cell { object, chunk: ANY } => footprint.of_object(object).iter().any(clashes),
            cell => footprint.at(cell).is_some_and(clashes),
        }
    }
}
