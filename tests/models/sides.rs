//! Two models side by side.

use itertools::Itertools;
use serde_json::Value;

use crate::common::{Run, Scratch};
use crate::{AWKWARD, read_xml};

const LOOPS: &str = "int f(int n) {
  int i = 1, j = 1;
  while (i <= n) i++;
  while (j <= n) j += 2;
  return i ^ j;
}";
const RED: &str = "#c81e1e";

fn sides(original: &str, transformed: &str, arguments: &str) -> Run {
    let arguments = ["model", "a.c", "b.c"].into_iter().chain(arguments.split_whitespace()).collect_vec();
    let run = Scratch::with(&[("a.c", original), ("b.c", transformed)]).presv(&arguments);
    assert_eq!((run.code, run.stderr.as_str()), (0, ""));
    run
}

/// The functions of the transitions of a path on one side.
fn code(document: &Value, path: &Value, side: &str) -> String {
    let transitions = document[side]["functions"][0]["transitions"].as_array().unwrap().iter();
    let own = transitions.filter(|it| path[side].as_array().unwrap().contains(&it["name"]));
    own.filter_map(|it| it["function"]["text"].as_str()).join("; ")
}

#[test]
fn paired_loops_share_a_path_wherever_they_stand() {
    let mut lines = LOOPS.lines().collect_vec();
    lines.swap(2, 3);
    let swapped = lines.join("\n");
    let document = sides(LOOPS, &swapped, "--engine fsmd --json").json();
    assert_eq!(document["verdict"], "equivalent");
    let paths = document["paths"].as_array().unwrap().iter().skip(1);
    let loops = paths.map(|path| ["original", "transformed"].map(|side| code(&document, path, side)));
    assert_eq!(loops.sorted().collect_vec(), [["i = i + 1"; 2], ["j = j + 2"; 2]]);
    for view in ["--kind pres", "--depth 0", "--kind fsmd", "--kind cfg", "--kind ddg"] {
        let svg = sides(LOOPS, &swapped, &format!("--engine fsmd {view} --format svg")).stdout;
        assert!(svg.contains("#2, green") && svg.contains("#1b7a43") && !svg.contains(RED), "{view}");
    }
}

#[test]
fn the_failed_path_leads_from_the_change_to_the_result() {
    let wrong = LOOPS.replace("j += 2", "j += 3");
    let document = sides(LOOPS, &wrong, "--json").json();
    let path = &document["paths"][0];
    assert!(document["verdict"] == "not-equivalent" && path["number"].is_null());
    assert_eq!(code(&document, path, "original"), "j = j + 2; result = i ^ j");
    assert_eq!(code(&document, path, "transformed"), "j = j + 3; result = i ^ j");
    assert!(sides(LOOPS, &wrong, "--format dot").stdout.contains(RED));
    assert!(sides(LOOPS, &wrong, "").stdout.contains("failed path of f"));
}

#[test]
fn source_text_stays_text() {
    let (elements, text) =
        read_xml(&sides(AWKWARD, &AWKWARD.replace("x & 1", "x & 2"), "--format svg").stdout);
    assert!(text.contains("<b>&nbsp;") && !elements.contains(&"b".to_owned()));
}
