//! Pairs the files of two folders by their relative paths: `x.c` with `x.pluto.c`, or else with `x.c`.
//!
//! Every other file of code that is not the same on both sides is listed too.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use presv_ir::Pair;

use crate::exit::Failure;

const EXTENSIONS: [&str; 3] = ["c", "i", "tac"];
/// Files that count through the sources that include them.
const HEADERS: [&str; 10] = ["h", "H", "hh", "hpp", "hxx", "h++", "inc", "inl", "def", "cuh"];
const OTHER_LANGUAGES: [&str; 16] =
    ["C", "cc", "cp", "cpp", "cxx", "c++", "ii", "cu", "m", "mm", "s", "S", "f", "F", "f90", "F90"];

pub struct Paired {
    pub pairs: Vec<Pair<PathBuf>>,
    /// The files that no pair stands for, each with its namesake if it has one.
    pub rest: Vec<(Pair<Option<PathBuf>>, Left)>,
}

/// Why a file is in no pair.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Left {
    /// Both arguments are one folder, and nothing was made of this file.
    Untransformed,
    Alone,
    Header,
    OtherLanguage,
}

pub fn find(folders: Pair<&Path>) -> Result<Paired, Failure> {
    let Pair { original, transformed } = folders.map(sources_below);
    let (originals, transformed) = (original?, transformed?);
    // PLuTo writes its output beside its input, so both arguments may be one folder.
    let is_one_folder = folders.original.canonicalize().ok() == folders.transformed.canonicalize().ok();
    let outputs: BTreeSet<_> = originals.iter().map(|name| name.with_extension("pluto.c")).collect();

    let mut paired = Paired { pairs: Vec::new(), rest: Vec::new() };
    let mut unused = transformed.clone();
    let paths = |name: &Path| folders.map(|folder| Some(folder.join(name)).filter(|path| path.exists()));
    let differs = |name: &Path| {
        let contents = folders.map(|folder| std::fs::read(folder.join(name)).ok());
        !is_one_folder && (contents.original.is_none() || contents.original != contents.transformed)
    };
    for name in originals.iter().filter(|name| !outputs.contains(*name)) {
        let own = (!is_one_folder).then(|| name.clone());
        let in_other_languages = EXTENSIONS
            .map(|extension| name.with_extension(extension))
            .into_iter()
            .filter(|other| !originals.contains(other));
        let mut partners: Vec<_> = [name.with_extension("pluto.c")]
            .into_iter()
            .chain(own)
            .filter(|partner| transformed.contains(partner))
            .collect();
        if partners.is_empty() {
            partners.extend(in_other_languages.filter(|partner| transformed.contains(partner)));
        }
        unused.remove(name);
        // A namesake beside PLuTo's output is mostly a copy of its input.
        let checked = partners
            .iter()
            .enumerate()
            .filter(|(rank, partner)| *rank == 0 || *partner != name || differs(name));
        for (_, partner) in checked {
            unused.remove(partner);
            let (original, transformed) = (folders.original.join(name), folders.transformed.join(partner));
            paired.pairs.push(Pair { original, transformed });
        }
        if partners.is_empty() {
            let left = if is_one_folder { Left::Untransformed } else { Left::Alone };
            paired.rest.push((Pair { transformed: None, ..paths(name) }, left));
        }
    }
    paired.rest.extend(unused.iter().map(|name| (Pair { original: None, ..paths(name) }, Left::Alone)));

    let in_either = |extensions: &[&str]| -> Result<BTreeSet<PathBuf>, Failure> {
        Ok(&files_below(folders.original, extensions)? | &files_below(folders.transformed, extensions)?)
    };
    let headers: Vec<_> = in_either(&HEADERS)?.into_iter().filter(|name| differs(name)).collect();
    // What presv cannot read may include any of those headers.
    let others = in_either(&OTHER_LANGUAGES)?.into_iter().filter(|name| !headers.is_empty() || differs(name));
    paired.rest.extend(others.map(|name| (paths(&name), Left::OtherLanguage)));
    paired.rest.extend(headers.iter().map(|name| (paths(name), Left::Header)));
    Ok(paired)
}

/// The relative paths of the source files in a folder, at any depth.
pub fn sources_below(folder: &Path) -> Result<BTreeSet<PathBuf>, Failure> {
    files_below(folder, &EXTENSIONS)
}

fn files_below(folder: &Path, extensions: &[&str]) -> Result<BTreeSet<PathBuf>, Failure> {
    let mut found = BTreeSet::new();
    list(folder, Path::new(""), &mut Vec::new(), &mut found)
        .map_err(|error| Failure::new(format!("cannot read {}: {error}", folder.display())))?;
    found.retain(|name| name.extension().is_some_and(|own| extensions.iter().any(|known| own == *known)));
    Ok(found)
}

/// Adds the files below `root/below`, less hidden ones. A link to one of the folders `around` is passed over.
fn list(
    root: &Path,
    below: &Path,
    around: &mut Vec<PathBuf>,
    found: &mut BTreeSet<PathBuf>,
) -> io::Result<()> {
    let folder = root.join(below).canonicalize()?;
    if around.iter().any(|outer| outer.starts_with(&folder)) {
        return Ok(());
    }
    around.push(folder.clone());
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let name = below.join(entry.file_name());
        if entry.file_name().to_string_lossy().starts_with('.') {
            continue;
        }
        if entry.path().is_dir() {
            list(root, &name, around, found)?;
        } else {
            found.insert(name);
        }
    }
    around.pop();
    Ok(())
}
