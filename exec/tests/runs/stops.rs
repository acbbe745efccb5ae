//! Whatever is undefined, endless or beyond the interpreter ends the run with its reason.

use presv_exec::{Argument, Recorder, Stop};
use presv_ir::{Scalar, Trap, Value};

use super::{parse, run};

#[track_caller]
fn check(body: &str, expected: impl Into<Stop>) {
    let program = parse(&format!("int f(void) {{\n{body}\n}}"));
    assert_eq!(run(&program, "f", &mut Recorder::default()), Err(expected.into()), "{body}");
}

#[test]
fn undefined_behaviour_traps() {
    check("int x = 2147483647; return x + 1;", Trap::Overflow);
    check("int x = 65536; return x * x;", Trap::Overflow);
    check("int x = 0; int unused = 1 / x; return 0;", Trap::DivisionByZero);
    check("int x = 32; return 1 << x;", Trap::Shift);
    check("double x = 1e10; return x;", Trap::Conversion);
    check("int n = -1; int a[n]; return 0;", Trap::NegativeExtent);
    check("int a[2][2] = {0}, j = 2; return a[0][j];", Trap::OutOfBounds);
    check("int a[2] = {0}, *p = a; return p[-1];", Trap::OutOfBounds);
    check("int *p = calloc(1, 4); free(p); malloc(4); return *p;", Trap::OutOfBounds);
    check("int *p = 0; return *p;", Trap::OutOfBounds);
    check("char a[4]; memset(a, 0, 5); return 0;", Trap::OutOfBounds);
}

#[test]
fn a_value_that_nothing_wrote_is_not_made_up() {
    check("int x; return x;", Stop::Uninitialised);
    check("for (int i = 0; ; i++) { int x; if (i) return x; x = 1; }", Stop::Uninitialised);
    check("int a[2], b[2] = {0}; a[0] = 1; memcpy(b, a, 8); return b[1];", Stop::Uninitialised);
    check("int *p = malloc(8); p[0] = 1; return p[1];", Stop::Uninitialised);
}

#[test]
fn what_cannot_be_matched_is_refused() {
    check("int x; return (long)&x;", Trap::NotModelled);
    check("long double x = 2; return sqrtl(x);", Trap::NotModelled);
    check("long double x = 1e19L + 1; return (long)x;", Trap::Conversion);
    check("__int128 x = 1, zero = 0; return x / zero;", Trap::DivisionByZero);
    check("__int128 x = 1; return x << 128;", Trap::Shift);
    check("__int128 x = (__int128)1 << 126; return x + x > 0;", Trap::NotModelled);
    check("double x = 0.0; return fmax(x, -x);", Trap::NotModelled);
    check("double x = 2; return tgamma(x);", Trap::NotModelled);
    check("char s[9]; return sprintf(s, \"%p\", s);", Trap::NotModelled);
}

#[test]
fn only_a_state_that_returns_counts_as_endless() {
    check("for (;;) {}", Stop::Repeats);
    check("int a[1] = {0}; for (;;) a[0] = (a[0] + 1) % 300;", Stop::Repeats);
    check("long a[1] = {0}; for (;;) a[0]++;", Stop::OutOfFuel);
    check("while (!getchar()) {} return 0;", Stop::OutOfFuel);
}

#[test]
fn a_program_may_end_itself_or_exhaust_a_limit() {
    check("exit(3);", Stop::Exit(3));
    check("int x = 0; assert(x); return 0;", Stop::Abort);
    check("return f() + 1;", Stop::OutOfMemory);
    check("char *p = malloc(1l << 37); for (long i = 0; ; i += 1 << 20) p[i] = 1;", Stop::OutOfMemory);
}

#[test]
fn calls_to_the_world_are_recorded_and_answered() {
    let program = parse(
        "int f(void) { int n; double x; scanf(\"%d %lf\", &n, &x); printf(\"%s %g\", \"x\", n * x); return rand(); }",
    );
    let mut world = Recorder {
        delivered: [Value::Int(3), Value::Float(0.5), Value::Int(9)].into(),
        ..Recorder::default()
    };
    assert_eq!(run(&program, "f", &mut world), Ok(Some(Value::Int(9))));
    assert_eq!(
        world.events.iter().map(|event| event.name.as_str()).collect::<Vec<_>>(),
        ["scanf", "printf", "rand"]
    );
    assert_eq!(
        world.events[1].arguments[1..],
        [Argument::Text(b"x".to_vec()), Argument::Number(Value::Float(1.5), Scalar::Double)]
    );
}
