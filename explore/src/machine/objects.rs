//! What pointers point into.
//!
//! An object's number depends on who made it and not on when, so that schedules that differ only
//! in the order of independent steps end in the same state.

use std::sync::Arc;

use indexmap::IndexSet;
use presv_ir::{FunctionId, Program, VarId};
use rustc_hash::FxBuildHasher;

use super::thread::Slot;

/// The deepest chain of calls.
pub(crate) const DEEPEST_CALL: usize = 1 << 9;
/// Numbers from here on are variables on the stack of the thread that holds the pointer.
const ON_STACK: u32 = 1 << 31;
const VARIABLE_BITS: u32 = 22;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Object {
    Null,
    Static(VarId),
    Function(FunctionId),
    Text(Arc<[u8]>),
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
    pub fn new(program: &Program) -> Objects {
        Objects(std::iter::once(Object::Null).chain(program.var_ids().map(Object::Static)).collect())
    }

    pub fn of_static(var: VarId) -> u32 {
        var.0 + 1
    }

    pub fn on_stack(depth: usize, var: VarId) -> u32 {
        ON_STACK | (depth as u32) << VARIABLE_BITS | var.0
    }

    /// The depth and the variable of an object on the stack.
    #[inline]
    pub fn stack_variable(object: u32) -> Option<(usize, VarId)> {
        let rest = object.checked_sub(ON_STACK)?;
        Some(((rest >> VARIABLE_BITS) as usize, VarId(rest & ((1 << VARIABLE_BITS) - 1))))
    }

    /// Can every variable of the program be numbered?
    pub fn fit(program: &Program) -> bool {
        program.variables.len() < 1 << VARIABLE_BITS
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
            Object::Static(var) | Object::Local { var, .. } => Some(var),
            _ => Objects::stack_variable(id).map(|(_, var)| var),
        }
    }

    pub fn bytes(&self) -> usize {
        self.0.len() * 64
    }
}
