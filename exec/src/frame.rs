//! One call of a function: where it stands, and what its registers hold.

use presv_ir::{FunctionId, Scalar, Trap, Value, ops};

use super::code::{CallSite, Register};
use super::operands::{from_register, to_register};
use super::{Code, Stop, Taint};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    pub(super) function: FunctionId,
    pub(super) at: u32,
    pub(super) registers: Vec<u64>,
    /// By register; empty unless taints are followed.
    pub(super) taints: Vec<Taint>,
    /// The objects that end with it.
    pub(super) owned: Vec<u32>,
    /// What the reduction variables held when their constructs were entered.
    pub(super) saved: Vec<Value>,
    /// Was the frame above it entered by the host, and not by the call that it stands at?
    pub(super) is_interrupted: bool,
}

impl Frame {
    pub(super) fn new(code: &Code, function: FunctionId) -> Frame {
        let routine = code.routine(function);
        let (registers, taints) = (routine.registers.clone(), routine.taints.clone());
        Frame {
            function,
            at: 0,
            registers,
            taints,
            owned: Vec::new(),
            saved: Vec::new(),
            is_interrupted: false,
        }
    }

    pub(super) fn read(&self, register: Register, ty: Scalar) -> (Value, Scalar) {
        (from_register(self.registers[register as usize], ty), ty)
    }

    pub(super) fn taint(&self, register: Register) -> Taint {
        self.taints.get(register as usize).copied().unwrap_or_default()
    }

    pub(super) fn set_taint(&mut self, register: Register, taint: Taint) {
        if let Some(own) = self.taints.get_mut(register as usize) {
            *own = taint;
        }
    }

    /// Leaves a register as it is in a new frame of a variable that nothing has written.
    pub(super) fn forget(&mut self, register: Register) {
        self.registers[register as usize] = 0;
        self.set_taint(register, Taint::OUTSIDE);
    }

    /// Takes the result of a call. Where taints are followed, a missing one is a tainted zero.
    pub(super) fn keep(
        &mut self,
        call: &CallSite,
        result: Option<(Value, Scalar)>,
        taint: Taint,
    ) -> Result<(), Stop> {
        match (call.result, result) {
            (None, _) => {}
            (Some(_), None) if self.taints.is_empty() => return Err(Stop::Uninitialised),
            (Some((register, _)), None) => self.forget(register),
            (Some((register, to)), Some((value, from))) => {
                self.registers[register as usize] = to_register(convert(value, from, to)?)?;
                self.set_taint(register, taint);
            }
        }
        Ok(())
    }
}

pub(super) fn convert(value: Value, from: Scalar, to: Scalar) -> Result<Value, Trap> {
    if from == to { Ok(value) } else { ops::cast(value, from, to).map_err(|_| Trap::NotModelled) }
}
