//! Runs polycc on a copy of the file in a scratch folder, since it litters and may rewrite its input.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fs, io};

use itertools::Itertools;

use crate::exit::Failure;
use crate::{interrupt, output};

/// The files that PLuTo reads from its working folder.
const SETTINGS: [&str; 6] =
    ["tile.sizes", ".fst", ".precut", "skipdeps.txt", ".linearized", ".nonlinearized"];
const LOG: &str = "polycc.log";
const QUOTED_LINES: usize = 12;

pub struct Polycc {
    program: PathBuf,
    source: PathBuf,
    /// The copy's name without `.c`. polycc splits its arguments at spaces.
    stem: String,
    settings: Vec<PathBuf>,
    /// For `--pet`, which reads the headers.
    header_path: OsString,
    limit: Duration,
}

impl Polycc {
    pub fn new(
        program: &Path,
        source: &Path,
        include_dirs: &[PathBuf],
        limit: Duration,
    ) -> Result<Polycc, Failure> {
        let absolute = |path: &Path| {
            std::path::absolute(path).map_err(|error| Failure::new(format!("{}: {error}", path.display())))
        };
        let source = absolute(source)?;
        let folder = source.parent().unwrap_or(Path::new("/"));
        let settings = SETTINGS.iter().filter_map(|name| {
            [PathBuf::from(name), folder.join(name)].into_iter().find(|path| path.is_file())
        });
        if Path::new("codegen.context").is_file() {
            output::complain("note: codegen.context is not passed to PLuTo; --codegen-context is\n");
        }
        let mut header_dirs: Vec<_> = include_dirs.iter().map(|dir| absolute(dir)).try_collect()?;
        header_dirs.insert(0, folder.to_owned());
        header_dirs.extend(env::var_os("CPATH").iter().flat_map(env::split_paths));
        let stem = source
            .file_stem()
            .unwrap_or_default()
            .to_string_lossy()
            .replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
        Ok(Polycc {
            program: if program.components().count() > 1 { absolute(program)? } else { program.to_owned() },
            stem: if stem.starts_with('-') { format!("_{stem}") } else { stem },
            settings: settings.collect(),
            header_path: env::join_paths(header_dirs).unwrap_or_default(),
            limit,
            source,
        })
    }

    /// The files of settings that are passed on.
    pub fn settings(&self) -> &[PathBuf] {
        &self.settings
    }

    /// PLuTo's output. The outer failure is one that other options cannot mend.
    pub fn run(&self, options: &[String]) -> Result<Result<Vec<u8>, Failure>, Failure> {
        let _guard = interrupt::Guard::new();
        let unprepared =
            |error: io::Error| Failure::new(format!("cannot prepare a scratch folder for polycc: {error}"));
        let scratch = tempfile::Builder::new().prefix("presv-pluto").tempdir().map_err(unprepared)?;
        let mut command = self.command(scratch.path(), options).map_err(unprepared)?;
        let mut child = command.spawn().map_err(|error| {
            let advice = "install PLuTo and put polycc on the PATH, or give its place with --polycc";
            Failure::new(format!("cannot run {}: {error}; {advice}", self.program.display()))
        })?;
        let status = interrupt::wait(&mut child, self.limit)
            .map_err(|error| Failure::new(format!("cannot wait for polycc: {error}")))?;

        let code = fs::read(scratch.path().join(format!("{}.pluto.c", self.stem)))
            .ok()
            .filter(|code| !code.is_empty());
        let problem = match (status, code) {
            (Some(status), Some(code)) if status.success() => return Ok(Ok(code)),
            (Some(status), _) if status.success() => "wrote no output".to_owned(),
            (Some(status), _) => format!("failed ({status})"),
            (None, _) => {
                format!("was stopped after {} s; raise --timeout to give it longer", self.limit.as_secs_f64())
            }
        };
        let log = fs::read(scratch.path().join(LOG)).unwrap_or_default();
        let log = String::from_utf8_lossy(&log);
        let said = log
            .lines()
            .filter(|line| !line.trim().is_empty())
            .tail(QUOTED_LINES)
            .map(|line| format!("\n  {line}"));
        Ok(Err(Failure::new(format!("polycc {problem}{}", said.format("")))))
    }

    fn command(&self, scratch: &Path, options: &[String]) -> io::Result<Command> {
        let copy = format!("{}.c", self.stem);
        fs::write(scratch.join(&copy), fs::read(&self.source)?)?;
        for setting in &self.settings {
            fs::write(scratch.join(setting.file_name().unwrap_or_default()), fs::read(setting)?)?;
        }
        let log = fs::File::create(scratch.join(LOG))?;
        let mut command = Command::new(&self.program);
        command.arg(copy).args(options).current_dir(scratch).env("CPATH", &self.header_path);
        // A group of its own, so that stopping polycc also stops what it started.
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).process_group(0);
        Ok(command)
    }
}
