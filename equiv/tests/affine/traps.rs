//! What the original's being defined gives, and what the transformed side must not add.

use presv_proof::problem::Rules;

use crate::Expect::{Proved, Refused};
use crate::{check, check_under, mismatch, problem, prove, rules};

const CLEAR: &str = "for (int i = 0; i < n; i++) a[i] = 0;";

#[test]
fn the_original_is_defined() {
    let capped = |cap: &str| format!("for (int i = 0; i < min(n, {cap}); i++) a[i] = 0;");
    check(
        "double a[100]; void f(int n)",
        CLEAR,
        &[(&capped("100"), Proved), (&capped("99"), mismatch("when n = 100"))],
    );
    // The outermost extent of a parameter is no bound.
    check("void f(int n, double a[100])", CLEAR, &[(&capped("100"), mismatch("when n = 101"))]);
    let guarded = |limit: &str| format!("if (r <= {limit} - n) {CLEAR}");
    check(
        "void f(int n, int r, double a[n + r])",
        CLEAR,
        &[(&guarded("2147483647L"), Proved), (&guarded("2147483646L"), Refused)],
    );
    // An access that data may skip says nothing about the sizes.
    let sometimes = |cap: &str| format!("for (int i = 0; i < {cap}; i++) b[i] = b[i] > 0 ? a[i] : 1;");
    check(
        "void f(int n, double a[100], double b[n])",
        &sometimes("n"),
        &[(&sometimes("min(n, 100)"), Refused)],
    );
}

#[test]
fn dead_code_may_still_trap() {
    let with = |extra: &str| format!("for (int i = 0; i < n; i++) {{ int unused = {extra}; a[i] = 0; }}");
    check(
        "void f(int n, int a[n])",
        CLEAR,
        &[
            (&with("a[i] / 2"), Proved),
            (&with("a[i + 1]"), mismatch("out of bounds when n = 1")),
            (&with("i >> 40"), mismatch("may trap")),
            (&with("2 / a[i]"), mismatch("may trap")),
            (&format!("double t[n]; {CLEAR}"), Proved),
            (&format!("double t[n - 1]; {CLEAR}"), mismatch("negative extent when n = 0")),
        ],
    );
    check(
        "void f(int n, int *a)",
        CLEAR,
        &[(&with("a[n - 1 - i]"), Proved), (&with("a[n - i]"), mismatch("out of bounds"))],
    );
    check(
        "void f(int n, int a[n])",
        "for (int i = 0; i < n; i++) a[i] = a[i] ? 8 / a[i] : 0;",
        &[
            ("for (int i = 0; i < n; i++) { int k = a[i]; a[i] = 5; a[i] = k ? 8 / k : 0; }", Proved),
            ("for (int i = 0; i < n; i++) { int q = 8 / a[i]; a[i] = a[i] ? q : 0; }", mismatch("may trap")),
        ],
    );
}

#[test]
fn a_parameter_reaches_its_extent_and_what_the_original_uses() {
    let with = |cell: &str| format!("for (int i = 0; i < n; i++) {{ int unused = {cell}; a[i] = 0; }}");
    let variants =
        [(with("a[3]"), Proved), (with("a[n - 1]"), Proved), (with("a[4]"), mismatch("out of bounds"))];
    check("void f(int n, int a[4])", CLEAR, &variants.each_ref().map(|(text, expect)| (&text[..], *expect)));
}

#[test]
fn extents_must_agree_or_suffice() {
    let body = "for (int i = 0; i < n; i++) a[i][0] = 0;";
    let agrees = |array: &str| {
        prove(&problem(
            rules(),
            ["void f(int n, double a[n][4])", &format!("void f(int n, double {array})")],
            [body; 2],
        ))
        .is_ok()
    };
    assert_eq!(["a[][4]", "a[n][5]", "a[n / 2][4]"].map(agrees), [true, false, true]);
}

#[test]
fn a_strict_proof_has_no_limit_on_sizes() {
    let tiled = |ty: &str| {
        format!("for ({ty} t = 0; t < n; t += 8) for (int i = t; i < n && i - t < 8; i++) a[i] = 0;")
    };
    check("void f(int n, double a[n])", CLEAR, &[(&tiled("int"), Proved)]);
    check_under(
        Rules { strict_overflow: true, ..rules() },
        "void f(int n, double a[n])",
        CLEAR,
        &[
            (&tiled("int"), mismatch("when n = 2147483641")),
            (&tiled("long"), Proved),
            (&format!("int k = 2, unused = (k | 1) + n; {CLEAR}"), Refused),
        ],
    );
}

#[test]
fn preconditions() {
    let (head, by_fours) = (
        "void f(int n, int a[n])",
        "for (int t = 0; t < n; t += 4) for (int i = t; i < t + 4; i++) a[i] = 0;",
    );
    check(head, CLEAR, &[(by_fours, Refused), (&format!("__builtin_assume(n >= 0); {CLEAR}"), Proved)]);
    check(
        head,
        &format!("if (n % 4 != 0) __builtin_unreachable(); __builtin_assume(a[0] > 0); {CLEAR}"),
        &[
            (by_fours, Proved),
            (&format!("__builtin_assume(n % 2 == 0); __builtin_assume(a[0] > 0); {CLEAR}"), Proved),
            (&format!("__builtin_assume(n % 8 == 0); {CLEAR}"), mismatch("precondition")),
            (&format!("__builtin_assume(a[0] > 1); {CLEAR}"), Refused),
        ],
    );
    let rows = |order: &str| format!("{order} a[i * stride + j] += 1;");
    let [down, across] = ["for (int i = 0; i < n; i++)", "for (int j = 0; j < n; j++)"];
    let (head, swapped) = ("void f(int n, int stride, double *a)", rows(&format!("{across} {down}")));
    check(head, &rows(&format!("__builtin_assume(stride >= n); {down} {across}")), &[(&swapped, Proved)]);
    check(head, &rows(&format!("{down} {across}")), &[(&swapped, Refused)]);
}
