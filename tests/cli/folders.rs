//! Two folders of files.

use crate::common::Scratch;

const TWICE: &str = "int f(int x) { return 2 * x; }";
const SAME: &str = "int f(int x) { return x + x; }";
const WRONG: &str = "int f(int x) { return x * x; }";

fn project() -> Scratch {
    Scratch::with(&[
        ("old/good.c", TWICE),
        ("new/good.pluto.c", SAME),
        ("old/deep/a & b.c", TWICE),
        ("new/deep/a & b.c", WRONG),
        ("old/broken.c", TWICE),
        ("new/broken.c", "int f(int x) {"),
        ("old/alone.c", TWICE),
        ("new/extra.c", TWICE),
    ])
}

fn verdicts(result: &serde_json::Value) -> Vec<String> {
    let row = |file: &serde_json::Value| {
        format!(
            "{} {}",
            file["verdict"].as_str().unwrap(),
            file["transformed"].as_str().or(file["original"].as_str()).unwrap()
        )
    };
    result["files"].as_array().unwrap().iter().map(row).collect()
}

#[test]
fn each_file_gets_its_verdict_and_the_worst_counts() {
    let project = project();
    let run = project.presv(&["check", "old", "new", "--json"]);
    assert_eq!((run.code, &run.json()["verdict"]), (1, &"not-equivalent".into()));
    assert_eq!(
        verdicts(&run.json()),
        [
            "error new/broken.c",
            "not-equivalent new/deep/a & b.c",
            "equivalent new/good.pluto.c",
            "unpaired old/alone.c",
            "unpaired new/extra.c"
        ]
    );
    project.write("new/deep/a & b.c", SAME);
    assert_eq!(project.presv(&["check", "old", "new"]).code, 2);
    project.write("new/broken.c", SAME);
    assert_eq!(project.presv(&["check", "old", "new"]).code, 3);
    project.write("new/alone.c", SAME);
    project.write("old/extra.c", SAME);
    assert_eq!(project.presv(&["check", "old", "new"]).code, 0);
}

#[test]
fn changed_code_is_checked_or_listed() {
    let uses_header = "#include \"k.h\"\nint f(int x) { return K * x; }";
    type Files = &'static [(&'static str, &'static str)];
    let cases: [(Files, i32, &[&str]); 9] = [
        (&[("new/k.h", "#define K (1 + 1)")], 0, &[]),
        (&[("old/m.cpp", "int a;"), ("new/m.cpp", "int a;"), ("new/notes.txt", "")], 0, &[]),
        (&[("old/m.C", "int a;"), ("new/m.C", "long a;")], 3, &["unknown new/m.C"]),
        (&[("old/api.h", "int g(int);"), ("new/api.h", "int g(long);")], 3, &["unknown new/api.h"]),
        (&[("old/d.c", "int t[] = {1, 2};"), ("new/d.c", "int t[2] = {1, 1 + 1};")], 0, &[]),
        (&[("old/d.c", "int t[] = {1, 2};"), ("new/d.c", "int t[] = {1, 3};")], 3, &["unknown new/d.c"]),
        (&[("new/api.h", "int g(long);")], 3, &["unpaired new/api.h"]),
        (&[("old/m.cpp", ""), ("new/m.cpp", ""), ("new/k.h", "#define K (2)")], 3, &["unknown new/m.cpp"]),
        (&[("old/y.c", TWICE), ("new/y.pluto.c", SAME), ("new/y.c", WRONG)], 1, &["not-equivalent new/y.c"]),
    ];
    for (files, code, listed) in cases {
        let common = [
            ("old/x.c", uses_header),
            ("new/x.c", uses_header),
            ("old/k.h", "#define K 2"),
            ("new/k.h", "#define K 2"),
        ];
        let run = Scratch::with(&[&common, files].concat()).presv(&["check", "old", "new", "--json"]);
        let mut rows = verdicts(&run.json());
        rows.retain(|row| !row.starts_with("equivalent"));
        assert_eq!(rows, listed);
        assert_eq!(run.code, code, "{files:?}");
    }
}

#[test]
fn the_output_does_not_depend_on_the_jobs() {
    let project = project();
    for format in [&[][..], &["--json"]] {
        let output =
            |jobs| project.presv(&[&["check", "old", "new", "--jobs", jobs], format].concat()).stdout;
        assert_eq!(output("1"), output("3"));
    }
}

#[test]
fn one_folder_holds_both_sides() {
    let scratch = Scratch::with(&[("k/x.c", TWICE), ("k/x.pluto.c", WRONG), ("k/y.c", TWICE)]);
    let run = scratch.presv(&["check", "k", "k", "--json"]);
    assert_eq!(verdicts(&run.json()), ["not-equivalent k/x.pluto.c", "unpaired k/y.c"]);
}

#[test]
fn options_reach_each_pair() {
    let scratch = Scratch::with(&[
        ("old/x.c", "#include \"k.h\"\nint f(int x) { return K * x; }"),
        ("new/x.c", WRONG),
        ("my headers/k.h", "#define K L"),
    ]);
    let flags = ["check", "old", "new", "-I", "my headers", "-D", "L=2"];
    assert_eq!(scratch.presv(&flags).code, 1);
    assert_eq!(scratch.presv(&[&flags[..], &["--assume", "-x == -2"]].concat()).code, 0);
}

#[test]
fn junit_counts_and_escapes() {
    let project = project();
    project.presv(&["check", "old", "new", "--junit", "results.xml"]);
    let xml = project.read("results.xml");
    assert!(xml.contains(r#"tests="5" failures="1" errors="3" skipped="0""#), "{xml}");
    assert!(xml.contains("a &amp; b.c"), "{xml}");
}

#[test]
fn folders_without_a_pair_prove_nothing() {
    let scratch = Scratch::with(&[("old/x.c", TWICE), ("new/y.c", TWICE)]);
    assert_eq!(scratch.presv(&["check", "old", "new"]).code, 2);
}
