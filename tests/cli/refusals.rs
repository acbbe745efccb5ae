//! Questions that cannot be asked end with exit code 2 and their cause.

use crate::common::Scratch;
use crate::{check, run};

const SUM: &str = "int f(int a, int b) { return a + b; }";

#[track_caller]
fn refused(original: &str, transformed: &str, flags: &[&str], cause: &str) {
    let run = run(original, transformed, flags);
    assert_eq!((run.code, run.stdout.as_str()), (2, ""), "{}", run.stderr);
    assert!(run.stderr.contains(cause), "{}", run.stderr);
}

#[test]
fn functions_that_do_not_pair() {
    refused(SUM, "", &[], "b.c defines no function");
    refused(SUM, "int g(int a, int b) { return a + b; }", &[], "--function f=NEW");
    refused(SUM, "int f(int a) { return a; }", &[], "b.c:1:5: `f` has 1 parameter here, but 2 at a.c:1");
    refused(SUM, "int f(int a, long b) { return a + b; }", &[], "parameter `b` of `f` is `long` here");
    refused(SUM, "long f(int a, int b) { return a + b; }", &[], "returns `long`");
    refused(SUM, SUM, &["--function", "h"], "a.c does not define `h`");
}

#[test]
fn options_that_name_nothing() {
    refused(SUM, SUM, &["--observe", "total"], "--observe total");
    let shadowed = "int f(int k) { { int x = 1; } int x = 2, *p = &x; return k; }";
    refused(shadowed, shadowed, &["--observe", "x"], "the only local of that name");
    refused(shadowed, shadowed, &["--observe", "p"], "needs a number");
    refused(SUM, SUM, &["--assume", "size > 0"], "size");
}

#[test]
fn nothing_observed() {
    let (original, transformed) =
        ("int main() { int a, x = a; return 0; }", "int main() { int a, x = -a; return 0; }");
    refused(original, transformed, &[], "--observe");
    check(original, transformed, &["--observe", "x"], "not-equivalent");
    refused(&format!("{SUM} {original}"), &format!("{SUM} {transformed}"), &[], "--observe");
    refused("void f(int *t) { *t = 1; }", "void f(int *t) { *t = 2; }", &["--ignore", "t"], "--observe");
    check("int f(void) { return 1; }", "int f(void) { return 2; }", &[], "not-equivalent");
}

#[test]
fn no_input_left() {
    let other = "int f(int a, int b) { return a - b; }";
    refused(SUM, other, &["--assume", "a > 3", "--assume", "a < 2"], "leaves no input");
    refused(
        "int f(int n, int a[n]) { return n; }",
        "int f(int n, int a[n]) { return 0; }",
        &["--assume", "n < 0"],
        "leaves no input",
    );
    refused(
        "int f(int a, int b) { return a / b; }",
        other,
        &["--assume", "b == 0"],
        "undefined on every input",
    );
    check(SUM, other, &["--assume", "b == 0"], "equivalent");
}

#[test]
fn files_that_cannot_be_read() {
    let scratch = Scratch::with(&[("a.c", SUM), ("folder/a.c", SUM)]);
    for (other, cause) in [("absent.c", "absent.c: "), ("folder", "two files or two folders")] {
        let run = scratch.presv(&["check", "a.c", other]);
        assert_eq!(run.code, 2);
        assert!(run.stderr.contains(cause), "{}", run.stderr);
    }
}

#[test]
fn a_side_that_is_never_defined() {
    let (square, next) = ("int f(int a) { return a * a; }", "int f(int a) { return a + 1; }");
    refused(square, next, &["--assume", "a > 50000"], "the original is undefined on every input");
    crate::check(next, square, &["--assume", "a > 50000"], "not-equivalent");
    refused(
        "void f(int n, double a[1][n]) { for (int i = 0; i <= n; i++) a[0][i] = 1; }",
        "void f(int n, double a[1][n]) { for (int i = 0; i < n; i++) a[0][i] = 2; }",
        &[],
        "the original is undefined on every input",
    );
}
