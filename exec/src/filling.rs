//! Reads of memory that ask the host for the bytes that have no value yet.

use presv_ir::{Pointer, Scalar, Trap, Value};

use super::memory::{Word, mask, moved};
use super::operands::from_register;
use super::{Host, Memory, Stop};

impl Memory {
    /// The value at `at`, for which the host is asked if nothing has written it.
    pub fn load(&mut self, at: Pointer, ty: Scalar, host: &mut impl Host) -> Result<Value, Stop> {
        let (at, mut asked) = (self.resolve(at), None);
        loop {
            match self.read_slowly(at, ty)? {
                Ok(bits) => {
                    self.loaded = self.loaded.max(self.taint(at, ty.size()));
                    return Ok(from_register(bits, ty));
                }
                Err(missing) if asked.replace(missing) == Some(missing) || self.is_written(missing) => {
                    return Err(Stop::Uninitialised);
                }
                Err(missing) => host.fill(missing, ty, self)?,
            }
        }
    }

    /// Copies as `memmove` does. A byte without a value stays so.
    pub fn copy(&mut self, to: Pointer, from: Pointer, size: u64, host: &mut impl Host) -> Result<(), Stop> {
        let (to, from) = (self.resolve(to), self.resolve(from));
        self.check(to, size)?;
        self.check(from, size)?;
        let step = if (to.offset | from.offset | size as i64) % 8 == 0 { 8 } else { 1 };
        let (count, backwards) = (size as i64 / step, to.offset > from.offset);
        for done in 0..count {
            let distance = step * if backwards { count - 1 - done } else { done };
            let (to, from) = (moved(to, distance), moved(from, distance));
            for byte in (0..step).map(|byte| moved(from, byte)) {
                if self.word(byte).known & mask(byte, 1) == 0 && !self.is_written(byte) {
                    host.fill(byte, Scalar::CHAR, self)?;
                }
            }
            let (source, target) = (self.word(from), self.word_mut(to)?);
            if step == 8 {
                *target = Word { written: 0xff, ..source };
            } else if source.pointer {
                return Err(Trap::NotModelled.into());
            } else {
                target.put(to, 1, source.bits >> (from.offset % 8 * 8), true);
                if source.known & mask(from, 1) == 0 {
                    target.known &= !mask(to, 1);
                }
                if source.tainted & mask(from, 1) != 0 {
                    target.add_taint(mask(to, 1), source.taint);
                }
            }
        }
        Ok(())
    }
}
