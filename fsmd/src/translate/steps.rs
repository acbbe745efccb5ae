//! Fires one step symbolically: its action becomes an update of the variables that hold its tokens.

use std::collections::{BTreeMap, BTreeSet};

use presv_ir::{Base, Expr, ExprKind, Instr, InstrKind, Place, Span, VarId};
use presv_pres::{Action, TransitionId};

use super::Translator;
use super::registers::Move;
use crate::Update;

/// For variables as a transition knows them, the variables that hold their values.
pub(super) type Renaming = BTreeMap<VarId, VarId>;

impl Translator<'_> {
    pub fn step(&mut self, id: TransitionId) {
        let transition = &self.net[id];
        let (Some(mut action), span) = (transition.action.clone(), transition.span) else { return };
        let (pinned, clobbered) = self.pinned_by(&action, id);
        let (at_home, mut renaming): (Renaming, Renaming) =
            self.inputs(id).into_iter().partition(|(var, _)| pinned.contains(var));

        // What is in the way of a pinned variable steps aside until the action is done.
        self.release(&at_home);
        let is_disturbed =
            |var: &&VarId| clobbered.contains(var) || at_home.get(var).is_some_and(|at| at != *var);
        let in_the_way: Vec<_> =
            pinned.iter().filter(is_disturbed).filter(|&&var| !self.registers.is_free(var)).collect();
        let aside: Renaming = in_the_way.into_iter().map(|&var| (var, self.claim(var))).collect();
        let saves = aside.iter().map(|(&from, &to)| Move { to, from });
        self.moves(saves.chain(at_home.iter().map(|(&to, &from)| Move { to, from })).collect(), span);

        self.release(&renaming);
        renaming.values_mut().for_each(|register| *register = *aside.get(register).unwrap_or(register));
        let mut results = Renaming::new();
        if let Action::Instr(instr) = &mut action {
            instr.for_each_operand_mut(&mut |operand| rename(operand, &renaming));
            if let Some(var) = instr.target().filter(|var| !pinned.contains(var) && self.is_movable(*var)) {
                results.insert(var, self.registers.free_for(var));
                retarget(instr, results[&var]);
            }
        }
        self.states.update(Update { action, origin: Some(id), span });

        let mut restores = Vec::new();
        for (&home, &saved) in &aside {
            if !self.registers.is_free(home) {
                restores.push(Move { to: home, from: saved });
                if transition.outputs.iter().any(|output| output.from.var() == Some(home)) {
                    results.insert(home, self.registers.free_for(home));
                    restores.push(Move { to: results[&home], from: home });
                }
            }
        }
        self.moves(restores, span);
        self.release(&aside);
        self.produce(id, &results);
    }

    /// Emits moves that take place at once.
    pub fn moves(&mut self, moves: Vec<Move>, span: Span) {
        for Move { to, from } in self.registers.in_sequence(moves) {
            let Some(ty) = self.registers.program[from].ty.scalar() else { continue };
            let (place, value) = (Place::var(to, span), Expr::load(Place::var(from, span), ty));
            let action = Action::Instr(Instr { kind: InstrKind::Assign { place, value }, span });
            self.states.update(Update { action, origin: None, span });
        }
    }

    /// The scalars that an action reaches other than by a name that can be changed, and those of
    /// them that it may write. A `Declare` is among these because a checker knows its variable.
    fn pinned_by(&self, action: &Action, id: TransitionId) -> (BTreeSet<VarId>, BTreeSet<VarId>) {
        let (mut read, mut written) =
            (BTreeSet::new(), BTreeSet::from_iter(self.net[id].writes.iter().copied()));
        match action {
            Action::Region(step) => read.extend(&step.reads),
            Action::Instr(Instr { kind: InstrKind::Declare(_), .. }) => {}
            Action::Instr(instr @ Instr { kind: InstrKind::Call { .. }, .. }) => {
                // A call reads all that it writes, except perhaps its result.
                let inputs = self.inputs(id);
                written.retain(|var| inputs.contains_key(var));
                instr.for_each_operand(&mut |operand| {
                    operand.walk(&mut |part| {
                        if let ExprKind::Address(place) = &part.kind {
                            read.extend(place.root());
                        }
                    });
                });
            }
            Action::Instr(_) => written.clear(),
        }
        written.retain(|&var| self.is_movable(var));
        read.retain(|&var| self.is_movable(var));
        (&read | &written, written)
    }
}

pub(super) fn rename(expr: &mut Expr, renaming: &Renaming) {
    expr.walk_mut(&mut |part| {
        if let ExprKind::Load(Place { base: Base::Var(var), .. }) = &mut part.kind {
            *var = *renaming.get(var).unwrap_or(var);
        }
    });
}

fn retarget(instr: &mut Instr, register: VarId) {
    match &mut instr.kind {
        InstrKind::Assign { place, .. } => place.base = Base::Var(register),
        InstrKind::Call { result, .. } => *result = Some(register),
        _ => {}
    }
}
