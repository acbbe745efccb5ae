//! `presv check` on saved nets: those that presv writes and wrote, and those written by hand.

use serde_json::{Value, json};

use crate::common::{Run, Scratch, repository};

fn presv(scratch: &Scratch, arguments: &str) -> Run {
    scratch.presv(&arguments.split(' ').collect::<Vec<_>>())
}

#[track_caller]
fn expect(run: Run, code: i32, words: &str) {
    assert!(run.code == code && (run.stdout.clone() + &run.stderr).contains(words), "{run:#?}");
}

/// Saves the net of each `NAME.c` as `NAME.json` and `NAME.pnml`.
fn saved(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::with(&[]);
    for (name, text) in files {
        scratch.write(&format!("{name}.c"), text);
        for format in ["json", "pnml"] {
            expect(presv(&scratch, &format!("model {name}.c --expand -o {name}.{format}")), 0, "");
        }
    }
    scratch
}

/// A place is `NAME:HOLDS` or `NAME:HOLDS:TYPE`, and a transition `INPUTS | GUARD | FUNCTION | OUTPUTS`.
fn net(places: &str, in_ports: &str, transitions: &[&str], out_ports: &str) -> Value {
    let words = |text: &str| text.split_whitespace().map(str::to_owned).collect::<Vec<_>>();
    let place = |text: &str| {
        let parts: Vec<_> = text.split(':').collect();
        json!({"name": parts[0], "holds": parts[1], "type": parts.get(2)})
    };
    let transition = |text: &&str| {
        let parts: Vec<_> = text.split('|').collect();
        json!({"inputs": words(parts[0]), "guard": parts[1], "function": parts[2], "outputs": words(parts[3])})
    };
    json!({
        "places": places.split(' ').map(place).collect::<Vec<_>>(),
        "transitions": transitions.iter().map(transition).collect::<Vec<_>>(),
        "in_ports": words(in_ports),
        "out_ports": words(out_ports),
    })
}

fn check(original: &Value, transformed: &Value) -> Run {
    let files = [("a.json", &original.to_string()[..]), ("b.json", &transformed.to_string()[..])];
    presv(&Scratch::with(&files), "check a.json b.json")
}

#[track_caller]
fn refused(net: Value, words: &str) {
    expect(check(&net, &net), 2, words);
}

#[test]
fn the_papers_programs_are_decided_without_their_sources() {
    for name in ["bcm", "counters", "minandmax", "lup", "peterson"] {
        let read = |file: &str| {
            std::fs::read_to_string(repository(&format!("bench-programs/paper/{name}/{file}.c"))).unwrap()
        };
        let scratch = saved(&[("a", &read("original")), ("b", &read("transformed")), ("c", &read("wrong1"))]);
        ["a.c", "b.c", "c.c"].iter().for_each(|file| std::fs::remove_file(scratch.path(file)).unwrap());
        expect(presv(&scratch, "check a.json b.pnml --engine pres"), 0, "equivalent");
        expect(presv(&scratch, "check a.pnml c.json"), 1, "not-equivalent");
    }
}

#[test]
fn a_net_is_equivalent_to_its_source() {
    for text in [
        "int f(int x, int y) { while (x < 4) { int t = x; x = y + 1; y = t + 1; } return x - y; }",
        "int f(int x, int y) { for (int i = 0; i < 9; i++) { int t = x; x = y; y = t; } return x / 2 + y / 3; }",
        "int f(int n, int x) { for (int i = 0; i < n; i++) { if (x == i) return i; if (x < 0) break; x /= 2; } return -1; }",
        "long f(float z, unsigned u, int n) { return (z * 0.1f > 1.5f) + (1L << n) + (u + 4294967295u); }",
        "int g; static const int t[3] = {1, 2, 3}; long ask(int *, long); \
         int f(int i) { int k = 0; g = t[i]; int old = g; ask(&k, 2); return k ^ g ^ old; }",
        "void exit(int); int f(int x) { if (x < 0) exit(1); return x; }",
        "struct p { int x; double y[3]; }; void f(struct p *restrict p) { p->y[1] = p->x; }",
        "int f(int n) { static int c; c ^= n; return n <= 0 ? c : f(n - 1); }",
        "int result; int max(int a, int b) { result = a; return a > b ? a : b; }",
        "void f(int n, int a[n]) { for (int i = 0; i < n; i++) a[i] = n; }",
        "void f(int n, double a[restrict n], double b[n]) { for (int i = 0; i < n; i++) a[i] = b[i] * 2; }",
    ] {
        let scratch = saved(&[("a", text)]);
        for arguments in ["check a.c a.json", "check a.pnml a.c"] {
            let run = presv(&scratch, arguments);
            assert_eq!(run.code, 0, "{text}\n{arguments}\n{run:#?}");
        }
    }
}

#[test]
fn tables_and_edits_count() {
    let table =
        |last: i32| format!("static const int t[2] = {{1, {last}}}; int f(int i) {{ return t[i & 1] + 5; }}");
    let scratch = saved(&[("a", &table(2)), ("b", &table(3))]);
    expect(presv(&scratch, "check a.json b.json"), 1, "not-equivalent");
    scratch.write("c.json", scratch.read("a.json").replace("+ 5", "+ 6"));
    expect(presv(&scratch, "check a.json c.json"), 1, "not-equivalent");
    expect(presv(&scratch, "check a.json c.json --report c.json"), 2, "");
}

#[test]
fn arrays_are_distinct_only_where_that_is_stated() {
    let scratch = saved(&[
        ("a", "void f(int *a, int *b) { *a = 1; *b = 2; }"),
        ("b", "void f(int *a, int *b) { *b = 2; *a = 1; }"),
        ("c", "void f(int *a, int *b) {\n#pragma scop\n*a = 1; *b = 2;\n#pragma endscop\n}"),
    ]);
    expect(presv(&scratch, "check a.json b.json"), 2, "may overlap");
    expect(presv(&scratch, "check a.json b.json --no-alias"), 0, "equivalent");
    expect(presv(&scratch, "check c.pnml b.json"), 0, "equivalent");
}

#[test]
fn only_out_ports_can_be_observed() {
    let scratch = saved(&[("a", "int f(int x) { x = x / 2; int k = x; x = 7; return k; }")]);
    expect(presv(&scratch, "check a.json a.pnml --observe x"), 2, "no out-port");
}

#[test]
fn nets_of_format_version_1() {
    let path = |name: &str| repository(&format!("tests/saved/version-1/{name}")).display().to_string();
    let check = |a: &str, b: &str| Scratch::with(&[]).presv(&["check", &path(a), &path(b)]);
    expect(check("sum.c", "sum.pres.json"), 2, "--expand");
    expect(check("sum.c", "sum.fsmd.json"), 2, "--kind pres");
    expect(check("sum.c", "sum.expanded.json"), 0, "equivalent");
    expect(check("sum.expanded.pnml", "sum.expanded.json"), 0, "equivalent");
    expect(check("sum.expanded.json", "sum.fault.expanded.json"), 1, "not-equivalent");
}

#[test]
fn guards_written_by_hand_must_decide_each_choice() {
    let sign = |last: &str| {
        let last = format!("a | {last} | result = 1 | r");
        net("a:x r:result", "a", &["a | x < 0 | result = -1 | r", "a | x == 0 | result = 0 | r", &last], "r")
    };
    let plain = net("a:x r:result", "a", &["a | | result = (x > 0) - (x < 0) | r"], "r");
    expect(check(&plain, &sign("x > 0")), 0, "equivalent");
    expect(check(&plain, &sign("x >= 0")), 2, "x = 0");
    expect(check(&plain, &sign("x > 1")), 2, "x = 1");
    expect(check(&plain, &sign("")), 2, "no guard decides");
}

#[test]
fn an_old_value_outlives_a_write() {
    let places = "a:x b:x c:x d:y r:result";
    let waiting =
        net(places, "a b", &["a | | x = x / 2 | c", "b | | y = x | d", "c d | | result = x ^ y | r"], "r");
    let direct = |code: &str| net("a:x r:result", "a", &[&format!("a | | result = {code} | r")], "r");
    expect(check(&direct("x / 2 ^ x"), &waiting), 0, "equivalent");
    expect(check(&direct("x / 2 ^ x / 2"), &waiting), 1, "not-equivalent");
}

#[test]
fn a_net_that_is_not_one_safe_is_refused_with_a_sequence() {
    // In the order of the list, `c` is emptied in time.
    let transitions = ["a | | | c", "c | | | d", "e | | | f", "b | | | c"];
    let places = "a:x b:x c:x d:x e:x f:x";
    refused(net(places, "a b e", &transitions, "d"), "not one-safe: firing t0, t3 puts a second token in c");
    refused(net("a:x b:x", "a", &["a | | | a b"], "b"), "firing t0, t0 puts a second token in b");
    refused(net("a:x", "a a", &[], "a"), "starts with two tokens");
}

#[test]
fn what_depends_on_the_order_of_firing_is_refused() {
    let calls = "a:(calls) b:(calls) c:(calls) d:(calls)";
    refused(net(calls, "a b", &["a | | one() | c", "b | | two() | d"], "c"), "order of the calls");
    refused(net("a:x b:x", "a", &["a | | tell(x) | b"], "b"), "without taking the token");
    let arrays = "a:v:int[2] b:v:int[2] c:v:int[2] r:result";
    refused(
        net(arrays, "a b", &["a | | v[0] = 1 | c", "b | | result = v[0] | r"], "c r"),
        "changes the array",
    );
    refused(net("a:x b:y c:x", "a b", &["a b | x > 0 | | c", "a | !(x > 0) | | c"], "c"), "different places");
    let spin = ["a | x != 0 | | a", "a | !(x != 0) | | b", "c | | tell() | d"];
    refused(net("a:x b:x c:(calls) d:(calls)", "a c", &spin, "b d"), "may never end");
}

#[test]
fn damaged_nets_are_refused_with_their_cause() {
    let with = |code: &str| net("a:x r:result", "a", &[&format!("a | | {code} | r")], "r");
    refused(with("result = y"), "needs `y`");
    refused(with("result = 1; return 2"), "cannot be read");
    refused(with("x = 1"), "needs `result`");
    refused(net("a:x r:result", "a", &["a | | result = x | q"], "r"), "no place q");
    refused(net("a:x b:x r:result", "a", &["a | | | b"], "r"), "after firing t0");
    for (name, text) in [("a.json", "{\"functions\": ["), ("a.pnml", "<pnml><net>")] {
        expect(Scratch::with(&[(name, text)]).presv(&["check", name, name]), 2, &format!("{name}:1:"));
    }
}
