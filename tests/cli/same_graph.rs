//! The same value graph is a proof. Each near miss differs in one thing that the graph must show.

use crate::{check, run, with};

const FUNCTION: &str = "struct node { struct node *next; int key; }; int outside(int), total;
    int f(struct node *p, int *a, int x, int y, unsigned n) { @ }";

#[track_caller]
fn same(original: &str, transformed: &str) {
    let result = check(&with(FUNCTION, original), &with(FUNCTION, transformed), &[], "equivalent");
    assert_eq!(result["functions"][0]["method"], "graph");
}

#[track_caller]
fn differs(original: &str, transformed: &str) {
    let run = run(&with(FUNCTION, original), &with(FUNCTION, transformed), &["--timeout", "4"]);
    assert!(matches!(run.code, 1 | 3), "{}{}", run.stdout, run.stderr);
}

#[test]
fn temporaries_and_independent_statements() {
    same(
        "x = x * y; y = p->key + 1; return outside(x) - y;",
        "int k = 1 + p->key, product = y * x; return outside(product) - k;",
    );
    differs("x = x * y; y = x + 1; return x - y;", "y = x + 1; x = x * y; return x - y;");
}

#[test]
fn the_spelling_of_a_condition() {
    same(
        "if (x > y) total = 1; else total = 2; return x != y ? *a : 0;",
        "if (x <= y) total = 2; else total = 1; int r = 0; if (!(y == x)) r = *a; return r;",
    );
    differs("double d = *(float *)a; return d < 0;", "double d = *(float *)a; return !(d >= 0);");
}

#[test]
fn loops_with_their_updates_in_another_order() {
    same(
        "int s = 0; for (; p; p = p->next) { if (p->key < 0) break; s ^= p->key; n++; } return s + n;",
        "int t = 0; while (p) { int key = p->key; if (key < 0) break; n++; p = p->next; t ^= key; } return t + n;",
    );
}

#[test]
fn values_that_start_equal_and_part_later() {
    let chain = "unsigned u = 0, v = 0, w = 0; while (n--) { u = v; v = w; w = 1; } return @;";
    differs(&with(chain, "u"), &with(chain, "v"));
}

#[test]
fn a_load_keeps_its_side_of_a_store_and_of_a_call() {
    differs("x = p->key; *a = 1; return x;", "*a = 1; x = p->key; return x;");
    differs("x = total; outside(0); return x;", "outside(0); x = total; return x;");
}

#[test]
fn a_trap_may_be_dropped_or_sunk_but_not_added_or_hoisted() {
    same("int q = x / y, unused = a[x]; if (n) return q; return 0;", "if (n) return x / y; return 0;");
    differs("if (n) return x / y; return 0;", "int q = x / y; if (n) return q; return 0;");
    differs("return y && x / y;", "int q = x / y; return y && q;");
    differs("int q = 0; while (n--) q = x / y; return 0;", "int q = x / y; while (n--); return 0;");
}

#[test]
fn a_trap_stays_behind_what_may_never_end() {
    differs("outside(y); return x / y;", "x /= y; outside(y); return x;");
    differs("while (!y); return x / y;", "x /= y; while (!y); return x;");
    differs("while (x == 77); return 0;", "return 0;");
}

#[test]
fn locals_in_memory_correspond_by_type() {
    same("int b[2] = {x, y}; y = x; return b[n] + y;", "int c[2] = {x, y}; return x + c[n];");
    differs("int b[3]; b[n] = x; return b[n];", "int b[2]; b[n] = x; return b[n];");
}

#[test]
fn an_unwritten_local_is_an_input_under_its_name() {
    differs("int u, v; return u;", "int u, v; return v;");
}

#[test]
fn a_changed_callee_must_be_proved() {
    let file = |step: &str, body: &str| {
        format!("static int g(int x) {{ return x + {step}; }} int f(int x) {{ {body} }}")
    };
    check(&file("1", "return g(x);"), &file("2", "int y = x; return g(y);"), &[], "not-equivalent");
}

#[test]
fn counters_that_look_alike_belong_to_their_own_loops() {
    let nest =
        "for (int i = 0; i < x; i++) { int t = 0; for (int j = 0; j < x; j++) t++; y ^= @; } return y;";
    differs(&with(nest, "i"), &with(nest, "t"));
}

#[test]
fn a_declaration_may_promise_what_the_graph_does_not_show() {
    let stores = "int *@ first = a, *second = &p->key; *first = 1; *second = 2; return 0;";
    differs(&with(stores, ""), &with(stores, "restrict"));
    let caller = "@ int g(int); int f(int x) { return g(x) + 1; }";
    for promise in ["_Noreturn", "__attribute__((const))"] {
        crate::never_proved(&with(caller, ""), &with(caller, promise), &["--timeout", "4"]);
    }
}
