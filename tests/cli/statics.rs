//! What is `static` matters only as the file uses it, and a verdict claims only what was proved.

use crate::{check, never_proved, run, with};

#[test]
fn a_variable_that_nothing_writes_keeps_its_value() {
    let code = "static int width = 8, margin; int f(int x) { return x / @; }";
    check(&with(code, "(width + margin)"), &with(code, "8"), &[], "equivalent");
    let written = format!("{code} void set(int w) {{ width = w; }}");
    never_proved(&with(&written, "width"), &with(&written, "8"), &[]);
}

#[test]
fn a_helper_matters_only_through_its_callers() {
    let code = "static int half(int x) { return @; } int f(unsigned short x) { return half(x); }";
    let [original, shifted] = ["x / 2", "x >> 1"].map(|body| with(code, body));
    check(&original, &shifted, &[], "equivalent");
    check(&original, &shifted, &["--function", "half"], "not-equivalent");
}

#[test]
fn a_call_is_checked_against_the_preconditions_of_its_callee() {
    let code = "int half(int x) { return @; } int f(int y) { return half($); }";
    let pair = |argument: &str| ["x / 2", "x >> 1"].map(|body| with(code, body).replace('$', argument));
    let [first, second] = pair("y & 255");
    check(&first, &second, &["--assume", "x >= 0"], "equivalent");
    let [first, second] = pair("y * 2654435761u == 77u ? -1 : 1");
    never_proved(&first, &second, &["--assume", "x >= 0"]);
    let required = |text: &str| format!("//@ requires x >= 0;\n{text}");
    never_proved(&required(&first), &required(&second), &[]);
}

#[test]
fn a_proof_about_undefined_inputs_is_refused() {
    let code = "void f(int n, double a[n][n]) { for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) a[i][j] = @a[i][j + 1]; }";
    let refused = run(&with(code, ""), &with(code, "-"), &[]);
    assert_eq!(refused.code, 2, "{}", refused.stdout);
    assert!(
        refused.stderr.contains("undefined on every input that reaches the changed code"),
        "{}",
        refused.stderr
    );
}

#[test]
fn a_refusal_does_not_hide_a_refutation() {
    let code = "int never(void) { int t[2] = {1, 2}; return t[2] + @; } int f(int x) { return x & @; }";
    check(&with(code, "1"), &with(code, "2"), &[], "not-equivalent");
}

#[test]
fn the_first_line_says_when_sizes_are_fixed() {
    let code = "void f(int n, int a[$]) { for (int i = 0; i < $; i++) a[i] = @; }";
    let message = |size: &str| {
        let [first, second] = ["i & 1", "1 & i"].map(|value| with(code, value).replace('$', size));
        check(&first, &second, &[], "equivalent")["message"].as_str().unwrap().to_owned()
    };
    assert!(message("n").ends_with("for all inputs and sizes"));
    assert!(message("100").ends_with("for all inputs, at the sizes that the source fixes"));
}
