//! Writes a C program that shows a difference without presv.
//!
//! It includes both files under different names, gives each side the input, answers their calls to
//! functions without a body as the replay did, and compares what they leave. It holds no expected
//! value, so it passes once the two files agree.

mod driver;
mod includes;
mod literal;
mod scan;
mod stubs;

use itertools::Itertools;
use presv_exec::Stop;
use presv_ir::{Pair, Side};
use presv_parser::Options;

use self::includes::Includes;
use super::input::Input;
use super::trial::{Bench, Ending, Trial};

const RUNTIME: &str = include_str!("runtime.c");

/// A witness, but for the paths of the two files.
#[derive(Clone, Debug)]
pub(super) struct Witness {
    includes: Includes,
    /// The macros that the runtime reads, and the code that follows it.
    settings: String,
    driver: String,
    overflows: bool,
}

impl Witness {
    pub(super) fn new(bench: &Bench, input: &Input, trial: &Trial) -> Result<Witness, String> {
        if !Side::BOTH.iter().all(|&side| bench.interface.program(side).is_c) {
            return Err("only C files can be included".to_owned());
        }
        let stubs = stubs::Stubs::new(trial);
        let never_stops = trial.endings.both().contains(&Ending::Stopped(Stop::Repeats));
        let settings = format!(
            "#define PRESV_BLOCKS {}\n#define PRESV_SECONDS {}\n{}#define PRESV_EFFECTS{}\n",
            trial.runs.original.world.blocks.len(),
            if never_stops { 5 } else { 100 },
            literal::data(&input.data),
            stubs::effects(trial),
        );
        Ok(Witness {
            includes: Includes::new(trial, &stubs)?,
            settings,
            driver: stubs.definitions() + &driver::write(bench, trial)?,
            overflows: trial.overflows(),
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
        let folders = options.include_dirs.iter().map(|folder| format!(" -I {}", folder.display())).join("");
        let head = format!(
            "{message}\n\n   Build and run:  cc -fopenmp -ffp-contract=off{folders} THIS_FILE.c -lm && ./a.out\n   \
             It prints the first difference and exits with 1, or with 0 when there is none.\n   \
             Add -fsanitize=address to see a stray read."
        );
        let mut text = format!("/* {} */\n\n", head.replace("*/", "* /"));
        for define in &options.defines {
            let (name, value) = define.split_once('=').unwrap_or((define, "1"));
            text += &format!("#define {name} {value}\n");
        }
        text += &self.includes.write(paths, self.overflows);
        for define in &options.defines {
            text += &format!("#undef {}\n", define.split(['=', '(']).next().unwrap_or_default());
        }
        Ok(format!("{text}\n{}\n{RUNTIME}\n/* ---- This pair ---- */\n\n{}", self.settings, self.driver))
    }
}

/// The name that a file-scope name of one side has in the witness.
fn renamed(side: Side, name: &str) -> String {
    format!("{}_{name}", side.name())
}
