//! The transition system of a program with threads.
//!
//! A *step* of a thread is one operation that others can notice (an atomic access, a lock, a join)
//! and the plain code after it, up to the next operation. Each thread keeps the footprint of that
//! plain code until its next step. Two such footprints that conflict in one state are a race, and
//! every race of a sequentially consistent run shows in some state in this way. In a program
//! without one, plain code cannot tell when it runs, so these steps give all its behaviours.
//! Weaker atomics order less than that, and [`history`] watches them.
//!
//! A state is a few numbers that stand for stored values, and is compared exactly.

pub(crate) mod access;
mod calls;
pub(crate) mod cell;
mod claims;
mod enabled;
mod frames;
mod globals;
mod history;
mod host;
mod library;
mod lifecycle;
mod lines;
pub(crate) mod log;
mod memo;
mod memory;
mod merges;
pub(crate) mod objects;
mod ordering;
mod run;
mod statics;
mod step;
mod storage;
mod symmetry;
mod sync;
mod team;
pub(crate) mod thread;
mod tracker;
mod units;

use std::collections::BTreeSet;
use std::time::Instant;

use indexmap::IndexSet;
use presv_exec::Memory;
use presv_ir::{Pointer, Span, VarId};
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::SmallVec;

use crate::outline::{Builtin, Merging, Outline, Pc, Sharing};
use crate::schedule::Setup;
use access::{Access, Footprints};
use log::Log;
use memo::Memo;
use memory::Memories;
use objects::Objects;
use statics::Statics;
use thread::{Local, Slot};

pub(crate) use enabled::Blocker;
pub(crate) use globals::Globals;
pub(crate) use units::Iteration;

/// The root of shared memory, then each slot's entry in [`Machine::locals`]; 0 is an empty slot.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct State(pub SmallVec<[u32; 16]>);

impl State {
    pub fn from_words(words: &[u32]) -> State {
        State(SmallVec::from_slice(words))
    }

    pub fn memory(&self) -> u32 {
        self.0[0]
    }

    /// The state of the thread in a slot, or 0.
    #[inline]
    pub fn thread(&self, slot: Slot) -> u32 {
        self.0.get(usize::from(slot) + 1).copied().unwrap_or(0)
    }

    /// The slots in use, with their threads' states.
    #[inline]
    pub fn threads(&self) -> impl Iterator<Item = (Slot, u32)> + '_ {
        self.0[1..]
            .iter()
            .enumerate()
            .filter(|&(_, &local)| local != 0)
            .map(|(slot, &local)| (slot as Slot, local))
    }

    fn set_thread(&mut self, slot: Slot, local: u32) {
        let position = usize::from(slot) + 1;
        if self.0.len() <= position {
            self.0.resize(position + 1, 0);
        }
        self.0[position] = local;
        while self.0.len() > 1 && self.0.last() == Some(&0) {
            self.0.pop();
        }
    }
}

/// A thread's step, and how it goes where it can go several ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Move {
    pub slot: Slot,
    pub choice: Choice,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Choice {
    Only,
    /// A wait that ends without a signal, or a weak compare-and-exchange that fails without cause.
    Spurious,
    /// The waiter that a signal wakes.
    Wakes(Slot),
    /// The chunks of a loop, or the section, that a member of a team takes.
    Takes {
        first: u8,
        count: u8,
    },
}

/// What a step shows of the program's progress.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Effects {
    /// It went round a loop that is meant to run for ever.
    pub looped: bool,
    /// It changed what other threads can see.
    pub changed: bool,
}

/// Why a search ends early.
#[derive(Debug)]
pub(crate) enum Stop {
    Fault(Box<Fault>),
    Restart(Restart),
    Limit(Limit),
}

#[derive(Clone, Debug)]
pub(crate) enum Fault {
    Violation {
        thread: Slot,
        at: Pc,
        what: String,
    },
    /// The thread that has just moved and another, each with the state that it is in.
    Race([(Slot, u32); 2]),
    /// An access, and an earlier one that the memory orders leave unordered with it.
    Unordered([(Slot, Access); 2]),
    Iterations {
        directive: Span,
        cell: Pointer,
        accesses: [Iteration; 2],
    },
    Deadlock,
    /// The globals at exit are not among those allowed.
    Outcome(Globals),
}

/// An assumption that the search was built on has failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Restart {
    /// Another thread can reach this local.
    Escaped(VarId),
    /// The program tells identical threads apart.
    Asymmetric,
    /// A loop that only merges results is too long to be shared out, or does more than add after all.
    Merging(Merging),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Limit {
    Time,
    Memory,
    States,
}

/// What happens when a thread may end the process.
#[derive(Default)]
pub(crate) enum AtExit {
    /// It never does. The others go on, which shows every fault that any earlier exit would.
    #[default]
    Stay,
    /// It may, and the globals are kept.
    Collect(BTreeSet<Globals>),
    /// It may, and the globals must be among these.
    Require(BTreeSet<Globals>),
}

/// What the runs have shown of the program's OpenMP teams.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Teams {
    /// A region that states no size could do something else with another.
    pub size_matters: bool,
    /// A region that states no size is one independent loop.
    pub unsized_loop: bool,
    pub nested: bool,
    /// The most teams of several threads around a region that nothing makes active or inactive.
    pub open_levels: u8,
    /// The largest team whose static blocks could not be of one size.
    pub uneven_blocks: u32,
}

/// The stored values that a running thread adds to.
pub(crate) struct World {
    pub objects: Objects,
    /// The shared memories, and those of the threads' own locals.
    pub memories: Memories,
    stacks: Memories,
    /// Where the interpreter works. Between steps only its constants have values.
    memory: Memory,
    statics: Statics,
    pub footprints: Footprints,
    /// By slot: the parent, and which of its children this is.
    slots: IndexSet<(Slot, u32), FxBuildHasher>,
    static_sizes: Vec<Option<u64>>,
    /// The first reason why no search of this program is complete.
    pub gap: Option<(Span, String)>,
    /// The first access at which a weak memory order allows runs that are not searched.
    pub unsearched: Option<(Span, String)>,
    pub setup: Setup,
    pub races_only: bool,
    /// Has an unknown been given a sample value that it may never have, as the time is?
    pub guessed: bool,
    pub teams: Teams,
    pub log: Option<Log>,
    pub deadline: Instant,
    pub most_bytes: usize,
    /// The calls and jumps back that have been run: a measure of work that no clock enters.
    pub jumps: u64,
    pub most_jumps: u64,
}

impl World {
    fn within_limits(&self, other_bytes: usize) -> Result<(), Limit> {
        if other_bytes
            + self.objects.bytes()
            + self.memories.bytes()
            + self.stacks.bytes()
            + self.footprints.bytes
            > self.most_bytes
        {
            return Err(Limit::Memory);
        }
        if self.jumps > self.most_jumps {
            return Err(Limit::States);
        }
        if Instant::now() >= self.deadline { Err(Limit::Time) } else { Ok(()) }
    }
}

pub(crate) struct Machine<'a, 'p> {
    pub outline: &'a Outline<'p>,
    pub world: World,
    pub spurious_wakeups: bool,
    pub at_exit: AtExit,
    /// The globals that an exit looks at.
    pub observed: Vec<VarId>,
    /// Are states that differ by a trade of identical threads one state?
    pub symmetric: bool,
    /// The edges between threads' states that steps have made, for whoever wants to drain them.
    pub edges: Option<Vec<(u32, u32)>>,
    locals: IndexSet<Local, FxBuildHasher>,
    /// By entry of `locals`: the leaf and the position of the word that decides whether it can move.
    words: Vec<(u32, u8)>,
    local_bytes: usize,
    memo: Memo,
    /// A sleeping thread's state, and the same once it is woken.
    woken: FxHashMap<u32, u32>,
    /// Can the program tell the members of a team apart?
    ranked: bool,
    handles: symmetry::Handles,
    histories: ordering::Histories,
}

impl<'a, 'p> Machine<'a, 'p> {
    pub fn new(outline: &'a Outline<'p>, deadline: Instant, most_bytes: usize) -> Self {
        let program = outline.program;
        let mut memories = Memories::default();
        let statics = Statics::new(&outline.code, &mut memories);
        let world = World {
            objects: Objects::new(&statics.blank),
            memories,
            stacks: Memories::default(),
            memory: statics.blank.clone(),
            statics,
            footprints: Footprints::default(),
            slots: [(0, u32::MAX)].into_iter().collect(),
            static_sizes: program.variables.iter().map(|variable| variable.ty.size(program)).collect(),
            gap: None,
            unsearched: None,
            setup: Setup::default(),
            races_only: false,
            guessed: false,
            teams: Teams::default(),
            log: None,
            deadline,
            most_bytes,
            jumps: 0,
            most_jumps: u64::MAX,
        };
        let mut shapes = outline.routines.iter().flat_map(|routine| &routine.shapes);
        let ranked = outline.uses(|builtin| builtin == Builtin::Rank)
            || shapes.any(|shape| matches!(shape.sharing, Sharing::Blocks | Sharing::RoundRobin(_)));
        Machine {
            outline,
            world,
            spurious_wakeups: true,
            at_exit: AtExit::Stay,
            observed: globals::data(program),
            symmetric: false,
            edges: None,
            locals: [Local::default()].into_iter().collect(),
            words: vec![(0, 0)],
            local_bytes: 0,
            memo: Memo::default(),
            woken: FxHashMap::default(),
            ranked,
            handles: symmetry::Handles::default(),
            histories: ordering::Histories::default(),
        }
    }

    #[inline]
    pub fn local(&self, id: u32) -> &Local {
        &self.locals[id as usize]
    }

    /// Fails when time is up, or when the machine and `other_bytes` together take too much memory.
    pub fn within_limits(&self, other_bytes: usize) -> Result<(), Stop> {
        self.world
            .within_limits(other_bytes + self.local_bytes + self.memo.bytes() + self.histories.bytes)
            .map_err(Stop::Limit)
    }

    fn intern(&mut self, local: Local) -> u32 {
        let (word, bytes) = (local.op.word(), local.bytes());
        let (id, new) = self.locals.insert_full(local);
        if new {
            let place = word.map(cell::Cell::holding);
            self.words
                .push(place.map_or((0, 0), |(cell, first)| (self.world.memories.leaf(cell), first as u8)));
            self.local_bytes += bytes;
        }
        id as u32
    }
}
