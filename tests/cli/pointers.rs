//! Pointers and structs in kernels.

use crate::{check, never_proved, with};

/// The first two are equivalent, and the third is a near miss.
#[track_caller]
fn check_with_near_miss(function: &str, [original, same, other]: [&str; 3]) {
    check(&with(function, original), &with(function, same), &[], "equivalent");
    check(&with(function, original), &with(function, other), &[], "not-equivalent");
}

#[test]
fn walking_pointers() {
    check_with_near_miss(
        "void f(int n, double *a, const double *b) { @ }",
        [
            "for (int i = 0; i < n; i++) a[i] = 2 * b[i];",
            "for (int i = 0; i < n; i++) *a++ = 2 * *b++;",
            "for (int i = 0; i < n; i++) *a++ = 2 * *b;",
        ],
    );
}

#[test]
fn a_pointer_as_the_loop_counter() {
    check_with_near_miss(
        "int f(int n, int a[n]) { int s = 0; @ return s; }",
        [
            "for (int i = 0; i < n; i++) s += a[i];",
            "for (int *p = a, *end = a + n; p < end; p++) s += *p;",
            "for (int *p = a + 1, *end = a + n; p < end; p++) s += *p;",
        ],
    );
}

#[test]
fn a_pointer_to_a_row() {
    check_with_near_miss(
        "void f(int n, double a[n][n]) { for (int i = 0; i < n; i++) { @ } }",
        [
            "for (int j = 0; j < n; j++) a[i][j] += 1;",
            "double *row = a[i]; for (int j = 0; j < n; j++) row[j] += 1;",
            "double *row = a[i / 2]; for (int j = 0; j < n; j++) row[j] += 1;",
        ],
    );
}

#[test]
fn row_pointers() {
    check_with_near_miss(
        "void f(int n, double **a) {\n#pragma scop\n@\n#pragma endscop\n}",
        [
            "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) a[i][j] = a[i - 1][j] + a[i][j - 1];",
            "for (int j = 1; j < n; j++) for (int i = 1; i < n; i++) a[i][j] = a[i - 1][j] + a[i][j - 1];",
            "for (int j = n - 1; j > 0; j--) for (int i = 1; i < n; i++) a[i][j] = a[i - 1][j] + a[i][j - 1];",
        ],
    );
}

#[test]
fn struct_fields() {
    check_with_near_miss(
        "struct body { double x, v; }; void f(int n, struct body b[n]) { @ }",
        [
            "for (int i = 0; i < n; i++) { b[i].v += 1; b[i].x += b[i].v; }",
            "for (int i = 0; i < n; i++) b[i].v += 1; for (int i = 0; i < n; i++) b[i].x += b[i].v;",
            "for (int i = 0; i < n; i++) b[i].x += b[i].v; for (int i = 0; i < n; i++) b[i].v += 1;",
        ],
    );
}

#[test]
fn an_array_behind_a_struct_passed_by_value_is_observed() {
    check_with_near_miss(
        "struct vector { int n; int *cells; }; void f(struct vector v) { @ }",
        ["v.cells[0] = v.n + v.n;", "v.n *= 2; v.cells[0] = v.n;", "v.cells[0] = v.n;"],
    );
}

#[test]
fn a_helper_that_writes_through_pointers() {
    check_with_near_miss(
        "static void swap(int *p, int *q) { int t = *p; *p = *q; *q = t; } int f(int x, int y) { @ }",
        ["return y - x;", "swap(&x, &y); return x - y;", "swap(&x, &x); return x - y;"],
    );
}

#[test]
fn one_pointer_into_two_arrays_in_turn() {
    check_with_near_miss(
        "void f(int a[1], int b[1]) { int *p; @ }",
        ["a[0] = 1; b[0] = 2;", "p = a; *p = 1; p = b; *p = 2;", "p = a; *p = 1; *p = 2;"],
    );
}

#[test]
fn a_matrix_walked_from_its_first_cell_is_not_out_of_bounds() {
    let code = "void f(int a[2][2]) { int *p = &a[0][0]; p[3] = @; }";
    never_proved(&with(code, "1"), &with(code, "2"), &[]);
}

#[test]
fn a_pointer_that_may_reach_either_array_has_no_model() {
    let code = "void f(int c, int a[1], int b[1]) { int *p = a; if (c == @) p = b; *p = 1; }";
    never_proved(&with(code, "123456"), &with(code, "123457"), &[]);
}

#[test]
fn the_fields_of_a_union_overlap() {
    let code = "union u { int i; unsigned k; }; void f(union u *p) { @ }";
    never_proved(&with(code, "p->i = 1; p->k = 2;"), &with(code, "p->k = 2; p->i = 1;"), &[]);
}

#[test]
fn a_race_on_a_pointer_does_not_vanish_with_it() {
    let code = "void f(int n, int a[restrict n], int b[n]) { int *p;\n@\nfor (int i = 0; i < n; i++) { p = a; p[i] = 1; p = b; p[i] = 2; } }";
    check(&with(code, ""), &with(code, "#pragma omp parallel for private(p)"), &[], "equivalent");
    check(&with(code, ""), &with(code, "#pragma omp parallel for"), &[], "race");
}

#[test]
fn arrays_that_the_original_only_reads_may_overlap() {
    let code = "void f(int n, int *a, int *b, int *c) { for (int i = 0; i < n; i++) { @ } }";
    let borrowing = "int t = a[i]; a[i] = 0; c[i] = t + b[i]; a[i] = t;";
    never_proved(&with(code, "c[i] = a[i] + b[i];"), &with(code, borrowing), &[]);
}

#[test]
fn a_bound_in_a_struct_field() {
    check_with_near_miss(
        "struct vector { int n; double *cells; }; void f(struct vector *v) { @ }",
        [
            "for (int i = 0; i < v->n; i++) v->cells[i] *= 2;",
            "for (int i = v->n - 1; i >= 0; i--) v->cells[i] *= 2;",
            "for (int i = v->n - 1; i > 0; i--) v->cells[i] *= 2;",
        ],
    );
}

#[test]
fn a_size_that_the_original_need_not_read_may_not_exist() {
    never_proved(
        "int f(int k, int *n) { if (k != 123457) return *n; return 0; }",
        "int f(int k, int *n) { int t = *n; return k != 123457 ? t : 0; }",
        &[],
    );
}

#[test]
fn the_fields_of_a_struct_do_not_overlap() {
    check_with_near_miss(
        "typedef struct { double x, v, m; } P; void f(int n, P p[n]) { for (int i = 0; i < n; i++) { @ } }",
        ["p[i].x += p[i].v;", "P t = p[i]; t.x += t.v; p[i] = t;", "P t = p[i]; t.x += t.m; p[i] = t;"],
    );
}

#[test]
fn row_pointers_read_back_from_three_address_code() {
    let source =
        "void f(int n, double **a) { for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] *= 2; }
        int main(int argc, char **argv) { return argc + 1; }";
    let scratch = crate::common::Scratch::with(&[("a.c", source)]);
    assert_eq!(scratch.presv(&["model", "a.c", "--kind", "tac", "-o", "a.tac"]).code, 0);
    let run = scratch.presv(&["check", "a.c", "a.tac"]);
    assert_eq!(run.code, 0, "{}{}", run.stdout, run.stderr);
}
