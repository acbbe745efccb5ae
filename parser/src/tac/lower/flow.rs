//! Passes over the finished graph of blocks.

use presv_ir::cfg::Cfg;
use presv_ir::{BlockId, Body, Expr, ExprKind, InstrKind, SourceLoop, Terminator, VarId};
use rustc_hash::FxHashMap;

/// Those of `candidates` that some path reads before it assigns them, in their order.
pub(in crate::tac) fn read_before_written(body: &Body, candidates: &[VarId]) -> Vec<VarId> {
    // For each variable, the blocks that touch it, and whether they start by reading it.
    let mut touches: FxHashMap<VarId, Vec<(BlockId, bool)>> =
        candidates.iter().map(|&var| (var, Vec::new())).collect();
    for block in body.block_ids() {
        let mut touch = |var: Option<VarId>, reads: bool| {
            let list = var.and_then(|var| touches.get_mut(&var));
            list.filter(|list| list.last().is_none_or(|last| last.0 != block))
                .into_iter()
                .for_each(|list| list.push((block, reads)));
        };
        for instr in &body[block].instrs {
            instr.for_each_operand(&mut |operand| {
                operand.for_each_load(&mut |place| touch(place.root(), true))
            });
            touch(instr.target(), false);
        }
        body[block]
            .terminator
            .operand()
            .iter()
            .for_each(|operand| operand.for_each_load(&mut |place| touch(place.root(), true)));
    }
    let cfg = Cfg::new(body);
    let is_covered = |list: &[(BlockId, bool)]| match list.iter().find(|(_, reads)| !reads) {
        Some(&(writer, _)) => list.iter().all(|&(block, reads)| !reads || cfg.dominates(writer, block)),
        None => list.is_empty(),
    };
    let doubtful: Vec<_> = candidates.iter().copied().filter(|var| !is_covered(&touches[var])).collect();
    doubtful.chunks(64).flat_map(|chunk| live_at_entry(body, &cfg, chunk, &touches)).collect()
}

/// Liveness of up to 64 variables, one to a bit, so that memory stays linear in the body.
fn live_at_entry(
    body: &Body,
    cfg: &Cfg,
    variables: &[VarId],
    touches: &FxHashMap<VarId, Vec<(BlockId, bool)>>,
) -> Vec<VarId> {
    let (mut live, mut written) = (vec![0u64; body.blocks.len()], vec![0u64; body.blocks.len()]);
    let mut pending = Vec::new();
    for (bit, var) in variables.iter().enumerate() {
        for &(block, reads) in &touches[var] {
            (if reads { &mut live } else { &mut written })[block.index()] |= 1 << bit;
            pending.extend(reads.then_some(block));
        }
    }
    while let Some(block) = pending.pop() {
        for &before in cfg.predecessors(block) {
            let new = live[block.index()] & !written[before.index()] & !live[before.index()];
            live[before.index()] |= new;
            pending.extend((new != 0).then_some(before));
        }
    }
    let entry = live[Body::ENTRY.index()];
    variables.iter().enumerate().filter(|(bit, _)| entry >> bit & 1 == 1).map(|(_, &var)| var).collect()
}

/// Skips empty blocks, joins blocks that always follow each other, and drops the unreachable ones.
pub(super) fn straighten(body: &mut Body) {
    let mut leads_to: Vec<_> = body.block_ids().collect();
    let cfg = Cfg::new(body);
    for &block in cfg.order().iter().rev() {
        if let (true, Terminator::Goto(next)) = (body[block].instrs.is_empty(), &body[block].terminator) {
            leads_to[block.index()] = leads_to[next.index()];
        }
    }
    for block in &mut body.blocks {
        block.terminator.successors_mut().into_iter().for_each(|next| *next = leads_to[next.index()]);
    }
    let cfg = Cfg::new(body);
    let (mut numbers, mut kept) = (vec![None; body.blocks.len()], Vec::new());
    let mut is_absorbed = vec![false; body.blocks.len()];
    for &id in cfg.order() {
        if is_absorbed[id.index()] {
            continue;
        }
        let mut take = |id: BlockId| {
            let instrs = std::mem::take(&mut body[id].instrs);
            presv_ir::Block { instrs, ..body[id].clone() }
        };
        let mut block = take(id);
        while let Terminator::Goto(next) = block.terminator
            && cfg.predecessors(next).len() == 1
        {
            is_absorbed[next.index()] = true;
            let mut tail = take(next);
            block.instrs.append(&mut tail.instrs);
            (block.terminator, block.terminator_span) = (tail.terminator, tail.terminator_span);
        }
        numbers[id.index()] = Some(BlockId::new(kept.len()));
        kept.push(block);
    }
    for block in &mut kept {
        block
            .terminator
            .successors_mut()
            .into_iter()
            .for_each(|next| *next = numbers[next.index()].unwrap_or(*next));
    }
    body.blocks = kept;
}

/// The natural loops. With no loop statements to point at, each is placed at its header.
pub(super) fn source_loops(body: &Body) -> Vec<SourceLoop> {
    let cfg = Cfg::new(body);
    let is_header =
        |&block: &BlockId| cfg.predecessors(block).iter().any(|&latch| cfg.dominates(block, latch));
    let place = |header: BlockId| {
        let first = body[header].instrs.iter().find(|instr| !matches!(instr.kind, InstrKind::Marker(_)));
        SourceLoop {
            header,
            span: first.map_or(body[header].terminator_span, |instr| instr.span),
            counter: None,
        }
    };
    let mut loops: Vec<_> = body.block_ids().filter(is_header).map(place).collect();
    loops.sort_by_key(|found| found.span);
    loops
}

/// The variable that an expression loads from or points into.
pub(super) fn root(expr: &Expr) -> Option<VarId> {
    match &expr.kind {
        ExprKind::Load(place) | ExprKind::Address(place) => place.root(),
        _ => None,
    }
}
