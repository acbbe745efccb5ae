//! Reads and writes three-address code: the dialect of the PRES+ paper, and GCC's tree dumps.
//!
//! A dump leaves out things that its C source states, such as the types of globals. [`pair`] takes
//! those from the program on the other side of a comparison. What neither side states is not
//! guessed there: the function becomes one [`Unsupported`](presv_ir::Unsupported) instruction.

mod counterpart;
mod dump;
mod headerless;
mod lower;
pub mod net;
mod print;
mod syntax;
mod written;

pub use print::print;

use presv_ir::{Dialect, FileId, Program, Span};

use self::counterpart::Counterpart;
use self::lower::Unit;
use crate::Error;

/// Readies an original and a transformed program for comparison. Programs read from C stay as they are.
///
/// A dump gets what it omits from the other side, and a headerless file gets the other side's name
/// and parameters.
pub fn pair(original: Program, transformed: Program) -> Result<(Program, Program), Error> {
    let stated = |program: &Program| (!program.is_c).then(|| reread(program, Omissions::Left)).transpose();
    let (original_facts, transformed_facts) = (stated(&original)?, stated(&transformed)?);
    let against = |program: &Program, other: &Program, facts: &Option<Unit>, is_original| {
        let counterpart = match facts {
            Some(unit) => Counterpart::new(&unit.program, unit.is_headerless, is_original),
            None => Counterpart::new(other, false, is_original),
        };
        let mut program = reread(program, Omissions::From(&counterpart))?.program;
        counterpart.lend_handles(&mut program);
        if is_gcc_dump(program.sources.file(FileId(0)).text()) {
            counterpart.lend_unused_globals(&mut program);
        }
        Ok(program)
    };
    let new_transformed =
        (!transformed.is_c).then(|| against(&transformed, &original, &original_facts, true));
    let new_original = (!original.is_c).then(|| against(&original, &transformed, &transformed_facts, false));
    Ok((new_original.unwrap_or(Ok(original))?, new_transformed.unwrap_or(Ok(transformed))?))
}

pub(crate) fn is_gcc_dump(text: &str) -> bool {
    text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}').starts_with(";; Function ")
}

pub(crate) fn parse(name: &str, text: &str, flags: Dialect) -> Result<Program, Error> {
    // Three-address code spells out its own arithmetic, but a dump leaves it to the flags of its build.
    let dialect = Dialect { any_types_alias: flags.any_types_alias, ..Dialect::default() };
    let program = read(name, text, dialect, Omissions::Guessed)?.program;
    if is_gcc_dump(text) && (flags.signed_overflow != dialect.signed_overflow || flags.unsigned_char) {
        let cause = "a dump has no model under `-fwrapv`, `-ftrapv` or `-funsigned-char`".to_owned();
        return Err(Error::Invalid { at: program.locate(Span::default()), cause });
    }
    Ok(program)
}

/// What becomes of the facts that a file does not state.
#[derive(Clone, Copy)]
enum Omissions<'a> {
    /// An unknown type is `int`, which is good enough to look at a program.
    Guessed,
    /// They stay unknown, so that the program holds only what the file states.
    Left,
    From(&'a Counterpart<'a>),
}

impl<'a> Omissions<'a> {
    fn counterpart(self) -> Option<&'a Counterpart<'a>> {
        match self {
            Omissions::From(counterpart) => Some(counterpart),
            Omissions::Guessed | Omissions::Left => None,
        }
    }
}

/// Why a piece of text gives no blocks.
#[derive(Clone, Debug)]
struct Fault {
    at: Span,
    /// The cause when the text is invalid, and a noun phrase when it only has no model.
    what: String,
    is_invalid: bool,
}

impl Fault {
    fn invalid(at: Span, cause: impl Into<String>) -> Fault {
        Fault { at, what: cause.into(), is_invalid: true }
    }

    fn no_model(at: Span, what: impl Into<String>) -> Fault {
        Fault { at, what: what.into(), is_invalid: false }
    }
}

fn reread(program: &Program, omissions: Omissions) -> Result<Unit, Error> {
    let file = program.sources.file(FileId(0));
    read(file.name(), file.text(), program.dialect, omissions)
}

fn read(name: &str, text: &str, dialect: Dialect, omissions: Omissions) -> Result<Unit, Error> {
    let mut unit = Unit::default();
    unit.program.dialect = dialect;
    unit.is_net = text.lines().next() == Some(net::FIRST_LINE);
    unit.program.sources.add(name, text);
    let outcome = syntax::read(text).and_then(|file| match file {
        _ if file.is_dump => dump::lower(&mut unit, file, omissions),
        _ if file.functions.iter().any(|function| function.text.is_some()) => {
            written::lower(&mut unit, &file)
        }
        _ => headerless::lower(&mut unit, file, omissions.counterpart()),
    });
    match outcome {
        Ok(()) => Ok(unit),
        Err(fault) => {
            let cause = if fault.is_invalid { fault.what } else { format!("{} cannot be read", fault.what) };
            Err(Error::Invalid { at: unit.program.locate(fault.at), cause })
        }
    }
}
