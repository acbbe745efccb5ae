//! Turns a file into a [`Program`], choosing the reader by the file's content and name.

use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use presv_ir::{Location, Program};

use crate::{Flags, c, tac};

/// The largest source file that is read, in bytes.
const LARGEST_FILE: u64 = 64 << 20;

/// How a file is read.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Folders searched by `#include`, in order.
    pub include_dirs: Vec<PathBuf>,
    /// Macros defined beforehand, each `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// The flags of the user's build. `include_dirs` are searched before their folders, and `defines`
    /// override their macros.
    pub flags: Flags,
    /// Macros that stand for any `int`. Each becomes a [`Storage::Size`](presv_ir::Storage::Size) variable.
    pub size_macros: Vec<String>,
    /// Keep the arithmetic inside floor and ceiling macros as written, so that its overflow shows.
    pub exact_overflow: bool,
    /// Read volatile objects as plain ones, as a search for races may. A proof of equivalence must not.
    pub plain_volatile: bool,
}

/// Why a file is no program.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}: {source}", path.display())]
    Unreadable { path: PathBuf, source: std::io::Error },
    /// The C compiler cannot be asked, or compiles for a machine that has no model.
    #[error("{0}")]
    Compiler(String),
    /// Invalid input, or input past a stated limit.
    #[error("{at}: {cause}")]
    Invalid { at: Location, cause: String },
}

/// Reads the program in a file.
pub fn load(path: &Path, options: &Options) -> Result<Program, Error> {
    parse(&path.to_string_lossy(), &read_text(path)?, options)
}

/// Reads a program from text. `name` is its path, which tells the language and where headers are.
pub fn parse(name: &str, text: &str, options: &Options) -> Result<Program, Error> {
    if name.to_ascii_lowercase().ends_with(".tac") || tac::is_gcc_dump(text) {
        tac::parse(name, &text.replace("\r\n", "\n").replace('\r', "\n"), options.flags.dialect())
    } else {
        c::parse(name, text, options)
    }
}

/// The text of a source file, which is UTF-16 if its byte-order mark says so. A byte that is not UTF-8 becomes the private character U+F700 plus
/// the byte, so that two Latin-1 string literals stay distinct and the text can be written back.
pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    let unreadable = |source| Error::Unreadable { path: path.to_owned(), source };
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).map_err(unreadable)?;
    file.take(LARGEST_FILE + 1).read_to_end(&mut bytes).map_err(unreadable)?;
    if bytes.len() as u64 > LARGEST_FILE {
        let limit = format!("the file is past the size limit of {} MiB", LARGEST_FILE >> 20);
        return Err(unreadable(std::io::Error::other(limit)));
    }
    if let Some((encoding, mark)) = Encoding::for_bom(&bytes).filter(|(encoding, _)| *encoding != UTF_8) {
        let text = encoding.decode_without_bom_handling_and_without_replacement(&bytes[mark..]);
        let damaged =
            || unreadable(std::io::Error::other("the file starts as UTF-16, but is not; save it as UTF-8"));
        return text.filter(|text| !text.starts_with('\0')).map(String::from).ok_or_else(damaged);
    }
    if bytes.iter().take(2).any(|&byte| byte == 0) {
        let cause = "the file is binary, or UTF-16 or UTF-32 without a byte-order mark; save it as UTF-8";
        return Err(unreadable(std::io::Error::other(cause)));
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        text.extend(chunk.invalid().iter().filter_map(|&byte| char::from_u32(0xF700 + u32::from(byte))));
    }
    Ok(text)
}
