//! The pieces of storage that an input reaches, and the types and names of their cells.
//!
//! Types are always the original's, so both sides agree on them.

use std::ops::Range;

use presv_exec::{evaluate, size_of};
use presv_ir::{Expr, Field, Place, Pointer, Program, Scalar, Trap, Type, Value, VarId};
use rustc_hash::FxHashMap;

use super::input::{CellKey, Way};

pub(super) const BYTE: Scalar = Scalar::Int { bits: 8, signed: false };

/// The original's program, and the values that its extents may read.
#[derive(Clone)]
pub(super) struct Layout<'a> {
    pub(super) program: &'a Program,
    pub(super) scalars: FxHashMap<VarId, Value>,
}

/// A variable, or what an input pointer points into. Offsets count from `start`.
#[derive(Clone, Debug)]
pub(super) struct Block<'a> {
    /// The same on both sides and in every run.
    pub(super) key: u64,
    pub(super) source: Source,
    /// The root that it is reached from.
    pub(super) root: Option<usize>,
    pub(super) way: Option<Way>,
    pub(super) path: Path,
    /// It holds any number of `ty`, as what a pointer points into does; otherwise exactly one.
    pub(super) repeats: bool,
    pub(super) ty: &'a Type,
    pub(super) start: Pointer,
    /// In bytes. `None` is behind a pointer, which reaches the cells that the original uses.
    pub(super) size: Option<u64>,
    /// The offsets that declared extents promise.
    pub(super) least: Range<i64>,
    /// It is one struct, whose last member goes on past its end.
    pub(super) is_open_ended: bool,
    /// Is the pointer to it a struct's member that is declared `restrict`?
    pub(super) is_restricted: bool,
    /// Its extent when the program freed it.
    pub(super) freed: Option<Range<i64>>,
    /// The type of all its cells, when they are numbers of one type.
    pub(super) uniform: Option<Scalar>,
    /// The length of a row of a matrix, in cells; otherwise 0.
    pub(super) row: i64,
    /// Was it passed to a function without a body, which may use any part of it?
    pub(super) escaped: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// The root's own storage.
    Variable,
    /// What the root, a parameter, points to.
    Argument,
    /// What the pointer at an offset of an earlier block points to.
    Behind(usize, i64),
    /// What a function without a body returned, or another call into the file was given.
    Delivered,
}

/// The way to a cell.
#[derive(Clone, Debug, Default)]
pub(super) struct Path {
    /// As C spells it.
    pub(super) text: String,
    pub(super) key: CellKey,
    /// How many pointers lie on it.
    pub(super) depth: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Cell<'a> {
    pub(super) offset: i64,
    /// `None` in padding, in a union, and behind a `void *`.
    pub(super) ty: Option<&'a Type>,
    pub(super) is_padding: bool,
    /// The bits that surely are no padding.
    pub(super) mask: i64,
    pub(super) is_restricted: bool,
    pub(super) path: Path,
}

impl<'a> Layout<'a> {
    pub(super) fn count(&self, extent: &Expr) -> Result<u64, Trap> {
        let count = evaluate(extent, &mut self.store())?.to_integer(extent.ty).ok_or(Trap::NotModelled)?;
        u64::try_from(count).map_err(|_| Trap::NegativeExtent)
    }

    /// `None` when it is not stated, or depends on something other than the inputs.
    pub(super) fn size(&self, ty: &Type) -> Result<Option<u64>, Trap> {
        match size_of(self.program, ty, &mut self.store()) {
            Err(Trap::NotModelled) => Ok(None),
            size => size,
        }
    }

    /// The size of one element; at least 1.
    pub(super) fn stride(&self, ty: &Type) -> i64 {
        let size = self.size(ty).ok().flatten().or_else(|| ty.innermost().size(self.program));
        size.map_or(1, |size| size.clamp(1, 1 << 60) as i64)
    }

    /// The cell that holds the byte at `offset`.
    pub(super) fn cell(&self, block: &Block<'a>, offset: i64) -> Cell<'a> {
        let (mut ty, mut path, mut within) = (block.ty, block.path.clone(), offset);
        let (mut element, mut is_restricted) = (block.repeats.then_some(ty), false);
        let (mut is_open, mut mask) = (block.is_open_ended && offset >= 0, -1);
        if is_open {
            element = None;
            path.index(0);
        }
        loop {
            match (element.take(), ty) {
                (Some(element), _) => {
                    let stride = self.stride(element);
                    path.index(within.div_euclid(stride));
                    (ty, within) = (element, within.rem_euclid(stride));
                }
                (_, Type::Array { element: inner, .. }) => element = Some(inner),
                (_, Type::Struct(id)) if !self.program.structs[id.index()].is_union => {
                    let fields = &self.program.structs[id.index()].fields;
                    let holds = |&(position, field): &(usize, &Field)| {
                        let size =
                            field.ty.size(self.program).filter(|_| !is_open || position + 1 < fields.len());
                        within >= field.offset as i64
                            && size.is_none_or(|size| within < (field.offset + size) as i64)
                    };
                    let Some((position, field)) = fields.iter().enumerate().find(holds) else {
                        return Cell { offset, ty: None, is_padding: true, mask: 0, is_restricted, path };
                    };
                    let inner = within - field.offset as i64;
                    // What follows a last member within its struct may be meant as padding.
                    let is_past =
                        field.ty.size(self.program).is_some_and(|size| (1..=inner).contains(&(size as i64)));
                    if is_past && field.ty.is_array() && offset < self.stride(block.ty) {
                        mask = 0;
                    }
                    mask &= field.used_bits.get(inner as usize).map_or(-1, |&bits| bits.into());
                    is_open &= position + 1 == fields.len() && !field.ty.is_array();
                    is_restricted = field.restrict;
                    path.field(&field.name, block.repeats && path.key.1.len() == block.path.key.1.len() + 1);
                    (ty, within) = (&field.ty, within - field.offset as i64);
                }
                (_, Type::Scalar(_) | Type::Pointer(_)) => {
                    return Cell {
                        offset: offset - within,
                        ty: Some(ty),
                        is_padding: false,
                        mask,
                        is_restricted,
                        path,
                    };
                }
                _ => {
                    path.text = format!("byte {within} of {}", path.text);
                    return Cell { offset, ty: None, is_padding: false, mask, is_restricted, path };
                }
            }
        }
    }

    /// The offsets and types of the cells that overlap some bytes. An untyped byte is a cell.
    pub(super) fn cells(&self, block: &Block<'a>, bytes: Range<i64>) -> Vec<(i64, Scalar)> {
        if let Some(ty) = block.uniform {
            let size = ty.size() as i64;
            return (bytes.start.div_euclid(size) * size..bytes.end)
                .step_by(size as usize)
                .map(|at| (at, ty))
                .collect();
        }
        let (mut cells, mut next) = (Vec::new(), bytes.start);
        while next < bytes.end {
            let cell = self.cell(block, next);
            let ty = cell.ty.and_then(Type::scalar).unwrap_or(BYTE);
            cells.extend((!cell.is_padding).then_some((cell.offset, ty)));
            next = cell.offset + ty.size() as i64;
        }
        cells
    }

    /// Is it a struct whose last member is an array, or such a struct?
    pub(super) fn ends_in_array(&self, ty: &Type) -> bool {
        let Type::Struct(id) = ty else { return false };
        let last = self.program.structs[id.index()].fields.last();
        last.is_some_and(|field| {
            (field.ty.is_array() && field.used_bits.is_empty()) || self.ends_in_array(&field.ty)
        })
    }

    /// The extents inside the outermost one, of a block that is an array.
    pub(super) fn inner_extents(&self, ty: &Type, repeats: bool) -> Vec<u64> {
        let extents = ty.extents().into_iter().skip(usize::from(!repeats));
        extents.map(|extent| extent.and_then(|extent| self.count(extent).ok()).unwrap_or(1)).collect()
    }

    fn store(&self) -> impl FnMut(&Place, &[i64]) -> Result<Value, Trap> {
        |place, _| place.as_var().and_then(|var| self.scalars.get(&var).copied()).ok_or(Trap::NotModelled)
    }
}

impl<'a> Block<'a> {
    /// Any number of `ty`, that lie nowhere yet.
    pub(super) fn new(key: u64, source: Source, way: Option<Way>, path: Path, ty: &'a Type) -> Block<'a> {
        Block {
            key,
            source,
            root: way.as_ref().map(|way| way.root),
            way,
            path,
            repeats: true,
            ty,
            start: Pointer::NULL,
            size: None,
            least: 0..0,
            is_open_ended: false,
            is_restricted: false,
            freed: None,
            uniform: ty.innermost().scalar().filter(|&ty| ty != Scalar::Pointer),
            row: 0,
            escaped: false,
        }
    }

    /// What one step of its first subscript passes.
    pub(super) fn element(&self) -> &'a Type {
        match self.ty {
            Type::Array { element, .. } if !self.repeats => element,
            ty => ty,
        }
    }

    pub(super) fn at(&self, offset: i64) -> Pointer {
        Pointer { offset: self.start.offset.saturating_add(offset), ..self.start }
    }

    pub(super) fn is_on_diagonal(&self, offset: i64, ty: Scalar) -> bool {
        let cell = offset / ty.size() as i64;
        self.row > 0 && cell / self.row == cell % self.row
    }
}

/// Do two values that are not the same differ in more than padding?
pub(super) fn shows_through(mask: i64, a: Value, b: Value) -> bool {
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => (a ^ b) & mask != 0,
        _ => mask != 0,
    }
}

impl Path {
    pub(super) fn of(name: &str) -> Path {
        Path { text: name.to_owned(), key: (name.to_owned(), Vec::new()), depth: 0 }
    }

    fn index(&mut self, index: i64) {
        self.text += &format!("[{index}]");
        self.key.1.push(index);
    }

    fn field(&mut self, name: &str, behind_pointer: bool) {
        if name.is_empty() {
            return;
        }
        self.text = match self.text.strip_suffix("[0]") {
            Some(pointer) if behind_pointer => format!("{pointer}->{name}"),
            _ => format!("{}.{name}", self.text),
        };
        self.key.0 += &format!(".{name}");
    }
}

/// Where a pointer points, in terms that both sides share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Target {
    Nothing(i64),
    Block(u64, i64),
    /// Into an object of this side's own.
    Own,
}

/// Chains of pointers end in null after this many.
pub(super) const LONGEST_CHAIN: u32 = 4;
