//! The interpreter against the C compiler, and the ways in which a run stops.

mod native;
mod races;
mod state;
mod stops;
mod taints;

use presv_exec::{Code, Limits, Recorder, Stop, Thread};
use presv_ir::{Program, Value};

const HEADERS: &str =
    "#include <assert.h>\n#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>\n";

fn parse(text: &str) -> Program {
    presv_parser::parse("test.c", &format!("{HEADERS}{text}"), &Default::default())
        .unwrap_or_else(|error| panic!("{error}"))
}

/// Runs a function without parameters from the initial state.
fn run(program: &Program, name: &str, host: &mut Recorder) -> Result<Option<Value>, Stop> {
    let code = Code::new(program);
    let mut memory = code.memory()?;
    let mut thread = Thread::new(&code, &mut memory, program.function_named(name).unwrap(), &[])?;
    thread.run(&code, &mut memory, host, &mut Limits::fuel(3_000_000))
}
