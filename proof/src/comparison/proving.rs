//! Takes the proof of a problem from the search, and hands its directives to the race check.

use crate::problem::{Account, Cause, Problem, Rules, Stuck};
use crate::race;
use itertools::Itertools;
use presv_flow::kernel::Kernel;
use presv_ir::{Body, Explanation, Expr, ExprKind, InstrKind, Location, Place, Program, VarId};

use super::posing::Posed;
use super::{Method, Task, Theorem};
use crate::{affine, paths};

/// A proof of a problem on one thread, by either checker.
pub enum Proof<'p> {
    Affine(affine::Proof<'p>),
    Paths(paths::checker::Proof<'p>),
}

/// Looks for a proof by one method.
pub type Search = for<'p> fn(&'p Problem, Method) -> Result<Proof<'p>, Stuck>;

/// Has a problem proved on one thread, and then checks its kernels for races.
pub(super) fn prove(posed: &Posed, method: Method, rules: Rules, search: Search) -> Result<Account, Stuck> {
    let problem = Problem { rules, ..posed.problem.clone() };
    let (account, is_affine) = match search(&problem, method)? {
        Proof::Affine(proof) => (proof.of(&problem), true),
        Proof::Paths(proof) => (proof.of(&problem), false),
    };
    let stray = || Stuck::new(Cause::OutOfScope, Explanation::new("the proof is of another problem"));
    let mut account = account.ok_or_else(stray)?;
    if let Some(gap) = &posed.gap {
        return Err(gap.clone());
    }
    if !is_affine {
        // A directive that was inlined twice may have been proved in only one of its places.
        let repeated: Vec<_> =
            problem.kernels.as_ref().both().into_iter().flat_map(repeated_directives).collect();
        account.independent.retain(|at| !repeated.contains(at));
    }
    let check = |kernel: &Kernel, conditions: &[Expr], account: &mut Account| {
        if directives(kernel.program(), kernel.body()).any(|at| !account.race_free.contains(&at)) {
            let proof = race::check_kernel(kernel, conditions, account, rules)?;
            merge(account, proof);
        }
        Ok::<_, Stuck>(())
    };
    check(&problem.kernels.original, &problem.assumptions, &mut account)?;
    let conditions = translated(&problem.assumptions, |var| {
        problem.inputs.iter().find(|pair| pair.original == var).map(|pair| pair.transformed)
    });
    check(&problem.kernels.transformed, &conditions, &mut account).map_err(|stuck| {
        hints_for_original(stuck, |var| {
            problem.inputs.iter().find(|pair| pair.transformed == var).map(|pair| pair.original)
        })
    })?;
    Ok(account)
}

/// Checks that all directives of the task's functions conform, and that those which no kernel or
/// callee's proof has covered are free of races. No proof is whole without this.
pub(super) fn check_remaining_directives(task: &Task, account: &mut Account) -> Result<(), Stuck> {
    let (programs, functions) = (task.pairing.programs, task.claim.functions);
    let parameters =
        programs.zip(functions).map(|(program, function)| program[function].parameters.iter().copied());
    let inputs: Vec<_> =
        parameters.original.zip(parameters.transformed).chain(task.pairing.statics.clone()).collect();
    let conditions = task.claim.assumed();
    let proved = task.theorems.values().map(Theorem::functions);
    let mut settled = account.race_free.clone();
    for (program, callee) in proved.flat_map(|ids| programs.zip(ids).both()) {
        settled.extend(program[callee].body.iter().flat_map(|body| directives(program, body)));
    }
    let proof = race::check(programs.original, functions.original, &conditions, &settled, task.rules)?;
    merge(account, proof.into_account());
    let conditions =
        translated(&conditions, |var| inputs.iter().find(|pair| pair.0 == var).map(|pair| pair.1));
    let proof = race::check(programs.transformed, functions.transformed, &conditions, &settled, task.rules)
        .map_err(|stuck| {
        hints_for_original(stuck, |var| inputs.iter().find(|pair| pair.1 == var).map(|pair| pair.0))
    })?;
    merge(account, proof.into_account());
    Ok(())
}

/// Adds what another proof says to an account.
pub(super) fn merge(account: &mut Account, other: Account) {
    account.lines.extend(other.lines);
    account.assumptions.extend(other.assumptions);
    account.size_limit = account.size_limit.into_iter().chain(other.size_limit).min();
    account.overflow_cancels |= other.overflow_cancels;
    account.race_free.extend(other.race_free);
    account.pairings.extend(other.pairings);
    account.obligations.extend(other.obligations);
}

fn directives(program: &Program, body: &Body) -> impl Iterator<Item = Location> {
    let unmodelled =
        body.instrs().filter(|instr| matches!(&instr.kind, InstrKind::Unsupported(code) if code.parallel));
    let spans =
        body.constructs.iter().map(|construct| construct.span).chain(unmodelled.map(|instr| instr.span));
    spans.map(|span| program.locate(span))
}

fn repeated_directives(kernel: &Kernel) -> impl Iterator<Item = Location> {
    let constructs = kernel.body().constructs.iter();
    let repeated =
        constructs.duplicates_by(|construct| (construct.span, std::mem::discriminant(&construct.kind)));
    repeated.map(|construct| kernel.program().locate(construct.span))
}

/// The conditions over the other side's variables, without those that cannot be said there.
fn translated(conditions: &[Expr], partner: impl Fn(VarId) -> Option<VarId>) -> Vec<Expr> {
    let translate = |condition: &Expr| {
        let (mut copy, mut complete) = (condition.clone(), true);
        copy.walk_mut(&mut |part| {
            if let ExprKind::Load(place) | ExprKind::Address(place) = &mut part.kind {
                match place.as_var().and_then(&partner) {
                    Some(var) => *place = Place::var(var, place.span),
                    None => complete = false,
                }
            }
        });
        complete.then_some(copy)
    };
    conditions.iter().filter_map(translate).collect()
}

/// Restates the hints from a check of the transformed side over the original's variables.
fn hints_for_original(mut stuck: Stuck, partner: impl Fn(VarId) -> Option<VarId>) -> Stuck {
    for hint in &mut stuck.hints {
        hint.scalars.retain_mut(|(var, _)| partner(*var).map(|original| *var = original).is_some());
        hint.cells.retain_mut(|(var, ..)| partner(*var).map(|original| *var = original).is_some());
    }
    stuck
}
