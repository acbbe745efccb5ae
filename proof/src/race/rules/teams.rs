//! Which accesses two threads of a team, or two lanes of a vector loop, may make at the same time.
//!
//! All threads pass the same barriers, so two accesses can only meet after the same one.

use std::collections::BTreeSet;

use presv_flow::access::{Access, Context, Phase, Scope, Stamp, Unit};
use presv_ir::{ConstructKind, Dealing};
use presv_logic::affine::{Affine, Cond, Symbol};

use super::{Checker, Concurrent};

impl Checker<'_> {
    /// `None` when two threads of `team` never make these accesses between the same barriers.
    pub(super) fn together_in_team(&self, team: usize, a: &Access, b: &Access) -> Option<Concurrent> {
        let list = self.list;
        let level = list.teams(&a.context).position(|id| id == team)?;
        let [first, second] = [a, b].map(|access| self.expanded(&access.context.phases[level], 0));
        first.intersection(&second).find(|phase| matches!(phase, Phase::After(_)))?;

        let stamp = list.instances[team].stamp;
        let work = [a, b].map(|access| list.work_of(team, &access.context));
        let [loops_a, loops_b] = [(a, work[0]), (b, work[1])].map(|(access, work)| {
            let loops = work.map_or(&access.loops, |scope| &list.instances[scope.instance].loops);
            loops.iter().copied().filter(|&id| list.loops[id].stamp > stamp).collect::<Vec<_>>()
        });
        let common = loops_a.iter().zip(&loops_b).take_while(|(x, y)| x == y).map(|pair| *pair.0);
        let in_step = common.take_while(|&id| self.keeps_in_step(team, level, id, a, b)).count();
        let until = |access: &Access, loops: &[usize]| {
            let scopes = access.context.scopes.iter().map(|scope| list.instances[scope.instance].stamp);
            let apart = loops.get(in_step).map(|&id| list.loops[id].stamp);
            scopes.filter(|&entered| entered > stamp).chain(apart).fold(access.stamp, Stamp::min)
        };
        let mut together = Concurrent::from(stamp).differing_in(list.instances[team].thread.clone());
        if work.iter().flatten().all(|scope| scope.instance != team) {
            together.sharing.in_step_until = until(a, &loops_a).min(until(b, &loops_b));
        }
        let [Some(x), Some(y)] = work else { return Some(together) };
        if x.instance != y.instance || in_step < loops_a.len() {
            together.differ.extend(self.dealt_alike(stamp, x, y).map(|iterations| vec![iterations]));
            return Some(together);
        }
        if self.both_copy_last_private(x.instance, a, b) {
            return None;
        }
        match (x.unit.filter(|_| x.unit == y.unit), &list.instances[x.instance].construct.kind) {
            (Some(unit), ConstructKind::For { .. }) => {
                // The counters come first, since the search should split on them before the threads.
                let threads = std::mem::take(&mut together.differ);
                together = together.differing_in(self.positions(&list.units[unit]));
                if let Some(dealt) = list.units[unit].dealt.clone().filter(|_| !self.is_also_vector(unit)) {
                    together = together.differing_in(dealt);
                }
                together.differ.extend(threads);
                Some(together)
            }
            (Some(_), _) => None,
            (None, _) => Some(together),
        }
    }

    /// `None` when two iterations of a `simd` or `ivdep` loop never make these accesses together.
    pub(super) fn together_in_vector(&self, id: usize, a: &Access, b: &Access) -> Option<Concurrent> {
        let (list, instance) = (self.list, &self.list.instances[id]);
        let unit = list.units.iter().find(|unit| unit.instance == id)?;
        let in_loop = |access: &Access| {
            access.context.scope_of(id).is_some_and(|scope| scope.unit.is_some())
                || unit.loops.first().is_some_and(|outermost| access.loops.contains(outermost))
        };
        let is_renamed = |access: &Access| {
            let is_scalar = access.named.is_some_and(|var| self.program[var].ty.scalar().is_some());
            instance.construct.kind == ConstructKind::Ivdep && is_scalar
        };
        if !in_loop(a) || !in_loop(b) || (is_renamed(a) && is_renamed(b)) {
            return None;
        }
        let mut together = Concurrent::from(instance.stamp);
        let units = [a, b].map(|access| access.context.scope_of(id).and_then(|scope| scope.unit));
        // The counter of a loop that a team also shares out is older than the vector construct.
        let is_counter =
            |access: &Access| unit.counters.iter().any(|counter| counter.0 == access.address.object);
        if is_counter(a) && is_counter(b) {
            return None;
        }
        if units.iter().all(Option::is_some) {
            together = together.differing_in(self.positions(unit));
            if let (ConstructKind::Simd { safelen }, &[only]) = (&instance.construct.kind, &unit.loops[..]) {
                let (iteration, most) = (&list.loops[only].iteration, safelen.map(|it| i128::from(it) - 1));
                // A vector keeps a dependence that runs forward in the text.
                together.lead = if self.is_ahead(only, a, b) {
                    Some((-iteration, 1, most))
                } else if self.is_ahead(only, b, a) {
                    Some((iteration.clone(), 1, most))
                } else {
                    most.map(|most| (iteration.clone(), -most, Some(most)))
                };
            }
        }
        Some(together)
    }

    /// In the vector loop `id`, do all lanes make the access `first` before any makes `second`?
    fn is_ahead(&self, id: usize, first: &Access, second: &Access) -> bool {
        let inner_loop = |access: &Access| access.loops.iter().copied().find(|&inner| inner > id);
        let is_earlier_text = first.span.file == second.span.file && first.span.end <= second.span.start;
        let is_operand = || {
            let mut later = self.list.accesses.iter().filter(|it| it.writes && it.stamp > first.stamp);
            !first.writes
                && second.context.path.iter().zip(&first.context.path).all(|(a, b)| a == b)
                && later.next().is_some_and(|write| write.stamp == second.stamp)
        };
        first.stamp < second.stamp
            && inner_loop(first).is_none_or(|inner| inner_loop(second) != Some(inner))
            && (is_earlier_text || is_operand())
    }

    /// Is it an iteration of `for simd`?
    fn is_also_vector(&self, unit: usize) -> bool {
        let (units, unit) = (&self.list.units, &self.list.units[unit]);
        units.iter().any(|other| other.loops == unit.loops && other.instance != unit.instance)
    }

    /// Terms of which one differs between any two iterations.
    pub(super) fn positions(&self, unit: &Unit) -> Vec<Affine> {
        if unit.counters.len() >= unit.loops.len() && !unit.counters.is_empty() {
            return unit.counters.iter().map(|counter| counter.1.clone()).collect();
        }
        unit.loops.iter().map(|&id| self.list.loops[id].position.clone()).collect()
    }

    /// The unit of `owner`, a team or a vector loop, that an access is in.
    pub(super) fn work_of(&self, owner: usize, access: &Access) -> Option<Scope> {
        if self.list.instances[owner].is_vector() {
            access.context.scope_of(owner)
        } else {
            self.list.work_of(owner, &access.context)
        }
    }

    /// Do all threads of a team agree on whether, and how often, they get to a point?
    pub(super) fn is_reached_by_all(&self, team: usize, context: &Context, loops: &[usize]) -> bool {
        let path =
            context.path.iter().skip(self.list.instances[team].context.path.len()).flat_map(Cond::symbols);
        self.is_uniform(
            team,
            path.chain(loops.iter().flat_map(|&id| self.list.loops[id].iteration.symbols())),
        )
    }

    /// Do all threads of a team have the same values for these symbols?
    pub(super) fn is_uniform(&self, team: usize, mut symbols: impl Iterator<Item = Symbol>) -> bool {
        symbols.all(|symbol| self.list.symbols[symbol].variation < self.list.instances[team].stamp)
    }

    /// Are the two constructs one, or parts of one directive such as `for simd`?
    pub(super) fn is_same_directive(&self, x: usize, y: usize) -> bool {
        let [x, y] = [x, y].map(|id| &self.list.instances[id]);
        x.construct.span == y.construct.span && x.loops == y.loops
    }

    /// The numbers of the iterations, if two loops of a team that started at `stamp` have one static
    /// schedule and one range. OpenMP then gives iterations of the same number to the same thread.
    fn dealt_alike(&self, stamp: Stamp, x: Scope, y: Scope) -> Option<(Affine, Affine)> {
        let list = self.list;
        let dealing = |scope: Scope| {
            let unit = &list.units[scope.unit?];
            let dealing = list.instances[scope.instance].construct.dealing()?;
            let (Dealing::Blocks | Dealing::RoundRobin(_), &[only]) = (dealing, &unit.loops[..]) else {
                return None;
            };
            let found = &list.loops[only];
            let ((start, step), counter) = (found.progress.clone()?, found.position.as_symbol()?);
            let [Cond::AtLeastZero(slack)] = &unit.entered_if[..] else { return None };
            let (weight, rest) = slack.linear_in(counter)?;
            let room = rest.plus_scaled(&start, weight);
            let is_plain = weight == -step.signum() && !room.is_too_large();
            (!self.is_also_vector(scope.unit?) && is_plain && list.symbols.born(&room) < stamp)
                .then(|| ((dealing, room, step.abs()), found.iteration.clone()))
        };
        let (first, second) = (dealing(x)?, dealing(y)?);
        (first.0 == second.0).then_some((first.1, second.1))
    }

    /// Inside the construct only the copying in and out names the original, and OpenMP orders those.
    fn both_copy_last_private(&self, work: usize, a: &Access, b: &Access) -> bool {
        let parts = a.context.scopes.iter().filter(|scope| self.is_same_directive(scope.instance, work));
        let mut pairs = parts.flat_map(|scope| &self.list.instances[scope.instance].construct.last_private);
        let outside_units =
            |access: &Access| access.context.scope_of(work).is_some_and(|scope| scope.unit.is_none());
        a.named == b.named
            && outside_units(a)
            && outside_units(b)
            && pairs.any(|pair| Some(pair.1) == a.named)
    }

    /// Given one pass through the loop, must threads that meet at `a` and `b` be in one iteration?
    fn keeps_in_step(&self, team: usize, level: usize, id: usize, a: &Access, b: &Access) -> bool {
        let found = &self.list.loops[id];
        if self.list.teams(&found.context).next_back() != Some(team) {
            return false;
        }
        let [first, second, last] = [&a.context.phases[level], &b.context.phases[level], &found.last_phases]
            .map(|phases| self.expanded(phases, found.stamp));
        let runs_into = |earlier: &BTreeSet<Phase>, later: &BTreeSet<Phase>| {
            later.contains(&Phase::Iteration(id)) && !earlier.is_disjoint(&last)
        };
        !runs_into(&first, &second) && !runs_into(&second, &first)
    }

    /// Adds what may come before the iterations of the loops younger than `stamp`.
    fn expanded(&self, phases: &BTreeSet<Phase>, stamp: Stamp) -> BTreeSet<Phase> {
        let (mut all, mut pending) = (BTreeSet::new(), Vec::from_iter(phases));
        while let Some(&phase) = pending.pop() {
            if let (true, Phase::Iteration(id)) = (all.insert(phase), phase)
                && self.list.loops[id].stamp > stamp
            {
                let found = &self.list.loops[id];
                pending.extend(found.context.phases.last().into_iter().flatten().chain(&found.last_phases));
            }
        }
        all
    }
}
