//! Stepping, and running a kernel on given cells.

use std::collections::BTreeMap;

use presv_exec::{Cells, Code, Limits, Progress, Thread, run_on};
use presv_flow::kernel::Kernel;
use presv_ir::Value;

use super::parse;

#[test]
fn a_clone_goes_its_own_way_and_steps_end_where_a_run_does() {
    let program = parse(
        "int g[2]; int h(int x) { return g[1] += x; } int f(void) { for (int i = 0; i < 4; i++) g[0] = i > 1 && h(i); return g[1]; }",
    );
    let code = Code::new(&program);
    let mut memory = code.memory().unwrap();
    let mut thread = Thread::new(&code, &mut memory, program.function_named("f").unwrap(), &[]).unwrap();
    let (mut second, mut second_memory) = (thread.clone(), memory.clone());

    assert_eq!(thread.run(&code, &mut memory, &mut (), &mut Limits::fuel(1000)), Ok(Some(Value::Int(5))));
    assert_eq!(second_memory, code.memory().unwrap());
    let steps = std::iter::repeat_with(|| second.step(&code, &mut second_memory, &mut ()).unwrap());
    assert_eq!(
        steps.take(100).find(|step| *step != Progress::Ran),
        Some(Progress::Returned(Some(Value::Int(5))))
    );
    assert_eq!(second_memory, memory);
}

#[test]
fn cells_far_apart_in_a_huge_array_cost_little() {
    let program = parse(
        "void f(int a[100000][100000]) { a[99999][1] = a[70000][0] + a[0][2]; a[0][0] = a[99999][1]; }",
    );
    let kernel = Kernel::new(&program, program.function_named("f").unwrap()).unwrap();
    let a = kernel.function().parameters[0];
    let given = [(2, Value::Int(2)), (7_000_000_000, Value::Int(40))];
    let inputs = Cells::from([(a, given.into())]);
    let finished =
        run_on(&Code::new(kernel.program()), kernel.id(), &inputs, &mut (), &mut Limits::fuel(100)).unwrap();
    let written = [(0, Value::Int(42)), (9_999_900_001, Value::Int(42))];
    assert_eq!(finished.cells[&a], given.into_iter().chain(written).collect());
}

#[test]
fn a_kernel_takes_its_arrays_by_reference() {
    let program = parse("void f(int n, int a[n][n]) { a[1][0] = a[0][1] + n; }");
    let kernel = Kernel::new(&program, program.function_named("f").unwrap()).unwrap();
    let [n, a] = kernel.function().parameters[..] else { panic!("two parameters") };
    let inputs = Cells::from([(n, [(0, Value::Int(2))].into()), (a, [(1, Value::Int(40))].into())]);
    let finished =
        run_on(&Code::new(kernel.program()), kernel.id(), &inputs, &mut (), &mut Limits::fuel(100)).unwrap();
    assert_eq!(finished.cells[&a], BTreeMap::from([(1, Value::Int(40)), (2, Value::Int(42))]));
}
