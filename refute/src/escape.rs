//! What a function without a body can get at, and what it reads and changes there.
//!
//! An unknown function keeps every pointer that it is given or can find, with the whole object
//! behind it, for as long as that object lives. It also gets at exported globals and, unless
//! something states otherwise, at the caller's arrays. Each such choice is one that a real function
//! could make, and the transformed side meets the same one through the script.

use presv_exec::{Call, Memory, Origin, Stop};
use presv_ir::library::{LibraryFunction, Usage};
use presv_ir::{InstrKind, Pointer, Scalar, Storage, Type, Value};
use rustc_hash::FxHashMap;

use super::input::mix;
use super::interface::{Kind, STREAMS};
use super::layout::{BYTE, Block, Layout, Path, Source, Target};
use super::records::{Calls, Kept, Licence};
use super::script::{Keep, Made, Slot, Transfer};
use super::world::World;

/// How many bytes around a pointer a function looks at, and how many cells it changes in one object.
const MOST_SEEN: i64 = 2048;
const MOST_CHANGED: usize = 16;
/// How many cells it changes of an array whose end is not known.
const FIRST_CELLS: usize = 2;
/// Later calls than these only get at their own arguments.
const BUSY_CALLS: usize = 64;
const MOST_OBJECTS: usize = 256;

impl Calls<'_> {
    /// An object's lifetime has ended, or its id now names another.
    pub(super) fn lose(&mut self, object: u32) {
        for kept in &mut self.escaped.kept {
            kept.take_if(|kept| kept.at.object == object);
        }
    }
}

impl<'a> World<'a> {
    /// Fills in what a call of the original keeps and sees, and gives the changes that it makes.
    pub(super) fn look_and_touch(
        &mut self,
        licence: Licence,
        made: &mut Made,
        call: &Call,
        memory: &mut Memory,
    ) -> Result<Vec<Transfer>, Stop> {
        if let Licence::Listed(function) = licence {
            made.seen = self.buffer(function, call, memory)?;
            return Ok(Vec::new());
        }
        let is_busy = licence == Licence::Anything && self.calls.scripted <= BUSY_CALLS;
        let (key, mut changes) = (mix(6, self.calls.scripted as u64), Vec::new());
        let data = &self.input.data;
        let meddles = |number: u64| {
            is_busy && self.input.meddles && !mix(mix(data.seed, key), number).is_multiple_of(3)
        };
        let mut change = |at: Slot, ty: Scalar| {
            changes.push(Transfer { at, ty, value: data.value(key, changes.len() as i64, ty, false) })
        };

        for (position, at, pointee) in self.pointer_arguments(call) {
            let is_own = self.outward_target(at, memory) == Target::Own;
            if is_own && is_busy {
                self.keep(Keep::Argument(position), at, pointee, made, memory);
            }
            for (offset, ty, mask) in
                self.cells_around(at, pointee, memory).into_iter().filter(|cell| cell.0 >= 0)
            {
                let slot = Slot::Behind(position, offset);
                made.masks.extend((mask != -1).then_some((slot, mask)));
                match memory.peek(moved(at, offset), ty) {
                    _ if ty == Scalar::Pointer => {}
                    Some(value) => made.seen.push(Transfer { at: slot, ty, value }),
                    None if is_own && licence != Licence::Pure => change(slot, ty),
                    None => {}
                }
            }
        }
        if !is_busy {
            return Ok(changes);
        }

        let mut links = Vec::new();
        for block in self.blocks.clone().iter().filter(|block| self.is_exposed(block)).collect::<Vec<_>>() {
            let written = memory.written(block.start.object).into_iter().filter(|_| block.uniform.is_none());
            for bytes in written.take(MOST_CHANGED) {
                let start = bytes.start - block.start.offset;
                for (offset, _) in
                    self.layout.cells(block, start..start + (bytes.end - bytes.start).min(MOST_SEEN))
                {
                    let cell = self.layout.cell(block, offset).ty;
                    self.keep_stored(Slot::Block(block.key, offset), block.at(offset), cell, made, memory);
                }
            }
            let is_constant = block.source == Source::Variable
                && block.root.is_some_and(|root| self.interface.roots[root].variable.constant);
            if meddles(block.key) && !is_constant && *block.ty != Type::Void {
                let stride = self.layout.stride(block.ty).min(MOST_SEEN);
                let (end, most) = match block.size {
                    Some(size) => (MOST_SEEN.min(size as i64), MOST_CHANGED),
                    None if block.uniform.is_some() => (stride * FIRST_CELLS as i64, FIRST_CELLS),
                    None => (stride, MOST_CHANGED),
                };
                let cells =
                    self.layout.cells(block, 0..end).into_iter().filter(|cell| cell.1 != Scalar::Pointer);
                cells.take(most).for_each(|(offset, ty)| change(Slot::Block(block.key, offset), ty));
                let is_link = |cell: &(i64, Scalar)| self.input.unlinks && cell.1 == Scalar::Pointer;
                links.extend(
                    self.layout
                        .cells(block, 0..end)
                        .into_iter()
                        .filter(is_link)
                        .take(most)
                        .map(|(offset, _)| (block.key, block.at(offset), offset)),
                );
            }
        }
        // What is found on the way joins the end of the list.
        let mut number = 0;
        while let Some(kept) = self.calls.escaped.kept.get(number).cloned() {
            if let Some(Kept { at, pointee, .. }) =
                kept.filter(|kept| memory.origin(kept.at.object) == kept.origin)
            {
                let is_constant = matches!(memory.origin(at.object), Origin::Variable(var) if self.code.program()[var].constant);
                let mut room = if meddles(number as u64) && !is_constant && !memory.is_read_only(at.object) {
                    MOST_CHANGED
                } else {
                    0
                };
                let (layout, block) = self.own_block(at, pointee, memory);
                for (offset, ty, mask) in self.cells_around(at, pointee, memory) {
                    let slot = Slot::Kept(number, offset);
                    made.masks.extend((mask != -1).then_some((slot, mask)));
                    if ty == Scalar::Pointer {
                        let cell = layout.cell(&block, at.offset + offset - block.start.offset).ty;
                        self.keep_stored(slot, moved(at, offset), cell, made, memory);
                        continue;
                    }
                    made.seen.extend(memory.peek(moved(at, offset), ty).map(|value| Transfer {
                        at: slot,
                        ty,
                        value,
                    }));
                    if room > 0 {
                        room -= 1;
                        change(slot, ty);
                    }
                }
            }
            number += 1;
        }
        for (key, cell, offset) in
            links.into_iter().filter(|link| mix(mix(key, link.0), link.2 as u64).is_multiple_of(2))
        {
            // Reading the pointer makes it part of the input, for a side that reads it before the call.
            if memory.load(cell, Scalar::Pointer, self).is_ok() {
                changes.push(Transfer {
                    at: Slot::Block(key, offset),
                    ty: Scalar::Pointer,
                    value: Value::Pointer(Pointer::NULL),
                });
            }
        }
        Ok(changes)
    }

    /// Takes hold of the pointers that the script's call did.
    pub(super) fn keep_as(&mut self, expected: &Made, call: &Call, memory: &mut Memory) {
        for &keep in &expected.keeps {
            let at = match keep {
                Keep::Argument(position) => call.pointer(position).ok(),
                Keep::Stored(slot) => self.find(slot, call, memory).and_then(|at| pointer_at(at, memory)),
            };
            self.calls.escaped.functions.extend(at.and_then(|at| self.code.function_at(at)));
            let kept = at.map(|at| Kept { at, origin: memory.origin(at.object), pointee: &Type::Void });
            self.calls.escaped.kept.push(kept);
        }
    }

    pub(super) fn find(&mut self, slot: Slot, call: &Call, memory: &mut Memory) -> Option<Pointer> {
        match slot {
            Slot::Result => None,
            Slot::Behind(argument, offset) => Some(moved(call.pointer(argument).ok()?, offset)),
            Slot::Block(key, offset) => self.partner(key, memory).map(|block| self.blocks[block].at(offset)),
            Slot::Kept(number, offset) => {
                let kept = self.calls.escaped.kept.get(number)?.as_ref()?;
                (memory.origin(kept.at.object) == kept.origin).then(|| moved(kept.at, offset))
            }
        }
    }

    /// The object that `at` points into, typed by its declaration or else as an array of `pointee`.
    pub(super) fn own_block(
        &self,
        at: Pointer,
        pointee: &'a Type,
        memory: &Memory,
    ) -> (Layout<'a>, Block<'a>) {
        let layout = Layout { program: self.code.program(), scalars: FxHashMap::default() };
        let block = |ty| Block::new(0, Source::Delivered, None, Path::default(), ty);
        let block = match memory.origin(at.object) {
            Origin::Variable(var) => {
                Block { start: Pointer { offset: 0, ..at }, repeats: false, ..block(&layout.program[var].ty) }
            }
            _ => Block { start: at, ..block(pointee) },
        };
        (layout, block)
    }

    /// Is it known to the world outside, so that any unknown function may get at it?
    fn is_exposed(&self, block: &Block) -> bool {
        let Some(root) = block.root.map(|root| &self.interface.roots[root]) else { return block.escaped };
        let is_stated = self.interface.subject.rules.no_alias
            || root.variable.restrict
            || root.variable.by_value
            || block.is_restricted
            || self.interface.has_scop();
        match block.source {
            _ if block.freed.is_some() || STREAMS.contains(&root.name()) => false,
            _ if self.layout.program.is_of_variable_arguments(block.ty) => false,
            _ if block.root.is_some_and(|root| self.interface.is_command_line(root)) => false,
            Source::Variable => {
                root.kind == Kind::Global && root.variable.storage == Storage::Global { exported: true }
            }
            _ => block.escaped || !(is_stated || self.overlaps()),
        }
    }

    fn keep(&mut self, how: Keep, at: Pointer, pointee: &'a Type, made: &mut Made, memory: &Memory) {
        let (origin, function) = (memory.origin(at.object), self.code.function_at(at));
        let escaped = &mut self.calls.escaped;
        let is_new = match function {
            Some(function) => escaped.functions.insert(function),
            None => {
                origin != Origin::Dead
                    && !escaped.kept.iter().flatten().any(|kept| kept.at.object == at.object)
            }
        };
        if is_new && escaped.kept.len() < MOST_OBJECTS {
            escaped.kept.push(Some(Kept { at, origin, pointee }));
            made.keeps.push(how);
        }
    }

    fn keep_stored(
        &mut self,
        slot: Slot,
        cell: Pointer,
        ty: Option<&'a Type>,
        made: &mut Made,
        memory: &Memory,
    ) {
        let (Some(Type::Pointer(pointee)), Some(at)) = (ty, pointer_at(cell, memory)) else { return };
        if self.outward_target(at, memory) == Target::Own {
            self.keep(Keep::Stored(slot), at, pointee, made, memory);
        } else if let Some(block) = self.block_at(at.object) {
            self.blocks[block].escaped = true;
        }
    }

    /// The cells of the object that `at` points into, by their offsets from `at`, those after it first.
    /// Each comes with its [`Cell::mask`](super::layout::Cell::mask).
    fn cells_around(&self, at: Pointer, pointee: &'a Type, memory: &Memory) -> Vec<(i64, Scalar, i64)> {
        let (layout, block) = match self.block_at(at.object) {
            Some(block) => (self.layout.clone(), self.blocks[block].clone()),
            None => self.own_block(at, pointee, memory),
        };
        let (bounds, here) = (memory.bounds(at.object), at.offset - block.start.offset);
        let mut end = (bounds.end - block.start.offset).min(here + MOST_SEEN);
        if matches!(memory.origin(at.object), Origin::Host(_)) {
            end = end.min(self.extent(&block, memory).end);
        }
        let cells =
            [here..end, (here - MOST_SEEN).max(0)..here.min(end)].map(|bytes| layout.cells(&block, bytes));
        let is_whole = |&(offset, ty): &(i64, Scalar)| memory.check(block.at(offset), ty.size()).is_ok();
        let mask = |offset| if block.uniform.is_some() { -1 } else { layout.cell(&block, offset).mask };
        cells
            .into_iter()
            .flatten()
            .filter(is_whole)
            .map(|(offset, ty)| (offset - here, ty, mask(offset)))
            .collect()
    }

    /// The bytes that a library function reads up to a length that it is given.
    fn buffer(
        &mut self,
        function: LibraryFunction,
        call: &Call,
        memory: &mut Memory,
    ) -> Result<Vec<Transfer>, Stop> {
        let Some((buffer, length)) =
            function.positions(Usage::Reads).zip(function.positions(Usage::Length)).next()
        else {
            return Ok(Vec::new());
        };
        let (start, length) = (call.pointer(buffer)?, call.integer(length)?);
        memory.check(start, length as u64)?;
        let mut seen = Vec::new();
        for offset in 0..length.min(MOST_SEEN) {
            // Padding has no value.
            let value = memory.load(moved(start, offset), BYTE, self).ok();
            seen.extend(value.map(|value| Transfer { at: Slot::Behind(buffer, offset), ty: BYTE, value }));
        }
        Ok(seen)
    }

    /// The arguments that point into an object, with what the source takes each to point to.
    fn pointer_arguments(&self, call: &Call) -> Vec<(usize, Pointer, &'a Type)> {
        let program = self.code.program();
        let Some(InstrKind::Call { arguments, .. }) = self.code.instr(call.site).map(|instr| &instr.kind)
        else {
            return Vec::new();
        };
        let is_memory = |ty: &&Type| !program.is_of_variable_arguments(ty);
        let pointees = arguments.iter().map(|argument| program.pointee_of(argument).filter(is_memory));
        let describe = |(position, pointee): (usize, Option<&'a Type>)| {
            Some((position, call.pointer(position).ok().filter(|at| at.object != 0)?, pointee?))
        };
        pointees.enumerate().filter_map(describe).collect()
    }
}

fn moved(at: Pointer, bytes: i64) -> Pointer {
    Pointer { offset: at.offset.saturating_add(bytes), ..at }
}

fn pointer_at(cell: Pointer, memory: &Memory) -> Option<Pointer> {
    match memory.peek(cell, Scalar::Pointer)? {
        Value::Pointer(at) => Some(memory.resolve(at)),
        _ => None,
    }
}
