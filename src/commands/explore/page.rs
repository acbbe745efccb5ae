//! An exploration as a page on which the schedule can be stepped through.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_explore::{Exploration, Row, Trace};
use presv_ir::Program;

use super::text;
use crate::report::html::{self, Text};
use crate::report::source::{self, Mark};

const STYLES: &str = include_str!("stepper.css");
const STEPPER: &str = include_str!("stepper.js");
/// A longer schedule shows this many rows at each end.
const SHOWN_AT_EACH_END: usize = 2000;

pub fn document(program: &Program, result: &Exploration, method: &str) -> String {
    let word = result.verdict.name();
    let heading = format!("{} <code>{}</code>", html::badge(word), Text(program.file_name()));
    let notes = (result.notes.iter().cloned())
        .chain(result.assumptions.iter().map(|assumption| format!("assuming that {assumption}")))
        .chain(text::effort(result, method));
    let notes = notes.map(|note| format!("<li>{}</li>", html::prose(&note))).join("");
    let finding = format!(
        "<section class=\"finding\"><h2>{}</h2><ul class=\"hint\">{notes}</ul></section>",
        html::prose(&result.message)
    );
    let rows =
        result.trace.as_ref().map(|trace| text::fold(&trace.rows, SHOWN_AT_EACH_END)).unwrap_or_default();
    let sources = sources(program, result, &rows);
    let body = match &result.trace {
        Some(trace) => format!(
            "<div class=\"stepper\"><div>{}</div><div>{sources}{STATE}</div></div>",
            schedule(program, trace, &rows)
        ),
        None => sources,
    };
    html::document(
        &format!("{word}: {}", program.file_name()),
        &heading,
        &format!("<style>\n{STYLES}</style>\n{finding}\n{body}\n"),
        &[STEPPER],
    )
}

/// The script fills it in.
const STATE: &str = "<figure class=\"pane\"><figcaption>Values written so far</figcaption><table id=\"values\" aria-live=\"polite\"></table></figure>";

fn sources(program: &Program, result: &Exploration, rows: &[Row]) -> String {
    let marks = result
        .labels
        .iter()
        .zip(1..)
        .map(|(label, number)| Mark { at: &label.at, number, text: &label.text })
        .collect_vec();
    let places =
        rows.iter().filter_map(|row| row.at.as_ref()).chain(marks.iter().map(|mark| mark.at)).collect_vec();
    let pane = |(position, file): (usize, &std::sync::Arc<presv_ir::SourceFile>)| {
        let lines: BTreeSet<_> =
            places.iter().filter(|at| at.file().name() == file.name()).map(|at| at.line()).collect();
        (position == 0 || !lines.is_empty())
            .then(|| source::pane("Source", &format!("file{position}"), file, &marks, &lines))
    };
    program.sources.files().iter().enumerate().filter_map(pane).collect()
}

fn schedule(program: &Program, trace: &Trace, rows: &[Row]) -> String {
    let row = |row: &Row| {
        let (line, number, source) = match &row.at {
            Some(at) => {
                let file = program
                    .sources
                    .files()
                    .iter()
                    .position(|file| file.name() == at.file().name())
                    .unwrap_or(0);
                (format!("file{file}-{}", at.line()), at.line().to_string(), text::source_line(at))
            }
            None => (String::new(), String::new(), format!("... {} more", row.folded.unwrap_or(0))),
        };
        let changes = serde_json::to_string(&row.changes).unwrap_or_default();
        format!(
            "<tr data-line=\"{line}\" data-thread=\"{thread}\" data-changes=\"{}\" style=\"--thread: {thread}\">\
             <td>{thread} {}</td><td>{number}</td><td><code>{}</code></td><td><code>{}</code></td></tr>\n",
            Text(&changes),
            Text(&trace.threads[row.thread]),
            Text(&source),
            Text(&text::effect(row)),
            thread = row.thread,
        )
    };
    let buttons =
        [("first", "First"), ("back", "Back"), ("next", "Next"), ("switch", "Next switch"), ("last", "Last")];
    let buttons = buttons
        .iter()
        .map(|(id, title)| format!("<button type=\"button\" id=\"{id}\">{title}</button>"))
        .join("");
    format!(
        "<figure class=\"pane\"><figcaption>{}<span class=\"tools\">{buttons}</span></figcaption>\n\
         <div class=\"schedule\"><table><thead><tr><th>Thread</th><th>Line</th><th>Source</th><th>Changes</th></tr></thead>\n\
         <tbody id=\"steps\">\n{}</tbody></table></div></figure>\n\
         <p class=\"hint\">Click a row, or step with the left and right arrow keys.</p>\n",
        text::headline(trace),
        rows.iter().map(row).format("")
    )
}
