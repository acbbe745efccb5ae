//! A few bytes of an object as a plain value, for a host that keeps many states of the memory.
//!
//! Such a host puts a chunk into the [`Memory`] when a run first touches it, and takes it out again
//! afterwards. Between the two it has no values there, so a run cannot read a stale one.

use presv_ir::{Pointer, Scalar, Value};

use super::memory::{Word, moved};
use super::operands::{from_bytes, from_register};
use super::{Memory, Stop, Taint};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Chunk {
    pub bytes: [u8; Chunk::SIZE as usize],
    /// A bit for each byte that is tainted. One that has no value is a tainted zero.
    pub tainted: u64,
    /// A bit for each word that points into an object.
    pointers: u8,
}

impl Chunk {
    pub const SIZE: u64 = 64;
    pub const ZEROS: Chunk = Chunk { bytes: [0; Chunk::SIZE as usize], tainted: 0, pointers: 0 };

    /// The unsigned number in at most eight bytes.
    pub fn number(&self, at: usize, size: usize) -> u64 {
        let mut bytes = [0; 8];
        bytes[..size].copy_from_slice(&self.bytes[at..at + size]);
        u64::from_le_bytes(bytes)
    }

    pub fn set_number(&mut self, at: usize, size: usize, number: u64) {
        self.bytes[at..at + size].copy_from_slice(&number.to_le_bytes()[..size]);
    }

    /// `None` for a number that is part of a pointer.
    pub fn value(&self, at: usize, ty: Scalar) -> Option<Value> {
        let size = (ty.size().min(8) as usize).min(self.bytes.len() - at);
        (ty == Scalar::Pointer || self.pointers >> (at / 8) & 1 == 0)
            .then(|| from_register(from_bytes(self.number(at, size), ty), ty))
    }

    /// The pointers into objects that it holds.
    pub fn pointers(&self) -> impl Iterator<Item = Value> {
        let words = (0..8).filter(|word| self.pointers >> word & 1 != 0);
        words.filter_map(|word| self.value(8 * word, Scalar::Pointer))
    }
}

impl Memory {
    /// Gives the bytes from `start` on the content of a chunk, as far as their object reaches.
    pub fn put_chunk(&mut self, start: Pointer, chunk: &Chunk) -> Result<(), Stop> {
        self.has_taints |= chunk.tainted != 0;
        for word in 0..self.words_from(start) {
            *self.word_mut(moved(start, 8 * word as i64))? = Word {
                bits: chunk.number(8 * word, 8),
                known: u8::MAX,
                written: 0,
                tainted: (chunk.tainted >> (8 * word)) as u8,
                taint: Taint::OUTSIDE,
                pointer: chunk.pointers >> word & 1 != 0,
            };
        }
        Ok(())
    }

    /// Moves the bytes from `start` on into a chunk, as far as their object reaches.
    pub fn take_chunk(&mut self, start: Pointer, chunk: &mut Chunk) {
        for word in 0..self.words_from(start) {
            let at = moved(start, 8 * word as i64);
            let taken = self.word_mut(at).map(std::mem::take).unwrap_or_else(|_| self.word(at));
            let tainted = u64::from(taken.tainted | !taken.known);
            chunk.set_number(8 * word, 8, taken.bits);
            chunk.tainted = chunk.tainted & !(0xff << (8 * word)) | tainted << (8 * word);
            chunk.pointers = chunk.pointers & !(1 << word) | u8::from(taken.pointer) << word;
        }
    }

    fn words_from(&self, start: Pointer) -> usize {
        ((self.bounds(start.object).end - start.offset).clamp(0, Chunk::SIZE as i64) as usize).div_ceil(8)
    }
}
