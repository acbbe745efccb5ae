//! Moves each [`Taint`] along with its value, and tells the host of its uses.

use presv_ir::library::{LibraryFunction, Role, Usage};
use presv_ir::{BinaryOp, Expr, ExprKind, Place, Pointer, Scalar, Terminator, UnaryOp, Value, VarId};

use super::code::{Home, Op};
use super::execute::{ONE_OPERATION, execute, indexed, starts_instruction};
use super::overflow::uses;
use super::{
    Access, Call, Code, Datum, Host, Memory, Reply, Site, Stop, Store, Taint, Thread, Use, address, locate,
};

impl Thread {
    /// Like [`Thread::value`], with the taint.
    pub fn datum(&self, code: &Code, memory: &Memory, var: VarId) -> Option<Datum> {
        let value = self.value(code, memory, var)?;
        let taint = match code.routine(self.top.function).homes.get(&var) {
            Some(&Home::Value(register)) => self.top.taint(register),
            _ => memory.taint(self.address(code, var)?, code.program()[var].ty.scalar()?.size()),
        };
        Some(Datum { value, taint })
    }

    /// Like [`Thread::set`], with the taint.
    pub fn set_datum(
        &mut self,
        code: &Code,
        memory: &mut Memory,
        var: VarId,
        datum: Datum,
    ) -> Result<(), Stop> {
        self.set(code, memory, var, datum.value)?;
        if let Some(&Home::Value(register)) = code.routine(self.top.function).homes.get(&var) {
            self.top.set_taint(register, datum.taint);
        } else if let Some((at, ty)) = self.address(code, var).zip(code.program()[var].ty.scalar()) {
            memory.set_taint(at, ty.size(), datum.taint)?;
        }
        Ok(())
    }

    /// Like [`Thread::view`], but the host sees its reads as made at `site`, and is told that each
    /// tainted one has this `usage`.
    pub fn watched_view<'a, H: Host>(
        &'a self,
        code: &'a Code,
        memory: &'a mut Memory,
        host: &'a mut H,
        usage: Option<Use>,
        site: Site,
    ) -> impl Store<Error = Stop> + 'a {
        WatchedView { thread: self, code, memory, host, usage, site }
    }

    /// Runs to the end of the instruction, or to an operation that needs the whole thread.
    pub(super) fn execute_with_taints<H: Host>(
        &mut self,
        code: &Code,
        memory: &mut Memory,
        host: &mut H,
    ) -> Result<Option<Op>, Stop> {
        let routine = code.routine(self.top.function);
        // Each arm of a choice ends by setting the result and then jumping.
        let (mut choice, mut latest) = (Taint::NONE, None);
        loop {
            let (site, op) = (self.site(), routine.ops[self.top.at as usize]);
            let (operands, result) = uses(op, routine);
            let mut taint =
                operands.iter().map(|&register| self.top.taint(register)).max().unwrap_or_default();
            if taint != Taint::NONE
                && let Some(usage) = self.use_by(op, code)
            {
                host.tainted(usage, taint, site)?;
            }
            let cell = match op {
                Op::Load { ty, base, index, .. } | Op::Store { ty, base, index, .. } => {
                    let [base, index] = [base, index].map(|register| self.top.registers[register as usize]);
                    indexed(base, index as i64, ty.size() as i64)?
                }
                _ => Pointer::NULL,
            };
            if let Some(left) = execute::<H, ONE_OPERATION>(routine, &mut self.top, memory, host, &mut 0)? {
                return Ok(Some(left));
            }
            match (op, latest) {
                (Op::Move(_, from), _) => taint = self.top.taint(from),
                (Op::Load { ty, .. }, _) => taint = taint.max(memory.taint(cell, ty.size())),
                (Op::Store { ty, value, .. }, _) => {
                    memory.set_taint(cell, ty.size(), self.top.taint(value))?
                }
                (Op::IfTrue(..) | Op::IfLess(..) | Op::IfEqual(..), _) => choice = choice.max(taint),
                (Op::Jump(_), Some(chosen)) => {
                    self.top.set_taint(chosen, self.top.taint(chosen).max(std::mem::take(&mut choice)))
                }
                _ => {}
            }
            if let Some(result) = result {
                self.top.set_taint(result, taint);
                latest = Some(result);
            }
            if self.top.at <= site.op || starts_instruction(routine, self.top.at as usize) {
                return Ok(None);
            }
        }
    }

    /// What the next operation does with an operand that is tainted. `None` is to compute, without a risk.
    fn use_by(&self, op: Op, code: &Code) -> Option<Use> {
        use BinaryOp::*;
        let may_trap = match op {
            Op::Load { .. } | Op::Store { .. } | Op::Subscript { .. } | Op::Offset { .. } => {
                return Some(Use::Address);
            }
            Op::IfTrue(..) | Op::IfLess(..) | Op::IfEqual(..) => {
                let position = self.position(code);
                let block = &code.program()[position.function].body.as_ref()?[position.block];
                let branches = position.index == block.instrs.len()
                    && matches!(block.terminator, Terminator::Branch { .. });
                return Some(if branches { Use::Branch } else { Use::Choice });
            }
            Op::AddDouble(..) | Op::SubDouble(..) | Op::MulDouble(..) | Op::DivDouble(..) => false,
            Op::Min(..) | Op::Max(..) | Op::Divide(..) | Op::Math(..) => false,
            Op::Unary(op, ty, ..) => op == UnaryOp::Assume || (ty.is_signed() && op != UnaryOp::BitNot),
            Op::Binary(Add | Sub | Mul, ty, ..) => ty.is_signed(),
            Op::Binary(Div | Rem | FloorDiv | CeilDiv | Shl | Shr, ty, _, _, right) => {
                let is_safe =
                    self.top.taint(right) == Taint::NONE && self.top.registers[right as usize] as i64 > 0;
                ty.is_integer() && !is_safe
            }
            Op::Binary(..) => false,
            Op::Cast { from, to, .. } => from.is_floating() && to.is_integer(),
            _ => true,
        };
        may_trap.then_some(Use::Operand)
    }
}

impl Call<'_> {
    /// Has the host make the call, and gives the taint of its result.
    pub(super) fn make_with_taints(
        &self,
        memory: &mut Memory,
        host: &mut impl Host,
    ) -> Result<(Reply, Taint), Stop> {
        let mut result = self.delivered;
        for (position, &taint) in self.taints.iter().enumerate().filter(|(_, taint)| **taint != Taint::NONE) {
            result = result.max(taint);
            if let Some(usage) =
                LibraryFunction::named(self.name).and_then(|known| self.use_of(known, position))
            {
                host.tainted(usage, taint, self.site)?;
            }
        }
        memory.loaded = Taint::NONE;
        let reply = host.call(self, memory);
        // A copy loads nothing. Any other function may stop reading at a byte of its choice.
        let loaded = std::mem::take(&mut memory.loaded);
        loaded.report(Use::Extent, self.site, host)?;
        Ok((reply?, result.max(loaded)))
    }

    fn use_of(&self, function: LibraryFunction, position: usize) -> Option<Use> {
        let writes = || (0..self.arguments.len()).any(|other| function.usage(other).writes());
        match (function.usage(position), function.role) {
            (Usage::Length, _) | (Usage::Value, Role::Allocates) => Some(Use::Extent),
            (usage, _) if usage != Usage::Value && self.arguments[position].1 == Scalar::Pointer => {
                Some(Use::Address)
            }
            (_, Role::Computes | Role::Converts) => Some(if writes() { Use::Address } else { Use::Operand }),
            _ => None,
        }
    }
}

struct WatchedView<'a, 'p, H> {
    thread: &'a Thread,
    code: &'a Code<'p>,
    memory: &'a mut Memory,
    host: &'a mut H,
    usage: Option<Use>,
    site: Site,
}

impl<H: Host> Store for WatchedView<'_, '_, H> {
    type Error = Stop;

    fn load(&mut self, place: &Place, subscripts: &[i64], ty: Scalar) -> Result<Value, Stop> {
        let (thread, code) = (self.thread, self.code);
        let datum = match place.as_var().filter(|&var| thread.address(code, var).is_none()) {
            Some(var) => thread.datum(code, self.memory, var).ok_or(Stop::Uninitialised)?,
            None => {
                let at = locate(code.program(), place, subscripts, self)?;
                self.host
                    .access(Access { at, size: ty.size(), write: false, site: self.site }, self.memory)?;
                let value = self.memory.load(at, ty, self.host)?;
                Datum { value, taint: self.memory.taint(at, ty.size()) }
            }
        };
        self.usage.map_or(Ok(()), |usage| datum.taint.report(usage, self.site, self.host))?;
        Ok(datum.value)
    }

    fn variable(&mut self, var: VarId) -> Result<Pointer, Stop> {
        self.thread.view(self.code, self.memory).variable(var)
    }

    fn flatten(&self, values: [Value; 2]) -> [Value; 2] {
        self.memory.flatten(values)
    }

    fn pointer(&mut self, expr: &Expr) -> Result<Value, Stop> {
        match &expr.kind {
            ExprKind::Address(place) => address(self.code.program(), place, self).map(Value::Pointer),
            _ => self.thread.view(self.code, self.memory).pointer(expr),
        }
    }
}
