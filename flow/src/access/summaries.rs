//! What each function of a program may do when it is called, and what the program does with addresses.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;

use presv_ir::library::Usage;
use presv_ir::{
    Block, Callee, Expr, ExprKind, FunctionId, Instr, InstrKind, Program, Scalar, Storage, VarId,
};
use rustc_hash::FxHashMap;

use super::effects::{Effects, addressed, known};
use super::shape::Shape;

/// What is known of a program before any walk, worked out when first needed.
pub struct Summaries<'a> {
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

impl<'a> Summaries<'a> {
    pub fn new(program: &'a Program) -> Summaries<'a> {
        let (own, exposed, assigned, pointed_to, hands_out_pointers, summaries, shapes) = Default::default();
        let mut summaries =
            Summaries { program, own, exposed, assigned, pointed_to, hands_out_pointers, summaries, shapes };
        for function in &program.functions {
            let blocks = function.body.iter().flat_map(|body| &body.blocks);
            let own = Effects::of_own(program, blocks.clone());
            summaries.assigned.extend(&own.assigned);
            summaries.own.push(own);
            for block in blocks {
                block.instrs.iter().for_each(|instr| summaries.note_addresses_in(instr));
                block.terminator.operand().into_iter().for_each(|operand| summaries.note_addresses(operand));
            }
        }
        let initialisers = program.variables.iter().flat_map(|variable| &variable.initialiser);
        initialisers.for_each(|(_, value)| summaries.note_addresses(value));
        summaries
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
                .or_insert_with(|| Rc::new(Shape::new(body, |block| self.effects([block].into_iter()))))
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
