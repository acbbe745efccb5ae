//! The path checkers on pairs of programs, with both engines.
//!
//! A file in `pairs/` holds originals, each after a line `=== NAME [FLAGS]`, and their variants, each
//! after `--- proved` or `--- differs`. A variant that differs is the nearest miss of one that is
//! proved, and must get no proof. In place of `proved`, the labels `exact`, `cancels` and `up to 2^K`
//! also say which exception for overflow the proof must state.

mod failures;
mod obligations;
mod rejections;

use presv_equiv::check::{Options, problems};
use presv_equiv::paths::prove;
use presv_ir::Pair;
use presv_proof::paths::Engine;
use presv_proof::problem::{Account, Cause, Problem};

const ENGINES: [Engine; 2] = [Engine::Fsmd, Engine::Pres];

fn problem(texts: Pair<&str>, options: &Options) -> Problem {
    let named = Pair { original: "a.c", transformed: "b.c" }.zip(texts);
    let programs = named.map(|(name, text)| presv_parser::parse(name, text, &Default::default()).unwrap());
    problems(programs.as_ref(), options).unwrap().remove(0)
}

fn options(flags: &str) -> Options {
    let mut options = Options {
        timeout: std::time::Duration::from_secs(600),
        reassociate: flags.contains("--reassociate"),
        strict_overflow: flags.contains("--strict-overflow"),
        ..Default::default()
    };
    options.assume.extend(flags.split_once("--assume ").map(|(_, condition)| condition.to_owned()));
    options
}

fn exceptions(account: &Account) -> String {
    match (account.size_limit, account.overflow_cancels) {
        (None, false) => "exact".into(),
        (None, true) => "cancels".into(),
        (Some(limit), cancels) => {
            format!("up to 2^{}{}", limit.ilog2(), if cancels { ", cancels" } else { "" })
        }
    }
}

fn check(pairs: &str) {
    let mut wrong = Vec::new();
    for case in pairs.split("=== ").skip(1) {
        let mut texts = case.split("--- ").map(|part| part.split_once('\n').unwrap());
        let (title, original) = texts.next().unwrap();
        for (position, (label, transformed)) in texts.enumerate() {
            let problem = problem(Pair { original, transformed }, &options(title));
            // The engines share the search, which is what a failure spends its time on.
            let engines = if label != "differs" { &ENGINES[..] } else { &ENGINES[position % 2..][..1] };
            for &engine in engines {
                let outcome = prove(&problem, engine).map(|proof| exceptions(&proof.into_account()));
                let is_right = outcome.as_ref().map_or_else(
                    |stuck| label == "differs" && stuck.cause == Cause::Mismatch,
                    |it| label == "proved" || label == it,
                );
                wrong.extend((!is_right).then(|| {
                    format!(
                        "{title}, variant {position}, {engine:?}: {:?}",
                        outcome.map_err(|it| it.why.message)
                    )
                }));
            }
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn loops() {
    check(include_str!("pairs/loops.txt"));
}

#[test]
fn traps() {
    check(include_str!("pairs/traps.txt"));
}

#[test]
fn overflow() {
    check(include_str!("pairs/overflow.txt"));
}

#[test]
fn values() {
    check(include_str!("pairs/values.txt"));
}

#[test]
fn calls() {
    check(include_str!("pairs/calls.txt"));
}

#[test]
fn regions() {
    check(include_str!("pairs/regions.txt"));
}

#[test]
fn a_long_row_of_branches_that_each_need_the_solver() {
    let function = |statement: &str| {
        let filled = |index: usize| {
            let name = |offset: usize| format!("v{}", (index * 3 + offset) % 5);
            statement.replace('X', &name(0)).replace('Y', &name(1)).replace('Z', &name(2 + index % 3))
        };
        let body: String = (0..40).map(filled).collect();
        format!("int f(int v0, int v1, int v2, int v3, int v4) {{ {body} return v0 ^ v1 ^ v2 ^ v3 ^ v4; }}")
    };
    let original = function("if (Y > Z) X = X / 2 + Y % 9; else if (Y == Z) X = X / 2 + Z % 9;");
    let transformed = function("if (Z <= Y) X = Y % 9 + X / 2;");
    check(&format!("=== a long row\n{original}\n--- proved\n{transformed}"));
}
