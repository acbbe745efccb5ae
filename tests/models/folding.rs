//! Names, lines and folded nets.

use std::fs;

use itertools::Itertools;
use serde_json::Value;

use crate::common::repository;
use crate::formats::{listing, model, printed};
use crate::{AWKWARD, points, read_xml};

/// The text of a letter page with margins of an inch, in points of a picture whose 11 pt print as 8.
const PAGE: [u32; 2] = [468 * 11 / 8, 648 * 11 / 8];
const PAPER: [&str; 5] = ["bcm", "minandmax", "lup", "dekker", "peterson"];

fn program(path: &str) -> String {
    fs::read_to_string(repository("bench-programs").join(path)).unwrap()
}

fn all<'a>(net: &'a Value, list: &str) -> &'a [Value] {
    net[list].as_array().unwrap()
}

fn names<'a>(net: &'a Value, list: &str) -> Vec<&'a str> {
    all(net, list).iter().map(|it| it["name"].as_str().unwrap()).collect()
}

/// The positions in the whole net that a name such as `t7` or `t3-t9` stands for.
fn members(name: &str) -> std::ops::RangeInclusive<usize> {
    let (first, last) = name.split_once('-').unwrap_or((name, name));
    first[1..].parse().unwrap()..=last[1..].parse().unwrap()
}

fn outline(text: &str, arguments: &str) -> String {
    let net = listing(text, arguments);
    let rows = all(&net, "transitions").iter().filter_map(|it| it["function"]["outline"].as_array());
    rows.flatten().map(|row| row.as_str().unwrap().trim()).join("; ")
}

#[test]
fn every_format_has_the_same_names_and_no_two_are_alike() {
    let text = program("paper/dekker/transformed.c");
    let net = listing(&text, "");
    let shown = ["text", "svg", "pnml"].map(|format| printed(&text, &format!("--format {format}")));
    for (list, letter) in [("places", 'p'), ("transitions", 't')] {
        for (number, name) in names(&net, list).into_iter().enumerate() {
            assert_eq!(name, format!("{letter}{number}"));
            assert!(
                shown.iter().all(|it| it.split(|c: char| !c.is_alphanumeric()).contains(&name)),
                "{name}"
            );
        }
    }
    assert!(names(&net, "clusters").iter().all_unique());
    assert!(!all(&net, "clusters").iter().map(|it| it["label"].as_str()).all_unique());
}

#[test]
fn every_node_has_its_line_as_a_label_and_as_a_tooltip() {
    for kind in ["cfg", "ddg", "pres", "fsmd"] {
        let svg = printed(&program("paper/peterson/original.c"), &format!("--kind {kind} --format svg"));
        let nodes =
            svg.split("class=\"node").skip(1).map(|it| it.split_once("</a>").unwrap().0).collect_vec();
        assert!(nodes.len() > 3);
        for node in nodes {
            let line = node.split_once("title=\"a.c:").unwrap().1.split_once(':').unwrap().0;
            assert!(node.contains(&format!("L{line}")), "{node}");
        }
    }
    let svg = printed(AWKWARD, "--format svg");
    let tooltip = svg.split_once("title=\"a.c:3: ").unwrap().1.split_once('"').unwrap().0;
    assert_eq!(quick_xml::escape::unescape(tooltip).unwrap(), AWKWARD.lines().nth(2).unwrap().trim());
}

#[test]
fn the_programs_of_the_paper_fit_a_page() {
    for (name, side) in PAPER.into_iter().cartesian_product(["original", "transformed"]) {
        for view in ["--depth 0", "--kind ddg"] {
            let svg = printed(&program(&format!("paper/{name}/{side}.c")), &format!("{view} --format svg"));
            let size = points(&svg);
            assert!(size[0] <= PAGE[0] && size[1] <= PAGE[1], "{name} {side} {view}: {size:?}");
        }
    }
}

#[test]
fn a_fold_has_the_arcs_that_cross_its_edge() {
    let views = ["--depth 0", "--depth 1", "--lines 5-6", "--lines 16 --depth 1"];
    for ((name, raw), view) in
        ["lup", "dekker"].into_iter().cartesian_product(["", "--raw"]).cartesian_product(views)
    {
        let text = program(&format!("paper/{name}/transformed.c"));
        let (whole, folded) = (listing(&text, raw), listing(&text, &format!("{raw} {view}")));
        let groups = names(&folded, "transitions").into_iter().map(members).collect_vec();
        assert!(groups.iter().cloned().flatten().eq(0..all(&whole, "transitions").len()));
        // Each way from a port or a transition through a place to another, by the groups at its ends.
        let ways = |net: &Value| {
            let ends = |place: usize, ports: &str, arcs: &str| {
                let is_here = |arc: &Value| *arc == place || arc["place"] == place;
                let joined = all(net, "transitions").iter().filter(|it| all(it, arcs).iter().any(is_here));
                let firsts = joined.map(|it| *members(it["name"].as_str().unwrap()).start());
                let joined = firsts.map(|first| groups.iter().position(|group| group.contains(&first)));
                joined.chain(all(net, ports).iter().any(is_here).then_some(None)).collect_vec()
            };
            let places = names(net, "places").into_iter().enumerate();
            let ways = places.flat_map(|(place, name)| {
                let pairs = ends(place, "in_ports", "outputs").into_iter().cartesian_product(ends(
                    place,
                    "out_ports",
                    "inputs",
                ));
                pairs.filter(|(from, to)| from != to).map(move |way| (name.to_owned(), way))
            });
            ways.sorted().dedup().collect_vec()
        };
        assert_eq!(ways(&whole), ways(&folded), "{name} {raw} {view}");
    }
}

#[test]
fn depth_and_lines_choose_what_stays_open() {
    let text = program("paper/dekker/original.c");
    let open = |view: &str| {
        let net = listing(&text, view);
        let guards =
            all(&net, "transitions").iter().filter(|it| it["role"] == "stay" || it["role"] == "then");
        guards.map(|it| it["guard"]["text"].as_str().unwrap()).join(", ")
    };
    assert_eq!(open("--depth 0"), "");
    assert_eq!(open("--depth 1"), "other > 0");
    assert_eq!(open("--depth 2"), "other > 0, turn != 0");
    assert_eq!(open("--lines 7"), "other > 0, turn != 0, turn > 0");
    assert_eq!(open("--lines 10-14"), "other > 0");
    assert_eq!(listing(&text, "--depth 9"), listing(&text, ""));
}

#[test]
fn a_folded_net_says_so_in_every_format() {
    let text = program("paper/dekker/original.c");
    for format in ["text", "json", "dot", "pnml"] {
        assert!(printed(&text, &format!("--depth 0 --format {format}")).contains("folded"), "{format}");
        assert!(!printed(&text, &format!("--format {format}")).contains("fold"), "{format}");
    }
    assert_eq!(listing(&text, "--depth 0")["folded"], true);
    for format in ["svg", "pnml"] {
        assert!(
            !read_xml(&printed(AWKWARD, &format!("--depth 0 --format {format}"))).0.contains(&"b".to_owned())
        );
    }
}

#[test]
fn a_nest_shows_its_loops_tiles_and_parallel_levels() {
    let matmul = program("pluto/matmul/wavefront.c");
    let inner = "for t2: tiles of 32; for t3: tiles of 32; for t4; for t5; for t6: vector; c[t4][t6] = ";
    assert!(outline(&matmul, "").starts_with(&format!("for t1: tiles of 32, parallel; {inner}")));
    assert!(outline(&matmul, "--expand --depth 2").contains(inner));
    assert!(printed(&matmul, "--expand --format dot").contains("tiles of 32"));
    let diamond = outline(&program("pluto/smooth1d/diamond.c"), "");
    assert!(diamond.starts_with("for t1: tiles of 32; for t2: tiles of 32, parallel"), "{diamond}");
    let two_levels = outline(&program("pluto/transpose_add/twolevel.c"), "");
    assert!(two_levels.contains("t2: tiles of 256; for t3: tiles of 32"), "{two_levels}");

    let nest = |step: u32| {
        format!(
            "void f(int n, int a[]) {{ for (int t = 0; t < n; t += {step}) for (int i = t; i < t + 4; i++) a[i] ^= 1; }}"
        )
    };
    assert!(outline(&nest(4), "").starts_with("for t: tiles of 4; for i;"));
    assert!(outline(&nest(2), "").starts_with("for t: step 2; for i;"));
}

#[test]
fn a_dependence_graph_stays_narrow_however_many_statements_are_independent() {
    let (writes, reads) = (0..60)
        .map(|n| (format!("int x{n} = a + {n};\n"), format!("a ^= x{n};\n")))
        .collect::<(String, String)>();
    let svg = printed(&format!("int f(int a) {{\n{writes}{reads}return a; }}"), "--kind ddg --format svg");
    assert!(points(&svg)[0] < 1000, "{:?}", points(&svg));
    assert!(svg.contains("flow x59 from s59"));
}

#[test]
fn bad_views_are_refused() {
    for (arguments, cause) in [
        ("--lines 3-2", "12-20"),
        ("--lines 0", "12-20"),
        ("--lines 90-99", "no line 90"),
        ("--depth 1 --kind fsmd", "--kind pres"),
        ("--no-alias", "TRANSFORMED"),
        ("a.c --format pnml", "one file"),
    ] {
        let run = model(AWKWARD, arguments);
        assert!(run.code == 2 && run.stdout.is_empty() && run.stderr.contains(cause), "{run:#?}");
    }
}
