//! Joins the code of an inlined call into one statement, as a polyhedral compiler sees it.
//!
//! Apart, the callee's statements pass values through scalars that every iteration writes, so no
//! two iterations could change places. Joined, those scalars are inside the statement, and only the
//! cells that it may touch are left. Its value spells the code out in [`Action`]s, so two joined
//! statements with the same value on the same cells do the same, whichever of the cells coincide.
//!
//! A joined statement has a guard, so that none of its accesses is taken to be certain. Each cell that
//! it may write is also among its reads. Its value is not what its target gets: it serves only to
//! show a reordering.

use presv_ir::{Body, Scalar, Storage, VarId};
use presv_logic::affine::Term;
use rustc_hash::{FxHashMap, FxHashSet};

use super::tree::retain_statements;
use super::{Access, Action, Formula, Nest, Node, Operator, Statement, Store};
use crate::kernel::{Kernel, Liveness};

/// The tree of `kernel` with each call whose code has no loop as one statement. `None` if there is no such call.
pub fn join_calls(nest: &Nest, kernel: &Kernel, observed: &[VarId]) -> Option<Nest> {
    let mut scalars = accesses(&nest.body);
    scalars.keys().any(|&store| is_inlined(kernel, store)).then_some(())?;
    let liveness = Liveness::new(kernel.program(), kernel.body(), []);
    let unset: FxHashSet<_> = liveness.read_before_written().into_iter().map(|(var, _)| var).collect();
    scalars.retain(|&store, _| match store {
        Store::Var(var) => {
            let variable = &kernel.program()[var];
            matches!(variable.storage, Storage::Local | Storage::Temporary)
                && !variable.ty.is_array()
                && !observed.contains(&var)
                && !unset.contains(&var)
                && !liveness.is_live_at(Body::ENTRY, var)
        }
        Store::Flag(_) => true,
        Store::Result => false,
    });
    let (mut joiner, mut joined) = (Joiner { kernel, scalars, has_joined: false }, nest.clone());
    joiner.sequence(&mut joined.body);
    joined.number_statements();
    joiner.has_joined.then_some(joined)
}

struct Joiner<'a> {
    kernel: &'a Kernel,
    /// The scalars that every path writes before it reads them, with the number of their accesses.
    /// Code without a loop that holds all accesses to one cannot pass it on to its own next run.
    scalars: FxHashMap<Store, usize>,
    has_joined: bool,
}

/// The positions in a sequence between which a scalar is used.
struct Extent {
    first: usize,
    last: usize,
    accesses: usize,
}

impl Joiner<'_> {
    fn sequence(&mut self, nodes: &mut Vec<Node>) {
        let extents = self.extents(nodes);
        let mut reach: Vec<_> = (0..nodes.len()).collect();
        extents.values().for_each(|extent| reach[extent.first] = reach[extent.first].max(extent.last));
        let (mut rest, mut start) = (std::mem::take(nodes).into_iter(), 0);
        while start < reach.len() {
            let (mut at, mut end) = (start, start + 1);
            while at < end {
                (at, end) = (at + 1, end.max(reach[at] + 1));
            }
            let mut code: Vec<_> = rest.by_ref().take(end - start).collect();
            let inside = extents.iter().filter(|(_, extent)| (start..end).contains(&extent.first));
            let own: FxHashSet<_> = inside.map(|(&store, _)| store).collect();
            let is_call = code.len() > 1 && own.iter().any(|&store| is_inlined(self.kernel, store));
            if let Some(statement) = is_call.then(|| joined(&code, &own)).flatten() {
                retain_statements(&mut code, &|_| false);
                code.push(Node::Statement(statement));
                self.has_joined = true;
            } else {
                code.iter_mut().flat_map(Node::bodies_mut).flatten().for_each(|body| self.sequence(body));
            }
            nodes.extend(code);
            start = end;
        }
    }

    /// The scalars that live wholly in a stretch of the sequence without loops and constructs.
    fn extents(&self, nodes: &[Node]) -> FxHashMap<Store, Extent> {
        let mut extents = FxHashMap::<Store, Extent>::default();
        for (at, node) in nodes.iter().enumerate() {
            for (store, count) in accesses(std::slice::from_ref(node)) {
                let extent = extents.entry(store).or_insert(Extent { first: at, last: at, accesses: 0 });
                (extent.last, extent.accesses) = (at, extent.accesses + count);
            }
        }
        extents.retain(|store, extent| {
            // A parameter that nothing reads goes with the next one of its call.
            if let (1, Node::Statement(own)) = (extent.accesses, &nodes[extent.first]) {
                let is_sibling = |node: &Node| matches!(node, Node::Statement(next) if next.span == own.span);
                extent.last += nodes[extent.first + 1..].iter().position(is_sibling).map_or(0, |gap| gap + 1);
            }
            self.scalars.get(store) == Some(&extent.accesses)
                && nodes[extent.first..=extent.last].iter().all(is_straight)
        });
        extents
    }
}

/// Writes the code of a call as a formula.
struct Speller<'a> {
    own: &'a FxHashSet<Store>,
    numbers: FxHashMap<Store, usize>,
    target: Option<Access>,
}

/// `None` if the code writes only its `own` scalars.
fn joined(code: &[Node], own: &FxHashSet<Store>) -> Option<Statement> {
    let span =
        code.iter().find_map(|node| if let Node::Statement(first) = node { Some(first.span) } else { None });
    let mut speller = Speller { own, numbers: FxHashMap::default(), target: None };
    let (value, target) = (speller.sequence(code), speller.target?);
    let guard = Some(Formula::Index(Term::constant(1), Scalar::Bool));
    Some(Statement { id: 0, span: span.unwrap_or(target.span), target, value, guard })
}

impl Speller<'_> {
    fn sequence(&mut self, nodes: &[Node]) -> Formula {
        let action = |node: &Node| match node {
            Node::Statement(statement) => Some(self.statement(statement)),
            Node::If(branch) if !accesses(std::slice::from_ref(node)).is_empty() => {
                let condition = Formula::Index(Term::truth(branch.condition.clone()), Scalar::Bool);
                let operands = vec![condition, self.sequence(&branch.then), self.sequence(&branch.otherwise)];
                Some(act(Action::Branch, operands))
            }
            _ => None,
        };
        act(Action::Sequence, nodes.iter().filter_map(action).collect())
    }

    fn statement(&mut self, statement: &Statement) -> Formula {
        let (target, value) = (&statement.target, self.value(&statement.value));
        let write = match self.number(target.store) {
            Some(number) => Formula::Apply(Operator::Act(Action::Set(number)), target.ty, vec![value]),
            None => {
                // The writes to a cell with many subscripts tell the instances apart best.
                if self.target.as_ref().is_none_or(|first| first.subscripts.len() < target.subscripts.len()) {
                    self.target = Some(target.clone());
                }
                act(Action::Store, vec![Formula::Load(target.clone()), value])
            }
        };
        match &statement.guard {
            Some(guard) => {
                act(Action::Branch, vec![self.value(guard), write, act(Action::Sequence, Vec::new())])
            }
            None => write,
        }
    }

    fn value(&mut self, formula: &Formula) -> Formula {
        let mut value = formula.clone();
        value.walk_mut(&mut |part| {
            if let Formula::Load(access) = part
                && let Some(number) = self.number(access.store)
            {
                *part = Formula::Apply(Operator::Act(Action::Get(number)), access.ty, Vec::new());
            }
        });
        value
    }

    fn number(&mut self, store: Store) -> Option<usize> {
        let next = self.numbers.len();
        self.own.contains(&store).then(|| *self.numbers.entry(store).or_insert(next))
    }
}

fn act(action: Action, operands: Vec<Formula>) -> Formula {
    Formula::Apply(Operator::Act(action), Scalar::Bool, operands)
}

/// How many accesses the code makes to each store.
fn accesses(nodes: &[Node]) -> FxHashMap<Store, usize> {
    let mut counts = FxHashMap::default();
    for node in nodes {
        node.walk(&mut |node| {
            let Node::Statement(statement) = node else { return };
            for access in statement.reads().into_iter().map(|(access, _)| access).chain([&statement.target]) {
                *counts.entry(access.store).or_default() += 1;
            }
        });
    }
    counts
}

fn is_straight(node: &Node) -> bool {
    let mut is_straight = true;
    node.walk(&mut |node| {
        is_straight &= matches!(node, Node::Statement(_) | Node::If(_) | Node::Check(_) | Node::Declare(..))
    });
    is_straight
}

fn is_inlined(kernel: &Kernel, store: Store) -> bool {
    matches!(store, Store::Var(var) if kernel.is_inlined(var))
}
