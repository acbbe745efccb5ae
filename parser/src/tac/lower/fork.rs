//! The paper's fork: consecutive `goto`s start branches that join at their nearest common
//! post-dominator.
//!
//! Each branch becomes a section with its own copy of the blocks that it reaches before the join.
//! So a block that two branches share runs once in each.

use presv_ir::cfg::Cfg;
use presv_ir::{
    Block, BlockId, Body, Construct, ConstructId, ConstructKind, Instr, InstrKind, Marker, Span, Terminator,
};
use rustc_hash::FxHashMap;

use crate::tac::Fault;

/// Forks inside shared blocks multiply, so their copies are limited, in instructions and blocks.
const LARGEST_EXPANSION: usize = 1_000_000;
const DEEPEST_FORK: usize = 100;

pub(super) struct Fork {
    pub branches: Vec<BlockId>,
    pub span: Span,
}

pub(super) fn expand(body: &mut Body, forks: &FxHashMap<BlockId, Fork>) -> Result<(), Fault> {
    if forks.is_empty() {
        return Ok(());
    }
    let new = Body { locals: body.locals.clone(), constructs: body.constructs.clone(), ..Body::default() };
    let mut expansion = Expansion { cfg: Cfg::new(body), old: body, new, forks, open: Vec::new(), size: 0 };
    expansion.copy(Body::ENTRY, None)?;
    *body = expansion.new;
    Ok(())
}

struct Expansion<'a> {
    old: &'a Body,
    new: Body,
    cfg: Cfg,
    forks: &'a FxHashMap<BlockId, Fork>,
    /// The forks whose branches are being copied.
    open: Vec<BlockId>,
    size: usize,
}

impl Expansion<'_> {
    /// Copies what `entry` reaches. `exit` is the old join, and the new block that stands for it.
    fn copy(&mut self, entry: BlockId, exit: Option<(BlockId, BlockId)>) -> Result<BlockId, Fault> {
        let mut copies: FxHashMap<BlockId, BlockId> = exit.into_iter().collect();
        let mut pending = Vec::new();
        let mut copy_of = |new: &mut Body, pending: &mut Vec<_>, old: BlockId| {
            *copies.entry(old).or_insert_with(|| {
                pending.push((old, BlockId::new(new.blocks.len())));
                new.add_block(marked(&[], old, Span::default()))
            })
        };
        let start = copy_of(&mut self.new, &mut pending, entry);
        while let Some((old, copy)) = pending.pop() {
            self.size += 1 + self.old[old].instrs.len();
            self.new[copy] = match self.forks.get(&old) {
                Some(fork) => {
                    let join = self.join(old, fork)?;
                    let after = copy_of(&mut self.new, &mut pending, join);
                    self.sections(old, fork, join, after)?
                }
                None => {
                    let mut block = self.old[old].clone();
                    for next in block.terminator.successors_mut() {
                        *next = copy_of(&mut self.new, &mut pending, *next);
                    }
                    block
                }
            };
        }
        Ok(start)
    }

    fn join(&self, start: BlockId, fork: &Fork) -> Result<BlockId, Fault> {
        if self.open.contains(&start) {
            return Err(Fault::invalid(fork.span, "a branch comes back to this fork before the join"));
        }
        let join = self.cfg.immediate_post_dominator(start);
        join.filter(|&join| fork.branches.iter().all(|&branch| self.cfg.post_dominates(join, branch)))
            .ok_or_else(|| Fault::invalid(fork.span, "the branches of this fork never join"))
    }

    /// The block that enters the sections. They are built from the last to the first.
    fn sections(
        &mut self,
        start: BlockId,
        fork: &Fork,
        join: BlockId,
        after: BlockId,
    ) -> Result<Block, Fault> {
        let [team, sections] =
            [ConstructKind::Parallel { threads: None }, ConstructKind::Sections { nowait: false }].map(
                |kind| {
                    self.new.constructs.push(Construct::new(kind, fork.span));
                    ConstructId::new(self.new.constructs.len() - 1)
                },
            );
        let mut next =
            self.new.add_block(marked(&[Marker::Leave(sections), Marker::Leave(team)], after, fork.span));
        self.open.push(start);
        for (unit, &branch) in fork.branches.iter().enumerate().rev() {
            if self.size > LARGEST_EXPANSION || self.open.len() > DEEPEST_FORK {
                let limits = format!("{DEEPEST_FORK} levels and {LARGEST_EXPANSION} copied statements");
                return Err(Fault::invalid(fork.span, format!("the forks are past the limit of {limits}")));
            }
            let end = self.new.add_block(marked(&[Marker::End(sections, unit as u32)], next, fork.span));
            let first = self.copy(branch, Some((join, end)))?;
            next = self.new.add_block(marked(&[Marker::Begin(sections, unit as u32)], first, fork.span));
        }
        self.open.pop();
        Ok(marked(&[Marker::Enter(team), Marker::Enter(sections)], next, fork.span))
    }
}

fn marked(markers: &[Marker], next: BlockId, span: Span) -> Block {
    let instrs = markers.iter().map(|&marker| Instr { kind: InstrKind::Marker(marker), span }).collect();
    Block { instrs, terminator: Terminator::Goto(next), terminator_span: span }
}
