//! Two affine regions, compared as single steps by the affine prover.

use std::rc::Rc;

use presv_flow::sizes::Steering;
use presv_ir::{InstrKind, Pair, Side, VarId};
use presv_logic::smt::{Effort, Fact};
use presv_logic::term::{Sort, Term, Terms};
use presv_pres::{Holds, RegionStep};

use super::account::{Record, describe_loops};
use super::overflow::at_most;
use super::passes::fresh;
use super::{Checker, Gap, RunId};
use crate::paths::outline::{Kind, Meaning, Param};
use crate::paths::setting::{RegionClaim, Setting};
use crate::problem::{Account, Problem, Rules, Stuck};

/// The share of the remaining time that one question to the affine prover may take.
const SHARE_OF_TIME: f64 = 0.9;

impl Checker {
    /// Runs both regions to their ends, where both are reached. A region that has results outside
    /// the claim gets a twin: a new cursor for the same execution, from which to work them out.
    pub fn pair_regions(
        &mut self,
        setting: &mut Setting,
        ids: Pair<RunId>,
        claim: &RegionClaim,
    ) -> Result<Vec<RunId>, Gap> {
        let fits = |side: Side| {
            let cursor = self.cursors.get(&side.of(ids)).filter(|_| self.may_move(side.of(ids)))?;
            (cursor.piece == side.of(claim.pieces) && setting.outline[cursor.piece].side == side)
                .then(|| cursor.clone())
        };
        let cursors = Pair { original: fits(Side::Original), transformed: fits(Side::Transformed) }
            .transpose()
            .ok_or(Gap::Misuse)?;
        let active = cursors.as_ref().map(|cursor| cursor.active(&mut setting.terms)).both();
        let together = setting.terms.all(&active);
        for premise in premises(setting, claim, cursors.as_ref().map(|cursor| &cursor.at.values[..]))
            .ok_or(Gap::Misuse)?
        {
            let description = describe_loops(
                setting,
                &claim.pieces.both(),
                "the regions start as the affine prover assumes",
            );
            let goal = Fact { guard: together, claim: premise };
            self.establish(setting, goal, Effort::Full, || description).then_some(()).ok_or(Gap::Relation)?;
        }
        let results = shared_results(setting, claim).ok_or(Gap::Misuse)?;
        let account = ask(setting, claim).map_err(Gap::Regions)?;
        let values = cursors.as_ref().map(|cursor| &cursor.at.values[..]);
        self.stay_within(setting, claim, values, together, account.size_limit).ok_or(Gap::Relation)?;
        let mut twins = Vec::new();
        for (id, results) in ids.zip(results).both() {
            let (twin, outputs) = self.cursors[&id].twin(&mut setting.terms, together);
            if results.contains(&None) {
                twins.push(self.next_id());
                self.cursors.insert(self.next_id(), twin);
                self.serial += 1;
            }
            let results =
                results.into_iter().zip(outputs).map(|(shared, own)| shared.unwrap_or(own)).collect();
            let took_part = setting.terms.given(self.cursors[&id].reached, together);
            let left_out = setting.terms.and_not(self.cursors[&id].at.running, took_part);
            let left_out = self.unless_impossible(setting, id, left_out, Effort::Linear);
            let at = &mut self.cursors.get_mut(&id).ok_or(Gap::Misuse)?.at;
            at.leave_with(&mut setting.terms, took_part, results);
            at.running = left_out;
        }
        self.record.push(Record::Regions(account).into());
        Ok(twins)
    }

    /// The affine prover takes each input to fit its type, and the regions' sizes to keep to its `limit`.
    fn stay_within(
        &mut self,
        setting: &mut Setting,
        claim: &RegionClaim,
        values: Pair<&[Term]>,
        guard: Term,
        limit: Option<u64>,
    ) -> Option<()> {
        let steering = steps(setting, claim)?.map(|step| limit.map(|_| Steering::of(step.kernel.body())));
        let (terms, mut claims) = (&mut setting.terms, Vec::new());
        for side in Side::BOTH {
            for (param, &value) in setting.outline[side.of(claim.pieces)].params.iter().zip(side.of(values)) {
                let (Some(var), Some(ty)) = (param.holds.var(), param.ty.filter(|ty| ty.is_integer())) else {
                    continue;
                };
                let is_checked = side == Side::Original
                    || terms.range(param.symbol).ends().is_some()
                    || claim.inputs.iter().any(|pair| pair.transformed == var);
                if terms.sort(value) == Sort::Int {
                    let is_size = steering.of(side).as_ref().is_some_and(|it| it.bounds.contains(&var));
                    claims.extend(limit.filter(|_| is_size).map(|limit| at_most(terms, value, limit)));
                    claims.extend((!is_checked).then(|| terms.fits(value, ty)));
                } else {
                    let (low, high) = ty.range()?;
                    (is_checked || terms.range(value).within(low, high)).then_some(())?;
                }
            }
        }
        let goal = Fact { guard, claim: terms.all(&claims) };
        let description = describe_loops(setting, &claim.pieces.both(), "the regions' inputs are in range");
        if !self.establish(setting, goal, Effort::Linear, || description.clone()) {
            self.establish_for_limited_sizes(setting, goal, Effort::Linear, description).then_some(())?;
        }
        Some(())
    }
}

/// Does the region start the variable's lifetime, so that its earlier content is lost?
pub fn declares(step: &RegionStep, var: VarId) -> bool {
    step.kernel.body().instrs().any(|instr| instr.kind == InstrKind::Declare(var))
}

fn steps<'a>(setting: &'a Setting, claim: &RegionClaim) -> Option<Pair<&'a RegionStep>> {
    claim
        .pieces
        .map(|id| if let Kind::Region(step) = &setting.outline[id].kind { Some(&**step) } else { None })
        .transpose()
}

/// The positions of two variables of one type.
fn positions(terms: &Terms, params: Pair<&[Param]>, pair: Pair<VarId>) -> Option<Pair<usize>> {
    let at = params
        .zip(pair)
        .map(|(params, var)| params.iter().position(|it| it.holds == Holds::Var(var)))
        .transpose()?;
    let kinds = params.zip(at).map(|(params, at)| (params[at].ty, terms.sort(params[at].symbol)));
    (kinds.original == kinds.transformed).then_some(at)
}

fn premises(setting: &mut Setting, claim: &RegionClaim, values: Pair<&[Term]>) -> Option<Vec<Term>> {
    let mut premises = Vec::new();
    for &pair in &claim.inputs {
        let is_kept =
            steps(setting, claim)?.zip(pair).both().into_iter().all(|(step, var)| !declares(step, var));
        let params = claim.pieces.map(|id| &setting.outline[id].params[..]);
        let at = positions(&setting.terms, params, pair).filter(|_| is_kept)?;
        premises.push(setting.terms.same(values.original[at.original], values.transformed[at.transformed]));
    }
    let piece = &setting.outline[claim.pieces.original];
    let bound: Vec<_> =
        piece.params.iter().map(|param| param.holds).zip(values.original.iter().copied()).collect();
    let (mut is_closed, step) = (true, steps(setting, claim)?.original);
    for condition in &claim.assumptions {
        let is_input = |var| step.reads.contains(&var) && !declares(step, var);
        condition.for_each_load(&mut |place| is_closed &= place.as_var().is_some_and(is_input));
    }
    let meaning = Meaning::new(&mut setting.terms, &mut setting.inputs.0, Side::Original, &piece.program);
    premises.push(meaning.hold(&bound, &claim.assumptions).ok()?);
    is_closed.then_some(premises)
}

/// For each result that the claim pairs, a new symbol that it shares with its partner.
fn shared_results(setting: &mut Setting, claim: &RegionClaim) -> Option<Pair<Vec<Option<Term>>>> {
    let (terms, params) = (&mut setting.terms, claim.pieces.map(|id| &setting.outline[id].results[..]));
    let mut results = params.map(|params| vec![None; params.len()]);
    for &pair in &claim.outputs {
        let at = positions(terms, params, pair)?;
        let symbol = Some(fresh(terms, params.original[at.original].symbol));
        (results.original[at.original], results.transformed[at.transformed]) = (symbol, symbol);
    }
    Some(results)
}

fn ask(setting: &mut Setting, claim: &RegionClaim) -> Result<Rc<Account>, Stuck> {
    if let Some(answer) = setting.region_answers.get(claim) {
        return answer.clone();
    }
    let (steps, rules) = (steps(setting, claim).ok_or_else(Stuck::timeout)?, setting.problem.rules);
    let starts_inside =
        |pair: &&Pair<VarId>| steps.zip(**pair).both().into_iter().all(|(step, var)| declares(step, var));
    let shared_locals = setting.problem.inputs.iter().filter(starts_inside);
    let problem = Problem {
        kernels: steps.map(|step| step.kernel.clone()),
        inputs: claim.inputs.iter().chain(shared_locals).copied().collect(),
        outputs: claim.outputs.clone(),
        result_observed: false,
        assumptions: claim.assumptions.clone(),
        rules: Rules { deadline: rules.deadline.share(SHARE_OF_TIME), ..rules },
    };
    let answer = (setting.affine_search)(&problem)
        .and_then(|proof| proof.of(&problem).map(Rc::new).ok_or_else(Stuck::timeout));
    setting.region_answers.insert(claim.clone(), answer.clone());
    answer
}
