//! The static check that every schedule gives what one thread gives. Each program that it proves
//! has a near miss, which is the same text with one piece replaced.

use std::time::Duration;

use presv_ir::Value;
use presv_proof::problem::{Cause, Rules, Stuck};
use presv_proof::race;

use crate::with_pragmas;

fn prove(text: &str, adjust: impl FnOnce(&mut Rules)) -> Result<(), Stuck> {
    let program = presv_parser::parse("test.c", &with_pragmas(text), &Default::default()).unwrap();
    let mut rules = Rules::within(Duration::from_secs(60));
    adjust(&mut rules);
    race::check(&program, program.function_named("f").unwrap(), &[], &[], rules).map(drop)
}

/// Each case is a function with `$` in it, a piece that makes it safe, and one that does not.
#[track_caller]
fn check(cases: &[(&str, &str, &str)]) {
    let mut faults = Vec::new();
    for (text, safe, unsafe_) in cases {
        let whole = |piece| match text.contains(" f(") {
            true => text.replace('$', piece),
            false => format!(
                "void f(int n, int m, int a[n], int b[n], double c[n][m]) {{ {} }}",
                text.replace('$', piece)
            ),
        };
        if let Err(stuck) = prove(&whole(safe), |_| {}) {
            faults.push(format!("not proved: {}\n  {}", whole(safe), stuck.why.message));
        }
        if prove(&whole(unsafe_), |_| {}).is_ok() {
            faults.push(format!("FALSE PROOF: {}", whole(unsafe_)));
        }
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn subscripts_bounds_and_guards() {
    check(&[
        ("@parallel for@ for (int i = 1; i < n; i++) a[i] = $ + 1;", "a[i]", "a[i - 1]"),
        ("@parallel for@ for (int i = 1; i < n; i += $) a[i] = a[i - 1];", "2", "1"),
        ("@parallel for@ for (int i = n - 2; i >= 0; i -= $) a[i] = a[i + 1];", "2", "1"),
        ("@parallel for@ for (int i = 0; i < $; i++) a[i] = a[i + m];", "m", "m + 1"),
        ("if (m $ 0) { @parallel for@ for (int i = 0; i < n; i++) a[i] = a[i + m]; }", "==", ">="),
        ("if (m < $) { @parallel for@ for (int i = 0; i < n; i++) a[0] = i; }", "0", "1"),
        ("@parallel for@ for (int i = 0; i < n; i++) if (i $ 7) b[0] = a[i];", "==", "!="),
        (
            "@parallel for@ for (int i = 0; i < n; i++) a[i] = i % 2 $ 0 ? 0 : a[i - 1];",
            "== 0 && i >= 0 || i >= 0 || n >",
            "==",
        ),
        (
            "for (int k = 0; k < n; k++) { @parallel for@ for (int i = $; i < n; i++) a[i] -= a[k]; }",
            "k + 1",
            "k",
        ),
        (
            "@parallel for@ for (int t = 0; t < n; t += 8) for (int i = t; i < (t + $ < n ? t + $ : n); i++) a[i] = 0;",
            "8",
            "9",
        ),
        ("@parallel for@ for (int i = 0; i < n; i++) a[$] = 1;", "2 * i / 2", "i / 2"),
        ("@parallel for@ for (int i = 0; i < n; i++) a[$] = 1;", "(i + 1) % n", "(i + i) % n"),
        ("@parallel for@ for (int i = 0; i < n; i++) a[$] = 1;", "i", "b[i]"),
        ("@parallel for@ for (int i = 0; i < n; i++) c[$][b[i]] = 1;", "i", "0"),
        ("@parallel for@ for (int i = 0; i < $; i++) a[(unsigned char)i] = 1;", "256", "257"),
        ("@parallel for@ for (unsigned i = 0; i < n; i++) a[i * $] = 1;", "3u", "2147483648u"),
        ("@parallel for@ for (size_t i = 1; i < n; i++) a[i] = $[i - 1];", "b", "a"),
        (
            "int d = 0; for (int t = 0; t < m; t++) { @parallel for@ for (int i = 0; i < n; i++) a[i] = a[i + d]; d += $; }",
            "0",
            "1",
        ),
        (
            "int p = 0; while (m--) { @parallel for@ for (int i = 1; i < n; i++) c[$][i] = c[p][i - 1]; p = 1 - p; }",
            "1 - p",
            "p",
        ),
        (
            "@parallel for collapse(2)@ for (int i = 0; i < n; i++) for (int j = 1; j < m; j++) c[i][j] = c[i][$];",
            "j",
            "j - 1",
        ),
        (
            "@parallel for@ for (int i = 0; i < n; i++) { int k = i; if (b[i]) k = $; a[k] = 0; }",
            "i + n",
            "i + 1",
        ),
        ("@parallel for@ for (int i = 0; i < n; i++) a[i + b[0]] = $;", "1", "b[i] = 2"),
    ]);
}

#[test]
fn flattened_arrays() {
    let nest = "@parallel for@ for (int i = 0; i < n; i++) for (int j = 0; j < m; j++)";
    check(&[
        (&format!("{nest} a[i * $ + j] += 1;"), "m", "n"),
        (&format!("{nest} a[i * (m $ 2) + j] += 1;"), "+", "-"),
        (&format!("{nest} a[i * m + j + $] = a[i * m + j];"), "0", "1"),
        (&format!("{nest} a[j * n + i] = a[j * n + $];"), "i", "0"),
        (&format!("{nest} a[i * m + m - $ - j] = a[i * m + j];"), "1", "0"),
        (&format!("{nest} for (int k = 0; k $ n; k++) a[(i * m + j) * n + k] = 0;"), "<", "<="),
        (&format!("{nest} {{ int *row = a + i * m; row[$] = 0; }}"), "j", "j + j"),
        (
            "@parallel for@ for (int i = 0; i < n; i++) { int *p = a + i * m; for (int j = 0; j $ m; j++) *p++ = 0; }",
            "<",
            "<=",
        ),
        ("@parallel for@ for (int i = 0; i < n; i++) memset(a + i * 4, 0, $ * sizeof(int));", "4", "5"),
    ]);
}

#[test]
fn pointers() {
    let copy = "@parallel for@ for (int i = 1; i < n; i++) p[i] = q[i - 1];";
    check(&[
        (&format!("int *p = malloc(4 * n), *q = $; {copy}"), "malloc(4 * n)", "p"),
        (&format!("int *p = a, *q = a + $; {copy}"), "1", "2"),
        (&format!("int *p = a, *q = m ? b : $; {copy}"), "b + 1", "a"),
        (&format!("int *p = a, *q = b; while (m--) {{ {copy} int *t = p; p = q; q = $; }}"), "t", "p"),
        (&format!("int *p = a, *q = b, **r = &q; *r = $; {copy}"), "b + 2", "a"),
        (
            &format!(
                "static void g(int n, int *p, int *q) {{ {copy} }} void f(int n, int *a, int *b) {{ g(n, a, $); }}"
            ),
            "b",
            "a",
        ),
        (
            &format!("void touch(int **); void f(int n, int *p, int *q) {{ $; {copy} }}"),
            "touch(0)",
            "touch(&q)",
        ),
        (
            "struct s { int n; double *x, *y; }; void f(struct s *v) { @parallel for@ for (int i = 1; i < v->n; i++) v->x[i] = v->$[i - 1]; }",
            "y",
            "x",
        ),
        (
            "struct s { int x, y; }; void f(int n, struct s *v) { @parallel for@ for (int i = 1; i < n; i++) v[i].x = v[i - 1].$; }",
            "y",
            "x",
        ),
        (
            "void f(int n, double **r, double *s) { @parallel for@ for (int i = 0; i < n; i++) $ = 0; }",
            "s[i]",
            "r[i][0]",
        ),
    ]);
}

#[test]
fn sections_and_calls() {
    check(&[
        ("int x, y; @parallel sections@ { @section@ x = n; @section@ y = $; }", "n", "x"),
        ("int x, y; @parallel sections@ { @section@ x = 1; @section@ $ = 1; }", "y", "x"),
        (
            "int i, j; @parallel sections@ { @section@ for (i = 0; i < m; i++) a[i] = 0; @section@ for (j = $; j < n; j++) a[j] = 1; }",
            "m",
            "m - 1",
        ),
        ("int x, y; @parallel sections@ { @section@ for (;;) x = 1; @section@ $ = 1; }", "y", "x"),
        (
            "int g; int h(int x) { $ = x; return x; } void f(int n, int *a) { @parallel for@ for (int i = 0; i < n; i++) a[i] = h(i); }",
            "int t",
            "g",
        ),
        (
            "int h(int x) { $ int t; t = x; return t; } void f(int n, int *a) { @parallel for@ for (int i = 0; i < n; i++) a[i] = h(i); }",
            "",
            "static",
        ),
        (
            "int g; int h(int x) { return x ? h(x - 1) + $ : 0; } void f(int n, int *a) { @parallel for@ for (int i = 0; i < n; i++) a[i] = h(i); }",
            "g",
            "g++",
        ),
        ("@parallel for@ for (int i = 0; i < n; i++) a[i] = $;", "sqrt(i)", "rand()"),
        ("@parallel for@ for (int i = 0; i < n; i++) a[i] = $;", "abs(i)", "omp_get_thread_num()"),
        ("@parallel $@ for (int i = 0; i < n; i++) printf(\"%d\", i);", "num_threads(1)", "for"),
        (
            "void g(void); void f(int n) { $; @parallel for@ for (int i = 0; i < n; i++) { if (sizeof(\"$\") < 3) g(); } }",
            "g()",
            "0",
        ),
        ("@parallel for@ for (int i = 0; i < n; i++) { $ a[i] = 0; }", "", "@task@"),
    ]);
}

#[test]
fn private_copies() {
    let each = "for (int i = 0; i < n; i++)";
    check(&[
        (&format!("int t; @parallel for $@ {each} {{ t = a[i]; b[i] = t; }}"), "private(t)", ""),
        (&format!("int t; @parallel for private(t)@ {each} {{ $ t = a[i]; b[i] = t; }}"), "", "if (a[i])"),
        (
            &format!(
                "int t; @parallel for private(t)@ {each} {{ if (i > m) t = a[i]; if (i > $) b[i] = t; }}"
            ),
            "m + 1",
            "m - 1",
        ),
        (&format!("int t = 1; @parallel for firstprivate(t)@ {each} {{ b[i] = t; $ }}"), "", "t = a[i];"),
        (
            &format!("int t; @parallel for lastprivate(t)@ {each} if (i == n - $) t = a[i]; b[0] = t;"),
            "1",
            "2",
        ),
        (
            "int t; @parallel sections lastprivate(t)@ { @section@ t = 1; @section@ $ = 2; } b[0] = t;",
            "t",
            "a[0]",
        ),
        (
            &format!("@parallel@ {{ int t = 0; @for@ {each} t = a[i]; $ @for@ {each} b[i] = t; }}"),
            "t = 1;",
            "",
        ),
        (
            &format!(
                "@parallel@ {{ int t = 0; for (int k = 0; k < m; k++) {{ $ int u = t; @for@ {each} {{ t = i; a[i] = u; }} }} }}"
            ),
            "t = 1;",
            "",
        ),
        ("@parallel@ { int t = 0; @single@ $ = 1; @single@ a[0] = t; }", "b[0]", "t"),
        (
            &format!(
                "int w[8]; @parallel for private(w)@ {each} {{ for (int j = 0; j < $; j++) w[j] = a[i]; b[i] = w[7]; }}"
            ),
            "8",
            "8 - i",
        ),
        (
            &format!(
                "int w[9]; @parallel for private(w)@ {each} {{ w[0] = 0; for (int j = $; j < m; j++) w[j] = i; for (int j = 0; j < m; j++) b[i] += w[j]; }}"
            ),
            "1",
            "2",
        ),
        (&format!("@parallel for@ {each} {{ a[i] = 0; $; }}"), "b[i]++", "i++"),
        (&format!("@parallel for@ {each} if (i == 3) $ = 2;"), "m", "n"),
    ]);
}

#[test]
fn scratch_arrays_are_filled_before_they_are_read() {
    let each =
        |body: &str| format!("int w[64]; @parallel for private(w)@ for (int i = 0; i < n; i++) {{ {body} }}");
    let all = "for (int j = 0; j < m; j++) b[i] += w[j];";
    check(&[
        (&each("w[0] = i; for (int j = 1; j < m; j++) w[j] = w[$] + 1;"), "j - 1", "j"),
        (&each("w[0] = i; for (int j = 1; j < m; j++) { $ w[j] = w[j - 1]; }"), "", "if (a[j])"),
        (&each("w[m] = i; for (int j = m - 1; j > 0; j--) w[j] = w[$];"), "j + 1", "j - 1"),
        (&each("for (int j = 0; j < m; j++) { if (j > $) b[i] += w[0]; w[0] = j; }"), "0", "-1"),
        (&each(&format!("for (int j = 0; j < m; j += 2) w[j] = w[j + $] = i; {all}")), "1", "2"),
        (&each(&format!("for (int j = 0, k = m; j < m; j++, k--) w[k - $] = i; {all}")), "1", "0"),
        (
            &each(&format!(
                "for (int t = 0; t < m; t += 4) for (int j = t; j < (t + $ < m ? t + $ : m); j++) w[j] = i; {all}"
            )),
            "4",
            "3",
        ),
        (
            &each(&format!("for (int j = 0; j < m; j++) {{ w[j] = i; if (a[j]) $; }} {all}")),
            "b[i]++",
            "break",
        ),
        (
            &each(
                "for (int j = 0; j < m; j++) for (int k = $; k < n; k++) w[j * n + k] = i;
                for (int k = 0; k < n; k++) for (int j = 0; j < m; j++) b[i] += w[j * n + k];",
            ),
            "0",
            "1",
        ),
    ]);
}

#[test]
fn subscripts_that_wrap_in_64_bits() {
    check(&[
        ("@parallel for@ for (long i = 0; i < n; i++) if (i + 1ul $ 1) b[0] = 1;", "==", ">="),
        ("@parallel for@ for (long i = 0; i < n; i++) if (i * (1ul << $) == 0) b[0] = 1;", "20", "40"),
        (
            "@parallel for@ for (long i = 0; i < n; i++) a[$] = i * 0x9E3779B97F4A7C15ul >> 63;",
            "i",
            "i * 0x9E3779B97F4A7C15ul >> 63",
        ),
    ]);
}

#[test]
fn reductions_and_locks() {
    let each = "for (int i = 0; i < n; i++)";
    check(&[
        (&format!("int s = 0; @parallel for reduction(+:s)@ {each} s = $;"), "a[i] + s - 2", "a[i] - s"),
        (&format!("int s = 0; @parallel for reduction($:s)@ {each} s *= a[i];"), "*", "+"),
        (&format!("int s = 0; @parallel for reduction(+:s)@ {each} {{ s++; b[i] = $; }}"), "i", "s"),
        (&format!("int s = 0; @parallel for reduction(+:s)@ {each} s += $;"), "(int)c[i][0]", "c[i][0]"),
        (&format!("int s = 0; @parallel for reduction(max:s)@ {each} if (a[i] $ s) s = a[i];"), ">", "<"),
        (&format!("int s = 0; @parallel for reduction(max:s)@ {each} if (a[i] > s) s = $[i];"), "a", "b"),
        (
            &format!("int s = 0; @parallel for reduction(min:s)@ {each} s = a[i] < s ? $;"),
            "a[i] : s",
            "s : a[i]",
        ),
        (&format!("int s = $; @parallel for reduction(&&:s)@ {each} s = s && a[i];"), "1", "m"),
        (
            &format!("int s = 0, *p = &$; @parallel for reduction(+:s)@ {each} {{ s++; a[i] = *p; }}"),
            "m",
            "s",
        ),
        ("int s = 0; @parallel reduction(+:s)@ { $ s++; }", "@single@", ""),
        (&format!("@parallel for@ {each} {{ $ b[a[i]]++; }}"), "@atomic@", ""),
        (&format!("int s = 0; @parallel for@ {each} {{ @critical@ s = $; }}"), "s + a[i]", "2 * s + a[i]"),
        (&format!("int s = 0; @parallel for@ {each} {{ @critical@ {{ s += 1; s $= 2; }} }}"), "-", "*"),
        (&format!("int s = 0; @parallel for@ {each} {{ @critical@ {{ s++; b[i] = $; }} }}"), "i", "s"),
        (&format!("int s = 0; @parallel for@ {each} {{ @critical(x)@ s++; @critical($)@ s++; }}"), "x", "y"),
        (&format!("int s = 0; @parallel for@ {each} {{ @atomic@ s++; @$@ s++; }}"), "atomic", "critical"),
        ("int s = 0; @parallel@ { $ { @atomic@ s++; } }", "@master@", ""),
        (
            &format!("int s = 0; @parallel@ {{ int t = $; @for@ {each} t += a[i]; @atomic@ s += t; }}"),
            "0",
            "1",
        ),
        (
            &format!("int s = 0; @parallel@ {{ int t = 0; @for@ {each} t += a[i]; @atomic@ s $= t; }}"),
            "+",
            "^",
        ),
        (
            &format!("int s = 0; @parallel for ordered@ {each} {{ @$@ s = 2 * s + a[i]; }}"),
            "ordered",
            "critical",
        ),
        (
            &format!(
                "omp_lock_t l[2]; int s = 0; @parallel for@ {each} {{ omp_set_lock(&l[$]); s++; omp_unset_lock(&l[$]); }}"
            ),
            "1",
            "i % 2",
        ),
    ]);
}

#[test]
fn each_thread_hands_in_its_own_table() {
    let team = |start: &str, update: &str, merge: &str| {
        format!("@parallel@ {{ {start} @for nowait@ for (int i = 0; i < n; i++) {update} {merge} }}")
    };
    let (start, count) = ("int t[16] = {0};", "t[a[i] & 15]++;");
    let merge = "@critical@ for (int k = 0; k < 16; k++) b[k] += t[k];";
    check(&[
        (&team("int t[16] $;", count, merge), "= {0}", ""),
        (&team("int t[16] = {0, $};", count, merge), "0", "1"),
        (&team("int t[16]; memset(t, $, sizeof t);", count, merge), "0", "1"),
        (&team("int t[16]; memset(t, 0, $);", count, merge), "64", "60"),
        (&team("int t[16]; for (int k = $; k < 16; k++) t[k] = 0;", count, merge), "0", "1"),
        (&team(start, "t[a[i] & 15] += $;", merge), "i", "t[0]"),
        (&team(start, count, &merge.replace("critical", "$")), "critical", "for"),
        (&team(start, count, &merge.replace("critical", "$")), "critical", "single"),
        (&team(start, count, &merge.replace("+=", "$")), "-=", "^="),
        (&team(start, count, &merge.replace("b[k]", "b[$]")), "15 - k", "t[k]"),
        (&team(start, count, &merge.replace("t[k]", "$")), "t[15 - k]", "t[k] * t[k]"),
        (&team(start, count, &merge.replace("b[k]", "if ($) b[k]")), "k < m", "t[k] > 1"),
        (
            &team(
                start,
                "if (a[i] > t[i & 15]) t[i & 15] = a[i];",
                "@critical@ for (int k = 0; k < 16; k++) if (t[k] $ b[k]) b[k] = t[k];",
            ),
            ">",
            "<",
        ),
    ]);
}

#[test]
fn barriers_and_teams() {
    let each = "for (int i = 1; i < n; i++)";
    check(&[
        (&format!("@parallel@ {{ @for $@ {each} a[i] = 1; @for@ {each} b[i] = a[i - 1]; }}"), "", "nowait"),
        (
            &format!(
                "@parallel@ for (int t = 0; t < m; t++) {{ @for@ {each} a[i] = b[i - 1]; @for $@ {each} b[i] = a[i - 1]; }}"
            ),
            "",
            "nowait",
        ),
        (
            &format!(
                "@parallel@ for (int t = 0; t < m; t++) {{ @for $@ {each} c[i][t] = c[i - 1][t - 1]; }}"
            ),
            "",
            "nowait",
        ),
        (&format!("int k; @parallel@ {{ @master@ k = m; $ @for@ {each} a[i + k] = 0; }}"), "@barrier@", ""),
        (&format!("int k; @parallel@ {{ @single $@ k = m; @for@ {each} a[i] = k; }}"), "", "nowait"),
        (
            &format!(
                "@parallel@ {{ @for schedule(static) nowait@ {each} a[i] = 1; @for schedule($)@ {each} b[i] = a[i]; }}"
            ),
            "static",
            "static, 2",
        ),
        (
            &format!(
                "@parallel@ {{ @for schedule(static) nowait@ {each} a[i] = 1; @for schedule(static)@ for (int i = 1; i < $; i++) b[i] = a[i]; }}"
            ),
            "n",
            "m",
        ),
        (
            &format!(
                "@parallel@ {{ @for schedule($) nowait@ {each} a[i] = 1; @for schedule($)@ {each} b[i] = a[i]; }}"
            ),
            "static",
            "dynamic",
        ),
        ("@parallel@ { $ a[0] = 1; }", "@single@", ""),
        ("@parallel@ { @$@ a[0]++; @master@ a[0]++; }", "master", "single nowait"),
        (
            &format!("@parallel@ {{ int k = 0; @single@ $ = 1; if (k == 0) {{ @for@ {each} a[i] = 0; }} }}"),
            "b[0]",
            "k",
        ),
        (
            &format!("@parallel for@ {each} {{ @parallel for@ for (int j = 0; j < m; j++) c[i][$] = 0; }}"),
            "j",
            "0",
        ),
        (
            &format!("@parallel for@ {each} {{ @parallel for@ for (int j = 0; j < m; j++) c[$][j] = 0; }}"),
            "i",
            "0",
        ),
        (&format!("@for@ {each} a[i] = a[$];"), "i", "i - 1"),
    ]);
}

#[test]
fn vector_loops() {
    let each = "for (int i = 4; i < n; i++)";
    check(&[
        (&format!("@simd safelen($)@ {each} a[i] = a[i - 4];"), "4", "5"),
        (&format!("int t; @simd $@ {each} {{ t = a[i]; b[i] = t; }}"), "private(t)", ""),
        (&format!("int s = 0; @parallel for simd $@ {each} s += a[i];"), "reduction(+:s)", ""),
        (&format!("int t; @parallel for simd private(t)@ {each} {{ t = a[$]; a[i] = t; }}"), "i", "i - 1"),
        (&format!("int s = 0;\n#pragma ivdep\n{each} {{ s += a[i]; a[i] = a[$]; }}"), "i", "i - 1"),
        (
            "@parallel for@ for (int i = 0; i < n; i++) { double s = 0; @simd@ for (int j = 1; j < m; j++) c[i][j] = c[i][$] + s; }",
            "j",
            "j - 1",
        ),
    ]);
}

#[test]
fn loops_that_openmp_counts_as_they_run() {
    check(&[
        ("@parallel for@ for ($ i = -100; i < 100; i++) a[i + 100] = 0;", "short", "signed char"),
        ("@simd@ for (signed char i = 100; i < $; i++) a[i] = 0;", "0", "-100"),
        ("@parallel for@ for (unsigned char i = 0; i < $; i += 10) a[i] = 0;", "240", "250"),
        ("@parallel for@ for (unsigned char i = 0; i $ (unsigned char)m; i++) a[i] = 0;", "<", "<="),
        ("@parallel for@ for (unsigned i = n; $; i--) a[i] = 0;", "i > 0", "i <= n"),
        ("@parallel for@ for (unsigned i = 2 * (m & 255) + $; i > 0; i -= 2) a[i] = 0;", "0", "1"),
        ("@parallel for@ for (unsigned i = n; i $ 0; i += -1) a[i] = 0;", ">", ">="),
        ("@parallel for@ for (unsigned char i = $; i != (unsigned char)m; i++) a[i] = 0;", "0", "1"),
        ("int k = m - 9; if (k $ 0) { @parallel for@ for (int i = 0; i < n; i += k) a[i] = 0; }", ">", "!="),
        (
            "int k = m - 9; if (k $ 0) __builtin_unreachable(); @parallel for@ for (int i = 0; i < n; i += k) a[i] = 0;",
            "<=",
            "<",
        ),
        (
            "int k = m - 9; if (k $ 0) exit(1); @parallel for@ for (int i = 0; i < n; i += k) a[i] = 0;",
            "<=",
            "==",
        ),
        ("int k = m - 9; if (k $ 0) { @parallel for@ for (int i = n; i > 0; i += k) a[i] = 0; }", "<", "<="),
        ("@parallel for@ for (int i = -2000000000; i < $; i++) a[i] = 0;", "0", "2000000000"),
        (
            "@parallel for collapse(2)@ for (int i = 0; i < n; i++) for ($ j = -99; j < 99; j++) c[i][j + 99] = 0;",
            "int",
            "char",
        ),
        ("@parallel for@ for (int *p = a; p < a + n; $) *p = 0;", "p++", "p--"),
        ("@parallel for@ for (int i = 1; i < $; i++) a[i] = 0;", "n / (m | 1)", "n ^ m"),
        ("int k = m; @parallel for $(k)@ for (int i = 0; i < k; i++) a[i] = 0;", "firstprivate", "private"),
        ("int k = 0; @parallel for firstprivate(k)@ for (int i = k; i < n; i++) { $ = i; }", "a[i]", "k"),
        ("int k = 0; @parallel for reduction(+:k)@ for (int i = $; i < n; i++) k++;", "0", "k"),
        ("int i = 0; @parallel for@ for (i = $ + 1; i < n; i++) a[i] = 0;", "m", "i"),
        ("enum e { x, y }; @parallel for@ for ($ i = x; i < y; i++) a[i] = 0;", "int", "enum e"),
    ]);
}

#[test]
fn clauses_and_nesting_that_conform() {
    let each = "for (int i = 0; i < n; i++)";
    check(&[
        (&format!("@parallel for num_threads($)@ {each} a[i] = 0;"), "omp_get_max_threads()", "m"),
        (&format!("@parallel for schedule(dynamic, n / 8 + $)@ {each} a[i] = 0;"), "1", "0"),
        (&format!("@parallel for default(none) shared($)@ {each} a[i] = m;"), "a, n, m", "a, n"),
        (&format!("@parallel for $@ {each} {{ @ordered@ a[0] = i; }}"), "ordered", ""),
        (
            &format!(
                "@parallel for ordered@ {each} {{ if (i < m) {{ @ordered@ a[0] = i; }} $ {{ @ordered@ a[0]++; }} }}"
            ),
            "else",
            "",
        ),
        (
            &format!("@parallel for ordered@ {each} $ {{ @ordered@ a[0] = i; }}"),
            "",
            "for (int j = 0; j < m; j++)",
        ),
        (&format!("@simd@ {each} {{ @$@ a[i]++; }}"), "atomic", "critical"),
        (&format!("int s = 0; @parallel@ {{ $ @for reduction(+:s)@ {each} s++; }}"), "", "int s = 0;"),
        (
            &format!(
                "int g; int h(void) {{ return g; }} void f(int n, int *a) {{ @parallel for firstprivate(g)@ {each} {{ $; a[i] = h(); }} }}"
            ),
            "a[i] = g",
            "g = i",
        ),
        (
            &format!(
                "#include <errno.h>\nint f(int n, double *a) {{ @parallel for@ {each} a[i] = $(a[i]); return errno; }}"
            ),
            "-",
            "log",
        ),
        (&format!("int s = 1; @parallel for reduction(&&:s)@ {each} s = s && a[i $] > 0;"), "", "+ 1"),
        (&format!("int s = 0; @parallel for reduction(||:s)@ {each} s = s || a[i] $ b[i];"), "<", "+"),
    ]);
}

#[test]
fn what_library_functions_leave_behind() {
    let copy = "@parallel for@ for (int i = 0; i < 4; i++) p[i] = q[i];";
    check(&[
        (&format!("char p[9], r[9], *q; strtol($, &q, 10); {copy}"), "r", "p"),
        (&format!("char p[9], r[9], *q = strchr($, ' '); {copy}"), "r", "p"),
        (
            "int k; @parallel for@ for (int i = 0; i < n; i++) { char t[32]; sprintf(t, \"%$\", &k); }",
            "p",
            "n",
        ),
        (
            &format!(
                "char *find(char *); static void g(char *p, char *q) {{ {copy} }} void f(void) {{ char p[9]; g(p, find($)); }}"
            ),
            "0",
            "p",
        ),
    ]);
}

#[test]
fn only_reassociation_allows_floating_updates_in_any_order() {
    for directive in [
        "@parallel for reduction(+:s)@ for (int i = 0; i < n; i++) {",
        "@parallel for@ for (int i = 0; i < n; i++) { @atomic@",
    ] {
        let text =
            format!("double f(int n, double *a) {{ double s = 0; {directive} s += a[i]; }} return s; }}");
        assert_eq!(prove(&text, |_| {}).unwrap_err().cause, Cause::NeedsReassociation);
        assert!(prove(&text, |rules| rules.reassociate = true).is_ok());
        let racy = text.replace("s += a[i];", "s += a[i]; a[0] = 1;");
        assert_eq!(prove(&racy, |_| {}).unwrap_err().cause, Cause::Race);
    }
}

#[test]
fn strict_overflow_counts_the_partial_sums_of_a_reduction() {
    let text = "int f(int n, int *a) { int s = 0; @parallel for reduction(+:s)@ for (int i = 0; i < n; i++) s += a[i]; return s; }";
    assert!(prove(text, |rules| rules.strict_overflow = true).is_err());
    assert!(prove(&text.replace("int s", "unsigned s"), |rules| rules.strict_overflow = true).is_ok());
}

#[test]
fn a_failure_names_the_smallest_sizes() {
    let text = "void f(int n, int *a) { @parallel for@ for (int i = 0; i < n; i++) a[i] = a[i + 1000]; }";
    let hints = prove(text, |_| {}).unwrap_err().hints;
    assert_eq!(hints[0].scalars.iter().map(|it| it.1).collect::<Vec<_>>(), [Value::Int(1001)]);
}
