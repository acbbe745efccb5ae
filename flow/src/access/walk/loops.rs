//! Loops. The body is walked once, with a fresh symbol for each scalar that it changes. Where the
//! walk shows that a scalar grows by a fixed step, its symbol is then tied to the iteration.

use std::collections::BTreeSet;
use std::rc::Rc;

use itertools::Itertools;
use presv_ir::{BlockId, Scalar, VarId};
use presv_logic::affine::{Affine, Cond, Symbol};

use super::state::{Cell, State};
use super::{PointerGuess, Walker};
use crate::access::memory::{ObjectId, ObjectKind, Value};
use crate::access::shape::{LoopShape, Shape};
use crate::access::{Count, Loop, ObstacleKind, OutOfTime, Phase, Stamp};

/// A scalar variable that the loop may change.
struct Changed {
    var: VarId,
    object: ObjectId,
    before: Cell,
    /// At the start of some iteration.
    during: Value,
    symbol: Symbol,
    guess: PointerGuess,
}

impl Walker<'_> {
    pub fn walk_loop(&mut self, shape: &Shape, found: &LoopShape) -> Result<(), OutOfTime> {
        let Some(mut state) = self.arrive(found.header) else { return Ok(()) };
        if found.effects.directives {
            self.enter_loop_of_directives(&mut state, &found.effects);
        }
        if self.request.everything || self.is_watching(&state) {
            self.name_inputs_of(&mut state, &found.effects);
        }
        self.list.symbols.tick();
        let (id, stamp, entry) = (self.list.loops.len(), self.list.symbols.tick(), state.context.clone());
        let iteration = self.list.symbols.fresh(None, Vec::new(), false);
        self.list.symbols[iteration].facts.push(Cond::at_least_zero(iteration.into()));
        let (function, outer) = (self.frame().function, self.loops.clone());
        self.list.loops.push(Loop {
            function,
            header: found.header,
            stamp,
            context: entry.clone(),
            outer: outer.clone(),
            iteration: iteration.into(),
            position: iteration.into(),
            progress: None,
            inductions: Vec::new(),
            test: None,
            count: None,
            repeats_if: None,
            has_one_exit: found.only_exit.is_some_and(|(from, _)| from == found.header),
            last_phases: BTreeSet::new(),
        });
        let changed = self.generalise(&mut state, found, stamp);
        if let Some(phases) = state.context_mut().phases.last_mut() {
            *phases = BTreeSet::from([Phase::Iteration(id)]);
        }

        self.loops = outer.iter().copied().chain([id]).collect::<Rc<[_]>>();
        self.frame().exits.extend(found.only_exit.map(|edge| (edge, entry.path.len())));
        self.send(found.header, state);
        self.walk_members(shape, &found.members)?;
        let next = self.arrive(found.header);
        self.loops = outer;

        let Some(next) = next else {
            self.list.symbols[iteration].facts.push(Cond::zero(iteration.into()));
            for scalar in changed.iter().filter(|scalar| scalar.guess == PointerGuess::Moves) {
                self.tie(id, scalar, Some(scalar.during.clone()), false);
            }
            changed
                .iter()
                .for_each(|scalar| self.note_sources(scalar, Some(&scalar.during), iteration, false));
            return Ok(());
        };
        if !entry.locks.iter().all(|lock| next.context.locks.contains(lock)) {
            let span = shape.body[found.header].terminator_span;
            self.obstruct(
                &next,
                span,
                ObstacleKind::Unmodelled,
                "a lock that a loop gives up is not modelled",
            );
        }
        self.list.markers_crossed |= entry.scopes != next.context.scopes;
        let repeats_if = next.context.path.get(entry.path.len()..).unwrap_or_default().to_vec();
        self.list.symbols[iteration].from = repeats_if.iter().flat_map(Cond::symbols).collect();
        self.list.loops[id].repeats_if = Some(repeats_if);
        self.list.loops[id].last_phases = next.context.phases.last().cloned().unwrap_or_default();
        let counter = shape.body.loops.iter().find(|it| it.header == found.header).and_then(|it| it.counter);
        let after = |scalar: &Changed| {
            next.cells
                .get(&(scalar.object, 0))
                .filter(|cell| cell.ty == scalar.before.ty)
                .map(|cell| cell.value.clone())
        };
        let is_counter = |var| {
            let mut open = entry.scopes.iter().filter(|scope| scope.unit.is_none());
            Some(var) == counter
                || open.any(|it| self.list.instances[it.instance].construct.counters.contains(&var))
        };
        let counters: Vec<_> = changed.iter().filter(|scalar| is_counter(scalar.var)).collect();
        self.list.loops[id].count =
            counters.into_iter().find_map(|scalar| self.count_by(id, scalar, after(scalar)?));
        for scalar in changed.iter().sorted_by_key(|scalar| Some(scalar.var) != counter) {
            let varies = after(scalar).is_none() && self.may_vary(&next, scalar.object);
            self.note_sources(scalar, after(scalar).as_ref(), iteration, varies);
            if scalar.guess == PointerGuess::Moves {
                self.tie(id, scalar, after(scalar), true);
            }
        }
        let swapped: Vec<_> = changed.iter().filter(|scalar| scalar.guess == PointerGuess::Swaps).collect();
        let afterwards: Option<Vec<_>> = swapped.iter().map(|scalar| after(scalar)).collect();
        if !afterwards.is_some_and(|values| self.are_swapped(&swapped, &values)) {
            swapped.iter().for_each(|scalar| self.learn(id, scalar.var, PointerGuess::Anything));
        }
        Ok(())
    }

    /// Notes the condition of a branch, if it is the test at the start of the innermost loop.
    pub fn note_test(&mut self, state: &mut State, shape: &Shape, block: BlockId, holds: &Cond) {
        let at = (self.frame().function, block);
        let Some(&id) =
            self.loops.last().filter(|&&id| (self.list.loops[id].function, self.list.loops[id].header) == at)
        else {
            return;
        };
        let on_offsets =
            shape.body[block].terminator.operand().and_then(|test| self.pointer_test(state, test));
        let holds = on_offsets.unwrap_or_else(|| holds.clone());
        let stays_if =
            shape.loops.iter().find(|found| found.header == block).and_then(|found| found.stays_if);
        self.list.loops[id].test = stays_if.map(|outcome| if outcome { holds } else { holds.negated() });
    }

    /// The count of a loop, if its test is on this scalar, which has the value `after` one iteration.
    fn count_by(&mut self, id: usize, scalar: &Changed, after: Value) -> Option<Count> {
        let exact = self.list.symbols.unwrapped(after.form()).map_or_else(|| after.form().clone(), |it| it.0);
        let (test, step) = (self.list.loops[id].test.clone()?, &exact - scalar.during.form());
        let is_steady = !step.mentions(&scalar.symbol.into());
        self.count(&test, scalar.symbol, scalar.before.ty, scalar.before.value.form(), step)
            .filter(|_| is_steady)
    }

    /// Turns the state before a loop into one for the start of any iteration.
    fn generalise(&mut self, state: &mut State, found: &LoopShape, stamp: Stamp) -> Vec<Changed> {
        let before = state.cells.clone();
        self.forget(state, &found.effects, |_| true);
        let function = self.frame().function;
        let mut changed = Vec::new();
        for ((object, offset), before) in before {
            let var = self
                .list
                .objects
                .variable(object)
                .filter(|&var| self.summaries.program[var].ty.scalar().is_some());
            let Some(var) = var.filter(|_| offset == 0 && !state.cells.contains_key(&(object, 0))) else {
                continue;
            };
            let guess =
                self.guesses.pointers.get(&(function, found.header, var)).copied().unwrap_or_default();
            let symbol = self.list.symbols.fresh(before.ty.range(), Vec::new(), false);
            let during = match (&before.value, guess) {
                (Value::Number(_), _) => Value::Number(symbol.into()),
                (Value::Pointer(pointee, _), PointerGuess::Moves) => Value::Pointer(*pointee, symbol.into()),
                _ => self.named_by(symbol, Scalar::Pointer),
            };
            changed.push(Changed { var, object, before, during, symbol, guess });
        }
        let swaps = |scalar: &&mut Changed| scalar.guess == PointerGuess::Swaps;
        let starts: Vec<_> =
            changed.iter_mut().filter(swaps).map(|scalar| scalar.before.value.clone()).collect();
        let members = self.distinct_pointees(&starts);
        for scalar in changed.iter_mut().filter(swaps) {
            let Some(members) = members.clone() else {
                scalar.guess = PointerGuess::Anything;
                continue;
            };
            let kind = ObjectKind::OneOf { members, identity: scalar.symbol, group: Some(stamp) };
            scalar.during =
                Value::Pointer(self.list.objects.add(kind, stamp, true), scalar.before.value.form().clone());
        }
        for scalar in &changed {
            state
                .cells
                .insert((scalar.object, 0), Cell { value: scalar.during.clone(), ty: scalar.before.ty });
        }
        changed
    }

    /// The objects that these pointers may lead to, if no two lead to the same one.
    fn distinct_pointees(&self, pointers: &[Value]) -> Option<Vec<ObjectId>> {
        let objects = &self.list.objects;
        let pointee = |value: &Value| if let Value::Pointer(id, _) = value { Some(*id) } else { None };
        let pointees: Vec<_> = pointers.iter().map(pointee).collect::<Option<_>>()?;
        let members: Vec<_> = pointees.iter().map(|&id| objects.members(id)).collect::<Option<_>>()?;
        let distinct = pointees.iter().tuple_combinations().all(|(&a, &b)| !objects.may_overlap(a, b));
        distinct.then(|| members.into_iter().flatten().sorted().dedup().collect())
    }

    fn are_swapped(&self, swapped: &[&Changed], afterwards: &[Value]) -> bool {
        let before: Vec<_> = swapped.iter().map(|scalar| scalar.before.value.clone()).collect();
        let (Some(allowed), Some(reached)) =
            (self.distinct_pointees(&before), self.distinct_pointees(afterwards))
        else {
            return false;
        };
        reached.iter().all(|id| allowed.contains(id))
            && before.iter().zip(afterwards).all(|(a, b)| a.form() == b.form())
    }

    fn learn(&mut self, id: usize, var: VarId, guess: PointerGuess) {
        let Loop { function, header, .. } = self.list.loops[id];
        self.guesses.pointers.insert((function, header, var), guess);
        self.guessed_wrong = true;
    }

    fn note_sources(&mut self, scalar: &Changed, after: Option<&Value>, iteration: Symbol, varies: bool) {
        let values = [&scalar.before.value].into_iter().chain(after);
        let from = values.flat_map(|value| value.symbols(&self.list.objects)).chain([iteration]).collect();
        let info = &mut self.list.symbols[scalar.symbol];
        (info.from, info.varies) = (from, varies);
    }

    /// Ties a scalar to the iteration, if its value `after` one is a fixed step further.
    fn tie(&mut self, id: usize, scalar: &Changed, after: Option<Value>, repeats: bool) {
        let after = match (&scalar.during, after) {
            (Value::Pointer(a, _), Some(Value::Pointer(b, offset))) if *a == b => offset,
            (Value::Pointer(start, _), Some(_)) if *start != self.nothing => {
                return self.learn(id, scalar.var, PointerGuess::Swaps);
            }
            (Value::Pointer(..), _) => return self.learn(id, scalar.var, PointerGuess::Anything),
            (_, Some(Value::Number(number))) if scalar.before.ty.is_integer() => number,
            _ => return,
        };
        let (symbols, found) = (&mut self.list.symbols, &mut self.list.loops[id]);
        let (own, start) = (Affine::from(scalar.symbol), scalar.before.value.form());
        let (after, wraps) =
            symbols.unwrapped(&after).map_or((after, None), |(exact, range)| (exact, Some(range)));
        let step = &after - &own;
        if step.is_too_large()
            || symbols.born(&step) >= found.stamp
            || wraps.is_some_and(|range| Some(range) != scalar.before.ty.range())
        {
            return;
        }
        let Some(mut reached) = step.times(&found.iteration).map(|distance| start + &distance) else {
            return;
        };
        if let Some(range) = wraps {
            reached = symbols.wrapped(&reached, range, &[]);
        }
        let stride = step.as_constant().filter(|&stride| stride != 0 && wraps.is_none() && repeats);
        found.inductions.push(scalar.symbol);
        let mut facts = vec![Cond::equal(&own, &reached)];
        if let (Some(stride), Some(iteration)) =
            (stride, found.position.as_symbol().filter(|_| found.position == found.iteration))
        {
            (found.position, found.progress) = (own.clone(), Some((start.clone(), stride)));
            if stride.abs() == 1 {
                // Most questions then need no column for the iteration, nor one for a `max` in the start.
                symbols[iteration].facts.append(&mut facts);
                facts.push(if stride > 0 { Cond::at_most(start, &own) } else { Cond::at_most(&own, start) });
            }
        }
        // On a path that is not taken, the start may lie outside the type.
        let info = &mut symbols[scalar.symbol];
        (info.facts, info.range) = (facts, None);
    }
}
