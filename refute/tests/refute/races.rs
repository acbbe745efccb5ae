//! Each race has a twin that no schedule can tell from one thread.

use std::time::Duration;

use presv_proof::problem::Rules;
use presv_refute::{find_data_race, find_race};

use super::{parse, words};

/// `@` stands for `#pragma omp`, up to the next `$`.
fn found(body: &str, is_wide: bool) -> Option<String> {
    let body = body.replace('@', "\n#pragma omp ").replace('$', "\n");
    let text = format!(
        "#include <omp.h>\n#include <stdio.h>\nint g; omp_lock_t lock;\nvoid f(int a[12], int b[12]) {{ int s = 0, t = 0;\n{body}\n}}"
    );
    let program = parse("f.c", &text, &Default::default());
    let find = if is_wide { find_race } else { find_data_race };
    find(&program, program.function_named("f").unwrap(), &[], &[], Rules::within(Duration::from_secs(600)))
        .map(|race| words(race.explanation()))
}

/// `body` races as `expected` says, and no longer once `from` is replaced by `to`.
#[track_caller]
fn check(body: &str, expected: &str, from: &str, to: &str) {
    let said = found(body, true).expect("a race");
    assert!(said.contains(expected), "{said}");
    assert!(body.contains(from));
    assert_eq!(found(&body.replace(from, to), true), None);
}

const LOOP: &str = "for (int i = 0; i < 8; i++)";

#[test]
fn iterations_conflict() {
    check(
        &format!("@parallel for$ {LOOP} a[i + 1] = a[i];"),
        "writes and reads a[1] from two threads",
        "i + 1",
        "i",
    );
    check(
        &format!("@parallel for$ {LOOP} a[i] = a[i + 1];"),
        "iterations i = 0 and i = 1 may run together",
        "parallel for",
        "parallel for num_threads(1)",
    );
    check(
        &format!("@parallel for$ {LOOP} {{ t = a[i]; b[i] = t; }}"),
        "t is shared",
        "for$",
        "for private(t)$",
    );
    check(&format!("@parallel for$ {LOOP} s += a[i];"), "s is shared", "for$", "for reduction(+:s)$");
    check(
        &format!("@parallel for schedule(static, 1)$ {LOOP} a[i / 2] += i;"),
        "a[0]",
        "static, 1",
        "static, 2",
    );
    check(
        &format!("@parallel for collapse(2)$ {LOOP} for (int j = 0; j < 2; j++) a[i] += j;"),
        "(i = 0, j = 0) and (i = 0, j = 1)",
        "collapse(2)",
        "",
    );
    check(
        &format!("@parallel for$ {LOOP} {{ @parallel for$ for (int j = 0; j < 1; j++) a[j] = i; }}"),
        "i = 0 and i = 1",
        "a[j]",
        "a[i]",
    );
    check(&format!("@parallel for$ {LOOP} ((char *)a)[i / 2] = 1;"), "a[0]", "i / 2", "i");
    check("@parallel sections$ { @section$ s = 1; @section$ t = s; }", "sections 1 and 2", "t = s", "t = 2");
}

#[test]
fn vector_lanes_conflict() {
    check(
        &format!("@simd safelen(4)$ {LOOP} a[i + 3] = a[i];"),
        "i = 0 and i = 3",
        "safelen(4)",
        "safelen(3)",
    );
    check(&format!("\n#pragma ivdep\n{LOOP} {{ g = a[i]; a[i + 1] = g; }}"), "a[1]", "i + 1", "i");
    check(
        &format!("@parallel for simd$ {LOOP} {{ t = a[i]; b[i] = t; }}"),
        " t ",
        "simd$",
        "simd private(t)$",
    );
}

#[test]
fn a_team_needs_barriers() {
    let two_loops = format!("@parallel$ {{ @for nowait$ {LOOP} a[i] = i; @for$ {LOOP} b[i] = a[i]; }}");
    check(&two_loops, "no barrier follows this", "nowait", "");
    check(&two_loops, "a[0]", "@for", "@for schedule(static)");
    check("@parallel$ { g = 1; }", "written by every thread", "g = 1", "@single$ g = 1");
    check("@parallel$ { @master$ g = 1; int x = g; }", "by the first thread", "int x", "@barrier$ int x");
    check("@parallel$ { @master$ g = 1; @single$ g = 2; }", "by one thread", "single", "master");
}

#[test]
fn a_team_may_be_one_thread() {
    check("t = 1; @parallel if(t)$ g = 1;", " g ", "t = 1", "t = 0");
    check("omp_set_num_threads(2); @parallel$ g = 1;", " g ", "(2)", "(1)");
}

#[test]
fn locks_exclude_only_their_own() {
    check(
        "@parallel sections$ { @section$ { @critical(x)$ g++; } @section$ { @critical(y)$ g++; } }",
        " g ",
        "(y)",
        "(x)",
    );
    check(&format!("@parallel for$ {LOOP} g += i;"), " g ", "g +=", "@atomic$ g +=");
    check(&format!("@parallel for ordered$ {LOOP} {{ a[i + 1] = a[i]; }}"), "a[1]", "{ a", "{ @ordered$ a");
    check(
        &format!("@parallel for$ {LOOP} {{ g++; }}"),
        " g ",
        "g++;",
        "omp_set_lock(&lock); g++; omp_unset_lock(&lock);",
    );
}

#[test]
fn what_threads_agree_on_among_themselves_is_no_race() {
    check("@parallel$ { int id = omp_get_thread_num(); g = 1; }", " g ", "g = 1", "if (id == 0) g = 1");
    check(
        "@parallel$ { int first = 1; @critical$ { s++; } if (first) g = 1; }",
        " g ",
        "s++",
        "first = s++ == 0",
    );
    let handover = "@parallel sections$ { @section$ { g = 1; @critical$ s = 1; } @section$ { int seen = 1; @critical$ t = 0; if (seen) g = 2; } }";
    check(handover, " g ", "t = 0", "seen = s");
}

#[test]
fn the_wider_kinds_are_no_data_races() {
    let carried = format!("@parallel for firstprivate(t)$ {LOOP} {{ b[i] = t; t = a[i]; }}");
    let leaked = format!("@parallel for reduction(+:s)$ {LOOP} {{ s += a[i]; b[i] = s; }}");
    let printed = format!("@parallel for$ {LOOP} printf(\"%d\", i);");
    check(&carried, "carries the private t", "t = a[i];", "");
    check(&leaked, "reads the reduction variable s outside its update", "b[i] = s;", "int u = s; s = u + 1;");
    check(&printed, "calls printf from two threads", "parallel for", "parallel for num_threads(1)");
    assert_eq!([carried, leaked, printed].map(|body| found(&body, false)), [None, None, None]);
}
