//! Objects of bytes, held in pages that appear when they are first touched.
//!
//! Each byte knows whether it has a value, and whether the program wrote it. Clones share their
//! pages until one of them writes.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::rc::Rc;

use presv_ir::{Pointer, Scalar, Trap, Value, VarId};

use super::operands::{FUNCTIONS, MOST_OBJECTS, decode, from_bytes, from_register, to_bytes, to_register};
use super::{Breach, Stop, Taint};

const PAGE_WORDS: usize = 128;
const PAGE_BYTES: i64 = PAGE_WORDS as i64 * 8;
/// Later pages are kept in a map, so that a few cells of a huge array cost little.
const NEAR_PAGES: usize = 1 << 15;
/// The most that a memory takes of ours, in bytes.
const MOST_HELD: usize = 192 << 20;
/// An integer from here on, used as a pointer, may be the address of a device.
const NULL_PAGE: i64 = 4096;

/// All objects of a run. [`Code::memory`](super::Code::memory) makes the first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Memory {
    pub(super) objects: Vec<Object>,
    /// Ids to use again, lowest first, so that equal histories of live objects give equal memories.
    released: BTreeSet<u32>,
    held: usize,
    /// Has every object an address, and not only those that the host placed?
    pub(super) is_flat: bool,
    /// Has any byte been tainted?
    pub(super) has_taints: bool,
    /// The greatest taint that [`Memory::load`] has met since this was cleared.
    pub(super) loaded: Taint,
}

/// What an object is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Variable(VarId),
    Text,
    Heap,
    /// From `alloca`.
    Stack,
    /// Made by the host, under a number of its own.
    Host(u32),
    /// Nothing, or no longer anything.
    Dead,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Object {
    origin: Origin,
    zeroed: bool,
    read_only: bool,
    /// The address of its offset 0, or 0 when it has none.
    pub(super) address: i64,
    /// The object that it is a second name of, or 0. Its own bounds are then empty.
    same_as: u32,
    bounds: Range<i64>,
    near_pages: Vec<Option<Rc<[Word]>>>,
    far_pages: BTreeMap<usize, Rc<[Word]>>,
}

/// Eight bytes; the masks have a bit for each.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Word {
    pub(super) bits: u64,
    pub(super) known: u8,
    pub(super) written: u8,
    /// These bytes have the `taint`.
    pub(super) tainted: u8,
    pub(super) taint: Taint,
    /// It holds a pointer to an object, whose bytes have no value as numbers.
    pub(super) pointer: bool,
}

impl Memory {
    /// The size given to an array whose extent nobody stated.
    pub const UNBOUNDED: u64 = 1 << 30;
    /// No object is larger, so that every offset fits in a register.
    pub const LARGEST: u64 = 1 << 38;

    pub(super) fn new() -> Memory {
        let objects = vec![Object::DEAD; FUNCTIONS as usize + 1];
        Memory { objects, ..Memory::default() }
    }

    /// A new object, of zeros or else with no values. Its size costs nothing until it is used.
    pub fn allocate(&mut self, size: u64, origin: Origin, zeroed: bool) -> Result<Pointer, Stop> {
        let object = match self.released.pop_first() {
            Some(object) => object,
            None if self.objects.len() >= MOST_OBJECTS => return Err(Stop::OutOfMemory),
            None => {
                self.objects.push(Object::DEAD);
                self.held += size_of::<Object>();
                self.objects.len() as u32 - 1
            }
        };
        self.renew(object, size, origin, zeroed)?;
        Ok(Pointer { object, offset: 0 })
    }

    /// Like [`Memory::allocate`] without values, under an id of the caller's choice. What had the id is gone.
    pub fn allocate_as(&mut self, object: u32, size: u64, origin: Origin) -> Result<(), Stop> {
        if object as usize >= MOST_OBJECTS {
            return Err(Stop::OutOfMemory);
        }
        let count = self.objects.len().max(object as usize + 1);
        self.held += (count - self.objects.len()) * size_of::<Object>();
        self.objects.resize(count, Object::DEAD);
        self.released.remove(&object);
        self.renew(object, size, origin, false)
    }

    /// No object has an id from here on.
    pub fn object_count(&self) -> u32 {
        self.objects.len() as u32
    }

    /// What it takes of our own memory.
    pub fn bytes(&self) -> usize {
        self.held
    }

    /// A pointer to the same byte under a new object id, so that a host can tell which accesses
    /// are made through it and through the pointers that are derived from it.
    pub fn rename(&mut self, at: Pointer) -> Result<Pointer, Stop> {
        let Pointer { object, .. } = self.allocate(0, Origin::Stack, false)?;
        self.objects[object as usize].same_as = self.resolve(at).object;
        Ok(Pointer { object, ..at })
    }

    /// Undoes [`Memory::rename`].
    #[inline]
    pub fn resolve(&self, at: Pointer) -> Pointer {
        match self.objects.get(at.object as usize) {
            Some(&Object { same_as: object @ 1.., .. }) => Pointer { object, ..at },
            _ => at,
        }
    }

    /// From now on, a write to the object is undefined.
    pub(super) fn protect(&mut self, object: u32) {
        self.objects[object as usize].read_only = true;
    }

    pub fn is_read_only(&self, object: u32) -> bool {
        self.entry(object).is_some_and(|object| object.read_only)
    }

    /// Lets the program access fixed addresses past the page of null, as those of devices.
    pub fn map_devices(&mut self) {
        self.objects[0].bounds = NULL_PAGE..Memory::LARGEST as i64;
    }

    /// Takes all values out of an object.
    pub fn forget(&mut self, object: u32) -> Result<(), Stop> {
        self.renew(object, self.bounds(object).end as u64, self.origin(object), false)
    }

    /// Ends an object's life. Its id is never used again, so every later access traps.
    pub fn free(&mut self, object: u32) {
        let Pointer { object, .. } = self.resolve(Pointer { object, offset: 0 });
        if let Some(entry) = self.objects.get_mut(object as usize) {
            let words: usize = entry.pages().map(|(_, page)| page.len()).sum();
            self.held -= (words + entry.near_pages.len()) * size_of::<Word>();
            *entry = Object { address: entry.address, ..Object::DEAD };
        }
    }

    /// Ends an object's life, and lets a later object have its id.
    pub fn release(&mut self, object: u32) {
        if self.origin(object) == Origin::Dead {
            return;
        }
        self.free(object);
        self.released.insert(object);
        while self.released.remove(&(self.objects.len() as u32 - 1)) {
            self.objects.pop();
            self.held -= size_of::<Object>();
        }
    }

    pub fn origin(&self, object: u32) -> Origin {
        self.entry(object).map_or(Origin::Dead, |object| object.origin)
    }

    /// The offsets that may be accessed.
    pub fn bounds(&self, object: u32) -> Range<i64> {
        self.entry(object).map_or(0..0, |object| object.bounds.clone())
    }

    /// Narrows the offsets that may be accessed.
    pub fn restrict(&mut self, object: u32, to: Range<i64>) {
        if let Some(Object { bounds, .. }) = self.objects.get_mut(object as usize) {
            *bounds = bounds.start.max(to.start)..bounds.end.min(to.end);
        }
    }

    /// The value at `at`, if it has one.
    pub fn peek(&self, at: Pointer, ty: Scalar) -> Option<Value> {
        self.read_slowly(at, ty).ok()?.ok().map(|bits| from_register(bits, ty))
    }

    /// Writes as the program does.
    pub fn store(&mut self, at: Pointer, ty: Scalar, value: Value) -> Result<(), Stop> {
        self.write_slowly(at, ty, to_register(value)?, true)
    }

    /// Gives the bytes at `at` their first value. Those that already have one keep it.
    pub fn provide(&mut self, at: Pointer, ty: Scalar, value: Value) -> Result<(), Stop> {
        self.write_slowly(at, ty, to_register(value)?, false)
    }

    /// The greatest taint among `size` bytes that are in bounds.
    #[inline]
    pub fn taint(&self, at: Pointer, size: u64) -> Taint {
        if !self.has_taints {
            return Taint::NONE;
        }
        let of_word = |(at, bytes)| Some(self.word(at)).filter(|word| word.tainted & bytes != 0);
        words(self.resolve(at), size).filter_map(of_word).map(|word| word.taint).max().unwrap_or_default()
    }

    /// Taints `size` bytes, until they are next written.
    pub fn set_taint(&mut self, at: Pointer, size: u64, taint: Taint) -> Result<(), Stop> {
        if taint != Taint::NONE {
            self.check(at, size)?;
            self.has_taints = true;
            for (at, bytes) in words(self.resolve(at), size) {
                self.word_mut(at)?.add_taint(bytes, taint);
            }
        }
        Ok(())
    }

    /// The runs of bytes that the program wrote, in order.
    pub fn written(&self, object: u32) -> Vec<Range<i64>> {
        self.runs(object, |word| word.written)
    }

    /// The runs of bytes that were written or provided, in order.
    pub fn used(&self, object: u32) -> Vec<Range<i64>> {
        self.runs(object, |word| word.known | word.written)
    }

    /// Traps unless `size` bytes at `at` lie in their object.
    pub fn check(&self, at: Pointer, size: u64) -> Result<(), Trap> {
        let bounds = self.bounds(at.object);
        let end = i64::try_from(size).ok().and_then(|size| at.offset.checked_add(size));
        let inside = size == 0 || (at.offset >= bounds.start && end.is_some_and(|end| end <= bounds.end));
        match at {
            _ if inside => Ok(()),
            Pointer { object: 0, offset: NULL_PAGE.. } => Err(Trap::NotModelled),
            _ => Err(Trap::OutOfBounds),
        }
    }

    /// About the fuel that a pass over all of it would cost.
    pub(super) fn weight(&self) -> u64 {
        (self.held / 64) as u64
    }

    /// Empties an object and gives it a new size.
    pub(super) fn renew(&mut self, object: u32, size: u64, origin: Origin, zeroed: bool) -> Result<(), Stop> {
        if size > Memory::LARGEST || object as usize >= self.objects.len() || self.held > MOST_HELD {
            return Err(Stop::OutOfMemory);
        }
        self.free(object);
        self.objects[object as usize] = Object { origin, zeroed, bounds: 0..size as i64, ..Object::DEAD };
        // With its page in place, a small object compares equal before and after a write of zero.
        if zeroed && (1..=PAGE_BYTES as u64).contains(&size) {
            self.word_mut(Pointer { object, offset: 0 })?;
        }
        Ok(())
    }

    /// The usual case of a load, between registers: in bounds, aligned and known.
    #[inline(always)]
    pub(super) fn read_quickly(&self, at: Pointer, ty: Scalar, size: i64) -> Option<u64> {
        let object = self.objects.get(at.object as usize)?;
        if at.offset < object.bounds.start
            || at.offset + size > object.bounds.end
            || at.offset & (size - 1) != 0
        {
            return None;
        }
        let index = at.offset as usize / 8;
        let word = object.page(index / PAGE_WORDS)?.get(index % PAGE_WORDS)?;
        let wanted = mask(at, size);
        (word.known & wanted == wanted && word.pointer == (ty == Scalar::Pointer))
            .then(|| from_bytes(word.bits >> ((at.offset & 7) * 8), ty))
    }

    /// The usual case of a store of a number.
    #[inline(always)]
    pub(super) fn write_quickly(&mut self, at: Pointer, ty: Scalar, size: i64, bits: u64) -> Option<()> {
        let object = self.objects.get_mut(at.object as usize).filter(|object| !object.read_only)?;
        if at.offset < object.bounds.start
            || at.offset + size > object.bounds.end
            || at.offset & (size - 1) != 0
        {
            return None;
        }
        let index = at.offset as usize / 8;
        let page = Rc::get_mut(object.page_mut(index / PAGE_WORDS)?)?;
        page.get_mut(index % PAGE_WORDS)?.put(at, size, to_bytes(bits, ty), true);
        Some(())
    }

    /// The register's bits, or else the first byte that has no value.
    pub(super) fn read_slowly(&self, at: Pointer, ty: Scalar) -> Result<Result<u64, Pointer>, Trap> {
        let at = self.resolve(at);
        self.check(at, ty.size())?;
        let size = ty.size().min(8) as i64;
        if let Some(bits) = self.read_quickly(at, ty, size) {
            return Ok(Ok(bits));
        }
        let mut bytes = 0;
        for byte in (0..size).map(|byte| moved(at, byte)) {
            let word = self.word(byte);
            if word.known & mask(byte, 1) == 0 {
                return Ok(Err(byte));
            } else if word.pointer {
                return Err(Trap::NotModelled);
            }
            bytes |= (word.bits >> (byte.offset % 8 * 8) & 0xff) << ((byte.offset - at.offset) * 8);
        }
        let forged = ty == Scalar::Pointer && decode(bytes).object != 0;
        if forged { Err(Trap::NotModelled) } else { Ok(Ok(from_bytes(bytes, ty))) }
    }

    pub(super) fn write_slowly(&mut self, at: Pointer, ty: Scalar, bits: u64, own: bool) -> Result<(), Stop> {
        let at = self.resolve(at);
        self.check(at, ty.size())?;
        let (size, bytes) = (ty.size().min(8) as i64, to_bytes(bits, ty));
        let pointer = ty == Scalar::Pointer && decode(bits).object != 0;
        let word = self.word_mut(at)?;
        if at.offset % size == 0 && (own || (word.known | word.written) & mask(at, size) == 0) {
            word.put(at, size, bytes, own);
            word.pointer = pointer;
            return Ok(());
        } else if pointer {
            return Err(Trap::NotModelled.into());
        }
        for byte in (0..size).map(|byte| moved(at, byte)) {
            let word = self.word_mut(byte)?;
            if own || (word.known | word.written) & mask(byte, 1) == 0 {
                word.put(byte, 1, bytes >> ((byte.offset - at.offset) * 8), own);
            }
        }
        Ok(())
    }

    fn entry(&self, object: u32) -> Option<&Object> {
        self.objects.get(self.resolve(Pointer { object, offset: 0 }).object as usize)
    }

    pub(super) fn is_written(&self, at: Pointer) -> bool {
        self.word(at).written & mask(at, 1) != 0
    }

    /// The word around a byte that is in bounds.
    pub(super) fn word(&self, at: Pointer) -> Word {
        let (object, index) = (&self.objects[at.object as usize], at.offset as usize / 8);
        object.page(index / PAGE_WORDS).map_or(object.blank(), |page| page[index % PAGE_WORDS])
    }

    pub(super) fn word_mut(&mut self, at: Pointer) -> Result<&mut Word, Stop> {
        let (object, index) = (&mut self.objects[at.object as usize], at.offset as usize / 8);
        if object.read_only {
            return Err(Breach::ReadOnly.into());
        }
        let (page, blank) = (index / PAGE_WORDS, object.blank());
        let words = PAGE_WORDS.min((object.bounds.end as usize).div_ceil(8) - page * PAGE_WORDS);
        if object.page(page).is_none() {
            let listed = object.near_pages.len().max(if page < NEAR_PAGES { page + 1 } else { 0 });
            let more = (listed - object.near_pages.len() + words) * size_of::<Word>();
            if self.held + more > MOST_HELD {
                return Err(Stop::OutOfMemory);
            }
            self.held += more;
            object.near_pages.resize(listed, None);
        }
        let fresh = || std::iter::repeat_n(blank, words).collect();
        let page = match object.near_pages.get_mut(page) {
            Some(entry) => entry.get_or_insert_with(fresh),
            None => object.far_pages.entry(page).or_insert_with(fresh),
        };
        Ok(&mut Rc::make_mut(page)[index % PAGE_WORDS])
    }

    fn runs(&self, object: u32, select: impl Fn(&Word) -> u8) -> Vec<Range<i64>> {
        let mut runs: Vec<Range<i64>> = Vec::new();
        let mut add = |start: i64, size: i64| match runs.last_mut() {
            Some(last) if last.end == start => last.end += size,
            _ => runs.push(start..start + size),
        };
        for (number, page) in self.objects.get(object as usize).into_iter().flat_map(Object::pages) {
            for (index, word) in page.iter().enumerate() {
                let start = (number * PAGE_WORDS + index) as i64 * 8;
                match select(word) {
                    0 => {}
                    0xff => add(start, 8),
                    some => (0..8).filter(|byte| some >> byte & 1 == 1).for_each(|byte| add(start + byte, 1)),
                }
            }
        }
        runs
    }
}

impl Object {
    const DEAD: Object = Object {
        origin: Origin::Dead,
        zeroed: false,
        read_only: false,
        address: 0,
        same_as: 0,
        bounds: 0..0,
        near_pages: Vec::new(),
        far_pages: BTreeMap::new(),
    };

    #[inline]
    fn page(&self, number: usize) -> Option<&Rc<[Word]>> {
        match self.near_pages.get(number) {
            Some(entry) => entry.as_ref(),
            None => self.far_pages.get(&number),
        }
    }

    #[inline]
    fn page_mut(&mut self, number: usize) -> Option<&mut Rc<[Word]>> {
        match self.near_pages.get_mut(number) {
            Some(entry) => entry.as_mut(),
            None => self.far_pages.get_mut(&number),
        }
    }

    /// The pages that exist, in order, with their numbers.
    fn pages(&self) -> impl Iterator<Item = (usize, &[Word])> {
        let near =
            self.near_pages.iter().enumerate().filter_map(|(number, page)| Some((number, page.as_deref()?)));
        near.chain(self.far_pages.iter().map(|(&number, page)| (number, &**page)))
    }

    fn blank(&self) -> Word {
        Word { known: if self.zeroed { 0xff } else { 0 }, ..Word::default() }
    }
}

impl Word {
    /// A word has one taint, so bytes with a lesser one take on the greater.
    pub(super) fn add_taint(&mut self, bytes: u8, taint: Taint) {
        self.taint = if self.tainted & !bytes == 0 { taint } else { self.taint.max(taint) };
        self.tainted |= bytes;
    }

    #[inline(always)]
    pub(super) fn put(&mut self, at: Pointer, size: i64, bytes: u64, own: bool) {
        // What is left of a pointer that is partly overwritten has no value.
        if self.pointer {
            *self = Word { written: 0xff, ..Word::default() };
        }
        let shift = (at.offset & 7) * 8;
        let field = u64::MAX >> (64 - size * 8) << shift;
        self.bits = self.bits & !field | bytes << shift & field;
        self.known |= mask(at, size);
        self.tainted &= !mask(at, size);
        self.written |= if own { mask(at, size) } else { 0 };
    }
}

/// Who wrote a value is no part of the state.
impl PartialEq for Word {
    fn eq(&self, other: &Word) -> bool {
        (self.bits, self.known, self.pointer) == (other.bits, other.known, other.pointer)
    }
}

impl Eq for Word {}

impl Hash for Word {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.bits);
        state.write_u16(u16::from(self.known) << 1 | u16::from(self.pointer));
    }
}

#[inline(always)]
pub(super) fn mask(at: Pointer, size: i64) -> u8 {
    (0xff_u32 >> (8 - size) << (at.offset & 7)) as u8
}

/// The words that `size` bytes lie in, each with the mask of those bytes.
fn words(at: Pointer, size: u64) -> impl Iterator<Item = (Pointer, u8)> {
    let end = at.offset + size as i64;
    let starts = std::iter::successors(Some(at), |at| Some(Pointer { offset: (at.offset | 7) + 1, ..*at }));
    starts.take_while(move |at| at.offset < end).map(move |at| (at, mask(at, (end - at.offset).min(8))))
}

pub(super) fn moved(pointer: Pointer, bytes: i64) -> Pointer {
    Pointer { offset: pointer.offset.saturating_add(bytes), ..pointer }
}
