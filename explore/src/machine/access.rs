//! Sets of bytes that a thread reads and writes.

use indexmap::IndexSet;
use presv_ir::Pointer;
use rustc_hash::FxBuildHasher;

use super::cell::{CHUNK, Cell, bits};

/// Bytes of one chunk, one bit each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Access {
    pub cell: Cell,
    pub read: u64,
    pub written: u64,
}

impl Access {
    pub fn new(cell: Cell, mask: u64, write: bool) -> Access {
        Access { cell, read: if write { 0 } else { mask }, written: if write { mask } else { 0 } }
    }

    /// The accesses that make up `size` bytes from `at`.
    pub fn of_range(at: Pointer, size: u64, write: bool) -> impl Iterator<Item = Access> {
        let (start, end) = (at.offset as u64, at.offset as u64 + size);
        (start / CHUNK..end.div_ceil(CHUNK)).map(move |chunk| {
            let (from, to) = (start.max(chunk * CHUNK), end.min((chunk + 1) * CHUNK));
            let cell = Cell { object: at.object, chunk: chunk as u32 };
            Access::new(cell, bits((from % CHUNK) as usize, (to - from) as usize), write)
        })
    }

    /// The bytes that one writes and the other uses, were both in one chunk.
    pub fn clash(&self, other: &Access) -> u64 {
        self.written & (other.read | other.written) | self.read & other.written
    }

    /// A bit that stands for its object, for quick tests of disjointness.
    pub fn signature(&self) -> u64 {
        1 << (self.cell.object % 64)
    }
}

/// Accesses in order of cell, one for each.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Footprint {
    pub accesses: Box<[Access]>,
    /// The signatures of all accesses.
    pub used: u64,
    /// The signatures of those that write.
    pub written: u64,
}

impl Footprint {
    pub fn at(&self, cell: Cell) -> Option<&Access> {
        self.accesses.binary_search_by_key(&cell, |access| access.cell).ok().map(|at| &self.accesses[at])
    }

    pub fn of_object(&self, object: u32) -> &[Access] {
        let start = self.accesses.partition_point(|access| access.cell.object < object);
        let rest = &self.accesses[start..];
        &rest[..rest.partition_point(|access| access.cell.object == object)]
    }

    #[inline]
    pub fn conflicts(&self, other: &Footprint) -> bool {
        if self.written & other.used == 0 && self.used & other.written == 0 {
            return false;
        }
        let (few, many) =
            if self.accesses.len() < other.accesses.len() { (self, other) } else { (other, self) };
        few.accesses.iter().any(|access| many.at(access.cell).is_some_and(|same| access.clash(same) != 0))
    }
}

/// What a step of one thread touches.
pub(crate) struct Action<'m> {
    pub footprints: [&'m Footprint; 2],
    /// Is it a step that an exit of the process could come before?
    pub enabled: bool,
}

/// An entry of [`Footprints`]. The default is the empty footprint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct FootprintId(u32);

impl FootprintId {
    pub const EMPTY: FootprintId = FootprintId(0);
}

pub(crate) struct Footprints {
    known: IndexSet<Footprint, FxBuildHasher>,
    pub bytes: usize,
}

impl Default for Footprints {
    fn default() -> Self {
        Footprints { known: [Footprint::default()].into_iter().collect(), bytes: 0 }
    }
}

impl Footprints {
    pub fn intern(&mut self, accesses: impl IntoIterator<Item = Access>) -> FootprintId {
        let mut accesses: Vec<_> =
            accesses.into_iter().filter(|access| access.read | access.written != 0).collect();
        accesses.sort_unstable();
        accesses.dedup_by(|next, kept| {
            let same = next.cell == kept.cell;
            if same {
                kept.read |= next.read;
                kept.written |= next.written;
            }
            same
        });
        let signature = |writes_only: bool| {
            accesses
                .iter()
                .filter(|access| !writes_only || access.written != 0)
                .fold(0, |all, access| all | access.signature())
        };
        let (used, written, size) = (signature(false), signature(true), size_of_val(&accesses[..]));
        let (id, new) = self.known.insert_full(Footprint { accesses: accesses.into(), used, written });
        self.bytes += usize::from(new) * (size + 64);
        FootprintId(id as u32)
    }
}

impl std::ops::Index<FootprintId> for Footprints {
    type Output = Footprint;

    fn index(&self, id: FootprintId) -> &Footprint {
        &self.known[id.0 as usize]
    }
}
