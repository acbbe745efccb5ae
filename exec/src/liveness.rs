//! Finds the variables that a body may read before it writes them.

use fixedbitset::FixedBitSet;
use indexmap::IndexSet;
use presv_ir::{Body, Expr, Instr, InstrKind, VarId};
use rustc_hash::{FxBuildHasher, FxHashMap};

/// The whole variables that some path reads with no assignment since the entry, since their
/// `Declare`, or since an instruction that `forgets` all values. They are in order of id.
pub fn read_before_written(body: &Body, forgets: impl Fn(&Instr) -> bool) -> Vec<VarId> {
    let mut found = Vec::new();
    // Most variables are written and read within one block, and need no bit in the sets below.
    let mut exposed = IndexSet::<VarId, FxBuildHasher>::default();
    let mut summaries = Vec::with_capacity(body.blocks.len());
    for block in &body.blocks {
        let mut summary = Summary::default();
        for instr in &block.instrs {
            instr.for_each_operand(&mut |operand| summary.read(operand, &mut found));
            match &instr.kind {
                _ if forgets(instr) => {
                    summary = Summary { forgets: true, last: Default::default(), ..summary }
                }
                InstrKind::Declare(var) => drop(summary.last.insert(*var, false)),
                InstrKind::Assign { place, .. } => summary.last.extend(place.as_var().map(|var| (var, true))),
                _ => summary.last.extend(instr.target().map(|var| (var, true))),
            }
        }
        block.terminator.operand().inspect(|operand| summary.read(operand, &mut found));
        exposed.extend(summary.exposed.iter().copied());
        summaries.push(summary);
    }

    let mut unset: Vec<Option<FixedBitSet>> = vec![None; body.blocks.len()];
    let mut everything = FixedBitSet::with_capacity(exposed.len());
    everything.insert_range(..);
    let mut pending = std::collections::BTreeSet::new();
    if let Some(entry) = unset.first_mut() {
        *entry = Some(everything.clone());
        pending.insert(0);
    }
    while let Some(block) = pending.pop_first() {
        let summary = &summaries[block];
        let mut after =
            unset[block].clone().filter(|_| !summary.forgets).unwrap_or_else(|| everything.clone());
        for (var, &assigned) in &summary.last {
            exposed.get_index_of(var).inspect(|&bit| after.set(bit, !assigned));
        }
        for next in body.blocks[block].terminator.successors() {
            if !unset[next.index()].as_ref().is_some_and(|before| after.is_subset(before)) {
                unset[next.index()].get_or_insert_default().union_with(&after);
                pending.insert(next.index());
            }
        }
    }
    for (summary, unset) in summaries.iter().zip(&unset) {
        let is_unset =
            |var: &&VarId| unset.as_ref().zip(exposed.get_index_of(*var)).is_some_and(|(s, bit)| s[bit]);
        found.extend(summary.exposed.iter().filter(is_unset));
    }
    found.sort_unstable();
    found.dedup();
    found
}

#[derive(Default)]
struct Summary {
    /// Read before the block does anything else to them.
    exposed: Vec<VarId>,
    /// Was it last assigned, or last declared?
    last: FxHashMap<VarId, bool>,
    forgets: bool,
}

impl Summary {
    fn read(&mut self, operand: &Expr, found: &mut Vec<VarId>) {
        operand.for_each_load(&mut |place| {
            let Some(var) = place.as_var() else { return };
            match self.last.get(&var) {
                Some(true) => {}
                None if !self.forgets => self.exposed.push(var),
                _ => found.push(var),
            }
        });
    }
}
