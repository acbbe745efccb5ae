//! Which registers may still be read. The others are wiped, so that states that differ only in
//! them are one state.

use fixedbitset::FixedBitSet;
use presv_ir::{FunctionId, VarId};
use rustc_hash::FxHashMap;

use super::{Code, Pc};

/// Fills in [`Line::live`](super::Line::live) for one function.
pub(super) fn solve(code: &mut Code, function: FunctionId) {
    let routine = code.routine(function);
    let (lines, count) = (routine.lines.clone(), routine.registers.len());
    let positions: FxHashMap<VarId, usize> = routine.registers.iter().copied().zip(0..).collect();
    let mut kills = Vec::new();
    for pc in lines.clone() {
        let mut live = FixedBitSet::with_capacity(count);
        code.line(pc).for_each_use(code.program, &mut |var| live.extend(positions.get(&var).copied()));
        let written = code.line(pc).target().filter(|_| !code.copies_last_private(pc));
        kills.push(written.and_then(|var| positions.get(&var).copied()));
        code.lines[pc as usize].live = live;
    }
    let mut after = FixedBitSet::with_capacity(count);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (pc, kill) in lines.clone().zip(&kills).rev() {
            after.clear();
            code.successors(pc).for_each(|next| after.union_with(&code.line(next).live));
            kill.iter().for_each(|&position| after.remove(position));
            let live = &mut code.lines[pc as usize].live;
            changed |= !after.is_subset(live);
            live.union_with(&after);
        }
    }
}

impl Code<'_> {
    pub fn is_live(&self, pc: Pc, register: VarId) -> bool {
        let line = self.line(pc);
        let position = self.routine(line.function).registers.iter().position(|&var| var == register);
        position.is_some_and(|position| line.live[position])
    }

    /// Is it the assignment of a `lastprivate` clause, which only the last unit's thread runs?
    pub fn copies_last_private(&self, pc: Pc) -> bool {
        let line = self.line(pc);
        let (Some(id), Some(target)) = (line.inside, line.target()) else { return false };
        self.construct(pc, id).0.last_private.iter().any(|&(_, original)| original == target)
    }
}
