//! Claims of parallelism.

use presv_proof::problem::{Cause, Rules};

use crate::Expect::{self, Proved, Refused, Stuck, Unjudged};
use crate::{check, check_under, race, rules};

/// The original is `body` without its `%`, and each variant has a directive there.
#[track_caller]
fn directives(head: &str, body: &str, variants: &[(&str, Expect)]) {
    for &(directive, expect) in variants {
        check(head, &body.replace('%', ""), &[(&body.replace('%', &format!("@{directive}$")), expect)]);
    }
}

#[test]
fn iterations_must_be_independent() {
    let head = "void f(int n, double a[n][n])";
    directives(
        head,
        "% for (int i = 0; i < n; i++) for (int j = 1; j < n; j++) a[i][j] += a[i][j - 1];",
        &[
            ("omp parallel for schedule(dynamic)", Proved),
            ("omp parallel for collapse(2)", race("when n = 3")),
        ],
    );
    directives(
        head,
        "for (int i = 1; i < n; i++) { % for (int j = 0; j < n; j++) a[i][j] += a[i - 1][j]; }",
        &[("omp parallel for", Proved), ("omp parallel for simd", Proved), ("GCC ivdep", Proved)],
    );
    directives(
        "void f(int n, double a[n])",
        "% for (int i = 4; i < n; i++) a[i] = a[i - 4];",
        &[
            ("omp simd safelen(4)", Proved),
            // Only the race check knows which dependences `simd` keeps.
            ("omp simd safelen(5)", Unjudged),
            ("ivdep", race("`a[4]`")),
        ],
    );
    check(
        head,
        "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][0] += j;",
        &[(
            "@omp parallel for$ for (int i = 0; i < n; i++) { @omp parallel for$ for (int j = 0; j < n; j++) a[i][0] += j; }",
            race("when n = 2"),
        )],
    );
}

#[test]
fn counters_and_temporaries_must_be_private() {
    directives(
        "void f(int n, double a[n][n])",
        "int j; double t; % for (int i = 0; i < n; i++) for (j = 0; j < n; j++) { t = a[i][j]; a[i][j] = t * t; }",
        &[
            ("omp parallel for private(j, t)", Proved),
            ("omp parallel for private(t)", race("`j` is written")),
            ("omp parallel for private(j)", race("`t` is written")),
        ],
    );
}

#[test]
fn private_values_do_not_pass_between_iterations_or_out() {
    let head = "double f(int n, double a[n])";
    directives(
        head,
        "double t = 1; % for (int i = 0; i < n; i++) a[i] *= t; return 0;",
        &[("omp parallel for firstprivate(t)", Proved), ("omp parallel for private(t)", Refused)],
    );
    directives(
        head,
        "double t = 1; % for (int i = 0; i < n; i++) { a[i] += t; t = a[i]; } return 0;",
        &[("omp parallel for firstprivate(t)", race("read before its iteration writes it"))],
    );
    directives(
        head,
        "double t = 1; if (n < 1) return t; % for (int i = 0; i < n; i++) { t = a[i]; a[i] = t + 1; } return t;",
        &[("omp parallel for lastprivate(t)", Proved), ("omp parallel for private(t)", Refused)],
    );
    directives(
        head,
        "double t = 1; if (n < 1) return t; % for (int i = 0; i < n; i++) { if (i == 0) t = a[i]; } return t;",
        &[("omp parallel for lastprivate(t)", Unjudged)],
    );
    directives(
        head,
        "int k = 0; % for (int i = 0; i < n; i++) { a[k] = 0; k++; } return 0;",
        &[("omp parallel for firstprivate(k)", Unjudged)],
    );
}

#[test]
fn reductions() {
    let sum = |ty: &str, rest: &str| {
        format!("{ty} s = 0; % for (int i = 0; i < n; i++) {{ s += a[i]; {rest} }} return s;")
    };
    directives(
        "int f(int n, int a[n])",
        &sum("int", ""),
        &[
            ("omp parallel for reduction(+:s)", Proved),
            ("omp parallel for reduction(*:s)", Unjudged),
            ("omp parallel for", race("`s`")),
        ],
    );
    directives(
        "int f(int n, int a[n])",
        &sum("int", "a[i] = s;"),
        &[("omp parallel for reduction(+:s)", race("outside its update"))],
    );
    directives(
        "void f(int n, int s, int a[n])",
        "% for (int i = 0; i < n; i++) a[i] = s;",
        &[("omp parallel for reduction(+:s)", Unjudged)],
    );
    let (head, body, clause) =
        ("double f(int n, double a[n])", sum("double", ""), "omp parallel for reduction(+:s)");
    directives(head, &body, &[(clause, Stuck(Cause::NeedsReassociation, "`s`"))]);
    check_under(
        Rules { reassociate: true, ..rules() },
        head,
        &body.replace('%', ""),
        &[(&body.replace('%', &format!("@{clause}$")), Proved)],
    );
}

#[test]
fn loops_of_one_team_need_barriers() {
    let (first, second) =
        ("for (int i = 0; i < n; i++) a[i] *= 2;", "for (int i = 0; i < n; i++) b[i] += a[n - 1 - i];");
    let team = |one: &str, between: &str, other: &str| {
        format!("@omp for {one}$ {first} {between} @omp for {other}$ {second}")
    };
    let head = "void f(int n, double a[n], double b[n])";
    let once = |inside: String| format!("@omp parallel$ {{ {inside} }}");
    check(
        head,
        &format!("{first} {second}"),
        &[
            (&once(team("", "", "nowait")), Proved),
            (&once(team("nowait", "@omp barrier$", "")), Proved),
            (&once(team("nowait", "", "")), race("")),
            (&once(team("nowait", "if (n > 5) { @omp barrier$ }", "")), Unjudged),
            (&once(team("nowait", "if (b[0] > 5) { @omp barrier$ }", "")), Refused),
            (&once(format!("{first} @omp for$ {second}")), Unjudged),
            (&once(format!("@omp single$ {first} @omp for$ {second}")), Unjudged),
        ],
    );
    let repeated = |inside: String| format!("for (int t = 0; t < n; t++) {{ {inside} }}");
    check(
        head,
        &repeated(format!("{first} {second}")),
        &[(&once(repeated(team("", "", ""))), Proved), (&once(repeated(team("", "", "nowait"))), Unjudged)],
    );
}
