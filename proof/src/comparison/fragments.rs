//! Cuts a body into a chain of fragments, each entered at one block and left for the next.
//!
//! A fragment is about a statement: one instruction, a whole loop, conditional or parallel
//! construct. It may also return or halt.

use std::collections::BTreeSet;
use std::hash::{Hash, Hasher};

use petgraph::algo::dominators::simple_fast;
use petgraph::graphmap::DiGraphMap;
use presv_ir::{
    Block, BlockId, Body, Callee, InstrKind, Marker, Program, Scalar, Storage, Terminator, VarId,
};
use rustc_hash::{FxHashMap, FxHasher};

#[derive(Clone, Debug)]
pub(super) struct Fragment {
    pub entry: BlockId,
    /// In the order of a search from the entry.
    pub blocks: Vec<BlockId>,
    /// Equal for fragments that are the same code; a guess, never trusted.
    pub fingerprint: u64,
    /// Does it call a function without a body, or hold code without a model?
    pub reaches_outside: bool,
    pub sets_pointer: bool,
}

/// The same code with at most one instruction or test in each block, and no block that only jumps.
pub(super) fn one_step_per_block(body: &Body) -> Body {
    let mut steps = body.clone();
    for block in body.block_ids() {
        let mut instrs = std::mem::take(&mut steps[block].instrs);
        let mut first = steps.add_block(steps[block].clone());
        while let Some(instr) = instrs.pop() {
            first = steps.add_block(Block {
                terminator_span: instr.span,
                instrs: vec![instr],
                terminator: Terminator::Goto(first),
            });
        }
        steps[block].terminator = Terminator::Goto(first);
    }
    let skip_jumps = |mut block: BlockId| {
        // An empty loop jumps for ever.
        for _ in 0..steps.blocks.len() {
            match steps[block] {
                Block { ref instrs, terminator: Terminator::Goto(next), .. } if instrs.is_empty() => {
                    block = next
                }
                _ => break,
            }
        }
        block
    };
    let targets: Vec<_> = steps.block_ids().map(skip_jumps).collect();
    let jumps = steps.blocks.iter_mut().flat_map(|block| block.terminator.successors_mut());
    jumps
        .chain(steps.loops.iter_mut().map(|source| &mut source.header))
        .for_each(|next| *next = targets[next.index()]);
    steps
}

/// The fragments from `start` to `end`, or to the last `return` without one. `None` if it is not reached.
pub(super) fn chain(
    program: &Program,
    body: &Body,
    start: BlockId,
    end: Option<BlockId>,
) -> Option<Vec<Fragment>> {
    if Some(start) == end {
        return Some(Vec::new());
    }
    let order = search_order(body, start, |block| Some(block) != end);
    let mut graph = DiGraphMap::<BlockId, ()>::new();
    graph.add_node(start);
    order.iter().for_each(|&block| {
        body[block].terminator.successors().into_iter().for_each(|next| _ = graph.add_edge(block, next, ()))
    });
    let returns = order
        .iter()
        .copied()
        .filter(|&block| matches!(body[block].terminator, Terminator::Return(_) | Terminator::Halt));
    let last = end.or_else(|| returns.max_by_key(|&block| body[block].terminator_span.end))?;
    let dominators = simple_fast(&graph, start);
    let mut spine: Vec<_> = dominators.dominators(last)?.filter(|&block| Some(block) != end).collect();
    spine.reverse();

    // Each block belongs to the last block of the spine that dominates it.
    let mut position: FxHashMap<_, _> = spine.iter().enumerate().map(|(at, &block)| (block, at)).collect();
    for &block in &order {
        let owner = dominators.dominators(block)?.find_map(|above| position.get(&above).copied())?;
        position.insert(block, owner);
    }
    // No cut may lie under a jump backwards, or inside a construct.
    let mut joined_from: Vec<_> = (0..spine.len()).collect();
    let mut entered = FxHashMap::default();
    for &block in &order {
        let here = position[&block];
        let mut back_to =
            body[block].terminator.successors().iter().filter_map(|next| position.get(next).copied()).min();
        match body[block].instrs.first().map(|instr| &instr.kind) {
            Some(InstrKind::Marker(Marker::Enter(id))) => _ = entered.insert(*id, here),
            Some(InstrKind::Marker(Marker::Leave(id))) => {
                back_to = back_to.into_iter().chain([*entered.get(id)?]).min()
            }
            _ => {}
        }
        joined_from[here] = joined_from[here].min(back_to.unwrap_or(here));
    }
    let mut cuts = Vec::new();
    for (at, &from) in joined_from.iter().enumerate() {
        cuts.push(at);
        cuts.truncate(cuts.partition_point(|&cut| cut <= from));
    }
    let ends = cuts.iter().skip(1).copied().chain([spine.len()]);
    let fragment = |(&first, end): (&usize, usize)| {
        let is_inside = |block| position.get(&block).is_some_and(|at| (first..end).contains(at));
        Fragment::new(program, body, search_order(body, spine[first], is_inside))
    };
    Some(cuts.iter().zip(ends).map(fragment).collect())
}

impl Fragment {
    fn new(program: &Program, body: &Body, blocks: Vec<BlockId>) -> Fragment {
        let mut hasher = FxHasher::default();
        let (mut reaches_outside, mut sets_pointer) = (false, false);
        let name = |var: VarId| match program[var].storage {
            Storage::Temporary | Storage::Parameter => String::new(),
            _ => program[var].name.clone(),
        };
        for block in blocks.iter().map(|&block| &body[block]) {
            block.for_each_operand(&mut |operand| program.show_with(operand, &name).hash(&mut hasher));
            for instr in &block.instrs {
                (std::mem::discriminant(&instr.kind), instr.target().map(name)).hash(&mut hasher);
                match &instr.kind {
                    InstrKind::Assign { value, .. } => sets_pointer |= value.ty == Scalar::Pointer,
                    InstrKind::Declare(var) | InstrKind::Retire(var) => name(*var).hash(&mut hasher),
                    InstrKind::Call { callee: Callee::Function(callee), .. } => {
                        program[*callee].name.hash(&mut hasher);
                        let is_unsupported = |kind: &InstrKind| matches!(kind, InstrKind::Unsupported(_));
                        reaches_outside |= program.reachable_from([*callee]).into_iter().any(|id| {
                            program[id]
                                .body
                                .as_ref()
                                .is_none_or(|body| body.instrs().any(|instr| is_unsupported(&instr.kind)))
                        });
                    }
                    InstrKind::Call { .. } => reaches_outside = true,
                    InstrKind::Unsupported(code) => {
                        code.tokens.hash(&mut hasher);
                        reaches_outside = true;
                    }
                    InstrKind::Marker(_) => {}
                }
            }
        }
        Fragment { entry: blocks[0], blocks, fingerprint: hasher.finish(), reaches_outside, sets_pointer }
    }
}

/// `start`, and the blocks that it reaches through blocks that are inside.
fn search_order(body: &Body, start: BlockId, is_inside: impl Fn(BlockId) -> bool) -> Vec<BlockId> {
    let (mut order, mut seen, mut pending) = (Vec::new(), BTreeSet::from([start]), vec![start]);
    while let Some(block) = pending.pop() {
        order.push(block);
        pending.extend(
            body[block]
                .terminator
                .successors()
                .into_iter()
                .filter(|&next| is_inside(next) && seen.insert(next)),
        );
    }
    order
}
