//! When a lock, a condition, a barrier, a semaphore or a thread may be used.
//!
//! Setting one up and destroying it are plain writes. So either races with a use that nothing orders,
//! and a use that is ordered need only look at what they left.

use presv_ir::Pointer;

use super::cell::{Cell, bits};
use super::objects::Object;
use super::run::{Flow, Run};
use super::thread::Slot;

/// The bits of an object's first word that hold its state.
pub(super) const STATE: u32 = READY - 1;
const READY: u32 = 1 << 30;
pub(super) const DESTROYED: u32 = 1 << 31;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fate {
    Joinable,
    Detached,
    Joined,
}

impl Run<'_, '_> {
    pub fn set_up(&mut self, at: Pointer, state: u32) -> Flow {
        if self.first_word(at)?.is_some_and(|word| word & !STATE == READY) {
            return self
                .violation("a lock or the like is initialised a second time, without having been destroyed");
        }
        self.write_word(at, READY | state.min(STATE))
    }

    /// Fails unless the object may be used. With `zeros`, a static initialiser is enough.
    pub fn check_set_up(&mut self, at: Pointer, zeros: bool) -> Flow {
        self.check_not_destroyed(at)?;
        // The initialiser of a local stores nothing.
        let variable = self.world.objects.variable(at.object).map(|var| &self.outline.program[var]);
        let is_set_elsewhere = variable.is_some_and(|variable| variable.has_initialiser || variable.external);
        match self.first_word(at)? {
            Some(word) if zeros || word & READY != 0 => Ok(()),
            None if zeros && is_set_elsewhere => Ok(()),
            _ => self.violation("a lock or the like is used before it is initialised"),
        }
    }

    pub fn check_not_destroyed(&mut self, at: Pointer) -> Flow {
        let (cell, first) = Cell::holding(at);
        match self.chunk(cell).number(first, 4) as u32 {
            DESTROYED => self.violation("a lock or the like is used after it was destroyed"),
            _ => Ok(()),
        }
    }

    /// The byte that holds a thread's [`Fate`].
    pub fn fate_of(&mut self, thread: Slot) -> Pointer {
        Pointer { object: self.world.objects.intern(Object::Threads), offset: thread.into() }
    }

    pub fn set_fate(&mut self, thread: Slot, fate: Fate) {
        let (cell, first) = Cell::holding(self.fate_of(thread));
        self.chunk(cell).bytes[first] = fate as u8;
    }

    /// Fails unless a thread may be joined or detached. `verb` says which.
    pub fn check_joinable(&mut self, thread: Slot, verb: &str) -> Flow {
        let (cell, first) = Cell::holding(self.fate_of(thread));
        match self.chunk(cell).bytes[first] {
            fate if fate == Fate::Detached as u8 => self.violation(format!("a detached thread is {verb}")),
            fate if fate == Fate::Joined as u8 => {
                self.violation(format!("a thread that has been joined is {verb} again"))
            }
            _ => Ok(()),
        }
    }

    pub fn detach(&mut self, thread: Slot) -> Flow {
        self.check_joinable(thread, "detached")?;
        let (cell, first) = Cell::holding(self.fate_of(thread));
        self.note(super::access::Access::new(cell, bits(first, 1), true))?.chunk.bytes[first] =
            Fate::Detached as u8;
        Ok(())
    }

    /// `None` when it is uninitialised. This is no plain access.
    fn first_word(&mut self, at: Pointer) -> Flow<Option<u32>> {
        let (starts_unknown, (cell, first)) = (self.check_access(at, 4)?, Cell::holding(at));
        let chunk = self.chunk(cell);
        let is_known = (chunk.tainted & bits(first, 1) != 0) == starts_unknown;
        Ok(is_known.then(|| chunk.number(first, 4) as u32))
    }
}
