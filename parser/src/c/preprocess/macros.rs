//! The table of macros, and `#define`.

use std::rc::Rc;

use presv_ir::Span;

use super::{Preprocessor, sharing};
use crate::c::fault::Fault;
use crate::c::token::{Kind, Symbol, Token};

#[derive(Clone, Default)]
pub(super) struct Slot {
    pub definition: Option<Rc<Macro>>,
    pub expanding: bool,
}

pub(super) enum Macro {
    Defined(Definition),
    /// The line that defines it. Few of the system's macros are used, so each is read at its first use.
    Unread(Box<str>),
    /// One that the compiler computes, by its own name.
    Computed(Symbol),
    /// Stands for any `int`, so it stays as it is. To `#ifdef` it is whatever the file has made it.
    Size {
        text: Option<String>,
        is_defined: bool,
    },
}

pub(super) struct Definition {
    /// How many parameters it has, unless it takes no parentheses.
    pub parameters: Option<usize>,
    pub variadic: bool,
    pub body: Vec<Token>,
    /// May a repeated argument be shared instead of copied?
    pub shares: bool,
}

impl Preprocessor<'_> {
    pub(super) fn slot(&mut self, name: Symbol) -> &mut Slot {
        if self.macros.len() <= name.index() {
            self.macros.resize(name.index() + 1, Slot::default());
        }
        &mut self.macros[name.index()]
    }

    pub(super) fn definition(&self, name: Symbol) -> Option<&Rc<Macro>> {
        self.snapshots.note_lookup(name);
        self.macros.get(name.index())?.definition.as_ref()
    }

    pub(super) fn is_defined(&self, name: Symbol) -> bool {
        self.definition(name).is_some_and(|found| !matches!(**found, Macro::Size { is_defined: false, .. }))
    }

    /// Defines a macro for each line of a text that comes from the compiler.
    pub(super) fn define_all(&mut self, text: &str) {
        for line in text.lines() {
            let name = self.unit.names.intern(line.split([' ', '(']).next().unwrap_or(line));
            self.slot(name).definition = Some(Rc::new(Macro::Unread(line.into())));
        }
    }

    /// `line` is what follows `#define`.
    pub(super) fn define(&mut self, line: &[Token], span: Span) -> Result<(), Fault> {
        let name = self.macro_name(line, span)?;
        self.note_change(name, Some(line));
        self.set(name, line, span)
    }

    pub(super) fn set(&mut self, name: Symbol, line: &[Token], span: Span) -> Result<(), Fault> {
        if let Some(Macro::Size { text: earlier, .. }) = self.definition(name).map(|definition| &**definition)
        {
            let text = self.unit.names.join(&line[1..]);
            if earlier.as_ref().is_some_and(|earlier| *earlier != text) {
                let name = &self.unit.names[name];
                return Err(Fault::new(
                    span,
                    format!("`{name}` has two values, so it cannot stand for one size"),
                ));
            }
            self.slot(name).definition = Some(Rc::new(Macro::Size { text: Some(text), is_defined: true }));
            return Ok(());
        }
        let mut rest = &line[1..];
        let takes_arguments =
            rest.first().is_some_and(|open| open.kind == Kind::LeftParen && !open.after_space);
        let (parameters, variadic) =
            if takes_arguments { self.parameters(&mut rest, span)? } else { Default::default() };
        let mut body = rest.to_vec();
        for token in body.iter_mut().filter(|token| token.kind == Kind::Name) {
            if let Some(position) = parameters.iter().position(|&parameter| parameter == token.text) {
                (token.kind, token.text) = (Kind::Parameter, Symbol(position as u32));
            }
        }
        if [body.first(), body.last()].iter().flatten().any(|token| token.kind == Kind::Paste) {
            return Err(Fault::new(span, "`##` cannot start or end a macro"));
        }
        let is_lone_hash = |at: usize| {
            body[at].kind == Kind::Hash && body.get(at + 1).is_none_or(|next| next.kind != Kind::Parameter)
        };
        if takes_arguments && (0..body.len()).any(is_lone_hash) {
            return Err(Fault::new(span, "`#` in a macro must be followed by a parameter"));
        }
        let shares = takes_arguments && !variadic && sharing::is_formula(&body);
        let definition =
            Definition { parameters: takes_arguments.then_some(parameters.len()), variadic, body, shares };
        self.slot(name).definition = Some(Rc::new(Macro::Defined(definition)));
        Ok(())
    }

    pub(super) fn undefine(&mut self, line: &[Token], span: Span) -> Result<(), Fault> {
        let name = self.macro_name(line, span)?;
        self.note_change(name, None);
        self.slot(name).definition = match self.definition(name).cloned().as_deref() {
            Some(Macro::Size { text, .. }) => {
                self.snapshots.make_private(name);
                Some(Rc::new(Macro::Size { text: text.clone(), is_defined: false }))
            }
            _ => None,
        };
        Ok(())
    }

    pub(super) fn macro_name(&self, line: &[Token], span: Span) -> Result<Symbol, Fault> {
        let name = line.first().filter(|token| token.kind == Kind::Name);
        name.map(|token| token.text).ok_or_else(|| Fault::new(span, "expected the name of a macro"))
    }

    /// Reads the list of parameters that `rest` starts with, and tells whether the last is variadic.
    fn parameters(&mut self, rest: &mut &[Token], span: Span) -> Result<(Vec<Symbol>, bool), Fault> {
        let malformed = || Fault::new(span, "the parameters of this macro are malformed");
        let close = rest.iter().position(|token| token.kind == Kind::RightParen).ok_or_else(malformed)?;
        let list = &rest[1..close];
        *rest = &rest[close + 1..];
        self.charge(list.len() * (list.len() + rest.len()) / 16, span)?;
        let (mut names, mut variadic) = (Vec::new(), false);
        for parameter in list.split(|token| token.kind == Kind::Comma).filter(|_| !list.is_empty()) {
            let name = match parameter {
                _ if variadic => return Err(malformed()),
                [dots] if dots.kind == Kind::Ellipsis => self.unit.names.intern("__VA_ARGS__"),
                [name] if name.kind == Kind::Name => name.text,
                [name, dots] if name.kind == Kind::Name && dots.kind == Kind::Ellipsis => name.text,
                _ => return Err(malformed()),
            };
            if names.contains(&name) {
                return Err(malformed());
            }
            names.push(name);
            variadic = parameter.iter().any(|token| token.kind == Kind::Ellipsis);
        }
        Ok((names, variadic))
    }
}
