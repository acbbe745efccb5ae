//! Labelled graphs, and their DOT.
//!
//! Labels lie inside their nodes or on edges, where Graphviz makes room for them. Whatever a label
//! holds, it stays text.

use graphviz_rust::dot_structures as dot;
use graphviz_rust::printer::{DotPrinter, PrinterContext};
use presv_ir::Location;

/// The characters in a row of a label, the rows that one line may wrap to, and the lines of a label.
const WIDEST: usize = 56;
const MOST_ROWS: usize = 3;
const MOST_LINES: usize = 24;
/// Graphviz crawls on deeper clusters, so their nodes go to the cluster above.
const DEEPEST_GROUP: usize = 24;
/// Past this many nodes and edges, a quick layout is asked for rather than a neat one.
const LARGE: usize = 600;

const INK: &str = "#1f2933";
const FAINT: &str = "#6b7785";
const FONT: &str = "DejaVu Sans Mono,Menlo,Consolas,monospace";

/// The drawing of one model.
#[derive(Clone, Debug, Default)]
pub struct Picture {
    title: String,
    nodes: Vec<Node>,
    arrows: Vec<Arrow>,
    groups: Vec<Group>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Place,
    InPort,
    OutPort,
    Bar,
    State,
    FirstState,
    LastState,
    Box,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Line {
    #[default]
    Solid,
    Dashed,
    Dotted,
}

#[derive(Clone, Debug, Default)]
pub struct Arrow {
    pub from: usize,
    pub to: usize,
    pub label: Vec<String>,
    pub line: Line,
    /// How many ranks it goes down; up when negative. With 0, Graphviz chooses.
    pub drop: isize,
    /// Does it also point back, standing for two arcs?
    pub both_ways: bool,
    pub code: Vec<Location>,
}

#[derive(Clone, Debug)]
struct Node {
    shape: Shape,
    label: Vec<String>,
    group: Option<usize>,
    code: Vec<Location>,
}

#[derive(Clone, Debug)]
struct Group {
    class: &'static str,
    label: String,
    parent: Option<usize>,
}

impl Picture {
    /// One graph with all the pictures, side by side. Picture `n` has the element ids `{prefix}{n}_…`.
    pub fn dot(pictures: &[Picture], prefix: &str) -> String {
        let mut graph =
            attributes(&[("fontname", FONT), ("fontsize", "11"), ("fontcolor", FAINT), ("labeljust", "l")]);
        graph.extend(attributes(&[
            ("newrank", "true"),
            ("nodesep", "0.25"),
            ("ranksep", "0.22"),
            ("pad", "0.15"),
        ]));
        graph.extend(attributes(&[("id", prefix)]));
        if pictures.iter().map(Picture::size).sum::<usize>() > LARGE {
            graph.extend(attributes(&[("nslimit", "1"), ("mclimit", "0.1"), ("splines", "line")]));
        }
        let text = [("fontname", FONT), ("fontsize", "11"), ("fontcolor", INK), ("color", INK)];
        let mut stmts = vec![
            dot::Stmt::GAttribute(dot::GraphAttributes::Graph(graph)),
            dot::Stmt::GAttribute(dot::GraphAttributes::Node(attributes(&text))),
            dot::Stmt::GAttribute(dot::GraphAttributes::Edge(attributes(
                &[&text[..], &[("arrowsize", "0.6")]].concat(),
            ))),
        ];
        for (number, picture) in pictures.iter().enumerate() {
            let prefix = format!("{prefix}{number}");
            let nodes = picture.nested_nodes(&prefix);
            if pictures.len() == 1 {
                stmts.extend(nodes);
            } else {
                stmts.push(cluster(&prefix, "function", &picture.title, nodes));
            }
            stmts.extend(
                picture.arrows.iter().enumerate().map(|(index, arrow)| arrow.statement(&prefix, index)),
            );
        }
        let id = dot::Id::Plain("model".to_owned());
        dot::Graph::DiGraph { id, strict: false, stmts }.print(&mut PrinterContext::default()) + "\n"
    }

    /// Nodes and edges together.
    pub fn size(&self) -> usize {
        self.nodes.len() + self.arrows.len()
    }

    /// The source code that each element shows, by the end of its id.
    pub fn code(&self) -> impl Iterator<Item = (String, &[Location])> {
        let nodes = self.nodes.iter().enumerate().map(|(index, node)| (format!("n{index}"), &node.code[..]));
        let arrows =
            self.arrows.iter().enumerate().map(|(index, arrow)| (format!("e{index}"), &arrow.code[..]));
        nodes.chain(arrows).filter(|(_, code)| !code.is_empty())
    }

    #[doc(hidden)]
    pub fn new(title: &str) -> Picture {
        Picture { title: title.to_owned(), ..Picture::default() }
    }

    /// Nodes are numbered from 0 as they are added.
    #[doc(hidden)]
    pub fn node(&mut self, shape: Shape, label: Vec<String>, group: Option<usize>, code: Vec<Location>) {
        self.nodes.push(Node { shape, label, group, code });
    }

    #[doc(hidden)]
    pub fn arrow(&mut self, arrow: Arrow) {
        self.arrows.push(arrow);
    }

    /// Groups are numbered from 0 as they are added, each after its parent. Empty ones are not drawn.
    pub(super) fn group(&mut self, class: &'static str, label: String, parent: Option<usize>) {
        self.groups.push(Group { class, label, parent });
    }

    fn nested_nodes(&self, prefix: &str) -> Vec<dot::Stmt> {
        let top = self.groups.len();
        let mut depths = Vec::new();
        self.groups.iter().for_each(|group| depths.push(group.parent.map_or(0, |parent| depths[parent] + 1)));
        let mut contents = vec![Vec::new(); top + 1];
        for (index, node) in self.nodes.iter().enumerate().rev() {
            contents[node.group.unwrap_or(top)].push(node.statement(format!("{prefix}_n{index}")));
        }
        for (index, group) in self.groups.iter().enumerate().rev() {
            let mut inside = std::mem::take(&mut contents[index]);
            if !inside.is_empty() && depths[index] < DEEPEST_GROUP {
                inside.reverse();
                inside = vec![cluster(&format!("{prefix}_g{index}"), group.class, &group.label, inside)];
            }
            contents[group.parent.unwrap_or(top)].append(&mut inside);
        }
        contents.pop().into_iter().flatten().rev().collect()
    }
}

impl Node {
    fn statement(&self, id: String) -> dot::Stmt {
        let is_short = self.label.iter().all(|line| line.chars().count() <= 3);
        let round = if is_short { "circle" } else { "ellipse" };
        let (class, shape, fill, rings) = match self.shape {
            Shape::Place => ("place", round, "white", "1"),
            Shape::InPort => ("place in-port", round, "#d9f2e1", "1"),
            Shape::OutPort => ("place out-port", round, "#dbeafe", "2"),
            Shape::State => ("state", round, "white", "1"),
            Shape::FirstState => ("state in-port", round, "#d9f2e1", "1"),
            Shape::LastState => ("state out-port", round, "#dbeafe", "2"),
            Shape::Bar => ("bar", "box", INK, "1"),
            Shape::Box => ("box", "box", "white", "1"),
        };
        let (width, height, margin) = match (self.shape, self.label.is_empty()) {
            (Shape::Bar, _) => ("0.7", "0.06", if self.label.is_empty() { "0" } else { "0.1,0.03" }),
            (Shape::Box, _) => ("0.5", "0.25", "0.1,0.05"),
            (_, true) => ("0.16", "0.16", "0"),
            (_, false) => ("0.34", "0.34", "0.01"),
        };
        let mut list = attributes(&[("id", &id), ("class", class), ("shape", shape), ("style", "filled")]);
        list.extend(attributes(&[
            ("fillcolor", fill),
            ("peripheries", rings),
            ("width", width),
            ("height", height),
        ]));
        list.extend(attributes(&[("margin", margin)]));
        list.extend(attributes(if self.shape == Shape::Bar { &[("fontcolor", "white")] } else { &[] }));
        list.push(label(&self.label, if shape == "box" { "\\l" } else { "\\n" }));
        dot::Stmt::Node(dot::Node::new(dot::NodeId(quoted(&id), None), list))
    }
}

impl Arrow {
    fn statement(&self, prefix: &str, index: usize) -> dot::Stmt {
        let end = |node: usize| dot::Vertex::N(dot::NodeId(quoted(&format!("{prefix}_n{node}")), None));
        let mut list = attributes(&[("id", &format!("{prefix}_e{index}"))]);
        list.extend(attributes(match self.line {
            Line::Solid => &[],
            Line::Dashed => &[("style", "dashed")],
            Line::Dotted => &[("style", "dotted")],
        }));
        list.extend(attributes(if self.both_ways { &[("dir", "both")] } else { &[] }));
        if self.drop.abs() > 1 {
            list.extend(attributes(&[("minlen", &self.drop.abs().to_string())]));
        }
        if !self.label.is_empty() {
            // Spaces that SVG does not drop keep the text off the line.
            list.push(label(
                &self.label.iter().map(|line| format!("\u{a0}{line}\u{a0}")).collect::<Vec<_>>(),
                "\\l",
            ));
        }
        let ty = if self.drop < 0 {
            list.extend(attributes(&[("dir", "back")]));
            dot::EdgeTy::Pair(end(self.to), end(self.from))
        } else {
            dot::EdgeTy::Pair(end(self.from), end(self.to))
        };
        dot::Stmt::Edge(dot::Edge { ty, attributes: list })
    }
}

fn cluster(id: &str, class: &str, title: &str, inside: Vec<dot::Stmt>) -> dot::Stmt {
    let (style, line, fill) = match class {
        "loop" => ("rounded,filled", "#7f9cc9", "#eff4fc"),
        "parallel" => ("rounded,filled", "#d19a4a", "#fdf5e6"),
        "block" => ("dashed", "#9aa5b1", "white"),
        _ => ("solid", FAINT, "white"),
    };
    let mut list =
        attributes(&[("id", id), ("class", class), ("style", style), ("color", line), ("fillcolor", fill)]);
    list.extend(attributes(&[("fontsize", "9"), ("margin", "10")]));
    list.push(label(&[title.to_owned()], "\\n"));
    let stmts =
        [dot::Stmt::GAttribute(dot::GraphAttributes::Graph(list))].into_iter().chain(inside).collect();
    dot::Stmt::Subgraph(dot::Subgraph { id: quoted(&format!("cluster_{id}")), stmts })
}

fn attributes(pairs: &[(&str, &str)]) -> Vec<dot::Attribute> {
    pairs
        .iter()
        .map(|&(name, value)| dot::Attribute(dot::Id::Plain(name.to_owned()), quoted(value)))
        .collect()
}

fn quoted(text: &str) -> dot::Id {
    dot::Id::Escaped(format!("\"{}\"", escaped(text)))
}

/// `ending` is Graphviz's escape that ends a row, which also aligns it.
fn label(lines: &[String], ending: &str) -> dot::Attribute {
    let mut rows: Vec<_> = lines.iter().take(MOST_LINES).flat_map(|line| wrapped(line)).collect();
    rows.extend((lines.len() > MOST_LINES).then(|| format!(" … {} more", lines.len() - MOST_LINES)));
    let text: String = rows.iter().map(|row| escaped(row) + ending).collect();
    dot::Attribute(dot::Id::Plain("label".to_owned()), dot::Id::Escaped(format!("\"{text}\"")))
}

fn wrapped(line: &str) -> Vec<String> {
    let (mut rows, mut rest) = (Vec::new(), line);
    let indent = |rows: &[String]| if rows.is_empty() { "" } else { "    " };
    while let Some((limit, _)) = rest.char_indices().nth(WIDEST - indent(&rows).len()) {
        let cut = rest[..limit].rfind(' ').filter(|&space| space > limit / 2).unwrap_or(limit);
        let is_last = rows.len() + 1 == MOST_ROWS;
        rows.push(format!("{}{}{}", indent(&rows), &rest[..cut], if is_last { " …" } else { "" }));
        if is_last {
            return rows;
        }
        rest = rest[cut..].trim_start();
    }
    rows.push(format!("{}{rest}", indent(&rows)));
    rows
}

/// Graphviz gives a meaning to backslashes and to entities.
fn escaped(text: &str) -> String {
    printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}

/// Without the characters that XML cannot hold.
pub(super) fn printable(text: &str) -> String {
    text.replace(|letter: char| letter.is_control() || matches!(letter, '\u{fffe}' | '\u{ffff}'), "\u{fffd}")
}
