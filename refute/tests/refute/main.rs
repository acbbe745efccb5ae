//! What runs find, what they must not find, and the witnesses of differences.

mod differences;
mod lifetimes;
mod outside;
mod overflow;
mod overlap;
mod races;
mod statics;

use presv_ir::{Explanation, Program};
use presv_parser::Options;

fn parse(name: &str, text: &str, options: &Options) -> Program {
    presv_parser::parse(name, text, options).unwrap_or_else(|error| panic!("{error}"))
}

/// The message, the labels and the notes, one to a line.
fn words(explanation: &Explanation) -> String {
    let labels = explanation.labels.iter().map(|label| format!("{}: {}", label.at.text(), label.text));
    let lines =
        [explanation.message.clone()].into_iter().chain(labels).chain(explanation.notes.iter().cloned());
    lines.collect::<Vec<_>>().join("\n")
}
