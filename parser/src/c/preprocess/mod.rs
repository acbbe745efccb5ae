//! The C preprocessor. It gives the tokens that `cc -E` gives, except that standard headers are
//! known by name and that some repeated macro arguments stay [shared](sharing).
//!
//! Every loop and every allocation is charged to a limit.

mod condition;
mod directive;
mod expand;
mod include;
mod macros;
pub mod sharing;
#[cfg(test)]
mod tests;

use std::path::PathBuf;
use std::rc::Rc;

use presv_ir::{Dialect, FileId, Sources, Span};
use rustc_hash::FxHashMap;

use self::directive::Conditional;
use self::macros::{Builtin, Macro, Slot};
use super::fault::{self, Fault};
use super::syntax::ast::Tokens;
use super::token::{Kind, Names, Symbol, Token};
use super::{lexer, library};
use crate::Options;

/// A file after preprocessing. A pragma lies between a `PragmaStart` and a `PragmaEnd`.
#[derive(Default)]
pub struct Unit {
    pub tokens: Vec<Token>,
    pub names: Names,
    pub dialect: Dialect,
    pub has_system_header: bool,
    /// Each `<header>` that was neither found nor known. Any undeclared name may be from one.
    pub unknown_headers: Vec<String>,
}

impl Unit {
    pub fn span(&self, tokens: Tokens) -> Span {
        let last = self.tokens.get((tokens.end as usize).saturating_sub(1)).map(|token| token.span);
        let first = self.tokens.get(tokens.start as usize).map(|token| token.span);
        first.zip(last).map(|(first, last)| first.to(last)).or(last).unwrap_or_default()
    }
}

/// Preprocesses `file` of `sources`, and adds to them the headers that it reads. The standard
/// headers in `implied` count as included.
pub(super) fn run(
    sources: &mut Sources,
    file: FileId,
    options: &Options,
    implied: &[&str],
) -> Result<Unit, Fault> {
    let mut preprocessor = Preprocessor {
        options,
        sources,
        unit: Unit { dialect: options.flags.dialect(), ..Unit::default() },
        macros: Vec::new(),
        saved_macros: Vec::new(),
        files: Vec::new(),
        headers: FxHashMap::default(),
        library_headers: Vec::new(),
        conditionals: Vec::new(),
        pending: Vec::new(),
        depth: 0,
        tokens_made: 0,
        text_made: 0,
        shared_arguments: 0,
        counter: 0,
        in_condition: false,
        already_expanded: false,
    };
    preprocessor.start(file)?;
    for header in implied.iter().filter_map(|name| library::header(name)) {
        preprocessor.include_known(header, Span::default())?;
    }
    loop {
        let token = preprocessor.next_expanded()?;
        if token.kind == Kind::End {
            return Ok(preprocessor.unit);
        }
        preprocessor.unit.tokens.push(token);
    }
}

struct Preprocessor<'a> {
    options: &'a Options,
    sources: &'a mut Sources,
    unit: Unit,
    /// By symbol.
    macros: Vec<Slot>,
    /// What `#pragma push_macro` has saved.
    saved_macros: Vec<(Symbol, Option<Rc<Macro>>)>,
    /// The file that is being read, on top of those that include it.
    files: Vec<OpenFile>,
    headers: FxHashMap<PathBuf, include::Header>,
    library_headers: Vec<&'static str>,
    conditionals: Vec<Conditional>,
    /// Tokens to read before the file's, the next one last.
    pending: Vec<Token>,
    depth: usize,
    tokens_made: usize,
    text_made: usize,
    shared_arguments: u32,
    counter: u32,
    in_condition: bool,
    /// Is the file the output of a preprocessor?
    already_expanded: bool,
}

struct OpenFile {
    id: FileId,
    tokens: Rc<Vec<Token>>,
    at: usize,
    /// How many conditionals were open at its start.
    conditionals: usize,
    /// Which of the include folders it was found in.
    folder: Option<usize>,
    /// What `#line` has made of `__LINE__` and `__FILE__`.
    line_shift: i64,
    presumed_name: Option<Symbol>,
}

impl Preprocessor<'_> {
    fn start(&mut self, file: FileId) -> Result<(), Fault> {
        let source = self.sources.file(file);
        let tokens = lexer::tokenize(source.text(), file, &mut self.unit.names)?;
        self.unit.tokens.reserve(tokens.len() * 2);
        self.open(file, Rc::new(tokens), None)?;
        let start = Span { file, start: 0, end: 0 };
        self.already_expanded = source.name().ends_with(".i");
        for (name, builtin) in Builtin::ALL {
            let name = self.unit.names.intern(name);
            self.slot(name).definition = Some(Rc::new(Macro::Builtin(builtin)));
        }
        self.define_all(library::predefined_macros(), start)?;
        for define in &self.options.defines {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            self.define_text(&format!("{name} {value}"), start)
                .map_err(|fault| Fault::new(start, format!("in `-D {define}`: {}", fault.cause)))?;
        }
        for name in &self.options.size_macros {
            let name = self.unit.names.intern(name);
            let is_defined = self.is_defined(name);
            self.slot(name).definition = Some(Rc::new(Macro::Size { text: None, is_defined }));
        }
        Ok(())
    }

    fn open(&mut self, id: FileId, tokens: Rc<Vec<Token>>, folder: Option<usize>) -> Result<(), Fault> {
        self.charge(tokens.len(), Span { file: id, start: 0, end: 0 })?;
        let conditionals = self.conditionals.len();
        self.files.push(OpenFile {
            id,
            tokens,
            at: 0,
            conditionals,
            folder,
            line_shift: 0,
            presumed_name: None,
        });
        Ok(())
    }

    /// The next token, not expanded. Directives on the way to it are carried out.
    fn next_raw(&mut self) -> Result<Token, Fault> {
        loop {
            match self.pending.pop() {
                Some(end) if end.kind == Kind::MacroEnd => self.slot(end.text).expanding = false,
                Some(token) => return Ok(token),
                None => {
                    let Some(file) = self.files.last_mut() else {
                        return Ok(Token::new(Kind::End, Symbol::EMPTY, Span::default()));
                    };
                    match file.tokens.get(file.at) {
                        Some(hash) if hash.kind == Kind::Hash && hash.starts_line => self.directive()?,
                        Some(&token) => {
                            file.at += 1;
                            return Ok(token);
                        }
                        None => self.close_file()?,
                    }
                }
            }
        }
    }

    /// Is the next token a `(`? Looking does not pass a directive or the end of a file.
    fn parenthesis_follows(&self) -> bool {
        let in_file = || self.files.last().and_then(|file| file.tokens.get(file.at));
        let next = self.pending.iter().rfind(|token| token.kind != Kind::MacroEnd).or_else(in_file);
        next.is_some_and(|token| token.kind == Kind::LeftParen)
    }

    fn close_file(&mut self) -> Result<(), Fault> {
        let open_before = self.files.pop().map_or(0, |file| file.conditionals);
        match self.conditionals.get(open_before) {
            Some(conditional) => Err(Fault::new(conditional.span, "this `#if` has no `#endif`")),
            None => Ok(()),
        }
    }

    fn charge(&mut self, tokens: usize, span: Span) -> Result<(), Fault> {
        self.tokens_made += tokens + 1;
        if self.tokens_made > fault::TOKENS {
            return Err(Fault::past_limit(
                span,
                "the expansion of macros and headers",
                fault::TOKENS,
                "tokens",
            ));
        }
        Ok(())
    }

    /// The tokens of a text that is in no file, all with the given span.
    fn tokenize(&mut self, text: &str, span: Span) -> Result<Vec<Token>, Fault> {
        self.text_made += text.len();
        if self.text_made > fault::MADE_TEXT {
            return Err(Fault::past_limit(span, "the text that macros make", fault::MADE_TEXT >> 20, "MiB"));
        }
        let tokens = lexer::tokenize(text, span.file, &mut self.unit.names);
        let mut tokens = tokens.map_err(|fault| Fault::new(span, fault.cause))?;
        tokens.iter_mut().for_each(|token| token.span = span);
        Ok(tokens)
    }

    fn text(&self, token: &Token) -> &str {
        self.unit.names.spelling(token)
    }
}
