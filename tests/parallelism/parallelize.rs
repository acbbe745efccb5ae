//! `presv parallelize`.

use crate::common::{Run, Scratch};

/// Each case is the expected result, in which the lines that start with `+` are the added ones.
/// Gives what was said of the last.
#[track_caller]
fn check(flags: &[&str], expected: &str) -> String {
    let original: String = expected.split_inclusive('\n').filter(|line| !line.starts_with('+')).collect();
    let result: String =
        expected.split_inclusive('\n').map(|line| line.strip_prefix('+').unwrap_or(line)).collect();
    let scratch = Scratch::with(&[("p.c", &original), ("q.c", &result)]);
    let run = scratch.presv(&[&["parallelize", "p.c"], flags].concat());
    assert_eq!((run.stdout.as_str(), run.code), (result.as_str(), 0), "{}", run.stderr);
    assert_eq!(
        scratch.presv(&[&["parallelize", "q.c"], flags].concat()).stdout,
        result,
        "a second run changed it"
    );
    assert_eq!(Run::of(scratch.command("cc").args(["-fopenmp", "-fsyntax-only", "q.c"])).code, 0);
    run.stderr
}

#[test]
fn the_outermost_parallel_loop_of_each_nest_is_marked() {
    let said = check(
        &[],
        "\
void f(int steps, int n, double u[restrict n][n], double v[restrict n][n]) {
  int t, i, j; /* counters */
  double d;
  for (t = 0; t < steps; t++) {
+    #pragma omp parallel for private(j, d)
    for (i = 1; i < n; i++) // rows
      for (j = 0; j < n; j++) {
        d = u[i - 1][j];
        v[i][j] = d * d;
      }
    for (i = 1; i < n; i++)
+      #pragma omp parallel for
      for (j = 0; j < n; j++)
        u[i][j] = u[i - 1][j] + v[i][j];
  }
}
",
    );
    assert!(
        said.contains("p.c:10: a flow dependence on `u`") && said.contains("p.c:4: a flow dependence"),
        "{said}"
    );
}

#[test]
fn clauses() {
    check(
        &[],
        "\
int f(int n, int a[n]) {
  int sum = 0, most = 0, last = 0;
+  #pragma omp parallel for firstprivate(last) lastprivate(last) reduction(+:sum) reduction(max:most)
  for (int i = 0; i < n; i++) {
    last = a[i];
    sum += last;
    if (a[i] > most) most = a[i];
  }
  return sum ^ most ^ last;
}
",
    );
    let sum = "double f(int n, double *a) {\n  double s = 0;\n+  #pragma omp parallel for reduction(+:s)\n  for (int i = 0; i < n; i++)\n    s += a[i];\n  return s;\n}\n";
    check(&["--reassociate"], sum);
    assert!(
        check(&[], &sum.replace("+  #pragma omp parallel for reduction(+:s)\n", ""))
            .contains("--reassociate")
    );
}

#[test]
fn independent_sequential_loops_become_sections() {
    check(
        &[],
        "\
void f(int n, int a[restrict n], int b[n]) {
  int i, x;
+  #pragma omp parallel sections private(i)
+  {
+  #pragma omp section
  for (i = 1; i < n; i++)
    a[i] += a[i - 1]; // prefix sums
+  #pragma omp section
+  {
  x = 1;
  for (i = 0; i < n; i++) {
    x ^= b[i];
    b[i] = x;
  }
+  }
+  }
  for (i = 1; i < n; i++)
    b[i] = b[i - 1] + a[i];
}
",
    );
}

#[test]
fn a_sequential_loop_comes_with_its_reason() {
    for (body, reason) in [
        ("for (i = 0; i < n; i++) a[i] = a[i + 1];", "an anti dependence on"),
        ("for (i = 0; i < n; i++) a[0] = i;", "an output dependence on"),
        ("for (i = 0; i < n; i++) if (a[i]) t = i; a[0] = t;", "an output dependence on `t`"),
        ("for (i = 0; i < n; i++) { if (a[i]) break; a[i] = 1; }", "left early"),
        ("for (i = 0; i < n; i++) printf(\"%d\", i);", "calls with effects"),
        ("for (i = 0; i < n; i++) a[i] = 0; a[0] = i;", "`i` is used after the loop"),
        ("i = 0; while (i < n) a[i++] = 0;", "form that OpenMP needs"),
        ("EACH a[i] = 0;", "macro"),
        ("ONCE(\n  for (i = 0; i < n; i++) a[i] = ')';\n);", "macro's argument"),
        ("_Pragma(\"GCC unroll 4\") for (i = 0; i < n; i++) a[i] = 0;", "before the loop"),
        ("for ((i) = 0; i < n; i++) a[i] = 0;", "form that OpenMP needs"),
        ("i = n / 2; for (i = i + 1; i < n; i++) a[i] = 0;", "form that OpenMP needs"),
        ("for (side s = left; s <= right; s++) a[s] = 0;", "form that OpenMP needs"),
        ("for (i = t; i < n; i++) { t = a[i]; a[i] = t * t; }", "start reads `t`"),
        ("for (signed char c = -100; c < 100; c++) a[c + 100] = 0;", "too narrow"),
        ("t = a[0] | 1; for (i = 0; i < n; i += t) { int own = i; }", "step may not lead"),
        ("t = 1; for (i = 0; i < n; i++) t = t && a[i]; a[0] = t;", "would skip it"),
    ] {
        let head = "#include <stdio.h>\n#define EACH for (i = 0; i < n; i++)\n#define ONCE(x) do { x } while (0)\ntypedef enum { left, right } side;\nvoid f(int n, int *a) {\n  int i, t = 0;";
        let said = check(&[], &format!("{head}\n  {body}\n}}\n"));
        assert!(said.contains(reason), "{body}: {said}");
    }
}

#[test]
fn a_function_that_a_parallel_loop_calls_stays_sequential() {
    check(
        &[],
        "\
static void clear(int n, int row[n]) {
  for (int j = 0; j < n; j++)
    row[j] = 0;
}
void f(int n, int a[n][n]) {
+  #pragma omp parallel for
  for (int i = 0; i < n; i++)
    clear(n, a[i]);
}
",
    );
}

#[test]
fn what_a_caller_would_break_is_not_written() {
    let text = "static void shift(int n, int *p, int *q) {\n  for (int i = 1; i < n; i++)\n    p[i] = q[i - 1] + 1;\n}\nvoid f(int n, int *a) { shift(n, a, a); }\n";
    let run = Scratch::with(&[("p.c", text)]).presv(&["parallelize", "p.c"]);
    assert_eq!((run.stdout.as_str(), run.code), (text, 3), "{}", run.stderr);
}

#[test]
fn every_other_byte_is_kept() {
    let scratch = Scratch::with(&[]);
    scratch.write("p.c", b"/* \xe9t\xe9 */\r\nvoid f(int n, int *a) {\r\n\tfor (int i = 0; i < n; i++) a[i] = 0;\r\n\tif (n) for (int i = 0; i < n; i++) a[i]++;\r\n}");
    assert_eq!(scratch.presv(&["parallelize", "p.c", "-o", "q.c"]).code, 0);
    let expected = b"/* \xe9t\xe9 */\r\nvoid f(int n, int *a) {\r\n\t#pragma omp parallel for\r\n\tfor (int i = 0; i < n; i++) a[i] = 0;\r\n\tif (n) _Pragma(\"omp parallel for\") for (int i = 0; i < n; i++) a[i]++;\r\n}";
    assert_eq!(std::fs::read(scratch.path("q.c")).unwrap(), expected);
    assert_eq!(scratch.presv(&["parallelize", "p.c", "-o", "p.c"]).code, 2);
    let answer = scratch.presv(&["parallelize", "p.c", "--json"]).json();
    assert_eq!(answer["functions"][0]["directives"][1]["loops"][0]["line"], 4);
}

#[test]
fn arrays_must_be_stated_distinct() {
    let copy = |to: &str, directive: &str| {
        format!(
            "void f(int n, {to} a, const int *b) {{\n{directive}  for (int i = 0; i < n; i++) a[i] = b[i];\n}}\n"
        )
    };
    let directive = "+  #pragma omp parallel for\n";
    let said = check(&[], &copy("int *", ""));
    assert!(said.contains("`a` and `b` may overlap") && said.contains("declare `a` `restrict`"), "{said}");
    check(&["--no-alias"], &copy("int *", directive));
    check(&[], &copy("int *restrict", directive));
    check(&[], &copy("double *", directive));
    let rows = "void f(int n, int **restrict a) {\n  for (int i = 0; i < n; i++) a[i][0] = i;\n}\n";
    assert!(check(&[], rows).contains("the rows of `a` may overlap"));
}

#[test]
fn rows_behind_pointers_are_apart_if_that_is_stated() {
    check(
        &["--no-alias"],
        "void f(int n, double **a, double **b) {
+  #pragma omp parallel for
  for (int i = 0; i < n; i++)
    for (int j = 1; j < n; j++) a[i][j] = a[i][j - 1] + b[j][i];
}
void g(int n, double **a) {
  for (int i = 1; i < n; i++)
+    #pragma omp parallel for
    for (int j = 0; j < n; j++) a[i][j] += a[i - 1][j];
}
",
    );
}
