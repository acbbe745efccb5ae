//! One line of the results for two folders.

use std::path::{Path, PathBuf};
use std::time::Duration;

use itertools::Itertools;
use presv_ir::{Pair, Side};
use serde::Serialize;
use serde_json::Value;

use super::Summary;
use super::pairs::Left;
use crate::exit::Exit;

/// The result for one pair, or for a file without a partner.
#[derive(Serialize)]
pub struct Row {
    pub original: Option<String>,
    pub transformed: Option<String>,
    /// A verdict, `error` or `unpaired`.
    pub verdict: String,
    pub message: String,
    pub assumptions: Vec<Value>,
    pub functions: Vec<Value>,
    #[serde(skip)]
    pub exit: Exit,
    #[serde(skip)]
    pub time: Duration,
    /// The files that each side's check read, by their canonical paths.
    #[serde(skip)]
    pub inputs: Pair<Vec<PathBuf>>,
}

impl Row {
    pub fn decided(paths: Pair<&Path>, summary: &Summary, time: Duration) -> Row {
        let message = summary.reason.as_ref().unwrap_or(&summary.message);
        Row { time, ..Row::new(paths.map(Some), summary.verdict.word(), summary.verdict.into(), message) }
    }

    pub fn name(&self) -> &str {
        self.transformed.as_deref().or(self.original.as_deref()).unwrap_or_default()
    }

    pub fn new(paths: Pair<Option<&Path>>, verdict: &str, exit: Exit, message: &str) -> Row {
        let Pair { original, transformed } = paths.map(|path| path.map(|path| path.display().to_string()));
        let (assumptions, functions, time, inputs) = Default::default();
        Row {
            original,
            transformed,
            verdict: verdict.into(),
            message: message.into(),
            assumptions,
            functions,
            exit,
            time,
            inputs,
        }
    }

    /// The row of a file that is in no pair, unless each side's checks read that side's copy of it.
    pub fn unchecked(paths: &Pair<Option<PathBuf>>, left: Left, checked: &[Row]) -> Option<Row> {
        let paths = paths.as_ref().map(Option::as_deref);
        let was_read = |side: Side| {
            let read = checked.iter().flat_map(|row| side.of(row.inputs.as_ref()));
            side.of(paths)
                .is_none_or(|path| path.canonicalize().is_ok_and(|path| read.into_iter().contains(&path)))
        };
        let (exit, why) = match left {
            Left::Untransformed => (Exit::Success, "nothing was made of it"),
            Left::Alone => (Exit::Undecided, "the other folder has no partner for it"),
            Left::Header => (Exit::Undecided, "it is not the same in both folders, and no pair includes it"),
            Left::OtherLanguage => (Exit::Undecided, "it or a header has changed, and it is not C"),
        };
        let verdict = if paths.both().contains(&None) { "unpaired" } else { "unknown" };
        (!Side::BOTH.into_iter().all(was_read))
            .then(|| Row::new(paths, verdict, exit, &format!("not checked: {why}")))
    }
}
