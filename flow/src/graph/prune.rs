//! Removes the items and definitions that nothing needs.

use std::collections::BTreeSet;
use std::sync::Arc;

use fixedbitset::FixedBitSet;
use itertools::Itertools;
use petgraph::visit::Dfs;
use presv_ir::VarId;

use super::items::{Action, Guarded, Holds, Item, Kind, Node, Passed, Step, Table};
use super::symbols::Needs;

/// Keeps what `root` needs.
pub(super) fn prune(items: &mut Vec<Item>, needs: &Needs, root: Node, observed: &BTreeSet<VarId>) {
    let mut search = Dfs::new(needs, root);
    while search.next(needs).is_some() {}
    Pruner { needed: search.discovered, observed }.items(items);
}

struct Pruner<'a> {
    needed: FixedBitSet,
    observed: &'a BTreeSet<VarId>,
}

impl Pruner<'_> {
    fn is_needed(&self, node: Node) -> bool {
        self.needed.contains(node.index())
    }

    fn items(&self, items: &mut Vec<Item>) {
        items.retain(|item| self.is_needed(item.node));
        for item in items {
            item.waits.retain(|&earlier| self.is_needed(earlier));
            match &mut item.kind {
                Kind::Step(step) => self.step(step),
                Kind::Choice(choice) => {
                    choice.arms.iter_mut().for_each(|arm| self.guarded(arm));
                    choice.merges.retain(|_, merge| self.is_needed(merge.after));
                }
                Kind::Repetition(it) => {
                    it.heads.retain(|_, head| self.is_needed(head.entry.after));
                    self.items(&mut it.test);
                    self.guarded(&mut it.body);
                    self.passed(&mut it.exits);
                }
            }
        }
    }

    fn guarded(&self, guarded: &mut Guarded) {
        self.passed(&mut guarded.imports);
        self.items(&mut guarded.items);
    }

    fn passed(&self, table: &mut Table<Passed>) {
        table.retain(|_, passed| self.is_needed(passed.after));
    }

    fn step(&self, Step { action, reads, writes, skipped }: &mut Step) {
        self.passed(skipped);
        reads.extend(skipped.iter().map(|(&holds, passed)| (holds, passed.before)));
        let Action::Region(region) = action else { return };
        let region = Arc::make_mut(region);
        let variables = |table: &Table<Node>| table.keys().filter_map(|holds| holds.var()).sorted();
        // An array that lives only in the region orders its runs, and carries nothing.
        let is_shared =
            |var: &VarId| !region.kernel.body().locals.contains(var) || self.observed.contains(var);
        let is_live = |var: &VarId| self.is_needed(writes[&Holds::Var(*var)]) && is_shared(var);
        region.reads = variables(reads).filter(is_shared).collect();
        (region.writes, region.scratch) = variables(writes).partition(is_live);
    }
}
