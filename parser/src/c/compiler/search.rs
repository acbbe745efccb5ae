//! The folders that `#include` searches, in the compiler's order.

use std::env;
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::{Compiler, Flags};

/// These add folders as `-I` and `-isystem` do.
pub(super) const VARIABLES: [&str; 2] = ["CPATH", "C_INCLUDE_PATH"];

#[derive(Default, Hash)]
pub struct SearchPath {
    pub folders: Vec<Folder>,
    /// Where the search for a `<header>` starts.
    pub angled: usize,
}

#[derive(Hash)]
pub struct Folder {
    pub path: PathBuf,
    /// Is it one of the compiler's own? Only their headers are the system's.
    pub is_system: bool,
}

impl SearchPath {
    pub fn new(compiler: &Compiler, flags: &Flags, include_dirs: &[PathBuf]) -> SearchPath {
        let given = |flag| flags.values(flag).map(PathBuf::from).collect_vec();
        let [plain, system] = VARIABLES.map(|name| {
            let list = env::var_os(name).filter(|list| !list.is_empty());
            list.map(|list| env::split_paths(&list).collect_vec()).unwrap_or_default()
        });
        let own = &compiler.facts.folders;
        let quoted = [given("-iquote"), compiler.facts.quote_folders.clone()].concat();
        let early = [include_dirs, &given("-I"), &plain].concat();
        let late = [&given("-isystem"), &system, &own[..], &given("-idirafter")].concat();

        // A folder that is named twice keeps its first place, or its place among the late ones.
        let identity = |path: &PathBuf| Path::new(".").join(path).canonicalize().ok();
        let [own, late_ones] = [own, &late].map(|paths| paths.iter().map(identity).collect_vec());
        let chain = |paths: Vec<PathBuf>, except: &[Option<PathBuf>]| {
            let kept = paths.into_iter().map(|path| (identity(&path), path));
            let kept =
                kept.filter(|(it, _)| it.is_some() && !except.contains(it)).unique_by(|(it, _)| it.clone());
            kept.map(|(it, path)| Folder { path, is_system: own.contains(&it) }).collect_vec()
        };
        let mut folders = chain(quoted, &late_ones);
        let angled = folders.len();
        folders.extend(chain(early, &late_ones).into_iter().chain(chain(late, &[])));
        SearchPath { folders, angled }
    }
}
