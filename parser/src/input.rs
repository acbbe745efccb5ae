//! Reads the text of a file, and says why a file is no program.

use std::io::Read;
use std::path::{Path, PathBuf};

use encoding_rs::{Encoding, UTF_8};
use presv_ir::Location;

/// The largest source file that is read, in bytes.
const LARGEST_FILE: u64 = 64 << 20;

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

/// The text of a source file, which is UTF-16 if its byte-order mark says so. A byte that is not UTF-8 becomes the private character U+F700 plus
/// the byte, so that two Latin-1 string literals stay distinct and the text can be written back.
pub fn read_text(path: &Path) -> Result<String, Error> {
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
