//! A memory as one number.
//!
//! Memory is cut into chunks, and the chunks hang in a tree whose nodes are stored once each. Two
//! memories are therefore equal exactly when their roots are, and a step costs only what it changes.
//!
//! In an object that starts without values, a stored chunk has its taints inverted. So every object
//! starts as [`Chunk::ZEROS`].

use indexmap::IndexSet;
use presv_exec::{Chunk, Memory};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::access::Access;
use super::cell::Cell;
use crate::table::Table;

/// A node has this many chunks, and then as many children.
const FAN: usize = 8;

/// Every memory met so far. Root 0 and chunk 0 are fresh.
pub(crate) struct Memories {
    /// The position of a cell here is its leaf in the tree.
    leaves: IndexSet<Cell, FxBuildHasher>,
    chunks: IndexSet<Chunk, FxBuildHasher>,
    nodes: Table,
}

impl Default for Memories {
    fn default() -> Self {
        let mut nodes = Table::default();
        nodes.intern(&[0; 2 * FAN]);
        Memories { leaves: IndexSet::default(), chunks: [Chunk::ZEROS].into_iter().collect(), nodes }
    }
}

impl Memories {
    pub fn leaf(&mut self, cell: Cell) -> u32 {
        self.leaves.insert_full(cell).0 as u32
    }

    pub fn chunk(&self, id: u32) -> &Chunk {
        &self.chunks[id as usize]
    }

    /// The chunk at a leaf.
    #[inline]
    pub fn get(&self, root: u32, leaf: u32) -> u32 {
        self.nodes.get(self.node(root, leaf as usize / FAN))[leaf as usize % FAN]
    }

    /// The chunk of a cell.
    pub fn find(&self, root: u32, cell: Cell) -> u32 {
        self.leaves.get_index_of(&cell).map_or(0, |leaf| self.get(root, leaf as u32))
    }

    /// The memory with other chunks at some leaves.
    pub fn set(&mut self, mut root: u32, changes: &[(u32, u32)]) -> u32 {
        for group in changes.chunk_by(|a, b| a.0 as usize / FAN == b.0 as usize / FAN) {
            let mut position = group[0].0 as usize / FAN;
            let mut node = self.copy(root, position);
            group.iter().for_each(|&(leaf, chunk)| node[leaf as usize % FAN] = chunk);
            let mut id = self.nodes.intern(&node).0;
            while let Some(child) = position.checked_sub(1) {
                position = child / FAN;
                node = self.copy(root, position);
                node[FAN + child % FAN] = id;
                id = self.nodes.intern(&node).0;
            }
            root = id;
        }
        root
    }

    pub fn bytes(&self) -> usize {
        self.nodes.bytes() + self.chunks.len() * (size_of::<Chunk>() + 24) + self.leaves.len() * 32
    }

    /// The node at a position, counted level by level.
    fn node(&self, root: u32, position: usize) -> u32 {
        match position.checked_sub(1) {
            None => root,
            Some(child) => self.nodes.get(self.node(root, child / FAN))[FAN + child % FAN],
        }
    }

    fn copy(&self, root: u32, position: usize) -> [u32; 2 * FAN] {
        let mut node = [0; 2 * FAN];
        node.copy_from_slice(self.nodes.get(self.node(root, position)));
        node
    }
}

/// The chunks that one step has looked at, with its changes.
pub(crate) struct Draft {
    pub root: u32,
    pub open: Vec<Open>,
    positions: FxHashMap<Cell, usize>,
}

pub(crate) struct Open {
    pub leaf: u32,
    pub before: u32,
    pub chunk: Chunk,
    /// The plain accesses to it.
    pub access: Access,
    /// While the interpreter has its content: the bits that invert its taints.
    lent: Option<u64>,
}

impl Open {
    /// Puts the content into the interpreter's memory, unless it is there.
    #[inline]
    pub fn lend(&mut self, memory: &mut Memory, starts_unknown: bool) -> Result<(), presv_exec::Stop> {
        if self.lent.is_some() {
            return Ok(());
        }
        self.chunk.tainted ^= *self.lent.insert(if starts_unknown { u64::MAX } else { 0 });
        memory.put_chunk(self.access.cell.start(), &self.chunk)
    }

    pub fn take_back(&mut self, memory: &mut Memory) -> &mut Chunk {
        if let Some(inverted) = self.lent.take() {
            memory.take_chunk(self.access.cell.start(), &mut self.chunk);
            self.chunk.tainted ^= inverted;
        }
        &mut self.chunk
    }

    /// Its object's lifetime starts or ends.
    pub fn reset(&mut self) {
        (self.chunk, self.lent) = (Chunk::ZEROS, None);
    }
}

impl Draft {
    pub fn new(root: u32) -> Draft {
        Draft { root, open: Vec::new(), positions: FxHashMap::default() }
    }

    #[inline]
    pub fn open(&mut self, memories: &mut Memories, cell: Cell) -> &mut Open {
        let position = *self.positions.entry(cell).or_insert_with(|| {
            let leaf = memories.leaf(cell);
            let before = memories.get(self.root, leaf);
            let access = Access::new(cell, 0, false);
            self.open.push(Open { leaf, before, chunk: memories.chunk(before).clone(), access, lent: None });
            self.open.len() - 1
        });
        &mut self.open[position]
    }

    /// Has any step ever looked at this cell?
    pub fn may_be_used(memories: &Memories, cell: Cell) -> bool {
        memories.leaves.contains(&cell)
    }

    pub fn take_back(&mut self, memory: &mut Memory) {
        self.open.iter_mut().for_each(|open| _ = open.take_back(memory));
    }

    /// The root of the memory with the changes.
    pub fn commit(&self, memories: &mut Memories) -> u32 {
        let changes = self.changes(memories);
        memories.set(self.root, &changes)
    }

    /// The leaves that changed, in order, with their new chunks.
    pub fn changes(&self, memories: &mut Memories) -> Vec<(u32, u32)> {
        let mut changes = Vec::new();
        for open in &self.open {
            if open.chunk != *memories.chunk(open.before) {
                changes.push((open.leaf, memories.chunks.insert_full(open.chunk.clone()).0 as u32));
            }
        }
        changes.sort_unstable();
        changes
    }
}
