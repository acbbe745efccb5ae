//! Turns a file into a [`Program`], choosing the reader by the file's content and name.

use std::path::Path;

use presv_ir::Program;

use crate::input::read_text;
use crate::{Error, Options, c, tac};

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
