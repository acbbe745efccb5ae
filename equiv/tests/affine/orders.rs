//! Reorderings of statement instances.

use presv_proof::problem::Rules;

use crate::Expect::{Proved, Refused};
use crate::{check, check_under, mismatch, rules};

pub const SMOOTH_HEAD: &str = "void f(int steps, int n, double u[n], double v[n])";
pub const SMOOTH: &str = "for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++) v[i] = u[i - 1] + u[i + 1];
    for (int i = 1; i < n - 1; i++) u[i] = v[i]; }";
pub const SMOOTH_TILED: &str = "if (n >= 3)
    for (int a = 0; a <= floord(steps - 1, 4); a++)
    for (int b = a; b <= floord(8 * a + n + 6, 8); b++)
    for (int t = 4 * a; t <= min(steps - 1, 4 * a + 3); t++)
    for (int x = max(8 * b, 2 * t + 1); x <= min(8 * b + 7, 2 * t + n - 1); x++) {
        if (x <= 2 * t + n - 2) v[x - 2 * t] = u[x - 2 * t - 1] + u[x - 2 * t + 1];
        if (x >= 2 * t + 2) u[x - 2 * t - 1] = v[x - 2 * t - 1]; }";

#[test]
fn every_instance_runs_once() {
    check(
        "void f(int n, double a[n])",
        "for (int i = 0; i < n; i++) a[i] += 1;",
        &[
            ("for (int i = n - 1; i >= 0; i--) a[i] += 1;", Proved),
            ("for (int t = 0; t < n; t += 5) for (int i = t; i < n && i < t + 5; i++) a[i] += 1;", Proved),
            (
                "for (int t = 0; t < n; t += 5) for (int i = t; i < n && i < t + 4; i++) a[i] += 1;",
                mismatch("`a[4]` never runs when n = 5"),
            ),
            (
                "for (int t = 0; t < n; t += 5) for (int i = t; i < n && i < t + 6; i++) a[i] += 1;",
                mismatch("`a[5]` runs twice when n = 6"),
            ),
            (
                "for (int i = 0; i < n; i++) a[i] += 1; if (n > 2) a[2] += 1;",
                mismatch("runs twice when n = 3"),
            ),
            ("for (int i = 0; i < min(n, 6000); i++) a[i] += 1;", mismatch("never runs when n = 6001")),
            ("for (int i = 0; i <= n; i++) a[i] += 1;", mismatch("matches no instance")),
            ("for (int i = 0; i < n; i++) a[i] += 2;", Refused),
        ],
    );
}

#[test]
fn dependences_keep_their_direction() {
    let nest = |loops: &str| format!("{loops} a[i][j] = a[i - 1][j + 1];");
    check(
        "void f(int n, double a[n][n])",
        &nest("for (int i = 1; i < n; i++) for (int j = 0; j < n - 1; j++)"),
        &[
            (&nest("for (int i = 1; i < n; i++) for (int j = n - 2; j >= 0; j--)"), Proved),
            (&nest("for (int j = n - 2; j >= 0; j--) for (int i = 1; i < n; i++)"), Proved),
            (
                &nest("for (int j = 0; j < n - 1; j++) for (int i = 1; i < n; i++)"),
                mismatch("`a[1][1]` is reversed when n = 3"),
            ),
        ],
    );
    check(
        "void f(int n, double a[n], double b[n])",
        "for (int i = 0; i < n; i++) { b[i] = a[i]; a[i] = 0; }",
        &[
            ("for (int i = 0; i < n; i++) b[i] = a[i]; for (int i = 0; i < n; i++) a[i] = 0;", Proved),
            (
                "for (int i = 0; i < n; i++) a[i] = 0; for (int i = 0; i < n; i++) b[i] = a[i];",
                mismatch("reversed when n = 1"),
            ),
        ],
    );
}

#[test]
fn a_time_loop_is_found_by_tracing() {
    check(
        SMOOTH_HEAD,
        SMOOTH,
        &[
            (SMOOTH_TILED, Proved),
            (&SMOOTH_TILED.replace("8 * b + 7", "8 * b + 6"), mismatch("")),
            (
                &SMOOTH_TILED.replace("floord(steps - 1, 4)", "min(floord(steps - 1, 4), 999)"),
                mismatch("when steps = 4001, n = 3"),
            ),
        ],
    );
    let fixed =
        |body: &str| body.replace("steps", "3000000").replace(" n ", " 100000 ").replace("(n ", "(100000 ");
    check("void f(double u[100000], double v[100000])", &fixed(SMOOTH), &[(&fixed(SMOOTH_TILED), Proved)]);
}

#[test]
fn an_unrolled_loop_must_agree_with_its_remainder() {
    let unrolled = |bound: &str, second: &str, rest: &str| {
        format!(
            "int i; for (i = 1; i < {bound}; i += 2) {{ a[i] += a[i - 1]; {second} }} for (; i < {rest}; i++) a[i] += a[i - 1];"
        )
    };
    let second = "a[i + 1] += a[i];";
    check(
        "void f(int n, double a[n + 1])",
        "for (int i = 1; i < n; i++) a[i] += a[i - 1];",
        &[
            (&unrolled("n - 1", second, "n"), Proved),
            (&unrolled("n - 7", second, "n"), Proved),
            (&unrolled("n", second, "n"), mismatch("")),
            (&unrolled("n - 1", "", "n"), mismatch("never runs when n = 3")),
            (&unrolled("n - 1", second, "n - 1"), mismatch("never runs when n = 2")),
            (&unrolled("n - 1", "a[i + 1] += a[i]; a[i + 1] += a[i];", "n"), mismatch("")),
            (
                "int i; for (i = 1; i < n - 1; i += 2) { a[i] += a[i - 1]; a[i + 1] += a[i]; } if (i < n) a[i] += a[i - 1];",
                Proved,
            ),
        ],
    );
    // The main loop runs past the end of the remainder's range, where the remainder's body would too.
    check(
        "void f(int n, double a[n + 1])",
        "for (int i = 0; i < n; i++) a[i] = 0;",
        &[(
            "int i; for (i = 0; i < n; i += 2) { a[i] = 0; a[i + 1] = 0; } for (; i < n; i++) a[i] = 0;",
            mismatch(""),
        )],
    );
}

#[test]
fn counters_as_values_and_conditions_on_data() {
    let original =
        "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) if (a[i][j] > 0) a[i][j] = i * j + 0.5 * i;";
    check(
        "void f(int n, double a[n][n])",
        original,
        &[
            (
                "for (int j = 0; j < n; j++) { if (a[0][j] > 0) a[0][j] = 0 * j + 0.5 * 0;
            for (long i = 1; i < n; i++) if (a[i][j] > 0) a[i][j] = (int)i * j + 0.5 * i; }",
                Proved,
            ),
            (&original.replace("0.5 * i", "0.5 * j"), Refused),
            (&original.replace("> 0", ">= 0"), Refused),
        ],
    );
    check(
        "void f(int n, double a[n], double b[n])",
        "for (int i = 0; i < n; i++) b[i] = i > 0 ? a[i - 1] : 0;",
        &[
            ("if (n > 0) b[0] = 0; for (int i = 1; i < n; i++) b[i] = a[i - 1];", Proved),
            ("if (n > 0) b[0] = -0.0; for (int i = 1; i < n; i++) b[i] = a[i - 1];", Refused),
        ],
    );
}

#[test]
fn one_copy_may_stand_for_two_statements() {
    let original = "for (int i = 0; i < n / 2; i++) a[i] *= 2; for (int i = n / 2; i < n; i++) a[i] *= 2;";
    check(
        "void f(int n, double a[n])",
        original,
        &[
            ("for (int i = 0; i < n; i++) a[i] *= 2;", Proved),
            ("for (int i = 1; i < n; i++) a[i] *= 2;", Refused),
        ],
    );
}

#[test]
fn sums_are_reordered_only_where_that_is_exact_or_allowed() {
    let sum = |ty: &str, order: &str, step: &str| format!("{ty} s = 0; for ({order}) {step}; return s;");
    let (up, down) = ("int i = 0; i < n; i++", "int i = n - 1; i >= 0; i--");
    let (whole, real) = ("int f(int n, int a[n])", "double f(int n, double a[n])");
    for (step, expect) in [
        ("s += a[i]", Proved),
        ("if (a[i] > s) s = a[i]", Proved),
        ("s = a[i] - s", Refused),
        ("s += s / 2 + a[i]", Refused),
    ] {
        check(whole, &sum("int", up, step), &[(&sum("int", down, step), expect)]);
    }
    let (original, reversed) = (sum("double", up, "s += a[i]"), sum("double", down, "s += a[i]"));
    check(real, &original, &[(&reversed, mismatch("reversed when n = 2"))]);
    check_under(Rules { reassociate: true, ..rules() }, real, &original, &[(&reversed, Proved)]);
    let strict = Rules { strict_overflow: true, ..rules() };
    check_under(strict, whole, &sum("int", up, "s += a[i]"), &[(&sum("int", down, "s += a[i]"), Refused)]);
    check(
        whole,
        &sum("int", up, "{ s += a[i]; s *= 3; }"),
        &[(&sum("int", down, "{ s += a[i]; s *= 3; }"), Refused)],
    );
}

#[test]
fn a_time_counter_may_be_a_floor() {
    let flat =
        |end: &str| format!("for (int x = 0; x < {end}; x++) {{ int t = floord(x, 3); a[x - 3 * t] *= 2; }}");
    check(
        "void f(int steps, double a[3])",
        "for (int t = 0; t < steps; t++) for (int i = 0; i < 3; i++) a[i] *= 2;",
        &[(&flat("3 * steps"), Proved), (&flat("3 * steps - 1"), mismatch(""))],
    );
}

#[test]
fn copies_at_the_edges_of_a_large_array_are_traced() {
    check(
        "void f(double a[2000000])",
        "for (int t = 0; t < 1000; t++) for (int i = 1; i < 2000000; i++) a[i] += a[i - 1];",
        &[(
            "for (int u = 0; u < 125; u++) for (int v = 0; v < 250000; v++) for (int t = 0; t < 8; t++) {
                if (v == 0) a[1] += a[0];
                for (int i = max(2, 8 * v); i <= min(1999998, 8 * v + 7); i++) a[i] += a[i - 1];
                if (v == 249999) a[1999999] += a[1999998];
            }",
            mismatch("reversed"),
        )],
    );
    check(
        "void f(double a[2000000])",
        "for (int t = 0; t < 1000; t++) for (int i = 1; i < 2000000; i++) a[i] *= 3;",
        &[(
            "for (int u = 0; u < 125; u++) for (int v = 0; v < 250000; v++) for (int t = 0; t < 8; t++) {
                if (v == 0) a[1] *= 3;
                for (int i = max(2, 8 * v); i <= min(1999998, 8 * v + 7); i++) a[i] *= 3;
                if (v == 249999) a[1999999] *= 3;
            }",
            Proved,
        )],
    );
}
