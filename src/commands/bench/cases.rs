//! Finds the pairs below a folder.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use presv_ir::Pair;
use serde::Deserialize;

use crate::commands::check::sources_below;
use crate::exit::Failure;

/// Beside an `original`, the expected verdicts of its variants.
const LABELS: &str = "truth.json";

#[derive(Clone)]
pub struct Case {
    /// The transformed file's path below the folder.
    pub name: String,
    pub paths: Pair<PathBuf>,
    pub label: Label,
}

#[derive(Clone, Default, Deserialize)]
pub struct Label {
    pub expect: Option<String>,
    /// A second verdict that is right too.
    pub or: Option<String>,
    /// The options of `presv check` that the pair needs.
    #[serde(default)]
    pub flags: Vec<String>,
}

/// In order of name, and never none.
pub fn find(folder: &Path) -> Result<Vec<Case>, Failure> {
    let files: BTreeSet<_> = sources_below(folder)?;
    let mut cases = Vec::new();
    for file in files.iter().filter(|file| file.file_stem().is_some_and(|stem| stem != "original")) {
        let before_pluto = file
            .to_str()
            .and_then(|name| name.strip_suffix(".pluto.c"))
            .map(|stem| format!("{stem}.c").into());
        let originals = [file.extension().unwrap_or_default(), "c".as_ref(), "tac".as_ref()]
            .map(|extension| file.with_file_name("original").with_extension(extension));
        let is_original = files.contains(&file.with_extension("pluto.c"));
        let Some(original) = before_pluto
            .into_iter()
            .chain(originals)
            .find(|original| files.contains(original) && !is_original)
        else {
            continue;
        };
        let paths = Pair { original: folder.join(original), transformed: folder.join(file) };
        cases.push(Case { name: file.display().to_string(), label: label(&paths.transformed)?, paths });
    }
    if cases.is_empty() {
        let advice = "put variants beside an original.c or original.tac, or X.pluto.c beside X.c";
        return Err(Failure::new(format!("{} holds no pairs: {advice}", folder.display())));
    }
    Ok(cases)
}

fn label(variant: &Path) -> Result<Label, Failure> {
    let path = variant.with_file_name(LABELS);
    let Ok(text) = fs::read(&path) else { return Ok(Label::default()) };
    let mut labels: BTreeMap<String, Label> = serde_json::from_slice(&text)
        .map_err(|error| Failure::new(format!("{}: {error}", path.display())))?;
    let is_known =
        |word: &&String| ["equivalent", "not-equivalent", "race", "unknown", "error"].contains(&&***word);
    if let Some(word) =
        labels.values().flat_map(|label| label.expect.iter().chain(&label.or)).find(|word| !is_known(word))
    {
        return Err(Failure::new(format!("{}: `{word}` is no verdict", path.display())));
    }
    Ok(labels.remove(&*variant.file_name().unwrap_or_default().to_string_lossy()).unwrap_or_default())
}
