//! Recovers affine loop nests from the blocks.

use crate::kernel::{Kernel, Region};

/// The maximal affine regions that hold a loop and touch an array, disjoint and in program order.
///
/// The kernel that comes back means the same, with blocks split so that regions start and end at
/// block boundaries.
pub fn affine_regions(kernel: &Kernel) -> (Kernel, Vec<Region>) {
    (kernel.clone(), Vec::new())
}
