//! Joins transitions by places: one place for each use of a definition.

use presv_flow::graph::{Node, Table};
use presv_ir::Span;
use rustc_hash::FxHashMap;

use crate::{ClusterId, Holds, Output, Petri, Place, PlaceId, Port, Role, Transition, TransitionId};

/// Where tokens come from.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Source {
    /// The initial marking.
    Entry,
    One(TransitionId),
    /// The ends of a conditional's arms.
    Either([TransitionId; 2]),
}

pub(super) struct Wiring {
    pub petri: Petri,
    /// Where each definition is made, and what it is called there.
    definitions: FxHashMap<Node, (Source, Holds)>,
}

impl Wiring {
    pub fn new(petri: Petri) -> Wiring {
        Wiring { petri, definitions: FxHashMap::default() }
    }

    pub fn define(&mut self, definition: Node, source: Source, from: Holds) {
        self.definitions.insert(definition, (source, from));
    }

    pub fn source_of(&self, definition: Node) -> Source {
        self.definitions[&definition].0
    }

    /// A new place that gets a copy of a definition.
    pub fn value(&mut self, holds: Holds, definition: Node) -> PlaceId {
        let (source, from) = self.definitions[&definition];
        self.place(holds, source, from)
    }

    pub fn values(&mut self, reads: &Table<Node>) -> Vec<PlaceId> {
        reads.iter().map(|(&holds, &definition)| self.value(holds, definition)).collect()
    }

    /// A new place that gets a token when `source` has fired.
    pub fn signal(&mut self, source: Source) -> PlaceId {
        self.place(Holds::Control, source, Holds::Control)
    }

    /// Signals from those of `sources` that nothing waits for yet.
    pub fn loose_ends(&mut self, sources: impl IntoIterator<Item = Source>) -> Vec<PlaceId> {
        let is_loose = |source: &Source| match *source {
            Source::Entry => false,
            Source::One(id) | Source::Either([id, _]) => self.petri[id].outputs.is_empty(),
        };
        let loose: Vec<_> = sources.into_iter().filter(is_loose).collect();
        loose.into_iter().map(|source| self.signal(source)).collect()
    }

    /// A transition that takes `inputs`. It gets its outputs as its definitions are used.
    pub fn transition(
        &mut self,
        role: Role,
        inputs: Vec<PlaceId>,
        span: Span,
        cluster: Option<ClusterId>,
    ) -> TransitionId {
        let id = TransitionId::new(self.petri.transitions.len());
        inputs.iter().for_each(|place| self.petri.places[place.index()].consumers.push(id));
        let (guard, action, writes, outputs) = Default::default();
        self.petri.transitions.push(Transition {
            role,
            inputs,
            guard,
            action,
            writes,
            outputs,
            span,
            cluster,
        });
        id
    }

    pub fn feed(&mut self, producer: TransitionId, output: Output) {
        self.petri.transitions[producer.index()].outputs.push(output);
        self.petri.places[output.place.index()].producers.push(producer);
    }

    fn place(&mut self, holds: Holds, source: Source, from: Holds) -> PlaceId {
        let place = PlaceId::new(self.petri.places.len());
        self.petri.places.push(Place { holds, producers: Vec::new(), consumers: Vec::new() });
        match source {
            Source::Entry => self.petri.in_ports.push(Port { place, holds: from }),
            Source::One(id) => self.feed(id, Output { place, from }),
            Source::Either(ids) => ids.into_iter().for_each(|id| self.feed(id, Output { place, from })),
        }
        place
    }
}
