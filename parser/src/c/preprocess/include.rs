//! Finds headers where the compiler does, and reads them.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use presv_ir::{FileId, Span};

use super::{FIRST_SYSTEM_FILE, Preprocessor, is_system};
use crate::c::fault::{self, Fault};
use crate::c::token::{Kind, Token};

/// A header that has been read.
#[derive(Clone)]
pub(super) struct Header {
    id: FileId,
    tokens: Rc<Vec<Token>>,
    only_once: bool,
}

/// Where a header is.
pub(super) struct Found {
    pub path: PathBuf,
    /// Which folder of the search path holds it.
    pub folder: Option<usize>,
    is_system: bool,
    identity: (u64, u64),
}

/// Where the search for a header starts.
#[derive(Clone, Copy)]
enum Search {
    /// Beside the file that names it.
    Quoted,
    Angled,
    /// After the folder of the file that names it.
    Next,
    /// In the working folder.
    Forced,
}

/// What looking a header up in the file system is charged, in tokens.
const LOOKUP_COST: usize = 100;

impl Preprocessor<'_> {
    /// Carries out `#include`, `#include_next` or `#import`.
    pub(super) fn include(&mut self, directive: &str, line: &[Token], span: Span) -> Result<(), Fault> {
        if self.in_arguments {
            return Err(Fault::new(span, "the arguments of a macro cannot hold `#include`"));
        }
        if self.files.len() > fault::INCLUDE_DEPTH {
            return Err(Fault::past_limit(span, "the depth of `#include`", fault::INCLUDE_DEPTH, "files"));
        }
        let (name, search) = self.header_name(line, directive == "include_next", span)?;
        self.include_named(&name, search, directive == "import", span)
    }

    /// Reads the headers that come before the file: the macros of `implied` and `-imacros`, then `-include`.
    pub(super) fn include_first(&mut self, implied: &[&str], span: Span) -> Result<(), Fault> {
        let flags = &self.build.flags;
        implied.iter().try_for_each(|name| self.include_named(name, Search::Angled, false, span))?;
        flags
            .values("-imacros")
            .try_for_each(|name| self.include_named(name, Search::Forced, false, span))?;
        self.unit.tokens.clear();
        flags.forced_headers().try_for_each(|name| self.include_named(name, Search::Forced, false, span))
    }

    pub(super) fn has_include(&mut self, operand: &[Token], next: bool, span: Span) -> Result<bool, Fault> {
        let (name, search) = self.header_name(operand, next, span)?;
        Ok(self.find(&name, search, span)?.is_some())
    }

    pub(super) fn include_only_once(&mut self, file: FileId) {
        self.snapshots.spoil();
        self.headers.values_mut().for_each(|header| header.only_once |= header.id == file);
    }

    pub(super) fn read_header(&mut self, found: &Found, once: bool, span: Span) -> Result<(), Fault> {
        let known = self.headers.get(&found.identity).cloned();
        let skips = known.as_ref().is_some_and(|header| header.only_once || once);
        if skips || !found.is_system {
            self.snapshots.spoil();
        }
        let header = known.map_or_else(|| self.load(found, span), Ok)?;
        if once {
            self.include_only_once(header.id);
        }
        if skips { Ok(()) } else { self.read_file(header.id, header.tokens, found.folder) }
    }

    fn include_named(&mut self, name: &str, search: Search, once: bool, span: Span) -> Result<(), Fault> {
        let Some(found) = self.find(name, search, span)? else {
            let name =
                if matches!(search, Search::Angled) { format!("<{name}>") } else { format!("\"{name}\"") };
            return Err(Fault::new(
                span,
                format!("the header {name} was not found; pass its folder with -I"),
            ));
        };
        if !found.is_system || self.files.iter().any(|file| is_system(file.id)) {
            return self.read_header(&found, once, span);
        }
        // All that it gives lies in one source without text, and its faults lie at the user's directive.
        let start = self.unit.tokens.len();
        if let Err(fault) = self.include_from_system(&found, once, span) {
            let place = self.locate(fault.span).file_and_line();
            return Err(if is_system(fault.span.file) {
                Fault::new(span, format!("{place}: {}", fault.cause))
            } else {
                fault
            });
        }
        if self.unit.tokens.len() > start {
            let span = Span { file: self.sources.add_system(name), start: 0, end: 0 };
            for token in self.unit.tokens[start..].iter_mut().filter(|token| is_system(token.span.file)) {
                *token = Token { span, system: true, after_space: true, starts_line: false, ..*token };
            }
        }
        Ok(())
    }

    fn header_name(&mut self, line: &[Token], next: bool, span: Span) -> Result<(String, Search), Fault> {
        let is_written_out = line.first().is_some_and(|first| first.kind != Kind::Name);
        let line = if is_written_out { line.to_vec() } else { self.expand_all(line, span)? };
        let text = self.unit.names.join(&line);
        let between = |open, close| Some(text.strip_prefix(open)?.split_once(close)?.0.to_owned());
        let quoted = between('"', '"').map(|name| (name, Search::Quoted));
        let named = quoted.or_else(|| Some((between('<', '>')?, Search::Angled)));
        let (name, search) = named.ok_or_else(|| Fault::new(span, "`#include` takes \"FILE\" or <FILE>"))?;
        Ok((name, if next && self.files.len() > 1 { Search::Next } else { search }))
    }

    fn find(&mut self, name: &str, search: Search, span: Span) -> Result<Option<Found>, Fault> {
        self.charge(LOOKUP_COST, span)?;
        let (path, current) = (&self.build.search_path, self.files.last());
        let current_id = current.map_or(span.file, |file| file.id);
        let current_file = self.locate(Span { file: current_id, start: 0, end: 0 });
        let current_name = current_file.file().name();
        let (beside, passed) = match search {
            _ if Path::new(name).is_absolute() => (Some(Path::new("")), usize::MAX),
            Search::Quoted => (Path::new(current_name).parent(), 0),
            Search::Forced => (Some(Path::new("")), 0),
            Search::Angled => (None, path.angled),
            Search::Next => (None, current.and_then(|file| file.folder).map_or(0, |own| own + 1)),
        };
        let beside = beside.map(|folder| (folder.join(name), None, is_system(current_id)));
        let folders = path.folders.iter().enumerate().skip(passed);
        let in_folders = folders.map(|(at, folder)| (folder.path.join(name), Some(at), folder.is_system));
        // `#include __FILE__` names a path from the working folder.
        let itself = (name == current_name).then(|| (name.into(), None, false));
        Ok(beside.into_iter().chain(in_folders).chain(itself).find_map(|(path, folder, is_system)| {
            self.snapshots.note_file(&path);
            let data = path.metadata().ok().filter(|data| data.is_file())?;
            Some(Found { path, folder, is_system, identity: (data.dev(), data.ino()) })
        }))
    }

    fn load(&mut self, found: &Found, span: Span) -> Result<Header, Fault> {
        let text =
            crate::input::read_text(&found.path).map_err(|error| Fault::new(span, error.to_string()))?;
        let name = found.path.to_string_lossy();
        let id = match found.is_system {
            true => FileId(FIRST_SYSTEM_FILE + self.system_sources.add(name, text).0),
            false => self.sources.add(name, text),
        };
        let header = Header { id, tokens: Rc::new(self.lex(id)?), only_once: false };
        Ok(self.headers.entry(found.identity).or_insert(header).clone())
    }
}
