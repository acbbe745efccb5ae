//! Puts a replayed difference into words, at its source lines.

use presv_exec::{Origin, Site, Stop, locate as find, subscripts};
use presv_ir::{Explanation, Location, Pair, Scalar, Side, Trap, Value};

use super::bench::Bench;
use super::findings::{Number, Observation, Recipe, bindings};
use super::input::Input;
use super::judge::Weight;
use super::outcome::{Clash, Ending, Mismatch, Reached, Trial};
use super::script::Slot;
use super::shown::{events, in_words, shown};
use super::witness::Witness;
use super::world::Run;
use super::{Difference, cause, trace};

pub(super) fn difference(bench: &Bench, input: &Input, trial: &Trial, weight: Weight) -> Difference {
    let mut shown = shown(&[&trial.runs.original.world, &trial.runs.transformed.world]);
    shown.events = events(&trial.runs.original.world, &trial.script);
    let writer = Writer { bench, input, trial, name: bench.interface.name(), when: shown.when() };
    let Described { kind, cell, observations, mut explanation } = writer.describe();
    explanation.notes.extend(in_words(&shown));
    explanation.notes.extend(shown.events.iter().cloned());
    if input.devices {
        explanation = explanation.note("each volatile access is observed, and a read may deliver anything");
    }
    if input.meddles {
        explanation = explanation.note(
            "functions without a body change exported globals, and what they can reach through pointers",
        );
    }
    if trial.runs.transformed.world.read_garbage {
        explanation = explanation
            .note("the transformed side reads a variable that nothing wrote, which may hold anything");
    } else if weight <= Weight::Quiet
        && matches!(trial.mismatch, Mismatch::Ending | Mismatch::Overflow(_) | Mismatch::Misaligned(_))
    {
        explanation = explanation.note("a native run may survive this: -fsanitize=undefined shows it");
    }
    let root = cause::first_divergence(bench, input, trial);
    explanation.notes.extend(root.iter().map(|root| root.note.clone()));
    Difference {
        kind,
        input: shown,
        cell,
        original: observations.original,
        transformed: observations.transformed,
        explanation,
        reversed: root.and_then(|root| root.reversed),
        witness: Witness::new(bench, input, trial),
        recipe: Recipe::new(bench.interface, input),
    }
}

struct Writer<'a> {
    bench: &'a Bench<'a>,
    input: &'a Input,
    trial: &'a Trial<'a>,
    name: &'a str,
    when: String,
}

struct Described {
    kind: &'static str,
    cell: Option<String>,
    observations: Pair<Observation>,
    explanation: Explanation,
}

impl Writer<'_> {
    fn describe(&self) -> Described {
        let (name, when, runs) = (self.name, &self.when, &self.trial.runs);
        match self.trial.mismatch {
            Mismatch::Result { ty, values } => {
                let observations = self.values(values, ty);
                let Pair { original, transformed } = &observations;
                let explanation =
                    Explanation::new(format!("`{name}` returns {transformed} instead of {original}{when}"))
                        .label(stand(&runs.transformed), format!("returns {transformed}"))
                        .label(stand(&runs.original), format!("the original returns {original}"));
                Described { kind: "result", cell: None, observations, explanation }
            }
            Mismatch::Cell { block, offset, ty, values } => self.cell(block, offset, self.values(values, ty)),
            Mismatch::Call(position) => self.call(position),
            Mismatch::Reached(ref reached) => self.reached(reached),
            Mismatch::Content { position, slot, ty, values } => {
                let way = if matches!(slot, Slot::Behind(..)) {
                    "an argument"
                } else {
                    "a pointer that it has kept"
                };
                let (observations, expected) = (self.values(values, ty), &self.trial.script[position]);
                let Pair { original, transformed } = &observations;
                let message = format!(
                    "`{name}` lets {} read {transformed} instead of {original}{when}",
                    expected.show()
                );
                let explanation = Explanation::new(message)
                    .label(stand(&runs.transformed), format!("{way} reaches {transformed}"))
                    .label(
                        locate(&runs.original, expected.site),
                        format!("in the original, it reaches {original}"),
                    );
                Described { kind: "call", cell: None, observations, explanation }
            }
            Mismatch::Ending | Mismatch::Later => self.ending(),
            Mismatch::Overflow(site) => {
                let (run, here) = (&runs.transformed, locate(&runs.transformed, site));
                let mut described = self.undefined("has a signed overflow", None, here.clone(), "overflows");
                if self.trial.endings.transformed != Ending::Stopped(Trap::Overflow.into()) {
                    described
                        .explanation
                        .notes
                        .push("the value that overflowed is left where the caller sees it".to_owned());
                } else if stand(run) != here {
                    described.explanation =
                        described.explanation.label(stand(run), "the value that overflowed is used here");
                }
                described
            }
            Mismatch::ReadOnly { block, offset } => {
                let (world, run) = (&runs.original.world, &runs.transformed);
                let cell = world.layout.cell(&world.blocks[block], offset).path.text;
                let site = trace::last_write(
                    self.bench,
                    self.input,
                    Side::Transformed,
                    (world.blocks[block].key, offset),
                );
                let here = site.ok().flatten().map_or_else(|| stand(run), |site| locate(run, site));
                let what = format!("writes {cell} through a pointer to const");
                self.undefined(&what, Some(cell), here, "this memory need not be writable")
            }
            Mismatch::Misaligned(site) => {
                let here = locate(&runs.transformed, site);
                self.undefined(
                    "has a misaligned access",
                    None,
                    here,
                    "the address is not aligned for this type",
                )
            }
            Mismatch::Restrict(Clash { ref pointer, sites: [through, around] }) => {
                let (run, what) = (&runs.transformed, format!("breaks the `restrict` on `{pointer}`"));
                let label = format!("reaches a cell that is written through `{pointer}`");
                let mut described = self.undefined(&what, None, locate(run, through), &label);
                described.explanation =
                    described.explanation.label(locate(run, around), "reaches the same cell another way");
                described
            }
        }
    }

    /// The transformed side does something that C leaves undefined.
    fn undefined(&self, what: &str, cell: Option<String>, at: Location, label: &str) -> Described {
        let ends = Pair { original: self.ends(Side::Original), transformed: what.to_owned() };
        let message = format!("`{}` {what}{}, where the original {}", self.name, self.when, ends.original);
        let explanation = Explanation::new(message).label(at, label);
        Described { kind: "trap", cell, observations: ends.map(Observation::Words), explanation }
    }

    fn reached(&self, Reached { name, ty, original, transformed, .. }: &Reached) -> Described {
        let mut observations =
            self.values(Pair { original: *original, transformed: transformed.unwrap_or(*original) }, *ty);
        let left = match transformed {
            Some(_) => format!("{name} = {}", observations.transformed),
            None => {
                observations.transformed = Observation::Words("no such cell".to_owned());
                format!("{name} outside any live object")
            }
        };
        let message =
            format!("`{}` leaves {left} instead of {}{}", self.name, observations.original, self.when);
        let explanation = Explanation::new(message)
            .label(stand(&self.trial.runs.transformed), "the caller can reach it from here on");
        Described { kind: "cell", cell: Some(name.clone()), observations, explanation }
    }

    fn cell(&self, block: usize, offset: i64, observations: Pair<Observation>) -> Described {
        let world = &self.trial.runs.original.world;
        let block = &world.blocks[block];
        let cell = world.layout.cell(block, offset).path.text;
        let Pair { original, transformed } = &observations;
        let mut explanation = Explanation::new(format!(
            "`{}` leaves {cell} = {transformed} instead of {original}{}",
            self.name, self.when
        ));
        for side in [Side::Transformed, Side::Original] {
            let (run, value) = (side.of(self.trial.runs.as_ref()), side.of(observations.as_ref()));
            match trace::last_write(self.bench, self.input, side, (block.key, offset)) {
                Ok(Some(site)) => {
                    explanation = explanation
                        .label(locate(run, site), format!("the {} last writes {value} here", side.noun()))
                }
                Err(_) => {}
                Ok(None) => {
                    explanation = explanation.note(format!("the {} never writes {cell}", side.noun()))
                }
            }
        }
        Described { kind: "cell", cell: Some(cell), observations, explanation }
    }

    fn call(&self, positions: Pair<Option<usize>>) -> Described {
        let (name, when, runs) = (self.name, &self.when, &self.trial.runs);
        let calls = Pair {
            original: positions.original.map(|position| &self.trial.script[position]),
            transformed: positions.transformed.map(|position| &runs.transformed.world.calls.made[position]),
        };
        let shown = calls.map(|call| call.map(|call| call.show()));
        let is_volatile = calls.both().into_iter().flatten().any(|call| call.access().is_some());
        let actions = calls
            .zip(Side::PAIR)
            .map(|(call, side)| call.map_or_else(|| self.ends(side), |call| call.action()));
        let shown = if is_volatile { actions.as_ref().map(|action| Some(action.clone())) } else { shown };
        let message = match shown.as_ref().both() {
            _ if is_volatile => {
                format!("`{name}` {}{when}, where the original {}", actions.transformed, actions.original)
            }
            [Some(original), Some(transformed)] => {
                format!("`{name}` calls {transformed} instead of {original}{when}")
            }
            [Some(original), None] => format!("`{name}` leaves out the call {original}{when}"),
            [None, extra] => {
                format!("`{name}` makes the extra call {}{when}", extra.as_deref().unwrap_or_default())
            }
        };
        let mut explanation = Explanation::new(message);
        for side in [Side::Transformed, Side::Original] {
            let run = side.of(runs.as_ref());
            explanation = match side.of(calls) {
                Some(call) => explanation
                    .label(locate(run, call.site), format!("the {} {}", side.noun(), call.action())),
                None => {
                    explanation.label(stand(run), format!("the {} {} first", side.noun(), self.ends(side)))
                }
            };
        }
        let step = if is_volatile { "observation" } else { "call" };
        explanation.notes.extend(match positions.transformed.or(positions.original).unwrap_or(0) {
            0 => None,
            1 => Some(format!("the one {step} before it agrees")),
            count => Some(format!("the {count} {step}s before it agree")),
        });
        let observations = shown.map(|call| Observation::Words(call.unwrap_or_else(|| "no call".to_owned())));
        Described { kind: "call", cell: None, observations, explanation }
    }

    fn ending(&self) -> Described {
        let (runs, ends) = (
            &self.trial.runs,
            Pair { original: self.ends(Side::Original), transformed: self.ends(Side::Transformed) },
        );
        let (run, when) = (&runs.transformed, &self.when);
        let site = run.thread.site();
        let (kind, cell) = match self.trial.endings.transformed {
            Ending::Stopped(Stop::Trap(Trap::OutOfBounds)) => {
                ("trap", trace::name_at(site, &run.thread, run.world.code, &run.memory))
            }
            Ending::Stopped(Stop::Trap(_) | Stop::Breach(_) | Stop::Abort) => ("trap", None),
            _ => ("termination", None),
        };
        let counters = trace::counters(site, &run.thread, run.world.code, &run.memory);
        let here = match (self.trial.endings.transformed, &cell) {
            (Ending::Stopped(Stop::Repeats), _) => "comes back here in the same state".to_owned(),
            (_, Some(cell)) if is_dangling(run) => format!("the lifetime of {cell} has ended"),
            (_, Some(cell)) => format!("{cell} is out of bounds"),
            _ => ends.transformed.clone(),
        };
        let here = if counters.is_empty() { here } else { format!("{here} when {}", bindings(&counters)) };
        let message =
            format!("`{}` {}{when}, where the original {}", self.name, ends.transformed, ends.original);
        let explanation = Explanation::new(message).label(stand(run), here);
        Described { kind, cell, observations: ends.map(Observation::Words), explanation }
    }

    /// How a side's run ends, as a predicate.
    fn ends(&self, side: Side) -> String {
        match side.of(self.trial.endings) {
            Ending::Returned(Some((value, ty))) => {
                format!("returns {}", side.of(self.trial.runs.as_ref()).world.show(value, ty))
            }
            Ending::Returned(None) => "returns".to_owned(),
            Ending::Stopped(Stop::Repeats) => "never stops".to_owned(),
            Ending::Stopped(Stop::Exit(status)) => format!("exits with status {status}"),
            Ending::Stopped(Stop::Abort) => "aborts".to_owned(),
            Ending::Stopped(Stop::Trap(Trap::DivisionByZero)) => "divides by zero".to_owned(),
            Ending::Stopped(Stop::Trap(Trap::OutOfBounds))
                if is_dangling(side.of(self.trial.runs.as_ref())) =>
            {
                "uses an object after its lifetime".to_owned()
            }
            Ending::Stopped(Stop::NoReturn) => "stays in a call".to_owned(),
            Ending::Stopped(stop) => format!("has {stop}"),
        }
    }

    fn values(&self, values: Pair<Value>, ty: Scalar) -> Pair<Observation> {
        self.trial.runs.as_ref().zip(values).map(|(run, value)| match value {
            Value::Pointer(_) => Observation::Words(run.world.show(value, ty)),
            _ => Observation::Number(Number(value, ty)),
        })
    }
}

/// Does the access at which a run stopped go to an object that was freed, or whose block has ended?
fn is_dangling(run: &Run) -> bool {
    let (code, mut view) = (run.world.code, run.thread.view(run.world.code, &run.memory));
    let at = code.place(run.thread.site()).filter(|place| place.root().is_none()).and_then(|place| {
        let subscripts = subscripts(place, &mut view).ok()?;
        find(code.program(), place, &subscripts, &mut view).ok()
    });
    at.is_some_and(|at| match run.memory.origin(at.object) {
        Origin::Variable(_) => run.memory.bounds(at.object).is_empty(),
        origin => origin == Origin::Dead && at.object != 0,
    })
}

fn stand(run: &Run) -> Location {
    locate(run, run.thread.site())
}

fn locate(run: &Run, site: Site) -> Location {
    run.world.code.program().locate(run.world.code.span(site))
}
