//! Calls and lifetimes over flat memory.
//!
//! A function that may do anything finds the escaped classes among the exported variables. A library
//! function is given the classes that it uses as further arguments: by value if it only reads them.

use std::collections::BTreeSet;

use presv_ir::library::{Role, Usage, is_volatile};
use presv_ir::{Callee, Expr, ExprKind, Function, FunctionId, InstrKind, Place, Scalar, Side, VarId};

use super::FORGET;
use super::classes::Access;
use super::numbers::unknown;
use super::objects::{ERRNO, Object, ObjectId, Targets};
use super::rewriter::{Rewriter, Rewritten};
use crate::kernel::may_do_anything;

impl Rewriter<'_> {
    pub(super) fn call(
        &mut self,
        result: Option<VarId>,
        callee: &Callee,
        arguments: &[Expr],
    ) -> Rewritten<()> {
        let mut values =
            arguments.iter().map(|argument| self.named(argument)).collect::<Rewritten<Vec<_>>>()?;
        let given: Targets =
            arguments.iter().flat_map(|argument| self.points_to.targets(self.side, argument)).collect();
        for flag in given.iter().filter_map(|object| self.is_alive.get(object).copied()).collect::<Vec<_>>() {
            self.assume(self.read(flag));
        }
        self.check_alone()?;
        let entry = if let Callee::Function(id) = *callee { self.program.library_function(id) } else { None };
        if entry.is_some_and(|entry| entry.name == "__errno_location") {
            let address = self.base(ERRNO)?;
            return result.map_or(Ok(()), |var| self.store(&Place::var(var, self.span), address));
        }
        let function = match callee {
            Callee::Function(_)
                if entry.is_some_and(|it| it.name == "memcpy") && self.needs_no_room(arguments) =>
            {
                self.declared("memmove")
            }
            Callee::Function(id) => *id,
            Callee::Pointer(pointer) => {
                values.insert(0, self.named(pointer)?);
                self.declared("(pointer)")
            }
        };
        let freed = entry
            .into_iter()
            .flat_map(|entry| entry.positions(Usage::Frees))
            .filter_map(|at| values.get(at).cloned())
            .next();
        if let Some(entry) =
            entry.filter(|it| !may_do_anything(&self.program, function) && !is_volatile(it.name))
        {
            let [reads, mut writes] =
                Access::of_call(self.side, self.code, self.objects, self.points_to, function, arguments);
            writes.extend((entry.role != Role::Computes).then_some(ERRNO));
            values.extend(given.first().map(|_| self.read(self.epoch)));
            values.extend(self.memory(&self.classes.touching(&reads), &self.classes.touching(&writes)));
        }
        let ty =
            result.map(|var| self.program[var].ty.scalar().ok_or("a result of this type")).transpose()?;
        let held = ty.map(|ty| self.variable(ty));
        self.emit(InstrKind::Call { result: held, callee: Callee::Function(function), arguments: values });
        freed.into_iter().for_each(|pointer| self.end_epoch(pointer));
        result
            .zip(held)
            .map_or(Ok(()), |(var, held)| self.store(&Place::var(var, self.span), self.read(held)))
    }

    /// A local that `repeats` its declaration loses what it held.
    pub(super) fn declare(&mut self, var: VarId, repeats: bool) -> Rewritten<()> {
        let Some(object) = self.objects.of_variable(self.side, var) else {
            self.emit(InstrKind::Declare(var));
            return Ok(());
        };
        self.check_extents(self.code.program[var].ty.extents().into_iter().flatten())?;
        self.set_alive(var, true);
        let holds_it = |&index: &usize| {
            self.classes.iter().nth(index).is_some_and(|class| class.objects.contains(&object))
        };
        let classes: Vec<_> = self
            .classes
            .touching(&[object].into())
            .into_iter()
            .filter(|index| repeats && holds_it(index))
            .collect();
        for index in classes {
            let arguments = [self.base(object)?]
                .into_iter()
                .chain(self.memory(&BTreeSet::new(), &[index].into()))
                .collect();
            let callee = Callee::Function(self.declared(FORGET));
            self.emit(InstrKind::Call { result: None, callee, arguments });
        }
        Ok(())
    }

    pub(super) fn retire(&mut self, var: VarId) -> Rewritten<()> {
        self.set_alive(var, false);
        if let Some(object) =
            self.objects.of_variable(self.side, var).filter(|id| self.points_to.escaped.contains(id))
        {
            let address = self.base(object)?;
            self.end_epoch(address);
        }
        Ok(())
    }

    /// Is a `memcpy` of the transformed side between two objects, so that it need not be shown not to overlap?
    fn needs_no_room(&self, arguments: &[Expr]) -> bool {
        let [target, source, ..] = arguments else { return false };
        let [target, source] = [target, source].map(|pointer| self.points_to.targets(self.side, pointer));
        let is_own = |id: &ObjectId| {
            matches!(self.objects.get(*id), Object::Local { .. } | Object::Heap(_))
                && !self.points_to.escaped.contains(id)
        };
        let are_own = |objects: &Targets| !objects.is_empty() && objects.iter().all(is_own);
        self.side == Side::Transformed
            && self.program[self.code.function].name != "memmove"
            && target.is_disjoint(&source)
            && (are_own(&target) || are_own(&source))
    }

    fn end_epoch(&mut self, freed: Expr) {
        self.set(self.epoch, unknown("after freeing", vec![self.read(self.epoch), freed], Scalar::Pointer));
    }

    fn memory(&self, reads: &BTreeSet<usize>, writes: &BTreeSet<usize>) -> Vec<Expr> {
        let argument = |index: &usize| match writes.contains(index) {
            true => Expr {
                kind: ExprKind::Address(Place::var(self.arrays[*index], self.span)),
                ty: Scalar::Pointer,
            },
            false => self.read(self.arrays[*index]),
        };
        reads.union(writes).map(argument).collect()
    }

    fn declared(&mut self, name: &str) -> FunctionId {
        self.program.function_named(name).unwrap_or_else(|| {
            self.program.functions.push(Function::new(name, self.span));
            FunctionId::new(self.program.functions.len() - 1)
        })
    }
}
