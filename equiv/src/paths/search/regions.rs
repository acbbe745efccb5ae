//! Chooses what to ask the affine prover about two regions, and when to use their paths instead.

use presv_ir::{BinaryOp, Expr, Pair, Place, Scalar, Side, VarId};
use presv_logic::smt::Effort;
use presv_logic::term::{Op, Sort, Term};
use presv_pres::RegionStep;
use presv_proof::paths::checker::{Gap, RunId, declares};
use presv_proof::paths::outline::{Kind, Param, PieceId};
use presv_proof::paths::setting::RegionClaim;
use presv_proof::problem::Cause;

use super::samples::Move;
use super::{Attempt, Search};

/// Paths will not succeed where the affine prover has failed on a region with more blocks than this.
pub(super) const LARGEST_FALLBACK: usize = 48;
/// The most integer inputs whose order is worked out.
const MOST_ORDERED: usize = 6;

impl Search<'_, '_> {
    /// Sees out the first waiting region of each side.
    pub(super) fn pair_regions(&mut self, attempt: &mut Attempt, waiting: &Pair<Vec<RunId>>) -> bool {
        let Some(pairs) = self.region_pairs(attempt, waiting) else { return false };
        pairs.into_iter().any(|ids| {
            self.same_regions(attempt, ids)
                || self.ask_about(attempt, ids, false)
                || self.ask_about(attempt, ids, true)
        })
    }

    /// Like [`Search::pair_regions`], where little is known of the values.
    pub(super) fn pair_regions_in_lockstep(
        &mut self,
        attempt: &mut Attempt,
        waiting: &Pair<Vec<RunId>>,
    ) -> bool {
        let pairs = self.region_pairs(attempt, waiting).unwrap_or_default();
        let failures = (self.region_failure.clone(), self.is_hopeless);
        let is_paired = pairs
            .into_iter()
            .any(|ids| self.same_regions(attempt, ids) || self.ask_about(attempt, ids, false));
        (self.region_failure, self.is_hopeless) = failures;
        is_paired
    }

    /// Replaces the first region that waits for nothing by its own paths.
    pub(super) fn expand_regions(&mut self, attempt: &mut Attempt, waiting: &Pair<Vec<RunId>>) -> bool {
        let all = || waiting.original.iter().chain(&waiting.transformed).copied();
        let is_ready = |id: RunId| self.delay(attempt, id) == 0;
        let regions: Vec<_> = all().filter(|&id| self.step(attempt, id).is_some() && is_ready(id)).collect();
        // While a loop is ready, it may be what a region's partner is waiting for.
        let partner_may_come = all().any(|id| self.step(attempt, id).is_none() && is_ready(id))
            && all().any(|id| self.step(attempt, id).is_some() && !is_ready(id));
        if partner_may_come {
            return false;
        }
        let is_large = |&id: &RunId| {
            self.step(attempt, id).is_some_and(|step| step.region.blocks.len() > LARGEST_FALLBACK)
        };
        if self.region_failure.is_some() && regions.iter().any(is_large) {
            self.is_hopeless = true;
            return false;
        }
        regions.into_iter().filter(|&id| self.expand(attempt, id)).count() > 0
    }

    /// Samples guess what a region does, which serves only against another region. So where just one
    /// side's loops hold regions, these get their paths for the samples to run.
    pub(super) fn sample_lone_regions(&mut self, attempt: &Attempt, loops: &Pair<Vec<RunId>>) {
        let outline = &self.setting.outline;
        let inside = loops.as_ref().map(|ids| {
            let paths = ids.iter().filter_map(|&id| outline[attempt.piece(id)?].path.as_ref());
            let pieces = paths.flat_map(|path| path.runs()).map(|(_, run)| run.piece);
            pieces.filter(|&piece| matches!(outline[piece].kind, Kind::Region(_))).collect::<Vec<_>>()
        });
        if inside.original.is_empty() != inside.transformed.is_empty() {
            for piece in inside.both().concat() {
                if self.setting.outline[piece].path.is_none() && self.setting.expand(piece).is_ok() {
                    self.samples = None;
                }
            }
        }
    }

    fn expand(&mut self, attempt: &mut Attempt, id: RunId) -> bool {
        let Some(piece) = attempt.piece(id) else { return false };
        if self.setting.outline[piece].path.is_none() {
            self.samples = None;
        }
        self.setting.expand(piece).is_ok() && self.unfold(attempt, id)
    }

    fn step(&self, attempt: &Attempt, id: RunId) -> Option<&RegionStep> {
        if let Kind::Region(step) = &self.setting.outline[attempt.piece(id)?].kind {
            Some(step)
        } else {
            None
        }
    }

    /// The transformed side's first region with each of the original's that can run along with it.
    fn region_pairs(&mut self, attempt: &Attempt, waiting: &Pair<Vec<RunId>>) -> Option<Vec<Pair<RunId>>> {
        let is_ready = |id: &RunId| self.step(attempt, *id).is_some() && self.delay(attempt, *id) < 2;
        let transformed = waiting.transformed.iter().copied().find(is_ready)?;
        let mut pairs: Vec<_> = waiting
            .original
            .iter()
            .copied()
            .filter(is_ready)
            .map(|original| Pair { original, transformed })
            .collect();
        pairs.retain(|&ids| {
            let together = self.together(attempt, ids);
            let is_shared = ids
                .map(|id| attempt.checker.cursor(id).map(|it| it.active(&mut self.setting.terms)))
                .both()
                .contains(&Some(together));
            let effort = if is_shared { Effort::Evident } else { Effort::Linear };
            !attempt.checker.entails(self.setting, together, Term::FALSE, effort)
        });
        Some(pairs)
    }

    fn together(&mut self, attempt: &Attempt, ids: Pair<RunId>) -> Term {
        let active = ids.map(|id| {
            attempt.checker.cursor(id).map_or(Term::FALSE, |it| it.active(&mut self.setting.terms))
        });
        self.setting.terms.all(&active.both())
    }

    /// Regions with the same text need no prover, since their paths have the same normal forms.
    fn same_regions(&mut self, attempt: &mut Attempt, ids: Pair<RunId>) -> bool {
        let Some(pieces) = ids.map(|id| attempt.piece(id)).transpose() else { return false };
        let places = pieces.map(|piece| self.setting.place_of(piece));
        let [a, b] = places.as_ref().both().map(|place| place.text().split_whitespace().flat_map(str::bytes));
        if !a.eq(b) {
            return false;
        }
        let (mut trial, first) = (attempt.clone(), attempt.checker.next_id());
        let is_same = ids.both().into_iter().all(|id| self.expand(&mut trial, id))
            && self.settle_in_lockstep(&mut trial, first);
        is_same.then(|| *attempt = trial).is_some()
    }

    /// With `thoroughly`, the solver looks for equal inputs and for what is known of them.
    pub(super) fn ask_about(&mut self, attempt: &mut Attempt, ids: Pair<RunId>, thoroughly: bool) -> bool {
        if self.avoids_regions {
            return false;
        }
        let Some(claim) = self.region_claim(attempt, ids, thoroughly) else { return false };
        let size = ids.both().map(|id| self.step(attempt, id).map(|step| step.region.blocks.len()));
        match attempt.checker.pair_regions(self.setting, ids, &claim) {
            Ok(twins) => {
                self.largest_paired = size.into_iter().fold(self.largest_paired, Option::max);
                attempt.moves.push(Move::Pair(ids.both()).into());
                twins.into_iter().for_each(|twin| _ = self.expand(attempt, twin));
                self.region_failure = self.region_failure.take().filter(|_| !thoroughly);
                return true;
            }
            Err(Gap::Regions(stuck)) => {
                // Paths show neither that threads do not race nor that a sum may be reordered.
                let is_final = matches!(stuck.cause, Cause::Race | Cause::NeedsReassociation) && thoroughly;
                self.is_hopeless |= is_final || stuck.cause == Cause::Timeout;
                let stuck = self.in_outer_terms(attempt, ids.original, stuck);
                self.region_failure.get_or_insert(stuck);
            }
            Err(_) => {}
        }
        false
    }

    fn region_claim(&mut self, attempt: &Attempt, ids: Pair<RunId>, thoroughly: bool) -> Option<RegionClaim> {
        let cursors = ids.map(|id| attempt.checker.cursor(id)).transpose()?;
        let (pieces, together) = (cursors.map(|cursor| cursor.piece), self.together(attempt, ids));
        // At the entry of a function, all that is known is known outright.
        let is_plain =
            together == Term::TRUE && cursors.original.at.values.iter().all(|&value| self.is_input(value));
        let effort = if thoroughly && !is_plain { Effort::Linear } else { Effort::Evident };
        (!self.is_hopeless).then_some(())?;
        let values = ids.zip(cursors).map(|(id, cursor)| {
            let params = self.setting.outline[cursor.piece]
                .params
                .iter()
                .copied()
                .zip(cursor.at.values.iter().copied());
            let is_kept = |param: &Param| {
                param.holds.var().zip(self.step(attempt, id)).is_some_and(|(var, step)| !declares(step, var))
            };
            params.filter(|(param, _)| is_kept(param)).collect::<Vec<_>>()
        });
        let params = values.as_ref().map(|values| values.iter().map(|it| it.0).collect::<Vec<_>>());
        let inputs = self.matching(pieces, &params, |this, at| {
            let claim =
                this.setting.terms.same(values.original[at.original].1, values.transformed[at.transformed].1);
            attempt.checker.entails(this.setting, together, claim, effort)
        });
        let results = pieces.map(|piece| self.setting.outline[piece].results.clone());
        let outputs = self.matching(pieces, &results, |this, at| {
            let pair = results.as_ref().zip(at).map(|(results, at)| results[at].holds.var()).transpose();
            let is_array =
                matches!(this.setting.terms.sort(results.original[at.original].symbol), Sort::Array { .. });
            let is_taken = |pair: Pair<VarId>| {
                inputs.iter().any(|it| (it.original == pair.original) != (it.transformed == pair.transformed))
            };
            pair.is_some_and(|pair| !is_array || !is_taken(pair))
        });
        // Paths can work out a scalar without a partner, such as a counter, but hardly an array.
        let is_paired = |side: Side, result: &Param| {
            outputs.iter().any(|&pair| result.holds.var() == Some(side.of(pair)))
        };
        let is_scalar =
            |result: &Param| !matches!(self.setting.terms.sort(result.symbol), Sort::Array { .. });
        let is_covered =
            |side: Side| side.of(results.as_ref()).iter().all(|it| is_paired(side, it) || is_scalar(it));
        (!outputs.is_empty() || results.original.is_empty() && results.transformed.is_empty())
            .then_some(())?;
        Side::BOTH.into_iter().all(is_covered).then_some(())?;
        let assumptions = self.known_of(attempt, together, &values.original, effort);
        Some(RegionClaim { pieces, inputs, outputs, assumptions })
    }

    fn is_input(&self, value: Term) -> bool {
        self.setting.inputs.starts(Side::Original).iter().any(|start| start.1 == value)
    }

    /// Pairs variables of one type one to one: those that the problem pairs, then namesakes, then any.
    fn matching(
        &mut self,
        pieces: Pair<PieceId>,
        params: &Pair<Vec<Param>>,
        mut fits: impl FnMut(&mut Self, Pair<usize>) -> bool,
    ) -> Vec<Pair<VarId>> {
        let mut options = Vec::new();
        for (original, transformed) in
            itertools::iproduct!(0..params.original.len(), 0..params.transformed.len())
        {
            let at = Pair { original, transformed };
            let both = params.as_ref().zip(at).map(|(params, at)| params[at]);
            let kinds = both.map(|param| (param.ty, self.setting.terms.sort(param.symbol)));
            let names = pieces.zip(both).map(|(piece, param)| self.setting.outline[piece].name(param.holds));
            if let Some(pair) = both
                .map(|param| param.holds.var())
                .transpose()
                .filter(|_| kinds.original == kinds.transformed)
            {
                options.push((
                    !self.setting.inputs.pairs.contains(&pair),
                    names.original != names.transformed,
                    at,
                    pair,
                ));
            }
        }
        options.sort_by_key(|option| (option.0, option.1));
        let mut pairs = Vec::<Pair<VarId>>::new();
        for (_, _, at, pair) in options {
            if pairs.iter().all(|it| it.original != pair.original && it.transformed != pair.transformed)
                && fits(self, at)
            {
                pairs.push(pair);
            }
        }
        pairs
    }

    /// Conditions on the original region's inputs: the assumptions and preconditions that still apply, the branches
    /// taken to reach it, and with the solver how the inputs are ordered.
    fn known_of(
        &mut self,
        attempt: &Attempt,
        together: Term,
        inputs: &[(Param, Term)],
        effort: Effort,
    ) -> Vec<Expr> {
        let is_unchanged = |var: VarId| {
            let start = self.setting.inputs.start(Side::Original, var);
            inputs.iter().any(|&(param, value)| param.holds.var() == Some(var) && Some(value) == start)
        };
        let applies = |condition: &Expr| {
            let mut applies = true;
            condition.for_each_load(&mut |place| applies &= place.as_var().is_some_and(is_unchanged));
            applies
        };
        let mut known: Vec<_> = self
            .setting
            .problem
            .assumptions
            .iter()
            .flat_map(conjuncts)
            .filter(|it| applies(it))
            .cloned()
            .collect();
        let terms = &mut self.setting.terms;
        let is_integer = |(param, value): &(Param, Term)| {
            param.ty.is_some_and(|ty| Scalar::LONG.holds(ty)) && terms.sort(*value) == Sort::Int
        };
        let integers: Vec<_> = inputs.iter().copied().filter(is_integer).collect();
        let mut candidates = terms.conjuncts(together);
        let preconditions = attempt.checker.facts().iter().filter(|fact| fact.guard == Term::TRUE);
        candidates.extend(preconditions.flat_map(|fact| terms.conjuncts(fact.claim)));
        let stated = candidates.len();
        let values: Vec<_> =
            integers.iter().take(MOST_ORDERED).map(|it| it.0.symbol).chain([Term::ZERO]).collect();
        let mut to_params =
            integers.iter().filter(|it| terms.as_int(it.1).is_none()).map(|it| (it.1, it.0.symbol)).collect();
        candidates.iter_mut().for_each(|condition| *condition = terms.substitute(*condition, &mut to_params));
        for &(param, value) in integers.iter().filter(|it| terms.as_int(it.1).is_some()).collect::<Vec<_>>() {
            candidates.push(terms.same(param.symbol, value));
        }
        let outright = candidates.len().max(stated);
        for (&a, &b) in
            itertools::iproduct!(&values, &values).filter(|(a, b)| a != b && effort > Effort::Evident)
        {
            candidates.extend([terms.less(a, b), terms.less_or_equal(a, b)]);
        }
        let mut to_values = integers.iter().map(|it| (it.0.symbol, it.1)).collect();
        for (position, condition) in candidates.into_iter().enumerate() {
            let Some(expr) = self.as_expr(condition, &integers) else { continue };
            let claim = self.setting.terms.substitute(condition, &mut to_values);
            if position < outright || attempt.checker.entails(self.setting, together, claim, effort) {
                known.push(expr);
            }
        }
        known
    }

    /// A linear comparison of parameters, in `long` arithmetic that cannot overflow.
    fn as_expr(&self, condition: Term, params: &[(Param, Term)]) -> Option<Expr> {
        let terms = &self.setting.terms;
        let (atom, holds) = if terms.op(condition) == &Op::Not {
            (terms.args(condition)[0], false)
        } else {
            (condition, true)
        };
        let relation = match (terms.op(atom), holds) {
            (Op::NonNegative, true) => BinaryOp::Ge,
            (Op::NonNegative, false) => BinaryOp::Lt,
            (Op::Zero, true) => BinaryOp::Eq,
            (Op::Zero, false) => BinaryOp::Ne,
            _ => return None,
        };
        let (parts, number) =
            (terms.parts(terms.args(atom)[0]), |value: i128| Expr::integer(value, Scalar::LONG));
        let mut sides = [Vec::new(), Vec::new()];
        for (factor, symbol) in parts.scaled {
            let param = params.iter().find(|it| it.0.symbol == symbol && factor.abs() < 1 << 20)?.0;
            let load =
                Expr::load(Place::var(param.holds.var()?, Default::default()), param.ty?).cast(Scalar::LONG);
            let scaled = if factor.abs() == 1 {
                load
            } else {
                Expr::binary(BinaryOp::Mul, number(factor.abs()), load)
            };
            sides[usize::from(factor < 0)].push(scaled);
        }
        sides[1].extend((parts.constant != 0).then(|| number(-parts.constant)));
        let [left, right] = sides.map(|side| {
            side.into_iter().reduce(|a, b| Expr::binary(BinaryOp::Add, a, b)).unwrap_or_else(|| number(0))
        });
        let comparison = Expr::binary(relation, left, right);
        // Arithmetic on a `long` might overflow, which would make the condition undefined.
        let mut is_safe = parts.constant.abs() < 1 << 40;
        comparison.walk(&mut |part| {
            if let presv_ir::ExprKind::Binary(BinaryOp::Add | BinaryOp::Mul, a, b) = &part.kind {
                is_safe &= a.as_var().is_none() && b.as_var().is_none();
            }
        });
        is_safe.then_some(comparison)
    }
}

fn conjuncts(condition: &Expr) -> Vec<&Expr> {
    match &condition.kind {
        presv_ir::ExprKind::Binary(BinaryOp::And, a, b) => [conjuncts(a), conjuncts(b)].concat(),
        _ => vec![condition],
    }
}
