//! Runs both sides on one input, and finds the first thing in which they differ.
//!
//! This is the replay that every [`Difference`](super::Difference) rests on. It reports nothing
//! unless the assumptions hold, the original is defined to its end, and the two runs were exact.
//! Whether the rules excuse what it reports is for [`Bench::weigh`] to say.

use std::rc::Rc;
use std::time::Duration;

use presv_exec::{Excess, Stop};
use presv_ir::{Deadline, Pair, Scalar, Side, Trap, Value};

use super::alignment;
use super::bench::{Bench, Mode};
use super::input::{Input, mix};
use super::outcome::{Ending, Mismatch, Outcome, Trial};
use super::records::Reach;
use super::restrict::{self};
use super::script::Departure;
use super::world::{Run, World};

/// What setting up a run is worth in fuel.
pub(super) const START: u64 = 1_000;
/// The longest run in which a new `restrict` and alignment are checked.
const SHORT_RUN: u64 = 4_000;

impl Bench<'_> {
    /// Runs an input again that is known to differ within `fuel`, however late it is.
    pub(super) fn replay<'w>(&'w self, input: &'w Input, fuel: u64) -> Outcome<'w> {
        let deadline = self.deadline.replace(Deadline::after(Duration::MAX));
        let outcome = self.compare(input, Mode::Exact, fuel, &mut 0);
        self.deadline.set(deadline);
        self.grant_grace();
        outcome
    }

    /// Runs the original to an end that is defined, and gives the fuel that this took.
    pub(super) fn run_original<'w>(
        &'w self,
        input: &'w Input,
        mode: Mode,
        fuel: u64,
        spent: &mut u64,
    ) -> Result<(Run<'w>, Ending, u64), Outcome<'w>> {
        *spent += START;
        let mut run = self.world(input, Side::Original, mode).start().map_err(|_| Outcome::OutsideClaim)?;
        let mut limits = self.limits(fuel);
        let ending = self.ending(run.finish(&mut limits), Side::Original);
        *spent += fuel - limits.fuel + run.world.overhead();
        match ending {
            Ending::Stopped(Stop::OutOfFuel) => Err(Outcome::OutOfFuel(false)),
            Ending::Stopped(stop) if stop.is_undefined() => Err(Outcome::Undefined(stop, run.span())),
            _ if ending.is_defined() => Ok((run, ending, fuel - limits.fuel)),
            _ => Err(Outcome::NoEvidence(false)),
        }
    }

    /// Gives the original `fuel`, and the transformed side enough to do the same work clumsily.
    pub(super) fn compare<'w>(
        &'w self,
        input: &'w Input,
        mode: Mode,
        fuel: u64,
        spent: &mut u64,
    ) -> Outcome<'w> {
        let (mut original, first, used) = match self.run_original(input, mode, fuel, spent) {
            Ok(finished) => finished,
            Err(outcome) => return outcome,
        };
        let Some(expected) = visit_later(&mut original, first) else { return Outcome::NoEvidence(true) };
        let script = Rc::new(std::mem::take(&mut original.world.calls.made));
        original.world.reach = Some(Rc::new(Reach::of(&original)));

        let Ok(mut transformed) = self.second_world(&original.world, &script, mode).start() else {
            return Outcome::NoEvidence(true);
        };
        let fuel = fuel.max(used.saturating_mul(8));
        let (mut limits, mut excess) = (self.limits(fuel), Excess::wrapping(mode == Mode::Wrapping));
        let mut ended = transformed.finish(&mut limits);
        let has_overflowed = ended == Err(Trap::Overflow.into());
        if has_overflowed && mode == Mode::WithoutWrapping {
            return Outcome::NoEvidence(true);
        } else if let Err(Stop::Trap(trap)) = ended
            && excess.passes(trap)
            && (mode == Mode::Wrapping || !self.interface.is_strict())
        {
            let Run { world, memory, thread } = &mut transformed;
            ended = thread.run_past_overflow(world.code, memory, world, &mut limits, &mut excess, trap);
        }
        let second = self.ending(ended, Side::Transformed);
        let found = visit_later(&mut transformed, second);
        *spent += START + fuel - limits.fuel + transformed.world.overhead();

        let (mut runs, endings) =
            (Pair { original, transformed }, Pair { original: first, transformed: second });
        let calls = &runs.transformed.world.calls;
        let Ok(parting) = calls.parting(second.is_defined() && found.is_some()) else {
            return Outcome::NoEvidence(true);
        };
        let mismatch = match (parting, calls.departure, second) {
            (Some(positions), ..) => Some(Mismatch::Call(positions)),
            (_, Some(Departure::Content { position, expected, found }), _) => {
                let values = Pair { original: expected.value, transformed: found };
                Some(Mismatch::Content { position, slot: expected.at, ty: expected.ty, values })
            }
            (.., Ending::Stopped(Stop::OutOfFuel)) => return Outcome::OutOfFuel(true),
            (.., Ending::Stopped(Stop::Trap(Trap::Overflow))) => {
                Some(Mismatch::Overflow(excess.culprit.unwrap_or(runs.transformed.thread.site())))
            }
            (.., Ending::Stopped(stop)) if stop.is_undefined() => Some(Mismatch::Ending),
            _ if !second.is_defined() || found.is_none() => return Outcome::NoEvidence(true),
            _ if found != Some(expected) => Some(Mismatch::Later),
            _ => self.at_exit(&mut runs, endings, &excess),
        };
        let is_checked = mode == Mode::Exact && used < SHORT_RUN;
        let again = |is_wanted: bool| {
            (is_checked && is_wanted).then(|| self.second_world(&runs.original.world, &script, mode))
        };
        let mismatch = mismatch
            .or_else(|| {
                restrict::new_clash(
                    self,
                    again(*self.adds_restrict.get_or_init(|| restrict::is_added(self.interface)))?,
                    spent,
                )
                .map(Mismatch::Restrict)
            })
            .or_else(|| {
                alignment::new_misalignment(self, again(self.may_misalign())?, spent)
                    .map(Mismatch::Misaligned)
            });
        match mismatch {
            Some(mismatch) => {
                Outcome::Different(Box::new(Trial { runs, endings, script, mismatch, has_overflowed }))
            }
            None => Outcome::Same,
        }
    }

    fn ending(&self, outcome: Result<Option<Value>, Stop>, side: Side) -> Ending {
        let result = self.interface.program(side)[side.of(self.interface.subject.functions)].result.scalar();
        outcome.map_or_else(Ending::Stopped, |value| Ending::Returned(value.zip(result)))
    }
}

impl World<'_> {
    /// The fuel that a run took outside its thread. Handing out a cell costs far more than an operation does.
    fn overhead(&self) -> u64 {
        self.spent + 30 * (self.read.len() + self.unlisted) as u64
    }
}

/// Makes the input's later calls, and gives what each returns or points to, unless one does not return.
fn visit_later(run: &mut Run, ending: Ending) -> Option<Vec<Option<Value>>> {
    let input = run.world.input;
    let visit = |(number, visit)| {
        matches!(ending, Ending::Returned(_)).then_some(())?;
        Some(match run.world.visit(visit, mix(11, number as u64), None, &mut run.memory).ok()? {
            Some(Value::Pointer(at)) => run.memory.peek(at, Scalar::CHAR),
            result => result,
        })
    };
    input.later.iter().enumerate().map(visit).collect()
}
