//! Shadow memory: a value of the watcher's own for each cell that a run touches.
//!
//! A cell is as large as the accesses to its object allow, up to eight bytes. When a finer access comes,
//! the object's cells are split. So two accesses share a cell exactly when they share a byte.

use presv_ir::Pointer;
use rustc_hash::FxHashMap;

use super::Stop;

/// The cells in a page.
const PAGE: i64 = 64;

pub struct Shadow<T> {
    objects: Vec<Object<T>>,
    cells: usize,
    most_cells: usize,
}

struct Object<T> {
    /// The size of its cells, as a power of two.
    shift: u32,
    pages: FxHashMap<i64, Vec<T>>,
}

impl<T: Clone + Default> Shadow<T> {
    /// It stops a run that needs more than `most_cells`.
    pub fn new(most_cells: usize) -> Shadow<T> {
        Shadow { objects: Vec::new(), cells: 0, most_cells }
    }

    /// Visits the cells of `size` bytes, each with its first byte.
    #[inline]
    pub fn update(
        &mut self,
        at: Pointer,
        size: u64,
        mut visit: impl FnMut(Pointer, &mut T),
    ) -> Result<(), Stop> {
        if self.objects.len() <= at.object as usize {
            self.objects.resize_with(at.object as usize + 1, Object::new);
        }
        let shift = (at.offset as u64 | size).trailing_zeros();
        if shift < self.objects[at.object as usize].shift {
            self.split(at.object, shift)?;
        }
        let object = &mut self.objects[at.object as usize];
        let first = at.offset >> object.shift;
        for index in first..first.saturating_add_unsigned(size >> object.shift) {
            let offset = index << object.shift;
            visit(Pointer { offset, ..at }, object.cell(index, &mut self.cells));
            if self.cells > self.most_cells {
                return Err(Stop::OutOfMemory);
            }
        }
        Ok(())
    }

    /// The cells of an object that may have been touched, each with its offset and size, in no order.
    pub fn cells(&mut self, object: u32) -> impl Iterator<Item = (i64, u64, &mut T)> {
        self.objects.get_mut(object as usize).into_iter().flat_map(|object| {
            let shift = object.shift;
            let cells = object.pages.iter_mut().flat_map(|(&page, cells)| (page * PAGE..).zip(cells));
            cells.map(move |(index, cell)| (index << shift, 1 << shift, cell))
        })
    }

    /// An object starts a new life.
    #[inline]
    pub fn forget(&mut self, object: u32) {
        if let Some(object) = self.objects.get_mut(object as usize).filter(|object| !object.pages.is_empty())
        {
            self.cells -=
                std::mem::replace(object, Object::new()).pages.values().map(Vec::len).sum::<usize>();
        }
    }

    /// About what it takes of our own memory.
    pub fn bytes(&self) -> usize {
        self.cells * size_of::<T>()
    }

    #[cold]
    fn split(&mut self, object: u32, shift: u32) -> Result<(), Stop> {
        let object = &mut self.objects[object as usize];
        let coarse = std::mem::replace(object, Object { shift, ..Object::new() });
        let parts = 1 << (coarse.shift - shift);
        for (page, cells) in coarse.pages {
            self.cells -= cells.len();
            for (index, cell) in (page * PAGE..).zip(cells) {
                (0..parts)
                    .for_each(|part| object.cell(index * parts + part, &mut self.cells).clone_from(&cell));
            }
            if self.cells > self.most_cells {
                return Err(Stop::OutOfMemory);
            }
        }
        Ok(())
    }
}

impl<T: Clone + Default> Object<T> {
    fn new() -> Object<T> {
        Object { shift: 3, pages: FxHashMap::default() }
    }

    #[inline]
    fn cell(&mut self, index: i64, count: &mut usize) -> &mut T {
        let (page, within) =
            (self.pages.entry(index.div_euclid(PAGE)).or_default(), index.rem_euclid(PAGE) as usize);
        if page.len() <= within {
            *count += within + 1 - page.len();
            page.resize(within + 1, T::default());
        }
        &mut page[within]
    }
}
