//! The pragmas that set something for the text after them, or mark a stretch of it.
//!
//! They may stand between any two tokens, so the grammar never sees them.

use presv_ir::Span;

use crate::c::preprocess::Unit;
use crate::c::syntax::ast::Tokens;
use crate::c::token::Kind;

#[derive(Default)]
pub(super) struct Pragmas<'a> {
    /// What holds from each position on.
    changes: Vec<(u32, Settings<'a>)>,
    /// From each `#pragma scop` to its `#pragma endscop`.
    scops: Vec<(u32, Span)>,
    /// The names of `#pragma weak`, each with the one that it is made an alias of.
    pub weak: Vec<(&'a str, Option<&'a str>, Span)>,
}

#[derive(Clone, Default)]
pub(super) struct Settings<'a> {
    /// The greatest alignment of a member.
    pub packing: Option<u64>,
    pub visibility: Option<&'a str>,
    /// The processor features of `#pragma GCC target`.
    pub target: std::rc::Rc<str>,
}

impl<'a> Pragmas<'a> {
    pub fn of(unit: &'a Unit) -> Pragmas<'a> {
        let (mut pragmas, mut now, mut scop) = (Pragmas::default(), Settings::default(), None);
        let (mut packings, mut visibilities, mut targets) = (Vec::new(), Vec::new(), Vec::new());
        for (start, at) in unit.tokens.iter().zip(0..).filter(|(token, _)| token.kind == Kind::PragmaStart) {
            let tokens =
                unit.tokens[at as usize + 1..].iter().take_while(|token| token.kind != Kind::PragmaEnd);
            let words = tokens.filter(|token| matches!(token.kind, Kind::Name | Kind::Number | Kind::String));
            match &words.map(|word| &unit.names[word.text]).collect::<Vec<_>>()[..] {
                ["scop", ..] => scop = Some(at),
                ["endscop", ..] => {
                    pragmas.scops.extend(scop.take().map(|from| (from, unit.span(Tokens::new(from, at + 2)))))
                }
                ["weak", name, other @ ..] => pragmas.weak.push((name, other.first().copied(), start.span)),
                ["pack", arguments @ ..] => now.packing = pack(now.packing, arguments, &mut packings),
                ["GCC", "visibility", "push", visibility] => {
                    visibilities.push(now.visibility.replace(visibility))
                }
                ["GCC", "visibility", "pop"] => now.visibility = visibilities.pop().flatten(),
                ["GCC", "target", features @ ..] if now.target.len() < crate::c::fault::WORD_LENGTH => {
                    now.target = format!("{},{}", now.target, features.join(",")).into()
                }
                ["GCC", "push_options"] => targets.push(now.target.clone()),
                ["GCC", "pop_options"] => now.target = targets.pop().unwrap_or(now.target),
                ["GCC", "reset_options"] => now.target = Default::default(),
                _ => continue,
            }
            pragmas.changes.push((at, now.clone()));
        }
        pragmas
    }

    pub fn at(&self, position: u32) -> Settings<'a> {
        let before = &self.changes[..self.changes.partition_point(|(at, _)| *at < position)];
        before.last().map(|(_, settings)| settings.clone()).unwrap_or_default()
    }

    pub fn scops_in(&self, tokens: Tokens) -> Vec<Span> {
        let rest = &self.scops[self.scops.partition_point(|(at, _)| *at < tokens.start)..];
        rest.iter().take_while(|(at, _)| *at < tokens.end).map(|&(_, span)| span).collect()
    }
}

/// The packing after `#pragma pack(arguments)`. Like GCC, it ignores one that is malformed.
fn pack<'a>(
    now: Option<u64>,
    arguments: &[&'a str],
    saved: &mut Vec<(Option<&'a str>, Option<u64>)>,
) -> Option<u64> {
    let is_number = |word: &&str| word.starts_with(|first: char| first.is_ascii_digit());
    let name = arguments.iter().copied().skip(1).find(|word| !is_number(word));
    let number = arguments.iter().copied().find(is_number).map(crate::c::literal::number);
    let stated = match number.map(|number| number.ok()?.as_integer()) {
        None => now,
        Some(Some(0)) => None,
        Some(Some(bytes @ (1 | 2 | 4 | 8 | 16))) => Some(bytes as u64),
        Some(_) => return now,
    };
    match arguments.first() {
        None => None,
        Some(&"push") => {
            saved.push((name, now));
            stated
        }
        Some(&"pop") => {
            if let Some(at) = saved.iter().rposition(|(other, _)| name.is_some() && *other == name) {
                saved.truncate(at + 1);
            }
            saved.pop().map_or(now, |(_, packing)| packing)
        }
        Some(_) => stated,
    }
}
