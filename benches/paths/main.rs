//! How the path checkers' time grows with the program: ten times the size should take at most
//! fifteen times as long, however many paths there are. Fails when it does not, or a proof fails.

use std::fmt::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use presv_equiv::check::{Options, problems};
use presv_equiv::paths::prove;
use presv_ir::Pair;
use presv_proof::paths::Engine;

const MOST_GROWTH: f64 = 15.0;
const REPEATS: usize = 3;
const VARIABLES: usize = 8;

/// A family of pairs: its name, its smaller size, and the two forms of its `index`th statement.
type Family = (&'static str, usize, fn(usize) -> [String; 2]);

const FAMILIES: [Family; 4] = [
    ("ifs, speculated", 200, speculated),
    ("ifs, rewritten", 200, rewritten),
    ("statements", 1000, reordered),
    ("loops", 20, hoisted),
];

fn main() -> ExitCode {
    let measuring = std::thread::Builder::new().stack_size(1 << 30).spawn(measure_all);
    let all_hold = measuring.ok().and_then(|thread| thread.join().ok()).unwrap_or(false);
    if all_hold { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn measure_all() -> bool {
    println!(
        "{:<16} {:<6} {:>6} {:>10} {:>12} {:>7}",
        "family", "engine", "size", "time", "at 10 times", "ratio"
    );
    let mut all_hold = true;
    for (name, size, statement) in FAMILIES {
        for engine in [Engine::Fsmd, Engine::Pres] {
            let times = [size, 10 * size].map(|size| measure(size, statement, engine));
            let [Some(small), Some(large)] = times else {
                println!("{name:<16} {engine:?} gave no proof");
                all_hold = false;
                continue;
            };
            let (ratio, engine) = (large.div_duration_f64(small), format!("{engine:?}"));
            println!("{name:<16} {engine:<6} {size:>6} {small:>10.1?} {large:>12.1?} {ratio:>7.1}");
            all_hold &= ratio <= MOST_GROWTH;
        }
    }
    all_hold
}

/// The least time that building the models and checking them takes.
fn measure(size: usize, statement: fn(usize) -> [String; 2], engine: Engine) -> Option<Duration> {
    let programs = Pair { original: 0, transformed: 1 }
        .map(|side| {
            presv_parser::parse(
                "generated.c",
                &function(size, |index| statement(index)[side].clone()),
                &Default::default(),
            )
            .ok()
        })
        .transpose()?;
    let options = Options { timeout: Duration::from_secs(60), ..Default::default() };
    let problem = problems(programs.as_ref(), &options).ok()?.pop()?;
    let once = |_| {
        let start = Instant::now();
        prove(&problem, engine).ok().map(|_| start.elapsed())
    };
    (0..REPEATS).map(once).min()?
}

fn function(size: usize, statement: impl Fn(usize) -> String) -> String {
    let names: Vec<_> = (0..VARIABLES).map(|index| format!("v{index}")).collect();
    let mut text = format!("int f(int n, int {}) {{\n", names.join(", int "));
    (0..size).for_each(|index| _ = writeln!(text, "  {}", statement(index)));
    text + &format!("  return {};\n}}\n", names.join(" ^ "))
}

/// Three different variables, which change from statement to statement.
fn operands(index: usize) -> [String; 3] {
    [0, 1 + index / VARIABLES % 3, 4 + index % 3]
        .map(|offset| format!("v{}", (index * 3 + offset) % VARIABLES))
}

fn speculated(index: usize) -> [String; 2] {
    let [x, y, z] = operands(index);
    [
        format!("if ({y} > {z} + {index}) {x} = {x} + {y}; else {x} = {x} - {z};"),
        format!("{{ int t = {x} - {z}; {x} = {y} - {index} <= {z} ? t : {y} + {x}; }}"),
    ]
}

/// Normal forms do not make these the same, so each needs the solver.
fn rewritten(index: usize) -> [String; 2] {
    let [x, y, z] = operands(index);
    [
        format!(
            "if ({y} > {z} || {y} < {index}) {x} = {x} / 2 + {y} % 9; else if ({y} == {z}) {x} = {x} / 2 + {z} % 9;"
        ),
        format!("if ({z} <= {y} || {index} > {y}) {x} = {y} % 9 + {x} / 2;"),
    ]
}

fn reordered(index: usize) -> [String; 2] {
    let [x, y, z] = operands(index);
    match index % 4 {
        0 => [format!("{x} = {x} + 2 * {y} - {z};"), format!("{x} = {y} - {z} + {x} + {y};")],
        1 => [format!("{x} = ({x} ^ {y}) & {z};"), format!("{x} = {z} & ({y} ^ {x});")],
        2 => {
            [format!("{x} = ({y} + {index}) * {z};"), format!("{{ int t = {index} + {y}; {x} = {z} * t; }}")]
        }
        _ => [format!("{x} = {x} / 3 + {y};"), format!("{x} /= 3; {x} += {y};")],
    }
}

fn hoisted(index: usize) -> [String; 2] {
    let [x, y, z] = operands(index);
    [
        format!("for (int i = 0; i < n; i++) {x} = {x} / 2 + {y} % 5 + ({z} & i);"),
        format!("{{ int t = {y} % 5, i = 0; while (n > i) {{ {x} = (i & {z}) + t + {x} / 2; i++; }} }}"),
    ]
}
