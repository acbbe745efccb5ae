//! `presv explore`, and the exploration behind `presv check`, from the command line.

#[path = "../common/mod.rs"]
mod common;

use common::{Run, Scratch, repository};

/// A scratch folder that holds one of the explore crate's programs as `p.c`.
fn with(name: &str) -> Scratch {
    let text = std::fs::read_to_string(repository(&format!("explore/tests/programs/{name}.c"))).unwrap();
    Scratch::with(&[("p.c", &text)])
}

fn explore(scratch: &Scratch, flags: &[&str]) -> Run {
    scratch.presv(&[&["explore", "p.c"], flags].concat())
}

#[test]
fn each_verdict_has_its_exit_code() {
    let cases: [(&str, &[&str], &str, i32); 8] = [
        ("peterson", &[], "pass", 0),
        ("peterson_turn_first", &["--strategy", "static-por"], "violation", 1),
        ("lock_order", &["--strategy", "dfs", "--no-symmetry"], "deadlock", 1),
        ("late_race", &[], "race", 1),
        ("transfer", &["-DGAP", "--serializable"], "not-serializable", 1),
        ("peterson", &["--strategy", "bitstate"], "incomplete", 3),
        ("lost_update", &["--context-bound", "0"], "incomplete", 3),
        ("omp_phases", &["-DSIZE=2", "--threads", "2"], "pass", 0),
    ];
    for (name, flags, verdict, code) in cases {
        let run = explore(&with(name), &[flags, &["--json"]].concat());
        let json = run.json();
        assert_eq!((json["verdict"].as_str(), run.code), (Some(verdict), code), "{name}");
        assert_eq!(json["reason"].is_string(), code == 3);
        assert_eq!(json["functions"][0]["evidence"]["schedule"].is_object(), code == 1);
        assert!(json["assumptions"].is_array());
    }
}

#[test]
fn a_schedule_is_a_table_with_long_runs_folded() {
    let text = explore(&with("late_race"), &[]).stdout;
    let lines: Vec<String> =
        text.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert!(text.starts_with("race: ") && lines.len() < 40, "{text}");
    for line in ["thread line source changes", "2 fast 16 shared = 2; shared = 2"] {
        assert!(lines.iter().any(|shown| shown == line), "{text}");
    }
    assert!(lines.iter().any(|line| line.starts_with("... ") && line.contains(" more warm = ")), "{text}");
}

#[test]
fn a_saved_schedule_is_replayed() {
    let scratch = with("peterson_turn_first");
    let found = explore(&scratch, &["--save", "trace.json"]);
    let replayed = explore(&scratch, &["--replay", "trace.json"]);
    assert_eq!((replayed.code, replayed.stdout.lines().next()), (1, found.stdout.lines().next()));

    scratch.write("p.c", "int main(void) { return 0; }");
    let misfit = explore(&scratch, &["--replay", "trace.json"]);
    assert!(misfit.code == 2 && misfit.stderr.contains("does not fit"), "{misfit:?}");
}

#[test]
fn bad_usage_is_refused() {
    let scratch = with("peterson");
    let refused: [&[&str]; 6] = [
        &["--replay", "p.c"],
        &["--replay", "absent.json"],
        &["--save", "p.c"],
        &["--function", "absent"],
        &["--threads", "0"],
        &["--compare", "--context-bound", "1"],
    ];
    for flags in refused {
        assert_eq!(explore(&scratch, flags).code, 2, "{flags:?}");
    }
}

#[test]
fn compare_lists_every_strategy() {
    let json = explore(&with("dekker"), &["--compare", "--json"]).json();
    let rows = json["comparison"].as_array().unwrap();
    let verdicts: Vec<_> = rows.iter().map(|row| row["verdict"].as_str().unwrap()).collect();
    assert_eq!(verdicts, ["pass", "pass", "pass", "pass", "pass", "pass", "incomplete"]);
    assert!(rows[4]["states"].as_u64() < rows[0]["states"].as_u64());
}

#[test]
fn the_page_holds_the_schedule_and_escapes_the_source() {
    let scratch = with("lost_update");
    scratch.write(
        "p.c",
        scratch.read("p.c").replace("count = seen + 1;", "count = seen + 1; /* </td><script> */"),
    );
    assert_eq!(explore(&scratch, &["--report", "page.html"]).code, 1);
    let page = scratch.read("page.html");
    assert!(page.matches("<tr data-line=\"file0-").count() > 6);
    assert!(!page.contains("</td><script>"));
}

#[test]
fn check_explores_a_transformed_side_that_synchronises() {
    let function = |update: &str, parallel: bool| {
        let [region, critical] =
            ["#pragma omp parallel for", "#pragma omp critical"].map(|line| if parallel { line } else { "" });
        format!(
            "unsigned f(int n, unsigned a[n], unsigned out[n]) {{\nunsigned x = 0; int k = 0;\n{region}\nfor (int i = 0; i < n; i++) {{\n{critical}\n{{ {update} }}\n}}\nreturn x; }}\n"
        )
    };
    let cases = [
        ("x = 2 * x + a[i];", true),
        ("out[k++] = a[i];", true),
        ("x = a[i];", true),
        ("x = x / 1 + a[i];", false),
    ];
    for (update, depends) in cases {
        let scratch = Scratch::with(&[("a.c", &function(update, false)), ("b.c", &function(update, true))]);
        let run = scratch.presv(&["check", "a.c", "b.c"]);
        assert_eq!(run.code == 1, depends, "{update}: {run:?}");
        assert_eq!(run.stdout.contains("depends on the schedule"), depends, "{update}: {run:?}");
    }
}
