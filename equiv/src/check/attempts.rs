//! The order in which the ways to pose a pair of functions, and the provers, are tried.

use itertools::Itertools;
use presv_flow::kernel::Kernel;
use presv_ir::library::Usage;
use presv_ir::{Callee, InstrKind, Variable};
use presv_proof::comparison::{Agreement, Attempt, Failure, Form, Margin, Method, Proof, Task};
use presv_proof::paths::Engine;
use presv_proof::problem::{Problem, Rules, Stuck};

use crate::{affine, paths};

/// The attempts, most promising first. `fail` hears why one could not be posed.
pub(super) fn all<'a>(task: Task<'a>, fail: &mut impl FnMut(Stuck)) -> Vec<Attempt<'a>> {
    let whole = |form| Attempt::with_distinct_arrays(task, form);
    let inlined = whole(Form::Inlined);
    let plain = inlined.iter().flatten().next();
    let is_closed = plain.is_some_and(|attempt| !kernels(attempt).any(calls_outside));
    let is_settled =
        plain.is_some_and(|attempt| attempt.gap().is_none() && !kernels(attempt).any(says_less_than_bytes));

    // Code around a change costs a proof little, unless it reaches outside or has no model.
    let is_changed = !task.pairing().is_same_code(task.claim().functions);
    let margins = [Margin::Narrow, Margin::Wide].into_iter().take(if is_closed { 1 } else { 2 });
    let regions = margins.filter(|_| is_changed).filter_map(|margin| Attempt::by_regions(task, margin));
    let regions = regions.dedup_by(|a, b| matches!((a, b), (Ok(a), Ok(b)) if a.skipped() == b.skipped()));
    let [one_sided, two_sided] = [1, 2].map(|sides| Form::LoopsSpelledOut { sides });
    let mut attempts = Vec::from_iter(whole(one_sided).filter(Result::is_ok));
    if is_closed {
        attempts.extend(inlined.into_iter().chain(regions))
    } else {
        attempts.extend(regions.chain(inlined))
    }
    attempts.extend(whole(two_sided).filter(Result::is_ok));
    attempts.extend(is_changed.then(|| whole(Form::CalleesClosed)).flatten());

    // Flat memory is slower and weaker, so it serves only where distinct arrays will not do.
    let forms = [one_sided, Form::CalleesClosed, Form::Inlined, two_sided].into_iter();
    let forms = forms.filter(|&form| !is_settled && (is_changed || form != Form::CalleesClosed));
    attempts.extend(forms.filter_map(|form| Attempt::over_flat_memory(task, form)));
    let mut attempts =
        attempts.into_iter().filter_map(|attempt| attempt.map_err(&mut *fail).ok()).collect_vec();
    attempts.sort_by_key(|attempt| attempt.gap().is_some());
    attempts
}

/// The provers to try, in order.
pub(super) fn methods(attempt: &Attempt, engine: Option<Engine>) -> Vec<Method> {
    let mut methods = match engine {
        Some(Engine::Fsmd) => vec![Method::Fsmd, Method::Affine],
        Some(Engine::Pres) => vec![Method::Pres, Method::Affine],
        None if has_arrays(attempt) => vec![Method::Affine, Method::Fsmd, Method::Pres],
        None => vec![Method::Fsmd, Method::Pres, Method::Affine],
    };
    methods.retain(|&method| method != Method::Affine || !is_flat(attempt));
    methods
}

pub(super) fn prove<'a>(
    task: &Task,
    attempt: &Attempt<'a>,
    method: Method,
    rules: Rules,
) -> Result<Agreement<'a>, Failure> {
    // Regions differ in kind, so each may need another method.
    let mut others = methods(attempt, task.options().engine);
    others.retain(|&other| other != method && attempt.problems().count() > 1);
    attempt.prove(method, &others, rules, search)
}

pub(super) fn prove_somehow<'a>(task: &Task, attempt: &Attempt<'a>, rules: Rules) -> Option<Agreement<'a>> {
    methods(attempt, task.options().engine)
        .into_iter()
        .find_map(|method| prove(task, attempt, method, rules).ok())
}

/// Tries every proof, and no run.
pub(super) fn agree(task: Task) -> Option<Agreement> {
    Agreement::of_same_code(task).and_then(Result::ok).or_else(|| by_graph(task)).or_else(|| {
        let attempts = all(task, &mut |_| {});
        attempts
            .iter()
            .filter(|attempt| attempt.gap().is_none())
            .find_map(|attempt| prove_somehow(&task, attempt, task.rules()))
    })
}

/// The proof that needs no solver, where it has a chance.
pub(super) fn by_graph(task: Task) -> Option<Agreement> {
    let sides = task.pairing().programs.zip(task.claim().functions);
    let loops = sides.map(|(program, id)| program[id].body.as_ref().map_or(0, |body| body.loops.len()));
    // A loop may be spelled with `goto`, and `do { } while (0)` is none.
    (loops.original.abs_diff(loops.transformed) <= 1 + loops.original / 4)
        .then(|| Agreement::of_same_graph(task))?
}

/// Does the original have arrays that the affine prover could take?
pub(super) fn has_arrays(attempt: &Attempt) -> bool {
    uses(attempt, |variable| variable.ty.is_array()) && !is_flat(attempt)
}

pub(super) fn is_flat(attempt: &Attempt) -> bool {
    kernels(attempt).any(Kernel::is_flat)
}

pub(super) fn has_floats(attempt: &Attempt) -> bool {
    uses(attempt, |variable| variable.cell_type().is_some_and(|ty| ty.is_floating()))
}

fn search(problem: &Problem, method: Method) -> Result<Proof<'_>, Stuck> {
    match method {
        Method::Affine => match paths::prove_sole_regions(problem) {
            Some(proof) => proof.map(Proof::Paths),
            // All of each kernel is folded into one super-transition, with its scalar code and declarations.
            None => affine::prove(problem).map(Proof::Affine),
        },
        Method::Pres => paths::prove(problem, Engine::Pres).map(Proof::Paths),
        _ => paths::prove(problem, Engine::Fsmd).map(Proof::Paths),
    }
}

fn kernels<'a>(attempt: &'a Attempt) -> impl Iterator<Item = &'a Kernel> {
    attempt.problems().flat_map(|problem| problem.kernels.as_ref().both())
}

fn uses(attempt: &Attempt, wanted: impl Fn(&Variable) -> bool) -> bool {
    let mut kernels = attempt.problems().map(|problem| &problem.kernels.original);
    kernels.any(|kernel| kernel.variables().into_iter().any(|var| wanted(&kernel.program()[var])))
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
