//! Reads the strings that a program hands to the library.

use presv_ir::{Pointer, Scalar, Value};

use super::memory::moved;
use super::{Host, Memory, Stop};

pub(super) const BYTE: Scalar = Scalar::Int { bits: 8, signed: false };
pub(super) const LONGEST_TEXT: usize = 1 << 16;

/// The bytes from `start` up to a zero.
pub fn text(start: Pointer, memory: &mut Memory, host: &mut impl Host) -> Result<Vec<u8>, Stop> {
    text_up_to(start, None, memory, host)
}

pub(super) fn text_up_to(
    start: Pointer,
    most: Option<usize>,
    memory: &mut Memory,
    host: &mut impl Host,
) -> Result<Vec<u8>, Stop> {
    let mut bytes = Vec::new();
    while bytes.len() < LONGEST_TEXT {
        if Some(bytes.len()) == most {
            return Ok(bytes);
        }
        match memory.load(moved(start, bytes.len() as i64), BYTE, host)? {
            Value::Int(byte @ 1..) => bytes.push(byte as u8),
            _ => return Ok(bytes),
        }
    }
    Err(Stop::OutOfMemory)
}
