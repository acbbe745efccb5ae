//! Calls: inlined when that can matter, and otherwise known by their effects.

use std::rc::Rc;

use itertools::Itertools;
use presv_ir::{Callee, Expr, FunctionId, Place, Scalar, Span, VarId};
use presv_logic::poly::{Origin, OutOfTime, Poly};

use super::LockName;
use super::effects::{Effects, addressed, known};
use super::eval::NO_OVERLAP;
use super::library::{Known, Role};
use super::memory::{Address, ObjectKind, Value};
use super::shape::Shape;
use super::state::{Cell, State};
use super::walk::Walker;
use crate::problem::Cause;
use crate::race::Promise;

/// After this many steps nothing more is inlined.
const MOST_STEPS: usize = 200_000;
const DEEPEST_CALL: usize = 64;
/// A function of at most this many instructions is inlined for the sake of its result.
const SMALL: usize = 300;

impl Walker<'_> {
    /// Says whether the call returns.
    pub fn call(
        &mut self,
        state: &mut State,
        span: Span,
        result: Option<VarId>,
        callee: &Callee,
        arguments: &[Expr],
    ) -> Result<bool, OutOfTime> {
        let program = self.catalogue.program;
        let values: Vec<_> = arguments.iter().map(|argument| self.eval(state, argument)).collect();
        let ty = result.and_then(|var| program[var].ty.scalar());
        let value = match (callee, known(program, callee)) {
            (Callee::Function(id), Some(known)) => {
                self.call_library(state, span, (&program[*id].name, known), arguments, &values, ty)
            }
            (&Callee::Function(id), None) if program[id].body.is_some() => {
                match self.shape_to_inline(state, id) {
                    Some(shape) => {
                        let Some((after, cell)) =
                            self.inline(std::mem::take(state), id, shape, arguments, values)?
                        else {
                            return Ok(false);
                        };
                        *state = after;
                        cell.filter(|cell| Some(cell.ty) == ty).map(|cell| cell.value)
                    }
                    None => {
                        self.summarise(state, span, id);
                        None
                    }
                }
            }
            _ => self.call_unknown(state, span, callee, ty),
        };
        if let (Some(var), Some(ty)) = (result, ty) {
            let value = value.unwrap_or_else(|| self.unknown(ty, Vec::new(), true));
            let address =
                Address::at(self.object_of(var), Poly::default(), Some(i128::from(ty.size()).into()));
            self.list(state, &address, Some(ty), true, Some(&Place::var(var, span)), span);
            self.store(state, &address, Some(Cell { value, ty }));
        }
        Ok(true)
    }

    fn shape_to_inline(&self, state: &State, callee: FunctionId) -> Option<Rc<Shape>> {
        let (program, summary) = (self.catalogue.program, self.catalogue.summary(callee));
        let matters = summary.directives
            || self.is_watching(state)
            || (summary.size <= SMALL && self.steps < MOST_STEPS / 4);
        let can = self.steps < MOST_STEPS
            && self.frames.len() < DEEPEST_CALL
            && self.frames.iter().all(|frame| frame.function != callee)
            && program[callee].parameters.iter().all(|&var| program[var].ty.scalar().is_some());
        (matters && can).then(|| self.catalogue.shape(callee))?.filter(|shape| shape.is_reducible)
    }

    /// The state after the call and its result, if it returns.
    fn inline(
        &mut self,
        mut state: State,
        callee: FunctionId,
        shape: Rc<Shape>,
        arguments: &[Expr],
        mut values: Vec<Value>,
    ) -> Result<Option<(State, Option<Cell>)>, OutOfTime> {
        let summary = self.catalogue.summary(callee);
        let separated = summary.directives && state.context.scopes.is_empty() && self.separate(&mut values);
        let pointees = values
            .iter()
            .filter_map(|value| if let Value::Pointer(id, _) = value { Some(*id) } else { None });
        let objects = &self.survey.objects;
        let names_too = |id| {
            objects
                .variable(id)
                .is_some_and(|var| summary.read.contains(&var) || summary.assigned.contains(&var))
        };
        let overlap =
            pointees.clone().any(|id| objects.members(id).is_none_or(|ids| ids.into_iter().any(names_too)))
                || pointees.tuple_combinations().any(|(a, b)| objects.may_overlap(a, b))
                || self.frame().arguments_overlap;
        self.push_frame(callee, shape);
        self.frame().arguments_overlap = overlap;
        let program = self.catalogue.program;
        for ((&var, argument), value) in program[callee].parameters.iter().zip(arguments).zip(values) {
            state.cells.insert((self.object_of(var), 0), Cell { value, ty: argument.ty });
        }
        let after = self.walk_body(state)?;
        let (Some(frame), Some(mut after)) = (self.frames.pop(), after) else { return Ok(None) };
        let result = after.cells.remove(&(frame.result, 0));
        let objects = &self.survey.objects;
        let outlives = |&id: &_| objects[id].born < frame.born || objects.variable(id).is_none();
        after.cells.retain(|key, _| outlives(&key.0));
        after.unwritten_if.retain(|id, _| outlives(id));
        if separated {
            self.forget(&mut after, &summary, |_| true);
        }
        Ok(Some((after, result)))
    }

    /// Assumes of arguments that cannot be traced what is assumed of any function's parameters.
    fn separate(&mut self, values: &mut [Value]) -> bool {
        let mut replaced = Vec::new();
        for value in values {
            let Value::Pointer(object, _) = value else { continue };
            let ObjectKind::Unknown { delivered, .. } = self.survey.objects[*object].kind else { continue };
            if delivered || self.task.promise == Promise::SameResult {
                if replaced.iter().all(|&(old, _)| old != *object) {
                    replaced.push((*object, self.survey.objects.add(ObjectKind::Input, 0, true)));
                    self.survey.assumptions.insert(NO_OVERLAP);
                }
                *object = replaced.iter().find(|pair| pair.0 == *object).map_or(*object, |pair| pair.1);
            }
        }
        !replaced.is_empty()
    }

    fn summarise(&mut self, state: &mut State, span: Span, callee: FunctionId) {
        let effects = self.catalogue.summary(callee);
        self.survey.summarised.get_or_insert(span);
        if effects.directives || (self.is_watching(state) && (effects.anything || effects.calls_library)) {
            let name = &self.catalogue.program[callee].name;
            let what = format!(
                "this call of `{name}` is not modelled: it is recursive, too large or jumps into a loop"
            );
            self.obstruct(state, span, Cause::OutOfScope, what);
        }
        if self.is_watching(state) {
            for (vars, writes) in [(&effects.read, false), (&effects.assigned, true)] {
                for &var in vars {
                    let address = Address::at(self.object_of(var), Poly::default(), None);
                    self.list(state, &address, None, writes, None, span);
                }
            }
            if effects.loads_through_pointers || !effects.stored.is_empty() {
                let anywhere = self.behind(&Value::Number(Poly::default()));
                self.list(state, &anywhere, None, !effects.stored.is_empty(), None, span);
            }
        }
        self.forget(state, &effects, |_| true);
    }

    fn call_unknown(
        &mut self,
        state: &mut State,
        span: Span,
        callee: &Callee,
        ty: Option<Scalar>,
    ) -> Option<Value> {
        let what = match callee {
            Callee::Function(id) => {
                format!("`{}` has no body, so it may have effects", self.catalogue.program[*id].name)
            }
            Callee::Pointer(pointer) => {
                self.eval(state, pointer);
                "a call through a pointer is not modelled".to_owned()
            }
        };
        if self.is_watching(state) {
            self.obstruct(state, span, Cause::Race, what);
        }
        self.forget(state, &Effects { anything: true, ..Effects::default() }, |_| true);
        if ty? != Scalar::Pointer {
            return Some(self.delivered(ty?));
        }
        let identity = self.survey.symbols.fresh(None, Vec::new(), true);
        let kind = ObjectKind::Unknown { identity, delivered: matches!(callee, Callee::Function(_)) };
        let born = self.survey.symbols.tick();
        Some(Value::Pointer(self.survey.objects.add(kind, born, true), Poly::default()))
    }

    fn call_library(
        &mut self,
        state: &mut State,
        span: Span,
        (name, known): (&str, Known),
        arguments: &[Expr],
        values: &[Value],
        ty: Option<Scalar>,
    ) -> Option<Value> {
        let length = values.last().filter(|_| known.role == Role::Bytes);
        let size = length.map(|length| self.unwrapped(state, length.poly().clone()));
        // Reads come first, so that a copy onto itself counts as reading what was there.
        for writes in [false, true] {
            for (position, value) in values.iter().enumerate() {
                let touches = if writes { known.writes(position) } else { known.reads(position) };
                if touches && matches!(value, Value::Pointer(..)) {
                    let address = Address { size: size.clone(), ..self.behind(value) };
                    let place = addressed(&arguments[position]);
                    self.list(state, &address, None, writes, place, span);
                    if writes {
                        self.write_for_library(state, name, known, address, place);
                    }
                }
            }
        }
        self.note_effect(state, span, name, known.role);
        let team = self.survey.teams(&state.context).next_back();
        match (known.role, values.first()) {
            (Role::Allocates, _) if ty == Some(Scalar::Pointer) => Some(self.allocate()),
            (Role::ThreadNumber, _) => self.survey.instances[team?].thread.clone().map(Value::Number),
            (Role::TeamSize, _) => self.instance_facts[team?].2.clone().map(Value::Number),
            (Role::Lock, Some(Value::Pointer(object, offset))) => {
                self.acquire(state, span, LockName::At(*object, offset.clone()));
                None
            }
            (Role::Unlock, lock) => {
                self.release_lock(state, lock);
                None
            }
            _ => ty.filter(|ty| *ty != Scalar::Pointer).map(|ty| self.delivered(ty)),
        }
    }

    fn write_for_library(
        &mut self,
        state: &mut State,
        name: &str,
        known: Known,
        address: Address,
        place: Option<&Place>,
    ) {
        let ty = place.and_then(Place::as_var).and_then(|var| self.catalogue.program[var].ty.scalar());
        let value = match ty {
            Some(Scalar::Pointer) if name == "posix_memalign" => Some(self.allocate()),
            Some(ty) if known.role != Role::Bytes && ty.is_integer() => Some(self.delivered(ty)),
            _ => None,
        };
        self.store(state, &address, value.zip(ty).map(|(value, ty)| Cell { value, ty }));
    }

    fn note_effect(&mut self, state: &State, span: Span, name: &str, role: Role) {
        let order_matters = self.task.promise == Promise::SameResult;
        match role {
            Role::Stops if order_matters && self.is_watching(state) => {
                self.obstruct(
                    state,
                    span,
                    Cause::Race,
                    format!("`{name}` may end the program while other threads work"),
                );
            }
            Role::ThreadNumber | Role::TeamSize if order_matters && self.is_watching(state) => {
                self.obstruct(
                    state,
                    span,
                    Cause::Race,
                    format!("the result of `{name}` depends on the schedule"),
                );
            }
            Role::Unlocked | Role::Effect if order_matters || role == Role::Unlocked => {
                self.list(state, &Address::at(self.world, Poly::default(), None), None, true, None, span);
            }
            _ => {}
        }
    }

    fn allocate(&mut self) -> Value {
        let born = self.survey.symbols.tick();
        Value::Pointer(self.survey.objects.add(ObjectKind::Heap, born, true), Poly::default())
    }

    fn delivered(&mut self, ty: Scalar) -> Value {
        let atom = self.survey.symbols.fresh(ty.range(), Vec::new(), true);
        if ty.is_integer() {
            self.survey.symbols[atom].origin = Origin::Delivered(ty);
            self.survey.delivered.push(atom);
        }
        Value::Number(atom.into())
    }
}
