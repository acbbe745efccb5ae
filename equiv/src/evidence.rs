//! What a result shows to its reader: a sentence, the source lines behind it, and notes.

use presv_parser::Location;
use serde::Serialize;

/// A finding, laid out like a compiler's message.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// One sentence without the verdict, such as "`f` returns 3 instead of 2 when n = 1".
    pub message: String,
    /// The first is the main one.
    pub labels: Vec<Label>,
    pub notes: Vec<String>,
}

/// A few words attached to source text.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Label {
    pub at: Location,
    pub text: String,
}

impl Explanation {
    pub(crate) fn new(message: impl Into<String>) -> Explanation {
        Explanation { message: message.into(), ..Explanation::default() }
    }

    pub(crate) fn label(mut self, at: Location, text: impl Into<String>) -> Explanation {
        self.labels.push(Label { at, text: text.into() });
        self
    }

    pub(crate) fn note(mut self, note: impl Into<String>) -> Explanation {
        self.notes.push(note.into());
        self
    }
}

/// A fact that a proof rests on, in a form that another tool can confirm.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Obligation {
    /// What it establishes.
    pub claim: String,
    pub at: Vec<Location>,
    pub format: ObligationFormat,
    /// A file that stands alone.
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObligationFormat {
    /// A script whose `(check-sat)` must answer `unsat`.
    SmtLib,
    Isl,
}
