//! Reads and writes three-address code.

use crate::Error;
use crate::ir::Program;

pub(crate) fn is_gcc_dump(text: &str) -> bool {
    text.trim_start().starts_with(";; Function ")
}

pub(crate) fn parse(name: &str, _text: &str) -> Result<Program, Error> {
    Err(Error::Unreadable { path: name.into(), source: std::io::ErrorKind::Unsupported.into() })
}
