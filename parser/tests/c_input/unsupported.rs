//! What has no model is named at its place, and is never dropped.

use crate::listing::{listing, lower, unsupported};

#[test]
fn each_gap_is_named() {
    let cases = [
        ("int f(int a) { __asm__ volatile(\"nop\" : \"+r\"(a)); return a; }", "inline assembly"),
        ("asm(\"nop\"); void f(void) {}", "inline assembly"),
        ("struct s { int a, b; } s; void f(volatile struct s *p) { s = *p; }", "volatile"),
        ("void f(void) { volatile int v[2] = {0}; }", "volatile"),
        ("struct s { long a : 40; } s; long f(int c) { return c ? s.a : -1; }", "bit-field"),
        ("struct s { __float128 w; }; int f(void) { return sizeof(struct s); }", "size"),
        ("typedef int loose __attribute__((aligned(1))); int f(loose *p) { return *p; }", "unaligned"),
        ("int a; int f(int order) { return __atomic_load_n(&a, order); }", "memory order"),
        ("#include <setjmp.h>\njmp_buf b; int f(void) { return setjmp(b); }", "setjmp"),
        (
            "#include <stdarg.h>\nint f(int n, ...) { va_list l; va_start(l, n); return va_arg(l, long double); }",
            "variable argument",
        ),
        ("void g(int n, ...) {} void *f(void) { return g; }", "variable arguments"),
        ("void g(int *); void f(void) { int a __attribute__((cleanup(g))); }", "cleanup"),
        ("typedef int v __attribute__((vector_size(16))); v a; void f(void) { a = a + a; }", "vector_size"),
        ("__attribute__((optimize(\"fast-math\"))) void f(void) {}", "optimize"),
        ("#pragma GCC optimize(\"Ofast\")\nvoid f(void) {}", "optimize"),
        ("int g(void) asm(\"h\"); int f(void) { return g(); }", "asm"),
        ("int pthread_create(); _Thread_local int t; int f(void) { return t; }", "thread-local"),
        ("double _Complex z; void f(void) { z = z * z; }", "_Complex"),
        ("__int128 w; long f(long *a) { return a[w]; }", "__int128"),
        ("long double f(void) { return 1e999L; }", "long double"),
        ("int f(void) { int g(void) { return 1; } return g(); }", "nested function"),
        ("struct s { int a; } g(void); int f(void) { return g().a; }", "returns"),
        ("int g(); int f(void) { return g(1.0); } int g(int a) { return a; }", "does not fit"),
        ("int f(long a) { return _Generic(a, long long: 1, default: 2); }", "_Generic"),
        ("int f(int a) { return __builtin_clrsb(a); }", "__builtin_clrsb"),
        ("#include <complex.h>\ndouble f(void) { return creal(I); }", "imaginary"),
        ("#include <setjmp.h>\njmp_buf b; int f(void) { return setjmp(b); }", "setjmp"),
    ];
    for (source, what) in cases {
        let program = lower(source);
        let found: Vec<_> = unsupported(&program).iter().map(|found| &found.what).collect();
        assert!(found.iter().any(|found| found.contains(what)), "{source}: {found:?}");
    }
}

#[test]
fn what_is_not_used_stands_in_no_ones_way() {
    let source = "#include <complex.h>
        volatile int v; _Thread_local int t; __int128 w; struct s { int a : 3, b; } s; double complex m;
        enum { E = sizeof m }; void g(float complex *z, __int128 o);
        int f(int n_t, int a[(n_t * n_t)]) { return sizeof v + s.b + a[0]; }";
    assert_eq!(unsupported(&lower(source)).len(), 0);
}

#[test]
fn control_flow_around_a_gap_is_kept() {
    let check = |body, expected| {
        assert_eq!(listing(&lower(&format!("_Complex int v; int f(int a) {{ {body} }}"))), expected)
    };
    check(
        "a++; if (a++ + v) a = 1; return a;",
        "a = a + 1; unsupported; if _t1 1 2 | a = 1; goto 2 | return a",
    );
    check(
        "asm goto(\"\" :::: out); return 0; out: return 1;",
        "unsupported; if _t1 == 1 2 1 | return 0 | return 1",
    );
    check("a = ({ if (a) return 1; 2; }) + v; return a;", "unsupported; if _t1 == 1 1 2 | return | return a");
}

/// Equal text must mean equal behaviour.
#[test]
fn the_text_of_a_gap_tells_meanings_apart() {
    let pairs = [
        ("enum { K = @ }; _Complex int v; void f(void) { v = K; }", "1", "2"),
        ("typedef @ T; _Complex int v; void f(void) { v = (T)300; }", "char", "int"),
        ("struct s { int a : @; } *p; _Complex int v; void f(void) { p->a = v; }", "3", "4"),
        ("_Complex int v; @ int w; void f(void) { v = w; }", "volatile", ""),
        ("long double k = @; double f(void) { return k; }", "1e999L", "2e999L"),
        (
            "#pragma pack(@)\nstruct s { char c; __float128 w; }; int f(void) { return sizeof(struct s); }",
            "1",
            "2",
        ),
        (
            "#pragma pack(@)\nstruct s { char c; int a; }; _Complex int v; void f(void) { v = sizeof(struct s); }",
            "1",
            "2",
        ),
        (
            "struct s { int a, b; }; _Complex int v; void f(int @) { v = __builtin_offsetof(struct s, @) + @; }",
            "a",
            "b",
        ),
        ("struct s { @ a; } *g(void); _Complex int v; void f(void) { v = g()->a; }", "char", "int"),
        ("#define SQUARE(x) ((x) * (x))\n_Complex int v; void f(int a) { v = SQUARE(1 + a + @); }", "1", "2"),
    ];
    for (source, first, second) in pairs {
        let text = |filling| unsupported(&lower(&source.replace('@', filling)))[0].tokens.clone();
        assert_ne!(text(first), text(second), "{source}");
        assert_eq!(text(first), text(&format!(" {first} ")));
    }
}
