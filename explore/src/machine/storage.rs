//! The memory of a running thread: which objects live, and which bytes the step has used.

use presv_exec::{Chunk, Datum, Memory, Origin, Use, evaluate, locate, subscripts};
use presv_ir::{Expr, Place, Pointer, Scalar, Storage, Trap, Value, VarId};

use super::access::Access;
use super::cell::{CHUNK, Cell};
use super::memory::{Draft, Open};
use super::objects::Object;
use super::run::{Flow, Run, cut, escape};

const LARGEST_OBJECT: u64 = 1 << 30;
/// A long access looks at the limits once in this many chunks.
const CHUNKS_BETWEEN_CHECKS: usize = 1 << 10;

/// What is known of a live object.
#[derive(Clone, Copy)]
pub(super) struct Extent {
    size: u64,
    starts_unknown: bool,
}

impl Run<'_, '_> {
    /// The value of an expression that decides what happens next.
    pub fn decided(&mut self, expr: &Expr) -> Flow<Value> {
        let (code, site) = (&self.outline.code, self.site.map_or_else(|| self.next_site(), Ok)?);
        self.with_thread(|thread, memory, run| {
            Ok(evaluate(expr, &mut thread.watched_view(code, memory, run, Some(Use::Branch), site))?)
        })
    }

    /// Where a place lies, unless it is a register.
    pub fn locate(&mut self, place: &Place) -> Flow<Option<Pointer>> {
        if place.as_var().is_some_and(|var| self.outline.is_register(var)) {
            return Ok(None);
        }
        let (code, site) = (&self.outline.code, self.site.map_or_else(|| self.next_site(), Ok)?);
        self.with_thread(|thread, memory, run| {
            let mut view = thread.watched_view(code, memory, run, Some(Use::Address), site);
            let subscripts = subscripts(place, &mut view)?;
            Ok(Some(locate(code.program(), place, &subscripts, &mut view)?))
        })
    }

    /// Reads a scalar variable.
    pub fn fetch(&mut self, var: VarId) -> Flow<Datum> {
        self.touch_variable(var, false)?;
        let code = &self.outline.code;
        self.with_thread(|thread, memory, _| Ok(thread.datum(code, memory, var).ok_or(Trap::NotModelled)?))
    }

    pub fn assign(&mut self, var: VarId, datum: Datum) -> Flow {
        self.touch_variable(var, true)?;
        let code = &self.outline.code;
        self.with_thread(|thread, memory, _| Ok(thread.set_datum(code, memory, var, datum)?))
    }

    pub fn write(&mut self, at: Pointer, ty: Scalar, datum: Datum) -> Flow {
        self.with_memory(|memory, run| {
            run.touch(at, ty.size(), true, memory)?;
            memory.store(at, ty, datum.value)?;
            Ok(memory.set_taint(at, ty.size(), datum.taint)?)
        })
    }

    /// A plain read of the first word of a library's object.
    pub fn read_word(&mut self, at: Pointer) -> Flow<u32> {
        self.with_memory(|memory, run| {
            run.touch(at, Scalar::UNSIGNED.size(), false, memory)?;
            let word = memory.load(at, Scalar::UNSIGNED, run)?;
            Ok(word.to_integer(Scalar::UNSIGNED).unwrap_or(0) as u32)
        })
    }

    pub fn write_word(&mut self, at: Pointer, word: u32) -> Flow {
        self.write(at, Scalar::UNSIGNED, Datum::clean(Value::Int(word.into())))
    }

    /// A value is about to be seen by other threads, so it must not point into this one's stack.
    pub fn share(&self, value: Value) -> Flow {
        match value {
            Value::Pointer(at) => self.world.objects.stack_variable(at.object).map_or(Ok(()), escape),
            _ => Ok(()),
        }
    }

    /// The same holds of all that the step has left in shared memory.
    pub fn check_escapes(&mut self) -> Flow {
        self.draft.take_back(&mut self.world.memory);
        self.draft
            .open
            .iter()
            .flat_map(|open| open.chunk.pointers())
            .try_for_each(|pointer| self.share(pointer))
    }

    /// Makes the thread's own locals part of its state.
    pub fn store_stack(&mut self) {
        self.stack.take_back(&mut self.world.memory);
        self.local.stack = self.stack.commit(&mut self.world.stacks);
        self.stack = Draft::new(self.local.stack);
    }

    /// Notes an access, and gives the interpreter its bytes.
    #[inline]
    pub fn touch(&mut self, at: Pointer, size: u64, write: bool, memory: &mut Memory) -> Flow {
        if memory.is_read_only(at.object) {
            return Ok(());
        }
        let extent = self.prepare(at.object, memory)?;
        extent.check(at, size)?;
        self.stored |= write && self.atomic && self.world.objects.stack_variable(at.object).is_none();
        if !self.trackers.is_empty() {
            self.track(at, size, write, memory)?;
        }
        for (count, access) in (1..).zip(Access::of_range(at, size, write)) {
            self.note(access)?.lend(memory, extent.starts_unknown)?;
            if count % CHUNKS_BETWEEN_CHECKS == 0 {
                self.check_limits()?;
            }
        }
        Ok(())
    }

    /// Fails unless the object lives. It then has the same size in the interpreter's memory.
    #[inline]
    pub fn prepare(&mut self, object: u32, memory: &mut Memory) -> Flow<Extent> {
        let extent = self.extent(object)?;
        self.mirror(object, extent.size, memory).map(|()| extent)
    }

    /// Like [`Run::prepare`], for an object that may not be accessed after all.
    pub fn prepare_if_live(&mut self, object: u32, memory: &mut Memory) -> Flow {
        // A dead object gets one byte, so that an access comes to `touch`, which tells what is wrong.
        let size = self.open(Cell::header(object)).chunk.number(0, 8).checked_sub(1);
        self.mirror(object, size.unwrap_or(1), memory)
    }

    /// Fails unless the bytes lie in a live object. Tells whether that starts unknown.
    pub fn check_access(&mut self, at: Pointer, size: u64) -> Flow<bool> {
        let extent = self.extent(at.object)?;
        extent.check(at, size)?;
        Ok(extent.starts_unknown)
    }

    /// The size of an object that comes and goes, while it lives.
    pub fn size_of_object(&mut self, object: u32) -> Flow<Option<u64>> {
        Ok(self.note(Access::new(Cell::header(object), 1, false))?.chunk.number(0, 8).checked_sub(1))
    }

    /// Starts an object's lifetime with fresh content, or without a size ends it.
    pub fn resize(&mut self, object: u32, size: Option<u64>) -> Flow {
        if size.is_some_and(|size| size > LARGEST_OBJECT) {
            return cut(format!("an object is larger than {} MiB", LARGEST_OBJECT >> 20));
        }
        if size.is_some() {
            self.trackers.iter_mut().for_each(|tracker| tracker.renew(object));
        }
        let freed = size.is_none() && matches!(self.world.objects.get(object), Object::Heap { .. });
        let header = &mut self.note(Access::new(Cell::header(object), 1, true))?.chunk;
        let chunks = header.number(0, 8).saturating_sub(1).div_ceil(CHUNK);
        header.set_number(0, 8, size.map_or(0, |size| size + 1));
        // A freed block is never given out again, so that a stale pointer shows.
        header.set_number(8, 1, freed.into());
        self.repeatable &= chunks <= 4;
        for cell in (0..chunks as u32).map(|chunk| Cell { object, chunk }) {
            if chunks <= 4 || Draft::may_be_used(&self.world.memories, cell) {
                self.open(cell).reset();
            }
        }
        Ok(())
    }

    /// A chunk of shared memory, outside the record of plain accesses and outside the interpreter.
    pub fn chunk(&mut self, cell: Cell) -> &mut Chunk {
        self.draft.open(&mut self.world.memories, cell).take_back(&mut self.world.memory)
    }

    #[inline]
    pub fn open(&mut self, cell: Cell) -> &mut Open {
        match self.world.objects.stack_variable(cell.object) {
            Some(_) => self.stack.open(&mut self.world.stacks, cell),
            None => self.draft.open(&mut self.world.memories, cell),
        }
    }

    /// Adds an access to the thread's plain footprint.
    pub fn note(&mut self, access: Access) -> Flow<&mut Open> {
        if self.local.alone || self.world.objects.stack_variable(access.cell.object).is_some() {
            return Ok(self.open(access.cell));
        }
        if self.atomic {
            let footprints =
                [self.local.sync, self.local.plain].map(|id| self.world.footprints[id].at(access.cell));
            let covers = |known: &Access| {
                access.written & !known.written == 0 && access.read & !(known.read | known.written) == 0
            };
            if !footprints.into_iter().flatten().any(covers) {
                return cut("an atomic step whose address is found during the step is not modelled");
            }
            return Ok(self.open(access.cell));
        }
        let span = self.world.log.is_some().then(|| self.span());
        let open = self.draft.open(&mut self.world.memories, access.cell);
        if let Some((log, span)) = self.world.log.as_mut().zip(span)
            && (access.read & !open.access.read) | (access.written & !open.access.written) != 0
        {
            log.accesses.push((access, span));
        }
        open.access.read |= access.read;
        open.access.written |= access.written;
        Ok(open)
    }

    #[inline]
    fn extent(&mut self, object: u32) -> Flow<Extent> {
        let (size, starts_unknown) = match *self.world.objects.get(object) {
            Object::Static(var) => {
                let variable = &self.outline.program[var];
                match self.world.static_sizes[var.index()] {
                    _ if variable.storage == Storage::Size => {
                        return cut(format!("`{}` stands for any size", variable.name));
                    }
                    Some(size) => (size, variable.external),
                    None => return cut(format!("the size of `{}` is not known", variable.name)),
                }
            }
            ref kind @ (Object::Stack { .. } | Object::Local { .. } | Object::Heap { .. }) => {
                let zeroed = matches!(kind, Object::Heap { zeroed: true, .. });
                match self.size_of_object(object)? {
                    Some(size) => (size, !zeroed),
                    None => return self.violation("an access to storage whose lifetime has ended"),
                }
            }
            Object::Null if !self.unknown => return self.violation("an access through a null pointer"),
            _ => (0, false),
        };
        Ok(Extent { size, starts_unknown })
    }

    /// Gives an object that comes and goes this size in the interpreter's memory.
    #[inline]
    fn mirror(&self, object: u32, size: u64, memory: &mut Memory) -> Flow {
        let origin = match *self.world.objects.get(object) {
            Object::Stack { var, .. } | Object::Local { var, .. } => Origin::Variable(var),
            Object::Heap { .. } => Origin::Heap,
            _ => return Ok(()),
        };
        if (memory.origin(object), memory.bounds(object).end) != (origin, size as i64) {
            memory.allocate_as(object, size, origin)?;
        }
        Ok(())
    }

    fn touch_variable(&mut self, var: VarId, write: bool) -> Flow {
        let (code, ty) =
            (&self.outline.code, self.outline.program[var].ty.scalar().ok_or(Trap::NotModelled)?);
        match self.local.thread.as_ref().and_then(|thread| thread.address(code, var)) {
            Some(at) => self.with_memory(|memory, run| run.touch(at, ty.size(), write, memory)),
            None => Ok(()),
        }
    }
}

impl Extent {
    #[inline]
    fn check(self, at: Pointer, size: u64) -> Result<(), Trap> {
        let inside = u64::try_from(at.offset).is_ok_and(|offset| offset.saturating_add(size) <= self.size);
        if inside { Ok(()) } else { Err(Trap::OutOfBounds) }
    }
}
