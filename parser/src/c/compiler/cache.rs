//! Keeps the compiler's answers from one run to the next, in `$XDG_CACHE_HOME/presv` or `~/.cache/presv`.
//!
//! An entry is one file, which is renamed into place, so a reader sees all of it or none. One that
//! cannot be read or written is worked out again: the cache changes only the time that a run takes.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::{env, fs, io};

use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// Changes whenever what an entry holds does.
const FORMAT: (&str, u32) = (env!("CARGO_PKG_VERSION"), 2);
/// Past this, the older half of the entries is removed.
const MOST_ENTRIES: usize = 1_000;

/// The entries under one key. The default has none, and keeps none.
#[derive(Default)]
pub struct Cache {
    folder: Option<PathBuf>,
    key: u64,
}

impl Cache {
    pub fn new(key: impl Hash) -> Cache {
        let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let root = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        Cache { folder: root.map(|root| root.join("presv")), key: digest((FORMAT, key)) }
    }

    #[cfg(test)]
    pub fn at(folder: PathBuf) -> Cache {
        Cache { folder: Some(folder), key: 0 }
    }

    /// The entries under a longer key.
    pub fn within(&self, more: impl Hash) -> Cache {
        Cache { folder: self.folder.clone(), key: digest((self.key, more)) }
    }

    pub fn read<T: DeserializeOwned>(&self, name: impl Hash) -> Option<T> {
        serde_json::from_str(&fs::read_to_string(self.path(name)?).ok()?).ok()
    }

    pub fn write(&self, name: impl Hash, value: &impl Serialize) {
        let (Some(folder), Some(path)) = (&self.folder, self.path(name)) else { return };
        let write = || -> io::Result<()> {
            fs::create_dir_all(folder)?;
            let entries = fs::read_dir(folder)?.flatten().collect_vec();
            if entries.len() > MOST_ENTRIES {
                let age = |entry: &fs::DirEntry| entry.metadata().and_then(|data| data.modified()).ok();
                let oldest = entries.into_iter().sorted_by_cached_key(age).take(MOST_ENTRIES / 2);
                oldest.for_each(|entry| _ = fs::remove_file(entry.path()));
            }
            let file = tempfile::NamedTempFile::new_in(folder)?;
            fs::write(&file, serde_json::to_vec(value)?)?;
            Ok(file.persist(path).map(drop)?)
        };
        _ = write();
    }

    fn path(&self, name: impl Hash) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{:016x}.json", digest((self.key, name)))))
    }
}

/// What is at a path, closely enough to tell that it has changed.
#[derive(Clone, Hash, Serialize, Deserialize)]
pub struct Stamp {
    pub path: PathBuf,
    /// The inode, the size and the time of the last change. `None` when nothing is there.
    state: Option<(u64, u64, i64, i64)>,
}

impl Stamp {
    pub fn of(path: impl Into<PathBuf>) -> Stamp {
        let path = path.into();
        let data = fs::metadata(&path).ok();
        Stamp { state: data.map(|data| (data.ino(), data.size(), data.ctime(), data.ctime_nsec())), path }
    }

    pub fn is_current(&self) -> bool {
        Stamp::of(&self.path).state == self.state
    }
}

pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
