//! Takes the `requires` clauses out of `//@` and `/*@ ... */` comments, with their macros expanded.
//!
//! Other tools start comments with `@` too, so any other text in them stays a comment.

use itertools::Itertools;

use super::{Preprocessor, is_system, sharing};
use crate::c::fault::Fault;
use crate::c::token::{Kind, Symbol, Token, closing};

/// Within this many brackets, an implication stays as it is.
const DEEPEST: usize = 32;

impl Preprocessor<'_> {
    /// Reads the run of annotations at which the file stands.
    pub(super) fn annotations(&mut self) -> Result<(), Fault> {
        let Some(file) = self.files.last_mut() else { return Ok(()) };
        let (tokens, start) = (file.tokens.clone(), file.at);
        file.at += tokens[start..].iter().take_while(|token| token.kind == Kind::Annotation).count();
        let starts_item =
            |last: &Token| matches!(last.kind, Kind::Semicolon | Kind::RightBrace | Kind::PragmaEnd);
        if is_system(file.id) || self.in_arguments || !self.unit.tokens.last().is_none_or(starts_item) {
            return Ok(());
        }
        let mut words = Vec::new();
        for comment in &tokens[start..file.at] {
            let text = &self.unit.names[comment.text];
            let text = text.strip_prefix("//").unwrap_or_else(|| &text[2..text.len() - 2]).replace('@', " ");
            let mut own = self.tokenize(&text, comment.span).unwrap_or_default();
            // A line such as `//@{` does not swallow the clause on the next one.
            if own.first().is_some_and(|first| self.text(first) == "requires") {
                own.insert(0, Token::new(Kind::Semicolon, Symbol::EMPTY, comment.span));
            }
            words.extend(own);
        }
        let (mut kept, mut in_behavior) = (Vec::new(), false);
        for clause in words.split(|word| word.kind == Kind::Semicolon).filter(|clause| !clause.is_empty()) {
            let (span, first) = (clause[0].span.to(clause[clause.len() - 1].span), self.text(&clause[0]));
            in_behavior |= first == "behavior";
            let condition = match clause.iter().find_position(|word| self.text(word) == "requires") {
                // It holds only under the behavior's `assumes`. With that keyword, it is no expression.
                Some((at, _)) if in_behavior => {
                    let keyword = Token::new(Kind::Stray, self.unit.names.intern("behavior"), span);
                    [&[keyword], &clause[at..]].concat()
                }
                Some((0, _)) => match &clause[1..] {
                    [_name, colon, condition @ ..] if colon.kind == Kind::Colon => {
                        self.expand_all(condition, span)?
                    }
                    condition => self.expand_all(condition, span)?,
                },
                _ => continue,
            };
            kept.push(Token::new(Kind::Requires, Symbol::EMPTY, span));
            let condition = self.without_implications(&sharing::write_out(&condition)?, 0)?;
            kept.extend(condition.into_iter().map(|word| Token { painted: true, ..word }));
            kept.push(Token::new(Kind::PragmaEnd, Symbol::EMPTY, span));
        }
        self.pending.extend(kept.into_iter().rev());
        Ok(())
    }

    /// Writes `a ==> b` as `!(a) || b`. With a `?:`, which binds more loosely, it stays and has no model.
    fn without_implications(&mut self, mut rest: &[Token], depth: usize) -> Result<Vec<Token>, Fault> {
        let (mut done, mut operand) = (Vec::new(), Vec::new());
        let may_rewrite = depth < DEEPEST && !rest.iter().any(|word| word.kind == Kind::Question);
        while let [first, after @ ..] = rest {
            match (after.first(), closing(rest, 0)) {
                (Some(next), _) if may_rewrite && (self.text(first), self.text(next)) == ("==", ">") => {
                    let (open, close) =
                        (self.tokenize("!(", first.span)?, self.tokenize(") ||", first.span)?);
                    done.extend([open, std::mem::take(&mut operand), close].concat());
                    rest = &after[1..];
                }
                (_, Some(close)) if may_rewrite => {
                    operand.extend(
                        [
                            &[*first],
                            &self.without_implications(&rest[1..close], depth + 1)?[..],
                            &[rest[close]],
                        ]
                        .concat(),
                    );
                    rest = &rest[close + 1..];
                }
                _ => {
                    operand.push(*first);
                    rest = after;
                }
            }
        }
        Ok([done, operand].concat())
    }
}
