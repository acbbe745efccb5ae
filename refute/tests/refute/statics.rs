//! A `static` variable holds only what the file can put there, and matters only through what it shows.

use super::differences::case;

#[test]
fn statics_start_from_their_initialisers() {
    const TABS: &str = "static int width = 8; int f(int n) { return n / width; }";
    case(TABS, "n / width", "n / 8").agrees();
    case(TABS, "n / width", "n / 4").differs("when n = 4");
    const TABLE: &str = "static int t[4]; __attribute__((constructor)) static void fill(void) { t[1] = 7; } int f(void) { return t[1]; }";
    case(TABLE, "return t[1]", "return 7").agrees();
    case(TABLE, "return t[1]", "return 0").differs("returns 0 instead of 7");
}

#[test]
fn other_states_are_reached_by_earlier_calls() {
    const EVEN: &str = "static int k; void set(int n) { k = n & ~1; } int f(void) { return k; }";
    case(EVEN, "return k", "return 0").differs("the call comes after set(2)");
    case(EVEN, "return k", "return k & ~1").agrees();
    case("int f(void) { static int calls; return ++calls > 3; }", "> 3", "> 4")
        .differs("after f(), then f(), then f()");
}

#[test]
fn outside_functions_call_back() {
    const COUNTED: &str =
        "void g(void); static int k; void tick(void) { k = 1; } int f(void) { k = 0; g(); return k; }";
    case(COUNTED, "return k", "return 0").differs("g() calls back tick()");
    case(COUNTED.replace("void tick", "static void tick").leak(), "return k", "return 0").agrees();
    let handed = COUNTED.replace("void tick", "void on(void (*)(void)); static void tick")
        + "void install(void) { on(tick); }";
    case(handed.leak(), "return k", "return 0").differs("after install()");
}

#[test]
fn a_static_that_differs_counts_if_a_later_call_shows_it() {
    const STORED: &str = "static int k; void f(int n) { k = n; } int get(void) { return k; }";
    case(STORED, "k = n", "k = n & 7").differs("leaves k");
    case(STORED, "k = n; } int get(void) { return k;", "k = ~n; } int get(void) { return ~k;").agrees();
}
