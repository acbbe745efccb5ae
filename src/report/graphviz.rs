//! Runs Graphviz.

use std::io::{self, Read, Seek, Write};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use crate::interrupt;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "SVG needs Graphviz's `dot`, which is not on the PATH; install it with `sudo apt install graphviz`, \
         `sudo dnf install graphviz` or `brew install graphviz`"
    )]
    Missing,
    #[error("Graphviz did not finish the layout within {} s", .0.as_secs_f64())]
    Slow(Duration),
    #[error("Graphviz failed: {0}")]
    Failed(String),
    #[error("cannot run Graphviz: {0}")]
    Io(#[from] io::Error),
}

/// The SVG of a DOT text.
pub fn svg(dot: &str, limit: Duration) -> Result<String, Error> {
    // Unnamed files rather than pipes, which could fill while we wait on another.
    let (mut input, mut picture, mut complaints) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    input.write_all(dot.as_bytes())?;
    input.rewind()?;
    let mut command = Command::new("dot");
    command
        .arg("-Tsvg")
        .stdin(input)
        .stdout(picture.try_clone()?)
        .stderr(complaints.try_clone()?)
        .process_group(0);
    let _guard = interrupt::Guard::new();
    let mut child = command.spawn().map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => Error::Missing,
        _ => Error::Io(error),
    })?;
    let status = interrupt::wait(&mut child, limit)?.ok_or(Error::Slow(limit))?;
    if status.success() {
        picture.rewind()?;
        return Ok(io::read_to_string(picture)?);
    }
    let mut message = Vec::new();
    complaints.rewind()?;
    complaints.take(400).read_to_end(&mut message)?;
    Err(Error::Failed(format!("{status} {}", String::from_utf8_lossy(&message).trim())))
}
