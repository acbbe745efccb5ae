//! The listing of a net with only some of it open. What stays keeps the name that it has in the whole net.

use itertools::Itertools;
use presv_flow::kernel::Kernel;
use presv_flow::nest::affine_regions;
use presv_ir::{InstrKind, Program, Span};
use rustc_hash::FxHashMap;

use super::labels::nest_outline;
use super::outline::{Part, flattened, rows};
use super::{Code, Labels, NetListing};
use crate::fold::{Folded, fold};
use crate::{Action, Arm, ClusterKind, Focus, Holds, Item, Net, TransitionId};

impl NetListing {
    /// The net of `kernel`, contracted unless `raw`, with all outside the focus folded.
    pub fn focused(source: &Program, kernel: &Kernel, net: &Net, raw: bool, focus: &Focus) -> NetListing {
        let (petri, origins) =
            if raw { (net.petri.clone(), net.transition_ids().collect()) } else { net.contraction() };
        let labels = Labels::new(&net.program, net.function);
        let nests = if net.loops.is_empty() { Vec::new() } else { nests(kernel) };
        let affine = flattened(&nests).into_iter().filter_map(|(_, part)| Some((part.test?, part))).collect();
        let outliner = Outliner { net, labels: &labels, affine };
        let mut whole = NetListing::labelled(&petri, &labels);
        for it in &net.loops {
            if let Some((cluster, part)) = net[it.enter].cluster.zip(outliner.affine.get(&net[it.stay].span))
            {
                whole.clusters[cluster.index()].tile = part.tile;
            }
        }
        match fold(net, &petri, &origins, focus) {
            Some(folded) => outliner.listing(whole, folded),
            None => whole.with_interface(&petri, source, kernel),
        }
    }
}

fn nests(kernel: &Kernel) -> Vec<Part> {
    let (kernel, regions) = affine_regions(kernel);
    regions.iter().flat_map(|region| nest_outline(&kernel.extract(region))).collect()
}

struct Outliner<'a> {
    net: &'a Net,
    labels: &'a Labels<'a>,
    /// The affine loops, by their conditions.
    affine: FxHashMap<Span, &'a Part>,
}

impl Outliner<'_> {
    fn listing(&self, whole: NetListing, folded: Folded) -> NetListing {
        let mut listing = NetListing::labelled(&folded.petri, self.labels);
        for (transition, (members, items)) in listing.transitions.iter_mut().zip(folded.transitions) {
            let members = &whole.transitions[members];
            let (first, last) = (&members[0].name, &members[members.len() - 1].name);
            transition.name = if items.is_empty() { first.clone() } else { format!("{first}-{last}") };
            transition.code = members.iter().flat_map(|it| it.code.iter().cloned()).collect();
            if !items.is_empty() {
                let (text, at) = (format!("folded: {first} to {last}"), transition.at.clone());
                let outline = rows(&self.parts(&items));
                transition.role = "fold";
                transition.function = Some(Code { text, at, region: Vec::new(), outline });
            }
        }
        let places = folded.places.iter().map(|place| whole.places[place.index()].clone()).collect();
        NetListing { folded: true, places, clusters: whole.clusters, ..listing }
    }

    fn parts(&self, items: &[Item]) -> Vec<Part> {
        items.iter().flat_map(|&item| self.item(item)).collect()
    }

    fn item(&self, item: Item) -> Vec<Part> {
        let net = self.net;
        match item {
            Item::Step(id) => match &net[id].action {
                Some(Action::Region(step)) => nest_outline(&step.kernel),
                Some(Action::Instr(instr)) if !matches!(instr.kind, InstrKind::Declare(_)) => {
                    vec![Part::new(self.labels.instr(instr).text, Vec::new())]
                }
                _ => Vec::new(),
            },
            Item::Conditional(id) => {
                let (then, otherwise) = (self.arm(&net[id].then), self.arm(&net[id].otherwise));
                if then.is_empty() && !otherwise.is_empty() {
                    return vec![Part::new(
                        format!("if ({})", self.guard(net[id].otherwise.open)),
                        otherwise,
                    )];
                }
                let first = Part::new(format!("if ({})", self.guard(net[id].then.open)), then);
                let second = (!otherwise.is_empty()).then(|| Part::new("else".to_owned(), otherwise));
                [first].into_iter().chain(second).collect()
            }
            Item::Loop(id) => {
                let (it, test) = (&net[id], net[net[id].stay].span);
                if let Some(&part) = self.affine.get(&test) {
                    return vec![part.clone()];
                }
                let (text, mut body) = if it.test.is_empty() {
                    (format!("while ({})", self.guard(it.stay)), Vec::new())
                } else {
                    let exit = Part::new(format!("if ({}) break", self.guard(it.leave)), Vec::new());
                    ("loop".to_owned(), [self.parts(&it.test), vec![exit]].concat())
                };
                body.extend(self.parts(&it.body).into_iter().chain(self.copies(it.repeat)));
                let kind = net[it.enter].cluster.map(|id| net.clusters[id.index()].kind);
                let note = if kind == Some(ClusterKind::Loop { parallel: true }) { ": parallel" } else { "" };
                vec![Part { test: Some(test), ..Part::new(text + note, body) }]
            }
        }
    }

    fn arm(&self, arm: &Arm) -> Vec<Part> {
        self.parts(&arm.subnet).into_iter().chain(self.copies(arm.close)).collect()
    }

    /// The copies that the net makes by its arcs into the last transition of a subnet, all at once.
    fn copies(&self, last: TransitionId) -> Option<Part> {
        let net = self.net;
        let arriving = net[last].inputs.iter().filter_map(|&place| {
            let from = net.source(*net[place].producers.first()?, place)?;
            (from != net[place].holds).then_some([net[place].holds, from])
        });
        let copies: Vec<[Holds; 2]> = arriving.collect();
        let side = |side: usize| copies.iter().map(|copy| self.labels.holds(copy[side])).join(", ");
        (!copies.is_empty()).then(|| Part::new(format!("{} = {}", side(0), side(1)), Vec::new()))
    }

    fn guard(&self, id: TransitionId) -> String {
        let transition = &self.net[id];
        transition
            .guard
            .as_ref()
            .map(|guard| self.labels.guard(guard, transition.span).text)
            .unwrap_or_default()
    }
}
