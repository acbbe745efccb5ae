//! `presv check` of a function with directives against the same text without them.

use serde_json::Value;

use crate::common::Scratch;
use crate::with_pragmas;

const EACH: &str = "for (int i = 0; i < n; i++)";

/// A text that defines no `f` is the body of one. `EACH` in it stands for that loop.
fn answer(text: &str, flags: &[&str]) -> Value {
    let text = match text.replace("EACH", EACH) {
        whole if whole.contains(" f(") => whole,
        body => format!(
            "unsigned f(int n, int m, unsigned a[restrict n], unsigned b[restrict n]) {{ unsigned s = 0; {body} return s; }}"
        ),
    };
    let plain: String = text.split('@').step_by(2).collect();
    let scratch = Scratch::with(&[("a.c", &with_pragmas(&plain)), ("b.c", &with_pragmas(&text))]);
    scratch.presv(&[&["check", "a.c", "b.c", "--json"], flags].concat()).json()
}

/// Each case is a text with `$` in it, a piece with which it is equivalent, and one with which it races.
#[track_caller]
fn check(cases: &[(&str, &str, &str)]) {
    let pieces =
        cases.iter().flat_map(|&(text, safe, racy)| [(text, safe, "equivalent"), (text, racy, "race")]);
    let faults: Vec<_> = pieces
        .map(|(text, piece, verdict)| (text.replace('$', piece), verdict))
        .map(|(text, verdict)| (answer(&text, &["--timeout", "120"]), text, verdict))
        .filter(|(answer, _, verdict)| answer["verdict"] != *verdict)
        .map(|(answer, text, _)| format!("{text}\n  {}: {}", answer["verdict"], answer["message"]))
        .collect();
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

#[test]
fn totals_that_threads_keep_and_hand_in() {
    check(&[
        ("@parallel@ { unsigned t = 0; @for nowait@ EACH t += a[i]; $ s += t; }", "@atomic@", ""),
        ("@parallel@ { unsigned t = 0; @for@ EACH t ^= a[i]; $ s ^= t; }", "@critical@", "@single@"),
        ("@parallel@ { unsigned t = $; @for@ EACH t += a[i]; @atomic@ s += t; }", "0", "1"),
        ("@parallel@ { unsigned t = 0; @for@ EACH { t += a[i]; b[i] = $; } @atomic@ s += t; }", "i", "t"),
        (
            "@parallel@ { unsigned t = 0; @for@ EACH if (a[i] > t) t = a[i]; @critical@ $ s = t; }",
            "if (t > s)",
            "",
        ),
        (
            "@parallel@ { unsigned t = ~0u; @for@ EACH t &= a[i]; @single@ s = ~0u; @critical@ s $ t; }",
            "&=",
            "^=",
        ),
        ("unsigned t = 0; @parallel firstprivate(t)@ { @for@ EACH t += a[i]; $ s += t; }", "@atomic@", ""),
    ]);
}

#[test]
fn schedules_that_keep_iterations_on_one_thread() {
    let chains = "for (int i = 2; i < n; i++) a[i] += a[i - 2];";
    check(&[
        (&format!("@parallel for num_threads($) schedule(static, 1)@ {chains}"), "2", "3"),
        (&format!("@parallel for num_threads(2) schedule($, 1)@ {chains}"), "static", "dynamic"),
        (&format!("@parallel for num_threads(2) schedule($)@ {chains}"), "monotonic: static, 1", "static"),
        (&format!("@parallel for $ schedule(static, 1)@ {chains}"), "num_threads(2)", ""),
        ("@parallel for schedule(dynamic, $)@ EACH if (i % 4) a[i] += a[i - 1];", "4", "3"),
        ("@parallel for if (n < $)@ for (int i = 1; i < n; i++) a[i] += a[i - 1];", "3", "4"),
        (
            "@parallel for num_threads(m > 0 ? 1 : 2)@ for (int i = 1; i < n; i++) if (m $ 0) a[i] += a[i - 1];",
            ">",
            ">=",
        ),
    ]);
}

#[test]
fn a_conflict_within_one_static_block_is_not_reported() {
    let text = "void f(unsigned a[restrict 8]) { @parallel for num_threads(2) schedule(static)@ for (int i = 0; i < 8; i++) a[i] += i == $ ? a[i - 1] : 1; }";
    assert_ne!(answer(&text.replace('$', "1"), &[])["verdict"], "race");
    assert_eq!(answer(&text.replace('$', "4"), &[])["verdict"], "race");
}

#[test]
fn a_carried_value_is_a_race_only_if_it_can_reach_the_result() {
    let cache = "int k = -1; unsigned v = 0; @parallel for firstprivate(k, v)@ EACH { if (i / 4 != k) { k = i / 4; v = $; } a[i] = v; }";
    let tally = "unsigned t = 0; @parallel for firstprivate(t)@ EACH { t += a[i]; b[i] = $; }";
    for (text, harmless, racy) in [(cache, "k", "i"), (tally, "i", "t")] {
        assert_ne!(answer(&text.replace('$', harmless), &["--timeout", "5"])["verdict"], "race", "{text}");
        assert_eq!(answer(&text.replace('$', racy), &["--timeout", "120"])["verdict"], "race", "{text}");
    }
}

#[test]
fn simd_keeps_forward_dependences() {
    let each = "for (int i = 1; i < n - 1; i++)";
    check(&[
        (&format!("@simd@ {each} {{ a[i] = i; b[i] = a[i $ 1]; }}"), "-", "+"),
        (&format!("@simd@ {each} a[i] = a[i $ 1];"), "+", "-"),
        (&format!("@$@ {each} {{ a[i] = i; b[i] = a[i - 1]; }}"), "simd", "parallel for simd"),
        (&format!("@simd@ {each} {{ $; a[i] = i; b[i] += a[i - 1]; }}"), "b[i] = 0", "b[i] = a[i - 1]"),
    ]);
}

#[test]
fn a_reduction_reaches_only_the_constructs_own_text() {
    check(&[
        ("unsigned *p = &s; @parallel for reduction(+:s)@ EACH $ += a[i];", "s", "*p"),
        (
            "static void add(unsigned *to, unsigned x) { *to += x; } unsigned f(int n, unsigned a[restrict n]) { unsigned s = 0; $ }",
            "@parallel for reduction(+:s)@ EACH add(&s, a[i]); return s;",
            "unsigned *p = &s; @parallel for reduction(+:s)@ EACH add(p, a[i]); return s;",
        ),
        (
            "unsigned g; static void add(unsigned x) { g += x; } void f(int n, unsigned a[restrict n]) { @parallel for reduction(+:g)@ EACH $; }",
            "g += a[i]",
            "add(a[i])",
        ),
    ]);
}

#[test]
fn another_thread_does_not_short_circuit() {
    check(&[
        (
            "int f(int n, const int $) { int ok = 1; @parallel for reduction(&&:ok)@ EACH ok = ok && a[i]; return ok; }",
            "a[restrict n]",
            "*restrict a",
        ),
        ("s = 1; @parallel for reduction(&&:s)@ EACH s = $;", "s && a[i]", "s && (b[i] = a[i])"),
    ]);
}

#[test]
fn a_new_directive_needs_its_arrays_stated_distinct() {
    let text = "void f(int n, unsigned *$ a, unsigned *b) { @parallel for@ EACH a[i] = b[i]; }";
    check(&[(text, "restrict", "")]);
    assert_eq!(answer(&text.replace('$', ""), &["--no-alias"])["verdict"], "equivalent");
}

#[test]
fn a_directive_that_may_not_conform_is_never_proved() {
    let text =
        "void f(int *restrict a) { @parallel for@ for (signed char i = -100; i < 100; i++) a[i + 100] = i; }";
    let result = answer(text, &[]);
    assert_eq!(result["verdict"], "unknown");
    assert!(result["reason"].as_str().unwrap().contains("too narrow"), "{result}");
}

#[test]
fn a_trip_count_may_limit_the_sizes() {
    let text =
        "void f(int lo, int hi, int *restrict a) { @parallel for@ for (int i = lo; i < hi; i++) a[i] = 0; }";
    assert!(answer(text, &[])["message"].as_str().unwrap().contains("sizes up to 536,870,912"));
    assert_eq!(answer(text, &["--strict-overflow"])["verdict"], "unknown");
}
