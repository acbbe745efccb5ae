//! Drops the declarations of the system's headers that nothing uses, so that only the rest is parsed.
//!
//! A declaration stays if it defines something for the linker, or if code that stays mentions one of
//! its names, in any role. Keeping too much is harmless.

use std::ops::Range;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::c::preprocess::Unit;
use crate::c::syntax::keywords;
use crate::c::token::{Kind, Symbol, Token, closing};

/// A declaration, a function or a pragma at file scope, all from the system's headers.
#[derive(Default)]
struct Item {
    tokens: Range<usize>,
    /// Its declarators, tags and enumerators.
    names: SmallVec<[Symbol; 2]>,
    is_needed: bool,
    /// For an `extern inline` function: where its `extern` stands.
    inline_only: Option<usize>,
}

pub(super) fn unused_declarations(unit: &mut Unit) {
    if !unit.tokens.iter().any(|token| token.system) {
        return;
    }
    let mut scanner = Scanner { unit, kinds: keywords::kinds(unit) };
    let (mut items, mut pending, mut kept) = (Vec::new(), Vec::new(), Vec::new());
    let mut declaring = FxHashMap::<Symbol, SmallVec<[usize; 1]>>::default();
    let mut start = 0;
    while start < unit.tokens.len() {
        let tokens = start..scanner.end_of_item(start);
        start = tokens.end;
        if !(unit.tokens[tokens.start].system && unit.tokens[tokens.end - 1].system) {
            pending.push(tokens);
            continue;
        }
        let item = scanner.item(tokens);
        // A header gives a library function such a body only for speed, or to check its arguments.
        if item.inline_only.is_some() && item.names.last().is_some_and(|name| declaring.contains_key(name)) {
            continue;
        }
        if item.is_needed {
            pending.push(item.tokens);
        } else {
            item.names.iter().for_each(|&name| declaring.entry(name).or_default().push(items.len()));
            items.push(Some(item));
        }
    }
    let make_static = unit.names.intern("static");
    while let Some(tokens) = pending.pop() {
        for at in tokens.clone() {
            let Token { kind: Kind::Name, text, .. } = unit.tokens[at] else { continue };
            let plain = unit.names[text].strip_prefix("__builtin_").and_then(|plain| unit.names.find(plain));
            for item in declaring
                .remove(&plain.unwrap_or(text))
                .into_iter()
                .flatten()
                .filter_map(|item| items[item].take())
            {
                // No library has this one, so every call is inlined.
                item.inline_only.inspect(|&at| unit.tokens[at].text = make_static);
                pending.push(item.tokens);
            }
        }
        kept.push(tokens);
    }
    kept.sort_unstable_by_key(|tokens| tokens.start);
    unit.tokens = kept.into_iter().flat_map(|tokens| &unit.tokens[tokens]).copied().collect();
}

struct Scanner<'a> {
    unit: &'a Unit,
    /// By symbol: its keyword's kind, `TypeName` for a typedef of the system, or `Name`.
    kinds: Vec<Kind>,
}

impl Scanner<'_> {
    /// The position after the `;`, the function's body or the pragma that comes first at file scope.
    fn end_of_item(&self, start: usize) -> usize {
        let tokens = &self.unit.tokens;
        let (mut depth, mut group, mut is_body) = (0usize, start, false);
        let is_last = |at: &usize| match tokens[*at].kind {
            Kind::LeftParen | Kind::SharedParen | Kind::LeftBracket | Kind::LeftBrace => {
                if depth == 0 {
                    let follows_attribute = group > start && self.kind(group - 1) == Kind::Attribute;
                    is_body = *at > start && tokens[at - 1].kind == Kind::RightParen && !follows_attribute;
                    group = *at;
                }
                depth += 1;
                false
            }
            kind @ (Kind::RightParen | Kind::RightBracket | Kind::RightBrace) => {
                depth = depth.saturating_sub(1);
                depth == 0 && is_body && kind == Kind::RightBrace
            }
            Kind::Semicolon => depth == 0,
            Kind::PragmaEnd => matches!(tokens[start].kind, Kind::PragmaStart | Kind::Requires),
            _ => false,
        };
        (start..tokens.len()).find(is_last).map_or(tokens.len(), |last| last + 1)
    }

    fn item(&mut self, range: Range<usize>) -> Item {
        let (tokens, names) = (&self.unit.tokens[..range.end], &self.unit.names);
        let mut item = Item { tokens: range.clone(), ..Item::default() };
        if tokens[range.start].kind == Kind::PragmaStart {
            // The compiler's own pragmas there are undone before the header ends.
            item.is_needed = !matches!(&names[tokens[range.start + 1].text], "GCC" | "clang" | "omp");
            return item;
        }
        let has_body = tokens[range.end - 1].kind == Kind::RightBrace;
        let (mut class, mut is_inline, mut has_type, mut has_name) = (None, false, false, false);
        let (mut declarators, mut has_object) = (SmallVec::<[Symbol; 2]>::new(), false);
        let (mut at, mut braces, mut in_enum) = (range.start, 0usize, false);
        while at < range.end && !(has_body && has_name) {
            let (text, next) = (tokens[at].text, tokens.get(at + 1).map_or(Kind::End, |next| next.kind));
            match self.kind(at) {
                Kind::StaticAssert if braces == 0 => break,
                Kind::Asm if at == range.start => item.is_needed = true,
                kind @ (Kind::Attribute | Kind::Asm | Kind::TypeOf | Kind::AtomicOf)
                    if next == Kind::LeftParen =>
                {
                    let end = closing(tokens, at + 1).unwrap_or(at);
                    item.is_needed |=
                        (at..end).any(|at| matches!(self.word(at), "constructor" | "destructor"));
                    has_type |= matches!(kind, Kind::TypeOf | Kind::AtomicOf);
                    at = end;
                }
                kind @ (Kind::Record | Kind::Enum) => {
                    while self.kind(at + 1) == Kind::Attribute {
                        at = closing(tokens, at + 2).unwrap_or(at + 1);
                    }
                    let is_tagged = matches!(self.kind(at + 1), Kind::Name | Kind::TypeName);
                    at += usize::from(is_tagged);
                    if is_tagged && matches!(self.kind(at + 1), Kind::LeftBrace | Kind::Semicolon) {
                        item.names.push(tokens[at].text);
                    }
                    (has_type, in_enum) = (true, kind == Kind::Enum && self.kind(at + 1) == Kind::LeftBrace);
                }
                Kind::LeftBrace => braces += 1,
                Kind::RightBrace => (braces, in_enum) = (braces.saturating_sub(1), false),
                Kind::Name if in_enum && matches!(tokens[at - 1].kind, Kind::LeftBrace | Kind::Comma) => {
                    item.names.push(text);
                }
                _ if braces > 0 => {}
                Kind::LeftParen | Kind::LeftBracket if has_name => at = closing(tokens, at).unwrap_or(at),
                Kind::Comma => has_name = false,
                Kind::Equals => item.is_needed |= class.is_none_or(|class| self.word(class) != "static"),
                Kind::StorageWord => match self.word(at) {
                    "typedef" | "extern" | "static" => class = Some(at),
                    word => is_inline |= word == "inline",
                },
                Kind::TypeWord | Kind::TypeName if !has_type => has_type = true,
                // A header may define a name such as `_Float128` for a compiler that lacks it.
                Kind::TypeWord if next != Kind::Semicolon => {}
                Kind::Name | Kind::TypeName | Kind::TypeWord if !has_name => {
                    declarators.push(text);
                    (has_name, has_object) = (true, has_object || next != Kind::LeftParen);
                }
                _ => {}
            }
            at += 1;
        }
        match class.map(|at| self.word(at)) {
            Some("typedef") => {
                let new = declarators.iter().map(|name| name.index());
                new.for_each(|name| {
                    if self.kinds[name] == Kind::Name {
                        self.kinds[name] = Kind::TypeName;
                    }
                });
            }
            Some("static") => {}
            Some(_) if has_body && is_inline => item.inline_only = class,
            Some(_) => item.is_needed |= has_body,
            None => item.is_needed |= has_object || (has_body && !is_inline),
        }
        item.names.extend(declarators);
        item
    }

    fn kind(&self, at: usize) -> Kind {
        match self.unit.tokens.get(at) {
            Some(&Token { kind: Kind::Name, text, .. }) => self.kinds[text.index()],
            token => token.map_or(Kind::End, |token| token.kind),
        }
    }

    /// The spelling of a name, without the underscores around it.
    fn word(&self, at: usize) -> &str {
        self.unit.names.spelling(&self.unit.tokens[at]).trim_matches('_')
    }
}
