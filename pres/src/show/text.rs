//! Fits text from a program into a picture, and keeps it text.

use presv_ir::Location;

/// The characters in a row of a label, the rows that one line may wrap to, and the lines of a label.
pub(super) const WIDEST: usize = 56;
const MOST_ROWS: usize = 3;
const MOST_LINES: usize = 24;
const LONGEST_TOOLTIP: usize = 160;

/// The lines, wrapped to `widest` characters, and cut if they are too long or too many.
pub(super) fn rows(lines: &[String], widest: usize) -> Vec<String> {
    let mut rows: Vec<_> = lines.iter().take(MOST_LINES).flat_map(|line| wrapped(line, widest)).collect();
    rows.extend((lines.len() > MOST_LINES).then(|| format!(" … {} more", lines.len() - MOST_LINES)));
    rows
}

fn wrapped(line: &str, widest: usize) -> Vec<String> {
    let (mut rows, mut rest) = (Vec::new(), line);
    let hanging = " ".repeat((line.chars().take_while(|it| it.is_whitespace()).count() + 4).min(widest / 2));
    let indent = |rows: &[String]| if rows.is_empty() { "" } else { hanging.as_str() };
    while let Some((limit, _)) = rest.char_indices().nth(widest - indent(&rows).len()) {
        let cut = rest[..limit].rfind(' ').filter(|&space| space > limit / 2).unwrap_or(limit);
        let is_last = rows.len() + 1 == MOST_ROWS;
        rows.push(format!("{}{}{}", indent(&rows), &rest[..cut], if is_last { " …" } else { "" }));
        if is_last {
            return rows;
        }
        rest = rest[cut..].trim_start();
    }
    rows.push(format!("{}{rest}", indent(&rows)));
    rows
}

/// `FILE:LINE: text`, with the line as the user wrote it.
pub(super) fn source_line(at: &Location) -> String {
    let text = at.file().text();
    let start = text[..at.bytes().start].rfind('\n').map_or(0, |end| end + 1);
    let line = text[start..].lines().next().unwrap_or_default().trim();
    let shown: String = line.chars().take(LONGEST_TOOLTIP).collect();
    let cut = if shown.len() < line.len() { " …" } else { "" };
    format!("{}: {}{cut}", at.file_and_line(), shown.replace('\t', " "))
}

/// Graphviz gives a meaning to backslashes and to entities.
pub(super) fn escaped(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

/// Without the characters that XML cannot hold.
pub(super) fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}
