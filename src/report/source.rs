//! A source file with line numbers, marked spans, and notes under their lines.

use std::collections::BTreeSet;
use std::ops::Range;

use itertools::Itertools;
use presv_ir::{Location, SourceFile};

use super::html::{Text, prose};

/// A longer file shows only the lines near those that matter.
const MOST_LINES: usize = 3000;
const CONTEXT: usize = 12;

/// A few words on a span, under a number that the text can refer to.
pub struct Mark<'a> {
    pub at: &'a Location,
    pub number: usize,
    pub text: &'a str,
}

/// A scrolling pane in which line `n` has the id `{id}-{n}`; the class `lit` lights a line. Marks in
/// other files are ignored. The lines in `wanted` are shown however long the file is.
pub fn pane(title: &str, id: &str, file: &SourceFile, marks: &[Mark], wanted: &BTreeSet<usize>) -> String {
    let marks = marks.iter().filter(|mark| mark.at.file().name() == file.name());
    let marks = marks.into_group_map_by(|mark| mark.at.line());
    let wanted: BTreeSet<_> = wanted.iter().chain(marks.keys()).chain(&[1]).copied().collect();
    let is_long = file.text().lines().count() > MOST_LINES;
    let (mut rows, mut start, mut skipping) = (String::new(), 0, false);
    for (number, line) in (1_usize..).zip(file.text().split_inclusive('\n')) {
        if is_long && wanted.range(number.saturating_sub(CONTEXT)..=number + CONTEXT).next().is_none() {
            rows += if skipping { "" } else { "<div class=\"line\"><i>⋮</i></div>\n" };
            skipping = true;
        } else {
            rows += &row(
                id,
                number,
                start,
                line.trim_end_matches(['\n', '\r']),
                marks.get(&number).map_or(&[], Vec::as_slice),
            );
            skipping = false;
        }
        start += line.len();
    }
    let (title, name) = (Text(title), Text(file.name()));
    format!(
        "<figure class=\"pane\"><figcaption>{title} <code>{name}</code></figcaption>\n\
         <div class=\"source\" tabindex=\"0\" role=\"region\" aria-label=\"{title} {name}\">\n{rows}</div></figure>\n"
    )
}

/// `start` is where the line begins in its file. A mark ends with its first line.
fn row(id: &str, number: usize, start: usize, line: &str, marks: &[&Mark]) -> String {
    let within = |offset: usize| offset.saturating_sub(start).min(line.len());
    let spans: Vec<Range<usize>> =
        marks.iter().map(|mark| within(mark.at.bytes().start)..within(mark.at.bytes().end)).collect();
    let cuts: BTreeSet<_> =
        spans.iter().flat_map(|span| [span.start, span.end]).chain([0, line.len()]).collect();
    let piece = |(from, to): (usize, usize)| {
        let text = Text(line.get(from..to).unwrap_or_default());
        let starting = marks.iter().zip(&spans).filter(|(_, span)| span.start == from);
        let numbers = starting.map(|(mark, _)| format!("<b class=\"number\">{}</b>", mark.number)).join("");
        if spans.iter().any(|span| span.contains(&from)) {
            format!("<mark>{numbers}{text}</mark>")
        } else {
            text.to_string()
        }
    };
    let code: String = cuts.into_iter().tuple_windows().map(piece).collect();
    let class = if line.trim_start().starts_with('#') { " directive" } else { "" };
    let notes = marks.iter().filter(|mark| !mark.text.is_empty()).map(|mark| {
        format!("<div class=\"note\"><b class=\"number\">{}</b> {}</div>\n", mark.number, prose(mark.text))
    });
    format!(
        "<div class=\"line{class}\" id=\"{id}-{number}\"><i>{number}</i><span>{code}</span></div>\n{}",
        notes.format("")
    )
}
