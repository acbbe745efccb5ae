//! Numbers the lines of a body, and finds where its constructs and its endless loops lie.
//!
//! A thread may pass over a unit. So the code after a section that never ends can still run,
//! although no path of the blocks leads to it.

use fixedbitset::FixedBitSet;
use presv_ir::cfg::Cfg;
use presv_ir::{
    Block, BlockId, Body, Callee, ConstructId, ConstructKind, Expr, FunctionId, InstrKind, Marker, Terminator,
};

use super::{Builtin, Line, LineKind, Outline, Pc, Routine, Shape};

impl<'p> Outline<'p> {
    pub(super) fn number(&mut self, function: FunctionId, body: &'p Body) {
        let first = self.lines.len() as Pc;
        let mut starts = vec![first];
        for block in &body.blocks {
            starts.push(starts[starts.len() - 1] + block.instrs.len() as Pc + 1);
        }
        let start = |block: BlockId| starts[block.index()];
        let line = |kind, span, block, index| Line {
            kind,
            span,
            function,
            block,
            index,
            inside: None,
            team_size: None,
            endless: false,
            live: FixedBitSet::new(),
        };
        for (id, block) in body.block_ids().zip(&body.blocks) {
            let instrs = block.instrs.iter().enumerate();
            self.lines.extend(
                instrs.map(|(index, instr)| line(LineKind::Instr(&instr.kind), instr.span, id, index)),
            );
            let kind = match &block.terminator {
                Terminator::Goto(next) => LineKind::Goto(start(*next)),
                Terminator::Branch { condition, then, otherwise } => {
                    LineKind::Branch { condition, then: start(*then), otherwise: start(*otherwise) }
                }
                Terminator::Return(value) => LineKind::Return(value.as_ref()),
                Terminator::Halt => LineKind::Halt,
            };
            self.lines.push(line(kind, block.terminator_span, id, block.instrs.len()));
        }
        let shapes = vec![Shape::default(); body.constructs.len()];
        self.routines[function.index()] = Routine {
            lines: first..self.lines.len() as Pc,
            starts: starts.clone(),
            shapes,
            ..Routine::default()
        };
        self.find_units(function);
        self.find_nesting(function, body);
        self.find_endless_loops(function, body, &starts);
    }

    fn find_units(&mut self, function: FunctionId) {
        let routine = &mut self.routines[function.index()];
        for pc in routine.lines.clone() {
            if let Some(marker @ (Marker::Begin(id, unit) | Marker::End(id, unit))) =
                self.lines[pc as usize].marker()
            {
                let units = &mut routine.shapes[id.index()].units;
                units.resize(units.len().max(unit as usize + 1), (pc, pc));
                let (begin, end) = &mut units[unit as usize];
                *(if matches!(marker, Marker::Begin(..)) { begin } else { end }) = pc;
            }
        }
    }

    fn find_nesting(&mut self, function: FunctionId, body: &'p Body) {
        let lines = self.routine(function).lines.clone();
        let mut seen = FixedBitSet::with_capacity(lines.len());
        let mut pending: Vec<_> = lines.clone().take(1).map(|entry| (entry, None)).collect();
        while let Some((pc, mut inside)) = pending.pop() {
            if seen.put((pc - lines.start) as usize) {
                continue;
            }
            let (line, shapes) = (&mut self.lines[pc as usize], &mut self.routines[function.index()].shapes);
            if let Some(Marker::Enter(id)) = line.marker() {
                let outer_level = inside.map_or(0, |outer: ConstructId| shapes[outer.index()].level);
                let parallel = matches!(body[id].kind, ConstructKind::Parallel { .. });
                let shape = &mut shapes[id.index()];
                (shape.parent, shape.enter, shape.level) =
                    (inside, pc, outer_level.saturating_add(parallel.into()));
                (inside, line.team_size) = (Some(id), body[id].team_size.as_ref());
            }
            line.inside = inside;
            if let Some(Marker::Leave(id)) = line.marker() {
                inside = shapes[id.index()].parent;
            }
            pending.extend(self.successors(pc).map(|next| (next, inside)));
        }
    }

    fn find_endless_loops(&mut self, function: FunctionId, body: &Body, starts: &[Pc]) {
        let bare = |terminator| Block { instrs: Vec::new(), terminator, terminator_span: Default::default() };
        let mut graph = Body {
            blocks: body.blocks.iter().map(|block| bare(taken(&block.terminator))).collect(),
            ..Body::default()
        };
        for &(begin, end) in self.routine(function).shapes.iter().flat_map(|shape| &shape.units) {
            let (from, past) = (self.line(begin).block, self.line(end).block);
            if from != past {
                let then = graph.add_block(graph[from].clone());
                graph[from].terminator =
                    Terminator::Branch { condition: Expr::boolean(true), then, otherwise: past };
            }
        }
        for natural in Cfg::new(&graph).loops() {
            let exits = natural.blocks.iter().flat_map(|&block| graph[block].terminator.successors());
            let endless = exits
                .filter(|&next| !natural.contains(next))
                .all(|next| body.blocks.get(next.index()).is_some_and(|block| self.fails(block)));
            if natural.header.index() < body.blocks.len() {
                self.lines[starts[natural.header.index()] as usize].endless = endless;
            }
        }
    }

    fn fails(&self, block: &Block) -> bool {
        block.instrs.iter().any(|instr| {
            matches!(&instr.kind, InstrKind::Call { callee: Callee::Function(id), .. }
                if matches!(self.builtins[id.index()], Some(Builtin::AssertFail | Builtin::Abort)))
        })
    }
}

/// The terminator, less the side that a constant condition never takes.
fn taken(terminator: &Terminator) -> Terminator {
    match (terminator, terminator.operand().and_then(Expr::as_const)) {
        (&Terminator::Branch { then, otherwise, .. }, Some(value)) => {
            Terminator::Goto(if value.is_true() { then } else { otherwise })
        }
        _ => terminator.clone(),
    }
}
