//! What reaches the terminal and the disk.

use std::process::Stdio;

use crate::common::{Run, Scratch};

const PRESV: &str = env!("CARGO_BIN_EXE_presv");

fn pair(transformed: &str) -> Scratch {
    Scratch::with(&[
        ("a.c", "#include \"k.h\"\nint f(int x) { return K * x; }"),
        ("k.h", "#define K 2"),
        ("b.c", transformed),
    ])
}

fn wrong_pair() -> Scratch {
    pair("int f(int x) { return x * x; }")
}

#[test]
fn json_keeps_its_fields() {
    let result = wrong_pair().presv(&["check", "a.c", "b.c", "--json"]).json();
    let keys = |value: &serde_json::Value| value.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    assert_eq!(keys(&result), ["format_version", "verdict", "message", "assumptions", "functions"]);
    assert_eq!(
        keys(&result["functions"][0]),
        ["name", "transformed_name", "verdict", "method", "assumptions", "evidence"]
    );
    assert_eq!(keys(&result["functions"][0]["evidence"]), ["messages", "difference", "races"]);
    assert_eq!(result["format_version"], 1);
}

#[test]
fn no_input_is_overwritten() {
    let scratch = wrong_pair();
    std::os::unix::fs::symlink(scratch.path("b.c"), scratch.path("link.c")).unwrap();
    for (flag, target) in
        [("--witness", "a.c"), ("--witness", "link.c"), ("--report", "./k.h"), ("--junit", "b.c")]
    {
        let before = scratch.read(target);
        let run = scratch.presv(&["check", "a.c", "b.c", flag, target]);
        assert_eq!((run.code, scratch.read(target)), (2, before), "{flag} {target}");
    }
}

#[test]
fn writing_leaves_nothing_else_behind() {
    let scratch = wrong_pair();
    assert_eq!(scratch.presv(&["check", "a.c", "b.c", "--witness", "w.c"]).code, 1);
    let mut names: Vec<_> =
        std::fs::read_dir(scratch.path(".")).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["a.c", "b.c", "k.h", "w.c"]);
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let scratch = wrong_pair();
    let has_colour = |variables: &[(&str, &str)]| {
        Run::of(scratch.command(PRESV).args(["check", "a.c", "b.c"]).envs(variables.iter().copied()))
            .stdout
            .contains('\x1b')
    };
    assert!(!has_colour(&[]));
    assert!(has_colour(&[("CLICOLOR_FORCE", "1")]));
    assert!(!has_colour(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}

#[test]
fn a_closed_pipe_still_gives_the_verdict() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let scratch = wrong_pair();
    let output = scratch
        .command(PRESV)
        .args(["check", "a.c", "b.c"])
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(1), Vec::new()));
}

#[test]
fn obligations_come_with_an_index() {
    let scratch = pair("int f(int x) { return x > 5 ? x + x : 3 * x - x; }");
    assert_eq!(scratch.presv(&["check", "a.c", "b.c", "--obligations", "proof"]).code, 0);
    let index: serde_json::Value = serde_json::from_str(&scratch.read("proof/index.json")).unwrap();
    let first = &index["obligations"][0];
    assert!(scratch.read(&format!("proof/{}", first["file"].as_str().unwrap())).contains("(check-sat)"));
    assert!(first["at"][0]["line"].is_number());
}

#[test]
fn completions_and_the_manual_know_every_option() {
    let scratch = Scratch::with(&[]);
    assert!(scratch.presv(&["completions", "bash"]).stdout.contains("--reassociate"));
    assert!(scratch.presv(&["man"]).stdout.contains("\\-\\-reassociate"));
}

#[test]
fn a_run_over_folders_overwrites_no_header() {
    let function = "#include \"../k.h\"\nint f(int x) { return K * x; }";
    let scratch = Scratch::with(&[("a/f.c", function), ("b/f.c", function), ("k.h", "#define K 2")]);
    assert_eq!(scratch.presv(&["check", "a", "b", "--junit", "k.h"]).code, 2);
    assert_eq!(scratch.read("k.h"), "#define K 2");
}

#[test]
fn a_size_macro_that_nothing_uses_gets_a_warning() {
    let scratch = pair("#include \"k.h\"\nint f(int x) { return x * K; }");
    let warns = |name| scratch.presv(&["check", "a.c", "b.c", "--param", name]).stderr.contains("warning");
    assert_eq!([warns("K"), warns("ZZ")], [false, true]);
}

#[test]
fn a_witness_shares_a_header_that_is_read_once() {
    let scratch = Scratch::with(&[
        ("k.h", "#pragma once\nstatic const int W[] = {1, 2};"),
        ("a.c", "#include \"k.h\"\nint f(int x) { return W[x & 1]; }"),
        ("b.c", "#include \"k.h\"\nint f(int x) { return W[0]; }"),
    ]);
    assert_eq!(scratch.presv(&["check", "a.c", "b.c", "--witness", "w.c"]).code, 1);
    assert_eq!(Run::of(scratch.command("cc").args(["-w", "w.c", "-o", "w", "-lm"])).code, 0);
    assert_eq!(Run::of(&mut scratch.command(scratch.path("w"))).code, 1);
}
