//! The listing of a machine: its JSON, its text and its picture.

use std::fmt;

use presv_ir::Location;
use presv_pres::show::{Arrow, Code, Labels, Listing, Node, Picture, Shape};
use serde::Serialize;

use crate::{EdgeId, Fsmd};

/// States are referred to by their positions. The first is reset, and the last is the final one.
#[derive(Clone, Debug, Serialize)]
pub struct FsmdListing {
    function: String,
    inputs: Vec<String>,
    outputs: Vec<String>,
    states: Vec<ListedState>,
    edges: Vec<ListedEdge>,
}

#[derive(Clone, Debug, Serialize)]
struct ListedState {
    /// The loop whose head it is.
    #[serde(rename = "loop")]
    head_of: Option<Location>,
    /// That loop, or else the code that comes next, or else the code that came last.
    #[serde(skip)]
    at: Location,
}

#[derive(Clone, Debug, Serialize)]
struct ListedEdge {
    from: usize,
    to: usize,
    guard: Option<Code>,
    updates: Vec<Code>,
}

impl FsmdListing {
    pub fn new(fsmd: &Fsmd) -> FsmdListing {
        let (program, labels) = (&fsmd.program, Labels::new(&fsmd.program, fsmd.function));
        let spans = |&id: &EdgeId| {
            let guard = fsmd[id].guard.as_ref().map(|_| fsmd[id].guard_span);
            guard.into_iter().chain(
                fsmd[id].updates.iter().filter(|update| update.origin.is_some()).map(|update| update.span),
            )
        };
        let states = fsmd.states.iter().map(|state| {
            let head = state.head.as_ref().map(|head| head.span);
            let (next, last) =
                (state.outgoing.iter().flat_map(spans), state.incoming.iter().flat_map(spans).rev());
            let span = head.into_iter().chain(next).chain(last).find(|span| span.start < span.end);
            ListedState {
                head_of: head.map(|span| program.locate(span)),
                at: labels.locate(span.unwrap_or_default()),
            }
        });
        let edges = fsmd.states.iter().flat_map(|state| &state.outgoing).map(|&id| &fsmd[id]).map(|edge| {
            ListedEdge {
                from: edge.from.index(),
                to: edge.to.index(),
                guard: edge.guard.as_ref().map(|guard| labels.guard(guard, edge.guard_span)),
                updates: edge.updates.iter().map(|update| labels.action(&update.action)).collect(),
            }
        });
        FsmdListing {
            function: program[fsmd.function].name.clone(),
            outputs: fsmd.outputs.iter().map(|&var| labels.name(var)).collect(),
            edges: edges.collect(),
            inputs: fsmd.inputs.iter().map(|&var| labels.name(var)).collect(),
            states: states.collect(),
        }
    }
}

impl ListedEdge {
    /// `guard / updates`, with a dash for a part that is missing.
    fn label(&self, mut updates: Vec<String>) -> Vec<String> {
        let guard = self.guard.as_ref().map_or("-", |guard| &guard.text);
        if updates.len() > 1 {
            updates.iter_mut().for_each(|update| update.insert_str(0, "  "));
            return [vec![format!("{guard} /")], updates].concat();
        }
        vec![format!("{guard} / {}", updates.first().map_or("-", String::as_str))]
    }
}

impl Listing for FsmdListing {
    fn picture(&self) -> Picture {
        let mut picture = Picture::new(&self.function);
        for state in 0..self.states.len() {
            let shape = match state {
                0 => Shape::FirstState,
                _ if state + 1 == self.states.len() => Shape::LastState,
                _ => Shape::State,
            };
            picture.node(Node::new(shape, format!("q{state}"), &self.states[state].at));
        }
        for edge in &self.edges {
            picture.arrow(Arrow {
                from: edge.from,
                to: edge.to,
                label: edge.label(edge.updates.iter().flat_map(Code::lines).collect()),
                drop: -isize::from(edge.to < edge.from),
                code: edge.guard.iter().chain(&edge.updates).map(|code| code.at.clone()).collect(),
                ..Arrow::default()
            });
        }
        picture
    }
}

impl fmt::Display for FsmdListing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(out, "fsmd {}: {} states, {} edges", self.function, self.states.len(), self.edges.len())?;
        writeln!(out, "  inputs:  {}", self.inputs.join(" "))?;
        writeln!(out, "  outputs: {}", self.outputs.join(" "))?;
        for edge in &self.edges {
            let label = edge.label(edge.updates.iter().map(|update| update.text.clone()).collect());
            writeln!(out, "  q{} -> q{}: {}", edge.from, edge.to, label.join("\n    "))?;
        }
        Ok(())
    }
}
