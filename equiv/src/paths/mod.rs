//! The path checkers.
//!
//! An engine cuts a model at its loops and describes each path by a condition and a data
//! transformation ([`outline`]). A [`search`] guesses which loops run together and how their values
//! relate. The [`checker`] proves each guess with the [`solver`], and only it can build a [`Proof`].
//!
//! Sound for all inputs and trip counts, on one thread. Markers of parallelism are ignored.

mod checker;
mod outline;
mod satisfy;
mod search;
mod setting;
mod solver;
mod term;

use presv_fsmd::Fsmd;
use presv_pres::{Net, Options};

pub use self::checker::Proof;
pub use self::outline::is_standard_io;
use self::outline::{Inputs, Side};
pub use self::satisfy::satisfy;
use self::setting::{Setting, net_of};
use crate::problem::{Pair, Problem, Stuck};

/// The model that paths are taken from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    Fsmd,
    Pres,
}

/// Builds the models of both kernels and pairs their paths. Affine regions go to the affine prover.
pub fn prove(problem: &Problem, engine: Engine) -> Result<Proof, Stuck> {
    Models::construct(problem)?.check(engine)
}

/// The models of a problem's kernels: [`prove`] in stages, so that each can be timed.
#[derive(Clone, Debug)]
pub struct Models<'a> {
    problem: &'a Problem,
    nets: Pair<Net>,
    machines: Option<Pair<Fsmd>>,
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
        Ok(Models { problem, nets, machines: None })
    }

    pub fn nets(&self) -> Pair<&Net> {
        self.nets.as_ref()
    }

    /// Translates the nets into FSMDs, anew each time, and keeps them for [`Models::check`].
    pub fn translate(&mut self) -> Pair<&Fsmd> {
        self.machines.insert(self.machines()).as_ref()
    }

    /// Pairs the paths. The FSMD engine translates the nets first, unless that has been done.
    pub fn check(&self, engine: Engine) -> Result<Proof, Stuck> {
        search::prove(&mut Setting::new(self.problem, self, engine)?)
    }

    fn machines(&self) -> Pair<Fsmd> {
        self.nets.as_ref().map(Fsmd::new)
    }
}
