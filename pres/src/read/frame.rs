//! The function that a net is the body of, and what each of the net's variables is in it.
//!
//! A net without an interface takes that of the other side, and its ports are their namesakes there. If
//! neither side has one, the ports of both are the parameters, and each array is a value of its own.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use presv_ir::{FunctionId, Program, Scalar, Storage, Type, VarId};
use presv_parser::tac::net::{self as code, FIRST_LINE, escaped};

use super::net::{CALLS, Fault, Net, Transition, is_variable, split_type, stem};
use crate::interface::Interface;

/// Whose interface it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    Own,
    Borrowed,
    Joint,
}

pub(super) struct Frame {
    pub interface: Interface,
    pub origin: Origin,
    /// The interface, with an empty body.
    skeleton: Program,
    /// How the interface spells each variable of the net that is no local.
    pub outer: BTreeMap<String, String>,
    pub parameters: BTreeSet<String>,
}

impl Frame {
    pub fn new(net: &Net, mut interface: Interface, origin: Origin) -> Result<Frame, Fault> {
        let Interface { declarations, signature, .. } = &interface;
        let refused =
            |why: String| Fault::new(signature, format!("the interface of `{}` {why}", net.function));
        let text = format!("{FIRST_LINE}\n{}\n{signature}\n{{\n}}\n", declarations.join("\n"));
        let skeleton = code::parse("", &text).map_err(|error| match error {
            presv_parser::Error::Invalid { cause, .. } => refused(format!("cannot be read: {cause}")),
            other => refused(other.to_string()),
        })?;
        let id = skeleton.defined_functions().exactly_one().ok();
        let id = id.filter(|&id| skeleton[id].name == net.function && !signature.contains(['{', ';']));
        let id =
            id.ok_or_else(|| refused("must have the signature of that function, and no code".to_owned()))?;
        let parameters = skeleton[id].parameters.iter().map(|&var| escaped(&skeleton[var].name)).collect();
        if interface.names.is_none() && skeleton[id].result != Type::Void {
            interface.result = interface.result.take().or_else(|| last_out_port(net, "result"));
        }
        if interface.names.is_none() {
            interface.halted = interface.halted.take().or_else(|| halted(net));
        }
        let has_port = |name: &String| net.has_out_port(name) && is_variable(name);
        if !interface.halted.iter().all(has_port)
            || (skeleton[id].result != Type::Void && !interface.result.as_ref().is_some_and(has_port))
        {
            return Err(Fault::new("out", format!("`{}` has no out-port for its `result`", net.function)));
        }
        let outer = interface.names.clone().unwrap_or_default();
        let mut frame = Frame { interface, origin, skeleton, outer, parameters };
        if frame.interface.names.is_none() {
            frame.find_namesakes(net, id)?;
        }
        let is_name =
            |spelt: &str| code::Phrase::expression(spelt).is_ok_and(|it| it.names().any(|it| it.0 == spelt));
        if let Some((name, spelt)) = frame.outer.iter().find(|it| !is_name(it.1)) {
            return Err(Fault::new(spelt, format!("`{name}` stands for `{spelt}`, which is no name")));
        }
        if let Some(twice) = frame.outer.values().duplicates().next() {
            return Err(Fault::new(twice, format!("two variables stand for `{twice}`")));
        }
        frame.check_types(net, id).map(|()| frame)
    }

    /// Does it outlive a call of the function?
    pub fn is_shared(&self, net: &Net, name: &str) -> bool {
        self.outer.get(name).is_some_and(|spelt| net.is_array(name) || !self.parameters.contains(spelt))
    }

    /// Is it the returned value, or whether a call stopped the program?
    pub fn is_ending(&self, name: &str) -> bool {
        [&self.interface.result, &self.interface.halted].iter().any(|it| it.as_deref() == Some(name))
    }

    pub fn declares_function(&self, name: &str) -> bool {
        self.skeleton.function_named(name).is_some()
    }

    /// The function that it calls, unless that is an operator.
    pub fn callee<'a>(&self, transition: &'a Transition) -> Option<&'a str> {
        let has_prototype =
            |name| self.skeleton.function_named(name).is_some_and(|id| self.skeleton[id].body.is_none());
        transition.code.as_ref()?.callee().filter(|&name| !code::is_pure(name) || has_prototype(name))
    }

    fn variables(&self, id: FunctionId) -> impl Iterator<Item = (VarId, String)> {
        let program = &self.skeleton;
        let statics = program.var_ids().filter(|&var| program[var].is_static());
        program[id].parameters.iter().copied().chain(statics).map(|var| match program[var].storage {
            Storage::Static(owner) => {
                (var, format!("{}.{}", escaped(&program[owner].name), escaped(&program[var].name)))
            }
            _ => (var, escaped(&program[var].name)),
        })
    }

    fn find_namesakes(&mut self, net: &Net, id: FunctionId) -> Result<(), Fault> {
        let (declared, variables) = (net.declared(), self.variables(id).collect_vec());
        let ports = net.in_ports.iter().chain(&net.out_ports).map(|port| &port.value[..]);
        for name in ports.filter(|name| is_variable(name) && !declared.contains(name)) {
            let namesake = variables.iter().find_map(|(var, spelt)| {
                let members = name.strip_prefix(&self.skeleton[*var].name)?;
                (members.is_empty() || (members.starts_with('.') && stem(name) == name))
                    .then(|| format!("{spelt}{members}"))
            });
            match namesake {
                _ if self.is_ending(name) => {}
                Some(spelt) => _ = self.outer.insert(name.to_owned(), spelt),
                None if inputs(net).contains(name) => {
                    let cause = format!(
                        "the input `{name}` is no parameter or global of `{}`",
                        self.interface.signature
                    );
                    return Err(Fault::new(name, cause));
                }
                None => {}
            }
        }
        Ok(())
    }

    /// The interface gives a variable its type, so the places must not give it another.
    fn check_types(&self, net: &Net, id: FunctionId) -> Result<(), Fault> {
        let variables = self.variables(id).collect_vec();
        for (name, spelt) in &self.outer {
            let var = variables.iter().find(|it| it.1 == *spelt);
            let Some((ours, &(var, _))) = net.types.get(name).zip(var) else { continue };
            let ty = match self.skeleton[var].ty.clone() {
                Type::Pointer(element) => Type::Array { element, extent: None },
                ty => ty,
            };
            let theirs = self.skeleton.show_type(&ty);
            let rows = |ty: &str| ty.split_once(']').map(|parts| parts.1.replace(' ', ""));
            let fits = cell(ours) == cell(&theirs)
                && ty.is_array() == net.is_array(name)
                && (self.origin != Origin::Borrowed || rows(ours) == rows(&theirs));
            if !fits && matches!(ty.innermost(), Type::Scalar(_)) {
                let cause = format!(
                    "`{name}` is a `{ours}` in the net, and a `{theirs}` in the function's declarations"
                );
                return Err(Fault::new(ours, cause));
            }
        }
        Ok(())
    }
}

/// The interface of `net`, when neither it nor `other` has one.
pub(super) fn joint(net: &Net, other: &Net) -> Result<Interface, Fault> {
    let (ours, theirs) = (inputs(net), inputs(other));
    if let Some((a, b)) = ours.difference(&theirs).next().zip(theirs.difference(&ours).next()) {
        let advice = "without an interface, inputs are paired by name";
        return Err(Fault::new(
            a,
            format!("only this net has the input `{a}`, and only the other has `{b}`; {advice}"),
        ));
    }
    let recursion =
        |it: &&Transition| it.code.as_ref().and_then(|code| code.callee()) == Some(&net.function[..]);
    if let Some(call) = net.transitions.iter().filter(recursion).find(|it| net.input(it, CALLS).is_some()) {
        return Err(call.fault("is a recursive call, but no interface gives the order of the parameters"));
    }
    let (mut variables, mut globals, declared) =
        (BTreeMap::new(), BTreeMap::new(), &net.declared() | &other.declared());
    for side in [other, net] {
        let endings = [last_out_port(side, "result"), halted(side)];
        for name in side.in_ports.iter().chain(&side.out_ports).map(|port| &port.value[..]) {
            if side.types.contains_key(name)
                && !declared.contains(name)
                && !endings.iter().flatten().any(|it| it == name)
            {
                variables.insert(name, side);
            }
        }
    }
    // A callee can change a number only if that is a global.
    for (side, call) in
        [other, net].into_iter().flat_map(|side| side.transitions.iter().map(move |it| (side, it)))
    {
        let is_call = call.guard.is_none() && call.code.is_some() && side.input(call, CALLS).is_some();
        for name in call.outputs.iter().map(|feed| &feed.value[..]).filter(|_| is_call) {
            if side.has_out_port(name)
                && !side.is_array(name)
                && inputs(side).contains(name)
                && side.input(call, name).is_some()
            {
                globals.extend(variables.remove_entry(name));
            }
        }
    }
    let result = last_out_port(net, "result");
    let head = match &result {
        Some(result) => net.declaration(result, &escaped(&net.function), plain)?,
        None => format!("void {}", escaped(&net.function)),
    };
    let declare = |(name, side): (&&str, &&Net)| {
        side.declaration(name, &plain(name), plain).map(|it| format!("extern {it};"))
    };
    let names = variables.keys().chain(globals.keys()).map(|&name| (name.to_owned(), plain(name)));
    Ok(Interface {
        declarations: globals.iter().map(declare).collect::<Result<_, _>>()?,
        signature: format!("{head} ({})", parameters(&variables)?),
        names: Some(names.collect()),
        result,
        halted: halted(net),
        scop: false,
    })
}

/// These variables as parameters, each with the type that its net gives it, and all that their extents name.
pub(super) fn parameters(variables: &BTreeMap<&str, &Net>) -> Result<String, Fault> {
    let (mut scalars, mut arrays) = (BTreeMap::new(), Vec::new());
    for (&name, net) in variables {
        let declaration = net.declaration(name, &plain(name), plain)?;
        match net.is_array(name) {
            true => arrays.push(format!("restrict {declaration}")),
            false => _ = scalars.insert(name.to_owned(), declaration),
        }
        for (size, _) in net.extents(name)?.names().skip(1) {
            scalars.entry(size.to_owned()).or_insert_with(|| format!("int {}", plain(size)));
        }
    }
    Ok(scalars.into_values().chain(arrays).join(", "))
}

/// A name of the net as one of three-address code.
pub(super) fn plain(name: &str) -> String {
    escaped(&name.replace(|c: char| !c.is_alphanumeric() && c != '$', "_"))
}

/// The variables with an in-port, but for locals and those that presv adds.
fn inputs(net: &Net) -> BTreeSet<&str> {
    let declared = net.declared();
    let is_temporary = |name: &str| {
        ["_t", "_", "D."]
            .iter()
            .filter_map(|it| name.strip_prefix(it))
            .any(|it| stem(it).parse::<u32>().is_ok())
    };
    let is_added = |name: &str| {
        let is_written = || net.transitions.iter().any(|it| it.targets().any(|target| target == name));
        is_temporary(name)
            || matches!(stem(name), "result" | "halted")
            || (net.is_selector(name) && is_written())
    };
    let ports = net.in_ports.iter().map(|port| &port.value[..]);
    ports
        .filter(|&name| net.types.contains_key(name) && !declared.contains(name) && !is_added(name))
        .collect()
}

/// presv's own variables come after those of the source that have their name.
fn last_out_port(net: &Net, name: &str) -> Option<String> {
    let mut names = net.out_ports.iter().map(|port| &port.value);
    names.rfind(|it| stem(it) == name && !net.is_array(it)).cloned()
}

fn halted(net: &Net) -> Option<String> {
    let is_flag = |name: &String| net.types.get(name).is_some_and(|ty| *ty == Scalar::Bool.to_string());
    last_out_port(net, "halted").filter(|name| is_flag(name) && net.has_out_port(CALLS))
}

/// The words of a cell's type, less those that C lets one leave out.
fn cell(ty: &str) -> BTreeSet<&str> {
    split_type(ty).0.split_whitespace().filter(|word| !matches!(*word, "int" | "signed")).collect()
}
