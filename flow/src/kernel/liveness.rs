//! Which variables may be read before they are next overwritten.
//!
//! It errs towards "live": taking an address counts as a read, and only assigning a whole variable
//! or declaring it ends a value. Reads through a pointer that was taken earlier are not seen.

use fixedbitset::FixedBitSet;
use presv_ir::{
    BlockId, Body, Expr, Instr, InstrKind, Program, Terminator, VarId, named_in_expr, named_in_extents,
};

pub struct Liveness<'a> {
    program: &'a Program,
    body: &'a Body,
    at_exit: FixedBitSet,
    at_start: Vec<FixedBitSet>,
}

impl<'a> Liveness<'a> {
    /// `observed` are read when the body returns.
    pub fn new(program: &'a Program, body: &'a Body, observed: impl IntoIterator<Item = VarId>) -> Self {
        let nothing = FixedBitSet::with_capacity(program.variables.len());
        let mut at_exit = nothing.clone();
        at_exit.extend(observed.into_iter().map(VarId::index));
        let mut liveness = Liveness { program, body, at_exit, at_start: vec![nothing; body.blocks.len()] };

        let mut predecessors = vec![Vec::new(); body.blocks.len()];
        for block in body.block_ids() {
            body[block]
                .terminator
                .successors()
                .into_iter()
                .for_each(|next| predecessors[next.index()].push(block));
        }
        let mut pending: std::collections::BTreeSet<_> = body.block_ids().collect();
        while let Some(block) = pending.pop_last() {
            let live = liveness.walk_back(block, |_, _| {});
            if live != liveness.at_start[block.index()] {
                liveness.at_start[block.index()] = live;
                pending.extend(&predecessors[block.index()]);
            }
        }
        liveness
    }

    pub fn is_live_at(&self, block: BlockId, var: VarId) -> bool {
        self.at_start[block.index()].contains(var.index())
    }

    /// The variables that may be read between their declaration and their first assignment, each
    /// with the block that declares it.
    pub fn read_before_written(&self) -> Vec<(VarId, BlockId)> {
        let mut found = Vec::new();
        for block in self.body.block_ids() {
            self.walk_back(block, |instr, live_after| match instr.kind {
                InstrKind::Declare(var) if live_after.contains(var.index()) => found.push((var, block)),
                _ => {}
            });
        }
        found.sort_unstable();
        found
    }

    /// What is live at the start of `block`. `visit` sees each instruction with what is live after it.
    fn walk_back(&self, block: BlockId, mut visit: impl FnMut(&Instr, &FixedBitSet)) -> FixedBitSet {
        let terminator = &self.body[block].terminator;
        let mut live = self.at_exit.clone();
        if !matches!(terminator, Terminator::Return(_) | Terminator::Halt) {
            live.clear();
            terminator.successors().iter().for_each(|next| live.union_with(&self.at_start[next.index()]));
        }
        terminator.operand().into_iter().for_each(|operand| self.read(operand, &mut live));
        for instr in self.body[block].instrs.iter().rev() {
            visit(instr, &live);
            match &instr.kind {
                InstrKind::Assign { place, .. } => {
                    place.as_var().into_iter().for_each(|var| live.remove(var.index()))
                }
                InstrKind::Call { result: Some(var), .. } | InstrKind::Declare(var) => {
                    live.remove(var.index())
                }
                InstrKind::Unsupported(code) => live.extend(code.variables.iter().map(|var| var.index())),
                _ => {}
            }
            let declared = if let InstrKind::Declare(var) = instr.kind { Some(var) } else { None };
            if let Some(var) = declared.or(instr.target()) {
                named_in_extents(self.program, var, &mut |read| live.insert(read.index()));
            }
            instr.for_each_operand(&mut |operand| self.read(operand, &mut live));
        }
        live
    }

    fn read(&self, expr: &Expr, live: &mut FixedBitSet) {
        named_in_expr(expr, &mut |var| {
            live.insert(var.index());
            named_in_extents(self.program, var, &mut |read| live.insert(read.index()));
        });
    }
}
