//! New overflow, and the two exceptions that a proof must own up to.

use crate::Expect::{Cancels, Exact, Refused, UpTo};
use crate::{check, mismatch};

const CLEAR: &str = "for (int i = 0; i < n; i++) a[i] = 0;";
const OVERFLOWS: crate::Expect = mismatch("may overflow");

fn tiled(size: u32) -> String {
    format!("for (int t = 0; t < n; t += {size}) for (int i = t; i < min(n, t + {size}); i++) a[i] = 0;")
}

#[test]
fn a_limit_is_stated_only_where_it_is_needed() {
    let scaled = |by: u32| format!("for (int i = 0; i < n * {by} / {by}; i++) a[i] = 0;");
    let by_floor = "for (int t = 0; t <= floord(n - 1, 32); t++) for (int i = 32 * t; i <= min(n - 1, 32 * t + 31); i++) a[i] = 0;";
    let by_ceiling = "for (int t = 0; t < ceild(n, 32); t++) for (int i = 32 * t; i <= min(n - 1, 32 * t + 31); i++) a[i] = 0;";
    check(
        "void f(int n, double a[n])",
        CLEAR,
        &[
            (by_floor, Exact),
            (by_ceiling, UpTo(30)),
            (&tiled(32), UpTo(30)),
            (&scaled(64), UpTo(24)),
            (&scaled(128), OVERFLOWS),
        ],
    );
    check(
        "void f(int n, double a[n])",
        &format!("@scop$ {CLEAR} @endscop$"),
        &[(&scaled(128), UpTo(23)), (&scaled(1 << 15), OVERFLOWS)],
    );
    check("void f(long n, double a[n])", &CLEAR.replace("int", "long"), &[(CLEAR, UpTo(30))]);
}

#[test]
fn a_limit_excuses_no_other_difference() {
    check(
        "void f(int n, double a[n])",
        CLEAR,
        &[(&format!("if (n < 2000000000) {}", tiled(32)), mismatch("never runs"))],
    );
}

#[test]
fn an_offset_is_no_size() {
    check(
        "void f(int n, int k, double *a)",
        "for (int i = 0; i < n; i++) a[(long)k + i] = 0;",
        &[
            ("for (int i = n; i > 0; i--) (a + k)[i - 1] = 0;", Exact),
            ("for (int i = 0; i < n; i++) a[k + i] = 0;", OVERFLOWS),
        ],
    );
    check(
        "void f(int n, int k, double *a)",
        "for (int i = 0; i < n; i++) a[i] = (long)k + i;",
        &[("for (int i = 0; i < n; i++) a[i] = k + i;", OVERFLOWS)],
    );
}

#[test]
fn flattened_subscripts() {
    let nest = |body: &str| format!("for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {{ {body} }}");
    let (head, narrow, wide) =
        ("void f(int n, int m, double *a)", "a[i * m + j] += 1;", "a[(long)i * m + j] += 1;");
    check(
        head,
        &nest(narrow),
        &[
            (&format!("for (int j = 0; j < m; j++) for (int i = 0; i < n; i++) {narrow}"), Exact),
            (&nest(wide), Exact),
            (&nest("double *row = a + i * m; row[j] += 1;"), Exact),
            (&nest("double t = a[i * m + j]; a[i * m + j] = 0; a[i * m + j] = t + 1;"), Exact),
            (&nest("double *next = a + (i + 1) * m; next[j - m] += 1;"), UpTo(30)),
            (&nest("a[(i + 9) * m + j - 9 * m] += 1;"), Cancels),
        ],
    );
    check(head, &nest(wide), &[(&nest(narrow), OVERFLOWS)]);
}

#[test]
fn sums_in_another_order() {
    let sum = |range: &str, ty: &str| format!("{ty} s = 0; for ({range}) s += a[i]; return s;");
    let (up, down) = ("int i = 0; i < n; i++", "int i = n; i-- > 0;");
    check(
        "int f(int n, int a[n])",
        &sum(up, "int"),
        &[(&sum(up, "int"), Exact), (&sum(down, "int"), Cancels)],
    );
    check("int f(int n, short a[n])", &sum(up, "short"), &[(&sum(down, "short"), Exact)]);
    check("int f(int n, int a[n])", &sum(up, "short"), &[(&sum(down, "short"), Refused)]);
}

#[test]
fn speculated_arithmetic() {
    let early = |value: &str, used: &str| {
        format!("int t; for (int i = 0; i < n; i++) {{ t = {value}; a[i] = b[i] ? {used} : 0; }}")
    };
    check(
        "void f(int n, int a[n], int b[n])",
        "for (int i = 0; i < n; i++) a[i] = b[i] ? (a[i] + b[i]) / 2 : 0;",
        &[
            (&early("a[i] + b[i]", "t / 2"), Cancels),
            (&early("(a[i] + b[i]) / 2", "t"), mismatch("may trap")),
        ],
    );
}
