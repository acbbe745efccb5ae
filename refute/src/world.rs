//! The surroundings of one side's run: it hands out the input as the program reads it.

use std::ops::Range;

use presv_exec::{Call, Code, Host, Limits, Memory, Origin, Reply, Stop, Thread, evaluate, library};
use presv_ir::{Pointer, Scalar, Side, Span, Storage, Trap, Type, Value, VarId};
use rustc_hash::FxHashMap;

use super::calls::Calls;
use super::input::{Input, convert, mix};
use super::interface::{Interface, Kind};
use super::layout::{Block, Layout, Path, Source};

/// How far a bare pointer may be moved backwards, in bytes.
const MARGIN: i64 = 1 << 16;
/// Chains of pointers end in null after this many.
const LONGEST_CHAIN: u32 = 4;
const MOST_BLOCKS: usize = 1 << 16;
const MOST_ARGUMENTS: i64 = 16;

/// For each block of the original's run, the offsets that the transformed side may use.
pub(super) type Reach = FxHashMap<u64, Option<Range<i64>>>;

pub(super) struct World<'a> {
    pub(super) interface: &'a Interface<'a>,
    pub(super) input: &'a Input,
    pub(super) code: &'a Code<'a>,
    pub(super) side: Side,
    pub(super) layout: Layout<'a>,
    pub(super) blocks: Vec<Block<'a>>,
    block_of: FxHashMap<u32, usize>,
    /// The cells that were read as inputs, in order.
    pub(super) read: Vec<Read>,
    /// When set, the input has no other blocks than these: a pointer to any other is null.
    pub(super) reach: Option<Reach>,
    /// May a value that nothing wrote, and that is no input, be anything?
    pub(super) allows_garbage: bool,
    pub(super) read_garbage: bool,
    pub(super) calls: Calls,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Read {
    pub(super) block: usize,
    pub(super) offset: i64,
    pub(super) ty: Scalar,
    pub(super) value: Value,
    /// Is it something other than what the input's rule for cells gives?
    pub(super) is_special: bool,
}

/// A side that is about to run, or has run.
pub(super) struct Run<'a> {
    pub(super) world: World<'a>,
    pub(super) memory: Memory,
    pub(super) thread: Thread,
}

/// Where a pointer points, in terms that both sides share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Nothing(i64),
    Block(u64, i64),
    /// Into an object of this side's own.
    Own,
}

impl<'a> World<'a> {
    pub(super) fn new(
        interface: &'a Interface<'a>,
        input: &'a Input,
        code: &'a Code<'a>,
        side: Side,
    ) -> World<'a> {
        let program = interface.program(Side::Original);
        let numbers = interface
            .numbers()
            .filter_map(|(root, _)| Some((interface.roots[root].vars.original?, input.scalars[root])));
        let constants = program.var_ids().filter_map(|var| match &program[var].initialiser[..] {
            [(path, value)] if path.is_empty() => Some((var, value.as_const()?)),
            _ => None,
        });
        World {
            interface,
            input,
            code,
            side,
            layout: Layout { program, scalars: constants.chain(numbers).collect() },
            blocks: Vec::new(),
            block_of: FxHashMap::default(),
            read: Vec::new(),
            reach: None,
            allows_garbage: false,
            read_garbage: false,
            calls: Calls::default(),
        }
    }

    /// Stands the side at its entry. `Interrupted` means that the input is outside the assumptions.
    pub(super) fn start(mut self) -> Result<Run<'a>, Stop> {
        let (interface, code, side) = (self.interface, self.code, self.side);
        let program = code.program();
        let own = |root: usize| side.of(interface.roots[root].vars);
        let number = |root: usize, var: VarId| {
            program[var].ty.scalar().map(|ty| convert(self.input.scalars[root], ty))
        };
        let given = interface
            .numbers()
            .filter_map(|(root, _)| own(root).and_then(|var| Some((var, number(root, var)?))));
        let given: Vec<_> = given.collect();
        let is_input =
            |var| interface.roots.iter().any(|root| root.is_input && side.of(root.vars) == Some(var));
        // A dump does not say what its globals start with.
        let is_open = |var| is_input(var) || (!program.is_c && program[var].initialiser.is_empty());
        let mut memory = code.memory_with(&given, is_open)?;

        let mut arguments = Vec::new();
        for root in (0..interface.roots.len()).filter(|&root| interface.roots[root].kind == Kind::Parameter) {
            let Some(var) = own(root) else { continue };
            arguments.push(match given.iter().find(|&&(other, _)| other == var) {
                Some(&(_, value)) => value,
                None => Value::Pointer(self.argument(root, &mut memory)?),
            });
        }
        let thread = Thread::new(code, &mut memory, side.of(interface.subject.functions), &arguments)?;
        for (index, root) in interface.roots.iter().enumerate() {
            let needs_block =
                root.kind != Kind::Parameter || (root.is_compared && root.variable.ty.scalar().is_some());
            if !needs_block {
                continue;
            }
            let (ty, key) = (&root.variable.ty, mix(1, index as u64));
            let block = self.block(key, Source::Variable, Some(index), Path::of(root.name()), ty);
            let block = Block { size: self.layout.size(ty)?, repeats: false, ..block };
            match own(index).and_then(|var| thread.address(code, var)) {
                Some(start) => self.add(Block { start, ..block }),
                None => _ = self.allocate(block, &mut memory)?,
            }
        }
        for assumption in interface.subject.assumptions.iter().filter(|_| side == Side::Original) {
            if !evaluate(assumption, &mut thread.view(code, &memory))?.is_true() {
                return Err(Stop::Interrupted);
            }
        }
        Ok(Run { world: self, memory, thread })
    }

    pub(super) fn block_at(&self, object: u32) -> Option<usize> {
        self.block_of.get(&object).copied()
    }

    pub(super) fn target(&self, pointer: Pointer) -> Target {
        match self.block_at(pointer.object).map(|block| &self.blocks[block]) {
            Some(block) => Target::Block(block.key, pointer.offset - block.start.offset),
            None if pointer.object == 0 => Target::Nothing(pointer.offset),
            None => Target::Own,
        }
    }

    /// A value, for a message.
    pub(super) fn show(&self, value: Value, ty: Scalar) -> String {
        let Value::Pointer(pointer) = value else { return value.show(ty) };
        match self.block_at(pointer.object).map(|block| &self.blocks[block]) {
            Some(block) if pointer == block.start && block.repeats => block.path.text.clone(),
            Some(block) => {
                format!("&{}", self.layout.cell(block, pointer.offset - block.start.offset).path.text)
            }
            None if pointer == Pointer::NULL => "NULL".to_owned(),
            None => "a pointer".to_owned(),
        }
    }

    /// A block of unstated size that a function without a body returns.
    pub(super) fn delivered_block(
        &mut self,
        key: u64,
        name: &str,
        memory: &mut Memory,
    ) -> Result<Pointer, Stop> {
        let block = self.block(key, Source::Delivered, None, Path::of(&format!("{name}()")), &Type::Void);
        self.allocate(Block { escaped: true, ..block }, memory)
    }

    fn argument(&mut self, root: usize, memory: &mut Memory) -> Result<Pointer, Stop> {
        let variable = self.interface.roots[root].variable;
        let block =
            |ty| self.block(mix(2, root as u64), Source::Argument, Some(root), Path::of(&variable.name), ty);
        let block = match &variable.ty {
            Type::Pointer(copy) if variable.by_value => {
                Block { size: self.layout.size(copy)?, repeats: false, ..block(copy) }
            }
            Type::Pointer(element) => {
                let count = match (&variable.declared_extent, self.input.scalars[0]) {
                    (_, Value::Int(count @ 1..=MOST_ARGUMENTS)) if self.interface.is_command_line(root) => {
                        Some(count as u64 + 1)
                    }
                    _ if self.interface.is_command_line(root) => return Err(Stop::Interrupted),
                    (extent, _) => extent.as_ref().map(|extent| self.layout.count(extent)).transpose()?,
                };
                let size =
                    count.zip(self.layout.size(element)?).map(|(count, size)| count.saturating_mul(size));
                Block { size, ..block(element) }
            }
            ty => Block { size: self.layout.size(ty)?, repeats: false, ..block(ty) },
        };
        self.allocate(block, memory)
    }

    fn block(&self, key: u64, source: Source, root: Option<usize>, path: Path, ty: &'a Type) -> Block<'a> {
        let uniform = ty.innermost().scalar().filter(|&ty| ty != Scalar::Pointer);
        Block {
            key,
            source,
            root,
            path,
            repeats: true,
            ty,
            start: Pointer::NULL,
            size: None,
            uniform,
            row: 0,
            escaped: false,
        }
    }

    fn allocate(&mut self, mut block: Block<'a>, memory: &mut Memory) -> Result<Pointer, Stop> {
        if self.blocks.len() >= MOST_BLOCKS {
            return Err(Stop::OutOfMemory);
        }
        let origin = Origin::Host(self.blocks.len() as u32);
        block.start = memory.allocate(block.size.unwrap_or(Memory::UNBOUNDED), origin, false)?;
        if block.size.is_none() {
            block.start.offset = MARGIN;
            if let Some(Some(used)) = self.reach.as_ref().and_then(|reach| reach.get(&block.key)) {
                memory.restrict(block.start.object, used.start + MARGIN..used.end + MARGIN);
            }
        }
        let start = block.start;
        self.add(block);
        Ok(start)
    }

    fn add(&mut self, mut block: Block<'a>) {
        if let [row] = self.layout.inner_extents(block.ty, block.repeats)[..] {
            block.row = row as i64;
        }
        self.block_of.insert(block.start.object, self.blocks.len());
        self.blocks.push(block);
    }

    /// What the input holds in a cell that is a pointer to `pointee`.
    fn pointer_cell(
        &mut self,
        parent: usize,
        offset: i64,
        mut path: Path,
        pointee: &'a Type,
        memory: &mut Memory,
    ) -> Result<Pointer, Stop> {
        let (key, root) = (mix(self.blocks[parent].key, offset as u64), self.blocks[parent].root);
        let is_word = root.is_some_and(|root| self.interface.is_command_line(root));
        path.depth += 1;
        let ends = path.depth > LONGEST_CHAIN || (is_word && Value::Int(offset / 8) == self.input.scalars[0]);
        if *pointee == Type::Function {
            return Err(Trap::NotModelled.into());
        } else if ends || self.reach.as_ref().is_some_and(|reach| !reach.contains_key(&key)) {
            return Ok(Pointer::NULL);
        }
        let block = self.block(key, Source::Behind(parent, offset), root, path, pointee);
        if !is_word {
            return self.allocate(block, memory);
        }
        // Words of the command line are numbers, since that is what programs make of them.
        let number = self.delivery((offset as usize / 8).saturating_sub(1), Scalar::INT);
        let word = if offset == 0 { "program\0".to_owned() } else { number.show(Scalar::INT) + "\0" };
        let start = self.allocate(Block { size: Some(word.len() as u64), ..block }, memory)?;
        for (offset, byte) in word.bytes().enumerate() {
            let (block, value) = (self.blocks.len() - 1, Value::Int(byte.into()));
            self.provide(
                Read { block, offset: offset as i64, ty: Scalar::CHAR, value, is_special: true },
                memory,
            )?;
        }
        Ok(start)
    }

    fn provide(&mut self, read: Read, memory: &mut Memory) -> Result<(), Stop> {
        self.read.push(read);
        memory.provide(self.blocks[read.block].at(read.offset), read.ty, read.value)
    }

    fn fill_input(
        &mut self,
        index: usize,
        offset: i64,
        wanted: Scalar,
        memory: &mut Memory,
    ) -> Result<(), Stop> {
        let block = &self.blocks[index];
        let (offset, ty, special) = match block.uniform {
            Some(ty) if self.input.cells.is_empty() => {
                (offset - offset.rem_euclid(ty.size() as i64), ty, None)
            }
            _ => {
                let cell = self.layout.cell(block, offset);
                if let Some(Type::Pointer(pointee)) = cell.ty {
                    let to = self.pointer_cell(index, cell.offset, cell.path, pointee, memory)?;
                    return memory.provide(
                        self.blocks[index].at(cell.offset),
                        Scalar::Pointer,
                        Value::Pointer(to),
                    );
                }
                // A kernel drops the subscript of a pointer to a single struct.
                let (name, subscripts) = &cell.path.key;
                let shorter = || (name.clone(), subscripts.strip_prefix(&[0]).unwrap_or(subscripts).to_vec());
                let special =
                    self.input.cells.get(&cell.path.key).or_else(|| self.input.cells.get(&shorter()));
                (cell.offset, cell.ty.and_then(Type::scalar).unwrap_or(wanted), special.copied())
            }
        };
        if ty == Scalar::Pointer {
            return Err(Trap::NotModelled.into());
        }
        let number = block.root.filter(|&root| self.interface.roots[root].number().is_some());
        let special = number.map(|root| self.input.scalars[root]).or(special).map(|value| convert(value, ty));
        let value = special.unwrap_or_else(|| {
            self.input.data.value(block.key, offset, ty, block.is_on_diagonal(offset, ty))
        });
        self.provide(Read { block: index, offset, ty, value, is_special: special.is_some() }, memory)
    }
}

impl Host for World<'_> {
    fn fill(&mut self, at: Pointer, ty: Scalar, memory: &mut Memory) -> Result<(), Stop> {
        let is_input = |block: &Block| block.root.is_none_or(|root| self.interface.roots[root].is_input);
        if let Some(block) = self.block_at(at.object).filter(|&block| is_input(&self.blocks[block])) {
            return self.fill_input(block, at.offset - self.blocks[block].start.offset, ty, memory);
        }
        let is_unknown = match memory.origin(at.object) {
            Origin::Variable(var) => {
                self.code.program()[var].is_static() || self.code.program()[var].storage == Storage::Temporary
            }
            _ => false,
        };
        if self.allows_garbage && !is_unknown && ty != Scalar::Pointer && memory.check(at, ty.size()).is_ok()
        {
            self.read_garbage = true;
            memory.provide(at, ty, self.input.data.value(mix(3, at.object.into()), at.offset, ty, false))?;
        }
        Ok(())
    }

    fn call(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        match library::call(call, memory, self)? {
            Some(reply) => Ok(reply),
            None => self.call_out(call, memory),
        }
    }
}

impl Run<'_> {
    pub(super) fn finish(&mut self, limits: &mut Limits) -> Result<Option<Value>, Stop> {
        self.thread.run(self.world.code, &mut self.memory, &mut self.world, limits)
    }

    /// Where it stands, or stopped.
    pub(super) fn span(&self) -> Span {
        self.world.code.span(self.thread.site())
    }

    /// The offsets of a block that belong to the input: all of a known size, or else the whole
    /// elements from the pointer to the farthest that were used.
    pub(super) fn extent(&self, block: &Block) -> Range<i64> {
        if let Some(size) = block.size {
            return 0..size as i64;
        }
        let (used, stride) = (self.memory.used(block.start.object), self.world.layout.stride(block.ty));
        let low = used.first().map_or(0, |run| run.start - block.start.offset).min(0);
        let high = used.last().map_or(0, |run| run.end - block.start.offset).max(0);
        low.div_euclid(stride) * stride..(high + stride - 1) / stride * stride
    }

    pub(super) fn reach(&self) -> Reach {
        let bound = |block: &Block| (block.size.is_none() && !block.escaped).then(|| self.extent(block));
        self.world.blocks.iter().map(|block| (block.key, bound(block))).collect()
    }
}
