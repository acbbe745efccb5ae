//! Poses two functions over flat memory, in which their pointers may overlap and lead anywhere.
//!
//! Only the path checkers can take such a problem, so loops must keep their order.

use std::collections::BTreeSet;

use crate::problem::{Cause, Problem, Stuck};
use itertools::Itertools;
use presv_flow::kernel::flat::{self, Flat, Request};
use presv_flow::kernel::{Kernel, Recipe, preconditions};
use presv_flow::overlap::Distinct;
use presv_ir::{
    Explanation, Expr, ExprKind, FunctionId, Pair, Program, Side, Storage, Type, VarId, statics_named,
};

use super::pairing::is_same_shape;
use super::posing::{self, Posed};
use super::sameness::Matcher;
use super::{Task, restrict};

/// The most functions that one call through a pointer is tested for.
const MOST_DISPATCHED: usize = 32;

pub(super) fn pose(
    task: &Task,
    programs: Pair<&Program>,
    opaque: &[Pair<FunctionId>],
) -> Result<Posed, Stuck> {
    let (claim, sources) = (task.claim, task.pairing.programs);
    let is_alike = |pair: &Pair<VarId>| {
        Matcher::new(task.pairing, claim.functions).variable(pair.original, pair.transformed)
    };
    let statics = task.pairing.statics.iter().map(|(&original, &transformed)| Pair { original, transformed });
    let request = Request {
        programs,
        functions: claim.functions,
        recipes: Side::PAIR
            .map(|side| Recipe { dispatched: dispatched(task, side), ..posing::recipe(task, side, opaque) }),
        statics: statics.clone().filter(is_alike).collect(),
        partners: task.pairing.partners().collect(),
        distinct: Distinct::stated(sources.original, claim.functions.original, task.rules.no_alias),
        conditions: claim.assumed(),
        ignored: &task.options.ignore,
    };
    let Flat { kernels, memory, observed, residents, distinctions } =
        flat::close(&request).map_err(posing::not_modelled)?;
    let is_resident = |pair: &Pair<VarId>| {
        residents.as_ref().zip(*pair).both().into_iter().any(|(set, var)| set.contains(&var))
    };
    // Other proofs take these to be equal, so this one must compare them.
    let starts_equal = |pair: &Pair<VarId>| {
        Matcher::new(task.pairing, claim.functions).initialisers(pair.original, pair.transformed)
    };
    if let Some(pair) =
        statics.filter(is_resident).find(|pair| !request.statics.contains(pair) && starts_equal(pair))
    {
        return Err(obstacle(sources.transformed, pair.transformed, "is declared differently on each side"));
    }
    let is_addressed = |pair: &&Pair<VarId>| {
        task.pairing
            .reach
            .as_ref()
            .zip(**pair)
            .both()
            .into_iter()
            .any(|(reach, var)| reach.file().is_addressable(var))
    };
    if let Some(pair) = claim.observed.iter().find(|pair| is_resident(pair) || is_addressed(pair)) {
        return Err(obstacle(sources.original, pair.original, "is observed, and pointers may lead to it"));
    }
    let reached = sources.transformed.reachable_from([claim.functions.transformed]);
    if let Some(var) = reached
        .into_iter()
        .flat_map(|function| restrict::added(task, function))
        .find(|_| !task.rules.no_alias)
    {
        return Err(obstacle(
            sources.transformed,
            var,
            "is `restrict` only on the transformed side, which asks more of callers",
        ));
    }

    let parameters = kernels.as_ref().map(|kernel| kernel.function().parameters.iter().copied());
    let mut inputs = parameters
        .original
        .zip(parameters.transformed)
        .map(|(original, transformed)| Pair { original, transformed })
        .collect_vec();
    inputs.extend(claim.shared_locals.iter().filter(|pair| !is_resident(pair)).chain(&memory));
    let mut outputs = [&claim.observed[..], &observed].concat();
    let named = kernels.as_ref().map(|kernel| BTreeSet::from_iter(kernel.variables()));
    for link in posing::static_links(task, kernels.as_ref(), named.as_ref(), &[], &task.options.ignore)? {
        let types = sources.zip(link.variables).map(|(program, var)| &program[var].ty);
        if !is_same_shape(sources, types.original, types.transformed) {
            return Err(obstacle(
                sources.transformed,
                link.variables.transformed,
                "has another type on each side",
            ));
        }
        inputs.extend(link.starts_equal.then_some(link.variables));
        outputs.extend(link.must_end_equal.then_some(link.variables));
    }
    let problem = Problem {
        assumptions: on_parameters(&kernels.original),
        result_observed: kernels.original.function().result != Type::Void,
        kernels,
        inputs,
        outputs,
        rules: task.rules,
    };
    Ok(Posed { problem, distinctions, gap: None })
}

/// The functions that a pointer of this side may lead to and that the proof does not look into. Their own proofs cover them.
pub(super) fn called_through_pointers(task: &Task) -> BTreeSet<FunctionId> {
    let dispatched = dispatched(task, Side::Original);
    addressed(task, Side::Original).into_iter().filter(|id| !dispatched.contains(id)).collect()
}

/// The functions whose address only this side takes. The other side can only call them directly.
fn dispatched(task: &Task, side: Side) -> Vec<FunctionId> {
    let others = addressed(task, side.of(Pair { original: Side::Transformed, transformed: Side::Original }));
    let partner =
        |id| side.of(Pair { original: task.pairing.partner(id), transformed: task.pairing.original_of(id) });
    let own = addressed(task, side)
        .into_iter()
        .filter(|&id| partner(id).is_none_or(|other| !others.contains(&other)));
    own.take(MOST_DISPATCHED).collect()
}

/// The functions with a body whose address the code takes, or finds in a table that it names.
fn addressed(task: &Task, side: Side) -> BTreeSet<FunctionId> {
    let (program, function) = (side.of(task.pairing.programs), side.of(task.claim.functions));
    let mut found = BTreeSet::new();
    let mut note = |part: &Expr| match part.kind {
        ExprKind::Function(id) if id != function && program[id].body.is_some() => _ = found.insert(id),
        _ => {}
    };
    program
        .reachable_from([function])
        .into_iter()
        .flat_map(|id| &program[id].body)
        .for_each(|body| body.for_each_expr(&mut note));
    let tables = statics_named(program, [function]).into_iter().flat_map(|var| &program[var].initialiser);
    tables.for_each(|(_, value)| value.walk(&mut note));
    found
}

/// The conditions that the kernel starts by assuming of its parameters. The search draws samples that meet them.
fn on_parameters(kernel: &Kernel) -> Vec<Expr> {
    let is_plain = |condition: &&Expr| {
        let mut is_plain = !posing::is_recursive(kernel);
        condition.walk(&mut |part| is_plain &= !matches!(part.kind, ExprKind::Math(..)));
        condition.for_each_load(&mut |place| {
            is_plain &= place.as_var().is_some_and(|var| {
                matches!(kernel.program()[var].storage, Storage::Parameter | Storage::Size)
            });
        });
        is_plain
    };
    preconditions(kernel.body()).filter(is_plain).cloned().collect()
}

fn obstacle(program: &Program, var: VarId, predicate: &str) -> Stuck {
    let why = Explanation::new(format!("`{}` {predicate}", program[var].name));
    Stuck::new(Cause::OutOfScope, why.label(program.locate(program[var].span), "declared here"))
}
