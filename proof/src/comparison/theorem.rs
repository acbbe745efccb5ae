//! The one type that says that two functions are equivalent, and the only ways to get one.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use presv_ir::{Explanation, FunctionId, Pair, Program, SourceFile};

use super::demands::{self, Demands, Distinctions};
use super::{Task, congruence, errno, exports, ordering, proving, restrict, scope};
use crate::problem::{Account, Cause, Pairing, Stuck};

/// Two functions are equivalent and free of races. It holds its whole claim, from which a verdict's
/// text is made.
#[derive(Clone, Debug)]
pub struct Theorem {
    sources: Pair<Option<Arc<SourceFile>>>,
    functions: Pair<FunctionId>,
    method: Method,
    account: Account,
    scope: String,
    assumptions: Vec<String>,
    pub(super) demands: Demands,
}

/// What gave a proof.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    /// The two functions are the same code.
    Identical,
    /// They have the same value graph.
    Graph,
    Fsmd,
    Pres,
    /// The affine rules, on nets that are one super-transition each.
    Affine,
    /// A `static` helper that is part of its callers' proofs.
    Inlined,
}

/// The blocks of a task's two functions agree, and their directives are free of races.
pub struct Agreement<'a> {
    pub(super) task: Task<'a>,
    pub(super) method: Method,
    pub(super) account: Account,
    pub(super) distinctions: Distinctions,
}

impl Theorem {
    pub fn functions(&self) -> Pair<FunctionId> {
        self.functions
    }

    pub fn method(&self) -> Method {
        self.method
    }

    pub fn account(&self) -> &Account {
        &self.account
    }

    /// The inputs that it covers, as in "for all inputs and sizes".
    pub fn scope(&self) -> &str {
        &self.scope
    }

    pub fn assumptions(&self) -> &[String] {
        &self.assumptions
    }

    pub(super) fn of_helper(programs: Pair<&Program>, functions: Pair<FunctionId>) -> Theorem {
        let (account, scope, assumptions, demands) = Default::default();
        Theorem {
            sources: sources(programs),
            functions,
            method: Method::Inlined,
            account,
            scope,
            assumptions,
            demands,
        }
    }

    pub(super) fn is_about(&self, programs: Pair<&Program>) -> bool {
        let mut sides = self.sources.clone().zip(sources(programs)).both().into_iter();
        self.method != Method::Inlined
            && sides.all(|(own, other)| own.zip(other).is_some_and(|(a, b)| Arc::ptr_eq(&a, &b)))
    }
}

impl<'a> Agreement<'a> {
    /// The same code does the same, if its changed callees are proved and it calls them as their proofs ask.
    pub fn of_same_code(task: Task<'a>) -> Option<Result<Agreement<'a>, Stuck>> {
        let changed = task.pairing.changed_below([task.claim.functions.original]);
        (task.is_same_code() && changed.iter().all(|&callee| task.is_proved(callee))).then(|| {
            let (distinctions, mut account) =
                (demands::cover_calls(&task, &changed)?, account_of(&task, &changed));
            proving::check_remaining_directives(&task, &mut account)?;
            Ok(Agreement { task, method: Method::Identical, account, distinctions })
        })
    }

    /// So do two functions with the same value graph. `None` if this rule does not apply.
    pub fn of_same_graph(task: Task<'a>) -> Option<Agreement<'a>> {
        let functions = Some(task.claim.functions).filter(|_| task.claim.observed.is_empty())?;
        let mut changed = task.pairing.changed_below(congruence::same_graph(task.pairing, functions)?);
        // Its calls to itself agree by induction on their depth.
        changed.remove(&functions.original);
        changed.iter().all(|&callee| task.is_proved(callee)).then_some(())?;
        let (distinctions, mut account) =
            (demands::cover_calls(&task, &changed).ok()?, account_of(&task, &changed));
        account.lines.push("the two sides have the same value graph".into());
        let code = task.pairing.programs.zip(task.pairing.bodies(functions)?).map(|(program, body)| {
            let spans =
                body.instrs().map(|instr| instr.span).chain(body.blocks.iter().map(|it| it.terminator_span));
            spans.filter(|span| span.start < span.end).map(|span| program.locate(span)).collect()
        });
        account.pairings.push(Pairing { title: "from the entry to the exit".into(), code });
        proving::check_remaining_directives(&task, &mut account).ok()?;
        Some(Agreement { task, method: Method::Graph, account, distinctions })
    }

    /// Checks what the blocks do not show. `agree` is asked for the same agreement with fences around
    /// atomics, open orders of evaluation and weak functions, if there are any.
    pub fn into_theorem(
        self,
        agree: impl for<'b> FnOnce(Task<'b>) -> Option<Agreement<'b>>,
    ) -> Result<Theorem, Stuck> {
        let Agreement { task, method, account, distinctions } = self;
        let (pairing, functions, doubt) =
            (task.pairing, task.claim.functions, |why| Stuck::new(Cause::Unseen, why));
        if !task.rules.means(task.options.rules(task.rules.deadline)) {
            return Err(doubt(Explanation::new("the proof is under other rules than the claim")));
        }
        let is_changed = !pairing.changed_below([functions.original]).is_empty();
        let in_code = || errno::doubt(&task).or_else(|| restrict::doubt(&task));
        let in_order = || task.open_order().or_else(|| ordering::fails_with_fences(&task, agree));
        let why = task
            .has_new_interface
            .then(|| exports::change_under(pairing, task.options, &[functions]))
            .flatten();
        let why = why.or_else(|| is_changed.then(in_code)?);
        if let Some(why) =
            why.or_else(|| (pairing.needs_fences && method != Method::Identical).then(in_order)?)
        {
            return Err(doubt(why));
        }
        let (program, demands) = (pairing.programs.original, Demands::new(&task, distinctions));
        let assumptions =
            ["the original is defined on the input: no overflow, trap or access out of bounds".to_owned()]
                .into_iter()
                .chain(task.claim.in_words(program, task.options))
                .chain(demands.in_words(program))
                .chain(account.assumptions.iter().cloned())
                .chain(exports::new_features(pairing, task.options, functions));
        let (assumptions, scope) =
            (assumptions.unique().collect(), scope::in_words(&task, &demands, &account));
        Ok(Theorem {
            sources: sources(pairing.programs),
            functions,
            method,
            account,
            scope,
            assumptions,
            demands,
        })
    }
}

/// The start of an account that rests on the proofs of these callees, and so has their limits.
pub(super) fn account_of(task: &Task, callees: &BTreeSet<FunctionId>) -> Account {
    let mut account = Account::default();
    for theorem in callees.iter().filter_map(|callee| task.theorems.get(callee)) {
        let Account { size_limit, overflow_cancels, .. } = theorem.account;
        proving::merge(&mut account, Account { size_limit, overflow_cancels, ..Account::default() });
    }
    account
}

fn sources(programs: Pair<&Program>) -> Pair<Option<Arc<SourceFile>>> {
    programs.map(|program| program.sources.files().first().cloned())
}
