//! Runs a kernel on values that are given, and returned, variable by variable.

use std::collections::BTreeMap;

use presv_ir::{FunctionId, Place, Pointer, Scalar, Trap, Value, VarId};

use super::memory::moved;
use super::{Code, Host, Limits, Memory, Origin, Stop, Thread, size_of};

/// For each variable, the cells that have a value, by their number in row-major order. A scalar has
/// the one cell 0.
pub type Cells = BTreeMap<VarId, BTreeMap<i64, Value>>;

/// What a kernel left.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finished {
    pub result: Option<Value>,
    /// Its parameters and the static variables.
    pub cells: Cells,
}

/// Runs the function of a [`Kernel`](presv_flow::kernel::Kernel). A static variable that is not among
/// the `inputs` is as before `main` starts, and a scalar parameter that is not starts as zero.
pub fn run_on(
    code: &Code,
    function: FunctionId,
    inputs: &Cells,
    host: &mut impl Host,
    limits: &mut Limits,
) -> Result<Finished, Stop> {
    let program = code.program();
    let scalar = |var: VarId| program[var].ty.scalar().and(inputs.get(&var)?.get(&0).copied());
    let given: Vec<_> = inputs.keys().filter_map(|&var| Some((var, scalar(var)?))).collect();
    let mut memory = code.memory_with(&given, |var| inputs.contains_key(&var))?;
    let mut scalars = |place: &Place, _: &[i64]| place.as_var().and_then(scalar).ok_or(Trap::NotModelled);

    let mut objects: Vec<_> = program.var_ids().filter_map(|var| Some((var, code.address(var)?))).collect();
    let mut arguments = Vec::new();
    for &var in &program[function].parameters {
        arguments.push(match program[var].ty.scalar() {
            Some(ty) => scalar(var).unwrap_or(Value::zero(ty)),
            None => {
                let size = size_of(program, &program[var].ty, &mut scalars)?.unwrap_or(Memory::UNBOUNDED);
                let start = memory.allocate(size, Origin::Variable(var), false)?;
                objects.push((var, start));
                Value::Pointer(start)
            }
        });
    }
    let objects: Vec<(VarId, Pointer, Scalar)> = objects
        .into_iter()
        .filter_map(|(var, start)| Some((var, start, program[var].cell_type()?)))
        .collect();
    for &(var, start, ty) in &objects {
        for (&cell, &value) in inputs.get(&var).into_iter().flatten() {
            let at = moved(start, cell.saturating_mul(ty.size() as i64));
            if memory.check(at, ty.size()).is_ok() {
                memory.provide(at, ty, value)?;
            }
        }
    }

    let mut thread = Thread::new(code, &mut memory, function, &arguments)?;
    let result = thread.run(code, &mut memory, host, limits)?;

    let mut cells = Cells::new();
    for &var in &program[function].parameters {
        cells.extend(thread.value(code, &memory, var).map(|value| (var, BTreeMap::from([(0, value)]))));
    }
    for (var, start, ty) in objects {
        let size = ty.size() as i64;
        let used = memory
            .used(start.object)
            .into_iter()
            .flat_map(|run| run.start / size..(run.end + size - 1) / size);
        let values = used.filter_map(|cell| Some((cell, memory.peek(moved(start, cell * size), ty)?)));
        cells.insert(var, values.collect());
    }
    Ok(Finished { result, cells })
}
