//! Each witness builds, shows its difference, and passes once the two files are the same.

use crate::common::{Run, Scratch};

/// The transformed side is `original` with `from` replaced by `to`. The witness must print `shown`.
#[track_caller]
fn shows(shown: &str, flags: &[&str], original: &str, from: &str, to: &str) {
    assert!(original.contains(from));
    let scratch = Scratch::with(&[("a.c", original), ("b.c", &original.replacen(from, to, 1))]);
    let check =
        scratch.presv(&[&["check", "a.c", "b.c", "--witness", "w.c", "--timeout", "600"], flags].concat());
    assert_eq!(check.code, 1, "{check:?}");
    let run = || {
        let sanitizer = shown.contains("Sanitizer").then_some("-fsanitize=address");
        let build =
            Run::of(scratch.command("cc").args(["-w", "-fopenmp", "w.c", "-o", "w", "-lm"]).args(sanitizer));
        assert_eq!(build.code, 0, "{}{}{}", check.stdout, check.stderr, build.stderr);
        Run::of(&mut scratch.command(scratch.path("w")))
    };
    let on_pair = run();
    assert!(
        on_pair.code == 1 && (on_pair.stdout.clone() + &on_pair.stderr).contains(shown),
        "{}{on_pair:?}",
        check.stdout
    );
    scratch.write("b.c", original);
    assert_eq!(run().stdout, "no difference\n", "{}", check.stdout);
}

#[test]
fn structs_are_passed_by_value() {
    for members in
        ["float x, y; int z;", "char x; double y;", "long x, y, z;", "union { float x; double y; }; char z;"]
    {
        let original = format!(
            "struct s {{ {members} }};\nstruct s f(float k, struct s p, int n) {{ p.x += k * n; return p; }}"
        );
        shows("_result", &[], &original, "+=", "-=");
    }
    let of_system = "#include <time.h>\nlong f(struct timespec t) { return t.tv_sec ^ t.tv_nsec; }";
    shows("the result", &[], of_system, "^", "|");
    let packed = "typedef struct __attribute__((packed)) head { char c; int i; } *to;\n\
        int f(__typeof__(*(to)0) p) { return p.c ^ p.i; }";
    shows("the result", &[], packed, "^", "|");
}

#[test]
fn a_local_may_share_its_name_with_a_global() {
    let original = "void f(int);\nint out, a[2];\nvoid f(int n) { out = 1; int out = n; int a[2]; out ^= a[1]; }\n\
        int g(void) { f(2); return out + a[0]; }";
    shows("out:", &["--function", "f", "--observe", "out"], original, "^=", "|=");
}

#[test]
fn a_local_may_be_a_variable_length_array() {
    let original = "int f(int n) { if (n < 2 || n > 9) return 0; int a[n]; return a[0] ^ a[1]; }";
    shows("the result", &[], original, "^", "|");
    let filled = "void f(int n) { int a[n]; for (int i = 0; i < n; i++) a[i] = i; }";
    shows("a[", &["--observe", "a"], filled, "= i;", "= -i;");
}

#[test]
fn a_huge_length_ends_the_run() {
    let original = "#include <string.h>\nchar all[8];\nvoid f(char *p, unsigned char n) { memset(p, 1, n); memset(all, 2, n & 7); }";
    shows("signal", &[], original, "1, n", "1, n - 1");
    shows("signal", &[], original, "2, n & 7", "2, (n & 7) - 1");
}

#[test]
fn pointers_overlap() {
    shows("[0]", &[], "void f(int *a, int *b) { *a = 1; *b = 2; }", "*a = 1; *b = 2;", "*b = 2; *a = 1;");
    let stored = "struct s { int *a, *b; };\nvoid f(struct s *s) { *s->a = 1; *s->b = 2; }";
    shows("[0]", &[], stored, "*s->a = 1; *s->b = 2;", "*s->b = 2; *s->a = 1;");
}

#[test]
fn statics_are_set_up_by_earlier_calls() {
    let original = "static int mode;\nvoid set(int m) { mode = m; }\nint f(void) { return mode; }";
    shows("the result", &[], original, "return mode", "return 0");
    shows("the result", &[], "int f(void) { static unsigned n; return n++ > 0; }", "n++ > 0", "n > 0");
}

#[test]
fn outside_functions_do_what_they_did() {
    let keeps =
        "void bind(int *), parse(void);\nint f(void) { int x = 1; bind(&x); x = 2; parse(); return x; }";
    shows("the result", &[], keeps, "return x", "return 2");
    let calls_back = "static int seen;\nvoid run(void);\nvoid event(void) { seen = 1; }\n\
        int f(void) { seen = 0; run(); return seen; }";
    shows("the result", &[], calls_back, "return seen", "return 0");
    let fails = "#include <stdio.h>\nint f(void) { int n = 10; scanf(\"%d\", &n); return n; }";
    shows("the result", &[], fails, "n = 10", "n = 11");
    let variadic = "void say(const char *, ...);\nvoid f(int n) { say(\"a\"); say(__func__, 1.5, n); }";
    shows("an argument", &[], variadic, ", n)", ", -n)");
    let prints = "#include <stdio.h>\nvoid f(int n) { printf(\"a\\n\"); printf(\"%d\", n); }";
    shows("printing byte", &[], prints, "printf(\"a\\n\"); printf(\"%d", "puts(\"a\"); printf(\"%u");
    let allocates =
        "#include <stdlib.h>\nint f(void) { void *p = malloc(8); int got = p != 0; free(p); return got; }";
    shows("the result", &[], allocates, "return got", "return 1");
}

#[test]
fn new_undefined_behaviour_shows() {
    shows("overflow", &[], "long f(int a, int b) { return (long)a * b; }", "(long)a", "a");
    let scoped = "int f(int a) { int *p, x = a; { p = &x; } return *p; }";
    shows("Sanitizer", &[], scoped, ", x = a; {", "; { int x = a;");
    let frees = "#include <stdlib.h>\nint f(int *p) { int x = *p; free(p); return x; }";
    shows("the result", &[], frees, "return x", "return *p");
    shows("signal", &[], "int f(const int *p) { return *p; }", "return", "*(int *)p = *p; return");
    shows(
        "aborts",
        &[],
        "#include <assert.h>\nint f(int n) { assert(n > 0); return n; }",
        "assert(n > 0);",
        "",
    );
}

#[test]
fn memory_that_the_caller_reaches_is_compared() {
    let original = "#include <stdlib.h>\nint **f(int n) { int **p = malloc(16); p[1] = malloc(8); p[1][1] = n; return p; }";
    shows("result[1][1]", &[], original, "= n", "= -n");
}

#[test]
fn the_flags_of_the_build_are_carried() {
    let original = "#define _POSIX_C_SOURCE 200809L\n#include <stdio.h>\nint f(int n) { return n ^ K ^ L; }";
    shows("the result", &["-D", "K=1", "--cflags", "-DL=2 -DM -UM"], original, "^ L", "| L");
}
