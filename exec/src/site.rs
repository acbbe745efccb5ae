//! Places in a program that is being run.

use presv_ir::{BlockId, FunctionId};

/// An instruction, or the terminator when `index` is the number of the block's instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Position {
    pub function: FunctionId,
    pub block: BlockId,
    pub index: usize,
}

/// One operation within an instruction, such as a single load.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site {
    pub function: FunctionId,
    pub(super) op: u32,
}
