//! The rules that a list of accesses must pass.
//!
//! For each team and each vector loop: accesses that may run together do not conflict, nothing that
//! a unit leaves in private storage is read, reduction variables are only updated, counters are left
//! alone, and all threads reach the same barriers. Where the result matters, locked accesses must
//! also commute, and nothing that counts may be done once by each thread. The rules of
//! [conformance](Checker::check_conformance) stand apart, since every proof of a directive needs them.

mod clauses;
mod conflicts;
mod conformance;
mod coverage;
mod dependence;
mod overlap;
mod privates;
mod report;
mod teams;
mod totals;

use std::collections::BTreeSet;

use presv_flow::access::{AccessList, ObstacleKind, Promise, Stamp};
use presv_ir::{ConstructKind, Explanation, FunctionId, Location, Program};
use rustc_hash::FxHashMap;

use super::oracle::Oracle;
use crate::problem::{Cause, Rules, Stuck};
pub use dependence::Dependence;
pub use overlap::Concurrent;

pub struct Checker<'a> {
    pub program: &'a Program,
    pub list: &'a AccessList,
    pub oracle: Oracle,
    /// What the answers so far rest on.
    pub assumptions: BTreeSet<&'static str>,
    /// Is the rule being applied one about private copies or reductions?
    pub is_at_copies: bool,
    /// The answers so far hold while no size is greater in magnitude.
    pub size_limit: Option<u64>,
    /// Do they let a partial result overflow, where the whole does not?
    pub overflow_cancels: bool,
    /// By construct: is it known that its iterations do not conflict on arrays?
    is_independent: Vec<bool>,
    promise: Promise,
    rules: Rules,
    /// By the stamp of the access.
    rows: FxHashMap<Stamp, overlap::Rows>,
    /// The first place where only rounding depends on the schedule. Any other fault comes first.
    rounding: Option<Stuck>,
}

impl<'a> Checker<'a> {
    pub fn new(program: &'a Program, list: &'a AccessList, promise: Promise, rules: Rules) -> Checker<'a> {
        let (oracle, assumptions) = (Oracle::new(rules), list.assumptions.clone());
        Checker {
            program,
            list,
            oracle,
            is_independent: vec![false; list.instances.len()],
            assumptions,
            is_at_copies: false,
            size_limit: None,
            overflow_cancels: false,
            promise,
            rules,
            rows: FxHashMap::default(),
            rounding: None,
        }
    }

    /// Spares the comparison of subscripts within these loops of a kernel; see [`Account::independent`](crate::problem::Account).
    ///
    /// That is known of one thread only. The other rules show that each iteration has the same scalars
    /// on every schedule, and so makes the same accesses.
    pub(super) fn take_as_independent(&mut self, directives: &[Location]) {
        let is_named = |span| directives.contains(&self.program.locate(span));
        self.is_independent = self.list.instances.iter().map(|it| is_named(it.construct.span)).collect();
    }

    /// Checks every construct of the list of `function`, except those whose directives are `settled`.
    pub fn check(&mut self, function: FunctionId, settled: &[Location]) -> Result<(), Stuck> {
        let (program, list) = (self.program, self.list);
        if let Some(obstacle) = list.obstacles.first() {
            let why = Explanation::new(obstacle.what.clone()).label(program.locate(obstacle.span), "here");
            let cause = if obstacle.kind == ObstacleKind::Effect { Cause::Race } else { Cause::OutOfScope };
            return Err(Stuck::new(cause, why));
        }
        if list.markers_crossed {
            let why = Explanation::new("a jump into or out of a parallel construct is not modelled");
            return Err(Stuck::new(
                Cause::OutOfScope,
                why.label(program.locate(program[function].span), "in this function"),
            ));
        }
        let mut is_open = vec![false; list.instances.len()];
        for (id, instance) in list.instances.iter().enumerate() {
            if instance.arguments_overlap || !settled.contains(&program.locate(instance.construct.span)) {
                is_open[id] = true;
                instance.context.scopes.iter().for_each(|scope| is_open[scope.instance] = true);
            }
        }
        for (id, instance) in list.instances.iter().enumerate() {
            let is_alone = |team: usize| {
                list.instances[team].construct.kind == ConstructKind::Parallel { threads: Some(1) }
            };
            let team =
                instance.thread.as_ref().map(|_| id).or_else(|| list.teams(&instance.context).next_back());
            if (is_open[id] || team.is_some_and(|team| is_open[team]))
                && (instance.is_vector() || team.is_some_and(|team| !is_alone(team)))
            {
                self.check_instance(id)?;
            }
        }
        self.rounding.take().map_or(Ok(()), Err)
    }

    fn check_instance(&mut self, id: usize) -> Result<(), Stuck> {
        let instance = &self.list.instances[id];
        let runs_together = instance.thread.is_some() || instance.is_vector();
        let span = instance.construct.span;
        self.check_counters(id)?;
        if runs_together {
            self.oracle.subject = ("what runs together does not conflict", span);
            self.check_conflicts(id)?;
            self.check_sync_points(id)?;
            self.check_waiting(id)?;
        }
        self.is_at_copies = true;
        self.oracle.subject = ("a reduction variable is only updated", span);
        self.check_reductions(id)?;
        self.oracle.subject = ("no private value passes between iterations", span);
        self.check_last_private(id)?;
        let merges = if runs_together { self.check_privates(id)? } else { Vec::new() };
        self.is_at_copies = false;
        if instance.thread.is_some() && self.promise == Promise::SameResult {
            self.oracle.subject = ("nothing that counts is done once by each thread", span);
            self.check_repeats(id, &merges)?;
        }
        Ok(())
    }
}
