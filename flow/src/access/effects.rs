//! What a piece of code may do, judged from its text alone.

use std::collections::BTreeSet;

use presv_ir::library::{LibraryFunction, Role};
use presv_ir::{Block, Callee, Expr, ExprKind, FunctionId, InstrKind, Place, Program, Scalar, VarId};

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

impl Effects {
    /// May a store through a pointer change a cell of this type, or with `None` of any type?
    pub fn may_store(&self, ty: Option<Scalar>) -> bool {
        self.anything || self.stored.iter().any(|&stored| may_share_storage(Some(stored), ty))
    }

    pub(super) fn of_own<'b>(program: &Program, blocks: impl Iterator<Item = &'b Block>) -> Effects {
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

    pub(super) fn absorb_call(&mut self, program: &Program, callee: &Effects) {
        self.absorb(callee, |var| program[var].is_static());
    }

    /// Adds the effects of more code of the same function.
    pub(super) fn absorb_block(&mut self, block: &Effects) {
        self.absorb(block, |_| true);
        self.callees.extend(&block.callees);
    }

    fn absorb(&mut self, other: &Effects, is_visible: impl Fn(VarId) -> bool) {
        self.assigned.extend(other.assigned.iter().filter(|&&var| is_visible(var)));
        self.read.extend(other.read.iter().filter(|&&var| is_visible(var)));
        self.stored.extend(&other.stored);
        self.uses_errno |= other.uses_errno;
        self.sets_errno |= other.sets_errno;
        self.loads_through_pointers |= other.loads_through_pointers;
        self.anything |= other.anything;
        self.calls_library |= other.calls_library;
        self.directives |= other.directives;
        self.size += other.size;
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
