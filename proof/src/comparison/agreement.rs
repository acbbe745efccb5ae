//! That two functions agree as far as their blocks show, and the two rules for it that need no prover.

use std::collections::BTreeSet;

use presv_ir::FunctionId;

use super::demands::{self, Distinctions};
use super::{Method, Task, congruence, proving};
use crate::problem::{Account, Pairing, Stuck};

/// The blocks of a task's two functions agree, and their directives are free of races.
pub struct Agreement<'a> {
    pub(super) task: Task<'a>,
    pub(super) method: Method,
    pub(super) account: Account,
    pub(super) distinctions: Distinctions,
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
}

/// The start of an account that rests on the proofs of these callees, and so has their limits.
pub(super) fn account_of(task: &Task, callees: &BTreeSet<FunctionId>) -> Account {
    let mut account = Account::default();
    for theorem in callees.iter().filter_map(|callee| task.theorems.get(callee)) {
        let Account { size_limit, overflow_cancels, .. } = *theorem.account();
        proving::merge(&mut account, Account { size_limit, overflow_cancels, ..Account::default() });
    }
    account
}
