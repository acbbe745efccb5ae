//! The rules of the path checkers.
//!
//! An engine cuts a model at its loops and describes each path by a condition and a data
//! transformation ([`outline`]). The [`checker`] proves what a search guesses of them.
//!
//! Sound for all inputs and trip counts, on one thread. Markers of parallelism are ignored.

pub mod checker;
pub mod outline;
pub mod satisfy;
pub mod setting;

use presv_fsmd::Fsmd;
use presv_ir::{Pair, Side};
use presv_pres::{Net, Options};

use self::outline::Inputs;
use self::setting::net_of;
use crate::problem::{Problem, Stuck};

/// The model that paths are taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Fsmd,
    Pres,
}

/// The models of a problem's kernels, built in stages so that each can be timed.
#[derive(Clone, Debug)]
pub struct Models<'a> {
    problem: &'a Problem,
    nets: Pair<Net>,
    machines: Option<Pair<Fsmd>>,
    counts_exactly: bool,
}

impl<'a> Models<'a> {
    /// Builds the two nets, with each affine region as one step.
    pub fn construct(problem: &'a Problem) -> Result<Models<'a>, Stuck> {
        let net = |side: Side| {
            let mut options = Options::observing(Inputs::observed(problem, side));
            options.regions = true;
            net_of(side.of(problem.kernels.as_ref()), options)
        };
        let nets = Pair { original: net(Side::Original)?, transformed: net(Side::Transformed)? };
        Ok(Models { problem, nets, machines: None, counts_exactly: false })
    }

    /// The same models for a proof that sizes and counters do not wrap, which may limit the sizes.
    /// `None` if none of them could.
    pub fn counting_exactly(&self) -> Option<Models<'a>> {
        outline::counting_may_wrap(self.problem).then(|| Models { counts_exactly: true, ..self.clone() })
    }

    pub fn nets(&self) -> Pair<&Net> {
        self.nets.as_ref()
    }

    /// Translates the nets into FSMDs, anew each time, and keeps them.
    pub fn translate(&mut self) -> Pair<&Fsmd> {
        self.machines.insert(self.machines()).as_ref()
    }

    fn machines(&self) -> Pair<Fsmd> {
        self.nets.as_ref().map(Fsmd::new)
    }
}
