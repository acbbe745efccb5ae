//! `presv cost`.

use serde_json::{Value, json};

use crate::common::{Run, Scratch};
use crate::with_pragmas;

const MATMUL: &str = "void f(int n, int m, int p, double a[n][p], double b[p][m], double c[n][m]) {
    for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) for (int k = 0; k < p; k++)
        c[i][j] = c[i][j] + a[i][k] * b[k][j]; }";
const SMOOTH: &str = "void f(int steps, int n, double u[n], double v[n]) { int i, t;
    for (t = 0; t < steps; t++) {
        for (i = 1; i < n - 1; i++) v[i] = u[i - 1] + u[i] + u[i + 1];
        for (i = 1; i < n - 1; i++) u[i] = v[i]; } }";

fn cost(text: &str, arguments: &[&str]) -> Run {
    let text = if text.contains(" f(") {
        text.to_owned()
    } else {
        format!("void f(int n, int *a, int *b) {{ {text} }}")
    };
    Scratch::with(&[("p.c", &with_pragmas(&text))]).presv(&[&["cost", "p.c"], arguments].concat())
}

#[track_caller]
fn check(text: &str, sizes: &str, expected: Value) {
    let answer = cost(text, &["--json", "--at", sizes]).json();
    expected
        .as_object()
        .unwrap()
        .iter()
        .for_each(|(field, value)| assert_eq!(answer[field], *value, "{field} of {text}"));
}

#[track_caller]
fn check_growth(text: &str, work: &str, span: &str) {
    let growth = &cost(text, &["--json"]).json()["growth"];
    assert_eq!(
        [&growth["work"], &growth["span"]].map(|it| it["upper-bound"].as_str().unwrap_or("?")),
        [work, span],
        "{text}"
    );
}

#[test]
fn counts_follow_each_kind_of_dependence() {
    let each = "for (int i = 0; i < n; i++)";
    check(
        MATMUL,
        "n=4,m=5,p=6",
        json!({"work": 120, "span": 6, "parallelism": 20.0, "work_is": "exact", "span_is": "exact"}),
    );
    check(SMOOTH, "steps=3,n=10", json!({"work": 48, "span": 6, "span_as_marked": null}));
    for body in ["a[i + 1] = a[i];", "a[i] = a[i + 1];", "a[0] = b[i];"] {
        check(&format!("{each} {body}"), "n=7", json!({"work": 7, "span": 7}));
    }
    check(&format!("int t; {each} {{ t = a[i]; b[i] = t; }}"), "n=7", json!({"work": 14, "span": 14}));
    check(&format!("{each} {{ int t = a[i]; b[i] = t; }}"), "n=7", json!({"work": 14, "span": 2}));
    check(
        "int i = 0, last = n - 1; while (i <= last) { a[i] = 0; i++; }",
        "n=7",
        json!({"work": 7, "span": 1}),
    );
    check(
        &format!("int g(int x) {{ return x + 1; }} void f(int n, int *a) {{ {each} a[i + 1] = g(a[i]); }}"),
        "n=7",
        json!({"work": 7, "span": 7}),
    );
    check(MATMUL, "n=0,m=5,p=6", json!({"work": 0, "span": 0, "parallelism": null}));
}

#[test]
fn the_critical_path_goes_by_source_line() {
    let path = &cost(SMOOTH, &["--json", "--at", "steps=3,n=10"]).json()["critical_path"];
    let links: Vec<_> =
        path.as_array().unwrap().iter().map(|it| (it["at"]["line"].as_u64(), it["count"].as_u64())).collect();
    assert_eq!(links, [(Some(8), Some(3)), (Some(9), Some(3))]);
}

#[test]
fn directives_give_a_span_of_their_own() {
    check(
        &MATMUL.replacen("for", "@parallel for@ for", 1),
        "n=4,m=5,p=6",
        json!({"work": 120, "span": 6, "span_as_marked": 30}),
    );
    check(
        "@parallel sections@ { @section@ { a[0] = 1; a[1] = 1; } @section@ b[0] = 1; }",
        "",
        json!({"span": 1, "span_as_marked": 2}),
    );
    let each = "for (int i = 0; i < n; i++)";
    check(
        &format!("int t; @parallel for private(t)@ {each} {{ t = a[i]; b[i] = t; }}"),
        "n=7",
        json!({"span": 2, "span_as_marked": 2}),
    );
    check(
        &format!("@parallel for@ {each} {{ @critical@ b[0] += a[i]; }}"),
        "n=7",
        json!({"span": 7, "span_as_marked": 7}),
    );
    let growth = &cost(&MATMUL.replacen("for", "@parallel for@ for", 1), &["--json"]).json()["growth"];
    assert_eq!(growth["span_as_marked"]["upper-bound"], "O(m·p)");
}

#[test]
fn figures_that_depend_on_data_say_so() {
    let each = "for (int i = 1; i < n; i++)";
    check(&format!("{each} if (a[i]) b[i] = 1;"), "n=7", json!({"work_is": "sample"}));
    check(&format!("{each} b[a[i]] = 1;"), "n=7", json!({"span_is": "sample"}));
    check(
        &format!("{each} b[i] = a[i] ? b[i - 1] : 0;"),
        "n=7",
        json!({"work_is": "exact", "span": 6, "span_is": "upper-bound"}),
    );
}

#[test]
fn orders_of_growth() {
    let each = "for (int i = 0; i < n; i++)";
    check_growth(MATMUL, "O(n·m·p)", "O(p)");
    check_growth(SMOOTH, "O(steps·n)", "O(steps)");
    check_growth(&format!("{each} for (int j = 0; j < i; j++) a[i] += b[j];"), "O(n²)", "O(n)");
    check_growth(&format!("{each} for (int j = 0; j < n; j++) if (j == i) a[i] = 0;"), "O(n)", "O(1)");
    check_growth(
        "for (int t = 0; t < n; t += 32) for (int i = t; i < t + 32; i++) a[i] = 0;",
        "O(n)",
        "O(1)",
    );
    check_growth("for (int i = 0; i < n * n; i++) a[0] += i;", "O(n²)", "O(n²)");
    check_growth(
        "void f(int n, int m, int *a) { if (n > 5000) for (int i = 0; i < m; i++) a[i] = 0; }",
        "O(m)",
        "O(1)",
    );
    check_growth("for (int i = 0; i < a[0]; i++) b[i] = 0;", "?", "O(1)");
    check_growth("while (a[0] > 1) a[0] /= 2;", "?", "?");
    check_growth("int f(int n) { int r = n ? f(n - 1) : 0; return r; }", "?", "?");
    assert!(cost("while (a[0] > 1) a[0] /= 2;", &[]).stdout.contains("no bound is known"));
}

#[test]
fn bad_sizes_are_refused() {
    for (sizes, complaint) in [
        ("n=4,m=5", "`p` needs a value"),
        ("n=4,m=5,p=6,q=1", "`q`"),
        ("n=4,m=5,p=x", "no value for `p`"),
        ("n=4,n=5", "twice"),
        ("n", "NAME=VALUE"),
        ("n=4,m=5,p=99999999999", "no value for `p`"),
    ] {
        let run = cost(MATMUL, &["--at", sizes]);
        assert!(run.code == 2 && run.stderr.contains(complaint), "{sizes}: {run:?}");
    }
    assert_eq!(cost("for (;;) a[0] = 1;", &["--at", "n=1", "--timeout", "0.2"]).code, 3);
}
