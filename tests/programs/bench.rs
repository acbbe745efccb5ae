//! `presv bench`: which pairs it finds, what it reports, and that its formats agree.

use crate::common::Scratch;

const ORIGINAL: &str =
    "int f(int a, int b) {\n  int t = a;\n  int unused = b;\n\n  if (b > 0) return t + 1;\n  return t;\n}\n";
const RIGHT: &str = "int f(int a, int b) { return b > 0 ? 1 + a : a; }\n";
const WRONG: &str = "int f(int a, int b) { return b >= 0 ? 1 + a : a; }\n";

fn folder() -> Scratch {
    Scratch::with(&[
        ("pairs/one/original.c", ORIGINAL),
        ("pairs/one/right.c", RIGHT),
        ("pairs/one/wrong.c", WRONG),
        ("pairs/a<&,b.c", ORIGINAL),
        ("pairs/a<&,b.pluto.c", RIGHT),
        ("pairs/alone.c", ORIGINAL),
    ])
}

#[test]
fn each_pair_gets_sizes_times_and_verdicts() {
    let run = folder().presv(&["bench", "pairs", "--json", "--runs", "3"]);
    let result = run.json();
    assert_eq!((run.code, &result["verdicts_agree"]), (0, &true.into()));
    let pairs = result["pairs"].as_array().unwrap();
    let summary: Vec<_> = pairs
        .iter()
        .map(|pair| ["name", "fsmd_verdict", "pres_verdict"].map(|key| pair[key].as_str().unwrap()))
        .collect();
    assert_eq!(
        summary,
        [
            ["a<&,b.pluto.c", "equivalent", "equivalent"],
            ["one/right.c", "equivalent", "equivalent"],
            ["one/wrong.c", "not-equivalent", "not-equivalent"],
        ]
    );
    let size = |key: &str| pairs[1]["original"][key].as_u64().unwrap();
    assert_eq!(size("lines"), 6);
    assert!(
        size("raw_places") > size("places")
            && size("raw_transitions") > size("transitions")
            && size("states") > 1
    );
    let time = |stage: &str, figure: &str| pairs[1]["milliseconds"][stage][figure].as_f64().unwrap();
    for stage in ["construct", "translate", "fsmd", "pres"] {
        assert!(
            0.0 < time(stage, "min")
                && time(stage, "min") <= time(stage, "median")
                && time(stage, "median") <= time(stage, "max")
        );
    }
    for checker in ["fsmd", "pres"] {
        for part in ["path_construction", "path_checking"] {
            let part = pairs[1]["milliseconds"][part][checker]["median"].as_f64().unwrap();
            assert!(0.0 < part && part < time(checker, "median"));
        }
        let count = |pair: usize, name: &str| pairs[pair]["counts"][checker][name].as_u64().unwrap();
        assert!(count(1, "paths") == 2 && count(1, "terms") > 2 && count(2, "solver_calls") > 0);
    }
    let ratio = time("pres", "median") / (time("translate", "median") + time("fsmd", "median"));
    assert!((pairs[1]["ratio"].as_f64().unwrap() / ratio - 1.0).abs() < 1e-9);
}

#[test]
fn odd_names_stay_text_in_every_format() {
    let scratch = folder();
    let csv =
        scratch.presv(&["bench", "pairs", "--runs", "1", "--format", "csv", "--chart", "chart.svg"]).stdout;
    let commas: Vec<_> =
        csv.replace("\"a<&,b.pluto.c\"", "").lines().map(|line| line.matches(',').count()).collect();
    assert_eq!(commas, [46; 4]);

    let (svg, mut circles) = (scratch.read("chart.svg"), 0);
    let mut reader = quick_xml::Reader::from_str(&svg);
    loop {
        match reader.read_event().unwrap() {
            quick_xml::events::Event::Empty(tag) => circles += usize::from(tag.name().as_ref() == b"circle"),
            quick_xml::events::Event::Eof => break,
            _ => {}
        }
    }
    // One for each pair, and one in the legend.
    assert!(circles == 4 && svg.contains("a&lt;&amp;,b.pluto.c"), "{svg}");

    let table = scratch.presv(&["bench", "pairs", "--runs", "1"]).stdout;
    assert!(table.matches("| one/right.c ").count() == 3 && table.contains("The verdicts agree."), "{table}");
}

#[test]
fn labels_are_checked_and_their_flags_used() {
    let scratch = folder();
    scratch.write("pairs/one/truth.json", r#"{"wrong.c": {"expect": "equivalent"}}"#);
    let run = scratch.presv(&["bench", "pairs/one", "--runs", "1"]);
    assert!(run.code == 1 && run.stderr.contains("wrong.c: FSMD gives not-equivalent"), "{run:?}");
    scratch.write(
        "pairs/one/truth.json",
        r#"{"wrong.c": {"expect": "equivalent", "flags": ["--assume", "b != 0"]}}"#,
    );
    assert_eq!(scratch.presv(&["bench", "pairs/one", "--runs", "1"]).code, 0);
}

#[test]
fn families_grow_and_independent_loops_are_paired_in_any_order() {
    let scratch = Scratch::with(&[]);
    let run = scratch.presv(&["bench", "--families", "8", "--runs", "1", "--json", "--chart", "chart.svg"]);
    assert_eq!(run.code, 0, "{run:?}");
    let result = run.json();
    for family in result["families"].as_array().unwrap() {
        let sizes: Vec<_> =
            family["members"].as_array().unwrap().iter().map(|it| it["size"].clone()).collect();
        assert_eq!(sizes, [1, 2, 4, 8]);
    }
    let pair = &result["pairs"][3];
    assert!(pair["name"] == "loops/8" && pair["counts"]["pres"]["paths"] == 18, "{pair}");
    assert_eq!(scratch.read("chart.svg").matches("<polyline").count(), 4);
}

#[test]
fn a_bad_pair_leaves_the_others_alone() {
    let scratch = folder();
    scratch.write("pairs/one/broken.c", "int f(");
    let run = scratch.presv(&["bench", "pairs/one", "--runs", "1"]);
    assert!(run.code == 2 && run.stderr.contains("broken.c:1:") && run.stdout.contains("right.c"), "{run:?}");
    scratch.write("empty/notes.txt", "");
    assert!(scratch.presv(&["bench", "empty"]).stderr.contains("holds no pairs"));
}
