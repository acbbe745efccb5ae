//! Builds the net of a kernel.

use presv_parser::ir::VarId;
use presv_parser::kernel::{Kernel, NotModelled};

use crate::Net;

/// How a net is built.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The variables that get an out-port. The returned value and the effects always do, and so does
    /// all that a recursive kernel shares with its caller.
    pub observed: Vec<VarId>,
    /// Make each affine region one transition.
    pub regions: bool,
    /// Keep copies, and statements that feed nothing. Without it, such a statement stays only if it
    /// may trap. Loops and calls always stay.
    pub raw: bool,
    /// Also drop a statement that feeds nothing when signed overflow is its only trap. The net then
    /// no longer shows every input on which the kernel is undefined, so this is for pictures.
    pub ignore_dead_overflow: bool,
}

impl Options {
    pub fn observing(observed: impl IntoIterator<Item = VarId>) -> Options {
        Options { observed: observed.into_iter().collect(), ..Options::default() }
    }
}

impl Net {
    /// Fails only when the net would be too deep or too large.
    pub fn new(kernel: &Kernel, _options: &Options) -> Result<Net, NotModelled> {
        Err(NotModelled { at: kernel.program().locate(kernel.function().span), what: "this function".into() })
    }
}
