//! The files in which a run leaves its results. None of them outlives the start of the next run.
//!
//! They are removed before anything can fail, hang or be killed. The headers that a run reads are not
//! known by then, so only what is plainly such a result is removed.

use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use crate::exit::Failure;
use crate::output;

/// The file in a folder of obligations that lists the others.
pub const INDEX: &str = "index.json";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Junit,
    Report,
    Witness,
    Schedule,
    /// A folder.
    Obligations,
}

/// Refuses outputs that are one file, or one of the inputs. Removes what an earlier run left at them.
pub fn clear(outputs: &[(&Option<PathBuf>, Kind)], inputs: &[PathBuf]) -> Result<(), Failure> {
    let outputs = outputs.iter().filter_map(|&(path, kind)| Some((path.as_deref()?, kind))).collect_vec();
    for &(path, kind) in &outputs {
        for file in earlier_results(path, kind) {
            if output::refuse_overwrite(&file, inputs).is_ok() {
                let kept =
                    |error| Failure::new(format!("cannot remove the earlier {}: {error}", file.display()));
                fs::remove_file(&file).map_err(kept)?;
            }
        }
    }
    let mut paths = outputs.iter().map(|(path, _)| path.to_path_buf()).collect_vec();
    paths.extend(
        outputs.iter().filter(|(_, kind)| *kind == Kind::Obligations).map(|(path, _)| path.join(INDEX)),
    );
    output::refuse_clashes(&paths, inputs)
}

fn earlier_results(path: &Path, kind: Kind) -> Vec<PathBuf> {
    let (extension, mark) = match kind {
        Kind::Junit => (Some("xml"), "<testsuite name=\"presv\""),
        Kind::Report => (Some("html"), "<footer>presv "),
        Kind::Witness => (None, "#define PRESV_BLOCKS "),
        Kind::Schedule => (None, "\"presv-schedule\""),
        Kind::Obligations => return earlier_obligations(path),
    };
    let is_result = |file: &PathBuf| {
        let holds_mark = || fs::read(file).is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(mark));
        file.is_file()
            && (extension.is_some_and(|it| file.extension().is_some_and(|own| own == it)) || holds_mark())
    };
    output::file_behind(path).into_iter().filter(is_result).collect()
}

/// The index first, so that it never names a file that is missing.
fn earlier_obligations(folder: &Path) -> Vec<PathBuf> {
    let index = folder.join(INDEX);
    let text = index.is_file().then(|| fs::read(&index).ok()).flatten().unwrap_or_default();
    let listing: serde_json::Value = serde_json::from_slice(&text).unwrap_or_default();
    let Some(entries) = listing["obligations"].as_array() else { return Vec::new() };
    let is_numbered = |name: &&str| matches!(name.split_once('.'), Some((number, "smt2" | "isl")) if number.parse::<u32>().is_ok());
    let files = entries.iter().filter_map(|entry| entry["file"].as_str()).filter(is_numbered).unique();
    std::iter::once(index).chain(files.map(|name| folder.join(name)).filter(|file| file.is_file())).collect()
}
