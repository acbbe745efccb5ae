//! `presv pluto`, with a script in polycc's place that litters and rewrites its input as the real one does.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::common::{Run, Scratch};

const ORIGINAL: &str = "#include \"step.h\"
void f(int n, int scale, int a[n]) {
#pragma scop
  for (int i = 1; i < n; i++) a[i] = a[i - 1] + STEP * scale;
#pragma endscop
}
";

fn variant(body: &str) -> String {
    format!("#include \"step.h\"\nvoid f(int n, int scale, int a[n]) {{\n{body}\n}}\n")
}

fn right() -> String {
    variant("for (int t = 0; t < n - 1; t++) a[t + 1] = a[t] + STEP * scale;")
}

/// A folder with `src/my kernel.c` and a polycc that runs `choice`, where `give X` delivers the variant `X`.
fn project(choice: &str) -> Scratch {
    let scratch = Scratch::with(&[
        ("src/my kernel.c", ORIGINAL),
        ("src/step.h", "#define STEP 3\n"),
        ("right", &right()),
        ("wrong", &variant("for (int t = n - 1; t >= 1; t--) a[t] = a[t - 1] + STEP * scale;")),
        (
            "racy",
            &variant("#pragma omp parallel for\nfor (int t = 1; t < n; t++) a[t] = a[t - 1] + STEP * scale;"),
        ),
        (
            "large",
            &variant(
                "a[1] = a[0] + STEP * scale;\nfor (int t = 2; t < n; t++) a[t] = a[t - 1] + STEP * scale;",
            ),
        ),
        ("broken", "void f( {"),
    ]);
    let home = scratch.path("");
    let script = format!(
        "#!/bin/sh\nhome='{}'\nsource=$1\nshift\necho \"$*\" >>\"$home/calls\"\ntouch .regtile\necho spoilt >\"$source\"\n\
         give() {{ cp \"$home/$1\" \"${{source%.c}}.pluto.c\"; }}\n{choice}\n",
        home.display()
    );
    // Written by another process: a file that this one holds open for writing could not be run.
    scratch.write("polycc.txt", script);
    assert_eq!(Run::of(scratch.command("cp").args(["polycc.txt", "polycc"])).code, 0);
    fs::set_permissions(scratch.path("polycc"), fs::Permissions::from_mode(0o755)).unwrap();
    scratch
}

fn pluto(scratch: &Scratch, arguments: &[&str]) -> Run {
    scratch.presv(&[&["pluto", "src/my kernel.c", "--polycc", "./polycc"], arguments].concat())
}

#[test]
fn proved_output_is_written_and_nothing_else_changes() {
    let scratch = project("give right");
    let run = pluto(&scratch, &["-o", "out.c", "--", "--tile"]);
    assert_eq!(run.code, 0, "{run:?}");
    assert_eq!(scratch.read("out.c"), right());
    assert_eq!(scratch.read("calls"), "--tile\n");
    assert_eq!(scratch.read("src/my kernel.c"), ORIGINAL);
    assert_eq!(fs::read_dir(scratch.path("src")).unwrap().count(), 2);
    assert!(!scratch.path(".regtile").exists());
}

#[test]
fn without_a_file_stdout_holds_only_the_code() {
    let scratch = project("echo chatter; give right");
    let run = pluto(&scratch, &[]);
    assert_eq!((run.code, run.stdout), (0, right()));
    assert!(run.stderr.contains("equivalent"));
    assert_eq!(pluto(&scratch, &["--json"]).json()["code"], right());
}

#[test]
fn output_without_a_proof_is_not_written() {
    for (variant, code, word) in
        [("wrong", 1, "not-equivalent"), ("racy", 1, "race"), ("broken", 2, "pluto.c:1:")]
    {
        let scratch = project(&format!("give {variant}"));
        scratch.write("out.c", "as before");
        let run = pluto(&scratch, &["-o", "out.c"]);
        assert!(run.code == code && (run.stdout.clone() + &run.stderr).contains(word), "{run:?}");
        assert_eq!(scratch.read("out.c"), "as before");
        assert_eq!(pluto(&scratch, &[]).stdout, "");
    }
}

#[test]
fn fallback_turns_passes_off_until_one_output_is_proved() {
    let scratch = project(
        "case $* in *--nounrolljam*--noparallel*) give right ;; *--nounrolljam*) give racy ;; *) exit 9 ;; esac",
    );
    let run = pluto(&scratch, &["--fallback", "--json", "-o", "out.c", "--", "--multipar", "--tile"]);
    let result = run.json();
    assert_eq!((run.code, scratch.read("out.c")), (0, right()));
    assert_eq!(result["turned_off"], serde_json::json!(["unroll-and-jam", "parallelisation"]));
    assert_eq!(result["options"], serde_json::json!(["--tile", "--nounrolljam", "--noparallel"]));
    let verdicts: Vec<_> =
        result["attempts"].as_array().unwrap().iter().map(|attempt| attempt["verdict"].as_str()).collect();
    let (race, proved) = (Some("race"), Some("equivalent"));
    assert_eq!(verdicts, [None, race, race, race, proved, proved, proved, None]);
    assert!(
        pluto(&scratch, &["--fallback"])
            .stderr
            .contains("kept the output without unroll-and-jam and parallelisation")
    );
}

#[test]
fn fallback_gives_up_only_the_pass_that_is_to_blame() {
    let given = ["--tile", "--second-level-tile", "--parallel"];
    let cases: [(&str, &str, &[&str]); 4] = [
        (
            "--nodiamond-tile",
            "diamond tiling",
            &["--tile", "--second-level-tile", "--parallel", "--nodiamond-tile"],
        ),
        ("--noprevector", "vectorisation", &["--tile", "--second-level-tile", "--parallel", "--noprevector"]),
        ("--noparallel", "parallelisation", &["--tile", "--second-level-tile", "--noparallel"]),
        ("--notile", "tiling", &["--parallel", "--notile", "--nodiamond-tile"]),
    ];
    for (cure, pass, options) in cases {
        // Each output names its options, so the one that is kept can be told from the others.
        let scratch = project(&format!(
            "case $* in *{cure}*) give right; echo \"// $*\" >>\"${{source%.c}}.pluto.c\" ;; *) give wrong ;; esac"
        ));
        let run = pluto(&scratch, &[&["--fallback", "--json", "-o", "out.c", "--"], &given[..]].concat());
        let result = run.json();
        assert_eq!((run.code, &result["turned_off"]), (0, &serde_json::json!([pass])), "{run:?}");
        assert_eq!(result["options"], serde_json::json!(options));
        assert_eq!(scratch.read("out.c"), format!("{}// {}\n", right(), options.join(" ")));
    }
}

#[test]
fn fallback_keeps_a_first_output_that_is_proved() {
    let scratch = project("give right");
    assert_eq!(pluto(&scratch, &["--fallback", "--", "--tile"]).code, 0);
    assert_eq!(scratch.read("calls"), "--tile\n");
}

#[test]
fn fallback_skips_passes_that_are_off_and_may_run_out() {
    let scratch = project("give wrong");
    let run = pluto(&scratch, &["--fallback", "-o", "out.c", "--", "--noparallel", "--noprevector"]);
    assert_eq!((run.code, scratch.read("calls").lines().count()), (1, 4));
    assert!(!scratch.path("out.c").exists());
}

#[test]
fn settings_come_from_the_working_folder_or_else_from_beside_the_file() {
    let scratch = project(
        "cat tile.sizes .fst .precut skipdeps.txt .linearized .nonlinearized >\"$home/seen\"; give right",
    );
    for (name, text) in [
        ("tile.sizes", "8 "),
        ("src/tile.sizes", "9 "),
        ("src/.fst", "1 "),
        (".precut", "2 "),
        ("skipdeps.txt", "3 "),
        ("src/.linearized", "4 "),
        (".nonlinearized", "5"),
    ] {
        scratch.write(name, text);
    }
    assert_eq!(pluto(&scratch, &[]).code, 0);
    assert_eq!(scratch.read("seen"), "8 1 2 3 4 5");
}

#[test]
fn the_codegen_context_is_assumed_of_the_sizes_alone() {
    let scratch = project("give large");
    assert_eq!(pluto(&scratch, &[]).code, 1);
    assert_eq!(pluto(&scratch, &["--", "--codegen-context=1"]).code, 1);
    for spelling in [&["--codegen-context=2"][..], &["--codegen-context", "2"], &["-c2"]] {
        let run = pluto(&scratch, &[&["--json", "--"], spelling].concat());
        let assumptions = run.json()["assumptions"].to_string();
        assert!(
            run.code == 0 && assumptions.contains("n >= 2") && !assumptions.contains("scale >="),
            "{run:?}"
        );
    }
}

#[test]
fn trouble_with_polycc_is_explained() {
    let cases: [(&str, &[&str], &str); 5] = [
        ("echo 'syntax error at line 4' >&2; give right; exit 1", &[], "syntax error at line 4"),
        ("true", &["--fallback"], "wrote no output"),
        ("sleep 600", &["--timeout", "0.2"], "--timeout"),
        ("give right", &["--", "-o", "x.c"], "-o before"),
        ("give right", &["-o", "src/step.h"], "is an input"),
    ];
    for (choice, arguments, message) in cases {
        let run = pluto(&project(choice), arguments);
        assert!(run.code == 2 && run.stdout.is_empty() && run.stderr.contains(message), "{run:?}");
    }
    let run = project("").presv(&["pluto", "src/my kernel.c", "--polycc", "no/such/polycc"]);
    assert!(run.code == 2 && run.stderr.contains("--polycc"), "{run:?}");
}
