//! What a kernel writes, and where its arrays, which never overlap, may overlap in the source.

use std::collections::BTreeSet;

use itertools::Itertools;
use presv_ir::library::{Role, Usage};
use presv_ir::{Callee, Expr, ExprKind, FunctionId, Instr, InstrKind, Place, Program, Storage, Type, VarId};

use super::Kernel;
use crate::overlap::Distinct;

/// The function that gives a local which is declared again an unknown content. It does nothing else.
pub const FORGET: &str = "(forget)";

/// May a call of this function without a body read and change all that has escaped, or not return?
/// Other threads can do the first at a lock, and handlers can at an exit.
pub fn may_do_anything(program: &Program, callee: FunctionId) -> bool {
    let role = program.library_function(callee).map(|entry| entry.role);
    matches!(role, None | Some(Role::Stops | Role::Lock | Role::Unlock | Role::Unmodelled))
        && program[callee].name != FORGET
}

impl Distinct {
    /// Adds to each `#pragma scop` of the function the variables behind the pointers that it uses,
    /// as a kernel of the function, or of a part of it, shows them.
    pub fn through(mut self, kernel: &Kernel) -> Distinct {
        self.add_sources(&kernel.function().scops, kernel.body(), |part| kernel.source_of(part));
        self
    }
}

impl Kernel {
    /// The variables that it writes, itself or by handing their address to a function that may.
    pub fn written(&self) -> BTreeSet<VarId> {
        let mut written: BTreeSet<_> = self.body().instrs().filter_map(|instr| instr.target()).collect();
        self.for_each_handed_on(|_, usage, var| {
            written.extend(usage.is_none_or(Usage::writes).then_some(var))
        });
        written
    }

    /// Visits each variable whose address goes to a callee, with what the standards say that this does with it.
    pub fn for_each_handed_on(&self, mut visit: impl FnMut(FunctionId, Option<Usage>, VarId)) {
        for instr in self.body().instrs() {
            let InstrKind::Call { callee: Callee::Function(callee), arguments, .. } = &instr.kind else {
                continue;
            };
            for (position, argument) in arguments.iter().enumerate() {
                if let ExprKind::Address(place) = &argument.kind {
                    let usage = self.usage(*callee, arguments, position);
                    place.root().into_iter().for_each(|var| visit(*callee, usage, var));
                }
            }
        }
    }

    /// What a library function does with an argument. `None` when it may do anything.
    pub fn usage(&self, callee: FunctionId, arguments: &[Expr], position: usize) -> Option<Usage> {
        usage(&self.program, callee, arguments, position)
    }

    /// Does it make a call that [`may_do_anything`]?
    pub fn calls_out(&self) -> bool {
        self.body().instrs().any(|instr| self.is_call_out(instr))
    }

    pub fn is_call_out(&self, instr: &Instr) -> bool {
        matches!(instr.kind, InstrKind::Call { callee: Callee::Function(callee), .. }
            if callee != self.function && may_do_anything(&self.program, callee))
    }

    /// Those of `variables` that a call may change without being given their address. A recursive call
    /// may change all of them, and a call out those that [`Kernel::is_exposed`].
    pub fn shared_with_callees(&self, variables: impl IntoIterator<Item = VarId>) -> Vec<VarId> {
        let calls_out = self.calls_out();
        let is_shared = |&var: &VarId| {
            let variable = &self.program[var];
            let is_callers = calls_out && variable.ty.is_array() && !self.is_own(var);
            matches!(variable.ty.innermost(), Type::Scalar(_))
                && !variable.constant
                && (is_callers || (variable.is_static() && variable.storage != Storage::Size))
        };
        variables.into_iter().filter(is_shared).collect()
    }

    pub fn is_exposed(&self, var: VarId) -> bool {
        matches!(self.program[var].storage, Storage::Global { exported: true } | Storage::Parameter)
    }

    /// Is it storage of one call, which nothing else reaches until its address is handed on?
    pub fn is_own(&self, var: VarId) -> bool {
        let variable = &self.program[var];
        let is_callers = variable.storage == Storage::Parameter
            && variable.ty.is_array()
            && self.origin(var).is_none_or(|origin| origin.is_addressable);
        !variable.is_static() && !is_callers
    }

    /// The pairs of its inputs that may overlap in the source, with one of them written, unless that
    /// is ruled out by a statement. One that is paired with itself has rows that may overlap.
    pub fn overlaps(&self) -> Vec<(VarId, VarId)> {
        let written = self.written();
        let pairs =
            self.variables().into_iter().combinations_with_replacement(2).map(|pair| (pair[0], pair[1]));
        let conflicts = |&(a, b): &(VarId, VarId)| {
            (written.contains(&a) || written.contains(&b)) && self.may_overlap(a, b)
        };
        pairs.filter(conflicts).filter(|&(a, b)| a != b || !Kernel::keep_to_one_row([(self, a)])).collect()
    }

    /// Do C's rules let the cells of two inputs be the same, or those of two rows of one?
    pub fn may_overlap(&self, a: VarId, b: VarId) -> bool {
        let origin = |var: VarId| {
            let variable = &self.program[var];
            let is_input = variable.storage == Storage::Parameter
                || (variable.is_static() && variable.storage != Storage::Size);
            self.origin(var).filter(|origin| is_input && origin.is_addressable)
        };
        let (Some(first), Some(second)) = (origin(a), origin(b)) else { return false };
        let are_members =
            first.root == second.root && first.row_subscripts.is_none() && second.row_subscripts.is_none();
        (first.is_behind_pointer || second.is_behind_pointer)
            && !are_members
            && first.view.may_overlap(&second.view)
    }

    /// Do all accesses to these arrays go through one and the same stored pointer, and leave it alone?
    pub fn keep_to_one_row<'a>(arrays: impl IntoIterator<Item = (&'a Kernel, VarId)>) -> bool {
        let mut rows = BTreeSet::new();
        for (kernel, var) in arrays {
            let Some(origin) = kernel.origin(var).filter(|origin| !origin.view.sees_any_type()) else {
                return false;
            };
            let mut note = |place: &Place| {
                let row = place.subscripts().take(origin.row_subscripts.unwrap_or(0)).map(Expr::as_integer);
                rows.extend((place.root() == Some(var)).then(|| row.collect::<Option<Vec<_>>>()));
            };
            for instr in kernel.body().instrs() {
                if let InstrKind::Assign { place, .. } = &instr.kind {
                    note(place);
                }
            }
            kernel.body().for_each_expr(&mut |part| {
                if let ExprKind::Load(place) | ExprKind::Address(place) = &part.kind {
                    note(place);
                }
            });
        }
        rows.len() <= 1 && !rows.contains(&None)
    }
}

pub(super) fn usage(
    program: &Program,
    callee: FunctionId,
    arguments: &[Expr],
    position: usize,
) -> Option<Usage> {
    let entry = program.library_function(callee).filter(|_| !may_do_anything(program, callee))?;
    Some(entry.usage_in(arguments, position))
}
