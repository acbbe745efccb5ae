//! For each cell, the last write and one read that are worth comparing later accesses with.

use std::ops::Range;

use presv_exec::{Access, Site, Stop};

use super::teams::Time;

const PAGE: usize = 128;
const MOST_PAGES: usize = 1 << 15;

#[derive(Default)]
pub(super) struct Shadow {
    objects: Vec<Object>,
    pages: usize,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Granule {
    pub(super) write: Option<Record>,
    pub(super) read: Option<Record>,
}

#[derive(Clone, Copy)]
pub(super) struct Record {
    pub(super) time: Time,
    pub(super) site: Site,
    /// The locks that were held, a bit for each.
    pub(super) locks: u16,
    /// The granule's bytes that were accessed, a bit for each.
    pub(super) bytes: u8,
    pub(super) write: bool,
    /// Was it made in a unit of the innermost team?
    pub(super) in_unit: bool,
}

#[derive(Default)]
struct Object {
    born: Time,
    /// The size of a granule is that of the first access, as a power of two.
    shift: Option<u32>,
    pages: Vec<Vec<Granule>>,
}

impl Shadow {
    /// Forgets the accesses to an object whose life starts.
    pub(super) fn renew(&mut self, object: u32, born: Time) {
        let old = std::mem::replace(self.object(object), Object { born, ..Object::default() });
        self.pages -= old.pages.iter().filter(|page| !page.is_empty()).count();
    }

    pub(super) fn born(&self, object: u32) -> Time {
        self.objects.get(object as usize).map_or(0, |object| object.born)
    }

    /// The granules that an access covers, and the size of each as a power of two.
    pub(super) fn span(&mut self, access: &Access) -> (Range<usize>, u32) {
        let shift = *self.object(access.at.object).shift.get_or_insert(access.size.trailing_zeros().min(3));
        let start = access.at.offset as usize;
        (start >> shift..((start + access.size as usize - 1) >> shift) + 1, shift)
    }

    pub(super) fn granule(&mut self, object: u32, index: usize) -> Result<&mut Granule, Stop> {
        let (pages, page, within) = (&mut self.objects[object as usize].pages, index / PAGE, index % PAGE);
        if pages.get(page).is_none_or(|page| page.len() <= within) {
            if self.pages >= MOST_PAGES || page >= MOST_PAGES << 6 {
                return Err(Stop::OutOfMemory);
            }
            pages.resize_with(pages.len().max(page + 1), Vec::new);
            self.pages += usize::from(pages[page].is_empty());
            pages[page].resize(if index == 0 { 1 } else { PAGE }, Granule::default());
        }
        Ok(&mut pages[page][within])
    }

    fn object(&mut self, object: u32) -> &mut Object {
        if self.objects.len() <= object as usize {
            self.objects.resize_with(object as usize + 1, Object::default);
        }
        &mut self.objects[object as usize]
    }
}
