//! Arrays are distinct only where that is stated.

use crate::{check, never_proved, proved_but_not_near_miss, with};

const UP: &str = "for (int i = 0; i < n; i++) a[i] = b[i] + 1;";
const DOWN: &str = "for (int i = n - 1; i >= 0; i--) a[i] = b[i] + 1;";

#[test]
fn a_reordering_needs_a_statement() {
    let plain = "void f(int n, double *a, const double *b) { @ }";
    let result = check(&with(plain, UP), &with(plain, DOWN), &[], "not-equivalent");
    assert!(result.to_string().contains("--no-alias"), "{result}");
    check(&with(plain, UP), &with(plain, DOWN), &["--no-alias"], "equivalent");
    for stated in [
        "void f(int n, double *restrict a, const double *b) { @ }",
        "void f(int n, double *a, const double *b) {\n#pragma scop\n@\n#pragma endscop\n}",
        "void f(int n, double *a, const float *b) { @ }",
    ] {
        check(&with(stated, UP), &with(stated, DOWN), &[], "equivalent");
    }
}

#[test]
fn types_keep_nothing_apart_without_strict_aliasing() {
    let code = "void f(int n, double *a, const float *b) { @ }";
    never_proved(&with(code, UP), &with(code, DOWN), &["--cflags", "-fno-strict-aliasing"]);
}

#[test]
fn a_new_restrict_is_a_new_demand() {
    let [plain, restricted] =
        ["", "restrict"].map(|word| format!("void f(int n, int *{word} a, const int *b) {{ {UP} }}"));
    never_proved(&plain, &restricted, &[]);
    check(&plain, &restricted, &["--no-alias"], "equivalent");
    check(&restricted, &plain, &[], "equivalent");
}

#[test]
fn a_new_restrict_inside_the_file() {
    let helper = "static void g(int *@ a, int *b) { *a = 1; *b += 2; } int f(unsigned key) { int v[2] = {0, 0}; g(v, v + (key * 2654435761u != 77u)); return v[0]; }";
    never_proved(&with(helper, ""), &with(helper, "restrict"), &["--no-alias"]);
    let local = "void f(unsigned key, int a[2]) { int *@ p = a + (key * 2654435761u != 77u); *p = 1; a[0] += 2; *p += 1; }";
    never_proved(&with(local, ""), &with(local, "restrict"), &[]);
}

#[test]
fn a_pointer_may_lead_to_an_exported_global_but_not_to_a_private_one() {
    let swapped = ["*p = 1; g = 2;", "g = 2; *p = 1;"];
    let [exported, private] = ["", "static"]
        .map(|word| format!("{word} int g; int get(void) {{ return g; }} void f(int *p) {{ @ }}"));
    never_proved(&with(&exported, swapped[0]), &with(&exported, swapped[1]), &[]);
    check(&with(&private, swapped[0]), &with(&private, swapped[1]), &[], "equivalent");
    let leaked = format!("{private} int *where(void) {{ return &g; }}");
    never_proved(&with(&leaked, swapped[0]), &with(&leaked, swapped[1]), &[]);
}

#[test]
fn bytes_overlap_everything() {
    proved_but_not_near_miss(
        "int f(unsigned key, int *p, char *c) { int r = 0; @ return r; }",
        ["*p = 7; *c = 1; r = *p;", "p[0] = 3 + 4; c[0] = 1; r = p[0];", "*p = 7; *c = 1; r = 7;"],
        &[],
    );
}

#[test]
fn members_overlap_only_their_like() {
    proved_but_not_near_miss(
        "struct s { int x, y; }; void f(unsigned key, struct s *p, struct s *q) { @ }",
        ["p->x = 1; q->y = 2; q->x = 3;", "q->y = 2; p->x = 1; q->x = 3;", "q->y = 2; q->x = 3; p->x = 1;"],
        &[],
    );
}

#[test]
fn restrict_says_nothing_of_stored_pointers() {
    proved_but_not_near_miss(
        "struct s { int *in, *out; }; void f(unsigned key, struct s *restrict p) { @ }",
        [
            "*p->out = 1; *p->in = 2;",
            "int *out = p->out, *in = p->in; *out = 1; *in = 2;",
            "*p->in = 2; *p->out = 1;",
        ],
        &[],
    );
}

#[test]
fn an_assumption_may_ask_for_overlap() {
    proved_but_not_near_miss(
        "void f(unsigned key, int *a, int *b) { @ }",
        ["a[0] = 1; b[1] = b[0];", "a[0] = 1; a[1] = 1;", "b[1] = b[0]; a[0] = 1;"],
        &["--assume", "a == b"],
    );
}

#[test]
fn a_directive_rules_out_only_the_overlaps_on_which_it_races() {
    let code = "void f(int n, unsigned *a, const unsigned *b) {\n#pragma omp parallel for\nfor (int i = 0; i < n; i++) { @ } }";
    let original = with(code, "a[i] = 2 * b[i];");
    check(&original, &with(code, "a[i] = b[i] + b[i];"), &[], "equivalent");
    never_proved(&original, &with(code, "a[i] = 0; a[i] += 2 * b[i];"), &[]);
    never_proved(&original.replace("#pragma omp parallel for", ""), &original, &[]);
}

#[test]
fn a_callee_is_proved_only_for_callers_that_keep_its_arrays_apart() {
    let code = "#include <stdlib.h>\nvoid g(int *a, int *b) { @ } static void h(int *a, int *b) { g(a, b); }
        int *f(unsigned key) { int *v = calloc(2, sizeof *v), *w = $; h(v, w); return v; }";
    let [original, swapped] = ["*a = 1; *b = 2;", "*b = 2; *a = 1;"].map(|body| with(code, body));
    let run = |w: &str| [&original, &swapped].map(|text| text.replace('$', w));
    let [first, second] = run("calloc(1, sizeof *v)");
    check(&first, &second, &["--no-alias"], "equivalent");
    let [first, second] = run("v + (key * 2654435761u != 77u)");
    never_proved(&first, &second, &["--no-alias"]);
}

#[test]
fn rows_that_an_allocator_shifts_stay_apart() {
    let code = "#include <stdlib.h>\nvoid g(int **a) { @ }
        static int **matrix(unsigned key) {
            int **m = malloc(3 * sizeof *m);
            for (int i = 0; i < 3; i++) { m[i] = calloc(4, sizeof **m); $ }
            return m;
        }
        int f(unsigned key) { int **m = matrix(key); g(m); return m[1][1]; }";
    let [original, swapped] =
        ["a[1][1] = 1; a[2][1] = 2;", "a[2][1] = 2; a[1][1] = 1;"].map(|body| with(code, body));
    let run = |shift: &str| [&original, &swapped].map(|text| text.replace('$', shift));
    let [first, second] = run("m[i] -= 1;");
    check(&first, &second, &["--no-alias"], "equivalent");
    let [first, second] = run("m[i] = m[0] + i * (key * 2654435761u != 77u);");
    never_proved(&first, &second, &["--no-alias", "--timeout", "3"]);
}

#[test]
fn static_pointers_overlap_as_the_file_sets_them() {
    let code = "static int cells[2], *p, *q; void set(unsigned key) { p = cells; q = cells + (key * 2654435761u != 77u); }
        int f(void) { @ return *p; }";
    never_proved(&with(code, "*p = 1; *q = 2;"), &with(code, "*q = 2; *p = 1;"), &["--no-alias"]);
}

#[test]
fn what_a_constant_struct_points_to_is_observed() {
    proved_but_not_near_miss(
        "struct s { unsigned *count; }; extern const struct s table; void f(unsigned key) { @ }",
        ["table.count[1]++;", "table.count[1] += 1;", "table.count[1] = 0;"],
        &[],
    );
}
