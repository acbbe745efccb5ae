//! Flat addresses: what a pointer is as a number, and how pointers into two objects compare.
//!
//! Only the objects that the host has placed have one, since two programs need not put their own
//! objects at the same addresses. Every object starts at a multiple of [`ALIGNMENT`].

use presv_ir::{Pointer, Value};

use super::Memory;
use super::operands::{FUNCTIONS, MOST_OBJECTS, OFFSET_BITS, decode};

pub(super) const ALIGNMENT: i128 = 4096;

impl Memory {
    /// Gives an object an address. Those of a higher `rank` lie higher, and far apart.
    pub fn place(&mut self, object: u32, rank: u32) {
        self.objects[object as usize].address = (i64::from(rank) + 1) << OFFSET_BITS;
    }

    /// Gives all other objects addresses too, above those that are placed.
    pub fn place_all(&mut self) {
        self.is_flat = true;
    }

    /// Two values in the form in which they are compared or converted. If both are pointers with
    /// addresses, these become offsets from null.
    pub(super) fn flatten(&self, values: [Value; 2]) -> [Value; 2] {
        let [Value::Pointer(a), Value::Pointer(b)] = values else { return values };
        let pointers = [a, b].map(|pointer| self.resolve(pointer));
        match pointers.map(|pointer| self.address(pointer)) {
            [Some(a), Some(b)] => [a, b].map(|offset| Value::Pointer(Pointer { object: 0, offset })),
            _ => pointers.map(Value::Pointer),
        }
    }

    /// Undoes [`Memory::flatten`].
    pub(super) fn unflatten(&self, value: Value) -> Value {
        let Value::Pointer(Pointer { object: 0, offset: address }) = value else { return value };
        let Pointer { object: slot, offset } = decode(address as u64);
        let object = match (slot as usize).checked_sub(MOST_OBJECTS) {
            _ if slot == 0 => None,
            Some(object) => Some(object).filter(|&object| self.is_flat && object < self.objects.len()),
            None => self.objects.iter().position(|object| object.address == address - offset),
        };
        object.map_or(value, |object| Value::Pointer(Pointer { object: object as u32, offset }))
    }

    fn address(&self, at: Pointer) -> Option<i64> {
        let start = match self.objects.get(at.object as usize)?.address {
            _ if at.object == 0 => 0,
            0 if !self.is_flat || at.object == FUNCTIONS => return None,
            0 => (MOST_OBJECTS as i64 + i64::from(at.object)) << OFFSET_BITS,
            start => start,
        };
        start.checked_add(at.offset)
    }
}
