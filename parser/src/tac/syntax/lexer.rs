//! Turns text into tokens, and settles what the grammar cannot tell with one token of look-ahead:
//! casts, the edges of a PHI node, and operators that start with a letter.

use std::ops::Range;

use logos::Logos;

use super::span;
use super::types::{ODD_WIDTH, is_type_word};
use crate::tac::Fault;

pub(super) type Spanned<'t> = (u32, Token<'t>, u32);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Token<'t> {
    Name(&'t str),
    Number(&'t str),
    Text(Vec<u8>),
    Label(&'t str),
    Named(&'t str),
    /// Members after a subscript, without the first dot.
    Member(&'t str),
    /// The block number after an argument of a PHI node.
    Edge(&'t str),
    /// Stands before a declaration, and has no text.
    Declaration,
    /// The parenthesis that opens a cast.
    Cast,
    Relation(&'static str),
    Equality(&'static str),
    Shift(&'static str),
    Quotient(&'static str),
    Symbol(&'static str),
}

const KEYWORDS: [&str; 8] = ["if", "else", "goto", "switch", "case", "default", "return", "PHI"];

/// Each before those that it starts with.
const SYMBOLS: [&str; 37] = [
    "#pragma", "/[ex]", "...", "<<", ">>", "<=", ">=", "<>", "==", "!=", "&&", "||", "#", "(", ")", "[", "]",
    "{", "}", "<", ">", ",", ";", ":", "?", "=", "+", "-", "*", "/", "%", "&", "|", "^", "~", "!", "@",
];

/// Rotations, and comparisons that tell of NaN. They are names unless an operand comes before them.
const LETTERED: [&str; 9] = ["r<<", "r>>", "u<=", "u>=", "u==", "u<", "u>", "unord", "ord"];

#[derive(Logos)]
#[logos(skip r"[ \t\r\n\f\u{feff}]+")]
enum Raw {
    #[regex(r"\.?[A-Za-z_$\u{A1}-\u{FEFE}\u{10000}-\u{EFFFD}](\.?[A-Za-z0-9_$\u{A1}-\u{FEFE}\u{10000}-\u{EFFFD}])*")]
    Word,
    #[regex(r"\.?[0-9]([0-9A-Za-z]|\.[0-9A-Za-z]?)*")]
    Number,
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    Text,
}

/// The tokens of a part of `text`. GCC's remarks in square brackets are dropped.
pub(super) fn tokens(text: &str, part: Range<usize>, is_dump: bool) -> Result<Vec<Spanned<'_>>, Fault> {
    let mut tokens: Vec<Spanned> = Vec::new();
    let mut at = part.start;
    loop {
        let rest = text[at..part.end].trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let start = part.end - rest.len();
        if rest.is_empty() {
            return Ok(tokens);
        }
        let previous = tokens.last().map(|(_, token, _)| token);
        let detached = start > at || at == part.start;
        let unexpected = |what| Fault::invalid(span(start as u32, start as u32 + 1), what);
        let (token, length) = match skipped(rest, previous, is_dump, detached) {
            Some(length) => (None, length),
            None if rest.starts_with("/*") => return Err(unexpected("the comment never ends".to_owned())),
            None => next(rest, previous, is_dump).map(|(token, length)| (Some(token), length)).ok_or_else(
                || {
                    unexpected(format!(
                        "unexpected character `{}`",
                        rest.chars().take(1).collect::<String>().escape_debug()
                    ))
                },
            )?,
        };
        at = start + length;
        tokens.extend(token.map(|token| (start as u32, token, at as u32)));
    }
}

/// Readies the tokens of one statement or declaration for the grammar.
pub(super) fn classify<'t>(item: &[Spanned<'t>]) -> Vec<Spanned<'t>> {
    let token = |at: usize| item.get(at).map(|(_, token, _)| token);
    let assigns = item.iter().any(|(_, token, _)| *token == Token::Symbol("="));
    let declares = match (token(0), token(1)) {
        (Some(Token::Name(_)), Some(Token::Name(_) | Token::Symbol("*"))) => true,
        (Some(Token::Name(first)), Some(Token::Symbol("["))) => !assigns || is_type_word(first),
        _ => false,
    };
    let mut ready = Vec::with_capacity(item.len() + 1);
    ready.extend(item.first().filter(|_| declares).map(|&(start, ..)| (start, Token::Declaration, start)));
    let mut at = 0;
    while let Some((start, current, end)) = item.get(at) {
        let is_called = matches!(ready.last(), Some((_, Token::Name(_) | Token::Symbol("if" | "switch"), _)));
        match (current, token(at + 1), token(at + 2)) {
            (Token::Symbol("("), Some(&Token::Number(block)), Some(Token::Symbol(")")))
                if token(0) == Some(&Token::Symbol("#")) =>
            {
                ready.push((*start, Token::Edge(block), item[at + 2].2));
                at += 2;
            }
            // `MEM <T> [p]` is `MEM[(T *) p]`.
            (Token::Name("MEM"), Some(Token::Symbol("<")), _) => {
                let length = item[at..].iter().position(|(_, token, _)| *token == Token::Symbol(">"));
                let Some(close) = length
                    .map(|length| at + length)
                    .filter(|close| token(close + 1) == Some(&Token::Symbol("[")))
                else {
                    return item.to_vec();
                };
                let made = |token| (*end, token, *end);
                ready.extend([item[at].clone(), made(Token::Symbol("[")), made(Token::Cast)]);
                ready.extend(
                    item[at + 2..close].iter().cloned().chain(["*", ")"].map(Token::Symbol).map(made)),
                );
                at = close + 1;
            }
            (Token::Symbol("("), ..) if !is_called && is_cast(&item[at + 1..]) => {
                ready.push((*start, Token::Cast, *end));
            }
            _ => ready.push(item[at].clone()),
        }
        at += 1;
    }
    ready
}

/// Do the tokens after a parenthesis spell a type?
fn is_cast(after: &[Spanned]) -> bool {
    let Some((_, Token::Name(first), _)) = after.first() else { return false };
    let mut rest = after[1..].iter().map(|(_, token, _)| token);
    let mut last = None;
    let closer = rest.find(|token| {
        let inside =
            matches!(token, Token::Name(_) | Token::Number(_) | Token::Symbol("*" | "[" | "]" | ":"));
        last = if inside { Some(*token) } else { last };
        !inside
    });
    let before_operand = matches!(rest.next(), Some(Token::Name(_) | Token::Number(_)));
    closer == Some(&Token::Symbol(")"))
        && (is_type_word(first) || last == Some(&Token::Symbol("*")) || before_operand)
}

/// The length of the comment or remark that `rest` starts with.
fn skipped(rest: &str, previous: Option<&Token>, is_dump: bool, detached: bool) -> Option<usize> {
    if rest.starts_with("//") || (rest.starts_with(";;") && detached) {
        return Some(rest.find('\n').unwrap_or(rest.len()));
    }
    // GCC marks a constant that it got by wrapping around.
    if is_dump && rest.starts_with("(OVF)") && matches!(previous, Some(Token::Number(_))) {
        return Some("(OVF)".len());
    }
    if let Some(comment) = rest.strip_prefix("/*") {
        return comment.find("*/").map(|end| end + 4);
    }
    if !rest.starts_with('[') {
        return None;
    }
    let after_operand = matches!(previous, Some(Token::Name(_) | Token::Text(_) | Token::Symbol(")" | "]")));
    let inside = &rest[..rest.find([']', '\n']).map_or(rest.len(), |end| end + 1)];
    let is_remark = match is_dump {
        true if inside.starts_with("[(") => false,
        true => detached || !after_operand || inside.matches(':').count() > 1,
        false => matches!(previous, Some(Token::Label(_) | Token::Symbol(";"))),
    };
    is_remark.then_some(inside.len())
}

fn next<'t>(rest: &'t str, previous: Option<&Token>, is_dump: bool) -> Option<(Token<'t>, usize)> {
    if matches!(previous, Some(Token::Name(word)) if !is_type_word(word))
        || matches!(previous, Some(Token::Number(_)))
    {
        let spaced = |symbol: &&str| rest.strip_prefix(symbol).is_some_and(|after| after.starts_with(' '));
        if let Some(symbol) = LETTERED.into_iter().find(spaced) {
            return Some((operator(symbol), symbol.len()));
        }
    }
    if let Some(length) = label_length(rest).filter(|_| !matches!(previous, Some(Token::Named(_)))) {
        return Some((Token::Label(&rest[..length]), length));
    }
    if rest.starts_with(ODD_WIDTH) {
        let length = rest.find('>')? + 1;
        return Some((Token::Name(&rest[..length]), length));
    }
    if let Some(symbol) = SYMBOLS.into_iter().find(|symbol| rest.starts_with(symbol)) {
        return Some((operator(symbol), symbol.len()));
    }
    let mut lexer = Raw::lexer(rest);
    let raw = lexer.next()?.ok()?;
    let (word, mut length) = (lexer.slice(), lexer.span().end);
    let token = match raw {
        Raw::Text => Token::Text(unescaped(&word[1..length - 1])),
        Raw::Number => {
            if word.ends_with(['e', 'E']) && !word.starts_with("0x") && rest[length..].starts_with(['+', '-'])
            {
                length += 1 + rest[length + 1..].bytes().take_while(u8::is_ascii_alphanumeric).count();
            }
            Token::Number(&rest[..length])
        }
        Raw::Word if matches!(word, "Inf" | "Nan") => Token::Number(word),
        Raw::Word if word.starts_with('.') && !is_dump && previous == Some(&Token::Symbol("]")) => {
            Token::Member(&word[1..])
        }
        Raw::Word if word.ends_with("_EXPR") && !word.contains(['$', '.']) => Token::Named(word),
        Raw::Word if super::unversioned(word).is_some() && rest[length..].starts_with("(D)") => {
            length += 3;
            Token::Name(&rest[..length])
        }
        Raw::Word => {
            KEYWORDS.into_iter().find(|&keyword| keyword == word).map_or(Token::Name(word), Token::Symbol)
        }
    };
    Some((token, length))
}

/// A name as it is written: after a `$`, if the reader would take it for something else.
pub(in crate::tac) fn escaped(name: &str) -> String {
    let is_reserved = KEYWORDS.contains(&name)
        || LETTERED.contains(&name)
        || is_type_word(name)
        || matches!(name, "Inf" | "Nan" | "MEM")
        || name.ends_with("_EXPR")
        || super::unversioned(name) == Some("");
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || !c.is_ascii());
    if is_reserved || !starts_well { format!("${name}") } else { name.to_owned() }
}

fn operator(symbol: &'static str) -> Token<'static> {
    match symbol {
        "<=" | ">=" | "<>" | "u<" | "u<=" | "u>" | "u>=" | "unord" | "ord" => Token::Relation(symbol),
        "==" | "!=" | "u==" => Token::Equality(symbol),
        "<<" | ">>" | "r<<" | "r>>" => Token::Shift(symbol),
        "/" | "%" | "/[ex]" => Token::Quotient(symbol),
        _ => Token::Symbol(symbol),
    }
}

/// The length of a label such as `<bb 2>`, `<bb2>`, `<L3>` or `<D.1990>`.
fn label_length(rest: &str) -> Option<usize> {
    let number = ["<bb ", "<bb", "<L", "<D."].into_iter().find_map(|opening| rest.strip_prefix(opening))?;
    let after = number.trim_start_matches(|c: char| c.is_ascii_digit());
    (after.len() < number.len() && after.starts_with('>')).then(|| rest.len() - after.len() + 1)
}

fn unescaped(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    while let [first, after @ ..] = rest {
        rest = after;
        if *first != b'\\' {
            bytes.push(*first);
            continue;
        }
        // GCC writes exactly two hexadecimal digits, whatever follows.
        let (radix, skip, most) = if rest.starts_with(b"x") { (16, 1, 2) } else { (8, 0, 3) };
        let digits: Vec<_> =
            rest[skip..].iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix)).collect();
        bytes.push(match (rest.first(), digits.is_empty()) {
            (_, false) => digits.iter().fold(0, |value, digit| value * radix + digit) as u8,
            (Some(letter), _) => {
                b"abtnvfr".iter().position(|known| known == letter).map_or(*letter, |at| 7 + at as u8)
            }
            (None, _) => b'\\',
        });
        rest = rest.get((skip + digits.len()).max(1)..).unwrap_or_default();
    }
    bytes
}
