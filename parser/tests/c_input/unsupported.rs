//! What has no model is named at its place, and is never dropped.

use crate::listing::{listing, lower, unsupported};

#[test]
fn each_gap_is_named() {
    let cases = [
        ("int f(int a) { __asm__ volatile(\"nop\" : \"+r\"(a)); return a; }", "inline assembly"),
        ("asm(\"nop\"); void f(void) {}", "inline assembly"),
        ("volatile int v; void f(void) { v; }", "volatile"),
        ("struct s { int a; }; int f(volatile struct s *p) { return p->a; }", "volatile"),
        ("void f(void) { volatile int v = 0; }", "volatile"),
        ("struct s { long a : 40; } s; long f(void) { return s.a; }", "bit-field"),
        ("struct s { __int128 w; }; int f(void) { return sizeof(struct s); }", "size"),
        ("typedef int loose __attribute__((aligned(1))); int f(loose *p) { return *p; }", "unaligned"),
        ("int a; int f(int order) { return __atomic_load_n(&a, order); }", "memory order"),
        ("#include <setjmp.h>\njmp_buf b; int f(void) { return setjmp(b); }", "setjmp"),
        (
            "#include <stdarg.h>\nint f(int n, ...) { va_list l; va_start(l, n); return va_arg(l, int); }",
            "variable arguments",
        ),
        ("void g(int *); void f(void) { int a __attribute__((cleanup(g))); }", "cleanup"),
        ("typedef int v __attribute__((vector_size(16))); v a; void f(void) { a = a + a; }", "vector_size"),
        ("__attribute__((optimize(\"fast-math\"))) void f(void) {}", "optimize"),
        ("#pragma GCC optimize(\"Ofast\")\nvoid f(void) {}", "optimize"),
        ("int g(void) asm(\"h\"); int f(void) { return g(); }", "asm"),
        ("_Thread_local int t; int f(void) { return t; }", "thread-local"),
        ("double _Complex z; void f(void) { z = z * z; }", "_Complex"),
        ("__int128 w; long f(void) { return w; }", "__int128"),
        ("long double f(void) { return 0.1L; }", "long double"),
        ("int f(void) { int g(void) { return 1; } return g(); }", "nested function"),
        ("struct s { int a; } g(void); int f(void) { return g().a; }", "returns"),
        ("int g(); int f(void) { return g(1.0); } int g(int a) { return a; }", "does not fit"),
        ("int f(long a) { return _Generic(a, long long: 1, default: 2); }", "_Generic"),
        ("int f(int a) { return __builtin_popcount(a); }", "__builtin_popcount"),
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
        assert_eq!(listing(&lower(&format!("volatile int v; int f(int a) {{ {body} }}"))), expected)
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
        ("enum { K = @ }; volatile int v; void f(void) { v = K; }", "1", "2"),
        ("typedef @ T; volatile int v; void f(void) { v = (T)300; }", "char", "int"),
        ("volatile struct s { int a : @; } *p; void f(void) { p->a = 9; }", "3", "4"),
        ("volatile int v; @ int w; void f(void) { v = w; }", "volatile", ""),
        ("long double k = @; double f(void) { return k; }", "0.1L", "0.2L"),
        (
            "#pragma pack(@)\nstruct s { char c; __int128 w; }; int f(void) { return sizeof(struct s); }",
            "1",
            "2",
        ),
        (
            "#pragma pack(@)\nstruct s { char c; int a; }; volatile int v; void f(void) { v = sizeof(struct s); }",
            "1",
            "2",
        ),
        (
            "struct s { int a, b; }; volatile int v; void f(int @) { v = __builtin_offsetof(struct s, @) + @; }",
            "a",
            "b",
        ),
        ("struct s { @ a; } *g(void); volatile int v; void f(void) { v = g()->a; }", "char", "int"),
        ("#define SQUARE(x) ((x) * (x))\nvolatile int v; void f(int a) { v = SQUARE(1 + a + @); }", "1", "2"),
    ];
    for (source, first, second) in pairs {
        let text = |filling| unsupported(&lower(&source.replace('@', filling)))[0].tokens.clone();
        assert_ne!(text(first), text(second), "{source}");
        assert_eq!(text(first), text(&format!(" {first} ")));
    }
}
