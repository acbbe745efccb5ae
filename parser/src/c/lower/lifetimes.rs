//! Ends the lifetimes of the locals of inner blocks.
//!
//! Only a pointer can outlive a local, so only those whose address is taken get a `Retire`: at the
//! end of their block, and before each jump out of it. A clock ticks at each event of the source, so
//! that the two ends of a jump tell which blocks it leaves.

use std::ops::Range;

use presv_ir::{BlockId, Body, Instr, InstrKind, Span, Terminator, VarId, address_taken};
use rustc_hash::FxHashMap;

use super::object::Operand;
use super::{Lowered, Lowerer};
use crate::c::fault::Fault;
use crate::c::syntax::ast::StmtId;

#[derive(Default)]
pub(super) struct Lifetimes {
    clock: u32,
    /// The locals of the open blocks, each with the time of its declaration.
    open: Vec<(VarId, u32)>,
    depth: usize,
    ended: Vec<Lifetime>,
    started_at: FxHashMap<BlockId, u32>,
    ended_at: FxHashMap<BlockId, u32>,
}

struct OpenBlock {
    opened: u32,
    /// Where its locals start among the open ones.
    first: usize,
}

struct Lifetime {
    var: VarId,
    /// That of its block.
    lasts: Range<u32>,
    declared: u32,
}

impl Lowerer<'_> {
    /// Lowers the text at `span` as a block, with a scope of its own.
    pub(super) fn in_block(
        &mut self,
        span: Span,
        lower: impl FnOnce(&mut Self) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (block, outside) = (self.code.lifetimes.open_block(), self.scopes.open());
        lower(self)?;
        self.scopes.close_to(outside);
        self.close_block(block, span);
        Ok(())
    }

    /// A statement expression. Its value is read before its locals end.
    pub(super) fn block_as_operand(&mut self, id: StmtId, wanted: bool, span: Span) -> Lowered<Operand> {
        let block = self.code.lifetimes.open_block();
        let mut result = self.statement_expression(id, wanted, span);
        match &mut result {
            Ok(Operand::Value(value)) if self.code.lifetimes.open.len() > block.first => {
                value.expr = self.spill(value.expr.clone(), &value.ty, span)
            }
            Ok(Operand::Value(_) | Operand::Void) => {}
            // A struct is copied later.
            _ => self.code.lifetimes.open.truncate(block.first),
        }
        self.close_block(block, span);
        result
    }

    fn close_block(&mut self, block: OpenBlock, span: Span) {
        self.code.lifetimes.depth -= 1;
        let lasts = block.opened..self.code.lifetimes.tick();
        let end = Span { start: span.end.saturating_sub(1).max(span.start), ..span };
        for (var, declared) in self.code.lifetimes.open.split_off(block.first).into_iter().rev() {
            self.code.emit(InstrKind::Retire(var), end);
            self.code.lifetimes.ended.push(Lifetime { var, lasts: lasts.clone(), declared });
        }
    }

    /// Makes a local that was just declared end with the innermost block.
    pub(super) fn end_with_block(&mut self, var: VarId) {
        if self.code.lifetimes.depth > 0
            && (self.variables[var.index()].addressed || self.program[var].ty.scalar().is_none())
        {
            let declared = self.code.lifetimes.tick();
            self.code.lifetimes.open.push((var, declared));
        }
    }
}

impl Lifetimes {
    pub fn note_start(&mut self, block: BlockId) {
        self.started_at.insert(block, self.clock);
    }

    pub fn note_end(&mut self, block: BlockId) {
        self.ended_at.insert(block, self.clock);
    }

    /// Drops the `Retire`s that no pointer needs, and adds those of the jumps.
    pub fn settle(mut self, body: &mut Body) {
        if self.ended.is_empty() {
            return;
        }
        let pointed_to = address_taken(body);
        self.ended.retain(|lifetime| pointed_to.contains(&lifetime.var));
        for id in body.block_ids() {
            let block = &mut body[id];
            block
                .instrs
                .retain(|instr| !matches!(instr.kind, InstrKind::Retire(var) if !pointed_to.contains(&var)));
            let Some(from) = self.ended_at.get(&id) else { continue };
            for to in block.terminator.successors().iter().filter_map(|next| self.started_at.get(next)) {
                for &Lifetime { var, ref lasts, declared } in &self.ended {
                    let visible = declared..lasts.end;
                    // Only code without a model leaves a block by a branch.
                    let kind = match (visible.contains(from), &block.terminator) {
                        (true, Terminator::Goto(_)) if !lasts.contains(to) => InstrKind::Retire(var),
                        (false, _) if visible.contains(to) => InstrKind::Declare(var),
                        _ => continue,
                    };
                    block.instrs.push(Instr { kind, span: block.terminator_span });
                }
            }
        }
    }

    fn open_block(&mut self) -> OpenBlock {
        self.depth += 1;
        OpenBlock { opened: self.tick(), first: self.open.len() }
    }

    fn tick(&mut self) -> u32 {
        self.clock += 1;
        self.clock
    }
}
