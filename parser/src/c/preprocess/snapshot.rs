//! Caches what including one of the system's headers does: the macros that it changes, and its tokens.
//!
//! A snapshot is filed under the history of all macros that a header may be expected to read: those
//! of the system, and reserved ones such as `_GNU_SOURCE`. The user's other macros are *private*. A
//! snapshot holds only while no name that it looked up is a private macro, and while each path that it
//! looked at is as it was. None is made of a header that reads a user's file.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexSet;
use itertools::Itertools;
use presv_ir::{FileId, Span};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use super::include::Found;
use super::{FIRST_SYSTEM_FILE, Preprocessor, sharing};
use crate::c::compiler::cache::{Stamp, digest};
use crate::c::fault::{self, Fault};
use crate::c::token::{Kind, Symbol, Token};

#[derive(Default)]
pub(super) struct Snapshots {
    /// Stands for the definitions of all macros that are not private.
    history: u64,
    /// Has a macro changed in a way that `history` does not follow?
    lost_track: bool,
    private: FxHashSet<Symbol>,
    recording: Option<Recording>,
}

#[derive(Default)]
struct Recording {
    looked_up: RefCell<FxHashSet<Symbol>>,
    /// The last definition of each macro that changed, or `None` if it was undefined.
    changes: BTreeMap<String, Option<String>>,
    stamps: Vec<Stamp>,
    is_spoiled: bool,
}

#[derive(Serialize, Deserialize)]
struct Snapshot {
    stamps: Vec<Stamp>,
    /// Names with spaces between them.
    looked_up: String,
    undefined: String,
    /// One to a line, without `#define`.
    defined: String,
    /// Each spelling that its tokens have, one to a line.
    spellings: String,
    /// For each token, two more than the line of its spelling. 0 starts a pragma, and 1 ends it.
    tokens: Vec<u32>,
}

impl Snapshots {
    pub fn note_lookup(&self, name: Symbol) {
        if let Some(recording) = &self.recording {
            recording.looked_up.borrow_mut().insert(name);
        }
    }

    pub fn note_file(&mut self, path: &Path) {
        if let Some(recording) = &mut self.recording {
            recording.stamps.push(Stamp::of(path));
        }
    }

    /// Notes that the header being read depends on, or changes, more than a snapshot holds.
    pub fn spoil(&mut self) {
        if let Some(recording) = &mut self.recording {
            recording.is_spoiled = true;
        }
    }

    pub fn lose_track(&mut self) {
        self.lost_track = true;
    }

    pub fn make_private(&mut self, name: Symbol) {
        self.private.insert(name);
    }
}

impl Preprocessor<'_> {
    /// Notes that a directive is about to define a macro by this line, or to undefine it.
    pub(super) fn note_change(&mut self, name: Symbol, line: Option<&[Token]>) {
        let (was_defined, text) = (self.definition(name).is_some(), &self.unit.names[name]);
        let snapshots = &mut self.snapshots;
        let is_private =
            snapshots.private.contains(&name) || !(was_defined || text.starts_with('_') || text == "NDEBUG");
        if is_private && snapshots.recording.is_none() {
            _ = if line.is_some() { snapshots.private.insert(name) } else { snapshots.private.remove(&name) };
            return;
        }
        let line = line.map(|line| self.unit.names.join(line));
        snapshots.lost_track |= line.as_ref().is_some_and(|line| line.len() > fault::WORD_LENGTH);
        match &mut snapshots.recording {
            Some(recording) => _ = recording.changes.insert(text.to_owned(), line),
            None => snapshots.history = digest((snapshots.history, text, line)),
        }
    }

    /// Includes a header of the system that a user's file names, from its snapshot if there is one.
    pub(super) fn include_from_system(&mut self, found: &Found, once: bool, span: Span) -> Result<(), Fault> {
        self.snapshots.lost_track |= once || self.already_expanded;
        if self.snapshots.lost_track {
            return self.read_header(found, once, span);
        }
        let cache = &self.build.compiler.cache;
        let key = (&self.build.search_path, &found.path, found.folder, self.snapshots.history);
        let snapshot = match cache.read(key).filter(|snapshot| self.may_use(snapshot)) {
            Some(snapshot) => self.replay(&snapshot, span).map(|()| snapshot)?,
            None => {
                let (snapshot, is_whole) = self.record(found, span)?;
                if is_whole && self.may_use(&snapshot) {
                    cache.write(key, &snapshot);
                }
                snapshot
            }
        };
        self.snapshots.history = digest((self.snapshots.history, snapshot.defined, snapshot.undefined));
        Ok(())
    }

    fn may_use(&self, snapshot: &Snapshot) -> bool {
        let private = &self.snapshots.private;
        let is_private = |name| self.unit.names.find(name).is_some_and(|name| private.contains(&name));
        (private.is_empty() || !snapshot.looked_up.split(' ').any(is_private))
            && snapshot.stamps.iter().all(Stamp::is_current)
    }

    /// Reads the header. Tells whether the snapshot holds all that this did.
    fn record(&mut self, found: &Found, span: Span) -> Result<(Snapshot, bool), Fault> {
        let start = self.unit.tokens.len();
        self.snapshots.recording =
            Some(Recording { stamps: vec![Stamp::of(&found.path)], ..Recording::default() });
        self.read_header(found, false, span)?;
        let Recording { looked_up, changes, stamps, is_spoiled } =
            self.snapshots.recording.take().unwrap_or_default();
        // A private macro that the header defined anew is no longer the user's.
        self.snapshots.lost_track |=
            self.snapshots.private.iter().any(|&name| changes.contains_key(&self.unit.names[name]));

        let (names, written) = (&self.unit.names, sharing::write_out(&self.unit.tokens[start..])?);
        let mut spellings = IndexSet::new();
        let number = |token: &Token| match token.kind {
            Kind::PragmaStart => 0,
            Kind::PragmaEnd => 1,
            _ => spellings.insert_full(names.spelling(token)).0 as u32 + 2,
        };
        let tokens = written.iter().map(number).collect();
        let reads_back = !written.iter().any(|token| matches!(token.kind, Kind::Stray | Kind::Requires));
        let snapshot = Snapshot {
            stamps: stamps.into_iter().unique_by(|stamp| stamp.path.clone()).collect(),
            looked_up: looked_up.into_inner().into_iter().map(|name| &names[name]).join(" "),
            undefined: changes.iter().filter(|(_, line)| line.is_none()).map(|(name, _)| name).join(" "),
            defined: changes.values().flatten().join("\n"),
            spellings: spellings.iter().join("\n"),
            tokens,
        };
        Ok((snapshot, reads_back && !is_spoiled && !self.snapshots.lost_track))
    }

    fn replay(&mut self, snapshot: &Snapshot, span: Span) -> Result<(), Fault> {
        self.define_all(&snapshot.defined);
        for name in snapshot.undefined.split_whitespace() {
            let name = self.unit.names.intern(name);
            self.slot(name).definition = None;
        }
        let at = Span { file: FileId(FIRST_SYSTEM_FILE), start: 0, end: 0 };
        let mut distinct =
            Vec::from([Kind::PragmaStart, Kind::PragmaEnd].map(|kind| Token::new(kind, Symbol::EMPTY, at)));
        for text in snapshot.spellings.lines() {
            let is_name = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                && !text.ends_with(['"', '\'']);
            distinct.push(match is_name {
                true => Token::new(Kind::Name, self.unit.names.intern(text), at),
                false => self.single_token(text, at)?,
            });
        }
        self.charge(snapshot.tokens.len(), span)?;
        self.unit.tokens.extend(snapshot.tokens.iter().filter_map(|&number| distinct.get(number as usize)));
        Ok(())
    }
}
