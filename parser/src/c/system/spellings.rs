//! Writes what some macros of glibc and GCC expand to as the plain call that they stand for.
//!
//! `isdigit(c)` would be a look into the library's tables, `atomic_load(p)` would take the address of
//! a temporary, and `assert` would name its file and line, so that no two files could fail alike.
//! A spelling that is not listed keeps its own meaning.

use itertools::Itertools;
use presv_ir::FileId;

use crate::c::preprocess::Unit;
use crate::c::token::{Kind, Names, Symbol, Token};
use crate::c::{fault, lexer};

/// Pairs of lines: tokens with a space between each two, and what replaces them. `@1` stands for any
/// tokens whose brackets match, up to the next token of the line.
const SPELLINGS: &str = include_str!("spellings.txt");
const VARIANTS: [(&str, &str); 2] = [
    ("{class}", "alnum alpha blank cntrl digit graph lower print punct space upper xdigit"),
    ("{case}", "lower upper"),
];
/// Before C23, the headers define these.
const C23_KEYWORDS: [(&str, &str); 8] = [
    ("bool", "_Bool"),
    ("true", "((_Bool) 1)"),
    ("false", "((_Bool) 0)"),
    ("nullptr", "((void *) 0)"),
    ("alignas", "_Alignas"),
    ("alignof", "_Alignof"),
    ("static_assert", "_Static_assert"),
    ("thread_local", "_Thread_local"),
];
/// Within this many spellings, one is left as it is.
const DEEPEST: usize = 64;

struct Rule {
    pattern: Vec<Part<Symbol>>,
    replacement: Vec<Part<Token>>,
}

#[derive(Clone, Copy)]
enum Part<Word> {
    Word(Word),
    Hole(usize),
}

type Holes<'t> = [Option<&'t [Token]>; 6];

pub(super) fn restore(unit: &mut Unit) {
    let mut occurs = vec![false; unit.names.count()];
    unit.tokens
        .iter()
        .filter(|token| spells(token, token.text))
        .for_each(|token| occurs[token.text.index()] = true);
    let mut rules = Vec::new();
    for (pattern, replacement) in
        SPELLINGS.lines().tuples().chain(C23_KEYWORDS.into_iter().filter(|_| unit.is_c23))
    {
        let (mark, words) =
            VARIANTS.into_iter().find(|(mark, _)| pattern.contains(mark)).unwrap_or(("{}", ""));
        let variant = |word| Rule::new(pattern, replacement, (mark, word), &occurs, &mut unit.names);
        rules.extend(words.split(' ').filter_map(variant));
    }
    if !rules.is_empty() {
        let mut restored = Vec::with_capacity(unit.tokens.len());
        rewrite(&unit.tokens, &rules, 0, &mut restored);
        unit.tokens = restored;
    }
}

fn rewrite(mut tokens: &[Token], rules: &[Rule], depth: usize, output: &mut Vec<Token>) {
    while let Some(&first) = tokens.first() {
        let Some((rule, (holes, rest))) =
            rules.iter().filter(|_| depth < DEEPEST).find_map(|rule| Some((rule, rule.matches(tokens)?)))
        else {
            output.push(first);
            tokens = &tokens[1..];
            continue;
        };
        for part in &rule.replacement {
            match *part {
                Part::Word(word) => output.push(Token { span: first.span, system: first.system, ..word }),
                Part::Hole(hole) => rewrite(holes[hole].unwrap_or_default(), rules, depth + 1, output),
            }
        }
        tokens = rest;
    }
}

impl Rule {
    /// `None` if the unit lacks one of its words.
    fn new(
        pattern: &str,
        replacement: &str,
        (mark, variant): (&str, &str),
        occurs: &[bool],
        names: &mut Names,
    ) -> Option<Rule> {
        let find = |word: &str| {
            names.find(word).filter(|word| occurs.get(word.index()) == Some(&true)).map(Part::Word)
        };
        let part = |word: &str| match word.strip_prefix('@') {
            Some(hole) => hole.parse().ok().map(Part::Hole),
            None if word.contains(mark) => find(&word.replace(mark, variant)),
            None => find(word),
        };
        let pattern = pattern.split(' ').map(part).collect::<Option<_>>()?;
        let tokens = lexer::tokenize(&replacement.replace(mark, variant), FileId(0), false, names).ok()?;
        let (mut tokens, mut replacement) = (tokens.into_iter(), Vec::new());
        while let Some(token) = tokens.next() {
            replacement.push(match token.kind {
                Kind::Stray => Part::Hole(names[tokens.next()?.text].parse().ok()?),
                _ => Part::Word(Token { starts_line: false, ..token }),
            });
        }
        Some(Rule { pattern, replacement })
    }

    /// If the tokens start with the pattern: what its holes stand for, and the tokens after it.
    fn matches<'t>(&self, mut tokens: &'t [Token]) -> Option<(Holes<'t>, &'t [Token])> {
        let mut holes = Holes::default();
        for (at, part) in self.pattern.iter().enumerate() {
            match (*part, self.pattern.get(at + 1)) {
                (Part::Word(word), _) => _ = tokens.split_off_first().filter(|token| spells(token, word))?,
                (Part::Hole(hole), Some(&Part::Word(end))) => {
                    let (inside, rest) = tokens.split_at(length_before(tokens, end)?);
                    let spelling =
                        |token: &Token| (token.kind, Some(token.text).filter(|&text| spells(token, text)));
                    let first = holes[hole].replace(inside).unwrap_or(inside);
                    tokens = first.iter().map(spelling).eq(inside.iter().map(spelling)).then_some(rest)?;
                }
                (Part::Hole(_), _) => return None,
            }
        }
        Some((holes, tokens))
    }
}

fn spells(token: &Token, word: Symbol) -> bool {
    token.text == word && !matches!(token.kind, Kind::SharedParen | Kind::Repeat)
}

/// The number of tokens before the first `end` outside brackets.
fn length_before(tokens: &[Token], end: Symbol) -> Option<usize> {
    let mut depth = 0usize;
    for (at, token) in tokens.iter().enumerate() {
        match token.kind {
            _ if depth == 0 && spells(token, end) => return Some(at),
            _ if depth > fault::NESTING => return None,
            Kind::LeftParen | Kind::SharedParen | Kind::LeftBracket | Kind::LeftBrace => depth += 1,
            Kind::RightParen | Kind::RightBracket | Kind::RightBrace => depth = depth.checked_sub(1)?,
            _ => {}
        }
    }
    None
}
