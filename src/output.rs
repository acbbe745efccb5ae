//! Everything that leaves the process.
//!
//! Colour reaches only a terminal that wants it, and no other control code reaches one. A closed pipe is
//! no error. A file is written whole or not at all, and never over an input.

use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::io::{self, IsTerminal, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use itertools::Itertools;
use presv_ir::Program;
use serde::Serialize;

use crate::exit::Failure;
use crate::interrupt;

/// The version of the JSON that commands print. Fields are added without raising it.
const JSON_FORMAT: u32 = 1;

/// As many links as Linux follows.
const MOST_LINKS: usize = 40;

/// Stands for the escape character in presv's own styles. No name or source can hold it.
static OWN_ESCAPE: LazyLock<String> = LazyLock::new(|| format!("<{:x}>", RandomState::new().hash_one(())));

/// Prints a message to stdout.
pub fn say(text: &str) -> Result<(), Failure> {
    emit(anstream::stdout().lock(), styled(text).as_bytes())
}

/// Prints a message to stderr.
pub fn complain(text: &str) {
    // There is nowhere left to report that stderr failed.
    let _ = anstream::stderr().write_all(styled(text).as_bytes());
}

/// Lets the ANSI styles in a text pass [`say`] and [`complain`]. All else in it must be [`harmless`].
pub fn trust_styles(text: &str) -> String {
    text.replace('\x1b', &OWN_ESCAPE)
}

/// The text without the characters that steer a terminal.
pub fn harmless(text: &str) -> String {
    text.replace("\r\n", "\n").replace(steers, "\u{fffd}")
}

fn steers(character: char) -> bool {
    character.is_control() && !matches!(character, '\n' | '\t')
}

fn styled(text: &str) -> String {
    harmless(text).replace(&*OWN_ESCAPE, "\x1b")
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
    let mut text = text.map_err(|error| Failure::new(format!("cannot write JSON: {error}")))?;
    // JSON allows the controls from DEL on to stand as they are.
    for control in text.chars().filter(|&character| steers(character)).unique().collect_vec() {
        text = text.replace(control, &format!("\\u{:04x}", u32::from(control)));
    }
    Ok(text + "\n")
}

/// Writes `content` to `path`, or to stdout without one: byte for byte, unless to a terminal.
pub fn write_or_print(
    path: Option<&Path>,
    content: impl AsRef<[u8]>,
    inputs: &[PathBuf],
) -> Result<(), Failure> {
    match path {
        Some(path) => write_file(path, content, inputs),
        None => emit(io::stdout().lock(), &fit_for(&io::stdout(), content.as_ref())),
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

/// Fails when one of the outputs is an input, or two of them are one file.
pub fn refuse_clashes(outputs: &[PathBuf], inputs: &[PathBuf]) -> Result<(), Failure> {
    outputs.iter().try_for_each(|path| refuse_overwrite(path, inputs))?;
    match outputs.iter().filter_map(|path| file_behind(path)).duplicates().next() {
        Some(file) => Err(Failure::new(format!("{} is given for two outputs", file.display()))),
        None => Ok(()),
    }
}

/// The one name of the file that an output replaces or creates. `None` for a stream, which it adds to:
/// a device, a pipe, or a file that the caller has opened, as for `/dev/stdout`.
pub fn file_behind(path: &Path) -> Option<PathBuf> {
    if fs::metadata(path).is_ok_and(|it| !it.is_file() && !it.is_dir()) || standard_stream(path).is_some() {
        return None;
    }
    let mut path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    for _ in 0..MOST_LINKS {
        let (Some(folder), Some(name)) = (path.parent(), path.file_name()) else { break };
        let folder = folder.canonicalize().unwrap_or_else(|_| folder.to_owned());
        if folder == Path::new("/dev/fd") || (folder.starts_with("/proc") && folder.ends_with("fd")) {
            return None;
        }
        path = folder.join(name);
        let Ok(target) = fs::read_link(&path) else { break };
        path = folder.join(target);
    }
    Some(path)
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

fn fit_for(stream: &impl IsTerminal, content: &[u8]) -> Vec<u8> {
    if stream.is_terminal() { harmless(&String::from_utf8_lossy(content)).into() } else { content.into() }
}

/// Stdout or stderr, when it leads to this file. Writing through it keeps its position.
fn standard_stream(path: &Path) -> Option<fs::File> {
    let identity = |file: fs::Metadata| (file.dev(), file.ino());
    let wanted = identity(fs::metadata(path).ok()?);
    let streams = [io::stdout().as_fd().try_clone_to_owned(), io::stderr().as_fd().try_clone_to_owned()];
    streams
        .into_iter()
        .flatten()
        .map(fs::File::from)
        .find(|stream| stream.metadata().map(identity).ok() == Some(wanted))
}

fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let Some(target) = file_behind(path) else {
        let mut stream =
            standard_stream(path).map_or_else(|| fs::File::options().append(true).open(path), Ok)?;
        let written = stream.write_all(&fit_for(&stream, content));
        return written
            .or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) });
    };
    let (existing, folder) = (fs::metadata(&target).ok(), target.parent().unwrap_or(Path::new("/")));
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
