//! Calls of the functions that [the library's table](presv_ir::library) lists.

use presv_ir::library::{LibraryFunction, Returns, Role, Usage};
use presv_ir::{Expr, Place, Scalar, Span};
use presv_logic::affine::{Affine, Cond};

use super::Walker;
use super::state::{Cell, State};
use crate::access::effects::addressed;
use crate::access::memory::{Address, ObjectId, ObjectKind, Value};
use crate::access::{LockName, ObstacleKind, Promise};

impl Walker<'_> {
    /// Gives the result, unless nothing is known of it.
    pub(super) fn call_library(
        &mut self,
        state: &mut State,
        span: Span,
        function: LibraryFunction,
        arguments: &[Expr],
        values: &[Value],
        ty: Option<Scalar>,
    ) -> Option<Value> {
        let usages: Vec<_> = (0..arguments.len()).map(|at| function.usage_in(arguments, at)).collect();
        // Other functions may fail, and then write less.
        let length = function.positions(Usage::Length).next().filter(|_| function.role == Role::Computes);
        let size =
            length.and_then(|at| values.get(at)).map(|length| self.unwrapped(state, length.form().clone()));
        // Reads come first, so that a copy onto itself counts as reading what was there.
        for writes in [false, true] {
            for ((value, argument), &usage) in values.iter().zip(arguments).zip(&usages) {
                if matches!(value, Value::Pointer(..)) && if writes { usage.writes() } else { usage.reads() }
                {
                    let (address, place) =
                        (Address { size: size.clone(), ..self.behind(value) }, addressed(argument));
                    let listed = self.record(state, &address, None, writes, place, span);
                    if let Some(listed) = listed.filter(|_| clears(function, arguments)) {
                        self.list.accesses[listed].stored = Some(Affine::default());
                    }
                    if writes {
                        let cell = self.left_by(function, usage, place, values);
                        self.store(state, &address, cell);
                    }
                }
            }
        }
        self.note_effect(state, span, function);
        let team = self.list.teams(&state.context).next_back();
        match (function.role, values.first()) {
            (Role::ThreadNumber, _) => self.list.instances[team?].thread.clone().map(Value::Number),
            (Role::TeamSize, _) => self.instance_facts[team?].1.clone().map(Value::Number),
            (Role::Lock, Some(Value::Pointer(object, offset))) => {
                self.acquire(state, span, LockName::At(*object, offset.clone()));
                None
            }
            (Role::Unlock, lock) => {
                self.release_lock(state, lock);
                None
            }
            // Each thread has its own.
            _ if function.is_errno() => {
                self.note_errno(span);
                Some(self.allocate())
            }
            (_, first) if ty? == Scalar::Pointer => match function.returns {
                Returns::Fresh => Some(self.allocate()),
                Returns::IntoFirst => self.anywhere_around(first?),
                Returns::Outside => Some(self.somewhere_in(self.library)),
                Returns::Number => None,
            },
            _ => {
                let value = self.delivered(ty?);
                if let Some(symbol) = value.form().as_symbol().filter(|_| counts_threads(function)) {
                    self.list.symbols[symbol].facts.push(Cond::less(&Affine::from(0), &symbol.into()));
                }
                Some(value)
            }
        }
    }

    pub(super) fn note_errno(&mut self, span: Span) {
        self.list.errno.push((self.list.symbols.tick(), self.loops.clone(), span));
    }

    pub(super) fn somewhere_in(&mut self, object: ObjectId) -> Value {
        Value::Pointer(object, self.list.symbols.fresh(None, Vec::new(), true).into())
    }

    fn anywhere_around(&mut self, pointer: &Value) -> Option<Value> {
        if let Value::Pointer(object, _) = pointer { Some(self.somewhere_in(*object)) } else { None }
    }

    /// What a call leaves in a scalar variable whose address it is given.
    fn left_by(
        &mut self,
        function: LibraryFunction,
        usage: Usage,
        place: Option<&Place>,
        values: &[Value],
    ) -> Option<Cell> {
        let ty = self.summaries.program[place?.as_var()?].ty.scalar()?;
        let value = match (ty, usage, function.role) {
            (Scalar::Pointer, Usage::StoresEnd, _) => self.anywhere_around(values.first()?)?,
            (Scalar::Pointer, Usage::Writes, Role::Allocates) => self.allocate(),
            _ if ty.is_integer() && function.role != Role::Computes => self.delivered(ty),
            _ => return None,
        };
        Some(Cell { value, ty })
    }

    fn note_effect(
        &mut self,
        state: &State,
        span: Span,
        LibraryFunction { name, role, .. }: LibraryFunction,
    ) {
        let order_matters = self.request.promise == Promise::SameResult;
        let shows_schedule = order_matters && self.is_watching(state);
        match role {
            Role::Unmodelled => {
                self.obstruct(state, span, ObstacleKind::Unmodelled, format!("`{name}` is not modelled"))
            }
            Role::Stops if shows_schedule => self.obstruct(
                state,
                span,
                ObstacleKind::Effect,
                format!("`{name}` may end the program while other threads work"),
            ),
            Role::ThreadNumber | Role::TeamSize | Role::AsksOpenMp if shows_schedule => self.obstruct(
                state,
                span,
                ObstacleKind::Effect,
                format!("the result of `{name}` depends on the schedule"),
            ),
            Role::Unlocked | Role::Effect | Role::Prints if order_matters || role == Role::Unlocked => {
                self.record(state, &Address::at(self.world, Affine::default(), None), None, true, None, span);
            }
            _ => {}
        }
    }

    fn allocate(&mut self) -> Value {
        let born = self.list.symbols.tick();
        Value::Pointer(self.list.objects.add(ObjectKind::Heap, born, true), Affine::default())
    }
}

/// Does the call write only zeros?
fn clears(function: LibraryFunction, arguments: &[Expr]) -> bool {
    function.name == "memset" && arguments.get(1).and_then(Expr::as_integer) == Some(0)
}

/// Is its result at least 1?
fn counts_threads(function: LibraryFunction) -> bool {
    matches!(function.name, "omp_get_max_threads" | "omp_get_num_procs" | "omp_get_thread_limit")
}
