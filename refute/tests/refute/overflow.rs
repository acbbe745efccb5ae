//! New signed overflow is a difference, unless it cancels, is dropped, or needs a huge size.

use super::differences::case;

#[test]
fn overflow_that_is_used_is_a_difference() {
    const SUM: &str = "int f(int a, int b) { return (unsigned)a + b; }";
    case(SUM, "(unsigned)", "").differs("has a signed overflow");
    case("int f(int a) { return a; }", "return a", "int b = a * 2; return b / 2").differs("is used here");
    case("long f(int a, int b) { return (long)a * b; }", "(long)a * b", "a * b")
        .differs("has a signed overflow");
    case("long f(long a, long b) { return a > b; }", "a > b", "a - b > 0").shows("has a signed overflow");
    case("void f(int *p) { *p = *p + 1u; }", "1u", "1").differs("left where the caller sees it");
    case("void g(int); void f(int a) { g(-(unsigned)a); }", "(unsigned)", "").shows("a = -2147483648");
}

#[test]
fn overflow_that_cancels_or_is_dropped_counts_only_when_strict() {
    const BALANCE: &str =
        "static int add(int x, int y) { return x + y; } int f(int a, int b, int c) { return a - b + c; }";
    for to in [
        "return a + c - b",
        "return add(add(a, c), -b)",
        "int t[1] = {a + c}; return t[0] - b",
        "int unused = a * c; return a - b + c",
        "return 3 * a - b + c - 2 * a",
    ] {
        case(BALANCE, "return a - b + c", to).agrees();
        case(BALANCE, "return a - b + c", to).strictly().shows("has a signed overflow");
    }
    case("long f(long a, long b) { return a; }", "return a", "return a + b - b").agrees();
    case("void f(int *restrict p, int b) { *p = *p; }", "*p = *p", "*p += b; *p -= b").agrees();
    case(BALANCE, "return a", "if (add(a, c) == b) return 0; return a").shows("is used here");
}

#[test]
fn overflow_and_wrapping_past_the_least_size_limit_are_no_evidence() {
    const TILES: &str = "for (T t = lo; t < hi; t += 32) for (T i = t; i < hi && i < t + 32; i++)";
    let tiled = |ty: &str| {
        let text = format!(
            "typedef {ty} T; unsigned f(T lo, T hi) {{ unsigned s = 0; for (T i = lo; i < hi; i++) s++; return s; }}"
        );
        case(text.leak(), "for (T i = lo; i < hi; i++)", TILES)
    };
    tiled("int").agrees();
    tiled("unsigned").agrees();
    tiled("int").strictly().shows("has a signed overflow");
    const COUNT: &str = "unsigned f(int n) { unsigned s = 0; for (int i = 0; i < n; i++) s++; return s; }";
    case(
        COUNT,
        "unsigned s = 0; for (int i = 0; i < n;",
        "unsigned s = 0; for (int i = 0; n > 0 && i < n * 8192 / 8192;",
    )
    .shows("n = 262144");
}

#[test]
fn only_an_array_that_is_indexed_in_64_bits_may_be_huge() {
    case("char f(char *p, int y, int w) { return p[(long)y * w]; }", "(long)", "")
        .shows("has a signed overflow");
    case("char f(char *p, int i) { return i < 0 ? 0 : p[i]; }", "p[i]", "p[(i + i) / 2]").agrees();
}
