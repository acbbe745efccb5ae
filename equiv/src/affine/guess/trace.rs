//! Lists the writes to one cell at given sizes, in order, without running the rest.
//!
//! For each statement, eliminating its counters from the inside out gives bounds on each counter in
//! terms of the cell. The walk of the tree visits only the iterations within some statement's bounds.

use std::cell::OnceCell;

use presv_parser::nest::{Access, Affine, Atom, Cond, Node, Statement, Store, Term};

use super::Statements;
use crate::affine::check::{Judge, Spot};
use crate::affine::sets::{Constraint, Family, Limit, Point, Polyhedron};
use crate::problem::Pair;

/// An instance of a statement.
pub(super) struct Write {
    pub statement: usize,
    pub counters: Vec<i128>,
}

/// The first writes to a cell on each side.
pub(super) struct Trace {
    pub writes: Pair<Vec<Write>>,
    /// Are there no more?
    pub is_complete: bool,
}

pub(super) struct Tracer<'a> {
    /// A run ends after so many steps.
    max_steps: u64,
    judge: &'a Judge<'a>,
    original: Side<'a>,
    transformed: Side<'a>,
}

struct Side<'a> {
    statements: &'a Statements<'a>,
    tree: Vec<Part<'a>>,
    /// For each statement: its constraints without counters, then those whose innermost counter has each depth.
    bounds: Vec<OnceCell<Vec<Vec<Affine>>>>,
}

/// A node, with the ids of the statements in it.
struct Part<'a> {
    node: &'a Node,
    statements: std::ops::Range<usize>,
    bodies: [Vec<Part<'a>>; 2],
}

struct Run<'a> {
    side: &'a Side<'a>,
    sizes: &'a Point,
    cell: &'a [i128],
    counters: Vec<i128>,
    writes: Vec<Write>,
    steps: u64,
    max_steps: u64,
}

impl<'a> Tracer<'a> {
    pub fn new(
        judge: &'a Judge<'a>,
        originals: &'a Statements<'a>,
        copies: &'a Statements<'a>,
        max_steps: u64,
    ) -> Tracer<'a> {
        let side = |statements: &'a Statements<'a>, body| Side {
            statements,
            tree: parts(body),
            bounds: vec![OnceCell::new(); statements.len()],
        };
        let nests = &judge.sides.nests;
        Tracer {
            max_steps,
            judge,
            original: side(originals, &nests.original.body),
            transformed: side(copies, &nests.transformed.body),
        }
    }

    /// The original's and the transformed side's writes to the cell that `target` is at a point.
    pub fn writes(&self, target: &Access, point: &Point) -> Result<Option<Trace>, Limit> {
        let cell: Option<Vec<_>> =
            target.subscripts.iter().map(|subscript| subscript.evaluate(&point.values())).collect();
        let (Some(cell), Some(partner)) = (cell, self.judge.sides.partner(target.store)) else {
            return Ok(None);
        };
        let (original, has_all_theirs) = self.run(&self.original, partner, &cell, point)?;
        let (transformed, has_all_ours) = self.run(&self.transformed, target.store, &cell, point)?;
        Ok(Some(Trace {
            writes: Pair { original, transformed },
            is_complete: has_all_theirs && has_all_ours,
        }))
    }

    fn run(
        &self,
        side: &Side<'_>,
        store: Store,
        cell: &[i128],
        sizes: &Point,
    ) -> Result<(Vec<Write>, bool), Limit> {
        let mut run = Run {
            side,
            sizes,
            cell,
            counters: Vec::new(),
            writes: Vec::new(),
            steps: 0,
            max_steps: self.max_steps,
        };
        let mut active = Vec::new();
        for (id, (spot, statement)) in
            side.statements.iter().enumerate().filter(|(_, (_, statement))| statement.target.store == store)
        {
            let bounds = side.bounds[id].get_or_init(|| bounds(spot, statement));
            active.extend(
                bounds[0]
                    .iter()
                    .all(|form| form.evaluate(&run.values()).is_none_or(|value| value >= 0))
                    .then_some(id),
            );
        }
        let finished = run.sequence(&side.tree, &active);
        self.judge.solver.spend(1 + run.steps / 64)?;
        Ok((run.writes, finished.is_some()))
    }
}

impl Run<'_> {
    fn values(&self) -> impl Fn(&Atom) -> Option<i128> {
        |atom| match atom {
            Atom::Counter(depth) => Some(self.counters.get(*depth as usize).copied().unwrap_or(0)),
            Atom::Free(_) => self.cell.get(Family::Cell.position(atom)?).copied(),
            _ => Some(self.sizes.get(atom)),
        }
    }

    /// `active` are the statements, in order, that may yet write the cell.
    fn sequence(&mut self, parts: &[Part<'_>], mut active: &[usize]) -> Option<()> {
        for part in parts {
            active = &active[active.iter().take_while(|&&id| id < part.statements.start).count()..];
            let inside = &active[..active.iter().take_while(|&&id| id < part.statements.end).count()];
            if !inside.is_empty() {
                self.part(part, inside)?;
            }
        }
        Some(())
    }

    fn part(&mut self, part: &Part<'_>, active: &[usize]) -> Option<()> {
        self.steps += active.len() as u64;
        match part.node {
            _ if self.steps > self.max_steps => None,
            Node::Statement(statement) => {
                let subscripts =
                    statement.target.subscripts.iter().map(|subscript| subscript.evaluate(&self.values()));
                if subscripts.eq(self.cell.iter().copied().map(Some)) {
                    self.steps += 16;
                    self.writes.push(Write { statement: statement.id, counters: self.counters.clone() });
                }
                Some(())
            }
            Node::If(branch) => {
                let holds = branch.condition.evaluate(&self.values())?;
                self.sequence(&part.bodies[usize::from(!holds)], active)
            }
            Node::Loop(looped) => {
                let windows = active.iter().map(|&id| (id, self.window(id, looped.depth)));
                let windows: smallvec::SmallVec<[_; 8]> =
                    windows.filter(|(_, (low, high))| low <= high).collect();
                let (start, limit) = (
                    looped.range.start.evaluate(&self.values())?,
                    looped.range.limit.evaluate(&self.values())?,
                );
                let (step, sign) = (i128::from(looped.range.step), i128::from(looped.range.step.signum()));
                // The first value from `from` on that lies in a window. At a large size, most lie in none.
                let next = |from: i128| {
                    let entry = |&(_, (low, high)): &(usize, (i128, i128))| {
                        let (near, far) =
                            if step > 0 { (low, high.min(limit)) } else { (high, low.max(limit)) };
                        let skipped =
                            num_integer::Integer::div_ceil(&((near - from) * sign).max(0), &step.abs());
                        Some(from + skipped * step).filter(|value| (far - value) * sign >= 0)
                    };
                    windows.iter().filter_map(entry).min_by_key(|value| value * sign)
                };
                let mut from = start;
                while let Some(value) = next(from) {
                    let inside = windows.iter().filter(|(_, (low, high))| (low..=high).contains(&&value));
                    let inside: smallvec::SmallVec<[_; 8]> = inside.map(|(id, _)| *id).collect();
                    self.steps += 1;
                    self.counters.push(value);
                    self.sequence(&part.bodies[0], &inside).filter(|()| self.steps <= self.max_steps)?;
                    self.counters.pop();
                    from = value + step;
                }
                Some(())
            }
            _ => self.sequence(&part.bodies[0], active),
        }
    }

    /// The values of the next counter outside which a statement cannot write the cell.
    fn window(&self, statement: usize, depth: u32) -> (i128, i128) {
        let (mut low, mut high) = (i128::from(i64::MIN), i128::from(i64::MAX));
        for form in self.side.bounds[statement].get().map_or(&[][..], |bounds| &bounds[depth as usize + 1]) {
            // The counter itself still counts as 0.
            let Some(Ok(rest)) = form.evaluate(&self.values()).map(i64::try_from) else { continue };
            match form.coefficient(&Atom::Counter(depth)) {
                slope @ 1.. => low = low.max(-i128::from(rest.div_euclid(slope))),
                slope => high = high.min(rest.div_euclid(-slope).into()),
            }
        }
        (low, high)
    }
}

fn parts(nodes: &[Node]) -> Vec<Part<'_>> {
    let part = |node| {
        let bodies = match node {
            &Node::Statement(Statement { id, .. }) => {
                return Some(Part { node, statements: id..id + 1, bodies: Default::default() });
            }
            Node::If(branch) => [parts(&branch.then), parts(&branch.otherwise)],
            Node::Loop(looped) => [parts(&looped.body), Vec::new()],
            Node::Construct(claim) => [parts(&claim.body), Vec::new()],
            Node::Unit(unit) => [parts(&unit.body), Vec::new()],
            _ => return None,
        };
        let statements = bodies.iter().flatten().next()?.statements.start
            ..bodies.iter().flatten().next_back()?.statements.end;
        Some(Part { node, statements, bodies })
    };
    nodes.iter().filter_map(part).collect()
}

/// Inequalities that hold where a statement writes the cell, by their innermost counter.
fn bounds(spot: &Spot<'_>, statement: &Statement) -> Vec<Vec<Affine>> {
    const MAX_COMBINED: usize = 6;
    let subscripts = statement.target.subscripts.iter().enumerate();
    let at_cell = Cond::all(
        subscripts
            .map(|(position, subscript)| Cond::equal(subscript, &Term::atom(Family::Cell.atom(position)))),
    );
    let mut rest = Polyhedron::meet(&[spot.hull(), &Polyhedron::around(&at_cell)]);
    rest.constraints.retain(|constraint| !constraint.has_floor());
    let forms = |constraints: &[Constraint]| {
        constraints.iter().flat_map(Constraint::halves).map(|half| half.form).collect::<Vec<_>>()
    };
    let mut levels = Vec::new();
    for counter in (0..spot.loops.len() as u32).rev().map(Atom::Counter) {
        let slope = |form: &Affine| i128::from(form.coefficient(&counter));
        let (own, others): (Vec<_>, Vec<_>) =
            rest.constraints.into_iter().partition(|constraint| slope(&constraint.form) != 0);
        rest = Polyhedron { constraints: others };
        if let Some(equation) = own.iter().find(|constraint| constraint.is_equality) {
            let pivot = slope(&equation.form);
            for other in &own {
                let form = other
                    .form
                    .scaled(pivot.abs())
                    .plus_scaled(&equation.form, -slope(&other.form) * pivot.signum());
                rest.push(Constraint { form, ..*other });
            }
            levels.push(forms(std::slice::from_ref(equation)));
            continue;
        }
        // The tree evaluates the loops' own bounds, so those that know of the cell matter most.
        let (mut own, knows_cell) =
            (forms(&own), |form: &Affine| form.has(&mut |atom| matches!(atom, Atom::Free(_))));
        own.sort_by_key(|form| (!knows_cell(form), form.terms().len()));
        let side = |sign| own.iter().filter(move |form| slope(form).signum() == sign).take(MAX_COMBINED);
        // A copy at the edge of an array has its cell in no bound, and runs in few of the tiles around it.
        let is_at_edge = !own.iter().any(knows_cell) && has_large_constant(&own);
        let pairs = itertools::iproduct!(side(1), side(-1));
        for (low, high) in pairs.filter(|(low, high)| is_at_edge || knows_cell(low) || knows_cell(high)) {
            rest.push(Constraint::at_least_zero(low.scaled(-slope(high)).plus_scaled(high, slope(low))));
        }
        levels.push(side(1).chain(side(-1)).cloned().collect());
    }
    levels.push(forms(&rest.constraints));
    levels.reverse();
    levels
}

/// Is a size written into these bounds? Symbolic sizes are traced at small values, where skipping gains little.
fn has_large_constant(bounds: &[Affine]) -> bool {
    const LARGEST_TILE: u128 = 600;
    bounds.iter().any(|bound| bound.offset().unsigned_abs() > LARGEST_TILE)
}
