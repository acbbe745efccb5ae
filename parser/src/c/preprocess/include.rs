//! Finds headers. The user's own are read; those of the system are known by name.

use std::path::{Path, PathBuf};
use std::rc::Rc;

use presv_ir::{FileId, Span};

use super::Preprocessor;
use crate::c::fault::{self, Fault};
use crate::c::token::{Kind, Token};
use crate::c::{lexer, library};

/// A header that has been read.
#[derive(Clone)]
pub(super) struct Header {
    id: FileId,
    tokens: Rc<Vec<Token>>,
    only_once: bool,
}

/// What looking a header up in the file system is charged, in tokens.
const LOOKUP_COST: usize = 100;

impl Preprocessor<'_> {
    /// With `next`, the search starts after the folder of the current file, as for `#include_next`.
    pub(super) fn include(&mut self, line: &[Token], next: bool, span: Span) -> Result<(), Fault> {
        let (name, quoted) = self.header_name(line, span)?;
        if self.files.len() > fault::INCLUDE_DEPTH {
            return Err(Fault::past_limit(span, "the depth of `#include`", fault::INCLUDE_DEPTH, "files"));
        }
        if let Some((path, folder)) = self.find(&name, quoted, next, span)? {
            let header = self.read(&path, span)?;
            return if header.only_once { Ok(()) } else { self.open(header.id, header.tokens, folder) };
        }
        match library::header(&name) {
            Some(header) => self.include_known(header, span)?,
            None if quoted => {
                return Err(Fault::new(
                    span,
                    format!("the header \"{name}\" was not found; pass its folder with -I"),
                ));
            }
            None if self.unit.unknown_headers.contains(&name) => {}
            None => self.unit.unknown_headers.push(name),
        }
        self.unit.has_system_header = true;
        Ok(())
    }

    pub(super) fn has_include(&mut self, operand: &[Token], span: Span) -> Result<bool, Fault> {
        let (name, quoted) = self.header_name(operand, span)?;
        Ok(library::header(&name).is_some() || self.find(&name, quoted, false, span)?.is_some())
    }

    pub(super) fn include_only_once(&mut self) {
        let current = self.files.last().map(|file| file.id);
        self.headers.values_mut().for_each(|header| header.only_once |= Some(header.id) == current);
    }

    pub(super) fn include_known(&mut self, header: library::Header, span: Span) -> Result<(), Fault> {
        if header.name == "assert.h" {
            let disabled = self.unit.names.find("NDEBUG").is_some_and(|name| self.definition(name).is_some());
            self.define_text(library::assert_macro(!disabled), span)?;
        }
        if self.library_headers.contains(&header.name) {
            return Ok(());
        }
        self.library_headers.push(header.name);
        self.define_all(header.macros, span)?;
        header.includes().try_for_each(|other| self.include_known(other, span))
    }

    /// The name of a header, and whether it is in quotes.
    fn header_name(&mut self, line: &[Token], span: Span) -> Result<(String, bool), Fault> {
        let is_written_out = line.first().is_some_and(|first| first.kind != Kind::Name);
        let line = if is_written_out { line.to_vec() } else { self.expand_all(line, span)? };
        let text = self.unit.names.join(&line);
        let between = |open, close| Some(text.strip_prefix(open)?.split_once(close)?.0.to_owned());
        let name = between('"', '"').map(|name| (name, true)).or_else(|| Some((between('<', '>')?, false)));
        name.ok_or_else(|| Fault::new(span, "`#include` takes \"FILE\" or <FILE>"))
    }

    /// The path of a header, and which of the include folders holds it.
    fn find(
        &mut self,
        name: &str,
        quoted: bool,
        next: bool,
        span: Span,
    ) -> Result<Option<(PathBuf, Option<usize>)>, Fault> {
        self.charge(LOOKUP_COST, span)?;
        let current = self.sources.file(span.file);
        let beside = Path::new(current.name()).parent().unwrap_or(Path::new("")).join(name);
        let beside = (quoted && !next || Path::new(name).is_absolute()).then_some((beside, None));
        let passed = self.files.last().and_then(|file| file.folder).filter(|_| next).map_or(0, |own| own + 1);
        let folders = self.options.include_dirs.iter().enumerate().skip(passed);
        // `#include __FILE__` names a path from the working folder.
        let itself = (name == current.name()).then(|| (name.into(), None));
        let candidates = beside.into_iter().chain(folders.map(|(at, folder)| (folder.join(name), Some(at))));
        Ok(candidates.chain(itself).find(|(path, _)| path.is_file()))
    }

    fn read(&mut self, path: &Path, span: Span) -> Result<Header, Fault> {
        let identity = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if let Some(header) = self.headers.get(&identity) {
            return Ok(header.clone());
        }
        let text = crate::load::read_text(path).map_err(|error| Fault::new(span, error.to_string()))?;
        let id = self.sources.add(path.to_string_lossy(), text);
        let tokens = Rc::new(lexer::tokenize(self.sources.file(id).text(), id, &mut self.unit.names)?);
        Ok(self.headers.entry(identity).or_insert(Header { id, tokens, only_once: false }).clone())
    }
}
