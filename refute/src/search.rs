//! Tries the candidates within their budgets, and shrinks what shows a fault.
//!
//! Budgets count operations rather than seconds, so the findings are the same from run to run.

use presv_ir::{Explanation, Program, Side, Span, Trap};
use presv_proof::problem::Hint;

use super::candidates::Candidates;
use super::input::Input;
use super::interface::Interface;
use super::judge::Weight;
use super::race::{Detector, Scope};
use super::shrink::shrink;
use super::trial::{Bench, Mode, Outcome};
use super::{Difference, Effort, Findings, Race, cause, explain};

/// What shrinking may spend, beyond a few times the cost of the run that it starts from.
const SHRINKING: u64 = 30_000_000;
/// What is spent on finding a louder difference than the one in hand.
const SECOND_THOUGHTS: u64 = 3_000_000;
/// A run past this takes about a second, and is not repeated for the sake of a better message.
const LONG_RUN: u64 = 200_000_000;
/// What tells whether the original is defined on an input that is otherwise only watched.
const GLANCE: u64 = 1 << 20;

pub(super) struct Search<'a> {
    bench: &'a Bench<'a>,
    /// Whether to look for differences too, or only for races.
    compares: bool,
    detectors: Vec<Detector<'a>>,
    spent: u64,
    difference: Option<(Found, Weight)>,
    explained: Option<Difference>,
    race: Option<(Found, usize, Race)>,
    /// The first trap that left an input out of the claim, and whether any run was without one.
    undefined: Option<(Trap, Side, Span)>,
    may_be_defined: bool,
}

struct Found {
    input: Input,
    /// The fuel that its runs took, and all that was spent until then.
    cost: u64,
    when: u64,
}

impl<'a> Search<'a> {
    pub(super) fn for_differences(bench: &'a Bench<'a>) -> Search<'a> {
        let detectors =
            Side::BOTH.into_iter().rev().filter_map(|side| Detector::new(bench, side, Scope::Wide));
        Search::new(bench, true, detectors.collect())
    }

    pub(super) fn for_races(bench: &'a Bench<'a>, scope: Scope) -> Search<'a> {
        Search::new(bench, false, Detector::new(bench, Side::Original, scope).into_iter().collect())
    }

    pub(super) fn run(mut self, kernel: &Program, hints: &[Hint], effort: Effort) -> Findings {
        let (mut candidates, mut position) = (Candidates::new(self.interface()), 0);
        let mut settled = Vec::new();
        while !self.is_done() {
            let Some(stage) = candidates.stage(position, hints, kernel, effort) else { break };
            let end = self.spent + stage.total;
            for input in stage.inputs {
                if self.is_done() || self.spent > end {
                    break;
                } else if !settled.contains(&input)
                    && self.attempt(&input, stage.each, effort)
                    && position < 3
                {
                    settled.push(input);
                }
            }
            position += 1;
        }
        let difference = self.explained.take().or_else(|| {
            self.difference.take().and_then(|(found, weight)| self.finish_difference(found, weight))
        });
        let race = self.race.take().map(|(found, detector, race)| self.finish_race(found, detector, race));
        let always_undefined = self.undefined.filter(|_| !self.may_be_defined).map(|(trap, side, span)| {
            Explanation::new(trap.to_string()).label(self.interface().program(side).locate(span), "here")
        });
        Findings { difference, races: race.into_iter().collect(), always_undefined }
    }

    fn new(bench: &'a Bench<'a>, compares: bool, detectors: Vec<Detector<'a>>) -> Search<'a> {
        Search {
            bench,
            compares,
            detectors,
            spent: 0,
            difference: None,
            explained: None,
            race: None,
            undefined: None,
            may_be_defined: false,
        }
    }

    fn interface(&self) -> &'a Interface<'a> {
        self.bench.interface
    }

    fn is_done(&self) -> bool {
        self.interface().subject.rules.deadline.has_passed()
            || self.explained.is_some()
            || match &self.difference {
                Some((_, Weight::Trap | Weight::Plain)) => true,
                Some((found, Weight::Quiet)) => self.spent > found.when + SECOND_THOUGHTS + 4 * found.cost,
                None if !self.compares => self.race.is_some() || self.detectors.is_empty(),
                None => self.race.as_ref().is_some_and(|(found, ..)| found.cost > LONG_RUN),
            }
    }

    /// Tries one input, and tells whether more fuel would show nothing more.
    fn attempt(&mut self, input: &Input, fuel: u64, effort: Effort) -> bool {
        let (bench, before) = (self.bench, self.spent);
        let mut settled = true;
        let comparing = if effort == Effort::Races { fuel.min(GLANCE) } else { fuel };
        let outcome = self.compares.then(|| bench.compare(input, Mode::Exact, comparing, &mut self.spent));
        // Watching would cost twice as much again.
        let is_too_long =
            self.spent - before > LONG_RUN && !matches!(outcome, Some(Outcome::Same | Outcome::NoEvidence));
        self.may_be_defined |=
            !matches!(outcome, Some(Outcome::OutsideClaim | Outcome::Undefined(..) | Outcome::Overflows(_)));
        match outcome {
            Some(Outcome::OutsideClaim) => return true,
            Some(Outcome::Undefined(trap, span)) => {
                self.undefined.get_or_insert((trap, Side::Original, span));
                return true;
            }
            Some(Outcome::Overflows(span)) => {
                self.undefined.get_or_insert((Trap::Overflow, Side::Transformed, span));
                return true;
            }
            Some(Outcome::OutOfFuel) => settled = false,
            Some(Outcome::Different(trial)) => {
                let cost = self.spent - before;
                let weight = bench.weigh(&trial, input, fuel, &mut self.spent);
                // Only a hint gets this much fuel. Its sizes are the least already, and the run is not made again.
                if let Some(weight) = weight.filter(|_| cost > LONG_RUN) {
                    bench.grant_grace();
                    self.explained = Some(explain::difference(bench, input, &trial, weight));
                } else if weight > self.difference.as_ref().map(|&(_, weight)| weight) {
                    self.difference =
                        weight.map(|weight| (Found { input: input.clone(), cost, when: self.spent }, weight));
                }
            }
            Some(Outcome::Same | Outcome::NoEvidence) | None => {}
        }
        for (index, detector) in self.detectors.iter().enumerate() {
            if self.race.is_none() && !is_too_long {
                let before = self.spent;
                // The proof of the order on one thread has ruled out a trap.
                let is_long = effort == Effort::Races && fuel > LONG_RUN;
                let on_scalar =
                    is_long.then(|| detector.watch_scalars(input, fuel, &mut self.spent)).flatten();
                let race = on_scalar.or_else(|| {
                    let watched = detector.watch(input, fuel, &mut self.spent);
                    settled &= !watched.ran_out;
                    watched.race
                });
                let found = || Found { input: input.clone(), cost: self.spent - before, when: self.spent };
                self.race = race.map(|race| (found(), index, race));
            }
        }
        settled
    }

    fn finish_difference(&self, found: Found, mut weight: Weight) -> Option<Difference> {
        let (bench, fuel) = (self.bench, 2 * found.cost + 100_000);
        let input = self.shrink(found, |input, spent| match bench.compare(input, Mode::Exact, fuel, spent) {
            Outcome::Different(trial) => match bench.weigh(&trial, input, fuel, spent) {
                Some(new) if new >= weight.min(Weight::Trap) => {
                    weight = new;
                    true
                }
                _ => false,
            },
            _ => false,
        });
        bench.grant_grace();
        match bench.compare(&input, Mode::Exact, fuel, &mut 0) {
            Outcome::Different(trial) => Some(explain::difference(bench, &input, &trial, weight)),
            _ => None,
        }
    }

    fn finish_race(&self, found: Found, detector: usize, mut race: Race) -> Race {
        let (detector, fuel) = (&self.detectors[detector], 2 * found.cost + 100_000);
        let input = self.shrink(found, |input, spent| {
            let smaller = detector.watch(input, fuel, spent).race.filter(|_| {
                !self.compares
                    || !matches!(
                        self.bench.compare(input, Mode::Exact, fuel.min(GLANCE), spent),
                        Outcome::Undefined(..)
                    )
            });
            smaller.map(|smaller| race = smaller).is_some()
        });
        self.bench.grant_grace();
        if self.compares {
            race.explanation.notes.extend(cause::order_in_original(self.bench, &input, &race));
        }
        race
    }

    fn shrink(&self, found: Found, mut shows: impl FnMut(&Input, &mut u64) -> bool) -> Input {
        if found.cost > LONG_RUN {
            return found.input;
        }
        let deadline = self.interface().subject.rules.deadline.share(0.5);
        let (budget, mut spent) = (SHRINKING + (8 * found.cost).min(20 * SHRINKING), 0);
        shrink(self.interface(), found.input, |input| {
            (spent < budget && !deadline.has_passed()).then(|| shows(input, &mut spent))
        })
    }
}
