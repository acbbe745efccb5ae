//! The control flow graph in the shape that [`structure`](super::structure) needs: one exit, one
//! node for each affine region, and one entry to each cycle.

use std::sync::Arc;

use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use presv_ir::cfg::Cfg;
use presv_ir::{
    BinaryOp, Block, BlockId, Body, Expr, Function, Instr, InstrKind, Marker, Place, Program, Scalar, Span,
    Storage, Terminator, Type, VarId, Variable,
};
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::items::{Action, RegionStep};

/// The function's blocks keep their ids; the exit and the dispatchers come after them.
pub(super) struct Shape {
    pub program: Program,
    /// Terminators only.
    pub graph: Body,
    pub work: Vec<Vec<Work>>,
    pub result: Option<VarId>,
    pub halted: Option<VarId>,
    pub selectors: Vec<VarId>,
}

/// What a block does before its terminator.
#[derive(Clone)]
pub(super) enum Work {
    Act(Action),
    Marker(Marker),
}

impl Work {
    pub fn of(instr: Instr) -> Work {
        Work::Act(Action::Instr(instr))
    }
}

impl Shape {
    pub fn new(program: Program, function: &Function, regions: Vec<RegionStep>) -> Shape {
        let no_body = Body::default();
        let body = function.body.as_ref().unwrap_or(&no_body);
        let (graph, work, result, halted, selectors) = Default::default();
        let mut shape = Shape { program, graph, work, result, halted, selectors };
        shape.result = function.result.scalar().map(|_| shape.temporary("result", function.result.clone()));
        if body.blocks.iter().any(|block| block.terminator == Terminator::Halt) {
            shape.halted = Some(shape.temporary("halted", Type::Scalar(Scalar::Bool)));
        }
        let exit = BlockId::new(body.blocks.len());
        body.blocks.iter().for_each(|block| shape.copy(block, exit));
        shape.add(Vec::new(), Terminator::Return(None), function.span);
        for step in regions {
            let region = step.region.clone();
            let gives_value = |&block: &BlockId| {
                matches!(body[block].terminator, Terminator::Return(Some(_)) | Terminator::Halt)
            };
            if !region.blocks.iter().any(gives_value) {
                let mut work = vec![Work::Act(Action::Region(Arc::new(step)))];
                work.extend(shape.ending(false, function.span).filter(|_| region.exit.is_none()));
                shape.work[region.entry.index()] = work;
                shape.graph[region.entry].terminator = Terminator::Goto(region.exit.unwrap_or(exit));
            }
        }
        let cfg = Cfg::new(&shape.graph);
        if !cfg.is_reducible() {
            shape.give_cycles_one_entry(cfg.order().to_vec());
        }
        shape
    }

    pub fn selector(&mut self, name: &str) -> VarId {
        let selector = self.temporary(name, Type::Scalar(Scalar::INT));
        self.selectors.push(selector);
        selector
    }

    fn temporary(&mut self, name: &str, ty: Type) -> VarId {
        self.program.add_variable(Variable::new(name, ty, Storage::Temporary, Span::default()))
    }

    fn add(&mut self, work: Vec<Work>, terminator: Terminator, terminator_span: Span) -> BlockId {
        self.work.push(work);
        self.graph.add_block(Block { instrs: Vec::new(), terminator, terminator_span })
    }

    fn copy(&mut self, block: &Block, exit: BlockId) {
        let span = block.terminator_span;
        let as_work = |instr: &Instr| match instr.kind {
            InstrKind::Marker(marker) => Work::Marker(marker),
            _ => Work::of(instr.clone()),
        };
        let mut work: Vec<_> = block.instrs.iter().map(as_work).collect();
        let terminator = match &block.terminator {
            Terminator::Return(value) => {
                let returned = self.result.zip(value.clone());
                work.extend(returned.map(|(result, value)| Work::of(assignment(result, value, span))));
                work.extend(self.ending(false, span));
                Terminator::Goto(exit)
            }
            Terminator::Halt => {
                work.extend(self.ending(true, span));
                Terminator::Goto(exit)
            }
            Terminator::Branch { condition, then, otherwise } => match condition.as_const() {
                Some(value) => Terminator::Goto(if value.is_true() { *then } else { *otherwise }),
                None => block.terminator.clone(),
            },
            Terminator::Goto(_) => block.terminator.clone(),
        };
        self.add(work, terminator, span);
    }

    fn ending(&self, halts: bool, span: Span) -> Option<Work> {
        self.halted.map(|halted| Work::of(assignment(halted, Expr::boolean(halts), span)))
    }

    /// Sends all jumps to the entries of a cycle through one dispatcher, outermost cycles first.
    fn give_cycles_one_entry(&mut self, mut reachable: Vec<BlockId>) {
        let mut pending = vec![reachable.clone()];
        while let Some(blocks) = pending.pop() {
            for mut cycle in self.cycles_among(&blocks) {
                let members: FxHashSet<_> = cycle.iter().copied().collect();
                let outside = reachable.iter().filter(|block| !members.contains(block));
                let targets = outside.flat_map(|&block| self.graph[block].terminator.successors());
                let mut entries: Vec<_> = targets.filter(|target| members.contains(target)).collect();
                entries.sort_unstable();
                entries.dedup();
                match entries[..] {
                    [] => continue,
                    [header] => cycle.retain(|&block| block != header),
                    // The new blocks lie on no cycle that avoids the dispatcher.
                    _ => self.dispatch(&entries, &mut reachable),
                }
                pending.push(cycle);
            }
        }
    }

    fn cycles_among(&self, blocks: &[BlockId]) -> Vec<Vec<BlockId>> {
        let mut graph = DiGraphMap::<BlockId, (), FxBuildHasher>::default();
        for &block in blocks {
            graph.add_node(block);
        }
        for &block in blocks {
            for next in self.graph[block].terminator.successors() {
                if graph.contains_node(next) {
                    graph.add_edge(block, next, ());
                }
            }
        }
        kosaraju_scc(&graph).into_iter().filter(|cycle| cycle.len() > 1).collect()
    }

    fn dispatch(&mut self, entries: &[BlockId], reachable: &mut Vec<BlockId>) {
        let selector = self.selector("entry");
        let (first_new, span) = (self.work.len(), self.graph[entries[0]].terminator_span);
        let mut dispatcher = entries[0];
        for &entry in &entries[1..] {
            let condition = selects(selector, entry, span);
            dispatcher = self.add(
                Vec::new(),
                Terminator::Branch { condition, then: entry, otherwise: dispatcher },
                span,
            );
        }
        for &block in reachable.iter() {
            let span = self.graph[block].terminator_span;
            for (side, target) in self.graph[block].terminator.successors().into_iter().enumerate() {
                if entries.binary_search(&target).is_ok() {
                    let work = vec![Work::of(select(selector, target, span))];
                    let detour = self.add(work, Terminator::Goto(dispatcher), span);
                    *self.graph[block].terminator.successors_mut()[side] = detour;
                }
            }
        }
        reachable.extend((first_new..self.work.len()).map(BlockId::new));
    }
}

/// `selector = target`.
pub(super) fn select(selector: VarId, target: BlockId, span: Span) -> Instr {
    assignment(selector, Expr::integer(target.0.into(), Scalar::INT), span)
}

/// `selector == target`.
pub(super) fn selects(selector: VarId, target: BlockId, span: Span) -> Expr {
    let value = Expr::load(Place::var(selector, span), Scalar::INT);
    Expr::binary(BinaryOp::Eq, value, Expr::integer(target.0.into(), Scalar::INT))
}

fn assignment(var: VarId, value: Expr, span: Span) -> Instr {
    Instr { kind: InstrKind::Assign { place: Place::var(var, span), value }, span }
}
