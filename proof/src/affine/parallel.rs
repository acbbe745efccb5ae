//! Checks the directives of one tree, so that every schedule gives what one thread gives.
//!
//! - No two units of a loop construct touch one shared cell, one of them writing.
//! - A unit reads a private cell that units write only after it has written the cell itself.
//! - A reduction variable is touched only by updates with the clause's operator.
//! - In a team, code outside the units writes only private variables, and what no barrier separates
//!   does not conflict.
//!
//! A construct outside these rules is left unjudged, with all that is nested with it. So is one whose
//! clauses may excuse a conflict. Whether a directive conforms is for [`crate::race::check`] to say.

use std::collections::{BTreeMap, BTreeSet};

use itertools::iproduct;
use presv_flow::nest::{Access, Claim, Frame, Node, Store};
use presv_ir::{Body, Construct, ConstructId, ConstructKind, Dealing, Side, Span, VarId};
use presv_logic::affine::Cond;
use presv_logic::sets::{Constraint, Family, Polyhedron};

use super::dependences::may_regroup;
use super::matching::Update;
use super::spaces::{gap, same_cell, same_counters};
use super::writers::require_written;
use super::{AccessEvent, Checked, Fault, IterationSpace, Prover, Stop};

/// The directives that are free of races. No dependence crosses the `independent` loops.
pub(super) fn check(prover: &Prover<'_>, side: Side, independent: &BTreeSet<usize>) -> Checked<Vec<Span>> {
    let body = prover.sides.kernel(side).body();
    if body.constructs.is_empty() {
        return Ok(Vec::new());
    }
    let spaces = IterationSpace::list(prover.sides.nests.of(side), side, |node| {
        !matches!(node, Node::Check(_) | Node::Declare(..) | Node::If(_))
    });
    let races = Races { prover, side, body, spaces: &spaces, independent };
    let mut verdicts = BTreeMap::new();
    for outermost in spaces.iter().filter(|space| {
        claim_of(space).is_some() && !space.site.path.iter().any(|frame| matches!(frame, Frame::Construct(_)))
    }) {
        let nested: Vec<_> = [outermost]
            .into_iter()
            .chain(races.inside(outermost))
            .filter_map(|space| Some((space, claim_of(space)?)))
            .collect();
        let mut is_free = nested.iter().all(|(_, claim)| races.is_within_rules(&body[claim.construct]));
        for &(space, claim) in nested.iter().take(if is_free { usize::MAX } else { 0 }) {
            is_free &= match races.construct(space, claim) {
                Err(Stop::Failed(_))
                    if nested.iter().any(|(_, claim)| may_excuse(&body[claim.construct])) =>
                {
                    false
                }
                outcome => outcome?,
            };
        }
        nested.iter().for_each(|(_, claim)| *verdicts.entry(claim.construct).or_insert(true) &= is_free);
    }
    let spans = body
        .constructs
        .iter()
        .enumerate()
        .map(|(id, construct)| (construct.span, verdicts.get(&ConstructId::new(id)) == Some(&true)));
    let (free, doubtful): (BTreeSet<_>, BTreeSet<_>) = spans.partition(|&(_, is_free)| is_free);
    Ok(free.into_iter().map(|(span, _)| span).filter(|&span| !doubtful.contains(&(span, false))).collect())
}

pub(super) struct Races<'a> {
    pub prover: &'a Prover<'a>,
    pub side: Side,
    pub body: &'a Body,
    spaces: &'a [IterationSpace<'a>],
    independent: &'a BTreeSet<usize>,
}

impl<'a> Races<'a> {
    /// The spaces that a space encloses.
    pub fn inside(&self, outer: &IterationSpace<'a>) -> &'a [IterationSpace<'a>] {
        let (later, level) = (&self.spaces[outer.position + 1..], outer.site.path.len());
        let holds = |space: &&IterationSpace<'_>| match (space.site.path.get(level), outer.site.node) {
            (Some(Frame::Construct(own)), Node::Construct(claim)) => std::ptr::eq(*own, claim),
            (Some(Frame::Unit(own)), Node::Unit(unit)) => std::ptr::eq(*own, unit),
            (Some(Frame::Loop(own)), Node::Loop(looped)) => own.id == looped.id,
            _ => false,
        };
        &later[..later.iter().take_while(holds).count()]
    }

    fn is_within_rules(&self, construct: &Construct) -> bool {
        use ConstructKind::*;
        // An undefined private value differs from thread to thread, which a parameter cannot.
        let is_defined = |var: &VarId| !self.prover.sides.own_parameters.of(self.side).contains(var);
        matches!(construct.kind, Parallel { .. } | For { .. } | Simd { .. } | Ivdep)
            && construct.private.iter().all(is_defined)
    }

    fn construct(&self, space: &IterationSpace<'a>, claim: &Claim) -> Checked<bool> {
        let construct = &self.body[claim.construct];
        if !self.reductions(space, claim.construct)? {
            return Ok(false);
        }
        match construct.kind {
            ConstructKind::Parallel { .. } => {
                Ok(self.team(space, claim.construct)? && self.private_cells(space, &construct.private)?)
            }
            ConstructKind::For { .. } => match self.team_of(space) {
                Some(team) => {
                    let own = |construct: &'a Construct| {
                        construct
                            .private
                            .iter()
                            .chain(construct.reductions.iter().map(|reduction| &reduction.var))
                            .copied()
                    };
                    let private: Vec<_> =
                        construct.private.iter().copied().filter(|var| !team.private.contains(var)).collect();
                    Ok(self.units(space, claim, &own(team).chain(own(construct)).collect())?
                        && self.private_cells(space, &private)?)
                }
                None => Ok(false),
            },
            _ => {
                let own = construct
                    .private
                    .iter()
                    .chain(construct.reductions.iter().map(|reduction| &reduction.var));
                let is_renamed = construct.kind == ConstructKind::Ivdep;
                Ok(self.units(space, claim, &own.copied().collect())?
                    && (is_renamed || self.private_cells(space, &construct.private)?))
            }
        }
    }

    /// The `parallel` construct that a work-sharing loop lies directly in.
    fn team_of(&self, space: &IterationSpace<'_>) -> Option<&'a Construct> {
        let nearest = space.site.path.iter().rev().find_map(|frame| {
            if let Frame::Construct(claim) = frame { Some(&self.body[claim.construct]) } else { None }
        });
        nearest.filter(|construct| matches!(construct.kind, ConstructKind::Parallel { .. }))
    }

    /// The unit of a loop construct.
    pub fn unit_of(&self, space: &IterationSpace<'a>) -> Option<&'a IterationSpace<'a>> {
        let construct = claim_of(space)?.construct;
        let mut units = self
            .inside(space)
            .iter()
            .filter(|inner| matches!(inner.site.node, Node::Unit(unit) if unit.construct == construct));
        units.next().filter(|_| units.next().is_none())
    }

    /// Checks the iterations of a loop construct against each other. Each thread has its `own` of some variables.
    fn units(&self, space: &IterationSpace<'a>, claim: &Claim, own: &BTreeSet<VarId>) -> Checked<bool> {
        let (id, construct) = (claim.construct, &self.body[claim.construct]);
        let Some(unit) = self.unit_of(space) else { return Ok(false) };
        let (inside, depths) = (self.inside(unit), space.loops.len()..unit.loops.len());
        let mut apart: Vec<_> = depths
            .clone()
            .map(|depth| same_counters(depth).with(Constraint::at_least_zero(gap(depth) + -1)))
            .collect();
        if let (ConstructKind::Simd { safelen: Some(length) }, [only]) = (&construct.kind, &mut apart[..]) {
            let reach = i128::from(*length) * i128::from(unit.loops[depths.start].range.step.abs());
            only.push(Constraint::at_least_zero(-&gap(depths.start) + (reach - 1)));
        }
        let is_ivdep = construct.kind == ConstructKind::Ivdep;
        let mut is_judged = !depths.is_empty();
        if !is_ivdep {
            let is_reduced = |var| {
                self.body
                    .constructs
                    .iter()
                    .any(|each| each.reductions.iter().any(|reduction| reduction.var == var))
            };
            for inner in inside {
                let Node::Set(var, span) = *inner.site.node else { continue };
                is_judged &= own.contains(&var) && !is_reduced(var) && !construct.counters.contains(&var);
                if !own.contains(&var) && matches!(construct.kind, ConstructKind::For { .. }) {
                    let write = Access {
                        store: Store::Var(var),
                        subscripts: Vec::new(),
                        extents: [].into(),
                        ty: presv_ir::Scalar::INT,
                        span,
                    };
                    self.no_conflict(id, (inner, &write, true), (inner, &write, true), &apart)?;
                }
            }
            let Node::Unit(tracked) = unit.site.node else { return Ok(false) };
            is_judged &= tracked.inherited.is_empty()
                && claim.escaping.iter().all(|var| {
                    construct.last_private.iter().any(|(_, original)| original == var)
                        || construct.counters.contains(var)
                });
        }
        if unit.loops[depths].iter().all(|looped| self.independent.contains(&looped.id)) {
            return Ok(is_judged);
        }
        let is_shared = |access: &Access| match access.store {
            Store::Var(var) => {
                !own.contains(&var) && (!is_ivdep || self.prover.sides.program(self.side)[var].ty.is_array())
            }
            _ => true,
        };
        self.no_conflicts(id, inside, inside, &apart, is_shared).map(|()| is_judged)
    }

    /// No `shared` access of `firsts` may conflict with one of `seconds`, at counters that are `together`.
    pub fn no_conflicts(
        &self,
        id: ConstructId,
        firsts: &[IterationSpace<'a>],
        seconds: &[IterationSpace<'a>],
        together: &[Polyhedron],
        shared: impl Fn(&Access) -> bool,
    ) -> Checked {
        let accesses = |spaces: &'_ [IterationSpace<'a>]| -> Vec<(usize, &'a Access, bool)> {
            let mut all = Vec::new();
            for space in spaces {
                let distinct = space.accesses().into_iter().filter(|&(access, writes)| {
                    writes || space.statement().is_none_or(|statement| statement.target != *access)
                });
                all.extend(
                    distinct
                        .filter(|(access, _)| shared(access))
                        .map(|(access, writes)| (space.position, access, writes)),
                );
            }
            all
        };
        for (first, second) in iproduct!(accesses(firsts), accesses(seconds)) {
            if first.1.store == second.1.store && (first.2 || second.2) {
                self.no_conflict(
                    id,
                    (&self.spaces[first.0], first.1, first.2),
                    (&self.spaces[second.0], second.1, second.2),
                    together,
                )?;
            }
        }
        Ok(())
    }

    fn no_conflict(
        &self,
        id: ConstructId,
        first: (&IterationSpace<'_>, &Access, bool),
        second: (&IterationSpace<'_>, &Access, bool),
        together: &[Polyhedron],
    ) -> Checked {
        let (prover, overlap) = (self.prover, same_cell(first.1, second.1));
        let subject = ("what runs together does not conflict", self.side, self.body[id].span);
        let (as_first, as_second) = (Family::First.for_counters(), Family::Second.for_counters());
        let near = [
            &first.0.hull().substitute(&as_first),
            &second.0.hull().substitute(&as_second),
            &Polyhedron::around(&overlap),
            &prover.known,
        ];
        let event = |(space, access, writes), family| AccessEvent::new(space, access, writes, Some(family));
        for counters in together {
            if !prover.is_empty(&[&near[..], &[counters]].concat(), subject)? {
                let both = Cond::all([
                    overlap.clone(),
                    first.0.domain().substitute(&as_first),
                    second.0.domain().substitute(&as_second),
                ]);
                prover.forbid_cases(&both, &[counters, &prover.known], subject, || {
                    Fault::Conflict(id, event(first, Family::First), event(second, Family::Second))
                })?;
            }
        }
        Ok(())
    }

    /// Checks the reads, inside a construct, of the `private` cells that its units write. For a team
    /// these are the units of its loops.
    fn private_cells(&self, outer: &IterationSpace<'a>, private: &[VarId]) -> Checked<bool> {
        let is_team = claim_of(outer)
            .is_some_and(|claim| matches!(self.body[claim.construct].kind, ConstructKind::Parallel { .. }));
        let loops = if is_team { self.loops_of(outer) } else { vec![outer] };
        let units: Vec<_> = loops
            .into_iter()
            .filter_map(|space| Some((claim_of(space)?.construct, self.unit_of(space)?)))
            .collect();
        let written = units
            .iter()
            .flat_map(|(_, unit)| self.inside(unit))
            .filter_map(|space| Some(space.statement()?.target.store));
        let written: BTreeSet<_> =
            written.filter(|store| matches!(store, Store::Var(var) if private.contains(var))).collect();
        let lifetimes = &self.prover.sides.nests.of(self.side).declared_in_loops;
        for reader in self.inside(outer).iter().filter(|_| !written.is_empty()) {
            for (access, _) in reader
                .accesses()
                .into_iter()
                .filter(|(access, writes)| !writes && written.contains(&access.store))
            {
                let (Store::Var(var), Some(statement)) = (access.store, reader.statement()) else { continue };
                let encloses = |unit: &IterationSpace<'a>| {
                    (unit.position..=unit.position + self.inside(unit).len()).contains(&reader.position)
                };
                let keeps_last = |id: ConstructId| matches!(statement.target.store, Store::Var(target) if self.body[id].last_private.contains(&(var, target)));
                let Some(&(id, unit)) = units.iter().find(|&&(id, unit)| encloses(unit) || keeps_last(id))
                else {
                    return Ok(false);
                };
                let (subject, shared) = (
                    ("no private value passes between iterations", self.side, self.body[id].span),
                    unit.loops.len(),
                );
                let fault =
                    || Fault::Carried(id, AccessEvent::new(reader, access, false, Some(Family::Second)));
                if !encloses(unit) {
                    // The last iteration's thread holds the last value if every iteration writes one.
                    let end = unit.at_end(unit.position + self.inside(unit).len() + 1);
                    match require_written(
                        self.prover,
                        (Some(&end), access),
                        self.inside(unit),
                        shared,
                        subject,
                        fault,
                    ) {
                        Ok(())
                            if access.subscripts.len()
                                == lifetimes.get(&var).map_or(0, |&depth| depth as usize) => {}
                        Ok(()) | Err(Stop::Failed(_)) => return Ok(false),
                        Err(stop) => return Err(stop),
                    }
                } else if lifetimes.get(&var).is_none_or(|&depth| (depth as usize) < shared) {
                    require_written(
                        self.prover,
                        (Some(reader), access),
                        self.inside(unit),
                        shared,
                        subject,
                        fault,
                    )?;
                }
            }
        }
        Ok(true)
    }

    fn reductions(&self, space: &IterationSpace<'a>, id: ConstructId) -> Checked<bool> {
        let rules = self.prover.sides.problem.rules;
        // Without an update it may be tracked, and then the tree does not show its reads.
        let is_updated = |var| {
            self.inside(space)
                .iter()
                .filter_map(IterationSpace::statement)
                .any(|statement| statement.target.store == Store::Var(var))
        };
        if !self.body[id].reductions.iter().all(|reduction| is_updated(reduction.var)) {
            return Ok(false);
        }
        for (reduction, inner) in iproduct!(&self.body[id].reductions, self.inside(space)) {
            let Some(statement) = inner.statement() else { continue };
            let store = Store::Var(reduction.var);
            let update = Update::of(statement)
                .filter(|update| statement.target.store == store && update.op == reduction.op);
            for (access, writes) in inner.accesses().into_iter().filter(|(access, _)| access.store == store) {
                match update.filter(|update| update.owns(access, writes)) {
                    Some(update) if may_regroup(&update, rules) => {}
                    Some(update) if update.ty.is_floating() => {
                        return Err(Stop::Reduction(id, reduction.var));
                    }
                    None if statement.target.store != store => {
                        let subject = ("a reduction variable is only updated", self.side, self.body[id].span);
                        self.prover.require_at(&Cond::FALSE, inner, subject, || {
                            Fault::ReductionRead(id, AccessEvent::new(inner, access, false, None))
                        })?;
                    }
                    _ => return Ok(false),
                }
            }
        }
        Ok(true)
    }
}

/// May it keep two iterations that conflict in their order?
fn may_excuse(construct: &Construct) -> bool {
    construct.is_sized_at_run_time
        || matches!(construct.kind, ConstructKind::Simd { .. } | ConstructKind::Parallel { threads: Some(1) })
        || matches!(construct.dealing(), Some(Dealing::RoundRobin(_) | Dealing::Chunks(2..)))
}

pub(super) fn claim_of<'a>(space: &IterationSpace<'a>) -> Option<&'a Claim> {
    if let Node::Construct(claim) = space.site.node { Some(claim) } else { None }
}
