//! Claims of parallelism.

use presv_proof::problem::{Cause, Rules};

use crate::Expect::{self, Proved, Refused, Stuck};
use crate::{check, check_under, problem, race, rules};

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
            ("omp parallel for collapse(2)", race("write and read `a`")),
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
        &[("omp simd safelen(4)", Proved), ("omp simd safelen(5)", race("`a`")), ("ivdep", race("`a`"))],
    );
    check(
        head,
        "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][0] += j;",
        &[(
            "@omp parallel for$ for (int i = 0; i < n; i++) { @omp parallel for$ for (int j = 0; j < n; j++) a[i][0] += j; }",
            race("`a`"),
        )],
    );
}

#[test]
fn loops_without_a_dependence_on_arrays_are_passed_on() {
    let independent = |body: &str| {
        let nest =
            |directive| format!("int s = 0; {directive} for (int i = 1; i < n; i++) {{ {body} }} return s;");
        let bodies = [&nest("")[..], &nest("@omp parallel for reduction(+:s)$")];
        let problem = problem(rules(), ["int f(int n, int a[n], int b[n])"; 2], bodies);
        presv_equiv::affine::prove(&problem).unwrap().into_account().independent.len()
    };
    assert_eq!(independent("s += a[i]; a[i] = b[i - 1];"), 1);
    assert_eq!(independent("s += a[i]; a[i] = a[i - 1];"), 0);
    assert_eq!(independent("s += a[i]; b[0] += a[i];"), 0);
}

#[test]
fn independent_iterations_still_race_with_another_pass() {
    let nest = |team: &str, share: &str| {
        format!(
            "{team} for (int t = 1; t < n; t++) {{ {share} for (int i = 1; i < n; i++) a[t][i] = a[t - 1][i - 1]; }}"
        )
    };
    check(
        "void f(int n, double a[n][n])",
        &nest("", ""),
        &[
            (&nest("@omp parallel$", "@omp for$"), Proved),
            (&nest("@omp parallel$", "@omp for nowait$"), race("`a`")),
        ],
    );
}

#[test]
fn counters_and_temporaries_must_be_private() {
    directives(
        "void f(int n, double a[n][n])",
        "int j; double t; % for (int i = 0; i < n; i++) for (j = 0; j < n; j++) { t = a[i][j]; a[i][j] = t * t; }",
        &[
            ("omp parallel for private(j, t)", Proved),
            ("omp parallel for private(t)", race("`j`")),
            ("omp parallel for private(j)", race("`t`")),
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
        &[("omp parallel for firstprivate(t)", race("may carry a value"))],
    );
    directives(
        head,
        "double t = 1; if (n < 1) return t; % for (int i = 0; i < n; i++) { t = a[i]; a[i] = t + 1; } return t;",
        &[("omp parallel for lastprivate(t)", Proved), ("omp parallel for private(t)", Refused)],
    );
    directives(
        head,
        "double t = 1; if (n < 1) return t; % for (int i = 0; i < n; i++) { if (i == 0) t = a[i]; } return t;",
        &[("omp parallel for lastprivate(t)", race("may not write"))],
    );
    directives(
        head,
        "int k = 0; % for (int i = 0; i < n; i++) { a[k] = 0; k++; } return 0;",
        &[("omp parallel for firstprivate(k)", race(""))],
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
            ("omp parallel for reduction(*:s)", race("another operator")),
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
        &[("omp parallel for reduction(+:s)", race("outside its update"))],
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
            (&once(team("nowait", "if (n > 5) { @omp barrier$ }", "")), race("")),
            (&once(team("nowait", "if (b[0] > 5) { @omp barrier$ }", "")), Refused),
            (&once(format!("{first} @omp for$ {second}")), race("")),
            (&once(format!("@omp single$ {first} @omp for$ {second}")), Proved),
        ],
    );
    let repeated = |inside: String| format!("for (int t = 0; t < n; t++) {{ {inside} }}");
    check(
        head,
        &repeated(format!("{first} {second}")),
        &[(&once(repeated(team("", "", ""))), Proved), (&once(repeated(team("", "", "nowait"))), race(""))],
    );
}
