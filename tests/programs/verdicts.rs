//! Every pair of `bench-programs/` gets its verdict under each engine, and every witness shows a difference.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::common::{Run, Scratch, repository};

pub struct Case {
    pub original: PathBuf,
    pub transformed: PathBuf,
    /// The right verdicts.
    pub expected: Vec<String>,
}

/// The cases of one folder of `bench-programs/`.
pub fn cases(suite: &str) -> Vec<Case> {
    let mut cases = Vec::new();
    for folder in fs::read_dir(repository("bench-programs").join(suite)).unwrap() {
        let folder = folder.unwrap().path();
        let truth: Value = serde_json::from_slice(&fs::read(folder.join("truth.json")).unwrap()).unwrap();
        for (file, label) in truth.as_object().unwrap() {
            let transformed = folder.join(file);
            let original = folder.join("original").with_extension(transformed.extension().unwrap());
            let expected =
                ["expect", "or"].iter().filter_map(|key| Some(label[key].as_str()?.to_owned())).collect();
            cases.push(Case { original, transformed, expected });
        }
    }
    cases.sort_by(|a, b| a.transformed.cmp(&b.transformed));
    assert!(!cases.is_empty());
    cases
}

fn check(suite: &str, engine: &str) {
    let faults: Vec<_> = cases(suite)
        .iter()
        .filter_map(|case| Some(format!("{}: {}", case.transformed.display(), fault(case, engine)?)))
        .collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn fault(case: &Case, engine: &str) -> Option<String> {
    let scratch = Scratch::with(&[]);
    let extension = case.original.extension().unwrap().to_str().unwrap();
    let (a, b) = (format!("a.{extension}"), format!("b.{extension}"));
    let copy = |from: &Path, to: &str| scratch.write(to, fs::read(from).unwrap());
    copy(&case.original, &a);
    copy(&case.transformed, &b);
    let run = scratch.presv(&[
        "check",
        &a,
        &b,
        "--engine",
        engine,
        "--json",
        "--timeout",
        "120",
        "--witness",
        "witness.c",
    ]);
    if run.code == 2 {
        return Some(run.stderr);
    }
    let result = run.json();
    let verdict = result["verdict"].as_str().unwrap();
    if !case.expected.iter().any(|expected| expected == verdict)
        || run.code != i32::from(verdict != "equivalent")
    {
        return Some(format!("{verdict} with exit code {}: {}", run.code, result["message"]));
    }
    // The engine has no part in a refutation, so one engine's witnesses are enough.
    if verdict != "not-equivalent" || extension != "c" || engine != "auto" {
        return None;
    }
    if run_witness(&scratch) == 0 {
        return Some("the witness shows no difference".to_owned());
    }
    copy(&case.original, &b);
    (run_witness(&scratch) != 0).then(|| "the witness fails on the original alone".to_owned())
}

fn run_witness(scratch: &Scratch) -> i32 {
    let built = Run::of(scratch.command("cc").args([
        "-w",
        "-ffp-contract=off",
        "-fopenmp",
        "witness.c",
        "-o",
        "witness",
        "-lm",
    ]));
    assert_eq!(built.code, 0, "{}", built.stderr);
    Run::of(scratch.command(scratch.path("witness")).env("OMP_THREAD_LIMIT", "1")).code
}

macro_rules! suites {
    ($($suite:ident),*) => {$(
        mod $suite {
            #[test]
            fn auto() {
                super::check(stringify!($suite), "auto");
            }

            #[test]
            fn fsmd() {
                super::check(stringify!($suite), "fsmd");
            }

            #[test]
            fn pres() {
                super::check(stringify!($suite), "pres");
            }
        }
    )*};
}

suites!(paper, pluto, scalar, gimple, mixed);
