//! Reads C: C11 with the usual GNU extensions and OpenMP, as the user's [compiler] sees it.
//!
//! Text is [preprocessed](preprocess), [parsed](syntax) and [lowered](lower) to basic blocks. Valid
//! source that has no model becomes an `Unsupported` instruction at its place; only invalid input,
//! or input past a [limit](fault), fails.

pub(crate) mod compiler;
mod fault;
mod lexer;
mod literal;
mod lower;
mod operators;
mod preprocess;
mod syntax;
mod system;
mod token;

use presv_ir::{Expr, FunctionId, Program, Sources};

use self::compiler::Build;
use crate::{Error, Options};

/// Room for the deepest tree that the limits allow. Only the part that is used takes memory, and
/// code that is not optimised uses far more.
const STACK_BYTES: usize = if cfg!(debug_assertions) { 1 << 30 } else { 256 << 20 };

/// Reads a C condition without effects, such as `n >= 100 && m > n`, over the parameters of
/// `function` and the globals. It works on a program in any language. `label` names the text in errors.
pub fn condition(program: &Program, function: FunctionId, label: &str, text: &str) -> Result<Expr, Error> {
    let read = |build: &Build, headers: &[&str]| {
        let mut sources = Sources::default();
        let file = sources.add(label, text);
        let lowered = preprocess::run(&mut sources, file, build, &[], headers).and_then(|mut unit| {
            unit.dialect = program.dialect;
            system::simplify(&mut unit);
            let (ast, expr) = syntax::parse_expression(&unit)?;
            lower::condition(&unit, &ast, expr, program, function)
        });
        lowered.map_err(|fault| fault.locate(&sources))
    };
    // Most conditions name no macro, and three-address code needs no compiler.
    on_large_stack(label, || {
        read(&Build::default(), &[]).or_else(|error| match Build::of_dialect(program.dialect) {
            Ok(build) => read(&build, &["limits.h", "float.h", "stdbool.h", "stdint.h"]),
            Err(_) => Err(error),
        })
    })
}

pub(crate) fn parse(name: &str, text: &str, options: &Options) -> Result<Program, Error> {
    let build = Build::of(options).map_err(Error::Compiler)?;
    let mut sources = Sources::default();
    let file = sources.add(name, text);
    on_large_stack(name, || {
        let lowered =
            preprocess::run(&mut sources, file, &build, &options.size_macros, &[]).and_then(|mut unit| {
                system::simplify(&mut unit);
                lower::program(&unit, &syntax::parse_file(&unit)?, options)
            });
        match lowered {
            Ok(program) => Ok(Program { sources, ..program }),
            Err(fault) => Err(fault.locate(&sources)),
        }
    })
}

/// Runs `read` on a thread of its own, so that the limits do not depend on the caller's stack.
fn on_large_stack<T: Send>(name: &str, read: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, read);
        let thread = thread.map_err(|source| Error::Unreadable { path: name.into(), source })?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
