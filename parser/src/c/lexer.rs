//! Splits a text into preprocessing tokens. Their spans are positions in the text as given, even
//! where lines are continued.

use std::borrow::Cow;
use std::ops::Range;

use itertools::Itertools;
use logos::Logos;
use presv_ir::{FileId, Span};

use super::fault::{self, Fault};
use super::token::{Kind, Names, Token};

pub(super) fn tokenize(
    source: &str,
    file: FileId,
    trigraphs: bool,
    names: &mut Names,
) -> Result<Vec<Token>, Fault> {
    let (text, gaps) = splice(source, trigraphs);
    let original = |at: usize| {
        let before = gaps.partition_point(|gap| gap.at <= at);
        (at + before.checked_sub(1).map_or(0, |last| gaps[last].removed)) as u32
    };
    let mut tokens = Vec::with_capacity((text.len() / 2).min(1 << 16));
    let (mut starts_line, mut after_space) = (true, false);
    let mut lexer = Kind::lexer(&text);
    while let Some(kind) = lexer.next() {
        let mut kind = kind.unwrap_or(Kind::Stray);
        let span = |range: &Range<usize>| Span {
            file,
            start: original(range.start),
            end: original(range.end - 1) + 1,
        };
        if kind == Kind::CommentStart {
            let length = lexer.remainder().find("*/");
            lexer.bump(
                length.ok_or_else(|| Fault::new(span(&lexer.span()), "this comment is never closed"))? + 2,
            );
            kind = Kind::Space;
        }
        let mut range = lexer.span();
        let name = (matches!(kind, Kind::Name | Kind::Stray)
            && text.as_bytes()[range.end - 1..].iter().take(2).any(|&byte| byte == b'\\'))
        .then(|| escaped_name(&text[range.start..]))
        .flatten();
        if let Some((_, length)) = name {
            lexer.bump(length - range.len());
            (kind, range) = (Kind::Name, lexer.span());
        }
        let span = || span(&range);
        match kind {
            Kind::Space if lexer.slice().as_bytes().get(2) == Some(&b'@') && tokens.len() < fault::TOKENS => {
                let comment = Token::new(Kind::Annotation, names.intern(lexer.slice()), span());
                tokens.push(Token { starts_line, ..comment });
                after_space = true;
            }
            Kind::Space => after_space = true,
            Kind::Newline => (starts_line, after_space) = (true, true),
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
                let text = names.intern(name.as_ref().map_or(lexer.slice(), |(name, _)| name));
                tokens.push(Token { starts_line, after_space, ..Token::new(kind, text, span()) });
                (starts_line, after_space) = (false, false);
            }
        }
    }
    Ok(tokens)
}

/// The name that `text` starts with, with the characters that its `\u` and `\U` escapes stand for,
/// and its length in the text.
fn escaped_name(text: &str) -> Option<(String, usize)> {
    let (mut name, mut rest) = (String::new(), text);
    let escape = |rest: &str| {
        let length = [("\\u", 6), ("\\U", 10)].iter().find(|(start, _)| rest.starts_with(start))?.1;
        let digits =
            rest.get(2..length).filter(|digits| digits.bytes().all(|digit| digit.is_ascii_hexdigit()))?;
        let letter = char::from_u32(u32::from_str_radix(digits, 16).ok()?)?;
        (letter > '\u{A0}').then_some((letter, length))
    };
    let plain = |rest: &str| {
        let is_letter = |c: &char| {
            c.is_ascii_alphanumeric()
                || matches!(c, '_' | '$' | '\u{A1}'..='\u{FFFC}' | '\u{10000}'..='\u{EFFFD}')
        };
        rest.chars().next().filter(is_letter).map(|letter| (letter, letter.len_utf8()))
    };
    while let Some((letter, length)) = escape(rest).or_else(|| plain(rest)) {
        name.push(letter);
        rest = &rest[length..];
    }
    (!name.is_empty()).then_some((name, text.len() - rest.len()))
}

/// Up to position `at` of the spliced text, `removed` bytes are missing.
struct Gap {
    at: usize,
    removed: usize,
}

/// Removes a byte-order mark, and each backslash that ends a line together with the line's end. With
/// `trigraphs`, it replaces them too.
fn splice(source: &str, trigraphs: bool) -> (Cow<'_, str>, Vec<Gap>) {
    let mut copied = if source.starts_with('\u{FEFF}') { '\u{FEFF}'.len_utf8() } else { 0 };
    let mut gaps = Vec::from_iter((copied > 0).then_some(Gap { at: 0, removed: copied }));
    let mut text = String::new();
    let trigraph = |(at, _): (usize, &str)| {
        let third = source[at..].strip_prefix("??")?.chars().next()?;
        Some((at, 3, "#[\\]^{|}~".chars().nth("=(/)'<!>-".find(third)?)?))
    };
    let replaced = trigraphs.then(|| source.match_indices('?').filter_map(trigraph)).into_iter().flatten();
    for (at, length, meant) in source.match_indices('\\').map(|(at, _)| (at, 1, '\\')).merge(replaced) {
        // Like GCC, allow blanks after the backslash.
        let after = source[at + length..].trim_start_matches([' ', '\t']);
        let next_line =
            ["\r\n", "\n", "\r"].iter().find_map(|end| after.strip_prefix(end)).filter(|_| meant == '\\');
        if next_line.is_some() || length > 1 {
            text.push_str(&source[copied..at]);
            text.extend(next_line.is_none().then_some(meant));
            copied = next_line.map_or(at + length, |rest| source.len() - rest.len());
            gaps.push(Gap { at: text.len(), removed: copied - text.len() });
        }
    }
    if text.is_empty() {
        return (Cow::Borrowed(&source[copied..]), gaps);
    }
    text.push_str(&source[copied..]);
    (Cow::Owned(text), gaps)
}
