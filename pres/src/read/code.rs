//! Writes the runs of a net as a function in three-address code.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use presv_parser::tac::net::{Phrase, Use, escaped};

use super::frame::{Frame, Origin, parameters, plain};
use super::net::{CALLS, Fault, Net, Transition, is_variable};
use super::registers::{Register, Registers};
use super::runs::{self, Node, Step};

pub(super) struct Line {
    pub text: String,
    pub transition: Option<usize>,
    /// Of a call: the variables that the net takes it to leave alone.
    pub spared: Option<Vec<String>>,
}

pub(super) struct Code {
    pub prototypes: Vec<String>,
    pub lines: Vec<Line>,
    /// The name in the code of each variable of the net.
    pub homes: BTreeMap<String, String>,
    pub written: BTreeSet<String>,
}

struct Writer<'a> {
    net: &'a Net,
    frame: &'a Frame,
    registers: Registers<'a>,
    names: BTreeMap<Register<'a>, String>,
    lines: Vec<Line>,
    transition: Option<usize>,
    temporaries: usize,
}

pub(super) fn function(net: &Net, frame: &Frame) -> Result<Code, Fault> {
    let prototypes = prototypes(net, frame)?;
    let nodes = runs::play(net)?;
    let registers = Registers::assign(net, frame, &nodes)?;
    let (names, lines) = Default::default();
    let mut writer = Writer { net, frame, registers, names, lines, transition: None, temporaries: 0 };
    let scop = |word: &str| frame.interface.scop.then(|| format!("  #pragma {word}"));
    writer.line(frame.interface.signature.replace(['\n', '\r'], " "));
    writer.line("{".to_owned());
    writer.declare()?;
    scop("scop").into_iter().for_each(|line| writer.line(line));
    writer.give(None);
    writer.body(&nodes);
    writer.transition = None;
    scop("endscop").into_iter().chain(["}".to_owned()]).for_each(|line| writer.line(line));
    let homes = writer.names.into_iter().filter_map(|(register, name)| match register {
        Register::Home(variable) => Some((variable.to_owned(), name)),
        Register::Own(_) => None,
    });
    let written = writer.registers.written.into_iter().map(str::to_owned).collect();
    Ok(Code { prototypes, lines: writer.lines, homes: homes.collect(), written })
}

/// Two functions: one counts the guards of these transitions that hold, and the other gives 1.
pub(super) fn count_of_guards(net: &Net, rivals: &[usize]) -> Result<[String; 2], Fault> {
    let held = net.transitions[rivals[0]].inputs.iter().map(|&place| net.holds(place));
    let variables: BTreeMap<_, _> = held.filter(|name| is_variable(name)).map(|name| (name, net)).collect();
    let spell = |name: &str, _: Use| if variables.contains_key(name) { plain(name) } else { constant(name) };
    let guards = rivals.iter().filter_map(|&id| net.transitions[id].guard.as_ref());
    let count = guards.map(|guard| format!("(({}) ? 1 : 0)", guard.renamed(spell))).join(" + ");
    let parameters = parameters(&variables)?;
    Ok([count, "1".to_owned()]
        .map(|value| format!("int true_guards ({parameters})\n{{\n  return {value};\n}}\n")))
}

/// Of the callees that the interface lacks. Their results have the types of the variables that get them.
fn prototypes(net: &Net, frame: &Frame) -> Result<Vec<String>, Fault> {
    let mut prototypes = BTreeMap::new();
    for transition in &net.transitions {
        let (Some(code), takes_calls) = (&transition.code, net.input(transition, CALLS).is_some()) else {
            continue;
        };
        let Some(callee) = frame.callee(transition) else {
            if let Some(name) = code.callee().filter(|_| takes_calls && transition.guard.is_none()) {
                return Err(transition.fault(&format!(
                    "takes `{CALLS}`, but `{name}` is an operator unless a prototype declares it"
                )));
            }
            continue;
        };
        if !takes_calls {
            let result = "so the order of the calls may depend on the order of firing";
            return Err(
                transition.fault(&format!("calls `{callee}` without taking the token `{CALLS}`, {result}"))
            );
        }
        let target = code.names().find(|&(name, how)| how == Use::Assigned && net.types.contains_key(name));
        if let Some((name, _)) = target.filter(|_| !frame.declares_function(callee)) {
            prototypes.entry(callee).or_insert(net.declaration(name, callee, plain)? + " ();");
        }
    }
    Ok(prototypes.into_values().collect())
}

/// The only names that need no token.
fn constant(name: &str) -> String {
    if name == "inf" { "Inf" } else { "Nan" }.to_owned()
}

impl<'a> Writer<'a> {
    fn line(&mut self, text: String) {
        self.lines.push(Line { text, transition: self.transition, spared: None });
    }

    fn statement(&mut self, text: String) {
        let name = self.transition.map(|id| format!("  // {}", self.net.transitions[id].name));
        self.line(format!("  {text}{}", name.unwrap_or_default()));
    }

    /// It has the type of the value that it gets.
    fn temporary(&mut self) -> String {
        self.temporaries += 1;
        format!("_{}", self.temporaries)
    }

    fn declare(&mut self) -> Result<(), Fault> {
        let (net, frame) = (self.net, self.frame);
        let callees = net.transitions.iter().filter_map(|it| frame.callee(it));
        let wholes = frame.outer.values().flat_map(|spelt| spelt.split('.').next());
        let mut taken: BTreeSet<_> = callees.chain(wholes).map(str::to_owned).collect();
        taken.extend(frame.parameters.iter().cloned());
        self.names.extend(frame.outer.iter().map(|(name, spelt)| (Register::Home(name), spelt.clone())));
        let locals = net.types.keys().filter(|name| !frame.outer.contains_key(*name));
        let mut locals = locals.map(|name| (Register::Home(name), &name[..], plain(name))).collect_vec();
        for place in self.registers.is_moved.iter().positions(|&it| it) {
            let name = plain(&format!("{}_{}", net.holds(place), net.places[place].name));
            locals.push((Register::Own(place), net.holds(place), name));
        }
        for (register, _, name) in &mut locals {
            while !taken.insert(name.clone()) {
                name.push('_');
            }
            self.names.insert(*register, name.clone());
        }
        for (_, variable, name) in locals {
            let spell = |size: &str| self.home(size).unwrap_or_else(|| escaped(size));
            let declaration = net.declaration(variable, &name, spell)?;
            self.statement(declaration + ";");
        }
        Ok(())
    }

    fn home(&self, name: &str) -> Option<String> {
        let names: &BTreeMap<Register, String> = &self.names;
        names.get(&Register::Home(name)).cloned()
    }

    fn body(&mut self, nodes: &[Node]) {
        let order = runs::in_order(nodes);
        let falls_through = |at: usize| {
            let node = &nodes[order[at]];
            matches!(node.step, Step::Fire(_)) && order.get(at + 1) == node.next.first()
        };
        let jumps = (0..order.len()).filter(|&at| !falls_through(at));
        let targets: BTreeSet<_> = jumps.flat_map(|at| &nodes[order[at]].next).collect();
        for (at, &id) in order.iter().enumerate() {
            let node = &nodes[id];
            self.transition = match &node.step {
                Step::Choose(rivals) => Some(rivals[0]),
                &Step::Fire(id) => Some(id),
                Step::End => None,
            };
            if targets.contains(&id) {
                self.line(format!("<bb{id}>:"));
            }
            match &node.step {
                Step::Choose(rivals) => self.choose(rivals, &node.next),
                &Step::Fire(id) => self.fire(id, node),
                Step::End => self.end(id),
            }
            if let Some(next) = node.next.last().filter(|_| !falls_through(at)) {
                self.line(format!("  goto <bb{next}>;"));
            }
        }
    }

    /// Jumps for all but the last.
    fn choose(&mut self, rivals: &[usize], next: &[usize]) {
        let net = self.net;
        let guards = rivals.iter().map(|&id| &net.transitions[id]);
        let guards = guards.filter_map(|it| Some(self.spell(it, it.guard.as_ref()?, &[], ""))).collect_vec();
        // Each guard is evaluated, and may trap.
        for guard in guards.iter().filter(|_| !runs::are_opposite(net, rivals)) {
            let unused = self.temporary();
            self.statement(format!("{unused} = ({guard}) ? 1 : 0;"));
        }
        for (guard, next) in guards.iter().zip(&next[..next.len() - 1]) {
            self.statement(format!("if ({guard}) goto <bb{next}>;"));
        }
    }

    fn fire(&mut self, id: usize, node: &Node) {
        let (net, frame) = (self.net, self.frame);
        let transition = &net.transitions[id];
        let staged = self.registers.staged(transition);
        self.copy(
            staged.iter().map(|&place| (Register::Home(net.holds(place)), Register::Own(place))).collect(),
        );
        if let Some(name) = transition.declares.as_ref().and_then(|name| self.home(name)) {
            self.statement(format!("#pragma declare({name})"));
        }
        if let Some(code) = &transition.code {
            let unused = self.temporary();
            self.statement(self.spell(transition, code, &staged, &unused) + ";");
        }
        if frame.callee(transition).is_some() {
            let is_kept = |name: &str| {
                node.marking.iter().any(|&it| {
                    !transition.inputs.contains(&it) && self.registers.of(it) == Register::Home(name)
                })
            };
            let is_spared = |name: &&String| match net.input(transition, name) {
                Some(_) => is_kept(name),
                // Only a net with an interface says that its arrays are open to callees.
                None => frame.is_shared(net, name) && (frame.origin == Origin::Own || !net.is_array(name)),
            };
            let spared = net.types.keys().filter(is_spared).cloned().collect();
            if let Some(line) = self.lines.last_mut() {
                line.spared = Some(spared);
            }
        }
        self.give(Some(transition));
    }

    /// The code over the variables that keep its tokens. `unused` gets a value that reaches no place.
    fn spell(&self, transition: &Transition, code: &Phrase, staged: &[usize], unused: &str) -> String {
        code.renamed(|name, how| match self.net.input(transition, name) {
            Some(place) if how == Use::Read && !staged.contains(&place) => {
                self.names[&self.registers.of(place)].clone()
            }
            None if how == Use::Read => constant(name),
            _ => self.home(name).unwrap_or_else(|| unused.to_owned()),
        })
    }

    fn give(&mut self, transition: Option<&'a Transition>) {
        let moves = self.registers.moves(transition).into_iter();
        self.copy(moves.map(|(place, source)| (self.registers.of(place), source)).collect());
    }

    fn end(&mut self, id: usize) {
        let (net, interface) = (self.net, &self.frame.interface);
        let ports = net.out_ports.iter().filter(|port| is_variable(&port.value));
        self.copy(ports.map(|port| (Register::Home(&port.value), self.registers.of(port.place))).collect());
        if let Some(halted) = interface.halted.as_ref().and_then(|name| self.home(name)) {
            self.statement(format!("if (!{halted}) goto <L{id}>;"));
            self.statement("#pragma halt".to_owned());
            self.line(format!("<L{id}>:"));
        }
        let result = interface.result.as_ref().and_then(|name| self.home(name));
        self.statement(result.map_or("return;".to_owned(), |result| format!("return {result};")));
    }

    /// Makes all these copies, each to the first register from the second, as if at once.
    fn copy(&mut self, mut copies: BTreeMap<Register<'a>, Register<'a>>) {
        copies.retain(|to, from| to != from);
        let mut statements = Vec::new();
        for (to, from) in &copies {
            let mut value = self.names[from].clone();
            if copies.contains_key(from) {
                let saved = self.temporary();
                self.statement(format!("{saved} = {value};"));
                value = saved;
            }
            statements.push(format!("{} = {value};", self.names[to]));
        }
        statements.into_iter().for_each(|statement| self.statement(statement));
    }
}
