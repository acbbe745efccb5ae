//! Where a bit-field lies among the bytes of its run.

use presv_ir::Scalar;

pub(super) const BYTE: Scalar = Scalar::Int { bits: 8, signed: false };

/// Where a bit-field lies in its run.
#[derive(Clone, Copy)]
pub(super) struct Bits {
    pub start: u64,
    pub width: u64,
    /// The length of the run.
    pub bytes: u64,
}

impl Bits {
    /// The bytes that hold some of it, each with the mask of those bits and the place of the byte's
    /// lowest bit within the value, which is negative in the first byte.
    pub fn pieces(self) -> impl Iterator<Item = (u64, i128, i128)> {
        (self.start / 8..(self.start + self.width).div_ceil(8)).map(move |byte| {
            let shift = i128::from(8 * byte) - i128::from(self.start);
            (byte, shifted((1 << self.width) - 1, shift) & 0xff, shift)
        })
    }

    /// The unsigned type in which its value is put together.
    pub fn word(self) -> Scalar {
        if self.width <= 32 { Scalar::UNSIGNED } else { Scalar::UNSIGNED_LONG }
    }
}

/// `value >> shift`, for a shift of either sign.
pub(super) fn shifted(value: i128, shift: i128) -> i128 {
    if shift < 0 { value << -shift } else { value >> shift }
}
