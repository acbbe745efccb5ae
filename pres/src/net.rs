//! A Petri net together with the nesting of its subnets.
//!
//! Whatever jumps the source had, the net is made of steps, conditionals and loops. Tokens enter and
//! leave a conditional or a loop only through its own transitions, so nothing fires ahead of its
//! guard, and one pass of a loop ends before the next starts.
//!
//! **Traps.** Independent items run together even when one may trap and another may never end. The
//! program's outcome is that of the first, in program order, to do either. So a trap counts only if
//! every loop and recursive call before it ends: a checker may assume that the original does not
//! trap at an item only under that condition, which [`Loop::always_ends`] often settles. A call
//! does wait for the loops before it that may never end.

use std::ops::{Deref, Index};

use itertools::Itertools;
use presv_flow::graph::{Action, Holds, RegionStep};
use presv_ir::{InstrKind, Span};

use crate::petri::{ConditionalId, LoopId, Petri, PlaceId, Transition, TransitionId};

/// The PRES+ model of a kernel. It dereferences to its [`Petri`] net.
#[derive(Clone, Debug)]
pub struct Net {
    pub petri: Petri,
    pub root: Subnet,
    /// In program order, each before those inside it.
    pub conditionals: Vec<Conditional>,
    /// In program order, each before those inside it.
    pub loops: Vec<Loop>,
}

/// Items that each run once when the subnet does. They are listed in program order, which is one
/// valid order of firing; only their places restrict the others.
pub type Subnet = Vec<Item>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    Step(TransitionId),
    Conditional(ConditionalId),
    Loop(LoopId),
}

/// Both `open`s have the same input places, and both `close`s the same output places: those of the
/// variables that an arm may write and something later reads. Other values go around it.
#[derive(Clone, Debug)]
pub struct Conditional {
    pub then: Arm,
    pub otherwise: Arm,
    /// The condition.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Arm {
    /// Has the guard, and passes on the values that the arm needs.
    pub open: TransitionId,
    pub subnet: Subnet,
    /// Waits for all of the arm, and passes on its results.
    pub close: TransitionId,
}

/// `enter; loop { test; if stay's guard { body; repeat } else { leave; break } }`
///
/// `test` is empty in a plain `while` or `for`, and `body` in a `do`. A loop with several exits is
/// all `test`: it ends by setting a selector, which the guard and the conditionals after the loop read.
#[derive(Clone, Debug)]
pub struct Loop {
    /// Moves each [`Carried::entry`] to its [`Carried::heads`].
    pub enter: TransitionId,
    pub test: Subnet,
    /// Has the guard, waits for all of `test`, and passes on what `body` and `repeat` need.
    pub stay: TransitionId,
    pub body: Subnet,
    /// Waits for all of `body`, and moves each [`Carried::back`] to its [`Carried::heads`].
    pub repeat: TransitionId,
    /// Has the inputs of `stay` and the opposite guard. Its outputs are the loop's exit places: those
    /// of the variables that the loop may write and something later reads. Other values go around it.
    pub leave: TransitionId,
    /// All that one pass takes from the one before, or from outside. `Control` is not listed.
    pub carried: Vec<Carried>,
    /// Is it known to leave or trap (by signed overflow, say) after finitely many passes, and so are
    /// all loops inside it, and it makes no recursive call?
    pub always_ends: bool,
    /// The loop statement, or else its condition.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Carried {
    pub holds: Holds,
    /// The input of `enter` with its first value.
    pub entry: PlaceId,
    /// The cut points: the places with its value at the start of a pass. One when `test` is empty.
    pub heads: Vec<PlaceId>,
    /// The input of `repeat` with its value for the next pass.
    pub back: PlaceId,
    /// The outputs of `leave` that come from it. They have its value at the end of the last `test`.
    pub exits: Vec<PlaceId>,
    /// Does nothing in the loop write it?
    pub invariant: bool,
}

impl Net {
    /// The affine region that is all of the net, but for declarations.
    pub fn sole_region(&self) -> Option<&RegionStep> {
        let is_declaration = |it: &Transition| matches!(&it.action, Some(Action::Instr(instr)) if matches!(instr.kind, InstrKind::Declare(_)));
        match &self.transitions.iter().filter(|it| !is_declaration(it)).exactly_one().ok()?.action {
            Some(Action::Region(step)) => Some(step),
            _ => None,
        }
    }
}

impl Deref for Net {
    type Target = Petri;

    fn deref(&self) -> &Petri {
        &self.petri
    }
}

macro_rules! index_by_id {
    ($($id:ty => $item:ty = $($field:ident).+;)*) => {$(
        impl Index<$id> for Net {
            type Output = $item;

            fn index(&self, id: $id) -> &$item {
                &self.$($field).+[id.index()]
            }
        }
    )*};
}

index_by_id! {
    PlaceId => crate::Place = petri.places;
    TransitionId => Transition = petri.transitions;
    ConditionalId => Conditional = conditionals;
    LoopId => Loop = loops;
}
