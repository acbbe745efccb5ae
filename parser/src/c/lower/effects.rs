//! What a piece of code may read, write and show, with all that it calls.
//!
//! It answers one question: can it matter in which order two pieces run? It may say yes too often.

use std::collections::{BTreeMap, BTreeSet};

use presv_ir::library::Role;
use presv_ir::{
    Base, Callee, Expr, ExprKind, FunctionId, InstrKind, Place, Program, Scalar, Step, Storage, StructId,
    Type, VarId,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Root {
    Variable(VarId),
    /// What the pointer in this variable reaches.
    Behind(VarId),
    Anywhere,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Access {
    pub root: Root,
    /// `None` is any type.
    ty: Option<Scalar>,
    /// The innermost member that it lies in.
    member: Option<(StructId, u32)>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Event {
    Read(Access),
    Write(Access),
    /// An access to a `volatile` object.
    Observed,
    /// With what each argument points into. Without a function, it may do anything.
    Call(Option<FunctionId>, Vec<Option<Root>>),
}

/// What some calls do.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Footprint {
    reads: BTreeSet<Access>,
    writes: BTreeSet<Access>,
    reads_all: bool,
    writes_all: bool,
    is_observed: bool,
    stops: bool,
}

pub(super) struct Effects<'a> {
    program: &'a Program,
    /// Of the functions with a body. Behind a parameter is behind its argument.
    summaries: BTreeMap<FunctionId, Footprint>,
    pointed_to: BTreeSet<VarId>,
    assigned: BTreeSet<VarId>,
}

impl Access {
    pub fn of(program: &Program, place: &Place) -> Access {
        let (mut ty, path) = match &place.base {
            Base::Var(var) => (&program[*var].ty, &place.path[..]),
            Base::Pointee { element, .. } => (&**element, place.path.get(1..).unwrap_or_default()),
        };
        let mut access = Access::any(root_of(place).unwrap_or(Root::Anywhere));
        for step in path {
            match (ty, step) {
                (Type::Array { element, .. }, _) => ty = element,
                (&Type::Struct(id), &Step::Field(field)) if !program.structs[id.index()].is_union => {
                    (ty, access.member) =
                        (&program.structs[id.index()].fields[field as usize].ty, Some((id, field)))
                }
                _ => return Access::any(access.root),
            }
        }
        if ty.innermost().scalar().is_some() {
            Access { ty: ty.innermost().scalar(), ..access }
        } else {
            Access::any(access.root)
        }
    }

    fn any(root: Root) -> Access {
        Access { root, ty: None, member: None }
    }
}

impl Event {
    pub fn call(callee: &Callee, arguments: &[Expr]) -> Event {
        let function = if let Callee::Function(id) = callee { Some(*id) } else { None };
        Event::Call(function, arguments.iter().map(target_of).collect())
    }
}

impl Footprint {
    /// Does it keep what the attribute `pure` promises, or with `constant` what `const` does?
    pub fn is_pure(&self, program: &Program, constant: bool) -> bool {
        let is_fixed = |read: &Access| matches!(read.root, Root::Variable(var) if program[var].constant);
        !(self.writes_all || self.is_observed || self.stops)
            && self.writes.is_empty()
            && !(constant && (self.reads_all || !self.reads.iter().all(is_fixed)))
    }
}

impl<'a> Effects<'a> {
    pub fn of(program: &'a Program) -> Effects<'a> {
        let (summaries, pointed_to, assigned) = Default::default();
        let mut effects = Effects { program, summaries, pointed_to, assigned };
        let events: BTreeMap<_, _> =
            program.defined_functions().map(|id| (id, effects.events_of(id))).collect();
        let constants = program.variables.iter().flat_map(|variable| &variable.initialiser);
        constants.for_each(|(_, value)| effects.note_addresses(value));
        let unmodelled = program.variables.iter().flat_map(|variable| &variable.unmodelled);
        effects.pointed_to.extend(unmodelled.flat_map(|code| &code.variables));

        let mut callers = BTreeMap::<_, Vec<_>>::new();
        for (&caller, own) in &events {
            for event in own {
                if let Event::Call(Some(callee), _) = event {
                    callers.entry(*callee).or_default().push(caller);
                }
            }
        }
        let mut pending: BTreeSet<_> = events.keys().copied().collect();
        while let Some(function) = pending.pop_first() {
            let summary = effects.summarise(&events[&function]);
            if effects.summaries.insert(function, summary.clone()) != Some(summary) {
                pending.extend(callers.get(&function).into_iter().flatten());
            }
        }
        effects
    }

    pub fn summary(&self, function: FunctionId) -> Option<&Footprint> {
        self.summaries.get(&function)
    }

    /// Can it matter whether `first` or `second` runs first?
    pub fn conflict(&self, first: &[Event], second: &[Event]) -> bool {
        let [first, second] = [first, second].map(|events| [self.own(events), self.called(events)]);
        let disturbs = |a: &Footprint, b: &Footprint, by_call| {
            let touched = || b.reads.iter().chain(&b.writes);
            a.writes.iter().any(|write| touched().any(|other| self.overlap(write, other, by_call)))
                || ((b.reads_all || b.stops) && a.writes.iter().any(|write| self.is_reachable(write)))
                || (a.writes_all && (b.reads_all || touched().any(|other| self.is_reachable(other))))
                || (a.is_observed && (b.is_observed || b.stops))
        };
        let mut pairs = itertools::iproduct!(first.iter().enumerate(), second.iter().enumerate());
        pairs.any(|((i, a), (j, b))| disturbs(a, b, i + j > 0) || disturbs(b, a, i + j > 0))
    }

    fn events_of(&mut self, function: FunctionId) -> Vec<Event> {
        let (program, mut events) = (self.program, BTreeSet::new());
        for block in program[function].body.iter().flat_map(|body| &body.blocks) {
            block.for_each_operand(&mut |operand| {
                self.note_addresses(operand);
                operand
                    .for_each_load(&mut |place| _ = events.insert(Event::Read(Access::of(program, place))));
            });
            for instr in &block.instrs {
                self.assigned.extend(instr.target());
                match &instr.kind {
                    InstrKind::Assign { place, .. } => {
                        _ = events.insert(Event::Write(Access::of(program, place)))
                    }
                    InstrKind::Call { result, callee, arguments } => {
                        events.insert(Event::call(callee, arguments));
                        events.extend(result.map(|var| Event::Write(Access::any(Root::Variable(var)))));
                    }
                    InstrKind::Unsupported(code) => {
                        self.pointed_to.extend(&code.variables);
                        events.insert(Event::Call(None, Vec::new()));
                    }
                    _ => {}
                }
            }
        }
        events.into_iter().collect()
    }

    fn note_addresses(&mut self, expr: &Expr) {
        expr.walk(&mut |part| {
            if let ExprKind::Address(place) = &part.kind {
                self.pointed_to.extend(place.root());
            }
        });
    }

    /// What the callers of a function see of its events.
    fn summarise(&self, events: &[Event]) -> Footprint {
        let (own, mut all) = (self.own(events), self.called(events));
        let seen = |access: &Access| match access.root {
            Root::Variable(var) if !self.program[var].is_static() => None,
            Root::Behind(var) if !self.is_argument(var) => Some(Access { root: Root::Anywhere, ..*access }),
            _ => Some(*access),
        };
        all.reads = all.reads.iter().chain(&own.reads).filter_map(seen).collect();
        all.writes = all.writes.iter().chain(&own.writes).filter_map(seen).collect();
        all
    }

    /// Is it a parameter that always holds what the caller passed?
    fn is_argument(&self, var: VarId) -> bool {
        self.program[var].storage == Storage::Parameter
            && !self.assigned.contains(&var)
            && !self.pointed_to.contains(&var)
    }

    fn own(&self, events: &[Event]) -> Footprint {
        let mut own = Footprint::default();
        for event in events {
            match event {
                Event::Read(access) => _ = own.reads.insert(*access),
                Event::Write(access) => _ = own.writes.insert(*access),
                Event::Observed => own.is_observed = true,
                Event::Call(..) => {}
            }
        }
        own
    }

    fn called(&self, events: &[Event]) -> Footprint {
        let mut all = Footprint::default();
        for event in events {
            if let Event::Call(function, arguments) = event {
                self.add_call(&mut all, function.filter(|&id| !self.program[id].is_weak()), arguments);
            }
        }
        all
    }

    fn add_call(&self, all: &mut Footprint, function: Option<FunctionId>, arguments: &[Option<Root>]) {
        let promises = |name| function.is_some_and(|id| self.program[id].attributes.contains_key(name));
        if let Some(id) = function.filter(|&id| self.program[id].body.is_some()) {
            let Some(summary) = self.summaries.get(&id) else { return };
            let passed = |access: &Access| {
                let Root::Behind(var) = access.root else { return Some(*access) };
                let position = self.program[id].parameters.iter().position(|&parameter| parameter == var)?;
                Some(Access { root: (*arguments.get(position)?)?, ..*access })
            };
            all.reads.extend(summary.reads.iter().filter_map(passed));
            all.writes.extend(summary.writes.iter().filter_map(passed));
            all.reads_all |= summary.reads_all;
            all.writes_all |= summary.writes_all;
            all.is_observed |= summary.is_observed;
            all.stops |= summary.stops;
        } else if let Some(entry) = function
            .and_then(|id| self.program.library_function(id))
            .filter(|entry| entry.role != Role::Unmodelled)
        {
            all.stops |= entry.role == Role::Stops;
            all.is_observed |= entry.is_observed() && entry.role != Role::Stops;
            for (usage, root) in
                arguments.iter().enumerate().filter_map(|(at, root)| Some((entry.usage(at), (*root)?)))
            {
                all.reads.extend(usage.reads().then(|| Access::any(root)));
                all.writes.extend(usage.writes().then(|| Access::any(root)));
            }
        } else if !promises("const") {
            all.reads_all = true;
            all.writes_all |= !promises("pure");
            all.is_observed |= !promises("pure");
        }
    }

    /// Without a call, an overlap is undefined, so only one that the text shows counts.
    fn overlap(&self, a: &Access, b: &Access, by_call: bool) -> bool {
        let types_fit = a.ty.zip(b.ty).is_none_or(|(a, b)| {
            let kind = |ty: Scalar| (ty.size(), ty.is_floating(), ty == Scalar::Pointer);
            kind(a) == kind(b)
                || (by_call && (a.size() == 1 || b.size() == 1 || self.program.dialect.any_types_alias))
        });
        a.member.zip(b.member).is_none_or(|(a, b)| a == b)
            && match (a.root, b.root) {
                (Root::Variable(a), Root::Variable(b)) => a == b,
                // What the caller passed was there before any local.
                (Root::Variable(var), Root::Behind(pointer))
                | (Root::Behind(pointer), Root::Variable(var))
                    if !self.program[var].is_static() && self.is_argument(pointer) =>
                {
                    false
                }
                (Root::Variable(var), _) | (_, Root::Variable(var)) => {
                    let is_exported = self.program[var].storage == Storage::Global { exported: true };
                    types_fit
                        && !self.program[var].constant
                        && (self.pointed_to.contains(&var) || (by_call && is_exported))
                }
                (a, b) => types_fit && (by_call || (a == b && a != Root::Anywhere)),
            }
    }

    /// Can other files change it, by themselves or by calling back?
    fn is_reachable(&self, access: &Access) -> bool {
        let Root::Variable(var) = access.root else { return true };
        let variable = &self.program[var];
        !variable.constant
            && (self.pointed_to.contains(&var)
                || variable.storage == Storage::Global { exported: true }
                || (variable.is_static() && self.assigned.contains(&var)))
    }
}

fn root_of(place: &Place) -> Option<Root> {
    match &place.base {
        Base::Var(var) => Some(Root::Variable(*var)),
        Base::Pointee { pointer, .. } => target_of(pointer),
    }
}

/// What a value points into, if that is anything that can change.
fn target_of(pointer: &Expr) -> Option<Root> {
    match &pointer.kind {
        _ if pointer.ty != Scalar::Pointer => None,
        ExprKind::Const(_) | ExprKind::Text(_) | ExprKind::Function(_) => None,
        ExprKind::Address(place) => root_of(place),
        _ => Some(pointer.as_var().map_or(Root::Anywhere, Root::Behind)),
    }
}
