//! Loads and stores: finding the address, listing the access, and remembering the value.

use std::rc::Rc;

use presv_ir::{Base, BinaryOp, Expr, ExprKind, Place, Scalar, Span, Step, Storage, Type, VarId};
use presv_logic::affine::{Affine, Cond};
use rustc_hash::FxHashMap;

use super::Walker;
use super::eval::OVERLAP;
use super::state::{Cell, State};
use crate::access::effects::{Effects, may_share_storage};
use crate::access::memory::{Address, ObjectId, ObjectKind, Subscript, Value};
use crate::access::symbols::Operator;
use crate::access::update::sole_operand;
use crate::access::{Access, Context, Stamp};

/// The size of the widest scalar.
const WIDEST: i128 = 16;

impl Walker<'_> {
    /// The object that a name stands for in the innermost frame.
    pub fn object_of(&mut self, var: VarId) -> ObjectId {
        let is_static = self.summaries.program[var].is_static();
        let innermost = self.frames.len() - 1;
        let frame = &mut self.frames[innermost];
        let (names, born) = if is_static { (&mut self.statics, 0) } else { (&mut frame.objects, frame.born) };
        let new = || self.list.objects.add(ObjectKind::Variable(var), born, self.summaries.is_exposed(var));
        *names.entry(var).or_insert_with(new)
    }

    pub fn locate(&mut self, state: &mut State, place: &Place) -> Address {
        let program = self.summaries.program;
        let (mut address, mut ty) = match &place.base {
            Base::Var(var) => (Address::at(self.object_of(*var), Affine::default(), None), &program[*var].ty),
            Base::Pointee { pointer, element } => {
                let pointer = self.eval(state, pointer);
                (self.behind(&pointer), &**element)
            }
        };
        let subscripts =
            || place.path.iter().filter_map(|step| if let Step::Index(it) = step { Some(it) } else { None });
        if self.request.is_coarse && subscripts().any(|subscript| subscript.as_const().is_none()) {
            subscripts().for_each(|subscript| self.skim(state, subscript));
            return self.anywhere_in(address.object);
        }
        for (position, step) in place.path.iter().enumerate() {
            let advance = match (step, ty) {
                (Step::Index(subscript), _) => {
                    let mut extent = None;
                    if let (Type::Array { element, extent: length }, true) =
                        (ty, position > 0 || place.root().is_some())
                    {
                        // A struct may end in an array that is longer than it is declared.
                        let ends_struct = |length: &Expr| {
                            matches!(place.path[position - 1], Step::Field(_))
                                && length.as_integer().is_some_and(|n| n <= 1)
                        };
                        let length = length.as_deref().filter(|length| position > 0 && !ends_struct(length));
                        (ty, extent) = (element, length.map(|length| self.silently(state, length)));
                    }
                    let index = self.number(state, subscript);
                    let index = self.unwrapped(state, index);
                    let stride = self.size_of(state, ty);
                    let advance = index.times(&stride);
                    address.subscripts.push(Subscript { index, stride, extent });
                    advance
                }
                (Step::Field(field), Type::Struct(id)) if program.structs[id.index()].size.is_some() => {
                    program.structs[id.index()].fields.get(*field as usize).map(|field| {
                        ty = &field.ty;
                        address.base = &address.base + i128::from(field.offset);
                        i128::from(field.offset).into()
                    })
                }
                (Step::Field(_), _) => None,
            };
            match advance.map(|advance| &address.offset + &advance).filter(|offset| !offset.is_large()) {
                Some(offset) => address.offset = offset,
                None => address = self.anywhere_in(address.object),
            }
        }
        address
    }

    fn anywhere_in(&mut self, object: ObjectId) -> Address {
        Address::at(object, self.list.symbols.fresh(None, Vec::new(), true).into(), None)
    }

    /// Lists the reads of a subscript whose value is not wanted. Repeating a read would say nothing new.
    fn skim(&mut self, state: &mut State, subscript: &Expr) {
        let ExprKind::Load(place) = &subscript.kind else {
            return match &subscript.kind {
                ExprKind::Const(_) => {}
                ExprKind::Cast(operand) if operand.ty.is_integer() => self.skim(state, operand),
                ExprKind::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul, left, right)
                    if self.speculating.is_none() =>
                {
                    [left, right].into_iter().for_each(|operand| self.skim(state, operand))
                }
                _ => _ = self.eval(state, subscript),
            };
        };
        let scalar = place.as_var().map(|var| self.object_of(var));
        let earlier = scalar.and_then(|object| self.skimmed.get(&object)).map(|&at| &self.list.accesses[at]);
        if !earlier
            .is_some_and(|it| Rc::ptr_eq(&it.context, &state.context) && Rc::ptr_eq(&it.loops, &self.loops))
        {
            let next = self.list.accesses.len();
            self.load(state, place, subscript.ty);
            self.skimmed
                .extend(scalar.filter(|_| self.list.accesses.len() > next).map(|object| (object, next)));
        }
    }

    /// All of the object that a pointer points into.
    pub fn behind(&mut self, pointer: &Value) -> Address {
        match pointer {
            Value::Pointer(object, offset) => Address::at(*object, offset.clone(), None),
            Value::Number(_) => {
                let anywhere = self.unknown(Scalar::Pointer, Vec::new(), true);
                self.behind(&anywhere)
            }
        }
    }

    /// Addresses wrap as 64-bit unsigned values do, and no object is long enough for that to show.
    pub fn unwrapped(&mut self, state: &State, index: Affine) -> Affine {
        match self.list.symbols.unwrapped(&index) {
            Some((exact, (low, high))) if high - low >= u64::MAX.into() => {
                let spread =
                    self.list.symbols.interval(&exact).ends().map(|(least, most)| most.saturating_sub(least));
                self.list.ignores_wrapping |=
                    spread.is_none_or(|spread| spread > high - low) && self.is_watching(state);
                exact
            }
            _ => index,
        }
    }

    pub fn load(&mut self, state: &mut State, place: &Place, ty: Scalar) -> Value {
        let address = Address { size: Some(i128::from(ty.size()).into()), ..self.locate(state, place) };
        self.demand_extent(state, place, &address);
        let listed = self.record(state, &address, Some(ty), false, Some(place), place.span);
        let key = self.cell_key(&address, ty);
        if let Some(cell) = key.and_then(|key| state.cells.get(&key)).filter(|cell| cell.ty == ty) {
            return cell.value.clone();
        }
        let (object, objects) = (address.object, &self.list.objects);
        let from = Value::Pointer(object, address.offset.clone()).symbols(objects);
        let since = self.epoch(&state.context, &self.loops).filter(|&since| {
            listed.is_some()
                && objects[object].born < since
                && from.iter().all(|&symbol| self.list.symbols[symbol].born < since)
        });
        let value = if let Some(pointer) = self.pointer_in_inputs(&address, ty) {
            pointer
        } else if object == self.library && ty == Scalar::Pointer {
            self.somewhere_in(object)
        } else if let Some(since) =
            since.filter(|_| self.guesses.steady_loads.get(&(place as *const Place)) == Some(&true))
        {
            let operator = Operator::Load { since: since - 1, object: object.0, ty };
            let number =
                self.list.symbols.applied(operator, vec![address.offset], ty.range(), |_| Vec::new());
            number.as_symbol().map_or(Value::Number(number), |symbol| self.named_by(symbol, ty))
        } else {
            let varies = self.may_vary(state, object);
            self.unknown(ty, from, varies)
        };
        if let Some(listed) = listed.filter(|_| since.is_some() && !ty.is_floating()) {
            self.steady_candidates.push((place, listed));
        }
        self.list.loaded.extend(value.form().as_symbol().map(|symbol| (symbol, (object, ty))));
        state.cells.extend(key.map(|key| (key, Cell { value: value.clone(), ty })));
        value
    }

    pub fn assign(&mut self, state: &mut State, place: &Place, expr: &Expr) {
        let first = self.list.accesses.len();
        let value = self.eval(state, expr);
        let address = Address { size: Some(i128::from(expr.ty.size()).into()), ..self.locate(state, place) };
        let written = self.record(state, &address, Some(expr.ty), true, Some(place), place.span);
        self.note_operand(first, expr);
        written
            .into_iter()
            .for_each(|written| self.list.accesses[written].stored = Some(value.form().clone()));
        self.store(state, &address, Some(Cell { value, ty: expr.ty }));
    }

    /// Marks the reads, from the access `first` on, of the variable that the current update takes in `expr`.
    pub fn note_operand(&mut self, first: usize, expr: &Expr) {
        let Some((place, update)) = &self.updating else { return };
        let Some(taken) = sole_operand(place, expr) else { return };
        let (Some(operand), mut locates) = (taken.root(), false) else { return };
        for cell in [place, taken] {
            cell.for_each_operand(&mut |part| {
                part.for_each_load(&mut |read| locates |= read.root() == Some(operand))
            });
        }
        let reads =
            self.list.accesses[first..].iter_mut().filter(|read| read.named == Some(operand) && !locates);
        reads.for_each(|read| read.feeds = Some(*update));
    }

    /// Writes what is at `address`, without listing it. With no `cell`, the new content is unknown.
    pub fn store(&mut self, state: &mut State, address: &Address, cell: Option<Cell>) {
        let (objects, target) = (&self.list.objects, address.object);
        let size = address.size.as_ref().and_then(Affine::as_constant);
        self.list.written.insert((target, cell.as_ref().map(|cell| cell.ty)));
        if objects.identity(target).is_some() {
            state.cells.retain(|&(object, _), _| !objects.may_ever_overlap(object, target));
        } else {
            let (low, high) = match (address.offset.as_constant(), size) {
                (Some(offset), Some(size)) => (offset, offset + size),
                _ => (i128::MIN + WIDEST, i128::MAX),
            };
            let near = state.cells.range((target, low - WIDEST)..(target, high.max(low)));
            let overwritten = near.filter(|(key, old)| key.1 + i128::from(old.ty.size()) > low);
            for key in overwritten.map(|(key, _)| *key).collect::<Vec<_>>() {
                state.cells.remove(&key);
            }
        }
        let whole = objects
            .variable(target)
            .and_then(|var| self.summaries.program[var].ty.size(self.summaries.program));
        if address.offset.as_constant() == Some(0)
            && size.is_some()
            && size == whole.map(i128::from)
            && self.is_watching(state)
        {
            state.unwritten_if.insert(target, Cond::FALSE);
        }
        if let Some(cell) = cell {
            if let (Some(symbol), Some(var)) = (cell.value.form().as_symbol(), objects.variable(target))
                && self.loops.is_empty()
                && self.list.delivered.last() == Some(&symbol)
                && self.summaries.program[var].storage != Storage::Temporary
            {
                self.list.holders.entry(symbol).or_insert(var);
            }
            state.cells.extend(self.cell_key(address, cell.ty).map(|key| (key, cell)));
        }
    }

    /// Adds an access to the list, if it is one that matters, and says where.
    pub fn record(
        &mut self,
        state: &State,
        address: &Address,
        ty: Option<Scalar>,
        writes: bool,
        place: Option<&Place>,
        span: Span,
    ) -> Option<usize> {
        let members = self.list.objects.members(address.object);
        if self.silent || members.as_ref().is_some_and(Vec::is_empty) || !self.is_watching(state) {
            return None;
        }
        if writes && members.into_iter().flatten().any(|id| self.list.objects[id].kind == ObjectKind::Input) {
            self.list.assumptions.insert(OVERLAP);
        }
        let named = place.and_then(Place::root);
        let index = self.list.accesses.len();
        let function = self.frame().born;
        let mut reducers = Vec::new();
        for scope in &state.context.scopes {
            let instance = &mut self.list.instances[scope.instance];
            instance.accesses.push(index);
            if instance.stamp > function
                && instance.construct.reductions.iter().any(|clause| Some(clause.var) == named)
            {
                reducers.push(scope.instance);
            }
        }
        let innermost = self.frame().function;
        self.list.accesses.push(Access {
            function: innermost,
            address: address.clone(),
            ty,
            writes,
            update: self
                .updating
                .as_ref()
                .filter(|(updated, _)| Some(updated) == place)
                .map(|update| update.1),
            named,
            reducers,
            unwritten_if: state.unwritten_if(address.object),
            feeds: None,
            stored: None,
            context: state.context.clone(),
            loops: self.loops.clone(),
            stamp: self.list.symbols.tick(),
            span,
        });
        Some(index)
    }

    /// Gives names to the scalars that some code reads, so that all of it sees the same ones.
    pub fn name_inputs_of(&mut self, state: &mut State, effects: &Effects) {
        for &var in &effects.read {
            let variable = &self.summaries.program[var];
            let Some(ty) = variable.ty.scalar().filter(|_| variable.storage != Storage::Temporary) else {
                continue;
            };
            let object = self.object_of(var);
            if !state.cells.contains_key(&(object, 0)) && !effects.assigned.contains(&var) {
                let varies = self.may_vary(state, object);
                let value = self.unknown(ty, Vec::new(), varies);
                self.list.loaded.extend(value.form().as_symbol().map(|symbol| (symbol, (object, ty))));
                state.cells.insert((object, 0), Cell { value, ty });
            }
        }
    }

    /// May threads that read the object together see different values, even without a race?
    pub fn may_vary(&self, state: &State, object: ObjectId) -> bool {
        let Some(team) = self.list.teams(&state.context).next_back() else { return false };
        let objects = &self.list.objects;
        let is_shared = |id: &ObjectId| objects[*id].born < self.list.instances[team].stamp;
        let is_reduced = state.context.scopes.iter().any(|scope| {
            self.list.instances[scope.instance].reduced.iter().any(|reduced| reduced.0 == object)
        });
        !state.context.locks.is_empty()
            || is_reduced
            || !objects.members(object).iter().flatten().all(is_shared)
    }

    /// Notes the loads that this walk shows to be steady, and says whether any is new.
    pub fn learn_steady_loads(&mut self) -> bool {
        let list = &self.list;
        let mut writes = FxHashMap::<_, Vec<_>>::default();
        for write in list.accesses.iter().filter(|access| access.writes) {
            let known = writes.entry(self.epoch(&write.context, &write.loops)).or_default();
            if known.last() != Some(&(write.address.object, write.ty)) {
                known.push((write.address.object, write.ty));
            }
        }
        let obstructed: Vec<_> = list.obstacles.iter().map(|it| self.epoch(&it.context, &it.loops)).collect();
        let mut verdicts = FxHashMap::default();
        for &(site, access) in &self.steady_candidates {
            let is_steady = {
                let read = &list.accesses[access];
                let epoch = self.epoch(&read.context, &read.loops);
                let may_hit = |&(object, ty): &(ObjectId, Option<Scalar>)| {
                    list.objects.may_ever_overlap(object, read.address.object)
                        && (may_share_storage(ty, read.ty) || list.has_unions)
                };
                !obstructed.contains(&epoch)
                    && !writes.get(&epoch).is_some_and(|writes| writes.iter().any(may_hit))
            };
            *verdicts.entry(site).or_insert(true) &= is_steady;
        }
        let mut learnt = false;
        for (site, is_steady) in verdicts {
            match (self.guesses.steady_loads.get(&site), is_steady) {
                (None, true) => learnt = true,
                (Some(true), false) => self.guessed_wrong = true,
                _ => continue,
            }
            self.guesses.steady_loads.insert(site, is_steady);
        }
        learnt
    }

    /// When the outermost construct or loop whose accesses are all listed began.
    fn epoch(&self, context: &Context, loops: &[usize]) -> Option<Stamp> {
        let instances = context.scopes.iter().map(|scope| &self.list.instances[scope.instance]);
        let constructs = instances.filter(|it| it.thread.is_some() || it.is_vector()).map(|it| it.stamp);
        let outermost_loop =
            loops.first().filter(|_| self.request.everything).map(|&id| self.list.loops[id].stamp);
        constructs.chain(outermost_loop).min()
    }

    /// Where the value at an address is remembered, if it is.
    fn cell_key(&self, address: &Address, ty: Scalar) -> Option<(ObjectId, i128)> {
        let is_scalar = |var: VarId| self.summaries.program[var].ty.scalar().is_some();
        let worth_keeping = match self.list.objects[address.object].kind {
            ObjectKind::Variable(var) => !ty.is_floating() || is_scalar(var),
            ObjectKind::Heap | ObjectKind::Input => !ty.is_floating(),
            _ => false,
        };
        Some((address.object, address.offset.as_constant().filter(|_| worth_keeping)?))
    }

    /// The pointer in a fixed cell of the inputs, when the function stores no pointer anywhere.
    fn pointer_in_inputs(&mut self, address: &Address, ty: Scalar) -> Option<Value> {
        /// The bytes from one row to the next, for each byte between their pointers. No `int` reaches so far.
        const ROW_SPACING: i128 = 1 << 36;
        let is_row = address.offset.as_constant().is_none();
        if ty != Scalar::Pointer || self.starts_program() || (is_row && !self.request.guesses_rows_apart) {
            return None;
        }
        let (objects, object) = (&self.list.objects, address.object);
        let is_input = objects[object].kind == ObjectKind::Input
            || objects.variable(object).is_some_and(|var| {
                let variable = &self.summaries.program[var];
                variable.is_static() && variable.initialiser.is_empty()
            });
        let effects = self.summaries.summary(self.request.function);
        if !is_input || objects.may_change(object, Some(ty), &effects, self.summaries) {
            return None;
        }
        let operator = Operator::Load { since: 0, object: object.0, ty };
        let (cell, start) = match is_row {
            true => (
                Affine::default(),
                Some(address.offset.scaled(ROW_SPACING)).filter(|start| !start.is_large())?,
            ),
            false => (address.offset.clone(), Affine::default()),
        };
        let symbol = self.list.symbols.applied(operator, vec![cell], None, |_| Vec::new()).as_symbol()?;
        let objects = &mut self.list.objects;
        let pointee = *self.pointees.entry(symbol).or_insert_with(|| objects.add(ObjectKind::Input, 0, true));
        Some(Value::Pointer(pointee, start))
    }

    /// How many elements an object has for certain, and the size of each.
    pub fn reach(&mut self, state: &mut State, object: ObjectId) -> Option<(Affine, Affine)> {
        let Some(var) = self.list.objects.variable(object) else {
            return self.reaches.get(&object).cloned();
        };
        Some(match &self.summaries.program[var].ty {
            Type::Array { element, extent } => {
                (self.silently(state, extent.as_ref()?), self.size_of(state, element))
            }
            whole => (1.into(), self.size_of(state, whole)),
        })
    }

    pub fn size_of(&mut self, state: &mut State, ty: &Type) -> Affine {
        let size = match ty {
            Type::Array { element, extent: Some(extent) } => {
                self.silently(state, extent).times(&self.size_of(state, element))
            }
            _ => ty.size(self.summaries.program).map(|size| i128::from(size).into()),
        };
        size.filter(|size| !size.is_large())
            .unwrap_or_else(|| self.list.symbols.fresh(None, Vec::new(), true).into())
    }
}
