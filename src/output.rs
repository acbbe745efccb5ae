//! Everything that leaves the process.
//!
//! Colour reaches only a terminal that wants it, a closed pipe is no error, and a file is written
//! whole or not at all, and never over an input.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use presv_ir::Program;
use serde::Serialize;

use crate::exit::Failure;
use crate::interrupt;

/// The version of the JSON that commands print. Fields are added without raising it.
const JSON_FORMAT: u32 = 1;

/// Prints a message, which may hold ANSI styles, to stdout.
pub fn say(text: &str) -> Result<(), Failure> {
    emit(anstream::stdout().lock(), text.as_bytes())
}

/// Prints a message, which may hold ANSI styles, to stderr.
pub fn complain(text: &str) {
    // There is nowhere left to report that stderr failed.
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Prints a command's result, a struct or map, as one JSON object with its `format_version`.
pub fn say_json(result: &impl Serialize) -> Result<(), Failure> {
    emit(io::stdout().lock(), json(result)?.as_bytes())
}

/// The text that [`say_json`] prints.
pub fn json(result: &impl Serialize) -> Result<String, Failure> {
    #[derive(Serialize)]
    struct Versioned<'a, T> {
        format_version: u32,
        #[serde(flatten)]
        result: &'a T,
    }
    let text = serde_json::to_string_pretty(&Versioned { format_version: JSON_FORMAT, result });
    Ok(text.map_err(|error| Failure::new(format!("cannot write JSON: {error}")))? + "\n")
}

/// Writes `content` byte for byte to `path`, or to stdout without one.
pub fn write_or_print(
    path: Option<&Path>,
    content: impl AsRef<[u8]>,
    inputs: &[PathBuf],
) -> Result<(), Failure> {
    match path {
        Some(path) => write_file(path, content, inputs),
        None => emit(io::stdout().lock(), content.as_ref()),
    }
}

/// Writes a file whole or not at all, unless it is one of `inputs`.
pub fn write_file(path: &Path, content: impl AsRef<[u8]>, inputs: &[PathBuf]) -> Result<(), Failure> {
    refuse_overwrite(path, inputs)?;
    replace(path, content.as_ref())
        .map_err(|error| Failure::new(format!("cannot write {}: {error}", path.display())))
}

/// Fails when `path` is one of `inputs`, under whatever name. Call it before long work.
pub fn refuse_overwrite(path: &Path, inputs: &[PathBuf]) -> Result<(), Failure> {
    let Ok(target) = path.canonicalize() else { return Ok(()) };
    if inputs.iter().any(|input| input.canonicalize().is_ok_and(|input| input == target)) {
        return Err(Failure::new(format!("{} is an input, and is not overwritten", path.display())));
    }
    Ok(())
}

/// Fails when `path` is a header or a file of labels, which a run over a folder may read without listing it.
pub fn refuse_supporting_file(path: &Path) -> Result<(), Failure> {
    let is_input = path.extension().is_some_and(|it| it == "h") || path.ends_with("truth.json");
    refuse_overwrite(path, &Vec::from_iter(is_input.then(|| path.to_owned())))
}

/// The files that programs were read from, headers included.
pub fn inputs_of<'a>(programs: impl IntoIterator<Item = &'a Program>) -> Vec<PathBuf> {
    programs.into_iter().flat_map(|program| program.sources.files()).map(|file| file.name().into()).collect()
}

fn emit(mut stream: impl Write, bytes: &[u8]) -> Result<(), Failure> {
    match stream.write_all(bytes).and_then(|()| stream.flush()) {
        // The reader has seen enough; the exit code still gives the verdict.
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::new(format!("cannot print: {error}")))
        }
        _ => Ok(()),
    }
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|file| !file.is_file()) {
        // A device or a pipe, such as /dev/stdout, must be written to rather than replaced.
        return fs::write(path, content);
    }
    let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let _guard = interrupt::Guard::new();
    // Created like any other file, so that it gets the usual permissions.
    let mut draft =
        tempfile::Builder::new().prefix(".presv").make_in(folder, |draft| fs::File::create_new(draft))?;
    draft.write_all(content)?;
    if let Some(old) = existing {
        draft.as_file().set_permissions(old.permissions())?;
    }
    draft.persist(&target).map(drop).map_err(|failed| failed.error)
}
