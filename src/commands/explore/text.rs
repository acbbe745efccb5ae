//! An exploration as text: the verdict at its source lines, then the schedule as a table.

use itertools::Itertools;
use presv_explore::{Exploration, Row, Trace};
use presv_ir::Location;

use crate::render;

/// A longer run of one thread shows this many rows at each end.
const SHOWN_OF_A_RUN: usize = 5;
/// A longer table shows this many rows at each end.
const SHOWN_OF_A_TABLE: usize = 60;
const WIDEST_SOURCE: usize = 48;
const MOST_CHANGES: usize = 4;

pub fn describe(result: &Exploration, method: &str) -> String {
    let labels: Vec<_> = result.labels.iter().map(|label| (&label.at, label.text.as_str())).collect();
    let mut notes = result.notes.clone();
    notes.extend(result.assumptions.iter().map(|assumption| format!("assuming that {assumption}")));
    notes.extend(effort(result, method));
    let heading = render::message(
        result.verdict.name(),
        super::exit_of(result.verdict),
        &result.message,
        &labels,
        &notes,
    );
    heading + &result.trace.as_ref().map(table).unwrap_or_default()
}

/// How much was searched.
pub fn effort(result: &Exploration, method: &str) -> Option<String> {
    let (states, transitions) = (result.statistics.states, result.statistics.transitions);
    (states > 0).then(|| {
        format!(
            "{method} visited {} and {}",
            counted(states, "state", "states"),
            counted(transitions, "transition", "transitions")
        )
    })
}

pub fn headline(trace: &Trace) -> String {
    let (switches, steps) =
        (counted(trace.switches as u64, "switch", "switches"), counted(trace.steps as u64, "step", "steps"));
    format!(
        "{} has {switches} and {steps}",
        if trace.minimal { "The shortest such schedule" } else { "The schedule" }
    )
}

/// The source line that a place starts on, without its indentation.
pub fn source_line(at: &Location) -> String {
    let (text, start) = (at.file().text(), at.bytes().start);
    let line = text[text[..start].rfind('\n').map_or(0, |end| end + 1)..].lines().next().unwrap_or_default();
    // Of a line too long to show, the part that ran.
    let line = if line.trim().chars().count() > WIDEST_SOURCE {
        text[start..].lines().next().unwrap_or_default()
    } else {
        line
    };
    let line: String = line
        .split_whitespace()
        .join(" ")
        .chars()
        .map(|letter| if letter.is_control() { '\u{fffd}' } else { letter })
        .collect();
    if line.chars().count() > WIDEST_SOURCE {
        line.chars().take(WIDEST_SOURCE - 3).chain("...".chars()).collect()
    } else {
        line
    }
}

/// What a row changed, and what else it did.
pub fn effect(row: &Row) -> String {
    let changes =
        row.changes.iter().take(MOST_CHANGES).map(|change| format!("{} = {}", change.name, change.value));
    let more = (row.changes.len() > MOST_CHANGES).then(|| "...".to_owned());
    changes.chain(more).chain(row.remark.as_ref().map(|remark| format!("({remark})"))).join(", ")
}

fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

fn table(trace: &Trace) -> String {
    let runs = trace.rows.chunk_by(|row, next| row.thread == next.thread);
    let rows = fold(&runs.flat_map(|run| fold(run, SHOWN_OF_A_RUN)).collect_vec(), SHOWN_OF_A_TABLE);
    let main_file = rows.iter().find_map(|row| Some(row.at.as_ref()?.file().name().to_owned()));
    let mut cells = vec![["thread", "line", "source", "changes"].map(str::to_owned)];
    for (position, row) in rows.iter().enumerate() {
        let continues = position > 0
            && rows[position - 1].thread == row.thread
            && (rows[position - 1].at.is_some() || rows.len() <= 2 * SHOWN_OF_A_TABLE);
        let thread = if continues || row.at.is_none() {
            String::new()
        } else {
            format!("{} {}", row.thread, trace.threads[row.thread])
        };
        let (line, source) = match &row.at {
            Some(at) if Some(at.file().name()) == main_file.as_deref() => {
                (at.line().to_string(), source_line(at))
            }
            Some(at) => (at.file_and_line(), source_line(at)),
            None => (String::new(), format!("... {} more", row.folded.unwrap_or(0))),
        };
        cells.push([thread, line, source, effect(row)]);
    }
    let [thread, line, source] =
        [0, 1, 2].map(|column| cells.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
    let lines = cells
        .iter()
        .map(|[a, b, c, d]| format!("  {a:<thread$}  {b:>line$}  {c:<source$}  {d}").trim_end().to_owned());
    format!("\n{}:\n{}\n", headline(trace), lines.format("\n"))
}

/// The rows, with all but `kept` at each end folded into one.
pub fn fold(rows: &[Row], kept: usize) -> Vec<Row> {
    if rows.len() <= 2 * kept + 2 {
        return rows.to_vec();
    }
    let mut middle = rows[kept].clone();
    rows[kept + 1..rows.len() - kept].iter().for_each(|row| middle.absorb(row.clone()));
    [&rows[..kept], &[middle], &rows[rows.len() - kept..]].concat()
}
