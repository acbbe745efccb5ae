//! Proves a program free of races by running it, when one run stands for all.
//!
//! Each cell notes whether its value came from outside: arguments, input, the clock, `rand`. If no
//! such value decides a branch or an address, every run makes the same accesses. They are compared
//! as if each unit had a thread of its own, which covers every team size and schedule.
//!
//! Locks, `lastprivate`, `ivdep` and questions about the team end the attempt.

use presv_exec::{Access, Call, Code, Event, Host, Memory, Origin, Progress, Reply, Settings, Stop, Thread};
use presv_ir::cfg::Cfg;
use presv_ir::library::{LibraryFunction, Role, Usage};
use presv_ir::{
    BlockId, Callee, Construct, ConstructKind, Deadline, FunctionId, Instr, InstrKind, Marker, Pointer,
    Reduction, Scalar, Storage, Value, VarId,
};
use presv_proof::race::survey::{Catalogue, Update, update_of};
use presv_proof::race::uses::{Use, Uses};
use rustc_hash::{FxHashMap, FxHashSet};

use super::shadow::{Granule, Shadow, granules};

const MOST_STEPS: u64 = 40_000_000;

/// Is `main` free of races in every run in which its allocations succeed?
pub(super) fn is_race_free(catalogue: &Catalogue, main: FunctionId, deadline: Deadline) -> bool {
    let program = catalogue.program;
    let in_memory = program.var_ids().filter(|&var| !program[var].is_static()).collect();
    let code = Code::with(program, Settings { in_memory, skip_reductions: true, ..Settings::default() });
    let (shadow, foreign, accesses, reduced, reads_outside) = Default::default();
    let mut run =
        Run { code: &code, uses: Uses::new(program), shadow, foreign, accesses, reduced, reads_outside };
    run.follow(catalogue, main, deadline).is_some()
}

struct Run<'a> {
    code: &'a Code<'a>,
    uses: Uses,
    shadow: Shadow,
    /// The cells whose value may differ in another run, by object.
    foreign: FxHashMap<u32, FxHashSet<Granule>>,
    /// Those of the current instruction.
    accesses: Vec<Access>,
    /// The reduction variables of the open constructs: object, clause, and the name under which all its updates go.
    reduced: Vec<(u32, Reduction, u64)>,
    reads_outside: bool,
}

impl Run<'_> {
    /// `None` when the run shows nothing.
    fn follow(&mut self, catalogue: &Catalogue, main: FunctionId, deadline: Deadline) -> Option<()> {
        let (code, program) = (self.code, self.code.program());
        let is_open = |var: VarId| !catalogue.is_initial(var, main);
        let mut memory = code.memory_with(&[], is_open).ok()?;
        let parameters = &program[main].parameters;
        let arguments: Vec<_> =
            parameters.iter().map(|&var| program[var].ty.scalar().map(Value::zero)).collect::<Option<_>>()?;
        let mut thread = Thread::new(code, &mut memory, main, &arguments).ok()?;
        for at in parameters.iter().filter_map(|&var| thread.address(code, var)) {
            self.foreign.entry(at.object).or_default().extend(granules(at, 8));
        }
        let matters = blocks_before_directives(catalogue, main);
        for step in 0..MOST_STEPS {
            let position = thread.position(code);
            if thread.callers().next().is_none()
                && !self.shadow.is_parallel()
                && !matters.contains(&position.block)
            {
                return Some(());
            }
            let body = program[position.function]
                .body
                .as_ref()
                .filter(|_| step % 4096 != 0 || !deadline.has_passed())?;
            let instr = body[position.block].instrs.get(position.index);
            if let Some(InstrKind::Marker(marker)) = instr.map(|instr| &instr.kind) {
                self.pass(*marker, marker.construct().map(|id| &body[id]), &thread)?;
            }
            let depth = thread.callers().len();
            let progress = thread.step(code, &mut memory, self);
            // No host sees the arguments being stored.
            let parameters =
                program[thread.site().function].parameters.iter().filter(|_| thread.callers().len() > depth);
            let arguments: Vec<_> = parameters.filter_map(|&var| thread.address(code, var)).collect();
            let is_branch = instr.is_none() && body[position.block].terminator.successors().len() == 2;
            if self.account(instr, is_branch, &memory)? {
                arguments
                    .into_iter()
                    .for_each(|at| self.foreign.entry(at.object).or_default().extend(granules(at, 16)));
            }
            match progress {
                Ok(Progress::Ran) => {}
                Ok(Progress::Returned(_)) | Err(Stop::Exit(_)) => {
                    return (!self.shadow.is_parallel()).then_some(());
                }
                _ => return None,
            }
        }
        None
    }

    fn pass(&mut self, marker: Marker, construct: Option<&Construct>, thread: &Thread) -> Option<()> {
        let Some(construct) = construct else { return self.shadow.barrier() };
        let object = |var| thread.address(self.code, var).map(|at| at.object);
        match (marker, &construct.kind) {
            (
                _,
                ConstructKind::Critical { .. }
                | ConstructKind::Atomic
                | ConstructKind::Ordered
                | ConstructKind::Ivdep,
            ) => return None,
            (Marker::Enter(_), kind) => {
                let name = self.shadow.enter(kind)?;
                construct
                    .private
                    .iter()
                    .filter_map(|&var| object(var))
                    .for_each(|copy| self.shadow.create(copy));
                for &clause in &construct.reductions {
                    self.reduced.push((object(clause.var)?, clause, name));
                }
                construct.last_private.is_empty().then_some(())?;
            }
            (Marker::Begin(..), kind) => self.shadow.begin(kind),
            (Marker::End(..), kind) => self.shadow.end(kind),
            (_, kind) => {
                self.reduced.truncate(self.reduced.len().saturating_sub(construct.reductions.len()));
                self.shadow.leave(kind)?;
            }
        }
        Some(())
    }

    /// Takes in the accesses of one instruction, and says whether it read a value from outside.
    fn account(&mut self, instr: Option<&Instr>, is_branch: bool, memory: &Memory) -> Option<bool> {
        let (code, program) = (self.code, self.code.program());
        let kind = instr.map(|instr| &instr.kind);
        let is_library_call = matches!(kind, Some(InstrKind::Call { callee: Callee::Function(id), .. }) if presv_exec::library::knows(&program[*id].name));
        let is_indirect = matches!(kind, Some(InstrKind::Call { callee: Callee::Pointer(_), .. }));
        let steers =
            is_branch || is_library_call || is_indirect || matches!(kind, Some(InstrKind::Declare(_)));
        let mut is_foreign = std::mem::take(&mut self.reads_outside);
        let accesses = std::mem::take(&mut self.accesses);
        for read in accesses.iter().filter(|access| !access.write) {
            if self
                .foreign
                .get(&read.at.object)
                .is_some_and(|cells| granules(read.at, read.size).any(|it| cells.contains(&it)))
            {
                let usage = code.place(read.site).and_then(|place| self.uses.of(place));
                if steers || usage == Some(Use::Locates) || (usage.is_some() && self.shadow.is_parallel()) {
                    return None;
                }
                is_foreign = true;
            }
        }
        for access in &accesses {
            let reduction = self.reduced.iter().rev().find(|reduced| reduced.0 == access.at.object).copied();
            if let Some((_, clause, _)) = reduction {
                let Some(InstrKind::Assign { place, value }) = kind else { return None };
                let is_update = place.root() == Some(clause.var)
                    && update_of(place, value) == Some(Update::Combine(clause.op));
                (is_update && code.place(access.site) == Some(place)).then_some(())?;
            }
            let is_temporary = matches!(memory.origin(access.at.object), Origin::Variable(var) if program[var].storage == Storage::Temporary);
            if !is_temporary {
                let may_be_pointer = code.place(access.site).is_none_or(|place| {
                    program.type_of(place).and_then(|ty| ty.scalar()) == Some(Scalar::Pointer)
                });
                self.shadow.touch(access, reduction.map(|reduced| reduced.2), may_be_pointer)?;
            }
            if access.write && (is_foreign || reduction.is_some()) {
                self.foreign.entry(access.at.object).or_default().extend(granules(access.at, access.size));
            } else if let Some(cells) = self
                .foreign
                .get_mut(&access.at.object)
                .filter(|_| access.write && access.size % 4 == 0 && access.at.offset % 4 == 0)
            {
                granules(access.at, access.size).for_each(|granule| _ = cells.remove(&granule));
            }
        }
        self.accesses = accesses;
        self.accesses.clear();
        Some(is_foreign)
    }
}

impl Host for Run<'_> {
    const WATCHES: bool = true;

    fn access(&mut self, access: Access) -> Result<(), Stop> {
        self.accesses.push(access);
        if access.size > Shadow::MOST_CELLS as u64 { Err(Stop::OutOfMemory) } else { Ok(()) }
    }

    fn created(&mut self, object: u32) {
        self.shadow.create(object);
        self.foreign.remove(&object);
    }

    fn fill(&mut self, at: Pointer, ty: Scalar, memory: &mut Memory) -> Result<(), Stop> {
        self.foreign.entry(at.object).or_default().extend(granules(at, ty.size()));
        memory.provide(at, ty, Value::zero(ty))
    }

    fn call(&mut self, call: &Call, memory: &mut Memory) -> Result<Reply, Stop> {
        use Role::*;
        let known = LibraryFunction::named(call.name)
            .filter(|known| known.role != Unmodelled)
            .ok_or(Stop::Unsupported)?;
        let is_about_team =
            matches!(known.role, SetsUpOpenMp | AsksOpenMp | ThreadNumber | TeamSize | Lock | Unlock);
        // `free` touches no byte that the shadow sees.
        let frees = known.positions(Usage::Frees).next().is_some();
        if self.shadow.is_parallel() && (is_about_team || frees || matches!(known.role, Effect | Unlocked)) {
            return Err(Stop::Unsupported);
        }
        self.reads_outside = is_about_team || known.is_observed();
        if let Some(reply) = presv_exec::library::call(call, memory, self)? {
            return Ok(reply);
        }
        self.reads_outside = true;
        let deliver = |_: &mut Self, wanted: presv_exec::Delivery, _: &mut Memory| {
            Ok(if wanted.ty.is_integer() { Value::Int(1) } else { Value::zero(wanted.ty) })
        };
        Ok(Event::perform(call, memory, self, deliver)?.1)
    }
}

/// The blocks of a function from which it may still get to a directive.
fn blocks_before_directives(catalogue: &Catalogue, function: FunctionId) -> FxHashSet<BlockId> {
    let Some(body) = &catalogue.program[function].body else { return FxHashSet::default() };
    let holds_directive = |&block: &BlockId| {
        let effects = catalogue.effects([&body[block]].into_iter());
        effects.directives || (effects.anything && !catalogue.pointed_to.is_empty())
    };
    let (cfg, mut found) = (Cfg::new(body), FxHashSet::default());
    let mut pending: Vec<_> = body.block_ids().filter(holds_directive).collect();
    while let Some(block) = pending.pop() {
        if found.insert(block) {
            pending.extend(cfg.predecessors(block));
        }
    }
    found
}
