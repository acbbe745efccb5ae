//! Every kind of model in every format.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value, json};

use crate::common::{Run, Scratch, repository};
use crate::{AWKWARD, points, read_xml};

const COUNTERS: &str = include_str!("../../docs/images/counters.c");
const NEST: &str = "void scale(int n, double a[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[i][j] *= 2;
}";

pub fn model(text: &str, arguments: &str) -> Run {
    let arguments = ["model", "a.c"].into_iter().chain(arguments.split_whitespace()).collect_vec();
    Scratch::with(&[("a.c", text)]).presv(&arguments)
}

#[track_caller]
pub fn printed(text: &str, arguments: &str) -> String {
    let run = model(text, arguments);
    assert_eq!((run.code, run.stderr.as_str()), (0, ""), "{arguments}");
    run.stdout
}

pub fn listing(text: &str, arguments: &str) -> Value {
    model(text, &format!("--json {arguments}")).json()["functions"][0].take()
}

fn count(list: &Value) -> usize {
    list.as_array().unwrap().len()
}

fn programs_under(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).sorted();
    let is_program = |path: &PathBuf| path.extension().is_some_and(|it| it == "c" || it == "tac");
    entries
        .flat_map(|path| if path.is_dir() { programs_under(&path) } else { vec![path] })
        .filter(is_program)
        .collect()
}

#[test]
fn a_sample_of_the_bench_programs_has_every_model() {
    check_bench_programs(9);
}

#[test]
#[ignore = "lays out over 300 pictures"]
fn every_bench_program_has_every_model() {
    check_bench_programs(1);
}

fn check_bench_programs(stride: usize) {
    let (scratch, programs) = (Scratch::with(&[]), programs_under(&repository("bench-programs")));
    assert!(programs.len() > 10);
    for program in programs.iter().step_by(stride) {
        let drawn = ["cfg", "ddg", "pres", "fsmd"].map(|kind| (kind, "svg"));
        for (kind, format) in drawn.into_iter().chain([("tac", "text"), ("pres", "pnml")]) {
            let run =
                scratch.presv(&["model", program.to_str().unwrap(), "--kind", kind, "--format", format]);
            assert_eq!(run.code, 0, "{program:?} {kind} {format}: {}", run.stderr);
            assert!(format == "text" || read_xml(&run.stdout).0[0] == format);
        }
    }
}

#[test]
fn json_has_the_documented_fields() {
    let keys = |object: &Value| object.as_object().unwrap().keys().join(" ");
    for (kind, fields, list, entry) in [
        ("cfg", "function blocks", "blocks", "id statements successors"),
        ("ddg", "function statements dependences", "dependences", "from to kind on carried"),
        ("fsmd", "function inputs outputs states edges", "edges", "from to guard updates"),
        (
            "pres",
            "function places transitions in_ports out_ports clusters interface",
            "transitions",
            "role guard function inputs outputs step cluster name at",
        ),
    ] {
        let document = model(COUNTERS, &format!("--kind {kind} --format json")).json();
        assert_eq!(keys(&document), "format_version kind file functions not_modelled");
        assert_eq!((&document["format_version"], &document["kind"]), (&json!(1), &json!(kind)));
        assert_eq!(keys(&document["functions"][0]), fields);
        assert_eq!(keys(&document["functions"][0][list][0]), entry);
    }
}

#[test]
fn the_machine_of_the_two_counters() {
    let expected = "fsmd counters: 4 states, 5 edges
  inputs:  \n  outputs: result
  q0 -> q1: - /
      i = 1
      j = 1
  q1 -> q1: i <= 10 / i = i + 1
  q1 -> q2: !(i <= 10) / -
  q2 -> q2: j <= 10 / j = j + 1
  q2 -> q3: !(j <= 10) / result = i + j
";
    assert_eq!(printed(COUNTERS, "--kind fsmd"), expected);
}

#[test]
fn the_two_counters_fit_one_screen_and_run_on_the_same_ranks() {
    let svg = printed(COUNTERS, "--format svg");
    let [width, height] = points(&svg);
    assert!(width < 960 && height < 540);
    let height_of = |label: &str| {
        let line = svg.lines().find(|line| line.ends_with(&format!(">{label}</text>"))).unwrap();
        line.split(" y=").nth(1).unwrap().split(' ').next().unwrap().to_owned()
    };
    assert_eq!(height_of("i = 1"), height_of("j = 1"));
    assert_eq!(height_of("i = i + 1"), height_of("j = j + 1"));
}

#[test]
fn what_follows_a_loop_has_a_later_step_than_its_body() {
    let net = listing("int f(int x, int y) { while (x < 9) { y = y * x; x = x + y; } return x + 1; }", "");
    let actions = net["transitions"].as_array().unwrap().iter().filter(|it| !it["function"].is_null());
    assert_eq!(actions.map(|it| it["step"].as_u64().unwrap()).collect_vec(), [2, 3, 4]);
}

#[test]
fn a_crowded_dependence_graph_lists_far_dependences_in_the_boxes() {
    let text = format!("int f(int x, int y) {{ {} return x; }}", "if (y) x = x + 1; ".repeat(20));
    let dot = printed(&text, "--kind ddg --format dot");
    let arrows = dot.matches("\" -> \"").count() - dot.matches("invis").count();
    assert!((1..40).contains(&arrows) && dot.contains("flow x from s31 s33 s35 and 15 more"), "{dot}");
}

#[test]
fn raw_keeps_copies_and_dead_code() {
    let text = "int f(int x) { int copy = x, dead = x * 3; return copy + 1; }";
    assert_eq!(count(&listing(text, "")["transitions"]), 1);
    assert_eq!(count(&listing(text, "--observe dead")["transitions"]), 2);
    let raw = printed(text, "--raw");
    assert!(raw.contains("copy = x") && raw.contains("dead = x * 3"), "{raw}");
}

#[test]
fn an_affine_region_is_one_step_until_it_is_expanded() {
    let net = listing(NEST, "");
    assert_eq!(count(&net["transitions"]), 1);
    assert_eq!(net["transitions"][0]["function"]["text"], "a = affine region(n, a)");
    assert_eq!(count(&listing(NEST, "--kind fsmd")["states"]), 2);
    let opened = listing(NEST, "--expand");
    assert_eq!(opened["clusters"].as_array().unwrap().iter().filter(|it| it["kind"] == "loop").count(), 2);
}

#[test]
fn sections_are_clusters() {
    let text = "void f(int a[2], int b[2]) {\n#pragma omp parallel sections\n{\n\
        #pragma omp section\na[0] = 1;\n#pragma omp section\nb[0] = 2;\n}}";
    let dot = printed(text, "--format dot");
    assert!(dot.contains("branch 1") && dot.contains("branch 2"), "{dot}");
}

#[test]
fn pnml_has_the_places_and_transitions_of_the_net() {
    let (net, (elements, text)) = (listing(COUNTERS, ""), read_xml(&printed(COUNTERS, "--format pnml")));
    let elements = elements.into_iter().counts();
    assert_eq!(elements["place"], count(&net["places"]));
    assert_eq!(elements["transition"], count(&net["transitions"]));
    assert_eq!(elements["initialMarking"], count(&net["in_ports"]));
    assert_eq!(elements["guard"], 4);
    assert!(text.contains("i <= 10"));
}

#[test]
fn three_address_code_reads_back_as_an_equivalent_program() {
    let shared =
        "int g; void note(int); void first(int x) { g += x; note(g); } int second(void) { return g; }";
    for text in
        [COUNTERS, NEST, AWKWARD, shared].into_iter().chain(include_str!("printable.txt").split("=====\n"))
    {
        let scratch = Scratch::with(&[("a.c", text), ("a.tac", &printed(text, "--kind tac"))]);
        let run = scratch.presv(&["check", "a.c", "a.tac"]);
        assert_eq!(run.code, 0, "{run:#?}");
    }
}

#[test]
fn source_text_stays_text() {
    for arguments in [
        "cfg --format svg",
        "ddg --format svg",
        "pres --format svg",
        "fsmd --format svg",
        "pres --format pnml",
    ] {
        let (elements, text) = read_xml(&printed(AWKWARD, &format!("--kind {arguments}")));
        assert!(text.contains(r#"puts("\"];} <b>&nbsp;&lt; \\N ]]>")"#), "{arguments}: {text}");
        assert!(!elements.contains(&"b".to_owned()));
    }
}

#[test]
fn functions_are_chosen_and_those_without_a_model_are_named() {
    let text = "int good(int x) { return x; }\nvoid bad(void) { __asm__(\"nop\"); }";
    let all = model(text, "--json");
    assert_eq!((all.code, count(&all.json()["functions"])), (0, 1));
    assert_eq!(all.json()["not_modelled"][0]["function"], "bad");
    assert!(all.stderr.contains("a.c:2"), "{all:#?}");
    assert_eq!(model(text, "--function bad").code, 3);
    assert!(printed(text, "--function good").starts_with("net good"));
    assert!(printed(text, "--kind cfg --format svg").contains(">bad<"));
}

#[test]
fn bad_requests_are_refused_with_their_cause() {
    for (arguments, cause) in [
        ("--kind tac --format svg", "text or json"),
        ("--kind fsmd --format pnml", "--kind pres"),
        ("--function missing", "`missing`"),
        ("--observe missing", "`missing`"),
        ("-o a.c", "not overwritten"),
    ] {
        let run = model(COUNTERS, arguments);
        assert!(run.code == 2 && run.stdout.is_empty() && run.stderr.contains(cause), "{run:#?}");
    }
}

#[test]
fn the_extension_chooses_the_format_and_svg_needs_graphviz() {
    let scratch = Scratch::with(&[("a.c", COUNTERS)]);
    let without_dot = |out| {
        Run::of(
            scratch
                .command(env!("CARGO_BIN_EXE_presv"))
                .env("PATH", crate::with_only_the_compiler(&scratch))
                .args(["model", "a.c", "-o", out]),
        )
    };
    assert_eq!(without_dot("a.dot").code, 0);
    assert!(scratch.read("a.dot").starts_with("digraph"));
    let run = without_dot("a.svg");
    assert!(run.code == 2 && run.stderr.contains("apt install graphviz") && !scratch.path("a.svg").exists());
}
