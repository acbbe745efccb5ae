//! Both sides, compiled for each way in which they are run.

use std::cell::{Cell, OnceCell};
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use presv_exec::{Code, Limits, Settings};
use presv_ir::{Deadline, Pair, Side};

use super::input::Input;
use super::interface::Interface;
use super::script::Made;
use super::world::World;

/// How long past the deadline a finding may take to be explained.
const GRACE: Duration = Duration::from_secs(3);

/// Both sides, ready to run.
pub(super) struct Bench<'a> {
    pub(super) interface: &'a Interface<'a>,
    pub(super) codes: [Pair<Code<'a>>; 4],
    pub(super) deadline: Cell<Deadline>,
    pub(super) adds_restrict: OnceCell<bool>,
    pub(super) may_misalign: OnceCell<bool>,
    pub(super) sizes: OnceCell<Sizes>,
}

/// How the sides are run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Exact,
    /// Only leaving a whole array is out of bounds, as in a native run.
    FlatArrays,
    WithoutReductions,
    /// In the transformed side, whatever overflows or wraps is no evidence.
    WithoutWrapping,
    /// There, overflow, shifts and conversions out of range go on as they mostly do in a native run.
    Wrapping,
}

#[derive(Default)]
pub(super) struct Sizes {
    /// The roots that are sizes, or reach some.
    pub(super) roots: BTreeSet<usize>,
    /// May one come from elsewhere: a call, or memory that is no root's?
    pub(super) has_others: bool,
}

impl<'a> Bench<'a> {
    pub(super) fn new(interface: &'a Interface<'a>) -> Bench<'a> {
        let code = |mode, side| {
            let settings = Settings {
                flat_arrays: mode == Mode::FlatArrays,
                skip_reductions: mode == Mode::WithoutReductions,
                traps_wrapping: mode == Mode::WithoutWrapping && side == Side::Transformed,
                ..interface.settings(side)
            };
            Code::with(interface.program(side), settings)
        };
        let modes = [Mode::Exact, Mode::FlatArrays, Mode::WithoutReductions, Mode::WithoutWrapping];
        Bench {
            interface,
            codes: modes.map(|mode| Side::PAIR.map(|side| code(mode, side))),
            deadline: Cell::new(interface.subject.rules.deadline),
            adds_restrict: OnceCell::new(),
            may_misalign: OnceCell::new(),
            sizes: OnceCell::new(),
        }
    }

    pub(super) fn limits(&self, fuel: u64) -> Limits {
        Limits { fuel, deadline: Some(self.deadline.get().instant()) }
    }

    /// What was found in time is worth a moment more.
    pub(super) fn grant_grace(&self) {
        self.deadline.set(self.deadline.get().max(Deadline::after(GRACE)));
    }

    pub(super) fn world<'w>(&'w self, input: &'w Input, side: Side, mode: Mode) -> World<'w> {
        let mode = if mode == Mode::Wrapping { Mode::Exact } else { mode };
        World::new(self.interface, input, self.codes[mode as usize].of(side), side)
    }

    /// The transformed side's world, in which all is as the original found it.
    pub(super) fn second_world<'w>(
        &'w self,
        original: &World<'w>,
        script: &Rc<Vec<Made>>,
        mode: Mode,
    ) -> World<'w> {
        let mut world = self.world(original.input, Side::Transformed, mode);
        (world.reach, world.calls.script) = (original.reach.clone(), Some(script.clone()));
        world.allows_garbage = true;
        world
    }
}
