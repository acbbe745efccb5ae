//! The ways to pose one pair of functions: whole, by changed regions, or with proved callees left closed.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_parser::ir::{Callee, FunctionId, InstrKind, Variable};
use presv_parser::kernel::Kernel;

use super::division::{Division, Margin};
use super::posing::{self, Posed};
use super::proving::{self, Established};
use super::{Method, Task};
use crate::problem::{Account, Rules, Stuck};

/// Problems that together say that the two functions agree on one thread.
pub(super) struct Attempt {
    pub problems: Vec<Posed>,
    /// Is the one problem about the whole functions?
    pub is_whole: bool,
    /// The changed callees, already proved, that it does not look into.
    relies_on: BTreeSet<FunctionId>,
}

/// A failed proof, with the kernel that its hints speak of if that is not the original itself.
pub(super) type Failure = (Stuck, Option<Kernel>);

/// The attempts, most promising first. `fail` hears why one could not be posed.
pub(super) fn all(task: &Task, fail: &mut impl FnMut(Stuck)) -> Vec<Attempt> {
    let whole = |opaque: &[_], relies_on| {
        posing::whole_functions(task, opaque).map(|posed| Attempt {
            problems: vec![posed],
            is_whole: true,
            relies_on,
        })
    };
    let inlined = whole(&[], BTreeSet::new());
    let kernels = inlined.iter().flat_map(|attempt| &attempt.problems).map(|posed| &posed.problem.kernels);
    let is_closed =
        kernels.flat_map(|kernels| kernels.as_ref().both()).map(calls_outside).max() == Some(false);

    // Code around a change costs a proof little, unless it reaches outside or has no model.
    let is_same_code = task.pairing.is_same_code(task.claim.functions);
    let mut attempts = if is_same_code { Vec::new() } else { by_regions(task, is_closed) };
    attempts.insert(if is_closed { 0 } else { attempts.len() }, inlined);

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
    if !opaque.is_empty() && !is_same_code {
        attempts.push(whole(&opaque, task.pairing.changed_below(opaque.iter().map(|ids| ids.original))));
    }
    attempts.into_iter().filter_map(|attempt| attempt.map_err(&mut *fail).ok()).collect()
}

/// What it assumes to take callees' proofs for granted.
pub(super) fn about_callees(task: &Task, callees: &BTreeSet<FunctionId>) -> Vec<String> {
    let names = callees.iter().map(|&callee| &task.pairing.programs.original[callee].name);
    names.map(|name| format!("callers meet the callee's assumptions (`{name}`)")).collect()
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
    pub(super) fn methods(&self, task: &Task) -> Vec<Method> {
        proving::methods(self.has_arrays(), task.options.engine)
    }

    /// Proves every problem.
    pub(super) fn prove(&self, task: &Task, method: Method, rules: Rules) -> Result<Established, Failure> {
        let mut account = Account { assumptions: about_callees(task, &self.relies_on), ..Account::default() };
        for posed in &self.problems {
            // Regions differ in kind, so each may need another method.
            let others =
                self.methods(task).into_iter().filter(|&other| other != method && self.problems.len() > 1);
            let proof = others.fold(proving::prove(posed, method, rules), |proof, other| {
                proof.or_else(|stuck| proving::prove(posed, other, rules).map_err(|_| stuck))
            });
            let proof = proof.map_err(|stuck| (stuck, Some(posed.problem.kernels.original.clone())))?;
            proving::merge(&mut account, proof.account);
        }
        if !self.is_whole {
            account.lines.push("the code around the changed part is the same on both sides".into());
            proving::check_remaining_directives(task, &mut account).map_err(|stuck| (stuck, None))?;
        }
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
    let pose = |division: Division| {
        Ok(Attempt { problems: division.problems()?, is_whole: false, relies_on: division.changed_callees() })
    };
    usable.unique_by(|division| division.skipped).map(pose).collect()
}

fn calls_outside(kernel: &Kernel) -> bool {
    kernel.body().instrs().any(|instr| matches!(instr.kind, InstrKind::Call { callee: Callee::Function(id), .. } if id != kernel.id()))
}
