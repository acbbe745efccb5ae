//! The surroundings of one side's run: it hands out the input as the program reads it.

use std::ops::Range;
use std::rc::Rc;

use presv_exec::{Access, Breach, Call, Code, Host, Limits, Memory, Origin, Reply, Stop, Thread, library};
use presv_ir::library::is_volatile;
use presv_ir::variadic::{MEMBERS, SLOT, SLOT_SIZE};
use presv_ir::{Pointer, Scalar, Side, Span, Storage, Trap, Type, Value};
use rustc_hash::FxHashMap;

use super::assumed::assumed_aims;
use super::input::{Aim, Input, Upset, convert, mix};
use super::interface::Interface;
use super::layout::{Block, LONGEST_CHAIN, Layout, Source, Target};
use super::records::{Alias, Calls, Reach, Read, Visited};

/// How many cells that follow the input's rule are listed, and how many may be read that do not.
const MOST_LISTED: usize = 1 << 16;
const MOST_SPECIAL: usize = 1 << 20;
/// The key of the memory at fixed addresses.
const DEVICES: u64 = 12;

pub(super) struct World<'a> {
    pub(super) interface: &'a Interface<'a>,
    pub(super) input: &'a Input,
    pub(super) code: &'a Code<'a>,
    pub(super) side: Side,
    pub(super) layout: Layout<'a>,
    pub(super) blocks: Vec<Block<'a>>,
    pub(super) block_of: FxHashMap<u32, usize>,
    /// Where each pointer of the input points, by the key of the block that it has or would have.
    pub(super) pointers: FxHashMap<u64, Pointer>,
    /// The aims that no pointer has followed yet.
    pub(super) aims: Vec<Aim>,
    pub(super) aliases: Vec<Alias>,
    /// Does each alias get an object id of its own, so that its accesses can be told apart?
    pub(super) renames: bool,
    /// The cells that were read as inputs, in order, and how many more were left out.
    pub(super) read: Vec<Read>,
    pub(super) unlisted: usize,
    /// When set, the input has no other blocks than these: a pointer to any other is null.
    pub(super) reach: Option<Rc<Reach>>,
    /// May a value that nothing wrote, and that is no input, be anything?
    pub(super) allows_garbage: bool,
    pub(super) read_garbage: bool,
    pub(super) calls: Calls<'a>,
    pub(super) visits: Vec<Visited>,
    /// The sizes of the allocations that could fail.
    pub(super) allocations: Vec<u64>,
    /// The fuel that calls other than the compared one took.
    pub(super) spent: u64,
}

/// A side that is about to run, or has run.
pub(super) struct Run<'a> {
    pub(super) world: World<'a>,
    pub(super) memory: Memory,
    pub(super) thread: Thread,
}

/// A world that also shows each access to a function.
pub(super) struct Watch<'a, F>(pub(super) World<'a>, pub(super) F);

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
        let layout = Layout { program, scalars: constants.chain(numbers).collect() };
        World {
            interface,
            input,
            code,
            side,
            aims: Aim::consistent(assumed_aims(interface, &layout, input.aims.clone())),
            layout,
            blocks: Vec::new(),
            block_of: FxHashMap::default(),
            pointers: FxHashMap::default(),
            aliases: Vec::new(),
            renames: false,
            read: Vec::new(),
            unlisted: 0,
            reach: None,
            allows_garbage: false,
            read_garbage: false,
            calls: Calls::default(),
            visits: Vec::new(),
            allocations: Vec::new(),
            spent: 0,
        }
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

    /// Like [`World::target`], for someone outside, who cannot tell one local or `static` from another.
    pub(super) fn outward_target(&self, pointer: Pointer, memory: &Memory) -> Target {
        match memory.origin(pointer.object) {
            Origin::Variable(var)
                if self.code.program()[var].storage != (Storage::Global { exported: true }) =>
            {
                let is_shared = |block: usize| {
                    self.blocks[block].root.is_some_and(|root| self.interface.roots[root].is_input)
                };
                let is_open = self.code.program()[var].is_static()
                    && self.block_at(pointer.object).is_some_and(is_shared);
                if is_open { self.target(pointer) } else { Target::Own }
            }
            _ => self.target(pointer),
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
            None if pointer.object == 0 => format!("{:#x}", pointer.offset),
            None => "a pointer".to_owned(),
        }
    }

    pub(super) fn provide(&mut self, read: Read, memory: &mut Memory) -> Result<(), Stop> {
        let follows_rule = !read.is_special && self.blocks[read.block].uniform.is_some();
        match self.read.len() {
            MOST_LISTED.. if follows_rule => self.unlisted += 1,
            MOST_SPECIAL.. => return Err(Stop::OutOfMemory),
            _ => self.read.push(read),
        }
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
                let word = offset - offset.rem_euclid(8);
                if self.layout.program.is_struct(block.ty, SLOT) && self.fill_slot(block, word, memory)? {
                    return Ok(());
                }
                let is_pointer = match (cell.ty, &self.reach) {
                    (Some(ty), _) => matches!(ty, Type::Pointer(_)),
                    (None, Some(reach)) => reach.has_pointer(block.key, word),
                    (None, None) => {
                        wanted == Scalar::Pointer
                            && offset == word
                            && !cell.is_padding
                            && cell.path.depth < LONGEST_CHAIN
                    }
                };
                if is_pointer {
                    let offset = if cell.ty.is_some() { cell.offset } else { word };
                    let to = Value::Pointer(self.stored_pointer(index, offset, memory)?);
                    return memory.provide(self.blocks[index].at(offset), Scalar::Pointer, to);
                }
                // A kernel drops the subscript of a pointer to a single struct.
                let (name, subscripts) = &cell.path.key;
                let shorter = || (name.clone(), subscripts.strip_prefix(&[0]).unwrap_or(subscripts).to_vec());
                let special =
                    self.input.cells.get(&cell.path.key).or_else(|| self.input.cells.get(&shorter()));
                match cell.ty.and_then(Type::scalar) {
                    Some(ty) => (cell.offset, ty, special.copied()),
                    // Without a type, the content is what the original first took it for.
                    None => match self.reach.as_ref().and_then(|reach| reach.untyped(block.key, offset)) {
                        Some(read) => return self.provide(Read { block: index, ..read }, memory),
                        None => (cell.offset, wanted, special.copied()),
                    },
                }
            }
        };
        if ty == Scalar::Pointer {
            return Err(Trap::NotModelled.into());
        }
        let number = block.root.filter(|&root| self.interface.roots[root].number().is_some());
        let is_string =
            ty.size() == 1 && block.size.is_none() && (block.uniform.is_some() || *block.ty == Type::Void);
        let end = (is_string && offset == self.input.data.end_of_string(block.key)).then_some(Value::Int(0));
        let special =
            number.map(|root| self.input.scalars[root]).or(special).or(end).map(|value| convert(value, ty));
        let value = special.unwrap_or_else(|| {
            self.input.data.value(block.key, offset, ty, block.is_on_diagonal(offset, ty))
        });
        self.provide(Read { block: index, offset, ty, value, is_special: special.is_some() }, memory)
    }

    /// A variable argument has the type that the original first reads it as. Tells whether the word
    /// that is read is the set of its types, which this then provides.
    fn fill_slot(&self, block: &Block, offset: i64, memory: &mut Memory) -> Result<bool, Stop> {
        let slot = offset - offset.rem_euclid(SLOT_SIZE);
        let mut members = MEMBERS.iter().zip((slot..).step_by(8)).skip(1);
        if offset == slot {
            memory.provide(block.at(slot), MEMBERS[0].1, Value::wrapped(-1, MEMBERS[0].1))?;
        } else if self.side == Side::Original
            && members.any(|(&(_, ty), at)| memory.peek(block.at(at), ty).is_some())
        {
            return Err(Trap::NotModelled.into());
        }
        Ok(offset == slot)
    }

    /// Answers a call for the `host` that holds this world.
    fn answer<H: Host>(
        host: &mut H,
        world: fn(&mut H) -> &mut Self,
        call: &Call,
        memory: &mut Memory,
    ) -> Result<Reply, Stop> {
        let is_watched = world(host).input.devices && is_volatile(call.name);
        let reply = if is_watched { None } else { library::call(call, memory, host)? };
        reply.map_or_else(|| world(host).call_out(call, memory), Ok)
    }

    /// The offsets of a block that belong to the input: all of a known size, or else what is
    /// declared and the whole elements from the pointer to the farthest that were used.
    pub(super) fn extent(&self, block: &Block, memory: &Memory) -> Range<i64> {
        if let Some(known) = block.freed.clone().or(block.size.map(|size| 0..size as i64)) {
            return known;
        }
        let (used, stride) = (memory.used(block.start.object), self.layout.stride(block.ty));
        let low = used.first().map_or(0, |run| run.start - block.start.offset).min(block.least.start);
        let high = used.last().map_or(0, |run| run.end - block.start.offset).max(block.least.end);
        let end =
            if block.is_open_ended && high > stride { high } else { (high + stride - 1) / stride * stride };
        low.div_euclid(stride) * stride..end
    }
}

impl Host for World<'_> {
    fn created(&mut self, object: u32) {
        self.calls.lose(object);
    }

    fn fill(&mut self, at: Pointer, ty: Scalar, memory: &mut Memory) -> Result<(), Stop> {
        let is_input = |block: &Block| block.root.is_none_or(|root| self.interface.roots[root].is_input);
        if let Some(block) = self.block_at(at.object).filter(|&block| is_input(&self.blocks[block])) {
            return self.fill_input(block, at.offset - self.blocks[block].start.offset, ty, memory);
        }
        if at.object == 0 && ty != Scalar::Pointer {
            return memory.provide(at, ty, self.input.data.value(DEVICES, at.offset, ty, false));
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

    fn may_allocate(&mut self, size: u64) -> bool {
        self.allocations.push(size);
        self.input.upset != Some(Upset::Allocation(self.allocations.len() - 1))
    }

    /// What the original frees came from `malloc`, and nothing else need have.
    fn frees(&mut self, at: Pointer, memory: &Memory) -> Result<(), Stop> {
        let index = self.block_at(at.object).ok_or(Trap::NotModelled)?;
        let (block, extent) = (&self.blocks[index], self.extent(&self.blocks[index], memory));
        if self.reach.as_ref().is_some_and(|reach| !reach.is_freed(block.key) && !block.escaped) {
            return Err(Breach::Free.into());
        } else if at != block.start
            || extent.start < 0
            || block.size.is_some()
            || block.source == Source::Variable
        {
            return Err(Trap::NotModelled.into());
        }
        self.blocks[index].freed = Some(extent);
        Ok(())
    }

    fn fails(&mut self) -> Option<usize> {
        self.calls.fails(self.input.upset)
    }

    fn call(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        World::answer(self, |world| world, call, memory)
    }
}

impl<F: FnMut(&World, Access)> Host for Watch<'_, F> {
    const WATCHES: bool = true;

    fn access(&mut self, access: Access, _: &mut Memory) -> Result<(), Stop> {
        self.1(&self.0, access);
        Ok(())
    }

    fn created(&mut self, object: u32) {
        self.0.created(object);
    }

    fn fill(&mut self, at: Pointer, ty: Scalar, memory: &mut Memory) -> Result<(), Stop> {
        self.0.fill(at, ty, memory)
    }

    fn may_allocate(&mut self, size: u64) -> bool {
        self.0.may_allocate(size)
    }

    fn frees(&mut self, at: Pointer, memory: &Memory) -> Result<(), Stop> {
        self.0.frees(at, memory)
    }

    fn call(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        World::answer(self, |watch| &mut watch.0, call, memory)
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

    pub(super) fn extent(&self, block: &Block) -> Range<i64> {
        self.world.extent(block, &self.memory)
    }
}
