//! The ways to pose one pair of functions: whole or by changed regions, over distinct arrays or flat memory.

use std::collections::BTreeSet;

use presv_flow::kernel::Kernel;
use presv_ir::{
    Body, Callee, Explanation, FunctionId, InstrKind, Pair, Program, Terminator, Type, VarId, statics_named,
};

use super::agreement::account_of;
use super::demands::{self, Distinctions};
use super::division::{Division, Margin};
use super::posing::{self, Posed};
use super::{Agreement, Method, Search, Task, Theorem, flat, proving};
use crate::problem::{Cause, Problem, Rules, Stuck};

/// Problems that together say that a task's two functions agree on one thread.
pub struct Attempt<'a> {
    task: Task<'a>,
    problems: Vec<Posed>,
    /// How many blocks it leaves out because they are the same code.
    skipped: usize,
    /// The changed callees that it does not look into.
    relies_on: BTreeSet<FunctionId>,
    /// What its problems and those callees' proofs take to be distinct.
    distinctions: Distinctions,
    /// Not if both sides' loops were spelled out: what bounds those need bound no loop of a source.
    may_limit_sizes: bool,
}

/// What becomes of the calls in two whole functions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Inlined,
    /// Tail calls, `memset` and `memcpy` become loops first, on so many sides.
    LoopsSpelledOut {
        sides: usize,
    },
    /// The proved callees stay calls.
    CalleesClosed,
}

/// A failed proof, with the kernel that its hints speak of if that is not the original itself.
pub type Failure = (Stuck, Option<Box<Kernel>>);

impl<'a> Attempt<'a> {
    /// The whole functions, with each array a variable of its own. `None` if the form changes nothing.
    pub fn with_distinct_arrays(task: Task<'a>, form: Form) -> Option<Result<Attempt<'a>, Stuck>> {
        let can_close =
            |&ids: &Pair<FunctionId>| task.pairing.programs.zip(ids).both().into_iter().all(can_stay_closed);
        in_form(&task, form, can_close, |programs, closed, relies_on| {
            Attempt::new(task, vec![posing::whole_functions(&task, programs, closed)?], 0, relies_on)
        })
    }

    /// The whole functions over flat memory. `None` if the form changes nothing.
    pub fn over_flat_memory(task: Task<'a>, form: Form) -> Option<Result<Attempt<'a>, Stuck>> {
        in_form(
            &task,
            form,
            |_| true,
            |programs, closed, mut relies_on| {
                relies_on.extend(task.pairing.changed_below(flat::called_through_pointers(&task)));
                // Unless the user chose, each of those is an entry point, and gets a verdict of its own.
                match relies_on
                    .iter()
                    .find(|&&callee| !task.options.functions.is_empty() && !task.is_proved(callee))
                {
                    Some(&callee) => Err(left_out(task.pairing.programs.original, callee)),
                    None => Attempt::new(task, vec![flat::pose(&task, programs, closed)?], 0, relies_on),
                }
            },
        )
    }

    /// The regions in which the functions differ. `None` if they have too little in common.
    pub fn by_regions(task: Task<'a>, margin: Margin) -> Option<Result<Attempt<'a>, Stuck>> {
        let division = Division::new(&task, margin)?;
        let callees = division.changed_callees();
        callees
            .iter()
            .all(|&callee| task.is_proved(callee))
            .then(|| Attempt::new(task, division.problems()?, division.skipped, callees))
    }

    fn new(
        task: Task<'a>,
        problems: Vec<Posed>,
        skipped: usize,
        relies_on: BTreeSet<FunctionId>,
    ) -> Result<Attempt<'a>, Stuck> {
        let mut distinctions = demands::cover_calls(&task, &relies_on)?;
        distinctions.extend(problems.iter().flat_map(|posed| &posed.distinctions));
        Ok(Attempt { task, problems, skipped, relies_on, distinctions, may_limit_sizes: true })
    }

    pub fn problems(&self) -> impl Iterator<Item = &Problem> + Clone {
        self.problems.iter().map(|posed| &posed.problem)
    }

    pub fn skipped(&self) -> usize {
        self.skipped
    }

    /// Why its proof would not settle the question.
    pub fn gap(&self) -> Option<&Stuck> {
        self.problems.iter().find_map(|posed| posed.gap.as_ref())
    }

    /// Has each problem proved by `method`, or else by one of the `others`. The failure is the first method's.
    pub fn prove(
        &self,
        method: Method,
        others: &[Method],
        rules: Rules,
        search: Search,
    ) -> Result<Agreement<'a>, Failure> {
        // These two were used in posing.
        let Rules { no_alias, strict_overflow, .. } = self.task.rules;
        let task = self.task.under(Rules { no_alias, strict_overflow, ..rules });
        let mut account = account_of(&task, &self.relies_on);
        for posed in &self.problems {
            let by = |method| proving::prove(posed, method, task.rules, search);
            let proof = others
                .iter()
                .fold(by(method), |proof, &other| proof.or_else(|stuck| by(other).map_err(|_| stuck)));
            proving::merge(
                &mut account,
                proof.map_err(|stuck| (stuck, Some(Box::new(posed.problem.kernels.original.clone()))))?,
            );
        }
        if account.size_limit.is_some() && !self.may_limit_sizes {
            let why =
                Explanation::new("the two sides agree only below a limit on a length that bounds no loop");
            return Err((Stuck::new(Cause::Mismatch, why), None));
        }
        if self.skipped > 0 {
            account.lines.push("the code around the changed part is the same on both sides".into());
        }
        proving::check_remaining_directives(&task, &mut account).map_err(|stuck| (stuck, None))?;
        // These two would excuse a theorem from the checks that changed code needs.
        let method =
            if matches!(method, Method::Identical | Method::Inlined) { Method::Fsmd } else { method };
        Ok(Agreement {
            task: task.under(Rules { deadline: self.task.rules.deadline, ..task.rules }),
            method,
            account,
            distinctions: self.distinctions.clone(),
        })
    }
}

/// Gives `pose` the programs in a form, the callees that stay closed, and the changed functions behind those.
fn in_form<'a>(
    task: &Task,
    form: Form,
    can_close: impl Fn(&Pair<FunctionId>) -> bool,
    pose: impl FnOnce(Pair<&Program>, &[Pair<FunctionId>], BTreeSet<FunctionId>) -> Result<Attempt<'a>, Stuck>,
) -> Option<Result<Attempt<'a>, Stuck>> {
    let sources = task.pairing.programs;
    match form {
        Form::Inlined => Some(pose(sources, &[], BTreeSet::new())),
        Form::LoopsSpelledOut { sides } => {
            let spelled = posing::with_loops_spelled_out(task)
                .filter(|spelled| spelled.as_ref().both().into_iter().flatten().count() == sides)?;
            let programs = spelled.as_ref().zip(sources).map(|(new, old)| new.as_ref().unwrap_or(old));
            Some(
                pose(programs, &[], BTreeSet::new())
                    .map(|attempt| Attempt { may_limit_sizes: sides < 2, ..attempt }),
            )
        }
        Form::CalleesClosed => {
            let closed: Vec<_> = proved_callees(task).into_iter().filter(can_close).collect();
            let relies_on = task.pairing.changed_below(closed.iter().map(|ids| ids.original));
            (!closed.is_empty()).then(|| pose(sources, &closed, relies_on))
        }
    }
}

/// The callees that need not be looked into. One that calls back is part of the caller's behaviour.
fn proved_callees(task: &Task) -> Vec<Pair<FunctionId>> {
    let callees =
        task.pairing.programs.zip(task.claim.functions).map(|(program, id)| program.reachable_from([id]));
    let is_called = |ids: &Pair<FunctionId>| {
        callees.as_ref().zip(*ids).both().into_iter().all(|(callees, id)| callees.contains(&id))
    };
    let proved = task.theorems.values().map(Theorem::functions);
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
