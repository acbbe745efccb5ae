//! Decides which variable holds each token's value.
//!
//! A value goes to the variable that the source gave it, its *home*, unless a token still needs
//! what is there. Then it goes to a spare: `x'`, `x'2` and so on. Tokens that only pass a value on
//! share its variable.

use std::collections::BTreeSet;

use presv_ir::{Program, Storage, VarId, Variable};
use rustc_hash::FxHashMap;

pub(super) struct Registers {
    pub program: Program,
    /// For each variable, the number of tokens in it.
    tokens: Vec<u32>,
    pub homes: Vec<VarId>,
    /// By home.
    spares: FxHashMap<VarId, Spares>,
}

#[derive(Default)]
struct Spares {
    made: usize,
    empty: BTreeSet<VarId>,
    /// Kept apart, for breaking a cycle of moves.
    scratch: Option<VarId>,
}

/// `to = from`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Move {
    pub to: VarId,
    pub from: VarId,
}

impl Registers {
    pub fn new(program: Program) -> Registers {
        let (tokens, homes) = (vec![0; program.variables.len()], program.var_ids().collect());
        Registers { program, tokens, homes, spares: FxHashMap::default() }
    }

    pub fn is_free(&self, register: VarId) -> bool {
        self.tokens[register.index()] == 0
    }

    pub fn hold(&mut self, register: VarId) {
        self.tokens[register.index()] += 1;
        if let Some(spares) = self.spares.get_mut(&self.homes[register.index()]) {
            spares.empty.remove(&register);
        }
    }

    pub fn release(&mut self, register: VarId) {
        self.tokens[register.index()] -= 1;
        let home = self.homes[register.index()];
        if self.is_free(register) && home != register {
            self.spares.entry(home).or_default().empty.insert(register);
        }
    }

    /// `home`, or else one of its spares, with no token in it.
    pub fn free_for(&mut self, home: VarId) -> VarId {
        if self.is_free(home) {
            return home;
        }
        let empty = self.spares.get(&home).and_then(|spares| spares.empty.first().copied());
        empty.unwrap_or_else(|| {
            let spare = self.new_spare(home);
            self.spares.entry(home).or_default().empty.insert(spare);
            spare
        })
    }

    /// Orders moves to distinct variables so that each reads what was there before any of them.
    pub fn in_sequence(&mut self, moves: Vec<Move>) -> Vec<Move> {
        let moves: Vec<_> = moves.into_iter().filter(|it| it.to != it.from).collect();
        let mut sources: FxHashMap<_, _> = moves.iter().map(|it| (it.to, it.from)).collect();
        let mut readers = FxHashMap::<VarId, usize>::default();
        moves.iter().for_each(|it| *readers.entry(it.from).or_default() += 1);
        let mut ordered = Vec::new();
        for mut to in moves.iter().map(|it| it.to) {
            while readers.get(&to).is_none_or(|&left| left == 0)
                && let Some(from) = sources.remove(&to)
            {
                ordered.push(Move { to, from });
                readers.entry(from).and_modify(|left| *left -= 1);
                to = from;
            }
        }
        // Only cycles are left.
        for start in moves.iter().map(|it| it.to) {
            if !sources.contains_key(&start) {
                continue;
            }
            let (scratch, mut to) = (self.scratch_for(start), start);
            ordered.push(Move { to: scratch, from: start });
            while let Some(from) = sources.remove(&to) {
                ordered.push(Move { to, from: if from == start { scratch } else { from } });
                to = from;
            }
        }
        ordered
    }

    fn scratch_for(&mut self, register: VarId) -> VarId {
        let home = self.homes[register.index()];
        let scratch = self.spares.get(&home).and_then(|spares| spares.scratch);
        let scratch = scratch.unwrap_or_else(|| self.new_spare(home));
        *self.spares.entry(home).or_default().scratch.insert(scratch)
    }

    fn new_spare(&mut self, home: VarId) -> VarId {
        let made = &mut self.spares.entry(home).or_default().made;
        *made += 1;
        let Variable { name, ty, span, .. } = &self.program[home];
        let name = if *made == 1 { format!("{name}'") } else { format!("{name}'{made}") };
        let spare = Variable::new(name, ty.clone(), Storage::Temporary, *span);
        self.tokens.push(0);
        self.homes.push(home);
        self.program.add_variable(spare)
    }
}
