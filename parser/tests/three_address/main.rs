//! The reader and the printer of three-address code, judged by running what they give.

mod dumps;
mod fuzz;
mod printing;
mod running;
mod written;

use presv_flow::kernel::Kernel;
use presv_ir::{InstrKind, Program};
use presv_parser::{Options, tac};

/// C functions of many kinds, for GCC to dump and for the printer to print.
const FUNCTIONS: &str = include_str!("functions.c");

#[track_caller]
fn read(name: &str, text: &str) -> Program {
    presv_parser::parse(name, text, &Options::default()).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// Two files, ready to be compared.
#[track_caller]
fn paired(original: (&str, &str), transformed: (&str, &str)) -> (Program, Program) {
    tac::pair(read(original.0, original.1), read(transformed.0, transformed.1)).unwrap()
}

/// What keeps a function from having a model.
fn unsupported<'a>(program: &'a Program, function: &str) -> Option<&'a presv_ir::Unsupported> {
    program[program.function_named(function)?].body.as_ref()?.instrs().find_map(|instr| match &instr.kind {
        InstrKind::Unsupported(unsupported) => Some(&**unsupported),
        _ => None,
    })
}

fn printed(source: &Program, kernel: &Kernel) -> String {
    tac::print(source, kernel.program(), kernel.id(), &|var| kernel.source_of(var)).unwrap()
}
