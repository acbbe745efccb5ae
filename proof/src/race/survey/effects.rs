//! What a piece of code may do, judged from its text alone.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use presv_ir::library::{LibraryFunction, Role, Usage};
use presv_ir::{
    Block, Callee, Expr, ExprKind, FunctionId, Instr, InstrKind, Place, Program, Scalar, Storage, VarId,
};
use rustc_hash::FxHashMap;

use super::shape::Shape;

#[derive(Clone, Debug, Default)]
pub struct Effects {
    /// The variables written by name. Of a callee's, only those that outlive it.
    pub assigned: BTreeSet<VarId>,
    pub read: BTreeSet<VarId>,
    /// The types stored through pointers.
    pub stored: BTreeSet<Scalar>,
    pub loads_through_pointers: bool,
    /// It calls a function, or holds code, of which nothing is known.
    pub anything: bool,
    pub calls_library: bool,
    pub uses_errno: bool,
    /// It may set `errno`, as functions of `math.h` do.
    pub sets_errno: bool,
    /// It holds a parallel directive, modelled or not.
    pub directives: bool,
    pub callees: BTreeSet<FunctionId>,
    /// The number of instructions.
    pub size: usize,
}

/// What is known of a program before any walk, worked out when first needed.
pub struct Catalogue<'a> {
    pub program: &'a Program,
    /// The effects of each function's own instructions.
    own: Vec<Effects>,
    /// The variables whose address may be kept somewhere.
    exposed: BTreeSet<VarId>,
    assigned: BTreeSet<VarId>,
    /// The functions whose address is taken.
    pub pointed_to: BTreeSet<FunctionId>,
    /// Is an unlisted function without a body given a pointer, which any such function may hand back?
    pub hands_out_pointers: bool,
    summaries: RefCell<FxHashMap<FunctionId, Rc<Effects>>>,
    shapes: RefCell<FxHashMap<FunctionId, Rc<Shape>>>,
}

impl<'a> Catalogue<'a> {
    pub fn new(program: &'a Program) -> Catalogue<'a> {
        let (own, exposed, assigned, pointed_to, hands_out_pointers, summaries, shapes) = Default::default();
        let mut catalogue =
            Catalogue { program, own, exposed, assigned, pointed_to, hands_out_pointers, summaries, shapes };
        for function in &program.functions {
            let blocks = function.body.iter().flat_map(|body| &body.blocks);
            let own = Effects::of_own(program, blocks.clone());
            catalogue.assigned.extend(&own.assigned);
            catalogue.own.push(own);
            for block in blocks {
                block.instrs.iter().for_each(|instr| catalogue.note_addresses_in(instr));
                block.terminator.operand().into_iter().for_each(|operand| catalogue.note_addresses(operand));
            }
        }
        let initialisers = program.variables.iter().flat_map(|variable| &variable.initialiser);
        initialisers.for_each(|(_, value)| catalogue.note_addresses(value));
        catalogue
    }

    pub fn is_exposed(&self, var: VarId) -> bool {
        self.exposed.contains(&var)
    }

    /// Does a static variable keep its first value, whatever is called?
    pub fn never_changes(&self, var: VarId) -> bool {
        match self.program[var].storage {
            Storage::Size => true,
            _ if self.program[var].constant => true,
            Storage::Global { exported: true } => false,
            _ => !self.assigned.contains(&var) && !self.is_exposed(var),
        }
    }

    /// Does a static variable hold what this file initialises it with when `function` is entered?
    pub fn is_initial(&self, var: VarId, function: FunctionId) -> bool {
        let (program, variable) = (self.program, &self.program[var]);
        let is_first =
            || program[function].name == "main" && !program.functions.iter().any(|it| it.runs_by_itself());
        variable.is_static()
            && variable.storage != Storage::Size
            && !variable.external
            && (program.is_c
                || !variable.initialiser.is_empty()
                || variable.storage != Storage::Global { exported: true })
            && !variable.attributes.contains_key("weak")
            && (self.never_changes(var) || is_first())
    }

    /// Is a directive written in the function itself?
    pub fn has_directives(&self, function: FunctionId) -> bool {
        self.own[function.index()].directives
    }

    /// The functions that a function's constructs call.
    pub fn called_in_constructs(&self, function: FunctionId) -> BTreeSet<FunctionId> {
        let shape = self.has_directives(function).then(|| self.shape(function)).flatten();
        shape.iter().flat_map(|shape| &shape.constructs).flat_map(|(all, _)| all.callees.clone()).collect()
    }

    /// The effects of a call. `callees` holds all that it reaches, itself included.
    pub fn summary(&self, function: FunctionId) -> Rc<Effects> {
        let mut summaries = self.summaries.borrow_mut();
        let summarise = || {
            let (mut summary, mut pending) = (Effects::default(), vec![function]);
            while let Some(next) = pending.pop() {
                if summary.callees.insert(next) {
                    summary.absorb_call(self.program, &self.own[next.index()]);
                    pending.extend(&self.own[next.index()].callees);
                }
            }
            Rc::new(summary)
        };
        summaries.entry(function).or_insert_with(summarise).clone()
    }

    /// The effects of blocks, with all that they call.
    pub fn effects<'b>(&self, blocks: impl Iterator<Item = &'b Block>) -> Effects {
        let mut effects = Effects::of_own(self.program, blocks);
        for callee in effects.callees.clone() {
            effects.absorb_call(self.program, &self.summary(callee));
        }
        effects
    }

    /// `None` for a function without a body.
    pub(super) fn shape(&self, function: FunctionId) -> Option<Rc<Shape>> {
        let body = self.program[function].body.as_ref().filter(|body| !body.blocks.is_empty())?;
        Some(
            self.shapes
                .borrow_mut()
                .entry(function)
                .or_insert_with(|| Rc::new(Shape::new(self, body)))
                .clone(),
        )
    }

    fn note_addresses_in(&mut self, instr: &Instr) {
        match &instr.kind {
            InstrKind::Unsupported(code) => {
                self.exposed.extend(&code.variables);
                self.pointed_to.extend(&code.functions);
            }
            InstrKind::Call { result, callee, arguments } => {
                // A listed function keeps no pointer, but may hand one back.
                let known = known(self.program, callee);
                let forgets = known.is_some_and(|known| known.positions(Usage::StoresEnd).next().is_none());
                let returns =
                    result.is_some_and(|var| self.program[var].ty.scalar() == Some(Scalar::Pointer));
                for (position, argument) in arguments.iter().enumerate() {
                    match addressed(argument)
                        .filter(|_| known.is_some() && (position > 0 || (forgets && !returns)))
                    {
                        Some(place) => place.for_each_operand(&mut |operand| self.note_addresses(operand)),
                        None => self.note_addresses(argument),
                    }
                }
                if let Callee::Pointer(pointer) = callee {
                    self.note_addresses(pointer);
                }
                self.hands_out_pointers |= known.is_none()
                    && !matches!(callee, Callee::Function(id) if self.program[*id].body.is_some())
                    && arguments.iter().any(|argument| {
                        argument.ty == Scalar::Pointer
                            && !matches!(argument.kind, ExprKind::Const(_) | ExprKind::Text(_))
                    });
            }
            _ => instr.for_each_operand(&mut |operand| self.note_addresses(operand)),
        }
    }

    fn note_addresses(&mut self, expr: &Expr) {
        expr.walk(&mut |part| match &part.kind {
            ExprKind::Address(place) => self.exposed.extend(place.root()),
            ExprKind::Function(function) => self.pointed_to.extend([*function]),
            _ => {}
        });
    }
}

impl Effects {
    /// May a store through a pointer change a cell of this type, or with `None` of any type?
    pub fn may_store(&self, ty: Option<Scalar>) -> bool {
        self.anything || self.stored.iter().any(|&stored| may_share_storage(Some(stored), ty))
    }

    fn of_own<'b>(program: &Program, blocks: impl Iterator<Item = &'b Block>) -> Effects {
        let mut effects = Effects::default();
        let has_unions = puns_types(program);
        for block in blocks {
            effects.size += block.instrs.len() + 1;
            block.for_each_operand(&mut |operand| effects.note_reads(program, operand));
            for instr in &block.instrs {
                match &instr.kind {
                    InstrKind::Assign { place, value } => {
                        effects.note_write(program, place, if has_unions { Scalar::CHAR } else { value.ty });
                    }
                    InstrKind::Call { result, callee, arguments } => {
                        effects.assigned.extend(result);
                        effects.note_call(program, callee, arguments);
                    }
                    InstrKind::Declare(var) | InstrKind::Retire(var) => effects.assigned.extend([*var]),
                    InstrKind::Marker(_) => effects.directives = true,
                    InstrKind::Unsupported(code) => {
                        effects.assigned.extend(&code.variables);
                        effects
                            .callees
                            .extend(code.functions.iter().filter(|&&id| program[id].body.is_some()));
                        effects.directives |= code.parallel;
                        effects.anything = true;
                    }
                }
            }
        }
        effects
    }

    fn note_reads(&mut self, program: &Program, expr: &Expr) {
        expr.walk(&mut |part| match &part.kind {
            ExprKind::Load(place) => {
                self.read.extend(place.root());
                self.loads_through_pointers |= place.root().is_none();
                self.note_extents(program, place);
            }
            ExprKind::Address(place) => self.note_extents(program, place),
            ExprKind::Math(..) => self.sets_errno = true,
            _ => {}
        });
    }

    fn note_extents(&mut self, program: &Program, place: &Place) {
        if let Some(var) = place.root().filter(|_| !place.path.is_empty()) {
            let mut note = |extent: &Expr| extent.for_each_load(&mut |place| self.read.extend(place.root()));
            program[var].ty.for_each_extent(&mut note);
        }
    }

    fn note_write(&mut self, program: &Program, place: &Place, ty: Scalar) {
        self.note_extents(program, place);
        match place.root() {
            Some(var) => self.assigned.insert(var),
            None => self.stored.insert(ty),
        };
    }

    fn note_call(&mut self, program: &Program, callee: &Callee, arguments: &[Expr]) {
        match (callee, known(program, callee)) {
            (_, Some(known)) => {
                self.calls_library |=
                    known.role != Role::Computes || arguments.iter().any(|a| a.ty == Scalar::Pointer);
                self.uses_errno |= known.is_errno();
                self.sets_errno |= known.is_errno()
                    || known.is_observed()
                    || matches!(known.role, Role::Converts | Role::Allocates);
                let written = arguments.iter().enumerate().filter(|&(at, argument)| {
                    known.usage_in(arguments, at).writes()
                        && argument.ty == Scalar::Pointer
                        && argument.as_const().is_none()
                });
                for (_, argument) in written {
                    match addressed(argument) {
                        Some(place) => self.note_write(program, place, Scalar::CHAR),
                        None => self.stored.extend([Scalar::CHAR]),
                    }
                }
            }
            (Callee::Function(id), None) if program[*id].body.is_some() => self.callees.extend([*id]),
            _ => self.anything = true,
        }
    }

    fn absorb_call(&mut self, program: &Program, callee: &Effects) {
        self.assigned.extend(callee.assigned.iter().filter(|&&var| program[var].is_static()));
        self.read.extend(callee.read.iter().filter(|&&var| program[var].is_static()));
        self.stored.extend(&callee.stored);
        self.uses_errno |= callee.uses_errno;
        self.sets_errno |= callee.sets_errno;
        self.loads_through_pointers |= callee.loads_through_pointers;
        self.anything |= callee.anything;
        self.calls_library |= callee.calls_library;
        self.directives |= callee.directives;
        self.size += callee.size;
    }
}

/// C's aliasing rule. `None` stands for plain bytes.
pub fn may_share_storage(a: Option<Scalar>, b: Option<Scalar>) -> bool {
    match (a, b) {
        (Some(Scalar::Int { bits: 8, .. }) | None, _) | (_, Some(Scalar::Int { bits: 8, .. }) | None) => true,
        (Some(Scalar::Int { bits: a, .. }), Some(Scalar::Int { bits: b, .. })) => a == b,
        _ => a == b,
    }
}

/// May an object be accessed as another type than its own?
pub(super) fn puns_types(program: &Program) -> bool {
    program.dialect.any_types_alias || program.structs.iter().any(|layout| layout.is_union)
}

/// The library function that is called, if it is one.
pub(super) fn known(program: &Program, callee: &Callee) -> Option<LibraryFunction> {
    if let Callee::Function(id) = callee { program.library_function(*id) } else { None }
}

/// The place whose address an argument is.
pub(super) fn addressed(argument: &Expr) -> Option<&Place> {
    match &argument.kind {
        ExprKind::Address(place) => Some(place),
        ExprKind::Cast(operand) => addressed(operand),
        _ => None,
    }
}
