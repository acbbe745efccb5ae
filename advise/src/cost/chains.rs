//! The longest chains of assignments in a run: through dependences, and as the directives order them.

use indexmap::{IndexMap, IndexSet};
use presv_exec::{Shadow, Stop};
use presv_ir::{Construct, ConstructKind, Marker, Pointer, Program, Span, VarId};
use rustc_hash::FxBuildHasher;

use super::{Link, Measurement, Precision};

/// Past this many assignments, the critical path is no longer kept.
const MOST_STEPS: usize = 1 << 24;
const MOST_CELLS: usize = 1 << 24;

pub(super) struct Chains {
    cells: Shadow<Cell>,
    work: u64,
    longest: Chain,
    /// For each assignment: its statement, and the assignment before it on its longest chain.
    steps: Vec<(u32, u32)>,
    statements: IndexSet<Span, FxBuildHasher>,
    /// When the current instruction runs, if each assignment takes one step and each unit has a thread.
    clock: u64,
    /// When the last locked block ended.
    lock_free_at: u64,
    open: Vec<OpenConstruct>,
    is_marked: bool,
}

/// An access by the current instruction.
#[derive(Clone, Copy)]
pub(super) struct Operand {
    pub at: Pointer,
    pub size: u64,
    pub role: Role,
}

/// The part that a cell plays in dependences.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    /// None: it is a loop's counter or bound.
    Steers,
    /// It only takes a value from one assignment to another, as a temporary or an argument does.
    PassesOn,
    Data,
}

#[derive(Clone, Copy, Default)]
struct Cell {
    /// The longest chain that ends in its last write, and in any access to it.
    written: Chain,
    touched: Chain,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Chain {
    length: u32,
    /// Its last assignment, counted from 1; 0 for none.
    last: u32,
}

struct OpenConstruct {
    started: u64,
    finished: u64,
    /// The objects of its reduction variables.
    reduced: Vec<u32>,
}

impl Chains {
    pub fn new() -> Chains {
        let (work, longest, steps, statements, clock, lock_free_at, open, is_marked) = Default::default();
        Chains {
            cells: Shadow::new(MOST_CELLS),
            work,
            longest,
            steps,
            statements,
            clock,
            lock_free_at,
            open,
            is_marked,
        }
    }

    /// An object starts a new life.
    pub fn forget(&mut self, object: u32) {
        self.cells.forget(object);
    }

    /// Takes in one instruction.
    pub fn execute(&mut self, span: Span, reads: &[Operand], writes: &[Operand]) -> Result<(), Stop> {
        if writes.iter().all(|write| write.role == Role::Steers) {
            return Ok(());
        }
        let is_reduced =
            |operand: &Operand| self.open.iter().any(|it| it.reduced.contains(&operand.at.object));
        let mut chain = Chain::default();
        for read in reads.iter().filter(|read| read.role != Role::Steers && !is_reduced(read)) {
            self.cells.update(read.at, read.size, |_, cell| chain = chain.max(cell.written))?;
        }
        for write in writes.iter().filter(|write| write.role == Role::Data && !is_reduced(write)) {
            self.cells.update(write.at, write.size, |_, cell| chain = chain.max(cell.touched))?;
        }
        if writes.iter().any(|write| write.role == Role::Data) {
            (self.work, self.clock) = (self.work + 1, self.clock + 1);
            if self.steps.len() < MOST_STEPS {
                self.steps.push((self.statements.insert_full(span).0 as u32, chain.last));
            }
            chain = Chain { length: chain.length + 1, last: self.work as u32 };
            self.longest = self.longest.max(chain);
        }
        for read in reads.iter().filter(|read| read.role == Role::Data) {
            self.cells.update(read.at, read.size, |_, cell| cell.touched = cell.touched.max(chain))?;
        }
        for write in writes {
            let is_reduced = is_reduced(write);
            self.cells.update(write.at, write.size, |_, cell| {
                let chain = if is_reduced { chain.max(cell.touched) } else { chain };
                *cell = Cell { written: chain, touched: chain };
            })?;
        }
        if self.work < u64::from(u32::MAX) { Ok(()) } else { Err(Stop::OutOfMemory) }
    }

    /// Passes a marker of this construct. `object` finds a variable.
    pub fn pass(&mut self, marker: Marker, construct: &Construct, object: impl Fn(VarId) -> Option<u32>) {
        let is_lock = matches!(
            construct.kind,
            ConstructKind::Critical { .. } | ConstructKind::Atomic | ConstructKind::Ordered
        );
        self.is_marked |= !is_lock;
        match (marker, self.open.last_mut()) {
            (Marker::Enter(_), _) => {
                if is_lock {
                    self.clock = self.clock.max(self.lock_free_at);
                }
                let reduced = construct.reductions.iter().filter_map(|clause| object(clause.var)).collect();
                self.open.push(OpenConstruct { started: u64::MAX, finished: 0, reduced });
            }
            (Marker::Begin(..), Some(open)) => {
                open.started = open.started.min(self.clock);
                self.clock = open.started;
                // Each unit may have a thread, and so private copies, of its own.
                for copy in construct.private.iter().filter_map(|&var| object(var)) {
                    self.cells.cells(copy).for_each(|(_, _, cell)| cell.touched = Chain::default());
                }
            }
            (Marker::End(..), Some(open)) => {
                open.finished = open.finished.max(self.clock);
                self.clock = open.finished;
            }
            (Marker::Leave(_), _) => {
                self.open.pop();
                if is_lock {
                    self.lock_free_at = self.clock;
                }
            }
            _ => {}
        }
    }

    /// The figures, all called exact.
    pub fn into_measurement(self, program: &Program) -> Measurement {
        let (mut path, mut last) = (Vec::new(), self.longest.last);
        while let Some(&(statement, before)) =
            (last as usize).checked_sub(1).and_then(|index| self.steps.get(index))
        {
            path.push(statement);
            last = before;
        }
        let mut counts = IndexMap::<_, u64, FxBuildHasher>::default();
        path.into_iter().rev().for_each(|statement| *counts.entry(statement).or_default() += 1);
        let link = |(statement, count): (u32, u64)| Link {
            at: program.locate(self.statements[statement as usize]),
            count,
        };
        Measurement {
            work: self.work,
            span: self.longest.length.into(),
            span_as_marked: self.is_marked.then_some(self.clock),
            work_is: Precision::Exact,
            span_is: Precision::Exact,
            critical_path: counts.into_iter().map(link).collect(),
            caveat: None,
        }
    }
}
