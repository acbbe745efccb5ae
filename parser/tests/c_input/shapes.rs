//! The shapes of code that the provers rely on.

use presv_ir::{Storage, Type};

use crate::listing::{body_of, listing, lower};

fn check(source: &str, expected: &str) {
    assert_eq!(listing(&lower(source)), expected, "{source}");
}

#[test]
fn expressions_without_effects_stay_whole() {
    check(
        "int f(int a, int b) { return a && b > 1 ? a / b : !a; }",
        "return a != 0 && b > 1 ? a / b : (int)(a == 0)",
    );
    check(
        "void f(int n, double a[n][n]) { for (int i = 0; i < n && n > 2; i++) a[i][2 * 3] += 1; }",
        "i = 0; goto 1 | if i < n && n > 2 2 3 | a[i][6] = a[i][6] + 1.0; i = i + 1; goto 1 | return",
    );
    check("int g(int *); void f(void) { int a[2], x; x = g(a); g(&x); }", "x = g(&a[0]); g(&x); return");
}

#[test]
fn traps_are_kept() {
    check("void f(int a, int *p) { 1 / a; (void)*p; a; }", "_t1 = 1 / a; _t2 = p[0]; return");
    check("int f(void) { return 2147483647 + 1 + 1 / 0; }", "return 2147483647 + 1 + 1 / 0");
}

#[test]
fn failures_halt_and_name_no_place() {
    check(
        "#include <assert.h>\nvoid f(int a) { assert(a>0); }",
        "if a > 0 1 2 | goto 3 | __assert_fail(\"a>0\"); halt | return",
    );
    check("#define NDEBUG\n#include <assert.h>\nvoid f(int a) { assert(a>0); }", "return");
    check("void f(int a) { exit(a); a = 1; }", "exit(a); halt");
    check("void exit(int a) {} void f(void) { exit(1); }", "exit(1); return");
}

#[test]
fn mathematics_is_pure_unless_the_file_says_otherwise() {
    check("double f(int n) { return sqrt(n) + fabs(n); }", "return sqrt((double)n) + abs((double)n)");
    check(
        "double f(void) { return sqrt(2.0); } double sqrt(double x) { return x; }",
        "unsupported; return (double)_t1",
    );
    check(
        "double sqrt(double x) { return x; } double f(void) { return sqrt(2); }",
        "_t1 = sqrt(2.0); return _t1",
    );
    check("int round(int); int f(void) { return round(2); }", "_t1 = round(2); return _t1");
}

#[test]
fn extents_keep_their_values() {
    check("void f(int n, int a[n]) { n--; a[n] = 0; }", "n' = n; n' = n' - 1; a[n'] = 0; return");
    check("long f(int n) { char a[n]; return sizeof a; }", "return (long)((unsigned long)n * 1)");
    check(
        "long f(int n) { char a[n]; n++; return sizeof a; }",
        "_t1 = n; n = n + 1; return (long)((unsigned long)_t1 * 1)",
    );
    for (body, is_stable) in [("a[0][0] = 0;", true), ("n = 1;", false), ("g();", false)] {
        let program = lower(&format!("int n; void f(int a[n][n]) {{ {body} }}"));
        let parameter = &program[program[program.function_named("f").unwrap()].parameters[0]];
        let Type::Pointer(row) = &parameter.ty else { panic!("{:?}", parameter.ty) };
        assert_eq!((parameter.declared_extent.is_some(), row.extents()[0].is_some()), (is_stable, is_stable));
    }
}

#[test]
fn only_a_defined_constant_is_known() {
    let program = lower("extern const int elsewhere; const int here = 1; static int hidden;");
    let facts: Vec<_> =
        program.variables.iter().map(|variable| (variable.constant, variable.storage)).collect();
    let global = |exported| Storage::Global { exported };
    assert_eq!(facts, [(false, global(true)), (true, global(true)), (false, global(false))]);
}

#[test]
fn loops_are_tied_to_their_text() {
    let program = lower(
        "void f(int n) {\n int i;\n for (i = 0; n > i; i += 2) while (n) n--;\n for (i = 1; i < n; i *= 2) do ; while (0);\n}",
    );
    let loops = body_of(&program, "f")
        .loops
        .iter()
        .map(|each| (program.locate(each.span).text().to_owned(), each.counter.is_some()));
    let expected = [
        ("for (i = 0; n > i; i += 2) while (n) n--;", true),
        ("while (n) n--;", false),
        ("for (i = 1; i < n; i *= 2) do ; while (0);", false),
    ];
    assert_eq!(loops.collect::<Vec<_>>(), expected.map(|(text, counted)| (text.to_owned(), counted)));
}

#[test]
fn spans_are_places_in_the_text_as_given() {
    let program =
        lower("\u{FEFF}#define SET(x) \\\r\n  x = 1\r\nvoid f(int a) {\r\n\ta = \\\r\n2; SET(a); }");
    let places = body_of(&program, "f").instrs().map(|instr| program.locate(instr.span));
    let places: Vec<_> = places.map(|at| format!("{at} {}", at.text())).collect();
    assert_eq!(places, ["test.c:4:2 a = \\\r\n2", "test.c:5:4 SET(a)"]);
}
