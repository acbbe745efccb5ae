//! What a result shows to its reader: a sentence, the source lines behind it, and notes.

use serde::Serialize;

use crate::Location;

/// A finding, laid out like a compiler's message.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Explanation {
    /// One sentence without the verdict, such as "`f` returns 3 instead of 2 when n = 1".
    pub message: String,
    /// The first is the main one.
    pub labels: Vec<Label>,
    pub notes: Vec<String>,
}

/// A few words attached to source text.
#[derive(Clone, Debug, Serialize)]
pub struct Label {
    pub at: Location,
    pub text: String,
}

impl Explanation {
    pub fn new(message: impl Into<String>) -> Explanation {
        Explanation { message: message.into(), ..Explanation::default() }
    }

    pub fn label(mut self, at: Location, text: impl Into<String>) -> Explanation {
        self.labels.push(Label { at, text: text.into() });
        self
    }

    pub fn note(mut self, note: impl Into<String>) -> Explanation {
        self.notes.push(note.into());
        self
    }
}

/// A number as messages write it: 1,073,741,824.
pub fn with_commas(number: u64) -> String {
    number.to_string().as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect::<Vec<_>>().join(",")
}
