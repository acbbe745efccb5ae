//! Pointers overlap wherever their types allow it and nothing states otherwise.

use presv_refute::Effort;

use super::differences::{Case, case};

const LOOP: &str = "for (int i = 0; i < n; i++) a[i] *= *k;";
const HOISTED: &str = "if (n < 1) return; double x = *k; for (int i = 0; i < n; i++) a[i] *= x;";

/// The load of `*k` leaves the loop that stands for `@`.
fn hoisted(text: &str) -> Case {
    case(text.replace('@', LOOP).leak(), LOOP, HOISTED).briefly()
}

#[test]
fn parameters_globals_and_stored_pointers_overlap() {
    assert!(hoisted("void f(int n, double *a, double *k) { @ }").shows("k = a").needs_overlap());
    hoisted("double a[9]; void f(int n, double *k) { @ }").differs("k = &a[0]");
    hoisted("double *a, *k; void f(int n) { @ }").differs("k = a");
    hoisted("void f(int n, double **r) { double *a = r[0], *k = r[1]; @ }").differs("r[1] = r[0]");
    case("int g; int f(int *p) { g = 1; *p = 2; return g; }", "return g", "return 1").differs("p = &g");
    case(
        "struct s { int n, m; }; int f(struct s *s, int *p) { s->m = 1; *p = 2; return s->m; }",
        "return s->m",
        "return 1",
    )
    .differs("p = &s->m");
    case(
        "void f(int *a, int *b) { a[0] = 1; b[0] = 2; a[1] = b[1]; }",
        "b[0] = 2; a[1] = b[1];",
        "a[1] = b[1]; b[0] = 2;",
    )
    .differs("b = &a[1]");
}

#[test]
fn characters_may_lie_in_the_struct_that_points_to_them() {
    const CLEAR: &str =
        "struct s { int n; char *d; }; void f(struct s *s) { for (int i = 0; i < s->n; i++) s->d[i] = 1; }";
    case(CLEAR, "i = 0; i < s->n", "i = 0, n = s->n; i < n").briefly().differs("s->d = ");
}

#[test]
fn untyped_pointers_are_shifted_by_whole_cells() {
    const COPY: &str = "void f(void *p, void *q) { int *a = p, *b = q; a[0] = b[0]; a[1] = b[1]; }";
    case(COPY, "a[0] = b[0]; a[1] = b[1];", "a[1] = b[1]; a[0] = b[0];").differs("byte 0 of p[4]");
}

#[test]
fn types_keep_objects_apart() {
    let stores = |types: &str| {
        case(format!("int f({types}) {{ *a = 1; *b = 2; return *a; }}").leak(), "return *a", "return 1")
    };
    stores("int *a, float *b").agrees();
    stores("int *a, long *b").agrees();
    stores("int *a, unsigned *b").shows("returns 1 instead of 2");
    stores("int *a, char *b").shows("returns 1 instead of 2");
    case("static int g; int f(int *p) { g = 1; *p = 2; return g; }", "return g", "return 1").agrees();
    case(
        "int f(void *a, void *b) { *(int *)a = 1; *(float *)b = 2; return *(int *)a; }",
        "return *(int *)a",
        "return 1",
    )
    .agrees();
}

#[test]
fn what_is_stated_is_outside_the_claim() {
    hoisted("void f(int n, double *a, double *k) { @ }").without_aliasing().agrees();
    hoisted("void f(int n, double *restrict a, double *k) { @ }").agrees();
    hoisted("void f(int n, double *p, double *k) { double *restrict a = p; @ }").agrees();
    hoisted("static void g(int n, double *a, double *restrict k) { @ } void f(int n, double *p, double *q) { g(n, p, q); }").agrees();
    hoisted(
        "struct s { double *restrict a, *k; }; void f(int n, struct s *s) { double *a = s->a, *k = s->k; @ }",
    )
    .agrees();
    hoisted(
        "struct s { double *a, *k; }; void f(int n, struct s *restrict s) { double *a = s->a, *k = s->k; @ }",
    )
    .differs("s->k = s->a");
    hoisted("void f(int n, void *p, void *q) { double *a = p, *k = q;\n#pragma scop\n@\n#pragma endscop\n}")
        .agrees();
    hoisted(
        "void f(int n, double *a, double *k, double *c) {\n#pragma scop\nc[0] = 0;\n#pragma endscop\n@ }",
    )
    .differs("k = a");
    const DOT: &str = "int f(int *restrict a, int *restrict b) { return *a & *b; }";
    case(DOT, "return", "return a == b ? 0 :").differs("b = a");
    case("int f(int *restrict a, int *restrict b) { *a = *b; return 1; }", "1", "a != b").agrees();
}

#[test]
fn a_directive_rules_out_only_the_overlap_on_which_it_races() {
    const TWICE: &str = "void f(int n, unsigned *in, unsigned *out) {\n#pragma omp parallel for\nfor (int i = 0; i < n; i++) { out[i] = 2 * in[i]; } }";
    case(TWICE, "out[i] =", "out[i] = 0; out[i] +=").differs("out = in");
    let findings = case(TWICE, "i = 0; i < n; i++", "i = n - 1; i >= 0; i--").findings(Effort::Sample);
    assert!(findings.difference.is_none() && findings.races.is_empty());
    let added = case(
        "void f(int n, int *a, int *b) {\nfor (int i = 0; i < n; i++) a[i] = b[i]; }",
        "for",
        "#pragma omp parallel for\nfor",
    );
    assert!(added.findings(Effort::Sample).needs_overlap());
    assert!(added.without_aliasing().findings(Effort::Sample).races.is_empty());
}

#[test]
fn a_new_restrict_is_a_demand() {
    const COPY: &str = "static void g(int n, int *to, int *from) { for (int i = 0; i < n; i++) { int *p = to; p[i] = from[i]; } }
        void f(int n, int *a, int *b) { g(n, a, b); }";
    case(COPY, "int *a", "int *restrict a").shows("breaks the `restrict` on `a`");
    case(COPY, "int *to", "int *restrict to").shows("breaks the `restrict` on `to`");
    case(COPY, "int *p", "int *restrict p").shows("breaks the `restrict` on `p`");
    case(COPY, "int *to", "int *restrict to").without_aliasing().briefly().agrees();
    case("int f(int *a, int *b) { return *a & *b; }", "int *a", "int *restrict a").agrees();
    case("void f(int *a) { { int *p = a; *p = 1; } *a = 2; }", "int *p", "int *restrict p").agrees();
}

#[test]
fn addresses_are_flat() {
    const COPY: &str = "#include <string.h>\nvoid f(int n, int *a, int *b) { if (n < 1) return; for (int i = 0; i < n; i++) a[i] = b[i]; }";
    let guarded = |test: &str| {
        case(COPY, "for", format!("if ({test}) memcpy(a, b, 4L * n); else for").leak()).briefly()
    };
    guarded("a + n <= b || b + n <= a").agrees();
    guarded("(unsigned long)(a + n) <= (unsigned long)b || (unsigned long)(b + n) <= (unsigned long)a")
        .agrees();
    guarded("a + n <= b || b + n - 1 <= a").differs("a copy between ranges that overlap");
    case("int f(int *p) { return p ? *p : 0; }", "p ? *p : 0", "*p").differs("p = NULL");
    case("int f(int *p) { return *p; }", "*p;", "p ? *p : 0;").agrees();
    case("int f(int *p) { return *p; }", "*p;", "*(int *)__builtin_assume_aligned(p, 16);")
        .shows("p = 64k + 4");
}

#[test]
fn an_assumption_may_ask_for_overlap() {
    let swapped = case(
        "void f(int n, int *a, int *b) { a[7] = 1; b[0] = 2; }",
        "a[7] = 1; b[0] = 2;",
        "b[0] = 2; a[7] = 1;",
    );
    assert!(!swapped.assuming("b == a + 7").shows("b = &a[7]").needs_overlap());
    swapped.assuming("a == b").agrees();
    swapped.assuming("a + 8 <= b || b + 1 <= a").agrees();
}

#[test]
fn a_difference_without_overlap_comes_first() {
    let both = case(
        "void f(int n, double *a, double *k) { for (int i = 0; i < n; i++) a[i] *= *k; }",
        LOOP,
        HOISTED.replace("i < n", "i < n && i < 30").leak(),
    );
    for effort in [Effort::Sample, Effort::Thorough] {
        assert!(!both.findings(effort).difference.unwrap().needs_overlap());
    }
}
