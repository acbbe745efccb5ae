//! For functions that do not recurse in step: unfolds the original's calls, and guesses the sign of
//! what it returns.

use presv_logic::term::{Range, Sort, Term};
use presv_proof::paths::checker::{Checker, Proof};

use super::Search;
use presv_proof::paths::satisfy::scalar_inputs;

const DEEPEST_UNFOLDING: usize = 3;
const MOST_CALLS: usize = 40;

impl<'p> Search<'_, 'p> {
    pub(super) fn finish_recursion(&mut self, failed: &Checker) -> Option<Proof<'p>> {
        failed.calls().iter().any(|(_, call)| call.recursion.is_some()).then_some(())?;
        let (mut checker, mut unfolded) = (failed.clone(), 0);
        let result = self.setting.terms.symbol("result", Sort::Int, Range::ALL);
        let contracts = self.contracts(failed, result);
        for depth in 0..=DEEPEST_UNFOLDING {
            let calls = checker.calls().len().min(MOST_CALLS);
            if depth > 0 {
                (std::mem::replace(&mut unfolded, calls)..calls)
                    .try_for_each(|call| checker.unfold_call(self.setting, call))
                    .ok()?;
            }
            let mut trial = checker.clone();
            contracts.iter().for_each(|&contract| drop(trial.learn_contract(self.setting, result, contract)));
            match trial.finish(self.setting) {
                Ok(proof) => return Some(proof),
                Err(_) => (!self.is_spent()).then_some(())?,
            }
        }
        None
    }

    /// How the result compares with zero and with each parameter, always or by a parameter's sign.
    fn contracts(&mut self, checker: &Checker, result: Term) -> Vec<Term> {
        let terms = &mut self.setting.terms;
        let returns_integer = checker
            .calls()
            .iter()
            .flat_map(|it| &it.1.recursion)
            .all(|it| terms.sort(it.result) == Sort::Int);
        let inputs = scalar_inputs(terms, &self.setting.inputs).into_iter().map(|input| input.1);
        let parameters: Vec<_> =
            inputs.filter(|&symbol| returns_integer && terms.sort(symbol) == Sort::Int).take(3).collect();
        let mut conditions = vec![Term::TRUE];
        conditions.extend(parameters.iter().map(|&parameter| terms.non_negative(parameter)));
        let mut contracts = Vec::new();
        for &other in parameters.first().map(|_| &Term::ZERO).into_iter().chain(&parameters) {
            for claim in [terms.less_or_equal(other, result), terms.less_or_equal(result, other)] {
                contracts.extend(conditions.iter().map(|&condition| terms.implies(condition, claim)));
            }
        }
        contracts.retain(|&contract| checker.clone().learn_contract(self.setting, result, contract).is_ok());
        contracts
    }
}
