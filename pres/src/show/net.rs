//! The listing of a net.

use std::fmt;

use itertools::Itertools;
use presv_ir::Location;
use serde::Serialize;

use super::{Code, Labels};
use crate::{ClusterKind, Holds, Petri, Port, Role};

/// Places, transitions and clusters are referred to by their positions.
#[derive(Clone, Debug, Serialize)]
pub struct NetListing {
    pub(super) function: String,
    pub(super) places: Vec<ListedPlace>,
    pub(super) transitions: Vec<ListedTransition>,
    pub(super) in_ports: Vec<Feed>,
    pub(super) out_ports: Vec<Feed>,
    pub(super) clusters: Vec<ListedCluster>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct ListedPlace {
    pub holds: String,
    #[serde(rename = "type")]
    pub ty: Option<String>,
    #[serde(skip)]
    pub is_control: bool,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct ListedTransition {
    pub role: &'static str,
    pub guard: Option<Code>,
    pub function: Option<Code>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<Feed>,
    /// The earliest maximally parallel step in which it can fire, from 1, if each loop makes one pass.
    pub step: usize,
    pub cluster: Option<usize>,
}

/// A place, and the value that goes into it or comes out of it.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Feed {
    pub place: usize,
    pub value: String,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct ListedCluster {
    pub kind: &'static str,
    pub label: String,
    pub parent: Option<usize>,
    pub at: Location,
}

impl NetListing {
    pub fn new(net: &Petri) -> NetListing {
        let (program, labels) = (&net.program, Labels::new(&net.program, net.function));
        let feed = |port: &Port| Feed { place: port.place.index(), value: labels.holds(port.holds) };
        let transitions = net.transitions.iter().zip(steps(net)).map(|(transition, step)| ListedTransition {
            role: match transition.role {
                Role::Step => "step",
                Role::Open(_, true) => "then",
                Role::Open(_, false) => "else",
                Role::Close(..) => "merge",
                Role::Enter(_) => "enter",
                Role::Stay(_) => "stay",
                Role::Repeat(_) => "repeat",
                Role::Leave(_) => "leave",
            },
            guard: transition.guard.as_ref().map(|guard| labels.guard(guard, transition.span)),
            function: transition.action.as_ref().map(|action| labels.action(action)),
            inputs: transition.inputs.iter().map(|place| place.index()).collect(),
            outputs: transition
                .outputs
                .iter()
                .map(|it| feed(&Port { place: it.place, holds: it.from }))
                .collect(),
            step,
            cluster: transition.cluster.map(|cluster| cluster.index()),
        });
        let places = net.places.iter().map(|place| ListedPlace {
            holds: labels.holds(place.holds),
            ty: place.holds.var().map(|var| program.show_type(&program[var].ty)),
            is_control: place.holds == Holds::Control,
        });
        let clusters = net.clusters.iter().map(|cluster| {
            let at = program.locate(cluster.span);
            let (kind, label) = match cluster.kind {
                ClusterKind::Block(block) => ("block", format!("bb{}", block.0)),
                ClusterKind::Loop { parallel: false } => ("loop", "loop".to_owned()),
                ClusterKind::Loop { parallel: true } => ("parallel-loop", "parallel loop".to_owned()),
                ClusterKind::Branch(number) => ("branch", format!("branch {}", number + 1)),
            };
            ListedCluster { kind, label, parent: cluster.parent.map(|parent| parent.index()), at }
        });
        NetListing {
            function: program[net.function].name.clone(),
            out_ports: net.out_ports.iter().map(feed).collect(),
            transitions: transitions.collect(),
            places: places.collect(),
            in_ports: net.in_ports.iter().map(feed).collect(),
            clusters: clusters.collect(),
        }
    }

    fn show_feed(&self, feed: &Feed) -> String {
        let holds = &self.places[feed.place].holds;
        let origin = if *holds == feed.value { String::new() } else { format!("={}", feed.value) };
        format!("p{}:{holds}{origin}", feed.place)
    }
}

/// The two transitions of a choice wait for the same producers, so they share a step. What follows
/// a loop comes after all of its body.
fn steps(net: &Petri) -> Vec<usize> {
    let (mut steps, mut ends) = (Vec::new(), Vec::<usize>::new());
    for (id, transition) in net.transition_ids().zip(&net.transitions) {
        let rivals = transition.inputs.first().map_or(&[][..], |&place| &net[place].consumers);
        let first = rivals.first().copied().unwrap_or(id);
        let producers = transition.inputs.iter().flat_map(|&place| &net[place].producers);
        let step = 1 + producers.filter(|&&it| it < first).map(|it| ends[it.index()]).max().unwrap_or(0);
        let body = if matches!(transition.role, Role::Leave(_)) { &ends[first.index()..] } else { &[] };
        ends.push(body.iter().copied().fold(step, usize::max));
        steps.push(step);
    }
    steps
}

impl fmt::Display for NetListing {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let feeds = |feeds: &[Feed]| feeds.iter().map(|feed| self.show_feed(feed)).join(" ");
        let (places, transitions) = (self.places.len(), self.transitions.len());
        writeln!(out, "net {}: {places} places, {transitions} transitions", self.function)?;
        writeln!(out, "  in-ports:  {}", feeds(&self.in_ports))?;
        writeln!(out, "  out-ports: {}", feeds(&self.out_ports))?;
        for (id, transition) in self.transitions.iter().enumerate() {
            let guard = transition.guard.iter().map(|guard| format!("[{}]", guard.text));
            let code =
                guard.chain(transition.function.iter().map(|function| function.text.clone())).join(" ");
            let code = if code.is_empty() { format!("({})", transition.role) } else { code };
            writeln!(out, "  t{id}, step {}: {code}", transition.step)?;
            let inputs =
                transition.inputs.iter().map(|&place| format!("p{place}:{}", self.places[place].holds));
            writeln!(out, "      {} -> {}", inputs.format(" "), feeds(&transition.outputs))?;
        }
        Ok(())
    }
}
