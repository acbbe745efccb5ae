//! What a search found.

use presv_ir::Location;
use serde::Serialize;

use crate::Schedule;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// No schedule has a fault.
    Pass,
    /// An assertion fails, or the program does what is undefined.
    Violation,
    Deadlock,
    Race,
    /// The globals at an exit are not among those allowed.
    NotSerializable,
    Incomplete,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        match self {
            Verdict::Pass => "pass",
            Verdict::Violation => "violation",
            Verdict::Deadlock => "deadlock",
            Verdict::Race => "race",
            Verdict::NotSerializable => "not-serializable",
            Verdict::Incomplete => "incomplete",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Exploration {
    pub verdict: Verdict,
    /// One sentence without the verdict.
    pub message: String,
    /// The first is the main one.
    pub labels: Vec<Label>,
    pub notes: Vec<String>,
    pub assumptions: Vec<String>,
    pub statistics: Statistics,
    /// The replayed run. Every fault has one.
    pub trace: Option<Trace>,
}

impl Exploration {
    pub(crate) fn new(verdict: Verdict, message: impl Into<String>) -> Exploration {
        let (labels, notes, assumptions, statistics, trace) = Default::default();
        Exploration { verdict, message: message.into(), labels, notes, assumptions, statistics, trace }
    }

    pub(crate) fn label(mut self, at: Location, text: impl Into<String>) -> Exploration {
        self.labels.push(Label { at, text: text.into() });
        self
    }

    pub(crate) fn note(mut self, note: impl Into<String>) -> Exploration {
        self.notes.push(note.into());
        self
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Label {
    pub at: Location,
    pub text: String,
}

/// The work of a search, over all team sizes.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Statistics {
    pub states: u64,
    pub transitions: u64,
    /// Was symmetry reduction on? A program that tells identical threads apart turns it off.
    pub symmetry: bool,
    /// The sizes of OpenMP teams that were searched in full, when the size matters.
    pub team_sizes: Vec<u32>,
    /// Of a bitstate search: the estimated share of the states met that were not lost to collisions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub coverage: Option<f64>,
}

/// A run, line by line.
#[derive(Clone, Debug, Serialize)]
pub struct Trace {
    pub schedule: Schedule,
    /// The function of each thread, in the order in which the run made them. Thread 0 runs `main`.
    pub threads: Vec<String>,
    pub switches: usize,
    pub steps: usize,
    /// Is it known that no such fault takes fewer switches, or as few and fewer steps?
    pub minimal: bool,
    pub rows: Vec<Row>,
}

/// A source line that a thread ran, or a fold of many.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// The step of the schedule, counted from 1.
    pub step: usize,
    pub thread: usize,
    /// `None` for a fold.
    pub at: Option<Location>,
    /// The rows that a fold stands for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub folded: Option<usize>,
    pub changes: Vec<Change>,
    /// What happened besides, such as "wakes thread 2".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remark: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub name: String,
    /// `?` when it is not known.
    pub value: String,
    /// Is it a local that no other thread can reach?
    pub private: bool,
}
