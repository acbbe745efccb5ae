//! What a failed proof gives: inputs worth running, and the source lines that did not match.

use presv_equiv::paths::prove;
use presv_ir::{Pair, Value};
use presv_proof::paths::satisfy::satisfy;
use presv_proof::problem::{Hint, Problem, Stuck};

use super::{ENGINES, options, problem};

fn failure(original: &str, transformed: &str, flags: &str) -> (Problem, Stuck) {
    let problem = problem(Pair { original, transformed }, &options(flags));
    let stuck = prove(&problem, ENGINES[0]).unwrap_err();
    (problem, stuck)
}

fn value_of(problem: &Problem, hint: &Hint, name: &str) -> Option<i64> {
    let program = problem.kernels.original.program();
    hint.scalars.iter().find_map(|&(var, value)| match value {
        Value::Int(value) if program[var].name == name => Some(value),
        _ => None,
    })
}

/// Some hint gives `n` a value that `wanted` accepts.
fn check_hint(original: &str, transformed: &str, flags: &str, wanted: impl Fn(i64) -> bool) {
    let (problem, stuck) = failure(original, transformed, flags);
    assert!(
        stuck.hints.iter().filter_map(|hint| value_of(&problem, hint, "n")).any(wanted),
        "{:?}",
        stuck.hints
    );
}

#[test]
fn hints_find_a_needle() {
    check_hint("int f(int n) { return n; }", "int f(int n) { return n * 3L == 23757 ? 0 : n; }", "", |n| {
        n == 7919
    });
}

#[test]
fn hints_are_inputs_rather_than_states_inside_a_loop() {
    let original = "int f(int n) { for (int i = 0; i < 3; i++) n += 1000; return n; }";
    let transformed =
        "int f(int n) { for (int i = 0; i < 3; i++) n += 1000 + (i == 2 && n == 7777); return n; }";
    check_hint(original, transformed, "", |n| n == 5777);
}

#[test]
fn hints_find_a_loop_that_stalls() {
    let original = "int f(int n) { while (n > 1) n -= 2; return n; }";
    let transformed = "int f(int n) { while (n > 1) n = n == 900 ? n : n - 2; return n; }";
    check_hint(original, transformed, "", |n| n >= 900 && n % 2 == 0);
}

#[test]
fn hints_find_a_new_overflow() {
    let original = "int f(int n) { int s = 0; for (int i = 1; i <= n; i++) s += i; return s; }";
    let transformed = "int f(int n) { return n < 1 ? 0 : n * (n + 1) / 2; }";
    check_hint(original, transformed, "--strict-overflow", |n| (46341..65536).contains(&n));
}

#[test]
fn hints_give_cells_and_what_calls_deliver() {
    let original = "int g(void); int f(int a[4]) { return a[2] + g(); }";
    let (_, stuck) = failure(
        original,
        "int g(void); int f(int a[4]) { int x = a[2], y = g(); return x + y + (x == 91 && y == 57); }",
        "",
    );
    assert!(stuck.hints[0].cells.iter().any(|cell| (&cell.1[..], cell.2) == (&[2], Value::Int(91))));
    assert_eq!(stuck.hints[0].delivered, [Value::Int(57)]);
}

#[test]
fn the_explanation_names_both_paths() {
    let original = "int f(int n, int s) {\n  while (n-- > 0)\n    s = s / 2 + 7;\n  return s;\n}";
    let (_, stuck) = failure(original, &original.replace("s / 2", "s / 3"), "");
    assert_eq!(stuck.why.message, "it could not be proved that both sides return the same value");
    let has = |place: &str, text: &str| {
        stuck.why.labels.iter().any(|it| it.at.file_and_line() == place && it.text.contains(text))
    };
    assert!(
        has("b.c:4", "gives") && has("a.c:4", "gives") && has("a.c:2", "s / 2") && has("b.c:2", "s / 3"),
        "{:?}",
        stuck.why
    );
}

#[test]
fn satisfy_finds_an_input_or_shows_that_there_is_none() {
    let text = "int f(int n, int m, int a[m - 5]) { return n; }";
    let input = |condition: &str| {
        let problem =
            problem(Pair { original: text, transformed: text }, &options(&format!("--assume {condition}")));
        let hint = satisfy(&problem.kernels.original, &problem.assumptions, problem.rules.deadline).unwrap();
        hint.map(|hint| ["n", "m"].map(|name| value_of(&problem, &hint, name).unwrap()))
    };
    assert!(input("n >= 0").is_some_and(|[n, m]| n >= 0 && m >= 5));
    assert!(matches!(input("n * 7 == m + 700 && m < 14"), Some([101, 7])));
    assert_eq!(input("n > 3 && n < 2"), None);
    assert_eq!(input("m < 5 && n > 0"), None);
    assert_eq!(input("n + 1 > 2147483647"), None);
}
