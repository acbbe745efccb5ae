//! The values that aligned loops have at the start of each step, in the samples.

use std::rc::Rc;

use presv_logic::term::Val;
use presv_proof::paths::checker::RunId;
use rustc_hash::FxHashMap;

use super::affine;
use super::runner::Trace;
use super::samples::{TracePoint, step_starts};

/// The most steps of one sample that are looked at.
const MOST_STEPS: usize = 24;

/// A loop of an alignment.
#[derive(Clone, Copy, Debug)]
pub struct Member {
    pub id: RunId,
    /// The passes that it takes before the first step.
    pub offset: usize,
    /// The passes that it takes in each step. 0 stands for as many as the other side's inner loops take.
    pub stride: usize,
}

/// A member, and one of its probes.
pub type Column = (usize, usize);

pub struct Rows {
    runs: Vec<Run>,
}

/// A sample that reaches all members.
struct Run {
    sample: usize,
    traces: Vec<Rc<Trace>>,
    /// For each step and member, the pass that it starts with.
    starts: Vec<Vec<usize>>,
}

/// The start of one step in one sample.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub sample: usize,
    pub step: usize,
    run: &'a Run,
}

impl Rows {
    /// With `skip_last`, a step that the traces end in is left out, unless it is the first.
    pub fn new(points: &[FxHashMap<RunId, TracePoint>], members: &[Member], skip_last: bool) -> Rows {
        let run = |(sample, points): (usize, &FxHashMap<RunId, TracePoint>)| {
            let start = |member: &Member| {
                points.get(&member.id).map(|(trace, next)| (trace.clone(), next + member.offset))
            };
            let points: Vec<_> = members.iter().map(start).collect::<Option<_>>()?;
            let mut starts =
                step_starts(&points.iter().zip(members.iter().map(|it| it.stride)).collect::<Vec<_>>());
            let steps = Some(starts.len() - 1).filter(|&steps| steps > 0)?;
            starts.truncate((steps - usize::from(skip_last && steps > 1)).min(MOST_STEPS));
            Some(Run { sample, traces: points.into_iter().map(|point| point.0).collect(), starts })
        };
        Rows { runs: points.iter().enumerate().filter_map(run).collect() }
    }

    /// Late steps come first, since they refute the most.
    pub fn iter(&self) -> impl Iterator<Item = Row<'_>> {
        self.runs.iter().flat_map(|run| {
            (0..run.starts.len()).rev().map(move |step| Row { sample: run.sample, step, run })
        })
    }

    /// Do the samples take enough steps to tell a relation from chance?
    pub fn are_telling(&self) -> bool {
        self.runs.iter().map(|run| run.starts.len() - 1).sum::<usize>() >= 3
    }

    pub fn is_constant(&self, column: Column) -> bool {
        self.iter().all(|row| row.now(column) == row.at_first(column))
    }

    /// Does an integer change by the same amount in each step of a run?
    pub fn is_counter(&self, column: Column) -> bool {
        let stride = |row: Row| Row { step: 1, ..row }.change(column);
        self.runs.iter().any(|run| run.starts.len() > 2)
            && self
                .iter()
                .all(|row| row.step == 0 || row.change(column) == stride(row).wrapping_mul(row.step as i32))
    }

    pub fn are_equal(&self, a: Column, b: Column) -> bool {
        self.iter().all(|row| row.now(a) == row.now(b))
    }

    /// Does the third integer change by as much as the first two together?
    pub fn add_up(&self, a: Column, b: Column, sum: Column) -> bool {
        self.iter().all(|row| row.change(a).wrapping_add(row.change(b)) == row.change(sum))
    }

    /// Those of the integers whose changes take part in a linear equation between two members.
    pub fn related_across(&self, integers: &[Column]) -> Vec<Column> {
        let changes = |&column: &Column| -> Vec<_> {
            self.iter().filter(|row| row.step > 0).map(|row| row.change(column).into()).collect()
        };
        let columns: Vec<_> = integers.iter().map(changes).collect();
        if columns.first().is_none_or(|column| column.len() <= 2 * columns.len()) {
            return Vec::new();
        }
        let parts = affine::dependences(&columns).into_iter().map(|factors| -> Vec<_> {
            factors.iter().zip(integers).filter(|part| *part.0 != 0).map(|part| *part.1).collect()
        });
        parts.filter(|parts| parts.iter().any(|part| part.0 != parts[0].0)).flatten().collect()
    }

    /// Do two integers change alike, but for wrapping?
    pub fn move_alike(&self, a: Column, b: Column) -> bool {
        self.iter().all(|row| row.change(a) == row.change(b))
    }
}

impl<'a> Row<'a> {
    pub fn now(self, (member, probe): Column) -> &'a Val {
        &self.run.traces[member].passes[self.run.starts[self.step][member]].values[probe]
    }

    pub fn at_first(self, column: Column) -> &'a Val {
        Row { step: 0, ..self }.now(column)
    }

    /// Since the first step, modulo 2^32.
    fn change(self, column: Column) -> i32 {
        self.now(column).int().wrapping_sub(self.at_first(column).int()) as i32
    }
}
