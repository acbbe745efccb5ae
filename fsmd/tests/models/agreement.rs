//! Every model of a kernel gives the outcome that its blocks give.

use std::collections::BTreeMap;

use presv_exec::{Argument, Cells, Code, Finished, Limits, Recorder, Stop, run_on};
use presv_flow::kernel::Kernel;
use presv_fsmd::Fsmd;
use presv_ir::Value;
use presv_pres::{Action, GameError, Net, Options, Petri};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

use crate::{generate, interface, kernel, structure};

/// Far more than any generated program that ends needs. A model that should not end is given less.
const FUEL: u64 = 200_000;
const ENDLESS_FUEL: u64 = 2_000;

#[test]
fn generated_programs() {
    let count = std::env::var("PRESV_SEEDS").map_or(100, |count| count.parse().unwrap());
    let outcomes: Vec<_> = (0..count).flat_map(|seed| check(&generate::program(seed), seed)).collect();
    let share = |wanted: fn(&Outcome) -> bool| {
        outcomes.iter().filter(|&it| wanted(it)).count() * 1000 / outcomes.len()
    };
    assert!(share(|it| matches!(it, Outcome::Returned(..))) > 600);
    assert!(share(|it| matches!(it, Outcome::Stopped(_))) > 20);
    assert!(share(|it| matches!(it, Outcome::Endless)) > 2);
}

#[test]
fn jumps_of_every_shape() {
    for body in [
        "if (x & 1) goto inside; while (x < 9) { y += x; inside: x += 2; }",
        "if (x > 2) goto two; one: y++; if (y > 9) goto out; two: y += 2; if (y & 1) goto one; x++; if (x < 9) goto two; out:;",
        "int k = (x & 3) + 1; switch (y & 3) { case 0: do { x++; case 3: x *= 2; case 2: y++; case 1:; } while (--k > 0); }",
        "for (int i = 0; i < 4; i++) for (int j = 0; j < 4; j++) { if (i + j == x) goto out; if (j == y) break; y ^= 1; } x = 7; out:;",
        "for (int i = 0; i < 4; i++) { for (int j = 0; j < 4; j++) if (j == x) goto next; else if (i == y) return -1; y++; next:; }",
        "for (;;) { if (x > 5) break; x++; }",
        "if (x == 1) for (;;) {}",
        "while (x < 4) { int t = x; x = y + 1; y = t + 1; }",
    ] {
        let text = format!("int f(int x, int y) {{ {body} return x * 100 + y; }}");
        (0..8).for_each(|seed| _ = check(&text, seed));
    }
}

#[test]
fn regions_give_back_their_counters_and_sums() {
    let text = "int f(int n, int x, int a[n]) {
        int i = 7, j = 8, s = x, old = i;
        while (x-- > 2) { for (i = 0; i < n - 4; i++) for (j = 0; j < n; j++) s ^= a[j]; a[s & 3] = i; }
        return old * 1000 + i * 100 + j * 10 + s;
    }";
    let net = Net::new(&kernel(text), &Options::for_display(&kernel(text))).unwrap();
    assert!(net.transitions.iter().any(|it| matches!(it.action, Some(Action::Region(_)))));
    (0..8).for_each(|seed| _ = check(text, seed));
}

#[test]
fn a_region_in_a_loop_keeps_its_own_array_to_itself() {
    let text = "int f(int n, int x, int a[n]) {
        while (x != 9 && x * x < 30) {
            for (int i = 0; i < n; i++) { int m = n + 1, c[m]; c[i] = a[i]; a[i] = c[i] + 1; }
            x += 3;
        }
        return x;
    }";
    let net = Net::new(&kernel(text), &Options::for_display(&kernel(text))).unwrap();
    for transition in &net.transitions {
        if let Some(Action::Region(step)) = &transition.action {
            assert!(
                step.reads.iter().chain(&step.writes).all(|var| !step.kernel.body().locals.contains(var))
            );
        }
    }
    assert!(check(text, 0).iter().all(|outcome| matches!(outcome, Outcome::Returned(..))));
}

#[test]
fn an_array_that_is_declared_at_the_end_of_a_region_outlives_it() {
    let text = "int f(int n, int x, int a[n]) {
        for (int i = 0; i < n; i++) a[i] ^= x;
        a[0] = 1;
        int m = 1 + (x & 3), c[m];
        a[1] = 2;
        while (x * x < 9) x += 2;
        c[m - 1] = x;
        return c[m - 1];
    }";
    assert!(check(text, 0).iter().all(|outcome| matches!(outcome, Outcome::Returned(..))));
    check(&generate::program(234), 234);
}

#[test]
fn a_fork_in_three_address_code() {
    let text = "int n, up, down, gap;\n<bb2>: up = 0; down = n; goto <bb4>; goto <bb6>;\n\
        <bb3>: up = up + 2;\n<bb4>: if (up < n) goto <bb3>; else goto <bb7>;\n\
        <bb5>: down = down - 3;\n<bb6>: if (down > 0) goto <bb5>; else goto <bb7>;\n\
        <bb7>: gap = up - down; return gap;";
    assert!(check(text, 0).iter().all(|outcome| matches!(outcome, Outcome::Returned(..))));
}

#[test]
fn traps_and_endless_loops_keep_their_order() {
    let endless = "while (x == x) {}";
    let trap = "int dead = y / (n - n);";
    let outcomes = |first, second| check(&format!("void f(int n, int x, int y) {{ {first} {second} }}"), 0);
    assert!(outcomes(endless, trap).iter().all(|outcome| *outcome == Outcome::Endless));
    assert!(outcomes(trap, endless).iter().all(|outcome| matches!(outcome, Outcome::Stopped(_))));
    assert!(outcomes("if (n < 0)", "y = y / (n - n);").iter().all(|it| matches!(it, Outcome::Returned(..))));
}

#[derive(Clone, Debug, PartialEq)]
enum Outcome {
    Returned(Finished, Vec<(String, Vec<Argument>)>),
    Stopped(Stop),
    Endless,
}

/// Compares the models on a few inputs, and gives the outcomes.
fn check(text: &str, seed: u64) -> Vec<Outcome> {
    let (kernel, mut random) = (kernel(text), SmallRng::seed_from_u64(seed));
    let code = Code::new(kernel.program());
    let cases: Vec<_> = (0..4).map(|_| inputs(&kernel, &mut random)).collect();
    let run_blocks = |inputs| outcome(FUEL, |host, limits| run_on(&code, kernel.id(), inputs, host, limits));
    let expected: Vec<_> = cases.iter().map(run_blocks).collect();
    for (raw, regions) in [(true, false), (false, false), (false, true)] {
        let mut options =
            Options::observing(interface(&kernel).into_iter().filter(|_| random.random_bool(0.7)));
        (options.raw, options.regions) = (raw, regions);
        let net = Net::new(&kernel, &options).unwrap();
        structure::check_net(&net);
        let (contracted, machines) = (net.contracted(), [Fsmd::new(&net), Fsmd::in_source_order(&net)]);
        machines.iter().for_each(structure::check_fsmd);
        for (inputs, expected) in cases.iter().zip(&expected) {
            let fuel = if *expected == Outcome::Endless { ENDLESS_FUEL } else { FUEL };
            let compare = |model: &str, found: Outcome| {
                let [found, expected] = [found, expected.clone()].map(|outcome| outcome.restricted(&options));
                assert_eq!(found, expected, "{model}, seed {seed}, {options:?}, {inputs:?}\n{text}");
            };
            compare("net", play(&net, inputs, fuel, &mut random));
            compare("contracted net", play(&contracted, inputs, fuel, &mut random));
            for fsmd in &machines {
                match (outcome(fuel, |host, limits| fsmd.run(inputs, host, limits)), expected) {
                    (Outcome::Stopped(Stop::Trap(_)), Outcome::Stopped(Stop::Trap(_))) => {}
                    (found, _) => compare("FSMD", found),
                }
            }
        }
    }
    expected
}

/// `n` is 4 or 5, and no array has more cells.
fn inputs(kernel: &Kernel, random: &mut SmallRng) -> Cells {
    let n = random.random_range(4..=5);
    let content = |var| {
        let variable: &presv_ir::Variable = &kernel.program()[var];
        let extent = variable.ty.extents().first().map(|extent| extent.and_then(|it| it.as_integer()));
        let cells = extent.map_or(1, |constant| constant.map_or(n, |cells| cells as i64));
        let mut value = || Value::Int(if variable.name == "n" { n } else { random.random_range(-1..6) });
        (var, (0..cells).map(|cell| (cell, value())).collect::<BTreeMap<_, _>>())
    };
    interface(kernel).into_iter().map(content).collect()
}

/// A token game in a random order. It fails if a place ever gets two tokens, or keeps one at the end.
fn play(net: &Petri, inputs: &Cells, fuel: u64, random: &mut SmallRng) -> Outcome {
    let prefers_late = random.random_bool(0.5);
    let choose = |enabled| {
        if prefers_late && random.random_bool(0.8) { enabled - 1 } else { random.random_range(0..enabled) }
    };
    outcome(fuel, |host, limits| match net.run(inputs, host, limits, choose) {
        Err(GameError::Stopped(stop)) => Err(stop),
        other => Ok(other.unwrap()),
    })
}

fn outcome(fuel: u64, run: impl FnOnce(&mut Recorder, &mut Limits) -> Result<Finished, Stop>) -> Outcome {
    let mut host =
        Recorder { delivered: (0..50).map(|k| Value::Int(k * 7 % 5)).collect(), events: Vec::new() };
    match run(&mut host, &mut Limits::fuel(fuel)) {
        Ok(finished) => {
            let by_value = |argument: &Argument| !matches!(argument, Argument::Pointer(..));
            let calls = host
                .events
                .into_iter()
                .map(|it| (it.name, it.arguments.into_iter().filter(by_value).collect()));
            Outcome::Returned(finished, calls.collect())
        }
        Err(Stop::OutOfFuel | Stop::Repeats) => Outcome::Endless,
        Err(stop) => Outcome::Stopped(stop),
    }
}

impl Outcome {
    fn restricted(mut self, options: &Options) -> Outcome {
        if let Outcome::Returned(finished, _) = &mut self {
            finished.cells.retain(|var, _| options.observed.contains(var));
        }
        self
    }
}
