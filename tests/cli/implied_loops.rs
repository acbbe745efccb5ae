//! Tail calls, `memset` and `memcpy` against the loops that they stand for.

use crate::{check, never_proved, with};

#[test]
fn a_tail_call_against_a_loop() {
    let recursive = "int gcd(int a, int b) { if (b == 0) return a; return gcd(b, a % b); }";
    let looping = "int gcd(int a, int b) { while (b != 0) { int t = a % b; a = b; b = t; } return @; }";
    check(recursive, &with(looping, "a"), &[], "equivalent");
    check(&with(looping, "a"), recursive, &[], "equivalent");
    check(recursive, &with(looping, "a + (a == 7919)"), &[], "not-equivalent");
}

#[test]
fn work_after_a_call_against_an_accumulator() {
    let recursive = "int f(int n) { if (n <= 0) return 1; return @; }";
    let looping = "int f(int n) { int s = @; for (; n > 0; n--) s #= n; return s; }";
    let (sum, product) = (with(looping, "1").replace('#', "+"), with(looping, "1").replace('#', "*"));
    check(&with(recursive, "n + f(n - 1)"), &sum, &[], "equivalent");
    check(&with(recursive, "n * f(n - 1)"), &product, &[], "equivalent");
    check(&with(recursive, "n - f(n - 1)"), &sum, &[], "not-equivalent");
}

#[test]
fn a_global_read_after_the_call_is_not_read_before_it() {
    never_proved(
        "int g; int f(int n) { if (n != 123457) { g = 5; return 0; } int r = f(0); return r + g; }",
        "int g; int f(int n) { int r = n == 123457 ? g : 0; g = 5; return r; }",
        &[],
    );
}

#[test]
fn memset_and_memcpy_against_loops() {
    let function = "#include <string.h>\nvoid f(int n, int m, double a[restrict n][m], double b[n][m], double v[m]) { @ }";
    let each = |body: &str| {
        with(function, &format!("for (int i = 0; i < n; i++) for (int j = 0; j < m; j++) {body}"))
    };
    let rows = |body: &str| with(function, &format!("for (int i = 0; i < n; i++) {body}"));
    check(&each("a[i][j] = 0;"), &with(function, "memset(a, 0, sizeof(double) * n * m);"), &[], "equivalent");
    check(&each("a[i][j] = 0;"), &rows("memset(a[i], 0, sizeof a[i]);"), &[], "equivalent");
    check(&each("a[i][j] = v[j];"), &rows("memcpy(a[i], v, m * sizeof *v);"), &[], "equivalent");
    check(&each("a[i][j] = b[i][j];"), &with(function, "memcpy(a, b, n * sizeof *a);"), &[], "equivalent");
    check(&each("a[i][j] = -0.0;"), &rows("memset(a[i], 0, sizeof a[i]);"), &[], "not-equivalent");
    check(&each("a[i][j] = 0;"), &rows("memset(a[i], 0, m * sizeof(float));"), &[], "not-equivalent");
}

#[test]
fn bytes_past_the_end_of_a_row_are_no_excuse() {
    let function = "#include <string.h>\nint f(int k, int a[4][4]) { memset(a[1], 0, 32); return @; }";
    never_proved(&with(function, "k"), &with(function, "k + (k * 7919u == 123457u)"), &[]);
}

#[test]
fn strtok_keeps_its_pointer() {
    let function = "#include <string.h>\nvoid f(char *s) { strtok(s, \",\"); @ strtok(0, \",\"); s[5] = 2; }";
    never_proved(&with(function, "s[5] = 1;"), &with(function, ""), &[]);
}

#[test]
fn the_length_of_a_memset_is_no_size() {
    let code = "#include <string.h>\nvoid f(char *p, size_t n) { memset(p, 0, @); }";
    never_proved(&with(code, "n"), &with(code, "(int)n"), &[]);
}

#[test]
fn the_states_of_a_machine_as_labels() {
    let original = "unsigned f(const char *s) { unsigned n = 0; int state = 0;
        for (char c; (c = *s++);) switch (state) {
            case 0: state = c == 'a' ? 1 : 0; break;
            case 1: state = c == 'b' ? 2 : 0; break;
            default: n++; state = 0;
        }
        return n; }";
    let labels = "unsigned f(const char *s) { unsigned n = 0; char c;
        start: if (!(c = *s++)) return n; if (c != 'a') goto start;
        if (!(c = *s++)) return n; if (c != 'b') goto start;
        if (!*s++) return n; n += @; goto start; }";
    check(original, &with(labels, "1"), &[], "equivalent");
    crate::never_proved(original, &with(labels, "n != 9999"), &["--timeout", "4"]);
}
