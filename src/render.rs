//! Lays out findings like a compiler's messages: the verdict, the source lines, then notes.
//!
//! The text holds styles, which [`crate::output`] drops where colour is not wanted.

use annotate_snippets::renderer::{AnsiColor, Effects, Style};
use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use itertools::Itertools;
use presv_ir::{Explanation, Location};

use crate::exit::{Exit, Failure};
use crate::output::{harmless, trust_styles};

/// `word: message`, then the labelled source lines and the notes. `exit` chooses the colour.
pub fn finding(word: &str, exit: Exit, explanation: &Explanation) -> String {
    let labels: Vec<_> = explanation.labels.iter().map(|label| (&label.at, label.text.as_str())).collect();
    message(word, exit, &explanation.message, &labels, &explanation.notes)
}

/// `error: FILE:LINE:COLUMN: cause`, with the source line.
pub fn error(at: Option<&Location>, cause: &str) -> String {
    match at {
        Some(at) => message("error", Exit::Refused, &format!("{at}: {cause}"), &[(at, "")], &[]),
        None => message("error", Exit::Refused, cause, &[], &[]),
    }
}

impl Failure {
    pub fn render(&self) -> String {
        error(self.at.as_ref(), &self.message)
    }
}

/// Like [`finding`], from its parts. The first label is the main one.
pub fn message(
    word: &str,
    exit: Exit,
    title: &str,
    labels: &[(&Location, &str)],
    notes: &[String],
) -> String {
    let mut group = Group::with_title(Level::ERROR.with_name(word).primary_title(harmless(title)));
    for name in labels.iter().map(|(at, _)| at.file().name()).unique() {
        let mut here = labels.iter().enumerate().filter(|(_, (at, _))| at.file().name() == name).peekable();
        let Some((_, (first, _))) = here.peek() else { continue };
        let snippet = Snippet::source(first.file().text()).path(harmless(name));
        group = group.element(snippet.annotations(here.map(|(position, (at, text))| {
            let kind = if position == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            kind.span(first_line(at)).label(Some(harmless(text)).filter(|text| !text.is_empty()))
        })));
    }
    group = group.elements(notes.iter().map(|note| Level::NOTE.message(harmless(note))));
    trust_styles(&Renderer::styled().error(style(exit)).render(&[group])) + "\n"
}

/// A word in the colour of a verdict.
pub fn coloured(word: &str, exit: Exit) -> String {
    let style = style(exit);
    trust_styles(&format!("{style}{}{style:#}", harmless(word)))
}

fn style(exit: Exit) -> Style {
    let colour = match exit {
        Exit::Success => AnsiColor::Green,
        Exit::Undecided => AnsiColor::Yellow,
        Exit::Refused | Exit::Refuted => AnsiColor::BrightRed,
    };
    colour.on_default().effects(Effects::BOLD)
}

/// A label on a whole loop would otherwise quote all of it.
fn first_line(at: &Location) -> std::ops::Range<usize> {
    let start = at.bytes().start;
    start..start + at.text().lines().next().map_or(0, str::len)
}
