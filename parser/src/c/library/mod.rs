//! What the standard, POSIX and OpenMP headers declare on x86-64 Linux.
//!
//! The tables are text and are searched on demand, so a name that a file does not use costs nothing.
//! A type in them is spelled as in C, without qualifiers other than `_Atomic`.

/// Sections that start with `[header other-headers-that-it-includes...]`, one macro to a line.
const MACROS: &str = include_str!("macros.txt");
/// Lines of `name = type`, where a type may be `opaque SIZE` or `{ type field; ... }`.
const TYPES: &str = include_str!("types.txt");
/// Lines of `name name ...: type` or `name name ...: result(parameters)`.
const SYMBOLS: &str = include_str!("symbols.txt");

/// Headers that need no macros.
const PLAIN_HEADERS: &str = "alloca.h ctype.h features.h getopt.h libgen.h malloc.h memory.h semaphore.h \
    strings.h sys/times.h sys/types.h";

#[derive(Clone, Copy)]
pub struct Header {
    pub name: &'static str,
    pub macros: &'static str,
    includes: &'static str,
}

impl Header {
    pub fn includes(self) -> impl Iterator<Item = Header> {
        self.includes.split_whitespace().filter_map(header)
    }
}

pub fn header(name: &str) -> Option<Header> {
    if let Some(name) = PLAIN_HEADERS.split(' ').find(|plain| *plain == name) {
        return Some(Header { name, macros: "", includes: "null" });
    }
    MACROS.split('[').find_map(|section| {
        let includes = section.strip_prefix(name).filter(|rest| rest.starts_with([' ', ']']))?;
        let (includes, macros) = includes.split_once(']')?;
        Some(Header { name: &section[..name.len()], macros, includes })
    })
}

pub fn predefined_macros() -> &'static str {
    MACROS.split('[').next().unwrap_or("")
}

/// The failure names no file and no line, so that two files can fail alike.
pub fn assert_macro(enabled: bool) -> &'static str {
    if enabled { "assert(c) ((c) ? (void)0 : __assert_fail(#c))" } else { "assert(c) ((void)0)" }
}

pub fn type_names() -> impl Iterator<Item = &'static str> {
    TYPES.lines().filter_map(|line| Some(line.split_once(' ')?.0))
}

/// What a typedef, or a name such as `struct timeval`, stands for.
pub fn type_named(name: &str) -> Option<&'static str> {
    TYPES.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(" = "))
}

/// The type of a function or a variable.
pub fn symbol(name: &str) -> Option<&'static str> {
    SYMBOLS.match_indices(name).find_map(|(at, _)| {
        let (before, after) = (&SYMBOLS[..at], SYMBOLS[at + name.len()..].lines().next()?);
        let is_word = (before.is_empty() || before.ends_with([' ', '\n'])) && after.starts_with([' ', ':']);
        Some(after.split_once(": ").filter(|_| is_word)?.1)
    })
}
