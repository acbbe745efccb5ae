//! The loop tree, and its flat view.

use presv_ir::{ConstructId, Scalar, Span, VarId};
use presv_logic::affine::{Atom, Cond, Range, Term};
use rustc_hash::FxHashMap;

use super::{Access, Action, Formula, Operator};

/// What a kernel does on one thread, provided that every [`Check`] holds.
///
/// Counters, bounds and other integers that the parameters fix are *tracked*: their values stand in
/// the terms, and they are in no [`Access`]. Every loop stops.
#[derive(Clone, Debug, Default)]
pub struct Nest {
    pub body: Vec<Node>,
    /// The extents of the arrays that it does not declare itself, in order of id.
    pub extents: Vec<(VarId, Vec<Option<Term>>)>,
    /// [`Options::assumptions`](super::Options) and the preconditions at entry, as far as they are affine.
    pub assumptions: Vec<Cond>,
    /// The variables with accesses that it declares in a loop, with the number of loops around.
    pub declared_in_loops: FxHashMap<VarId, u32>,
}

#[derive(Clone, Debug)]
pub enum Node {
    Statement(Statement),
    Loop(Loop),
    If(Branch),
    /// The start of a lifetime of a variable that is not tracked.
    Declare(VarId, Span),
    Check(Check),
    Construct(Claim),
    Unit(Unit),
    Barrier,
}

/// `if (guard) target = value`.
#[derive(Clone, Debug)]
pub struct Statement {
    /// Its position among the statements of the tree, in textual order.
    pub id: usize,
    pub target: Access,
    pub value: Formula,
    /// A condition on data.
    pub guard: Option<Formula>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Loop {
    /// Unique in the tree.
    pub id: usize,
    pub counter: VarId,
    /// The number of loops around it. Its counter's value is [`Atom::Counter`] of this.
    pub depth: u32,
    pub range: Range,
    pub body: Vec<Node>,
    /// The condition that ends it.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Branch {
    pub condition: Cond,
    pub then: Vec<Node>,
    pub otherwise: Vec<Node>,
    pub span: Span,
}

/// A condition that matters wherever control reaches it.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    pub holds: Cond,
    /// It is met too where this integer fits this type. Spelled out, that would be large for a bound.
    pub or_fits: Option<(Term, Scalar)>,
    pub kind: CheckKind,
    /// False when data may keep the operation from being evaluated.
    pub certain: bool,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckKind {
    /// Otherwise a value wraps or a counter misses its bound, and the tree is not what the kernel does.
    Exact,
    /// Like `Exact`, but a proof may take it for granted if it says so: for a product in 64 bits such as
    /// `i * n + j`, which only an array larger than memory makes wrap.
    Assumed,
    /// Otherwise signed arithmetic overflows.
    Overflow,
    /// Otherwise signed arithmetic overflows, which is no trap until the value is used.
    Cancelling,
    /// Otherwise a subscript of this array has overflowed. Under [`Overflow::AtOperations`](super::Overflow)
    /// every subscript has one, which says nothing new.
    Subscript(VarId),
    /// Otherwise a precondition does not hold.
    Precondition,
    /// Otherwise an array has a negative extent.
    Extent,
}

/// A construct, from its `Enter` to its `Leave`.
#[derive(Clone, Debug)]
pub struct Claim {
    pub construct: ConstructId,
    pub body: Vec<Node>,
}

/// An iteration or a section, from its `Begin` to its `End`.
#[derive(Clone, Debug)]
pub struct Unit {
    pub construct: ConstructId,
    pub body: Vec<Node>,
}

/// A node with all that encloses it.
#[derive(Clone, Debug)]
pub struct Site<'a> {
    pub node: &'a Node,
    /// Outermost first.
    pub path: Vec<Frame<'a>>,
}

#[derive(Clone, Copy, Debug)]
pub enum Frame<'a> {
    Loop(&'a Loop),
    Then(&'a Branch),
    Otherwise(&'a Branch),
    Construct(&'a Claim),
    Unit(&'a Unit),
}

impl Nest {
    /// The nodes that pass the test, in textual order. Of two sites, the earlier runs first when
    /// the counters of their common loops are equal.
    pub fn sites(&self, wanted: impl Fn(&Node) -> bool) -> Vec<Site<'_>> {
        fn collect<'a>(
            nodes: &'a [Node],
            path: &mut Vec<Frame<'a>>,
            wanted: &impl Fn(&Node) -> bool,
            sites: &mut Vec<Site<'a>>,
        ) {
            for node in nodes {
                if wanted(node) {
                    sites.push(Site { node, path: path.clone() });
                }
                for (frame, body) in node.children().into_iter().flatten() {
                    path.push(frame);
                    collect(body, path, wanted, sites);
                    path.pop();
                }
            }
        }
        let mut sites = Vec::new();
        collect(&self.body, &mut Vec::new(), &wanted, &mut sites);
        sites
    }

    /// Removes the other statements. The checks that they need stay.
    pub fn retain_statements(&mut self, keep: impl Fn(&Statement) -> bool) {
        retain_statements(&mut self.body, &keep);
        self.number_statements();
    }

    pub(super) fn number_statements(&mut self) {
        let mut count = 0;
        for node in &mut self.body {
            node.walk_mut(&mut |node| {
                if let Node::Statement(statement) = node {
                    (statement.id, count) = (count, count + 1);
                }
            });
        }
    }
}

pub(super) fn retain_statements(nodes: &mut Vec<Node>, keep: &impl Fn(&Statement) -> bool) {
    nodes.retain_mut(|node| {
        node.bodies_mut().into_iter().flatten().for_each(|body| retain_statements(body, keep));
        !matches!(node, Node::Statement(statement) if !keep(statement))
    });
}

impl<'a> Site<'a> {
    /// The loops around it, outermost first.
    pub fn loops(&self) -> impl Iterator<Item = &'a Loop> + '_ {
        self.path.iter().filter_map(|frame| if let Frame::Loop(inner) = frame { Some(*inner) } else { None })
    }

    /// The values of the parameters and the counters at which control reaches it.
    pub fn domain(&self) -> Cond {
        Cond::all(self.path.iter().map(|frame| match frame {
            Frame::Loop(inner) => inner.range.contains(&Atom::Counter(inner.depth).into()),
            Frame::Then(branch) => branch.condition.clone(),
            Frame::Otherwise(branch) => branch.condition.negated(),
            Frame::Construct(_) | Frame::Unit(_) => Cond::TRUE,
        }))
    }
}

impl Check {
    /// All that it asks, as one condition.
    pub fn condition(&self) -> Cond {
        let fits = self
            .or_fits
            .as_ref()
            .map(|(term, ty)| ty.range().map_or(Cond::TRUE, |range| Cond::within(term, range)));
        Cond::any([self.holds.clone()].into_iter().chain(fits))
    }
}

impl Statement {
    /// The cells that it may read, each with whether it is sure to.
    pub fn reads(&self) -> Vec<(&Access, bool)> {
        let mut reads = Vec::new();
        self.walk(&mut |part, certain| {
            if let Formula::Load(access) = part {
                reads.push((access, certain));
            }
        });
        reads
    }

    /// The cells that it may write: its target, and more if it is a [joined call](super::join_calls).
    pub fn writes(&self) -> Vec<&Access> {
        let mut writes = vec![&self.target];
        if let Formula::Apply(Operator::Act(_), ..) = self.value {
            self.value.walk(false, &mut |part, _| {
                if let Formula::Apply(Operator::Act(Action::Store), _, operands) = part
                    && let Formula::Load(cell) = &operands[0]
                    && !writes.contains(&cell)
                {
                    writes.push(cell);
                }
            });
        }
        writes
    }

    /// [`Formula::walk`] over the guard and the value.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Formula, bool)) {
        self.guard.iter().for_each(|guard| guard.walk(true, visit));
        self.value.walk(self.guard.is_none(), visit);
    }

    pub fn formulas_mut(&mut self) -> impl Iterator<Item = &mut Formula> {
        self.guard.iter_mut().chain([&mut self.value])
    }

    pub fn for_each_access_mut(&mut self, visit: &mut impl FnMut(&mut Access)) {
        visit(&mut self.target);
        for formula in self.formulas_mut() {
            formula.walk_mut(&mut |part| {
                if let Formula::Load(access) = part {
                    visit(access);
                }
            });
        }
    }
}

impl Node {
    /// Visits it and then the nodes inside it.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Node)) {
        visit(self);
        self.children().into_iter().flatten().flat_map(|(_, body)| body).for_each(|node| node.walk(visit));
    }

    /// Visits it and then the nodes inside it.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Node)) {
        visit(self);
        self.bodies_mut().into_iter().flatten().flatten().for_each(|node| node.walk_mut(visit));
    }

    /// Rewrites every term and condition in it and in the nodes inside it.
    pub fn rewrite(&mut self, term: &mut impl FnMut(&mut Term), condition: &mut impl FnMut(&mut Cond)) {
        self.walk_mut(&mut |node| match node {
            Node::Statement(statement) => {
                statement.target.for_each_term_mut(term);
                statement.formulas_mut().for_each(|formula| formula.for_each_term_mut(term));
            }
            Node::Loop(inner) => {
                [&mut inner.range.start, &mut inner.range.limit].into_iter().for_each(&mut *term)
            }
            Node::If(branch) => condition(&mut branch.condition),
            Node::Check(check) => {
                condition(&mut check.holds);
                check.or_fits.iter_mut().for_each(|(fitting, _)| term(fitting));
            }
            _ => {}
        });
    }

    pub(super) fn bodies_mut(&mut self) -> [Option<&mut Vec<Node>>; 2] {
        match self {
            Node::Loop(Loop { body, .. })
            | Node::Construct(Claim { body, .. })
            | Node::Unit(Unit { body, .. }) => [Some(body), None],
            Node::If(branch) => [Some(&mut branch.then), Some(&mut branch.otherwise)],
            _ => [None, None],
        }
    }

    fn children(&self) -> [Option<(Frame<'_>, &[Node])>; 2] {
        match self {
            Node::Loop(inner) => [Some((Frame::Loop(inner), &inner.body)), None],
            Node::If(branch) => [
                Some((Frame::Then(branch), &branch.then)),
                Some((Frame::Otherwise(branch), &branch.otherwise)),
            ],
            Node::Construct(claim) => [Some((Frame::Construct(claim), &claim.body)), None],
            Node::Unit(unit) => [Some((Frame::Unit(unit), &unit.body)), None],
            _ => [None, None],
        }
    }
}
