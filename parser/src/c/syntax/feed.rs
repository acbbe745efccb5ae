//! Hands tokens to the grammar, after settling what an LR grammar cannot: whether a name is a
//! keyword or a type. It takes out attributes, and makes one token of each pragma and each `asm`.

use std::cell::RefCell;

use super::ast::{Attribute, Tokens};
use super::directive::{self, Directive};
use super::keywords;
use super::type_names::TypeNames;
use crate::c::fault::{self, Fault};
use crate::c::preprocess::Unit;
use crate::c::token::{Kind, Symbol, Token, closing};

pub struct Feed<'a> {
    unit: &'a Unit,
    /// By symbol: its keyword's kind, or `Name`.
    kinds: &'a [Kind],
    type_names: &'a RefCell<TypeNames>,
    at: usize,
    end: usize,
    /// A token that is not in the source and comes next.
    inserted: Option<Token>,
    previous: Kind,
    /// Has the declaration that is being read got its type, so that a name must be its declarator?
    has_type: bool,
    depth: usize,
    in_function: bool,
    starts_item: bool,
    pub directives: Vec<Directive>,
    pub attributes: Vec<Attribute>,
    /// The condition of each `requires`.
    pub requirements: Vec<Tokens>,
    /// Why the feed ended early.
    pub fault: Option<Fault>,
}

impl Iterator for Feed<'_> {
    type Item = (u32, Token, u32);

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(token) = self.inserted.take() {
            return Some((self.at as u32, token, self.at as u32));
        }
        self.read().unwrap_or_else(|fault| {
            (self.fault, self.at) = (Some(fault), self.end);
            None
        })
    }
}

impl<'a> Feed<'a> {
    pub fn file(unit: &'a Unit, kinds: &'a [Kind], type_names: &'a RefCell<TypeNames>) -> Feed<'a> {
        Feed {
            unit,
            kinds,
            type_names,
            at: 0,
            end: unit.tokens.len(),
            inserted: None,
            previous: Kind::Semicolon,
            has_type: false,
            depth: 0,
            in_function: false,
            starts_item: true,
            directives: Vec::new(),
            attributes: Vec::new(),
            requirements: Vec::new(),
            fault: None,
        }
    }

    /// Turns to reading just these tokens, as an expression.
    pub fn expression(mut self, tokens: Tokens) -> Feed<'a> {
        (self.at, self.end, self.starts_item) = (tokens.start as usize, tokens.end as usize, false);
        self.previous = Kind::ExpressionStart;
        self.inserted = Some(Token::new(Kind::ExpressionStart, Symbol::EMPTY, self.unit.span(tokens)));
        self
    }

    fn read(&mut self) -> Result<Option<(u32, Token, u32)>, Fault> {
        // A token's place includes the attributes before it, so that its declaration holds them.
        let mut start = self.at;
        let token = loop {
            let Some(mut token) = self.peek(0) else { return Ok(None) };
            if token.kind == Kind::Name {
                token.kind = self.classify(token.text);
            }
            match token.kind {
                Kind::Name if self.starts_item => {
                    // A declaration without a type is of `int`.
                    break Token::new(Kind::TypeWord, Symbol::EMPTY, token.span);
                }
                Kind::Extension => self.at += 1,
                Kind::Attribute if self.previous == Kind::ExpressionStart => {
                    self.at += 1;
                    break Token { kind: Kind::AlignOf, ..token };
                }
                Kind::Attribute => self.skip_attribute(start, 1)?,
                Kind::LeftBracket if self.kind_at(1) == Kind::LeftBracket => self.skip_attribute(start, 0)?,
                Kind::Requires => {
                    let tokens = self.line();
                    self.requirements.push(Tokens { start: tokens.start + 1, ..tokens });
                    start = self.at;
                }
                Kind::PragmaStart => match self.pragma(token)? {
                    Some(directive) => break directive,
                    None => start = self.at,
                },
                Kind::Asm | Kind::TypeBuiltin => {
                    let words = (1..).take_while(|&ahead| self.kind_at(ahead) == Kind::Name).count();
                    self.at = self.group_end(1 + words)?;
                    break token;
                }
                _ => {
                    self.at += 1;
                    break token;
                }
            }
        };
        self.track(token)?;
        Ok(Some((start as u32, token, self.at as u32)))
    }

    fn classify(&self, name: Symbol) -> Kind {
        let (kind, next) = (self.kinds[name.index()], self.kind_at(1));
        match kind {
            Kind::AtomicOf if next != Kind::LeftParen => return Kind::Qualifier,
            // Headers define these for compilers that lack them.
            Kind::TypeWord
                if self.has_type
                    && self.unit.names[name].starts_with("_Float")
                    && next == Kind::Semicolon =>
            {
                return Kind::Name;
            }
            Kind::Name => {}
            keyword => return keyword,
        }
        let is_type = self.type_names.borrow().is_type(name);
        let cannot_be_type = self.has_type
            || matches!(self.previous, Kind::Dot | Kind::Arrow | Kind::Record | Kind::Enum | Kind::Goto)
            || matches!(next, Kind::Semicolon | Kind::Equals);
        if is_type && !cannot_be_type { Kind::TypeName } else { Kind::Name }
    }

    fn track(&mut self, token: Token) -> Result<(), Fault> {
        let previous = std::mem::replace(&mut self.previous, token.kind);
        self.has_type = match token.kind {
            Kind::TypeWord | Kind::TypeName | Kind::Star => true,
            Kind::Name => matches!(previous, Kind::Record | Kind::Enum),
            Kind::Qualifier | Kind::StorageWord => self.has_type,
            _ => false,
        };
        self.starts_item = false;
        match token.kind {
            Kind::LeftParen | Kind::SharedParen | Kind::LeftBracket | Kind::LeftBrace => {
                if token.kind == Kind::LeftBrace {
                    self.type_names.borrow_mut().open_scope();
                    self.in_function |=
                        self.depth == 0 && matches!(previous, Kind::RightParen | Kind::Semicolon);
                }
                self.depth += 1;
                if self.depth > fault::NESTING {
                    return Err(Fault::past_limit(token.span, "the nesting", fault::NESTING, "levels"));
                }
            }
            Kind::RightParen | Kind::RightBracket => self.depth = self.depth.saturating_sub(1),
            Kind::RightBrace => {
                self.type_names.borrow_mut().close_scope();
                self.depth = self.depth.saturating_sub(1);
                self.starts_item = self.depth == 0 && std::mem::take(&mut self.in_function);
            }
            Kind::Semicolon | Kind::LoneDirective => self.starts_item = self.depth == 0,
            // A label may end a block.
            Kind::Colon if self.kind_at(0) == Kind::RightBrace => {
                self.inserted = Some(Token::new(Kind::Semicolon, Symbol::EMPTY, token.span));
            }
            _ => {}
        }
        Ok(())
    }

    /// Reads up to the end of a pragma or a precondition.
    fn line(&mut self) -> Tokens {
        let length =
            (0..).take_while(|&ahead| !matches!(self.kind_at(ahead), Kind::PragmaEnd | Kind::End)).count();
        let tokens = Tokens::new(self.at as u32, (self.at + length) as u32);
        self.at = (self.at + length + 1).min(self.end);
        tokens
    }

    /// Reads a pragma. One without meaning gives no token.
    fn pragma(&mut self, start: Token) -> Result<Option<Token>, Fault> {
        let tokens = self.line();
        let Some(mut directive) = directive::parse(self.unit, tokens)? else { return Ok(None) };
        if !self.in_function || self.kind_at(0) == Kind::RightBrace {
            directive.has_body = false;
        }
        let kind = if directive.has_body { Kind::Directive } else { Kind::LoneDirective };
        self.directives.push(directive);
        Ok(Some(Token::new(kind, Symbol(self.directives.len() as u32 - 1), start.span)))
    }

    /// Skips an attribute whose brackets open `ahead` tokens on, and notes those that may matter.
    fn skip_attribute(&mut self, start: usize, ahead: usize) -> Result<(), Fault> {
        let (tokens, names) = (&self.unit.tokens, &self.unit.names);
        let end = self.group_end(ahead)?;
        let mut note = |name: &str, from: usize, to: usize| {
            let arguments = Tokens::new(from as u32, to as u32);
            if !keywords::is_hint(name, tokens[arguments.range()].iter().map(|token| &names[token.text])) {
                self.attributes.push(Attribute {
                    at: start as u32,
                    name: name.into(),
                    arguments,
                    value: None,
                });
            }
        };
        if matches!(&names[tokens[self.at].text], "_Alignas") {
            note("aligned", self.at, end);
        } else {
            let mut at = self.at + ahead + 2;
            while at < end {
                let close = closing(&tokens[..end], at + 1).filter(|_| tokens[at].kind == Kind::Name);
                if tokens[at].kind == Kind::Name {
                    let (from, to) = close.map_or((at, at), |close| (at + 2, close));
                    note(names[tokens[at].text].trim_matches('_'), from, to);
                }
                at = close.unwrap_or(at) + 1;
            }
        }
        self.at = end;
        Ok(())
    }

    /// The position after the bracketed group that opens `ahead` tokens on.
    fn group_end(&self, ahead: usize) -> Result<usize, Fault> {
        let word = self.unit.tokens[self.at];
        closing(&self.unit.tokens[..self.end], self.at + ahead).map(|close| close + 1).ok_or_else(|| {
            Fault::new(
                word.span,
                format!("expected brackets that match after `{}`", &self.unit.names[word.text]),
            )
        })
    }

    fn peek(&self, ahead: usize) -> Option<Token> {
        self.unit.tokens[..self.end].get(self.at + ahead).copied()
    }

    fn kind_at(&self, ahead: usize) -> Kind {
        self.peek(ahead).map_or(Kind::End, |token| token.kind)
    }
}
