//! `presv check` as a user runs it.

#[path = "../common/mod.rs"]
mod common;

mod directives;
mod folders;
mod functions;
mod hidden_storage;
mod implied_loops;
mod output;
mod pointers;
mod refusals;
mod regions;

use common::{Run, Scratch};

fn run(original: &str, transformed: &str, flags: &[&str]) -> Run {
    Scratch::with(&[("a.c", original), ("b.c", transformed)])
        .presv(&[&["check", "a.c", "b.c", "--json"], flags].concat())
}

/// Checks a pair, and gives its JSON.
#[track_caller]
fn check(original: &str, transformed: &str, flags: &[&str], verdict: &str) -> serde_json::Value {
    let run = run(original, transformed, flags);
    let result = run.json();
    assert_eq!(result["verdict"], verdict, "{}", run.stdout);
    result
}

/// A pair that differs, in a way that a run need not find.
#[track_caller]
fn never_proved(original: &str, transformed: &str, flags: &[&str]) {
    let run = run(original, transformed, flags);
    assert!(matches!(run.code, 1 | 3), "{}{}", run.stdout, run.stderr);
}

/// `template` with its `@` replaced.
fn with(template: &str, code: &str) -> String {
    template.replace('@', code)
}
