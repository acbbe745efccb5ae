//! Runs both sides on one input, and compares all that can be observed.
//!
//! This is the replay that every [`Difference`](super::Difference) rests on. It reports nothing
//! unless the assumptions hold, the original is defined to its end, and the two runs were exact.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Duration;

use itertools::Itertools;
use presv_exec::{Code, Limits, Settings, Stop};
use presv_ir::{Deadline, Pair, Scalar, Side, Span, Trap, Value};
use rustc_hash::FxHashMap;

use super::calls::{Departure, Made};
use super::input::Input;
use super::interface::{Interface, RESULT};
use super::layout::{Block, Source};
use super::world::{Run, World};

/// What setting up a run is worth in fuel.
pub(super) const START: u64 = 1_000;
/// How long past the deadline a finding may take to be replayed and explained.
const GRACE: Duration = Duration::from_secs(3);

/// Both sides, ready to run.
pub(super) struct Bench<'a> {
    pub(super) interface: &'a Interface<'a>,
    codes: [Pair<Code<'a>>; 3],
    deadline: Cell<Deadline>,
}

/// How the sides are run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    Exact,
    /// Only leaving a whole array is out of bounds, as in a native run.
    FlatArrays,
    WithoutReductions,
}

pub(super) enum Outcome<'a> {
    Same,
    Different(Box<Trial<'a>>),
    /// The assumptions fail, or an extent is negative.
    OutsideClaim,
    /// The original is undefined, at this place.
    Undefined(Trap, Span),
    /// The transformed side overflows at this place, which leaves the input out of the claim.
    Overflows(Span),
    OutOfFuel,
    /// Something could not be run.
    NoEvidence,
}

/// Two runs that differ.
pub(super) struct Trial<'a> {
    pub(super) runs: Pair<Run<'a>>,
    pub(super) endings: Pair<Ending>,
    /// The original's calls.
    pub(super) script: Rc<Vec<Made>>,
    pub(super) mismatch: Mismatch,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Returned(Option<(Value, Scalar)>),
    Stopped(Stop),
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Mismatch {
    /// The call at this position of the script is another one, or only one side makes it.
    Call(usize),
    /// At that call, the function can read another value.
    Content {
        position: usize,
        ty: Scalar,
        values: Pair<Value>,
    },
    /// One side traps, exits or never stops where the other does not.
    Ending,
    Result {
        ty: Scalar,
        values: Pair<Value>,
    },
    /// In a block of the original's run.
    Cell {
        block: usize,
        offset: i64,
        ty: Scalar,
        values: Pair<Value>,
    },
}

impl<'a> Bench<'a> {
    pub(super) fn new(interface: &'a Interface<'a>) -> Bench<'a> {
        let codes = [Mode::Exact, Mode::FlatArrays, Mode::WithoutReductions].map(|mode| {
            Pair { original: Side::Original, transformed: Side::Transformed }.map(|side| {
                let (flat_arrays, skip_reductions) =
                    (mode == Mode::FlatArrays, mode == Mode::WithoutReductions);
                Code::with(
                    interface.program(side),
                    Settings { flat_arrays, skip_reductions, ..interface.settings(side) },
                )
            })
        });
        Bench { interface, codes, deadline: Cell::new(interface.subject.rules.deadline) }
    }

    pub(super) fn limits(&self, fuel: u64) -> Limits {
        Limits { fuel, deadline: Some(self.deadline.get().instant()) }
    }

    /// What was found in time is worth a moment more.
    pub(super) fn grant_grace(&self) {
        self.deadline.set(self.deadline.get().max(Deadline::after(GRACE)));
    }

    pub(super) fn world<'w>(&'w self, input: &'w Input, side: Side, mode: Mode) -> World<'w> {
        World::new(self.interface, input, side.of(self.codes[mode as usize].as_ref()), side)
    }

    /// Gives the original `fuel`, and the transformed side enough to do the same work clumsily.
    pub(super) fn compare<'w>(
        &'w self,
        input: &'w Input,
        mode: Mode,
        fuel: u64,
        spent: &mut u64,
    ) -> Outcome<'w> {
        let rules = self.interface.subject.rules;
        let mut finish = |run: &mut Run, fuel: u64| {
            let mut limits = self.limits(fuel);
            let ending = self.ending(run.finish(&mut limits), run.world.side);
            // Handing out a cell costs far more than an operation does.
            *spent += START + fuel - limits.fuel + 30 * run.world.read.len() as u64;
            (ending, fuel - limits.fuel)
        };

        let mut original = match self.world(input, Side::Original, mode).start() {
            Ok(run) => run,
            Err(_) => {
                *spent += START;
                return Outcome::OutsideClaim;
            }
        };
        let (first, used) = finish(&mut original, fuel);
        match first {
            Ending::Returned(_) | Ending::Stopped(Stop::Exit(_) | Stop::Repeats) => {}
            Ending::Stopped(Stop::OutOfFuel) => return Outcome::OutOfFuel,
            Ending::Stopped(Stop::Trap(trap)) if trap != Trap::NotModelled => {
                return Outcome::Undefined(trap, original.span());
            }
            Ending::Stopped(_) => return Outcome::NoEvidence,
        }
        let script = Rc::new(std::mem::take(&mut original.world.calls.made));
        original.world.reach = Some(original.reach());

        let mut world = self.world(input, Side::Transformed, mode);
        (world.reach, world.calls.script) = (original.world.reach.clone(), Some(script.clone()));
        world.allows_garbage = true;
        let Ok(mut transformed) = world.start() else { return Outcome::NoEvidence };
        let (second, _) = finish(&mut transformed, fuel.max(used.saturating_mul(8)));

        let (mut runs, endings) =
            (Pair { original, transformed }, Pair { original: first, transformed: second });
        let calls = &runs.transformed.world.calls;
        let mismatch = match (second, calls.departure) {
            (_, Some(Departure::Call)) => Some(Mismatch::Call(calls.made.len() - 1)),
            (_, Some(Departure::Content { expected, found })) => {
                let values = Pair { original: expected.value, transformed: found };
                Some(Mismatch::Content { position: calls.made.len() - 1, ty: expected.ty, values })
            }
            (Ending::Stopped(Stop::OutOfFuel), _) => return Outcome::OutOfFuel,
            (Ending::Stopped(Stop::Trap(Trap::Overflow)), _) if !rules.strict_overflow => {
                return Outcome::Overflows(runs.transformed.span());
            }
            (Ending::Stopped(Stop::Trap(Trap::NotModelled)), _) => return Outcome::NoEvidence,
            (Ending::Stopped(Stop::Trap(_) | Stop::Abort), _) => Some(Mismatch::Ending),
            (Ending::Stopped(Stop::Exit(_) | Stop::Repeats) | Ending::Returned(_), _) => {
                if calls.made.len() < script.len() {
                    Some(Mismatch::Call(calls.made.len()))
                } else {
                    self.at_exit(&mut runs, endings)
                }
            }
            (Ending::Stopped(_), _) => return Outcome::NoEvidence,
        };
        mismatch.map_or(Outcome::Same, |mismatch| {
            Outcome::Different(Box::new(Trial { runs, endings, script, mismatch }))
        })
    }

    fn ending(&self, outcome: Result<Option<Value>, Stop>, side: Side) -> Ending {
        let result = self.interface.program(side)[side.of(self.interface.subject.functions)].result.scalar();
        outcome.map_or_else(Ending::Stopped, |value| Ending::Returned(value.zip(result)))
    }

    fn at_exit(&self, runs: &mut Pair<Run>, endings: Pair<Ending>) -> Option<Mismatch> {
        match (endings.original, endings.transformed) {
            (Ending::Returned(first), Ending::Returned(second)) => {
                let result = first.zip(second).filter(|&(first, second)| differ(runs, first, second));
                let result = result.map(|((original, ty), (transformed, _))| Mismatch::Result {
                    ty,
                    values: Pair { original, transformed },
                });
                result.or_else(|| self.first_differing_cell(runs))
            }
            // Returning from `main` is calling `exit`.
            (Ending::Returned(result), Ending::Stopped(Stop::Exit(status)))
            | (Ending::Stopped(Stop::Exit(status)), Ending::Returned(result))
                if self.interface.is_main()
                    && result.is_none_or(|(value, _)| value == Value::Int(status.into())) =>
            {
                None
            }
            (first, second) => (first != second).then_some(Mismatch::Ending),
        }
    }

    fn first_differing_cell(&self, runs: &mut Pair<Run>) -> Option<Mismatch> {
        let blocks = runs.transformed.world.blocks.iter().enumerate();
        let partners: FxHashMap<_, _> = blocks.map(|(index, block)| (block.key, index)).collect();
        let order = (0..runs.original.world.blocks.len())
            .sorted_by_key(|&block| runs.original.world.blocks[block].root);
        for index in order {
            let block = runs.original.world.blocks[index].clone();
            if !self.is_compared(&block) {
                continue;
            }
            let partner =
                partners.get(&block.key).map(|&partner| runs.transformed.world.blocks[partner].clone());
            let Some(partner) = partner.or_else(|| reveal(runs, index)) else { continue };
            for (offset, ty) in written_cells(runs, &block, &partner) {
                let load =
                    |run: &mut Run, block: &Block| run.memory.load(block.at(offset), ty, &mut run.world).ok();
                let Some((original, transformed)) =
                    load(&mut runs.original, &block).zip(load(&mut runs.transformed, &partner))
                else {
                    continue;
                };
                if differ(runs, (original, ty), (transformed, ty)) {
                    return Some(Mismatch::Cell {
                        block: index,
                        offset,
                        ty,
                        values: Pair { original, transformed },
                    });
                }
            }
        }
        None
    }

    pub(super) fn is_compared(&self, block: &Block) -> bool {
        let Some(root) = block.root.map(|root| &self.interface.roots[root]) else { return false };
        match block.source {
            Source::Variable => root.is_compared,
            Source::Argument if root.variable.by_value => root.name() == RESULT,
            _ => !root.is_ignored,
        }
    }
}

/// The cells that either side wrote in a block, in order.
pub(super) fn written_cells<'a>(
    runs: &Pair<Run<'a>>,
    block: &Block<'a>,
    partner: &Block,
) -> Vec<(i64, Scalar)> {
    let written = |run: &Run, block: &Block| {
        let (runs, start) = (run.memory.written(block.start.object), block.start.offset);
        runs.into_iter().map(move |run| run.start - start..run.end - start)
    };
    let merged = written(&runs.original, block)
        .merge_by(written(&runs.transformed, partner), |a, b| a.start <= b.start);
    let joined =
        merged.coalesce(|a, b| if b.start <= a.end { Ok(a.start..a.end.max(b.end)) } else { Err((a, b)) });
    joined.flat_map(|bytes| runs.original.world.layout.cells(block, bytes)).collect()
}

/// Do two numbers have the same value, though their types may differ?
pub(super) fn same_number((a, first): (Value, Scalar), (b, second): (Value, Scalar)) -> bool {
    match a.to_integer(first).zip(b.to_integer(second)) {
        Some((a, b)) => a == b,
        None => a == b,
    }
}

fn differ(runs: &Pair<Run>, first: (Value, Scalar), second: (Value, Scalar)) -> bool {
    match (first.0, second.0) {
        (Value::Pointer(a), Value::Pointer(b)) => {
            runs.original.world.target(a) != runs.transformed.world.target(b)
        }
        _ => !same_number(first, second),
    }
}

/// The transformed side's copy of a block whose pointer that side never read.
fn reveal<'a>(runs: &mut Pair<Run<'a>>, index: usize) -> Option<Block<'a>> {
    let block = runs.original.world.blocks[index].clone();
    let find = |runs: &Pair<Run<'a>>| {
        runs.transformed.world.blocks.iter().rfind(|other| other.key == block.key).cloned()
    };
    if let (None, Source::Behind(parent, offset)) = (find(runs), block.source) {
        let at = reveal(runs, parent)?.at(offset);
        runs.transformed.memory.load(at, Scalar::Pointer, &mut runs.transformed.world).ok()?;
    }
    find(runs)
}
