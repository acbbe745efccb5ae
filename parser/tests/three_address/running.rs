//! Runs functions on seeded inputs, and describes the outcome in terms that any program shares.

use std::collections::BTreeMap;

use presv_exec::{Argument, Cells, Code, Limits, Recorder, run_on};
use presv_flow::kernel::Kernel;
use presv_ir::{Program, Scalar, Storage, Value};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// More than any test function reaches.
const CELLS: i64 = 100;
const SEEDS: u64 = 40;

pub fn kernel(program: &Program, function: &str) -> Kernel {
    Kernel::new(program, program.function_named(function).unwrap()).unwrap_or_else(|error| panic!("{error}"))
}

/// What a function of integers returns.
pub fn result(program: &Program, function: &str, arguments: &[i64]) -> i64 {
    let kernel = kernel(program, function);
    assert_eq!(kernel.function().parameters.len(), arguments.len());
    let parameters = kernel.function().parameters.iter().zip(arguments);
    let inputs = parameters.map(|(&var, &value)| (var, BTreeMap::from([(0, Value::Int(value))]))).collect();
    let code = Code::new(kernel.program());
    match run_on(&code, kernel.id(), &inputs, &mut Recorder::default(), &mut Limits::fuel(100_000))
        .unwrap()
        .result
    {
        Some(Value::Int(value)) => value,
        other => panic!("returned {other:?}"),
    }
}

/// Wherever `expected` is defined, `actual` must do the same; and it must be defined somewhere.
pub fn compare(expected: &Kernel, actual: &Kernel) -> Result<(), String> {
    let mut runs = 0;
    for seed in 0..SEEDS {
        let Ok(wanted) = observe(expected, seed) else { continue };
        runs += 1;
        match observe(actual, seed) {
            Ok(got) if got == wanted => {}
            got => return Err(format!("with seed {seed}, expected {wanted:?}\nand got {got:?}")),
        }
    }
    if runs == 0 { Err(format!("no run is defined: {:?}", observe(expected, 0))) } else { Ok(()) }
}

/// The result, the calls, and the cells of arrays and globals that changed.
fn observe(kernel: &Kernel, seed: u64) -> Result<Vec<String>, String> {
    let (program, parameters) = (kernel.program(), &kernel.function().parameters);
    let globals = program.var_ids().filter(|&var| program[var].storage == Storage::Global { exported: true });
    let mut names: Vec<_> =
        globals.filter(|&var| !program[var].constant).map(|var| (program[var].name.clone(), var)).collect();
    names.extend(parameters.iter().enumerate().map(|(position, &var)| (format!("#{position}"), var)));
    names.retain(|(_, var)| program[*var].cell_type().is_some_and(|ty| ty != Scalar::Pointer));
    names.sort();
    let mut inputs = Cells::new();
    for (name, var) in &names {
        let mut random = SmallRng::seed_from_u64(
            name.bytes().fold(seed, |hash, byte| hash.wrapping_mul(131) + u64::from(byte) % 1000),
        );
        let (ty, count) =
            (program[*var].cell_type().unwrap(), if program[*var].ty.is_array() { CELLS } else { 1 });
        inputs.insert(*var, (0..count).map(|cell| (cell, value(&mut random, ty))).collect());
    }
    let (code, mut host) = (Code::new(program), Recorder::default());
    let finished = run_on(&code, kernel.id(), &inputs, &mut host, &mut Limits::fuel(200_000));
    let mut seen: Vec<_> = host
        .events
        .iter()
        .map(|event| {
            let shown = event.arguments.iter().filter(|argument| !matches!(argument, Argument::Pointer(..)));
            format!("{} {:?}", event.name, shown.collect::<Vec<_>>())
        })
        .collect();
    let finished = match finished {
        Err(_) if host.events.last().is_some_and(|event| event.name == "exit") => return Ok(seen),
        finished => finished.map_err(|stop| format!("{stop:?}"))?,
    };
    seen.push(format!("returns {:?}", finished.result));
    for (name, var) in
        names.iter().filter(|(_, var)| program[*var].ty.is_array() || program[*var].is_static())
    {
        let changed = finished
            .cells
            .get(var)
            .into_iter()
            .flatten()
            .filter(|(cell, value)| inputs[var].get(cell) != Some(value));
        seen.extend(changed.map(|(cell, value)| format!("{name}[{cell}] = {value:?}")));
    }
    Ok(seen)
}

fn value(random: &mut SmallRng, ty: Scalar) -> Value {
    match ty {
        _ if ty.is_floating() && random.random_ratio(1, 12) => Value::Float(f64::NAN),
        _ if ty.is_floating() => Value::Float(f64::from(random.random_range(-40..40)) / 4.0),
        _ if random.random_ratio(1, 8) => Value::wrapped(random.random::<i64>().into(), ty),
        _ => Value::wrapped(random.random_range(-2..9), ty),
    }
}
