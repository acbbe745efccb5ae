//! The C preprocessor. It gives the tokens that `cc -E` gives, except that some repeated macro
//! arguments stay [shared](sharing) and that [preconditions](annotation) are kept.
//!
//! Every loop and every allocation is charged to a limit.

mod annotation;
mod computed;
mod condition;
mod directive;
mod expand;
mod include;
mod macros;
pub mod sharing;
mod snapshot;
#[cfg(test)]
mod tests;

use std::rc::Rc;

use presv_ir::{Dialect, FileId, Location, Sources, Span};
use rustc_hash::FxHashMap;

use self::directive::Conditional;
use self::macros::{Macro, Slot};
use self::snapshot::Snapshots;
use super::compiler::Build;
use super::fault::{self, Fault};
use super::lexer;
use super::token::Tokens;
use super::token::{Kind, Names, Symbol, Token};

/// The files of the system's headers are numbered from here. They are not among a program's sources.
const FIRST_SYSTEM_FILE: u32 = 1 << 31;

/// A file after preprocessing. A pragma lies between a `PragmaStart` and a `PragmaEnd`.
#[derive(Default)]
pub struct Unit {
    pub tokens: Vec<Token>,
    pub names: Names,
    pub dialect: Dialect,
    /// Are `bool`, `true` and the like keywords?
    pub is_c23: bool,
}

impl Unit {
    pub fn span(&self, tokens: Tokens) -> Span {
        let last = self.tokens.get((tokens.end as usize).saturating_sub(1)).map(|token| token.span);
        let first = self.tokens.get(tokens.start as usize).map(|token| token.span);
        first.zip(last).map(|(first, last)| first.to(last)).or(last).unwrap_or_default()
    }
}

/// Preprocesses `file` of `sources`, and adds to them the user's headers that it reads. It may use
/// the macros of the system's headers in `implied`.
pub(super) fn run(
    sources: &mut Sources,
    file: FileId,
    build: &Build,
    size_macros: &[String],
    implied: &[&str],
) -> Result<Unit, Fault> {
    let already_expanded = sources.file(file).name().ends_with(".i");
    let mut preprocessor = Preprocessor {
        build,
        sources,
        system_sources: Sources::default(),
        unit: Unit { dialect: build.dialect, is_c23: build.compiler.is_c23(), ..Unit::default() },
        macros: Vec::new(),
        saved_macros: Vec::new(),
        files: Vec::new(),
        headers: FxHashMap::default(),
        snapshots: Snapshots::default(),
        conditionals: Vec::new(),
        pending: Vec::new(),
        depth: 0,
        tokens_made: 0,
        text_made: 0,
        shared_arguments: 0,
        counter: 0,
        in_condition: false,
        in_arguments: false,
        already_expanded: false,
    };
    let start = Span { file, start: 0, end: 0 };
    preprocessor.predefine(size_macros, start)?;
    if !already_expanded {
        preprocessor.include_first(implied, start)?;
    }
    preprocessor.already_expanded = already_expanded;
    let tokens = preprocessor.lex(file)?;
    preprocessor.unit.tokens.reserve(tokens.len() * 2);
    preprocessor.read_file(file, Rc::new(tokens), None)?;
    Ok(preprocessor.unit)
}

struct Preprocessor<'a> {
    build: &'a Build,
    sources: &'a mut Sources,
    system_sources: Sources,
    unit: Unit,
    /// By symbol.
    macros: Vec<Slot>,
    /// What `#pragma push_macro` has saved.
    saved_macros: Vec<(Symbol, Option<Rc<Macro>>)>,
    /// The file that is being read, on top of those that include it.
    files: Vec<OpenFile>,
    /// By device and inode.
    headers: FxHashMap<(u64, u64), include::Header>,
    snapshots: Snapshots,
    conditionals: Vec<Conditional>,
    /// Tokens to read before the file's, the next one last.
    pending: Vec<Token>,
    depth: usize,
    tokens_made: usize,
    text_made: usize,
    shared_arguments: u32,
    counter: u32,
    in_condition: bool,
    /// Are the arguments of a macro being read?
    in_arguments: bool,
    /// Is the file the output of a preprocessor?
    already_expanded: bool,
}

struct OpenFile {
    id: FileId,
    tokens: Rc<Vec<Token>>,
    at: usize,
    /// How many conditionals were open at its start.
    conditionals: usize,
    /// Which folder of the search path it was found in.
    folder: Option<usize>,
    /// What `#line` has made of `__LINE__` and `__FILE__`.
    line_shift: i64,
    presumed_name: Option<Symbol>,
    /// Has a line marker said that the text comes from a header of the system?
    marked_system: bool,
}

fn is_system(file: FileId) -> bool {
    file.0 >= FIRST_SYSTEM_FILE
}

impl Preprocessor<'_> {
    /// Adds all that a file gives to the unit.
    fn read_file(&mut self, id: FileId, tokens: Rc<Vec<Token>>, folder: Option<usize>) -> Result<(), Fault> {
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
            marked_system: false,
        });
        loop {
            let token = self.next_expanded()?;
            if token.kind == Kind::End {
                break;
            }
            let system = self.files.last().is_some_and(|file| file.marked_system);
            self.unit.tokens.push(Token { system, ..token });
        }
        self.files.pop();
        match self.conditionals.get(conditionals) {
            Some(conditional) => Err(Fault::new(conditional.span, "this `#if` has no `#endif`")),
            None => Ok(()),
        }
    }

    /// The next token of the current file, not expanded. Directives on the way to it are carried out.
    fn next_raw(&mut self) -> Result<Token, Fault> {
        loop {
            match self.pending.pop() {
                Some(end) if end.kind == Kind::MacroEnd => self.slot(end.text).expanding = false,
                Some(token) => return Ok(token),
                None => match self.files.last_mut().map(|file| (file.tokens.get(file.at), &mut file.at)) {
                    Some((Some(hash), _)) if hash.kind == Kind::Hash && hash.starts_line => {
                        self.directive()?
                    }
                    Some((Some(comment), _)) if comment.kind == Kind::Annotation => self.annotations()?,
                    Some((Some(&token), at)) => {
                        *at += 1;
                        return Ok(token);
                    }
                    _ => return Ok(Token::new(Kind::End, Symbol::EMPTY, Span::default())),
                },
            }
        }
    }

    /// Is the next token a `(`? Looking does not pass a directive or the end of a file.
    fn parenthesis_follows(&self) -> bool {
        let in_file = self.files.last().map_or(&[][..], |file| &file.tokens[file.at..]);
        let mut coming = self.pending.iter().rev().chain(in_file);
        let next = coming.find(|token| !matches!(token.kind, Kind::MacroEnd | Kind::Annotation));
        next.is_some_and(|token| token.kind == Kind::LeftParen)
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

    fn locate(&self, span: Span) -> Location {
        match span.file.0.checked_sub(FIRST_SYSTEM_FILE) {
            Some(index) => self.system_sources.locate(Span { file: FileId(index), ..span }),
            None => self.sources.locate(span),
        }
    }

    fn lex(&mut self, file: FileId) -> Result<Vec<Token>, Fault> {
        let source = self.locate(Span { file, start: 0, end: 0 });
        let trigraphs = self.build.compiler.has("trigraphs");
        lexer::tokenize(source.file().text(), file, trigraphs, &mut self.unit.names)
    }

    /// The tokens of a text that is in no file, all with the given span.
    fn tokenize(&mut self, text: &str, span: Span) -> Result<Vec<Token>, Fault> {
        self.text_made += text.len();
        if self.text_made > fault::MADE_TEXT {
            return Err(Fault::past_limit(span, "the text that macros make", fault::MADE_TEXT >> 20, "MiB"));
        }
        let tokens = lexer::tokenize(text, span.file, false, &mut self.unit.names);
        let mut tokens = tokens.map_err(|fault| Fault::new(span, fault.cause))?;
        tokens.retain(|token| token.kind != Kind::Annotation);
        tokens.iter_mut().for_each(|token| token.span = span);
        Ok(tokens)
    }

    fn text(&self, token: &Token) -> &str {
        self.unit.names.spelling(token)
    }
}
