//! A call as one statement, and stores that nothing reads.

use crate::Expect::{Proved, Refused};
use crate::{check, mismatch};

const HEAD: &str =
    "static void step(double unused, double here, double left, double *one, double *two, int i) { BODY }
    void f(int n, double a[n][n], double b[n][n], double c[n][n])";
const BRANCHING: &str = "if (i == 1 || here < 0) { *one = left; *two = here; return; }
    double sum = here + left; if (i == 2) sum = 1; *one = sum * sum; *two = sum - here;";
const ROWS: &str = "for (int i = 1; i < n; i++) for (int j = 1; j < n - 1; j++)";
const COLUMNS: &str = "for (int j = 1; j < n - 1; j++) for (int i = 1; i < n; i++)";
const CALL: &str = "step(c[0][0], a[i][j], b[i][j - 1], &a[i][j], &b[i][j], i);";

#[test]
fn calls_of_a_branching_helper_change_places() {
    let skewed = "for (int t = 2; t < 2 * n; t++) { @omp parallel for$
        for (int i = max(1, t - n + 2); i <= min(n - 1, t - 1); i++)
            step(c[0][0], a[i][t - i], b[i][t - i - 1], &a[i][t - i], &b[i][t - i], i); }";
    let backwards = "for (int j = n - 2; j >= 1; j--) for (int i = 1; i < n; i++)";
    check(
        &HEAD.replace("BODY", BRANCHING),
        &format!("{ROWS} {CALL}"),
        &[
            (&format!("{COLUMNS} {CALL}"), Proved),
            (skewed, Proved),
            // The dependence is through the second output.
            (&format!("{backwards} {CALL}"), mismatch("`b[")),
            (&format!("{} {CALL}", COLUMNS.replace("i < n", "i < min(n, 900)")), mismatch("never runs")),
            (&format!("{COLUMNS} {}", CALL.replace(", i);", ", j);")), Refused),
            (&format!("{COLUMNS} {}", CALL.replace("&b[i][j]", "&c[i][j]")), Refused),
            (&format!("{COLUMNS} {}", CALL.replace("a[i][j], b[i][j - 1]", "b[i][j - 1], a[i][j]")), Refused),
            (
                &format!(
                    "for (int i = 1; i < n; i++) {{ @omp parallel for$ for (int j = 1; j < n - 1; j++) {CALL} }}"
                ),
                Refused,
            ),
        ],
    );
}

#[test]
fn a_value_that_outlives_a_call_keeps_the_order() {
    let bodies = [
        "static double last; *one = last; last = here; *two = left;",
        "double unset; if (i > 1) unset = here; *one = unset; *two = left;",
    ];
    for body in bodies {
        check(
            &HEAD.replace("BODY", body),
            &format!("{ROWS} {CALL}"),
            &[(&format!("{COLUMNS} {CALL}"), Refused)],
        );
    }
    let carried = "{ step(0, s, b[i][j], &s, &a[i][j], i); }";
    check(
        &HEAD.replace("BODY", BRANCHING),
        &format!("double s = 0; {ROWS} {carried}"),
        &[(&format!("double s = 0; {COLUMNS} {carried}"), Refused)],
    );
}

#[test]
fn a_store_that_reaches_no_output_may_be_dropped() {
    let head = "void f(int n, int a[n][n], int b[n][n])";
    let (shift, marks) =
        ("a[i][j] = a[i - 1][j - 1];", "m[i][j] = a[i][j]; if (m[i][j] > 0) k[j] += m[i][j];");
    let tiled = format!(
        "for (int t = 1; t < n - 1; t += 32) for (int i = 1; i < n; i++)
            for (int j = t; j < min(t + 32, n - 1); j++) {shift}"
    );
    let original = format!("int m[n][n], k[n]; {ROWS} {{ {shift} {marks} }}");
    check(head, &original, &[(&tiled, Proved), (&tiled.replace("t + 32", "t + 31"), mismatch("`a["))]);
    check(head, &format!("{original} {ROWS} b[i][j] = m[i][j];"), &[(&tiled, Refused)]);
    check(head, &format!("{ROWS} {{ {shift} b[i][j] = a[i][j]; }}"), &[(&tiled, Refused)]);
}
