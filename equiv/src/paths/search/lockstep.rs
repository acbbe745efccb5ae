//! Pairs loops that are the same once values have propagated, by normal forms alone.
//!
//! Variables that start equal are taken to stay equal, and a class is split whenever a pass gives
//! its members different terms. Names play no part.

use itertools::Itertools;
use presv_ir::{Pair, Side};
use presv_logic::smt::Effort;
use presv_logic::term::Term;
use presv_proof::paths::checker::{Closing, Relation, RunId};
use presv_proof::paths::outline::Kind;

use super::samples::Move;
use super::{Attempt, Search};

impl Search<'_, '_> {
    /// Sees out the first waiting loop of the transformed side, along with one of the original's.
    pub(super) fn pair_in_lockstep(&mut self, attempt: &mut Attempt, waiting: &Pair<Vec<RunId>>) -> bool {
        let Some(&transformed) = waiting.transformed.first() else { return false };
        // Loops that wait for no other come in no order, so the partner may be any of them.
        let first = waiting.original.iter().min();
        let others = attempt.checker.cursors().filter(|(id, cursor)| {
            first.is_some_and(|first| id > first)
                && !waiting.original.contains(id)
                && self.setting.outline[cursor.piece].side == Side::Original
                && self.delay(attempt, *id) == 0
        });
        let candidates = waiting.original.iter().copied().chain(others.map(|(id, _)| id)).collect_vec();
        let paired = candidates
            .into_iter()
            .find_map(|original| self.lockstep(attempt, Pair { original, transformed }));
        self.has_choices |= paired.is_some();
        paired.map(|paired| *attempt = paired).is_some()
    }

    /// Sees out all cursors from `first` on without the solver, but for what regions need.
    pub(super) fn settle_in_lockstep(&mut self, attempt: &mut Attempt, first: RunId) -> bool {
        while !self.is_spent() {
            self.tidy(attempt, first);
            let waiting = self.waiting(attempt, first, &[]);
            if waiting.original.is_empty() && waiting.transformed.is_empty() {
                return true;
            }
            if !self.pair_in_lockstep(attempt, &waiting) && !self.pair_regions_in_lockstep(attempt, &waiting)
            {
                break;
            }
        }
        false
    }

    fn lockstep(&mut self, before: &Attempt, ids: Pair<RunId>) -> Option<Attempt> {
        let cursors = ids.map(|id| before.checker.cursor(id)).transpose()?;
        let active = cursors.map(|cursor| cursor.active(&mut self.setting.terms));
        let pieces = cursors.map(|cursor| cursor.piece);
        // Each variable that a pass changes: its cursor, its position, its symbol and its first value.
        let mut variables = Vec::new();
        for (id, cursor) in ids.zip(cursors).both() {
            let piece = &self.setting.outline[cursor.piece];
            (matches!(piece.kind, Kind::Loop { .. }) && active.original == active.transformed)
                .then_some(())?;
            let carried =
                piece.params.iter().zip(&cursor.at.values).enumerate().filter(|(at, _)| !piece.is_fixed(*at));
            variables.extend(carried.map(|(at, (param, &value))| (id, at, param.symbol, value)));
        }
        let known = self.partitions.get(&pieces);
        let mut classes =
            classes_of(variables.iter().enumerate().map(|(at, it)| (known.map(|known| known[at]), it.3)));
        loop {
            let is_two_sided = |&class: &usize| {
                classes.iter().zip(&variables).any(|(&own, it)| own == class && it.0 != variables[class].0)
            };
            (classes.iter().all(is_two_sided) && !self.is_spent()).then_some(())?;
            let followers = classes.iter().enumerate().filter(|(at, class)| at != *class);
            let definitions = followers.map(|(at, &class)| (variables[at].2, variables[class].2)).collect();
            let mut attempt = before.clone();
            attempt
                .checker
                .open(
                    self.setting,
                    &ids.both(),
                    Relation { definitions, ..Relation::default() },
                    Effort::Evident,
                )
                .ok()?;
            attempt.moves.push(Move::Open(ids.both().map(|id| (id, 1)).to_vec()).into());
            let first = attempt.checker.next_id();
            (ids.both().into_iter().all(|id| self.unfold(&mut attempt, id))
                && self.settle_in_lockstep(&mut attempt, first))
            .then_some(())?;

            let after = ids.map(|id| attempt.checker.cursor(id)).transpose()?;
            (after.original.at.running == after.transformed.at.running).then_some(())?;
            let next = |&(id, at, ..): &(RunId, usize, Term, Term)| if id == ids.original { after.original } else { after.transformed }.at.values[at];
            let mut values: Vec<_> = variables.iter().map(next).collect();
            for (at, &class) in classes.iter().enumerate() {
                if self.setting.terms.same(values[at], values[class]) == Term::TRUE {
                    values[at] = values[class];
                }
            }
            let finer = classes_of(classes.iter().zip(values));
            if finer == classes {
                attempt.checker.close(self.setting, &Closing::default(), Effort::Evident).ok()?;
                attempt.moves.push(Move::Close(Vec::new()).into());
                ids.both()
                    .into_iter()
                    .try_for_each(|id| attempt.checker.retire(self.setting, id, Effort::Evident))
                    .ok()?;
                self.partitions.insert(pieces, classes);
                return Some(attempt);
            }
            classes = finer;
        }
    }
}

/// For each key, the position of the first that equals it.
fn classes_of<Key: std::hash::Hash + Eq>(keys: impl Iterator<Item = Key>) -> Vec<usize> {
    let mut first_with = rustc_hash::FxHashMap::default();
    keys.enumerate().map(|(at, key)| *first_with.entry(key).or_insert(at)).collect_vec()
}
