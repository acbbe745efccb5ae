//! Where directives can go in a text, and how they are spelled there. Text is only ever inserted.

use presv_ir::{FileId, Span};

use super::Insertion;

pub(super) struct Text<'a> {
    source: &'a str,
    /// The source with spaces in the place of comments, and quotes in that of literals.
    code: Vec<u8>,
    newline: &'static str,
    /// Where the function starts.
    start: usize,
}

impl<'a> Text<'a> {
    pub fn new(source: &'a str, function: Span) -> Text<'a> {
        let is_windows = source.find('\n').is_some_and(|end| source[..end].ends_with('\r'));
        Text {
            source,
            start: if function.file == FileId::default() { function.start as usize } else { 0 },
            code: without_comments(source.as_bytes()),
            newline: if is_windows { "\r\n" } else { "\n" },
        }
    }

    /// A line of its own before a loop that starts its line; otherwise a `_Pragma` within the line.
    pub fn before_loop(&self, span: Span, directive: &str) -> Result<Insertion, &'static str> {
        let start = span.start as usize;
        let rest = self.code.get(start..).and_then(|rest| rest.strip_prefix(b"for"));
        if !rest.is_some_and(|rest| rest.trim_ascii_start().starts_with(b"(")) {
            return Err("the loop comes from a macro");
        }
        if self.open_parenthesis(start).is_some() {
            return Err("the loop lies in a macro's argument, or in an expression");
        }
        let previous =
            self.code[..start].trim_ascii_end().rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
        let previous = String::from_utf8_lossy(previous);
        if previous.trim_start().starts_with('#')
            && ["unroll", "loop", "vector", "ivdep"].iter().any(|word| previous.contains(word))
        {
            return Err("another pragma applies to the loop");
        }
        if !previous.trim_start().starts_with('#') && self.follows_macro(start) {
            return Err("a macro or a `_Pragma` before the loop may apply to it");
        }
        Ok(match self.indentation(start) {
            Some(indent) => Insertion {
                at: start - indent.len(),
                text: self.lines(indent, &[&format!("#pragma {directive}")]),
            },
            None => Insertion { at: start, text: format!("_Pragma(\"{directive}\") ") },
        })
    }

    /// Where the statements from `from` up to `to` start, if they hold no brace, label or directive.
    pub fn statements_between(&self, from: u32, to: u32) -> Option<u32> {
        let between = self
            .code
            .get(from as usize..to as usize)
            .filter(|code| !code.iter().any(|byte| b"{}#:".contains(byte)))?;
        let ends_statement = between.trim_ascii().last().is_none_or(|&byte| byte == b';');
        ends_statement.then(|| to - between.trim_ascii_start().len() as u32)
    }

    /// Whole lines that make sections of these statements. Each says whether it needs braces.
    pub fn around_sections(&self, sections: &[(Span, bool)], directive: &str) -> Option<Vec<Insertion>> {
        let first = sections.first()?.0.start as usize;
        let lines = self.code.get(..first)?.rsplit(|&byte| byte == b'\n').map(<[u8]>::trim_ascii);
        let previous = lines.into_iter().find(|line| !line.is_empty() && !line.starts_with(b"#"))?.last()?;
        if !b";{}".contains(previous) || self.open_parenthesis(first).is_some() {
            return None;
        }
        let (outer, opening) = (self.indentation(first)?, format!("#pragma {directive}"));
        let mut insertions =
            vec![Insertion { at: first - outer.len(), text: self.lines(outer, &[&opening, "{"]) }];
        let mut after = first;
        for &(span, needs_braces) in sections {
            let indent = self.indentation(span.start as usize)?;
            let before =
                if needs_braces { &["#pragma omp section", "{"][..] } else { &["#pragma omp section"] };
            insertions
                .push(Insertion { at: span.start as usize - indent.len(), text: self.lines(indent, before) });
            after = self.next_line(span.end as usize)?;
            insertions
                .extend(needs_braces.then(|| Insertion { at: after, text: self.lines(indent, &["}"]) }));
        }
        insertions.push(Insertion { at: after, text: self.lines(outer, &["}"]) });
        Some(insertions)
    }

    /// The innermost `(` around a position. Compilers move or refuse a pragma there.
    fn open_parenthesis(&self, at: usize) -> Option<usize> {
        let mut closed = 0_usize;
        let position = self.code.get(self.start..at)?.iter().rposition(|&byte| {
            let is_open = byte == b'(' && closed == 0;
            closed = (closed + usize::from(byte == b')')).saturating_sub(usize::from(byte == b'('));
            is_open
        });
        position.map(|position| self.start + position)
    }

    /// Does a name other than a keyword come just before a statement, with or without arguments?
    fn follows_macro(&self, at: usize) -> bool {
        let mut before = self.code[..at].trim_ascii_end();
        if before.ends_with(b")") {
            before = self.code[..self.open_parenthesis(before.len() - 1).unwrap_or(0)].trim_ascii_end();
        }
        let name =
            before.rsplit(|&byte| !byte.is_ascii_alphanumeric() && byte != b'_').next().unwrap_or_default();
        !matches!(name, b"" | b"if" | b"else" | b"for" | b"while" | b"do" | b"switch")
    }

    /// The blanks before a position, if nothing else comes before it on its line.
    fn indentation(&self, at: usize) -> Option<&'a str> {
        let before = self.source.get(..at)?;
        let earlier_lines = before.trim_end_matches([' ', '\t']);
        let starts_line =
            earlier_lines.strip_suffix('\n').is_some_and(|rest| !rest.trim_end_matches('\r').ends_with('\\'));
        starts_line.then(|| &before[earlier_lines.len()..])
    }

    /// The start of the next line, if only blanks and whole comments lie before it.
    fn next_line(&self, at: usize) -> Option<usize> {
        let length = self.code.get(at..)?.iter().position(|&byte| byte == b'\n')?;
        self.code[at..at + length].trim_ascii().is_empty().then_some(at + length + 1)
    }

    fn lines(&self, indent: &str, lines: &[&str]) -> String {
        lines.iter().map(|line| [indent, line, self.newline].concat()).collect()
    }
}

/// A line break within a comment goes too, so each that is left ends a line of code.
fn without_comments(source: &[u8]) -> Vec<u8> {
    let (mut code, mut at) = (source.to_vec(), 0);
    let find = |from: usize, end: &[u8]| {
        source.get(from..)?.windows(end.len()).position(|it| it == end).map(|found| from + found)
    };
    while at < source.len() {
        let end = match source[at..] {
            [b'/', b'/', ..] => find(at, b"\n").unwrap_or(source.len()),
            [b'/', b'*', ..] => find(at + 2, b"*/").map_or(source.len(), |end| end + 2),
            [quote @ (b'"' | b'\''), ..] => {
                let start = at;
                at += 1;
                while at < source.len() && source[at] != quote && source[at] != b'\n' {
                    at += 1 + usize::from(source[at] == b'\\');
                }
                code[start..at.min(source.len())].fill(quote);
                at += 1;
                continue;
            }
            _ => {
                at += 1;
                continue;
            }
        };
        code[at..end].fill(b' ');
        at = end;
    }
    code
}
