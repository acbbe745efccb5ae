//! Constructs, units, barriers and locks.

use std::collections::BTreeSet;
use std::rc::Rc;

use presv_ir::{Block, ConstructId, ConstructKind, Dealing, Marker, Scalar, Span};
use presv_logic::affine::{Affine, Cond};

use super::Walker;
use super::state::State;
use crate::access::effects::Effects;
use crate::access::memory::{ObjectKind, Value};
use crate::access::shape::Shape;
use crate::access::{
    AccessList, Instance, Lock, LockName, ObstacleKind, Phase, Promise, Scope, Stamp, SyncPoint, Unit,
};

const ORPHANED: &str = "a team that calls the function races on nothing outside its `for` and `sections` constructs, nor between them";

impl Walker<'_> {
    /// Walks a block that holds only this marker.
    pub fn pass_marker(&mut self, shape: &Shape, block: &Block, marker: Marker, mut state: State) {
        let next = block.terminator.successors();
        let scope = marker.construct().and_then(|id| self.scope_of(&state, id));
        match (marker, scope) {
            (Marker::Barrier, _) => self.barrier(&mut state, block.instrs[0].span),
            (Marker::Enter(id), _) if shape.has(Marker::Leave(id)) => self.enter(&mut state, shape, id),
            (Marker::Begin(id, number), Some(scope)) if shape.has(Marker::End(id, number)) => {
                let skipping = self.begin(&mut state, scope, number);
                next.get(1).into_iter().for_each(|&past_the_unit| self.send(past_the_unit, skipping.clone()));
            }
            (Marker::End(..), Some(scope)) if !self.end(&mut state, scope) => return,
            (Marker::End(..), Some(_)) => {}
            (Marker::Leave(_), Some(scope)) if scope + 1 == state.context.scopes.len() => {
                self.leave(&mut state)
            }
            _ => self.list.markers_crossed = true,
        }
        self.send(next[0], state);
    }

    /// Forgets what other threads may have changed.
    fn synchronise(&self, state: &mut State) {
        let teams: Vec<_> = self.list.teams(&state.context).collect();
        for team in teams {
            let Instance { effects, stamp, .. } = &self.list.instances[team];
            self.forget(state, effects, |born| born < *stamp);
        }
    }

    /// Prepares for a loop that holds directives: its barriers and units also lie before its start.
    pub fn enter_loop_of_directives(&self, state: &mut State, effects: &Effects) {
        let Some(team) = self.list.teams(&state.context).next_back() else { return };
        let work = self.list.work_of(team, &state.context);
        if work.is_none() {
            self.synchronise(state);
        }
        if work.is_none_or(|work| work.unit.is_none()) {
            self.unwrite(state, effects, self.list.instances[team].stamp);
        }
    }

    /// Takes the objects born from `since` on that such code may write to be unwritten by this unit.
    fn unwrite(&self, state: &mut State, effects: &Effects, since: Stamp) {
        let objects = &self.list.objects;
        state.unwritten_if.retain(|&id, _| {
            objects[id].born < since || !objects.may_change(id, None, effects, self.summaries)
        });
    }

    pub fn acquire(&mut self, state: &mut State, span: Span, name: LockName) {
        let may_deadlock = name != LockName::Atomic && !state.context.locks.is_empty();
        if may_deadlock && self.request.promise == Promise::SameResult && self.is_watching(state) {
            self.obstruct(
                state,
                span,
                ObstacleKind::Unmodelled,
                "a lock taken under another may deadlock, which is not modelled",
            );
        }
        self.synchronise(state);
        let since = self.list.symbols.tick();
        state.context_mut().locks.push(Lock { name, since });
    }

    /// Gives up the lock at this address, or every lock that it might be.
    pub fn release_lock(&mut self, state: &mut State, address: Option<&Value>) {
        let locks = &mut state.context_mut().locks;
        let is_it = |lock: &Lock| matches!((&lock.name, address), (LockName::At(a, x), Some(Value::Pointer(b, y))) if a == b && x == y);
        match locks.iter().rposition(is_it) {
            Some(position) => drop(locks.remove(position)),
            None => locks.retain(|lock| !matches!(lock.name, LockName::At(..))),
        }
    }

    /// The position among the scopes of a construct of the innermost frame.
    fn scope_of(&mut self, state: &State, id: ConstructId) -> Option<usize> {
        let born = self.frame().born;
        state.context.scopes.iter().rposition(|scope| {
            let instance = &self.list.instances[scope.instance];
            instance.stamp > born && instance.id == id
        })
    }

    fn enter(&mut self, state: &mut State, shape: &Shape, id: ConstructId) {
        let (construct, (effects, unit_effects)) = (&shape.body[id], &shape.constructs[id.index()]);
        let team = self.list.teams(&state.context).next_back();
        let (is_team, most_threads) = match construct.kind {
            ConstructKind::Parallel { threads } => (true, threads),
            // Some caller's team may run it, unless there is no caller.
            ConstructKind::For { .. } | ConstructKind::Sections { .. } => {
                (team.is_none() && !self.starts_program(), None)
            }
            _ => (false, None),
        };
        if is_team && !matches!(construct.kind, ConstructKind::Parallel { .. }) {
            self.list.assumptions.insert(ORPHANED);
        }
        self.name_inputs_of(state, effects);
        construct.counts.iter().for_each(|count| self.demand_positive(state, count, construct.span));
        let asked = construct.team_size.as_ref().map(|size| self.silently(state, size));
        let symbols = &mut self.list.symbols;
        let most_threads = most_threads.map_or(i32::MAX.into(), |count| i128::from(count.max(1)));
        let size = is_team.then(|| {
            let size = symbols.fresh(Some((1, most_threads)), Vec::new(), false);
            let limited = |asked: Affine| {
                Cond::any([Cond::at_most(&asked, &0.into()), Cond::at_most(&size.into(), &asked)])
            };
            symbols[size].facts.extend(asked.map(limited));
            Affine::from(size)
        });
        symbols.tick();
        let stamp = symbols.tick();
        let thread = size.as_ref().map(|size| {
            let number = symbols.fresh(Some((0, most_threads - 1)), Vec::new(), true);
            symbols[number].facts =
                vec![Cond::at_least_zero(number.into()), Cond::less(&number.into(), size)];
            Affine::from(number)
        });
        let mut reduced = Vec::new();
        for clause in &construct.reductions {
            let object = self.object_of(clause.var);
            let start =
                state.cells.get(&(object, 0)).map(|cell| self.list.symbols.interval(cell.value.form()));
            let ty = self.summaries.program[clause.var].ty.scalar();
            let is_flag =
                ty == Some(Scalar::Bool) || (ty.is_some() && start.is_some_and(|start| start.within(0, 1)));
            reduced.push((object, is_flag));
            state.cells.retain(|key, _| key.0 != object);
        }
        let instance = Instance {
            function: self.frame().function,
            effects: Rc::new(effects.clone()),
            id,
            construct: construct.clone(),
            stamp,
            context: state.context.clone(),
            loops: self.loops.clone(),
            thread,
            arguments_overlap: self.frame().arguments_overlap,
            reduced,
            accesses: Vec::new(),
        };
        if !is_team && (instance.shares_work() || construct.kind == ConstructKind::Master) {
            self.refuse_nesting(state, construct.span);
        }
        if is_team || instance.shares_work() || instance.is_vector() {
            self.privatise(&instance);
        }
        let context = state.context_mut();
        context.scopes.push(Scope { instance: self.list.instances.len(), unit: None });
        context.phases.extend(is_team.then(|| BTreeSet::from([Phase::After(stamp)])));
        self.list.instances.push(instance);
        self.instance_facts.push((Rc::new(unit_effects.clone()), size));
        match &construct.kind {
            ConstructKind::Critical { name } => {
                self.acquire(state, construct.span, LockName::Critical(name.clone()))
            }
            ConstructKind::Atomic => self.acquire(state, construct.span, LockName::Atomic),
            ConstructKind::Ordered => self.acquire(state, construct.span, LockName::Ordered),
            _ => {}
        }
    }

    /// Gives the private variables objects that are younger than the construct.
    fn privatise(&mut self, instance: &Instance) {
        for &var in &instance.construct.private {
            let variable = &self.summaries.program[var];
            let is_renamed_by_compiler =
                instance.construct.kind == ConstructKind::Ivdep && variable.ty.scalar().is_some();
            if !variable.is_static() && !is_renamed_by_compiler {
                let copy = self.list.objects.add(
                    ObjectKind::Variable(var),
                    instance.stamp,
                    self.summaries.is_exposed(var),
                );
                self.frame().objects.insert(var, copy);
            }
        }
    }

    /// Work can be shared out, and a barrier passed, only directly in a team.
    fn refuse_nesting(&mut self, state: &State, span: Span) {
        let Some(innermost) = state.context.scopes.last() else { return };
        let is_direct =
            matches!(self.list.instances[innermost.instance].construct.kind, ConstructKind::Parallel { .. });
        if !is_direct && self.is_watching(state) {
            self.obstruct(
                state,
                span,
                ObstacleKind::Unmodelled,
                "this directive is inside a construct that not every thread runs",
            );
        }
    }

    /// Enters a unit, and gives the state of a thread that may or may not have run it.
    fn begin(&mut self, state: &mut State, position: usize, number: u32) -> State {
        let id = state.context.scopes[position].instance;
        let instance = self.list.instances[id].clone();
        let team = self.list.teams(&state.context).next_back();
        let mut counters = Vec::new();
        for &var in
            instance.construct.counters.iter().filter(|_| instance.construct.kind != ConstructKind::Ivdep)
        {
            let object = self.object_of(var);
            let value = state.cells.get(&(object, 0)).map(|cell| cell.value.form().clone());
            counters.push((
                object,
                value.unwrap_or_else(|| self.list.symbols.fresh(None, Vec::new(), true).into()),
            ));
        }
        if let Some(team) = team.filter(|_| instance.shares_work()) {
            self.list.sync_points.push(SyncPoint {
                team,
                context: state.context.clone(),
                loops: self.loops.clone(),
                span: instance.construct.span,
            });
        }
        let (mut skipping, effects) = (state.clone(), self.instance_facts[id].0.clone());
        if instance.construct.kind != ConstructKind::Ivdep {
            let owner = team
                .filter(|_| !instance.is_vector())
                .map_or(instance.stamp, |team| self.list.instances[team].stamp);
            self.forget(state, &effects, |born| born >= owner);
            self.unwrite(state, &effects, owner);
            skipping = state.clone();
            self.forget(&mut skipping, &effects, |_| true);
        }
        let dealt = self.dealt(&instance, team);
        self.list.units.push(Unit {
            dealt,
            instance: id,
            number,
            stamp: self.list.symbols.tick(),
            loops: self.loops.get(instance.loops.len()..).unwrap_or_default().to_vec(),
            counters,
            entered_if: state.context.path.get(instance.context.path.len()..).unwrap_or_default().to_vec(),
            leaves_unwritten: Vec::new(),
        });
        state.context_mut().scopes[position].unit = Some(self.list.units.len() - 1);
        if let Some(thread) = team.and_then(|team| self.list.instances[team].thread.clone())
            && instance.construct.kind == ConstructKind::Master
        {
            state.assume(&Cond::zero(thread));
        }
        skipping
    }

    /// See [`Unit::dealt`]. One thread runs all of a chunk. Under a static schedule it also runs, in
    /// order, the chunks whose numbers agree modulo the size of the team, which may be less than was asked.
    fn dealt(&mut self, instance: &Instance, team: Option<usize>) -> Option<Vec<Affine>> {
        const LARGEST_TEAM: u32 = 8;
        let dealing = instance.construct.dealing()?;
        let (Dealing::RoundRobin(size) | Dealing::Chunks(size), &[only]) =
            (dealing, self.loops.get(instance.loops.len()..)?)
        else {
            return None;
        };
        let AccessList { symbols, loops, instances, .. } = &mut self.list;
        let chunk = symbols.floor(&loops[only].iteration, size.into());
        match (dealing, &instances[team?].construct.kind) {
            (Dealing::RoundRobin(_), &ConstructKind::Parallel { threads: Some(most @ 2..=LARGEST_TEAM) }) => {
                Some(
                    (2..=most.into())
                        .map(|size| chunk.plus_scaled(&symbols.floor(&chunk, size), -size))
                        .collect(),
                )
            }
            _ => (size > 1).then(|| vec![chunk]),
        }
    }

    /// Says whether the walk goes on from here. It need not where the edge past the unit covers it.
    fn end(&mut self, state: &mut State, position: usize) -> bool {
        let Scope { instance, unit } = state.context.scopes[position];
        let Instance { construct, context, .. } = self.list.instances[instance].clone();
        if state.context.locks != context.locks {
            self.obstruct(
                state,
                construct.span,
                ObstacleKind::Unmodelled,
                "a lock that outlasts an iteration or a section is not modelled",
            );
        }
        for &(copy, _) in &construct.last_private {
            let copy = self.object_of(copy);
            let when = state.context.path.iter().cloned().chain([state.unwritten_if(copy)]).collect();
            unit.into_iter()
                .for_each(|unit| self.list.units[unit].leaves_unwritten.push((copy, Vec::clone(&when))));
        }
        state.context_mut().scopes[position].unit = None;
        construct.kind == ConstructKind::Ivdep
    }

    fn leave(&mut self, state: &mut State) {
        let Some(Scope { instance: id, .. }) = state.context_mut().scopes.pop() else { return };
        let Instance { construct, context, thread, stamp, effects, .. } = self.list.instances[id].clone();
        if thread.is_some() {
            if state.context.locks != context.locks {
                self.obstruct(
                    state,
                    construct.span,
                    ObstacleKind::Unmodelled,
                    "a lock that outlasts its team is not modelled",
                );
            }
            self.forget(state, &effects, |_| true);
            state.context_mut().phases.pop();
            state.shorten_path(context.path.len());
            return;
        }
        match construct.kind {
            ConstructKind::For { nowait, .. }
            | ConstructKind::Sections { nowait }
            | ConstructKind::Single { nowait } => {
                state.shorten_path(context.path.len());
                if !nowait {
                    self.barrier(state, construct.span);
                }
            }
            ConstructKind::Critical { .. } | ConstructKind::Atomic | ConstructKind::Ordered => {
                state
                    .context_mut()
                    .locks
                    .retain(|lock| lock.since < stamp || matches!(lock.name, LockName::At(..)));
            }
            _ => {}
        }
    }

    fn barrier(&mut self, state: &mut State, span: Span) {
        let Some(team) = self.list.teams(&state.context).next_back() else { return };
        self.refuse_nesting(state, span);
        if self.request.promise == Promise::SameResult && !state.context.locks.is_empty() {
            self.obstruct(
                state,
                span,
                ObstacleKind::Unmodelled,
                "a barrier under a lock may deadlock, which is not modelled",
            );
        }
        self.list.sync_points.push(SyncPoint {
            team,
            context: state.context.clone(),
            loops: self.loops.clone(),
            span,
        });
        self.synchronise(state);
        let phase = Phase::After(self.list.symbols.tick());
        state
            .context_mut()
            .phases
            .last_mut()
            .into_iter()
            .for_each(|phases| *phases = BTreeSet::from([phase]));
    }
}
