//! The last step to a theorem: that nothing has changed which the blocks do not show.

use itertools::Itertools;
use presv_ir::Explanation;

use super::demands::Demands;
use super::theorem::sources;
use super::{Agreement, Method, Task, Theorem, constants, errno, exports, ordering, restrict, scope};
use crate::problem::{Cause, Stuck};

impl Agreement<'_> {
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
        let why = why.or_else(|| is_changed.then(in_code)?).or_else(|| constants::doubt(&task));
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
