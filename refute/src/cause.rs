//! Traces a difference back to the first statement instance that goes wrong.
//!
//! A reordering keeps the writes to each cell in order, so the k-th write to a cell is the same
//! instance on both sides. The first of the original's that has another value, or no partner, is
//! the cause. This only words a note: no verdict rests on it.

use presv_ir::Side;
use rustc_hash::FxHashMap;

use super::bench::Bench;
use super::findings::bindings;
use super::input::Input;
use super::outcome::{Mismatch, Trial};
use super::trace::{CellId, Trace, Write};
use super::{Access, Race};

/// Runs with more instances than this get no cause.
const MOST_WRITES: usize = 100_000;

pub(super) struct Divergence {
    pub(super) note: String,
    pub(super) reversed: Option<[Access; 2]>,
}

pub(super) fn first_divergence(bench: &Bench, input: &Input, trial: &Trial) -> Option<Divergence> {
    if matches!(
        trial.mismatch,
        Mismatch::Ending | Mismatch::Overflow(_) | Mismatch::ReadOnly { .. } | Mismatch::Restrict(_)
    ) {
        return None;
    }
    let (original, transformed) = (
        History::complete(bench, input, Side::Original)?,
        History::complete(bench, input, Side::Transformed)?,
    );
    let is_shared = |cell: CellId| trial.runs.original.world.blocks.iter().any(|block| block.key == cell.0);
    let goes_wrong = |write: &&Write| match transformed.of(write.cell) {
        [] => is_shared(write.cell),
        partners => partners
            .get(write.version as usize)
            .is_none_or(|&other| transformed.trace.writes[other].value != write.value),
    };
    let is_extra =
        |write: &&Write| is_shared(write.cell) && write.version as usize >= original.of(write.cell).len();
    let plain = |note| Some(Divergence { note, reversed: None });
    let Some(write) = original.trace.writes.iter().find(goes_wrong) else {
        let extra = transformed.trace.writes.iter().find(is_extra).filter(|extra| !extra.reads.is_empty())?;
        return plain(surplus(&original, &transformed, extra));
    };
    let (cell, instance) = (original.trace.name(write.cell), original.instance(write));
    let is_twin = |other: &&Write| cells_read(other) == cells_read(write);
    let twins = |history: &History| history.writes_to(write.cell).filter(is_twin).count();
    let counts = [&original, &transformed].map(|history| history.of(write.cell).len());
    if counts[1] < counts[0] && (twins(&transformed) < twins(&original)) {
        return plain(format!("{instance} writes {cell} in the original, and that instance never runs"));
    }
    let partner = transformed.writes_to(write.cell).nth(write.version as usize)?;
    if counts[1] > counts[0] {
        return plain(surplus(&original, &transformed, partner));
    }
    if is_twin(&partner) {
        let stale = write.reads.iter().zip(&partner.reads).find(|(expected, found)| expected.1 != found.1)?;
        let (&(source, expected, site), &(_, found, _)) = stale;
        let is_early = found < expected;
        let other = original.writes_to(source).nth(if is_early { expected - 1 } else { expected } as usize);
        let Some(other) = other.filter(|_| original.of(source).len() == transformed.of(source).len()) else {
            let counts = [&original, &transformed].map(|history| history.of(source).len());
            let source = original.trace.name(source);
            return plain(format!(
                "{instance} reads {source}, which is written {} instead of {}",
                times(counts[1]),
                times(counts[0])
            ));
        };
        let read = Access {
            at: original.trace.locate(site),
            cell: original.trace.name(source),
            write: false,
            counters: original.trace.counters(write),
        };
        let (name, writer) = (read.cell.clone(), original.instance(other));
        return Some(if is_early {
            let note = format!("a dependence is reversed: {writer} writes {name} before {instance} reads it");
            Divergence { note, reversed: Some([original.access(other), read]) }
        } else {
            let note =
                format!("a dependence is reversed: {instance} reads {name} before {writer} overwrites it");
            Divergence { note, reversed: Some([read, original.access(other)]) }
        });
    }
    let mut later = original.writes_to(write.cell).skip(write.version as usize + 1);
    if let Some(overtaker) =
        later.find(|other| cells_read(other) == cells_read(partner)).filter(|_| twins(&transformed) > 0)
    {
        let note = format!(
            "a dependence is reversed: {instance} writes {cell} before {} does",
            original.instance(overtaker)
        );
        return Some(Divergence {
            note,
            reversed: Some([original.access(write), original.access(overtaker)]),
        });
    }
    let mut reads =
        write.reads.iter().zip(&partner.reads).filter(|_| write.reads.len() == partner.reads.len());
    let (expected, found) = reads.find(|(expected, found)| expected.0 != found.0)?;
    let (expected, found) = (original.trace.name(expected.0), transformed.trace.name(found.0));
    plain(format!(
        "for {cell}, {} reads {found} where {instance} reads {expected}",
        transformed.instance(partner)
    ))
}

/// Says in which order the original runs the two instances of a race in the transformed side.
pub(super) fn order_in_original(bench: &Bench, input: &Input, race: &Race) -> Option<String> {
    let [first, second] = race.accesses() else { return None };
    let transformed =
        History::complete(bench, input, Side::Transformed).filter(|_| !race.is_in_original())?;
    let trace = &transformed.trace;
    let makes = |write: &Write, access: &Access| {
        let mut touched =
            write.reads.iter().map(|&(cell, _, site)| (cell, site)).chain([(write.cell, write.site)]);
        touched.any(|(cell, site)| trace.locate(site) == access.at && trace.name(cell) == access.cell)
            && access.counters.iter().all(|counter| trace.counters(write).contains(counter))
    };
    let late = trace.writes.iter().position(|write| makes(write, second))?;
    let early = trace.writes[..late].iter().rfind(|write| makes(write, first))?;
    let original = History::complete(bench, input, Side::Original)?;
    let partner = |write: &Write| {
        original.writes_to(write.cell).nth(write.version as usize).filter(|other| other.value == write.value)
    };
    let (early, late) = (partner(early)?, partner(&trace.writes[late])?);
    Some(format!("the original orders them: {} before {}", original.instance(early), original.instance(late)))
}

struct History<'a> {
    trace: Trace<'a>,
    by_cell: FxHashMap<CellId, Vec<usize>>,
}

impl<'a> History<'a> {
    fn complete(bench: &'a Bench<'a>, input: &'a Input, side: Side) -> Option<History<'a>> {
        let trace = Trace::new(bench, input, side, MOST_WRITES).ok().filter(|trace| trace.stop.is_none())?;
        let mut by_cell = FxHashMap::<_, Vec<_>>::default();
        trace
            .writes
            .iter()
            .enumerate()
            .for_each(|(index, write)| by_cell.entry(write.cell).or_default().push(index));
        Some(History { trace, by_cell })
    }

    fn of(&self, cell: CellId) -> &[usize] {
        self.by_cell.get(&cell).map_or(&[], Vec::as_slice)
    }

    fn writes_to(&self, cell: CellId) -> impl Iterator<Item = &Write> {
        self.of(cell).iter().map(|&index| &self.trace.writes[index])
    }

    /// `a.c:6 (i = 1, j = 2)`.
    fn instance(&self, write: &Write) -> String {
        let (at, counters) = (self.trace.locate(write.site), self.trace.counters(write));
        // The labels give the folders.
        let line = format!("{}:{}", at.file().name().rsplit('/').next().unwrap_or_default(), at.line());
        if counters.is_empty() { line } else { format!("{line} ({})", bindings(&counters)) }
    }

    fn access(&self, write: &Write) -> Access {
        Access {
            at: self.trace.locate(write.site),
            cell: self.trace.name(write.cell),
            write: true,
            counters: self.trace.counters(write),
        }
    }
}

/// Words a write of the transformed side to a cell that it writes too often.
fn surplus(original: &History, transformed: &History, write: &Write) -> String {
    let (cell, instance) = (transformed.trace.name(write.cell), transformed.instance(write));
    let twins = |history: &History| {
        history.writes_to(write.cell).filter(|other| cells_read(other) == cells_read(write)).count()
    };
    match [original, transformed].map(|history| history.of(write.cell).len()) {
        [0, _] => format!("{instance} writes {cell}, which no instance of the original does"),
        _ if twins(original) == 1 && twins(transformed) == 2 => {
            format!("{instance} repeats an instance: it writes {cell} a second time")
        }
        [expected, found] => {
            format!("{cell} is written {} instead of {}, once by {instance}", times(found), times(expected))
        }
    }
}

fn cells_read(write: &Write) -> Vec<CellId> {
    write.reads.iter().map(|&(cell, ..)| cell).collect()
}

fn times(count: usize) -> String {
    match count {
        1 => "once".to_owned(),
        2 => "twice".to_owned(),
        _ => format!("{count} times"),
    }
}
