//! What must hold for the trees to be exact, and for the transformed side to have no new trap.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use presv_flow::nest::{Access, Check, CheckKind, Node, Store};
use presv_ir::{Side, VarId};
use presv_logic::affine::{Cond, Term};
use presv_logic::sets::Polyhedron;

use super::prover::in_bounds;
use super::spaces::{at_cell, counters};
use super::{AccessEvent, Checked, Fault, IterationSpace, Prover, Stop};

/// The transformed side declares no negative extent, and meets its own preconditions.
pub(super) fn demands(prover: &Prover<'_>) -> Checked {
    let (side, nest) = (Side::Transformed, &prover.sides.nests.transformed);
    let is_demand = |check: &Check| matches!(check.kind, CheckKind::Extent | CheckKind::Precondition);
    for space in
        IterationSpace::list(nest, side, |node| matches!(node, Node::Check(check) if is_demand(check)))
    {
        let Node::Check(check) = space.site.node else { continue };
        let claim =
            if check.kind == CheckKind::Extent { "no extent is negative" } else { "the precondition holds" };
        prover.require_at(&check.holds, &space, (claim, side, check.span), || {
            Fault::Check(side, check.kind, check.span)
        })?;
    }
    Ok(())
}

/// The transformed side's arrays whose extents are their partners', or are not stated.
///
/// Arrays that start or end equal must have rows of the same length, or cells would not correspond.
pub(super) fn same_extents(prover: &Prover<'_>) -> Checked<BTreeSet<Store>> {
    let (sides, mut same) = (prover.sides, BTreeSet::new());
    let extents = |side, var: VarId| {
        let outer = sides.nests.of(side).extents.iter().find(|(other, _)| *other == var);
        outer.map(|(_, extents)| &extents[..]).or(sides
            .stores
            .of(side)
            .get(&Store::Var(var))
            .map(|access| &access.extents[..]))
    };
    let compare = |var: VarId, own: &Option<Term>, other: &Option<Term>| match (own, other) {
        (None, _) => Ok(()),
        (Some(own), Some(other)) if !own.has(&mut is_counter) && !other.has(&mut is_counter) => {
            let subject =
                ("the extents agree", Side::Transformed, sides.program(Side::Transformed)[var].span);
            prover.require(&Cond::equal(own, other), &[&prover.known], subject, || Fault::Extents(var))
        }
        _ => Err(Fault::Extents(var).without_points()),
    };
    for pair in sides.problem.inputs.iter().chain(&sides.problem.outputs) {
        let (Some(own), Some(other)) =
            (extents(Side::Transformed, pair.transformed), extents(Side::Original, pair.original))
        else {
            continue;
        };
        own.iter().zip(other).skip(1).try_for_each(|(own, other)| compare(pair.transformed, own, other))?;
    }
    for var in sides.kernel(Side::Transformed).variables() {
        let Some(Store::Var(partner)) = sides.partner(Store::Var(var)) else { continue };
        let (Some(own), Some(other)) = (extents(Side::Transformed, var), extents(Side::Original, partner))
        else {
            continue;
        };
        let is_open = sides.is_open(Side::Transformed, Store::Var(var))
            && sides.start_equal(Store::Var(partner), Store::Var(var));
        match own.iter().zip(other).skip(is_open.into()).try_for_each(|(own, other)| compare(var, own, other))
        {
            Ok(()) if own.len() == other.len() && is_everywhere_alike(prover, var, partner) => {
                _ = same.insert(Store::Var(var))
            }
            Ok(()) | Err(Stop::Failed(_)) => {}
            Err(stop) => return Err(stop),
        }
    }
    Ok(same)
}

/// Proves the transformed side's accesses to the `wanted` stores in bounds.
pub(super) fn bounds(prover: &Prover<'_>, wanted: impl Fn(Store) -> bool) -> Checked {
    let sides = prover.sides;
    if !sides.stores.transformed.values().any(|access| wanted(access.store) && !access.subscripts.is_empty())
    {
        return Ok(());
    }
    let mut used = BTreeMap::new();
    for (space, _) in IterationSpace::statements(&sides.nests.transformed, Side::Transformed) {
        for (access, writes) in space.accesses().into_iter().filter(|(access, _)| wanted(access.store)) {
            let Store::Var(var) = access.store else { continue };
            let subject = ("no access is out of bounds", Side::Transformed, access.span);
            let fault = || Fault::OutOfBounds(AccessEvent::new(&space, access, writes, None));
            let lifetimes =
                sides.nests.transformed.declared_in_loops.get(&var).map_or(0, |&depth| depth as usize);
            let is_stated = access.extents[lifetimes..].iter().all(Option::is_some);
            prover.require_at(
                &in_bounds(access, sides.is_open(Side::Transformed, access.store)),
                &space,
                subject,
                fault,
            )?;
            let is_given = sides.nests.transformed.extents.iter().any(|(outer, _)| *outer == var)
                && (sides.problem.inputs.iter().any(|pair| pair.transformed == var)
                    || sides.is_open(Side::Transformed, access.store));
            if is_stated && !is_given {
                continue;
            }
            // Of what the caller supplies, the original's extents exist, and so do the cells that it uses.
            let partner =
                sides.partner(access.store).filter(|&partner| sides.start_equal(partner, access.store));
            let declared = partner.and_then(|partner| declared_extents(prover, partner, access));
            let inside = declared
                .map_or(Cond::FALSE, |extents| in_bounds(&Access { extents, ..access.clone() }, false));
            let beyond = Cond::all([space.domain().clone(), inside.negated(), at_cell(access)]);
            let beyond = prover.solver.cases(&beyond, &[&prover.known])?;
            if beyond.is_empty() {
                prover.require_at(&inside, &space, subject, fault)?;
                continue;
            }
            let cells = match used.entry(access.store) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    new.insert(partner.map_or(Ok(Vec::new()), |partner| used_cells(prover, partner, access))?)
                }
            };
            for case in beyond {
                prover.require_cover(&case, cells, &[&prover.known], subject, fault)?;
            }
        }
    }
    Ok(())
}

/// The extents of an array of the original that it does not declare itself, if all are stated.
fn declared_extents(prover: &Prover<'_>, store: Store, like: &Access) -> Option<Arc<[Option<Term>]>> {
    let sides = prover.sides;
    let (_, whole) = sides.nests.original.extents.iter().find(|(var, _)| Store::Var(*var) == store)?;
    let extents =
        sides.stores.original.get(&store).map_or_else(|| whole[..].into(), |first| first.extents.clone());
    (extents.len() == like.subscripts.len() && extents.iter().all(Option::is_some)).then_some(extents)
}

/// Cells of a store that the original is sure to use, over the `Cell` unknowns.
fn used_cells(prover: &Prover<'_>, store: Store, like: &Access) -> Checked<Vec<Polyhedron>> {
    let mut cells = Vec::new();
    for (space, statement) in IterationSpace::statements(&prover.sides.nests.original, Side::Original) {
        let accesses = statement.reads().into_iter().chain([(&statement.target, statement.guard.is_none())]);
        for (access, _) in accesses.filter(|&(access, certain)| {
            certain && access.store == store && access.subscripts.len() == like.subscripts.len()
        }) {
            let subject = ("the cells that the original uses", Side::Original, access.span);
            for case in prover
                .solver
                .cases(&Cond::all([space.domain().clone(), at_cell(access)]), &[&prover.known])?
            {
                cells.extend(prover.project(
                    &case,
                    &counters(space.loops.len()),
                    &[&prover.known],
                    subject,
                )?);
            }
        }
    }
    Ok(cells)
}

/// Do all accesses to each of the two see the same extents? Code that the tree holds twice may not.
fn is_everywhere_alike(prover: &Prover<'_>, own: VarId, partner: VarId) -> bool {
    let sides = prover.sides;
    [(Side::Transformed, own), (Side::Original, partner)].into_iter().all(|(side, var)| {
        let (store, nest, mut is_alike) = (Store::Var(var), sides.nests.of(side), true);
        let Some(first) = sides.stores.of(side).get(&store).filter(|first| !first.extents.is_empty()) else {
            return true;
        };
        if nest.extents.iter().any(|(outer, _)| *outer == var) {
            return true;
        }
        for node in &nest.body {
            node.walk(&mut |node| {
                let Node::Statement(statement) = node else { return };
                let mut accesses =
                    statement.reads().into_iter().map(|(access, _)| access).chain([&statement.target]);
                is_alike &= accesses.all(|access| access.store != store || access.extents == first.extents);
            });
        }
        is_alike
    })
}

fn is_counter(atom: &presv_logic::affine::Atom) -> bool {
    matches!(atom, presv_logic::affine::Atom::Counter(_))
}
