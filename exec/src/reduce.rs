//! Reduction clauses, as GCC's code runs them on one thread.

use presv_ir::{BinaryOp, Marker, Pointer, Reduction, Scalar, Trap, Value, ops};

use super::memory::moved;
use super::{Code, Host, Memory, Stop, Thread};

/// The most cells in an array that is reduced.
const MOST_CELLS: i64 = 1 << 20;

/// What a thread's copy of a reduction variable starts with.
pub fn identity(op: BinaryOp, ty: Scalar) -> Value {
    let (least, greatest) = ty.range().unwrap_or_default();
    let (whole, real) = match op {
        BinaryOp::Mul | BinaryOp::And => (1, 1.0),
        BinaryOp::BitAnd => (-1, 0.0),
        BinaryOp::Min => (greatest, f64::INFINITY),
        BinaryOp::Max => (least, f64::NEG_INFINITY),
        _ => (0, 0.0),
    };
    if ty.is_floating() { Value::Float(real) } else { Value::wrapped(whole, ty) }
}

/// What the shared variable holds once a thread has added its own copy.
fn combine(op: BinaryOp, shared: Value, own: Value, ty: Scalar) -> Result<Value, Trap> {
    let truth = |holds: bool| ops::cast(holds.into(), Scalar::Bool, ty);
    match op {
        BinaryOp::And => truth(shared.is_true() && own.is_true()),
        BinaryOp::Or => truth(shared.is_true() || own.is_true()),
        BinaryOp::Min | BinaryOp::Max => {
            let better = if op == BinaryOp::Min { BinaryOp::Lt } else { BinaryOp::Gt };
            Ok(if ops::binary(better, own, shared, ty)?.is_true() { own } else { shared })
        }
        // Types narrower than `int` are promoted, so they wrap.
        _ if ty.is_integer() && ty.size() < 4 => {
            ops::cast(ops::binary(op, shared, own, Scalar::LONG)?, Scalar::LONG, ty)
        }
        _ => ops::binary(op, shared, own, ty),
    }
}

impl Thread {
    pub(super) fn reduce(
        &mut self,
        marker: Marker,
        code: &Code,
        memory: &mut Memory,
        host: &mut impl Host,
    ) -> Result<(), Stop> {
        let (Marker::Enter(id) | Marker::Leave(id)) = marker else { return Ok(()) };
        let body = code.program()[self.top.function].body.as_ref().filter(|_| !code.settings.skip_reductions);
        let mut cells = Vec::new();
        for &reduction in body.iter().flat_map(|body| &body[id].reductions) {
            let ty = code.program()[reduction.var].cell_type().filter(|&ty| ty != Scalar::Pointer);
            let ty = ty.ok_or(Stop::Unsupported)?;
            cells.extend(self.cells(reduction, ty, code, memory)?.into_iter().map(|at| (reduction, ty, at)));
        }
        let entering = marker == Marker::Enter(id);
        let first_saved = self.top.saved.len().saturating_sub(if entering { 0 } else { cells.len() });
        let mut saved = self.top.saved.split_off(first_saved).into_iter();
        for (Reduction { var, op }, ty, at) in cells {
            let now = match at {
                Some(at) => memory.load(at, ty, host)?,
                None => self.value(code, memory, var).ok_or(Stop::Uninitialised)?,
            };
            let next = if entering {
                self.top.saved.push(now);
                identity(op, ty)
            } else {
                combine(op, saved.next().ok_or(Stop::Unsupported)?, now, ty)?
            };
            match at {
                Some(at) => memory.store(at, ty, next)?,
                None => self.set(code, memory, var, next)?,
            }
        }
        Ok(())
    }

    /// The cells of a reduction variable; `None` stands for a register.
    fn cells(
        &self,
        reduction: Reduction,
        ty: Scalar,
        code: &Code,
        memory: &Memory,
    ) -> Result<Vec<Option<Pointer>>, Stop> {
        let Some(start) = self.address(code, reduction.var) else { return Ok(vec![None]) };
        let count = (memory.bounds(start.object).end - start.offset) / ty.size() as i64;
        if count > MOST_CELLS {
            return Err(Stop::OutOfMemory);
        }
        Ok((0..count).map(|cell| Some(moved(start, cell * ty.size() as i64))).collect())
    }
}
