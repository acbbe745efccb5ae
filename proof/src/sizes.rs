//! The limit on sizes below which arithmetic on sizes and counters neither overflows nor wraps.
//!
//! A limit excuses nothing else: that the two sides agree is proved on exact integers, for all sizes.

use presv_flow::sizes::{Steering, least_limit};
use presv_ir::{Pair, Storage};

use crate::problem::Problem;

/// The sizes of a problem, and the limits that may be put on them.
#[derive(Clone, Debug, Default)]
pub struct Sizes {
    /// Under `--strict-overflow` it names nothing.
    pub steering: Pair<Steering>,
    /// Powers of two.
    pub least: u64,
    pub greatest: u64,
}

impl Sizes {
    pub fn of(problem: &Problem) -> Sizes {
        let kernels = problem.kernels.as_ref();
        let is_strict = problem.rules.strict_overflow;
        let steering =
            kernels.map(|it| if is_strict { Steering::default() } else { Steering::of(it.body()) });
        let has_wide_input = kernels.zip(steering.as_ref()).both().into_iter().any(|(kernel, steering)| {
            let mut variables = steering.bounds.iter().map(|&var| &kernel.program()[var]);
            variables.any(|variable| {
                (variable.is_static() || variable.storage == Storage::Parameter)
                    && variable.cell_type().is_some_and(|ty| ty.is_integer() && ty.size() == 8)
            })
        });
        let least = least_limit(kernels.original.program(), kernels.original.body());
        Sizes { steering, least, greatest: if has_wide_input { 1 << 62 } else { 1 << 30 } }
    }

    pub fn are_absent(&self) -> bool {
        self.steering.as_ref().both().iter().all(|it| it.bounds.is_empty() && it.cells.is_empty())
    }

    /// The largest limit, up to the `present` one, at which `holds` said yes.
    pub fn largest<E>(
        &self,
        present: Option<u64>,
        mut holds: impl FnMut(u64) -> Result<bool, E>,
    ) -> Result<Option<u64>, E> {
        let top = present.unwrap_or(self.greatest);
        if holds(top)? {
            return Ok(Some(top));
        }
        if top <= self.least || !holds(self.least)? {
            return Ok(None);
        }
        let (mut good, mut bad) = (self.least.ilog2(), top.ilog2());
        while bad - good > 1 {
            let middle = good.midpoint(bad);
            *(if holds(1 << middle)? { &mut good } else { &mut bad }) = middle;
        }
        Ok(Some(1 << good))
    }
}

/// What a proof says when it takes the size of an array to be limited.
pub(crate) const FEW_CELLS: &str = "an array that the original indexes in 32 bits has at most 2^30 cells";
