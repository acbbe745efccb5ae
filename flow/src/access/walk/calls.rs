//! Calls: inlined when that can matter, and otherwise known by their effects.

use std::rc::Rc;

use itertools::Itertools;
use presv_ir::library::Role;
use presv_ir::{Callee, Expr, FunctionId, Place, Scalar, Span, VarId};
use presv_logic::affine::Affine;

use super::Walker;
use super::eval::OVERLAP;
use super::state::{Cell, State};
use crate::access::effects::{Effects, known};
use crate::access::memory::{Address, ObjectKind, Value};
use crate::access::shape::Shape;
use crate::access::{ObstacleKind, Origin, OutOfTime};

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
        let program = self.summaries.program;
        let values: Vec<_> = arguments.iter().map(|argument| self.eval(state, argument)).collect();
        let ty = result.and_then(|var| program[var].ty.scalar());
        let value = match (callee, known(program, callee)) {
            (_, Some(known))
                if known.role == Role::Stops && state.context.scopes.is_empty() && self.loops.is_empty() =>
            {
                return Ok(false);
            }
            (_, Some(known)) => self.call_library(state, span, known, arguments, &values, ty),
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
                        self.summarise(state, span, id, values);
                        None
                    }
                }
            }
            _ => self.call_unknown(state, span, callee, ty),
        };
        if let (Some(var), Some(ty)) = (result, ty) {
            let value = value.unwrap_or_else(|| self.unknown(ty, Vec::new(), true));
            let address =
                Address::at(self.object_of(var), Affine::default(), Some(i128::from(ty.size()).into()));
            self.record(state, &address, Some(ty), true, Some(&Place::var(var, span)), span);
            self.store(state, &address, Some(Cell { value, ty }));
        }
        Ok(true)
    }

    fn shape_to_inline(&self, state: &State, callee: FunctionId) -> Option<Rc<Shape>> {
        let (program, summary) = (self.summaries.program, self.summaries.summary(callee));
        let matters = summary.directives
            || self.is_watching(state)
            || (summary.size <= SMALL && self.steps < MOST_STEPS / 4);
        let can = self.steps < MOST_STEPS
            && self.frames.len() < DEEPEST_CALL
            && self.frames.iter().all(|frame| frame.function != callee)
            && program[callee].parameters.iter().all(|&var| program[var].ty.scalar().is_some());
        (matters && can).then(|| self.summaries.shape(callee))?.filter(|shape| shape.is_reducible)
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
        let summary = self.summaries.summary(callee);
        let separated = summary.directives && state.context.scopes.is_empty() && self.separate(&mut values);
        let overlap = self.may_overlap(&values, &summary);
        self.push_frame(callee, shape);
        self.frame().arguments_overlap = overlap;
        let program = self.summaries.program;
        for ((&var, argument), value) in program[callee].parameters.iter().zip(arguments).zip(values) {
            state.cells.insert((self.object_of(var), 0), Cell { value, ty: argument.ty });
        }
        let after = self.walk_body(state)?;
        let (Some(frame), Some(mut after)) = (self.frames.pop(), after) else { return Ok(None) };
        let result = after.cells.remove(&(frame.result, 0));
        let objects = &self.list.objects;
        let outlives = |&id: &_| objects[id].born < frame.born || objects.variable(id).is_none();
        after.cells.retain(|key, _| outlives(&key.0));
        after.unwritten_if.retain(|id, _| outlives(id));
        if separated {
            self.forget(&mut after, &summary, |_| true);
        }
        Ok(Some((after, result)))
    }

    /// May a callee with these effects reach one object in two ways?
    fn may_overlap(&mut self, arguments: &[Value], callee: &Effects) -> bool {
        let pointees = arguments
            .iter()
            .filter_map(|value| if let Value::Pointer(id, _) = value { Some(*id) } else { None });
        let objects = &self.list.objects;
        let names_too = |id| {
            objects
                .variable(id)
                .is_some_and(|var| callee.read.contains(&var) || callee.assigned.contains(&var))
        };
        pointees.clone().any(|id| objects.members(id).is_none_or(|ids| ids.into_iter().any(names_too)))
            || pointees.tuple_combinations().any(|(a, b)| objects.may_overlap(a, b))
            || self.frame().arguments_overlap
    }

    /// Treats the arguments that came from outside the file as it does any function's parameters.
    fn separate(&mut self, values: &mut [Value]) -> bool {
        let mut replaced = Vec::new();
        for value in values {
            let Value::Pointer(object, _) = value else { continue };
            if let ObjectKind::Unknown { delivered: true, .. } = self.list.objects[*object].kind {
                if replaced.iter().all(|&(old, _)| old != *object) {
                    replaced.push((*object, self.list.objects.add(ObjectKind::Input, 0, true)));
                    self.list.assumptions.insert(OVERLAP);
                }
                *object = replaced.iter().find(|pair| pair.0 == *object).map_or(*object, |pair| pair.1);
            }
        }
        !replaced.is_empty()
    }

    fn summarise(&mut self, state: &mut State, span: Span, callee: FunctionId, mut arguments: Vec<Value>) {
        let effects = self.summaries.summary(callee);
        self.list.summarised.get_or_insert(span);
        let stands_alone = effects.directives && state.context.scopes.is_empty() && {
            self.separate(&mut arguments);
            !self.may_overlap(&arguments, &effects)
        };
        if stands_alone && !self.request.everything {
            self.list.skipped.insert(callee);
        } else if effects.directives
            || (self.is_watching(state) && (effects.anything || effects.calls_library))
        {
            let name = &self.summaries.program[callee].name;
            let what = format!(
                "this call of `{name}` is not modelled: it is recursive, too large or jumps into a loop"
            );
            self.obstruct(state, span, ObstacleKind::Unmodelled, what);
            self.list.misses_directives |= effects.directives;
        }
        if effects.uses_errno {
            self.note_errno(span);
        }
        let anywhere = self.behind(&Value::Number(Affine::default()));
        let assigned = effects.assigned.iter().map(|&var| (self.object_of(var), None)).collect_vec();
        self.list
            .written
            .extend(effects.stored.iter().map(|&ty| (anywhere.object, Some(ty))).chain(assigned));
        if self.is_watching(state) {
            for (vars, writes) in [(&effects.read, false), (&effects.assigned, true)] {
                for &var in vars {
                    let address = Address::at(self.object_of(var), Affine::default(), None);
                    self.record(state, &address, None, writes, None, span);
                }
            }
            if effects.loads_through_pointers || !effects.stored.is_empty() {
                self.record(state, &anywhere, None, !effects.stored.is_empty(), None, span);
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
                format!("`{}` has no body, so it may have effects", self.summaries.program[*id].name)
            }
            Callee::Pointer(pointer) => {
                self.eval(state, pointer);
                "a call through a pointer is not modelled".to_owned()
            }
        };
        if self.is_watching(state) {
            self.obstruct(state, span, ObstacleKind::Effect, what);
        }
        self.forget(state, &Effects { anything: true, ..Effects::default() }, |_| true);
        if ty? != Scalar::Pointer {
            return Some(self.delivered(ty?));
        }
        let identity = self.list.symbols.fresh(None, Vec::new(), true);
        let delivered = matches!(callee, Callee::Function(_)) && !self.summaries.hands_out_pointers;
        let kind = ObjectKind::Unknown { identity, delivered };
        let born = self.list.symbols.tick();
        Some(Value::Pointer(self.list.objects.add(kind, born, true), Affine::default()))
    }

    pub fn delivered(&mut self, ty: Scalar) -> Value {
        let symbol = self.list.symbols.fresh(ty.range(), Vec::new(), true);
        if ty.is_integer() {
            self.list.symbols[symbol].origin = Origin::Delivered(ty);
            self.list.delivered.push(symbol);
        }
        Value::Number(symbol.into())
    }
}
