//! Draws a net: round places, bars for transitions, and one rank for each maximally parallel step.

use std::collections::BTreeMap;

use super::net::Feed;
use super::{Arrow, Line, Listing, NetListing, Picture, Shape};

impl Listing for NetListing {
    fn picture(&self) -> Picture {
        let mut picture = Picture::new(&self.function);
        for cluster in &self.clusters {
            let class = if matches!(cluster.kind, "block" | "loop") { cluster.kind } else { "parallel" };
            picture.group(class, cluster.label.clone(), cluster.parent);
        }
        self.draw_places(&mut picture);
        let ranks = self.place_ranks();
        for (id, transition) in self.transitions.iter().enumerate() {
            let guard = transition.guard.iter().map(|guard| format!("[{}]", guard.text));
            let label = guard.chain(transition.function.iter().flat_map(|function| function.lines()));
            let code = transition.guard.iter().chain(&transition.function).map(|code| code.at.clone());
            picture.node(Shape::Bar, label.collect(), transition.cluster, code.collect());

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

    /// The variable whose value arrives, where a copy was removed and it is not the place's own.
    fn stranger(&self, feed: &Feed) -> Option<String> {
        (feed.value != self.places[feed.place].holds).then(|| feed.value.clone())
    }

    fn draw_places(&self, picture: &mut Picture) {
        let mut shapes = vec![Shape::Place; self.places.len()];
        let (mut clusters, mut tokens) = (vec![None; self.places.len()], vec![None; self.places.len()]);
        for transition in self.transitions.iter().rev() {
            transition.inputs.iter().for_each(|&place| clusters[place] = transition.cluster);
        }
        for port in &self.in_ports {
            shapes[port.place] = Shape::InPort;
            tokens[port.place] =
                Some(self.stranger(port).map_or("●".to_owned(), |value| format!("● {value}")));
        }
        self.out_ports.iter().for_each(|port| shapes[port.place] = Shape::OutPort);
        for (number, (place, token)) in self.places.iter().zip(tokens).enumerate() {
            let name = (!place.is_control).then(|| place.holds.clone());
            picture.node(
                shapes[number],
                name.into_iter().chain(token).collect(),
                clusters[number],
                Vec::new(),
            );
        }
    }
}
