//! Plays a one-safe net in one order, with every guard going both ways: the first enabled transition fires.
//!
//! Transitions may share input places only if they share all, and exactly one of their guards holds. Then no
//! firing disables a transition that could have fired, and every order gives each place the same values.

use indexmap::IndexMap;
use itertools::Itertools;
use presv_parser::tac::net::Phrase;

use super::net::{Fault, Marking, Net, Transition};

/// The most tokens in all markings together.
const MOST_TOKENS: usize = 20_000_000;
const MOST_NODES: usize = 200_000;

pub(super) struct Node {
    pub marking: Marking,
    pub step: Step,
    pub next: Vec<usize>,
}

pub(super) enum Step {
    /// Each of these has its successor, in which it fires.
    Choose(Vec<usize>),
    Fire(usize),
    End,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct State {
    marking: Marking,
    /// The places with a selector of known value. Following those gives the source's jumps back.
    known: Vec<(usize, i32)>,
    chosen: Option<usize>,
}

/// The groups of transitions of whose guards it is yet to be proved that exactly one holds.
pub(super) fn open_choices(net: &Net) -> Result<Vec<&[usize]>, Fault> {
    let mut open = Vec::new();
    for (id, transition) in net.transitions.iter().enumerate() {
        for &place in &transition.inputs {
            for other in
                net.places[place].consumers.iter().filter(|&&it| it != id).map(|&it| &net.transitions[it])
            {
                let why = match transition.guard {
                    _ if other.inputs.len() != transition.inputs.len() => "they wait for different places",
                    _ if !transition.inputs.iter().all(|it| other.inputs.contains(it)) => {
                        "they wait for different places"
                    }
                    None => "no guard decides between them",
                    Some(_) => continue,
                };
                let (other, place) = (&other.name, &net.places[place].name);
                let result = "so the result may depend on the order of firing";
                return Err(
                    transition.fault(&format!("and {other} both take from {place} and {why}, {result}"))
                );
            }
        }
        let rivals = rivals(net, id);
        if rivals[0] == id && transition.guard.is_some() && !are_opposite(net, rivals) {
            open.push(rivals);
        }
    }
    Ok(open)
}

/// Are these two, with the guards `c` and `!c`?
pub(super) fn are_opposite(net: &Net, rivals: &[usize]) -> bool {
    let guards = rivals.iter().filter_map(|&id| net.transitions[id].guard.as_ref()).collect_tuple();
    guards.is_some_and(|(a, b): (&Phrase, &Phrase)| {
        a.negated() == Some(b.value()) || b.negated() == Some(a.value())
    })
}

/// The first node is the initial marking.
pub(super) fn play(net: &Net) -> Result<Vec<Node>, Fault> {
    // Each with the node that first led to it.
    let mut seen = IndexMap::from([(State { marking: net.start(), known: Vec::new(), chosen: None }, None)]);
    let (mut nodes, mut tokens) = (Vec::<Node>::new(), 0);
    while let Some(state) = seen.get_index(nodes.len()).map(|entry| entry.0.clone()) {
        tokens += state.marking.len();
        if tokens > MOST_TOKENS || nodes.len() > MOST_NODES {
            let advice = "list the transitions of each choice and loop together";
            return Err(Fault::new("", format!("the net has too many markings; {advice}")));
        }
        let (at, step) = (nodes.len(), state.step(net));
        let after = match &step {
            Step::Choose(ids) => ids.iter().map(|&id| State { chosen: Some(id), ..state.clone() }).collect(),
            &Step::Fire(id) => vec![state.after(net, id)],
            Step::End => Vec::new(),
        };
        if after.is_empty()
            && let Some(port) = net.out_ports.iter().find(|port| !state.marking.contains(&port.place))
        {
            let before = std::iter::successors(seen[at], |&it: &usize| seen[it]);
            let fired =
                before.filter_map(|it| if let Step::Fire(id) = nodes[it].step { Some(id) } else { None });
            let sequence = net.show_sequence(&fired.collect_vec().into_iter().rev().collect_vec());
            let when = if at == 0 { "at once".to_owned() } else { format!("after firing {sequence}") };
            let place = &net.places[port.place].name;
            return Err(Fault::new(
                place,
                format!("the net may stop {when}, with no token in the out-port {place}"),
            ));
        }
        let next = after.into_iter().map(|state| {
            let entry = seen.entry(state);
            let position = entry.index();
            entry.or_insert(Some(at));
            position
        });
        nodes.push(Node { next: next.collect(), marking: state.marking, step });
    }
    Ok(nodes)
}

/// The nodes in reverse postorder, each choice's first way first.
pub(super) fn in_order(nodes: &[Node]) -> Vec<usize> {
    let (mut order, mut is_seen) = (Vec::new(), vec![false; nodes.len()]);
    let mut open = vec![(0, nodes[0].next.clone())];
    is_seen[0] = true;
    while let Some((node, rest)) = open.last_mut() {
        match rest.pop() {
            Some(next) if std::mem::replace(&mut is_seen[next], true) => {}
            Some(next) => open.push((next, nodes[next].next.clone())),
            None => {
                order.push(*node);
                open.pop();
            }
        }
    }
    order.reverse();
    order
}

fn rivals(net: &Net, id: usize) -> &[usize] {
    &net.places[net.transitions[id].inputs[0]].consumers
}

impl State {
    fn step(&self, net: &Net) -> Step {
        let Some(first) = self.chosen.or_else(|| net.enabled(&self.marking).min()) else { return Step::End };
        if self.chosen.is_some() || net.transitions[first].guard.is_none() {
            return Step::Fire(first);
        }
        let rivals = rivals(net, first);
        match self.selects(net, &net.transitions[first]).filter(|_| are_opposite(net, rivals)) {
            Some(holds) => Step::Fire(rivals[usize::from(!holds)]),
            None => Step::Choose(rivals.to_vec()),
        }
    }

    /// The value of a guard that tests a known selector.
    fn selects(&self, net: &Net, transition: &Transition) -> Option<bool> {
        let guard = transition.guard.as_ref()?;
        let (selector, number) = guard.negated().unwrap_or(guard.value()).split_once(" == ")?;
        Some((self.value(net, transition, selector)? == literal(number)?) != guard.negated().is_some())
    }

    fn value(&self, net: &Net, transition: &Transition, name: &str) -> Option<i32> {
        let place = net.input(transition, name)?;
        self.known.iter().find(|known| known.0 == place).map(|known| known.1)
    }

    fn after(&self, net: &Net, id: usize) -> State {
        let transition = &net.transitions[id];
        let selectors = transition
            .outputs
            .iter()
            .filter(|it| net.is_selector(&it.value) && net.holds(it.place) == it.value);
        let given = selectors.filter_map(|feed| {
            let value = match &transition.code {
                Some(code) if code.callee().is_some() => None,
                code if transition.targets().any(|it| it == feed.value) => literal(code.as_ref()?.value()),
                _ => self.value(net, transition, &feed.value),
            };
            Some((feed.place, value?))
        });
        let kept = self.known.iter().copied().filter(|known| !transition.inputs.contains(&known.0));
        State {
            marking: net.fire(&self.marking, id),
            known: kept.chain(given).sorted().collect(),
            chosen: None,
        }
    }
}

fn literal(text: &str) -> Option<i32> {
    text.parse().ok().filter(|number: &i32| number.to_string() == text)
}
