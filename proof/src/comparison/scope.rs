//! Says which inputs a proof covers, for the first line of its verdict. It claims no more than was proved.

use crate::problem::Account;
use itertools::Itertools;
use presv_ir::{Body, Expr, ExprKind, Program, named_variables, with_commas};

use super::Task;
use super::demands::Demands;

pub(super) fn in_words(task: &Task, demands: &Demands, account: &Account) -> String {
    let program = task.pairing.programs.original;
    let reached = program.reachable_from([task.claim.functions.original]);
    let bodies = reached.iter().flat_map(|&id| &program[id].body).collect_vec();
    let mut words = String::from("for all inputs");
    let is_fixed = bodies.iter().any(|body| fixes_a_size(program, body));
    if !is_fixed && account.size_limit.is_none() && bodies.iter().any(|body| !body.loops.is_empty()) {
        words += " and sizes";
    }
    let conditions = task.claim.conditions.iter().map(|(text, _)| text).join(" and ");
    if !conditions.is_empty() {
        words += &format!(" where {conditions}");
    }
    if let Some(limit) = account.size_limit {
        words += &format!(", and sizes up to {}", with_commas(limit));
    }
    if is_fixed {
        words += ", at the sizes that the source fixes";
    }
    if demands.states_more_than(task.claim.conditions.len()) {
        words += ", under the stated preconditions";
    }
    if account.overflow_cancels {
        words += ", where new signed overflow cancels or is never used";
    }
    words
}

/// Does it have an array of a constant extent, or a loop that counts to a constant?
fn fixes_a_size(program: &Program, body: &Body) -> bool {
    let is_size = |expr: &Expr| expr.as_integer().is_some_and(|size| size > 1);
    let has_fixed_extent = named_variables(program, body).into_iter().any(|var| {
        let mut is_fixed = program[var].declared_extent.as_ref().is_some_and(is_size);
        program[var].ty.for_each_extent(&mut |extent| is_fixed |= is_size(extent));
        is_fixed
    });
    let mut tests = body.loops.iter().filter_map(|source| body[source.header].terminator.operand());
    let counts_to_constant = tests.any(
        |test| matches!(&test.kind, ExprKind::Binary(op, counter, bound) if op.is_comparison() && is_size(bound) && !reads_cell(counter)),
    );
    !body.loops.is_empty() && (has_fixed_extent || counts_to_constant)
}

fn reads_cell(expr: &Expr) -> bool {
    let mut found = false;
    expr.for_each_load(&mut |place| found |= !place.path.is_empty());
    found
}
