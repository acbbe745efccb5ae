//! Runs `f` in presv's interpreter as `driver.c` runs it natively.

use presv_exec::{Code, Host, Limits, Memory, Origin, Stop, Thread};
use presv_ir::{Pointer, Scalar, Storage, Trap, Value};

use crate::case::{Input, Shape, mix};

/// The hash of what the run leaves. `global` is the type of `g`, which a dump may not mention.
pub fn run(code: &Code, shape: Shape, global: Option<Scalar>, input: &Input) -> Result<u64, Stop> {
    let program = code.program();
    let function = program.function_named("f").ok_or(Trap::NotModelled)?;
    let g = program
        .var_ids()
        .find(|&var| program[var].name == "g" && matches!(program[var].storage, Storage::Global { .. }));
    let first_g = global.map(|ty| Value::wrapped(input.integers[4].into(), ty));
    let mut memory = code.memory_with(g.zip(first_g).as_slice(), |_| false)?;

    let (ty, (count, cells)) =
        (if shape.of_reals() { Scalar::Double } else { Scalar::INT }, shape.arrays(input));
    let (mut arguments, mut places) = (Vec::new(), Vec::new());
    let parameters = &program[function].parameters;
    for (&parameter, &integer) in parameters[..parameters.len() - count].iter().zip(&input.integers) {
        arguments
            .push(Value::wrapped(integer.into(), program[parameter].ty.scalar().ok_or(Trap::NotModelled)?));
    }
    for _ in 0..count {
        let start = memory.allocate(cells as u64 * ty.size(), Origin::Host(0), false)?;
        arguments.push(Value::Pointer(start));
        places.extend((0..cells as u64).map(|cell| Pointer { offset: (cell * ty.size()) as i64, ..start }));
    }
    for (number, &at) in places.iter().enumerate() {
        let random = mix(input.seed, number as u64);
        let value = if shape.of_reals() {
            Value::Float(((random % 2001) as f64 - 1000.0) / 701.0)
        } else {
            Value::Int((random % 19) as i64 - 9)
        };
        memory.provide(at, ty, value)?;
    }

    let mut thread = Thread::new(code, &mut memory, function, &arguments)?;
    let mut host = Junk { seed: (!program.is_c).then_some(input.seed) };
    let result = thread.run(code, &mut memory, &mut host, &mut Limits::fuel(5_000_000))?;
    let last_g = g.map_or(first_g, |g| thread.value(code, &memory, g));
    let hash = bits(result).wrapping_mul(31).wrapping_add(bits(last_g));
    Ok(places.iter().fold(hash, |hash, &at| mix(hash, bits(memory.peek(at, ty)))))
}

/// GCC's dumps copy variables that were never set, and never use the copy. There such a variable holds
/// junk, so that a result that does depend on it differs from the native one.
struct Junk {
    seed: Option<u64>,
}

impl Host for Junk {
    fn fill(&mut self, at: Pointer, ty: Scalar, memory: &mut Memory) -> Result<(), Stop> {
        let Some(seed) = self.seed else { return Ok(()) };
        memory.provide(at, ty, Value::wrapped(mix(seed, at.object.into()).into(), ty))
    }
}

fn bits(value: Option<Value>) -> u64 {
    match value {
        Some(Value::Int(whole)) => whole as u64,
        Some(Value::Float(real)) if !real.is_nan() => real.to_bits(),
        _ => 0,
    }
}
