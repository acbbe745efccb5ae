//! Loads and stores of a running thread.
//!
//! Each byte carries whether it is unknown: uninitialised, or from outside the program. Such a byte
//! has a sample value, so the run goes on, but nothing that depends on it can end in `pass`.

use presv_exec::Store;
use presv_ir::{BinaryOp, Expr, ExprKind, Place, Pointer, Scalar, Storage, Trap, UnaryOp, Value, VarId, ops};

use super::access::Access;
use super::memory::{CHUNK, Cell, Chunk, Draft, Open, bits};
use super::objects::{Object, Objects};
use super::run::{Break, Flow, Run, cut, escape};
use super::thread::{POINTER, UNKNOWN};
use crate::code::Home;

const LARGEST_OBJECT: u64 = 1 << 30;

#[derive(Clone, Copy, Debug)]
pub(super) struct Datum {
    pub value: Value,
    pub unknown: bool,
}

impl Datum {
    pub const UNKNOWN: Datum = Datum { value: Value::Int(0), unknown: true };

    pub fn known(value: Value) -> Datum {
        Datum { value, unknown: false }
    }
}

/// Up to eight bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct Bytes {
    pub number: u64,
    /// The number of them that are part of a pointer into an object.
    pub pointer: u32,
    pub unknown: bool,
}

impl Bytes {
    pub fn known(number: u64) -> Bytes {
        Bytes { number, ..Bytes::default() }
    }

    pub fn decode(self, ty: Scalar) -> Result<Value, Trap> {
        Ok(match (ty, self.pointer) {
            (Scalar::Pointer, 8) => Value::Pointer(Pointer {
                object: (self.number >> 32) as u32,
                offset: (self.number as i32).into(),
            }),
            (Scalar::LongDouble, _) | (_, 1..) => return Err(Trap::NotModelled),
            (Scalar::Pointer, _) => Value::Pointer(Pointer { object: 0, offset: self.number as i64 }),
            (Scalar::Float, _) => Value::Float(f32::from_bits(self.number as u32).into()),
            (Scalar::Double, _) => Value::Float(f64::from_bits(self.number)),
            _ => Value::wrapped(self.number.into(), ty),
        })
    }

    fn encode(datum: Datum, ty: Scalar) -> Result<Bytes, Trap> {
        let (number, pointer) = match datum.value {
            _ if ty == Scalar::LongDouble => return Err(Trap::NotModelled),
            Value::Int(number) | Value::Pointer(Pointer { object: 0, offset: number }) => (number as u64, 0),
            // All NaNs are alike.
            Value::Float(real) if real.is_nan() => (u64::MAX >> (65 - 8 * ty.size()), 0),
            Value::Float(real) if ty == Scalar::Float => ((real as f32).to_bits().into(), 0),
            Value::Float(real) => (real.to_bits(), 0),
            Value::Pointer(Pointer { object, offset }) => {
                let offset = i32::try_from(offset).map_err(|_| Trap::NotModelled)?;
                (u64::from(object) << 32 | u64::from(offset as u32), 8)
            }
        };
        Ok(Bytes { number, pointer, unknown: datum.unknown })
    }
}

impl Store for Run<'_, '_> {
    type Error = Box<Break>;

    fn load(&mut self, place: &Place, subscripts: &[i64], ty: Scalar) -> Flow<Value> {
        let at = match place.as_var() {
            Some(var) => self.variable_at(var)?,
            None => {
                let at = presv_exec::locate(self.code.program, place, subscripts, self)?;
                self.doubt_if_unknown();
                at
            }
        };
        self.span = place.span;
        let bytes = self.read(at, ty.size().min(8) as usize)?;
        self.unknown |= bytes.unknown;
        Ok(bytes.decode(ty)?)
    }

    fn variable(&mut self, var: VarId) -> Flow<Pointer> {
        self.variable_at(var)
    }

    fn pointer(&mut self, expr: &Expr) -> Flow<Value> {
        let object = match &expr.kind {
            ExprKind::Address(place) => {
                return presv_exec::address(self.code.program, place, self).map(Value::Pointer);
            }
            ExprKind::Function(function) => Object::Function(*function),
            ExprKind::Text(bytes) => Object::Text(bytes.clone()),
            _ => return Err(Trap::NotModelled.into()),
        };
        Ok(Value::Pointer(Pointer { object: self.world.objects.intern(object), offset: 0 }))
    }
}

impl Run<'_, '_> {
    /// The value of an expression that is only kept or passed on, and so may stay unknown.
    pub fn datum(&mut self, expr: &Expr) -> Flow<Datum> {
        self.unknown = false;
        let value = presv_exec::evaluate(expr, self)?;
        if self.unknown && !takes_any_value(expr) {
            self.doubt_if_unknown();
        }
        Ok(Datum { value, unknown: std::mem::take(&mut self.unknown) })
    }

    pub fn locate(&mut self, place: &Place) -> Flow<Pointer> {
        if let Some(var) = place.as_var() {
            return self.variable_at(var);
        }
        let subscripts = presv_exec::subscripts(place, self)?;
        let at = presv_exec::locate(self.code.program, place, &subscripts, self)?;
        self.doubt_if_unknown();
        Ok(at)
    }

    #[inline]
    pub fn variable_at(&mut self, var: VarId) -> Flow<Pointer> {
        let object = match self.code.homes[var.index()] {
            Home::Stack { .. } => Objects::on_stack(self.depth(), var),
            Home::Static if self.code.program[var].storage == Storage::Size => {
                return cut(format!("`{}` stands for any size", self.code.program[var].name));
            }
            Home::Static => Objects::of_static(var),
            Home::Shared { level } => {
                let outer = self.local.frames[self.depth()].outer.get(usize::from(level)).copied();
                let (thread, depth) = outer.unwrap_or_else(|| (self.pin(), self.depth() as u16));
                self.world.objects.intern(Object::Local { thread, depth, var })
            }
        };
        Ok(Pointer { object, offset: 0 })
    }

    pub fn store(&mut self, at: Pointer, datum: Datum, ty: Scalar) -> Flow {
        let (bytes, size) = (Bytes::encode(datum, ty)?, ty.size() as usize);
        self.write(at, size, bytes)?;
        self.log_change(at, datum, ty);
        Ok(())
    }

    pub fn store_converted(&mut self, at: Pointer, datum: Datum, from: Scalar, var: VarId) -> Flow {
        let ty = self.code.program[var].ty.scalar().ok_or(Trap::NotModelled)?;
        let value = if from == ty { datum.value } else { ops::cast(datum.value, from, ty)? };
        self.store(at, Datum { value, ..datum }, ty)
    }

    /// A value is about to be seen by other threads, so it must not point into this one's stack.
    pub fn share(&self, value: Value) -> Flow {
        match value {
            Value::Pointer(at) => Objects::stack_variable(at.object).map_or(Ok(()), |(_, var)| escape(var)),
            _ => Ok(()),
        }
    }

    #[inline]
    pub fn read(&mut self, at: Pointer, size: usize) -> Flow<Bytes> {
        if let Some(start) = self.on_stack(at, size, false)? {
            let mut bytes = Bytes::default();
            for (&byte, &tag) in
                self.local.stack[start..start + size].iter().zip(&self.local.tags[start..start + size]).rev()
            {
                bytes.number = bytes.number << 8 | u64::from(byte);
                bytes.pointer += u32::from(tag & POINTER != 0);
                bytes.unknown |= tag & UNKNOWN != 0;
            }
            return Ok(bytes);
        }
        if let Object::Text(text) = self.world.objects.get(at.object) {
            check_bounds(at, size, text.len() as u64 + 1)?;
            let bytes = text.iter().skip(at.offset as usize).take(size).rev();
            return Ok(Bytes::known(bytes.fold(0, |number, &byte| number << 8 | u64::from(byte))));
        }
        let starts_unknown = self.check_access(at, size)?;
        let (chunk, first) = self.touch(at, size, false)?;
        let mask = bits(first, size);
        let unknown = (if starts_unknown { !chunk.flipped } else { chunk.flipped }) & mask != 0;
        Ok(Bytes {
            number: chunk.number(first, size),
            pointer: (chunk.pointers & mask).count_ones(),
            unknown,
        })
    }

    #[inline]
    pub fn write(&mut self, at: Pointer, size: usize, bytes: Bytes) -> Flow {
        if let Some(start) = self.on_stack(at, size, true)? {
            self.local.stack[start..start + size].copy_from_slice(&bytes.number.to_le_bytes()[..size]);
            self.local.tags[start..start + size]
                .fill(u8::from(bytes.pointer != 0) * POINTER + u8::from(bytes.unknown) * UNKNOWN);
            return Ok(());
        }
        if bytes.pointer != 0 {
            self.share(bytes.decode(Scalar::Pointer)?)?;
        }
        let starts_unknown = self.check_access(at, size)?;
        self.stored |= self.atomic;
        let (chunk, first) = self.touch(at, size, true)?;
        let mask = bits(first, size);
        chunk.set_number(first, size, bytes.number);
        chunk.pointers = chunk.pointers & !mask | if bytes.pointer != 0 { mask } else { 0 };
        chunk.flipped = chunk.flipped & !mask | if bytes.unknown != starts_unknown { mask } else { 0 };
        Ok(())
    }

    /// Fails unless the bytes lie in a live object of shared memory. Tells whether that starts unknown.
    pub fn check_access(&mut self, at: Pointer, size: usize) -> Flow<bool> {
        let (extent, starts_unknown) = match *self.world.objects.get(at.object) {
            Object::Static(var) => match self.world.static_sizes[var.index()] {
                Some(size) => (size, self.code.program[var].external),
                None => return cut(format!("the size of `{}` is not known", self.code.program[var].name)),
            },
            ref object @ (Object::Local { .. } | Object::Heap { .. }) => {
                let zeroed = matches!(object, Object::Heap { zeroed: true, .. });
                match self.size_of_object(at.object)? {
                    Some(size) => (size, !zeroed),
                    None => return self.violation("an access to storage whose lifetime has ended"),
                }
            }
            Object::Null if !self.unknown => return self.violation("an access through a null pointer"),
            _ => (0, false),
        };
        check_bounds(at, size, extent)?;
        Ok(starts_unknown)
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
        let freed = size.is_none() && matches!(self.world.objects.get(object), Object::Heap { .. });
        let header = &mut self.note(Access::new(Cell::header(object), 1, true))?.chunk;
        let chunks = header.number(0, 8).saturating_sub(1).div_ceil(CHUNK);
        header.set_number(0, 8, size.map_or(0, |size| size + 1));
        // A freed block is never given out again, so that a stale pointer shows.
        header.set_number(8, 1, freed.into());
        self.repeatable &= chunks <= 4;
        for cell in (0..chunks as u32).map(|chunk| Cell { object, chunk }) {
            if chunks <= 4 || Draft::may_be_used(&self.world.memories, cell) {
                *self.chunk(cell) = Chunk::FRESH;
            }
        }
        Ok(())
    }

    /// A chunk, outside the record of plain accesses.
    pub fn chunk(&mut self, cell: Cell) -> &mut Chunk {
        &mut self.draft.open(&mut self.world.memories, cell).chunk
    }

    #[inline]
    fn on_stack(&mut self, at: Pointer, size: usize, write: bool) -> Flow<Option<usize>> {
        let Some((depth, var)) = Objects::stack_variable(at.object) else { return Ok(None) };
        match (self.code.homes.get(var.index()), self.local.frames.get(depth)) {
            (Some(&Home::Stack { function, offset, size: extent }), Some(frame))
                if frame.function == function =>
            {
                check_bounds(at, size, extent.into())?;
                let start = (frame.base + offset) as usize + at.offset as usize;
                if !self.trackers.is_empty() && !self.code.registers[var.index()] {
                    self.track(at, size, write)?;
                }
                Ok(Some(start))
            }
            _ => self.violation("an access to storage whose lifetime has ended"),
        }
    }

    fn touch(&mut self, at: Pointer, size: usize, write: bool) -> Flow<(&mut Chunk, usize)> {
        let (cell, first) = Cell::holding(at);
        if first + size > CHUNK as usize {
            return cut("a misaligned access is not modelled");
        }
        if !self.trackers.is_empty() {
            self.track(at, size, write)?;
        }
        Ok((&mut self.note(Access::new(cell, bits(first, size), write))?.chunk, first))
    }

    /// Adds an access to the thread's plain footprint.
    pub fn note(&mut self, access: Access) -> Flow<&mut Open> {
        if self.atomic && !self.local.alone {
            let footprints =
                [self.local.sync, self.local.plain].map(|id| self.world.footprints[id].at(access.cell));
            let covers = |known: &Access| {
                access.written & !known.written == 0 && access.read & !(known.read | known.written) == 0
            };
            if !footprints.into_iter().flatten().any(covers) {
                return cut("an atomic step whose address is found during the step is not modelled");
            }
        }
        let open = self.draft.open(&mut self.world.memories, access.cell);
        if !self.atomic && !self.local.alone {
            if let Some(log) = &mut self.world.log
                && (access.read & !open.access.read) | (access.written & !open.access.written) != 0
            {
                log.accesses.push((access, self.span));
            }
            open.access.read |= access.read;
            open.access.written |= access.written;
        }
        Ok(open)
    }
}

#[inline]
fn check_bounds(at: Pointer, size: usize, extent: u64) -> Result<(), Trap> {
    let inside = u64::try_from(at.offset).is_ok_and(|offset| offset + size as u64 <= extent);
    if inside { Ok(()) } else { Err(Trap::OutOfBounds) }
}

/// Does the expression read the same places, and never trap, whatever values it reads?
fn takes_any_value(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Const(_) | ExprKind::Function(_) | ExprKind::Text(_) | ExprKind::Load(_) => true,
        ExprKind::Cast(operand) => {
            !(operand.ty.is_floating() && expr.ty.is_integer()) && takes_any_value(operand)
        }
        ExprKind::Unary(op, operand) => {
            (!expr.ty.is_signed() || *op == UnaryOp::BitNot) && takes_any_value(operand)
        }
        ExprKind::Binary(op, left, right) => {
            let safe = match op {
                BinaryOp::And | BinaryOp::Or | BinaryOp::Shl | BinaryOp::Shr => false,
                BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul => !expr.ty.is_signed(),
                BinaryOp::Div | BinaryOp::Rem => {
                    expr.ty.is_floating() || right.as_integer().is_some_and(|divisor| divisor > 0)
                }
                _ => true,
            };
            safe && takes_any_value(left) && takes_any_value(right)
        }
        ExprKind::Math(_, operands) => operands.iter().all(takes_any_value),
        ExprKind::Select(..) | ExprKind::Address(_) | ExprKind::Distance(..) => false,
    }
}
