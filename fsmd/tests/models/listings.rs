//! The text of each model.

use presv_flow::graph::{Options, ValueGraph};
use presv_pres::show::DependencesListing;

use crate::kernel;

/// The dependences of a function body, with statements in place of their numbers.
fn dependences(body: &str) -> Vec<String> {
    let kernel = kernel(&format!("void note(int); void f(int x, int y, int a[4]) {{ {body} }}"));
    let graph = ValueGraph::new(&kernel, &Options { raw: true, ..Options::default() }).unwrap();
    let text = DependencesListing::new(&graph).unwrap().to_string();
    let lines = text.lines().skip(1).map(|line| line.trim().split_once(": ").unwrap());
    let (edges, statements): (Vec<_>, Vec<_>) = lines.partition(|(head, _)| head.contains("->"));
    let statement = |name: &str| statements[name[1..].parse::<usize>().unwrap()].1;
    let describe = |(ends, kind): &(&str, &str)| {
        let (from, to) = ends.split_once(" -> ").unwrap();
        format!("{} | {} | {kind}", statement(from), statement(to))
    };
    edges.iter().map(describe).collect()
}

#[test]
fn dependences_have_their_kinds() {
    assert_eq!(dependences("x = 1; y = x; x = 2;"), ["x = 1 | y = x | flow x"]);
    assert_eq!(
        dependences("a[0] = 1; y = a[1]; a[2] = 2;"),
        ["a[0] = 1 | y = a[1] | flow a", "a[0] = 1 | a[2] = 2 | output a", "y = a[1] | a[2] = 2 | anti a"]
    );
    assert_eq!(dependences("if (x) y = a[1]; else a[2] = 2;"), [""; 0]);
    assert_eq!(dependences("a[0] = 1; x = a[1];"), ["a[0] = 1 | x = a[1] | flow a"]);
    assert_eq!(dependences("note(x); note(y);"), ["note(x) | note(y) | output (calls)"]);
}

#[test]
fn definitions_reach_round_loops_and_past_branches() {
    assert_eq!(dependences("while (x) x = y;"), ["x = y | if (x != 0) | flow x, carried"]);
    assert_eq!(
        dependences("while (y) { a[0] = 1; x = a[1]; }"),
        [
            "a[0] = 1 | a[0] = 1 | output a, carried",
            "a[0] = 1 | x = a[1] | flow a",
            "x = a[1] | a[0] = 1 | anti a, carried"
        ]
    );
    let flows =
        dependences("x = 1; x = 2; if (y) x = 3; a[0] = x;").into_iter().filter(|it| it.ends_with("flow x"));
    assert_eq!(Vec::from_iter(flows), ["x = 2 | a[0] = x | flow x", "x = 3 | a[0] = x | flow x"]);
}

#[test]
fn the_statements_are_those_of_the_net() {
    let kernel = kernel("int f(int n) { int s = 0; while (n) { if (n == 9) break; s ^= n--; } return s; }");
    let graph = ValueGraph::new(&kernel, &Options { raw: true, ..Options::default() }).unwrap();
    insta::assert_snapshot!(DependencesListing::new(&graph).unwrap());
}
