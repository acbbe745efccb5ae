//! Gives each place a variable that keeps its token's value.
//!
//! That is the variable that the place holds, unless something writes that while the token waits. Then a
//! number gets a variable of its own. An array and the calls cannot be copied, so the net is refused.

use std::collections::{BTreeMap, BTreeSet};

use super::frame::Frame;
use super::net::{CALLS, CONTROL, Fault, Feed, Net, Transition, is_variable};
use super::runs::{Node, Step};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Register<'a> {
    Home(&'a str),
    Own(usize),
}

pub(super) struct Registers<'a> {
    net: &'a Net,
    frame: &'a Frame,
    pub is_moved: Vec<bool>,
    /// The variables that get a value after the start.
    pub written: BTreeSet<&'a str>,
}

impl<'a> Registers<'a> {
    pub fn assign(net: &'a Net, frame: &'a Frame, nodes: &[Node]) -> Result<Registers<'a>, Fault> {
        let mut all =
            Registers { net, frame, is_moved: vec![false; net.places.len()], written: BTreeSet::new() };
        loop {
            let before = all.is_moved.clone();
            let written = all.fill(None);
            all.written.extend(written);
            for node in nodes {
                if let Step::Fire(id) = node.step {
                    all.fire(&net.transitions[id], node)?;
                }
            }
            if all.is_moved == before {
                return Ok(all);
            }
        }
    }

    pub fn of(&self, place: usize) -> Register<'a> {
        if self.is_moved[place] { Register::Own(place) } else { Register::Home(self.net.holds(place)) }
    }

    /// The variables that its code may change.
    pub fn writes(&self, transition: &'a Transition) -> BTreeSet<&'a str> {
        let given =
            transition.outputs.iter().map(|feed| &feed.value[..]).filter(|name| self.is_touched(name));
        let is_call = self.frame.callee(transition).is_some();
        // A callee that is given an array changes it only if the net goes on with what it gives back.
        let targets = transition.targets().filter(|name| !is_call || !self.net.is_array(name));
        targets.chain(given.chain([CALLS]).filter(|_| is_call)).collect()
    }

    /// The input places whose values its code needs in the variables that they hold.
    pub fn staged(&self, transition: &'a Transition) -> Vec<usize> {
        let is_call = self.frame.callee(transition).is_some();
        let is_needed = |name: &str| {
            transition.declares.is_some()
                || (is_call && (self.is_touched(name) || transition.targets().any(|target| target == name)))
        };
        transition
            .inputs
            .iter()
            .copied()
            .filter(|&it| self.is_moved[it] && is_needed(self.net.holds(it)))
            .collect()
    }

    /// Where each output place of a transition, or else each in-port, gets its value from.
    pub fn moves(&self, transition: Option<&'a Transition>) -> Vec<(usize, Register<'a>)> {
        let net = self.net;
        let writes = transition.map(|it| self.writes(it)).unwrap_or_default();
        let source = |feed: &'a Feed| {
            let taken = transition
                .and_then(|it| net.input(it, &feed.value))
                .filter(|_| !writes.contains(&feed.value[..]));
            (feed.place, taken.map_or(Register::Home(&feed.value), |place| self.of(place)))
        };
        let feeds = transition.map_or(&net.in_ports, |it| &it.outputs);
        feeds.iter().filter(|feed| is_variable(net.holds(feed.place))).map(source).collect()
    }

    fn is_touched(&self, name: &str) -> bool {
        self.net.is_array(name) || self.frame.is_shared(self.net, name)
    }

    /// Moves the places that would bring a second value into one variable. Gives the variables that are copied into.
    fn fill(&mut self, transition: Option<&'a Transition>) -> BTreeSet<&'a str> {
        let (net, mut moves) = (self.net, self.moves(transition));
        moves.retain(|&(place, _)| !self.is_moved[place]);
        moves.sort_by_key(|&(place, source)| source != self.of(place));
        let mut filled = BTreeMap::new();
        for (place, source) in moves {
            self.is_moved[place] = *filled.entry(net.holds(place)).or_insert(source) != source;
        }
        filled.into_iter().filter(|&(name, source)| source != Register::Home(name)).map(|it| it.0).collect()
    }

    fn fire(&mut self, transition: &'a Transition, node: &Node) -> Result<(), Fault> {
        let (net, mut written) = (self.net, self.fill(Some(transition)));
        written.extend(self.writes(transition));
        written.extend(self.staged(transition).into_iter().map(|place| net.holds(place)));
        written.remove(CONTROL);
        let waiting = node
            .marking
            .iter()
            .filter(|&&it| written.contains(net.holds(it)) && !transition.inputs.contains(&it));
        for &place in waiting {
            let (name, holds) = (&net.places[place].name, net.holds(place));
            if holds == CALLS {
                return Err(transition.fault(&format!(
                    "makes a call while {name} holds `{CALLS}` too, so the order of the calls may depend on the order of firing"
                )));
            }
            if net.is_array(holds) {
                return Err(transition.fault(&format!(
                    "changes the array `{holds}` while {name} holds it too, so what is read from it may depend on the order of firing"
                )));
            }
            self.is_moved[place] = true;
        }
        self.written.extend(written);
        Ok(())
    }
}
