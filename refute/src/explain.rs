//! Puts a replayed difference into words, at its source lines.

use itertools::Itertools;
use presv_exec::{Origin, Site, Stop, locate as find, subscripts};
use presv_ir::{Explanation, Location, Pair, Pointer, Scalar, Side, Trap, Value};

use super::calls::{Made, Slot};
use super::findings::{Number, Observation, Recipe, Shown, bindings};
use super::input::{Destination, Input, Upset};
use super::interface::Kind;
use super::judge::Weight;
use super::restrict::Clash;
use super::results::Reached;
use super::start::Visited;
use super::trial::{Bench, Ending, Mismatch, Trial};
use super::witness::Witness;
use super::world::{Run, World};
use super::{Difference, cause, trace};

/// How many cells and delivered values the evidence lists, and how many a message does.
const MOST_LISTED: usize = 256;
const MOST_IN_WORDS: usize = 9;

pub(super) fn difference(bench: &Bench, input: &Input, trial: &Trial, weight: Weight) -> Difference {
    let mut shown = shown(&[&trial.runs.original.world, &trial.runs.transformed.world]);
    shown.events = events(&trial.runs.original.world, &trial.script);
    let writer = Writer { bench, input, trial, name: bench.interface.name(), when: shown.when() };
    let Described { kind, cell, observations, mut explanation } = writer.describe();
    explanation.notes.extend(in_words(&shown));
    explanation.notes.extend(shown.events.iter().cloned());
    if input.meddles {
        explanation = explanation.note(
            "functions without a body change exported globals, and what they can reach through pointers",
        );
    }
    if trial.runs.transformed.world.read_garbage {
        explanation = explanation
            .note("the transformed side reads a variable that nothing wrote, which may hold anything");
    } else if weight <= Weight::Quiet && matches!(trial.mismatch, Mismatch::Ending | Mismatch::Overflow(_)) {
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

/// The input, as far as these runs used it.
pub(super) fn shown(worlds: &[&World]) -> Shown {
    let (interface, input) = (worlds[0].interface, worlds[0].input);
    let number = |(root, ty): (usize, Scalar)| {
        (interface.roots[root].name().to_owned(), Number(input.scalars[root], ty))
    };
    let reads = worlds
        .iter()
        .flat_map(|&world| world.read.iter().map(move |read| (world, &world.blocks[read.block], read)));
    let reads =
        reads.filter(|(_, block, _)| block.root.is_none_or(|root| interface.roots[root].number().is_none()));
    let reads: Vec<_> = reads.unique_by(|(_, block, read)| (block.key, read.offset)).collect();
    let is_read =
        |world: &World, root| world.read.iter().any(|read| world.blocks[read.block].root == Some(root));
    let is_used = |root: usize| {
        interface.roots[root].kind != Kind::Local || worlds.iter().any(|world| is_read(world, root))
    };
    let listed = reads
        .iter()
        .take(MOST_LISTED)
        .sorted_by_key(|(_, block, read)| (block.root, read.block, read.offset));
    let delivered = worlds.iter().map(|world| &world.calls.delivered).max_by_key(|delivered| delivered.len());
    Shown {
        scalars: interface.numbers().filter(|&(root, _)| is_used(root)).map(number).collect(),
        cells: listed
            .map(|(world, block, read)| {
                (world.layout.cell(block, read.offset).path.text, Number(read.value, read.ty))
            })
            .collect(),
        cells_read: reads.len() + worlds.iter().map(|world| world.unlisted).max().unwrap_or(0),
        pointers: pointers(worlds[0]),
        events: events(worlds[0], &worlds[0].calls.made),
        overlaps: worlds[0].overlaps()
            && input.aims.iter().any(|aim| matches!(aim.to, Destination::Into { .. })),
        delivered: delivered
            .into_iter()
            .flatten()
            .take(MOST_LISTED)
            .map(|&(value, ty)| Number(value, ty))
            .collect(),
    }
}

fn pointers(world: &World) -> Vec<(String, String)> {
    let aliases = world.aliases.iter().map(|alias| {
        let to = alias.to.map_or(Pointer::NULL, |(block, offset)| world.blocks[block].at(offset));
        (alias.name.clone(), world.show(Value::Pointer(to), Scalar::Pointer))
    });
    let skewed = world.blocks.iter().filter(|block| block.start.offset % 64 != 0);
    aliases
        .chain(skewed.map(|block| (block.path.text.clone(), format!("64k + {}", block.start.offset % 64))))
        .collect()
}

/// The other calls into the file, and what went wrong outside it.
fn events(world: &World, calls: &[Made]) -> Vec<String> {
    let shown = |visited: &Visited| {
        format!(
            "{}({})",
            visited.name,
            visited.arguments.iter().map(|&(value, ty)| world.show(value, ty)).format(", ")
        )
    };
    let earlier = world.visits.iter().filter(|visited| visited.during.is_none()).map(shown).join(", then ");
    let mut events = Vec::from_iter((!earlier.is_empty()).then(|| format!("the call comes after {earlier}")));
    let callback = world.visits.iter().find_map(|visited| Some((calls.get(visited.during?)?, visited)));
    events.extend(callback.map(|(call, visited)| format!("{} calls back {}", call.show(), shown(visited))));
    events.extend(
        world
            .calls
            .failed
            .and_then(|position| calls.get(position))
            .map(|call| format!("{} fails", call.show())),
    );
    events.extend(
        calls.last().filter(|call| !call.returns).map(|call| format!("{} does not return", call.show())),
    );
    if let Some(Upset::Allocation(number)) = world.input.upset {
        events.extend(
            world
                .allocations
                .get(number)
                .map(|size| format!("allocation {}, of {size} bytes, fails", number + 1)),
        );
    }
    events
}

/// Notes on the part of an input that the message leaves out.
fn in_words(shown: &Shown) -> Vec<String> {
    let cells = match shown.cells_read {
        0 => None,
        1..=MOST_IN_WORDS => Some(format!("the input has {}", bindings(&shown.cells))),
        count => Some(format!(
            "the input has {}, and {} more cells that are read",
            bindings(&shown.cells[..2]),
            count - 2
        )),
    };
    cells.into_iter().chain(delivered_in_words(shown)).collect()
}

pub(super) fn delivered_in_words(shown: &Shown) -> Option<String> {
    let more = if shown.delivered.len() > MOST_IN_WORDS { ", ..." } else { "" };
    let values = shown.delivered.iter().take(MOST_IN_WORDS).join(", ");
    (!values.is_empty()).then(|| format!("functions without a body deliver {values}{more}"))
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
        let message = match shown.as_ref().both() {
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
                    .label(locate(run, call.site), format!("the {} calls {}", side.noun(), call.show())),
                None => {
                    explanation.label(stand(run), format!("the {} {} first", side.noun(), self.ends(side)))
                }
            };
        }
        explanation.notes.extend(match positions.transformed.or(positions.original).unwrap_or(0) {
            0 => None,
            1 => Some("the one call before it agrees".to_owned()),
            count => Some(format!("the {count} calls before it agree")),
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
