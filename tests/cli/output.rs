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
fn no_result_of_an_earlier_run_survives() {
    let outputs = ["--junit", "j", "--report", "r", "--witness", "w.c", "--obligations", "proof"];
    let proved = "int f(int x) { return x > 5 ? x + x : 3 * x - x; }";
    for (earlier, results) in
        [("int f(int x) { return x; }", ["j", "w.c"]), (proved, ["r", "proof/0001.smt2"])]
    {
        let scratch = pair(earlier);
        let check = || scratch.presv(&[&["check", "a.c", "b.c"], &outputs[..]].concat()).code;
        check();
        assert!(results.iter().all(|name| scratch.path(name).exists()));
        scratch.write("proof/notes.smt2", "mine");
        scratch.write("b.c", "int f(");
        assert_eq!(check(), 2);
        assert!(!results.iter().chain(&["proof/index.json"]).any(|name| scratch.path(name).exists()));
        assert_eq!(scratch.read("proof/notes.smt2"), "mine");
    }
}

#[test]
fn a_file_that_is_no_result_is_not_removed() {
    let scratch = pair("int f(");
    assert_eq!(scratch.presv(&["check", "a.c", "b.c", "--witness", "k.h"]).code, 2);
    assert_eq!(scratch.read("k.h"), "#define K 2");
}

#[test]
fn one_file_is_refused_for_two_outputs() {
    let scratch = wrong_pair();
    std::os::unix::fs::symlink("out", scratch.path("link")).unwrap();
    for (flag, other) in [("--report", "./out"), ("--witness", "link"), ("--obligations", "out")] {
        let run = scratch.presv(&["check", "a.c", "b.c", "--junit", "out", flag, other]);
        assert!(run.code == 2 && run.stderr.contains("two outputs"), "{run:?}");
    }
}

#[test]
fn an_output_to_stdout_keeps_the_log() {
    let scratch = wrong_pair();
    scratch.write("log", "earlier\n");
    let log = std::fs::File::options().append(true).open(scratch.path("log")).unwrap();
    let arguments = ["check", "a.c", "b.c", "--junit", "/dev/stdout"];
    scratch.command(PRESV).args(arguments).stdout(log).status().unwrap();
    let log = scratch.read("log");
    assert!(log.starts_with("earlier\nnot-equivalent") && log.ends_with("</testsuites>\n"), "{log}");
}

#[test]
fn escape_codes_in_names_and_source_are_not_printed() {
    let name = "new/x\x1b[8m\u{9b}.c";
    let scratch = Scratch::with(&[
        (&name.replace("new", "old"), "int f(int x) { return x; }"),
        (name, "int f(int x) { return /* \x1b[8m\u{9b} */ x * x; }"),
    ]);
    let original = name.replace("new", "old");
    for arguments in
        [&["old", "new"][..], &[&original, name], &[&original, name, "--json"], &[name, "\x1b[8m"]]
    {
        let run = Run::of(scratch.command(PRESV).arg("check").args(arguments).env("CLICOLOR_FORCE", "1"));
        let printed = run.stdout + &run.stderr;
        assert!(
            printed.contains("[8m") && !printed.contains("\x1b[8m") && !printed.contains('\u{9b}'),
            "{printed}"
        );
    }
}

#[test]
fn a_signal_ends_what_presv_started() {
    use std::io::Read;
    use std::os::unix::fs::PermissionsExt;
    let cases: [(&str, &[&str]); 2] =
        [("polycc", &["pluto", "a.c"]), ("dot", &["model", "a.c", "--kind", "cfg", "--format", "svg"])];
    for (tool, arguments) in cases {
        let scratch = wrong_pair();
        let pipe = scratch.path("pipe");
        assert_eq!(Run::of(scratch.command("mkfifo").arg(&pipe)).code, 0);
        scratch.write(tool, format!("#!/bin/sh\n(sleep 20; echo survived) > '{}' & wait\n", pipe.display()));
        std::fs::set_permissions(scratch.path(tool), PermissionsExt::from_mode(0o755)).unwrap();
        let path = format!("{}:{}", scratch.path("").display(), std::env::var("PATH").unwrap());
        let mut presv = scratch.command(PRESV).args(arguments).env("PATH", path).spawn().unwrap();
        // This waits until the tool runs, and the read until all that it started has ended.
        let (mut pipe, mut said) = (std::fs::File::open(pipe).unwrap(), String::new());
        Run::of(scratch.command("sh").args(["-c", &format!("kill -s TERM {}", presv.id())]));
        pipe.read_to_string(&mut said).unwrap();
        assert_eq!((presv.wait().unwrap().code(), &said[..]), (Some(143), ""), "{tool}");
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
