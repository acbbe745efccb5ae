//! The listing of a net.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use presv_flow::kernel::Kernel;
use presv_ir::{Location, Program, Span};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Code, Labels};
use crate::interface::Interface;
use crate::{Action, ClusterKind, Holds, Petri, Port, Role, Transition};

/// Places, transitions and clusters are referred to by their positions. In a whole net, those are also
/// the numbers in their names, `p3` and `t7`.
#[derive(Clone, Debug, Serialize)]
pub struct NetListing {
    pub(super) function: String,
    /// Do some transitions stand for several, whose code it lacks?
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) folded: bool,
    pub(super) places: Vec<ListedPlace>,
    pub(super) transitions: Vec<ListedTransition>,
    pub(super) in_ports: Vec<Feed>,
    pub(super) out_ports: Vec<Feed>,
    pub(super) clusters: Vec<ListedCluster>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) interface: Option<Interface>,
}

#[derive(Clone, Debug, Serialize)]
pub(super) struct ListedPlace {
    pub holds: String,
    #[serde(rename = "type")]
    pub ty: Option<String>,
    pub name: String,
    /// That of the transition that reads it, or else of the last that writes it.
    pub at: Location,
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
    pub name: String,
    pub at: Location,
    /// All the code that it shows.
    #[serde(skip)]
    pub code: Vec<Location>,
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
    /// Its label, numbered as namesake variables are.
    pub name: String,
    /// For a loop over tiles: their size.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tile: Option<i128>,
}

impl NetListing {
    pub fn new(net: &Petri) -> NetListing {
        NetListing::labelled(net, &Labels::new(&net.program, net.function))
    }

    pub(super) fn labelled(net: &Petri, labels: &Labels) -> NetListing {
        let program = &net.program;
        let feed = |port: &Port| Feed { place: port.place.index(), value: labels.holds(port.holds) };
        let transitions =
            net.transitions.iter().zip(steps(net)).enumerate().map(|(number, (transition, step))| {
                ListedTransition {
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
                    name: format!("t{number}"),
                    at: labels.locate(transition.span),
                    code: spans(transition).map(|span| labels.locate(span)).collect(),
                }
            });
        let places = net.places.iter().enumerate().map(|(number, place)| ListedPlace {
            holds: labels.holds(place.holds),
            ty: place.holds.var().map(|var| labels.type_of(var)),
            name: format!("p{number}"),
            at: labels.locate(
                place
                    .consumers
                    .first()
                    .or(place.producers.last())
                    .map_or_else(Span::default, |&id| net[id].span),
            ),
            is_control: place.holds == Holds::Control,
        });
        let mut namesakes = FxHashMap::<String, usize>::default();
        let clusters = net.clusters.iter().map(|cluster| {
            let at = program.locate(cluster.span);
            let (kind, label) = match cluster.kind {
                ClusterKind::Block(block) => ("block", format!("bb{}", block.0)),
                ClusterKind::Loop { parallel: false } => ("loop", "loop".to_owned()),
                ClusterKind::Loop { parallel: true } => ("parallel-loop", "parallel loop".to_owned()),
                ClusterKind::Branch(number) => ("branch", format!("branch {}", number + 1)),
            };
            let name = match *namesakes.entry(label.clone()).and_modify(|count| *count += 1).or_insert(1) {
                1 => label.clone(),
                number => format!("{label}.{number}"),
            };
            ListedCluster {
                kind,
                label,
                parent: cluster.parent.map(|parent| parent.index()),
                at,
                name,
                tile: None,
            }
        });
        NetListing {
            function: program[net.function].name.clone(),
            folded: false,
            out_ports: net.out_ports.iter().map(feed).collect(),
            transitions: transitions.collect(),
            places: places.collect(),
            in_ports: net.in_ports.iter().map(feed).collect(),
            clusters: clusters.collect(),
            interface: None,
        }
    }

    /// Adds what a check needs to know of the function. A dump or a headerless file states too little.
    pub(super) fn with_interface(self, net: &Petri, source: &Program, kernel: &Kernel) -> NetListing {
        let places = net.places.iter().zip(&self.places).map(|(place, listed)| (place.holds, &listed.holds));
        let ports =
            net.in_ports.iter().chain(&net.out_ports).zip(self.in_ports.iter().chain(&self.out_ports));
        let held = places.chain(ports.map(|(port, listed)| (port.holds, &listed.value)));
        let labels: BTreeMap<_, _> =
            held.filter_map(|(holds, label)| Some((holds.var()?, label.as_str()))).collect();
        let [result, halted] =
            [net.result, net.halted].map(|var| labels.get(&var?).map(|&label| label.to_owned()));
        let interface = source.is_complete.then(|| Interface::of(source, kernel, &labels)).flatten();
        NetListing { interface: interface.map(|it| Interface { result, halted, ..it }), ..self }
    }

    fn show_feed(&self, feed: &Feed) -> String {
        let ListedPlace { name, holds, .. } = &self.places[feed.place];
        let origin = if *holds == feed.value { String::new() } else { format!("={}", feed.value) };
        format!("{name}:{holds}{origin}")
    }
}

/// Its own, and that of an assignment that was moved behind its guard.
fn spans(transition: &Transition) -> impl Iterator<Item = Span> {
    let moved = if let Some(Action::Instr(instr)) = &transition.action { Some(instr.span) } else { None };
    [transition.span].into_iter().chain(moved).dedup()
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
        let kind = if self.folded { "folded net" } else { "net" };
        writeln!(out, "{kind} {}: {places} places, {transitions} transitions", self.function)?;
        writeln!(out, "  in-ports:  {}", feeds(&self.in_ports))?;
        writeln!(out, "  out-ports: {}", feeds(&self.out_ports))?;
        for transition in &self.transitions {
            let guard = transition.guard.iter().map(|guard| format!("[{}]", guard.text));
            let code =
                guard.chain(transition.function.iter().map(|function| function.text.clone())).join(" ");
            let code = if code.is_empty() { format!("({})", transition.role) } else { code };
            writeln!(
                out,
                "  {}, step {}, line {}: {code}",
                transition.name,
                transition.step,
                transition.at.line()
            )?;
            let mut outline = transition.function.iter().flat_map(|function| &function.outline);
            outline.try_for_each(|row| writeln!(out, "      | {row}"))?;
            let inputs = transition.inputs.iter().map(|&place| &self.places[place]);
            let inputs = inputs.map(|place| format!("{}:{}", place.name, place.holds));
            writeln!(out, "      {} -> {}", inputs.format(" "), feeds(&transition.outputs))?;
        }
        Ok(())
    }
}
