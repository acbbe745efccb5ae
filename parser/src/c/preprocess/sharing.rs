//! Keeps nested `min` and `max` from doubling in size at each level.
//!
//! In a macro that is a formula, a second `(argument)` becomes one `Repeat` token that refers to
//! the first, whose `(` becomes a `SharedParen`. This is only a shorter way to write the same
//! tokens: [`write_out`] undoes it, and an argument with effects still has them twice.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use crate::c::fault::{self, Fault};
use crate::c::token::{Kind, Symbol, Token, closing};

/// The tokens with every `Repeat` replaced by what it stands for.
pub fn write_out(tokens: &[Token]) -> Result<Cow<'_, [Token]>, Fault> {
    if !tokens.iter().any(|token| token.kind == Kind::Repeat) {
        return Ok(Cow::Borrowed(tokens));
    }
    let mut written = Vec::new();
    let mut starts = FxHashMap::<Symbol, usize>::default();
    for &token in tokens {
        if token.kind == Kind::SharedParen {
            starts.insert(token.text, written.len());
        }
        let start = starts.get(&token.text).filter(|_| token.kind == Kind::Repeat);
        match start.and_then(|&start| Some(start..=closing(&written, start)?)) {
            Some(group) => {
                let copy = written.len();
                written.extend_from_within(group);
                written[copy].after_space = token.after_space;
            }
            None => written.push(token),
        }
        if written.len() > fault::TOKENS {
            return Err(Fault::past_limit(token.span, "the expansion of macros", fault::TOKENS, "tokens"));
        }
    }
    Ok(Cow::Owned(written))
}

/// Is the body one group in parentheses, of operators, numbers and parameters in parentheses of
/// their own? Then each parameter is an operand, and no declaration can change what it names.
pub(super) fn is_formula(body: &[Token]) -> bool {
    let kind = |at: usize| body.get(at).map(|token| token.kind);
    let fits = |at: usize| match body[at].kind {
        Kind::Parameter => {
            at >= 2
                && kind(at - 1) == Some(Kind::LeftParen)
                && kind(at + 1) == Some(Kind::RightParen)
                && kind(at - 2) != Some(Kind::RightParen)
        }
        Kind::LeftParen | Kind::RightParen | Kind::Number | Kind::Question | Kind::Colon => true,
        Kind::Star | Kind::AndAnd | Kind::Sign | Kind::Prefix | Kind::Infix => true,
        _ => false,
    };
    closing(body, 0).is_some_and(|close| close + 1 == body.len()) && (0..body.len()).all(fits)
}

/// Is the expanded argument long enough to be worth sharing, and surely not the name of a type?
pub(super) fn is_worth_sharing(argument: &[Token]) -> bool {
    argument.len() > 4
        && (argument[0].kind != Kind::Name || matches!(argument[1].kind, Kind::Sign | Kind::Infix))
}
