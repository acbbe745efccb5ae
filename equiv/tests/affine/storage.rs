//! Values that pass through other storage.

use crate::Expect::{Proved, Refused};
use crate::check;

pub const PRODUCT_HEAD: &str = "void f(int n, double a[n][n], double x[n], double y[n])";
pub const PRODUCT: &str = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) y[i] += a[i][j] * x[j];";
pub const BLOCKED: &str = "int i; for (i = 0; i + 1 < n; i += 2) { double s = y[i], t = y[i + 1];
        for (int j = 0; j < n; j++) { double w = x[j]; s += a[i][j] * w; t += w * a[i + 1][j]; }
        y[i] = s; y[i + 1] = t; }
    for (; i < n; i++) for (int j = 0; j < n; j++) y[i] += a[i][j] * x[j];";

#[test]
fn accumulators_and_register_blocks() {
    let plain = "for (int i = 0; i < n; i++) { double s = y[i]; for (int j = 0; j < n; j++) s += a[i][j] * x[j]; y[i] = s; }";
    check(
        PRODUCT_HEAD,
        PRODUCT,
        &[
            (plain, Proved),
            (&plain.replace("s = y[i]", "s = 0"), Refused),
            (&plain.replace("s = y[i]", "s"), Refused),
            (&plain.replace("int j = 0; j < n; j++", "int j = n - 1; j >= 0; j--"), Refused),
            (&plain.replace("j < n", "j < min(n, 5000)"), Refused),
            (BLOCKED, Proved),
            (&BLOCKED.replace("y[i + 1] = t", "y[i + 1] = s"), Refused),
            (&BLOCKED.replace("a[i + 1][j]", "a[j][i + 1]"), Refused),
        ],
    );
}

#[test]
fn temporaries_are_inlined_rotated_and_shared() {
    let original = "double t[n]; for (int i = 0; i < n; i++) t[i] = a[i] * a[i]; for (int i = 1; i < n; i++) b[i] = t[i] - t[i - 1];";
    let rotated = "if (n < 1) return; double old = a[0] * a[0]; for (int i = 1; i < n; i++) { double t = a[i] * a[i]; b[i] = t - old; old = t; }";
    check(
        "void f(int n, double a[n], double b[n])",
        original,
        &[
            ("for (int i = 1; i < n; i++) b[i] = a[i] * a[i] - a[i - 1] * a[i - 1];", Proved),
            ("for (int i = 1; i < n; i++) b[i] = a[i - 1] * a[i - 1] - a[i] * a[i];", Refused),
            (rotated, Proved),
            (&rotated.replace("old = t;", ""), Refused),
        ],
    );
    let swap = |loops: &str| format!("double t; {loops} {{ t = a[i][j]; a[i][j] = b[i][j]; b[i][j] = t; }}");
    check(
        "void f(int n, double a[n][n], double b[n][n])",
        &swap("for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)"),
        &[
            (&swap("for (int j = 0; j < n; j++) for (int i = 0; i < n; i++)"), Proved),
            (
                "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) { double t = a[i][j]; a[i][j] = b[i][j]; b[i][j] = t; }",
                Proved,
            ),
            (
                "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) { a[i][j] = b[i][j]; b[i][j] = a[i][j]; }",
                Refused,
            ),
        ],
    );
}

#[test]
fn a_local_that_nothing_wrote_equals_nothing() {
    let body = |first: &str| {
        format!("double t; for (int i = 0; i < n; i++) {{ if (i >= {first}) t = a[i]; a[i] = t + 1; }}")
    };
    check("void f(int n, double a[n])", &body("0"), &[(&body("0"), Proved)]);
    check("void f(int n, double a[n])", &body("1"), &[(&body("1"), Refused)]);
}

#[test]
fn flattened_subscripts_must_stay_in_their_rows() {
    let nest = |is_swapped: bool, width: &str| {
        let mut loops =
            ["for (int i = 1; i < n; i++)".to_string(), format!("for (int j = 0; j < {width}; j++)")];
        loops.rotate_left(usize::from(is_swapped));
        format!("{} a[i * m + j] += a[i * m + j - m];", loops.join(" "))
    };
    let head = "void f(int n, int m, double *a)";
    check(head, &nest(false, "m"), &[(&nest(true, "m"), Proved)]);
    check(head, &nest(false, "m + 1"), &[(&nest(true, "m + 1"), Refused)]);
    let cube = |order: [&str; 3]| {
        order.map(|c| format!("for (int {c} = 0; {c} < n; {c}++)")).join(" ")
            + " a[(i * n + j) * n + k] *= 2;"
    };
    check(head, &cube(["i", "j", "k"]), &[(&cube(["k", "i", "j"]), Proved)]);
}

#[test]
fn a_table_that_nothing_writes_may_be_read_anywhere() {
    let gather = |order: &str| format!("for ({order}) b[i] = a[p[i]];");
    check(
        "void f(int n, int p[n], double a[n], double b[n])",
        &gather("int i = 0; i < n; i++"),
        &[
            (&gather("int i = n - 1; i >= 0; i--"), Proved),
            ("for (int i = 0; i < n; i++) { double unused = a[p[i] + 1]; b[i] = a[p[i]]; }", Refused),
        ],
    );
}
