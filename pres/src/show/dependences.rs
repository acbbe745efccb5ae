//! The listing of a data dependence graph.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use petgraph::visit::EdgeRef;
use presv_flow::graph::{DependenceGraph, DependenceKind, Statement, ValueGraph};
use presv_flow::kernel::NotModelled;
use serde::Serialize;

use super::{Arrow, Code, Labels, Line, Listing, Picture, Shape};

/// With more dependences, a picture has arrows only between statements that are `NEARBY` in number.
const MOST_ARROWS: usize = 200;
const NEARBY: usize = 3;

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

impl Listing for DependencesListing {
    fn picture(&self) -> Picture {
        let mut picture = Picture::new(&self.function);
        // Graphviz lets other edges cross the label of a loop, and crawls on many long edges. Those
        // dependences stand inside the box of the statement that they lead to.
        let reach = if self.dependences.len() > MOST_ARROWS { NEARBY } else { usize::MAX };
        let (between, listed): (Vec<_>, Vec<_>) =
            self.dependences.iter().partition(|it| (1..=reach).contains(&it.from.abs_diff(it.to)));
        let mut sources = BTreeMap::<_, Vec<_>>::new();
        listed.into_iter().for_each(|it| sources.entry((it.to, it.to_string())).or_default().push(it.from));
        let mut labels: Vec<_> = self
            .statements
            .iter()
            .enumerate()
            .map(|(number, code)| vec![format!("s{number}: {}", code.text)])
            .collect();
        for ((to, what), sources) in sources {
            let named = sources.iter().rev().take(NEARBY).rev().map(|from| format!("s{from}")).join(" ");
            labels[to].push(match sources.len().saturating_sub(NEARBY) {
                0 if sources == [to] => format!("  ↻ {what}"),
                0 => format!("  {what} from {named}"),
                more => format!("  {what} from {named} and {more} more"),
            });
        }
        for (label, code) in labels.into_iter().zip(&self.statements) {
            picture.node(Shape::Box, label, None, vec![code.at.clone()]);
        }
        // Dependences between the same two statements share an arrow, which has the line of the strongest.
        for together in between.chunk_by(|a, b| (a.from, a.to) == (b.from, b.to)) {
            let ListedDependence { from, to, kind, .. } = *together[0];
            let line = match kind {
                DependenceKind::Flow => Line::Solid,
                DependenceKind::Anti => Line::Dashed,
                DependenceKind::Output => Line::Dotted,
            };
            let label = together.iter().map(ToString::to_string).collect();
            picture.arrow(Arrow { from, to, label, line, drop: -isize::from(to < from), ..Arrow::default() });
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
