//! Finds a store that may reach a local which only the transformed side declares `const`.
//!
//! The blocks show neither the qualifier nor the cast that drops it, so that store would be undefined unseen.

use std::collections::BTreeSet;

use presv_ir::{
    Base, Body, Callee, Explanation, Expr, ExprKind, FunctionId, Instr, InstrKind, Program, Scalar, VarId,
    address_taken,
};

use super::Task;

pub(super) fn doubt(task: &Task) -> Option<Explanation> {
    let program = task.pairing.programs.transformed;
    let reached = program.reachable_from([task.claim.functions.transformed]);
    let instrs = || reached.iter().flat_map(|&id| &program[id].body).flat_map(Body::instrs);
    reached.iter().flat_map(|&id| added(task, id)).find_map(|constant| {
        let mut pointers = Pointers { program, constant, holders: BTreeSet::new() };
        while instrs().filter(|instr| pointers.follow(instr)).count() > 0 {}
        let store = instrs().find(|instr| pointers.may_write(instr))?;
        let why =
            Explanation::new(format!("`{}` is newly `const`, and may be written", program[constant].name))
                .label(program.locate(store.span), "this may store to it")
                .label(program.locate(program[constant].span), "declared here");
        Some(why)
    })
}

/// The `const` variables of a function whose address is taken, and that have no such namesake in the original.
fn added(task: &Task, function: FunctionId) -> Vec<VarId> {
    let constants = |program: &Program, id: FunctionId| -> Vec<VarId> {
        let own = program[id].parameters.iter().chain(program[id].body.iter().flat_map(|body| &body.locals));
        own.copied().filter(|&var| program[var].constant).collect()
    };
    let programs = task.pairing.programs;
    let mut new = constants(programs.transformed, function);
    if let Some(body) = programs.transformed[function].body.as_ref().filter(|_| !new.is_empty()) {
        let old =
            task.pairing.original_of(function).map(|id| constants(programs.original, id)).unwrap_or_default();
        let is_old =
            |var: VarId| old.iter().any(|&it| programs.original[it].name == programs.transformed[var].name);
        let taken = address_taken(body);
        new.retain(|&var| taken.contains(&var) && !is_old(var));
    }
    new
}

/// The variables that may hold, or lead to, the address of one constant.
struct Pointers<'a> {
    program: &'a Program,
    constant: VarId,
    holders: BTreeSet<VarId>,
}

impl Pointers<'_> {
    fn may_lead_there(&self, expr: &Expr) -> bool {
        let mut found = false;
        expr.walk(&mut |part| match &part.kind {
            ExprKind::Address(place) if place.root() == Some(self.constant) => found = true,
            ExprKind::Address(place) | ExprKind::Load(place) => {
                found |=
                    part.ty == Scalar::Pointer && place.root().is_some_and(|var| self.holders.contains(&var))
            }
            _ => {}
        });
        found && expr.ty == Scalar::Pointer && !self.only_in_subscripts(expr)
    }

    /// As in `&out[table[i]]`, which points into `out`.
    fn only_in_subscripts(&self, expr: &Expr) -> bool {
        let ExprKind::Address(place) = &expr.kind else { return false };
        match &place.base {
            Base::Var(var) => *var != self.constant && !self.holders.contains(var),
            Base::Pointee { pointer, .. } => !self.may_lead_there(pointer),
        }
    }

    /// Adds the variables that an instruction hands the address to. Were there new ones?
    fn follow(&mut self, instr: &Instr) -> bool {
        let before = self.holders.len();
        match &instr.kind {
            InstrKind::Assign { place, value } if self.may_lead_there(value) => {
                self.holders.extend(place.root())
            }
            InstrKind::Call { result, callee, arguments } => {
                let parameters =
                    if let Callee::Function(id) = callee { &self.program[*id].parameters[..] } else { &[] };
                for (at, argument) in arguments.iter().enumerate() {
                    // A struct that is passed or returned by value is copied, which is how a constant gets its content.
                    if self.may_lead_there(argument)
                        && parameters.get(at).is_none_or(|&var| !self.program[var].by_value)
                    {
                        self.holders.extend(parameters.get(at).into_iter().chain(result));
                    }
                }
            }
            _ => {}
        }
        self.holders.len() > before
    }

    /// An address that is stored behind a pointer is lost track of.
    fn may_write(&self, instr: &Instr) -> bool {
        match &instr.kind {
            InstrKind::Assign { place, value } => {
                matches!(&place.base, Base::Pointee { pointer, .. } if self.may_lead_there(pointer) || self.may_lead_there(value))
            }
            &InstrKind::Call { callee: Callee::Function(callee), ref arguments, .. } => {
                let entry = self.program.library_function(callee);
                let writes = |at: usize| entry.is_some_and(|entry| entry.usage_in(arguments, at).writes());
                arguments.iter().enumerate().any(|(at, argument)| writes(at) && self.may_lead_there(argument))
            }
            _ => false,
        }
    }
}
