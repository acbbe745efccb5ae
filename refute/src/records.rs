//! What a world keeps of a run: what it has handed out, and the calls that it has answered.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use presv_exec::Origin;
use presv_ir::library::LibraryFunction;
use presv_ir::{FunctionId, Pointer, Scalar, Type, Value};
use rustc_hash::FxHashMap;

use super::input::Way;
use super::layout::Source;
use super::script::{Departure, Made};

#[derive(Clone, Copy, Debug)]
pub(super) struct Read {
    pub(super) block: usize,
    pub(super) offset: i64,
    pub(super) ty: Scalar,
    pub(super) value: Value,
    /// Is it something other than what the input's rule for cells gives?
    pub(super) is_special: bool,
}

/// A pointer of the input that has no block of its own.
#[derive(Clone, Debug)]
pub(super) struct Alias {
    /// These three are what its block would have had.
    pub(super) source: Source,
    pub(super) root: Option<usize>,
    pub(super) name: String,
    /// The block and the offset that it points to, unless it is null.
    pub(super) to: Option<(usize, i64)>,
    /// The object id that it holds.
    pub(super) object: u32,
    pub(super) is_restricted: bool,
}

/// What the original's run has shown of the input, by the keys of its blocks and aliases.
#[derive(Default)]
pub(super) struct Reach(pub(super) FxHashMap<u64, Reached>);

#[derive(Default)]
pub(super) struct Reached {
    /// Its position among the original's blocks, which fixes its address.
    pub(super) rank: usize,
    pub(super) way: Option<Way>,
    /// The offsets that may be used, unless all may.
    pub(super) extent: Option<Range<i64>>,
    pub(super) is_freed: bool,
    /// The reads of a block that is not all numbers of one type, by their offsets.
    pub(super) reads: BTreeMap<i64, Read>,
}

/// A [`Visit`] that was made.
#[derive(Clone, Debug)]
pub(super) struct Visited {
    pub(super) name: String,
    pub(super) arguments: Vec<(Value, Scalar)>,
    /// For a callback: the position of the call that made it.
    pub(super) during: Option<usize>,
}

#[derive(Default)]
pub(super) struct Calls<'a> {
    pub(super) made: Vec<Made>,
    /// The original's calls, when this is the transformed side, and how many of them have been passed.
    pub(super) script: Option<Rc<Vec<Made>>>,
    pub(super) passed: usize,
    /// How the last call departs from the script.
    pub(super) departure: Option<Departure>,
    /// The numbers delivered so far.
    pub(super) delivered: Vec<(Value, Scalar)>,
    pub(super) escaped: Escaped<'a>,
    /// How many calls there were that do not print, that could fail, and that could do anything.
    pub(super) scripted: usize,
    pub(super) fallible: usize,
    pub(super) unknown: usize,
    /// The position of the call that failed.
    pub(super) failed: Option<usize>,
    pub(super) is_called_back: bool,
    pub(super) kept: usize,
}

/// How much a function without a body may do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Licence {
    /// What its entry in the library's table says.
    Listed(LibraryFunction),
    /// It is declared `const` or `pure`.
    Pure,
    /// It belongs to the system, whose manual may limit it. It only sets what it is handed unset.
    System,
    Anything,
}

#[derive(Default)]
pub(super) struct Escaped<'a> {
    /// In the order of the calls' `keeps`. `None` has died, or was not found.
    pub(super) kept: Vec<Option<Kept<'a>>>,
    /// The functions whose address has been handed out.
    pub(super) functions: BTreeSet<FunctionId>,
}

#[derive(Clone)]
pub(super) struct Kept<'a> {
    pub(super) at: Pointer,
    pub(super) origin: Origin,
    /// What the source takes it to point to.
    pub(super) pointee: &'a Type,
}
