//! The DOT of pictures.
//!
//! Labels lie inside their nodes or on edges, where Graphviz makes room for them. Whatever a label or
//! a tooltip holds, it stays text. All text has one size, so a picture can shrink until that is too small.

use graphviz_rust::dot_structures as dot;
use graphviz_rust::printer::{DotPrinter, PrinterContext};
use itertools::Itertools;
use presv_ir::Location;

use super::picture::{Arrow, Line, Node, Paint, Picture, Shape};
use super::text::{WIDEST, escaped, rows, source_line};

/// Graphviz crawls on deeper clusters, so their nodes go to the cluster above.
const DEEPEST_GROUP: usize = 24;
/// Past this many nodes and edges, a quick layout is asked for rather than a neat one.
const LARGE: usize = 600;
/// The unseen edges between two nodes of a column. An arrow goes round it rather than cross so many.
const COLUMN_LINKS: usize = 6;
/// The characters in a row of the caption.
const WIDEST_CAPTION: usize = 90;

const INK: &str = "#1f2933";
const FAINT: &str = "#6b7785";
const PALE: &str = "#e9edf2";
const FONT: &str = "DejaVu Sans Mono,Menlo,Consolas,monospace";
/// The width of a character, in points.
const CHARACTER: f64 = 6.7;

impl Picture {
    /// One graph with all the pictures, side by side. Picture `n` has the element ids `{prefix}{n}_…`.
    pub fn dot(pictures: &[Picture], prefix: &str) -> String {
        let mut graph =
            attributes(&[("fontname", FONT), ("fontsize", "11"), ("fontcolor", INK), ("labeljust", "l")]);
        let (across, down) =
            if pictures.iter().all(|it| it.is_column) { ("0.1", "0.13") } else { ("0.14", "0.22") };
        graph.extend(attributes(&[
            ("newrank", "true"),
            ("nodesep", across),
            ("ranksep", down),
            ("pad", "0.1"),
        ]));
        graph.extend(attributes(&[("id", prefix)]));
        if pictures.iter().map(Picture::size).sum::<usize>() > LARGE {
            graph.extend(attributes(&[("nslimit", "1"), ("mclimit", "0.1"), ("splines", "line")]));
        }
        let caption = pictures.iter().flat_map(|it| it.caption.iter().cloned()).unique().collect_vec();
        graph.extend((!caption.is_empty()).then(|| label(&rows(&caption, WIDEST_CAPTION), "\\l")));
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
            if pictures.len() > 1 {
                stmts.push(cluster(&prefix, "function", &picture.title, nodes));
            } else if picture.nodes.iter().any(|node| node.shape == Shape::Fold) {
                // Graphviz keeps a cluster narrow, where it would otherwise spread nodes to straighten arcs.
                stmts.push(cluster(&prefix, "frame", "", nodes));
            } else {
                stmts.extend(nodes);
            }
            for node in (1..picture.nodes.len()).filter(|_| picture.is_column) {
                let link =
                    edge(&prefix, node - 1, node, attributes(&[("style", "invis"), ("weight", "100")]));
                stmts.extend(std::iter::repeat_n(link, COLUMN_LINKS));
            }
            stmts.extend(
                picture.arrows.iter().enumerate().map(|(index, it)| picture.edge(it, &prefix, index)),
            );
        }
        let id = dot::Id::Plain("model".to_owned());
        dot::Graph::DiGraph { id, strict: false, stmts }.print(&mut PrinterContext::default()) + "\n"
    }

    fn nested_nodes(&self, prefix: &str) -> Vec<dot::Stmt> {
        let top = self.groups.len();
        let mut depths = Vec::new();
        self.groups.iter().for_each(|group| depths.push(group.parent.map_or(0, |parent| depths[parent] + 1)));
        let labels = self.nodes.iter().map(|node| self.rows(node)).collect_vec();
        // Boxes of one width keep the arrows at the sides of a column.
        let widest = labels.iter().flatten().map(|row| width(row)).fold(0.0, f64::max);
        let column: [(&str, &str); 2] = [("width", &inches(widest + 18.0)), ("margin", "0.1,0.02")];
        let mut contents = vec![Vec::new(); top + 1];
        for (index, (node, rows)) in self.nodes.iter().zip(&labels).enumerate().rev() {
            let id = format!("{prefix}_n{index}");
            let mut list = attributes(&[("id", &id), ("tooltip", &tooltip(&source_line(&node.at)))]);
            list.extend(if node.shape.is_round() {
                round(node.shape, rows)
            } else {
                self.square(node, rows)
            });
            list.extend(attributes(if self.is_column { &column } else { &[] }));
            let statement = dot::Stmt::Node(dot::Node::new(dot::NodeId(quoted(&id), None), list));
            contents[node.group.unwrap_or(top)].push(statement);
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

    /// A node's name and line around its label. The numbers of its paths tell them apart without colour.
    fn rows(&self, node: &Node) -> Vec<String> {
        let mut lines = node.label.clone();
        if node.shape.is_round() {
            lines.insert(0, node.name.clone());
            lines.push(format!("L{}", node.at.line()));
            return rows(&lines, WIDEST);
        }
        let paths = node.paints.iter().map(|paint| match paint {
            Paint::Failed => " ✗".to_owned(),
            Paint::Paired(number) => format!(" #{number}"),
        });
        let heading = format!("{} {}{}", node.name, lines_of(&node.at), paths.format(""));
        match lines.first_mut().filter(|_| self.is_column) {
            Some(first) => *first = format!("{heading}: {first}"),
            None => lines.insert(0, heading),
        }
        rows(&lines, WIDEST)
    }

    fn square(&self, node: &Node, rows: &[String]) -> Vec<dot::Attribute> {
        let (class, fill, pen) = match node.shape {
            Shape::Bar => ("bar", if self.is_painted { PALE } else { INK }, "1"),
            Shape::Fold => ("fold", PALE, "2.5"),
            _ => ("box", "white", "1"),
        };
        let tints = node.paints.iter().map(|paint| paint.colour().2).unique().collect_vec();
        let fill = if tints.is_empty() { fill.to_owned() } else { tints.join(":") };
        let mut list =
            attributes(&[("class", class), ("shape", "box"), ("fillcolor", &fill), ("penwidth", pen)]);
        list.extend(attributes(&[("style", if tints.len() > 1 { "striped" } else { "filled" })]));
        list.extend(attributes(&[("height", "0.22")]));
        list.extend(attributes(if self.is_column { &[] } else { &[("margin", "0.08,0.04")] }));
        list.extend(attributes(if fill == INK { &[("fontcolor", "white")] } else { &[] }));
        if let [paint] = node.paints[..] {
            list.extend(attributes(&[("color", paint.colour().1)]));
        }
        list.push(label(rows, "\\l"));
        list
    }

    fn edge(&self, arrow: &Arrow, prefix: &str, index: usize) -> dot::Stmt {
        let mut list = attributes(&[("id", &format!("{prefix}_e{index}"))]);
        list.extend(attributes(match arrow.line {
            Line::Solid => &[],
            Line::Dashed => &[("style", "dashed")],
            Line::Dotted => &[("style", "dotted")],
        }));
        list.extend(attributes(if arrow.both_ways { &[("dir", "both")] } else { &[] }));
        if arrow.drop.abs() > 1 {
            list.extend(attributes(&[("minlen", &arrow.drop.abs().to_string())]));
        }
        if let Some(text) = arrow.tooltip.clone().or_else(|| arrow.code.first().map(source_line)) {
            list.extend(attributes(&[("tooltip", &tooltip(&text)), ("labeltooltip", &tooltip(&text))]));
        }
        // An arc of a net has the colour of its transition.
        let ends = [arrow.from, arrow.to].map(|end| &self.nodes[end]);
        let transition = ends.into_iter().find(|end| matches!(end.shape, Shape::Bar | Shape::Fold));
        let paints = transition.map_or(&arrow.paints, |it| &it.paints);
        if let Some(first) = paints.first() {
            let shown = paints.iter().take(if transition.is_some() { 1 } else { paints.len() });
            let colours = shown.map(|paint| paint.colour().1).unique().join(":");
            list.extend(attributes(&[
                ("color", &colours),
                ("fontcolor", first.colour().1),
                ("penwidth", "1.4"),
            ]));
        }
        if !arrow.label.is_empty() {
            // Spaces that SVG does not drop keep the text off the line.
            let lines = arrow.label.iter().map(|line| format!("\u{a0}{line}\u{a0}")).collect_vec();
            list.push(label(&rows(&lines, WIDEST), "\\l"));
        }
        if arrow.drop < 0 {
            list.extend(attributes(&[("dir", "back")]));
            return edge(prefix, arrow.to, arrow.from, list);
        }
        edge(prefix, arrow.from, arrow.to, list)
    }
}

impl Shape {
    fn is_round(self) -> bool {
        !matches!(self, Shape::Bar | Shape::Fold | Shape::Box)
    }
}

/// Graphviz would draw the ellipse round the corners of the text, where the short first and last rows leave room.
fn round(shape: Shape, rows: &[String]) -> Vec<dot::Attribute> {
    let (class, fill, rings) = match shape {
        Shape::InPort => ("place in-port", "#d9f2e1", "1"),
        Shape::OutPort => ("place out-port", "#dbeafe", "2"),
        Shape::State => ("state", "white", "1"),
        Shape::FirstState => ("state in-port", "#d9f2e1", "1"),
        Shape::LastState => ("state out-port", "#dbeafe", "2"),
        _ => ("place", "white", "1"),
    };
    let height = 12.0 * rows.len() as f64 + 11.0;
    let needed = |(at, row): (usize, &String)| {
        if rows.len() == 3 && at == 1 { width(row) + 8.0 } else { width(row) * 1.6 }
    };
    let across = rows.iter().enumerate().map(needed).fold(height, f64::max);
    let mut list =
        attributes(&[("class", class), ("shape", "ellipse"), ("style", "filled"), ("fillcolor", fill)]);
    list.extend(attributes(&[("peripheries", rings), ("fixedsize", "shape"), ("margin", "0")]));
    list.extend(attributes(&[("width", &inches(across)), ("height", &inches(height))]));
    list.push(label(rows, "\\n"));
    list
}

fn edge(prefix: &str, from: usize, to: usize, attributes: Vec<dot::Attribute>) -> dot::Stmt {
    let end = |node: usize| dot::Vertex::N(dot::NodeId(quoted(&format!("{prefix}_n{node}")), None));
    dot::Stmt::Edge(dot::Edge { ty: dot::EdgeTy::Pair(end(from), end(to)), attributes })
}

fn cluster(id: &str, class: &str, title: &str, inside: Vec<dot::Stmt>) -> dot::Stmt {
    let (style, line, fill) = match class {
        "loop" => ("rounded,filled", "#7f9cc9", "#eff4fc"),
        "parallel" => ("rounded,filled", "#d19a4a", "#fdf5e6"),
        "block" => ("dashed", "#9aa5b1", "white"),
        "frame" => ("invis", FAINT, "white"),
        _ => ("solid", FAINT, "white"),
    };
    let mut list =
        attributes(&[("id", id), ("class", class), ("style", style), ("color", line), ("fillcolor", fill)]);
    list.extend(attributes(&[("fontcolor", FAINT), ("margin", "7")]));
    list.push(label(&rows(&[title.to_owned()], WIDEST), if title.is_empty() { "" } else { "\\l" }));
    let stmts =
        [dot::Stmt::GAttribute(dot::GraphAttributes::Graph(list))].into_iter().chain(inside).collect();
    dot::Stmt::Subgraph(dot::Subgraph { id: quoted(&format!("cluster_{id}")), stmts })
}

/// Graphviz reads the backslashes of a tooltip twice.
fn tooltip(text: &str) -> String {
    text.replace('\\', "\\\\")
}

fn lines_of(at: &Location) -> String {
    match (at.line(), at.end_line()) {
        (first, last) if first == last => format!("L{first}"),
        (first, last) => format!("L{first}-{last}"),
    }
}

fn width(row: &str) -> f64 {
    row.chars().count() as f64 * CHARACTER
}

fn inches(points: f64) -> String {
    format!("{:.2}", points / 72.0)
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
fn label(rows: &[String], ending: &str) -> dot::Attribute {
    let text: String = rows.iter().map(|row| escaped(row) + ending).collect();
    dot::Attribute(dot::Id::Plain("label".to_owned()), dot::Id::Escaped(format!("\"{text}\"")))
}
