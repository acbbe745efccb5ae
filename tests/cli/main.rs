//! `presv check` as a user runs it.

#[path = "../common/mod.rs"]
mod common;

mod compiler;
mod directives;
mod flat_memory;
mod folders;
mod functions;
mod hidden_storage;
mod implied_loops;
mod inputs;
mod interface;
mod meanings;
mod output;
mod outside_calls;
mod overlap;
mod pointers;
mod preconditions;
mod refusals;
mod regions;
mod same_graph;
mod statics;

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

/// A condition on `unsigned key` that holds for one value, which runs do not come upon by chance.
const RARELY: &str = "key * 2654435761u == 77000231u";

/// The first two fill the `@` alike. The third does not, and runs so rarely that only a prover can miss it.
#[track_caller]
fn proved_but_not_near_miss(template: &str, [original, same, other]: [&str; 3], flags: &[&str]) {
    let original_text = with(template, original);
    check(&original_text, &with(template, same), flags, "equivalent");
    let rarely = |code: &str| with(template, &format!("if ({RARELY}) {{ {code} }}"));
    never_proved(&rarely(original), &rarely(other), flags);
}

/// `template` with its `@` replaced.
fn with(template: &str, code: &str) -> String {
    template.replace('@', code)
}
