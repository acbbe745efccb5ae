//! What a step keeps while it runs all the iterations of a loop.

use presv_exec::Site;
use presv_exec::race::AccessHistory;
use presv_ir::{Construct, ConstructKind, Pointer};
use rustc_hash::FxHashMap;

/// The accesses of an independent loop.
pub(super) struct Tracker<'p> {
    pub construct: &'p Construct,
    pub history: AccessHistory<'p>,
    /// That of the loop's frame.
    pub depth: usize,
    /// In a vector loop: the line of that frame that is being run.
    pub statement: Option<Site>,
    /// Between two iterations, accesses belong to none.
    pub is_inside: bool,
}

/// The sums of a loop that only merges results.
#[derive(Default)]
pub(super) struct Merger {
    pub holds_lock: bool,
    /// What the addition that is being stored found in its cell.
    pub before: Option<i128>,
    /// By cell: the least and the greatest value that some order of its signed additions reaches.
    pub ranges: FxHashMap<Pointer, (i128, i128)>,
}

impl Tracker<'_> {
    /// The thread starts a line in the frame at `depth`.
    pub fn come_to(&mut self, site: Site, depth: usize) {
        if depth == self.depth && !matches!(self.construct.kind, ConstructKind::For { .. }) {
            self.statement = Some(site);
        }
    }

    /// The object's lifetime starts anew.
    pub fn renew(&mut self, object: u32) {
        self.history.renew_at(object, 0);
    }

    pub fn bytes(&self) -> usize {
        self.history.bytes()
    }
}
