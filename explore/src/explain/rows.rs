//! Turns the records of steps into the rows of a table, with long runs folded.

use std::ops::Range;

use itertools::Itertools;
use presv_ir::{Program, Span};

use crate::machine::log::{Changes, Entry, KEPT_CHANGES, Log};
use crate::machine::thread::Op;
use crate::schedule::{Pick, Turn};
use crate::{Change, Row};

/// A longer run of one thread keeps this many rows at each end.
const KEPT_AT_EACH_END: usize = 24;
/// The remark on a first step that changes nothing.
pub(super) const ARRIVES: &str = "comes to this line";

#[derive(Default)]
pub(super) struct Rows {
    rows: Vec<Row>,
    /// Where the latest thread's run starts.
    run: usize,
}

/// What a step does that its line and its changes do not show.
pub(super) fn remark(op: Op, turn: Turn, made: Range<usize>) -> Option<String> {
    Some(match (op, turn.pick) {
        (Op::Atomic, Some(Pick::Spurious)) => "fails without cause".to_owned(),
        (_, Some(Pick::Spurious)) => "wakes without a signal".to_owned(),
        (_, Some(Pick::Wakes(thread))) => format!("wakes thread {thread}"),
        (Op::Signal { all: false, .. }, _) => "wakes nobody".to_owned(),
        (Op::Wait { .. }, _) => "goes to sleep".to_owned(),
        (Op::Asleep { .. }, _) => "times out".to_owned(),
        (Op::Create { .. } | Op::Fork { .. }, _) => {
            format!("starts thread{} {}", if made.len() > 1 { "s" } else { "" }, made.format(", "))
        }
        (Op::End(_), _) => "ends".to_owned(),
        (Op::Exit, _) => "the process ends".to_owned(),
        _ => return None,
    })
}

impl Rows {
    pub fn add(
        &mut self,
        program: &Program,
        step: usize,
        thread: usize,
        log: Log,
        mut remark: Option<String>,
    ) {
        let row = |at, folded, changes: Changes, remark| {
            let changes =
                changes.into_iter().map(|(name, (value, private))| Change { name, value, private }).collect();
            Row { step, thread, at, folded, changes, remark }
        };
        let line = |entry: Entry, remark| row(Some(program.locate(entry.span)), None, entry.changes, remark);
        log.first.into_iter().for_each(|entry| self.push(line(entry, remark.take())));
        if log.skipped.0 > 0 {
            self.push(row(None, Some(log.skipped.0), log.skipped.1, None));
        }
        log.last.into_iter().for_each(|entry| self.push(line(entry, None)));
    }

    /// Adds a line that changes nothing.
    pub fn add_line(&mut self, program: &Program, step: usize, thread: usize, span: Span, remark: &str) {
        let remark = Some(remark.to_owned());
        self.push(Row {
            step,
            thread,
            at: Some(program.locate(span)),
            folded: None,
            changes: Vec::new(),
            remark,
        });
    }

    pub fn bytes(&self) -> usize {
        self.rows.len() * 2 * size_of::<Row>()
    }

    pub fn finish(self) -> Vec<Row> {
        self.rows
    }

    fn push(&mut self, row: Row) {
        let line = |row: &Row| row.at.as_ref().map(|at| (at.line(), at.file().name().to_owned()));
        // That a thread came to a line goes without saying once it goes on.
        if self
            .rows
            .pop_if(|last| last.thread == row.thread && last.remark.as_deref() == Some(ARRIVES))
            .is_some()
        {
            self.run = self.run.min(self.rows.len());
        }
        match self.rows.last_mut().filter(|last| last.thread == row.thread) {
            // The parts of one line share a row, until a variable changes again.
            Some(last)
                if last.at.is_some()
                    && line(last) == line(&row)
                    && (last.remark.is_none() || row.remark.is_none())
                    && last.changes.len() + row.changes.len() <= KEPT_CHANGES
                    && !last.changes.iter().any(|old| row.changes.iter().any(|new| new.name == old.name)) =>
            {
                last.changes.extend(row.changes);
                last.remark = last.remark.take().or(row.remark);
                return;
            }
            Some(_) => {}
            None => self.run = self.rows.len(),
        }

        self.rows.push(row);
        if self.rows.len() - self.run > 2 * KEPT_AT_EACH_END + 1 {
            let next = self.rows.remove(self.run + KEPT_AT_EACH_END + 1);
            self.rows[self.run + KEPT_AT_EACH_END].absorb(next);
        }
    }
}

impl Row {
    /// Becomes a fold of itself and the next row.
    pub fn absorb(&mut self, next: Row) {
        (self.at, self.remark) = (None, None);
        self.folded = Some(self.folded.unwrap_or(1) + next.folded.unwrap_or(1));
        for change in next.changes {
            let room = self.changes.len() < KEPT_CHANGES;
            match self.changes.iter_mut().find(|known| known.name == change.name) {
                Some(known) => *known = change,
                None if room => self.changes.push(change),
                None => {}
            }
        }
    }
}
