//! What the user says of how a file is read.

use std::path::PathBuf;

use super::flags::Flags;

/// How a file is read.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Folders searched by `#include`, in order.
    pub include_dirs: Vec<PathBuf>,
    /// Macros defined beforehand, each `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// The flags of the user's build. `include_dirs` are searched before their folders, and `defines`
    /// override their macros.
    pub flags: Flags,
    /// Macros that stand for any `int`. Each becomes a [`Storage::Size`](presv_ir::Storage::Size) variable.
    pub size_macros: Vec<String>,
    /// Keep the arithmetic inside floor and ceiling macros as written, so that its overflow shows.
    pub exact_overflow: bool,
    /// Read volatile objects as plain ones, as a search for races may. A proof of equivalence must not.
    pub plain_volatile: bool,
}
