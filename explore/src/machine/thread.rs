//! All that belongs to one thread alone, while it waits for its next turn.

use std::ops::Range;

use presv_exec::{Datum, Thread};
use presv_ir::{ConstructId, FunctionId, Pointer, Value};

use super::access::FootprintId;
use crate::outline::{LockMode, Pc, Sharing};

/// A thread's place in a state. It depends on the thread's parent, and not on the schedule.
pub(crate) type Slot = u8;
/// A set of slots.
pub(crate) type Slots = u64;
pub(crate) const MOST_THREADS: usize = 64;

pub(crate) fn slots_in(mut set: Slots) -> impl Iterator<Item = Slot> {
    std::iter::from_fn(move || {
        let slot = (set != 0).then(|| set.trailing_zeros() as Slot)?;
        set &= set - 1;
        Some(slot)
    })
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Local {
    /// What it does next.
    pub op: Op,
    /// The line of `op`.
    pub at: Pc,
    /// Its plain accesses since its last operation. No other thread is ordered after them yet.
    pub plain: FootprintId,
    /// What `op` will access.
    pub sync: FootprintId,
    /// The argument of a thread that has not started, unless it is never read.
    pub argument: Option<Value>,
    /// It stands after `op`. A member of a team has one from the start, and any other from its first step.
    pub thread: Option<Thread>,
    /// The root of its own locals in memory.
    pub stack: u32,
    /// The depths of its frames that wait for a constructor, or for the `pthread_once` with this control.
    pub interrupted: Vec<(usize, Option<Pointer>)>,
    /// The locks that it holds, in order of address; a recursive one as often as it was taken.
    pub held: Vec<(Pointer, LockMode)>,
    /// Innermost last. The first is a team of one.
    pub teams: Vec<Team>,
    pub team_size: TeamSize,
    /// Threads that started in one state have one class.
    pub class: u32,
    /// Its slot, once something is named after it. Until then, it may trade slots within its class.
    pub pinned: Option<Slot>,
    /// The numbers of the children that it has not joined.
    pub children: u64,
    pub allocations: u32,
    /// Is it the only thread? Its accesses then race with nothing.
    pub alone: bool,
}

/// What decides the size of the thread's next team.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct TeamSize {
    /// For a region that states none.
    pub threads: u32,
    /// Did the program ask for it?
    pub requested: bool,
    /// Has the program allowed smaller teams than it asks for?
    pub dynamic: bool,
    /// The most teams of several threads inside each other, once the program has said.
    pub active_levels: Option<u8>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Team {
    pub master: Slot,
    /// Its position in [`Local::teams`] of the master.
    pub nesting: u8,
    /// The master too; empty in a team of one.
    pub members: Slots,
    pub rank: u32,
    /// The teams of several threads that it lies in, itself included.
    pub active: u8,
    /// The barriers that this member has reached, modulo 4.
    pub epoch: u8,
    /// The constructs that it has entered since the last barrier.
    pub constructs: u32,
    pub share: Option<Share>,
}

impl Team {
    pub fn size(&self) -> u32 {
        self.members.count_ones().max(1)
    }
}

/// A member's part in the loop, sections or single that it is in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Share {
    pub construct: ConstructId,
    pub sharing: Sharing,
    /// The units that it has come to so far.
    pub seen: u32,
    pub mine: Range<u32>,
    /// Did it run the latest of them?
    pub ran_latest: bool,
    /// Has the current unit given up its turn at `omp ordered`?
    pub turn_over: bool,
    pub stage: Stage,
    /// Under [`Sharing::Free`]: the number of units, the values that steer the loop at the first, and
    /// the bit of its latest chunk.
    pub count: u32,
    pub start: Vec<Datum>,
    pub latest: u32,
    /// Has it run the last unit, and will ask for more work once it has copied the last values out?
    pub copying_out: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Stage {
    /// It is still to wait until all members have made their copies.
    CopyingIn,
    /// It is still to get its part.
    Ready,
    Working,
}

/// An operation that other threads can notice or wait for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    #[default]
    Start,
    /// A pause in a long run without operations, so that an endless one ends in a known state.
    Pause,
    Atomic,
    /// `results` are what the call returns when it takes the lock, and when an attempt fails.
    Lock {
        lock: Pointer,
        mode: LockMode,
        results: (i32, Option<i32>),
    },
    Unlock {
        lock: Pointer,
    },
    Wait {
        condition: Pointer,
        lock: Pointer,
        timeout: Option<i32>,
    },
    /// Until a signal; or, without a lock, until the last thread reaches the barrier.
    Asleep {
        on: Pointer,
        lock: Option<Pointer>,
        timeout: Option<i32>,
    },
    /// Leaves a barrier.
    Released,
    Signal {
        condition: Pointer,
        all: bool,
    },
    Arrive {
        barrier: Pointer,
    },
    Down {
        semaphore: Pointer,
        attempt: bool,
    },
    Up {
        semaphore: Pointer,
    },
    Once {
        control: Pointer,
        function: FunctionId,
    },
    OnceDone {
        control: Pointer,
    },
    Create {
        child: Slot,
        function: FunctionId,
        argument: Value,
    },
    Join {
        child: Slot,
        result: Pointer,
        result_size: u8,
    },
    End(Value),
    Finished(Value),
    /// `main` has called `pthread_exit`, and waits for all others.
    Linger,
    /// The process may end here.
    Exit,
    /// The thread has reached what is not modelled, and goes no further.
    Cut,
    Fork {
        workers: Slots,
    },
    Gather,
    ReachBarrier,
    PassBarrier,
    Claim {
        counter: Pointer,
    },
    TakeTurn {
        counter: Pointer,
        unit: u32,
    },
    GiveTurn {
        counter: Pointer,
        unit: u32,
    },
}

impl Op {
    /// The word of memory that it works on.
    pub fn word(self) -> Option<Pointer> {
        match self {
            Op::Lock { lock: word, .. }
            | Op::Unlock { lock: word }
            | Op::Wait { condition: word, .. }
            | Op::Asleep { on: word, .. }
            | Op::Signal { condition: word, .. }
            | Op::Arrive { barrier: word }
            | Op::Down { semaphore: word, .. }
            | Op::Up { semaphore: word }
            | Op::Once { control: word, .. }
            | Op::OnceDone { control: word }
            | Op::Claim { counter: word }
            | Op::TakeTurn { counter: word, .. }
            | Op::GiveTurn { counter: word, .. } => Some(word),
            _ => None,
        }
    }

    pub fn is_finished(self) -> bool {
        matches!(self, Op::Finished(_))
    }
}

impl Local {
    pub fn team(&self) -> &Team {
        &self.teams[self.teams.len() - 1]
    }

    pub fn team_mut(&mut self) -> &mut Team {
        let innermost = self.teams.len() - 1;
        &mut self.teams[innermost]
    }

    pub fn holds(&self, lock: Pointer) -> Option<LockMode> {
        self.held.iter().find(|held| held.0 == lock).map(|held| held.1)
    }

    /// Has it reached the barrier that `waiting`, a member of one of its teams, is at?
    pub fn has_reached(&self, waiting: &Team) -> bool {
        let same = |team: &&Team| {
            team.members != 0 && (team.master, team.nesting) == (waiting.master, waiting.nesting)
        };
        self.teams.iter().find(same).is_some_and(|team| team.epoch.wrapping_sub(waiting.epoch) % 4 <= 1)
    }

    pub fn bytes(&self) -> usize {
        size_of::<Local>()
            + self.thread.as_ref().map_or(0, Thread::bytes)
            + size_of_val(&self.teams[..])
            + 128
    }
}
