//! Weighs a difference: is its input inside the claim, is it more than the rules allow, and would a
//! native run show it too?

use std::collections::BTreeSet;

use presv_exec::Stop;
use presv_ir::{BinaryOp, Expr, ExprKind, InstrKind, Pair, Scalar, Side, Trap, Value};

use super::bench::{Bench, Mode};
use super::input::{Data, Input, Upset, as_real};
use super::outcome::{Ending, Mismatch, Outcome, Reached, Trial};
use super::race::{Detector, Scope};
use super::script::Slot;
use super::{alignment, restrict, situations};

/// Reals past this size, or below its inverse, can make a rounding error as large as the result.
const MODERATE: f64 = 1e6;
/// The most bytes in an array that a native run fills in a moment.
const HANDY: i64 = 1 << 28;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    /// Both quiet and contrived.
    Faint,
    /// A real difference that native code may survive, such as a shift out of range.
    Quiet,
    /// It needs overlap, a huge array, or a world that fails, calls back or keeps pointers.
    Contrived,
    /// A new trap that native code shows, at least under the address sanitizer.
    Trap,
    /// Different values or calls.
    Plain,
}

impl Bench<'_> {
    /// `None` when the rules excuse the difference.
    pub(super) fn weigh(&self, trial: &Trial, input: &Input, fuel: u64, spent: &mut u64) -> Option<Weight> {
        if !self.is_inside_claim(trial, input, fuel, spent) {
            return None;
        }
        let mut again = |mode| match self.compare(input, mode, fuel, spent) {
            Outcome::Different(trial) => Some(trial.endings.transformed),
            _ => None,
        };
        let weight = match (&trial.mismatch, trial.endings.transformed) {
            (Mismatch::Overflow(_), _) if trial.runs.original.world.unlisted > 0 => Weight::Trap,
            (Mismatch::Overflow(_), _)
            | (Mismatch::Ending, Ending::Stopped(Stop::Trap(Trap::Shift | Trap::Conversion))) => {
                again(Mode::Wrapping).map_or(Weight::Quiet, |_| Weight::Trap)
            }
            (Mismatch::ReadOnly { .. } | Mismatch::Restrict(_) | Mismatch::Misaligned(_), _) => Weight::Quiet,
            _ if trial.runs.transformed.world.read_garbage => Weight::Quiet,
            (Mismatch::Reached(Reached { transformed: None, .. }), _) => Weight::Trap,
            (Mismatch::Ending, Ending::Stopped(Stop::Trap(Trap::OutOfBounds))) => {
                again(Mode::FlatArrays).map_or(Weight::Quiet, |_| Weight::Trap)
            }
            (Mismatch::Ending, Ending::Stopped(Stop::Trap(Trap::DivisionByZero) | Stop::Breach(_))) => {
                Weight::Trap
            }
            (Mismatch::Ending, Ending::Stopped(Stop::Trap(_))) => Weight::Quiet,
            _ => Weight::Plain,
        };
        let original = &trial.runs.original;
        let is_contrived = input.is_contrived()
            || trial.endings.original == Ending::Stopped(Stop::Abort)
            || matches!(trial.mismatch, Mismatch::Content { slot: Slot::Kept(..), .. })
            || original
                .world
                .blocks
                .iter()
                .any(|block| block.size.is_none() && original.extent(block).end > HANDY);
        let weight = match weight {
            _ if !is_contrived => weight,
            Weight::Quiet => Weight::Faint,
            _ => Weight::Contrived,
        };
        let reassociate = self.interface.subject.rules.reassociate;
        let order_is_open = if reassociate {
            self.interface
                .has_expr(|expr| matches!(&expr.kind, ExprKind::Binary(_, left, _) if left.ty.is_floating()))
        } else {
            self.reduces_reals() && again(Mode::WithoutReductions).is_none()
        };
        (!order_is_open || self.exceeds_rounding(trial, input, fuel, spent)).then_some(weight)
    }

    /// Does nothing that is stated rule out the way in which the input's pointers overlap?
    pub(super) fn allows_overlap(&self, input: &Input, fuel: u64, spent: &mut u64) -> bool {
        restrict::allows(self, input, spent)
            && Detector::new(self, Side::Original, Scope::Wide).is_none_or(|detector| {
                let watched = detector.watch(input, fuel.saturating_mul(4), spent);
                watched.race.is_none() && !watched.ran_out
            })
    }

    fn is_inside_claim(&self, trial: &Trial, input: &Input, fuel: u64, spent: &mut u64) -> bool {
        let world = &trial.runs.original.world;
        if world.overlaps() && !self.allows_overlap(input, fuel, spent) {
            return false;
        }
        let is_misaligned = |spent| {
            alignment::first_misalignment(self, self.world(input, Side::Original, Mode::Exact), spent)
                .is_some()
        };
        if !input.aims.is_empty()
            && alignment::is_at_risk(self.interface, Side::Original)
            && is_misaligned(spent)
        {
            return false;
        }
        if !self.interface.is_strict() {
            let needs_no_wrapping = |spent| {
                matches!(self.compare(input, Mode::WithoutWrapping, fuel, spent), Outcome::Different(_))
            };
            if (trial.has_overflowed && self.has_huge_array(trial))
                || (self.has_huge_size(trial) && !needs_no_wrapping(spent))
            {
                return false;
            }
        }
        let failed =
            world.calls.failed.and_then(|position| world.declaration(&trial.script.get(position)?.name));
        if failed.is_some_and(|(function, _)| function.attributes.contains_key("returns_nonnull")) {
            return false;
        }
        if matches!(input.upset, Some(Upset::Allocation(_))) && !self.allocate_alike(input, fuel, spent) {
            return false;
        }
        // A `static` matters only through what later calls make of it.
        let is_hidden =
            matches!(trial.mismatch, Mismatch::Cell { block, .. } if self.is_hidden(&world.blocks[block]));
        let mut shows =
            |later: Input| matches!(self.compare(&later, Mode::Exact, fuel, spent), Outcome::Different(_));
        !is_hidden || situations::with_later_calls(self.interface, input).into_iter().any(&mut shows)
    }

    /// When nothing fails, do both sides allocate the same? Scratch that only one has is taken to be there.
    fn allocate_alike(&self, input: &Input, fuel: u64, spent: &mut u64) -> bool {
        let input = Input { upset: None, ..input.clone() };
        let sizes = Side::PAIR.map(|side| {
            let (mut run, mut limits) =
                (self.world(&input, side, Mode::Exact).start().ok()?, self.limits(8 * fuel));
            let has_ended = matches!(run.finish(&mut limits), Ok(_) | Err(Stop::Exit(_)));
            *spent += 8 * fuel - limits.fuel;
            has_ended.then_some(run.world.allocations)
        });
        sizes.original.is_some() && sizes.original == sizes.transformed
    }

    /// The data is generic and moderate, the gap is wide, and it stays put when the data is nudged.
    fn exceeds_rounding(&self, trial: &Trial, input: &Input, fuel: u64, spent: &mut u64) -> bool {
        let values = input.scalars.iter().chain(input.cells.values()).chain(&input.delivered);
        let moderate = values.copied().all(is_moderate)
            && input.data == Data::generic(input.data.seed)
            && !Side::BOTH.into_iter().any(|side| self.magnifies_rounding(side));
        let mut nudged = input.clone();
        nudged.data.divisor *= 1.0 + 1e-6;
        let values = nudged.scalars.iter_mut().chain(nudged.cells.values_mut()).chain(&mut nudged.delivered);
        for (position, value) in values.enumerate() {
            if let Value::Float(real) = value {
                *real = f64::from((*real * (1.0 + 1e-6 * (position % 3 + 1) as f64)) as f32);
            }
        }
        let Some(Outcome::Different(second)) =
            moderate.then(|| self.compare(&nudged, Mode::Exact, fuel, spent))
        else {
            return false;
        };
        match (reals(trial), reals(&second)) {
            (Some(before), Some(after)) => {
                let gap = (before.original - before.transformed).abs();
                let scale = before.original.abs().max(before.transformed.abs()).max(1.0);
                gap > scale * 1e-3
                    && before.zip(after).both().iter().all(|(a, b)| (a - b).abs() < gap / 100.0)
            }
            (None, None) => {
                format!("{:?}", (&trial.mismatch, trial.endings.map(stop)))
                    == format!("{:?}", (&second.mismatch, second.endings.map(stop)))
            }
            _ => false,
        }
    }

    /// Does a side compute with a constant that is huge, or divide by one that is tiny? One that is
    /// only compared, or tiny and only added or multiplied, does no harm.
    fn magnifies_rounding(&self, side: Side) -> bool {
        let program = self.interface.program(side);
        let assigned = self.interface.bodies(side).flat_map(|body| body.instrs()).filter_map(|instr| {
            match &instr.kind {
                InstrKind::Assign { place, value } => Some((place.root()?, value)),
                _ => None,
            }
        });
        let initial = program
            .var_ids()
            .flat_map(|var| program[var].initialiser.iter().map(move |(_, value)| (var, value)));
        let holders: BTreeSet<_> =
            assigned.chain(initial).filter_map(|(var, value)| Some((var, is_huge(value)?))).collect();
        let is_extreme = |operand: &Expr, huge: bool| {
            let root =
                if let ExprKind::Load(place) = &unconverted(operand).kind { place.root() } else { None };
            is_huge(operand) == Some(huge) || root.is_some_and(|var| holders.contains(&(var, huge)))
        };
        let mut found = false;
        self.interface.for_each_expr(side, &mut |expr| {
            if let ExprKind::Binary(op, left, right) = &expr.kind {
                let is_large = is_extreme(left, true) || is_extreme(right, true);
                found |=
                    !op.is_comparison() && (is_large || (*op == BinaryOp::Div && is_extreme(right, false)));
            }
        });
        found
    }

    /// May a sum or a product of reals be formed in another order?
    pub(super) fn may_reorder_reals(&self) -> bool {
        self.interface.subject.rules.reassociate || self.reduces_reals()
    }

    fn reduces_reals(&self) -> bool {
        Side::BOTH.into_iter().any(|side| {
            let mut reductions =
                self.interface.bodies(side).flat_map(|body| &body.constructs).flat_map(|c| &c.reductions);
            reductions.any(|reduction| {
                self.interface.program(side)[reduction.var].cell_type().is_some_and(Scalar::is_floating)
            })
        })
    }
}

/// For a real constant that is not moderate: is it huge rather than tiny?
fn is_huge(expr: &Expr) -> Option<bool> {
    unconverted(expr).as_const().filter(|&value| !is_moderate(value)).map(|value| as_real(value).abs() > 1.0)
}

fn unconverted(expr: &Expr) -> &Expr {
    match &expr.kind {
        ExprKind::Cast(operand) | ExprKind::Unary(_, operand) => unconverted(operand),
        _ => expr,
    }
}

fn is_moderate(value: Value) -> bool {
    !matches!(value, Value::Float(real) if real != 0.0 && !(1.0 / MODERATE..=MODERATE).contains(&real.abs()))
}

fn stop(ending: Ending) -> Option<Stop> {
    match ending {
        Ending::Stopped(stop) => Some(stop),
        Ending::Returned(_) => None,
    }
}

/// The two values that differ, when they are reals.
fn reals(trial: &Trial) -> Option<Pair<f64>> {
    use super::script::Passed::Number;
    let values = match trial.mismatch {
        Mismatch::Content { values, .. }
        | Mismatch::Result { values, .. }
        | Mismatch::Cell { values, .. } => values,
        Mismatch::Reached(Reached { original, transformed, .. }) => {
            Pair { original, transformed: transformed? }
        }
        Mismatch::Call(Pair { original, transformed }) => {
            let (expected, found) =
                (&trial.script[original?], &trial.runs.transformed.world.calls.made[transformed?]);
            expected.arguments.iter().zip(&found.arguments).find_map(|pair| match pair {
                (&Number(original, _), &Number(transformed, _)) if original != transformed => {
                    Some(Pair { original, transformed })
                }
                _ => None,
            })?
        }
        _ => return None,
    };
    matches!(values.original, Value::Float(_)).then(|| values.map(as_real))
}
