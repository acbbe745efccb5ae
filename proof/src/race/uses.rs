//! Which loads decide where other accesses go, or whether they happen.

use presv_ir::{BinaryOp, Expr, ExprKind, InstrKind, Place, Program};
use rustc_hash::FxHashMap;

/// Of two uses, the greater counts.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// It decides whether other loads of its expression happen.
    Chooses,
    /// It is part of a subscript or a pointer.
    Locates,
}

/// The loads of one program, known by their addresses in it.
pub struct Uses(FxHashMap<*const Place, Use>);

impl Uses {
    pub fn new(program: &Program) -> Uses {
        let mut uses = Uses(FxHashMap::default());
        for block in
            program.functions.iter().flat_map(|function| &function.body).flat_map(|body| &body.blocks)
        {
            block.for_each_operand(&mut |operand| operand.walk(&mut |part| uses.note_operands(part)));
            for instr in &block.instrs {
                if let InstrKind::Assign { place, .. } = &instr.kind {
                    place.for_each_operand(&mut |operand| uses.note(operand, Use::Locates));
                }
            }
        }
        uses
    }

    pub fn of(&self, place: &Place) -> Option<Use> {
        self.0.get(&(place as *const Place)).copied()
    }

    fn note_operands(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Load(place) | ExprKind::Address(place) => {
                place.for_each_operand(&mut |operand| self.note(operand, Use::Locates))
            }
            ExprKind::Select(condition, ..)
            | ExprKind::Binary(BinaryOp::And | BinaryOp::Or, condition, _) => {
                self.note(condition, Use::Chooses)
            }
            _ => {}
        }
    }

    fn note(&mut self, expr: &Expr, usage: Use) {
        expr.for_each_load(&mut |place| {
            let known = self.0.entry(place).or_insert(usage);
            *known = usage.max(*known);
        });
    }
}
