//! What functions without a body may do, and what the library's may not.

use super::differences::{Case, case};

fn with_headers(text: &str, from: &'static str, to: &'static str) -> Case {
    let head = "#include <assert.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <unistd.h>\nvoid g(void *), h(void);\n";
    case(format!("{head}{text}").leak(), from, to)
}

#[test]
fn what_has_escaped_is_read_and_changed() {
    const KEPT: &str = "int f(void) { int x = 1; g(&x); h(); return x; }";
    with_headers(KEPT, "h(); return x", "int y = x; h(); return y").differs("`f` returns");
    with_headers("void f(void) { int x = 1; g(&x); x = 2; h(); }", "x = 2;", "")
        .differs("a pointer that it has kept");
    with_headers("int f(void) { int a[2] = {1, 2}; g(&a[1]); return a[0]; }", "return a[0]", "return 1")
        .differs("`f` returns 1");
    with_headers("int f(void) { int x = 1, *p = &x; g(&p); return x; }", "return x", "return 1")
        .differs("`f` returns 1");
    with_headers(
        "int *out; int f(void) { int x = 1; out = &x; h(); out = 0; return x; }",
        "return x",
        "return 1",
    )
    .differs("`f` returns 1");
    with_headers("int f(int *p) { *p = 1; h(); return *p; }", "return *p", "return 1")
        .differs("`f` returns 1");
    with_headers("int f(int *restrict p) { *p = 1; h(); return *p; }", "return *p", "return 1").agrees();
    with_headers("int f(void) { int x = 1, y = 1; g(&y); h(); return x; }", "return x", "return 1").agrees();
    const REUSED: &str =
        "static void a(void) { int x = 0; g(&x); } static int b(void) { int y[1] = {1}; h(); return y[0]; }
        int f(void) { a(); return b(); }";
    with_headers(REUSED, "return y[0]", "return 1").agrees();
}

#[test]
fn observations_count_where_a_call_does_not_return() {
    with_headers("void f(int *p) { h(); *p = 1; }", "h();", "*p = 0; h();").differs("h() does not return");
    with_headers("int x; void f(int n) { x = n; exit(1); }", "x = n;", "").differs("leaves x");
    with_headers("void f(int *p) { puts(\"\"); *p = 1; }", "puts(\"\");", "*p = 0; puts(\"\");").agrees();
    with_headers("int f(int n) { assert(n != 2); return n; }", "assert(n != 2);", "")
        .differs("where the original aborts");
    with_headers("int f(int n) { assert(n != 2); return n; }", "return n", "return n == 2 ? 0 : n").agrees();
}

#[test]
fn input_and_allocation_may_fail() {
    with_headers("int f(void) { int x = 5; scanf(\"%d\", &x); return x; }", "x = 5", "x = 6")
        .differs("fails");
    with_headers(
        "int f(void) { int x, y = 5; return scanf(\"%d %d\", &x, &y) > 0 ? y : 0; }",
        "y = 5",
        "y = 6",
    )
    .differs("fails");
    with_headers(
        "int f(void) { char s[9]; if (!fgets(s, 9, stdin)) return 1; return 0; }",
        "return 1",
        "return 2",
    )
    .differs("fails");
    with_headers("int f(void) { int x; return scanf(\"%d\", &x) != 1; }", "!= 1", "== EOF").differs("fails");
    with_headers("int f(void) { return write(1, \"abc\", 3) != 3; }", "!= 3", "< 0").differs("fails");
    with_headers("char *k(void); int f(void) { return !k(); }", "!k()", "k(), 0").differs("k() fails");
    with_headers(
        "char *k(void) __attribute__((returns_nonnull)); int f(void) { return !k(); }",
        "!k()",
        "k(), 0",
    )
    .agrees();
    const CHECKED: &str = "int f(void) { int *p = malloc(4); if (!p) return 1; *p = 0; free(p); return 0; }";
    with_headers(CHECKED, "if (!p) return 1;", "").differs("allocation 1, of 4 bytes, fails");
    with_headers(CHECKED, "int *p", "int *q = malloc(8); *q = 0; free(q); int *p").agrees();
    with_headers(CHECKED, "int *p = malloc(4); if (!p) return 1; *p = 0; free(p);", "").agrees();
}

#[test]
fn a_library_function_does_only_what_its_entry_says() {
    const SEND: &str = "int f(char c) { char b[2] = {c, 1}; write(1, b, 1); return b[0]; }";
    with_headers(SEND, "return b[0]", "return c").agrees();
    with_headers(SEND, "{c, 1}", "{c, 2}").agrees();
    with_headers(SEND, "write(1, b", "write(1, b + 1").differs("read 1 instead of 0");
    with_headers("int f(void) { char s[9], *p = fgets(s, 9, stdin); return p == s; }", "p == s", "p != 0")
        .agrees();
    with_headers("int f(void) { char s[4] = {0}; scanf(\"%3c\", s); return s[2]; }", "s[2]", "0")
        .differs("returns 0");
    with_headers("int f(void) { char s[4] = {0}; scanf(\"%3c\", s); return s[3]; }", "s[3]", "0").agrees();
    with_headers(
        "int k(int) __attribute__((const)); int f(int n) { return k(n) == k(n); }",
        "k(n) == k(n)",
        "1",
    )
    .agrees();
}

#[test]
fn output_is_compared_as_text() {
    const REPORT: &str = "void f(int n, double x) { printf(\"n=%d %.2f\\n\", n, x); }";
    let instead = |to| with_headers(REPORT, "printf(\"n=%d %.2f\\n\", n, x)", to);
    instead("fputs(\"n=\", stdout); fprintf(stdout, \"%i%c%.*f\", n, ' ', 2, x); puts(\"\")").agrees();
    instead("fwrite(\"n=\", 2, 1, stdout); printf(\"%ld %4.2f\", (long)n, x); putchar(10)").differs("x = ");
    instead("fprintf(stderr, \"n=%d %.2f\\n\", n, x)").differs("calls fprintf(");
    instead("printf(\"n=%u %.2f\\n\", n, x)").differs("n = -1");
    instead("printf(\"n=%d %.2f\", n, x)").differs("calls printf(");
}
