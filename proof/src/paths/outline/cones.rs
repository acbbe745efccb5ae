//! The cone of transitions behind some places, found by following arcs backwards.
//!
//! A cone ends at in-ports, at a guard, and at cut points: the places that a loop feeds both on entry
//! and from its last pass. Transitions that no arc joins are in each other's cones in no order.

use std::collections::BTreeSet;

use presv_pres::{Petri, PlaceId, Role, TransitionId};

#[derive(Default)]
pub(super) struct Cone {
    /// The transition that fills the places at which it ends. `None` if those are in-ports.
    pub start: Option<TransitionId>,
    /// Each after those that feed it.
    pub parts: Vec<Part>,
}

pub(super) enum Part {
    Step(TransitionId),
    /// The two producers of the same places, each with the cone behind it.
    Merge([(TransitionId, Cone); 2]),
    Cycle(Cycle),
}

pub(super) struct Cycle {
    /// The two producers of its cut points.
    pub enter: TransitionId,
    pub repeat: TransitionId,
    /// The two consumers of the places that its guard reads.
    pub stay: TransitionId,
    pub leave: TransitionId,
    /// From the cut points to the guard, and from there back to them.
    pub test: Cone,
    pub body: Cone,
}

impl Cone {
    /// `None` if the arcs do not nest.
    pub fn behind(net: &Petri, places: impl IntoIterator<Item = PlaceId>) -> Option<Cone> {
        let producer = |place: PlaceId| net[place].producers.first().map(|&id| (id, place));
        let mut pending: BTreeSet<_> = places.into_iter().filter_map(producer).collect();
        let mut cone = Cone::default();
        // A producer comes before its consumers, so the last one has been reached by all of them.
        while let Some((id, place)) = pending.pop_last() {
            while pending.last().is_some_and(|last| last.0 == id) {
                pending.pop_last();
            }
            let before = |id: TransitionId| Cone::behind(net, net[id].inputs.iter().copied());
            let (part, first) = match net[id].role {
                Role::Step => (Part::Step(id), id),
                Role::Close(..) => {
                    let other = *net[place].producers.get(1)?;
                    let arms = [(id, before(id)?), (other, before(other)?)];
                    let first = arms[0].1.start?;
                    (Part::Merge(arms), first)
                }
                Role::Leave(_) => {
                    let test = before(id)?;
                    let enter = test.start?;
                    let repeat = *net[net[enter].outputs.first()?.place].producers.get(1)?;
                    let body = before(repeat)?;
                    (Part::Cycle(Cycle { enter, repeat, stay: body.start?, leave: id, test, body }), enter)
                }
                Role::Open(..) | Role::Stay(_) | Role::Enter(_) | Role::Repeat(_) => {
                    cone.start.replace(id).is_none().then_some(())?;
                    continue;
                }
            };
            cone.parts.push(part);
            pending.extend(net[first].inputs.iter().copied().filter_map(producer));
        }
        cone.parts.reverse();
        Some(cone)
    }
}
