//! A body prepared for the walk: each marker in a block of its own, and the loops as a tree.
//!
//! A `Begin` gets a second edge, past its `End`: the way of a thread that does not run the unit.
//! So a section stays reachable when the one before it never ends.

use std::collections::BTreeSet;

use presv_ir::cfg::Cfg;
use presv_ir::{
    Block, BlockId, Body, ConstructId, ConstructKind, Expr, Instr, InstrKind, Marker, Place, Terminator,
};
use rustc_hash::FxHashMap;

use super::effects::Effects;
use super::update::{self, Update};

pub(super) struct Shape {
    pub body: Body,
    pub is_reducible: bool,
    /// What lies in no loop, in an order that follows the edges.
    pub members: Vec<Member>,
    pub loops: Vec<LoopShape>,
    /// For each construct: the effects of all of it, and of its units alone.
    pub constructs: Vec<(Effects, Effects)>,
    /// For both blocks of each `if (e > x) x = e;`: the place and the update.
    pub conditional_updates: FxHashMap<BlockId, (Place, Update)>,
    markers: FxHashMap<Marker, BlockId>,
}

#[derive(Clone, Copy)]
pub(super) enum Member {
    Block(BlockId),
    Loop(usize),
}

pub(super) struct LoopShape {
    pub header: BlockId,
    pub members: Vec<Member>,
    /// If its header tests whether to leave: the outcome on which it stays.
    pub stays_if: Option<bool>,
    /// The edge that leaves it, when there is just one.
    pub only_exit: Option<(BlockId, BlockId)>,
    pub effects: Effects,
}

impl Shape {
    pub fn new(source: &Body, effects_of: impl Fn(&Block) -> Effects) -> Shape {
        let (body, markers) = with_markers_apart(source);
        let cfg = Cfg::new(&body);
        let of_blocks: Vec<_> = body.blocks.iter().map(effects_of).collect();
        let effects = |blocks: &mut dyn Iterator<Item = BlockId>| {
            let mut all = Effects::default();
            blocks.for_each(|block| all.absorb_block(&of_blocks[block.index()]));
            all
        };
        let mut innermost = vec![None; body.blocks.len()];
        let (mut loops, mut parents) = (Vec::new(), Vec::new());
        for (index, found) in cfg.loops().into_iter().enumerate() {
            parents.push(innermost[found.header.index()]);
            found.blocks.iter().for_each(|block| innermost[block.index()] = Some(index));
            let edges = found
                .blocks
                .iter()
                .flat_map(|&from| body[from].terminator.successors().into_iter().map(move |to| (from, to)));
            let exits: Vec<_> = edges.filter(|&(_, to)| !found.contains(to)).collect();
            loops.push(LoopShape {
                header: found.header,
                members: Vec::new(),
                stays_if: match body[found.header].terminator {
                    Terminator::Branch { then, otherwise, .. } => {
                        (found.contains(then) != found.contains(otherwise)).then(|| found.contains(then))
                    }
                    _ => None,
                },
                only_exit: exits.first().copied().filter(|_| exits.len() == 1),
                effects: effects(&mut found.blocks.iter().copied()),
            });
        }
        let mut members = Vec::new();
        for &block in cfg.order() {
            let within = innermost[block.index()];
            if let Some(index) = within.filter(|&index: &usize| loops[index].header == block) {
                parents[index]
                    .map_or(&mut members, |parent: usize| &mut loops[parent].members)
                    .push(Member::Loop(index));
            }
            within.map_or(&mut members, |index| &mut loops[index].members).push(Member::Block(block));
        }
        let mut unit_blocks = vec![BTreeSet::new(); body.constructs.len()];
        for (&marker, &block) in &markers {
            if let Marker::Begin(id, number) = marker {
                let first = body[block].terminator.successors()[0];
                unit_blocks[id.index()].extend(reached(&body, first, markers.get(&Marker::End(id, number))));
            }
        }
        let constructs = unit_blocks.into_iter().enumerate().map(|(index, in_units)| {
            let id = ConstructId::new(index);
            let all = markers
                .get(&Marker::Enter(id))
                .map(|&first| reached(&body, first, markers.get(&Marker::Leave(id))));
            (effects(&mut all.into_iter().flatten()), effects(&mut in_units.into_iter()))
        });
        let constructs = constructs.collect();
        let conditional_updates = conditional_updates(&body, &cfg);
        Shape {
            is_reducible: cfg.is_reducible(),
            body,
            members,
            loops,
            constructs,
            conditional_updates,
            markers,
        }
    }

    pub fn has(&self, marker: Marker) -> bool {
        self.markers.contains_key(&marker)
    }
}

/// The blocks of the source keep their ids, so loop headers do.
fn with_markers_apart(source: &Body) -> (Body, FxHashMap<Marker, BlockId>) {
    let mut body = source.clone();
    let mut markers = FxHashMap::default();
    for id in source.block_ids() {
        let (mut current, old) = (id, &source[id]);
        body[id].instrs.clear();
        for instr in &old.instrs {
            let InstrKind::Marker(marker) = instr.kind else {
                body[current].instrs.push(instr.clone());
                continue;
            };
            let block = |instrs: Vec<Instr>, terminator| Block {
                instrs,
                terminator,
                terminator_span: old.terminator_span,
            };
            let after = body.add_block(block(Vec::new(), old.terminator.clone()));
            let own = body.add_block(block(vec![instr.clone()], Terminator::Goto(after)));
            body[current].terminator = Terminator::Goto(own);
            markers.insert(marker, own);
            current = after;
        }
    }
    for (&marker, &begin) in &markers {
        if let Marker::Begin(id, number) = marker
            && let Some(&end) = markers.get(&Marker::End(id, number))
            && body[id].kind != ConstructKind::Ivdep
        {
            let [then, otherwise] = [begin, end].map(|block| body[block].terminator.successors()[0]);
            body[begin].terminator = Terminator::Branch { condition: Expr::boolean(true), then, otherwise };
        }
    }
    (body, markers)
}

/// The blocks that `first` reaches without passing `limit`.
fn reached(body: &Body, first: BlockId, limit: Option<&BlockId>) -> BTreeSet<BlockId> {
    let (mut seen, mut pending) = (BTreeSet::new(), vec![first]);
    while let Some(block) = pending.pop() {
        if Some(&block) != limit && seen.insert(block) {
            pending.extend(body[block].terminator.successors());
        }
    }
    seen
}

fn conditional_updates(body: &Body, cfg: &Cfg) -> FxHashMap<BlockId, (Place, Update)> {
    let past_empty_blocks = |mut block: BlockId| {
        for _ in 0..4 {
            if let (true, Terminator::Goto(next)) = (body[block].instrs.is_empty(), &body[block].terminator) {
                block = *next;
            }
        }
        block
    };
    let mut updates = FxHashMap::default();
    for &block in cfg.order() {
        if let Terminator::Branch { condition, then, otherwise } = &body[block].terminator
            && let Terminator::Goto(join) = body[*then].terminator
            && cfg.predecessors(*then).len() == 1
            && past_empty_blocks(join) == past_empty_blocks(*otherwise)
            && let Some((place, update)) = update::of_branch(condition, &body[*then])
        {
            updates.extend([block, *then].map(|block| (block, (place.clone(), update))));
        }
    }
    updates
}
