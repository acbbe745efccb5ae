//! One net as the body of a function, and the checks that the function means what the net does.
//!
//! Tokens are values, but the function works on memory. So no two of its variables may overlap, and a
//! callee may change only what its transition takes.

use std::collections::BTreeSet;

use presv_flow::kernel::Kernel;
use presv_flow::overlap::Distinct;
use presv_ir::{FunctionId, InstrKind, Program, Span, Storage, VarId};

use super::code::{self, Code};
use super::frame::{Frame, Origin};
use super::net::{Fault, Net, is_variable, stem};
use super::safety::Concurrency;
use crate::interface::{are_distinct, overlaps};
use crate::{Action, Options};

pub(super) struct Body<'a> {
    pub net: &'a Net,
    pub frame: Frame,
    pub code: Code,
    concurrency: &'a Concurrency,
    /// Where its code starts in the text, counted from 1.
    pub first_line: usize,
}

impl<'a> Body<'a> {
    pub fn new(net: &'a Net, concurrency: &'a Concurrency, frame: Frame) -> Result<Body<'a>, Fault> {
        let code = code::function(net, &frame)?;
        match code.written.iter().find(|name| frame.is_shared(net, name) && !net.has_out_port(name)) {
            Some(name) => Err(Fault::new(name, format!("the net changes `{name}`, which has no out-port"))),
            None => Ok(Body { net, frame, code, concurrency, first_line: 0 }),
        }
    }

    /// The variables with an out-port that no caller of the function would see.
    pub fn observed(&self) -> impl Iterator<Item = String> {
        let names = self.net.out_ports.iter().map(|port| &port.value).filter(|name| is_variable(name));
        let own = names.filter(|name| !self.frame.is_ending(name) && !self.frame.is_shared(self.net, name));
        own.map(|name| self.source_name(name).to_owned())
    }

    /// Without an out-port, the code behind a variable may have been removed.
    pub fn check_observed(&self, observed: &BTreeSet<String>, by_user: &[String]) -> Result<(), Fault> {
        for name in observed {
            let variable = self.code.homes.keys().find(|it| self.source_name(it) == name);
            let is_unchanged = |it: &String| {
                self.frame.origin == Origin::Joint
                    && self.frame.outer.contains_key(it)
                    && !self.code.written.contains(it)
                    && !by_user.contains(name)
            };
            let is_known = match variable {
                Some(it) => {
                    self.net.has_out_port(it) || self.frame.is_shared(self.net, it) || is_unchanged(it)
                }
                None => !self.frame.parameters.contains(name),
            };
            if !is_known {
                let advice = format!("save it with `--observe {name}`, or check with `--ignore {name}`");
                return Err(Fault::new(
                    name,
                    format!("`{name}` is observed, but this net has no out-port for it; {advice}"),
                ));
            }
        }
        Ok(())
    }

    /// `original` is the function whose statements on overlap hold for the claim.
    pub fn check(
        &self,
        program: &Program,
        original: Option<(&Program, FunctionId)>,
        no_alias: bool,
    ) -> Result<(), Fault> {
        let Some(id) = program.function_named(&self.net.function) else { return Ok(()) };
        let not_modelled = |why: presv_flow::kernel::NotModelled| {
            self.fault(why.at.line(), &format!("{} is not modelled", why.what))
        };
        let kernel = Kernel::new(program, id).map_err(not_modelled)?;
        self.check_overlaps(program, &kernel, original.unwrap_or((program, id)), no_alias)?;
        if !kernel.body().instrs().any(|instr| matches!(instr.kind, InstrKind::Call { .. })) {
            return Ok(());
        }
        let built = crate::Net::new(&kernel, &Options::default()).map_err(not_modelled)?;
        let line = |span: Span| self.line(program.locate(span).line());
        for (id, call) in built.transition_ids().zip(&built.transitions) {
            if !matches!(&call.action, Some(Action::Instr(instr)) if matches!(instr.kind, InstrKind::Call { .. }))
            {
                continue;
            }
            let Some((saved, spared)) = line(call.span).and_then(|it| it.transition.zip(it.spared.as_ref()))
            else {
                return Err(
                    self.fault(program.locate(call.span).line(), "a function has the name of an operator")
                );
            };
            let saved = &self.net.transitions[saved];
            if let Some(name) =
                spared.iter().find(|name| call.writes.iter().any(|&var| self.is(name, &built.program, var)))
            {
                return Err(saved.fault(&format!(
                    "makes a call that may change `{name}` without holding its only token, so the result may depend on the order of firing"
                )));
            }
            let endless = built.loops.iter().filter(|it| !it.always_ends && it.leave < id);
            let mut inside = endless
                .filter_map(|it| line(built[it.stay].span)?.transition)
                .map(|it| &self.net.transitions[it]);
            if let Some(other) = inside.find(|it| self.concurrency.holds(it, saved)) {
                return Err(saved.fault(&format!(
                    "makes a call without waiting for the loop of {}, which may never end, so whether it is made depends on the order of firing",
                    other.name
                )));
            }
        }
        Ok(())
    }

    /// A fault at a line of the text.
    pub fn fault(&self, line: usize, cause: &str) -> Fault {
        match self.line(line).and_then(|line| line.transition) {
            Some(id) => self.net.transitions[id].fault(&format!("cannot be read: {cause}")),
            None => Fault::new(&self.net.function, format!("in `{}`, {cause}", self.net.function)),
        }
    }

    fn check_overlaps(
        &self,
        program: &Program,
        kernel: &Kernel,
        (original, theirs): (&Program, FunctionId),
        no_alias: bool,
    ) -> Result<(), Fault> {
        let own = Distinct::stated(program, kernel.id(), no_alias).through(kernel);
        let stated = Distinct::stated(original, theirs, no_alias);
        let partner = |var: VarId| match program[kernel.id()].parameters.iter().position(|&it| it == var) {
            Some(at) => original[theirs].parameters.get(at).copied(),
            None => original
                .var_ids()
                .find(|&it| original[it].is_static() && original[it].name == program[var].name),
        };
        for (a, b) in overlaps(kernel) {
            let (x, y) = (kernel.source_of(a), kernel.source_of(b));
            if !are_distinct(&own, x, y)
                && !partner(x).zip(partner(y)).is_some_and(|(x, y)| are_distinct(&stated, x, y))
            {
                let [first, second] = [a, b].map(|var| &kernel.program()[var].name);
                let subject = if a == b {
                    format!("the rows of `{first}`")
                } else {
                    format!("`{first}` and `{second}`")
                };
                let why = "may overlap, and then the result may depend on the order of firing";
                let advice = "state that they do not, by `restrict` or `--no-alias`, or check the sources";
                return Err(Fault::new(
                    &self.frame.interface.signature,
                    format!("{subject} {why}; {advice}"),
                ));
            }
        }
        Ok(())
    }

    fn line(&self, number: usize) -> Option<&code::Line> {
        self.code.lines.get(number.checked_sub(self.first_line)?)
    }

    fn source_name(&self, name: &str) -> &str {
        self.code.homes.get(name).map_or("", |spelt| spelt.strip_prefix('$').unwrap_or(spelt))
    }

    /// Is the net's variable this one of the kernel?
    fn is(&self, name: &str, program: &Program, var: VarId) -> bool {
        let is_outer = program[var].is_static() || program[var].storage == Storage::Parameter;
        is_outer == self.frame.outer.contains_key(name)
            && (program[var].name == self.source_name(name) || (is_outer && program[var].name == stem(name)))
    }
}
