//! A saved net whose references are resolved and whose code is parsed. It fires as a
//! [`Petri`](crate::Petri) net does, but its variables are still names.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use presv_parser::tac::net::{Phrase, Use};

use super::file::{self, Entry, Reference};
use crate::interface::Interface;

pub(super) const CONTROL: &str = "(control)";
pub(super) const CALLS: &str = "(calls)";

const ROLES: [&str; 8] = ["step", "then", "else", "merge", "enter", "stay", "repeat", "leave"];
const TYPE_WORDS: [&str; 9] =
    ["signed", "unsigned", "char", "short", "int", "long", "float", "double", "_Bool"];

/// Why a net is refused, and a text of the file to point at.
pub(super) struct Fault {
    pub near: String,
    pub cause: String,
}

/// The marked places, in order.
pub(super) type Marking = Vec<usize>;

pub(super) struct Net {
    pub function: String,
    pub interface: Option<Interface>,
    pub places: Vec<Place>,
    pub transitions: Vec<Transition>,
    pub in_ports: Vec<Feed>,
    pub out_ports: Vec<Feed>,
    /// Of each variable whose value reaches a place, or that is declared.
    pub types: BTreeMap<String, String>,
}

pub(super) struct Place {
    pub name: String,
    pub holds: String,
    pub consumers: Vec<usize>,
}

pub(super) struct Transition {
    pub name: String,
    pub guard: Option<Phrase>,
    /// At most one of these two.
    pub code: Option<Phrase>,
    pub declares: Option<String>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<Feed>,
}

pub(super) struct Feed {
    pub place: usize,
    pub value: String,
}

impl Fault {
    pub fn new(near: &str, cause: String) -> Fault {
        Fault { near: near.to_owned(), cause }
    }
}

impl Net {
    pub fn new(entry: Entry) -> Result<Net, Fault> {
        let named = |name: &Option<String>, letter: char, position: usize| match name {
            Some(name) => name.replace(char::is_control, " "),
            None => format!("{letter}{position}"),
        };
        let (mut places, mut positions, mut types) = (Vec::new(), BTreeMap::new(), BTreeMap::new());
        for (position, place) in entry.places.iter().enumerate() {
            let (name, holds) =
                (named(&place.name, 'p', position), place.holds.as_deref().unwrap_or(CONTROL));
            if positions.insert(name.clone(), position).is_some() {
                return Err(Fault::new(&name, format!("two places are named `{name}`")));
            }
            if let Some(ty) = place.ty.as_ref().filter(|_| is_variable(holds))
                && let Some(other) = types.insert(holds.to_owned(), ty.clone()).filter(|other| other != ty)
            {
                return Err(Fault::new(
                    ty,
                    format!("`{holds}` has the type `{ty}` in {name}, and `{other}` before"),
                ));
            }
            places.push(Place { name, holds: holds.to_owned(), consumers: Vec::new() });
        }
        for place in places.iter().filter(|place| is_variable(&place.holds)) {
            types.entry(place.holds.clone()).or_insert_with(|| "int".to_owned());
        }
        let resolve = |reference: &Reference| {
            let (found, text) = match reference {
                Reference::Position(at) => (Some(*at).filter(|&at| at < places.len()), at.to_string()),
                Reference::Name(name) => (positions.get(name).copied(), name.clone()),
            };
            found.ok_or_else(|| Fault::new(&text, format!("there is no place {text}")))
        };
        let feed = |feed: &file::Feed| {
            let (place, value) = match feed {
                file::Feed::Bare(place) => (resolve(place)?, None),
                file::Feed::Listed { place, value } => (resolve(place)?, value.clone()),
            };
            let value = value.filter(|it| !it.is_empty()).unwrap_or_else(|| places[place].holds.clone());
            Ok::<_, Fault>(Feed { place, value })
        };
        let feeds = |all: &[file::Feed]| all.iter().map(&feed).collect::<Result<Vec<_>, _>>();
        let mut transitions = Vec::new();
        for (position, listed) in entry.transitions.iter().enumerate() {
            let inputs = listed.inputs.iter().map(&resolve).collect::<Result<_, _>>()?;
            let (name, outputs) = (named(&listed.name, 't', position), feeds(&listed.outputs)?);
            let bare = Transition { name, guard: None, code: None, declares: None, inputs, outputs };
            transitions.push(bare.with_code(listed, &mut types)?);
        }
        let (in_ports, out_ports) = (feeds(&entry.in_ports)?, feeds(&entry.out_ports)?);
        for feed in transitions.iter().flat_map(|it| &it.outputs).chain(&in_ports).chain(&out_ports) {
            if let Some(ty) =
                types.get(&places[feed.place].holds).cloned().filter(|_| is_variable(&feed.value))
            {
                types.entry(feed.value.clone()).or_insert(ty);
            }
        }
        for (position, transition) in transitions.iter().enumerate() {
            transition.inputs.iter().for_each(|&place| places[place].consumers.push(position));
        }
        let (function, interface) = (entry.function, entry.interface);
        Ok(Net { function, interface, places, transitions, in_ports, out_ports, types })
    }

    /// Refuses a net in which code or an arc names a value that no token brings.
    pub fn check_bindings(&self) -> Result<(), Fault> {
        for transition in &self.transitions {
            let held = transition.inputs.iter().map(|&place| self.holds(place));
            if let Some(twice) = held.filter(|&holds| holds != CONTROL).duplicates().next() {
                return Err(transition.fault(&format!("takes two tokens that hold `{twice}`")));
            }
            let extents = transition.declares.as_ref().map(|var| self.extents(var)).transpose()?;
            let mut reads =
                transition.guard.iter().chain(&transition.code).flat_map(Phrase::names).collect_vec();
            reads.extend(extents.iter().flat_map(|it| it.names().skip(1)));
            reads.retain(|&(name, how)| match how {
                Use::Read => !matches!(name, "inf" | "NaN"),
                Use::Stored => true,
                Use::Assigned | Use::Addressed => self.is_array(name),
            });
            let is_made =
                |name: &&str| *name == CONTROL || transition.targets().any(|target| target == *name);
            let given = transition.outputs.iter().map(|feed| &feed.value[..]).filter(|name| !is_made(name));
            let mut needed = reads.iter().map(|read| read.0).chain(given);
            if let Some(name) = needed.find(|name| self.input(transition, name).is_none()) {
                return Err(
                    transition.fault(&format!("needs `{name}`, which none of its input places holds"))
                );
            }
        }
        let arriving = self.transitions.iter().flat_map(|it| &it.outputs).chain(&self.in_ports);
        let arriving = arriving.map(|feed| (feed, &feed.value[..], self.holds(feed.place)));
        let leaving = self.out_ports.iter().map(|feed| (feed, self.holds(feed.place), &feed.value[..]));
        for (feed, from, to) in arriving.chain(leaving) {
            let are_scalars = [from, to].iter().all(|name| is_variable(name) && !self.is_array(name));
            if from != to && to != CONTROL && !are_scalars {
                let place = &self.places[feed.place].name;
                let cause =
                    format!("at {place}, `{from}` cannot become `{to}`: only a number may change its name");
                return Err(Fault::new(place, cause));
            }
        }
        match self.out_ports.iter().map(|port| &port.value).filter(|it| *it != CONTROL).duplicates().next() {
            Some(name) => Err(Fault::new(name, format!("`{name}` has two out-ports"))),
            None => Ok(()),
        }
    }

    pub fn holds(&self, place: usize) -> &str {
        &self.places[place].holds
    }

    pub fn input(&self, transition: &Transition, name: &str) -> Option<usize> {
        transition.inputs.iter().copied().find(|&place| self.holds(place) == name)
    }

    pub fn is_array(&self, name: &str) -> bool {
        self.types.get(name).is_some_and(|ty| ty.contains('['))
    }

    /// Is it a variable with which presv's nets say where a jump leads?
    pub fn is_selector(&self, name: &str) -> bool {
        matches!(stem(name), "next" | "entry") && self.types.get(name).is_some_and(|ty| ty == "int")
    }

    pub fn has_out_port(&self, name: &str) -> bool {
        self.out_ports.iter().any(|port| port.value == name)
    }

    pub fn declared(&self) -> BTreeSet<&str> {
        self.transitions.iter().filter_map(|it| it.declares.as_deref()).collect()
    }

    /// The stated extents of a variable, as the subscripts of `_`.
    pub fn extents(&self, name: &str) -> Result<Phrase, Fault> {
        let (ty, extents) = (&self.types[name], split_type(&self.types[name]).1);
        let extents = Phrase::expression(&format!("_{}", extents.strip_prefix("[]").unwrap_or(extents)));
        extents
            .map_err(|_| Fault::new(ty, format!("the extents of `{name}`, of type `{ty}`, cannot be read")))
    }

    /// Declares `spelt` with the type of the variable `name`.
    pub fn declaration(
        &self,
        name: &str,
        spelt: &str,
        spell: impl Fn(&str) -> String,
    ) -> Result<String, Fault> {
        let (ty, (cell, extents)) = (&self.types[name], split_type(&self.types[name]));
        if cell.is_empty() || !cell.split_whitespace().all(|word| TYPE_WORDS.contains(&word)) {
            return Err(Fault::new(
                ty,
                format!("`{name}` is a `{ty}`, which is no number and no array of numbers"),
            ));
        }
        let open = if extents.starts_with("[]") { "[]" } else { "" };
        let stated = self.extents(name)?.renamed(|it, _| if it == "_" { String::new() } else { spell(it) });
        Ok(format!("{cell} {spelt}{open}{stated}"))
    }

    /// The transitions whose input places all have a token, whatever their guards say.
    pub fn enabled<'a>(&'a self, marking: &'a Marking) -> impl Iterator<Item = usize> + 'a {
        marking.iter().flat_map(move |&place| {
            self.places[place].consumers.iter().copied().filter(move |&id| {
                let inputs = &self.transitions[id].inputs;
                inputs[0] == place && inputs.iter().all(|input| marking.binary_search(input).is_ok())
            })
        })
    }

    /// The next marking. A place with two tokens is in it twice.
    pub fn fire(&self, marking: &Marking, id: usize) -> Marking {
        let Transition { inputs, outputs, .. } = &self.transitions[id];
        let kept = marking.iter().copied().filter(|place| !inputs.contains(place));
        kept.chain(outputs.iter().map(|feed| feed.place)).sorted().collect()
    }

    pub fn start(&self) -> Marking {
        self.in_ports.iter().map(|port| port.place).sorted().collect()
    }

    pub fn show_sequence(&self, sequence: &[usize]) -> String {
        sequence.iter().map(|&id| &self.transitions[id].name).join(", ")
    }
}

impl Transition {
    fn with_code(
        mut self,
        listed: &file::Transition,
        types: &mut BTreeMap<String, String>,
    ) -> Result<Self, Fault> {
        let [guard, function] = [&listed.guard, &listed.function]
            .map(|code| code.as_ref().map(|code| code.text().trim()).filter(|text| !text.is_empty()));
        let name = self.name.clone();
        let is_region = |text: &str| text.contains("affine region(") && Phrase::statement(text).is_err();
        if function.is_some_and(is_region) || listed.role.as_ref().is_some_and(|it| !ROLES.contains(&&it[..]))
        {
            let advice = "save the net again with `presv model --expand`, and fold nothing";
            let cause = format!("{name} is a folded region, whose code the file does not hold; {advice}");
            return Err(Fault::new(function.unwrap_or(&name), cause));
        }
        let unread =
            |text: &str, why: String| Fault::new(text, format!("the code of {name} cannot be read: {why}"));
        self.guard =
            guard.map(|text| Phrase::expression(text).map_err(|why| unread(text, why))).transpose()?;
        let Some(text) = function else { return Ok(self) };
        let after = |word: &str| text.strip_prefix(word).filter(|rest| !rest.starts_with('='));
        if let Some((var, ty)) = after("declare ").and_then(|rest| rest.split_once(':')) {
            types.entry(var.trim().to_owned()).or_insert_with(|| ty.trim().to_owned());
            self.declares = Some(var.trim().to_owned());
        } else if after("retire ").is_none() {
            self.code = Some(Phrase::statement(text).map_err(|why| unread(text, why))?);
        }
        Ok(self)
    }

    /// What its code declares, assigns or takes the address of.
    pub fn targets(&self) -> impl Iterator<Item = &str> {
        let named = self.code.iter().flat_map(Phrase::names).filter(|name| name.1 != Use::Read);
        named.map(|name| name.0).chain(self.declares.as_deref())
    }

    pub fn fault(&self, predicate: &str) -> Fault {
        let near = self.code.as_ref().or(self.guard.as_ref()).map_or(&self.name[..], Phrase::text);
        Fault::new(near, format!("{} {predicate}", self.name))
    }
}

pub(super) fn is_variable(holds: &str) -> bool {
    holds != CONTROL && holds != CALLS
}

/// `i`, for `i` and for its namesake `i.2`.
pub(super) fn stem(name: &str) -> &str {
    name.rsplit_once('.').filter(|parts| parts.1.parse::<u32>().is_ok()).map_or(name, |parts| parts.0)
}

/// The type of a cell, and the extents.
pub(super) fn split_type(ty: &str) -> (&str, &str) {
    let (cell, extents) = ty.split_at(ty.find('[').unwrap_or(ty.len()));
    (cell.trim(), extents)
}
