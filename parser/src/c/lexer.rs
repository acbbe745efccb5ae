//! Splits a text into preprocessing tokens. Their spans are positions in the text as given, even
//! where lines are continued.

use std::borrow::Cow;

use logos::{Lexer, Logos};
use presv_ir::{FileId, Span};

use super::fault::{self, Fault};
use super::token::{Kind, Names, Token};

pub(super) fn tokenize(source: &str, file: FileId, names: &mut Names) -> Result<Vec<Token>, Fault> {
    let (text, gaps) = splice(source);
    let original = |at: usize| {
        let before = gaps.partition_point(|gap| gap.at <= at);
        (at + before.checked_sub(1).map_or(0, |last| gaps[last].removed)) as u32
    };
    let mut tokens = Vec::with_capacity((text.len() / 2).min(1 << 16));
    let (mut starts_line, mut after_space) = (true, false);
    let mut lexer = Kind::lexer(&text);
    while let Some(kind) = lexer.next() {
        let range = lexer.span();
        let span = || Span { file, start: original(range.start), end: original(range.end - 1) + 1 };
        match kind.unwrap_or(Kind::Stray) {
            Kind::Space => after_space = true,
            Kind::Newline => (starts_line, after_space) = (true, true),
            Kind::CommentStart => {
                let length = lexer.remainder().find("*/");
                lexer.bump(length.ok_or_else(|| Fault::new(span(), "this comment is never closed"))? + 2);
                after_space = true;
            }
            _ if tokens.len() == fault::TOKENS => {
                return Err(Fault::past_limit(span(), "the file", fault::TOKENS, "tokens"));
            }
            Kind::Name | Kind::Number if range.len() > fault::WORD_LENGTH => {
                return Err(Fault::past_limit(
                    span(),
                    "the length of this word",
                    fault::WORD_LENGTH,
                    "bytes",
                ));
            }
            kind => {
                let text = names.intern(lexer.slice());
                tokens.push(Token { kind, text, span: span(), starts_line, after_space, painted: false });
                (starts_line, after_space) = (false, false);
            }
        }
    }
    Ok(tokens)
}

/// Reads on to the closing quote. Without one, the rest of the line is a stray token.
pub(super) fn quoted(lexer: &mut Lexer<Kind>, quote: u8) -> bool {
    let rest = lexer.remainder().as_bytes();
    let mut escaped = false;
    let end = rest.iter().position(|&byte| {
        let ends = matches!(byte, b'\n' | b'\r') || (byte == quote && !escaped);
        escaped = byte == b'\\' && !escaped;
        ends
    });
    let closed = end.is_some_and(|end| rest[end] == quote);
    lexer.bump(end.unwrap_or(rest.len()) + usize::from(closed));
    closed
}

pub(super) fn line_comment(lexer: &mut Lexer<Kind>) {
    let rest = lexer.remainder();
    lexer.bump(rest.find(['\n', '\r']).unwrap_or(rest.len()));
}

/// Up to position `at` of the spliced text, `removed` bytes are missing.
struct Gap {
    at: usize,
    removed: usize,
}

/// Removes a byte-order mark, and each backslash that ends a line together with the line's end.
fn splice(source: &str) -> (Cow<'_, str>, Vec<Gap>) {
    let mut copied = if source.starts_with('\u{FEFF}') { '\u{FEFF}'.len_utf8() } else { 0 };
    let mut gaps = Vec::from_iter((copied > 0).then_some(Gap { at: 0, removed: copied }));
    let mut text = String::new();
    for (at, _) in source.match_indices('\\') {
        // Like GCC, allow blanks after the backslash.
        let after = source[at + 1..].trim_start_matches([' ', '\t']);
        if let Some(rest) = ["\r\n", "\n", "\r"].iter().find_map(|end| after.strip_prefix(end)) {
            text.push_str(&source[copied..at]);
            copied = source.len() - rest.len();
            gaps.push(Gap { at: text.len(), removed: copied - text.len() });
        }
    }
    if text.is_empty() {
        return (Cow::Borrowed(&source[copied..]), gaps);
    }
    text.push_str(&source[copied..]);
    (Cow::Owned(text), gaps)
}
