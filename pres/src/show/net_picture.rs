//! Draws a net: round places, bars for transitions, and one rank for each maximally parallel step.

use std::collections::BTreeMap;

use super::net::Feed;
use super::{Arrow, Line, Listing, NetListing, Node, Picture, Shape};

impl Listing for NetListing {
    fn picture(&self) -> Picture {
        let mut picture = Picture::new(&self.function);
        for cluster in &self.clusters {
            let class = if matches!(cluster.kind, "block" | "loop") { cluster.kind } else { "parallel" };
            let line = if cluster.kind.ends_with("loop") {
                format!(" L{}", cluster.at.line())
            } else {
                String::new()
            };
            let tiles = cluster.tile.map(|size| format!(": tiles of {size}")).unwrap_or_default();
            picture.group(class, format!("{}{line}{tiles}", cluster.name), cluster.parent);
        }
        if self.folded {
            picture.caption.push("folded: a thick box stands for several transitions".to_owned());
        }
        self.draw_places(&mut picture);
        let ranks = self.place_ranks();
        for (id, transition) in self.transitions.iter().enumerate() {
            let guard = transition.guard.iter().map(|guard| format!("[{}]", guard.text));
            let (shape, label) = match &transition.function {
                Some(function) if transition.role == "fold" => (Shape::Fold, function.outline.clone()),
                function => (Shape::Bar, guard.chain(function.iter().flat_map(|it| it.lines())).collect()),
            };
            let (group, code) = (self.group(transition.cluster), transition.code.clone());
            picture.node(Node {
                label,
                group,
                code,
                ..Node::new(shape, transition.name.clone(), &transition.at)
            });

            let (bar, rank) = (self.places.len() + id, 2 * transition.step as isize - 1);
            let line = |place: usize| if self.places[place].is_control { Line::Dashed } else { Line::Solid };
            let mut outputs: BTreeMap<_, _> = transition
                .outputs
                .iter()
                .map(|output| (output.place, Vec::from_iter(self.stranger(output))))
                .collect();
            for &from in &transition.inputs {
                let both_ways =
                    outputs.get(&from).is_some_and(Vec::is_empty) && outputs.remove(&from).is_some();
                picture.arrow(Arrow { from, to: bar, line: line(from), both_ways, ..Arrow::default() });
            }
            for (to, label) in outputs {
                let drop = ranks[to] - rank;
                picture.arrow(Arrow { from: bar, to, label, line: line(to), drop, ..Arrow::default() });
            }
        }
        picture
    }
}

impl NetListing {
    /// A place lies just above its reader, or else just below its last writer.
    pub(super) fn place_ranks(&self) -> Vec<isize> {
        let mut ranks = vec![0; self.places.len()];
        for transition in &self.transitions {
            for output in &transition.outputs {
                ranks[output.place] = ranks[output.place].max(2 * transition.step as isize);
            }
        }
        for transition in &self.transitions {
            transition.inputs.iter().for_each(|&place| ranks[place] = 2 * transition.step as isize - 2);
        }
        ranks
    }

    /// Folds cut across blocks, so a folded net has no boxes for those.
    fn group(&self, cluster: Option<usize>) -> Option<usize> {
        match cluster.map(|id| &self.clusters[id]) {
            Some(block) if self.folded && block.kind == "block" => block.parent,
            _ => cluster,
        }
    }

    /// The variable whose value arrives, where a copy was removed and it is not the place's own.
    fn stranger(&self, feed: &Feed) -> Option<String> {
        (feed.value != self.places[feed.place].holds).then(|| feed.value.clone())
    }

    fn draw_places(&self, picture: &mut Picture) {
        let mut shapes = vec![Shape::Place; self.places.len()];
        let mut clusters = vec![None; self.places.len()];
        let mut labels: Vec<_> =
            self.places.iter().map(|it| (!it.is_control).then(|| it.holds.clone())).collect();
        for transition in self.transitions.iter().rev() {
            transition.inputs.iter().for_each(|&place| clusters[place] = self.group(transition.cluster));
        }
        for port in &self.in_ports {
            let origin = self.stranger(port).map(|value| format!("={value}")).unwrap_or_default();
            shapes[port.place] = Shape::InPort;
            labels[port.place] = Some(format!("●{}{origin}", labels[port.place].take().unwrap_or_default()));
        }
        self.out_ports.iter().for_each(|port| shapes[port.place] = Shape::OutPort);
        for (number, (place, label)) in self.places.iter().zip(labels).enumerate() {
            let node = Node::new(shapes[number], place.name.clone(), &place.at);
            picture.node(Node { label: Vec::from_iter(label), group: clusters[number], ..node });
        }
    }
}
