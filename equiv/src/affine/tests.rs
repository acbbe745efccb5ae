//! Hands the checker instance maps that the guess would not make.

use std::time::Duration;

use presv_flow::kernel::Kernel;
use presv_ir::Pair;
use presv_logic::affine::{Affine, Atom, Cond};
use presv_logic::sets::{Family, Solver};
use presv_proof::affine::{Checker, Origin};
use presv_proof::problem::{Problem, Rules};

/// Does the checker accept that the one statement of `transformed` runs this instance of the original's?
fn accepts(original: &str, transformed: &str, instance: &[(Affine, i64)]) -> bool {
    let kernels = Pair { original, transformed }.map(|body| {
        let text = format!("void f(int n, double a[n]) {{ {body} }}");
        let program = presv_parser::parse("f.c", &text, &Default::default()).unwrap();
        Kernel::new(&program, program.function_named("f").unwrap()).unwrap()
    });
    let parameter = |position: usize| kernels.as_ref().map(|kernel| kernel.function().parameters[position]);
    let (inputs, outputs) = (vec![parameter(0), parameter(1)], vec![parameter(1)]);
    let rules = Rules::within(Duration::from_secs(600));
    let problem =
        Problem { kernels, inputs, outputs, result_observed: false, assumptions: Vec::new(), rules };
    let solver = Solver::new(rules.deadline);
    let origins = vec![vec![Origin { statement: 0, instance: instance.to_vec(), guard: Cond::TRUE }]];
    Checker::new(&problem, &solver).unwrap().prover().reordering(origins).is_ok()
}

#[test]
fn only_the_right_map_passes() {
    let counter = |depth| Affine::from(Atom::Counter(depth));
    let original = "for (int t = 0; t < 4; t++) for (int i = 0; i < n; i++) a[i] *= 2;";
    let swapped = "for (int i = 0; i < n; i++) for (int t = 0; t < 8; t += 2) a[i] *= 2;";
    let cell = (counter(0), 1);
    assert!(accepts(original, swapped, &[(counter(1), 2), cell.clone()]));
    let wrong_times = [
        (counter(1), 1),
        (counter(1) + 2, 2),
        (counter(1) + 1, 2),
        (-&counter(1) + 6, 2),
        (Affine::default(), 1),
        (counter(1), 0),
        (counter(2), 1),
        (Family::First.form(0), 1),
    ];
    for time in wrong_times {
        assert!(!accepts(original, swapped, &[time.clone(), cell.clone()]), "{time:?}");
    }
    assert!(!accepts(original, swapped, &[(counter(1), 2)]));
}

#[test]
fn a_map_that_covers_the_domain_must_also_hit_the_same_cells() {
    let instance = [(Atom::Counter(0).into(), 1)];
    let original = "for (int i = 0; i < n; i++) a[i] *= 2;";
    assert!(accepts(original, original, &instance));
    assert!(!accepts(original, "for (int i = 0; i < n; i++) a[0] *= 2;", &instance));
}
