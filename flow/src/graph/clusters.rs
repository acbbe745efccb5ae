//! Keeps track of the block, loop and parallel branch that the builder is in.

use presv_ir::{BlockId, Body, ConstructKind, Marker, Span};
use rustc_hash::FxHashMap;

presv_ir::ids! {
    /// An entry of [`ValueGraph::clusters`](super::ValueGraph::clusters).
    ClusterId
}

#[derive(Clone, Debug)]
pub struct Cluster {
    pub kind: ClusterKind,
    pub parent: Option<ClusterId>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ClusterKind {
    Block(BlockId),
    /// `parallel` when a directive claims that its iterations may run together.
    Loop {
        parallel: bool,
    },
    /// A section, or a branch of a fork, counted from 0.
    Branch(u32),
}

pub(super) struct Clusters<'a> {
    body: &'a Body,
    pub all: Vec<Cluster>,
    /// The innermost loop or branch.
    pub current: Option<ClusterId>,
    blocks: FxHashMap<(Option<ClusterId>, BlockId), ClusterId>,
}

impl<'a> Clusters<'a> {
    pub fn new(body: &'a Body) -> Clusters<'a> {
        Clusters { body, all: Vec::new(), current: None, blocks: FxHashMap::default() }
    }

    /// The cluster for code of `block`. Code that no block of the kernel holds gets none of its own.
    pub fn of(&mut self, block: Option<BlockId>, span: Span) -> Option<ClusterId> {
        let Some(block) = block.filter(|block| block.index() < self.body.blocks.len()) else {
            return self.current;
        };
        Some(*self.blocks.entry((self.current, block)).or_insert_with(|| {
            self.all.push(Cluster { kind: ClusterKind::Block(block), parent: self.current, span });
            ClusterId::new(self.all.len() - 1)
        }))
    }

    pub fn enter(&mut self, kind: ClusterKind, span: Span) {
        self.all.push(Cluster { kind, parent: self.current, span });
        self.current = Some(ClusterId::new(self.all.len() - 1));
    }

    pub fn pass(&mut self, marker: Marker) {
        let Some(construct) = marker.construct().map(|id| &self.body[id]) else { return };
        let current = self.current.map(|id| &mut self.all[id.index()]);
        match (marker, &construct.kind, current) {
            (Marker::Begin(_, number), ConstructKind::Sections { .. }, _) => {
                self.enter(ClusterKind::Branch(number), construct.span);
            }
            (
                Marker::End(..),
                ConstructKind::Sections { .. },
                Some(Cluster { kind: ClusterKind::Branch(_), parent, .. }),
            ) => self.current = *parent,
            (
                Marker::Begin(..),
                ConstructKind::For { .. } | ConstructKind::Simd { .. } | ConstructKind::Ivdep,
                Some(Cluster { kind: ClusterKind::Loop { parallel }, .. }),
            ) => *parallel = true,
            _ => {}
        }
    }
}
