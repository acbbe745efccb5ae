//! Pairs the files of two folders by their relative paths: `x.c` with `x.pluto.c`, or else with `x.c`.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use presv_ir::Pair;

use crate::exit::Failure;

const EXTENSIONS: [&str; 3] = ["c", "i", "tac"];

pub struct Paired {
    pub pairs: Vec<Pair<PathBuf>>,
    pub unpaired: Pair<Vec<PathBuf>>,
}

pub fn find(folders: Pair<&Path>) -> Result<Paired, Failure> {
    let Pair { original, transformed } = folders.map(sources_below);
    let (originals, transformed) = (original?, transformed?);
    // PLuTo writes its output beside its input, so both arguments may be one folder.
    let is_one_folder = folders.original.canonicalize().ok() == folders.transformed.canonicalize().ok();
    let outputs: BTreeSet<_> = originals.iter().map(|name| name.with_extension("pluto.c")).collect();

    let mut paired = Paired { pairs: Vec::new(), unpaired: Pair::default() };
    let mut unused = transformed.clone();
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
        match partners.first() {
            Some(partner) => {
                unused.remove(partner);
                paired.pairs.push(Pair {
                    original: folders.original.join(name),
                    transformed: folders.transformed.join(partner),
                });
            }
            None => paired.unpaired.original.push(folders.original.join(name)),
        }
    }
    paired.unpaired.transformed = unused.iter().map(|name| folders.transformed.join(name)).collect();
    Ok(paired)
}

/// The relative paths of the source files in a folder, at any depth.
pub fn sources_below(folder: &Path) -> Result<BTreeSet<PathBuf>, Failure> {
    let mut found = BTreeSet::new();
    let listed = list(folder, Path::new(""), &mut found);
    listed.map(|()| found).map_err(|error| Failure::new(format!("cannot read {}: {error}", folder.display())))
}

/// Adds the source files below `root/below`. Hidden entries and links to folders are passed over.
fn list(root: &Path, below: &Path, found: &mut BTreeSet<PathBuf>) -> io::Result<()> {
    for entry in std::fs::read_dir(root.join(below))? {
        let entry = entry?;
        let name = below.join(entry.file_name());
        if entry.file_name().to_string_lossy().starts_with('.') {
            continue;
        }
        if entry.file_type()?.is_dir() {
            list(root, &name, found)?;
        } else if name.extension().is_some_and(|extension| EXTENSIONS.iter().any(|known| extension == *known))
        {
            found.insert(name);
        }
    }
    Ok(())
}
