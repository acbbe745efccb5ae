//! The listing of a data dependence graph.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use petgraph::visit::EdgeRef;
use presv_flow::graph::{DependenceGraph, DependenceKind, Statement, ValueGraph};
use presv_flow::kernel::NotModelled;
use serde::Serialize;

use super::{Arrow, Code, Labels, Line, Listing, Node, Picture, Shape};

/// With more dependences, a picture has arrows only between statements that are `NEARBY` in number.
const MOST_ARROWS: usize = 200;
const NEARBY: usize = 3;
/// The arrows that may pass a statement, which bounds the width. One with a label takes the room of several.
const LANES: usize = 20;
const LABELLED_LANES: usize = 4;

/// Statements are referred to by their positions.
#[derive(Clone, Debug, Serialize)]
pub struct DependencesListing {
    function: String,
    statements: Vec<Code>,
    dependences: Vec<ListedDependence>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
struct ListedDependence {
    from: usize,
    to: usize,
    kind: DependenceKind,
    on: String,
    carried: bool,
}

impl DependencesListing {
    /// Fails only when there would be too many edges.
    pub fn new(values: &ValueGraph) -> Result<DependencesListing, NotModelled> {
        let graph: DependenceGraph = values.dependences()?;
        let labels = Labels::new(&values.program, values.function);
        let statement = |statement: &Statement| match statement {
            Statement::Action(action) => labels.action(action),
            Statement::Condition(condition, span) => labels.condition(condition, *span),
        };
        let statements = graph.node_weights().map(statement).collect();
        let dependences = graph.edge_references().map(|edge| ListedDependence {
            from: edge.source().index(),
            to: edge.target().index(),
            kind: edge.weight().kind,
            on: labels.holds(edge.weight().on),
            carried: edge.weight().carried,
        });
        let dependences = dependences.sorted().collect();
        Ok(DependencesListing {
            function: values.program[values.function].name.clone(),
            statements,
            dependences,
        })
    }
}

impl DependencesListing {
    /// The dependences that get arrows, grouped by their ends, and the others. Graphviz lets other edges
    /// cross the label of a loop, and crawls on many long edges, so the shortest come first.
    fn arrows(&self) -> (Vec<&[ListedDependence]>, Vec<&ListedDependence>) {
        let reach = if self.dependences.len() > MOST_ARROWS { NEARBY } else { usize::MAX };
        let (mut drawn, mut listed, mut taken) = (Vec::new(), Vec::new(), vec![0; self.statements.len()]);
        let groups = self.dependences.chunk_by(|a, b| (a.from, a.to) == (b.from, b.to));
        for together in groups.sorted_by_key(|it| it[0].from.abs_diff(it[0].to)) {
            let ListedDependence { from, to, .. } = together[0];
            let lanes = if is_plain(together) { 1 } else { LABELLED_LANES };
            let passed = &mut taken[from.min(to)..from.max(to)];
            if (1..=reach).contains(&passed.len()) && passed.iter().all(|taken| taken + lanes <= LANES) {
                passed.iter_mut().for_each(|taken| *taken += lanes);
                drawn.push(together);
            } else {
                listed.extend(together);
            }
        }
        listed.sort();
        (drawn, listed)
    }
}

/// Does a bare arrow say it all? It carries what its statement writes, and upwards to a later pass.
fn is_plain(together: &[ListedDependence]) -> bool {
    matches!(together, [it] if it.kind == DependenceKind::Flow && it.carried == (it.to < it.from))
}

impl Listing for DependencesListing {
    /// The statements in their order, with arrows at the sides. A dependence without an arrow stands
    /// inside the box of the statement that it leads to.
    fn picture(&self) -> Picture {
        let mut picture = Picture { is_column: true, ..Picture::new(&self.function) };
        let (drawn, listed) = self.arrows();
        let mut sources = BTreeMap::<_, Vec<_>>::new();
        listed.into_iter().for_each(|it| sources.entry((it.to, it.to_string())).or_default().push(it.from));
        let mut labels = self.statements.iter().map(|code| vec![code.text.clone()]).collect_vec();
        for ((to, what), sources) in sources {
            let named = sources.iter().rev().take(NEARBY).rev().map(|from| format!("s{from}")).join(" ");
            labels[to].push(match sources.len().saturating_sub(NEARBY) {
                0 if sources == [to] => format!("  ↻ {what}"),
                0 => format!("  {what} from {named}"),
                more => format!("  {what} from {named} and {more} more"),
            });
        }
        for (number, (label, code)) in labels.into_iter().zip(&self.statements).enumerate() {
            let node = Node::new(Shape::Box, format!("s{number}"), &code.at);
            picture.node(Node { label, code: vec![code.at.clone()], ..node });
        }
        // Dependences between the same two statements share an arrow, which has the line of the strongest.
        for together in drawn {
            let ListedDependence { from, to, kind, .. } = together[0];
            let line = match kind {
                DependenceKind::Flow => Line::Solid,
                DependenceKind::Anti => Line::Dashed,
                DependenceKind::Output => Line::Dotted,
            };
            let texts = together.iter().map(ToString::to_string).collect_vec();
            let tooltip = Some(format!("s{from} -> s{to}: {}", texts.join("; ")));
            let (label, drop) =
                (if is_plain(together) { Vec::new() } else { texts }, -isize::from(to < from));
            picture.arrow(Arrow { from, to, label, tooltip, line, drop, ..Arrow::default() });
        }
        picture
    }
}

impl fmt::Display for ListedDependence {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.kind {
            DependenceKind::Flow => "flow",
            DependenceKind::Anti => "anti",
            DependenceKind::Output => "output",
        };
        write!(out, "{kind} {}{}", self.on, if self.carried { ", carried" } else { "" })
    }
}

impl fmt::Display for DependencesListing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (statements, dependences) = (self.statements.len(), self.dependences.len());
        writeln!(out, "ddg {}: {statements} statements, {dependences} dependences", self.function)?;
        for (number, code) in self.statements.iter().enumerate() {
            writeln!(out, "  s{number}, line {}: {}", code.at.line(), code.text)?;
        }
        self.dependences.iter().try_for_each(|it| writeln!(out, "  s{} -> s{}: {it}", it.from, it.to))
    }
}
