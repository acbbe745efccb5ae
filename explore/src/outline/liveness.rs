//! Which registers may still be read. The others are wiped, so that states that differ only in
//! them are one state.

use fixedbitset::FixedBitSet;
use presv_ir::{FunctionId, VarId};

use super::{Home, Outline, Pc};

/// Fills in [`Line::live`](super::Line::live) for one function.
pub(super) fn solve(outline: &mut Outline, function: FunctionId) {
    let routine = outline.routine(function);
    let (lines, count) = (routine.lines.clone(), routine.registers);
    let mut kills = Vec::new();
    for pc in lines.clone() {
        let mut live = FixedBitSet::with_capacity(count);
        outline.line(pc).for_each_use(outline.program, &mut |var| live.extend(outline.register_number(var)));
        let written = outline.line(pc).target().filter(|_| !outline.copies_last_private(pc));
        kills.push(written.and_then(|var| outline.register_number(var)));
        outline.lines[pc as usize].live = live;
    }
    let mut after = FixedBitSet::with_capacity(count);
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for (pc, kill) in lines.clone().zip(&kills).rev() {
            after.clear();
            outline.successors(pc).for_each(|next| after.union_with(&outline.line(next).live));
            kill.iter().for_each(|&position| after.remove(position));
            let live = &mut outline.lines[pc as usize].live;
            changed |= !after.is_subset(live);
            live.union_with(&after);
        }
    }
}

impl Outline<'_> {
    pub fn is_live(&self, pc: Pc, register: VarId) -> bool {
        self.register_number(register).is_some_and(|number| self.line(pc).live[number])
    }

    fn register_number(&self, var: VarId) -> Option<usize> {
        if let Home::Register(number) = self.homes[var.index()] { Some(number) } else { None }
    }

    /// Is it the assignment of a `lastprivate` clause, which only the last unit's thread runs?
    pub fn copies_last_private(&self, pc: Pc) -> bool {
        let line = self.line(pc);
        let (Some(id), Some(target)) = (line.inside, line.target()) else { return false };
        self.construct(pc, id).0.last_private.iter().any(|&(_, original)| original == target)
    }
}
