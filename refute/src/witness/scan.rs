//! Finds the names in a C text that the blocks do not keep, but that clash when it is included twice.
//!
//! It reads the text as it stands, without preprocessing. A name too many does no harm.

use std::collections::BTreeSet;

const TYPE_WORDS: [&str; 9] =
    ["void", "char", "short", "int", "long", "float", "double", "unsigned", "signed"];

#[derive(Default)]
pub(super) struct Names {
    pub(super) macros: BTreeSet<String>,
    /// What `#include <...>` names, in order.
    pub(super) headers: Vec<String>,
    pub(super) typedefs: BTreeSet<String>,
    /// Tags and enumeration constants.
    pub(super) others: BTreeSet<String>,
    pub(super) is_included_once: bool,
    /// The definitions that choose what the system's headers declare.
    pub(super) features: Vec<String>,
}

pub(super) fn scan(text: &str) -> Names {
    let (mut names, mut code) = (Names::default(), Vec::new());
    for line in lines(text) {
        let words: Vec<_> = line.iter().map(|&(_, word)| word).collect();
        match words[..] {
            ["#", "define", name, ref value @ ..]
                if name.starts_with('_') && (name.ends_with("_SOURCE") || name.ends_with("_BITS")) =>
            {
                names.features.push(format!("#ifndef {name}\n#define {name} {}\n#endif\n", value.concat()))
            }
            ["#", "define" | "undef", name, ..] => _ = names.macros.insert(name.to_owned()),
            ["#", "include", "<", ref path @ .., ">"] => names.headers.push(path.concat()),
            ["#", "pragma", "once"] => names.is_included_once = true,
            ["#", ..] => {}
            _ => code.extend(line),
        }
    }
    let code = without_attributes(code);
    let word = |at: usize| code.get(at).map_or("", |&(_, word)| word);
    // The open brackets, with `e` for the brace of an enumeration.
    let (mut open, mut in_typedef) = (String::new(), false);
    for (at, &(_, this)) in code.iter().enumerate() {
        let (second_last, last, next) = (word(at.wrapping_sub(2)), word(at.wrapping_sub(1)), word(at + 1));
        match this {
            "{" if last == "enum" || second_last == "enum" => open.push('e'),
            "{" | "(" | "[" => open.push_str(this),
            "}" | ")" | "]" => _ = open.pop(),
            "typedef" | ";" if open.is_empty() => in_typedef = this == "typedef",
            _ if !this.starts_with(|first: char| first.is_alphabetic() || first == '_')
                || this.starts_with("__") => {}
            _ if TYPE_WORDS.contains(&this) => {}
            _ if matches!(last, "struct" | "union" | "enum") => {
                names.others.extend((next == "{").then(|| this.to_owned()))
            }
            _ if open.ends_with('e') => {
                names.others.extend(matches!(last, "{" | ",").then(|| this.to_owned()))
            }
            _ if in_typedef => {
                let ends = matches!(next, ";" | "," | "[") || (next == "(" && word(at + 2) != "*");
                let is_declared =
                    (open.is_empty() && ends) || (open == "(" && (second_last, last) == ("(", "*"));
                names.typedefs.extend((is_declared && !is_standard_type(this)).then(|| this.to_owned()));
            }
            _ => {}
        }
    }
    names
}

fn without_attributes(mut code: Vec<(usize, &str)>) -> Vec<(usize, &str)> {
    let mut depth = None;
    code.retain(|&(_, word)| {
        let is_code = depth.is_none() && word != "__attribute__";
        depth = match (depth, word) {
            (None, "__attribute__") => Some(0),
            (Some(..=1), ")") => None,
            (_, "(") => depth.map(|depth| depth + 1),
            (_, ")") => depth.map(|depth| depth - 1),
            _ => depth,
        };
        is_code
    });
    code
}

/// The offsets at which a word stands outside of directives.
pub(super) fn mentions(text: &str, word: &str) -> Vec<usize> {
    let code = lines(text).into_iter().filter(|line| line.first().is_none_or(|first| first.1 != "#"));
    code.flatten().filter(|token| token.1 == word).map(|token| token.0).collect()
}

/// A file that defines one of these does so for systems whose headers do not.
fn is_standard_type(name: &str) -> bool {
    let stem =
        name.strip_suffix("_t").unwrap_or_default().trim_end_matches(|last: char| last.is_ascii_digit());
    matches!(stem, "int" | "uint" | "size" | "ssize" | "intptr" | "uintptr")
}

/// The logical lines, as words and single marks with their offsets. Comments and literals are left out.
fn lines(text: &str) -> Vec<Vec<(usize, &str)>> {
    let (mut lines, mut line, mut at) = (Vec::new(), Vec::new(), 0);
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let is_word = |character: char| character.is_alphanumeric() || matches!(character, '_' | '$');
        at += match first {
            '\n' => {
                lines.push(std::mem::take(&mut line));
                1
            }
            '\\' if rest[1..].trim_start_matches('\r').starts_with('\n') => {
                rest.find('\n').map_or(1, |end| end + 1)
            }
            '/' if rest.starts_with("//") => rest.find('\n').unwrap_or(rest.len()),
            '/' if rest.starts_with("/*") => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
            '"' | '\'' => {
                let mut escaped = false;
                let closes = |character: char| {
                    let closes = !escaped && (character == first || character == '\n');
                    escaped = !escaped && character == '\\';
                    closes
                };
                rest[1..]
                    .find(closes)
                    .map_or(rest.len(), |end| end + 1 + usize::from(rest[end + 1..].starts_with(first)))
            }
            _ if first.is_whitespace() || first == '\u{feff}' => first.len_utf8(),
            _ => {
                let length = if is_word(first) {
                    rest.find(|next| !is_word(next)).unwrap_or(rest.len())
                } else {
                    first.len_utf8()
                };
                line.push((at, &rest[..length]));
                length
            }
        };
    }
    lines.push(line);
    lines
}
