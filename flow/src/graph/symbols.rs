//! The symbol table: the definition of each variable that reaches the statement at hand.
//!
//! Each arm, loop test and loop body is a scope. A definition from outside is imported through the
//! scope's edge when it is first looked up, so a region takes only what it uses.

use indexmap::IndexSet;
use petgraph::graph::DiGraph;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::items::{Holds, Node, Passed, Table};

/// An edge leads from a node to one that it cannot do without.
pub(super) type Needs = DiGraph<(), ()>;

#[derive(Default)]
pub(super) struct Scope {
    pub imports: Table<Passed>,
    pub written: IndexSet<Holds, FxBuildHasher>,
    /// What is updated in place and was read here.
    pub watched: IndexSet<Holds, FxBuildHasher>,
    reaching: FxHashMap<Holds, Node>,
    /// For what is updated in place: the items of this scope that read it since its last write.
    readers: FxHashMap<Holds, Vec<Node>>,
    is_loop: bool,
}

#[derive(Default)]
pub(super) struct Symbols {
    pub needs: Needs,
    /// The definitions at the function's entry.
    pub inputs: Table<Node>,
    outer: Vec<Scope>,
    current: Scope,
    /// How many of the open loops have imported it.
    at_heads: FxHashMap<Holds, usize>,
}

impl Symbols {
    pub fn node(&mut self, needs: impl IntoIterator<Item = Node>) -> Node {
        let node = self.needs.add_node(());
        needs.into_iter().for_each(|needed| self.need(node, needed));
        node
    }

    pub fn need(&mut self, node: Node, needed: Node) {
        self.needs.add_edge(node, needed, ());
    }

    pub fn open(&mut self, is_loop: bool) {
        self.reopen(Scope { is_loop, ..Scope::default() });
    }

    /// Goes on in a scope that was closed. It must not be a loop's test.
    pub fn reopen(&mut self, scope: Scope) {
        self.outer.push(std::mem::replace(&mut self.current, scope));
    }

    pub fn close(&mut self) -> Scope {
        let closed = std::mem::replace(&mut self.current, self.outer.pop().unwrap_or_default());
        if closed.is_loop {
            closed.imports.keys().for_each(|&holds| *self.at_heads.entry(holds).or_insert(1) -= 1);
        }
        closed
    }

    pub fn current(&self) -> &Scope {
        &self.current
    }

    /// Does the next pass of a loop around this point use it?
    pub fn is_carried(&self, holds: Holds) -> bool {
        self.at_heads.get(&holds).is_some_and(|&loops| loops > 0)
    }

    pub fn lookup(&mut self, holds: Holds) -> Node {
        if let Some(&definition) = self.current.reaching.get(&holds) {
            return definition;
        }
        let found =
            self.outer.iter().enumerate().rev().find_map(|(depth, scope)| {
                scope.reaching.get(&holds).map(|&definition| (depth + 1, definition))
            });
        let (depth, mut before) = found
            .unwrap_or_else(|| (1, *self.inputs.entry(holds).or_insert_with(|| self.needs.add_node(()))));
        for scope in self.outer.iter_mut().chain([&mut self.current]).skip(depth) {
            let after = self.needs.add_node(());
            self.needs.add_edge(after, before, ());
            scope.imports.insert(holds, Passed { before, after });
            scope.reaching.insert(holds, after);
            if scope.is_loop {
                *self.at_heads.entry(holds).or_default() += 1;
            }
            before = after;
        }
        before
    }

    pub fn define(&mut self, holds: Holds, definition: Node) {
        self.current.reaching.insert(holds, definition);
        self.current.written.insert(holds);
    }

    /// Notes that `item` must be done before `holds` is next written.
    pub fn watch(&mut self, holds: Holds, item: Node) {
        self.current.watched.insert(holds);
        self.current.readers.entry(holds).or_default().push(item);
    }

    /// The items that a write of `holds` must wait for.
    pub fn take_readers(&mut self, holds: Holds) -> Vec<Node> {
        self.current.readers.remove(&holds).unwrap_or_default()
    }
}
