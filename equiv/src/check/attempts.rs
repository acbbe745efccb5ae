//! The ways to pose one pair of functions: whole, by changed regions, or with proved callees left closed.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_flow::kernel::Kernel;
use presv_ir::{
    Body, Callee, FunctionId, InstrKind, Program, Terminator, Type, VarId, Variable, statics_named,
};
use presv_proof::problem::{Rules, Stuck};

use super::demands::{self, Distinctions};
use super::division::{Division, Margin};
use super::posing::{self, Posed};
use super::proving::{self, Established};
use super::{Method, Task};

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
    let attempt = |posed, relies_on| Attempt::new(task, vec![posed], true, relies_on);
    let whole = |opaque: &[_], relies_on| {
        posing::whole_functions(task, opaque).and_then(|posed| attempt(posed, relies_on))
    };
    let inlined = whole(&[], BTreeSet::new());
    let kernels = inlined.iter().flat_map(|attempt| &attempt.problems).map(|posed| &posed.problem.kernels);
    let is_closed =
        kernels.flat_map(|kernels| kernels.as_ref().both()).map(calls_outside).max() == Some(false);

    // Code around a change costs a proof little, unless it reaches outside or has no model.
    let is_same_code = task.pairing.is_same_code(task.claim.functions);
    let mut attempts = if is_same_code { Vec::new() } else { by_regions(task, is_closed) };
    attempts.insert(if is_closed { 0 } else { attempts.len() }, inlined);
    if let Some((Ok(posed), on_both_sides)) = posing::with_loops_spelled_out(task) {
        attempts.insert(if on_both_sides { attempts.len() } else { 0 }, attempt(posed, BTreeSet::new()));
    }

    let callees = task.pairing.programs.original.reachable_from([task.claim.functions.original]);
    let proved = task
        .decided
        .values()
        .filter(|result| task.is_proved(result.ids.original) && callees.contains(&result.ids.original));
    // A callee that calls back is part of the caller's behaviour.
    let opaque = proved
        .map(|result| result.ids)
        .filter(|&ids| !task.pairing.reaches(ids, task.claim.functions))
        .collect_vec();
    let opaque = opaque
        .into_iter()
        .filter(|&ids| task.pairing.programs.zip(ids).both().into_iter().all(can_stay_closed))
        .collect_vec();
    if !opaque.is_empty() && !is_same_code {
        attempts.push(whole(&opaque, task.pairing.changed_below(opaque.iter().map(|ids| ids.original))));
    }
    let mut attempts =
        attempts.into_iter().filter_map(|attempt| attempt.map_err(&mut *fail).ok()).collect_vec();
    attempts.sort_by_key(|attempt| attempt.gap().is_some());
    attempts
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
        proving::methods(self.has_arrays(), task.options.engine)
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
