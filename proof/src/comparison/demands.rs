//! What the proof of a function asks of its callers, and whether the calls in the file give it.
//!
//! A proof that is used for a caller is used only on the arguments that it covers. A demand that a
//! caller passes on to its own parameters becomes the caller's demand. Distinctness that reaches an
//! entry point is met, since the pointers then come from outside the file. A condition must follow
//! from the entry point's own.

use std::collections::{BTreeMap, BTreeSet};

use crate::problem::{Cause, Stuck};
use itertools::Itertools;
use presv_flow::kernel::{Kernel, preconditions};
use presv_flow::overlap::Overlaps;
use presv_ir::cfg::Cfg;
use presv_ir::{
    BinaryOp, BlockId, Body, Callee, Explanation, Expr, ExprKind, FunctionId, Instr, InstrKind, Place,
    Program, Scalar, Span, Storage, UnaryOp, VarId, address_taken, named_variables, statics_named,
};

use super::Task;
use crate::paths::satisfy::satisfy;

/// Recursion can derive new conditions for ever.
const MOST_CONDITIONS: usize = 32;

/// Pairs of the original's parameters and static variables that reach no written cell both ways. One
/// that is paired with itself does not by two of its stored pointers.
pub(super) type Distinctions = BTreeSet<(VarId, VarId)>;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Demands {
    distinctions: Distinctions,
    /// The variables whose distinctness rests on a statement.
    stated: BTreeSet<VarId>,
    conditions: Vec<Expr>,
}

impl Demands {
    pub(super) fn new(task: &Task, distinctions: Distinctions) -> Demands {
        let program = task.pairing.programs.original;
        // Only a caller in the file can make a pointer lead to a variable that never escapes.
        let is_private = |var: VarId| {
            program[var].is_static()
                && program[var].cell_type().is_some_and(|ty| ty != Scalar::Pointer)
                && !task.pairing.reach.original.escapes(var)
        };
        let stated = distinctions.iter().filter(|&&(a, b)| !is_private(a) && !is_private(b));
        let stated = stated.flat_map(|&(a, b)| [a, b]).collect();
        Demands { distinctions, stated, conditions: own_conditions(task) }
    }

    /// Does it ask more than the user's `conditions`?
    pub(super) fn states_more_than(&self, conditions: usize) -> bool {
        !self.stated.is_empty() || self.conditions.len() > conditions
    }

    fn is_empty(&self) -> bool {
        self.distinctions.is_empty() && self.conditions.is_empty()
    }

    pub(super) fn in_words(&self, program: &Program) -> Option<String> {
        let names = self.stated.iter().map(|&var| format!("`{}`", program[var].name)).join(", ");
        (!names.is_empty())
            .then(|| format!("as stated, no cell that is written is reached in two ways from {names}"))
    }
}

/// Checks every call that leads from the task's function to one of the proved `callees`. Gives what
/// the function then asks of its own callers.
pub(super) fn cover_calls(task: &Task, callees: &BTreeSet<FunctionId>) -> Result<Distinctions, Stuck> {
    let (program, function) = (task.pairing.programs.original, task.claim.functions.original);
    refuse_ignored_results(task, callees)?;
    let proved =
        callees.iter().filter_map(|callee| Some((*callee, task.theorems.get(callee)?.demands.clone())));
    let mut demands: BTreeMap<_, _> = proved.filter(|(_, demands)| !demands.is_empty()).collect();
    let mut callers = program.reachable_from([function]);
    callers.retain(|&caller| caller == function || !callees.contains(&caller));
    let mut changed = !demands.is_empty();
    while std::mem::take(&mut changed) {
        for &caller in &callers {
            let own = passed_on(task, caller, &demands)?;
            changed |= !own.is_empty() && demands.insert(caller, own.clone()) != Some(own);
        }
    }
    let own = demands.remove(&function).unwrap_or_default();
    if !follow(task, &own.conditions) {
        let name = &program[function].name;
        return Err(unmet(
            program,
            program[function].span,
            format!("`{name}` may not meet the preconditions of a callee"),
        ));
    }
    Ok(own.distinctions)
}

/// The demands of a caller's callees, said of the caller's inputs.
fn passed_on(
    task: &Task,
    caller: FunctionId,
    demands: &BTreeMap<FunctionId, Demands>,
) -> Result<Demands, Stuck> {
    let (program, reach) = (task.pairing.programs.original, &task.pairing.reach.original);
    let may_call = |callee: &Callee, function: FunctionId| match callee {
        Callee::Function(id) => *id == function,
        Callee::Pointer(_) => reach.file().is_addressed(function),
    };
    let sites = |instr: &Instr| match &instr.kind {
        InstrKind::Call { callee, .. } => {
            demands.iter().filter(|(id, _)| may_call(callee, **id)).collect_vec()
        }
        InstrKind::Unsupported(code) => {
            demands.iter().filter(|(id, _)| code.functions.contains(id)).collect_vec()
        }
        _ => Vec::new(),
    };
    let mut own = Demands::default();
    let Some(body) =
        program[caller].body.as_ref().filter(|body| body.instrs().any(|instr| !sites(instr).is_empty()))
    else {
        return Ok(own);
    };
    let mut failure = None;
    reach.for_each_instr(caller, |block, instr, overlaps| {
        for (&callee, asked) in sites(instr) {
            let met = match &instr.kind {
                InstrKind::Call { arguments, .. } if arguments.len() < program[callee].parameters.len() => {
                    Some(())
                }
                InstrKind::Call { arguments, .. } => {
                    let site = Site { task, body, block, parameters: &program[callee].parameters, arguments };
                    site.pass_on(asked, overlaps, &mut own)
                }
                _ => None,
            };
            if met.is_none() {
                let message =
                    format!("this call may not meet what the proof of `{}` assumes", program[callee].name);
                failure.get_or_insert(unmet(program, instr.span, message));
            }
        }
    });
    failure.map_or(Ok(own), Err)
}

struct Site<'a> {
    task: &'a Task<'a>,
    body: &'a Body,
    block: BlockId,
    parameters: &'a [VarId],
    arguments: &'a [Expr],
}

impl Site<'_> {
    fn pass_on(&self, asked: &Demands, overlaps: &Overlaps, own: &mut Demands) -> Option<()> {
        let program = self.task.pairing.programs.original;
        for &(a, b) in &asked.distinctions {
            let [first, second] =
                [a, b].map(|var| self.argument(var).cloned().unwrap_or_else(|| reaching(var)));
            let overlap =
                if a == b { overlaps.made_within(&first) } else { overlaps.made_between(&first, &second) };
            (!overlap).then_some(())?;
            let origins = overlaps
                .origins(program, &first)
                .into_iter()
                .cartesian_product(overlaps.origins(program, &second).into_iter().collect_vec());
            own.distinctions.extend(origins);
        }
        for condition in &asked.conditions {
            let condition = self.at_entry(condition)?;
            if !own.conditions.contains(&condition) {
                own.conditions.push(condition);
            }
        }
        (own.conditions.len() <= MOST_CONDITIONS).then_some(())
    }

    fn argument(&self, parameter: VarId) -> Option<&Expr> {
        self.parameters
            .iter()
            .zip(self.arguments)
            .find(|(var, _)| **var == parameter)
            .map(|(_, argument)| argument)
    }

    /// A condition on the callee's inputs, as one on the caller's.
    fn at_entry(&self, condition: &Expr) -> Option<Expr> {
        let (program, mut condition) = (self.task.pairing.programs.original, condition.clone());
        condition.walk_mut(&mut |part| {
            if let Some(argument) = part.as_var().and_then(|var| self.argument(var)) {
                *part = argument.clone();
            }
        });
        let (cfg, mut lasts) = (Cfg::new(self.body), true);
        condition.walk_mut(
            &mut |part| match part.as_var().and_then(|var| only_value(program, self.body, var)) {
                Some((block, value)) if cfg.dominates(block, self.block) => *part = value.clone(),
                _ => {}
            },
        );
        condition.walk(&mut |part| lasts &= part.ty != Scalar::Pointer);
        condition
            .for_each_load(&mut |place| lasts &= place.as_var().is_some_and(|var| self.keeps_its_value(var)));
        lasts.then_some(condition)
    }

    fn keeps_its_value(&self, var: VarId) -> bool {
        let program = self.task.pairing.programs.original;
        match program[var].storage {
            Storage::Parameter => {
                self.body.instrs().all(|instr| instr.target() != Some(var))
                    && !address_taken(self.body).contains(&var)
            }
            storage => storage == Storage::Size || self.task.pairing.reach.original.file().never_changes(var),
        }
    }
}

/// The user's conditions on the task's function, and those that it states itself.
fn own_conditions(task: &Task) -> Vec<Expr> {
    let body = &task.pairing.programs.original[task.claim.functions.original].body;
    task.claim.assumed().into_iter().chain(body.iter().flat_map(preconditions).cloned()).collect()
}

/// Do the conditions follow from the function's own?
fn follow(task: &Task, conditions: &[Expr]) -> bool {
    let mut known = own_conditions(task);
    let open = conditions.iter().filter(|condition| !known.contains(condition)).cloned();
    let Some(all) = open.reduce(|a, b| Expr::binary(BinaryOp::And, a, b)) else { return true };
    known.push(Expr::unary(UnaryOp::Not, all.cast(Scalar::Bool)));
    let kernel = Kernel::empty(task.pairing.programs.original, task.claim.functions.original);
    matches!(satisfy(&kernel, &known, task.rules.deadline.share(0.1)), Ok(None))
}

/// `--ignore` is about the end of a function, so a callee's proof does not cover a caller that looks.
fn refuse_ignored_results(task: &Task, callees: &BTreeSet<FunctionId>) -> Result<(), Stuck> {
    let (program, function) = (task.pairing.programs.original, task.claim.functions.original);
    let is_ignored = |var: &VarId| task.options.ignore.contains(&program[*var].name);
    let below = statics_named(program, callees.iter().copied());
    let named = program[function].body.iter().flat_map(|body| named_variables(program, body));
    let is_handed_down = |var: &VarId| {
        let mut parameters = callees.iter().flat_map(|&callee| &program[callee].parameters);
        below.contains(var) || (!program[*var].is_static() && parameters.any(is_ignored) && !is_ignored(var))
    };
    let mut used = named.filter(|var| is_handed_down(var) && (is_ignored(var) == program[*var].is_static()));
    match used.find(|&var| program[var].is_static() || !matches!(program[var].ty, presv_ir::Type::Scalar(_)))
    {
        Some(var) => Err(unmet(
            program,
            program[var].span,
            format!("`{}` may hold what a callee's proof ignores", program[var].name),
        )),
        None => Ok(()),
    }
}

/// A pointer that leads to all that a variable holds or reaches.
pub(super) fn reaching(var: VarId) -> Expr {
    Expr { kind: ExprKind::Address(Place::var(var, Span::default())), ty: Scalar::Pointer }
}

/// The integer constant that a local is set to, and where, if nothing else sets it.
pub(super) fn only_value<'a>(program: &Program, body: &'a Body, var: VarId) -> Option<(BlockId, &'a Expr)> {
    let instrs = body.block_ids().flat_map(|id| body[id].instrs.iter().map(move |instr| (id, instr)));
    let (block, instr) = instrs.filter(|(_, instr)| instr.target() == Some(var)).exactly_one().ok()?;
    let InstrKind::Assign { place, value } = &instr.kind else { return None };
    let holds = program[var].storage == Storage::Local
        && place.as_var().is_some()
        && value.as_integer().is_some()
        && !address_taken(body).contains(&var);
    holds.then_some((block, value))
}

fn unmet(program: &Program, span: Span, message: String) -> Stuck {
    Stuck::new(Cause::Mismatch, Explanation::new(message).label(program.locate(span), "here"))
}
