//! Writes a C program that shows a difference without presv.
//!
//! It includes both files under different names, gives each side the input, answers their calls to
//! functions without a body as the replay did, and compares what they leave. It holds no expected
//! value, so it passes once the two files agree.

mod calls;
mod driver;
mod includes;
mod literal;
mod locals;
mod scan;
mod stubs;

use itertools::Itertools;
use presv_exec::Stop;
use presv_ir::{Pair, Program, Side, SignedOverflow, Span};
use presv_parser::Options;

use self::includes::Includes;
use super::bench::Bench;
use super::input::{Input, Upset};
use super::outcome::{Ending, Mismatch, Trial};
use super::script::Passed;

const RUNTIME: [&str; 4] = [
    include_str!("runtime/values.c"),
    include_str!("runtime/memory.c"),
    include_str!("runtime/outside.c"),
    include_str!("runtime/sides.c"),
];

/// A witness, but for the paths of the two files.
#[derive(Clone, Debug)]
pub(super) struct Witness {
    includes: Includes,
    /// The macros that the runtime reads, and the code that follows it.
    settings: String,
    driver: String,
    /// The flags of GCC that the two files are built under.
    optimisations: Vec<&'static str>,
}

impl Witness {
    pub(super) fn new(bench: &Bench, input: &Input, trial: &Trial) -> Result<Witness, String> {
        if !Side::BOTH.iter().all(|&side| bench.interface.program(side).is_c) {
            return Err("only C files can be included".to_owned());
        }
        if matches!(trial.mismatch, Mismatch::Restrict(_)) {
            return Err("no run shows that a `restrict` is broken".to_owned());
        }
        if input.devices {
            return Err("no C program can watch volatile accesses".to_owned());
        }
        if moves_list(trial) {
            return Err("no C program can tell where a `va_list` stands".to_owned());
        }
        let (stubs, driver) = (stubs::Stubs::new(trial), driver::Driver::new(bench, trial));
        let never_stops = trial.endings.both().contains(&Ending::Stopped(Stop::Repeats));
        let failing = if let Some(Upset::Allocation(number)) = input.upset { number as i64 } else { -1 };
        let settings = [
            ("BLOCKS", trial.runs.original.world.blocks.len().to_string()),
            ("ROOM", literal::long(driver.room()?)),
            ("SECONDS", if never_stops { "5" } else { "40" }.to_owned()),
            ("FAILING_ALLOCATION", failing.to_string()),
            ("SOILS_HEAP", u8::from(trial.runs.transformed.world.read_garbage).to_string()),
            ("ABORTS", literal::text(if trial.overflows() { "has a signed overflow" } else { "aborts" })),
            ("SCRIPT", stubs.script()),
        ];
        let settings =
            settings.iter().map(|(name, value)| format!("#define PRESV_{name} {value}\n")).join("");
        let dialect = bench.interface.program(Side::Original).dialect;
        let optimisations = [
            ("trapv", trial.overflows() || dialect.signed_overflow == SignedOverflow::Traps),
            ("wrapv", dialect.signed_overflow == SignedOverflow::Wraps),
        ];
        Ok(Witness {
            includes: Includes::new(trial, &stubs)?,
            settings: settings + &literal::data(&input.data),
            driver: stubs.definitions() + &driver.write()?,
            optimisations: optimisations.into_iter().filter(|flag| flag.1).map(|flag| flag.0).collect(),
        })
    }

    pub(super) fn write(
        &self,
        paths: Pair<&str>,
        options: &Options,
        message: &str,
    ) -> Result<String, String> {
        if let Some(path) = paths.both().into_iter().find(|path| path.contains(['"', '\n'])) {
            return Err(format!("#include cannot name {path:?}"));
        }
        let folders = options.include_dirs.iter().map(|folder| format!("-I '{}'", folder.display()));
        let flags = folders.chain([options.flags.to_string()]).filter(|flag| !flag.is_empty());
        let head = format!(
            "{message}\n\n   Build and run:  cc -fopenmp {}-ffp-contract=off THIS_FILE.c -lm && ./a.out\n   \
             It prints the first difference and exits with 1, or with 0 when there is none.\n   \
             Add -fsanitize=address,undefined to see a stray read, or other undefined behaviour.",
            flags.map(|flag| flag + " ").join("")
        );
        let mut text = format!("/* {} */\n\n", head.replace("*/", "* /"));
        let defines = options.defines.iter().map(|define| define.split_once('=').unwrap_or((define, "1")));
        let macros = options.flags.macros().chain(defines.map(|(name, value)| (name, Some(value))));
        let mut undo = String::new();
        for (head, value) in macros {
            let undefine = format!("#undef {}\n", head.split('(').next().unwrap_or_default());
            text += &(undefine.clone()
                + &value.map(|value| format!("#define {head} {value}\n")).unwrap_or_default());
            undo += &undefine;
        }
        let forced = options.flags.forced_headers().map(|header| format!("#include \"{header}\"\n")).join("");
        text += &self.includes.write(paths, &forced, &self.optimisations);
        let runtime = RUNTIME.join("\n");
        Ok(format!(
            "{text}{undo}\n{}\n{runtime}\n/* ---- This pair ---- */\n\n{}",
            self.settings, self.driver
        ))
    }
}

/// Do the two calls that differ hand on a `va_list` from different places?
fn moves_list(trial: &Trial) -> bool {
    let Mismatch::Call(Pair { original: Some(first), transformed: Some(second) }) = trial.mismatch else {
        return false;
    };
    let [first, second] =
        [&trial.script[first], &trial.runs.transformed.world.calls.made[second]].map(|made| {
            match made.arguments.get(made.list?.0)? {
                Passed::Pointer(target, _) => Some(*target),
                _ => None,
            }
        });
    first.zip(second).is_some_and(|(first, second)| first != second)
}

/// Does a header of the system declare what stands here?
fn is_system(program: &Program, span: Span) -> bool {
    program.sources.file(span.file).is_system()
}

/// The name that a file-scope name of one side has in the witness.
fn renamed(side: Side, name: &str) -> String {
    format!("{}_{name}", side.name())
}
