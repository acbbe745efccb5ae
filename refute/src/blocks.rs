//! Gives each pointer of an input something to point to, when it is first needed.
//!
//! A pointer gets a block of its own, unless the input aims it into another. What the original used
//! of the blocks is all that the transformed side has.

use std::collections::BTreeMap;

use presv_exec::{Memory, Origin, Stop};
use presv_ir::{Pointer, Scalar, Trap, Type, Value};
use rustc_hash::FxHashMap;

use super::input::{Destination, Way, mix};
use super::interface::{Kind, Root, STREAMS};
use super::layout::{Block, LONGEST_CHAIN, Path, Source};
use super::records::{Alias, Reach, Reached, Read};
use super::world::{Run, World};

/// How far a pointer may be moved backwards, in bytes.
const MARGIN: i64 = 1 << 16;
const MOST_BLOCKS: usize = 1 << 16;
const MOST_ARGUMENTS: i64 = 16;

impl Reach {
    pub(super) fn of(run: &Run) -> Reach {
        let world = &run.world;
        let mut reach: FxHashMap<_, _> =
            world.pointers.keys().map(|&key| (key, Reached::default())).collect();
        for (rank, block) in world.blocks.iter().enumerate() {
            let extent = (block.size.is_none() && !block.escaped).then(|| run.extent(block));
            let (way, is_freed) = (block.way.clone(), block.freed.is_some());
            reach.insert(block.key, Reached { rank, way, extent, is_freed, reads: BTreeMap::new() });
        }
        for read in world.read.iter().filter(|read| world.blocks[read.block].uniform.is_none()) {
            reach.entry(world.blocks[read.block].key).or_default().reads.insert(read.offset, *read);
        }
        Reach(reach)
    }

    pub(super) fn is_freed(&self, key: u64) -> bool {
        self.0.get(&key).is_some_and(|block| block.is_freed)
    }

    /// Did the original take the word at this offset of a block for a pointer?
    pub(super) fn has_pointer(&self, key: u64, offset: i64) -> bool {
        self.0.contains_key(&mix(key, offset as u64))
    }

    /// The original's read that gave a byte its value.
    pub(super) fn untyped(&self, key: u64, offset: i64) -> Option<Read> {
        let (_, &read) = self.0.get(&key)?.reads.range(..=offset).next_back()?;
        (offset < read.offset + read.ty.size() as i64).then_some(read)
    }
}

impl<'a> World<'a> {
    /// Where a way leads.
    pub(super) fn follow(&mut self, way: &Way, memory: &mut Memory) -> Result<Pointer, Stop> {
        let Some((&offset, before)) = way.offsets.split_last() else {
            let is_variable =
                |block: &&Block| block.source == Source::Variable && block.root == Some(way.root);
            return match self.interface.roots[way.root].kind {
                Kind::Parameter => self.argument(way.root, memory),
                _ => self.blocks.iter().find(is_variable).map(|block| block.start).ok_or(Stop::Interrupted),
            };
        };
        let before = Way { root: way.root, offsets: before.to_vec() };
        let start = self.follow(&before, memory)?;
        let parent = self.block_at(start.object).filter(|&block| self.blocks[block].way == Some(before));
        self.stored_pointer(parent.ok_or(Stop::Interrupted)?, offset, memory)
    }

    /// This side's block with the key of one of the original's, even if it never read a pointer to it.
    pub(super) fn partner(&mut self, key: u64, memory: &mut Memory) -> Option<usize> {
        let start = match self.pointers.get(&key) {
            Some(&start) => start,
            None => self.follow(&self.reach.as_ref()?.0.get(&key)?.way.clone()?, memory).ok()?,
        };
        self.block_at(start.object)
    }

    /// Makes a block of a root's own storage, which lies at `start` if this side has it.
    pub(super) fn add_variable(
        &mut self,
        index: usize,
        start: Option<Pointer>,
        memory: &mut Memory,
    ) -> Result<(), Stop> {
        let root = &self.interface.roots[index];
        let (ty, way) = (&root.variable.ty, Some(Way::to(index)));
        let block = Block::new(mix(1, index as u64), Source::Variable, way, Path::of(root.name()), ty);
        let block = Block { size: self.layout.size(ty)?, repeats: false, ..block };
        match start {
            Some(start) => self.add(Block { start, ..block }, memory),
            None => _ = self.allocate(block, 0, memory)?,
        }
        Ok(())
    }

    /// What the input holds in a cell that is a pointer.
    pub(super) fn stored_pointer(
        &mut self,
        parent: usize,
        offset: i64,
        memory: &mut Memory,
    ) -> Result<Pointer, Stop> {
        let (holder, cell) = (&self.blocks[parent], self.layout.cell(&self.blocks[parent], offset));
        let pointee = match cell.ty {
            Some(Type::Pointer(pointee)) => &**pointee,
            None if !cell.is_padding => &Type::Void,
            _ => return Err(Stop::Interrupted),
        };
        let (key, way) = (mix(holder.key, offset as u64), holder.way.as_ref().map(|way| way.through(offset)));
        let is_word = holder.root.is_some_and(|root| self.interface.is_command_line(root));
        let is_stream = holder.root.is_some_and(|root| STREAMS.contains(&self.interface.roots[root].name()));
        let path = Path { depth: cell.path.depth + 1, ..cell.path };
        let ends = path.depth > LONGEST_CHAIN || (is_word && Value::Int(offset / 8) == self.input.scalars[0]);
        if *pointee == Type::Function {
            return Err(Trap::NotModelled.into());
        } else if ends || (!is_stream && self.reach.as_ref().is_some_and(|reach| !reach.0.contains_key(&key)))
        {
            return Ok(Pointer::NULL);
        }
        let block = Block::new(key, Source::Behind(parent, offset), way, path, pointee);
        if !is_word || self.pointers.contains_key(&key) {
            return self.point(Block { is_restricted: cell.is_restricted, ..block }, memory);
        }
        // Words of the command line are numbers, since that is what programs make of them.
        let number = self.delivery((offset as usize / 8).saturating_sub(1), Scalar::INT);
        let word = if offset == 0 { "program\0".to_owned() } else { number.show(Scalar::INT) + "\0" };
        let start = self.allocate(Block { size: Some(word.len() as u64), ..block }, 0, memory)?;
        for (offset, byte) in word.bytes().enumerate() {
            let (block, value) = (self.blocks.len() - 1, Value::Int(byte.into()));
            self.provide(
                Read { block, offset: offset as i64, ty: Scalar::CHAR, value, is_special: true },
                memory,
            )?;
        }
        Ok(start)
    }

    /// The pointer that would point to `block` if the input did not aim it elsewhere.
    pub(super) fn point(&mut self, block: Block<'a>, memory: &mut Memory) -> Result<Pointer, Stop> {
        if let Some(&pointer) = self.pointers.get(&block.key) {
            return Ok(pointer);
        }
        let aim = self.aims.iter().position(|aim| block.way.as_ref() == Some(&aim.pointer));
        let (mut pointer, to) = match aim.map(|aim| self.aims.swap_remove(aim).to) {
            None => return self.allocate(block, 0, memory),
            Some(Destination::Skewed(bytes)) => return self.allocate(block, bytes, memory),
            Some(Destination::Null) if block.least.is_empty() => (Pointer::NULL, None),
            Some(Destination::Null) => return Err(Stop::Interrupted),
            Some(Destination::Into { host, index, unit, offset }) => {
                let base = self.follow(&host, memory)?;
                let position = self.block_at(memory.resolve(base).object).ok_or(Stop::Interrupted)?;
                let (step, host) =
                    (self.layout.stride(self.blocks[position].element()), &mut self.blocks[position]);
                let offset = index
                    .saturating_mul(step.max(unit))
                    .saturating_add(offset)
                    .saturating_add(base.offset - host.start.offset);
                let end = offset.saturating_add(block.least.end);
                if memory.check(host.at(offset), block.least.end as u64).is_err() || offset.abs() > 1 << 36 {
                    return Err(Stop::Interrupted);
                } else if !block.least.is_empty() {
                    host.least = host.least.start.min(offset)..host.least.end.max(end);
                }
                (host.at(offset), Some((position, offset)))
            }
        };
        if self.renames && to.is_some() {
            pointer = memory.rename(pointer)?;
        }
        let Block { key, source, root, path, is_restricted, .. } = block;
        self.aliases.push(Alias { source, root, name: path.text, to, object: pointer.object, is_restricted });
        self.pointers.insert(key, pointer);
        Ok(pointer)
    }

    /// Do two pointers of the input lead into one block?
    pub(super) fn overlaps(&self) -> bool {
        self.aliases.iter().any(|alias| alias.to.is_some())
    }

    fn argument(&mut self, root: usize, memory: &mut Memory) -> Result<Pointer, Stop> {
        let variable = self.interface.roots[root].variable;
        let (key, way) = (mix(2, root as u64), Some(Way::to(root)));
        let block = |ty| Block::new(key, Source::Argument, way, Path::of(&variable.name), ty);
        let block = match &variable.ty {
            Type::Pointer(copy) if variable.by_value => {
                Block { size: self.layout.size(copy)?, repeats: false, ..block(copy) }
            }
            Type::Pointer(word) if self.interface.is_command_line(root) => match self.input.scalars[0] {
                Value::Int(count @ 1..=MOST_ARGUMENTS) => {
                    Block { size: Some(8 * (count as u64 + 1)), ..block(word) }
                }
                _ => return Err(Stop::Interrupted),
            },
            Type::Pointer(element) => {
                let count =
                    variable.declared_extent.as_ref().map(|extent| self.layout.count(extent)).transpose()?;
                let size = count
                    .zip(self.layout.size(element)?)
                    .map_or(0, |(count, size)| count.saturating_mul(size));
                if size > Memory::LARGEST / 2 {
                    return Err(Stop::OutOfMemory);
                }
                Block { least: 0..size as i64, ..block(element) }
            }
            ty => Block { size: self.layout.size(ty)?, repeats: false, ..block(ty) },
        };
        self.point(block, memory)
    }

    fn allocate(&mut self, mut block: Block<'a>, skew: i64, memory: &mut Memory) -> Result<Pointer, Stop> {
        if self.blocks.len() >= MOST_BLOCKS {
            return Err(Stop::OutOfMemory);
        }
        let origin = Origin::Host(self.blocks.len() as u32);
        block.start = memory.allocate(block.size.unwrap_or(Memory::LARGEST), origin, false)?;
        if block.size.is_none() {
            block.start.offset = MARGIN + skew;
            block.is_open_ended = self.layout.ends_in_array(block.ty) && !self.interface.subscripts(block.ty);
            if let Some(used) = self.reach.as_ref().and_then(|reach| reach.0.get(&block.key)?.extent.clone())
            {
                memory.restrict(block.start.object, block.at(used.start).offset..block.at(used.end).offset);
            }
        }
        let start = block.start;
        self.add(block, memory);
        Ok(start)
    }

    fn add(&mut self, mut block: Block<'a>, memory: &mut Memory) {
        if let [row] = self.layout.inner_extents(block.ty, block.repeats)[..] {
            block.row = row as i64;
        }
        let is_shared = |root: &Root| root.kind == Kind::Global && !root.is_hidden;
        if block.source != Source::Variable
            || block.root.is_some_and(|root| is_shared(&self.interface.roots[root]))
        {
            let rank = match &self.reach {
                Some(reach) => {
                    reach.0.get(&block.key).map_or(MOST_BLOCKS + self.blocks.len(), |known| known.rank)
                }
                None => self.blocks.len(),
            };
            memory.place(block.start.object, rank as u32);
        }
        self.pointers.insert(block.key, block.start);
        self.block_of.insert(block.start.object, self.blocks.len());
        self.blocks.push(block);
    }
}
