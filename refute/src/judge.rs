//! Weighs a difference: is it more than the rules allow, and would a native run show it too?

use presv_exec::Stop;
use presv_ir::{ExprKind, Pair, Scalar, Side, Trap, Value};

use super::input::{Data, Input, as_real};
use super::trial::{Bench, Ending, Mismatch, Mode, Outcome, Trial};

/// Reals past this size, or below its inverse, can make a rounding error as large as the result.
const MODERATE: f64 = 1e6;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    /// A real difference that native code may survive, such as a shift out of range.
    Quiet,
    /// A new trap that native code shows, at least under the address sanitizer.
    Trap,
    /// Different values or calls.
    Plain,
}

impl Bench<'_> {
    /// `None` when the difference may come from the order of a sum, and the rules leave that open.
    pub(super) fn weigh(&self, trial: &Trial, input: &Input, fuel: u64, spent: &mut u64) -> Option<Weight> {
        let mut again = |mode| match self.compare(input, mode, fuel, spent) {
            Outcome::Different(trial) => Some(trial.endings.transformed),
            _ => None,
        };
        let weight = match trial.endings.transformed {
            _ if trial.runs.transformed.world.read_garbage => Weight::Quiet,
            Ending::Stopped(Stop::Trap(Trap::OutOfBounds)) => {
                again(Mode::FlatArrays).map_or(Weight::Quiet, |_| Weight::Trap)
            }
            Ending::Stopped(Stop::Trap(Trap::DivisionByZero | Trap::Overflow)) => Weight::Trap,
            Ending::Stopped(Stop::Trap(_)) => Weight::Quiet,
            _ => Weight::Plain,
        };
        let reassociate = self.interface.subject.rules.reassociate;
        let order_is_open = if reassociate {
            self.uses_reals()
        } else {
            self.reduces_reals() && again(Mode::WithoutReductions).is_none()
        };
        (!order_is_open || self.exceeds_rounding(trial, input, fuel, spent)).then_some(weight)
    }

    /// The data is generic and moderate, the gap is wide, and it stays put when the data is nudged.
    fn exceeds_rounding(&self, trial: &Trial, input: &Input, fuel: u64, spent: &mut u64) -> bool {
        let values = input.scalars.iter().chain(input.cells.values()).chain(&input.delivered);
        let mut moderate = values.copied().all(is_moderate) && input.data == Data::generic(input.data.seed);
        self.for_each_expr(|expr| {
            moderate &= !matches!(expr, ExprKind::Const(value) if !is_moderate(*value))
        });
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
                format!("{:?}", (trial.mismatch, trial.endings.map(stop)))
                    == format!("{:?}", (second.mismatch, second.endings.map(stop)))
            }
            _ => false,
        }
    }

    fn uses_reals(&self) -> bool {
        let mut found = false;
        self.for_each_expr(|expr| {
            found |= matches!(expr, ExprKind::Binary(_, left, _) if left.ty.is_floating())
        });
        found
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

    fn for_each_expr(&self, mut visit: impl FnMut(&ExprKind)) {
        for block in
            Side::BOTH.into_iter().flat_map(|side| self.interface.bodies(side)).flat_map(|body| &body.blocks)
        {
            block.for_each_operand(&mut |operand| operand.walk(&mut |expr| visit(&expr.kind)));
        }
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
    use super::calls::Passed::Number;
    let values = match trial.mismatch {
        Mismatch::Content { values, .. }
        | Mismatch::Result { values, .. }
        | Mismatch::Cell { values, .. } => values,
        Mismatch::Call(position) => {
            let (expected, found) =
                (trial.script.get(position)?, trial.runs.transformed.world.calls.made.get(position)?);
            expected.arguments.iter().zip(&found.arguments).find_map(|pair| match pair {
                (&Number(original, _), &Number(transformed, _)) if original != transformed => {
                    Some(Pair { original, transformed })
                }
                _ => None,
            })?
        }
        Mismatch::Ending => return None,
    };
    matches!(values.original, Value::Float(_)).then(|| values.map(as_real))
}
