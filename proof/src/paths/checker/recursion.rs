//! What is known of the original's calls to itself, for when the two sides do not recurse in step.

use presv_ir::{Callee, InstrKind, Side};
use presv_logic::smt::{Effort, Fact};
use presv_logic::term::{Substitution, Term};

use super::passes::{Pass, Place};
use super::{Checker, Gap};
use crate::paths::outline::Recursion;
use crate::paths::setting::Setting;
use crate::problem::Problem;

pub(super) fn recurses(problem: &Problem) -> bool {
    problem.kernels.as_ref().both().into_iter().any(|kernel| {
        let itself = Callee::Function(kernel.id());
        kernel
            .body()
            .instrs()
            .any(|instr| matches!(&instr.kind, InstrKind::Call { callee, .. } if *callee == itself))
    })
}

impl Checker {
    /// Learns what one of [`Checker::calls`] does, by following the original on its arguments.
    pub fn unfold_call(&mut self, setting: &mut Setting, index: usize) -> Result<(), Gap> {
        let (reached, call) =
            self.calls.get(index).filter(|_| self.inductions.is_empty()).cloned().ok_or(Gap::Misuse)?;
        let recursion = call.recursion.ok_or(Gap::Misuse)?;
        let (pass, result) = self.follow_original(setting, arguments(setting, &recursion)?, reached)?;
        let terms = &mut setting.terms;
        self.assume(reached, terms.same(call.returns, pass.ends));
        self.assume(terms.and(reached, pass.ends), terms.same(recursion.result, result));
        Ok(())
    }

    /// Proves by induction on the depth of calls that whenever the original returns, `contract` holds
    /// of its parameters and of `result`, a symbol that stands for the returned value.
    pub fn learn_contract(&mut self, setting: &mut Setting, result: Term, contract: Term) -> Result<(), Gap> {
        // It starts afresh, since the facts here hold only of inputs on which nothing overflows.
        let mut alone = Checker::empty(setting);
        let (pass, returned) = alone.follow_original(setting, Substitution::default(), Term::TRUE)?;
        alone.assume_contract(setting, result, contract)?;
        let claim = setting.terms.substitute(contract, &mut [(result, returned)].into_iter().collect());
        let description = || ("what the original returns".to_owned(), Vec::new());
        alone
            .establish(setting, Fact { guard: pass.ends, claim }, Effort::Linear, description)
            .then_some(())
            .ok_or(Gap::Relation)?;
        self.record.extend(alone.record);
        self.assume_contract(setting, result, contract)
    }

    fn assume_contract(&mut self, setting: &mut Setting, result: Term, contract: Term) -> Result<(), Gap> {
        for (reached, call) in self.calls.clone() {
            let recursion = call.recursion.ok_or(Gap::Misuse)?;
            let mut values = arguments(setting, &recursion)?;
            let is_closed =
                setting.terms.symbols(&[contract]).iter().all(|it| *it == result || values.contains_key(it));
            (is_closed && values.insert(result, recursion.result).is_none())
                .then_some(())
                .ok_or(Gap::Misuse)?;
            self.assume(
                setting.terms.and(reached, call.returns),
                setting.terms.substitute(contract, &mut values),
            );
        }
        Ok(())
    }

    /// The original without loops, and its returned value.
    fn follow_original(
        &mut self,
        setting: &mut Setting,
        arguments: Substitution,
        reached: Term,
    ) -> Result<(Pass, Term), Gap> {
        let function = setting.functions.original;
        let is_simple =
            setting.outline[function].path.as_ref().is_some_and(|path| path.runs().next().is_none());
        let position = setting
            .result
            .original
            .filter(|_| is_simple && setting.halted.original.is_none())
            .ok_or(Gap::Misuse)?;
        let pass = self.follow(setting, function, arguments, Place { reached, ..Place::start(setting) });
        let result = pass.results[position];
        Ok((pass, result))
    }
}

/// The symbols of the original's parameters, and their values in the call.
fn arguments(setting: &Setting, recursion: &Recursion) -> Result<Substitution, Gap> {
    let parameters = &setting.inputs.kernel(Side::Original).function().parameters;
    let symbols: Option<Vec<_>> =
        parameters.iter().map(|&var| setting.inputs.start(Side::Original, var)).collect();
    let sorts = |all: &[Term]| all.iter().map(|&term| setting.terms.sort(term)).collect::<Vec<_>>();
    let symbols =
        symbols.filter(|symbols| sorts(symbols) == sorts(&recursion.arguments)).ok_or(Gap::Misuse)?;
    Ok(symbols.into_iter().zip(recursion.arguments.iter().copied()).collect())
}
