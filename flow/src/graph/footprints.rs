//! What each statement reads and writes.

use std::collections::BTreeSet;

use presv_ir::{BlockId, Callee, Expr, ExprKind, Instr, InstrKind, Program, Span, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::items::{Action, RegionStep};
use super::risk::Risk;
use crate::kernel::Kernel;

/// A picture of memory: which values each statement takes and gives.
pub(super) trait Footprints {
    fn of_instr(&self, instr: &Instr) -> Footprint;

    fn of_region(&self, step: &RegionStep) -> Footprint;

    fn reads_of(&self, expr: &Expr) -> BTreeSet<VarId>;

    /// See [`ValueGraph::in_place`](super::ValueGraph::in_place).
    fn in_place(&self, var: VarId) -> bool;

    /// A statement to start each pass of a loop that may never end.
    fn mark_of_endless_loop(&self, _: Span) -> Option<Instr> {
        None
    }

    fn of(&self, action: &Action) -> Footprint {
        match action {
            Action::Instr(instr) => self.of_instr(instr),
            Action::Region(step) => self.of_region(step),
        }
    }
}

#[derive(Default)]
pub(super) struct Footprint {
    pub reads: BTreeSet<VarId>,
    pub writes: BTreeSet<VarId>,
    /// The `writes` that it does not read, and that it may leave as they were.
    pub may_skip: BTreeSet<VarId>,
    pub is_call: bool,
    pub recurses: bool,
    pub risk: Risk,
}

/// The facts about a kernel that decide what its statements touch.
pub(super) struct OfKernel<'a> {
    kernel: &'a Kernel,
    /// What a function without a body may change.
    exported: Vec<VarId>,
    /// What a recursive call may use.
    statics: Vec<VarId>,
    /// The variables that an extent reads and that the kernel assigns.
    changing_extents: FxHashSet<VarId>,
}

impl<'a> OfKernel<'a> {
    pub fn new(kernel: &'a Kernel, observed: &[VarId]) -> OfKernel<'a> {
        let program = kernel.program();
        let used: BTreeSet<_> = kernel.variables().into_iter().chain(observed.iter().copied()).collect();
        let statics = kernel.shared_with_callees(used.iter().copied());
        let exported = statics.iter().copied().filter(|&var| kernel.is_exposed(var)).collect();
        let mut footprints = OfKernel { kernel, exported, statics, changing_extents: FxHashSet::default() };
        let mut extents = BTreeSet::new();
        used.iter().for_each(|&var| extent_variables(program, var, &mut extents));
        if !extents.is_empty() {
            let written = kernel.body().instrs().flat_map(|instr| footprints.of_instr(instr).writes);
            footprints.changing_extents = written.filter(|var| extents.contains(var)).collect();
        }
        footprints
    }

    /// What a recursive kernel hands back to itself, besides its result.
    pub fn shared_with_recursive_caller(&self) -> Vec<VarId> {
        if !self.kernel.body().instrs().any(|instr| self.recurses(instr)) {
            return Vec::new();
        }
        let arrays = self.kernel.function().parameters.iter().filter(|&&var| self.in_place(var));
        BTreeSet::from_iter(arrays.chain(&self.statics).copied()).into_iter().collect()
    }

    /// Such a region has no kernel of its own: a parameter's extent would change during the call.
    pub fn sets_an_outside_extent(&self, step: &RegionStep) -> bool {
        if self.changing_extents.is_empty() {
            return false;
        }
        let mut extents = self.of_region(step).writes;
        extents.retain(|var| self.changing_extents.contains(var));
        step.kernel.function().parameters.iter().any(|var| extents.contains(var))
    }

    fn recurses(&self, instr: &Instr) -> bool {
        matches!(instr.kind, InstrKind::Call { callee: Callee::Function(id), .. } if self.kernel.program()[id].body.is_some())
    }

    fn add_extents(&self, reads: &mut BTreeSet<VarId>, wanted: impl Fn(VarId) -> bool) {
        let mut extents = BTreeSet::new();
        for &var in reads.iter().filter(|&&var| self.in_place(var)) {
            extent_variables(self.kernel.program(), var, &mut extents);
        }
        reads.extend(extents.into_iter().filter(|&var| wanted(var)));
    }
}

impl Footprints for OfKernel<'_> {
    fn in_place(&self, var: VarId) -> bool {
        let variable = self.kernel.program().variables.get(var.index());
        variable.is_some_and(|variable| variable.ty.is_array()) || self.changing_extents.contains(&var)
    }

    fn reads_of(&self, expr: &Expr) -> BTreeSet<VarId> {
        let mut reads = BTreeSet::new();
        expr.for_each_load(&mut |place| reads.extend(place.root()));
        self.add_extents(&mut reads, |var| self.changing_extents.contains(&var));
        reads
    }

    fn of_instr(&self, instr: &Instr) -> Footprint {
        let program = self.kernel.program();
        let mut own = Footprint { risk: Risk::of_instr(instr, program), ..Footprint::default() };
        instr.for_each_operand(&mut |operand| {
            operand.walk(&mut |part| match &part.kind {
                ExprKind::Load(place) => own.reads.extend(place.root()),
                ExprKind::Address(place) => {
                    own.reads.extend(place.root());
                    own.writes.extend(place.root().filter(|&var| !program[var].constant));
                }
                _ => {}
            });
        });
        match instr.kind {
            InstrKind::Call { .. } => {
                (own.is_call, own.recurses) = (true, self.recurses(instr));
                let shared: &[_] = match self.kernel.is_call_out(instr) {
                    _ if own.recurses => &self.statics,
                    true => &self.exported,
                    false => &[],
                };
                own.reads.extend(shared);
                own.writes.extend(shared);
            }
            InstrKind::Declare(var) => {
                own.writes.insert(var);
                extent_variables(program, var, &mut own.reads);
            }
            _ => {}
        }
        own.writes.extend(instr.target());
        own.reads.extend(own.writes.iter().filter(|&&var| self.in_place(var)));
        self.add_extents(&mut own.reads, |var| self.changing_extents.contains(&var));
        own
    }

    /// Follows the variables that are surely written through the region's blocks. The sets only
    /// shrink, so a read that an early visit finds exposed is exposed.
    fn of_region(&self, step: &RegionStep) -> Footprint {
        let (body, region) = (self.kernel.body(), &step.region);
        let inside: FxHashSet<_> = region.blocks.iter().copied().collect();
        let mut own = Footprint { risk: Risk::Any, ..Footprint::default() };
        // `None` stands for the exit.
        let mut written_before = FxHashMap::<Option<BlockId>, BTreeSet<VarId>>::default();
        written_before.insert(Some(region.entry), BTreeSet::new());
        let mut pending = BTreeSet::from([region.entry]);
        while let Some(block) = pending.pop_first() {
            let mut written = written_before[&Some(block)].clone();
            for instr in &body[block].instrs {
                let step = self.of_instr(instr);
                own.reads.extend(step.reads.difference(&written));
                written.extend(&step.writes);
                own.writes.extend(step.writes);
            }
            let terminator = &body[block].terminator;
            if let Some(operand) = terminator.operand() {
                own.reads.extend(self.reads_of(operand).difference(&written));
            }
            let successors = terminator.successors();
            let targets = successors.iter().map(|next| inside.get(next).copied());
            for target in targets.chain(successors.is_empty().then_some(None)) {
                let earlier = written_before.get(&target);
                if earlier.is_none_or(|earlier| !earlier.is_subset(&written)) {
                    let common = earlier.map_or_else(|| written.clone(), |earlier| earlier & &written);
                    written_before.insert(target, common);
                    pending.extend(target);
                }
            }
        }
        self.add_extents(&mut own.reads, |_| true);
        let surely_written = written_before.remove(&None).unwrap_or_default();
        own.may_skip = &(&own.writes - &surely_written) - &own.reads;
        own
    }
}

fn extent_variables(program: &Program, var: VarId, found: &mut BTreeSet<VarId>) {
    program[var]
        .ty
        .for_each_extent(&mut |extent| extent.for_each_load(&mut |place| found.extend(place.root())));
}
