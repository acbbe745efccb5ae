//! The recovery of loops from other spellings, and of the regions that hold them.

use presv_flow::nest::affine_regions;

use crate::Expect::{Proved, Refused};
use crate::{check, mismatch, problem, rules};

#[test]
fn any_spelling_of_a_loop() {
    check(
        "void f(int n, double a[n])",
        "for (int i = 0; i < n; i++) a[i] *= 2;",
        &[
            ("int i = 0; while (i < n) { a[i] *= 2; i++; }", Proved),
            ("int i = 0; again: if (i >= n) return; a[i] *= 2; i++; goto again;", Proved),
            ("int i = 0; if (n > 0) do a[i++] *= 2; while (i < n);", Proved),
            ("int i = 0; do a[i++] *= 2; while (i < n);", Refused),
            ("for (int i = n; i-- > 0;) a[i] *= 2;", Proved),
            ("for (int i = 0;; i++) { if (i >= n) break; a[i] *= 2; }", Proved),
            ("for (int i = 0;; i++) { if (i > n) break; a[i] *= 2; }", Refused),
            ("for (int i = -3; i < n; i++) { if (i < 0) continue; a[i] *= 2; }", Proved),
            ("for (int i = -3; i < n && i >= 0; i++) a[i] *= 2;", Refused),
            ("for (int i = 0, k = 0; i < 2 * n; i += 2, k++) a[k] *= 2;", Proved),
            (
                "for (int t = 0; t < n; t += 8) { int end = t + 8; if (end > n) end = n; for (int i = t; i < end; i++) a[i] *= 2; }",
                Proved,
            ),
            ("for (int i = 0; i != n; i++) a[i] *= 2;", Proved),
            ("for (int i = 0; i != n; i += 2) { a[i] *= 2; if (i + 1 < n) a[i + 1] *= 2; }", Refused),
            ("for (int i = 0; i < n; i++) do a[i] *= 2; while (0);", Proved),
            ("for (int i = 0; i < n; i++) a[i] *= 2; for (int k = 1; k > 0; k += 0) {}", Refused),
        ],
    );
}

#[test]
fn counters_must_not_wrap() {
    check(
        "void f(int n, double a[n])",
        "for (int i = 0; i < n; i++) a[i] *= 2;",
        &[
            ("for (unsigned long i = 0; i < n; i++) a[i] *= 2;", Proved),
            ("for (long i = 0; i < n; i++) { int k = i; a[k] *= 2; }", Proved),
            ("for (long i = 0; i < n; i++) { short k = i; a[k] *= 2; }", crate::mismatch("when n = 32769")),
            ("for (unsigned char i = 0; i < n; i++) a[i] *= 2;", crate::mismatch("when n = 256")),
            ("for (unsigned i = 0; i <= (unsigned)n - 1; i++) a[i] *= 2;", crate::mismatch("when n = 0")),
        ],
    );
}

#[test]
fn division_truncates() {
    let fill = |bound: &str| format!("for (int i = -4; i <= {bound}; i++) if (i < 4) a[i + 4] = 0;");
    check(
        "void f(int n, double a[8])",
        &fill("n / 2"),
        &[
            (&fill("(n < 0 ? ceild(n, 2) : floord(n, 2))"), Proved),
            (&fill("floord(n, 2)"), crate::mismatch("when n = -1")),
        ],
    );
    check(
        "void f(int n, double a[8])",
        &fill("floord(n, 2)"),
        &[(&fill("floor((double)n / 2.0)"), Proved), (&fill("(n >> 1)"), Proved)],
    );
    let odd = |test: &str| format!("for (int i = -4; i < 4; i++) if ({test}) a[i + 4] = 0;");
    check(
        "void f(double a[8])",
        &odd("i % 2 != 0"),
        &[(&odd("i & 1"), Proved), (&odd("i % 2 == 1"), Refused)],
    );
}

#[test]
fn counters_read_after_their_loops() {
    let original =
        "int i, j = 7; for (i = 0; i < n; i++) for (j = 0; j < m; j += 3) a[i] += 1; return 100 * i + j;";
    let variant = |result: &str| {
        format!("for (int j = 0; j < m; j += 3) for (int i = 0; i < n; i++) a[i] += 1; return {result};")
    };
    check(
        "int f(int n, int m, double a[n])",
        original,
        &[
            (&variant("n > 0 ? 100 * n + max(0, 3 * ceild(m, 3)) : 7"), Proved),
            (&variant("100 * n + max(0, 3 * ceild(m, 3))"), Refused),
            (&variant("n > 0 ? 100 * n + max(0, m) : 7"), Refused),
        ],
    );
}

#[test]
fn regions_end_where_control_depends_on_data() {
    let regions = |body: &str| {
        let kernel =
            problem(rules(), ["void f(int n, int p[n], double a[n])"; 2], [body, ""]).kernels.original;
        let (kernel, regions) = affine_regions(&kernel);
        let stores = |region: &presv_flow::kernel::Region| {
            let instrs = region.blocks.iter().flat_map(|&block| &kernel.body()[block].instrs);
            instrs.filter(|instr| instr.target().is_some_and(|var| kernel.program()[var].name == "a")).count()
        };
        regions.iter().map(stores).collect::<Vec<_>>()
    };
    let sweep = "for (int i = 0; i < n; i++) a[i] /= 2;";
    assert_eq!(regions(&format!("a[0] = 1; {sweep} {sweep}")), [3]);
    assert_eq!(regions(&format!("while (a[0] > 1) {{ {sweep} a[1] = 0; }} {sweep}")), [2, 1]);
    assert_eq!(regions(&format!("{sweep} int k = p[0]; for (int i = k; i < n; i++) a[i] = 0;")), [1, 1]);
    assert_eq!(regions(&format!("{sweep} int m = n + 1, c[m]; {sweep} c[p[0]] = 0;")), [1, 1]);
    assert_eq!(regions("for (int i = 0; i < n; i++) a[p[i]] = 0;"), [0; 0]);
}

#[test]
fn sizes_in_64_unsigned_bits() {
    let tiled = |end: &str| {
        format!(
            "for (unsigned long t = 0; t < n; t += 32) for (unsigned long i = t; i < t + {end} && i < n; i++) a[i] = b[3 * i + 1];"
        )
    };
    check(
        "void f(unsigned long n, char *a, char *b)",
        "for (unsigned long i = 0; i < n; i++) a[i] = b[3 * i + 1];",
        &[(&tiled("32"), Proved), (&tiled("31"), mismatch("never runs"))],
    );
    let (rows, columns) = ("for (unsigned long i = 0; i < n; i++)", "for (unsigned long j = 0; j < m; j++)");
    check(
        "void f(unsigned long n, unsigned long m, double *a, double *b)",
        &format!("{rows} {columns} a[i * m + j] = b[j * n + i];"),
        &[
            (&format!("{columns} {rows} a[i * m + j] = b[j * n + i];"), Proved),
            (&format!("{columns} {rows} a[j * n + i] = b[j * n + i];"), Refused),
        ],
    );
}

#[test]
fn a_tile_counter_in_32_unsigned_bits_wraps_only_at_huge_sizes() {
    check(
        "void f(unsigned n, char *a)",
        "for (unsigned i = 0; i < n; i++) a[i] = 1;",
        &[(
            "for (unsigned t = 0; t < n; t += 32) for (unsigned i = t; i < t + 32 && i < n; i++) a[i] = 1;",
            crate::Expect::UpTo(30),
        )],
    );
}

#[test]
fn tile_bounds_by_shifting() {
    let tiled = |last: &str| {
        format!(
            "for (int t = 0; t < (n + 15) >> 4; t++) for (int i = t << 4; i < {last} && i < n; i++) a[i] = 1;"
        )
    };
    check(
        "void f(int n, double a[n])",
        "for (int i = 0; i < n; i++) a[i] = 1;",
        &[(&tiled("(t + 1) << 4"), Proved), (&tiled("(t + 1) << 3"), Refused)],
    );
}

#[test]
fn conditional_updates_of_an_integer() {
    let body = |order: &str, update: &str| format!("int s = 0; for ({order}) {update}; return s;");
    let (up, down) = ("int i = 0; i < n; i++", "int i = n - 1; i >= 0; i--");
    check(
        "int f(int n, int a[n])",
        &body(up, "if (a[i] > s) s = a[i]"),
        &[
            (&body(down, "s = a[i] > s ? a[i] : s"), Proved),
            (&body(down, "s = a[i] < s ? a[i] : s"), Refused),
        ],
    );
    check(
        "int f(int n, int a[n])",
        &body(up, "if (a[i] > 0) s++"),
        &[
            (&body(down, "s += a[i] > 0"), Proved),
            (&body(down, "s += a[i] > 0 ? 1 : 0"), Proved),
            (&body(down, "s += a[i] > 0 ? 1 : 2"), Refused),
        ],
    );
}
