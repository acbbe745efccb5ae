//! Source texts and places in them.
//!
//! A [`Span`] is small and needs its program's [`Sources`]; a [`Location`] stands alone, so that
//! evidence can outlive the program that it is about.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use itertools::Itertools;
use serde::ser::{Serialize, SerializeStruct, Serializer};

/// A file of one program's [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub u32);

/// A range of bytes in a source text. Code that a macro made has the span of the macro's use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub file: FileId,
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// The smallest span that holds both, or `self` when they lie in different files.
    pub fn to(self, other: Span) -> Span {
        if self.file != other.file {
            return self;
        }
        Span { file: self.file, start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn contains(self, inner: Span) -> bool {
        self.file == inner.file && self.start <= inner.start && inner.end <= self.end
    }
}

/// A named text.
#[derive(Debug, Default)]
pub struct SourceFile {
    name: String,
    text: String,
    line_starts: Vec<usize>,
    is_system: bool,
}

impl SourceFile {
    /// The path as the user gave it.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Does it stand for a header of the system? It then has no text, and a name like `<stdio.h>`.
    pub fn is_system(&self) -> bool {
        self.is_system
    }
}

/// The texts that one program was read from. The first is the main file.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<Arc<SourceFile>>,
}

impl Sources {
    pub fn add(&mut self, name: impl Into<String>, text: impl Into<String>) -> FileId {
        let text = text.into();
        let ends_line = |&(at, end): &(usize, &str)| end == "\n" || !text[at..].starts_with("\r\n");
        let ends = text.match_indices('\n').merge(text.match_indices('\r')).filter(ends_line);
        let line_starts = std::iter::once(0).chain(ends.map(|(at, _)| at + 1)).collect();
        self.push(SourceFile { name: name.into(), text, line_starts, is_system: false })
    }

    /// Adds a file that stands for this header of the system, and for those that it includes.
    pub fn add_system(&mut self, header: &str) -> FileId {
        self.push(SourceFile { name: format!("<{header}>"), is_system: true, ..SourceFile::default() })
    }

    fn push(&mut self, file: SourceFile) -> FileId {
        self.files.push(Arc::new(file));
        FileId(self.files.len() as u32 - 1)
    }

    /// The file with this id, or an empty one when the id belongs to another program.
    pub fn file(&self, id: FileId) -> Arc<SourceFile> {
        self.files.get(id.0 as usize).cloned().unwrap_or_default()
    }

    pub fn files(&self) -> &[Arc<SourceFile>] {
        &self.files
    }

    pub fn locate(&self, span: Span) -> Location {
        let file = self.file(span.file);
        let boundary =
            |at: u32| (0..=(at as usize).min(file.text.len())).rfind(|&at| file.text.is_char_boundary(at));
        let start = boundary(span.start).unwrap_or(0);
        let end = boundary(span.end).unwrap_or(0).max(start);
        Location { file, bytes: start..end }
    }
}

/// A span together with its file. It displays as `FILE:LINE:COLUMN`.
///
/// Locations in two programs are never equal, even if both were read from one path.
#[derive(Clone)]
pub struct Location {
    file: Arc<SourceFile>,
    bytes: Range<usize>,
}

impl Location {
    pub fn file(&self) -> &SourceFile {
        &self.file
    }

    /// The range in the file's text, always on character boundaries.
    pub fn bytes(&self) -> Range<usize> {
        self.bytes.clone()
    }

    /// The source text that it covers.
    pub fn text(&self) -> &str {
        &self.file.text[self.bytes()]
    }

    /// The first line, counted from 1.
    pub fn line(&self) -> usize {
        self.line_at(self.bytes.start)
    }

    /// The last line, counted from 1.
    pub fn end_line(&self) -> usize {
        self.line_at(self.bytes.end.saturating_sub(1).max(self.bytes.start))
    }

    /// The first column in characters, counted from 1.
    pub fn column(&self) -> usize {
        let line_start = self.file.line_starts.get(self.line() - 1).copied().unwrap_or(0);
        self.file.text[line_start..self.bytes.start].chars().count() + 1
    }

    /// `FILE:LINE`, for use inside a sentence.
    pub fn file_and_line(&self) -> String {
        format!("{}:{}", self.file.name, self.line())
    }

    fn line_at(&self, offset: usize) -> usize {
        self.file.line_starts.partition_point(|&start| start <= offset).max(1)
    }
}

impl PartialEq for Location {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.file, &other.file) && self.bytes == other.bytes
    }
}

impl Eq for Location {}

impl fmt::Display for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file_and_line(), self.column())
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl Serialize for Location {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Location", 3)?;
        fields.serialize_field("file", &self.file.name)?;
        fields.serialize_field("line", &self.line())?;
        fields.serialize_field("column", &self.column())?;
        fields.end()
    }
}
