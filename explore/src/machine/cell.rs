//! The pieces that memory is stored and compared in.

use presv_exec::Chunk;
use presv_ir::Pointer;

/// The bytes in a chunk.
pub(crate) const CHUNK: u64 = Chunk::SIZE;

/// A chunk of an object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Cell {
    pub object: u32,
    pub chunk: u32,
}

impl Cell {
    /// The chunk that tells the size of an object that comes and goes.
    pub const HEADER: u32 = u32::MAX - 1;

    pub fn header(object: u32) -> Cell {
        Cell { object, chunk: Cell::HEADER }
    }

    pub fn start(self) -> Pointer {
        Pointer { object: self.object, offset: (u64::from(self.chunk) * CHUNK) as i64 }
    }

    /// The chunk that holds a byte, and the byte's position in it.
    pub fn holding(at: Pointer) -> (Cell, usize) {
        (
            Cell { object: at.object, chunk: (at.offset as u64 / CHUNK) as u32 },
            (at.offset as u64 % CHUNK) as usize,
        )
    }
}

/// The mask of `count` bytes from `first`.
pub(crate) fn bits(first: usize, count: usize) -> u64 {
    u64::MAX.checked_shr((CHUNK as usize - count) as u32).unwrap_or(0) << first
}
