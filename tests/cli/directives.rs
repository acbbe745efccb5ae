//! Corners of OpenMP in which the loop under a directive is not the plain loop.

use crate::{check, with};

fn with_and_without(function: &str, directive: &str, flags: &[&str], verdict: &str) {
    check(&with(function, ""), &with(function, &format!("\n#pragma omp {directive}\n")), flags, verdict);
}

#[test]
fn the_bound_is_converted_to_the_type_of_the_counter() {
    let function =
        "void f(unsigned n, int a[9]) { if (n > 5) return; @ for (int i = #; i < n; i++) a[i + 3] = 1; }";
    with_and_without(&function.replace('#', "0"), "parallel for", &[], "equivalent");
    with_and_without(&function.replace('#', "-3"), "parallel for", &[], "not-equivalent");
}

#[test]
fn a_loop_that_gcc_refuses_is_not_proved() {
    for test in ["(i < n)", "i < 0.5 * n"] {
        let function = format!("void f(int n, int a[n]) {{ @ for (int i = 0; {test}; i++) a[i] = 1; }}");
        with_and_without(&function, "parallel for", &[], "unknown");
    }
    let function = "void f(int n, int a[n]) { @ for (int i = 0; (i) < (n); i++) a[i] = 1; }";
    with_and_without(function, "parallel for", &[], "equivalent");
}

#[test]
fn safelen_does_not_keep_threads_apart() {
    let function = "void f(int n, double a[n]) { @ for (int i = 8; i < n; i++) a[i] = a[i - 8] + 1; }";
    with_and_without(function, "simd safelen(8)", &[], "equivalent");
    with_and_without(function, "parallel for simd safelen(8)", &[], "race");
}

#[test]
fn an_update_under_a_lock_that_depends_on_the_order() {
    let function = "int f(int n, int a[n]) { int s = 0; @ for (int i = 0; i < n; i++) { $ { if (s < 100) s += a[i]; } } return s; }";
    let marked = with(function, "\n#pragma omp parallel for\n").replace('$', "\n#pragma omp critical\n");
    check(&with(function, "").replace('$', ""), &marked, &[], "race");
}

#[test]
fn a_shared_counter_that_races_only_at_a_large_size() {
    let function = "void f(int n, double a[n][n]) { int t, i, j; @
        for (t = 0; t < n; t += 700) for (i = t; i < n && i < t + 700; i++) for (j = 0; j < n; j++) a[i][j] *= 2; }";
    with_and_without(function, "parallel for private(i, j)", &[], "equivalent");
    with_and_without(function, "parallel for private(i)", &["--timeout", "120"], "race");
}
