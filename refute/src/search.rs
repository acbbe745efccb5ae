//! Tries the candidates within their budgets, and shrinks what shows a fault.
//!
//! Budgets count operations rather than seconds, so the findings are the same from run to run.

use presv_exec::Stop;
use presv_ir::{Explanation, Program, Side, Span};
use presv_proof::problem::Hint;

use super::bench::{Bench, Mode};
use super::candidates::{Candidates, Kind, Stage};
use super::input::{Data, Input};
use super::interface::Interface;
use super::judge::Weight;
use super::mutation::Mutator;
use super::outcome::Outcome;
use super::race::{Detector, Scope};
use super::shrink::shrink;
use super::{Difference, Effort, Findings, Race, cause, explain};

/// What shrinking may spend, beyond a few times the cost of the run that it starts from.
const SHRINKING: u64 = 30_000_000;
/// What is spent on finding a louder difference than the one in hand.
const SECOND_THOUGHTS: u64 = 3_000_000;
/// What is spent on finding a difference that needs no overlap and no hostile world.
const PLAINER: u64 = 20_000_000;
/// What one more run of the original may take, when no tiny run has reached its end.
const ONE_MORE: u64 = 300_000;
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
    /// The first trap in the original, and whether any of its runs ended without one.
    undefined: Option<(Stop, Span)>,
    has_defined_run: bool,
    has_run_out: bool,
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
        let (mut candidates, mut settled) = (Candidates::new(self.interface()), Vec::new());
        let stages = effort.stages().iter().map(|&kind| (kind, false));
        // A contrived difference is a reason to look further for a plain one.
        let further = [Kind::Small, Kind::Ladder]
            .into_iter()
            .filter(|_| effort == Effort::Sample)
            .map(|kind| (kind, true));
        for (position, (kind, is_further)) in stages.chain(further).enumerate() {
            let has_plain_race = self.race.as_ref().is_some_and(|(found, ..)| !found.input.is_contrived());
            let is_about_overlap = matches!(kind, Kind::Overlapping | Kind::OverlappingAtRandom);
            if self.is_done() || (is_further && self.difference.is_none()) {
                break;
            } else if is_about_overlap && (has_plain_race || !self.compares) {
                continue;
            }
            let stage = candidates.stage(kind, self.bench, hints, kernel, &mut self.spent);
            let end = self.spent + stage.total;
            if let Kind::Mutants(patience) = kind {
                self.mutate(Mutator::new(self.bench, &mut candidates), patience, &stage, effort);
            }
            for input in stage.inputs {
                if self.is_done() || self.spent > end || (effort == Effort::Defined && self.has_defined_run) {
                    break;
                } else if effort == Effort::Defined {
                    self.run_original(&input, stage.each);
                } else if !settled.contains(&input)
                    && self.attempt(&input, stage.each, effort)
                    && position < 4
                {
                    settled.push(input);
                }
            }
        }
        if self.has_run_out && !self.has_defined_run && self.undefined.is_none() && effort == Effort::Quick {
            self.run_original(&candidates.choose(Data::generic(0), |_, _, _, _| 2), ONE_MORE);
        }
        let difference = self.explained.take().or_else(|| {
            self.difference.take().and_then(|(found, weight)| self.finish_difference(found, weight))
        });
        let race = self.race.take().map(|(found, detector, race)| self.finish_race(found, detector, race));
        let undefined = self.undefined.map(|(stop, span)| {
            Explanation::new(stop.to_string())
                .label(self.interface().program(Side::Original).locate(span), "here")
        });
        let (has_defined_run, races) = (self.has_defined_run, race.into_iter().collect());
        let always_undefined = undefined.clone().filter(|_| !has_defined_run);
        Findings { difference, races, undefined, has_defined_run, always_undefined }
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
            has_defined_run: false,
            has_run_out: false,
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
                Some((found, weight)) => {
                    let more = match weight {
                        // A loop that polls plain memory spends all the fuel that it is given.
                        _ if found.input.devices => ONE_MORE,
                        Weight::Quiet => SECOND_THOUGHTS,
                        _ => PLAINER,
                    };
                    self.spent > found.when + more + 4 * found.cost
                }
                None if !self.compares => self.race.is_some() || self.detectors.is_empty(),
                None => self.race.as_ref().is_some_and(|(found, ..)| found.cost > LONG_RUN),
            }
    }

    /// Tries the inputs of a stage that chooses each from how those before it ran.
    fn mutate(&mut self, mut mutator: Mutator, patience: usize, stage: &Stage, effort: Effort) {
        let end = self.spent + stage.total;
        while self.compares
            && !self.is_done()
            && self.spent <= end
            && let Some(input) = mutator.next(patience, &mut self.spent)
        {
            let before = self.spent;
            self.attempt(&input, stage.each, effort);
            mutator.learn(input, self.spent - before, &mut self.spent);
        }
    }

    /// Tries one input, and tells whether more fuel would show nothing more.
    fn attempt(&mut self, input: &Input, fuel: u64, effort: Effort) -> bool {
        let (bench, before) = (self.bench, self.spent);
        let mut settled = true;
        let comparing = if effort == Effort::Races { fuel.min(GLANCE) } else { fuel };
        let outcome = self.compares.then(|| bench.compare(input, Mode::Exact, comparing, &mut self.spent));
        // Watching would cost twice as much again.
        let is_too_long = self.spent - before > LONG_RUN
            && !matches!(outcome, Some(Outcome::Same | Outcome::NoEvidence(_)));
        outcome.iter().for_each(|outcome| self.note(outcome, input));
        match outcome {
            Some(Outcome::OutsideClaim | Outcome::Undefined(..)) => return true,
            Some(Outcome::OutOfFuel(_)) => settled = false,
            Some(Outcome::Different(trial)) => {
                let cost = self.spent - before;
                let weight = bench.weigh(&trial, input, fuel, &mut self.spent);
                if weight.is_none() && trial.has_overflowed {
                    return true;
                }
                // Only a hint, or a size picked to overflow, gets this much fuel. It is about the least
                // already, and the run is not made again.
                let is_long = cost > LONG_RUN || (trial.overflows() && cost > SHRINKING);
                if let Some(weight) = weight.filter(|_| is_long) {
                    bench.grant_grace();
                    self.explained = Some(explain::difference(bench, input, &trial, weight));
                } else if weight > self.difference.as_ref().map(|&(_, weight)| weight) {
                    self.difference =
                        weight.map(|weight| (Found { input: input.clone(), cost, when: self.spent }, weight));
                }
            }
            Some(Outcome::Same | Outcome::NoEvidence(_)) | None => {}
        }
        // A watcher sees neither callbacks nor failures. On overlap, the original's own race is no finding.
        let is_watched = !is_too_long && input.callback.is_none() && input.upset.is_none();
        for (index, detector) in self.detectors.iter().enumerate() {
            let is_wanted = self
                .race
                .as_ref()
                .is_none_or(|(found, ..)| found.input.is_contrived() && !input.is_contrived());
            if is_wanted && is_watched {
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
                if let Some(race) = race.filter(|race| self.is_claimed(race, input, fuel)) {
                    self.race = Some((found(), index, race));
                }
            }
        }
        settled
    }

    fn is_claimed(&self, race: &Race, input: &Input, fuel: u64) -> bool {
        !race.needs_overlap() || (self.compares && self.bench.allows_overlap(input, fuel, &mut 0))
    }

    /// Keeps what a run shows of where the original is defined.
    fn note(&mut self, outcome: &Outcome, input: &Input) {
        match *outcome {
            Outcome::Undefined(stop, span) if !input.is_contrived() => {
                _ = self.undefined.get_or_insert((stop, span))
            }
            Outcome::OutOfFuel(false) => self.has_run_out = true,
            Outcome::Undefined(..) | Outcome::OutsideClaim | Outcome::NoEvidence(false) => {}
            _ => self.has_defined_run = true,
        }
    }

    fn run_original(&mut self, input: &Input, fuel: u64) {
        let bench = self.bench;
        let outcome = bench.run_original(input, Mode::Exact, fuel, &mut self.spent).err();
        self.note(&outcome.unwrap_or(Outcome::Same), input);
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
        match bench.replay(&input, fuel) {
            Outcome::Different(trial) => Some(explain::difference(bench, &input, &trial, weight)),
            _ => None,
        }
    }

    fn finish_race(&self, found: Found, detector: usize, mut race: Race) -> Race {
        let (detector, fuel) = (&self.detectors[detector], 2 * found.cost + 100_000);
        let input = self.shrink(found, |input, spent| {
            let smaller = detector.watch(input, fuel, spent).race.filter(|race| {
                let mut original = || self.bench.run_original(input, Mode::Exact, fuel.min(GLANCE), spent);
                self.is_claimed(race, input, fuel)
                    && !(self.compares && matches!(original(), Err(Outcome::Undefined(..))))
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
