//! Finds the part of the guesses that is inductive, by dropping what a step does not keep.

use presv_ir::Side;
use presv_logic::smt::Effort;
use presv_logic::term::{Op, Sort, Substitution, Term, Terms};
use presv_proof::paths::checker::{Closing, Gap, Relation, RunId};
use rustc_hash::FxHashSet;

use super::align::Alignment;
use super::explain::Unmatched;
use super::guess::Candidates;
use super::rows::Member;
use super::runner::leaves_at_once;
use super::samples::Move;
use super::{Attempt, Search, Strategy};

const MOST_ROUNDS: usize = 16;

/// What one round came to.
enum Round {
    Closed(Box<Attempt>),
    /// The definitions, by parameter, and the facts that the step did not keep.
    Broke(Vec<(Term, Term)>, Vec<Term>),
    Failed,
}

impl Search<'_, '_> {
    /// Takes the alignment's first passes if it has any, and else all its steps.
    pub(super) fn advance(&mut self, attempt: &mut Attempt, alignment: &Alignment) -> bool {
        if alignment.members.iter().any(|member| member.offset > 0) {
            for member in &alignment.members {
                *attempt.peeled.entry(member.id).or_default() += member.offset;
                (0..member.offset).for_each(|_| _ = self.unfold(attempt, member.id));
            }
            return true;
        }
        let mut prepared = attempt.clone();
        if self.setting.outline[self.setting.functions.transformed].may_fail {
            // A trap that was moved out of a loop is excused by the original's first pass.
            alignment
                .members
                .iter()
                .for_each(|member| drop(prepared.checker.look_ahead(self.setting, member.id)));
            prepared.checker.meet_duties(self.setting, Some(Effort::Linear));
        }
        self.induct(&prepared, alignment, true).map(|closed| *attempt = closed).is_some()
    }

    fn induct(&mut self, attempt: &Attempt, alignment: &Alignment, may_wrap: bool) -> Option<Attempt> {
        let mut candidates = self.guess(attempt, alignment, may_wrap);
        self.drop_false_at_first(attempt, alignment, &mut candidates);
        for _ in 0..MOST_ROUNDS {
            let relation = choose(
                &self.setting.terms,
                &candidates,
                self.strategy != Strategy::Thrifty && alignment.members.len() == 1,
            );
            match self.round(attempt, alignment, &candidates, relation)? {
                Round::Closed(closed) => return Some(*closed),
                Round::Broke(_, facts) if candidates.unwrapped.is_some_and(|it| facts.contains(&it)) => {
                    return self.induct(attempt, alignment, false);
                }
                Round::Broke(definitions, facts) => self.weaken(&mut candidates, &definitions, &facts),
                Round::Failed => return None,
            }
        }
        None
    }

    fn drop_false_at_first(&mut self, attempt: &Attempt, alignment: &Alignment, candidates: &mut Candidates) {
        let (mut values, mut together): (Substitution, _) =
            ([(candidates.counter, Term::ZERO)].into_iter().collect(), Term::TRUE);
        for cursor in alignment.members.iter().filter_map(|member| attempt.checker.cursor(member.id)) {
            let params = self.setting.outline[cursor.piece].params.iter().map(|param| param.symbol);
            values.extend(params.zip(cursor.at.values.iter().copied()));
            let active = cursor.active(&mut self.setting.terms);
            together = self.setting.terms.and(together, active);
        }
        for choices in &mut candidates.variables {
            let actual = values[&choices.symbol];
            let is_integer = self.setting.terms.sort(actual) == Sort::Int;
            let mut effort = if is_integer { Effort::Full } else { Effort::Linear };
            choices.definitions.retain(|&definition| {
                let defined = self.setting.terms.substitute(definition, &mut values);
                let claim = self.setting.terms.same(actual, defined);
                attempt.checker.entails(
                    self.setting,
                    together,
                    claim,
                    std::mem::replace(&mut effort, Effort::Linear),
                )
            });
        }
        candidates.facts.retain(|&fact| {
            let claim = self.setting.terms.substitute(fact, &mut values);
            attempt.checker.entails(self.setting, together, claim, Effort::Linear)
        });
    }

    /// A definition that has an alternative goes first, since what it hid may be what the others need.
    fn weaken(&mut self, candidates: &mut Candidates, definitions: &[(Term, Term)], facts: &[Term]) {
        let terms = &mut self.setting.terms;
        let has_other = |symbol: Term| {
            candidates.variables.iter().any(|it| it.symbol == symbol && it.definitions.len() > 1)
        };
        let replaceable: Vec<_> =
            definitions.iter().copied().filter(|&(symbol, _)| has_other(symbol)).collect();
        let dropped = if replaceable.is_empty() { definitions } else { &replaceable };
        let claims: FxHashSet<_> =
            dropped.iter().map(|&(symbol, definition)| terms.same(symbol, definition)).collect();
        for choices in &mut candidates.variables {
            for definitions in [&mut choices.definitions, &mut choices.last_resorts] {
                definitions.retain(|&definition| !claims.contains(&terms.same(choices.symbol, definition)));
            }
        }
        candidates.facts.retain(|fact| !replaceable.is_empty() || !facts.contains(fact));
    }

    fn round(
        &mut self,
        before: &Attempt,
        alignment: &Alignment,
        candidates: &Candidates,
        relation: Relation,
    ) -> Option<Round> {
        let (mut attempt, ids) =
            (before.clone(), alignment.members.iter().map(|member| member.id).collect::<Vec<_>>());
        (!self.is_spent()).then_some(())?;
        attempt.checker.open(self.setting, &ids, relation.clone(), Effort::Full).ok()?;
        attempt.moves.push(
            Move::Open(alignment.members.iter().map(|member| (member.id, member.stride)).collect()).into(),
        );
        let (first, mut after_one_pass) = (attempt.checker.next_id(), Vec::new());
        let mut members = alignment.members.clone();
        members.sort_by_key(|member| attempt.piece(member.id).map(|piece| self.setting.outline[piece].side));
        for member in &members {
            for pass in 0..member.stride {
                self.unfold(&mut attempt, member.id).then_some(())?;
                after_one_pass.extend(
                    attempt
                        .checker
                        .cursor(member.id)
                        .filter(|_| pass == 0)
                        .map(|it| (member.id, it.at.running)),
                );
            }
        }
        for member in members.iter().filter(|member| member.stride == 0) {
            self.take_along(&mut attempt, member.id, first);
        }
        self.settle(&mut attempt, first);
        attempt.checker.meet_duties(self.setting, Some(Effort::Linear));
        // In a rotated loop, a pass ends with what the original's next pass starts with.
        if attempt.checker.duties().len() > before.checker.duties().len() {
            let is_original = |id: &&RunId| {
                before.piece(**id).is_some_and(|it| self.setting.outline[it].side == Side::Original)
            };
            for id in ids.iter().filter(is_original).copied().collect::<Vec<_>>() {
                drop(attempt.checker.look_ahead(self.setting, id));
            }
        }

        let only_while = self.is_eager(alignment).then_some(candidates.all_stay);
        let (goes_on, assumed, claims) = attempt.checker.end_step(self.setting, only_while).ok()?;
        let (definitions, facts) = claims[claims.len() - relation.definitions.len() - relation.facts.len()..]
            .split_at(relation.definitions.len());
        let mut fails = |claim: Term, effort| !attempt.checker.entails(self.setting, assumed, claim, effort);
        let broken: Vec<_> = relation
            .definitions
            .iter()
            .zip(definitions)
            .filter(|(_, claim)| fails(**claim, Effort::Full))
            .collect();
        // A bound is not worth a hard question, but an equation is.
        let is_equation = |fact: &Term| self.setting.terms.op(*fact) == &Op::Zero;
        let efforts: Vec<_> = relation
            .facts
            .iter()
            .map(|fact| if is_equation(fact) { Effort::Full } else { Effort::Linear })
            .collect();
        let mut fails = |claim: Term, effort| !attempt.checker.entails(self.setting, assumed, claim, effort);
        let lost = relation
            .facts
            .iter()
            .zip(facts)
            .zip(efforts)
            .filter(|&((_, &claim), effort)| fails(claim, effort));
        let lost: Vec<_> = lost.map(|((&fact, _), _)| fact).collect();
        if !broken.is_empty() || !lost.is_empty() {
            return Some(Round::Broke(broken.into_iter().map(|(&definition, _)| definition).collect(), lost));
        }

        let rewound = self.rewound(&attempt, goes_on, &after_one_pass);
        let moved: Vec<_> =
            members.iter().filter(|member| member.stride > 0).map(|member| member.id).collect();
        let ranking = self.ranking(&attempt, &moved, assumed, &candidates.rankings);
        let failed = attempt.checker.clone();
        if let Err(gap) = attempt.checker.close(
            self.setting,
            &Closing { rewound: rewound.clone(), ranking, only_while },
            Effort::Full,
        ) {
            if matches!(gap, Gap::Duty(_)) {
                self.induction_failure.get_or_insert((gap, Box::new(failed)));
            }
            return Some(Round::Failed);
        }
        attempt.moves.push(Move::Close(rewound).into());
        attempt.unmatched.extend(Unmatched::of(&self.setting.terms, candidates, &relation));
        makes_progress(&attempt, &ids).then(|| Round::Closed(Box::new(attempt)))
    }

    pub(super) fn is_eager(&self, alignment: &Alignment) -> bool {
        self.strategy == Strategy::Eager || alignment.is_nested()
    }

    /// Runs a loop together with each of those that the other side's pass has made, from `first` on.
    fn take_along(&mut self, attempt: &mut Attempt, id: RunId, first: RunId) {
        let inner: Vec<_> = attempt.checker.cursors().map(|(id, _)| id).filter(|&id| id >= first).collect();
        for partner in inner {
            let members = [id, partner].map(|id| Member { id, offset: 0, stride: 1 }).to_vec();
            if self.advance(attempt, &Alignment { members })
                && attempt.checker.retire(self.setting, partner, Effort::Linear).is_err()
            {
                self.exhaust(attempt, partner, 2);
            }
        }
    }

    /// A member goes back if the other side's last step does nothing, as when a remainder loop follows.
    fn rewound(&mut self, attempt: &Attempt, goes_on: Term, after_one_pass: &[(RunId, Term)]) -> Vec<RunId> {
        let (mut idle, mut busy) = (Vec::new(), Vec::new());
        for &(id, running) in after_one_pass {
            let Some(cursor) = attempt.checker.cursor(id) else { continue };
            let (terms, piece) = (&mut self.setting.terms, &self.setting.outline[cursor.piece]);
            let (side, does_nothing) = (piece.side, leaves_at_once(terms, piece));
            let working = terms.and(cursor.reached, running);
            let working_last = terms.and_not(working, goes_on);
            if attempt.checker.entails(self.setting, working_last, Term::FALSE, Effort::Linear) {
                idle.extend(does_nothing.then_some(side));
            } else {
                busy.push((id, side));
            }
        }
        busy.into_iter().filter(|it| idle.iter().any(|&side| side != it.1)).map(|it| it.0).collect()
    }

    /// Needed where a loop runs alone, and of use where the two sides put their loops in another order.
    fn ranking(
        &mut self,
        attempt: &Attempt,
        ids: &[RunId],
        assumed: Term,
        rankings: &[Term],
    ) -> Option<Term> {
        let always_ends = ids
            .iter()
            .filter_map(|&id| attempt.piece(id))
            .any(|piece| self.setting.outline[piece].always_ends());
        (!always_ends && (ids.len() != 2 || self.strategy != Strategy::Thrifty)).then_some(())?;
        rankings.iter().copied().find(|&ranking| {
            let falls = attempt.checker.falls(self.setting, ranking);
            falls.is_ok_and(|claim| attempt.checker.entails(self.setting, assumed, claim, Effort::Linear))
        })
    }
}

/// The same cursors must not be paired for ever: after a few inductions, each is left as it is.
fn makes_progress(attempt: &Attempt, ids: &[RunId]) -> bool {
    const MOST_INDUCTIONS: usize = 12;
    let opens =
        |step: &Move, id: RunId| matches!(step, Move::Open(members) if members.iter().any(|it| it.0 == id));
    ids.iter().all(|&id| attempt.moves.iter().filter(|step| opens(step, id)).count() <= MOST_INDUCTIONS)
}

/// The best definition of each variable that makes no cycle, in an order in which they can be read.
fn choose(terms: &Terms, candidates: &Candidates, use_all: bool) -> Relation {
    // Each definition, with the symbols that it comes to rest on.
    let mut chosen = Vec::<(Term, Term, Vec<Term>)>::new();
    for is_last_resort in [false, true] {
        for choices in &candidates.variables {
            let is_used = chosen.iter().any(|it| it.2.contains(&choices.symbol));
            if chosen.iter().any(|it| it.0 == choices.symbol) || (is_last_resort && is_used && !use_all) {
                continue;
            }
            let rests_on = |&definition: &Term| {
                let expanded = |symbol: Term| {
                    chosen.iter().find(|it| it.0 == symbol).map_or(vec![symbol], |it| it.2.clone())
                };
                let symbols: Vec<_> = terms.symbols(&[definition]).into_iter().flat_map(expanded).collect();
                (!symbols.contains(&choices.symbol)).then_some((choices.symbol, definition, symbols))
            };
            let Some(new) = if is_last_resort { &choices.last_resorts } else { &choices.definitions }
                .iter()
                .find_map(rests_on)
            else {
                continue;
            };
            for earlier in chosen.iter_mut().filter(|it| it.2.contains(&new.0)) {
                earlier.2.retain(|&symbol| symbol != new.0);
                earlier.2.extend(&new.2);
            }
            chosen.push(new);
        }
    }
    let mut definitions = Vec::new();
    while !chosen.is_empty() {
        let is_ready = |definition: Term| {
            terms.symbols(&[definition]).iter().all(|symbol| chosen.iter().all(|it| it.0 != *symbol))
        };
        let next = chosen.remove(chosen.iter().position(|it| is_ready(it.1)).unwrap_or(0));
        definitions.push((next.0, next.1));
    }
    Relation { counter: Some(candidates.counter), definitions, facts: candidates.facts.clone() }
}
