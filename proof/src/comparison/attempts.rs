//! The ways to pose one pair of functions: whole, by changed regions, or with proved callees left closed.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_flow::kernel::Kernel;
use presv_ir::library::Usage;
use presv_ir::{
    Body, Callee, Explanation, FunctionId, InstrKind, Pair, Program, Terminator, Type, VarId, Variable,
    statics_named,
};
use presv_proof::problem::{Cause, Rules, Stuck};

use super::demands::{self, Distinctions};
use super::division::{Division, Margin};
use super::posing::{self, Posed};
use super::proving::{self, Established};
use super::{Method, Task, flat};

/// Problems that together say that the two functions agree on one thread.
pub(super) struct Attempt {
    pub problems: Vec<Posed>,
    /// Is the one problem about the whole functions?
    pub is_whole: bool,
    /// The changed callees, already proved, that it does not look into.
    relies_on: BTreeSet<FunctionId>,
    /// What its problems and those callees' proofs take to be distinct.
    pub distinctions: Distinctions,
}

/// A failed proof, with the kernel that its hints speak of if that is not the original itself.
pub(super) type Failure = (Stuck, Option<Box<Kernel>>);

/// The attempts, most promising first. `fail` hears why one could not be posed.
pub(super) fn all(task: &Task, fail: &mut impl FnMut(Stuck)) -> Vec<Attempt> {
    let sources = task.pairing.programs;
    let relied_on =
        |opaque: &[Pair<FunctionId>]| task.pairing.changed_below(opaque.iter().map(|ids| ids.original));
    let whole = |programs, opaque: &[_]| {
        Attempt::new(task, vec![posing::whole_functions(task, programs, opaque)?], true, relied_on(opaque))
    };
    let inlined = whole(sources, &[]);
    let kernels = inlined.iter().flat_map(|attempt| &attempt.problems).map(|posed| &posed.problem.kernels);
    let is_closed =
        kernels.flat_map(|kernels| kernels.as_ref().both()).map(calls_outside).max() == Some(false);
    let is_settled = inlined.as_ref().is_ok_and(|attempt| attempt.gap().is_none())
        && !inlined
            .iter()
            .flat_map(|attempt| &attempt.problems)
            .any(|posed| posed.problem.kernels.as_ref().both().into_iter().any(says_less_than_bytes));

    // Code around a change costs a proof little, unless it reaches outside or has no model.
    let is_same_code = task.pairing.is_same_code(task.claim.functions);
    let mut attempts = if is_same_code { Vec::new() } else { by_regions(task, is_closed) };
    attempts.insert(if is_closed { 0 } else { attempts.len() }, inlined);
    let spelled = posing::with_loops_spelled_out(task);
    let with_loops = spelled
        .as_ref()
        .map(|spelled| spelled.as_ref().zip(sources).map(|(new, old)| new.as_ref().unwrap_or(old)));
    let is_on_one_side =
        spelled.as_ref().is_some_and(|spelled| spelled.as_ref().both().iter().any(|side| side.is_none()));
    if let Some(attempt) = with_loops.map(|programs| whole(programs, &[])).filter(Result::is_ok) {
        attempts.insert(if is_on_one_side { 0 } else { attempts.len() }, attempt);
    }
    let proved = if is_same_code { Vec::new() } else { proved_callees(task) };
    let mut closed = proved.clone();
    closed.retain(|&ids| sources.zip(ids).both().into_iter().all(can_stay_closed));
    attempts.extend((!closed.is_empty()).then(|| whole(sources, &closed)));

    // Flat memory is slower and weaker, so it serves only where distinct arrays will not do.
    if !is_settled {
        let over_flat_memory = |programs, opaque: &[_]| {
            let mut relies_on = relied_on(opaque);
            relies_on.extend(task.pairing.changed_below(flat::called_through_pointers(task)));
            // Unless the user chose, each of those is an entry point, and gets a verdict of its own.
            match relies_on
                .iter()
                .find(|&&callee| !task.options.functions.is_empty() && !task.is_proved(callee))
            {
                Some(&callee) => Err(left_out(sources.original, callee)),
                None => Attempt::new(task, vec![flat::pose(task, programs, opaque)?], true, relies_on),
            }
        };
        let mut ways = Vec::from_iter((!proved.is_empty()).then_some((sources, &proved[..])));
        ways.push((sources, &[]));
        with_loops
            .into_iter()
            .for_each(|programs| ways.insert(if is_on_one_side { 0 } else { ways.len() }, (programs, &[])));
        attempts.extend(ways.into_iter().map(|(programs, opaque)| over_flat_memory(programs, opaque)));
    }
    let mut attempts =
        attempts.into_iter().filter_map(|attempt| attempt.map_err(&mut *fail).ok()).collect_vec();
    attempts.sort_by_key(|attempt| attempt.gap().is_some());
    attempts
}

/// The callees that need not be looked into. One that calls back is part of the caller's behaviour.
fn proved_callees(task: &Task) -> Vec<Pair<FunctionId>> {
    let callees =
        task.pairing.programs.zip(task.claim.functions).map(|(program, id)| program.reachable_from([id]));
    let is_called = |ids: &Pair<FunctionId>| {
        callees.as_ref().zip(*ids).both().into_iter().all(|(callees, id)| callees.contains(&id))
    };
    let proved = task.decided.values().map(|result| result.ids).filter(|ids| task.is_proved(ids.original));
    proved.filter(is_called).filter(|&ids| !task.pairing.reaches(ids, task.claim.functions)).collect()
}

fn left_out(program: &Program, callee: FunctionId) -> Stuck {
    let name = &program[callee].name;
    let why =
        Explanation::new(format!("a pointer may lead to `{name}`, which has changed and is not proved"));
    Stuck::new(Cause::OutOfScope, why.label(program.locate(program[callee].span), "defined here"))
}

/// Is all that a call of it can do known from the static variables that its code names?
fn can_stay_closed((program, function): (&Program, FunctionId)) -> bool {
    let mut bodies = program.reachable_from([function]).into_iter().flat_map(|id| &program[id].body);
    let is_plain = |body: &Body| {
        !body.blocks.iter().any(|block| block.terminator == Terminator::Halt)
            && !body
                .instrs()
                .any(|instr| matches!(instr.kind, InstrKind::Call { callee: Callee::Pointer(_), .. }))
    };
    let is_arithmetic = |var: VarId| matches!(program[var].ty.innermost(), Type::Scalar(_));
    let is_stream =
        |var: VarId| matches!(&program[var].ty, Type::Pointer(to) if matches!(**to, Type::Opaque { .. }));
    bodies.all(is_plain)
        && statics_named(program, [function]).into_iter().all(|var| is_arithmetic(var) || is_stream(var))
}

/// In code that is the same, do the observed locals correspond as the code's variables do?
pub(super) fn observes_same_locals(task: &Task) -> bool {
    let Some(bodies) = task.pairing.bodies(task.claim.functions) else { return false };
    let position = |locals: &[_], var| locals.iter().position(|&local| local == var);
    task.claim.observed.iter().all(|pair| {
        position(&bodies.original.locals, pair.original)
            == position(&bodies.transformed.locals, pair.transformed)
    })
}

impl Attempt {
    fn new(
        task: &Task,
        problems: Vec<Posed>,
        is_whole: bool,
        relies_on: BTreeSet<FunctionId>,
    ) -> Result<Attempt, Stuck> {
        let mut distinctions = demands::cover_calls(task, &relies_on)?;
        distinctions.extend(problems.iter().flat_map(|posed| &posed.distinctions));
        Ok(Attempt { problems, is_whole, relies_on, distinctions })
    }

    /// Why its proof would not settle the question.
    pub(super) fn gap(&self) -> Option<&Stuck> {
        self.problems.iter().find_map(|posed| posed.gap.as_ref())
    }

    pub(super) fn methods(&self, task: &Task) -> Vec<Method> {
        let mut methods = proving::methods(self.has_arrays(), task.options.engine);
        methods.retain(|&method| method != Method::Affine || !self.is_flat());
        methods
    }

    pub(super) fn is_flat(&self) -> bool {
        self.problems.iter().any(|posed| posed.problem.kernels.original.is_flat())
    }

    /// Proves every problem.
    pub(super) fn prove(&self, task: &Task, method: Method, rules: Rules) -> Result<Established, Failure> {
        let mut account = task.account_of(&self.relies_on);
        for posed in &self.problems {
            // Regions differ in kind, so each may need another method.
            let others =
                self.methods(task).into_iter().filter(|&other| other != method && self.problems.len() > 1);
            let proof = others.fold(proving::prove(posed, method, rules), |proof, other| {
                proof.or_else(|stuck| proving::prove(posed, other, rules).map_err(|_| stuck))
            });
            let proof =
                proof.map_err(|stuck| (stuck, Some(Box::new(posed.problem.kernels.original.clone()))))?;
            proving::merge(&mut account, proof.account);
        }
        if !self.is_whole {
            account.lines.push("the code around the changed part is the same on both sides".into());
        }
        proving::check_remaining_directives(task, &mut account).map_err(|stuck| (stuck, None))?;
        Ok(Established { method, account })
    }

    pub(super) fn has_arrays(&self) -> bool {
        self.uses(|variable| variable.ty.is_array())
    }

    pub(super) fn has_floats(&self) -> bool {
        self.uses(|variable| variable.cell_type().is_some_and(|ty| ty.is_floating()))
    }

    fn uses(&self, wanted: impl Fn(&Variable) -> bool) -> bool {
        let mut kernels = self.problems.iter().map(|posed| &posed.problem.kernels.original);
        kernels.any(|kernel| kernel.variables().into_iter().any(|var| wanted(&kernel.program()[var])))
    }
}

fn by_regions(task: &Task, is_closed: bool) -> Vec<Result<Attempt, Stuck>> {
    let margins = if is_closed { &[Margin::Narrow][..] } else { &[Margin::Narrow, Margin::Wide] };
    let divisions = margins.iter().filter_map(|&margin| Division::new(task, margin));
    let usable =
        divisions.filter(|division| division.changed_callees().iter().all(|&callee| task.is_proved(callee)));
    let pose =
        |division: Division| Attempt::new(task, division.problems()?, false, division.changed_callees());
    usable.unique_by(|division| division.skipped).map(pose).collect()
}

fn calls_outside(kernel: &Kernel) -> bool {
    kernel.body().instrs().any(|instr| matches!(instr.kind, InstrKind::Call { callee: Callee::Function(id), .. } if id != kernel.id()))
}

/// Does flat memory know more of it: that a struct is there whole, or what a copy does?
fn says_less_than_bytes(kernel: &Kernel) -> bool {
    let mut copies = false;
    kernel.for_each_handed_on(|_, usage, _| copies |= usage == Some(Usage::Reads));
    copies || kernel.variables().into_iter().any(|var| kernel.source_of(var) != var)
}
