//! Reads C: C11 with the usual GNU extensions and OpenMP, as GCC compiles it for x86-64 Linux.
//!
//! Text is [preprocessed](preprocess), [parsed](syntax) and [lowered](lower) to basic blocks. Valid
//! source that has no model becomes an `Unsupported` instruction at its place; only invalid input,
//! or input past a [limit](fault), fails.

pub(crate) mod compiler;
mod fault;
mod lexer;
mod library;
mod literal;
mod lower;
mod preprocess;
mod syntax;
mod token;

use presv_ir::{Expr, FunctionId, Program, Sources};

use self::fault::Fault;
use crate::{Error, Options};

/// Room for the deepest tree that the limits allow. Only the part that is used takes memory, and
/// code that is not optimised uses far more.
const STACK_BYTES: usize = if cfg!(debug_assertions) { 1 << 30 } else { 256 << 20 };

/// Reads a C condition without effects, such as `n >= 100 && m > n`, over the parameters of
/// `function` and the globals. It works on a program in any language. `label` names the text in errors.
pub fn condition(program: &Program, function: FunctionId, label: &str, text: &str) -> Result<Expr, Error> {
    let mut sources = Sources::default();
    let file = sources.add(label, text);
    on_large_stack(label, || {
        let read = |sources: &mut Sources| {
            let unit =
                preprocess::run(sources, file, &Options::default(), &["limits.h", "float.h", "stdbool.h"])?;
            let (ast, expr) = syntax::parse_expression(&unit)?;
            lower::condition(&unit, &ast, expr, program, function)
        };
        read(&mut sources).map_err(|fault| fault.locate(&sources))
    })
}

pub(crate) fn parse(name: &str, text: &str, options: &Options) -> Result<Program, Error> {
    let mut sources = Sources::default();
    let file = sources.add(name, text);
    on_large_stack(name, || {
        let unit =
            preprocess::run(&mut sources, file, options, &[]).map_err(|fault| fault.locate(&sources))?;
        match syntax::parse_file(&unit).and_then(|ast| lower::program(&unit, &ast, options)) {
            Ok(program) => Ok(Program { sources, missing_headers: unit.unknown_headers, ..program }),
            Err(Fault { span, cause }) => {
                let hint = unit
                    .unknown_headers
                    .first()
                    .map(|name| format!(" (<{name}> was not found; -I adds a folder)"));
                Err(Fault::new(span, cause + &hint.unwrap_or_default()).locate(&sources))
            }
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
