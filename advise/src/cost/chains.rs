//! The longest chains of assignments in a run: through dependences, and as the directives order them.

use indexmap::{IndexMap, IndexSet};
use presv_ir::{Construct, ConstructKind, Marker, Pointer, Program, Span, VarId};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Link, Measurement, Precision};

/// Past this many assignments, the critical path is no longer kept.
const MOST_STEPS: usize = 1 << 24;

#[derive(Default)]
pub(super) struct Chains {
    /// By object, and then by offset.
    cells: FxHashMap<u32, FxHashMap<i64, Cell>>,
    cell_count: usize,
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

/// What a value comes from. Of several, the greatest counts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Source {
    #[default]
    Sizes,
    /// An integer input that was given no value.
    Missing(VarId),
    Data,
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
    source: Source,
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
    pub const MOST_CELLS: usize = 1 << 23;

    pub fn source(&self, at: Pointer) -> Source {
        self.cell(at).source
    }

    pub fn set_source(&mut self, at: Pointer, source: Source) {
        self.cell_mut(at).source = source;
    }

    /// An object starts a new life.
    pub fn forget(&mut self, object: u32) {
        if let Some(cells) = self.cells.get_mut(&object) {
            self.cell_count -= cells.len();
            cells.clear();
        }
    }

    /// Takes in one instruction, and says whether there is room to go on.
    pub fn execute(
        &mut self,
        span: Span,
        reads: &[(Pointer, Role)],
        writes: &[(Pointer, Role)],
        source: Source,
    ) -> bool {
        let is_reduced =
            |chains: &Chains, at: Pointer| chains.open.iter().any(|it| it.reduced.contains(&at.object));
        if writes.iter().all(|write| write.1 == Role::Steers) {
            writes.iter().for_each(|write| self.set_source(write.0, source));
            return true;
        }
        let inputs = reads
            .iter()
            .filter(|read| read.1 != Role::Steers)
            .map(|read| (read.0, self.cell(read.0).written));
        let outputs = writes
            .iter()
            .filter(|write| write.1 == Role::Data)
            .map(|write| (write.0, self.cell(write.0).touched));
        let before =
            inputs.chain(outputs).filter(|&(at, _)| !is_reduced(self, at)).map(|(_, chain)| chain).max();
        let mut chain = before.unwrap_or_default();
        if writes.iter().any(|write| write.1 == Role::Data) {
            (self.work, self.clock) = (self.work + 1, self.clock + 1);
            if self.steps.len() < MOST_STEPS {
                self.steps.push((self.statements.insert_full(span).0 as u32, chain.last));
            }
            chain = Chain { length: chain.length + 1, last: self.work as u32 };
            self.longest = self.longest.max(chain);
        }
        for &(at, _) in reads.iter().filter(|read| read.1 == Role::Data) {
            let cell = self.cell_mut(at);
            cell.touched = cell.touched.max(chain);
        }
        for &(at, _) in writes {
            let chain = if is_reduced(self, at) { chain.max(self.cell(at).touched) } else { chain };
            *self.cell_mut(at) = Cell { written: chain, touched: chain, source };
        }
        self.cell_count <= Chains::MOST_CELLS && self.work < u64::from(u32::MAX)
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
                    self.cells
                        .get_mut(&copy)
                        .into_iter()
                        .flat_map(|cells| cells.values_mut())
                        .for_each(|cell| cell.touched = Chain::default());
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

    fn cell(&self, at: Pointer) -> Cell {
        self.cells.get(&at.object).and_then(|cells| cells.get(&at.offset)).copied().unwrap_or_default()
    }

    fn cell_mut(&mut self, at: Pointer) -> &mut Cell {
        self.cells.entry(at.object).or_default().entry(at.offset).or_insert_with(|| {
            self.cell_count += 1;
            Cell::default()
        })
    }
}
