//! Removes the transitions that only pass tokens on, and their input places.
//!
//! A [`Net`] starts and ends each subnet with such a transition, which suits a checker. Where it
//! synchronises nothing that the next transition does not, its producers can feed its outputs
//! directly, as in nets drawn by hand. The token game gives the same results.

use itertools::Itertools;
use presv_ir::InstrKind;

use crate::{Action, Holds, Item, Net, Output, Petri, Place, PlaceId, Port, Role, Transition, TransitionId};

impl Net {
    /// The smallest form of the net. A guard with a single assignment behind it becomes one transition.
    pub fn contracted(&self) -> Petri {
        self.contraction().0
    }

    /// [`Net::contracted`], and which transitions of this net it has.
    pub(crate) fn contraction(&self) -> (Petri, Vec<TransitionId>) {
        let mut bypass = Bypass {
            net: self,
            dropped: self.transition_ids().map(|id| self.only_copies(id)).collect(),
            ends: vec![None; self.places.len()],
        };
        let mut transitions: Vec<_> = self.transition_ids().map(|id| bypass.transition(id)).collect();
        let in_ports = self
            .in_ports
            .iter()
            .flat_map(|port| bypass.follow(Output { place: port.place, from: port.holds }));
        let in_ports = in_ports.map(|output| Port { place: output.place, holds: output.from }).collect();
        let arms = self
            .conditionals
            .iter()
            .flat_map(|it| [&it.then, &it.otherwise])
            .map(|arm| (arm.open, &arm.subnet));
        for (guard, subnet) in arms.chain(self.loops.iter().map(|it| (it.stay, &it.body))) {
            if let [Item::Step(step)] = subnet[..] {
                fuse(self, &mut transitions, guard, step);
            }
        }
        let kept = transitions.iter().positions(Option::is_some).map(TransitionId::new).collect();
        (renumbered(self, transitions.into_iter().flatten().collect(), in_ports).0, kept)
    }

    fn only_copies(&self, id: TransitionId) -> bool {
        let transition = &self[id];
        let is_one_to_one = || {
            transition.inputs.iter().all(|&place| self[place].holds != Holds::Control)
                && transition.outputs.iter().all(|output| output.from != Holds::Control)
        };
        match transition.role {
            Role::Step | Role::Open(..) | Role::Stay(_) | Role::Leave(_) => false,
            _ if transition.inputs.len() == 1 => true,
            // The loop's guard then waits for all that this transition did.
            Role::Enter(it) | Role::Repeat(it) => self[it].test.is_empty() && is_one_to_one(),
            // A later write in place, or a call, may take any one result as a sign that the arm is done.
            Role::Close(it, _) => {
                let (first, last) = (self[it].then.open, self[it].otherwise.close);
                let next_loop = self.loops.get(self.loops.partition_point(|it| it.enter < first));
                let is_ordered =
                    |holds| !matches!(holds, Holds::Var(var) if self.in_place.binary_search(&var).is_err());
                next_loop.is_none_or(|it| it.enter > last)
                    && !self[first].inputs.iter().any(|&place| is_ordered(self[place].holds))
                    && is_one_to_one()
            }
        }
    }
}

struct Bypass<'a> {
    net: &'a Net,
    dropped: Vec<bool>,
    /// For each input of a dropped transition, the kept places that its token leads to.
    ends: Vec<Option<Vec<Output>>>,
}

impl Bypass<'_> {
    fn transition(&mut self, id: TransitionId) -> Option<Transition> {
        let transition = &self.net[id];
        (!self.dropped[id.index()]).then(|| Transition {
            outputs: transition.outputs.iter().flat_map(|&output| self.follow(output)).collect(),
            ..transition.clone()
        })
    }

    fn follow(&mut self, output: Output) -> Vec<Output> {
        let place = &self.net[output.place];
        let Some(&copier) = place.consumers.first().filter(|id| self.dropped[id.index()]) else {
            return vec![output];
        };
        if self.ends[output.place.index()].is_none() {
            let onward = self.net[copier]
                .outputs
                .iter()
                .filter(|next| [place.holds, Holds::Control].contains(&next.from));
            self.ends[output.place.index()] = Some(onward.flat_map(|&next| self.follow(next)).collect());
        }
        let ends = self.ends[output.place.index()].iter().flatten();
        ends.map(|&end| if end.from == Holds::Control { end } else { Output { from: output.from, ..end } })
            .collect()
    }
}

/// Moves the action of `step` into `guard`, unless a variable would then mean two values.
fn fuse(net: &Net, transitions: &mut [Option<Transition>], guard: TransitionId, step: TransitionId) {
    let (Some(Action::Instr(instr)), Ok([Some(first), second])) =
        (&net[step].action, transitions.get_disjoint_mut([guard.index(), step.index()]))
    else {
        return;
    };
    let (feeding, others): (Vec<Output>, Vec<_>) =
        first.outputs.iter().partition(|output| net[output.place].consumers == [step]);
    let fits = matches!(instr.kind, InstrKind::Assign { .. })
        && feeding.iter().all(|output| output.from == net[output.place].holds)
        && others.iter().all(|output| output.from.var() != instr.target());
    if let Some(second) = second.take_if(|_| fits) {
        (first.action, first.writes) = (second.action, second.writes);
        first.outputs = [second.outputs, others].concat();
    }
}

/// The net with these transitions and only the places that it then uses, and their ids in `net`.
pub(crate) fn renumbered(
    net: &Petri,
    mut transitions: Vec<Transition>,
    mut in_ports: Vec<Port>,
) -> (Petri, Vec<PlaceId>) {
    let mut out_ports = net.out_ports.clone();
    let (mut places, mut kept, mut numbers) = (Vec::new(), Vec::new(), vec![None; net.places.len()]);
    let mut renumber = |place: &mut PlaceId| {
        *place = *numbers[place.index()].get_or_insert_with(|| {
            places.push(Place { holds: net[*place].holds, producers: Vec::new(), consumers: Vec::new() });
            kept.push(*place);
            PlaceId::new(places.len() - 1)
        });
    };
    in_ports.iter_mut().for_each(|port| renumber(&mut port.place));
    for transition in &mut transitions {
        transition.inputs.iter_mut().for_each(&mut renumber);
        transition.outputs.iter_mut().for_each(|output| renumber(&mut output.place));
    }
    out_ports.iter_mut().for_each(|port| renumber(&mut port.place));
    for (position, transition) in transitions.iter().enumerate() {
        let id = TransitionId::new(position);
        transition.inputs.iter().for_each(|place| places[place.index()].consumers.push(id));
        transition.outputs.iter().for_each(|output| places[output.place.index()].producers.push(id));
    }
    (Petri { places, transitions, in_ports, out_ports, ..net.clone() }, kept)
}
