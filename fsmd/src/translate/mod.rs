//! Serialises a net, by playing its token game once with variables in place of values.
//!
//! [`order`] chooses what fires next, and [`registers`] where each token's value lies. Both arms of
//! a conditional and the way round a loop end by moving their results into agreed variables, so
//! each transition is translated once.

mod order;
mod registers;
mod selectors;
mod states;
mod steps;

use std::sync::Arc;

use itertools::Itertools;
use presv_ir::{Expr, Program, VarId};
use presv_pres::{Conditional, Item, LoopId, Net, PlaceId, Port, TransitionId};

use self::order::Survey;
use self::registers::{Move, Registers};
use self::states::States;
use self::steps::{Renaming, rename};
use crate::{EdgeId, Fsmd, LoopHead, StateId};

impl Fsmd {
    /// Independent loops run in the order of the names of their results.
    pub fn new(net: &Net) -> Fsmd {
        translate(net, true)
    }

    /// Independent loops run in the order of the source. That pairs them better when variables were renamed.
    pub fn in_source_order(net: &Net) -> Fsmd {
        translate(net, false)
    }
}

struct Translator<'a> {
    net: &'a Net,
    survey: Survey<'a>,
    registers: Registers,
    states: States,
    /// The variable in which each marked place has its value. `None` for what never moves.
    marking: Vec<Option<VarId>>,
}

fn translate(net: &Net, canonical: bool) -> Fsmd {
    let mut translator = Translator {
        net,
        survey: Survey::new(net, canonical),
        registers: Registers::new(Program::clone(&net.program)),
        states: States::new(),
        marking: vec![None; net.places.len()],
    };
    net.in_ports.iter().for_each(|port| translator.mark(port.place, port.holds.var()));
    translator.subnet(&net.root);
    let homeward =
        |port: &Port| Some(Move { to: port.holds.var()?, from: translator.marking[port.place.index()]? });
    translator.moves(net.out_ports.iter().filter_map(homeward).collect(), net.program[net.function].span);
    translator.states.new_state();

    let variables =
        |ports: &[Port]| ports.iter().filter_map(|port| port.holds.var()).sorted().dedup().collect();
    let Translator {
        registers: Registers { program, homes, .. }, states: States { states, edges, .. }, ..
    } = translator;
    let mut fsmd = Fsmd {
        program: Arc::new(program),
        function: net.function,
        states,
        edges,
        inputs: variables(&net.in_ports),
        outputs: variables(&net.out_ports),
        result: net.result,
        halted: net.halted,
    };
    fsmd.drop_unread(|var| net.selectors.contains(&homes[var.index()]));
    fsmd
}

impl Translator<'_> {
    fn subnet(&mut self, items: &[Item]) {
        for item in self.survey.serialise(items) {
            match item {
                Item::Step(id) => self.step(id),
                Item::Conditional(id) => self.conditional(&self.net[id]),
                Item::Loop(id) => self.repetition(id),
            }
        }
    }

    fn conditional(&mut self, Conditional { then, otherwise, span, .. }: &Conditional) {
        let inputs = self.inputs(then.open);
        let skipping = self.branch(then.open, &inputs);
        self.release(&inputs);
        self.produce(then.open, &inputs);
        self.subnet(&then.subnet);
        let results = self.inputs(then.close);
        self.release(&results);
        let merged: Renaming = results.keys().map(|&var| (var, self.registers.free_for(var))).collect();
        self.moves(between(&results, &merged), *span);

        let taken = self.states.switch(skipping);
        self.produce(otherwise.open, &inputs);
        self.subnet(&otherwise.subnet);
        let results = self.inputs(otherwise.close);
        self.release(&results);
        self.moves(between(&results, &merged), *span);
        self.states.join(taken);
        self.produce(otherwise.close, &merged);
    }

    fn repetition(&mut self, id: LoopId) {
        let it = &self.net[id];
        let entries = self.inputs(it.enter);
        // An invariant stays where it is, which it keeps for the whole loop.
        let (mut invariants, mut changing) = (Renaming::new(), Renaming::new());
        for carried in &it.carried {
            let entry = carried.holds.var().and_then(|var| Some((var, *entries.get(&var)?)));
            if carried.invariant { &mut invariants } else { &mut changing }.extend(entry);
        }
        self.release(&changing);
        let mut at_head: Renaming = changing.keys().map(|&var| (var, self.registers.free_for(var))).collect();
        self.moves(between(&changing, &at_head), it.span);
        let written = it.carried.iter().filter(|carried| !carried.invariant).filter_map(|it| it.holds.var());
        let carried = written.map(|var| *at_head.get(&var).unwrap_or(&var)).collect();
        at_head.extend(&invariants);
        let head = self.states.new_state();
        self.produce(it.enter, &at_head);

        self.subnet(&it.test);
        let tested = self.inputs(it.stay);
        let leaving = self.branch(it.stay, &tested);
        self.release(&tested);
        self.produce(it.stay, &tested);
        self.subnet(&it.body);
        let backs = self.inputs(it.repeat);
        self.release(&backs);
        self.moves(between(&backs, &at_head), it.span);
        let repeating = self.states.switch(leaving);
        self.states.lead(repeating, head);

        self.release(&invariants);
        self.produce(it.leave, &tested);
        let last = StateId::new(self.states.states.len() - 1);
        self.states.states[head.index()].head = Some(LoopHead {
            last,
            carried,
            origin: id,
            enter: it.enter,
            always_ends: it.always_ends,
            span: it.span,
        });
    }

    /// Goes on where the guard of `id` holds, and gives the edges on which it does not.
    fn branch(&mut self, id: TransitionId, inputs: &Renaming) -> Vec<EdgeId> {
        let mut guard = self.net[id].guard.clone().unwrap_or_else(|| Expr::boolean(true));
        let mut on_selector = false;
        guard.for_each_load(&mut |place| {
            on_selector |= place.root().is_some_and(|var| self.net.selectors.contains(&var))
        });
        rename(&mut guard, inputs);
        let followed = if on_selector { self.states.follow_jumps(&guard) } else { None };
        followed.unwrap_or_else(|| self.states.branch(guard, id, self.net[id].span))
    }

    fn is_movable(&self, var: VarId) -> bool {
        self.net.in_place.binary_search(&var).is_err()
    }

    fn inputs(&self, id: TransitionId) -> Renaming {
        let held = |&place: &PlaceId| self.net[place].holds.var().zip(self.marking[place.index()]);
        self.net[id].inputs.iter().filter_map(held).collect()
    }

    /// Marks the output places. What `renaming` does not name is in its own variable.
    fn produce(&mut self, id: TransitionId, renaming: &Renaming) {
        for output in &self.net[id].outputs {
            self.mark(output.place, output.from.var().map(|var| *renaming.get(&var).unwrap_or(&var)));
        }
    }

    fn mark(&mut self, place: PlaceId, register: Option<VarId>) {
        self.marking[place.index()] = register.filter(|&register| self.is_movable(register));
        self.marking[place.index()].into_iter().for_each(|register| self.registers.hold(register));
    }

    fn release(&mut self, renaming: &Renaming) {
        renaming.values().for_each(|&register| self.registers.release(register));
    }

    /// A variable for a value of `home`, held until it is released.
    fn claim(&mut self, home: VarId) -> VarId {
        let register = self.registers.free_for(home);
        self.registers.hold(register);
        register
    }
}

/// The moves that take each variable's value from where `now` has it to where `wanted` does.
fn between(now: &Renaming, wanted: &Renaming) -> Vec<Move> {
    now.iter().filter_map(|(var, &from)| Some(Move { to: *wanted.get(var)?, from })).collect()
}
