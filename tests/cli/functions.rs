//! How functions, helpers and globals are paired.

use crate::{check, never_proved, with};

const CALLER: &str = "
    #include <stdio.h>
    #include <stdlib.h>
    static int twice(int x) { @ }
    int main(int argc, char **argv) { FILE *out = fopen(argv[1], \"w\"); fprintf(out, \"%d\", twice(argc)); return 0; }";

fn method<'a>(result: &'a serde_json::Value, name: &str) -> &'a str {
    let functions = result["functions"].as_array().unwrap();
    functions.iter().find(|function| function["name"] == name).unwrap()["method"].as_str().unwrap()
}

#[test]
fn an_unchanged_caller_needs_no_model() {
    let result = check(&with(CALLER, "return 2 * x;"), &with(CALLER, "return x + x;"), &[], "equivalent");
    assert_eq!(method(&result, "main"), "identical");
}

#[test]
fn an_unchanged_caller_is_no_better_than_its_callee() {
    let result = check(&with(CALLER, "return 2 * x;"), &with(CALLER, "return x + 2;"), &[], "not-equivalent");
    assert_ne!(method(&result, "main"), "identical");
}

#[test]
fn the_same_tokens_over_other_types_are_not_the_same_code() {
    let code = "typedef @ real; double f(double x) { real y = x; return y; }";
    check(&with(code, "double"), &with(code, "float"), &[], "not-equivalent");
}

#[test]
fn the_same_tokens_over_other_constants_are_not_the_same_code() {
    let code = "static const int weight[2] = {1, @}; int f(int i) { return weight[i & 1]; }";
    check(&with(code, "2"), &with(code, "2"), &[], "equivalent");
    check(&with(code, "2"), &with(code, "3"), &[], "not-equivalent");
}

#[test]
fn another_initial_value_is_not_proved_away() {
    let code = "int next(void) { static int counter = @; return counter++; }";
    never_proved(&with(code, "0"), &with(code, "1"), &[]);
}

#[test]
fn swapped_parameter_names_are_not_the_same_code() {
    check(
        "int f(int a, int b) { return a - b; }",
        "int f(int b, int a) { return a - b; }",
        &[],
        "not-equivalent",
    );
    check(
        "int f(int a, int b) { return a - b; }",
        "int f(int b, int a) { return b - a; }",
        &[],
        "equivalent",
    );
}

#[test]
fn a_static_helper_matters_only_through_its_callers() {
    let code = "static int size(int x) { @ } int f(int x) { return x > 0 ? size(x) : 0; }";
    let result = check(&with(code, "return x < 0 ? -x : x;"), &with(code, "return x;"), &[], "equivalent");
    assert_eq!(method(&result, "size"), "inlined");
    let exported = code.replace("static ", "");
    check(&with(&exported, "return x < 0 ? -x : x;"), &with(&exported, "return x;"), &[], "not-equivalent");
}

#[test]
fn a_helper_evaluates_an_argument_that_it_does_not_use() {
    let helper =
        "static int first(int x, int y) { return x; } int f(int a, int b) { return first(a, a / b); }";
    check("int f(int a, int b) { return a; }", helper, &[], "not-equivalent");
}

#[test]
fn a_proved_recursive_helper_is_not_inlined() {
    let code = "static int depth(int n) { return n <= 0 ? 0 : 1 + depth(n / 2); } int f(int a, int b) { @ }";
    let original = with(code, "return depth(a + b) * 2;");
    check(&original, &with(code, "int d = depth(b + a); return d + d;"), &[], "equivalent");
    check(&original, &with(code, "int d = depth(b - a); return d + d;"), &[], "not-equivalent");
}

#[test]
fn a_helper_left_closed_still_sees_its_statics() {
    let code = "static int s; static int get(int n) { return n <= 0 ? s : get(n - 1); } int f(int a) { @ }";
    check(
        &with(code, "s = a; return get(3);"),
        &with(code, "int r = get(3); s = a; return r;"),
        &[],
        "not-equivalent",
    );
}

#[test]
fn renamed_functions_and_scratch_arrays() {
    let original =
        "void f(int n, int a[n], int t[n]) { for (int i = 0; i < n; i++) { t[i] = a[i] + 1; a[i] = t[i]; } }";
    let renamed = "void g(int n, int a[n], int t[n]) { for (int i = 0; i < n; i++) a[i] = a[i] + 1; }";
    check(original, renamed, &["--function", "f=g"], "not-equivalent");
    check(original, renamed, &["--function", "f=g", "--ignore", "t", "--no-alias"], "equivalent");
}

#[test]
fn a_global_that_is_no_longer_written_is_not_proved_away() {
    let (original, without) =
        ("int calls; int f(int x) { calls++; return x; }", "int f(int x) { return x; }");
    never_proved(original, without, &[]);
    check(original, without, &["--ignore", "calls"], "equivalent");
}

#[test]
fn code_without_a_model_leaves_the_other_functions_their_verdicts() {
    let code =
        "int g(int x) { return @; } int f(int x) { __asm__(\"nop\" : \"+r\"(x) : \"r\"(@)); return x; }";
    let result = check(&with(code, "x + x"), &with(code, "2 * x"), &[], "unknown");
    assert_eq!(result["functions"][0]["verdict"], "equivalent");
    assert!(result["reason"].as_str().unwrap().starts_with("a.c:1"));
}

#[test]
fn unchanged_code_is_still_checked_for_races() {
    let code = "void f(int n, int a[n]) {\n#pragma omp parallel for\nfor (int i = 1; i < n; i++) a[i] = a[i - @] + 1; }";
    check(&with(code, "0"), &with(code, "0"), &[], "equivalent");
    check(&with(code, "1"), &with(code, "1"), &[], "race");
    let task = "void f(int a[1]) {\n#pragma omp task\na[0]++; }";
    check(task, task, &[], "unknown");
}

#[test]
fn a_directive_in_a_new_helper_is_checked() {
    let original = "void f(int n, int a[n]) { for (int i = 1; i < n; i++) a[i] = a[i - 1]; }";
    let helper = "static void copy(int n, int *to, int *from) {\n#pragma omp parallel for\nfor (int i = 1; i < n; i++) to[i] = from[i - 1]; }
        void f(int n, int a[n]) { copy(n, a, a); }";
    check(original, helper, &[], "race");
}

#[test]
fn locals_read_before_they_are_written_are_shared_by_name() {
    let original = "int f(void) { int a, b; return a - b; }";
    let result = check(original, "int f(void) { int b, a, t; t = a - b; return t; }", &[], "equivalent");
    assert!(result["assumptions"].to_string().contains("`a`"));
    never_proved(original, "int f(void) { int a, c; return a - c; }", &[]);
}

#[test]
fn a_recursive_call_need_not_meet_the_assumptions() {
    let code = "int f(int n) { if (n <= 0) return @; return f(n - 1); }";
    check(&with(code, "0"), &with(code, "1"), &["--assume", "n > 2"], "not-equivalent");
}

#[test]
fn a_caller_that_passes_one_array_twice_is_not_covered_by_the_callee() {
    let code = "static void shift(int n, int *to, int *from) { @ } void f(int n, int *a) { shift(n, a, a); }";
    let forwards = with(code, "for (int i = 1; i < n; i++) to[i] = from[i - 1];");
    check(
        &forwards,
        &with(code, "for (int i = n - 1; i > 0; i--) to[i] = from[i - 1];"),
        &[],
        "not-equivalent",
    );
}

#[test]
fn a_global_that_a_dump_never_names_is_unchanged() {
    let dump = ";; Function f (f)\nint f (int x)\n{\n  <bb 2> :\n  return x_1(D);\n}\n";
    let code = "int g; int f(int x) { int old = g; g = x; g = @; return x; }";
    check(&with(code, "old"), dump, &[], "equivalent");
    check(&with(code, "x"), dump, &[], "not-equivalent");
}

#[test]
fn a_header_that_was_not_found() {
    let program = "#include <one.h>\nint f(int x) { return x * SCALE; }";
    let run = crate::run(program, program, &[]);
    assert!(run.code == 2 && run.stderr.contains("the header <one.h> was not found"), "{}", run.stderr);
}

#[test]
fn a_dump_that_stores_a_global_after_its_loop() {
    let program = "int g; void f(int n, int c) { for (int i = 0; i < (n & 15); i++) if (i > @) g = c; }";
    for (start, verdict) in [("0", "equivalent"), ("1", "not-equivalent")] {
        let scratch = crate::common::Scratch::with(&[
            ("a.c", &crate::with(program, "0")),
            ("b.c", &crate::with(program, start)),
        ]);
        let gcc = ["-O2", "-S", "-fdump-tree-optimized=b.tac", "b.c"];
        assert_eq!(crate::common::Run::of(scratch.command("gcc").args(gcc)).code, 0);
        assert_eq!(scratch.presv(&["check", "a.c", "b.tac", "--json"]).json()["verdict"], verdict);
    }
}
