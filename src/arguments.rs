//! The options that several commands share.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::{Args, ValueEnum};
use presv_equiv::check;
use presv_ir::{FunctionId, Program};
use presv_parser::Flags;
use presv_proof::paths::Engine;

use crate::exit::Failure;

/// How source files are read.
#[derive(Args, Clone, Debug, Default)]
#[command(next_help_heading = "Input")]
pub struct Input {
    /// Search DIR for headers
    #[arg(short = 'I', value_name = "DIR")]
    pub include_dirs: Vec<PathBuf>,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// The flags of your build, as you give them to cc
    #[arg(long, value_name = "FLAGS", allow_hyphen_values = true)]
    pub cflags: Vec<Flags>,
    /// Treat a size macro as any int
    #[arg(long = "param", value_name = "MACRO")]
    pub size_macros: Vec<String>,
}

impl Input {
    pub fn options(&self) -> presv_parser::Options {
        let mut options = presv_parser::Options::default();
        options.include_dirs.clone_from(&self.include_dirs);
        options.defines.clone_from(&self.defines);
        options.flags = self.cflags.iter().collect();
        options.size_macros.clone_from(&self.size_macros);
        options
    }

    /// These options as they would be typed.
    pub fn arguments(&self) -> Vec<OsString> {
        let folders = self.include_dirs.iter().flat_map(|folder| ["-I".into(), folder.into()]);
        let defines = self.defines.iter().map(|define| format!("-D{define}"));
        let flags = self.cflags.iter().map(|flags| format!("--cflags={flags}"));
        let sizes = self.size_macros.iter().map(|name| format!("--param={name}"));
        folders.chain(defines.chain(flags).chain(sizes).map(OsString::from)).collect()
    }

    pub fn load(&self, path: &Path) -> Result<Program, Failure> {
        Ok(presv_parser::load(path, &self.options())?)
    }
}

/// The time limit.
#[derive(Args, Clone, Copy, Debug)]
pub struct Timeout {
    /// Give up after this long
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds)]
    pub timeout: Duration,
}

/// What two programs are asked to agree on.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Claim")]
pub struct Claim {
    /// Check only this function; OLD=NEW pairs a renamed one
    #[arg(long = "function", value_name = "NAME|OLD=NEW")]
    pub functions: Vec<String>,
    /// Claim nothing about inputs on which this C condition is false
    #[arg(long, value_name = "EXPR", allow_hyphen_values = true)]
    pub assume: Vec<String>,
    /// Also compare this variable at exit
    #[arg(long, value_name = "VAR")]
    pub observe: Vec<String>,
    /// Do not compare this global or parameter
    #[arg(long, value_name = "VAR")]
    pub ignore: Vec<String>,
    /// Let floating-point + and * associate
    #[arg(long)]
    pub reassociate: bool,
    /// State that no two arrays from outside the file overlap
    #[arg(long)]
    pub no_alias: bool,
    /// Count all new signed overflow as a difference, even if it cancels or needs a huge size
    #[arg(long)]
    pub strict_overflow: bool,
    /// The path checker
    #[arg(long, value_enum, default_value = "auto")]
    pub engine: EngineChoice,
    #[command(flatten)]
    pub limit: Timeout,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum EngineChoice {
    /// Whichever decides
    Auto,
    /// Paths of the FSMD
    Fsmd,
    /// Cones of the PRES+ net
    Pres,
}

impl Claim {
    pub fn options(&self) -> check::Options {
        let mut options = check::Options::default();
        let pair = |text: &String| {
            text.split_once('=').map_or((text.clone(), text.clone()), |(a, b)| (a.into(), b.into()))
        };
        options.functions = self.functions.iter().map(pair).collect();
        options.assume.clone_from(&self.assume);
        options.observe.clone_from(&self.observe);
        options.ignore.clone_from(&self.ignore);
        options.reassociate = self.reassociate;
        options.strict_overflow = self.strict_overflow;
        options.no_alias = self.no_alias;
        options.timeout = self.limit.timeout;
        options.engine = match self.engine {
            EngineChoice::Auto => None,
            EngineChoice::Fsmd => Some(Engine::Fsmd),
            EngineChoice::Pres => Some(Engine::Pres),
        };
        options
    }

    /// How to read the files that this claim is about.
    pub fn reading(&self, input: &Input) -> presv_parser::Options {
        let mut options = input.options();
        options.exact_overflow = self.strict_overflow;
        options
    }
}

/// The function that `--function` names, or every function with a body. Never empty.
pub fn chosen_functions(program: &Program, name: Option<&str>) -> Result<Vec<FunctionId>, Failure> {
    let chosen: Vec<_> =
        program.defined_functions().filter(|&id| name.is_none_or(|name| program[id].name == name)).collect();
    if chosen.is_empty() {
        let which = name.map(|name| format!(" `{name}`")).unwrap_or_default();
        return Err(Failure::new(format!("{} defines no function{which}", program.file_name())));
    }
    Ok(chosen)
}

fn seconds(text: &str) -> Result<Duration, String> {
    const A_YEAR: f64 = 365.0 * 24.0 * 3600.0;
    let seconds = text.parse::<f64>().ok().filter(|&seconds| seconds > 0.0);
    seconds
        .map(|seconds| Duration::from_secs_f64(seconds.min(A_YEAR)))
        .ok_or("expected a positive number of seconds".into())
}
