//! The control flow graph of a body: order, dominators and natural loops.
//!
//! Only blocks that the entry reaches take part.

use std::sync::OnceLock;

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{DfsPostOrder, Walker};

use crate::{BlockId, Body};

#[derive(Clone, Debug)]
pub struct Cfg {
    order: Vec<BlockId>,
    predecessors: Vec<Vec<BlockId>>,
    dominators: Tree,
    /// The edges turned round, with a last node for the exit.
    reversed: DiGraph<(), ()>,
    /// Few callers need them.
    post_dominators: OnceLock<Tree>,
}

/// A header, and the blocks that reach one of its back edges without passing it.
#[derive(Clone, Debug)]
pub struct NaturalLoop {
    pub header: BlockId,
    /// Sorted by id, the header among them.
    pub blocks: Vec<BlockId>,
}

impl NaturalLoop {
    pub fn contains(&self, block: BlockId) -> bool {
        self.blocks.binary_search(&block).is_ok()
    }
}

impl Cfg {
    pub fn new(body: &Body) -> Cfg {
        let exit = NodeIndex::new(body.blocks.len());
        let mut graph = DiGraph::<(), ()>::new();
        for _ in 0..=body.blocks.len() {
            graph.add_node(());
        }
        for block in body.block_ids() {
            let (from, successors) = (NodeIndex::new(block.index()), body[block].terminator.successors());
            if successors.is_empty() {
                graph.add_edge(from, exit, ());
            }
            // The search finishes the edge added first soonest, so `then` ends up ahead of `otherwise`.
            for next in successors.into_iter().rev() {
                graph.add_edge(from, NodeIndex::new(next.index()), ());
            }
        }
        let entry = NodeIndex::new(Body::ENTRY.index());
        let finished = DfsPostOrder::new(&graph, entry).iter(&graph).filter(|&node| node != exit);
        let mut order: Vec<_> = finished.map(|node| BlockId::new(node.index())).collect();
        order.reverse();
        let mut predecessors = vec![Vec::new(); body.blocks.len()];
        for &block in &order {
            body[block]
                .terminator
                .successors()
                .into_iter()
                .for_each(|next| predecessors[next.index()].push(block));
        }
        let dominators = Tree::of_dominators(&graph, entry);
        graph.reverse();
        Cfg { order, predecessors, dominators, reversed: graph, post_dominators: OnceLock::new() }
    }

    /// The reachable blocks in reverse postorder.
    pub fn order(&self) -> &[BlockId] {
        &self.order
    }

    /// One entry for each edge into `block`.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.predecessors[block.index()]
    }

    pub fn immediate_dominator(&self, block: BlockId) -> Option<BlockId> {
        self.dominators.parents[block.index()].map(BlockId::new)
    }

    /// The first block that all paths from `block` to an exit pass. Paths that never exit do not count.
    pub fn immediate_post_dominator(&self, block: BlockId) -> Option<BlockId> {
        self.post_dominators().parents[block.index()]
            .filter(|&node| node < self.predecessors.len())
            .map(BlockId::new)
    }

    /// A reachable block dominates itself.
    pub fn dominates(&self, above: BlockId, below: BlockId) -> bool {
        self.dominators.is_ancestor(above.index(), below.index())
    }

    pub fn post_dominates(&self, later: BlockId, earlier: BlockId) -> bool {
        self.post_dominators().is_ancestor(later.index(), earlier.index())
    }

    fn post_dominators(&self) -> &Tree {
        self.post_dominators
            .get_or_init(|| Tree::of_dominators(&self.reversed, NodeIndex::new(self.predecessors.len())))
    }

    /// The natural loops, each before those inside it.
    pub fn loops(&self) -> Vec<NaturalLoop> {
        let mut claimed_by = vec![None; self.predecessors.len()];
        let mut loops = Vec::new();
        for &header in &self.order {
            let mut pending: Vec<_> = self
                .predecessors(header)
                .iter()
                .copied()
                .filter(|&latch| self.dominates(header, latch))
                .collect();
            if pending.is_empty() {
                continue;
            }
            let mut blocks = vec![header];
            claimed_by[header.index()] = Some(header);
            while let Some(block) = pending.pop() {
                if claimed_by[block.index()].replace(header) != Some(header) {
                    blocks.push(block);
                    pending.extend(self.predecessors(block));
                }
            }
            blocks.sort_unstable();
            loops.push(NaturalLoop { header, blocks });
        }
        loops
    }

    /// Is every cycle part of a natural loop?
    pub fn is_reducible(&self) -> bool {
        let mut seen = vec![false; self.predecessors.len()];
        self.order.iter().all(|&block| {
            seen[block.index()] = true;
            self.predecessors(block).iter().all(|&from| seen[from.index()] || self.dominates(block, from))
        })
    }
}

/// A dominator tree, numbered so that ancestry takes constant time.
#[derive(Clone, Debug)]
struct Tree {
    parents: Vec<Option<usize>>,
    /// The preorder numbers of each node's subtree; empty for a node outside the tree.
    subtrees: Vec<std::ops::Range<usize>>,
}

impl Tree {
    fn of_dominators(graph: &DiGraph<(), ()>, root: NodeIndex) -> Tree {
        let found = simple_fast(graph, root);
        let parents: Vec<_> =
            graph.node_indices().map(|node| found.immediate_dominator(node).map(NodeIndex::index)).collect();
        let mut children = vec![Vec::new(); parents.len()];
        for (node, parent) in parents.iter().enumerate() {
            parent.iter().for_each(|&parent| children[parent].push(node));
        }
        let mut subtrees = vec![0..0; parents.len()];
        let (mut number, mut pending) = (0, vec![(root.index(), false)]);
        while let Some((node, leaving)) = pending.pop() {
            if leaving {
                subtrees[node].end = number;
            } else {
                subtrees[node].start = number;
                number += 1;
                pending.push((node, true));
                pending.extend(children[node].iter().map(|&child| (child, false)));
            }
        }
        Tree { parents, subtrees }
    }

    fn is_ancestor(&self, above: usize, below: usize) -> bool {
        !self.subtrees[below].is_empty() && self.subtrees[above].contains(&self.subtrees[below].start)
    }
}
