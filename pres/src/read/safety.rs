//! Shows that a net is one-safe in every order of firing, or finds a sequence that shows otherwise.
//!
//! Guards are left out, so every choice is free. The least relation that holds the initial marking and is
//! closed under firing holds every two places that are marked together (Kovalyov and Esparza). It takes
//! polynomial time, and is exact for free-choice nets that can always finish.

use fixedbitset::FixedBitSet;
use indexmap::IndexMap;
use itertools::Itertools;

use super::net::{Fault, Marking, Net, Transition};

/// The relation takes a bit for every two places.
const MOST_PLACES: usize = 40_000;
const MOST_MARKINGS: usize = 200_000;

/// For each place, those that may be marked with it.
pub(super) struct Concurrency(Vec<FixedBitSet>);

impl Concurrency {
    /// Fails unless the net is one-safe.
    pub fn of(net: &Net) -> Result<Concurrency, Fault> {
        let count = net.places.len();
        if count > MOST_PLACES {
            return Err(Fault::new("", format!("the net is past the limit of {MOST_PLACES} places")));
        }
        for (id, transition) in net.transitions.iter().enumerate() {
            match (transition.inputs.is_empty(), transition.outputs.first()) {
                (true, Some(output)) => return Err(unsafe_after(net, &[id, id], output.place)),
                (true, None) => return Err(transition.fault("has no input place")),
                _ if !transition.inputs.iter().all_unique() => {
                    return Err(transition.fault("takes two tokens from one place"));
                }
                _ => {}
            }
        }
        let mut relation = Concurrency(vec![FixedBitSet::with_capacity(count); count]);
        relation.close(net).map(|()| relation).map_err(|place| second_token(net, place))
    }

    /// May both be enabled at once, with tokens of their own?
    pub fn holds(&self, a: &Transition, b: &Transition) -> bool {
        a.inputs.iter().all(|&p| b.inputs.iter().all(|&q| self.0[p].contains(q)))
    }

    /// Fails with a place that may be marked with itself.
    fn close(&mut self, net: &Net) -> Result<(), usize> {
        let mut marked = FixedBitSet::with_capacity(net.places.len());
        self.mark(&net.start(), &marked)?;
        marked.extend(net.start());
        let (mut can_fire, mut grew) = (vec![false; net.transitions.len()], true);
        while std::mem::take(&mut grew) {
            for (Transition { inputs, outputs, .. }, can_fire) in net.transitions.iter().zip(&mut can_fire) {
                if !*can_fire {
                    *can_fire = inputs.iter().all(|&place| marked.contains(place))
                        && inputs.iter().tuple_combinations().all(|(&p, &q)| self.0[p].contains(q));
                    grew |= *can_fire;
                }
                if *can_fire {
                    let mut others = self.0[inputs[0]].clone();
                    inputs[1..].iter().for_each(|&place| others.intersect_with(&self.0[place]));
                    let outputs = outputs.iter().map(|feed| feed.place).collect_vec();
                    grew |= self.mark(&outputs, &others)?;
                    marked.extend(outputs);
                }
            }
        }
        Ok(())
    }

    /// Relates `places` to each other and to `others`. Says whether that is new.
    fn mark(&mut self, places: &[usize], others: &FixedBitSet) -> Result<bool, usize> {
        let mut all = others.clone();
        if let Some(&twice) = places.iter().find(|&&place| all.put(place)) {
            return Err(twice);
        }
        let mut grew = false;
        for &place in places {
            for other in all.difference(&self.0[place]).filter(|&other| other != place).collect_vec() {
                self.0[place].insert(other);
                self.0[other].insert(place);
                grew = true;
            }
        }
        Ok(grew)
    }
}

/// Fires in one order, but may leave a token in `suspect` for good, until a second one comes.
fn second_token(net: &Net, suspect: usize) -> Fault {
    // A marking, and whether the token is left; with the state before, and the transition between.
    let mut seen = IndexMap::<(Marking, bool), Option<(usize, Option<usize>)>>::new();
    seen.insert((net.start(), false), None);
    for at in 0..MOST_MARKINGS {
        let Some((marking, is_left)) = seen.get_index(at).map(|entry| entry.0.clone()) else { break };
        if let Some(twice) = marking.windows(2).find(|two| two[0] == two[1]) {
            let steps = std::iter::successors(seen[at], |&(before, _)| seen[before]);
            return unsafe_after(net, &causes(net, steps.filter_map(|step| step.1), twice[0]), twice[0]);
        }
        let inputs = |id: usize| &net.transitions[id].inputs;
        let enabled = net.enabled(&marking).filter(|&id| !is_left || !inputs(id).contains(&suspect));
        let enabled = enabled.sorted().collect_vec();
        for &id in enabled.iter().filter(|&&id| inputs(id).iter().any(|it| inputs(enabled[0]).contains(it))) {
            seen.entry((net.fire(&marking, id), is_left)).or_insert(Some((at, Some(id))));
        }
        if marking.contains(&suspect) {
            seen.entry((marking, true)).or_insert(Some((at, None)));
        }
    }
    let place = &net.places[suspect].name;
    Fault::new(place, format!("the net could not be shown to be one-safe: {place} may get a second token"))
}

/// Those firings of a sequence, given from its end, that the two tokens of `place` come from.
fn causes(net: &Net, backwards: impl Iterator<Item = usize>, place: usize) -> Vec<usize> {
    let (mut needed, mut kept) = (vec![place, place], Vec::new());
    for id in backwards {
        let (transition, before) = (&net.transitions[id], needed.len());
        for output in &transition.outputs {
            if let Some(at) = needed.iter().position(|&it| it == output.place) {
                needed.swap_remove(at);
            }
        }
        if needed.len() < before {
            needed.extend(&transition.inputs);
            kept.push(id);
        }
    }
    kept.reverse();
    kept
}

fn unsafe_after(net: &Net, sequence: &[usize], place: usize) -> Fault {
    let place = &net.places[place].name;
    let is_guarded = sequence.iter().any(|&id| net.transitions[id].guard.is_some());
    let cause = match sequence {
        [] => format!("{place} starts with two tokens"),
        _ => format!("firing {} puts a second token in {place}", net.show_sequence(sequence)),
    };
    let guards = if is_guarded { " (guards are taken to allow it)" } else { "" };
    Fault::new(place, format!("the net is not one-safe: {cause}{guards}"))
}
