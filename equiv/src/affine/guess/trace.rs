//! Lists the writes to one cell at given sizes, in order, without running the rest.
//!
//! For each statement, eliminating its counters from the inside out gives bounds on each counter in
//! terms of the cell. The walk of the tree visits only the iterations within some statement's bounds.

use std::cell::OnceCell;

use presv_flow::nest::{Access, Loop, Node, Statement, Store};
use presv_ir::Pair;
use presv_logic::affine::{Affine, Atom, Cond, Term};
use presv_logic::sets::{Constraint, Family, Limit, Point, Polyhedron, Solver};
use presv_proof::affine::{IterationSpace, Prover};
use smallvec::SmallVec;

use super::Statements;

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
    prover: &'a Prover<'a>,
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
    solver: &'a Solver,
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
        prover: &'a Prover<'a>,
        originals: &'a Statements<'a>,
        copies: &'a Statements<'a>,
        max_steps: u64,
    ) -> Tracer<'a> {
        let side = |statements: &'a Statements<'a>, body| Side {
            statements,
            tree: parts(body),
            bounds: vec![OnceCell::new(); statements.len()],
        };
        let nests = &prover.sides.nests;
        Tracer {
            max_steps,
            prover,
            original: side(originals, &nests.original.body),
            transformed: side(copies, &nests.transformed.body),
        }
    }

    /// The original's and the transformed side's writes to the cell that `target` is at a point.
    pub fn writes(&self, target: &Access, point: &Point) -> Result<Option<Trace>, Limit> {
        let cell: Option<Vec<_>> =
            target.subscripts.iter().map(|subscript| subscript.evaluate(&point.values())).collect();
        let (Some(cell), Some(partner)) = (cell, self.prover.sides.partner(target.store)) else {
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
            solver: self.prover.solver,
            side,
            sizes,
            cell,
            counters: Vec::new(),
            writes: Vec::new(),
            steps: 0,
            max_steps: self.max_steps,
        };
        let mut active = Vec::new();
        for (id, (space, statement)) in
            side.statements.iter().enumerate().filter(|(_, (_, statement))| statement.target.store == store)
        {
            let bounds = side.bounds[id].get_or_init(|| bounds(space, statement));
            active.extend(
                bounds[0]
                    .iter()
                    .all(|form| form.evaluate(&run.values()).is_none_or(|value| value >= 0))
                    .then_some(id),
            );
        }
        let finished = run.sequence(&side.tree, &active);
        self.prover.solver.spend(1 + run.steps / 64)?;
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
            Node::Loop(looped) => self.repeat(looped, &part.bodies[0], active),
            _ => self.sequence(&part.bodies[0], active),
        }
    }

    fn repeat(&mut self, looped: &Loop, body: &[Part<'_>], active: &[usize]) -> Option<()> {
        /// After so many iterations without a write, the solver says where the next one may be.
        const PATIENCE: u32 = 48;
        let windows = active.iter().map(|&id| (id, self.window(id, looped.depth)));
        let mut windows: SmallVec<[_; 8]> = windows.filter(|(_, (low, high))| low <= high).collect();
        if windows.is_empty() {
            return Some(());
        }
        let (step, sign) = (i128::from(looped.range.step), i128::from(looped.range.step.signum()));
        let (mut from, limit) =
            (looped.range.start.evaluate(&self.values())?, looped.range.limit.evaluate(&self.values())?);
        let mut idle = 0;
        loop {
            let entry = |&(_, (low, high)): &(usize, (i128, i128))| {
                let (near, far) = if step > 0 { (low, high.min(limit)) } else { (high, low.max(limit)) };
                let skipped = num_integer::Integer::div_ceil(&((near - from) * sign).max(0), &step.abs());
                Some(from + skipped * step).filter(|value| (far - value) * sign >= 0)
            };
            let Some(value) = windows.iter().filter_map(entry).min_by_key(|value| value * sign) else {
                return Some(());
            };
            let inside = windows.iter().filter(|(_, (low, high))| (low..=high).contains(&&value));
            let (inside, written): (SmallVec<[_; 8]>, _) =
                (inside.map(|(id, _)| *id).collect(), self.writes.len());
            self.steps += 1;
            self.counters.push(value);
            self.sequence(body, &inside).filter(|()| self.steps <= self.max_steps)?;
            self.counters.pop();
            from = value + step;
            idle = if self.writes.len() == written { idle + 1 } else { 0 };
            if idle == PATIENCE && (limit - from) / step > PATIENCE.into() {
                idle = 0;
                for (id, (low, high)) in windows.iter_mut().filter(|(id, _)| inside.contains(id)) {
                    *if step > 0 { low } else { high } =
                        self.next_write(*id, looped.depth, from, limit, sign)?;
                }
            }
        }
    }

    /// The first value from `from` to `limit` of the next counter at which a statement may write the cell,
    /// or else the one past the limit.
    fn next_write(
        &mut self,
        statement: usize,
        depth: u32,
        from: i128,
        limit: i128,
        sign: i128,
    ) -> Option<i128> {
        let (space, statement) = &self.side.statements[statement];
        let is_open = |atom: &Atom| {
            matches!(atom, Atom::Floor(_)) || matches!(atom, Atom::Counter(own) if *own >= depth)
        };
        let value = |atom: &Atom| self.values()(atom).filter(|_| !is_open(atom)).map(Affine::from);
        let passes = (Affine::from(Atom::Counter(depth)) + -from).scaled(sign);
        let ahead =
            writing(space, statement).substitute(&value).with(Constraint::at_least_zero(passes.clone()));
        // No write comes before `low` further values, and none need come at `high` or later.
        let (mut low, mut high) = (0, (limit - from) * sign + 1);
        while low < high {
            let middle =
                if low == 0 && high > (limit - from) * sign { high - 1 } else { low + (high - low) / 2 };
            let within = Constraint::at_least_zero(-&passes + middle).into();
            self.steps += 8;
            if self.solver.is_plainly_empty(&[&ahead, &within]).ok()? {
                low = middle + 1
            } else {
                high = middle
            }
        }
        Some(from + low * sign)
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

/// Holds the iterations in which a statement writes the cell.
fn writing(space: &IterationSpace<'_>, statement: &Statement) -> Polyhedron {
    let subscripts = statement.target.subscripts.iter().enumerate();
    let at_cell = Cond::all(
        subscripts
            .map(|(position, subscript)| Cond::equal(subscript, &Term::atom(Family::Cell.atom(position)))),
    );
    Polyhedron::meet(&[space.hull(), &Polyhedron::around(&at_cell)])
}

/// Inequalities that hold where a statement writes the cell, by their innermost counter.
fn bounds(space: &IterationSpace<'_>, statement: &Statement) -> Vec<Vec<Affine>> {
    const MAX_COMBINED: usize = 6;
    let mut rest = writing(space, statement);
    rest.constraints.retain(|constraint| !constraint.has_floor());
    let forms = |constraints: &[Constraint]| {
        constraints.iter().flat_map(Constraint::halves).map(|half| half.form).collect::<Vec<_>>()
    };
    let mut levels = Vec::new();
    for counter in (0..space.loops.len() as u32).rev().map(Atom::Counter) {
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
        for (low, high) in
            itertools::iproduct!(side(1), side(-1)).filter(|(low, high)| knows_cell(low) || knows_cell(high))
        {
            rest.push(Constraint::at_least_zero(low.scaled(-slope(high)).plus_scaled(high, slope(low))));
        }
        levels.push(side(1).chain(side(-1)).cloned().collect());
    }
    levels.push(forms(&rest.constraints));
    levels.reverse();
    levels
}
