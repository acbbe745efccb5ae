//! Faults that show only on inputs of some shape. Their witnesses must show them too.

use crate::common::{Run, Scratch};
use crate::{check, with};

#[track_caller]
fn refuted_with_witness(template: &str, original: &str, faulty: &str) {
    let scratch = Scratch::with(&[("a.c", &with(template, original)), ("b.c", &with(template, faulty))]);
    let check = scratch.presv(&["check", "a.c", "b.c", "--witness", "w.c", "--timeout", "600"]);
    assert_eq!(check.code, 1, "{check:?}");
    let status = || {
        let build = Run::of(scratch.command("cc").args(["-w", "-fopenmp", "w.c", "-o", "w", "-lm"]));
        assert_eq!(build.code, 0, "{}{}{}", check.stdout, check.stderr, build.stderr);
        Run::of(&mut scratch.command(scratch.path("w"))).code
    };
    assert_eq!(status(), 1, "{}", check.stdout);
    scratch.write("b.c", with(template, original));
    assert_eq!(status(), 0, "{}", check.stdout);
}

#[test]
fn characters_that_the_code_compares_with() {
    refuted_with_witness(
        "int f(int n, char **v) { for (int i = 0; i < n; i++) if (v[i][0] == '-' && v[i][1] == 'x' && v[i][2] == '=') return v[i][3] == @; return 2; }",
        "'q'",
        "'r'",
    );
}

#[test]
fn words_that_the_library_compares_with() {
    refuted_with_witness(
        "#include <string.h>\nint f(const char *s) { return strcmp(s, \"verbose\") ? 0 : @; }",
        "1",
        "2",
    );
}

#[test]
fn classes_of_characters() {
    refuted_with_witness(
        "#include <ctype.h>\n#include <string.h>\nint f(const char *s) { const char *p = strchr(s, '='); return p && @((unsigned char)p[1]); }",
        "isdigit",
        "isxdigit",
    );
}

#[test]
fn bits_that_the_code_tests() {
    refuted_with_witness(
        "unsigned long f(unsigned mode, unsigned long x) { return (mode >> 12 & 0xff) == 0xa5 && (mode & 0x40000000) ? @ : 0; }",
        "x",
        "(unsigned)x",
    );
}

#[test]
fn tags_and_special_reals() {
    refuted_with_witness(
        "struct v { int tag; union { long i; double d; char *s; } as; };
         int f(struct v *a, struct v *b) { return a->tag == 7 && b->tag == 7 && @; }",
        "a->as.d == b->as.d",
        "a->as.i == b->as.i",
    );
}

#[test]
fn pointers_in_unions() {
    refuted_with_witness(
        "struct v { int tag; union { long i; char *s; } as; }; int f(struct v *a) { return a->tag == 9 && a->as.s[0] ? a->as.s[@] : 0; }",
        "1",
        "0",
    );
}

#[test]
fn a_callee_may_change_a_link() {
    refuted_with_witness(
        "struct n { struct n *next; }; void visit(struct n *); int f(struct n *p) { @ }",
        "visit(p); return p->next != 0;",
        "int more = p->next != 0; visit(p); return more;",
    );
}

#[test]
fn callers_reach_a_static_that_an_exported_constant_points_to() {
    let template =
        "static int cells[4]; @ int *const table = cells; void f(void) { table[3] = table[3] * 0 + 1; }";
    let doubled = |class| with(template, class).replace("* 0", "* 2");
    check(&doubled(""), &with(template, ""), &[], "not-equivalent");
    let hidden = crate::run(&doubled("static"), &with(template, "static"), &[]);
    assert_ne!(hidden.code, 1, "{}", hidden.stdout);
}

#[test]
fn variable_arguments() {
    refuted_with_witness(
        "#include <stdarg.h>\ndouble f(int n, ...) { va_list l; va_start(l, n); char *s = va_arg(l, char *); int k = va_arg(l, int); return va_arg(l, double) @ k + *s; }",
        "+",
        "-",
    );
    refuted_with_witness(
        "#include <stdarg.h>\nlong f(int n, va_list l) { long s = 0; while (n-- @ 0) s ^= va_arg(l, int); return s; }",
        ">",
        "- 1 >",
    );
}

#[test]
fn forwarded_arguments() {
    let logging = "#include <stdarg.h>\n#include <stdio.h>\nvoid sink(const char *, va_list);
        static void say(const char *s, ...) { va_list l; va_start(l, s); SINK(s, l); va_end(l); }
        void f(int a, int b) { say(\"%s %g %d\", \"at\", 0.5, @); }";
    for sink in ["sink", "vprintf"] {
        refuted_with_witness(&logging.replace("SINK", sink), "a", "b");
    }
}

#[test]
fn formatted_text() {
    refuted_with_witness(
        "#include <stdio.h>\nvoid f(char *out, int x) { snprintf(out, @, \"<%d>\", x); }",
        "8",
        "3",
    );
}

#[test]
fn wide_values() {
    refuted_with_witness(
        "__int128 f(__int128 a, int n) { return @; }",
        "a >> (n & 127)",
        "(unsigned __int128)a >> (n & 127)",
    );
    refuted_with_witness("long double f(double x) { return x / @; }", "3.0L", "3.0");
}

#[test]
fn volatile_and_thread_local_memory() {
    refuted_with_witness("_Thread_local int t; void f(volatile int *p) { *p = t @ 2; }", "/", "%");
}

#[test]
fn a_new_misaligned_access_is_a_difference() {
    let template = "#include <string.h>\nstruct __attribute__((packed)) any { unsigned word; };
        unsigned f(const char *p) { unsigned r; @ return r; }";
    let [copied, packed, cast] =
        ["memcpy(&r, p, 4);", "r = ((const struct any *)p)->word;", "r = *(const unsigned *)p;"]
            .map(|code| with(template, code));
    check(&copied, &cast, &[], "not-equivalent");
    check(&packed, &cast, &[], "not-equivalent");
    for (original, transformed) in [(&cast, &copied), (&copied, &packed)] {
        assert_ne!(crate::run(original, transformed, &[]).code, 1);
    }
}
