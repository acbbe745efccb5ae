//! The iteration spaces of a tree's nodes, and the order among their instances.

use std::cell::OnceCell;

use presv_flow::nest::{Access, Frame, Loop, Nest, Node, Site, Statement};
use presv_ir::Side;
use presv_logic::affine::{Atom, Cond, Range, Term};
use presv_logic::sets::{Constraint, Family, Polyhedron};

#[derive(Clone)]
pub struct IterationSpace<'a> {
    pub side: Side,
    pub site: Site<'a>,
    pub loops: Vec<&'a Loop>,
    /// Its place in the text, among the spaces that were listed with it.
    pub position: usize,
    domain: OnceCell<Cond>,
    hull: OnceCell<Polyhedron>,
}

impl<'a> IterationSpace<'a> {
    pub fn list(nest: &'a Nest, side: Side, wanted: impl Fn(&Node) -> bool) -> Vec<IterationSpace<'a>> {
        let space = |(position, site): (usize, Site<'a>)| {
            let (domain, hull) = Default::default();
            IterationSpace { side, loops: site.loops().collect(), site, position, domain, hull }
        };
        nest.sites(wanted).into_iter().enumerate().map(space).collect()
    }

    /// The statements with their spaces, by id.
    pub fn statements(nest: &'a Nest, side: Side) -> Vec<(IterationSpace<'a>, &'a Statement)> {
        let spaces = IterationSpace::list(nest, side, |node| matches!(node, Node::Statement(_)));
        spaces.into_iter().filter_map(|space| space.statement().map(|statement| (space, statement))).collect()
    }

    pub fn statement(&self) -> Option<&'a Statement> {
        if let Node::Statement(statement) = self.site.node { Some(statement) } else { None }
    }

    /// What it may touch, the writes first, each with whether it writes.
    pub fn accesses(&self) -> Vec<(&'a Access, bool)> {
        let Some(statement) = self.statement() else { return Vec::new() };
        let reads = statement.reads().into_iter().map(|(access, _)| (access, false));
        statement.writes().into_iter().map(|access| (access, true)).chain(reads).collect()
    }

    /// Its instances.
    pub fn domain(&self) -> &Cond {
        self.domain.get_or_init(|| self.site.domain())
    }

    /// A polyhedron that holds its instances, and is cheap to work with.
    pub fn hull(&self) -> &Polyhedron {
        self.hull.get_or_init(|| {
            Polyhedron::around(&Cond::all(self.site.path.iter().map(|frame| match frame {
                Frame::Loop(outer) => widened(&outer.range).spans(&Term::atom(Atom::Counter(outer.depth))),
                Frame::Then(branch) => branch.condition.clone(),
                Frame::Otherwise(branch) => branch.condition.negated(),
                Frame::Construct(_) | Frame::Unit(_) => Cond::TRUE,
            })))
        })
    }

    fn common_loops(&self, other: &IterationSpace<'_>) -> usize {
        self.loops.iter().zip(&other.loops).take_while(|(own, other)| own.id == other.id).count()
    }

    /// The ways in which its instance `First` runs before instance `Second` of `later`.
    pub fn precedes(&self, later: &IterationSpace<'_>) -> Vec<Polyhedron> {
        let common = self.common_loops(later);
        let carried = (0..common).map(|depth| {
            let ahead = gap(depth).scaled(self.loops[depth].range.step.signum().into());
            same_counters(depth).with(Constraint::at_least_zero(ahead + -1))
        });
        carried.chain((self.position < later.position).then(|| same_counters(common))).collect()
    }
}

/// A range that starts where the loop before it did, if it goes on with that loop's counter.
fn widened(range: &Range) -> Range {
    let mut start = &range.start;
    while let Term::Exit(earlier) = start
        && earlier.step.signum() == range.step.signum()
    {
        start = &earlier.start;
    }
    Range { start: start.clone(), ..range.clone() }
}

/// A counter of the `Second` instance less that of the `First`.
fn gap(depth: usize) -> presv_logic::affine::Affine {
    &Family::Second.form(depth) - &Family::First.form(depth)
}

/// The `First` and the `Second` instance have the same outermost counters.
pub(super) fn same_counters(count: usize) -> Polyhedron {
    Polyhedron::new((0..count).map(|depth| Constraint::zero(gap(depth))))
}

/// Instance `First` of one access and instance `Second` of another touch the same cell.
pub(super) fn same_cell(first: &Access, second: &Access) -> Cond {
    Cond::all(first.subscripts.iter().zip(&second.subscripts).map(|(first, second)| {
        Cond::equal(
            &first.substitute(&Family::First.for_counters()),
            &second.substitute(&Family::Second.for_counters()),
        )
    }))
}

/// The access is to the cell whose subscripts are the `Cell` unknowns.
pub(super) fn at_cell(access: &Access) -> Cond {
    let subscripts = access.subscripts.iter().enumerate();
    Cond::all(
        subscripts
            .map(|(position, subscript)| Cond::equal(subscript, &Term::atom(Family::Cell.atom(position)))),
    )
}

pub(super) fn counters(count: usize) -> Vec<Atom> {
    (0..count as u32).map(Atom::Counter).collect()
}
