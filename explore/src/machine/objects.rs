//! What pointers point into.
//!
//! An object's number depends on who made it and not on when, so that schedules that differ only
//! in the order of independent steps end in the same state.

use indexmap::IndexSet;
use presv_exec::{Memory, Origin};
use presv_ir::VarId;
use rustc_hash::FxBuildHasher;

use super::thread::Slot;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Object {
    Null,
    Static(VarId),
    /// A string literal or the functions, under the interpreter's number.
    Constant(u32),
    /// A local of the thread that holds the pointer, which no other thread can reach.
    Stack {
        depth: u16,
        var: VarId,
    },
    Local {
        thread: Slot,
        depth: u16,
        var: VarId,
    },
    Heap {
        thread: Slot,
        number: u32,
        zeroed: bool,
    },
    /// The lock of `omp critical`.
    Critical(String),
    /// The counters of a team's constructs between two barriers.
    Team {
        master: Slot,
        nesting: u8,
        epoch: u8,
    },
    /// One byte for each thread, which tells whether it can be joined. Its header holds the history.
    Threads,
}

pub(crate) struct Objects(IndexSet<Object, FxBuildHasher>);

impl Objects {
    /// Those that are there before `main` starts keep their numbers.
    pub fn new(memory: &Memory) -> Objects {
        let first = (1..memory.object_count()).map(|id| match memory.origin(id) {
            Origin::Variable(var) => Object::Static(var),
            _ => Object::Constant(id),
        });
        Objects(std::iter::once(Object::Null).chain(first).collect())
    }

    /// The variable of an object on the stack.
    #[inline]
    pub fn stack_variable(&self, id: u32) -> Option<VarId> {
        if let Object::Stack { var, .. } = *self.get(id) { Some(var) } else { None }
    }

    pub fn intern(&mut self, object: Object) -> u32 {
        self.0.insert_full(object).0 as u32
    }

    pub fn get(&self, id: u32) -> &Object {
        self.0.get_index(id as usize).unwrap_or(&Object::Null)
    }

    /// The variable that an object is.
    pub fn variable(&self, id: u32) -> Option<VarId> {
        match *self.get(id) {
            Object::Static(var) | Object::Stack { var, .. } | Object::Local { var, .. } => Some(var),
            _ => None,
        }
    }

    pub fn bytes(&self) -> usize {
        self.0.len() * 64
    }
}
