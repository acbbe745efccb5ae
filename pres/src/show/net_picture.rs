//! Draws a net: round places, bars for transitions, and one rank for each maximally parallel step.

use std::collections::BTreeSet;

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
            let mut outputs: BTreeSet<_> = transition.outputs.iter().map(|output| output.place).collect();
            for &from in &transition.inputs {
                let both_ways = outputs.remove(&from);
                picture.arrow(Arrow { from, to: bar, line: line(from), both_ways, ..Arrow::default() });
            }
            for to in outputs {
                picture.arrow(Arrow {
                    from: bar,
                    to,
                    line: line(to),
                    drop: ranks[to] - rank,
                    ..Arrow::default()
                });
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

    fn draw_places(&self, picture: &mut Picture) {
        let mut shapes = vec![Shape::Place; self.places.len()];
        let mut names: Vec<_> = self.places.iter().map(|place| place.holds.clone()).collect();
        let mut clusters = vec![None; self.places.len()];
        for transition in self.transitions.iter().rev() {
            transition.inputs.iter().for_each(|&place| clusters[place] = transition.cluster);
        }
        let mut marked = vec![false; self.places.len()];
        for port in &self.in_ports {
            (shapes[port.place], marked[port.place]) = (Shape::InPort, true);
        }
        self.out_ports.iter().for_each(|port| shapes[port.place] = Shape::OutPort);
        // Where a copy was removed, the place says which value arrives.
        let outputs = self.transitions.iter().flat_map(|transition| &transition.outputs);
        for feed in self.in_ports.iter().chain(outputs) {
            if feed.value != self.places[feed.place].holds {
                names[feed.place] += &format!("←{}", feed.value);
            }
        }
        for (place, name) in names.into_iter().enumerate() {
            let name = Some(name).filter(|_| !self.places[place].is_control);
            let label = name.into_iter().chain(marked[place].then(|| "●".to_owned())).collect();
            picture.node(shapes[place], label, clusters[place], Vec::new());
        }
    }
}
