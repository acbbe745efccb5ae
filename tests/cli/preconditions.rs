//! Preconditions in the source narrow the claim in the original, and are a difference on the other side alone.

use crate::{check, never_proved};

const SHIFT: &str = "int f(int n) { return n >> 1; }";

fn halving(above: &str, first: &str) -> String {
    format!("{above}\nint f(int n) {{ {first} return n / 2; }}")
}

#[test]
fn each_spelling_is_a_precondition() {
    for (above, first) in [
        ("//@ requires n >= LEAST;", ""),
        ("/*@ requires small: LEAST <= n < 100;\n  @ ensures \\result >= 0; */", ""),
        ("//@ requires n < LEAST ==>\n//@   n % 2 == 0;", ""),
        ("//@ requires m >= LEAST;\nint f(int m);", ""),
        ("", "__builtin_assume(n >= LEAST);"),
        ("", "if (n < LEAST) __builtin_unreachable();"),
        ("", "n >= LEAST ? (void) 0 : __builtin_unreachable();"),
    ] {
        let stated = halving(above, first);
        check(&stated, SHIFT, &["-DLEAST=0"], "equivalent");
        check(&stated, SHIFT, &["-DLEAST=-1"], "not-equivalent");
        check(&halving("", ""), &stated, &["-DLEAST=0"], "not-equivalent");
    }
}

#[test]
fn the_arithmetic_of_an_annotation_is_exact() {
    let zero = "int f(int n, unsigned long u) { return 0; }";
    for (condition, result, verdict) in [
        ("n + 1 > 0", "n == 2147483647", "not-equivalent"),
        ("n < u", "n == -1", "not-equivalent"),
        ("u <= n", "n < 0", "equivalent"),
        ("0 <= n < 1", "n", "equivalent"),
        ("(0 <= n) < 1", "n", "not-equivalent"),
    ] {
        check(&format!("//@ requires {condition};\n{}", zero.replace('0', result)), zero, &[], verdict);
    }
}

#[test]
fn an_annotation_without_a_model_is_neither_ignored_nor_guessed_at() {
    for above in [
        "//@ requires \\forall integer i; i < 0 ==> i != n;",
        "/*@ behavior positive: assumes n > 5; requires n >= 0; */",
        "//@ requires n * 10000000000 * n >= 0;",
    ] {
        check(&halving(above, ""), SHIFT, &[], "unknown");
    }
    for above in ["//@{", "/*@null@*/", "/*@ this requires n >= 0; */", "// requires n >= 0;"] {
        check(&halving(above, ""), SHIFT, &[], "not-equivalent");
    }
}

#[test]
fn a_new_promise_of_alignment_is_a_difference() {
    let first = |pointer: &str| format!("int f(int *p) {{ int *q = {pointer}; return *q; }}");
    let aligned = |bytes| first(&format!("__builtin_assume_aligned(p, {bytes})"));
    check(&first("p"), &aligned(32), &[], "not-equivalent");
    never_proved(&aligned(16), &aligned(32), &[]);
}
